"""The plot `decision`: the net benefit of each model by threshold."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

import fitindex as fi
from fitindex.numerics import Array, margin
from fitindex_plugins.shared.curves import flagged, quantiles
from fitindex_plugins.shared.plot_intervals import (
    needs_resampling,
    stacked_imputations,
)


class _Curve(NamedTuple):
    """One model's net benefit at each threshold."""

    benefit: Array
    band: tuple[Array, Array] | None
    """The lower and upper limits for independent subjects, if the model allows intervals."""
    event_rate: float
    needs_resampling: bool


@fi.report_plot(
    label="Decision curve",
    order=5,
    needs=["probabilities"],
    references=["Vickers and Elkin (2006)"],
    supports=["design", "censoring", "imputations", "validation"],
)
def decision(panel: fi.Panel, *, thresholds: Sequence[float] | None = None) -> None:
    """Net benefit by threshold, with pointwise bands, beside treating all and treating none.

    `thresholds` is the lowest and the highest to show. By default they run from 0 to where the
    models still flag 1% of the subjects, and no further than 0.8 unless most subjects are events.
    """
    axes = panel.axes
    grid = _grid(panel, thresholds)
    odds = grid / (1 - grid)

    def curve_of(bundle: fi.Bundle) -> _Curve:
        hits, false_alarms = (count / bundle.n for count in flagged(bundle, grid))
        benefit = hits - false_alarms * odds
        # A subject gains 1 as a hit and loses the odds as a false alarm. This is their variance.
        variance = hits + false_alarms * odds**2 - benefit**2
        half_width = margin(1, bundle.level) * np.sqrt(variance / bundle.n)
        band = (benefit - half_width, benefit + half_width) if bundle.tested else None
        return _Curve(benefit, band, bundle.n_events / bundle.n, needs_resampling(panel, bundle))

    curves = panel.each(curve_of)
    if not curves:
        return
    bands = _bands(panel, curves, grid)
    event_rates = list(dict.fromkeys(curve.event_rate for curve in curves.values()))
    for rate in event_rates:  # There are several only if the models use different rows.
        axes.plot(
            grid,
            rate - (1 - rate) * odds,
            **panel.reference("Treat all", color="0.3", linestyle=(0, (1, 1.5)), linewidth=1.3),
        )
    axes.axhline(0, **panel.reference("Treat none", color="0.15"))
    panel.has_intervals = {model: model in bands for model in curves}
    for model, (lower, upper) in bands.items():
        panel.band(model, grid, lower, upper)
    for model, curve in curves.items():
        axes.plot(grid, curve.benefit, **panel.style(model))

    drawn = [curve.benefit for curve in curves.values()] + [upper for _, upper in bands.values()]
    highest_rate = max(event_rates)
    best_of_treating_all = highest_rate - (1 - highest_rate) * odds[0]
    y_high = max(np.nanmax(drawn), best_of_treating_all, 0.1 * highest_rate) or 1
    axes.set(xlabel="Threshold probability", ylabel="Net benefit")
    axes.set(xlim=(grid[0], grid[-1]), ylim=(-0.15 * y_high, 1.05 * y_high))
    panel.legend["loc"] = "upper right"
    panel.caption = (
        "Curves show the net benefit of treating the subjects whose predicted risk reaches the "
        "threshold."
    )
    if bands:
        panel.caption += f" Bands are pointwise {100 * panel.level:g}% confidence intervals."
    panel.caption += stacked_imputations(panel)


def _bands(
    panel: fi.Panel, curves: dict[str, _Curve], grid: Array
) -> dict[str, tuple[Array, Array]]:
    """Return the bands to draw. With a design or imputations, they come from resamples."""
    odds = grid / (1 - grid)

    def net_benefit(bundle: fi.Bundle) -> Array:
        hits, false_alarms = flagged(bundle, grid)
        benefit: Array = (hits - false_alarms * odds) / bundle.n
        return benefit

    bands = {model: curve.band for model, curve in curves.items() if model in panel.banded}
    to_resample = [model for model in bands if curves[model].needs_resampling]
    if to_resample:
        resampled = panel.estimate(net_benefit)
        for model in to_resample:
            bands[model] = resampled[model].lower, resampled[model].upper
    return {
        model: band for model, band in bands.items() if band is not None and np.isfinite(band).any()
    }


def _grid(panel: fi.Panel, thresholds: Sequence[float] | None) -> Array:
    """Return the thresholds to draw: 101 between two ends, or else more than two as they are."""
    if thresholds is None:
        highest = float(np.quantile(panel.everywhere(_highest_useful) or [0.5], 0.75))
        round_step = 10.0 ** math.floor(math.log10(highest)) / 2
        rounded_up = math.ceil(highest / round_step - 1e-9) * round_step
        thresholds = 0, min(rounded_up, 0.95)
    points = list(thresholds) if np.ndim(thresholds) == 1 else []
    if len(points) < 2 or not all(map(_is_probability_under_1, points)):
        raise fi.InputError("thresholds must be two probabilities under 1, such as (0.05, 0.4).")
    if not (np.diff(points) > 0).all():
        raise fi.InputError("thresholds must be in ascending order.")
    if len(points) > 2:
        return np.array(points, float)
    low, high = points
    return np.linspace(low, high, 101).round(12)


def _is_probability_under_1(threshold: object) -> bool:
    return isinstance(threshold, Real) and 0 <= float(threshold) < 1


def _highest_useful(bundle: fi.Bundle) -> float:
    """Return the threshold that still flags 1% of the subjects, or ten of them, within limits."""
    event_rate = bundle.n_events / bundle.n
    share_flagged = min(max(0.01, 10 / bundle.n), 0.5)
    (quantile,) = quantiles(bundle, [1 - share_flagged])
    threshold = max(float(quantile), 2 * event_rate, 1e-6)
    return min(threshold, max(0.8, (1 + event_rate) / 2))
