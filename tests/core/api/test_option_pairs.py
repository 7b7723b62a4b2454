"""Every pair of options gives the right numbers, or is refused by name.

The right numbers come from scikit-learn and statsmodels, on a row for each subject. An option that
only changes how the data is laid out must also leave every interval and test as it was.
"""

from functools import cache
from itertools import combinations

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline

import fitindex as fi
from support import NUMBERS

KINDS = ["formula", "statsmodels", "estimator", "equation", "points", "logits"]
LAYOUTS = ["weights", "trials", "words", "dask", "command"]
SAME_TABLE = {"words", "dask", "command"}
SHARED = ["cluster", "strata", "sampling", "imputation", "cutoff", "classes", "missing", *LAYOUTS]
COMPARE = [*SHARED, *KINDS, "test", "samples", "by", "each", "bootstrap"]
VALIDATE = [*SHARED, "estimator", "statsmodels", "equation", "optimism"]
INDICES = ["n", "log_loss", "brier", "auc", "accuracy"]

# These cannot be written down together.
MEANINGLESS = [
    *({"classes", other} for other in ("trials", "equation", "points", "logits")),
    *({"command", other} for other in ("statsmodels", "estimator", "dask")),
    {"test", "samples"},
    *({"words", other} for other in ("trials", "statsmodels")),
]
REFUSED = {
    ("weights", "sampling"): "weights= or sampling_weights=",
    ("classes", "cutoff"): "cutoff",
    **{("dask", name): name for name in ("cluster", "strata", "imputation", "test", "by", "each")},
    **{("dask", name): "On Dask, a model must be given as the names" for name in KINDS[:4]},
    ("dask", "samples"): "test",
}


def table(options, seed):
    return _table(options & {"weights", "trials", "sampling", "classes", "missing"}, seed).copy()


@cache
def _table(options, seed):
    """A row stands for `w` subjects. `p` is the true risk, and `junk` is noise."""
    rng, n = np.random.default_rng(seed), 240
    site = np.arange(n) % 24
    x, z, u = rng.normal(size=(3, n))
    data = pd.DataFrame({"x": x, "z": z, "site": site, "area": site % 3, "p": expit(1.5 * x + z)})
    data["junk"], data["sex"] = expit(2 * u), np.where(rng.random(n) < 0.5, "f", "m")
    data["w"] = rng.integers(1, 4, n) if {"weights", "trials"} & options else 1
    data["sw"] = rng.uniform(0.5, 3, n).round(2) if "sampling" in options else 1.0
    data["y"] = rng.binomial(1, data.p)
    if "trials" in options:
        data["y"] = rng.binomial(data.w, data.p)
        data["total"], data["w"] = data.w, rng.integers(1, 3, n) if "weights" in options else 1
    if "classes" in options:
        for name, line in {"p": 1.5 * x + z, "junk": 2 * u}.items():
            data[[f"{name}{k}" for k in range(3)]] = softmax(np.outer(line, [-1, 0, 1]), axis=1)
        data["y"] = (rng.random((n, 1)) > data[["p0", "p1"]].cumsum(axis=1).to_numpy()).sum(axis=1)
    if "missing" in options:
        data.loc[::17, [c for c in data if c.startswith("junk")]] = np.nan
        data["y"] = data.y.mask(data.index % 19 == 3)
    return data


def imputed(data, options, seed):
    """Three copies that differ in some of x, and so in the columns that are made from it."""
    rng, copies = np.random.default_rng(seed), []
    for number in (1, 2, 3) if "imputation" in options else ():
        x = data.x + (data.index % 5 == 0) * rng.normal(0, 0.5, len(data)).round(3)
        copies.append(data.assign(x=x, p=expit(1.5 * x + data.z), copy=number))
    return copies or [data]


def subjects(data):
    """A row for each subject."""
    if "total" in data:
        both = [data.assign(y=k, w=data.w * n) for k, n in enumerate([data.total - data.y, data.y])]
        data = pd.concat(both).dropna(subset="w").drop(columns="total")
    return data.iloc[np.repeat(np.arange(len(data)), data.w.astype(int))].reset_index(drop=True)


def regression(rows, *, weighted=True):
    model = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10)
    return model.fit(rows[["x", "z"]], rows.y, sample_weight=rows.sw if weighted else None)


