"""What the plots of observed against predicted share."""

from typing import TYPE_CHECKING, Any

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.binning import Binned
from fitindex_plugins.shared.curves import plain_log
from fitindex_plugins.shared.plot_intervals import stacked_imputations

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STRIP = 0.15
"""The share of the plot's height that the distribution of risks takes."""

WIDEST_GAP = 0.1
"""No line is drawn across a range of probability wider than this that holds no predictions."""


def set_up_axes(axes: "Axes", low: float, x_high: float, y_high: float, *, log: bool) -> None:
    """Scale and label the axes, both from `low`, with a strip below for `draw_distribution`."""
    strip_over_rest = _STRIP / (1 - _STRIP)
    scale = "log" if log else "linear"
    suffix = " (log scale)" if log else ""
    axes.set(xscale=scale, yscale=scale, xlim=(low, x_high))
    axes.set(xlabel=f"Predicted probability{suffix}", ylabel=f"Observed proportion{suffix}")
    if log:
        plain_log(axes.xaxis, low, x_high)
        plain_log(axes.yaxis, low, y_high)
        bottom = low * (low / y_high) ** strip_over_rest
    else:
        ticks = axes.yaxis.get_major_locator().tick_values(0, y_high)
        axes.set_yticks([tick for tick in ticks if tick <= y_high])
        bottom = -strip_over_rest * y_high
    axes.set_ylim(bottom, 1.02 * y_high)
    axes.spines["left"].set_bounds(low, y_high)


def draw_distribution(panel: fi.Panel, shares_by_model: dict[str, Array], edges: Array) -> None:
    """Draw each model's histogram in the strip that `set_up_axes` leaves."""
    axes = panel.axes
    tallest = max((shares.max() for shares in shares_by_model.values()), default=1)
    for model, shares in shares_by_model.items():
        # Under this transform x is in the units of the data, and y is a share of the axes.
        style = panel.style(model) | {"transform": axes.get_xaxis_transform(), "linewidth": 0.8}
        heights = 0.85 * _STRIP * shares / tallest
        axes.stairs(heights, edges, fill=True, alpha=0.15, **style)
        axes.stairs(heights, edges, **style)


def with_breaks(points: Array, is_gap: Array) -> Array:
    """Return rows of coordinates with NaN after each point whose line to the next `is_gap`."""
    return np.insert(points, np.flatnonzero(is_gap) + 1, np.nan, axis=1)


def draw_bins(axes: "Axes", bins: Binned, is_gap: Array, **style: Any) -> None:
    """Draw the observed share in each bin against the predicted, with a bar for any interval.

    `is_gap` marks each pair of neighbouring bins that no line should join.
    """
    bins = Binned(*with_breaks(np.array(bins), is_gap))
    bar_lengths = np.abs([bins.observed - bins.lower, bins.upper - bins.observed])
    axes.errorbar(bins.predicted, bins.observed, bar_lengths, elinewidth=0.8, **style)


def bars_caption(panel: fi.Panel, *drawn: Binned) -> str:
    """Return a sentence for a caption that says what the bars are, if there are any."""
    if any(np.isfinite(bins.lower).any() for bins in drawn):
        return f" Bars are {100 * panel.level:g}% confidence intervals."
    return ""


def rows_caption(panel: fi.Panel) -> str:
    """Return sentences for a caption that say what the rows are, unless they are new data."""
    caption = ""
    if panel.seen:
        caption += " Calibration on training data is likely to be optimistic."
    if panel.method:
        caption += " The predictions are out-of-fold, from the first repeat of cross-validation."
    return caption + stacked_imputations(panel)
