"""Fit by maximum likelihood, or verify that someone else's coefficients are such a fit.

A fit is found on the working columns of a well-conditioned `Basis`. Its coefficients are then
mapped back to the problem's original columns.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fitindex.arrays import Array, class_totals, constant
from fitindex.caching import cached
from fitindex.errors import InputError
from fitindex.links import LOGIT, Distribution
from fitindex.newton import maximise, solve
from fitindex.regression.fitting.basis import Basis, find_basis, spans_constant, well_conditioned
from fitindex.regression.fitting.design import Design, check_cells, check_size
from fitindex.regression.fitting.extremes import refuse_extremes
from fitindex.regression.fitting.families import Family, all_apart
from fitindex.regression.fitting.problem import Predictor, Problem
from fitindex.regression.fitting.separation import (
    Separation,
    certain_rows,
    flat_direction,
    least_probability,
    lone_separators,
    prove_separation,
)
from fitindex.regression.fitting.starts import quasi_newton, rough_start

if TYPE_CHECKING:
    from fitindex.data.design import SamplingDesign

LARGEST_SCORE_STATISTIC = 0.01
"""Coefficients with a larger score statistic than this are not a maximum-likelihood fit."""

_MARGIN_AT_LIMIT = 30
"""A linear predictor this far on the side of a row's outcome stands for an infinite one."""


class SandwichParts(NamedTuple):
    """The parts of a fit's covariance under a sampling design, for the working columns."""

    model_based: Array
    bread: Array
    meat: Array
    single_cluster_directions: Array
    """Has a row for each direction that one cluster alone determines."""

    def robust(self, contrasts: Array) -> Array:
        """The sandwich covariance of some combinations of the parameters, a row each.

        They meet the bread first, so that its huge elements under separation cancel unsquared.
        """
        outer = contrasts @ self.bread
        covariance: Array = outer @ self.meat @ outer.T
        return covariance


