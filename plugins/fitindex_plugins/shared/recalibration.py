"""Logistic regression of the outcome on the logit of the prediction.

It gives the calibration slope and the calibration intercept. Newton's method runs on arrays of
weighted points where it can: the observations themselves in a small sample, and a binned summary
of them in a large one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

import fitindex as fi
from fitindex.numerics import LOGIT, Array, margin, maximise

IN_SAMPLE = fi.Note(
    "training_rows",
    "Calibration on training data does not show how the model is calibrated on other data.",
)
_NO_ESTIMATE = fi.Note(
    "no_finite_estimate", "The logistic recalibration model has no finite estimate."
)
_SANDWICH = fi.Method("the Wald interval with a sandwich variance", "White (1982)")

_FEWEST_FOR_WALD = 5
_LARGEST_LOGIT = 1e6
"""Stands for an infinite logit. With a positive slope, such a prediction adds nothing if right."""
_MOST_UNBINNED = 20_000
_BIN_WIDTH = 0.002
_WIDEST_ACCURATE_BIN = 0.005
"""The widest bin, in the recalibrated logit, that stands for its subjects to about 1e-10."""

_Terms = Callable[[Array, Array], Array | tuple[Array, ...]]
"""An elementwise function of `y` and `logit`."""
_Total = Callable[[_Terms], Array]
"""What adds up such a function over the subjects: `Bundle.sum` or `_Points.sum`."""


class _Points(NamedTuple):
    """Weighted points that stand for the subjects. Whole arrays spare each step a reduction."""

    y: Array
    logit: Array
    counts: Array
    bin_width: float
    """It is 0 if the points are exact, and infinite if they are good only for a starting value."""

    def sum(self, terms: _Terms) -> Array:
        totals: Array = np.asarray(terms(self.y, self.logit)) @ self.counts
        return totals


class _Recalibration(NamedTuple):
    """The model logit P(y = 1) = a + centre + b (logit(p) - centre).

    Its parameters, theta, are (a, b), or a alone with b held at 1.
    """

    fits_slope: bool
    centre: float
    has_infinite_logits: bool

    def coefficients(self, theta: Array) -> tuple[float, float]:
        """The intercept a and the slope b."""
        if not self.fits_slope:
            return theta.item(), 1.0
        a, b = theta.tolist()
        return a, b

    def centred(self, logit: Array) -> Array:
        """The predictor x = logit(p) - centre, made finite."""
        if self.has_infinite_logits:
            logit = logit.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)
        return logit - self.centre

    def objective(self, total: _Total) -> Callable[[Array], tuple[float, Array, Array]]:
        """The function from theta to its log-likelihood, gradient and information."""

        def evaluate(theta: Array) -> tuple[float, Array, Array]:
            a, b = self.coefficients(theta)

            def terms(y: Array, logit: Array) -> tuple[Array, ...]:
                x = self.centred(logit)
                log_lik, score, weight = LOGIT.derivatives(y, x * b + (a + self.centre))
                if not self.fits_slope:
                    return log_lik, score, weight
                weighted_x = weight * x
                return log_lik, score, score * x, weight, weighted_x, weighted_x * x

            if not self.fits_slope:
                log_likelihood, score_a, info_aa = total(terms)
                return log_likelihood, np.array([score_a]), np.array([[info_aa]])
            log_likelihood, score_a, score_b, info_aa, info_ab, info_bb = total(terms)
            information = np.array([[info_aa, info_ab], [info_ab, info_bb]])
            return log_likelihood, np.array([score_a, score_b]), information

        return evaluate


class _Solution(NamedTuple):
    """Where Newton's method ended, and the `total` whose likelihood it maximised."""

    theta: Array
    information: Array
    is_finite_optimum: bool
    total: _Total


def refuse_training_fit(bundle: fi.Bundle) -> None:
    """Raise Undefined for a maximum-likelihood fit that is scored on its own training rows."""
    if bundle.is_fit:
        # Such a fit is calibrated on those rows by construction.
        raise fi.Undefined(fi.Note("needs_new_data", "The measure needs test data."))


def recalibrate(bundle: fi.Bundle, *, slope: bool) -> fi.Result:
    """The slope b in y ~ a + b logit(p), or else the intercept a with b held at 1."""
    refuse_training_fit(bundle)
    lowest, highest = bundle.shared(_logit_range)
    has_infinite_logits = math.isinf(highest - lowest)
    if has_infinite_logits and math.isinf(bundle.log_likelihood):
        raise fi.Undefined(fi.Note("infinite", "An outcome that occurred was given probability 0."))
    log_odds = math.log(bundle.n_events / bundle.n_non_events)
    centre = min(max(log_odds, lowest), highest)
    model = _Recalibration(slope, centre, has_infinite_logits)

    solution = _solve(bundle, model)
    value = float(solution.theta[-1])
    # The precision of the value is its information, less what estimating the intercept takes.
    information = solution.information
    precision = information[-1, -1]
    if slope:
        precision = precision - information[0, 1] ** 2 / information[0, 0]
    # A certain prediction that is right has likelihood 0 at any negative slope, so a slope that
    # ends near 0 was only stopped by that.
    at_boundary = slope and has_infinite_logits and value < 1e-3
    if not solution.is_finite_optimum or not precision > 0 or at_boundary:
        raise fi.Undefined(_NO_ESTIMATE)
    if bundle.values_only or not bundle.new_data:
        return fi.Result(value, note="" if bundle.new_data else IN_SAMPLE)
    return _with_sandwich_interval(bundle, model, solution, float(precision))


