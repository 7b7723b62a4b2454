"""Pool estimates and tests over imputations."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fitindex.arrays import Array
from fitindex.bundle.fit import Test, f_statistic
from fitindex.engine.info import IndexInfo, MeasureInfo
from fitindex.engine.result import Counts, Result
from fitindex.methods import D2, POOLED_BY, RUBIN, combined
from fitindex.notes import Note
from fitindex.resampling.intervals import (
    UNBOUNDED,
    Uncertainty,
    from_line,
    scale_of,
    t_test,
    to_line,
    with_interval,
)

__all__ = ["RUBIN", "pool", "pooled_test", "rubin"]

_NO_POOLED_TEST = Note("pooled", "No p-value: pooling needs an interval in every imputation.")


def rubin(
    values: ArrayLike,
    variances: ArrayLike,
    complete_df: float | Array,
) -> tuple[Any, Any, Any]:
    """Rubin's rules: the pooled value, its total variance, and Barnard and Rubin's df.

    Imputations are the first axis, and each result is a scalar or an array with the other axes.
    `complete_df` is the degrees of freedom that there would be if nothing were missing.
    """
    values = np.asarray(values)
    m = len(values)
    between_variance = (1 + 1 / m) * np.var(values, axis=0, ddof=1)
    total_variance = np.mean(np.asarray(variances), axis=0) + between_variance
    with np.errstate(all="ignore"):
        share_from_imputing = np.fmax(between_variance / total_variance, 1e-4)
        # The reciprocals of the large-sample df and of the observed-data df add up.
        inverse_df = share_from_imputing**2 / (m - 1)
        inverse_df += (1 + 2 / (complete_df + 1)) / complete_df / (1 - share_from_imputing)
    df = np.where(np.isnan(total_variance), np.inf, 1 / inverse_df)
    # Indexing with () turns an array of no dimensions into a scalar, and leaves any other as it is.
    return np.mean(values, axis=0), total_variance, df[()]


def pooled_test(tests: Sequence[Test]) -> Test:
    """Pool one test from each imputation, by Li, Meng, Raghunathan and Rubin's D2.

    The statistic and the df that are returned are the means of the imputations'.
    """
    statistics, dfs, p_values = np.array(tests).T
    m = len(tests)
    df = dfs.mean()
    # The chi-square that has each p-value, so that F tests are pooled alike. Where a p-value has
    # underflowed, the statistic itself is used.
    chi_squares = np.where(p_values > 1e-300, special.chdtri(df, p_values), statistics)
    # r is the relative increase in variance that is due to the missing values.
    r = (1 + 1 / m) * np.sqrt(chi_squares).var(ddof=1)
    method = combined(POOLED_BY, tests[0].method, D2)
    mean_statistic = float(statistics.mean())
    if not r > 1e-12:  # The imputations agree.
        common_test = Test(mean_statistic, float(df), float(p_values.mean()))
        return common_test._by(method, tests[0].referred)
    d2 = max((chi_squares.mean() / df - (m + 1) / (m - 1) * r) / (1 + r), 0)
    denominator_df = df ** (-3 / m) * (m - 1) * (1 + 1 / r) ** 2
    p_value = float(special.fdtrc(df, denominator_df, d2))
    return Test(mean_statistic, float(df), p_value)._by(method, f_statistic(d2, df, denominator_df))


def pool(results: Sequence[Result], info: MeasureInfo | None, level: float, df: float) -> Result:
    """One result from those of all the imputations. `info` is None for a difference.

    Estimates and differences are pooled by Rubin's rules, with `df` as the complete-data df. Other
    kinds of value are averaged, and their p-values pooled.
    """
    for result in results:
        if result.status != "ok":
            return result
    values, std_errors = np.array([(result.value, result.std_error) for result in results]).T
    all_tested = not any(math.isnan(result.p_value) for result in results)
    mean = _mean_result(results, float(values.mean()), all_tested)
    if info is not None and info.kind != "estimate":
        mean = replace(mean, df=float(np.mean([result.df for result in results])))
        return _with_pooled_test(mean, results) if all_tested else mean
    if not np.isfinite(values).all():
        return mean

    index = info if isinstance(info, IndexInfo) else None
    value, std_error, pooled_df = _rubin_on_scale(values, std_errors, scale_of(index), df)
    method = combined(POOLED_BY, results[0].method, RUBIN)
    uncertainty = Uncertainty(std_error, pooled_df, method)
    pooled = replace(mean, value=value)
    is_tested_difference = all_tested and info is None
    if any(math.isnan(result.lower) for result in results):
        if is_tested_difference:
            pooled = replace(pooled, note=Note.of(pooled.note, _NO_POOLED_TEST))
        return replace(pooled, std_error=std_error, method="" if math.isnan(std_error) else method)
    if is_tested_difference:
        pooled = replace(pooled, p_value=t_test(value, uncertainty))
    return with_interval(pooled, uncertainty, level, index)


def _mean_result(results: Sequence[Result], mean: float, all_tested: bool) -> Result:
    """The mean value, with the first note and any annotation that all the imputations share."""
    note = next((result.note for result in results if result.note and not result.remedy), "")
    annotations_agree = len({result.aside for result in results}) == 1
    annotation = results[0].aside if annotations_agree and not all_tested else ""
    shown_by_default = any(result.usual for result in results)
    return Result(
        mean,
        note=note,
        aside=annotation,
        usual=shown_by_default,
        proportion=_mean_counts([result.proportion for result in results]),
        observed_expected=_mean_counts([result.observed_expected for result in results]),
    )


def _mean_counts(by_imputation: Sequence[Counts | None]) -> Counts | None:
    """The mean numerator and the mean denominator, if every imputation declares them."""
    declared = [counts for counts in by_imputation if counts is not None]
    if len(declared) < len(by_imputation):
        return None
    numerator, denominator = np.mean(declared, axis=0)
    return float(numerator), float(denominator)


def _rubin_on_scale(
    values: Array, std_errors: Array, bounds: tuple[float, float], complete_df: float
) -> tuple[float, float, float]:
    """The pooled value, standard error and df, by Rubin's rules on the scale without `bounds`.

    Standard errors go to that scale and back by the delta method. If some value lies on a bound,
    the values are pooled as they are.
    """
    low, high = bounds
    if not all(low < value < high for value in values):
        bounds = UNBOUNDED
    transformed, derivatives = np.array([to_line(value, bounds) for value in values]).T
    mean, variance, df = rubin(transformed, (std_errors * derivatives) ** 2, complete_df)
    pooled_value = from_line(float(mean), bounds)
    _, derivative = to_line(pooled_value, bounds)
    return pooled_value, math.sqrt(variance) / derivative, float(df)


def _with_pooled_test(mean: Result, results: Sequence[Result]) -> Result:
    """Add the pooled p-value: by D2 if the statistic has df, and else by Rubin's rules."""
    if math.isnan(mean.df):  # A z statistic is an estimate with a variance of 1.
        signs = np.sign([result.value for result in results])
        tail_areas = [max(result.p_value, 1e-300) / 2 for result in results]
        z_scores = -signs * special.ndtri(tail_areas)
        z, variance, df = rubin(z_scores, np.ones(len(z_scores)), math.inf)
        uncertainty = Uncertainty(math.sqrt(variance), float(df))
        method = combined(POOLED_BY, results[0].method, RUBIN)
        statistic = f"t({min(df, 1e9):,.1f}) = {z / uncertainty.std_error:z,.2f}"
        return replace(mean, p_value=t_test(z, uncertainty), method=method, statistic=statistic)
    tests = [
        Test(result.value, result.df, result.p_value)._by(result.method, result.statistic)
        for result in results
    ]
    test = pooled_test(tests)
    return replace(mean, p_value=test.p_value, method=test.method, statistic=test.referred)
