"""Tools for an index whose cutoff is chosen on the same rows that the index is measured on.

A subject is "flagged" if its score reaches the cutoff. `bundle.ranked` can find a largest value but
not a smallest, so the lowest score that meets a condition is found as the largest negated score.
"""

import math
from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np

import fitindex as fi
from fitindex.numerics import Array, chosen_cutoff_text, margin
from fitindex_plugins.shared.everyone import from_top
from fitindex_plugins.shared.wilson import wilson, wilson_limits

ROUNDING = 1e-12
"""A count that misses its target by less than this share of the subjects has reached it."""


class OperatingPoint(NamedTuple):
    """A point of the ROC curve: the lowest flagged score, and the flagged events and non-events."""

    score: float
    hits: float
    false_alarms: float


NOBODY_FLAGGED = OperatingPoint(math.nan, 0.0, 0.0)


def check_share(name: str, value: object) -> float:
    """The value of the option `name`, which is refused unless it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise fi.InputError(f"{name} must be a number above 0 and below 1, not {value!r}.")
    return float(value)


def flagging_at_most(
    bundle: fi.Bundle, share: float, *, non_events_only: bool = False
) -> OperatingPoint:
    """The lowest cutoff that flags at most a `share` of the subjects, as `fi.Cutoff` chooses it."""
    if bundle.follow_up is not None and not non_events_only:
        return _flagging_share_of_everyone(bundle, share)
    n_events = bundle.n_events
    n_non_events = bundle.n_non_events
    most_flagged = (share + ROUNDING) * (n_non_events if non_events_only else bundle.n)

    def if_allowed(
        score: Array, size: Array, events_below: Array, non_events_below: Array
    ) -> tuple[Array, Array, Array]:
        hits = n_events - events_below
        false_alarms = n_non_events - non_events_below
        flagged = false_alarms if non_events_only else hits + false_alarms
        allowed = (flagged <= most_flagged) & (size > 0)
        return np.where(allowed, -score, -np.inf), allowed * hits, allowed * false_alarms

    # All three are largest at the lowest cutoff that is allowed.
    negated_score, hits, false_alarms = bundle.ranked(if_allowed, largest=True)
    if hits + false_alarms <= 0:
        return NOBODY_FLAGGED
    return OperatingPoint(-negated_score, max(hits, 0), max(false_alarms, 0))


def finding_at_least(bundle: fi.Bundle, sensitivity: float) -> OperatingPoint:
    """The highest cutoff that reaches a `sensitivity`, as `fi.Cutoff` chooses it."""
    n_events = bundle.n_events
    n_non_events = bundle.n_non_events
    most_missed = (1 - sensitivity) * n_events + ROUNDING * bundle.n

    def if_reached(
        score: Array, events: Array, events_below: Array, non_events_below: Array
    ) -> tuple[Array, Array, Array]:
        reached = (events_below <= most_missed) & (events > 0)
        return np.where(reached, score, -np.inf), reached * events_below, reached * non_events_below

    # All three are largest at the highest cutoff that reaches it.
    cutoff, misses, rejections = bundle.ranked(if_reached, largest=True)
    return OperatingPoint(cutoff, n_events - misses, max(n_non_events - rejections, 0))


def _flagging_share_of_everyone(bundle: fi.Bundle, share: float) -> OperatingPoint:
    """The lowest cutoff that flags at most a `share` of all the subjects, censored or not."""
    scores, shares = from_top(bundle)
    allowed_scores = scores[shares <= share + ROUNDING]
    if not len(allowed_scores):
        return NOBODY_FLAGGED
    cutoff = float(allowed_scores[-1])
    hits, n_flagged = bundle.ranked(
        lambda score, events, size: (events * (score >= cutoff), size * (score >= cutoff))
    )
    return OperatingPoint(cutoff, hits, n_flagged - hits)


def next_score_below(bundle: fi.Bundle, cutoff: float) -> float:
    """The highest score under `cutoff`, or minus infinity if there is none."""
    if bundle.follow_up is not None:
        scores = bundle.follow_up.score
        return float(scores[scores < cutoff].max(initial=-np.inf))
    highest: float = bundle.ranked(
        lambda score: np.where(score < cutoff, score, -np.inf), largest=True
    )
    return highest


def next_score_above(bundle: fi.Bundle, cutoff: float) -> float:
    """The lowest score over `cutoff`, or infinity if there is none."""
    if bundle.follow_up is not None:
        scores = bundle.follow_up.score
        return float(scores[scores > cutoff].min(initial=np.inf))
    negated_score: float = bundle.ranked(
        lambda score: np.where(score > cutoff, -score, -np.inf), largest=True
    )
    return -negated_score


def with_cutoff(
    bundle: fi.Bundle, value: fi.Estimate | fi.Result, point: OperatingPoint, target_text: str
) -> fi.Result:
    """The value with its target and cutoff printed beside it, and the point's rates as details.

    The cutoff is given as a probability, or in the model's own points.
    """
    result = value if isinstance(value, fi.Result) else fi.Result.of(value)
    link = bundle.link
    flagged = point.hits + point.false_alarms
    cutoff = link.as_given(point.score) if link.points else link.p(np.array([point.score]))[0]
    share = flagged / bundle.n
    if (everyone := bundle.follow_up) is not None:
        share = float(np.average(everyone.score >= point.score, weights=everyone.counts))
    details = {
        "cutoff": [float(cutoff)],
        "sensitivity": [point.hits / bundle.n_events],
        "specificity": [1 - point.false_alarms / bundle.n_non_events],
        "ppv": [point.hits / flagged if flagged else math.nan],
        "share": [share],
    }
    if not share:
        return replace(result, aside=f"{target_text}, no cutoff", details=details)
    cutoff_text = chosen_cutoff_text(link, point.score, next_score_below(bundle, point.score))
    return replace(result, aside=f"{target_text}, cutoff {cutoff_text}", details=details)


def has_own_interval(bundle: fi.Bundle) -> bool:
    """Whether these are new, independent rows, on which an index forms its own interval.

    Under a sampling design the core forms the interval from the influence function.
    """
    return bundle.new_data and not bundle.no_tests


def slope_window(share: float, count: float) -> tuple[float, float]:
    """A share's 95% limits, between which a curve's slope is read, after Woodruff (1952)."""
    return wilson(share, count, margin(1, 0.95))


def with_effective_wilson(
    result: fi.Result, variance: float, count: float, level: float, method: fi.Method
) -> fi.Result:
    """A share with Wilson's interval on the effective sample size, which would give `variance`.

    Where the variance is 0, or the share is 0 or 1, the interval is on `count` subjects.
    """
    share = result.value
    if variance > ROUNDING / count and 0 < share < 1:
        count = share * (1 - share) / variance
    lower, upper = wilson_limits(share, count, margin(1, level))
    std_error = math.sqrt(max(variance, 0))
    return replace(result, std_error=std_error, lower=lower, upper=upper, method=method)
