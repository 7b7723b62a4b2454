"""The likelihood ratio of a test's result: its share among the events over that among the rest."""

import math
from dataclasses import replace

import fitindex as fi
from fitindex.numerics import margin
from fitindex_plugins.shared.confusion import confusion
from fitindex_plugins.shared.koopman import KOOPMAN, Binomial, koopman_limits
from fitindex_plugins.shared.operating_point import has_own_interval

_NO_STD_ERROR = fi.Note("empty_cell", "A ratio with an empty cell has no standard error.")
_OFTEN_INFINITE = fi.Note(
    "small_counts",
    "No interval: so few non-events have this result that the ratio is infinite in many resamples.",
    "On test data, use the interval that is given without the bootstrap.",
)


def diagnostic_ratio(bundle: fi.Bundle, *, positive: bool) -> fi.Result:
    """The likelihood ratio of a `positive` result at the cutoff, or else of a negative one."""
    table = confusion(bundle)
    events = table.hits + table.misses
    non_events = table.false_alarms + table.rejections
    events_with_result = table.hits if positive else table.misses
    non_events_with_result = table.false_alarms if positive else table.rejections
    side = "reaches" if positive else "is below"
    if not (events_with_result or non_events_with_result):
        raise fi.Undefined(fi.Note("one_side_of_cutoff", f"No prediction {side} the cutoff."))

    share_of_events = events_with_result / events
    share_of_non_events = non_events_with_result / non_events
    if not share_of_non_events:
        result = _with_empty_cell(share_of_events * math.inf, f"No non-event {side} the cutoff")
    elif not share_of_events:
        result = _with_empty_cell(share_of_events, f"No event {side} the cutoff")
    else:
        result = fi.Result.of(share_of_events / share_of_non_events)
    if bundle.values_only or bundle.design_based:
        return result
    if _is_often_empty(non_events_with_result.value, bundle.level):
        result = replace(result, no_interval=_OFTEN_INFINITE)
    if not has_own_interval(bundle):
        return result

    top = Binomial(events_with_result.value, events.value)
    bottom = Binomial(non_events_with_result.value, non_events.value)
    lower, upper = koopman_limits(top, bottom, margin(1, bundle.level))
    std_error = result.value * _std_error_of_log(top, bottom)
    return replace(result, std_error=std_error, lower=lower, upper=upper, method=KOOPMAN)


def _with_empty_cell(ratio: fi.Estimate, cause: str) -> fi.Result:
    """A ratio of 0 or infinity, which would be the same in every resample."""
    in_words = "infinite" if ratio else "0"
    note = fi.Note("empty_cell", f"{cause}, so the likelihood ratio is {in_words}.")
    return fi.Result.of(ratio, note=note, no_std_error=_NO_STD_ERROR)


def _is_often_empty(count: float, level: float) -> bool:
    """Whether more resamples than an interval's tail lack all of a cell's `count` subjects.

    The bootstrap leaves out infinite values, so its upper limit would then be far too low.
    """
    return math.exp(-count) > (1 - level) / 2


def _std_error_of_log(top: Binomial, bottom: Binomial) -> float:
    """The standard error of the log of the ratio, by the delta method."""
    if not (top.successes and bottom.successes):
        return math.nan
    return math.sqrt(sum((1 - counts.share) / counts.successes for counts in (top, bottom)))
