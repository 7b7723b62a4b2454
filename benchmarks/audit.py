"""The bias of values, the coverage and width of intervals, and the size and power of tests.

    python benchmarks/audit.py [PATTERN ...] [--runs N] [--workers 1] [--save FILE.csv] [--list]

A pattern chooses scenarios by name, as in "new/*" or "*/10-of-*". Each scenario is run on seeded
samples, as many as it declares unless --runs is given. Rates are taken over the runs where the
interval or p-value is given. The script prints a summary for each family of scenarios, and then
every rate that is past its mark. It exits with 1 if one is past it by two standard errors.

To add scenarios, write a module in scenarios/ with a function `scenarios()`, and list it below.
"""

import argparse
import fnmatch
import sys
import zlib
from collections import defaultdict

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from scenarios import (
    case_control,
    classifiers,
    contrasts,
    diagnostic,
    held_out,
    independent,
    resampled,
    smooth,
    validated,
    varied,
)

MODULES = (
    varied,
    validated,
    held_out,
    independent,
    resampled,
    smooth,
    classifiers,
    diagnostic,
    contrasts,
    case_control,
)
SCENARIOS = [scenario for module in MODULES for scenario in module.scenarios()]

ALPHA, LEAST_COVERAGE, LARGEST_SIZE = 0.05, 0.85, 0.12
LARGEST_BIAS = 0.5
"""Bias is measured in standard deviations of the error."""
FEWEST_RUNS = 30
"""A quantity given in fewer runs than this counts as withheld."""
COLUMNS = ["scenario", "quantity", "of", "kind", "runs", "given", "rate", "width"]


def audit(scenario, runs):
    """A row for each interval and test: how often it was given, and covered or rejected.

    A scenario may add each value to its cells. Its row of bias has the mean error as its `rate`,
    and the standard deviation of the error as its `width`.
    """
    truth = scenario.truth()
    outcomes = defaultdict(list)
    rng = np.random.default_rng(zlib.crc32(scenario.name.encode()))
    for _ in range(runs):
        for key, lower, upper, p, *value in scenario.draw(rng):
            if value and np.isfinite(value[0]) and key in truth.values:
                outcomes[key, "bias"].append((value[0] - truth.values[key], np.nan))
            test = ("index", *key[1:]) if key[0] == "remedy" else key
            if lower == lower and key in truth.values:
                outcomes[key, "coverage"].append(
                    (lower <= truth.values[key] <= upper, upper - lower)
                )
            if p == p and (test in truth.nulls or test in truth.effects):
                outcomes[key, "size" if test in truth.nulls else "power"].append(
                    (p < ALPHA, np.nan)
                )
    rows = []
    for (key, kind), by_run in outcomes.items():
        subject = " / ".join(key[1:] if key[0] == "coefficient" else key[2:])
        hits, widths = np.array(by_run).T
        width = hits.std() if kind == "bias" else np.median(widths)
        figures = runs, len(by_run), hits.mean(), width
        rows.append((scenario.name, quantity(key), subject, kind, *figures))
    return rows


def quantity(key):
    names = {"pair": f"paired {key[1]}", "remedy": f"{key[1]}, or its remedy"}
    return "coefficient" if key[0] == "coefficient" else names.get(key[0], key[1])


def summary(table):
    """For each family and quantity, the median and the worst over its scenarios and models."""
    table = table.assign(family=table["scenario"].str.split("/").str[0])
    table = table.assign(bias=abs(table["rate"] / table["width"]))
    of = {
        kind: table[table["kind"] == kind].groupby(["family", "quantity"])
        for kind in ("bias", "coverage", "size", "power")
    }
    columns = {
        "bias": of["bias"]["bias"].median().map("{:.2f}".format),
        "largest": of["bias"]["bias"].max().map("{:.2f}".format),
        "coverage": of["coverage"]["rate"].median().map("{:.1%}".format),
        "lowest": of["coverage"]["rate"].min().map("{:.1%}".format),
        "width": of["coverage"]["width"].median().map("{:.3f}".format),
        "size": of["size"]["rate"].median().map("{:.1%}".format),
        "highest": of["size"]["rate"].max().map("{:.1%}".format),
        "power": of["power"]["rate"].median().map("{:.1%}".format),
    }
    return pd.DataFrame(columns).astype(object).fillna("").sort_index().reset_index()


def past_the_mark(table):
    """`excess` is in standard errors of a rate that lies on the mark. Noma's is not ours."""
    table = table[(table["kind"] != "power") & ~table["quantity"].str.contains("Noma")]
    covers = table["kind"] == "coverage"
    errors = table["rate"].where(~covers, 1 - table["rate"])
    most = np.where(covers, 1 - LEAST_COVERAGE, LARGEST_SIZE)
    excess = (errors - most) / np.sqrt(most * (1 - most) / table["given"])
    excess_bias = (abs(table["rate"] / table["width"]) - LARGEST_BIAS) * np.sqrt(table["given"])
    excess = excess.where(table["kind"] != "bias", excess_bias)
    return table.assign(excess=excess)[excess > 1e-9].sort_values("excess", ascending=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--runs", type=int)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--save", help="write every rate to this CSV file, as it is found")
    parser.add_argument("--list", action="store_true", help="print the scenarios and their runs")
    given = parser.parse_args()
    chosen = [s for s in SCENARIOS if any(fnmatch.fnmatch(s.name, p) for p in given.patterns)]
    if given.list or not chosen:
        print("\n".join(f"{s.name} {s.runs}" for s in chosen or SCENARIOS))
        return int(not chosen)
    rows, work = [], (delayed(audit)(s, given.runs or s.runs) for s in chosen)
    for done in Parallel(given.workers, return_as="generator")(work):
        table = pd.DataFrame(rows := rows + done, columns=COLUMNS)
        if given.save:
            table.to_csv(given.save, index=False)
    table = table[table["given"] >= FEWEST_RUNS]
    missed = past_the_mark(table)
    print(summary(table).to_markdown(index=False))
    marks = f"size over {LARGEST_SIZE:.0%}, or bias over {LARGEST_BIAS} standard deviations"
    print(f"\nCoverage under {LEAST_COVERAGE:.0%}, {marks}\n")
    print(missed.round(3).to_markdown(index=False))
    return int((missed["excess"] > 2).any())


if __name__ == "__main__":
    sys.exit(main())
