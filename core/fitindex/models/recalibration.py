"""Logistic recalibration, isotonic regression and temperature scaling of a model's scores."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from fitindex.arrays import BLOCK, Array, blocks
from fitindex.data.sample import Sample
from fitindex.errors import InputError
from fitindex.links import LOGIT, PROBABILITY, SOFTMAX, Link
from fitindex.methods import Method
from fitindex.models.model import Scores
from fitindex.models.tally import ranking_scores, tally_by_score
from fitindex.models.wrapped import FittedStep
from fitindex.newton import Objective, maximise
from fitindex.notes import Note

_LOGISTIC = Method("was recalibrated by logistic regression", "Cox (1958)", "Platt (1999)")
_ISOTONIC = Method("was recalibrated by isotonic regression", "Zadrozny and Elkan (2002)")
_TEMPERATURE = Method(
    "was recalibrated by temperature scaling", "Guo, Pleiss, Sun and Weinberger (2017)"
)
_STAY_CERTAIN = Note(
    "stays_certain",
    "The model predicts some probabilities of exactly 0 or 1. The recalibration ignores those "
    "predictions and leaves them unchanged.",
    'Give the predictions as logits or, for two classes, use "isotonic" calibration.',
)
_ISOTONIC_ENDS = Note(
    "isotonic_ends",
    "Isotonic regression can give probabilities of exactly 0 or 1, so log loss on test data may "
    "be infinite.",
    'Judge the model by the Brier score, or use "logistic" calibration.',
)
_REVERSED = Note(
    "reversed",
    "The model's recalibration has a negative slope, which reverses the ranking of the subjects.",
)
_SEPARATED = "the model's predictions separate the outcomes perfectly in the calibration data"


def logistic(sample: Sample, scores: Scores) -> FittedStep:
    """Fit logit(p) = intercept + slope * x, where x is the model's logit or its points."""
    x, events, non_events = tally_by_score(sample, _logits_or_points(scores), "A recalibration")
    finite = np.isfinite(x)
    x = x[finite]
    events = events[finite]
    non_events = non_events[finite]
    if _is_separated(x, events, non_events):
        raise InputError(f"Logistic calibration has no finite slope, as {_SEPARATED}.")

    intercept = math.log(events.sum() / non_events.sum())
    slope = 0.0
    if len(x) > 1:
        # Centring keeps the information matrix well conditioned, as for points far from 0.
        centre = float(np.average(x, weights=events + non_events))
        design = np.stack([np.ones(len(x)), x - centre])
        objective = partial(_binomial_likelihood, design, events, non_events)
        intercept, slope = _optimum(objective, [intercept, 0])
        intercept -= slope * centre

    notes = []
    if not finite.all():
        notes.append(_STAY_CERTAIN)
    if slope < 0:
        notes.append(_REVERSED)
    estimate = _describe_line(intercept, slope, scores.link)
    mapping = partial(_apply_logistic, intercept, slope)
    parameters = {"intercept": intercept, "slope": scores.link.as_given(slope)}
    return FittedStep(_LOGISTIC, estimate, parameters, mapping, notes=tuple(notes))


def _is_separated(x: Array, events: Array, non_events: Array) -> bool:
    """Whether ascending, distinct `x` separates the outcomes, completely or quasi-completely."""
    event_x = x[events > 0]
    non_event_x = x[non_events > 0]
    if not len(event_x) or not len(non_event_x):
        return True
    if len(x) == 1:  # A constant score with both outcomes needs only an intercept.
        return False
    return bool(event_x[0] >= non_event_x[-1] or non_event_x[0] >= event_x[-1])


def _describe_line(intercept: float, slope: float, link: Link) -> str:
    """Write the recalibration as an equation, in the direction of the caller's own points."""
    predictor = "logit(p)"
    if link.points:
        predictor = "points"
        slope = link.as_given(slope)
    sign = "-" if slope < 0 else "+"
    return f"a logit of {intercept:.4g} {sign} {abs(slope):.4g} {predictor}"


