"""Harrell's bootstrap correction of a calibration curve for optimism, as in `rms::calibrate`."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.plots.calibration.calibration_curve import plan_curve

_NO_CURVE = fi.Note(
    "undefined_draws", "The events or the distinct predictions are too few for a curve."
)


class _Plan(NamedTuple):
    """What a model's curve in one subgroup keeps in every resample."""

    group: Hashable
    model: str
    n_knots: int
    grid: tuple[float, ...]
    """The logits of the predicted risks at which the curve is read."""


@dataclass(frozen=True)
class _ObservedRisks:
    """A function that smooths a bundle's outcomes afresh, and reads the curve at fixed risks.

    Those of a figure's panels are equal, so the models are refitted once for all of them.
    """

    plans: tuple[_Plan, ...]

    def __call__(self, bundle: fi.Bundle) -> Array:
        for plan in self.plans:
            if (plan.group, plan.model) != (bundle.group, bundle.model):
                continue
            if curve := plan_curve(bundle, plan.n_knots):
                logits, _ = curve.at(np.array(plan.grid)).fit(bundle)
                return special.expit(logits)
        raise fi.Undefined(_NO_CURVE)


def optimism_of_curves(panel: fi.Panel) -> dict[str, Array]:
    """Return by model the optimism of the observed risk, at each point of the apparent curve."""
    plans = panel.apparent().everywhere(_plan_of)
    return panel.optimism(_ObservedRisks(tuple(filter(None, plans))))


def _plan_of(bundle: fi.Bundle) -> _Plan | None:
    curve = plan_curve(bundle)
    if curve is None:
        return None
    return _Plan(bundle.group, bundle.model, len(curve.knots), tuple(curve.grid))
