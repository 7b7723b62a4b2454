"""The calibration plot for more than two classes: a small plot for each, or one for all."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.binning import Binned, binned, equal_bins, intervals_on_new_data
from fitindex_plugins.shared.calibration_axes import (
    WIDEST_GAP,
    bars_caption,
    draw_bins,
    rows_caption,
    with_breaks,
)
from fitindex_plugins.shared.classes import numbers_of, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLASSES = 12
_MOST_IN_SUBGROUPS = 4
_LEGEND_BELOW = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.06), "ncols": 2}
_EDGES = special.expit(np.arange(-10.0, 8))
"""The edges of the bins for all the classes together, which are one logit wide."""
_TICKS = [1e-5, 1e-4, 0.001, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999]
_FEWEST = 5


def by_class(panel: fi.Panel, classes: object) -> None:
    """Draw a small plot for each of the `classes` or of a few, and otherwise one plot for all."""
    bundles = list(panel.each(lambda bundle: bundle).values())
    if not bundles:
        return
    most_classes = _MOST_CLASSES if panel.by is None else _MOST_IN_SUBGROUPS
    if classes is not None:
        _draw_each_class(panel, bundles[0], numbers_of(bundles[0], classes, _MOST_CLASSES))
    elif panel.n_classes <= most_classes and _is_in_memory(panel):
        _draw_each_class(panel, bundles[0], list(range(panel.n_classes)))
    else:
        _draw_all_classes(panel)
    panel.caption += rows_caption(panel)


def _is_in_memory(panel: fi.Panel) -> bool:
    """Whether some model's observations can be read one by one, which is refused on Dask."""
    return bool(panel.each(lambda bundle: bundle.counts))


def _draw_each_class(panel: fi.Panel, bundle: fi.Bundle, class_numbers: list[int]) -> None:
    """Draw a grid with a small plot of each of these classes against the rest."""
    n_columns = _grid_columns(len(class_numbers))
    n_rows = math.ceil(len(class_numbers) / n_columns)
    names = [panel.class_of(bundle.classes[number]) for number in class_numbers]
    names = shortened(names, 30 if panel.by is None else 22)
    if n_columns > 2:
        panel.resize(2.3 * n_columns, 2 * n_rows + 1)
    # The panel's own axes keep the title, the legend and the names of the axes.
    host = panel.axes
    host.spines[:].set_visible(False)
    host.set(xticks=[], yticks=[], xlabel="Predicted probability", ylabel="Observed proportion")
    drawn: list[Binned] = []
    for position, (number, name) in enumerate(zip(class_numbers, names, strict=True)):
        row, column = divmod(position, n_columns)
        left = (column + 0.16) / n_columns
        bottom = 1 - (row + 0.86) / n_rows
        axes = host.inset_axes([left, bottom, 0.8 / n_columns, 0.72 / n_rows])
        n_bins = int(np.clip(bundle.class_subjects[number] / 20, 4, 10))
        drawn += _draw_class(panel, axes, number, n_bins)
        axes.set_title(f"Class {name}" if len(name) < 12 else name, fontsize="small", pad=2)
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize="x-small", length=2, pad=1)
    panel.caption = "Each point holds about an equal share of the subjects expected in the class."
    panel.caption += bars_caption(panel, *drawn)
    grid_has_a_gap = len(class_numbers) < n_columns * n_rows
    panel.legend |= {"loc": "lower right"} if grid_has_a_gap else _LEGEND_BELOW


def _grid_columns(n_plots: int) -> int:
    if n_plots <= 4:
        return min(n_plots, 2)
    return 3 if n_plots <= 9 else 4


def _draw_class(panel: fi.Panel, axes: "Axes", number: int, n_bins: int) -> list[Binned]:
    """Draw one class for every model, and return the bins that were drawn.

    Bins hold equal shares of the class's probability, since most subjects have next to none.
    """
    probability = partial(_class_probability, number)
    bins = panel.each(partial(equal_bins, values=probability, count=n_bins, by_total=True))
    summaries = intervals_on_new_data(panel, binned(panel, bins, partial(_class_outcome, number)))
    highest_by_model = [
        np.nanmax([summary.observed, summary.predicted, summary.lower, summary.upper])
        for summary in summaries.values()
    ]
    high = min(1.0, 1.05 * max(highest_by_model, default=1))
    axes.plot([0, high], [0, high], **panel.guide)
    probabilities = panel.each(probability, models=summaries)
    for model, summary in summaries.items():
        style = panel.style(model, markers=True) | {"markersize": 3, "linewidth": 1}
        draw_bins(axes, summary, _crosses_gap(summary.predicted, probabilities[model]), **style)
    return list(summaries.values())


