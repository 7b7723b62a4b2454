import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.indices.sensitivity_at import profile
from fitindex_plugins.shared.operating_point import (
    NOBODY_FLAGGED,
    ROUNDING,
    OperatingPoint,
    check_share,
    flagging_at_most,
    has_own_interval,
    next_score_below,
    slope_window,
    with_cutoff,
)

_NOT_REACHED = fi.Note("target_not_reached", "No cutoff that detects an event reaches the target.")
_BARELY_REACHED = fi.Note(
    "target_barely_reached",
    "No cutoff is significantly above the target, so there is no valid standard error.",
    'Lower the target, or use indices="partial_auc".',
)
_TIE_AT_TARGET = fi.Note(
    "tie_at_target",
    "The sensitivity jumps at the target, because of tied predictions or a large weight, so there "
    "is no valid standard error.",
    'Use indices="partial_auc", or indices="sensitivity" for a fixed cutoff.',
)


@fi.fit_index(
    label="Sensitivity at a target",
    given_outcome=True,
    in_text="sensitivity at a target",
    aliases=["recall_at"],
    group="ranking",
    order=11,
    better="higher",
    range=(0, 1),
    needs=["both_classes"],
    default=False,
    by_rank=True,
    scale="logit",
)
def sensitivity_at(
    bundle: fi.Bundle, *, specificity: float | None = None, ppv: float | None = None
) -> fi.Result:
    """The highest sensitivity of any cutoff that reaches a `specificity`, or else a `ppv`.

    With neither it is at a specificity of 0.9. Ties stay whole, and nothing is interpolated. The
    cutoff is the lowest that reaches the specificity, as for `fi.Cutoff`, or at a PPV the highest
    that gives this sensitivity. The interval allows for its being chosen on these rows.
    """
    if specificity is not None and ppv is not None:
        raise fi.InputError("Give specificity or ppv, not both. For both, name the index twice.")
    by_ppv = ppv is not None
    if by_ppv:
        target = check_share("ppv", ppv)
    else:
        target = check_share("specificity", 0.9 if specificity is None else specificity)
    point = _best_point(bundle, target, by_ppv)
    sensitivity = point.hits / bundle.n_events

    # The points for a slightly lower and a slightly higher target show how steep the curve is.
    n_flagged = max(point.hits + point.false_alarms, 1)
    low, high = slope_window(target, n_flagged if by_ppv else bundle.class_subjects[0])
    loose = _best_point(bundle, low, by_ppv)
    strict = _best_point(bundle, high, by_ppv)
    no_std_error = ""
    if not bundle.shared(profile.sure_hits, target, by_ppv):
        no_std_error = _BARELY_REACHED
    elif _value_jumps(bundle, point, loose, strict):
        no_std_error = _TIE_AT_TARGET
    if bundle.values_only:  # Validation needs the reason, as its folds break up the ties.
        return fi.Result(sensitivity, no_std_error=no_std_error)

    slope = (loose.hits - strict.hits) / (high - low)
    influence = _influence_function(bundle, point, slope, by_ppv)
    estimate = bundle.estimate(influence, value=sensitivity, proper=True)
    if by_ppv:
        result = with_cutoff(bundle, estimate, point, f"PPV {target:g}")
    else:
        lowest_cutoff = flagging_at_most(bundle, 1 - target, non_events_only=True)
        result = with_cutoff(bundle, estimate, lowest_cutoff, f"specificity {target:g}")
    result = replace(result, note="" if point.hits else _NOT_REACHED, no_std_error=no_std_error)
    if not has_own_interval(bundle):
        return result

    interval = profile.interval_at_ppv if by_ppv else profile.interval_at_specificity
    lower, upper = interval(bundle, target, point.hits)
    std_error = math.nan
    if not no_std_error:
        mean_square = bundle.mean(lambda y, score: influence(y, score) ** 2)
        std_error = math.sqrt(mean_square / (bundle.n - 1))
    return replace(result, std_error=std_error, lower=lower, upper=upper, method=profile.METHOD)


def _best_point(bundle: fi.Bundle, target: float, by_ppv: bool) -> OperatingPoint:
    """The lowest score of an event at which the specificity, or the PPV, reaches the `target`."""
    n1 = bundle.n_events
    n0 = bundle.n_non_events
    rounding = ROUNDING * bundle.n

    def if_reached(
        score: Array, events: Array, events_below: Array, non_events_below: Array
    ) -> tuple[Array, Array, Array]:
        hits = n1 - events_below
        false_alarms = n0 - non_events_below
        most_false_alarms = (1 - target) * (hits / target if by_ppv else n0)
        reached = (false_alarms <= most_false_alarms + rounding) & (events > 0)
        return np.where(reached, -score, -np.inf), reached * hits, reached * false_alarms

    # All three are largest at the lowest score that reaches the target.
    negated_score, hits, false_alarms = bundle.ranked(if_reached, largest=True)
    if hits > 0:
        return OperatingPoint(-negated_score, hits, max(false_alarms, 0))
    return NOBODY_FLAGGED


def _value_jumps(
    bundle: fi.Bundle, point: OperatingPoint, loose: OperatingPoint, strict: OperatingPoint
) -> bool:
    """Whether a tie that may fall on either side has more events than the hits' standard error."""
    lowest_in_doubt = loose.score
    lowest_sure = strict.score
    if bundle.design_based:  # The window may then be too narrow, so both neighbours are in doubt.
        lowest_in_doubt = min(lowest_in_doubt, next_score_below(bundle, point.score))
        lowest_sure = max(lowest_sure, math.nextafter(point.score, math.inf))

    def events_in_doubt(score: Array, events: Array) -> Array:
        # `lowest_sure` is NaN if the strict target is never reached, and then no score is sure.
        is_sure = score >= lowest_sure
        return events * ((score >= lowest_in_doubt) & ~is_sure)

    largest_tie = bundle.ranked(events_in_doubt, largest=True)
    variance_of_hits = point.hits * (1 - point.hits / bundle.n_events)
    return bool(largest_tie**2 > max(variance_of_hits, 1))


def _influence_function(
    bundle: fi.Bundle, point: OperatingPoint, slope: float, by_ppv: bool
) -> Callable[[Array, Array], Array]:
    """A subject's influence on the sensitivity at a fixed cutoff, plus that of moving the cutoff.

    A subject that raises the specificity or the PPV lets the cutoff fall, and `slope` is the hits
    that this gains for each unit.
    """
    cutoff, hits, false_alarms = point
    n = bundle.n
    n1 = bundle.n_events
    n0 = bundle.n_non_events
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

    return influence
