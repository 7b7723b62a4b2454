"""The plot `calibration`: the observed risk against the predicted."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

import fitindex as fi
from fitindex.numerics import Array, margin
from fitindex_plugins.plots.calibration.calibration_curve import Curve, in_gaps, plan_curve
from fitindex_plugins.plots.calibration.correction import optimism_of_curves
from fitindex_plugins.plots.calibration_by_class import by_class
from fitindex_plugins.shared.calibration_axes import draw_distribution, rows_caption, set_up_axes
from fitindex_plugins.shared.curves import Scale, histogram, risk_axis
from fitindex_plugins.shared.plot_intervals import needs_resampling
from fitindex_plugins.shared.wilson import wilson

_FEWEST_SUBJECTS = 20
_APPARENT = {"linewidth": 1.2, "linestyle": ":", "alpha": 0.7}
_CORRECTED = {"linewidth": 2.0}
_CLASSES_NOT_CORRECTED = fi.Note(
    "not_supported",
    "The optimism method corrects the calibration curve only for a binary outcome, and without "
    "the option classes.",
    'Use method="cv".',
)
_GAPS = "A curve is not drawn where its model makes no predictions."
_DIAGONAL = "The diagonal is perfect calibration, and the histogram shows the predictions."

_Band = tuple[Array, Array]
"""The lower and the upper limits of a curve, on the logit scale."""


class _RiskGroups(NamedTuple):
    """For each tenth of risk, or coarser group: its mean prediction, and its event rate."""

    predicted: Array
    observed: Array
    lower: Array
    upper: Array


class _Smooth(NamedTuple):
    """One model's fitted calibration curve."""

    curve: Curve
    logits: Array
    """The observed risk at each of `curve.p`, on the logit scale."""
    band: _Band | None
    """The band for independent subjects, if the model allows intervals."""
    needs_resampling: bool
    in_gap: Array
    """A mask of the points of `curve.p` that are not drawn, as no prediction is near them."""


class _Calibration(NamedTuple):
    """What is drawn for one model. It has only points if no curve can be fitted."""

    groups: _RiskGroups
    smooth: _Smooth | None


@fi.report_plot(
    label="Calibration",
    order=3,
    needs=["probabilities"],
    multiclass=True,
    supports=["design", "censoring", "imputations", "validation"],
)
def calibration(
    panel: fi.Panel, *, scale: Scale = "auto", classes: Sequence[Hashable] | None = None
) -> None:
    """The observed risk against the predicted, as a smooth curve with a pointwise band.

    The curve is a logistic regression on a restricted cubic spline in logit(p), with 3 to 5 knots
    by the number of events. Points are tenths of risk, or under 200 subjects groups of 20 or more,
    and the predictions' distribution is along the bottom. With few events or few distinct
    predictions there are only points, with Wilson intervals. Both axes are logarithmic when risks
    are small, or if `scale` says so. No line crosses a wide range that holds no predictions.

    With 3 to 12 classes (3 or 4 with subgroups) each has a small plot, as does each that `classes`
    names. With more, one plot pools the probabilities of all classes.

    After the optimism method, a binary outcome has the apparent curve and the corrected one.
    """
    is_by_class = panel.n_classes > 2 or classes is not None
    if is_by_class and panel.method == "optimism":
        raise fi.Undefined(_CLASSES_NOT_CORRECTED)
    if is_by_class:
        by_class(panel, classes)
    elif panel.method == "optimism":
        _draw_corrected(panel, scale)
    else:
        _draw_with_bands(panel, scale)


def _draw_with_bands(panel: fi.Panel, scale: Scale) -> None:
    """Draw each model's points and curve, with the intervals that it can have."""
    calibrations = panel.each(lambda bundle: _calibration_of(panel, bundle))
    bands = _bands(panel, calibrations)
    low = _draw_frame(panel, panel, calibrations, scale)
    for model, model_calibration in calibrations.items():
        _draw_model(panel, model, model_calibration, bands.get(model), low)
    for model in panel.banded:
        if model not in calibrations:
            continue
        groups, smooth = calibrations[model]
        limits = groups.lower if smooth is None else bands.get(model)
        panel.has_intervals[model] = limits is not None and bool(np.isfinite(limits).any())
    panel.caption = _caption(panel, calibrations, bands)


