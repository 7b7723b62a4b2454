"""Each class's mean risk on changed rows, or its mean slope, with gradients for the delta method.

A contrast of the linear predictor is here too, as it is estimable under the same conditions.

An "equation" is one linear predictor. A multinomial model has one for each class but the first, and
the other families have one in all.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from fitindex.arrays import Array
from fitindex.caching import cached
from fitindex.errors import Undefined
from fitindex.links import Distribution
from fitindex.notes import Note
from fitindex.regression.fitting.design import Design
from fitindex.regression.fitting.families import Family
from fitindex.regression.fitting.fit import Fit
from fitindex.regression.fitting.undetermined import undetermined_directions
from fitindex.regression.population import EncodedRows, Population

_ALIASED = Note(
    "aliased", "The estimate needs a coefficient that is aliased, or whose cell has no rows."
)
_SEPARATED = Note(
    "separation",
    "The estimate needs a coefficient that has no finite estimate, because of separation.",
    'With two classes, fi.Formula(..., penalty="firth") gives finite estimates.',
)


class _Quantity(NamedTuple):
    """One class's risk, or the slope of that risk, in each row, with its derivatives."""

    value: Array
    by_predictor: Array
    """The derivative in each linear predictor. The axes are (equation, row)."""
    by_rate: Array | None = None
    """For a slope: the derivative in the rate at which each linear predictor changes."""
    by_threshold: Mapping[int, Array] = {}
    """The derivative in each ordinal threshold, by its position among the extra parameters."""


class ClassMeans(NamedTuple):
    """Each class's mean risk or mean slope, with what its variance is worked out from."""

    value: Array
    gradient: Array
    """The axes are (class, parameter)."""
    influence: Array
    """Each row's own value less the mean. The axes are (class, row)."""


class MeanRisks:
    """A fit's mean risks and mean slopes over a population."""

    def __init__(self, fitted: Fit, population: Population) -> None:
        self._fitted = fitted
        self.population = population

    @cached
    def _observed(self) -> "_PredictedRows":
        """The rows as they were observed, which is where most slopes are taken."""
        return _PredictedRows(self._fitted, self.population.observed, self.population.shares)

    def risk(self, settings: Mapping[Hashable, object], *, means: bool) -> ClassMeans:
        """The mean risk with some columns set to one value, or the risk at the others' `means`."""
        if not means:
            return self._with_values(settings).mean()
        population = self.population
        row = population.at_means(settings)
        self._check_estimable(row)
        # This is the risk of one subject with stated values, so no row has an influence on it.
        of_one_subject = _PredictedRows(self._fitted, row, np.ones(1)).mean()
        no_influence = np.zeros((len(of_one_subject.value), len(population.shares)))
        return of_one_subject._replace(influence=no_influence)

    def slope(self, name: Hashable, settings: Mapping[Hashable, object]) -> ClassMeans:
        """The mean derivative of the risk in a numeric column: its average marginal effect."""
        change, step = self.population.central_difference(name, settings)
        _check_aliasing(self._fitted, change, 1e-12)
        if self._fitted.separated and (abs(self._movement(change)) > 1e-11).any():
            raise Undefined(_SEPARATED)
        rows = self._with_values(settings) if settings else self._observed
        return rows.mean(change, step)

    def contrast(self, difference: EncodedRows) -> tuple[Array, Array]:
        """Each equation's change over a `difference` of two design rows, and its gradient."""
        fitted = self._fitted
        self._check_estimable(difference)
        design_row = difference.design.tdot(np.ones(1))
        gradients = np.zeros((fitted.problem.predictor.family.equations, len(fitted.theta)))
        for equation, gradient in enumerate(gradients):
            _by_equation(fitted, gradient)[equation, difference.columns] = design_row
        return gradients @ fitted.theta + difference.offset, gradients

    def _with_values(self, settings: Mapping[Hashable, object]) -> "_PredictedRows":
        population = self.population
        rows = population.with_values(settings)
        self._check_estimable(rows, population.observed)
        return _PredictedRows(self._fitted, rows, population.shares)

    def _check_estimable(self, rows: EncodedRows, as_fitted: EncodedRows | None = None) -> None:
        """Refuse rows that the fit does not determine. `as_fitted` is the same rows, unchanged."""
        _check_aliasing(self._fitted, rows, 1e-7)
        if self._fitted.separated:
            # The rest of the fit determines a row that no undetermined direction moves.
            # And a row that they move just as they did in the fit keeps its limit.
            movement = self._movement(rows)
            movement_in_fit = 0 if as_fitted is None else self._movement(as_fitted)
            if (np.minimum(abs(movement), abs(movement - movement_in_fit)) > 1e-6).any():
                raise Undefined(_SEPARATED)

    @cached
    def _undetermined_mix(self) -> Array:
        """By design column, a random mix of the directions that separation leaves undetermined.

        The mix moves a row's linear predictor only if one of the directions does. Each direction is
        scaled to move a typical row by about 1.
        """
        fitted = self._fitted
        random = np.random.default_rng(0)
        typical_values = fitted.basis.norms / len(fitted.problem.y) ** 0.5
        mix = np.zeros(len(typical_values))
        for direction in undetermined_directions(fitted).T:
            equations = _by_equation(fitted, direction)
            typical_movement = (abs(equations) @ typical_values).sum()
            if typical_movement > 0:
                mix += random.uniform(1, 2, len(equations)) @ equations / typical_movement
        return mix

    def _movement(self, rows: EncodedRows) -> Array:
        """How far the undetermined directions move each row's linear predictor."""
        return rows.design.dot(self._undetermined_mix[rows.columns])


