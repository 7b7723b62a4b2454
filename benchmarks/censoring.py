"""Censored outcomes: python benchmarks/censoring.py [coverage] [size] [alarms] [speed] [SAMPLES]

`speed` needs R with riskRegression.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fitindex as fi
from timing import HEADER, best_of, report

INDICES = ["auc", "brier", "oe_ratio", "calibration_slope"]
SETTINGS = {
    "1,000 subjects": {"n": 1000},
    "200 subjects": {"n": 200},
    "1,000, with a competing event": {"n": 1000, "competing": 0.3},
    "1,000, with 5% events": {"n": 1000, "rate": 0.035},
    "1,000, in tenths of the horizon": {"n": 1000, "steps": 10},
    "1,000, in 40 clusters": {"n": 1000, "clusters": 40},
    "1,000, censored 35% faster for an SD of risk": {"n": 1000, "related": 0.3},
    "1,000, censored 82% faster for an SD of risk": {"n": 1000, "related": 0.6},
    "1,000, censored 45% slower for an SD of risk": {"n": 1000, "related": -0.6},
    "200, censored 82% faster for an SD of risk": {"n": 200, "related": 0.6},
    "1,000, 82% faster, in tenths of the horizon": {"n": 1000, "related": 0.6, "steps": 10},
    "1,000, 82% faster, in 40 clusters": {"n": 1000, "related": 0.6, "clusters": 40},
}
SCORE = """
suppressMessages({library(riskRegression); library(survival); library(prodlim)})
d <- read.csv(commandArgs(TRUE)[1])
censoring <- as.formula(paste("Hist(time, status) ~", commandArgs(TRUE)[2]))
work <- function() Score(list(a = d$a, b = d$b), censoring, d, times = 1, cens.model = "cox")
cat(min(replicate(2, system.time(work())[["elapsed"]])))
"""


def sample(seed, n, rate=0.35, competing=0.0, steps=0, clusters=0, related=0.0):
    """About 40% are censored before the horizon, which is 1. `y` is the outcome had none been."""
    rng = np.random.default_rng(seed)
    x, site = rng.normal(size=n), rng.integers(clusters or n, size=n)
    frailty = rng.normal(0, 0.5, clusters)[site] if clusters else 0
    event = rng.exponential(size=n) / (rate * np.exp(0.8 * x + frailty))
    other = rng.exponential(size=n) / (competing or 1e-9)
    end = rng.exponential(size=n) / (0.55 + 0.4 * rate + 0.5 * competing) / np.exp(related * x)
    if steps:
        event, other, end = (np.ceil(own * steps) / steps for own in (event, other, end))
    first = np.minimum(event, other)
    status = np.where(end < first, 0, np.where(event <= other, 1, 2))
    a, b = (-np.expm1(-rate * np.exp(0.8 * own)) for own in (x, x + rng.normal(0, 0.5, n)))
    columns = {
        "time": np.minimum(first, end),
        "status": status,
        "a": a,
        "b": b,
        "x": x,
        "site": site,
    }
    return pd.DataFrame(columns | {"y": (event <= other) & (event <= 1)})


def numbers(result):
    frame = pd.concat(
        [result.to_frame().query("model == 'a'"), result.pairs.query("test == 'delong'")]
    )
    return frame[["value", "lower", "upper"]].to_numpy()


def coverage(samples):
    print("| Bias and coverage | Censored | AUC | Brier | Slope | O/E | Difference in AUC |")
    for name, setting in SETTINGS.items():
        design = {"cluster": "site"} if "clusters" in setting else {}
        large = {
            key: own * 2000 if key in ("n", "clusters") else own for key, own in setting.items()
        }
        large["n"] = max(large["n"], 2_000_000)
        truth = numbers(fi.compare(["a", "b"], sample(10**6, **large), y="y", indices=INDICES))[
            :, 0
        ]
        data = [sample(seed, **setting) for seed in range(samples)]
        ask = {"y": "status", "time": "time", "horizon": 1, "indices": INDICES, **design}
        value, lower, upper = np.array([numbers(fi.compare(["a", "b"], d, **ask)) for d in data]).T
        bias, truth = np.nanmean(value, axis=1) - truth, truth[:, None]
        covered = ((lower <= truth) & (truth <= upper)).mean(axis=1)
        lost = np.mean([((own.status == 0) & (own.time < 1)).mean() for own in data])
        cells = (f"{b:+z.3f}, {c:.0%}" for b, c in zip(bias, covered, strict=True))
        print(f"| {name} | {lost:.0%} | {' | '.join(cells)} |", flush=True)


def null_predictor(seed, n, hazard_ratio, follow_up):
    """`z` has no effect on the outcome, but changes how long its subjects are followed."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    z = rng.normal(size=n) if follow_up == "a number" else rng.integers(2, size=n)
    event = rng.exponential(size=n) / (0.35 * np.exp(0.8 * x))
    if follow_up == "a centre that closes":  # These hazards are not proportional.
        end = rng.uniform(0, 4 / hazard_ratio**z)
    else:
        end = rng.exponential(size=n) / (0.35 * hazard_ratio**z)
    return pd.DataFrame({"x": x, "z": z, "time": np.minimum(event, end), "status": event <= end})


