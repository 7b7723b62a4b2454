"""Restricted cubic splines, in Harrell's basis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitindex.arrays import Array
from fitindex.errors import InputError, counted

_HEAP_SHARE = 0.05
"""A value that at least this share of the subjects have is a heap of ties."""


def quantiles(x: Array, shares: Array, counts: Array) -> Array:
    """NumPy's default quantiles, as if each value were repeated by its count."""
    return _DistinctValues.of(x, counts).quantiles(shares)


class _DistinctValues(NamedTuple):
    """Distinct values in ascending order, and the subjects that have each."""

    values: Array
    counts: Array

    @classmethod
    def of(cls, x: Array, counts: Array | None) -> "_DistinctValues":
        if counts is None:
            return cls(*np.unique(x, return_counts=True))
        values, codes = np.unique(x[counts > 0], return_inverse=True)
        return cls(values, np.bincount(codes, counts[counts > 0]))

    def ranked(self, ranks: Array) -> Array:
        """The values of the subjects with these ranks, counted from 0."""
        positions = np.searchsorted(np.cumsum(self.counts), ranks, "right")
        values: Array = self.values[np.minimum(positions, len(self.values) - 1)]
        return values

    def quantiles(self, shares: Array) -> Array:
        """The quantiles at these `shares`, interpolated linearly between neighbouring subjects."""
        # Rounded, so that a knot on a tied value does not fall a hair beside it.
        ranks = np.round(shares * (self.counts.sum() - 1), 9)
        low, high = self.ranked(np.floor(ranks) + np.array([[0], [1]]))
        interpolated: Array = low + (ranks % 1) * (high - low)
        return interpolated


def rcs_knots(x: Array, knots: int = 4, counts: Array | None = None) -> Array:
    """The locations that R's rms gives this many `knots` in `x`. Ties may change their number.

    `counts` are frequency weights. Where rms gives up, for want of three distinct locations, the
    knots are the quantiles of the distinct values.
    """
    if isinstance(knots, bool) or not isinstance(knots, int | np.integer) or knots < 3:
        raise InputError(f"rcs() takes 3 or more knots, as a number or a list, not {knots!r}.")
    tally = _DistinctValues.of(np.asarray(x, float), None if counts is None else np.asarray(counts))
    distinct = tally.values
    tail = _tail_share(knots)
    if len(distinct) <= knots + 2:  # So few values are all knots, except for the two ends.
        locations = distinct[1:-1]
    else:
        locations = np.unique(_harrell_knots(tally, knots, tail))
    if len(locations) >= 3:
        return locations
    if len(distinct) < knots:
        raise InputError(
            f"{knots:,} knots need as many distinct values, and the column has "
            f"{counted(len(distinct), 'value')}. Use fewer knots, or C() for categories."
        )
    return np.quantile(distinct, np.linspace(tail, 1 - tail, knots))


def _tail_share(n_knots: int) -> float:
    """The share of the subjects that is left beyond each outer knot."""
    if n_knots == 3:
        return 0.1
    return 0.05 if n_knots <= 6 else 0.025


def _harrell_knots(tally: _DistinctValues, n_knots: int, tail: float) -> list[float]:
    """Evenly spaced quantiles without the tails, by the rules of Hmisc's `rcspline.eval`."""
    # If only an end is a heap of ties, its neighbour is a knot. The remaining knots are then
    # placed among the values beyond that neighbour.
    is_heap = tally.counts / tally.counts.sum() >= _HEAP_SHARE
    has_inner_heap = is_heap[1:-1].any()
    low_knots: list[float] = []
    high_knots: list[float] = []
    start = 0
    stop = len(is_heap)
    if is_heap[0] and not has_inner_heap:
        low_knots.append(tally.values[1])
        start += 2
    if is_heap[-1] and not has_inner_heap:
        high_knots.append(tally.values[-2])
        stop -= 2
    rest = _DistinctValues(tally.values[start:stop], tally.counts[start:stop])
    n_free = n_knots - len(low_knots) - len(high_knots)

    first_share = tail if n_free > 2 else 0.5
    locations = rest.quantiles(np.linspace(first_share, 1 - tail, n_free))
    if len(set(locations)) < min(n_free, 3):  # Ties merged the knots, so try twice as many.
        locations = rest.quantiles(np.linspace(tail, 1 - tail, 2 * n_free))
        if low_knots and len(set(locations)) < 3:
            if high_knots:
                midpoint = (low_knots[0] + high_knots[0]) / 2
                locations = np.array([*low_knots, midpoint, *high_knots])
            else:
                median, upper = rest.quantiles(np.array([0.5, 1 - tail]))
                locations = np.array([*low_knots, median, upper])

    n_subjects = rest.counts.sum()
    if 5 <= n_subjects < 100 and n_free > 1:
        # In a small sample the outer knots are the fifth value from each end.
        fifth_lowest, fifth_highest = rest.ranked(np.array([4, n_subjects - 5]))
        if not low_knots:
            locations[0] = fifth_lowest
        if not high_knots:
            locations = np.array([*locations[: n_free - 1], fifth_highest, *locations[n_free:]])
    return [*low_knots, *locations, *high_knots]


def rcs(x: Array, knots: int | Sequence[float] | Array = 4) -> Array:
    """A basis for curves that are cubic between the knots and straight beyond the outer two.

    `knots` is their number or their locations. There is one column fewer than there are knots. The
    first is `x` itself, and the others are its nonlinear part.
    """
    x = np.asarray(x, float)
    is_count = np.ndim(knots) == 0
    locations = rcs_knots(x, knots) if is_count else np.unique(np.array(knots, float))  # type: ignore[arg-type]
    if len(locations) < 3 or not np.isfinite(locations).all():
        raise InputError(f"rcs() needs 3 or more distinct knots, not {locations.tolist()}.")
    *earlier_knots, penultimate, last = locations
    capped = np.minimum(x, last)
    beyond = np.maximum(x - last, 0)
    penultimate_cube = _positive_cube(capped - penultimate) / (last - penultimate)
    squared_range = (last - locations[0]) ** 2  # Dividing by it keeps each column in x's units.
    basis = np.empty((len(locations) - 1, len(x)))
    basis[0] = x
    for column, knot in zip(basis[1:], earlier_knots, strict=True):
        # Past the last knot the cubes cancel, so the line that they leave is added instead.
        cubic = _positive_cube(capped - knot) - (last - knot) * penultimate_cube
        final_slope = 3 * (last - knot) * (penultimate - knot)
        column[:] = (cubic + final_slope * beyond) / squared_range
    return basis.T


def _positive_cube(values: Array) -> Array:
    """The cube of the positive part. Products are many times quicker than a power."""
    values = np.maximum(values, 0)
    cube: Array = values * values * values
    return cube
