"""Case-control samples at a stated prevalence, with the true risks and with a fitted formula.

The marker is normal with a variance of 1 in each class, so the log odds are linear in it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import fitindex as fi
from scenarios import Scenario, Truth, cells

SHIFT = 1.5
"""How far the cases' marker lies above that of the controls."""


class Case(NamedTuple):
    cases: int
    controls: int
    prevalence: float
    specificity: float

    @property
    def intercept(self):
        return special.logit(self.prevalence) - SHIFT**2 / 2

    def risk(self, marker):
        return special.expit(self.intercept + SHIFT * marker)

    @property
    def cutoff(self):
        return float(self.risk(special.ndtri(self.specificity)))


CASES = {
    "200-and-400": Case(200, 400, 0.05, 0.8),
    "30-and-60": Case(30, 60, 0.05, 0.8),
    "prevalence-0.001": Case(100, 200, 0.001, 0.8),
    "specificity-0.98": Case(100, 200, 0.05, 0.98),
}


def draw(case, rng):
    y = np.repeat([1, 0], [case.cases, case.controls])
    marker = rng.normal(SHIFT * y)
    data = pd.DataFrame({"y": y, "x": marker, "p": case.risk(marker)})
    indices = [key for kind, key, _ in truth(case).values if kind == "index"]
    call = {"y": "y", "prevalence": case.prevalence}
    yield from cells(fi.compare("p", data, indices=indices, cutoff=case.cutoff, **call))
    yield from cells(fi.compare({"m": "y ~ x"}, data, indices=["aic"], **call))


def truth(case):
    sensitivity = special.ndtr(SHIFT - special.ndtri(case.specificity))
    true_positives = case.prevalence * sensitivity
    false_positives = (1 - case.prevalence) * (1 - case.specificity)
    flagged = true_positives + false_positives
    values = {
        "ppv": true_positives / flagged,
        "npv": (1 - case.prevalence) * case.specificity / (1 - flagged),
        "net_benefit": true_positives - false_positives * case.cutoff / (1 - case.cutoff),
        "oe_ratio": 1.0,
        "calibration_slope": 1.0,
    }
    values = {("index", key, "p"): value for key, value in values.items()}
    values["coefficient", "Intercept", "m"] = case.intercept
    values["coefficient", "x", "m"] = SHIFT
    return Truth(values, set())


def scenarios():
    for name, case in CASES.items():
        yield Scenario(f"case-control/{name}", 500, partial(draw, case), partial(truth, case))
