"""The verdict with subgroups: python benchmarks/subgroup_verdict.py [alarms] [speed] [SAMPLES]

`alarms` counts how often the warning `weak_subgroup` is raised, on true models and planted faults.
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import fitindex as fi
from timing import best_of, predictions, seconds

SETTINGS = {
    "3 subgroups of 2,000": {"groups": 3, "size": 2000},
    "3 subgroups of 60": {"groups": 3, "size": 60},
    "10 subgroups of 200": {"groups": 10, "size": 200},
    "40 centres of 50": {"groups": 40, "size": 50},
    "20 subgroups of 400, 2% events": {"groups": 20, "size": 400, "intercept": -4.5},
    "4 subgroups of 500, in 30 clusters": {"groups": 4, "size": 500, "clusters": 30},
    "4 subgroups of 500, weights from 1 to 20": {"groups": 4, "size": 500, "weighted": True},
}
FAULTS = {
    "None": lambda eta, noise: eta,
    "Odds halved": lambda eta, noise: eta - np.log(2),
    "Slope of 0.5": lambda eta, noise: 2 * eta - eta.mean(),
    "No ranking": lambda eta, noise: noise,
}


def alarm(seed, fault, groups, size, intercept=-1.0, clusters=0, weighted=False):
    """The fault is in the first subgroup. With clusters, the risks are the marginal ones."""
    rng, n = np.random.default_rng(seed), groups * size
    eta, group = intercept + 1.2 * rng.normal(size=n), np.arange(n) // size
    cluster, chance = rng.integers(clusters or n, size=n), rng.random(n)
    if clusters:  # A third of a cluster's subjects share their luck.
        chance = np.where(rng.random(n) < 1 / 3, rng.random(clusters)[cluster], chance)
    said = np.where(group == 0, FAULTS[fault](eta, rng.permutation(eta)), eta)
    data = pd.DataFrame({"y": chance < expit(eta), "p": expit(said), "g": group, "c": cluster})
    design = {"cluster": "c"} if clusters else {}
    design |= {"sampling_weights": 20 ** rng.random(n)} if weighted else {}
    result = fi.compare("p", data, y="y", by="g", indices="n", **design)
    return "weak_subgroup" in set(result.checks.query("status == 'flagged'")["check"])


def alarms(samples):
    print(f"| Fault in one subgroup | {' | '.join(FAULTS)} |\n|---|{'--:|' * len(FAULTS)}")
    for name, setting in SETTINGS.items():
        counts = [samples if fault == "None" else samples // 5 for fault in FAULTS]
        rates = [
            np.mean([alarm(seed, fault, **setting) for seed in range(count)])
            for fault, count in zip(FAULTS, counts, strict=True)
        ]
        print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


def speed(_):
    y, models = predictions(1_000_000, 2)
    data = pd.DataFrame(models).assign(y=y, g=np.random.default_rng(1).integers(1000, size=len(y)))
    for names in (["m0"], ["m0", "m1"]):
        (time,) = best_of(lambda names=names: str(fi.compare(names, data, y="y", by="g")), rounds=2)
        print(f"The printed report, 1,000,000 rows in 1,000 subgroups, {names}: {seconds(time)}")


if __name__ == "__main__":
    parts = [own for own in (alarms, speed) if own.__name__ in sys.argv[1:]]
    for part in parts or (alarms, speed):
        part(next((int(word) for word in sys.argv[1:] if word.isdigit()), 500))
