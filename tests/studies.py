"""Seeded studies with a few options each, and everything that fitindex says of one."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.model_selection import PredefinedSplit

import fitindex as fi

OPTIONS = [
    *("cluster", "strata", "sampling", "weights", "time", "imputation", "where", "by", "classes"),
    *("test", "samples", "fold", "validate", "optimism", "bootstrap"),
    *("calibrated", "cutoff", "impute", "gaps"),
]
"""The options that are drawn at random. A study has "prevalence" only if it is required."""
SCHEMES = {"fold", "validate", "optimism", "bootstrap"}
VALIDATING = {"fold", "validate", "optimism"}
EXCLUSIVE = [
    # Each of these pairs is refused by name, or cannot be written in one call.
    *({first, second} for first in SCHEMES for second in SCHEMES if first < second),
    *({first, second} for first in VALIDATING for second in ("test", "samples", "imputation")),
    *({"classes", other} for other in ("time", "cutoff")),
    *({"prevalence", other} for other in ("sampling", "time", "classes", "samples", "cluster")),
    {"weights", "sampling"},
    {"test", "samples"},
]
TABLES = fi.Registry().keys("table")
TABLE_OPTIONS = {"slices": {"columns": ["x", "arm"]}}
"""By default the search is of every column that has no role, which a restatement may change."""
HORIZON, N_CLUSTERS, N_FOLDS = 5.0, 24, 4


def draw_options(rng, required=(), excluded=()):
    """One to four options that go together, among which are those `required`."""
    options, size = set(required), max(rng.integers(1, 5), len(required))
    for option in rng.permutation(OPTIONS).tolist():
        clashes = option in excluded or any(pair <= options | {option} for pair in EXCLUSIVE)
        if len(options) < size and not clashes:
            options.add(option)
    return frozenset(options)


def draw_rows(rng, options, n_rows=168):
    """A table with a column for every option. Numbers have few digits, as typed ones do."""
    site = rng.permutation(n_rows) % N_CLUSTERS
    x, z = rng.normal(size=(2, n_rows)).round(2)
    line = x + 0.6 * z - 0.3 + 0.4 * rng.normal(size=N_CLUSTERS)[site]
    latent = line + rng.logistic(size=n_rows)
    rows = pd.DataFrame({"x": x, "z": z, "site": site, "stratum": site % 3, "fold": site % N_FOLDS})
    rows["y"] = np.digitize(latent, [-1, 0.7] if "classes" in options else [0])
    rows["arm"], rows["g"] = rng.choice(["u", "v"], n_rows), rng.choice(["g1", "g2"], n_rows)
    rows["kept"] = (rng.random(n_rows) < 0.8) * 1
    rows["count"], rows["w"] = rng.integers(1, 3, n_rows), rng.uniform(1, 3, n_rows).round(1)
    rows["grade"] = np.digitize(x, [-0.5, 0.5])
    rows["p"] = expit(0.8 * x - 0.3).round(2).clip(0.02, 0.98)
    rows["q"] = expit(0.5 * x + 0.9 * z).round(3)
    for name, logits in (("p", 0.8 * x), ("q", 0.5 * x + 0.9 * z)):
        rows[[f"{name}{k}" for k in range(3)]] = softmax(np.outer(logits, [-1, 0, 1]), axis=1)
    if "time" in options:
        event = np.where(rows.y == 1, rng.uniform(0, HORIZON, n_rows), 99)
        leaves = rng.uniform(0, 4 * HORIZON, n_rows)
        rows["t"], rows["y"] = np.minimum(event, leaves).round(1), (event <= leaves) * 1
    if options & {"impute", "gaps"}:
        rows.loc[rng.random(n_rows) < 0.08, "z"] = np.nan
    if "imputation" not in options:
        return rows
    absent = rng.random(n_rows) < 0.2
    draws = [rows.x.mask(absent, rng.normal(size=n_rows).round(2)) for _ in range(3)]
    copies = [rows.assign(x=values, m=number) for number, values in enumerate(draws, 1)]
    return pd.concat(copies, ignore_index=True)


@dataclass(frozen=True)
class Study:
    """One call. `tests` holds the test samples by name, or one test set under None."""

    options: frozenset
    models: dict
    data: pd.DataFrame
    tests: dict
    arguments: dict = field(default_factory=dict)

    def with_rows(self, change, **arguments):
        """The same call, with every table changed and with more arguments."""
        tests = {name: change(rows) for name, rows in self.tests.items()}
        return replace(self, data=change(self.data), tests=tests).given(**arguments)

    def given(self, **arguments):
        return replace(self, arguments=self.arguments | arguments)

    def run(self):
        arguments = {"indices": "all", "on_error": "raise", **self.arguments}
        arguments = {name: value for name, value in arguments.items() if value is not None}
        if "optimism" in self.options:
            scheme = {"method": "optimism", "replicates": 6}
        elif "validate" in self.options:
            scheme = {"cv": PredefinedSplit(self.data["fold"])}
        else:
            test = self.tests.get(None, self.tests or None)
            result = fi.compare(self.models, self.data, test=test, **arguments)
            return (
                result.bootstrap(12, seed=1, workers=1) if "bootstrap" in self.options else result
            )
        return fi.validate(self.models, self.data, seed=1, workers=1, **scheme, **arguments)


def draw_study(rng, options, *, fitted=True):
    """Two formulas and a column of predictions or, unless `fitted`, two such columns."""
    many = "classes" in options
    columns = {
        name: fi.Predictions([f"{name}{k}" for k in range(3)], classes=range(3)) if many else name
        for name in "pq"
    }
    settings = {"family": "multinomial" if many else "binomial"}
    impute = "median" if "impute" in options else None
    models = {
        "small": fi.Formula("y ~ x", **settings),
        "large": fi.Formula("y ~ x + z + arm", impute=impute, **settings),
    }
    if not fitted:
        models = columns
    elif options & {"test", "samples", "fold"}:
        models = {"given": columns["p"], "large": models["large"]}
    if "calibrated" in options:
        method = "temperature" if many else "logistic"
        models["calibrated"] = fi.Calibrated(columns["q"], method)
    by_option = {
        "cluster": {"cluster": "site"},
        "strata": {"strata": "stratum"},
        "sampling": {"sampling_weights": "w"},
        "prevalence": {"prevalence": 0.1},
        "weights": {"weights": "count"},
        "time": {"time": "t", "horizon": HORIZON},
        "imputation": {"imputation": "m"},
        "where": {"where": "kept == 1"},
        "by": {"by": "g"},
        "fold": {"fold": "fold"},
        "cutoff": {"cutoff": fi.Cutoff("youden")},
    }
    arguments = {"y": "y"}
    for option in sorted(options):
        arguments |= by_option.get(option, {})
    names = ["a", "b"] if "samples" in options else [None] if "test" in options else []
    data = draw_rows(rng, options)
    return Study(
        options, models, data, {name: draw_rows(rng, options) for name in names}, arguments
    )


def everything(result):
    """The matrix, the pairs and every registered table. A table that is refused gives its note."""
    parts = {"matrix": result.to_frame(), "pairs": result.pairs}
    for key in TABLES:
        try:
            parts[key] = result.table(key, **TABLE_OPTIONS.get(key, {}))
        except fi.Undefined as refusal:
            parts[key] = refusal.note
    return parts