@dataclass(frozen=True)
class Fit:
    """A fitted regression.

    `theta` has the coefficients of the problem's original columns, with 0 for those that are
    aliased. `prediction` is as `Family.predict` gives it.

    Under separation `prediction` is the limit, `free` marks the parameters with no finite
    estimate, and `theta` is a point far enough out to have the limit's likelihood.
    """

    problem: Problem
    basis: Basis
    theta: Array
    prediction: Array
    converged: bool
    free: Array
    known_information: Array | None = None
    """The value of `information`, if the fitter has already computed it."""
    remainder: "Fit | None" = None
    """Where some rows are predicted perfectly, the fit to the others."""
    remainder_rows: Array | None = None
    """The positions of the rows of `remainder`."""
    penalty: str = ""
    """Names the penalty, if the fit maximises a penalised likelihood."""
    shrunken: "tuple[float, Fit] | None" = None
    """If the slopes were shrunk: the shrinkage factor, and the maximum-likelihood fit."""

    @cached
    def sandwich_cache(self) -> "dict[SamplingDesign, SandwichParts]":
        """The sandwich under each sampling design for which it has been computed."""
        return {}

    @cached
    def working_theta(self) -> Array:
        """The parameters for the working columns."""
        return _to_working(self.theta, self.basis, self.problem.predictor.family)

    def from_working(self, theta: Array) -> Array:
        """Map parameters for the working columns to parameters for the original columns."""
        original: Array = expand(self.basis.transform, self.problem.predictor.family) @ theta
        return original

    @cached
    def information(self) -> Array:
        """The observed information, for the working columns."""
        if self.known_information is not None:
            return self.known_information
        return self.problem.on(self.basis.design).information(self.working_theta)

    @property
    def n_params(self) -> int:
        """The number of parameters that are not aliased."""
        family = self.problem.predictor.family
        return self.basis.rank * family.equations + family.extras

    @cached
    def null_params(self) -> int:
        """The number of parameters of the null model, which has intercepts only if this one has."""
        if not spans_constant(self.basis.design):
            return 0
        return self.problem.predictor.family.n_classes - 1

    @cached
    def log_likelihood(self) -> float:
        """The log-likelihood of the predictions, without any penalty."""
        y = self.problem.y
        counts = self.problem.counts
        with np.errstate(all="ignore"):
            if self.prediction.ndim == 2:
                by_row = np.log(self.prediction[np.arange(len(y)), y])
            else:
                link = self.problem.predictor.family.link
                by_row = link.log_lik(y.astype(float), self.prediction)
        return float(by_row.sum() if counts is None else by_row @ counts)

    @property
    def separated(self) -> bool:
        """Whether some parameter has no finite estimate."""
        return bool(self.free.any())

    @property
    def warm_start(self) -> Array | None:
        """Where to start a fit to a resample. A point on the way to infinity is no start."""
        return None if self.separated else self.theta

    @cached
    def separating(self) -> Array:
        """A mask of the columns to blame for separation."""
        predictor = self.problem.predictor
        family = predictor.family
        if self.separated and self.prediction.ndim == 1:
            separates_alone = lone_separators(predictor.design, self.problem.y)
            if separates_alone.any():
                return separates_alone
        by_equation = np.split(self.free[: len(self.free) - family.extras], family.equations)
        return np.asarray(np.any(by_equation, axis=0))

    @cached
    def covariance(self) -> Array:
        """The inverse of the information: expected for two classes, as in R and SAS."""
        return self.covariance_of(np.eye(len(self.theta)))

    def covariance_of(self, contrasts: Array) -> Array:
        """The covariance of some combinations of the parameters, a row each.

        They are mapped to the working columns first, so that nearly collinear columns cancel
        before anything is squared.
        """
        if self.remainder is not None:
            return self.remainder.covariance_of(contrasts)
        contrasts = contrasts @ expand(self.basis.transform, self.problem.predictor.family)
        covariance: Array = contrasts @ self._working_covariance @ contrasts.T
        return covariance

    @cached
    def _working_covariance(self) -> Array:
        family = self.problem.predictor.family
        # With the logit link, the observed information is also the expected.
        if family.n_classes > 2 or family.link.name == LOGIT.name:
            information = self.information
        else:
            with np.errstate(all="ignore"):
                weights = family.link.information(self.prediction)
            counts = self.problem.counts
            information = self.basis.design.gram(weights if counts is None else weights * counts)
        return solve(information, np.eye(len(information)))


def fit(problem: Problem, start: Array | None = None) -> Fit:
    """Fit a problem. `start` has coefficients for its original columns, and must not separate."""
    fitted = _fit(problem, start)
    # The search for extreme values costs a pass over the data, so it waits for one of their signs.
    is_irregular = fitted.separated or not fitted.converged or fitted.basis.aliased.any()
    if is_irregular or _is_nearly_certain(fitted) or _is_ill_conditioned(fitted):
        refuse_extremes(problem.predictor)
    return fitted


def _is_ill_conditioned(fitted: Fit) -> bool:
    """Whether the basis of a long design, chosen on some of its rows, is poor on all of them."""
    information = fitted.known_information
    if len(fitted.problem.y) <= 3_000 or information is None:
        return False
    return not well_conditioned(information)


def _is_nearly_certain(fitted: Fit) -> bool:
    """Whether some class is all but impossible in some row."""
    prediction = fitted.prediction
    if prediction.ndim == 2:
        return bool(prediction.min(initial=1) < 1e-7)
    return least_probability(fitted.problem.predictor.family.link, prediction) < 1e-7


