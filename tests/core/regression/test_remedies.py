"""Splines, Firth's penalty, profile likelihood, equations and predictions for new rows."""

import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss

import fitindex as fi
from fitindex.numerics import rcs, rcs_knots
from support import DATA, assert_same, flat, load, one, run, simulated

TUMOUR = "HG ~ NV + PI + EH"
FIRTH = fi.Formula(TUMOUR, penalty="firth")
PAPER = "-0.4 + 0.9 * x - 0.3 * (g == 'a') + 0.2 * (z > 0)"


def test_rcs_against_rms():
    basis = rcs(np.array([80, 120, 150, 200, 260]), [94, 115, 130, 189])
    assert basis[:, 1] == pytest.approx([0, 1.947479224, 18.03153951, 70.86315789, 139.0736842])
    assert basis[:, 2] == pytest.approx([0, 0.0138504155, 3.638903235, 20.4166205, 42.55512465])
    data = load("birthwt.csv")
    assert rcs_knots(data["lwt"], 3) == pytest.approx([99.6, 121, 170])
    assert rcs_knots(data["lwt"], 5) == pytest.approx([94.4, 110, 121, 137.3, 188.2])
    for knots in ("4", "[94.4, 115, 130.2, 188.2]"):
        result = fi.compare({"m": f"low ~ rcs(lwt, {knots}) + smoke"}, data)
        assert result["deviance", "m"].value == pytest.approx(222.609695524457)
    assert list(result.coefficients["odds_ratio"].notna()) == [False] * 4 + [True]
    assert list(result.terms["df"]) == [3, 1]


def test_rcs_with_ties():
    assert list(rcs_knots(load("birthwt.csv")["ftv"], 4)) == [1, 2, 3, 4]
    with pytest.raises(fi.FitIndexError, match="2 values"):
        fi.compare("low ~ rcs(smoke, 3)", load("birthwt.csv"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "estimates", "errors"),
    [
        (
            "logit",
            [2.9292733532, -0.03475175987, -2.6041639253],
            [1.55076373, 0.03957815, 0.77601764],
        ),
        (
            "probit",
            [1.7425826389, -0.01573743426, -1.4048914396],
            [0.79087275, 0.02123257, 0.4080711],
        ),
        (
            "cloglog",
            [1.712929289, -0.03485075278, -2.2922404795],
            [0.80852645, 0.02875713, 0.62293842],
        ),
    ],
)
def test_firth_against_brglm2(link, estimates, errors):
    result = fi.compare(
        {"m": fi.Formula(TUMOUR, penalty="firth", link=link)}, load("endometrial.csv")
    )
    table = result.coefficients[1:]
    assert [*table["estimate"], *table["std_error"]] == pytest.approx(estimates + errors, rel=1e-6)
    assert result["aic", "m"].status == "undefined" and "has separation" not in str(result)


def profile(data, at, value, *, penalised):
    """The greatest likelihood with one coefficient held, by a general optimiser."""
    x = sm.add_constant(data[["NV", "PI", "EH"]].to_numpy())

    def loss(free):
        eta = x @ (free if at is None else np.insert(free, at, value))
        weights = special.expit(eta) * special.expit(-eta)
        penalty = np.linalg.slogdet(x.T * weights @ x)[1] / 2 if penalised else 0
        return -special.log_expit((2 * data["HG"].to_numpy() - 1) * eta).sum() - penalty

    return -optimize.minimize(loss, np.zeros(4 - (at is not None)), tol=1e-9, jac="3-point").fun


@pytest.mark.slow
@pytest.mark.parametrize("penalised", [True, False])
def test_profile_intervals_and_tests_under_separation(penalised):
    data = load("endometrial.csv")
    result = fi.compare(FIRTH if penalised else TUMOUR, data)
    table = result.coefficients if penalised else result.table("coefficients", profile=True)
    top = profile(data, None, None, penalised=penalised)
    assert list(np.isinf(table["estimate_upper"])) == [False, not penalised, False, False]
    for at, row in table.iterrows():
        for end in filter(np.isfinite, (row["estimate_lower"], row["estimate_upper"])):
            loss = 2 * (top - profile(data, at, end, penalised=penalised))
            assert loss == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)
        loss = 2 * (top - profile(data, at, 0, penalised=penalised))
        assert row["p_value"] == pytest.approx(stats.chi2.sf(loss, 1), rel=1e-3)
    assert list(result.terms["p_value"]) == pytest.approx(list(table["p_value"][1:]))
    assert ('penalty="firth"' in flat(result)) != penalised


