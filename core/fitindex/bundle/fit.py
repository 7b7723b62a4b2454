"""What plugins and the core may ask of a regression. The package `regression` answers it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from fitindex.arrays import Array
from fitindex.bundle.model_design import DesignMatrix, ModelDesign, Patterns, Terms
from fitindex.bundle.patterns import PatternCounts
from fitindex.bundle.sample_size import SampleSize
from fitindex.links import Link

__all__ = [
    "Addend",
    "DesignMatrix",
    "InfluenceDiagnostics",
    "Mean",
    "ModelDesign",
    "Patterns",
    "Regression",
    "RegressionFit",
    "Terms",
    "Test",
    "Variable",
    "Written",
    "f_statistic",
]


class _Numbers(NamedTuple):
    """The part of a `Test` that is a tuple. A subclass can add attributes that do not unpack."""

    statistic: float
    df: float
    p_value: float


class Test(_Numbers):
    """The result of a test. It unpacks as its three numbers: `statistic`, `df` and `p_value`."""

    method: str = ""
    """The name of the test."""
    referred: str = ""
    """The statistic behind the p-value, as text, where that is not chi-square on `df`."""

    def _by(self, method: str, referred: str = "") -> "Test":
        """The same numbers, with this `method` and `referred`."""
        test = Test(*self)
        test.method = method
        test.referred = referred
        return test


def f_statistic(value: float, df: float, within: float) -> str:
    """The text of an F test, such as "F(1.9, 16) = 3.21": its `value`, on `df` and `within` df."""
    return f"F({_df_text(df)}, {_df_text(min(within, 1e9))}) = {value:,.2f}"


def _df_text(df: float) -> str:
    """Degrees of freedom to two decimals, without trailing zeros."""
    return f"{df:.2f}".rstrip("0").rstrip(".")


class InfluenceDiagnostics(NamedTuple):
    """Each observation's influence on a fit. Its leverage is `weight * variance`.

    With more than two classes the diagnostics set the observed class against the rest, which is
    good only for finding observations to inspect.
    """

    score: Array
    """The derivative of the observation's log-likelihood in its linear predictor."""
    weight: Array
    """The information that the observation holds about its linear predictor."""
    variance: Array
    """The variance of that linear predictor, x'(X'WX)^-1 x."""
    column: Array
    """If asked for: the design column whose coefficient moves most, in standard errors."""
    move: Array
    """If asked for: how many standard errors that coefficient moves, for a score of 1."""


class Mean(NamedTuple):
    """A mean over the rows fitted, for each class. The first axis runs through the imputations.

    Without imputations that axis has length 1.
    """

    value: Array
    gradient: Array
    """The derivatives of `value` in the coefficients, along a third axis.

    If the fit is `unconditional`, that axis goes on with each row's influence on `value`.
    """


class Variable(Protocol):
    """A column of the table that a model was fitted on."""

    @property
    def name(self) -> Hashable:
        """The column's name, as the table spells it."""

    @property
    def levels(self) -> tuple[Hashable, ...]:
        """The levels of text, of a column of 0 and 1, or of a `C()`. Other numbers have none."""

    @property
    def reference(self) -> Hashable:
        """The level that the model sets the others against, or else the first."""

    def quantiles(self, shares: Sequence[float]) -> Array:
        """For a numeric column: the lowest values that these weighted shares do not exceed."""

    def held(self, value: Hashable) -> Hashable:
        """A value, a code or a value label, as the column stores it. Anything else is refused."""


class Addend(NamedTuple):
    """A coefficient times an expression, which is empty for the constant."""

    term: str
    coefficient: float
    expression: str


class Written(NamedTuple):
    """An equation: the link of the event's probability is the sum of the addends."""

    link: str
    event: str
    addends: Sequence[Addend]


