"""The empirical likelihood interval of a sensitivity whose cutoff is estimated.

At any one cutoff the likelihood is a product of two binomials. Moving one of them to the target
spends some of the deviance that the level allows, and the rest moves the sensitivity. The limits
are the farthest that any cutoff reaches, so no density is estimated and ties stay whole.
In a mirrored `RocView` it is the interval of a specificity.
"""

import numpy as np
from scipy import special

import fitindex as fi
from fitindex.numerics import Array, margin
from fitindex_plugins.shared.roc_view import Cutoffs, RocView

METHOD = fi.Method(
    "the unsmoothed profile empirical likelihood interval",
    "Owen (1988)",
    "Claeskens, Jing, Peng and Zhou (2003)",
)


def interval_at_specificity(roc: RocView, target: float, hits: float) -> tuple[float, float]:
    """The limits of the sensitivity at a `target` specificity, whose cutoff finds `hits` events."""
    n1 = roc.n_events
    n0 = roc.n_non_events
    critical_deviance = _critical_deviance(roc)

    def highest_rates(cutoffs: Cutoffs) -> tuple[Array, Array]:
        """The highest miss rate, and the highest sensitivity, that a cutoff at each score allows.

        If the score meets the target, its own events count as misses for the first. If it does
        not, they count as hits for the second.
        """
        _, events, events_below, non_events_below = cutoffs
        spare_deviance = critical_deviance - _deviance(non_events_below, n0, target)
        meets_target = non_events_below >= target * n0
        miss_rate = _upper_limit(events_below + events, n1, spare_deviance, meets_target)
        sensitivity = _upper_limit(n1 - events_below, n1, spare_deviance, ~meets_target)
        return miss_rate, sensitivity

    miss_rate, sensitivity = roc.largest(highest_rates)
    return _limits(roc, hits, miss_rate, sensitivity)


def interval_at_ppv(roc: RocView, target: float, hits: float) -> tuple[float, float]:
    """The limits of the sensitivity at a `target` PPV, whose cutoff finds `hits` events.

    Given the PPV, the sensitivity follows from a second binomial: the share that is flagged, of
    the subjects who are either flagged or missed events.
    """
    n1 = roc.n_events
    n0 = roc.n_non_events
    critical_deviance = _critical_deviance(roc)
    # A few subjects at the top can have any PPV, which does not matter if a lower cutoff has it.
    n_sure_hits = sure_hits(roc, target, by_ppv=True)

    def as_sensitivity(flagged_share: Array) -> Array:
        return target * flagged_share / (target * flagged_share + 1 - flagged_share)

    def highest_rates(cutoffs: Cutoffs) -> tuple[Array, Array]:
        """The highest miss rate and the highest sensitivity that each cutoff allows."""
        _, events, events_below, non_events_below = cutoffs
        hits_here = n1 - events_below
        flagged = n1 + n0 - events_below - non_events_below
        flagged_or_missed = flagged + events_below
        spare_deviance = critical_deviance - _deviance(hits_here, flagged, target)
        meets_target = hits_here >= target * flagged
        in_doubt = meets_target & (hits_here > n_sure_hits)
        lowest_share = 1 - _upper_limit(events_below, flagged_or_missed, spare_deviance, in_doubt)
        highest_share = _upper_limit(flagged, flagged_or_missed, spare_deviance, ~meets_target)
        miss_rate = 1 - as_sensitivity(lowest_share)
        miss_rate_with_tie = _upper_limit(events_below + events, n1, spare_deviance, in_doubt)
        return np.maximum(miss_rate, miss_rate_with_tie), as_sensitivity(highest_share)

    miss_rate, sensitivity = roc.largest(highest_rates)
    return _limits(roc, hits, miss_rate, sensitivity)


def sure_hits(roc: RocView, target: float, by_ppv: bool) -> float:
    """The most events found by a cutoff whose specificity or PPV is significantly above target."""
    return roc.bundle.shared(_sure_hits, roc.mirrored, target, by_ppv)


def _sure_hits(bundle: fi.Bundle, mirrored: bool, target: float, by_ppv: bool) -> float:
    roc = RocView(bundle, mirrored)
    n1 = roc.n_events
    n0 = roc.n_non_events
    critical_deviance = _critical_deviance(roc)

    def hits_if_sure(cutoffs: Cutoffs) -> Array:
        _, _, events_below, non_events_below = cutoffs
        hits = n1 - events_below
        count = hits if by_ppv else non_events_below
        total = hits + n0 - non_events_below if by_ppv else n0
        is_sure = (count > target * total) & (_deviance(count, total, target) > critical_deviance)
        return hits * is_sure

    return float(roc.largest(hits_if_sure))


def _critical_deviance(roc: RocView) -> float:
    """The quantile of chi-square on 1 df at the level of the interval."""
    return margin(1, roc.bundle.level) ** 2


def _limits(
    roc: RocView, hits: float, highest_miss_rate: float, highest_sensitivity: float
) -> tuple[float, float]:
    """The limits that other cutoffs reach, or those of the chosen cutoff if they are wider."""
    n1 = roc.n_events
    misses_and_hits = np.array([n1 - hits, hits])
    deviances = np.full(2, _critical_deviance(roc))
    miss_rate, sensitivity = _upper_limit(misses_and_hits, n1, deviances, True).tolist()
    lower = 1 - max(highest_miss_rate, miss_rate)
    upper = max(highest_sensitivity, sensitivity)
    return max(lower, 0.0), min(upper, 1.0)


def _deviance(count: Array, total: Array | float, share: Array | float) -> Array:
    """The binomial deviance of a `count` out of a `total`, if the true rate is `share`."""
    expected = total * share
    return 2 * (
        special.rel_entr(count, expected) + special.rel_entr(total - count, total - expected)
    )


def _upper_limit(
    count: Array, total: Array | float, deviance: Array, wanted: Array | bool
) -> Array:
    """The highest rate within this `deviance` of each binomial count, found by bisection.

    It is 0 where it is not `wanted`, or where there is no deviance to spend.
    """
    limits = np.zeros(len(count))
    positions = np.flatnonzero(wanted & (deviance > 0))
    if not len(positions):
        return limits
    count = count[positions]
    total = np.broadcast_to(total, limits.shape)[positions]
    deviance = deviance[positions]
    rate = count / total
    step = 1 - rate
    for _ in range(40):
        step = step / 2
        rate = rate + step * (_deviance(count, total, rate + step) < deviance)
    limits[positions] = np.where(count < total, rate, 1)
    return limits