def test_profile_intervals_against_r():
    table = fi.compare("low ~ lwt + smoke + ht", load("birthwt.csv")).table(
        "coefficients", profile=True
    )
    assert list(table["estimate_lower"]) == pytest.approx(
        [-0.49128, -0.0317915, 0.036368, 0.517105], rel=1e-3
    )
    assert list(table["estimate_upper"]) == pytest.approx(
        [2.79715, -0.0059063, 1.337717, 3.264575], rel=1e-3
    )


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_profile_intervals_near_walds_in_a_large_sample(family):
    model = fi.Formula("Sat ~ Infl + Cont", family=family, classes=["Low", "Medium", "High"])
    result = fi.compare(model, load("housing.csv"))
    found, wald = result.table("coefficients", profile=True), result.coefficients
    assert list(found["estimate_upper"]) == pytest.approx(list(wald["estimate_upper"]), abs=0.01)
    assert not found["estimate_upper"].equals(wald["estimate_upper"])


def test_firth_adds_a_half_to_each_cell_of_a_saturated_model():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"g": rng.integers(0, 60, 5000), "y": rng.random(5000) < 0.02})
    counts = data.groupby("g")["y"].agg(["sum", "size"])
    found = fi.compare(fi.Formula("y ~ C(g)", penalty="firth"), data).predict(counts.reset_index())
    assert list(found.iloc[:, 0]) == pytest.approx(
        list((counts["sum"] + 0.5) / (counts["size"] + 1))
    )


def test_firth_does_not_depend_on_the_layout():
    data = load("endometrial.csv").assign(w=lambda d: 1 + d.index % 3)
    weighted, rows = (
        fi.compare(FIRTH, data, weights="w"),
        fi.compare(FIRTH, data.loc[data.index.repeat(data["w"])]),
    )
    assert_same(weighted, rows)
    pd.testing.assert_frame_equal(weighted.coefficients, rows.coefficients)


@pytest.mark.slow
def test_firth_is_refitted_in_resamples():
    data, settings = load("endometrial.csv"), {"seed": 1, "workers": 1}
    held_out = [
        fi.compare(FIRTH, data.drop(at), indices="n").predict(data.loc[[at]]).iloc[0, 0]
        for at in data.index
    ]
    checked = fi.validate(FIRTH, data, folds=len(data), repeats=1, indices="brier", **settings)
    assert checked.matrix.iloc[0, 0] == pytest.approx(brier_score_loss(data["HG"], held_out))
    cell = fi.compare({"m": FIRTH}, data, indices="brier").bootstrap(100, **settings)["brier", "m"]
    assert cell.lower < checked.matrix.iloc[0, 0] < cell.upper


def published(data):
    return -0.4 + 0.9 * data["x"] - 0.3 * (data["g"] == "a") + 0.2 * (data["z"] > 0)


def test_an_equation_and_a_formula_with_nothing_to_fit_are_new_data():
    data = simulated(300).assign(x=lambda d: d["x"].mask(d.index < 3))
    expected = fi.compare(special.expit(published(data)), data, y="y")
    assert_same(fi.compare(fi.Equation(PAPER), data, y="y"), expected)
    found = one(fi.Formula("y ~ 0", offset=fi.Equation(PAPER)), data)
    assert found["aic"].status == "undefined" and found["hosmer_lemeshow"].df == 10
    assert found["calibration_slope"].value == pytest.approx(
        expected.matrix.loc["calibration_slope"].item()
    )


def test_an_equation_with_another_link_and_conditions_that_count():
    data, text = simulated(50), "-(x > 0) - (z > 0)\n + (g == 'b') + (g == 'b')"
    found = fi.compare(fi.Equation(text, link="probit"), data, y="y").predict(data).iloc[:, 0]
    expected = 2.0 * (data["g"] == "b") - (data["x"] > 0) - (data["z"] > 0)
    assert list(found) == pytest.approx(list(special.ndtr(expected)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5 * (g == 'A')", "holds 'a', 'b', 'c'"),
        ("0.5 * (g == 1)", "'a', 'b', 'c'"),
        ("0.5 * (x == 'yes')", "holds numbers"),
        ("0.5 * scale(x)", "depends on the other rows"),
        ("x - x.mean()", "depends on the other rows"),
        ("log(x)", "undefined in"),
        ("g", "one number for each row"),
        ("0.5 * xx", "Unknown column"),
        ("0.5 x", "does not parse"),
    ],
)
def test_a_slip_in_an_equation_is_refused(text, message):
    with pytest.raises(fi.FitIndexError, match=message):
        fi.compare(fi.Equation(text), simulated(50), y="y")