def isotonic(sample: Sample, scores: Scores) -> FittedStep:
    """Fit the event rate as a non-decreasing function of the score."""
    from scipy.optimize import isotonic_regression

    x, events, non_events = tally_by_score(sample, ranking_scores(scores), "A recalibration")
    regression = isotonic_regression(events / (events + non_events), weights=events + non_events)
    # The fit is constant within a block, so each block's first and last score define the curve.
    knots = np.union1d(regression.blocks[:-1], regression.blocks[1:] - 1)
    p = regression.x[knots].clip(0, 1)
    estimate = f"probabilities from {p[0]:.4g} to {p[-1]:.4g}"
    mapping = partial(_apply_isotonic, x[knots], p)
    parameters = _knots_by_name(x[knots], p, scores.link)
    return FittedStep(_ISOTONIC, estimate, parameters, mapping, notes=(_ISOTONIC_ENDS,))


@np.errstate(over="ignore")
def _knots_by_name(knots: Array, risks: Array, link: Link) -> dict[str, float]:
    """Number the knots of a curve in ascending order of the caller's probabilities or points."""
    name = "knot"
    positions = link.as_given(knots) if link.points else link.p(knots)
    _, tie_numbers = np.unique(positions, return_inverse=True)
    steps_within_tie = (np.diff(tie_numbers) == 0) & (np.diff(risks) != 0)
    if steps_within_tie.any():  # Large logits all have a probability of 1.
        name = f"{link.name}_knot"
        positions = knots
    parameters = {}
    for number, knot in enumerate(np.argsort(positions, kind="stable"), 1):
        parameters[f"{name}_{number}"] = float(positions[knot])
        parameters[f"risk_{number}"] = float(risks[knot])
    return parameters


def temperature(sample: Sample, scores: Scores) -> FittedStep:
    """Fit one factor that multiplies every logit. The temperature is its reciprocal."""
    score = scores.score
    link = scores.link
    y = sample.y
    if score.ndim == 1:
        # Two classes get a logit each, of which the higher is 0. So none is plus infinity.
        score = np.minimum(_logits_or_points(scores)[:, None] * [-1, 1], 0)
        link = SOFTMAX
    counts = np.ones(len(y)) if sample.counts is None else sample.counts

    any_certain = False
    any_misclassified = False
    for rows in _row_blocks(score):
        logits = _class_logits(link, score[rows])
        observed_logit = logits[np.arange(len(logits)), y[rows]]
        if not any_certain:
            any_certain = bool(np.isinf(logits).any())
        if not any_misclassified:
            misclassified = (observed_logit < 0) & np.isfinite(observed_logit) & (counts[rows] > 0)
            any_misclassified = bool(misclassified.any())
    if not any_misclassified:
        raise InputError(
            "There is no best temperature, as the model classifies every subject in the "
            "calibration data correctly."
        )

    (factor,) = _optimum(partial(_softmax_likelihood, link, score, y, counts), [1.0])
    if factor <= 0:
        raise InputError("There is no best temperature, as the model's logits point the wrong way.")
    estimate = f"a temperature of {1 / factor:.4g}"
    notes = (_STAY_CERTAIN,) if any_certain else ()
    mapping = partial(_apply_temperature, factor)
    return FittedStep(_TEMPERATURE, estimate, {"temperature": 1 / factor}, mapping, notes=notes)


METHODS: dict[str, Callable[[Sample, Scores], FittedStep]] = {
    "logistic": logistic,
    "isotonic": isotonic,
    "temperature": temperature,
}


def _optimum(objective: Objective, start: list[float]) -> list[float]:
    """Return the parameters that maximise a log-likelihood, by Newton's method."""
    with np.errstate(all="ignore"):
        optimum = maximise(objective, np.array(start, float), unbounded=lambda *_: False)
    if not optimum.converged:
        raise InputError("The recalibration did not converge.")
    return [float(parameter) for parameter in optimum.theta]


def _binomial_likelihood(
    design: Array, events: Array, non_events: Array, theta: Array
) -> tuple[float, Array, Array]:
    """Return the log-likelihood, gradient and information of a logistic regression.

    `design` has a row for each parameter, and a column for each distinct score.
    """
    eta = theta @ design
    log_p = LOGIT.log_p(eta)
    log_q = LOGIT.log_q(eta)
    p = np.exp(log_p)
    q = np.exp(log_q)
    log_likelihood = events @ log_p + non_events @ log_q
    gradient = design @ (events * q - non_events * p)
    information = design * ((events + non_events) * p * q) @ design.T
    return log_likelihood, gradient, information


