"""The highest sensitivity that reaches a target, with its uncertainty.

In a mirrored `RocView` the same code gives the highest specificity that reaches a sensitivity.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.operating_point import (
    NOBODY_FLAGGED,
    ROUNDING,
    OperatingPoint,
    has_own_interval,
    slope_window,
)
from fitindex_plugins.shared.roc_view import Cutoffs, RocView
from fitindex_plugins.shared.target_interval import (
    METHOD,
    interval_at_ppv,
    interval_at_specificity,
    sure_hits,
)

_BARELY_REACHED = fi.Note(
    "target_barely_reached",
    "No cutoff is significantly above the target, so there is no valid standard error.",
    'Lower the target, or use indices="partial_auc".',
)


def highest_sensitivity(
    roc: RocView, target: float, *, by_ppv: bool = False
) -> tuple[fi.Result, OperatingPoint]:
    """The highest sensitivity at a `target` specificity or PPV, and its point in the view."""
    bundle = roc.bundle
    point = _best_point(roc, target, by_ppv)
    sensitivity = point.hits / roc.n_events

    # The points for a slightly lower and a slightly higher target show how steep the curve is.
    n_flagged = max(point.hits + point.false_alarms, 1)
    low, high = slope_window(target, n_flagged if by_ppv else roc.non_event_subjects)
    loose = _best_point(roc, low, by_ppv)
    strict = _best_point(roc, high, by_ppv)
    no_std_error = ""
    if not sure_hits(roc, target, by_ppv):
        no_std_error = _BARELY_REACHED
    elif _value_jumps(roc, point, loose, strict):
        no_std_error = _tie_at_target(roc)
    if bundle.values_only:  # Validation needs the reason, as its folds break up the ties.
        return fi.Result(sensitivity, no_std_error=no_std_error), point

    slope = (loose.hits - strict.hits) / (high - low)
    influence = _influence_function(roc, point, slope, by_ppv)
    estimate = bundle.estimate(influence, value=sensitivity, proper=True)
    note = "" if point.hits else _not_reached(roc)
    result = fi.Result.of(estimate, note=note, no_std_error=no_std_error)
    if not has_own_interval(bundle):
        return result, point

    interval = interval_at_ppv if by_ppv else interval_at_specificity
    lower, upper = interval(roc, target, point.hits)
    std_error = math.nan
    if not no_std_error:
        mean_square = bundle.mean(lambda y, score: influence(y, score) ** 2)
        std_error = math.sqrt(mean_square / (bundle.n - 1))
    return replace(result, std_error=std_error, lower=lower, upper=upper, method=METHOD), point


def _not_reached(roc: RocView) -> fi.Note:
    is_of_use = "rules out a non-event" if roc.mirrored else "detects an event"
    return fi.Note("target_not_reached", f"No cutoff that {is_of_use} reaches the target.")


def _tie_at_target(roc: RocView) -> fi.Note:
    rate = "specificity" if roc.mirrored else "sensitivity"
    return fi.Note(
        "tie_at_target",
        f"The {rate} jumps at the target, because of tied predictions or a large weight, so there "
        "is no valid standard error.",
        f'Use indices="partial_auc", or indices="{rate}" for a fixed cutoff.',
    )


def _best_point(roc: RocView, target: float, by_ppv: bool) -> OperatingPoint:
    """The lowest score of an event at which the specificity, or the PPV, reaches the `target`."""
    n1 = roc.n_events
    n0 = roc.n_non_events
    rounding = ROUNDING * roc.bundle.n

    def if_reached(cutoffs: Cutoffs) -> tuple[Array, Array, Array]:
        score, events, events_below, non_events_below = cutoffs
        hits = n1 - events_below
        false_alarms = n0 - non_events_below
        most_false_alarms = (1 - target) * (hits / target if by_ppv else n0)
        reached = (false_alarms <= most_false_alarms + rounding) & (events > 0)
        return np.where(reached, -score, -np.inf), reached * hits, reached * false_alarms

    # All three are largest at the lowest score that reaches the target.
    negated_score, hits, false_alarms = roc.largest(if_reached)
    if hits > 0:
        return OperatingPoint(-negated_score, hits, max(false_alarms, 0))
    return NOBODY_FLAGGED


def _value_jumps(
    roc: RocView, point: OperatingPoint, loose: OperatingPoint, strict: OperatingPoint
) -> bool:
    """Whether a tie that may fall on either side has more events than the hits' standard error."""
    lowest_in_doubt = loose.score
    lowest_sure = strict.score
    if roc.bundle.design_based:  # The window may be too narrow, so both neighbours are in doubt.
        lowest_in_doubt = min(lowest_in_doubt, roc.next_score_below(point.score))
        lowest_sure = max(lowest_sure, math.nextafter(point.score, math.inf))

    def events_in_doubt(cutoffs: Cutoffs) -> Array:
        score, events, _, _ = cutoffs
        # `lowest_sure` is NaN if the strict target is never reached, and then no score is sure.
        is_sure = score >= lowest_sure
        return events * ((score >= lowest_in_doubt) & ~is_sure)

    largest_tie = roc.largest(events_in_doubt)
    variance_of_hits = point.hits * (1 - point.hits / roc.n_events)
    return bool(largest_tie**2 > max(variance_of_hits, 1))


def _influence_function(
    roc: RocView, point: OperatingPoint, slope: float, by_ppv: bool
) -> Callable[[Array, Array], Array]:
    """A subject's influence on the sensitivity at a fixed cutoff, plus that of moving the cutoff.

    A subject that raises the specificity or the PPV lets the cutoff fall, and `slope` is the hits
    that this gains for each unit.
    """
    cutoff, hits, false_alarms = point
    n = roc.bundle.n
    n1 = roc.n_events
    n0 = roc.n_non_events
    n_flagged = max(hits + false_alarms, 1)

    def influence(y: Array, score: Array) -> Array:
        flagged = score >= cutoff
        if by_ppv:
            on_target = flagged * (y - hits / n_flagged) / n_flagged
        else:
            on_target = (1 - y) * (false_alarms / n0 - flagged) / n0
        at_fixed_cutoff = y * (flagged - hits / n1)
        total: Array = n / n1 * (at_fixed_cutoff + slope * on_target)
        return total

    return roc.for_bundle(influence)