def _fit(problem: Problem, start: Array | None) -> Fit:
    """Fit by quasi-Newton steps if the problem is large and wide, and else by Newton's method."""
    family = problem.predictor.family
    design = problem.predictor.design
    check_size(design.width * family.equations + family.extras)
    check_cells(design.n_rows * (family.n_classes - 1))
    basis = find_basis(design)
    working = problem.on(basis.design)
    working_start = None if start is None else _to_working(start, basis, family)

    working_theta = quasi_newton(working, working_start)
    if working_theta is not None:
        prediction = working.predictor.predict(working_theta)
        # Few distinct predictions may tie, which only Newton's last digits would show.
        if all_apart(prediction):
            theta = expand(basis.transform, family) @ working_theta
            free = np.zeros(len(theta), bool)
            return Fit(problem, basis, theta, prediction, converged=True, free=free)
        working_start = working_theta
    if working_start is None:
        working_start = rough_start(working)
    return _fit_by_newton(problem, basis, working, working_start)


def _fit_by_newton(problem: Problem, basis: Basis, working: Problem, start: Array) -> Fit:
    """Run Newton's method on `working`, the problem on its basis, and watch for separation."""
    family = problem.predictor.family
    is_binary = family.n_classes == 2
    transform = expand(basis.transform, family)
    separation: Separation | None = None

    def proof_along(working_direction: Array, perfect: Array | None = None) -> Separation | None:
        if not isinstance(family.link, Distribution):
            return None
        estimable = ~basis.aliased
        direction = (transform @ working_direction)[estimable]
        design = problem.predictor.design.select(estimable)
        return prove_separation(design, problem.y, direction, perfect)

    def is_unbounded(step: Array, decrement: float) -> bool:
        nonlocal separation
        if not is_binary:
            return decrement < 1e-9
        separation = proof_along(step)
        return separation is not None

    # The rounding error of the decrement grows with the number of rows and with their counts.
    n_subjects = class_totals(problem.y, problem.counts, family.n_classes).sum()
    tolerance = min(1e-8, 1e-21 * max(len(problem.y), 100) * max(n_subjects, 100))
    optimum = maximise(
        working.evaluate,
        start,
        tolerance=tolerance,
        longest=working.longest_step,
        unbounded=is_unbounded,
    )
    prediction = working.predictor.predict(optimum.theta)

    # One long step can land so far out that nothing is left to drift. The predictions show that.
    drift = optimum.drift
    if is_binary and separation is None:
        certain = certain_rows(family.link, problem.y, prediction)
        if certain is not None:
            separation = proof_along(optimum.theta, certain)
    elif not is_binary and optimum.converged and drift is None and prediction.min() < 1e-9:
        drift = flat_direction(optimum.information, working.information(start))
    if separation is not None:
        return _limit(problem, basis, separation)

    if drift is None:
        free = np.zeros(len(transform), bool)
    else:
        free = _drifting_parameters(transform @ drift, basis, family)
    theta = transform @ optimum.theta
    return Fit(problem, basis, theta, prediction, optimum.converged, free, optimum.information)


def _drifting_parameters(drift: Array, basis: Basis, family: Family) -> Array:
    """A mask of the parameters that a direction moves, allowing for the sizes of their columns."""
    norms = np.append(np.tile(basis.norms, family.equations), np.zeros(family.extras))
    moves = np.abs(drift) * np.where(norms > 0, norms, 1)
    drifting: Array = moves > 1e-3 * moves.max()
    return drifting


def _limit(problem: Problem, basis: Basis, separation: Separation) -> Fit:
    """The limit of a separated fit: certainty on the separated rows, and a fit to the others."""
    other_rows = np.flatnonzero(~separation.perfect)
    remainder = fit(problem.take(other_rows))
    estimable = ~basis.aliased
    direction = np.zeros(len(estimable))
    direction[estimable] = separation.direction
    free = remainder.free.copy()
    free[estimable] |= separation.free

    # Go along the direction until every separated row is far on the side of its outcome.
    sign = 2.0 * problem.y - 1
    margins = (sign * problem.predictor.predict(remainder.theta))[separation.perfect]
    gains = (sign * problem.predictor.design.dot(direction))[separation.perfect]
    distance = max(((_MARGIN_AT_LIMIT - margins) / gains).max(), 0)
    prediction = sign * np.inf
    prediction[other_rows] = remainder.prediction
    return Fit(
        problem,
        basis,
        theta=remainder.theta + distance * direction,
        prediction=prediction,
        converged=remainder.converged,
        free=free,
        remainder=remainder,
        remainder_rows=other_rows,
    )