def _softmax_likelihood(
    link: Link, score: Array, y: Array, counts: Array, theta: Array
) -> tuple[float, Array, Array]:
    """Return the log-likelihood, gradient and information of softmax(theta[0] * logits).

    A row's gradient is its observed class's logit minus the mean logit, and its information is the
    variance of the logits, both under the scaled probabilities. A class with a probability of 0
    keeps it, and a row whose observed class has that probability is left out.
    """
    factor = theta[0]
    totals = np.zeros(3)
    for rows in _row_blocks(score):
        logits = _class_logits(link, score[rows])
        observed_logit = logits[np.arange(len(logits)), y[rows]]
        possible = np.isfinite(logits)
        weights = np.exp(factor * logits)
        if not possible.all():
            weights[~possible] = 0
            logits[~possible] = 0
        normaliser = weights.sum(axis=1)
        weighted_logits = np.multiply(weights, logits, out=weights)
        mean = weighted_logits.sum(axis=1) / normaliser
        variance = np.einsum("ij,ij->i", weighted_logits, logits) / normaliser - mean**2
        row_log_likelihood = factor * observed_logit - np.log(normaliser)
        terms = np.stack([row_log_likelihood, observed_logit - mean, variance])
        used = np.isfinite(observed_logit)
        totals += terms[:, used] @ counts[rows][used]
    log_likelihood, gradient, information = totals
    return log_likelihood, np.array([gradient]), np.array([[information]])


def _row_blocks(matrix: Array) -> list[slice]:
    """Divide a matrix's rows into blocks of about BLOCK elements."""
    return blocks(len(matrix), max(BLOCK // matrix.shape[1], 1))


@np.errstate(divide="ignore")
def _class_logits(link: Link, matrix: Array) -> Array:
    """Return a logit for each row and class, shifted so that each row's highest is 0."""
    logits: Array = matrix.astype(float)
    if link is not SOFTMAX:
        logits = np.log(link.p(logits))
    logits -= logits.max(axis=1, keepdims=True)
    return logits


@np.errstate(divide="ignore")
def _logits_or_points(scores: Scores) -> Array:
    """Return the event's logits, or the points of a model that gives no probabilities."""
    score = scores.score.astype(float, copy=False)
    logits: Array = score if scores.link.points else scores.link.logit(score)
    return logits


@np.errstate(invalid="ignore")
def _apply_logistic(intercept: float, slope: float, scores: Scores) -> Scores:
    """Map the logits by a straight line. A probability of exactly 0 or 1 stays so."""
    x = _logits_or_points(scores)
    return Scores(np.where(np.isinf(x), x, intercept + slope * x), LOGIT)


def _apply_isotonic(knots: Array, p: Array, scores: Scores) -> Scores:
    """Interpolate `p` between the knots, linearly in the model's probabilities or points."""
    score = ranking_scores(scores)
    link = scores.link
    if link.points or link is PROBABILITY or len(knots) == 1:
        return Scores(np.interp(score, knots, p), PROBABILITY)
    score = score.clip(knots[0], knots[-1])
    upper = knots.searchsorted(score).clip(1, len(knots) - 1)
    fraction = _fraction_between(link, knots[upper - 1], score, knots[upper])
    between = p[upper - 1] + fraction * (p[upper] - p[upper - 1])
    return Scores(np.where(fraction == 1, p[upper], between), PROBABILITY)


@np.errstate(all="ignore")
def _fraction_between(link: Link, low: Array, score: Array, high: Array) -> Array:
    """Return (p - p_low) / (p_high - p_low) for three linear predictors.

    It is computed from the logs of the nearer tail, where p itself would round to 0 or 1.
    """
    log_q_low = link.log_q(low)
    log_p_high = link.log_p(high)
    from_q = np.expm1(link.log_q(score) - log_q_low) / np.expm1(link.log_q(high) - log_q_low)
    from_p = 1 - np.expm1(link.log_p(score) - log_p_high) / np.expm1(link.log_p(low) - log_p_high)
    fraction = np.where(link.p(low) > 0.5, from_q, from_p)
    # Knots that differ only by rounding give 0 / 0.
    fraction = np.nan_to_num(fraction).clip(0, 1)
    fraction = np.where(score == low, 0.0, fraction)
    return np.where(score == high, 1.0, fraction)


def _apply_temperature(factor: float, scores: Scores) -> Scores:
    """Multiply every logit by `factor`."""
    score = scores.score
    if score.ndim == 1:
        return _apply_logistic(0, factor, scores)
    scaled = np.empty(score.shape, np.promote_types(score.dtype, np.float32))
    for rows in _row_blocks(score):
        scaled[rows] = factor * _class_logits(scores.link, score[rows])
    return Scores(scaled, SOFTMAX)