class Regression(Protocol):
    """The coefficients of one model, and the observations that they were fitted on.

    With a test set those are the training rows, and not the rows of the bundle. Parameters run
    through the design's columns, once for each class but the first in a multinomial model. In an
    ordinal model the intercept's position holds the first threshold, and the others come last.
    """

    classes: Sequence[Hashable]
    """The outcome's labels, in the order of their numbers."""
    family: str
    """"binomial", "multinomial" or "ordinal"."""
    link: Link
    """The link that turns the linear predictor into a probability."""
    y: Array
    """Each observation's class number."""
    penalty: str
    """Empty, or "firth" for a fit whose likelihood, and so whose tests, are penalised."""
    shrinkage: float | None
    """The factor that the slopes were multiplied by, if any. Over imputations, their mean."""
    no_tests: str
    """If not empty, why the coefficients have no standard errors or tests."""
    caveat: str
    """If not empty, why the coefficients' intervals and tests hold only roughly."""
    separated: bool
    """Whether the maximum of the likelihood lies at infinity."""
    design_based: bool
    """Whether the tests allow for a sampling design."""
    unconditional: bool
    """Whether means over the rows allow for the sampling of those rows, as under a design."""
    pooled: bool
    """Whether this stands for the fits to several imputations."""

    @property
    def predictor(self) -> Terms:
        """The design matrix, with the names and terms of its columns."""

    @property
    def n_params(self) -> int:
        """The number of parameters, counted by rank."""

    @property
    def effective_params(self) -> float:
        """The parameters, with each slope counted by its design effect (Lumley and Scott)."""

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood of the observations fitted."""

    @property
    def sample_size(self) -> SampleSize:
        """The subjects that the model was fitted on, and those that Riley's criterion asks for."""

    def equation(self, tolerance: float = 1e-6) -> Written:
        """A formula's linear predictor in plain arithmetic, rounded to within `tolerance`."""

    # Each observation

    @property
    def counts(self) -> Array:
        """Each observation's weight."""

    @property
    def subjects(self) -> Array:
        """The subjects that each observation stands for, whatever their sampling weights."""

    @property
    def prediction(self) -> Array:
        """The linear predictor for two classes, and each class's probability for more."""

    @property
    def rows(self) -> Array:
        """The values of the column `id`, or else the row labels in the caller's table."""

    @property
    def id(self) -> str:
        """The column that the call named as `id`, or empty text."""

    @property
    def positions(self) -> Array:
        """The row numbers, in the caller's table. A grouped row's observations are adjacent."""

    def column(self, name: Hashable) -> Array:
        """The table's column `name`: floats with NaN, or labels with None."""

    def value_labels(self, name: Hashable) -> Mapping[Any, str]:
        """The labels that a file gave to the codes of the column `name`, if any."""

    @property
    def clusters(self) -> Array | None:
        """Each observation's cluster, numbered from 0, if there are clusters."""

    @property
    def strata(self) -> Array | None:
        """Each observation's stratum, numbered from 0, if there are strata."""

    def influence(self, *, moves: bool = False) -> InfluenceDiagnostics:
        """Each observation's influence on the fit and, with `moves`, the slope it moves most."""

    # Each parameter

    def by_parameter(self, values: Any, threshold: Any) -> Array:
        """`values` by design column, as values by parameter. Later thresholds get `threshold`."""

    @property
    def names(self) -> list[str]:
        """The name of each parameter."""

    @property
    def coefficients(self) -> Array:
        """The estimates: infinite where they separate, and NaN where they are undetermined."""

    @property
    def covariance(self) -> Array:
        """The coefficients' covariance, design-based if there is a design, and NaN if unknown."""

    @property
    def df(self) -> Array:
        """The degrees of freedom of each Wald test: infinite, unless under a design or pooled."""

    @property
    def method(self) -> str:
        """The method of `covariance` and `df`."""

    @property
    def aliased(self) -> Array:
        """A mask of the parameters whose columns are combinations of earlier ones."""

    @property
    def unbounded(self) -> Array:
        """A mask of the parameters that have no finite estimate, because of separation."""

    @property
    def effective_units(self) -> Array:
        """Under a design: how many equal clusters, or subjects, would carry each coefficient."""

    @property
    def inflation(self) -> Array:
        """For each design column, 1 / (1 - R2) from regressing it on the others: its VIF."""

    def wald_test(self, columns: Array) -> Test:
        """The Wald test of all the coefficients of the design's `columns`, given as a mask."""

    def profile_interval(self, parameter: int, level: float) -> tuple[float, float]:
        """The profile-likelihood interval at `level`, which may be unbounded.

        `parameter` is a position among the coefficients.
        """

    def profile_test(self, parameter: int) -> Test:
        """The likelihood-ratio test that `parameter` is 0, which agrees with its interval."""

    @property
    def profile_method(self) -> str:
        """The method of `profile_interval` and `profile_test`."""

    # Changed rows. These are undefined unless fitindex fitted the model from a formula

    @property
    def variables(self) -> list[Hashable]:
        """The names of the table's columns that the terms and the offset read."""

    def variable(self, name: Hashable) -> Variable:
        """The column `name`, which is one of `variables` or any other of the table."""

    def mean_risk(self, at: Mapping[Any, Hashable] | None = None, *, means: bool = False) -> Mean:
        """The mean predicted risk, with the columns in `at` set to one value in every row.

        With `means` it is the risk of one row, which has the other columns at their means.
        """

    def mean_slope(self, name: Hashable, at: Mapping[Any, Hashable] | None = None) -> Mean:
        """The mean derivative of the risk in the number `name`, with `at` as in `mean_risk`."""

    def modifiers(self, name: Hashable) -> list[Hashable]:
        """The other columns that share a term, or the offset, with the column `name`."""

    def contrast(
        self,
        name: Hashable,
        value: Hashable,
        reference: Hashable,
        at: Mapping[Any, Hashable] | None = None,
    ) -> Mean:
        """The linear predictor with the column `name` at `value`, less that at `reference`.

        `at` must give a value to each of the column's `modifiers`. In place of the classes, the
        result has one element or, if multinomial, one for each class against the first.
        """

    def delta_method(self, value: Array, gradient: Array) -> tuple[Array, Array, Array]:
        """The estimates, covariance and df of a `value` and `gradient` laid out as in a `Mean`.

        They allow for the sampling design and for imputations. They take the rows as fixed, unless
        the fit is `unconditional`.
        """

    # Other fits to the same observations

    @property
    def null(self) -> "Regression":
        """The fit with only the offset, and an intercept if the model has one."""

    def keeping(self, columns: Array) -> "Regression":
        """The fit with only some of the design's `columns`, given as a mask."""

    def adding(self, columns: dict[str, Array]) -> "Regression":
        """The fit with more `columns`, by name."""

    def taking(self, entries: Array) -> "Regression":
        """The fit to only some observations, whose positions are `entries`."""

    def test_against(self, smaller: "Regression") -> Test:
        """The likelihood-ratio test against the nested fit `smaller`, as the design needs it."""

    def bartlett_against(self, smaller: "Regression") -> Test:
        """`test_against(smaller)` with Bartlett's correction, for independent rows and logits."""

    def tests_without(self, masks: Sequence[Array]) -> list[Test | str]:
        """For each of the `masks` of design columns, the test for dropping them, or why not."""

    def score_tests(self, groups: Sequence[Sequence[Array]]) -> list[Test]:
        """The score test for adding each of the `groups` of columns, with no sampling design."""

    def at_each_threshold(self) -> tuple[Array, Array]:
        """The coefficients of "above this class", a row a threshold, and their joint covariance."""


class RegressionFit(Regression, Protocol):
    """What the core asks of a regression, besides what plugins may ask."""

    @property
    def null_params(self) -> int:
        """The number of parameters in the null model."""

    @property
    def model_design(self) -> ModelDesign:
        """The model's design on the observations that it was fitted on."""

    def patterns(self, counts: PatternCounts) -> Patterns:
        """The fit, collapsed to the covariate patterns in `counts`."""

    def spans(self, other: "RegressionFit") -> bool:
        """Whether this fit's columns span those of another fit to the same observations."""

    def pooled_with(self, others: Sequence["RegressionFit"]) -> "RegressionFit":
        """The fits to several imputations as one."""

    def under(self, sample: Any) -> "RegressionFit":
        """The same coefficients, given a sample of the same rows that has another design."""

    def describe(self) -> dict[str, Any]:
        """What each term and coefficient is made of, for labelling them."""
