"""The mean of a difference between two models, subject by subject."""

import math
from collections.abc import Callable
from typing import Any

from scipy import special

import fitindex as fi


def variance(total: float, squares: float, count: float) -> float:
    """The sample variance, which is exactly 0 if only rounding is left of it."""
    spread = squares - total * total / count
    if count < 2 or not math.isfinite(spread):
        return math.nan
    return spread / (count - 1) if spread > 1e-12 * squares + 1e-24 * count else 0.0


def with_square(difference: Any) -> tuple[Any, Any]:
    return difference, difference * difference


def mean_difference(pair: fi.Pair, terms: Callable[..., tuple[Any, Any]]) -> fi.Result:
    """A paired t test. `terms` gives each subject's difference and its square."""
    if not (pair.model.new_data and pair.reference.new_data):
        raise fi.Undefined("Needs new data: on its training rows a larger model is bound to gain.")
    n, (total, squares) = pair.model.n, pair.sum(terms)
    if not math.isfinite(total):
        raise fi.Undefined("A model gave probability 0 to an outcome that occurred.")
    mean, std_error = total / n, math.sqrt(variance(total, squares, n) / n)
    if not std_error > 0:
        return fi.Result(mean, note="No test, as the difference is the same for every subject.")
    half = float(special.stdtrit(n - 1, (1 + pair.model.level) / 2) * std_error)
    p_value = float(2 * special.stdtr(n - 1, -abs(mean) / std_error))
    return fi.Result(
        mean, std_error=std_error, lower=mean - half, upper=mean + half, p_value=p_value
    )