def score_statistic(problem: Problem, basis: Basis, theta: Array) -> tuple[float, Array]:
    """The score statistic U'I^-1 U at `theta`, and the information there for `basis`."""
    working_theta = _to_working(theta, basis, problem.predictor.family)
    _, gradient, information = problem.on(basis.design).evaluate(working_theta)
    if not np.isfinite(information).all():
        return np.inf, information
    return abs(float(gradient @ solve(information, gradient))), information


def verify(problem: Problem, theta: Array) -> Fit | float:
    """The fit that `theta` amounts to, or else its score statistic, which is too large."""
    family = problem.predictor.family
    basis = find_basis(problem.predictor.design)
    statistic, information = score_statistic(problem, basis, theta)
    if not statistic <= LARGEST_SCORE_STATISTIC:
        return statistic
    # Only a fit from the null model tells a finite maximum from a point on the way to infinity.
    refit = fit(problem, None if isinstance(family.link, Distribution) else theta)
    if refit.converged and (refit.separated or statistic < 1e-12):
        return refit
    # The round trip gives the same linear predictor, with 0 for the aliased columns.
    theta = expand(basis.transform, family) @ _to_working(theta, basis, family)
    prediction = problem.predictor.predict(theta)
    return replace(
        refit, theta=theta, prediction=prediction, converged=True, known_information=information
    )


def fit_null(problem: Problem, *, intercept: bool) -> Fit:
    """The model with no predictors: the offset, and an intercept if asked."""
    n_rows = len(problem.y)
    columns = [constant(1.0, n_rows)] if intercept else []
    return fit(problem.on(Design(columns, n_rows)))


def predict(fitted: Fit, predictor: Predictor) -> Array:
    """Predict other rows, unless they need a coefficient that the fit could not estimate."""
    basis = fitted.basis
    for column, null_vector in zip(np.flatnonzero(basis.aliased), basis.null.T, strict=True):
        # This combination was 0 in the rows fitted, and must be 0 in the new rows too.
        typical_size = np.abs(null_vector) @ basis.norms / len(fitted.problem.y) ** 0.5
        if (np.abs(predictor.design.dot(null_vector)) > 1e-7 * typical_size).any():
            raise InputError(
                f"The rows being scored need a coefficient for {predictor.names[column]!r}, which "
                "is aliased or empty in the training data. Drop that term or merge rare levels."
            )
    return predictor.predict(fitted.theta)


def expand(transform: Array, family: Family) -> Array:
    """Turn a transform of the columns into a transform of all the family's parameters."""
    if family.n_classes == 2:
        return transform
    of_equations = np.kron(np.eye(family.equations), transform)
    n_rows, n_columns = of_equations.shape
    expanded = np.pad(of_equations, (0, family.extras))
    expanded[n_rows:, n_columns:] = np.eye(family.extras)
    return expanded


def _to_working(theta: Array, basis: Basis, family: Family) -> Array:
    """Map parameters for the original columns to parameters for the working columns."""
    if basis.is_plain:
        return theta
    combinations = np.hstack([basis.transform, basis.null])
    # A combination's last element that is not 0 is at the original column that it stands for.
    # In that order the combinations make a triangular matrix, which inverts without loss.
    positions = len(combinations) - 1 - (combinations != 0)[::-1].argmax(axis=0)
    inverse = np.linalg.inv(combinations[:, positions.argsort()])[positions]
    return expand(inverse[: basis.rank], family) @ theta