def _crosses_gap(bin_means: Array, p: Array) -> Array:
    """Mark each line between neighbouring bins that enters a wide range with none of `p` in it."""
    p = np.sort(p)
    is_wide = np.diff(p) > WIDEST_GAP
    rounding = 1e-6  # The mean of tied predictions may lie just beside them.
    gap_starts = p[:-1][is_wide] + rounding
    gap_ends = p[1:][is_wide] - rounding
    overlaps = (bin_means[:-1, None] < gap_ends) & (bin_means[1:, None] > gap_starts)
    return np.asarray(overlaps.any(axis=1))


def _class_probability(number: int, bundle: fi.Bundle) -> Array:
    p: Array = bundle.against_rest(number).each(lambda p: p)
    return p


def _class_outcome(number: int, bundle: fi.Bundle) -> tuple[Array, Array]:
    is_member = bundle.each(lambda class_number: class_number) == number
    return is_member, _class_probability(number, bundle)


def _draw_all_classes(panel: fi.Panel) -> None:
    """Draw every probability of every class in one plot, on logit axes.

    The probabilities of one subject are not independent, so there are no bars.
    """
    axes = panel.axes
    shares = np.hstack([[0.1, 0.5], *map(np.ravel, panel.everywhere(_all_classes))])
    logits = special.logit(shares[(shares > 0) & (shares < 1)]).clip(-12, 8)
    low, high = special.expit([logits.min() - 0.5, logits.max() + 0.5])
    axes.set(xscale="logit", yscale="logit", xlim=(low, high), ylim=(low, high))
    axes.plot([low, high], [low, high], **panel.guide)
    for model, points in panel.each(_all_classes).items():
        skips_a_bin = np.diff(_EDGES.searchsorted(points[0])) > 1
        predicted, observed = with_breaks(points.clip(low, high), skips_a_bin)
        axes.plot(predicted, observed, clip_on=False, **panel.style(model, markers=True))
    ticks = [tick for tick in _TICKS if low <= tick <= high]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ticks, [f"{100 * tick:g}%" for tick in ticks], fontsize="small")
        axis.set_ticks([], minor=True)
    axes.set(xlabel="Probability of any class (logit scale)", ylabel="Observed proportion")
    axes.tick_params(axis="x", labelrotation=0 if panel.by is None else 45)
    panel.legend["loc"] = "upper left"
    panel.caption = (
        f"The predicted probabilities of all {panel.n_classes:,} classes are pooled, and plotted "
        "against the observed proportions. A line flatter than the diagonal suggests "
        "overconfidence. Points beyond the axes are drawn on the edge."
    )


def _all_classes(bundle: fi.Bundle) -> Array:
    """Return `_pooled_bins`, which is worked out once for each bundle."""
    return bundle.shared(_pooled_bins)


def _pooled_bins(bundle: fi.Bundle) -> Array:
    """Return two rows by bin: the mean probability, and the share of them that came true.

    A bin is left out unless it has, or expects, a few that came true and a few that did not.
    """
    n_bins = len(_EDGES) + 1

    def totals_by_subject(class_number: Array, p: Array) -> tuple[Array, Array, Array]:
        """For each subject and bin: how many probabilities, their total, and if one came true."""
        bins = _EDGES.searchsorted(p)
        rows = np.arange(len(p))
        came_true = bins[rows, class_number, None] == np.arange(n_bins)
        cells = (bins + n_bins * rows[:, None]).ravel()
        counts = np.bincount(cells, None, len(p) * n_bins)
        totals = np.bincount(cells, p.ravel(), len(p) * n_bins)
        return counts.reshape(-1, n_bins), totals.reshape(-1, n_bins), came_true

    size, expected, observed = bundle.sum(totals_by_subject)
    n_true = np.maximum(expected, observed)
    n_false = size - np.minimum(expected, observed)
    n_rarer = np.minimum(n_true, n_false)
    is_shown = (size > 0) & (n_rarer >= min(_FEWEST, n_rarer.max()))
    return np.array([expected / size, observed / size])[:, is_shown]
