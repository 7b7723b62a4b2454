import math
from dataclasses import replace
from typing import NamedTuple

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.everyone import from_top
from fitindex_plugins.shared.operating_point import (
    ROUNDING,
    check_share,
    flagging_at_most,
    has_own_interval,
    slope_window,
    with_cutoff,
    with_effective_wilson,
)

_METHOD = fi.Method(
    "the Wilson interval, with an effective sample size from the influence function",
    "Wilson (1927)",
    "Hampel (1974)",
)


class _TopShare(NamedTuple):
    """A share of the subjects with the highest scores."""

    boundary: float
    """The lowest score among them."""
    tie_share: float
    """The share of the subjects with that score who are among them."""
    events: float


@fi.fit_index(
    label="PPV in the highest-risk group",
    in_text="positive predictive value in the highest-risk group",
    aliases=["precision_at"],
    group="ranking",
    order=12,
    better="higher",
    range=(0, 1),
    needs=["both_classes"],
    default=False,
    by_rank=True,
    scale="logit",
)
def ppv_at(bundle: fi.Bundle, *, share: float = 0.1) -> fi.Result:
    """The event rate in the `share` of the subjects that have the highest risks.

    A tie on the boundary counts in proportion. The cutoff is the lowest that flags at most that
    share, as for `fi.Cutoff`. If it flags less and so has another PPV, that is printed beside it.
    The interval allows for the boundary being chosen on these rows.
    """
    share = check_share("share", share)
    n = bundle.n
    boundary, tie_share, events = _top_share(bundle, share)
    ppv = events / (share * n)
    if math.isnan(ppv):
        raise fi.Undefined(
            fi.Note("not_followed", "Every subject in the highest-risk group was censored.")
        )
    if ppv > 1 - ROUNDING / share:
        ppv = 1.0
    if bundle.values_only:
        return fi.Result(ppv)

    # The risk at the boundary is the event rate in a window of ranks around it.
    low, high = slope_window(share, n)
    events_in_window = _top_share(bundle, high).events - _top_share(bundle, low).events
    boundary_risk = events_in_window / (n * (high - low))

    def influence(y: Array, score: Array) -> Array:
        in_top: Array = (score > boundary) + tie_share * (score == boundary)
        return in_top * (y - boundary_risk) / share

    estimate = bundle.estimate(influence, value=ppv, proper=True)
    point = flagging_at_most(bundle, share)
    result = with_cutoff(bundle, estimate, point, f"top {100 * share:g}%")
    flagged = point.hits + point.false_alarms
    if flagged and not math.isclose(point.hits / flagged, ppv, abs_tol=1e-9):
        result = replace(result, aside=f"{result.aside} gives {point.hits / flagged:.3f}")
    if not has_own_interval(bundle):
        return result

    mean_square = bundle.mean(lambda y, score: influence(y, score) ** 2)
    mean_influence = ppv - boundary_risk
    variance = (mean_square - mean_influence**2) / (n - 1)
    return with_effective_wilson(result, variance, share * n, bundle.level, _METHOD)


def _top_share(bundle: fi.Bundle, share: float) -> _TopShare:
    if bundle.follow_up is not None:
        return _top_share_of_everyone(bundle, share)
    n_outside = (1 - share) * bundle.n
    tie = bundle.locate(n_outside + ROUNDING * bundle.n)
    boundary, below, through = (float(column.item()) for column in tie)
    events_above, events_tied = bundle.ranked(
        lambda score, events: (events * (score > boundary), events * (score == boundary))
    )
    tie_share = min((through - n_outside) / (through - below), 1.0)
    return _TopShare(boundary, tie_share, events_above + tie_share * events_tied)


def _top_share_of_everyone(bundle: fi.Bundle, share: float) -> _TopShare:
    """The top share of all the subjects, with the event rate of those who were not censored."""
    scores, shares = from_top(bundle)
    position = min(int(shares.searchsorted(share - ROUNDING)), len(shares) - 1)
    boundary = float(scores[position])
    share_above = shares[position - 1] if position else 0.0
    tie_share = min((share - share_above) / (shares[position] - share_above), 1.0)

    def in_top(score: Array, events: Array, size: Array) -> tuple[Array, Array]:
        membership = (score > boundary) + tie_share * (score == boundary)
        return events * membership, size * membership

    events, subjects = bundle.ranked(in_top)
    event_rate = events / subjects if subjects else math.nan
    return _TopShare(boundary, tie_share, event_rate * share * bundle.n)