def size(samples):
    print("| Follow-up differs by | Subjects | Hazard ratio | Default | With `by` | Kaplan-Meier |")
    for follow_up, n, hazard_ratio in [
        ("a centre", 1500, 1.0),
        ("a centre", 1500, 1.3),
        ("a centre", 1500, 3.0),
        ("a centre", 300, 3.0),
        ("a centre that closes", 1500, 3.0),
        ("a number", 1500, 1.5),
    ]:
        data = [null_predictor(seed, n, hazard_ratio, follow_up) for seed in range(samples)]
        rates = []
        for options in ({}, {"by": "z"}, {"censoring": []}):
            if follow_up == "a number" and "by" in options:
                rates.append("")
                continue
            ask = {"time": "time", "horizon": 1, "indices": "n", **options}
            fits = (fi.compare("status ~ x + z", rows, **ask).coefficients for rows in data)
            rates.append(f"{np.mean([fit.p_value.iloc[-1] < 0.05 for fit in fits]):.1%}")
        print(f"| {follow_up} | {n:,} | {hazard_ratio} | {' | '.join(rates)} |", flush=True)


def alarms(samples):
    for censoring in (None, []):
        for related in (0, 0.3, 0.6):
            ask = {"y": "status", "time": "time", "horizon": 1, "censoring": censoring}
            data = (sample(seed, 1000, related=related) for seed in range(samples))
            codes = (fi.compare("a", rows, indices="n", **ask).checks["code"] for rows in data)
            rate = np.mean(
                [run_codes.str.contains("informative_censoring").any() for run_codes in codes]
            )
            print(f"censoring={censoring}, log hazard ratio {related} an SD: warned in {rate:.1%}")


def speed(_):
    print(HEADER)
    for model, n, terms in [("Kaplan-Meier", 100_000, []), ("Cox", 5_000, ["x"])]:
        data = sample(0, n, related=0.3 * len(terms))
        with tempfile.TemporaryDirectory() as folder:
            data.to_csv(path := Path(folder, "a.csv"), index=False)
            command = ["Rscript", "-e", SCORE, path, "+".join(terms) or "1"]
            theirs = float(subprocess.check_output(command))
        ask = {"y": "status", "time": "time", "horizon": 1, "censoring": terms}
        for work, indices in {"AUC and Brier": ["auc", "brier"], "default indices": None}.items():
            compare = partial(fi.compare, ["a", "b"], data, indices=indices, **ask)
            (ours,) = best_of(lambda compare=compare: str(compare()))
            report(f"{n:,} censored, {model}, {work}", "riskRegression's `Score`", ours, theirs)


if __name__ == "__main__":
    all_parts = (coverage, size, alarms, speed)
    for part in [part for part in all_parts if part.__name__ in sys.argv[1:]] or all_parts:
        part(next((int(word) for word in sys.argv[1:] if word.isdigit()), 500))
