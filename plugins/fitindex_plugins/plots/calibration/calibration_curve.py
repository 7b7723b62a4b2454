"""A smooth calibration curve: the outcome's logistic regression on a spline in logit(p)."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

import fitindex as fi
from fitindex.numerics import Array, maximise, rcs, solve
from fitindex_plugins.shared.calibration_axes import WIDEST_GAP
from fitindex_plugins.shared.curves import between, fine_cuts

_BINS = 400
_FEWEST_VALUES = 8
_FEWEST_EVENTS = 5
_LONGEST_GAP_SHARE = 0.25
"""The share of a curve's range of logits that makes a gap, however small the risks are."""


class Curve(NamedTuple):
    """How one model's curve is fitted, which stays the same in every resample."""

    cuts: Array
    """The scores that cut the subjects into narrow bins, to whose totals the curve is fitted."""
    bin_basis: Array
    """The spline's design matrix, with a row for each bin."""
    grid: Array
    """The logits of the predictions at which the curve is drawn."""
    grid_basis: Array
    """The spline's design matrix, with a row for each of `p`."""
    knots: Array
    """The spline's knots, on the logit scale."""

    @property
    def p(self) -> Array:
        """The predictions at which the curve is drawn."""
        return special.expit(self.grid)

    def at(self, logits: Array) -> "Curve":
        """Return the same curve, to be drawn at the predictions that have these logits."""
        return self._replace(grid=logits, grid_basis=_basis(logits, self.knots))

    def fit(self, bundle: fi.Bundle) -> tuple[Array, Array]:
        """Return the curve on the logit scale, and its standard error for independent subjects."""
        subjects, events = bundle.ranked(lambda size, events: (size, events), cuts=self.cuts)
        basis = self.bin_basis

        def objective(coefficients: Array) -> tuple[float, Array, Array]:
            eta = basis @ coefficients
            rate = special.expit(eta)
            log_likelihood = events @ eta - subjects @ np.logaddexp(0, eta)
            gradient = (events - subjects * rate) @ basis
            information = basis.T * (subjects * rate * (1 - rate)) @ basis
            return log_likelihood, gradient, information

        start = np.zeros(basis.shape[1])
        start[0] = special.logit(bundle.n_events / bundle.n)
        optimum = maximise(objective, start, tolerance=1e-10, most_steps=50)
        if not optimum.converged or optimum.drift is not None:
            raise fi.Undefined(
                fi.Note(
                    "separation",
                    "The predictions separate the outcomes, so no curve can be fitted.",
                )
            )
        # The diagonal of X I^-1 X', where X is the grid's basis and I the information.
        variance = (self.grid_basis.T * solve(optimum.information, self.grid_basis.T)).sum(axis=0)
        return self.grid_basis @ optimum.theta, np.sqrt(variance)


def plan_curve(bundle: fi.Bundle, most_knots: int | None = None) -> Curve | None:
    """Return the most flexible curve that can be fitted, or None if none can.

    `most_knots` is by default as many as the events can support.
    """
    cuts = fine_cuts(bundle, _BINS)
    n_rarer = min(bundle.class_subjects)
    subjects, events, expected = bundle.ranked(
        lambda size, events, p: (size, events, size * p), cuts=cuts
    )
    if len(subjects) < _FEWEST_VALUES or n_rarer < _FEWEST_EVENTS:
        return None
    logits = special.logit(expected / subjects)
    finite = logits[np.isfinite(logits)]
    # Predictions of exactly 0 or 1 are put a little beyond the others.
    logits = logits.clip(finite.min() - 0.7, finite.max() + 0.7)

    def logit_quantiles(weights: Array, shares: Array) -> Array:
        quantiles: Array = logits[weights.cumsum().searchsorted(weights.sum() * shares)]
        return quantiles

    tail = min(max(0.002, 3 / bundle.n), 0.1)
    lowest, highest = logit_quantiles(subjects, np.array([tail, 1 - tail]))
    grid = np.linspace(lowest, highest, 100)
    # Both outcomes weigh alike in placing the knots, so that they fall where the information is.
    balanced = events / bundle.n_events + (subjects - events) / bundle.n_non_events
    for n_knots in range(most_knots or _most_knots(n_rarer), 1, -1):
        outer_share = 0.1 if n_knots == 3 else 0.05
        shares = np.linspace(outer_share, 1 - outer_share, n_knots)
        knots = np.unique(logit_quantiles(balanced, shares))
        curve = Curve(cuts, _basis(logits, knots), grid, _basis(grid, knots), knots)
        try:
            curve.fit(bundle)
        except fi.Undefined:
            continue
        return curve
    return None


def in_gaps(bundle: fi.Bundle, p: Array) -> Array:
    """Return a mask of a curve's points `p` that lie in a wide range without any predictions."""
    non_events, events = between(bundle, p)
    # Step i runs from point i - 1 to point i. The two outer steps close any gap at an end.
    is_occupied = non_events + events > 0
    is_occupied[[0, -1]] = True
    in_gap = np.zeros(len(p), bool)
    for first, next_occupied in pairwise(np.flatnonzero(is_occupied)):
        last = next_occupied - 1
        if p[last] - p[first] > WIDEST_GAP or last - first > _LONGEST_GAP_SHARE * len(p):
            in_gap[first + 1 : last] = True
    return in_gap


def _most_knots(n_rarer: float) -> int:
    """Return the knots that so many subjects with the rarer outcome support. Two give a line."""
    if n_rarer >= 500:
        return 5
    if n_rarer >= 100:
        return 4
    return 3 if n_rarer >= 15 else 2


def _basis(logits: Array, knots: Array) -> Array:
    """Return a constant and a restricted cubic spline or, with under three knots, a line."""
    return np.column_stack([np.ones(len(logits)), rcs(logits, knots) if len(knots) > 2 else logits])
