"""The table `linearity`: whether each continuous predictor needs a curve."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import Array, check_whole
from fitindex_plugins.shared.likelihood import nested_test
from fitindex_plugins.shared.widening import adding, bends, linear_terms
from fitindex_plugins.shared.wording import note_column
from fitindex_plugins.tables.terms import display_tests, methods_in

_FIELDS = ("value", "df", "p_value", "status", "note", "statistic")


@fi.report_table(
    label="Linearity",
    order=31,
    multiclass=True,
    by_group=False,
    of_coefficients=True,
    default=False,
    display=display_tests,
    supports=["design", "censoring", "imputations", "validation"],
)
def linearity(bundle: fi.Bundle, *, knots: int = 4) -> fi.Table:
    """For each continuous predictor, the likelihood-ratio test of adding a spline in it.

    The spline is a restricted cubic one with this many `knots`. For an `rcs` term it is the test
    of the nonlinear part. A predictor is continuous if it has five values or more.
    """
    check_whole("knots", knots, 3)
    fit = bundle.fit
    straight = linear_terms(fit)
    results = {}
    for term in dict.fromkeys(fit.predictor.terms):
        if term in straight:
            test = partial(_adding_spline, fit, straight[term], knots)
            results[term, "adding a spline"] = _attempt(test)
        elif term in fit.predictor.nonlinear:
            test = partial(_dropping_nonlinear_part, fit, term)
            results[term, "its nonlinear part"] = _attempt(test)
    rows = []
    for (term, description), result in results.items():
        rows.append([term, description, *(getattr(result, field) for field in _FIELDS)])
    remark = "" if rows else fi.Note("no_predictors", "The model has no continuous predictor.")
    table = pd.DataFrame(rows, columns=["term", "test", *_FIELDS])
    table["note"] = note_column(result.note for result in results.values())
    return fi.Table(table, remark, methods=methods_in(list(results.values())))


def _adding_spline(fit: fi.Regression, column: Array, knots: int) -> fi.Result:
    """Test adding the nonlinear columns of a restricted cubic spline in `column`."""
    try:
        columns = bends(column, knots, fit)
    except fi.InputError as error:
        raise fi.Undefined(
            fi.Note("few_values", f"The predictor has too few distinct values for {knots} knots.")
        ) from error
    return adding(fit, columns)


def _dropping_nonlinear_part(fit: fi.Regression, term: str) -> fi.Result:
    """Test dropping the nonlinear columns of a spline, from its interactions too."""
    curved = fit.predictor.nonlinear[term]
    smaller = fit.keeping(np.array([name not in curved for name in fit.predictor.names]))
    return nested_test(fit, fit.test_against(smaller), lambda: smaller)


def _attempt(test: Callable[[], fi.Result]) -> fi.Result:
    """Run a test. If it is undefined, return a result that says why."""
    try:
        return test()
    except fi.Undefined as reason:
        return fi.Result(math.nan, status="undefined", note=reason.note)
