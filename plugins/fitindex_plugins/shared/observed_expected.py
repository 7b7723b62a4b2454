"""The uncertainty of observed over expected events."""

import math
from typing import TypedDict

import fitindex as fi
from fitindex_plugins.shared.binomial import clopper_pearson

_CLOPPER_PEARSON = fi.Method(
    "the Clopper-Pearson interval for the number of events", "Clopper and Pearson (1934)"
)
KORN_GRAUBARD = fi.Method(
    "the Korn-Graubard interval for the number of events", "Korn and Graubard (1998)"
)


class IntervalFields(TypedDict, total=False):
    """The keyword arguments that give an `fi.Result` its uncertainty."""

    std_error: float
    lower: float
    upper: float
    method: str


def ratio_interval(
    bundle: fi.Bundle, observed: float, expected: float, sum_of_yp: float, sum_of_p_squared: float
) -> IntervalFields:
    """The uncertainty of O/E on independent rows, from the totals of y, p, y p and p^2.

    It is Korn and Graubard's interval: Clopper and Pearson's on the effective sample size. Where
    the variance cannot give that size, the counts are taken as they are.
    """
    ratio = observed / expected
    non_events = bundle.n - observed
    has_both_classes = observed and non_events
    # This is the sum of (y - ratio p)^2.
    variance = max(observed - 2 * ratio * sum_of_yp + ratio**2 * sum_of_p_squared, 0.0)
    std_error = math.sqrt(variance) / expected if has_both_classes else math.nan
    if has_both_classes and variance:
        binomial_variance = observed * non_events / bundle.n
        scale = binomial_variance / variance
        method = KORN_GRAUBARD
    else:
        scale = 1.0
        method = _CLOPPER_PEARSON
    tail = (1 - bundle.level) / 2
    lower_rate, upper_rate = clopper_pearson(observed * scale, non_events * scale, tail)
    return {
        "std_error": std_error,
        "lower": float(bundle.n * lower_rate / expected),
        "upper": float(bundle.n * upper_rate / expected),
        "method": method,
    }