def _draw_corrected(panel: fi.Panel, scale: Scale) -> None:
    """Draw each model's apparent points and curve faintly, and its corrected curve boldly."""
    training = panel.apparent()
    calibrations = training.each(lambda bundle: _calibration_of(training, bundle))
    optimism = optimism_of_curves(panel)
    panel.reasons |= training.reasons
    if not calibrations:
        return
    low = _draw_frame(panel, training, calibrations, scale)
    if optimism:
        panel.reference("Corrected for optimism", color="0.2", **_CORRECTED)
    panel.reference("Apparent", color="0.2", **_APPARENT)
    for model, (groups, smooth) in calibrations.items():
        name = panel.text(model)
        style = panel.style(model, aside="" if model in optimism else "(apparent only)")
        if smooth is None or model in panel.banded:
            points = panel.style(model, markers=True) | _APPARENT | {"linestyle": "none"}
            panel.axes.plot(groups.predicted, groups.observed.clip(low), **points)
        if smooth is None:
            continue
        apparent = special.expit(smooth.logits)
        _draw_curve(panel, smooth, apparent, low, label=f"{name}, apparent", **style | _APPARENT)
        if model in optimism:
            # Taking off the optimism can leave a value that a risk cannot have.
            corrected = np.clip(apparent - optimism[model], 0, 1)
            label = f"{name}, corrected for optimism"
            _draw_curve(panel, smooth, corrected, low, label=label, **style | _CORRECTED)
    panel.caption = _corrected_caption(panel, calibrations, optimism)


def _draw_frame(
    panel: fi.Panel, rows: fi.Panel, calibrations: dict[str, _Calibration], scale: Scale
) -> float:
    """Draw the axes, the diagonal and the histograms of `rows`, and return where the axes start."""
    low, high, log = risk_axis(rows, scale)
    spaced = np.geomspace if log else np.linspace
    edges = spaced(low, high, 41)
    shares = rows.each(
        lambda bundle: np.add(*histogram(bundle, edges)) / bundle.n, models=panel.featured
    )
    highest_rates = [groups.observed.max() for groups, _ in calibrations.values()]
    y_high = min(max([high, *(1.1 * rate for rate in highest_rates)]), 1.0)

    panel.axes.plot([low, y_high], [low, y_high], **panel.guide)
    set_up_axes(panel.axes, low, high, y_high, log=log)
    draw_distribution(panel, shares, edges)
    panel.legend["loc"] = "upper left"
    return low


def _bands(panel: fi.Panel, calibrations: dict[str, _Calibration]) -> dict[str, _Band]:
    """Return the bands to draw. With a design or imputations, they come from resamples."""
    bands = {}
    to_resample = {}
    for model, (_, smooth) in calibrations.items():
        if smooth is None or model not in panel.banded:
            continue
        if smooth.needs_resampling:
            to_resample[model] = smooth.curve
        elif smooth.band is not None:
            bands[model] = smooth.band

    def refitted_logits(bundle: fi.Bundle) -> Array | int:
        if bundle.model not in to_resample:
            return 0  # `estimate` asks about every model.
        logits, _ = to_resample[bundle.model].fit(bundle)
        return logits

    if to_resample:
        resampled = panel.estimate(refitted_logits)
        for model in to_resample:
            bands[model] = resampled[model].lower, resampled[model].upper
    return bands


def _draw_model(
    panel: fi.Panel, model: str, calibration: _Calibration, band: _Band | None, low: float
) -> None:
    """Draw one model's points, and its curve if it has one. `low` is where the axes start."""
    axes = panel.axes
    groups, smooth = calibration
    # A group without events has no place on a log axis but its floor.
    observed = groups.observed.clip(low)
    if smooth is None:
        bar_lengths = None
        if model in panel.banded:
            bar_lengths = np.abs([observed - groups.lower.clip(low), groups.upper - observed])
        style = panel.style(model, markers=True) | {"linestyle": "none", "elinewidth": 0.9}
        axes.errorbar(groups.predicted, observed, bar_lengths, **style)
        return
    if model in panel.banded:
        style = panel.style(model, markers=True) | {"linestyle": "none", "alpha": 0.55}
        axes.plot(groups.predicted, observed, **style)
    if band is not None:
        lower, upper = np.where(smooth.in_gap, np.nan, special.expit(np.array(band)).clip(low))
        panel.band(model, smooth.curve.p, lower, upper)
    _draw_curve(panel, smooth, special.expit(smooth.logits), low, **panel.style(model))


