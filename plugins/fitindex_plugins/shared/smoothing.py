"""Calibration curves: lowess and isotonic regression of the outcome on the prediction."""

from typing import Any, NamedTuple

import numpy as np

import fitindex as fi
from fitindex.numerics import Array


class Gaps(NamedTuple):
    """The distance from each distinct prediction to the lowess curve, and its subjects."""

    gaps: Array
    size: Array


def distinct(bundle: fi.Bundle) -> tuple[Array, Array, Array]:
    """Each distinct prediction in ascending order, with its subjects and events."""
    return bundle.shared(_distinct)


def _distinct(bundle: fi.Bundle) -> tuple[Array, Array, Array]:
    p, size, events = bundle.tally(lambda p, size, events: (p, size, events))
    return p, size, events


def lowess_gaps(bundle: fi.Bundle) -> Gaps:
    return bundle.shared(_gaps)


def _gaps(bundle: fi.Bundle) -> Gaps:
    """The curve is fitted at a few hundred knots, on a few thousand bins, and interpolated."""
    p, size, events = distinct(bundle)
    starts = _landmarks(p, 1000)
    counts, hits, totals = (np.add.reduceat(v, starts) for v in (size, events, size * p))
    knots = p[_landmarks(p, 100)]
    curve = _lowess(totals / counts, counts, hits, knots, max(2 * round(bundle.n) // 3, 2))
    return Gaps(np.abs(p - np.interp(p, knots, curve)), size)


def _landmarks(p: Array, count: int) -> Array:
    """Positions spread evenly both by rank and by value, or all of them if there are few."""
    if len(p) <= 2 * count:
        return np.arange(len(p))
    by_value = p.searchsorted(np.linspace(p[0], p[-1], count)).clip(max=len(p) - 1)
    return np.union1d(np.linspace(0, len(p) - 1, count).astype(int), by_value)


def _lowess(x: Array, counts: Array, hits: Array, knots: Array, neighbours: float) -> Any:
    """Local lines with tricube weights over each knot's nearest subjects, as in R's `lowess`."""
    through = counts.cumsum()
    last = through.searchsorted(through - counts + min(neighbours, through[-1]) * (1 - 1e-12))
    fits = last < len(x)
    reach = np.maximum(knots[:, None] - x[fits], x[last[fits]] - knots[:, None]).min(axis=1)
    offsets = x - knots[:, None]
    scaled = np.minimum(np.abs(offsets) / np.maximum(reach, 1e-12 * knots + 1e-300)[:, None], 1)
    kernel = 1 - scaled * scaled * scaled
    kernel *= kernel * kernel
    total, tilted = kernel @ counts, kernel * offsets
    mean, rate = tilted @ counts / total, kernel @ hits / total
    variance = (tilted * offsets) @ counts / total - mean**2
    covariance = tilted @ hits / total - mean * rate
    return rate - mean * np.where(
        variance > (0.001 * (x[-1] - x[0])) ** 2 + 1e-24, covariance / variance, 0
    )


def isotonic_brier(bundle: fi.Bundle) -> float:
    """The Brier score after the best recalibration that keeps the order."""
    return bundle.shared(_isotonic_brier)


def _isotonic_brier(bundle: fi.Bundle) -> float:
    from scipy.optimize import isotonic_regression

    _, size, events = distinct(bundle)
    curve = isotonic_regression(events / size, weights=size)
    rates = curve.x[curve.blocks[:-1]]
    return float(curve.weights @ (rates * (1 - rates)) / bundle.n)
