"""Recalibrations and cutoffs are learnt on one set of rows, and judged on another."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import optimize, special
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

import fitindex as fi
from fitindex.cli.main import cli

YOUDEN = fi.Cutoff("youden")
POINTS = fi.Predictions("points", scale="score", higher="safer")


def rows(seed, n=300):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    y = (rng.random(n) < special.expit(x - 1)) * 1
    columns = {"p": special.expit(2 * x), "q": special.expit(x + z), "w": rng.integers(1, 4, n)}
    return pd.DataFrame({"y": y, "x": x, "points": (600 - 9 * x).round(), **columns})


DATA, TEST = rows(0), rows(1)


def risks(model, data=DATA, **more):
    result = fi.compare({"m": model}, data, y="y", test=TEST, indices=["brier"], **more)
    return result.predict(TEST)["m"]


def youden(data):
    alarms, hits, cutoffs = metrics.roc_curve(data.y, data.p, drop_intermediate=False)
    return cutoffs[(hits - alarms).round(12).argmax()]


@pytest.mark.parametrize(
    ("model", "method", "columns"),
    [
        ("p", "logistic", lambda d: sm.add_constant(2 * d.x)),
        (POINTS, "logistic", lambda d: sm.add_constant(d.points)),
        (fi.Equation("2 * x"), "temperature", lambda d: d[["x"]]),
    ],
)
def test_a_line_agrees_with_statsmodels(model, method, columns):
    fit = sm.GLM(DATA.y, columns(DATA), sm.families.Binomial(), freq_weights=DATA.w).fit()
    got = risks(fi.Calibrated(model, method), weights="w")
    assert_allclose(got, fit.predict(columns(TEST)), rtol=1e-6)


def test_isotonic_agrees_with_scikit_learn():
    fit = IsotonicRegression(out_of_bounds="clip").fit(DATA.p, DATA.y, DATA.w)
    got = risks(fi.Calibrated("p", "isotonic"), sampling_weights="w")
    assert_allclose(got, fit.predict(TEST.p), atol=1e-12)


def test_temperature_for_many_classes_keeps_an_impossible_class():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(200, 4))
    z[:20, 0] = -np.inf
    y = (z + rng.gumbel(size=z.shape)).argmax(axis=1)
    model = fi.Predictions(special.softmax(3 * z, axis=1))
    best = optimize.minimize_scalar(
        lambda b: -special.log_softmax(b * z, axis=1)[np.arange(200), y].mean(), bounds=(0.1, 5)
    )
    result = fi.compare({"m": fi.Calibrated(model, "temperature")}, y=y, indices=["log_loss"])
    assert_allclose(result["log_loss", "m"].value, best.fun, rtol=1e-8)
    with pytest.raises(fi.InputError, match="two classes"):
        fi.compare(fi.Calibrated(model, "isotonic"), y=y)


@pytest.mark.parametrize(
    ("rule", "merit"),
    [
        (YOUDEN, lambda hit, alarm, y: hit[y].mean() - hit[~y].mean()),
        (fi.Cutoff(specificity=0.9), lambda hit, alarm, y: hit.sum() * (hit[~y].mean() <= 0.1)),
        (fi.Cutoff(sensitivity=0.8), lambda hit, alarm, y: (hit[y].mean() >= 0.8) / hit.sum()),
        (fi.Cutoff(share=0.2), lambda hit, alarm, y: hit.sum() * (hit.mean() <= 0.2)),
        (fi.Cutoff(miss_cost=3), lambda hit, alarm, y: 3 * hit[y].sum() - alarm),
    ],
)
def test_each_rule_agrees_with_a_search(rule, merit):
    long = DATA.loc[DATA.index.repeat(DATA.w)]
    y, points = long.y.to_numpy() == 1, long.points.to_numpy()
    best = max(np.unique(points), key=lambda c: merit(points <= c, (points[~y] <= c).sum(), y))
    result = fi.compare(
        {"m": POINTS}, DATA, y="y", test=TEST, weights="w", cutoff=rule, indices=["sensitivity"]
    )
    events = TEST[TEST.y == 1]
    want = np.average(events.points <= best, weights=events.w)
    assert_allclose(result["sensitivity", "m"].value, want)
    assert f"a cutoff of {best:g} points" in result.methods


@pytest.mark.parametrize("design", [{}, {"cluster": np.arange(300) % 30}])
def test_a_cutoff_is_not_tested_on_its_own_rows(design):
    more = {"indices": ["accuracy", "auc"], "tests": ["mcnemar"], "best_by": "accuracy", **design}
    result = fi.compare(["p", "q"], DATA, y="y", cutoff={"p": YOUDEN}, **more)
    cell = result["accuracy", "p"]
    assert_allclose(cell.value, ((youden(DATA) <= DATA.p) == DATA.y).mean())
    assert np.isnan([cell.lower, cell.std_error]).all()
    assert "cutoff_seen" in cell.codes
    assert result["auc", "p"].lower > 0
    assert result.pairs.query("test != 'auc'").p_value.isna().all()
    assert not result.best
    assert "*" not in next(line for line in str(result).splitlines() if "  Accuracy " in line)


def test_folds_and_replicates_learn_again():
    splitter, more = StratifiedKFold(3), {"y": "y", "cutoff": YOUDEN, "indices": ["accuracy"]}
    each = [
        ((DATA.p[held] >= youden(DATA.loc[kept])) == DATA.y[held]).mean()
        for kept, held in splitter.split(DATA, DATA.y)
    ]
    result = fi.validate({"m": "p"}, DATA, cv=splitter, workers=1, **more)
    assert_allclose(result["accuracy", "m"].value, np.mean(each))
    assert f"{youden(DATA):g}" not in str(result) + result.methods
    more |= {"cutoff": fi.Cutoff(sensitivity=0.5), "indices": ["sensitivity"]}
    again = fi.compare({"m": "p"}, DATA, **more).bootstrap(30, seed=1, workers=1)
    assert again["sensitivity", "m"].std_error < 0.02  # At a fixed cutoff it would be 0.05.


def test_an_estimator_is_known_to_have_seen_the_rows_that_it_learns_on():
    fit = LogisticRegression(C=0.01).fit(DATA[["x"]], DATA.y)
    models = {"raw": fit, "m": fi.Calibrated(fit)}
    result = fi.compare(models, DATA, y="y", test=TEST, cutoff=YOUDEN, indices=["log_loss"])
    want = sm.Logit(DATA.y, sm.add_constant(DATA.x)).fit(disp=0).predict(sm.add_constant(TEST.x))
    assert_allclose(result["log_loss", "m"].value, metrics.log_loss(TEST.y, want))
    assert "on test data" in result.verdict
    assert "optimistic" in str(result) or "not trained" in str(result)
    folds = fi.validate(models, DATA, y="y", folds=3, repeats=1, seed=1, workers=1)
    assert "own training data" in " ".join(str(folds).split())


def test_imputations_and_saved_results_state_no_one_cutoff(tmp_path):
    stack = pd.concat([DATA.assign(imp=1), DATA.assign(imp=2, p=DATA.q)], ignore_index=True)
    model, more = fi.Calibrated("p"), {"cutoff": YOUDEN, "indices": ["accuracy"]}
    result = fi.compare({"m": model}, stack, y="y", imputation="imp", **more)
    assert "cutoff is re-estimated in each imputation" in " ".join(str(result).split())
    result.save(tmp_path / "result.json")
    assert str(fi.load(tmp_path / "result.json")) == str(result)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: fi.Cutoff("youden", share=0.1), "takes one of"),
        (lambda: fi.Cutoff(specificity=90), "up to 1"),
        (lambda: fi.scorer("f1", cutoff=YOUDEN), "takes no fi.Cutoff"),
        (lambda: risks(fi.Calibrated("y ~ x")), "would change nothing"),
        (lambda: risks(fi.Calibrated(POINTS, "temperature")), "no logits"),
        (lambda: risks(fi.Calibrated(TEST.p)), "column that both tables have"),
        (lambda: risks(fi.Calibrated("p"), DATA.assign(y=DATA.x > 0)), "separate"),
        (
            lambda: fi.validate(fi.Calibrated(fi.Predictions("p", n_params=2)), DATA, y="y"),
            "cannot be refitted",
        ),
    ],
)
def test_refusals(call, words):
    with pytest.raises(fi.InputError, match=words):
        call()


def test_dask_refuses_them():
    frame = pytest.importorskip("dask.dataframe").from_pandas(DATA, npartitions=2)
    for model, cutoff in (("p", YOUDEN), (fi.Calibrated("p"), None)):
        with pytest.raises(fi.InputError, match="Calibrated are not available on Dask"):
            fi.compare(model, frame, y="y", cutoff=cutoff)


@pytest.mark.parametrize("command", ["compare", "validate --folds 3 --repeats 1 --workers 1"])
def test_the_command(command, tmp_path):
    DATA.to_csv(path := tmp_path / "rows.csv", index=False)
    words = (
        "p points --y y --scale points=score --higher safer --calibrate points=logistic "
        "--cutoff p=youden --cutoff points=specificity=0.9"
    )
    said = CliRunner().invoke(cli, [*command.split(), str(path), *words.split()])
    text = " ".join(said.output.split())
    assert '"points" was recalibrated by logistic' in text
    assert '"points" had its cutoff chosen for a specificity of at least 0.9' in text
    assert '"p" had its cutoff chosen to maximise' in text


def test_the_same_model_by_two_routes_has_no_lead():
    models = {"a": "y ~ x", "b": fi.Calibrated("p")}
    result = fi.validate(models, DATA, indices=["log_loss"], repeats=1, seed=1, workers=1)
    assert sorted(result.best) == ["a", "b"]


@pytest.mark.parametrize("logits", [(45, 60, 90), (-2000, -1000, -900), (800, 900, np.inf)])
def test_logits_beyond_the_reach_of_probabilities_keep_their_order(logits):
    y = np.concatenate([np.arange(20) < events for events in (4, 10, 16)]) * 1
    data, model = {"z": np.repeat(logits, 20), "y": y}, fi.Predictions("z", scale="logit")
    result = fi.compare({"m": fi.Calibrated(model, "isotonic")}, data, y="y", test=dict(data))
    np.testing.assert_allclose(result.predict(data)["m"][::20], [0.2, 0.5, 0.8])

    call = {"y": "y", "cutoff": fi.Cutoff(specificity=0.85), "indices": ["sensitivity"]}
    result = fi.compare({"m": model}, data, test=dict(data), **call)
    assert result["sensitivity", "m"].value == pytest.approx(16 / 30)
    assert logits[2] == np.inf or f"cutoff of {logits[2]} on the logit scale" in result.methods
    checked = fi.validate({"m": model}, data, folds=2, repeats=1, seed=1, **call)
    assert 0 < checked["sensitivity", "m"].value < 1


def test_isotonic_lines_are_straight_in_the_probability_even_for_logits():
    train, test = (data.assign(z=special.logit(data.p)) for data in (DATA, TEST))
    model = fi.Calibrated(fi.Predictions("z", scale="logit"), "isotonic")
    risks = fi.compare({"m": model}, train, y="y", test=test).predict(test)["m"]
    expected = IsotonicRegression(out_of_bounds="clip").fit(train.p, train.y).predict(test.p)
    np.testing.assert_allclose(risks, expected, atol=1e-9)


@pytest.mark.parametrize("factor", [50, 1000])
@pytest.mark.parametrize("method", ["logistic", "temperature"])
def test_the_size_of_the_logits_changes_no_recalibration(method, factor):
    def risks(factor):
        data = DATA.assign(z=factor * special.logit(DATA.p))
        model = fi.Calibrated(fi.Predictions("z", scale="logit"), method)
        return fi.compare({"m": model}, data, y="y").predict(data)["m"]

    np.testing.assert_allclose(risks(factor), risks(1), rtol=1e-5)