def test_an_equation_is_not_refitted_in_validation():
    data = simulated(300)
    checked = fi.validate([fi.Equation(PAPER), "y ~ x"], data, seed=1, indices="brier")
    expected = brier_score_loss(data["y"], special.expit(published(data)))
    assert checked.matrix.iloc[0, 0] == pytest.approx(expected)
    assert "No row has g = 'd'" in flat(fi.compare(fi.Equation("x + (g == 'd')"), data, y="y"))


def test_every_kind_of_model_predicts_by_row_label():
    train = simulated(300)
    new = simulated(20, 1).drop(columns="y").set_axis(list("abcdefghijklmnopqrst")).iloc[::-1, ::-1]
    new.loc["c", "x"] = np.nan
    rows, fit = new.dropna(), smf.logit("y ~ x + g", train).fit(disp=0)
    estimator = LogisticRegression().fit(train[["x", "z"]], train["y"])
    models = {
        "formula": "y ~ scale(x) + g",
        "statsmodels": fit,
        "estimator": estimator,
        "equation": fi.Equation(PAPER),
        "column": "p",
        "array": train["p"].to_numpy(),
    }
    expected = {
        **dict.fromkeys(["formula", "statsmodels"], fit.predict(rows)),
        "estimator": pd.Series(estimator.predict_proba(rows[["x", "z"]])[:, 1], rows.index),
        "equation": special.expit(published(rows)),
        "column": new["p"],
    }
    result = fi.compare(models, train)
    pd.testing.assert_frame_equal(result.predict(new), pd.DataFrame(expected).loc[new.index])
    assert fi.compare("y ~ x", train).predict(new.loc[["c"]]).isna().all(axis=None)
    with pytest.raises(fi.FitIndexError, match="but not in the training data"):
        result.predict(new.assign(g="d"))
    with pytest.raises(fi.FitIndexError, match="None of these models can predict"):
        fi.compare(models["array"], y=train["y"]).predict(new)


def test_positional_features_keep_their_columns():
    train = simulated(200)[["y", "x", "z"]]
    model = LogisticRegression().fit(train[["x", "z"]].to_numpy(), train["y"])
    found = fi.compare(model, train, y="y").predict(simulated(9, 1).iloc[:, ::-1]).iloc[:, 0]
    assert list(found) == pytest.approx(
        list(model.predict_proba(simulated(9, 1)[["x", "z"]].to_numpy())[:, 1])
    )


def test_predictions_for_three_classes():
    data = simulated(300).assign(k=lambda d: d["g"].map({"a": 0, "b": 1, "c": 2}))
    found = fi.compare({"m": fi.Formula("g ~ x", family="multinomial")}, data).predict(data[:5])
    assert list(found) == ["m: a", "m: b", "m: c"]
    assert found.to_numpy() == pytest.approx(
        smf.mnlogit("k ~ x", data).fit(disp=0).predict(data[:5]).to_numpy()
    )


@pytest.mark.slow
def test_on_the_command_line(tmp_path):
    text, out = "-0.5 + 2 * (NV >= 1) - 0.1 * EH", tmp_path / "p.csv"
    words = [sys.executable, "-m", "fitindex", "compare", DATA / "endometrial.csv"]
    options = ["--penalty", "f=firth", "--select", "s=backward", "--equation", text]
    done = run(*words, f"f={TUMOUR}", f"s={TUMOUR}", *options, "--predictions", out)
    assert done.returncode == 0, done.stderr
    data = load("endometrial.csv")
    models = {"f": FIRTH, "s": "HG ~ NV + EH", text: fi.Equation(text)}
    found = pd.read_csv(out, index_col="row")
    assert found.to_numpy() == pytest.approx(fi.compare(models, data).predict(data).to_numpy())
    assert run(*words, "--y", "HG", "--equation", f"old={text}").returncode == 0


def test_imputations_average_their_predictions_and_pool_their_terms():
    each = [
        simulated(200).assign(
            x=simulated(200, seed)["x"].where(lambda x: x.index < 40, simulated(200)["x"]), i=seed
        )
        for seed in (1, 2)
    ]
    fits = [smf.logit("y ~ x", data).fit(disp=0) for data in each]
    models = {"plain": "y ~ x", "firth": fi.Formula("y ~ x", penalty="firth")}
    result, new = fi.compare(models, pd.concat(each), imputation="i"), simulated(5, 9)
    assert list(result.predict(new)["plain"]) == pytest.approx(
        list(sum(fit.predict(new) for fit in fits) / 2)
    )
    assert result.terms["value"][0] == pytest.approx(np.mean([fit.llr for fit in fits]))
    assert result.coefficients["p_value"].notna().all()