def _solve(bundle: fi.Bundle, model: _Recalibration) -> _Solution:
    """Maximise the likelihood on weighted points, and then on the subjects if those fall short."""
    start = np.array([0.0, 1.0] if model.fits_slope else [0.0])
    # Newton's last step settles the value sooner than its standard error.
    tolerance = 1e-6 if bundle.values_only else min(1e-17 * bundle.n**2, 1e-5)

    def maximise_over(total: _Total, start: Array) -> _Solution:
        optimum = maximise(model.objective(total), start, tolerance=tolerance)
        is_finite_optimum = optimum.converged and optimum.drift is None
        return _Solution(optimum.theta, optimum.information, is_finite_optimum, total)

    points = bundle.shared(_binned_points if bundle.n > _MOST_UNBINNED else _exact_points)
    if points is None:
        return maximise_over(bundle.sum, start)
    solution = maximise_over(points.sum, start)
    _, b = model.coefficients(solution.theta)
    if points.bin_width * max(abs(b), 1) > _WIDEST_ACCURATE_BIN:
        return maximise_over(bundle.sum, solution.theta if solution.is_finite_optimum else start)
    return solution


def _with_sandwich_interval(
    bundle: fi.Bundle, model: _Recalibration, solution: _Solution, precision: float
) -> fi.Result:
    """The last parameter with its influence function and, on independent rows, Wald's interval."""
    value = float(solution.theta[-1])
    a, b = model.coefficients(solution.theta)
    weighted_mean_x = solution.information[0, -1] / solution.information[0, 0]
    scale = bundle.n / precision

    def influence(y: Array, logit: Array) -> Array:
        x = model.centred(logit)
        residual = y - special.expit(x * b + (a + model.centre))
        score = residual * (x - weighted_mean_x) if model.fits_slope else residual
        return scale * score

    estimate = bundle.estimate(influence, value=value)
    if bundle.no_tests:
        return fi.Result.of(estimate)
    squares = solution.total(lambda y, logit: np.square(influence(y, logit)))
    std_error = math.sqrt(squares) / bundle.n
    if min(bundle.class_counts) < _FEWEST_FOR_WALD:
        note = fi.Note(
            "few_events",
            f"No interval: a Wald interval needs at least {_FEWEST_FOR_WALD} events and "
            "non-events.",
        )
        return fi.Result.of(estimate, std_error=std_error, note=note, method=_SANDWICH)
    half_width = margin(std_error, bundle.level)
    return fi.Result.of(
        estimate,
        std_error=std_error,
        lower=value - half_width,
        upper=value + half_width,
        method=_SANDWICH,
    )


def _logit_range(bundle: fi.Bundle) -> tuple[float, float]:
    """The lowest and the highest logit of any subject."""
    extreme_ranks = [1e-300, bundle.n]  # A weighted subject may count for less than a rank of 1.
    lowest, highest = bundle.link.logit(bundle.locate(extreme_ranks).score).tolist()
    return lowest, highest


def _exact_points(bundle: fi.Bundle) -> _Points | None:
    """The observations themselves, or None if they are partitioned and so not in memory."""
    try:
        y = bundle.each(lambda y: y)
        logit = bundle.each(lambda logit: logit)
        return _Points(y, logit, bundle.counts, bin_width=0.0)
    except fi.Undefined:
        return None


def _binned_points(bundle: fi.Bundle) -> _Points:
    """Two points for each class in each bin of the logit, which keep its mean and variance there.

    On bins of width w, a smooth sum over these points is off by under w^3 / 50 of its third
    derivative, and by far less where a bin is evenly filled. If any logit lies outside the bins,
    the points give only a starting value.
    """
    logit_range = bundle.shared(_logit_range)
    low, high = np.clip(logit_range, -40, 40).tolist()
    all_inside = (low, high) == logit_range
    n_bins = int((high - low) / _BIN_WIDTH) + 2

    def cell_and_moments(y: Array, logit: Array) -> tuple[Array, Array, Array]:
        """The non-events' bins are the first `n_bins` cells, and the events' are the others."""
        if not all_inside:
            logit = logit.clip(low, high)
        position = (logit - low) * (1 / _BIN_WIDTH)
        bin_number = np.trunc(position)
        position -= bin_number  # What is left is the position within the bin, from 0 to 1.
        return bin_number + n_bins * y, position, position * position

    counts, totals, squares = bundle.sum_by(cell_and_moments, 2 * n_bins)
    (cells,) = counts.nonzero()
    counts = counts[cells]
    mean = totals[cells] / counts
    std = np.sqrt(np.maximum(squares[cells] / counts - mean**2, 0))
    # Half of a cell's subjects lie one standard deviation below its mean, and half one above.
    logit = low + _BIN_WIDTH * (cells % n_bins + mean + [-std, std])
    y = (cells >= n_bins) * 1.0
    bin_width = _BIN_WIDTH if all_inside else math.inf
    return _Points(np.tile(y, 2), logit.ravel(), np.tile(counts / 2, 2), bin_width)
