"""Refuse values, such as fill values, so far beyond their column's others that those round away."""

import numpy as np

from fitindex.arrays import Array
from fitindex.errors import InputError
from fitindex.regression.fitting.problem import Predictor

_EXTREME_RATIO = 1e8
"""How many times its column's typical size makes a value extreme."""


def refuse_extremes(predictor: Predictor) -> None:
    """Raise an `InputError` that names the first dense column with an extreme value, if any."""
    design = predictor.design
    positions = np.flatnonzero(design.is_dense).tolist()
    for position, column in zip(positions, design.dense, strict=True):
        extreme = _extreme_value(column)
        if extreme is not None:
            name = repr(predictor.names[position]) if predictor.names else "A predictor"
            raise InputError(
                f"{name} has the value {extreme:.3g}, so far beyond its other values that the "
                "model cannot be fitted accurately. If that value stands for a missing value, "
                "mark it as missing. Otherwise transform the column."
            )


def _extreme_value(column: Array) -> float | None:
    """The column's value of largest magnitude, if a wide gap parts it from the typical values."""
    sampled = np.abs(column[:: 1 + len(column) // 1000])
    if not sampled.any():
        return None
    # The lower quartile is still typical when most of a column is filled.
    sampled = sampled[sampled > 0]
    quartile_rank = len(sampled) // 4
    bound = _EXTREME_RATIO * np.partition(sampled, quartile_rank)[quartile_rank]
    largest = max(column.min(), column.max(), key=abs)
    if not abs(largest) > bound:
        return None

    sizes = np.sort(np.abs(column))
    sizes = sizes[sizes.searchsorted(bound / _EXTREME_RATIO) :]
    # A column that merely spans many orders of magnitude has no such gap.
    gaps = np.flatnonzero((sizes[1:] > bound) & (sizes[1:] > 1e4 * sizes[:-1]))
    if not len(gaps):
        return None
    # Ordinary values above a crowd of tiny ones, which stand for 0, are not extreme either.
    few_are_beyond = gaps[0] + 1 >= 0.99 * len(sizes)
    return float(largest) if abs(largest) > 1e6 or few_are_beyond else None
