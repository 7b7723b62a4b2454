import math
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import special

import fitindex as fi
from fitindex.numerics import Array, f_statistic
from fitindex_plugins.shared.widening import columns_of
from fitindex_plugins.shared.wording import named

MOST_CLASSES = 20
MOST_COEFFICIENTS = 2_000


class _WaldTest(NamedTuple):
    statistic: float
    df: float
    p_value: float


_NO_TEST = _WaldTest(math.nan, math.nan, math.nan)


@fi.fit_index(
    label="Proportional odds chi2",
    in_text="test of proportional odds",
    group="goodness_of_fit",
    order=9,
    range=(0, math.inf),
    kind="test",
    needs=["ordered", "fit"],
    multiclass=True,
    design_based=True,
    default_if=lambda bundle: bundle.family == "ordinal" and bundle.is_fit,
    references=["Brant (1990)"],
    method="the Brant test",
)
def proportional_odds(bundle: fi.Bundle) -> fi.Result:
    """Brant's Wald test that each slope is the same at every threshold, on (K - 2)(k - K + 1) df.

    It compares binary fits of "above this class". The result's `table` tests each term. A column
    with no finite estimate at some threshold is left out. Under a sampling design the covariance
    is the sandwich's, with an F test. It is for ordinal fits with up to 20 classes.
    """
    return brant(bundle.fit)


def brant(fit: fi.Regression) -> fi.Result:
    """Brant's test of all the slopes. Its details have the columns term, chi2, df and p_value."""
    is_slope = _slope_columns(fit)
    width = fit.predictor.design.width
    n_thresholds = len(fit.classes) - 1
    design_df = fit.df.min()
    coefficients, covariance = fit.at_each_threshold()
    is_tested = is_slope & np.isfinite(coefficients).all(axis=0)
    # Each threshold's coefficients less those of the one before. The covariance of these
    # differences has the axes (difference, column, difference, column).
    differences = np.diff(coefficients, axis=0)
    covariance = covariance.reshape(n_thresholds, width, n_thresholds, width)
    covariance = np.diff(np.diff(covariance, axis=0), axis=2)

    def test_of(columns: Array) -> _WaldTest:
        estimates = differences[:, columns].ravel()
        block = covariance[:, columns][..., columns]
        return _wald_test(estimates, block.reshape(len(estimates), len(estimates)), design_df)

    statistic, df, p_value = test_of(is_tested)
    if math.isnan(statistic):
        finding = "There is too little data at some threshold to test proportional odds."
        raise fi.Undefined(fi.Note("few_events", finding))
    column_terms = np.array(fit.predictor.terms, object)
    terms = list(dict.fromkeys(column_terms[is_slope]))
    term_tests = [test_of(is_tested & (column_terms == term)) for term in terms]
    details = {
        "term": terms,
        "chi2": [test.statistic for test in term_tests],
        "df": [test.df for test in term_tests],
        "p_value": [test.p_value for test in term_tests],
    }
    note = _left_out_note(fit, is_slope & ~is_tested)
    result = fi.Result(statistic, df=df, p_value=p_value, note=note, details=details)
    if math.isinf(design_df):
        return result
    f, denominator_df = _adjusted_f(statistic, df, design_df)
    method = fi.Method("the Brant test (adjusted Wald F with a sandwich variance)", "Binder (1983)")
    return replace(result, statistic=f_statistic(f, df, denominator_df), method=method)


def _slope_columns(fit: fi.Regression) -> Array:
    """A mask of the design columns that have a slope. Raises Undefined if there can be no test."""
    if fit.family != "ordinal":
        raise fi.Undefined(
            fi.Note("needs_order", "The test of proportional odds needs an ordinal regression.")
        )
    if fit.no_tests:
        raise fi.Undefined(fit.no_tests)
    width = fit.predictor.design.width
    n_thresholds = len(fit.classes) - 1
    if n_thresholds >= MOST_CLASSES or width * n_thresholds > MOST_COEFFICIENTS:
        finding = (
            f"The test of proportional odds is limited to {MOST_CLASSES} classes, and to "
            f"{MOST_COEFFICIENTS:,} coefficients over all the thresholds."
        )
        raise fi.Undefined(fi.Note("too_many_levels", finding))
    is_slope = ~columns_of(fit, fit.predictor.intercept) & ~fit.aliased[:width]
    if not is_slope.any():
        raise fi.Undefined(fi.Note("no_predictors", "The model has no predictors to test."))
    return is_slope


def _left_out_note(fit: fi.Regression, columns: Array) -> str:
    """A note on the design columns in a mask, if any, which the test had to leave out."""
    names = fi.Note.of(*map(named, compress(fit.predictor.names, columns)), between=", ")
    if not names:
        return ""
    finding = "The test omits coefficients with no finite estimate at some threshold: {lost}."
    return fi.Note("separation", finding, lost=names)


def _wald_test(estimates: Array, covariance: Array, design_df: float) -> _WaldTest:
    """The test that all the `estimates` are 0. It is NaN if the covariance cannot be inverted."""
    df = len(estimates)
    std_errors = np.sqrt(covariance.diagonal())
    if not 0 < df < design_df or not (std_errors > 0).all():
        return _NO_TEST
    # On the scale of correlations, the check for singularity does not depend on the units.
    eigenvalues, eigenvectors = np.linalg.eigh(covariance / std_errors / std_errors[:, None])
    if not eigenvalues[0] > 1e-13:
        return _NO_TEST
    components = (estimates / std_errors) @ eigenvectors
    statistic = float((components**2 / eigenvalues).sum())
    if math.isinf(design_df):
        return _WaldTest(statistic, df, float(special.chdtrc(df, statistic)))
    f, denominator_df = _adjusted_f(statistic, df, design_df)
    return _WaldTest(statistic, df, float(special.fdtrc(df, denominator_df, f)))


def _adjusted_f(statistic: float, df: float, design_df: float) -> tuple[float, float]:
    """A Wald chi-square as the adjusted Wald F under a sampling design, and its denominator df."""
    denominator_df = design_df - df + 1
    return statistic / df * denominator_df / design_df, denominator_df
