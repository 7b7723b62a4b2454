"""Likelihood ratios, the specificity at a sensitivity, and the scaled Brier score, on new rows.

The marker is normal with a variance of 1 in each class, so the true values have formulas.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import fitindex as fi
from scenarios import Scenario, Truth, cells

SHIFT = 1.5
"""How far the events' marker lies above that of the others. The AUC is 0.86."""
TARGET = 0.9
INDICES = ["lr_positive", "lr_negative", "specificity_at", "scaled_brier"]


class Case(NamedTuple):
    events: int
    n: int
    specificity: float
    clusters: int = 0
    weighted: bool = False
    resamples: int = 0


CASES = {
    "250-of-1000": Case(250, 1000, 0.8),
    "30-of-120": Case(30, 120, 0.8),
    "10-of-250": Case(10, 250, 0.8),
    "specificity-0.99": Case(50, 250, 0.99),
    "100-clusters": Case(250, 1000, 0.8, clusters=100),
    "15-clusters": Case(75, 300, 0.8, clusters=15),
    "50-clusters-10-of-250": Case(10, 250, 0.8, clusters=50),
    "50-clusters-specificity-0.99": Case(50, 250, 0.99, clusters=50),
    "weights": Case(100, 400, 0.8, weighted=True),
    "bootstrap-specificity-0.99": Case(50, 250, 0.99, resamples=100),
}


def risk(case, marker):
    return special.expit(special.logit(case.events / case.n) + SHIFT * (marker - SHIFT / 2))


def draw(case, rng):
    """With clusters, 30% of the variance of the marker and of the latent outcome lies between."""
    cluster = rng.integers(0, case.clusters, case.n) if case.clusters else np.arange(case.n)
    shared, individual = rng.normal(size=(2, 2, case.n))
    noise, chance = 0.3**0.5 * shared[:, cluster] + 0.7**0.5 * individual
    y = special.ndtr(chance) < case.events / case.n
    data = pd.DataFrame({"y": y, "p": risk(case, noise + SHIFT * y), "cluster": cluster})
    design = {"cluster": "cluster"} if case.clusters else {}
    if case.weighted:
        design["sampling_weights"] = rng.choice([1.0, 2.0, 4.0], case.n)
    cutoff = float(risk(case, special.ndtri(case.specificity)))
    result = fi.compare("p", data, y="y", indices=INDICES, cutoff=cutoff, **design)
    if case.resamples:
        result = result.bootstrap(case.resamples, seed=int(rng.integers(10**9)), workers=1)
    return cells(result)


def truth(case):
    sensitivity = special.ndtr(SHIFT - special.ndtri(case.specificity))
    # For true risks, the scaled Brier score is the difference between the classes' mean risks.
    risk_of_events = stats.norm(SHIFT).expect(partial(risk, case))
    risk_of_others = stats.norm(0).expect(partial(risk, case))
    values = {
        "lr_positive": sensitivity / (1 - case.specificity),
        "lr_negative": (1 - sensitivity) / case.specificity,
        "specificity_at": special.ndtr(SHIFT - special.ndtri(TARGET)),
        "scaled_brier": risk_of_events - risk_of_others,
    }
    return Truth({("index", key, "p"): value for key, value in values.items()}, set())


def scenarios():
    for name, case in CASES.items():
        runs = 300 if case.resamples else 1000
        yield Scenario(f"diagnostic/{name}", runs, partial(draw, case), partial(truth, case))