def _check_aliasing(fitted: Fit, rows: EncodedRows, tolerance: float) -> None:
    """Refuse rows that break a linear relation among the columns fitted: they are not estimable."""
    for null in fitted.basis.null.T:
        size = np.abs(null) @ fitted.basis.norms / len(fitted.problem.y) ** 0.5
        if (np.abs(rows.design.dot(null[rows.columns])) > tolerance * size).any():
            raise Undefined(_ALIASED)


def _by_equation(fitted: Fit, parameters: Array) -> Array:
    """A view of the parameters, without thresholds, that has the axes (equation, design column)."""
    predictor = fitted.problem.predictor
    n_equations = predictor.family.equations
    n_columns = predictor.design.width
    return parameters[: n_equations * n_columns].reshape(n_equations, n_columns)


class _PredictedRows:
    """Rows with their linear predictors, and their weights in a mean (`shares`, which sum to 1)."""

    def __init__(self, fitted: Fit, rows: EncodedRows, shares: Array) -> None:
        self._fitted = fitted
        self._rows = rows
        self._shares = shares
        self._family = fitted.problem.predictor.family
        self._coefficients = _by_equation(fitted, fitted.theta)
        self._eta = self._linear_predictors(rows)

    def _linear_predictors(self, rows: EncodedRows) -> Array:
        """The linear predictors, with the axes (equation, row)."""
        return np.array(
            [rows.design.dot(beta[rows.columns]) + rows.offset for beta in self._coefficients]
        )

    @np.errstate(all="ignore")
    def mean(self, change: EncodedRows | None = None, step: Array | float = 1.0) -> ClassMeans:
        """The mean risks or, given the `change` in the design over a `step`, the mean slopes."""
        rows = self._rows
        shares = self._shares
        n_classes = self._family.n_classes
        means = np.zeros(n_classes)
        gradients = np.zeros((n_classes, len(self._fitted.theta)))
        influences = np.zeros((n_classes, len(shares)))
        rate = None if change is None else self._linear_predictors(change) / step
        for k, quantity in self._quantities(rate):
            means[k] = shares @ quantity.value
            influences[k] = quantity.value - means[k]
            gradient = _by_equation(self._fitted, gradients[k])  # A view, which fills `gradients`.
            gradient[:, rows.columns] = _column_totals(rows.design, quantity.by_predictor * shares)
            if change is not None and quantity.by_rate is not None:
                weighted = quantity.by_rate * shares / step
                gradient[:, change.columns] += _column_totals(change.design, weighted)
            for threshold, derivative in quantity.by_threshold.items():
                gradients[k, self._coefficients.size + threshold] = shares @ derivative
        if n_classes == 2:
            # The non-event follows from the event, since risks sum to 1 and slopes to 0.
            total = 1 if change is None else 0
            means[0] = total - means[1]
            gradients[0] = -gradients[1]
            influences[0] = -influences[1]
        return ClassMeans(means, gradients, influences)

    def _quantities(self, rate: Array | None) -> Iterable[tuple[int, _Quantity]]:
        """Give (k, quantity) for each class k, or of two classes only for the event.

        The quantity is the class's risk in each row, with its derivatives. Given `rate`, which is
        d eta / dx for some column x, it is instead the slope of that risk in x.
        """
        family = self._family
        eta = self._eta
        if family.name == "multinomial":
            return _multinomial_quantities(eta, rate)
        if family.name == "ordinal":
            later_thresholds = self._fitted.theta[self._coefficients.size :]
            return _ordinal_quantities(family, later_thresholds, eta, rate)
        if rate is None:
            return [(1, _Quantity(family.link.p(eta[0]), family.link.slope(eta)))]
        density, density_slope = self._densities
        return [(1, _Quantity((density * rate)[0], density_slope * rate, density))]

    @cached
    def _densities(self) -> tuple[Array, Array]:
        return _densities(self._family, self._eta)


