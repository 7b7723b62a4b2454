"""The table `contrasts`, through a curve and an interaction: on independent rows, and in clusters.

The true log odds are -0.5 + 0.5 x + 0.2 x^2 + 0.5 x g, so g has no effect where x is 0.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import fitindex as fi
from scenarios import Scenario, Truth

CONTRASTS = {
    "x: 1 vs -1 at g = 0": ({"term": "x", "values": [-1, 1], "at": {"g": 0}}, 1.0),
    "x: 1 vs 0 at g = 1": ({"term": "x", "values": [0, 1], "at": {"g": 1}}, 1.2),
    "g at x = 0": ({"term": "g", "at": {"x": 0}}, 0.0),
}
"""The options of each contrast, and its true log odds ratio."""


def draw(n, clusters, rng):
    """Clusters share 30% of the variance of x, g and chance. The marginal model stays true."""
    cluster = rng.integers(clusters, size=n) if clusters else np.arange(n)
    shared, individual = rng.normal(size=(2, 3, n))
    x, latent_g, chance = 0.3**0.5 * shared[:, cluster] + 0.7**0.5 * individual
    g = (latent_g > 0) * 1
    risk = special.expit(-0.5 + 0.5 * x + 0.2 * x**2 + 0.5 * x * g)
    data = pd.DataFrame({"y": (special.ndtr(chance) < risk) * 1, "x": x, "g": g, "site": cluster})
    design = {"cluster": "site"} if clusters else {}
    result = fi.compare("y ~ x * g + I(x**2)", data, indices="n", **design)
    for name, (options, _) in CONTRASTS.items():
        (row,) = result.table("contrasts", **options).itertuples()
        yield ("index", "contrast", name), np.log(row.lower), np.log(row.upper), row.p_value


def truth():
    values = {("index", "contrast", name): value for name, (_, value) in CONTRASTS.items()}
    nulls = {key for key, value in values.items() if value == 0}
    return Truth(values, nulls, set(values) - nulls)


def scenarios():
    sizes = {
        "500-rows": (500, 0),
        "80-rows": (80, 0),
        "40-clusters": (800, 40),
        "12-clusters": (360, 12),
    }
    for name, (n, clusters) in sizes.items():
        yield Scenario(f"contrasts/{name}", 400, partial(draw, n, clusters), truth)