def measures(rows, p, cutoff):
    y, weights = rows.y.astype(int), {"sample_weight": rows.sw}
    if p.ndim == 1:
        brier, called = metrics.brier_score_loss(y, p, **weights), p >= cutoff
        auc = metrics.roc_auc_score(y, p, **weights)
    else:
        brier = np.average(((np.eye(3)[y] - p) ** 2).sum(axis=1), weights=rows.sw)
        masks = [(a, y.isin([a, b])) for a in range(3) for b in range(3) if a != b]
        areas = [
            metrics.roc_auc_score(y[m] == a, p[m, a], sample_weight=rows.sw[m]) for a, m in masks
        ]
        auc, called = np.mean(areas), p.argmax(axis=1)
    loss = -np.log(np.where(y, p, 1 - p) if p.ndim == 1 else p[np.arange(len(y)), y])
    return {
        "n": len(y),
        "log_loss": np.average(loss, weights=rows.sw),
        "brier": brier,
        "auc": auc,
        "accuracy": np.average(called == y, weights=rows.sw),
    }


def risks(model, rows):
    p = model.predict_proba(rows[["x", "z"]])
    return p[:, 1] if p.shape[1] == 2 else p


class Call:
    """The arguments that some options stand for, and the answers that they should give."""

    def __init__(self, options, *, validating=False):
        self.options, self.validating = options, validating
        self.many, self.cutoff = "classes" in options, 0.3 if "cutoff" in options else 0.5
        self.copies = imputed(table(options, 0), options, 0)
        names = ["early", "late"] if "samples" in options else [None] * ("test" in options)
        self.tests = {
            name: imputed(table(options, seed), options, seed) for seed, name in enumerate(names, 1)
        }
        self.elsewhere = table(options - {"missing", "trials"}, 9)[:200]
        self.kinds = ["formula"] if validating else ["p", "junk"]
        self.kinds += [kind for kind in KINDS if kind in options]

    def keywords(self):
        given = {
            "cluster": {"cluster": "site"},
            "strata": {"strata": "area"},
            "sampling": {"sampling_weights": "sw"},
            "weights": {"weights": "w"},
            "trials": {"trials": "total"},
            "imputation": {"imputation": "copy"},
            "cutoff": {"cutoff": self.cutoff},
            "by": {"by": "sex"},
            "each": {"rows": "each"},
            "words": {} if self.many else {"event": "b"},
            "optimism": {"method": "optimism", "replicates": 5},
        }
        found = {"y": "y"} | {
            k: v for o in sorted(self.options) for k, v in given.get(o, {}).items()
        }
        if "points" in self.options:
            found["cutoff"] = dict.fromkeys(self.kinds, self.cutoff) | {"points": 500}
        return found

    def laid_out(self, copies):
        data = pd.concat(copies, ignore_index=True)
        data = data.assign(line=1.5 * data.x + data.z, card=lambda d: 500 - 20 * d.line)
        return (
            data.assign(y=data.y.map(dict(enumerate("abc")))) if "words" in self.options else data
        )

    def models(self):
        labels, there = list("abc") if "words" in self.options else [0, 1, 2], self.elsewhere
        if self.many:
            columns = {
                name: fi.Predictions([f"{name}{k}" for k in range(3)], classes=labels)
                for name in ("p", "junk")
            }
        else:
            columns = {"p": "p", "junk": "junk"}
        fit = smf.mnlogit if self.many else smf.logit
        models = columns | {
            "formula": fi.Formula("y ~ x + z", family="multinomial" if self.many else "binomial"),
            "estimator": regression(there.assign(y=np.array(labels)[there.y]), weighted=False),
            "equation": fi.Equation("1.5 * x + z"),
            "points": fi.Predictions("card", scale="score", higher="safer"),
            "logits": fi.Predictions("line", scale="logit"),
        }
        if self.validating:
            columns = ColumnTransformer([("kept", "passthrough", ["x", "z"])])
            models["estimator"] = make_pipeline(columns, clone(models["estimator"]))
        if "statsmodels" in self.options:
            models["statsmodels"] = fit("y ~ x + z", there).fit(disp=0)
        return {kind: models[kind] for kind in self.kinds}

    @property
    def indices(self):
        return INDICES[1:] if self.validating else INDICES

    def splitter(self):
        return (GroupKFold if "cluster" in self.options else KFold)(4)

    def run(self, command):
        data = self.laid_out(self.copies)
        tests = {name: self.laid_out(copies) for name, copies in self.tests.items()}
        if "command" in self.options:
            return self.run_command(command, data, tests)
        data = dd.from_pandas(data, npartitions=3) if "dask" in self.options else data
        given = self.keywords() | {"indices": self.indices}
        if self.validating:
            cv = None if "optimism" in self.options else self.splitter()
            return fi.validate(self.models(), data, cv=cv, seed=1, workers=1, **given)
        result = fi.compare(self.models(), data, test=tests.get(None, tests or None), **given)
        return result.bootstrap(100, seed=1, workers=1) if "bootstrap" in self.options else result

    def run_command(self, command, data, tests):
        data.to_csv("data.csv", index=False)
        words = ["data.csv", "--indices", ",".join(self.indices), "-o", "result.json"]
        for name, rows in tests.items():
            rows.to_csv(f"{name}.csv", index=False)
            words += ["--test", f"{name}.csv"]
        for name, value in self.keywords().items():
            values = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else [value]
            words += [word for own in values for word in (f"--{name.replace('_', '-')}", own)]
        texts = {
            "formula": ["formula=y ~ x + z", *["--family", "multinomial"] * self.many],
            "equation": ["--equation", "equation=1.5 * x + z"],
            "points": ["points=card", "--scale", "points=score", "--higher", "points=safer"],
            "logits": ["logits=line", "--scale", "logits=logit"],
        }
        for kind in self.kinds:
            words += texts.get(kind, [f"{kind}={kind}0,{kind}1,{kind}2" if self.many else kind])
        words += ["--classes", "0,1,2"] * self.many
        if self.validating and "optimism" not in self.options:
            words += ["--cv", type(self.splitter()).__name__, "--folds", 4]
        if self.validating or "bootstrap" in self.options:
            words += ["--seed", 1, "--workers", 1, *["--bootstrap", 100] * (not self.validating)]
        ran = command("validate" if self.validating else "compare", *words)
        if ran.code:
            raise fi.InputError(ran.err.replace("-", "_"))
        return fi.load("result.json")

    def usable(self, data, kind):
        """The subjects that a model is scored on."""
        shared = "junk" in self.kinds and ("each" not in self.options or kind == "junk")
        return subjects(data.dropna(subset=None if shared else "y"))

    def predictions(self, kind, training, rows):
        if kind == "formula" or (kind == "estimator" and self.validating):
            return risks(regression(training), rows)
        if kind in ("estimator", "statsmodels"):
            return risks(regression(self.elsewhere, weighted=False), rows)
        name = "junk" if kind == "junk" else "p"
        return rows[[f"{name}{k}" for k in range(3)] if self.many else name].to_numpy()

    def compared(self):
        """The values by subgroup, index and model, with one for each imputation."""
        found = {}
        for kind in self.kinds:
            for name, copies in (self.tests or {None: self.copies}).items():
                for data, test in zip(self.copies, copies, strict=True):
                    rows = self.usable(test, kind)
                    training = subjects(data.dropna(subset="y")) if self.tests else rows
                    p = self.predictions(kind, training, rows)
                    for sex in "fm" if "by" in self.options else [None]:
                        mask = (rows.sex == sex).to_numpy() | (sex is None)
                        group = ", ".join(filter(None, [name, sex])) or None
                        own = measures(
                            rows[mask], p[mask], 0.5 if kind == "points" else self.cutoff
                        )
                        for key, value in own.items():
                            if kind != "points" or key not in ("log_loss", "brier"):
                                found.setdefault((group, key, kind), []).append(value)
        return found

    def held_out(self, kind):
        """The indices of the held-out predictions of all the folds together."""
        (data,), parts = self.copies, []
        groups = data.area * 24 + data.site if "strata" in self.options else data.site
        for fitted, held in self.splitter().split(
            data, None, groups if "cluster" in self.options else None
        ):
            training, rows = (self.usable(data.iloc[own], kind) for own in (fitted, held))
            parts.append((rows, self.predictions(kind, training, rows)))
        rows = pd.concat([rows for rows, _ in parts], ignore_index=True)
        return measures(rows, np.concatenate([p for _, p in parts]), self.cutoff)


