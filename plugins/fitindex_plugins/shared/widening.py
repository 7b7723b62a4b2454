"""Added-variable tests: columns that make a model more flexible, and whether it needs them."""

import math

import numpy as np

import fitindex as fi
from fitindex.numerics import Array, rcs, rcs_knots
from fitindex_plugins.shared.likelihood import nested_test

_FEWEST_VALUES = 5
"""A column with so many distinct values counts as continuous."""


def columns_of(fit: fi.Regression, term: str | None) -> Array:
    """A mask of a term's design columns."""
    return np.array([column_term == term for column_term in fit.predictor.terms], bool)


def factors_of(fit: fi.Regression, term: str) -> tuple[str, ...]:
    """The factors that an interaction multiplies. Any other term is its own one factor."""
    return fit.predictor.factors.get(term, (term,))


def slope_parameters(fit: fi.Regression) -> Array:
    """A mask of the parameters other than intercepts and thresholds."""
    return fit.by_parameter(~columns_of(fit, fit.predictor.intercept), False) > 0


def curve_parameters(fit: fi.Regression) -> Array:
    """A mask of the parameters of splines and polynomials, which have no odds ratio."""
    predictor = fit.predictor
    return fit.by_parameter([term in predictor.bases for term in predictor.terms], False) > 0


def linear_terms(fit: fi.Regression) -> dict[str, Array]:
    """The terms that are one continuous column, with that column. Interactions are left out."""
    predictor = fit.predictor
    column_terms = np.array(predictor.terms, object)
    columns = {}
    for position in np.flatnonzero(predictor.design.is_dense).tolist():
        term = predictor.terms[position]
        column = predictor.design.column(position)
        is_single_column = len(factors_of(fit, term)) == 1 and (column_terms == term).sum() == 1
        if is_single_column and not fit.aliased[position] and _is_continuous(column):
            columns[term] = column
    return columns


def _is_continuous(column: Array) -> bool:
    if len(np.unique(column[:200])) >= _FEWEST_VALUES:  # The first rows spare most columns a sort.
        return True
    # Leaving out the two extremes spares a column of 0 and 1 the sort as well.
    inner_values = column[(column > column.min()) & (column < column.max())]
    return len(np.unique(inner_values)) >= _FEWEST_VALUES - 2


def bends(column: Array, knots: int, fit: fi.Regression) -> list[Array]:
    """The nonlinear columns of a restricted cubic spline in `column`, with so many `knots`.

    The knots are placed by subjects, without any sampling weights.
    """
    counts = fit.subjects if (fit.subjects != 1).any() else None
    _linear, *nonlinear = rcs(column, rcs_knots(column, knots, counts)).T
    return nonlinear


def adding(fit: fi.Regression, columns: list[Array]) -> fi.Result:
    """The likelihood-ratio test for adding `columns`, as the sampling design needs it."""
    if fit.no_tests:
        raise fi.Undefined(fit.no_tests)
    named_columns = {f"added column {number}": column for number, column in enumerate(columns)}
    try:
        larger = fit.adding(named_columns)
        return nested_test(larger, larger.test_against(fit), lambda: fit)
    except fi.InputError as error:
        note = fi.Note(
            "refit_failed", "The model cannot be refitted with the added terms.", str(error)
        )
        raise fi.Undefined(note) from error


def misfit_matters(statistic: float, df: float, fit: fi.Regression) -> bool:
    """Whether misfit is large enough to care about: mending it would add 0.002 to McFadden's R2.

    In a huge sample far less than that is significant.
    """
    class_counts = np.bincount(fit.y, fit.counts)
    null_deviance = -2 * sum(n * math.log(n / class_counts.sum()) for n in class_counts if n)
    return bool(statistic - df >= 0.002 * null_deviance)
