"""How often each fit test rejects at the 5% level: python benchmarks/fit_tests.py [SAMPLES]

Each sample has 1,000 subjects and is fitted as y ~ x + z. Under a true model the share is the
test's size, and otherwise its power. A withheld p-value counts as no rejection.
"""

import sys

import numpy as np
import pandas as pd

import fitindex as fi

UNGROUPED = ["hosmer_lemeshow", "hosmer_lemeshow_large", "le_cessie", "osius_rojek", "stukel"]
BY_PATTERN = ["pearson", "deviance_gof", "se"]
TRUTHS = {
    "True, no effects": lambda x, z: 0 * x,
    "True, weak": lambda x, z: 0.15 * x + 0.15 * z,
    "True, strong": lambda x, z: 1.5 * x + z,
    "True, very strong": lambda x, z: 3 * x + 2 * z,
    "True, 6% events": lambda x, z: -3 + 0.6 * x + 0.4 * z,
    "Missing square": lambda x, z: -0.5 + x + 0.5 * z + 0.25 * x**2,
    "Missing interaction": lambda x, z: -0.5 + x + 0.5 * z + 0.4 * x * z,
}
PREDICTORS = {
    "normal": lambda rng: rng.normal(size=(2, 1000)),
    "three levels": lambda rng: rng.integers(-1, 2, (2, 1000)),
}


def rejections(truth, predictors, samples):
    evaluator, rng, rows = (
        fi.Evaluator(indices=UNGROUPED + BY_PATTERN),
        np.random.default_rng(1),
        [],
    )
    for _ in range(samples):
        x, z = predictors(rng)
        data = {"y": rng.logistic(size=1000) < truth(x, z), "x": x, "z": z}
        results = evaluator.evaluate(fi.bundles({"m": "y ~ x + z"}, data)["m"])
        rows.append({key: result.p_value for key, result in results.items()})
    p_values = pd.DataFrame(rows)
    shares = (p_values < 0.05).mean().map("{:.1%}".format)
    return shares.where(p_values.notna().mean() > 0.01, "withheld")


if __name__ == "__main__":
    samples = int(sys.argv[1]) if sys.argv[1:] else 4000
    for name, predictors in PREDICTORS.items():
        table = pd.DataFrame({t: rejections(f, predictors, samples) for t, f in TRUTHS.items()})
        print(f"\nPredictors: {name}\n\n{table.to_markdown()}", flush=True)
