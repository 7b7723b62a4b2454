"""How often 95% bootstrap intervals cover the truth: python benchmarks/intervals.py [SAMPLES]

Each sample has 1,000 subjects and 1,000 replicates. The truth comes from 4 million subjects. On
training rows it is the value of the best-fitting coefficients in that population.
"""

import sys

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

import fitindex as fi

KEYS = ["auc", "brier", "entropy"]
SETTINGS = {"New data": {"a": "pa", "b": "pb"}, "Training rows": {"a": "y ~ x", "b": "y ~ x + z"}}


def compare(models, n, seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    data = {"y": rng.logistic(size=n) < x + 0.6 * z - 0.7, "x": x, "z": z}
    data |= {"pa": special.expit(1.1 * x - 0.5), "pb": special.expit(0.9 * x + 0.7 * z - 0.8)}
    return fi.compare(models, data, y="y", indices=KEYS)


def covered(models, truth, seed):
    result = compare(models, 1000, seed).bootstrap(1000, seed=seed, workers=1)
    intervals = {key: result[key, "b"] for key in KEYS}
    intervals["auc difference"] = result.pairs.set_index("test").loc["auc"]
    return {key: found.lower <= truth[key] <= found.upper for key, found in intervals.items()}


if __name__ == "__main__":
    samples, table = int(sys.argv[1]) if sys.argv[1:] else 1000, {}
    for name, models in SETTINGS.items():
        whole = compare(models, 4_000_000, 0).matrix
        truth = {**whole["b"], "auc difference": whole["b"]["auc"] - whole["a"]["auc"]}
        rows = Parallel(-1)(delayed(covered)(models, truth, s) for s in range(1, samples + 1))
        table[name] = pd.DataFrame(rows).mean().map("{:.1%}".format)
    print(pd.DataFrame(table).T.to_markdown())
