"""What is fitted: a linear predictor's columns, and the outcomes that go with them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from fitindex.arrays import Array, Rows, take
from fitindex.regression.fitting.design import Design
from fitindex.regression.fitting.families import Family
from fitindex.regression.fitting.slab import Slab

INTERCEPT = "Intercept"


@dataclass(frozen=True)
class Predictor:
    """A model without its coefficients.

    `names`, `terms` and `levels` have an element for each column. Labels are for showing and
    looking up: what a term is made of is in `factors`, and cannot be read from its label.
    """

    design: Design
    family: Family
    offset: Array | None = None
    names: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    references: Mapping[str, str] = field(default_factory=dict)
    """The reference level of each term that has one."""
    factors: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The labels of each term's factors. A term that is not here stands alone."""
    sources: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The table's columns that each factor reads, where that is known."""
    levels: tuple[tuple[str | None, ...], ...] = ()
    """For each column, the level of each of its term's factors, or None for a numeric factor."""
    bases: frozenset[str] = frozenset()
    """The terms whose columns are a spline or polynomial basis, and get no odds ratio."""
    nonlinear: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For each restricted cubic spline, the names of the columns that bend, in any term."""

    @property
    def intercept(self) -> str | None:
        """The label of the intercept, if the model has one."""
        return INTERCEPT if INTERCEPT in self.terms else None

    @property
    def offset_varies(self) -> bool:
        """Whether the model has an offset that differs between rows.

        A constant one, as of case-control sampling, only moves the intercept.
        """
        return self.offset is not None and bool(self.offset.min() < self.offset.max())

    def take(self, rows: Rows) -> "Predictor":
        """The model on some rows, given as positions or a slice."""
        return replace(self, design=self.design.take(rows), offset=take(self.offset, rows))

    def select(self, wanted: Array) -> "Predictor":
        """The model with only the columns where a mask is true."""
        terms = tuple(compress(self.terms, wanted))
        remaining_terms = set(terms)
        factors = {term: labels for term, labels in self.factors.items() if term in remaining_terms}
        used_factors = {factor for labels in factors.values() for factor in labels}
        sources = {
            factor: columns for factor, columns in self.sources.items() if factor in used_factors
        }
        return replace(
            self,
            design=self.design.select(wanted),
            names=tuple(compress(self.names, wanted)),
            terms=terms,
            factors=factors,
            sources=sources,
            levels=tuple(compress(self.levels, wanted)),
            bases=self.bases & remaining_terms,
        )

    def interactions_of(self, term: str) -> list[str]:
        """The terms that have all of this one's factors, and more."""
        term_factors = set(self.factors.get(term, (term,)))
        return [other for other, factors in self.factors.items() if term_factors < set(factors)]

    def predict(self, theta: Array) -> Array:
        """The linear predictor for two classes. For more, probabilities with axes (row, class)."""
        return self.family.predict(self.design, self.offset, theta)


@dataclass(frozen=True)
class Problem:
    """A predictor with each row's class number and, unless all are 1, its count."""

    predictor: Predictor
    y: Array
    counts: Array | None = None

    def take(self, rows: Rows) -> "Problem":
        """The problem of some rows, given as positions or a slice."""
        return Problem(self.predictor.take(rows), self.y[rows], take(self.counts, rows))

    def on(self, design: Design) -> "Problem":
        """The same outcomes, offset and family with other columns."""
        predictor = Predictor(design, self.predictor.family, self.predictor.offset)
        return Problem(predictor, self.y, self.counts)

    def evaluate(self, theta: Array) -> tuple[float, Array, Array]:
        """The log-likelihood, its gradient and the observed information."""
        log_likelihood, gradient, information = self._totals(theta, with_information=True)
        return float(log_likelihood), gradient, information

    def gradient(self, theta: Array) -> tuple[float, Array]:
        """The log-likelihood and its gradient."""
        log_likelihood, gradient = self._totals(theta, with_information=False)
        return float(log_likelihood), gradient

    def information(self, theta: Array) -> Array:
        """The observed information."""
        _, _, information = self.evaluate(theta)
        return information

    def _totals(self, theta: Array, *, with_information: bool) -> tuple[Array, ...]:
        """What `Family.evaluate` gives, added up over the slabs of rows."""
        family = self.predictor.family

        def of_slab(slab: Slab, rows: slice) -> tuple[Array, ...]:
            counts = take(self.counts, rows)
            offset = take(self.predictor.offset, rows)
            return family.evaluate(slab, self.y[rows], counts, offset, theta, with_information)

        multiplies_only_vectors = not with_information and family.equations == 1
        return self.predictor.design.total(of_slab, in_place=multiplies_only_vectors)

    def longest_step(self, theta: Array, step: Array) -> float:
        """The share of a step that moves no linear predictor by much more than its own size.

        With several equations, a class that is thrown far out cannot be seen to come back.
        """
        family = self.predictor.family
        if family.n_classes == 2:
            return 1.0
        design = self.predictor.design
        n_coefficients = len(theta) - family.extras
        theta_by_equation = np.split(theta[:n_coefficients], family.equations)
        step_by_equation = np.split(step[:n_coefficients], family.equations)
        overshoots = []
        for coefficients, change in zip(theta_by_equation, step_by_equation, strict=True):
            allowed_moves = 3 + np.abs(design.dot(coefficients)) / 2
            overshoots.append((np.abs(design.dot(change)) / allowed_moves).max())
        return float(1 / max(max(overshoots), 1))