def _column_totals(design: Design, values: Array) -> Array:
    """X'v for each row v of `values`, where X is the design."""
    if len(values) > 1 or design.sparse is not None:
        return design.tdot(values.T).T
    return np.array([values[0] @ column for column in design.dense])  # That copies no column.


def _densities(family: Family, eta: Array) -> tuple[Array, Array]:
    """The first and second derivatives of the inverse link, both of them 0 at infinity."""
    assert isinstance(family.link, Distribution)
    density = np.nan_to_num(family.link.slope(eta))
    return density, np.where(density > 0, density * family.link.bend(eta), 0)


def _ordinal_quantities(
    family: Family, later_thresholds: Array, eta: Array, rate: Array | None
) -> Iterator[tuple[int, _Quantity]]:
    """Yield each class's risk or, given `rate` (d eta / dx), its slope in x, with derivatives.

    Class k has the risk F(upper - eta) - F(lower - eta), between its two thresholds. The first
    threshold is fixed at 0, and the `later_thresholds` are parameters.
    """
    link = family.link
    thresholds = [-np.inf, 0, *later_thresholds, np.inf]
    for k in range(family.n_classes):
        edges = np.array(thresholds[k : k + 2])[:, None] - eta
        lower, upper = edges
        density, density_slope = _densities(family, edges)
        if rate is None:
            # In the upper tail, a difference of 1 - F keeps digits that one of F would lose.
            value = np.where(
                lower > 0, link.q(lower) - link.q(upper), link.p(upper) - link.p(lower)
            )
            by_lower = -density[0]
            by_upper = density[1]
            by_rate = None
        else:
            by_rate = density[:1] - density[1:]
            value = (by_rate * rate)[0]
            by_lower = density_slope[0] * rate[0]
            by_upper = -density_slope[1] * rate[0]
        by_threshold = {
            position: derivative
            for position, derivative in ((k - 2, by_lower), (k - 1, by_upper))
            if 0 <= position < len(later_thresholds)
        }
        yield k, _Quantity(value, -(by_lower + by_upper)[None], by_rate, by_threshold)


def _multinomial_quantities(eta: Array, rate: Array | None) -> Iterator[tuple[int, _Quantity]]:
    """Yield each class's risk or, given `rate` (d eta / dx), its slope in x, with derivatives.

    The risks are the softmax of the linear predictors, with 0 for that of the first class.
    """
    first_class_as_zero = ((1, 0), (0, 0))
    p = special.softmax(np.pad(eta, first_class_as_zero), axis=0)
    slopes = None
    if rate is not None:
        slopes = p * (np.pad(rate, first_class_as_zero) - (p[1:] * rate).sum(axis=0))
    for k, risk in enumerate(p):
        log_risk_by_eta = (np.arange(1, len(p)) == k)[:, None] - p[1:]
        if slopes is None:
            yield k, _Quantity(risk, risk * log_risk_by_eta)
        else:
            slope_by_eta = slopes[k] * log_risk_by_eta - risk * slopes[1:]
            yield k, _Quantity(slopes[k], slope_by_eta, risk * log_risk_by_eta)
