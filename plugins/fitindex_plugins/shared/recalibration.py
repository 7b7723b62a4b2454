"""Logistic regression of the outcome on the logit of the prediction."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import fitindex as fi
from fitindex.numerics import LOGIT, Array, margin, maximise

_CERTAIN = 1e6
"""Stands for an infinite logit. With a positive slope, such a prediction adds nothing if right."""

_BINS = 4096


def need_other_rows(bundle: fi.Bundle) -> None:
    if bundle.is_fit:
        raise fi.Undefined("Needs new data: a fit is calibrated on its own rows by construction.")


def with_interval(
    bundle: fi.Bundle, value: float, std_error: float, *, log: bool = False
) -> fi.Result:
    """With `log`, the standard error given is that of the value's logarithm."""
    if not bundle.new_data:
        return fi.Result(value, note="No interval, as the model has seen these rows.")
    half = margin(std_error, bundle.level)
    if log:
        return fi.Result(
            value,
            std_error=value * std_error,
            lower=value * math.exp(-half),
            upper=value * math.exp(half),
        )
    return fi.Result(value, std_error=std_error, lower=value - half, upper=value + half)


def recalibrate(bundle: fi.Bundle, *, slope: bool) -> fi.Result:
    """b in y ~ a + b logit(p), or else a with b held at 1."""
    need_other_rows(bundle)
    low, high = bundle.shared(_logit_range)
    certain = math.isinf(high - low)
    if certain and math.isinf(bundle.log_likelihood):
        raise fi.Undefined("An outcome that occurred was given probability 0.")
    centre = min(max(math.log(bundle.n_events / bundle.n_non_events), low), high)

    def objective(total: Callable[[Callable[[Array, Array], Any]], Any]) -> Callable[[Array], Any]:
        def at(theta: Array) -> Any:
            a, b = theta.tolist() if slope else (theta.item(), 1.0)

            def terms(y: Array, logit: Array) -> Any:
                x = (logit.clip(-_CERTAIN, _CERTAIN) if certain else logit) - centre
                height, gradient, weight = LOGIT.derivatives(y, x * b + (a + centre))
                if not slope:
                    return height, gradient, weight
                weighted = weight * x
                return height, gradient, gradient * x, weight, weighted, weighted * x

            height, *sums = total(terms)
            if slope:
                return height, np.array(sums[:2]), np.array([sums[2:4], sums[3:]])
            return height, np.array(sums[:1]), np.array([sums[1:]])

        return at

    start = np.array([0.0, 1.0][: 1 + slope])
    if bundle.n > 20_000:  # A fit to fine bins leaves about one pass over the rows to do.
        y, logit, counts = bundle.shared(_binned)
        rough = maximise(
            objective(lambda f: [counts @ term for term in f(y, logit)]), start, tolerance=1e-6
        )
        start = rough.theta if rough.converged and rough.drift is None else start
    optimum = maximise(objective(bundle.sum), start, tolerance=min(1e-17 * bundle.n**2, 1e-5))
    value, information = float(optimum.theta[-1]), optimum.information
    precision = information[-1, -1] - (information[0, 1] ** 2 / information[0, 0] if slope else 0)
    unbounded = (
        optimum.drift is not None or not precision > 0 or (slope and certain and value < 1e-3)
    )
    if unbounded or not optimum.converged:
        raise fi.Undefined("The recalibration has no finite estimate.")
    return with_interval(bundle, value, float(precision**-0.5))


def _logit_range(bundle: fi.Bundle) -> list[float]:
    ends: list[float] = bundle.link.logit(bundle.locate([1e-300, bundle.n]).score).tolist()
    return ends


def _binned(bundle: fi.Bundle) -> tuple[Array, Array, Array]:
    """The outcome, mean logit and size of each narrow bin of one outcome."""
    low, high = np.clip(bundle.shared(_logit_range), -15, 15).tolist()
    per_unit = (_BINS - 1) / max(high - low, 1e-9)

    def place(y: Array, logit: Array) -> Any:
        return (logit.clip(low, high) - low) * per_unit + _BINS * y, logit.clip(-_CERTAIN, _CERTAIN)

    counts, totals = bundle.sum_by(place, 2 * _BINS)
    held = counts.nonzero()[0]
    return (held >= _BINS) * 1.0, totals[held] / counts[held], counts[held]