@cache
def compared(options):
    return Call(options).compared()


@cache
def held_out(options, kind):
    return Call(options, validating=True).held_out(kind)


def pairs_of(options):
    pairs = [pair for pair in combinations(options, 2) if set(pair) not in MEANINGLESS]
    return pytest.mark.parametrize("pair", pairs, ids="+".join)


def refusal(options):
    return next((words for names, words in REFUSED.items() if set(names) <= options), None)


@pytest.fixture(autouse=True)
def one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.slow
@pairs_of(COMPARE)
def test_compare(pair, command):
    options = frozenset(pair)
    call = Call(options)
    if words := refusal(options):
        with pytest.raises(fi.InputError, match=words):
            call.run(command)
        return
    result = call.run(command)
    frame = cells(result)
    expected = compared(options - SAME_TABLE - {"cluster", "strata", "bootstrap"})
    if options >= {"dask", "classes"}:  # Its AUC needs the rows in memory.
        expected = {place: own for place, own in expected.items() if place[1] != "auc"}
    asked = frame[frame["index"] != "aic"]  # The verdict adds the AIC on training rows.
    assert set(asked.index[asked.status == "ok"]) == set(expected)
    for place, values in expected.items():
        if len(values) == 1:
            assert frame.value[place] == pytest.approx(values[0], rel=1e-6), place
        else:  # The pooled value is a mean on a scale that suits the index.
            assert frame.value[place] == pytest.approx(np.mean(values), rel=2e-3), place
    if (call.tests or "formula" not in options) and options != {"dask", "sampling"}:
        assert "junk" not in result.best
    assert "failed" not in str(result)
    if options & set(LAYOUTS) and not options >= {"dask", "classes"}:
        same_as_plain_rows(call, result)


