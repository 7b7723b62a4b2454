"""Koopman's score interval for the ratio of two independent shares."""

import math
from typing import NamedTuple

import fitindex as fi

KOOPMAN = fi.Method("the Koopman score interval", "Koopman (1984)")

_LARGEST_LOG_RATIO = 100.0
_BISECTIONS = 60


class Binomial(NamedTuple):
    """Some subjects out of a total."""

    successes: float
    total: float

    @property
    def share(self) -> float:
        return self.successes / self.total


def koopman_limits(top: Binomial, bottom: Binomial, z: float) -> tuple[float, float]:
    """The limits of the `top` share over the `bottom` one, at the normal quantile `z`.

    They enclose the ratios that Pearson's chi-square test does not reject. A share of 0 gives a
    limit of 0 or infinity.
    """
    lower = _lower_limit(top, bottom, z) if top.successes else 0.0
    upper = 1 / _lower_limit(bottom, top, z) if bottom.successes else math.inf
    return lower, upper


def _lower_limit(top: Binomial, bottom: Binomial, z: float) -> float:
    """The lowest ratio that is not rejected, by bisection of its logarithm."""
    rejected = -_LARGEST_LOG_RATIO
    accepted = _LARGEST_LOG_RATIO
    for _ in range(_BISECTIONS):
        middle = (rejected + accepted) / 2
        if _is_too_low(math.exp(middle), top, bottom, z):
            rejected = middle
        else:
            accepted = middle
    return math.exp(accepted)


def _is_too_low(ratio: float, top: Binomial, bottom: Binomial, z: float) -> bool:
    """Whether the score statistic for this `ratio` exceeds `z`. Its square is Pearson's."""
    bottom_share = _likeliest_bottom_share(ratio, top, bottom)
    top_share = ratio * bottom_share
    top_variance = top_share * (1 - top_share) / top.total
    bottom_variance = bottom_share * (1 - bottom_share) / bottom.total
    variance = max(top_variance + ratio**2 * bottom_variance, 0)
    return top.share - ratio * bottom.share > z * math.sqrt(variance)


def _likeliest_bottom_share(ratio: float, top: Binomial, bottom: Binomial) -> float:
    """The maximum-likelihood bottom share given the `ratio`: the smaller root of ax^2 - bx + c."""
    a = ratio * (top.total + bottom.total)
    b = ratio * (top.total + bottom.successes) + top.successes + bottom.total
    c = top.successes + bottom.successes
    # Unlike the usual form of the root, this one loses no digits where the share is small.
    return 2 * c / (b + math.sqrt(max(b * b - 4 * a * c, 0)))
