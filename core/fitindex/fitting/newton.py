"""Newton's method for a concave log-likelihood."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fitindex.arrays import Array

Objective = Callable[[Array], tuple[Any, ...]]
"""Parameters to (log-likelihood, gradient, information)."""


class Optimum(NamedTuple):
    """Where Newton's method stopped. `drift` is its last step, if it was running off."""

    theta: Array
    information: Array
    converged: bool
    drift: Array | None = None


def solve(matrix: Array, right: Array) -> Array:
    """Solve a symmetric system whose rows may differ widely in scale, or be dependent."""
    if right.shape in ((1,), (2,)):  # Cramer's rule saves most of the time of a small fit.
        (a, b), (_, d) = matrix.tolist() if len(right) == 2 else ((matrix.item(), 0), (0, 1))
        first, second, determinant = right.item(0), right.item(-1), a * d - b * b
        if determinant > 1e-12 * a * d > 0:
            pair = (first * d - second * b) / determinant, (second * a - first * b) / determinant
            return np.array(pair[: len(right)])
    diagonal = matrix.diagonal()
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    by_row = scale if right.ndim == 1 else scale[:, None]
    matrix = matrix * scale * scale[:, None]
    try:
        solution: Array = np.linalg.solve(matrix, right * by_row) * by_row
    except np.linalg.LinAlgError:
        solution = np.linalg.lstsq(matrix, right * by_row)[0] * by_row
    return solution


def maximise(
    objective: Objective,
    start: Array,
    *,
    tolerance: float = 1e-14,
    unbounded: Callable[[Array, float], bool] = lambda step, decrement: decrement < 1e-9,
    most_steps: int = 200,
) -> Optimum:
    """Climb until the decrement U'I^-1 U is under `tolerance` and falling fast; step once more.

    A decrement that is small but falls slowly is the mark of a maximum at infinity.
    `unbounded(step, decrement)` is then asked whether to stop.
    """
    theta, previous = start, math.inf
    height, gradient, information = objective(theta)
    for _ in range(most_steps):
        if not math.isfinite(height + information.sum()):
            break
        step = solve(information, gradient)
        decrement = abs(float(gradient @ step))
        slow = decrement > 0.05 * previous
        if decrement <= (1e-8 * tolerance if slow else tolerance):
            return Optimum(theta + step, information, True)
        if slow and decrement < 1e-4 and unbounded(step, decrement):
            return Optimum(theta, information, True, step)
        for _ in range(80):
            trial = objective(theta + step)
            if trial[0] >= height - 1e-12 * abs(height):
                break
            step = step / 2
        else:
            break
        theta, previous = theta + step, decrement
        height, gradient, information = trial
    return Optimum(theta, information, False)