def cells(result):
    frame = result.to_frame()
    groups = frame["group"] if "group" in frame else [None] * len(frame)
    places = list(zip(groups, frame["index"], frame.model, strict=True))
    return frame.set_axis(pd.Index(places, tupleize_cols=False))


@cache
def on_plain_rows(options):
    plain = Call(options)
    plain.options = options - set(LAYOUTS)
    plain.copies = [subjects(data.dropna(subset="y")) for data in plain.copies]
    plain.tests = {
        name: [subjects(data.dropna(subset="y")) for data in copies]
        for name, copies in plain.tests.items()
    }
    return plain.run(None)


def same_as_plain_rows(call, result):
    """Its uncertainty and its verdict are those of a pandas table with a row for each subject."""
    other = on_plain_rows(call.options - SAME_TABLE)
    # Resamples, and random groups of subjects, depend on the layout.
    resampled = "bootstrap" in call.options and "command" not in call.options
    grouped = call.options & {"weights", "trials"} and call.options & {"sampling", "strata"}
    if call.options >= {"dask", "sampling"}:
        assert "point estimates only" in str(result)
        return
    assert set(result.best) == set(other.best)  # Only rounding orders "p" and its copies.
    columns = ["value", "std_error"] if resampled or grouped else NUMBERS
    for mine, theirs in [(result.to_frame(), other.to_frame()), (result.pairs, other.pairs)]:
        assert mine.status.tolist() == theirs.status.tolist()
        assert_allclose(mine[columns], theirs[columns], 0.5 if resampled or grouped else 1e-6, 1e-9)


@pytest.mark.slow
@pairs_of(VALIDATE)
def test_validate(pair, command):
    options = frozenset(pair)
    call = Call(options, validating=True)
    words = refusal(options - {"dask"})
    for name, own in [
        ("statsmodels", "refitted"),
        ("dask", "memory"),
        ("imputation", "imputations"),
    ]:
        words = f"{words}|{own}" if name in options else words
    if words:
        with pytest.raises(fi.InputError, match=words):
            call.run(command)
        return
    frame = cells(call.run(command))
    for kind in call.kinds:
        rows = call.usable(call.copies[0], kind)
        apparent = measures(rows, call.predictions(kind, rows, rows), call.cutoff)
        for key in INDICES[1:]:
            assert frame.apparent[None, key, kind] == pytest.approx(apparent[key], rel=1e-6)
        if "optimism" in options:
            assert frame.corrected[None, "brier", kind] == pytest.approx(
                apparent["brier"], abs=0.04
            )
            continue
        expected = held_out(options - SAME_TABLE - set(KINDS), kind)
        for key in ("log_loss", "brier", "accuracy"):
            assert frame.corrected[None, key, kind] == pytest.approx(expected[key], rel=1e-5)
        assert frame.corrected[None, "auc", kind] == pytest.approx(expected["auc"], abs=0.03)
