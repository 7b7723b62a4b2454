"""Tests of the mean of a difference between two models, taken subject by subject."""

import math
from collections.abc import Callable
from typing import NamedTuple

from scipy import special

import fitindex as fi
from fitindex.numerics import Array

DELONG = "DeLong, DeLong and Clarke-Pearson (1988)"
_FEWEST_FOR_Z = 30
"""With fewer subjects of the rarer outcome, a z test gives way to Satterthwaite's t."""


class ClassSums(NamedTuple):
    """The total of a difference, and of its square, among the events and among the non-events."""

    event_total: float
    event_squares: float
    non_event_total: float
    non_event_squares: float


def with_square(difference: Array) -> tuple[Array, Array]:
    """The two terms whose totals give the mean and the variance of a difference."""
    return difference, difference * difference


def class_terms(y: Array, difference: Array) -> tuple[Array, ...]:
    """The four terms whose totals are the `ClassSums` of a difference."""
    return *with_square(y * difference), *with_square((1 - y) * difference)


def sample_variance(total: float, squares: float, count: float) -> float:
    """The variance of `count` values from their total and their sum of squares.

    It is exactly 0 if only rounding error is left of it.
    """
    centred_squares = squares - total * total / count
    if count < 2 or not math.isfinite(centred_squares):
        return math.nan
    rounding_error = 1e-12 * squares + 1e-24 * count
    return centred_squares / (count - 1) if centred_squares > rounding_error else 0.0


def _t_test(value: float, std_error: float, df: float, level: float, method: str) -> fi.Result:
    """A t interval, and the two-sided test against 0. With infinite `df` it is the z test."""
    half_width = float(special.stdtrit(df, (1 + level) / 2) * std_error)
    return fi.Result(
        value,
        std_error=std_error,
        lower=value - half_width,
        upper=value + half_width,
        p_value=float(2 * special.stdtr(df, -abs(value) / std_error)),
        method=method,
    )


def satterthwaite_df(from_events: float, from_non_events: float, bundle: fi.Bundle) -> float:
    """Satterthwaite's df for the sum of a variance from the events and one from the non-events."""
    event_df = bundle.n_events - 1
    non_event_df = bundle.n_non_events - 1
    denominator = from_events**2 / event_df + from_non_events**2 / non_event_df
    return (from_events + from_non_events) ** 2 / denominator if denominator else math.inf


def two_sample_test(
    value: float, sums: ClassSums, bundle: fi.Bundle, method: fi.Method, test_name: str
) -> fi.Result:
    """The z test of a `value` that varies as the sum of a mean in each of the two classes does.

    `test_name` starts the note that says why there is no test.
    """
    n1 = bundle.n_events
    n0 = bundle.n_non_events
    from_events = sample_variance(sums.event_total, sums.event_squares, n1) / n1
    from_non_events = sample_variance(sums.non_event_total, sums.non_event_squares, n0) / n0
    if not (from_events > 0 and from_non_events > 0):
        finding = f"{test_name} is undefined: zero variance among events or non-events."
        return fi.Result(value, note=fi.Note("no_variance", finding))
    df = math.inf
    if min(n1, n0) < _FEWEST_FOR_Z:
        df = satterthwaite_df(from_events, from_non_events, bundle)
        name = f"{method}, with Satterthwaite's degrees of freedom"
        method = fi.Method(name, *method.references, "Satterthwaite (1946)")
    return _t_test(value, math.sqrt(from_events + from_non_events), df, bundle.level, method)


def paired_t_test(pair: fi.Pair, terms: Callable[..., tuple[Array, Array]]) -> fi.Result:
    """The paired t test of a loss. `terms` gives each subject's difference and its square."""
    if not (pair.model.new_data and pair.reference.new_data):
        finding = "The paired t test needs test data, since training data favour the larger model."
        raise fi.Undefined(fi.Note("needs_new_data", finding))
    n = pair.model.n
    total, squares = pair.sum(terms)
    if not math.isfinite(total):
        raise fi.Undefined(
            fi.Note("infinite", "A model gave probability 0 to an outcome that occurred.")
        )
    mean = total / n
    variance = sample_variance(total, squares, n)
    if not variance > 0:
        note = fi.Note(
            "no_variance",
            "The paired t test is undefined: the difference is the same for every subject.",
        )
        return fi.Result(mean, note=note)
    if n - max(pair.model.class_counts) < 2:
        note = fi.Note(
            "few_events",
            "The difference is not tested, as nearly all subjects have the same outcome.",
        )
        return fi.Result(mean, note=note)
    return _t_test(mean, math.sqrt(variance / n), n - 1, pair.model.level, "the paired t test")
