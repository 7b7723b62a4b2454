"""The fits to several imputations, pooled into one by Rubin's rules."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fitindex.arrays import Array
from fitindex.bundle.fit import (
    InfluenceDiagnostics,
    Mean,
    ModelDesign,
    Patterns,
    Regression,
    RegressionFit,
    Terms,
    Test,
    Written,
)
from fitindex.bundle.patterns import PatternCounts
from fitindex.bundle.sample_size import SampleSize
from fitindex.caching import cached
from fitindex.errors import Undefined
from fitindex.methods import Method, combined
from fitindex.notes import Note
from fitindex.regression.fitting.fit import Fit
from fitindex.regression.stacked import StackedTerms, stacked
from fitindex.regression.variables import TableVariable
from fitindex.regression.wald_tests import pooled_wald_test
from fitindex.regression.written import FormulaDetails, write_equation
from fitindex.resampling.pooling import RUBIN, pooled_test, rubin

_PROFILES = Method("combining the likelihood profiles", "Heinze, Ploner and Beyea (2013)")
_DIFFERS = Note(
    "pooled",
    "The result differs between imputations, and cannot be pooled.",
    "Analyse one imputation at a time.",
)


class _Imputation(RegressionFit, Protocol):
    """What pooling needs of the fit to one imputation, which is a `Coefficients`."""

    fitted: Fit
    formula_details: FormulaDetails | None

    def keeping(self, columns: Array) -> Self: ...
    def variable(self, name: Hashable) -> TableVariable: ...
    def profile_distribution(self, parameter: int) -> Callable[[float], float]: ...


class PooledFit:
    """A `RegressionFit` that is pooled over M imputations.

    Its observations are those of all the imputations, stacked, in which a subject counts for 1 / M.
    A member that has no pooled form, such as the log-likelihood, raises `Undefined`.
    """

    pooled = True

    def __init__(self, fits: Sequence[_Imputation]) -> None:
        self._fits = fits
        first = fits[0]
        self.classes = first.classes
        self.family = first.family
        self.link = first.link
        self.penalty = first.penalty
        self.design_based = any(fit.design_based for fit in fits)
        self.unconditional = first.unconditional
        self.y: Array = np.concatenate([fit.y for fit in fits])
        self.separated = any(fit.separated for fit in fits)
        self.no_tests = next((fit.no_tests for fit in fits if fit.no_tests), "")
        caveat = next((fit.caveat for fit in fits if fit.caveat), "")
        self.caveat = "" if self.no_tests else caveat
        factors = [fit.shrinkage for fit in fits if fit.shrinkage is not None]
        self.shrinkage = float(np.mean(factors)) if factors else None
        self.aliased: Array = np.logical_or.reduce([fit.aliased for fit in fits])
        self.unbounded: Array = np.logical_or.reduce([fit.unbounded for fit in fits])
        self._complete_df = min(map(_complete_df, fits))
        self.coefficients, self.covariance, self.df = self._pool(
            [(fit.coefficients, fit.covariance) for fit in fits]
        )

    # What the imputations share

    @property
    def names(self) -> list[str]:
        return self._fits[0].names

    @property
    def id(self) -> str:
        return self._fits[0].id

    @property
    def variables(self) -> list[Hashable]:
        return self._fits[0].variables

    @property
    def n_params(self) -> int:
        return max(fit.n_params for fit in self._fits)

    @property
    def null_params(self) -> int:
        return self._fits[0].null_params

    def by_parameter(self, values: ArrayLike, threshold: object) -> Array:
        return self._fits[0].by_parameter(values, threshold)

    def value_labels(self, name: Hashable) -> Mapping[Hashable, str]:
        return self._fits[0].value_labels(name)

    def describe(self) -> dict[str, Any]:
        return self._fits[0].describe()

    # The stacked observations

    @cached
    def predictor(self) -> Terms:
        return StackedTerms([fit.predictor for fit in self._fits])

    @property
    def counts(self) -> Array:
        return np.concatenate([fit.counts / len(self._fits) for fit in self._fits])

    @property
    def subjects(self) -> Array:
        return np.concatenate([fit.subjects / len(self._fits) for fit in self._fits])

    @property
    def clusters(self) -> Array | None:
        return stacked([fit.clusters for fit in self._fits])

    @property
    def strata(self) -> Array | None:
        return stacked([fit.strata for fit in self._fits])

    def column(self, name: Hashable) -> Array:
        return np.concatenate([fit.column(name) for fit in self._fits])

    # What belongs to one imputation

    @property
    def effective_params(self) -> float:
        raise Undefined(_DIFFERS)

    @property
    def log_likelihood(self) -> float:
        raise Undefined(_DIFFERS)

    @property
    def prediction(self) -> Array:
        raise Undefined(_DIFFERS)

    @property
    def rows(self) -> Array:
        raise Undefined(_DIFFERS)

    @property
    def positions(self) -> Array:
        raise Undefined(_DIFFERS)

    @property
    def null(self) -> Regression:
        raise Undefined(_DIFFERS)

    @property
    def model_design(self) -> ModelDesign:
        raise Undefined(_DIFFERS)

    def influence(self, *, moves: bool = False) -> InfluenceDiagnostics:
        raise Undefined(_DIFFERS)

    def patterns(self, counts: PatternCounts) -> Patterns:
        raise Undefined(_DIFFERS)

    def adding(self, columns: dict[str, Array]) -> Regression:
        raise Undefined(_DIFFERS)

    def taking(self, entries: Array) -> Regression:
        raise Undefined(_DIFFERS)

    def bartlett_against(self, smaller: Regression) -> Test:
        raise Undefined(_DIFFERS)

    def score_tests(self, groups: Sequence[Sequence[Array]]) -> list[Test]:
        raise Undefined(_DIFFERS)

    def at_each_threshold(self) -> tuple[Array, Array]:
        raise Undefined(_DIFFERS)

    def pooled_with(self, others: Sequence[RegressionFit]) -> RegressionFit:
        raise Undefined(_DIFFERS)

    def under(self, sample: object) -> RegressionFit:
        raise Undefined(_DIFFERS)

    # What is pooled

    @property
    def effective_units(self) -> Array:
        mean: Array = np.mean([fit.effective_units for fit in self._fits], axis=0)
        return mean

    def _pool(self, by_imputation: Sequence[tuple[Array, Array]]) -> tuple[Array, Array, Array]:
        """Pool each imputation's (estimates, covariance) into estimates, covariance and df."""
        estimates = np.array([estimate for estimate, _ in by_imputation])
        covariances = np.array([covariance for _, covariance in by_imputation])
        with np.errstate(invalid="ignore"):
            variances = covariances.diagonal(axis1=1, axis2=2)
            mean, _, df = rubin(estimates, variances, self._complete_df)
            between = np.atleast_2d(np.cov(estimates, rowvar=False))
        within = covariances.mean(axis=0)
        return mean, within + (1 + 1 / len(by_imputation)) * between, df

    def spans(self, other: RegressionFit) -> bool:
        assert isinstance(other, PooledFit)
        return all(fit.spans(smaller) for fit, smaller in zip(self._fits, other._fits, strict=True))

    @property
    def method(self) -> str:
        return combined("{}, pooled by {}", self._fits[0].method, RUBIN)

    @property
    def profile_method(self) -> str:
        return combined("{}, pooled by {}", self._fits[0].profile_method, _PROFILES)

    @cached
    def sample_size(self) -> SampleSize:
        """The sample size of the imputation that needs the median number of subjects."""
        sizes = sorted((fit.sample_size for fit in self._fits), key=lambda size: size.needed)
        return sizes[len(sizes) // 2]

    @property
    def inflation(self) -> Array:
        mean: Array = np.mean([fit.inflation for fit in self._fits], axis=0)
        return mean

    def profile_interval(self, parameter: int, level: float) -> tuple[float, float]:
        """Heinze, Ploner and Beyea's combination of likelihood profiles.

        Each profile gives a distribution function, and the limits are quantiles of their mean.
        """
        from scipy.optimize import brentq

        distributions = [fit.profile_distribution(parameter) for fit in self._fits]
        intervals = np.array([fit.profile_interval(parameter, level) for fit in self._fits])
        if not np.isfinite(intervals).all():
            return math.nan, math.nan

        def mean_distribution(coefficient: float) -> float:
            return float(np.mean([distribution(coefficient) for distribution in distributions]))

        def quantile(probability: float, limits: Array) -> float:
            try:  # The pooled limit lies among the imputations' own `limits`.
                margin = 1e-4 * np.ptp(intervals)
                low = min(limits) - margin
                high = max(limits) + margin
                return float(brentq(lambda b: mean_distribution(b) - probability, low, high))
            except ValueError:  # A fit on the way did not converge, or has no finite estimate.
                return math.nan

        lower_limits, upper_limits = intervals.T
        return quantile((1 - level) / 2, lower_limits), quantile((1 + level) / 2, upper_limits)

    def profile_test(self, parameter: int) -> Test:
        tests = [fit.profile_test(parameter) for fit in self._fits]
        signs = np.sign([fit.coefficients[parameter] for fit in self._fits])
        # Each tail is a mean of the imputations' tails, which keeps tiny p-values accurate.
        roots = signs * np.sqrt([test.statistic for test in tests])
        p = 2 * float(min(special.ndtr(roots).mean(), special.ndtr(-roots).mean()))
        return Test(float(special.chdtri(1, p)), 1, p)

    def equation(self, tolerance: float = 1e-6) -> Written:
        return write_equation([(fit.fitted, fit.formula_details) for fit in self._fits], tolerance)

    def wald_test(self, columns: Array) -> Test:
        return pooled_wald_test(self, [*self._fits], columns, self._complete_df)

    def variable(self, name: Hashable) -> TableVariable:
        first, *others = (fit.variable(name) for fit in self._fits)
        return first.pooled_with(others)

    def mean_risk(self, at: Mapping[Any, Any] | None = None, *, means: bool = False) -> Mean:
        return _stacked_means([fit.mean_risk(at, means=means) for fit in self._fits])

    def mean_slope(self, name: Hashable, at: Mapping[Any, Any] | None = None) -> Mean:
        return _stacked_means([fit.mean_slope(name, at) for fit in self._fits])

    def modifiers(self, name: Hashable) -> list[Hashable]:
        return self._fits[0].modifiers(name)

    def contrast(
        self,
        name: Hashable,
        value: Hashable,
        reference: Hashable,
        at: Mapping[Any, Any] | None = None,
    ) -> Mean:
        return _stacked_means([fit.contrast(name, value, reference, at) for fit in self._fits])

    def delta_method(self, value: Array, gradient: Array) -> tuple[Array, Array, Array]:
        by_imputation = []
        for fit, fit_value, fit_gradient in zip(self._fits, value, gradient, strict=True):
            estimates, covariance, _ = fit.delta_method(fit_value[None], fit_gradient[None])
            by_imputation.append((estimates, covariance))
        return self._pool(by_imputation)

    def keeping(self, columns: Array) -> "PooledFit":
        return PooledFit([fit.keeping(columns) for fit in self._fits])

    def test_against(self, smaller: Regression) -> Test:
        assert isinstance(smaller, PooledFit)
        pairs = zip(self._fits, smaller._fits, strict=True)
        return pooled_test([fit.test_against(other) for fit, other in pairs])

    def tests_without(self, masks: Sequence[Array]) -> list[Test | str]:
        tests: list[Test | str] = []
        for answers in zip(*(fit.tests_without(masks) for fit in self._fits), strict=True):
            reasons = [answer for answer in answers if isinstance(answer, str)]
            tests.append(reasons[0] if reasons else pooled_test(answers))
        return tests


def _complete_df(fit: RegressionFit) -> float:
    """The degrees of freedom that a fit would have with no value missing."""
    if fit.design_based:
        return float(fit.df.min(initial=math.inf))
    return float(fit.counts.sum() - fit.effective_params)


def _stacked_means(means: Sequence[Mean]) -> Mean:
    """Join the imputations' means along their first axis."""
    # A gradient may have an element for each row, and `where` may keep more rows of one imputation.
    length = max(mean.gradient.shape[-1] for mean in means)
    gradients = []
    for mean in means:
        n_lacking = length - mean.gradient.shape[-1]
        gradients.append(np.pad(mean.gradient, ((0, 0), (0, 0), (0, n_lacking))))
    return Mean(np.concatenate([mean.value for mean in means]), np.concatenate(gradients))
