"""Wilson's score interval for a share."""

from typing import TypeVar

import fitindex as fi
from fitindex.numerics import Array

WILSON = fi.Method("the Wilson score interval", "Wilson (1927)")

Numbers = TypeVar("Numbers", float, Array)


def wilson(share: Numbers, count: Numbers, z: float) -> tuple[Numbers, Numbers]:
    """The limits for a `share` of `count` subjects, at the normal quantile `z`."""
    k = z * z / count
    centre = share + k / 2
    half_width = (k * (share * (1 - share) + k / 4)) ** 0.5
    return (centre - half_width) / (1 + k), (centre + half_width) / (1 + k)


def wilson_limits(share: float, count: float, z: float) -> tuple[float, float]:
    """As `wilson`, but free of rounding error at the ends: a share of 0 or 1 is its own limit."""
    lower, upper = wilson(share, count, z)
    return lower * (share > 0), 1.0 if share >= 1 else upper
