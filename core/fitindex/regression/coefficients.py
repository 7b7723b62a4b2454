"""A fitted regression's coefficients, with their covariance and tests, as plugins see them."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fitindex.arrays import Array, constant
from fitindex.bundle.fit import InfluenceDiagnostics, Mean, Regression, Test, Written
from fitindex.bundle.others import Others
from fitindex.bundle.patterns import PatternCounts
from fitindex.bundle.sample_size import SampleSize, sample_size
from fitindex.caching import cached
from fitindex.caveats import with_caveats
from fitindex.data.design import SamplingDesign
from fitindex.data.sample import Sample
from fitindex.errors import InputError, Undefined
from fitindex.methods import Method
from fitindex.notes import Note
from fitindex.regression.fitting.bartlett import bartlett_factor
from fitindex.regression.fitting.design import Design
from fitindex.regression.fitting.dropping import Loss
from fitindex.regression.fitting.firth import fit_firth
from fitindex.regression.fitting.fit import Fit, fit, fit_null
from fitindex.regression.fitting.influence import influence
from fitindex.regression.fitting.nesting import contains
from fitindex.regression.fitting.problem import INTERCEPT, Predictor
from fitindex.regression.fitting.profile import Profile
from fitindex.regression.fitting.sandwich import design_effects, effective_units, sandwich
from fitindex.regression.fitting.widening import score_statistics, threshold_fits
from fitindex.regression.likelihood_tests import (
    NO_PROFILE,
    chi_square,
    dropping_tests,
    likelihood_ratio,
)
from fitindex.regression.linear_design import FitByPattern, LinearDesign, describe_terms
from fitindex.regression.mean_risk import ClassMeans, MeanRisks
from fitindex.regression.pooled import PooledFit
from fitindex.regression.population import Population
from fitindex.regression.shrinkage import SHRUNKEN
from fitindex.regression.variables import TableVariable
from fitindex.regression.variance_inflation import variance_inflation_factors
from fitindex.regression.wald_tests import wald_test
from fitindex.regression.written import FormulaDetails, write_equation

WALD = Method("Wald intervals and tests", "Wald (1943)")
SANDWICH = Method(
    "the linearised (sandwich) covariance, with design-based degrees of freedom", "Binder (1983)"
)
MANCL_DEROUEN = Method(
    "Mancl and DeRouen's corrected sandwich covariance, with degrees of freedom one fewer than "
    "the clusters",
    "Mancl and DeRouen (2001)",
)
PROFILE = Method("the profile likelihood", "Venzon and Moolgavkar (1988)")
PENALISED_PROFILE = Method("the penalised profile likelihood", "Heinze and Schemper (2002)")
SCORE = Method("the score test", "Rao (1948)")
BARTLETT = Method(
    "the likelihood-ratio test with Bartlett's correction", "Lawley (1956)", "Cordeiro (1983)"
)
NOT_CONVERGED = Note("not_converged", "The fit did not converge.")
_NO_FORMULA = Note(
    "needs_formula",
    "The model must be a formula that fitindex fitted, so that its terms can be computed for "
    "other predictor values.",
    'Give the model as its formula, such as "y ~ x".',
)


def _refit_failed(error: InputError) -> Undefined:
    return Undefined(Note("refit_failed", "The model cannot be refitted.", str(error)))


class Coefficients:
    """One fit as a `RegressionFit`, the protocol in `bundle/fit.py` that describes each member.

    `others` holds the table's other columns for the observations fitted. `no_tests`, if not empty,
    says why inference is withheld. `sampling` is the sampling design, or None for independent rows.
    `population` can encode the rows again with changed values, which only a formula allows.
    `caveat` is the one that comes from how the model was built, apart from any of the design.
    """

    pooled = False
    formula_details: FormulaDetails | None = None

    def __init__(
        self,
        fitted: Fit,
        classes: Sequence[Hashable],
        others: Others,
        no_tests: str = "",
        sampling: SamplingDesign | None = None,
        population: Population | None = None,
        caveat: str = "",
    ) -> None:
        self.fitted = fitted
        self.classes = classes
        self._others = others
        self._sampling = sampling
        self._population = population
        self._no_tests_apart_from_design = no_tests
        self._caveat_apart_from_design = caveat

        self.predictor = fitted.problem.predictor
        self.y = fitted.problem.y
        self.family = self.predictor.family.name
        self.link = self.predictor.family.link
        self.penalty = fitted.penalty
        self.separated = fitted.separated
        self.design_based = sampling is not None
        self.unconditional = population is not None and population.sampling.complex

        # Of several reasons to withhold inference, the last one that is assigned is reported.
        self.no_tests = no_tests
        if not no_tests and sampling is not None:
            self.no_tests = sampling.why_no_inference
        self.shrinkage: float | None = None
        if fitted.shrunken is not None:
            self.shrinkage, _ = fitted.shrunken
            self.no_tests = SHRUNKEN
        if not fitted.converged:
            self.no_tests = NOT_CONVERGED
        design_caveat = "" if sampling is None else sampling.caveat
        self.caveat = "" if self.no_tests else with_caveats(caveat, design_caveat)

    @classmethod
    def of(
        cls,
        fitted: Fit,
        sample: Sample,
        no_tests: str = "",
        population: Population | None = None,
        caveat: str = "",
    ) -> "Coefficients":
        """Wrap a fit to a sample's uncensored observations, under their sampling design."""
        sample = sample.uncensored
        sampling = None if sample.design.simple else sample.design
        return cls(
            fitted, sample.outcome.classes, sample.others, no_tests, sampling, population, caveat
        )

    def under(self, sample: Sample) -> "Coefficients":
        population = None if self._population is None else self._population.under(sample.design)
        redesigned = Coefficients(
            self.fitted,
            self.classes,
            self._others,
            self._no_tests_apart_from_design,
            sample.as_drawn.uncensored.design,
            population,
            self._caveat_apart_from_design,
        )
        redesigned.formula_details = self.formula_details
        return redesigned

    def equation(self, tolerance: float = 1e-6) -> Written:
        return write_equation([(self.fitted, self.formula_details)], tolerance)

    @property
    def null_params(self) -> int:
        return self.fitted.null_params

    @cached
    def model_design(self) -> LinearDesign:
        return LinearDesign(self.predictor)

    def patterns(self, counts: PatternCounts) -> FitByPattern:
        return FitByPattern(self.fitted, counts)

    def spans(self, other: Regression) -> bool:
        assert isinstance(other, Coefficients)
        return contains(self.fitted, other.fitted)

    def pooled_with(self, others: Sequence[Any]) -> PooledFit:
        return PooledFit([self, *others])

    def describe(self) -> dict[str, Any]:
        return describe_terms(self.predictor, self.classes)

    # Each observation

    @property
    def counts(self) -> Array:
        counts = self.fitted.problem.counts
        return np.ones(len(self.y)) if counts is None else counts

    @property
    def subjects(self) -> Array:
        subjects = self.counts if self._sampling is None else self._sampling.subjects
        return np.ones(len(self.y)) if subjects is None else subjects

    @property
    def prediction(self) -> Array:
        return self.fitted.prediction

    @property
    def rows(self) -> Array:
        return self._others.row_labels()

    @property
    def id(self) -> str:
        return self._others.id

    @property
    def positions(self) -> Array:
        return self._others.positions()

    def influence(self, *, moves: bool = False) -> InfluenceDiagnostics:
        slopes = np.array([term != INTERCEPT for term in self.predictor.terms], bool)
        return influence(self.fitted, slopes if moves else None)

    def column(self, name: Hashable) -> Array:
        return self._others[name].at()

    def value_labels(self, name: Hashable) -> dict[Hashable, str]:
        try:
            return dict(self._others[name].value_labels)
        except Undefined:  # A model of another library may come without a table.
            return {}

    @property
    def clusters(self) -> Array | None:
        return self._required_sampling.clusters if self.design_based else None

    @property
    def strata(self) -> Array | None:
        return self._required_sampling.strata if self.design_based else None

    # Each parameter

    def by_parameter(self, values: ArrayLike, threshold: Any) -> Array:
        family = self.predictor.family
        n_later_thresholds = family.extras
        return np.append(np.tile(values, family.equations), [threshold] * n_later_thresholds)

    @cached
    def names(self) -> list[str]:
        names = list(self.predictor.names)
        if self.family == "multinomial":
            return [f"{label}: {name}" for label in self.classes[1:] for name in names]
        if self.family == "ordinal":
            thresholds = [f"{low} | {high}" for low, high in pairwise(self.classes)]
            names[names.index(INTERCEPT)] = thresholds[0]
            names += thresholds[1:]
        return names

    @cached
    def aliased(self) -> Array:
        return self.by_parameter(self.fitted.basis.aliased, False).astype(bool)

    @cached
    def unbounded(self) -> Array:
        mask: Array = np.abs(self._to_reported) @ self.fitted.free > 0
        return mask

    @cached
    def coefficients(self) -> Array:
        theta = self._to_reported @ self.fitted.theta
        separating = self.by_parameter(self.fitted.separating, True).astype(bool)
        finite = np.where(self.unbounded | self.aliased, np.nan, theta)
        # An unbounded coefficient is infinite if its column separates, and otherwise undetermined.
        diverges = self.unbounded & separating & (theta != 0)
        return np.where(diverges, np.copysign(np.inf, theta), finite)

    @cached
    def covariance(self) -> Array:
        finite = np.isfinite(self.coefficients)
        return np.where(finite & finite[:, None], self._covariance_of(self._to_reported), np.nan)

    def _covariance_of(self, contrasts: Array) -> Array:
        """The covariance of linear combinations of the fitter's parameters, one in each row."""
        if self.no_tests:
            return np.full((len(contrasts), len(contrasts)), np.nan)
        if self._sampling is not None:
            return sandwich(self.fitted, self._sampling, contrasts)
        return self.fitted.covariance_of(contrasts)

    @cached
    def df(self) -> Array:
        return np.full(len(self._to_reported), self._wald_df, float)

    @property
    def _wald_df(self) -> float:
        return math.inf if self._sampling is None or self.no_tests else self._sampling.df

    @property
    def method(self) -> str:
        if self._sampling is None:
            return WALD
        return MANCL_DEROUEN if self._sampling.corrects_leverage else SANDWICH

    @property
    def profile_method(self) -> str:
        return PENALISED_PROFILE if self.penalty else PROFILE

    @cached
    def effective_units(self) -> Array:
        return effective_units(self.fitted, self._required_sampling, self._to_reported)

    @property
    def _required_sampling(self) -> SamplingDesign:
        if self._sampling is None:
            raise Undefined(
                Note(
                    "needs_sampling_design",
                    "The measure needs clusters, strata or sampling weights.",
                )
            )
        return self._sampling

    def profile_interval(self, parameter: int, level: float) -> tuple[float, float]:
        profile = self._profile  # This comes first, as it raises if inference is withheld.
        if self.aliased[parameter]:
            return math.nan, math.nan
        return profile.interval(self._to_reported[parameter], level)

    def profile_test(self, parameter: int) -> Test:
        profile = self._profile
        if self.aliased[parameter]:
            return chi_square(Loss(0.0, 0))
        return chi_square(Loss(profile.test(self._to_reported[[parameter]]), 1))

    def profile_distribution(self, parameter: int) -> Callable[[float], float]:
        return self._profile.distribution(self._to_reported[parameter])

    def wald_test(self, columns: Array) -> Test:
        return wald_test(self, columns)

    @cached
    def _profile(self) -> Profile:
        if self.no_tests or self.design_based:
            raise Undefined(self.no_tests or NO_PROFILE)
        return Profile(self.fitted)

    @cached
    def inflation(self) -> Array:
        return variance_inflation_factors(self.fitted, self.counts)

    @cached
    def _to_reported(self) -> Array:
        """The matrix from the fitter's parameters to those reported. It is its own inverse.

        The fitter measures an ordinal model's thresholds from its intercept, and this undoes that.
        For the other families it is the identity.
        """
        matrix = np.eye(len(self.fitted.theta))
        if self.family == "ordinal":
            intercept = self.predictor.names.index(INTERCEPT)
            later_thresholds = range(self.predictor.design.width, len(matrix))
            matrix[[intercept, *later_thresholds], intercept] = -1
        return matrix

    # Changed rows

    @cached
    def _mean_risks(self) -> MeanRisks:
        if self._population is None:
            raise Undefined(_NO_FORMULA)
        return MeanRisks(self.fitted, self._population)

    @property
    def variables(self) -> list[Hashable]:
        return list(self._mean_risks.population.names)

    def variable(self, name: Hashable) -> TableVariable:
        return self._mean_risks.population.variable(name)

    def mean_risk(self, at: Mapping[Any, Any] | None = None, *, means: bool = False) -> Mean:
        return self._mean(self._mean_risks.risk(at or {}, means=means))

    def mean_slope(self, name: Hashable, at: Mapping[Any, Any] | None = None) -> Mean:
        return self._mean(self._mean_risks.slope(name, at or {}))

    def modifiers(self, name: Hashable) -> list[Hashable]:
        return self._mean_risks.population.modifiers(name)

    def contrast(
        self,
        name: Hashable,
        value: Hashable,
        reference: Hashable,
        at: Mapping[Any, Any] | None = None,
    ) -> Mean:
        difference = self._mean_risks.population.difference(name, value, reference, at or {})
        change, gradient = self._mean_risks.contrast(difference)
        # A contrast is no mean over the rows, so their sampling adds nothing to its variance.
        return Mean(change[None], (gradient @ self._to_reported)[None])

    def _mean(self, means: ClassMeans) -> Mean:
        """Give a mean its axis of imputations, and its gradient in the reported parameters."""
        gradient = means.gradient @ self._to_reported
        if self.unconditional:
            # Influences obey the chain rule as derivatives do, so one array carries both.
            gradient = np.hstack([gradient, means.influence])
        return Mean(means.value[None], gradient[None])

    def delta_method(self, value: Array, gradient: Array) -> tuple[Array, Array, Array]:
        # The first axis runs through the imputations, of which a single fit has one.
        (estimates,) = value
        by_parameter, by_row = np.hsplit(gradient[0], [len(self._to_reported)])
        covariance = self._covariance_of(by_parameter @ self._to_reported)
        if by_row.size:
            population = self._mean_risks.population
            # An imputation with fewer rows than another has had its gradient padded.
            influences = by_row[:, : len(population.shares)]
            # The two parts are added as in R's svypredmeans. They are uncorrelated if the model
            # is right and the sampling does not depend on the outcome.
            covariance = covariance + population.covariance_of_means(influences)
        return estimates, covariance, np.full(len(estimates), self._wald_df)

    # Other fits to the same observations

    def keeping(self, columns: Array) -> "Coefficients":
        return self._refitted(self.predictor.select(columns))

    def adding(self, columns: dict[str, Array]) -> "Coefficients":
        predictor = self.predictor
        extended = Predictor(
            predictor.design.joined(list(columns.values())),
            predictor.family,
            predictor.offset,
            (*predictor.names, *columns),
            (*predictor.terms, *columns),
        )
        return self._refitted(extended)

    def taking(self, entries: Array) -> "Coefficients":
        problem = self.fitted.problem.take(entries)
        try:
            refit = fit_firth(problem) if self.penalty else fit(problem, self.fitted.warm_start)
        except InputError as error:
            raise _refit_failed(error) from error
        sampling = None if self._sampling is None else self._sampling.take(entries)
        return self._wrapping(refit, self._others.take(entries), sampling)

    def at_each_threshold(self) -> tuple[Array, Array]:
        try:
            return threshold_fits(self.fitted, self._sampling)
        except InputError as error:
            raise _refit_failed(error) from error

    def score_tests(self, groups: Sequence[Sequence[Array]]) -> list[Test]:
        return [
            Test(statistic, df, float(special.chdtrc(df, statistic)))._by(SCORE)
            for statistic, df in score_statistics(self.fitted, groups)
        ]

    @cached
    def null(self) -> "Coefficients":
        has_intercept = self.fitted.null_params > 0
        columns = [constant(1.0, len(self.y))] if has_intercept else []
        names = (INTERCEPT,) if has_intercept else ()
        design = Design(columns, len(self.y))
        full = self.predictor
        return self._refitted(Predictor(design, full.family, full.offset, names, names))

    def test_against(self, smaller: Regression) -> Test:
        assert isinstance(smaller, Coefficients)
        if self.no_tests:
            raise Undefined(self.no_tests)
        if not self.penalty:
            return likelihood_ratio(self.fitted, smaller.fitted, self._sampling)
        names = set(smaller.predictor.names)
        if not names <= set(self.predictor.names):
            raise Undefined(
                Note(
                    "needs_fit",
                    "A penalised fit can be tested only against a subset of its own terms.",
                )
            )
        dropped = np.array([name not in names for name in self.predictor.names])
        (test,) = self.tests_without([dropped])
        if isinstance(test, str):
            raise Undefined(test)
        return test

    def bartlett_against(self, smaller: Regression) -> Test:
        assert isinstance(smaller, Coefficients)
        statistic, df, _ = self.test_against(smaller)
        factor = None if self.design_based else bartlett_factor(self.fitted, smaller.fitted, df)
        if factor is None:
            raise Undefined(
                Note("no_correction", "Bartlett's correction is not available for this model.")
            )
        return chi_square(Loss(statistic / factor, int(df)))._by(BARTLETT)

    def tests_without(self, masks: Sequence[Array]) -> list[Test | str]:
        if self.no_tests:
            return [self.no_tests] * len(masks)
        return dropping_tests(self.fitted, list(map(np.flatnonzero, masks)), self._sampling)

    @property
    def n_params(self) -> int:
        return self.fitted.n_params

    @property
    def log_likelihood(self) -> float:
        return self.fitted.log_likelihood

    @cached
    def effective_params(self) -> float:
        if self._sampling is None:
            return self.fitted.n_params
        if self.no_tests:
            raise Undefined(self.no_tests)
        effects = design_effects(self.fitted, self.null.predictor.design, self._sampling)
        return float(effects.sum() + self.fitted.n_params - len(effects))

    @cached
    def sample_size(self) -> SampleSize:
        unshrunken = self.fitted
        if self.fitted.shrunken is not None:
            _, unshrunken = self.fitted.shrunken
        null = fit_null(unshrunken.problem, intercept=unshrunken.null_params > 0)
        n_slopes = unshrunken.n_params - unshrunken.null_params
        effective_slopes: float = n_slopes
        if self.design_based and not self.no_tests and not self.separated:
            effective_slopes = self.effective_params - unshrunken.null_params
        lr_statistic = 2 * (unshrunken.log_likelihood - null.log_likelihood)
        return sample_size(float(self.subjects.sum()), lr_statistic, n_slopes, effective_slopes)

    def _refitted(self, predictor: Predictor) -> "Coefficients":
        """Fit another design to the same observations, with the same penalty."""
        problem = replace(self.fitted.problem, predictor=predictor)
        refit = fit_firth(problem) if self.penalty else fit(problem)
        return self._wrapping(refit, self._others, self._sampling)

    def _wrapping(
        self, refit: Fit, others: Others, sampling: SamplingDesign | None
    ) -> "Coefficients":
        """Wrap a refit, which inherits whatever limits this fit's inference."""
        caveat = self._caveat_apart_from_design
        return Coefficients(refit, self.classes, others, self.no_tests, sampling, caveat=caveat)
