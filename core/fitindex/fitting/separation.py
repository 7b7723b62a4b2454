"""Proof that a binary likelihood has its maximum at infinity."""

from typing import NamedTuple

import numpy as np

from fitindex.arrays import Array
from fitindex.fitting.basis import find_basis
from fitindex.fitting.design import Design


class Separation(NamedTuple):
    """Moving along `direction` predicts the rows in `apart` ever better and changes no other.

    `free` marks the columns whose coefficients the other rows leave undetermined.
    """

    apart: Array
    direction: Array
    free: Array


def prove_separation(design: Design, y: Array, step: Array) -> Separation | None:
    """Turn a Newton step that seems to be running off into an exact direction, if one exists."""
    sign = 2.0 * y - 1
    apart = sign * design.dot(step) > 1e-3
    if not apart.any():
        return None
    rest = find_basis(design.take(np.flatnonzero(~apart)))
    direction = rest.null @ step[rest.aliased]
    if not ((sign * design.dot(direction))[apart] > 1e-4).all():
        return None
    return Separation(apart, direction, rest.involved())


def lone_separators(design: Design, y: Array) -> Array:
    """A mask of the dense columns that split events from non-events all by themselves."""
    mask, events = np.zeros(design.width, bool), y > 0
    for at, column in zip(np.flatnonzero(design.is_dense), design.dense, strict=True):
        one, other = column[events], column[~events]
        mask[at] = one.min() > other.max() or one.max() < other.min()
    return mask