def _draw_curve(
    panel: fi.Panel, smooth: _Smooth, rates: Array, low: float, **style: object
) -> None:
    """Draw the observed `rates` along a curve's predictions, except in gaps and below the axes."""
    is_hidden = smooth.in_gap | (rates < low)
    panel.axes.plot(smooth.curve.p, np.where(is_hidden, np.nan, rates), **style)


def _corrected_caption(
    panel: fi.Panel, calibrations: dict[str, _Calibration], optimism: dict[str, Array]
) -> str:
    sentences = []
    if any(smooth is not None for _, smooth in calibrations.values()):
        sentences.append("Thin dotted curves are apparent: logistic splines on the training data.")
    if optimism:
        sentences.append(
            "Thick curves are corrected for optimism by the bootstrap (Harrell, Lee and Mark "
            "1996), with the same resamples as the indices."
        )
    if any(smooth is not None and smooth.in_gap.any() for _, smooth in calibrations.values()):
        sentences.append(_GAPS)
    if panel.banded or any(smooth is None for _, smooth in calibrations.values()):
        sentences.append("Points are groups of predicted risk, and are not corrected.")
    sentences.append(_DIAGONAL)
    for model in calibrations:
        if model not in optimism:
            reason = fi.Note.of(panel.reasons[model]).finding
            sentences.append(f'"{model}" has no corrected curve. {reason}')
    return " ".join(sentences)


def _caption(
    panel: fi.Panel, calibrations: dict[str, _Calibration], bands: dict[str, _Band]
) -> str:
    level = f"{100 * panel.level:g}%"
    without_curve = [groups for groups, smooth in calibrations.values() if smooth is None]
    has_curves = len(without_curve) < len(calibrations)
    sentences = []
    if any(np.isfinite(band).any() for band in bands.values()):
        sentences.append(f"Curves are logistic splines, with pointwise {level} confidence bands.")
    elif has_curves:
        sentences.append("Curves are logistic splines.")
    if any(smooth is not None and smooth.in_gap.any() for _, smooth in calibrations.values()):
        sentences.append(_GAPS)
    if panel.banded or not has_curves:
        are_tenths = all(len(groups.predicted) == 10 for groups, _ in calibrations.values())
        sentences.append(f"Points are {'tenths' if are_tenths else 'groups'} of predicted risk.")
    if panel.banded and any(np.isfinite(groups.lower).any() for groups in without_curve):
        sentences.append(f"Bars are {level} confidence intervals.")
    sentences.append(_DIAGONAL)
    return " ".join(sentences) + rows_caption(panel)


def _calibration_of(panel: fi.Panel, bundle: fi.Bundle) -> _Calibration:
    groups = _risk_groups(bundle)
    curve = plan_curve(bundle)
    if curve is None:
        return _Calibration(groups, None)
    logits, std_error = curve.fit(bundle)
    half_width = margin(1, bundle.level) * std_error
    band = (logits - half_width, logits + half_width) if bundle.tested else None
    smooth = _Smooth(curve, logits, band, needs_resampling(panel, bundle), in_gaps(bundle, curve.p))
    return _Calibration(groups, smooth)


def _risk_groups(bundle: fi.Bundle) -> _RiskGroups:
    """Divide the subjects into tenths of risk, with Wilson's intervals where those hold.

    A small sample has fewer groups, unless it has so few predictions that each can be one.
    """
    n_groups = int(np.clip(sum(bundle.class_subjects) // _FEWEST_SUBJECTS, 2, 10))
    n_distinct_scores = bundle.ranked(lambda: 1)
    if n_distinct_scores <= 10:
        n_groups = 10
    cuts = np.unique(bundle.locate(bundle.n * np.arange(1, n_groups) / n_groups).score)
    totals = np.array(bundle.ranked(lambda size, events, p: (size, events, size * p), cuts=cuts))
    has_subjects = totals[0] > 0
    subjects, events, expected = totals[:, has_subjects]
    has_bars = bundle.tested and not bundle.design_based
    z = margin(1, bundle.level) if has_bars else np.nan
    lower, upper = wilson(events / subjects, subjects, z)
    return _RiskGroups(expected / subjects, events / subjects, lower, upper)
