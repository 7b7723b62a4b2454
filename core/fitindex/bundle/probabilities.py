"""Rows of class probabilities: make them add up to 1, and keep them away from 0 and 1."""

import numpy as np
from numpy.typing import ArrayLike

from fitindex.arrays import Array
from fitindex.bundle.checks import check_scores, numbers, wide_blocks
from fitindex.errors import InputError
from fitindex.links import PROBABILITY, Link
from fitindex.notes import Note

_FLOAT_ERROR = 1e-5
"""More than single precision loses in adding up a row of probabilities."""
_LARGEST_GAP = 0.02
"""How far from 1 a row's total may be, if rounding does not explain the gap."""
NORMALISED = Note(
    "normalised",
    "Some rows of class probabilities do not add up to 1, so each was divided by its total.",
)


def normalised(scores: Array, link: Link, what: str) -> tuple[Array, tuple[Note, ...]]:
    """The scores with each row of class probabilities adding up to 1, and a note if any changed.

    A row that adds up to more than 1 would get a lower log loss than it has earned. Each row is
    checked alone, so that partitions of a table give the same numbers as the whole.
    """
    if scores.ndim != 2 or link is not PROBABILITY or not scores.size:
        return scores, ()
    totals = np.concatenate(
        [block @ np.ones(block.shape[1], block.dtype) for block in wide_blocks(scores)]
    )
    _check_totals(scores, totals, what)
    tolerance = max(_FLOAT_ERROR, float(np.finfo(scores.dtype).eps))
    inexact = np.abs(totals - 1) > tolerance
    if not inexact.any():
        return scores, ()
    return scores / np.where(inexact, totals, 1)[:, None], (NORMALISED,)


def clipped(values: ArrayLike, what: str) -> Array:
    """Probabilities kept one machine epsilon of their own type from 0 and 1, as in scikit-learn.

    They are checked first, as clipping would hide a value that is no probability.
    """
    scores = numbers(values, what)
    check_scores(scores, PROBABILITY, what)
    probabilities, _ = normalised(scores, PROBABILITY, what)
    return away_from_ends(probabilities)


def away_from_ends(probabilities: Array) -> Array:
    """As `clipped`, for probabilities that have been checked."""
    epsilon = float(np.finfo(probabilities.dtype).eps)
    inside: Array = np.clip(probabilities, epsilon, 1 - epsilon, dtype=float)
    return inside


def _check_totals(probabilities: Array, totals: Array, what: str) -> None:
    """Refuse a row whose total is so far from 1 that a class is likely to be missing."""
    far_rows = np.flatnonzero(np.abs(totals - 1) > _LARGEST_GAP + _FLOAT_ERROR)
    if not len(far_rows):
        return
    totals = totals[far_rows]
    # Any value may have been rounded down, but a 0 was not rounded up.
    n_nonzero = np.count_nonzero(probabilities, axis=1)[far_rows]
    n_rounded = np.where(totals < 1, probabilities.shape[1], n_nonzero)
    explained_gap = n_rounded * _rounding_unit(probabilities) / 2
    wrong = (np.abs(totals - 1) > explained_gap + _FLOAT_ERROR) | (totals == 0)
    if wrong.any():
        raise InputError(
            f"{what} must add up to 1 across the classes, but a row adds up to "
            f"{totals[wrong][0]:.4g}. Give a column for every class."
        )


def _rounding_unit(probabilities: Array) -> float:
    """The unit that all the values are rounded to, such as 0.01, or 0 if they have many digits."""
    tolerance = max(4e-7, np.finfo(probabilities.dtype).eps / 2)
    for digits in range(1, 5):
        has_more_digits = any(
            (np.abs(block - block.round(digits)) > tolerance * block).any()
            for block in wide_blocks(probabilities)
        )
        if not has_more_digits:
            return 10.0**-digits
    return 0.0
