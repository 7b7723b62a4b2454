"""The Wald test of several coefficients at once, under a design and over imputations too."""

import math

import numpy as np
from scipy import special

from fitindex.arrays import Array
from fitindex.bundle.fit import Regression, Test, f_statistic
from fitindex.errors import Undefined
from fitindex.methods import Method, combined
from fitindex.newton import solve
from fitindex.notes import Note

_CHI_SQUARE = Method("the joint Wald test", "Wald (1943)")
_ADJUSTED = Method("the adjusted Wald F test", "Korn and Graubard (1990)")
_D1 = Method(
    "the D1 test with Reiter's degrees of freedom",
    "Li, Raghunathan and Rubin (1991)",
    "Reiter (2007)",
)
_FEW_CLUSTERS = Note("few_clusters", "Too few clusters inform these coefficients for a Wald test.")
_FEW_IMPUTATIONS = Note("pooled", "A joint Wald test needs more imputations.")


def wald_test(fit: Regression, columns: Array) -> Test:
    """The Wald test, b'V^-1 b, of the coefficients of the design columns in the mask `columns`.

    Where single coefficients have t tests, the statistic is divided by its df and referred to F.
    """
    tested = _tested_parameters(fit, columns)
    df = len(tested)
    t_df = float(fit.df[tested[0]])
    if df > 1 and df > t_df:
        raise Undefined(_FEW_CLUSTERS)
    statistic = _quadratic_form(fit.coefficients[tested], fit.covariance[np.ix_(tested, tested)])
    if t_df == math.inf:
        return Test(statistic, df, float(special.chdtrc(df, statistic)))._by(_CHI_SQUARE)
    if df == 1:
        return _f_test(statistic, df, t_df, combined("Wald's F test, from {}", fit.method))
    # The plain F rejects far too often where the clusters are few beside its df.
    denominator_df = t_df - df + 1
    f_ratio = statistic / df * denominator_df / t_df
    test = Test(statistic, df, float(special.fdtrc(df, denominator_df, f_ratio)))
    method = combined("{}, from {}", _ADJUSTED, fit.method)
    return test._by(method, f_statistic(f_ratio, df, denominator_df))


def pooled_wald_test(
    pooled: Regression, imputations: list[Regression], columns: Array, complete_df: float
) -> Test:
    """The D1 test of several coefficients over imputations.

    A single coefficient keeps its t test by Rubin's rules, of which D1 is the square.
    `complete_df` is the degrees of freedom that the fit would have with no value missing.
    """
    tested = _tested_parameters(pooled, columns)
    df = len(tested)
    n_imputations = len(imputations)
    if df == 1:
        return wald_test(pooled, columns)
    if df > complete_df:
        raise Undefined(_FEW_CLUSTERS)
    within = np.mean([fit.covariance[np.ix_(tested, tested)] for fit in imputations], axis=0)
    statistic = _quadratic_form(pooled.coefficients[tested], within)
    between = np.cov([fit.coefficients[tested] for fit in imputations], rowvar=False)
    increase = (1 + 1 / n_imputations) * float(np.trace(solve(within, between))) / df
    method = combined("Wald's test from {}, pooled by {}", imputations[0].method, _D1)
    denominator_df = _reiter_df(increase, df * (n_imputations - 1), complete_df)
    return _f_test(statistic / (1 + increase), df, denominator_df, method)


def _reiter_df(increase: float, between_df: int, complete_df: float) -> float:
    """Reiter's small-sample denominator degrees of freedom for D1.

    `increase` is the mean relative increase in variance that comes from imputing.
    """
    if between_df <= 4:
        raise Undefined(_FEW_IMPUTATIONS)
    a = increase * between_df / (between_df - 2)
    adjusted_df = complete_df * (complete_df + 1) / (complete_df + 3)
    df_less_2 = adjusted_df - 2 * (1 + a)
    df_less_4 = adjusted_df - 4 * (1 + a)
    if df_less_4 <= 0:
        raise Undefined(_FEW_CLUSTERS)
    ratio = df_less_2 / df_less_4
    series = ratio / (1 + a) ** 2 + (8 * ratio + 4) / ((1 + a) * df_less_4)
    series += 4 / (df_less_2 * df_less_4) + (16 * ratio + 8) / df_less_4**2
    return 4 + 1 / (1 / df_less_4 + a**2 * series / (between_df - 4))


def _tested_parameters(fit: Regression, columns: Array) -> Array:
    """The positions of these design columns' coefficients, less any that are aliased."""
    if fit.no_tests:
        raise Undefined(fit.no_tests)
    tested = np.flatnonzero(fit.by_parameter(columns, False).astype(bool) & ~fit.aliased)
    if not len(tested):
        raise Undefined(Note("aliased", "The term is aliased (collinear) with the other terms."))
    if fit.unbounded[tested].any():
        raise Undefined(Note("separation", "The Wald test is undefined under separation."))
    return tested


def _quadratic_form(estimates: Array, covariance: Array) -> float:
    """b'V^-1 b. It uses the correlation matrix, so singularity does not depend on units."""
    std_errors = np.sqrt(covariance.diagonal())
    if not (std_errors > 0).all():
        raise Undefined(_FEW_CLUSTERS)
    eigenvalues, eigenvectors = np.linalg.eigh(covariance / std_errors / std_errors[:, None])
    if eigenvalues[0] < 1e-12:
        raise Undefined(
            Note(
                "singular",
                "The Wald test is undefined, as the covariance matrix is singular.",
            )
        )
    return float(((estimates / std_errors @ eigenvectors) ** 2 / eigenvalues).sum())


def _f_test(statistic: float, df: int, denominator_df: float, method: str) -> Test:
    """Refer a Wald statistic, divided by its df, to the F distribution."""
    f_ratio = statistic / df
    test = Test(statistic, df, float(special.fdtrc(df, denominator_df, f_ratio)))
    return test._by(method, f_statistic(f_ratio, df, denominator_df))
