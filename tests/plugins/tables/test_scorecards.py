"""The scorecard tables, each against pandas, SciPy or scikit-learn, and the gate."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats
from sklearn import metrics

import fitindex as fi
from support import flat, simulated


def loans(n, seed=0, shift=0.0):
    data = simulated(n, seed)
    points = (600 - 20 * (data["x"] + shift)).round()
    grade = pd.cut(data["p"], [0, 0.2, 0.4, 0.7, 1], labels=["AA", "A", "BB", "B"]).astype(str)
    return data.assign(points=points, grade=grade)


DATA, LATER = loans(1003), loans(800, 1, 0.3)
POINTS = fi.Predictions("points", scale="score", higher="safer")


@pytest.mark.parametrize(("model", "column", "sign"), [("p", "p", 1), (POINTS, "points", -1)])
def test_gains(model, column, sign):
    table = fi.compare(model, DATA, y="y").table("gains", groups=7)
    riskier = (sign * DATA[column]).rank(method="min", ascending=False) - 1
    bands = DATA.groupby(riskier * 7 // len(DATA))
    assert list(table["subjects"]) == list(bands.size())
    assert list(table["events"]) == list(bands["y"].sum())
    assert list(table["lowest"]) == list(bands[column].min())
    assert list(table["highest"]) == list(bands[column].max())
    assert list(table["lift"]) == approx(list(bands["y"].mean() / DATA["y"].mean()))
    captured = bands["y"].sum().cumsum() / DATA["y"].sum()
    assert list(table["cumulative_events"]) == approx(list(captured))


def test_grades():
    table = fi.compare("rough", DATA, y="y").table("grades")
    assert list(table["grade"]) == ["AA", "A", "BB", "B"]
    for row in table.itertuples():
        own = DATA[DATA["grade"] == row.grade]
        n, d, p = len(own), own["y"].sum(), own["rough"].mean()
        assert (row.subjects, row.events, row.mean_p) == approx((n, d, p))
        assert (row.lower, row.upper) == approx(tuple(stats.binomtest(d, n).proportion_ci()))
        assert row.binomial_p == approx(stats.binomtest(d, n, p, "greater").pvalue)
        assert row.jeffreys_p == approx(stats.beta.cdf(p, d + 0.5, n - d + 0.5))


def test_grades_are_a_column_by_any_name_or_the_few_predictions():
    rated = DATA.rename(columns={"grade": "rating"})
    rated["pd"] = rated.groupby("rating")["rough"].transform("mean")
    named = fi.compare("pd", rated, y="y", columns={"grade": "rating"}).table("grades")
    found = fi.compare("pd", rated, y="y").table("grades")
    pd.testing.assert_frame_equal(named.drop(columns="grade"), found.drop(columns="grade"))
    with pytest.raises(fi.Undefined, match='columns={"grade": NAME}'):
        fi.compare("p", rated, y="y").table("grades")
    with pytest.raises(fi.Undefined, match="missing in 1 row"):
        fi.compare("p", DATA.assign(grade=DATA["grade"].shift()), y="y").table("grades")
    edges = fi.compare([0.01] * 50 + [0.9] * 3, y=[0] * 50 + [1] * 3).table("grades")
    assert list(edges["binomial_p"]) == approx([1, 0.9**3])
    assert (edges["lower"][0], edges["upper"][1]) == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["p", POINTS])
def test_cutoffs(model):
    cutoff = 0.37 if model == "p" else 593
    result = fi.compare(model, DATA, y="y", cutoff=cutoff)
    table, y = result.table("cutoffs", miss_cost=5), DATA["y"]
    assert 7 < len(table) < 20 and cutoff in list(table["threshold"])
    assert table["flagged"].is_monotonic_decreasing
    for row in table.itertuples():
        called = DATA["p"] >= row.threshold if model == "p" else DATA["points"] <= row.threshold
        (passes, alarms), (misses, hits) = metrics.confusion_matrix(y, called)
        assert row.sensitivity == approx(metrics.recall_score(y, called))
        assert row.specificity == approx(passes / (passes + alarms))
        assert row.ppv == approx(metrics.precision_score(y, called))
        assert row.npv == approx(metrics.precision_score(y, called, pos_label=0))
        assert row.expected_cost == approx((5 * misses + alarms) / len(y))
        odds = row.threshold / (1 - row.threshold) if model == "p" else np.nan
        assert row.net_benefit == approx((hits - alarms * odds) / len(y), nan_ok=True)
    assert list(result.table("cutoffs", thresholds=[cutoff])["threshold"]) == [cutoff]
    with pytest.raises(fi.InputError, match="miss_cost must be a number"):
        result.table("cutoffs", miss_cost=-1)


def test_drift():
    later = LATER.assign(p=LATER["p"] ** 0.8)
    result = fi.compare("p", y="y", test={"old": DATA, "new": later}, indices=["auc", "brier"])
    (row,) = result.table("drift").itertuples()
    edges = [0, *np.quantile(DATA["p"], np.arange(1, 10) / 10, method="inverted_cdf"), 1]
    old, new = (pd.cut(d["p"], edges).value_counts(True, False).to_numpy() for d in (DATA, later))
    psi = stats.entropy(old, new) + stats.entropy(new, old)
    assert (row.group, row.psi, row.df) == ("new", approx(psi), 9)
    assert row.p_value == approx(stats.chi2.sf(psi / (1 / len(DATA) + 1 / len(later)), 9))
    areas = [metrics.roc_auc_score(own["y"], own["p"]) for own in (DATA, later)]
    assert row.auc_change == approx(areas[1] - areas[0])
    errors = [(own["y"] - own["p"]) ** 2 for own in (later, DATA)]
    assert row.brier_change == approx(errors[0].mean() - errors[1].mean())
    assert row.brier_std_error == approx(np.hypot(*(own.sem() for own in errors)), rel=0.2)
    assert "Population stability index" in result.render(show="drift")


def test_drift_where_a_bin_is_empty_or_there_is_one_sample():
    result = fi.compare("p", y="y", test={"old": DATA, "new": LATER[LATER["p"] > 0.5]})
    (row,) = result.table("drift").itertuples()
    assert 1 < row.psi < np.inf and "empty_bin" in row.note.codes
    with pytest.raises(fi.Undefined, match="several samples"):
        fi.compare("p", DATA, y="y").table("drift")


@pytest.mark.slow
@pytest.mark.parametrize("key", ["gains", "grades", "cutoffs"])
def test_weights_and_dask_give_the_same_tables(key):
    weighted = DATA.assign(w=np.resize([1, 3, 2], len(DATA)))
    expanded = weighted.loc[weighted.index.repeat(weighted["w"])].reset_index(drop=True)
    expected = fi.compare(["p", POINTS], expanded, y="y", indices="n").table(key)
    for data, weights in [(weighted, "w"), (dd.from_pandas(expanded, 3), None)]:
        found = fi.compare(["p", POINTS], data, y="y", weights=weights, indices="n").table(key)
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)


def test_no_test_assumes_independent_rows_under_a_design():
    samples = {"a": DATA.assign(id=DATA.index // 4), "b": LATER.assign(id=-1 - LATER.index // 4)}
    result = fi.compare("p", y="y", test=samples, cluster="id", indices="auc")
    assert result.table("grades")[["lower", "binomial_p", "jeffreys_p"]].isna().all(axis=None)
    (row,) = result.table("drift").itertuples()
    errors = [result["auc", "p", name].std_error for name in samples]
    assert np.isnan(row.p_value) and row.auc_std_error == approx(np.hypot(*errors), rel=1e-5)


@pytest.fixture
def judged(command):
    for name, own in {"train": loans(600, 2), "holdout": DATA, "later": LATER}.items():
        own.to_parquet(f"{name}.parquet")
    words = "train.parquet p points --y y --scale points=score --higher safer"
    words += " --test train.parquet --test holdout.parquet --test later.parquet"
    return lambda *more: command("compare", *words.split(), *more)


@pytest.mark.slow
def test_one_command_makes_the_pack(judged):
    parts = "matrix,gains,grades,cutoffs,drift,roc,trend"
    ran = judged("--show", parts, "-o", "pack.html", "--require", "gini.lower>=0.2")
    wrote, rows, passed = ran.err.splitlines()
    assert (ran.code, wrote, passed) == (0, "Wrote pack.html", "Passed: gini.lower>=0.2")
    assert re.fullmatch(r"Outcome: y = 1 \([\d,]+ events in [\d,]+ rows\)\.", rows)  # None dropped.
    with open("pack.html") as file:
        page = file.read()
    assert page.count("<table>") == 5 and page.count("<img") == 2 and ">BB<" in page


def test_the_gate_says_what_failed(judged):
    area = metrics.roc_auc_score(LATER["y"], -LATER["points"])
    ran = judged("--require", "points:c>=0.99", "--require", "auc>0.5", "--format", "csv")
    assert ran.code == 1 and ran.out.startswith("group,index")
    failures = [line for line in ran.err.splitlines() if line.startswith("Failed")]
    assert len(failures) == 2  # Neither the other model nor the training rows are judged.
    assert (
        failures[1]
        == f'Failed: points:c>=0.99. For model "points" in later, the value is {area:.4g}.'
    )
    ran = judged("--require", "log_loss<1", "--require", "ks.lower>0", "--require", "drift.psi<.05")
    assert ran.code == 1
    undefined = 'log_loss<1. For model "points" in holdout, the value is undefined.'
    assert f"{undefined} The measure needs probabilities" in ran.err
    assert 'log_loss<1. For model "p"' not in ran.err and "Use --bootstrap" in ran.err
    assert 'drift.psi<.05. For model "points" in later, the value is 0.' in ran.err


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("auc.lower", "all in quotes"),
        ("auc>=nan", "all in quotes"),
        ("acu>=0.7", "Did you mean 'auc'"),
        ("auc.low>=0.7", "Did you mean 'lower'"),
        ("point:auc>=0.7", "Did you mean 'points'"),
        ("drift.psy<0.1", "Did you mean 'psi'"),
    ],
)
def test_a_rule_that_cannot_be_read_is_a_mistake(judged, rule, message):
    ran = judged("--require", rule)
    assert ran.code == 2 and message in flat(ran.err)


def test_the_gate_reads_validations_and_saved_results(command):
    DATA.to_csv("a.csv")
    words = "a.csv y~x --repeats 1 --folds 3 --workers 1 -o a.json --require auc>0.6"
    assert command("validate", *words.split()).code == 0
    assert command("show", "a.json", "--require", "auc.lower>0.9").code == 1
    assert command("show", "a.json", "--require", "ks>0").code == 1  # It was not computed.


def test_an_index_that_was_asked_for_and_fails_exits_with_1(command, monkeypatch):
    DATA.to_csv("a.csv")
    monkeypatch.setattr("fitindex_plugins.indices.gamma.concordance", lambda bundle: 1 / 0)
    words = ["compare", "a.csv", "p", "--y", "y"]
    for name in ("gamma", "ranking", "all"):
        ran = command(*words, "--indices", name)
        assert ran.code == 1 and "ZeroDivisionError" in ran.err and "error" in ran.out
    assert command(*words).code == command(*words, "--indices", "aic").code == 0
