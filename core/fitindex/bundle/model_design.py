"""What plugins and the core may ask of a model's design matrix, terms and covariate patterns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Protocol, Self

from fitindex.arrays import Array, Rows
from fitindex.links import Link


class DesignMatrix(Protocol):
    """A design matrix X, some of whose columns may be stored sparsely."""

    @property
    def width(self) -> int:
        """The number of columns."""

    @property
    def is_dense(self) -> Array:
        """A mask of the columns that are stored whole, which `column` gives without a copy."""

    def column(self, at: int) -> Array:
        """The column at this position."""

    def select(self, wanted: Array) -> "DesignMatrix":
        """The columns where a mask is true."""

    def dot(self, coefficients: Array) -> Array:
        """The product Xb, where b is `coefficients`."""

    def tdot(self, values: Array) -> Array:
        """The product X'v, where v is `values`."""

    def gram(self, weights: Array | None = None) -> Array:
        """The product X'WX, where the diagonal of W is `weights`."""


class Terms(Protocol):
    """A model without its coefficients. `names`, `terms` and `levels` have an item a column."""

    @property
    def design(self) -> DesignMatrix: ...
    @property
    def offset(self) -> Array | None: ...
    @property
    def names(self) -> Sequence[str]: ...
    @property
    def terms(self) -> Sequence[str]: ...
    @property
    def levels(self) -> Sequence[tuple[str | None, ...]]:
        """The level of each of the term's factors, or None for a numeric factor."""

    @property
    def offset_varies(self) -> bool:
        """Whether there is an offset that differs between rows."""

    @property
    def intercept(self) -> str | None:
        """The term that is the intercept, if there is one."""

    @property
    def references(self) -> Mapping[str, str]:
        """The reference level of each term that has one."""

    @property
    def factors(self) -> Mapping[str, tuple[str, ...]]:
        """The factors of each term. A term that is not here stands alone."""

    @property
    def sources(self) -> Mapping[str, tuple[str, ...]]:
        """The table's columns that each factor reads, where that is known."""

    @property
    def bases(self) -> Collection[str]:
        """The terms whose columns are a spline or polynomial basis."""

    @property
    def nonlinear(self) -> Mapping[str, Collection[str]]:
        """For each restricted cubic spline, the names of the nonlinear columns, in any term."""

    def interactions_of(self, term: str) -> list[str]:
        """The terms that have all of the factors of `term`, and more."""


class Patterns(Protocol):
    """A fit by covariate pattern. Each array has a value for each pattern."""

    size: Array
    """The number of subjects."""
    events: Array
    """The number of events among those subjects."""
    eta: Array
    """The linear predictor."""
    offset: Array
    """The part of the linear predictor that is an offset."""
    link: Link
    """The link that turns `eta` into `p`."""

    @property
    def p(self) -> Array:
        """The probability of the event."""

    @property
    def q(self) -> Array:
        """The probability of the non-event, 1 - p."""

    @property
    def null_eta(self) -> Array:
        """The null model's linear predictor."""

    @property
    def design(self) -> DesignMatrix:
        """A matrix of full rank that spans the model's columns."""

    @property
    def information(self) -> Array:
        """The observed information. Under the logit link it is X'WX, with W = size p q."""

    def residuals(self, values: Array, weights: Array, gram: Array | None = None) -> Array:
        """The residuals of `values` from their least-squares fit on the design, with `weights`.

        `gram` saves working out X'WX, if it is known.
        """


class ModelDesign(Protocol):
    """A model's design and offset on some observations, as far as a bundle needs them."""

    @property
    def family(self) -> str: ...
    @property
    def link(self) -> Link: ...
    @property
    def has_intercept(self) -> bool:
        """Whether the design's columns span a constant."""

    @property
    def offset(self) -> Array | None: ...
    def take(self, rows: Rows) -> Self:
        """The design on some of the observations."""

    def null_log_likelihood(self, y: Array, counts: Array | None) -> float:
        """The log-likelihood of the offset and any intercept, fitted to these outcomes."""

    def signatures(self) -> Iterator[Array]:
        """Columns in which two observations all agree only if they share a covariate pattern."""

    def borrowed(self) -> Iterator[Array]:
        """The columns that may be the caller's own arrays."""
