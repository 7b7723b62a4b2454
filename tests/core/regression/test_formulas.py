"""Designs and fits, against statsmodels and R."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special
from sklearn.metrics import log_loss

import fitindex as fi
from fitindex.newton import maximise
from fitindex.regression.fitting import fit as fitting
from support import assert_same, d8, flat, load, one, simulated


@pytest.mark.parametrize(
    "right",
    [
        "C(pclass) * sex + age",
        "sex / age + np.log1p(fare)",
        "0 + sex + embarked",
        "C(pclass, Treatment(3)) + C(embarked, Sum)",
        "C(embarked, levels=['S', 'Q', 'C']) * age + center(fare):age",
        "(age + fare + sex) ** 2 - age:fare",
    ],
)
def test_coefficients_against_statsmodels(titanic, right):
    data = titanic.dropna()
    fit = smf.logit(f"survived ~ {right}", data).fit(disp=0)
    table = fi.compare(f"survived ~ {right}", data).coefficients
    for ours, theirs in [
        ("estimate", fit.params),
        ("std_error", fit.bse),
        ("p_value", fit.pvalues),
    ]:
        assert sorted(table[ours]) == pytest.approx(sorted(theirs), rel=1e-6)


@pytest.mark.parametrize(
    ("right", "log_likelihood", "k"),
    [("bs(age, df=5)", -698.6341743, 6), ("C(pclass):sex + age:sex", -463.95193, 8)],
)
def test_likelihood_against_r(titanic, right, log_likelihood, k):
    assert one(f"survived ~ {right}", titanic)["aic"].value == pytest.approx(
        2 * k - 2 * log_likelihood
    )


@pytest.mark.parametrize(
    ("link", "estimates", "errors"),
    [
        (
            "probit",
            [0.8185497, -0.02440741, -0.007214935, 0.4169755],
            [0.5968498, 0.01942625, 0.003538139, 0.1972767],
        ),
        (
            "cloglog",
            [0.7599767, -0.03019246, -0.01009810, 0.5197143],
            [0.8385249, 0.02703790, 0.005200655, 0.2638263],
        ),
    ],
)
def test_other_links_against_r(link, estimates, errors):
    table = fi.compare(
        fi.Formula("low ~ age + lwt + smoke", link=link), load("birthwt.csv")
    ).coefficients
    assert [*table["estimate"], *table["std_error"]] == pytest.approx(estimates + errors, rel=2e-6)
    assert table["odds_ratio"].isna().all()


@pytest.mark.slow
@pytest.mark.parametrize("n", [500, 120_000])
def test_badly_scaled_columns(n):
    data = simulated(n).assign(t=lambda d: (5 * d["x"]).round())
    data = data.assign(
        year=(2005 + data["t"]).astype("int32"),
        income=3e9 + 1e4 * data["z"],
        tiny=1e-12 * data["rough"],
    )
    fit = smf.logit("y ~ t + I(t**2) + I(t**3) + z + rough", data).fit(disp=0)
    result = fi.compare({"m": "y ~ year + I(year**2) + I(year**3) + income + tiny"}, data)
    assert (result["deviance", "m"].value, result["lr", "m"].df) == pytest.approx(
        (-2 * fit.llf, 5), rel=1e-9
    )
    assert list(result.coefficients["z"][3:]) == pytest.approx(list(fit.tvalues[3:]), rel=1e-5)


def test_aliasing_among_large_columns():
    data = simulated(400).assign(
        start=lambda d: 1.7e9 + 1e6 * d["x"], end=lambda d: d["start"] + 10 * d["z"], one=1
    )
    result = fi.compare({"m": "y ~ one + start + end + I(end - start)"}, data)
    assert result["lr", "m"].df == 2 and "'one', 'I(end - start)'" in flat(result)


@pytest.mark.slow
def test_wide_categoricals_are_sparse_and_right():
    data = simulated(12_000).assign(site=lambda d: d.index % 40)
    data["region"] = data["site"] // 10
    fit = smf.logit("y ~ x + C(site) + C(site):z", data).fit(disp=0)
    result = fi.compare(
        {"m": "y ~ x + C(region) + C(site) + C(site):z", "small": "y ~ C(site)"}, data
    )
    assert result["aic", "m"].value == pytest.approx(fit.aic, rel=1e-10)
    assert result.coefficients["std_error"][1] == pytest.approx(fit.bse["x"])
    assert (result["pearson", "small"].df, result.pairs["df"][0]) == (0, 41)


def test_offsets_against_statsmodels():
    data = simulated(400).assign(years=lambda d: np.exp(8 + d["z"]))
    family = sm.families.Binomial(sm.families.links.CLogLog())
    fits = [
        smf.glm(f, data, family=family, offset=data["z"]).fit(tol=1e-13) for f in ("y ~ x", "y ~ 1")
    ]
    found = one(fi.Formula("y ~ x", link="cloglog", offset="log(years)"), data)
    assert found["lr"].value == pytest.approx(2 * (fits[0].llf - fits[1].llf))


@pytest.mark.slow
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("n", [60, 110_000])
def test_separation_takes_the_limit(link, n):
    data = simulated(n)
    rest = data[data["g"] != "a"]
    limit = fi.compare({"m": fi.Formula("y ~ x + g", link=link)}, rest)
    result = fi.compare(
        {"m": fi.Formula("y ~ x + g", link=link)}, data.assign(y=data["y"] * (data["g"] != "a"))
    )
    assert result["deviance", "m"].value == pytest.approx(limit["deviance", "m"].value, rel=1e-10)
    assert result.coefficients["std_error"][1] == pytest.approx(limit.coefficients["std_error"][1])
    assert "has separation by 'g'" in str(result) and "no events where g = a" in str(result)

    complete = fi.compare({"m": fi.Formula("y ~ z + x", link=link)}, data.assign(y=data["x"] > 0.3))
    assert (complete["deviance", "m"].value, complete["auc", "m"].value) == (0, 1)
    assert "has separation by 'x':" in str(complete)


@pytest.mark.parametrize("outlier", [1e3, 1e7])
def test_an_outlier_is_not_separation(outlier):
    data = simulated(200)
    result = fi.compare("y ~ x", pd.concat([data, data.head(1).assign(x=outlier, y=1)]))
    assert not result.notes
    assert list(result.coefficients["estimate"]) == pytest.approx(
        list(smf.logit("y ~ x", data).fit(disp=0).params)
    )


def test_a_fit_that_does_not_converge_gets_no_tests(monkeypatch):
    monkeypatch.setattr(fitting, "maximise", lambda *a, **k: maximise(*a, **{**k, "most_steps": 1}))
    result = fi.compare({"m": "y ~ x"}, simulated(100))
    assert "not_converged" in result["aic", "m"].codes and result["brier", "m"].status == "ok"
    assert result.coefficients["p_value"].isna().all()


def test_test_rows_use_what_the_training_rows_taught():
    train, test = simulated(400), simulated(150, 1).query("g != 'a' and abs(x) < 2")
    fit = smf.logit("y ~ bs(x, df=4) + g + standardize(z)", train).fit(disp=0)
    found = one("y ~ bs(x, df=4) + g + scale(z)", train, test=test)
    assert found["log_loss"].value == pytest.approx(log_loss(test["y"], fit.predict(test)))
    assert found["aic"].status == "undefined" and found["hosmer_lemeshow"].df == 10


def test_a_cell_that_the_fit_never_saw_is_refused():
    data = simulated(300).assign(h=lambda d: d["z"] > 0)
    with pytest.raises(fi.FitIndexError, match="aliased or empty"):
        fi.compare("y ~ g * h", data.query("not (g == 'c' and h)"), test=data)


def test_coded_maps_the_range_to_plus_and_minus_one():
    table = fi.compare("y ~ coded(x)", d8(x=d8()["x"] * 50 + 100)).coefficients
    assert list(table["estimate"]) == pytest.approx([0, special.logit(0.75)], abs=1e-9)


def test_expressions_mean_what_they_do_in_r():
    data = simulated(300).assign(
        small=lambda d: (40 * d["x"]).astype("int8"), a=lambda d: d["x"] > 0, b=lambda d: d["z"] > 0
    )
    data = data.assign(square=data["small"].astype(float) ** 2, total=1 * data["a"] + data["b"])
    assert_same(
        fi.compare("y ~ I(small**2) + I(a + b)", data), fi.compare("y ~ square + total", data)
    )


def test_an_outcome_expression_keeps_missing_values_missing():
    data = load("birthwt.csv").astype({"bwt": float})
    data.loc[:4, "bwt"] = np.nan
    assert_same(fi.compare("I(bwt < 2500) ~ lwt", data), fi.compare("low ~ lwt", data[5:]))


def test_a_dot_is_every_column_without_another_role():
    data = simulated(100)[["y", "x", "z"]].assign(w=2)
    assert_same(fi.compare("y ~ .", data, weights="w"), fi.compare("y ~ x + z", data, weights="w"))


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda d: d.to_dict("list"),
    ],
)
def test_other_tables(titanic, convert):
    model = "survived ~ age + embarked + sex"
    assert_same(fi.compare(model, convert(titanic)), fi.compare(model, titanic))


def test_each_model_keeps_its_own_rows(titanic):
    result = fi.compare(
        {"a": "survived ~ age", "b": "survived ~ sex", "c": "survived ~ age + sex"},
        titanic,
        rows="each",
    )
    assert list(result.matrix.loc["n"]) == [1046, 1309, 1046]
    assert set(zip(result.pairs["model"], result.pairs["reference"], strict=True)) == {("c", "a")}
    assert "*" not in str(result)


def test_a_term_that_handles_missing_values_keeps_its_rows(titanic):
    text = "survived ~ age.fillna(28) + age.isna()"
    assert one(text, titanic)["aic"].value == pytest.approx(
        smf.logit(text, titanic).fit(disp=0).aic
    )


def test_booleans_and_zeros_and_ones_are_one_outcome():
    assert one("y ~ x", d8(), test=d8().astype({"y": bool}))["auc"].value == 0.75


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("small", ["a", "z"])
def test_a_small_group_at_high_risk_among_rare_events(link, small):
    """A plain Newton step overshoots for that group, while gaining on the whole."""
    data = {"g": ["m", "n", small], "y": [300, 9000, 2], "n": [10**6, 10**6, 3]}
    rates = np.divide(data["y"], data["n"])
    saturated = data["n"] @ (special.xlogy(rates, rates) + special.xlogy(1 - rates, 1 - rates))
    found = one(fi.Formula("y ~ g", link=link), data, trials="n")
    assert (
        found["log_likelihood"].value == pytest.approx(saturated, rel=1e-12) and found["lr"].df == 2
    )


@pytest.mark.parametrize(
    "right", ["x + x*x", "x:x", "x * z * x", "z:x:x", "log(p):log(p)", "(x)^2"]
)
def test_a_term_times_itself_is_refused(right):
    with pytest.raises(fi.InputError, match=r"I\(x\*\*2\)"):
        fi.compare(f"y ~ {right}", simulated(100))


@pytest.mark.parametrize("right", ["x * (x + z)", "(x + z) * (x + z)", "x * ."])
def test_a_sum_may_repeat_a_term(right):
    terms = fi.compare(f"y ~ {right}", simulated(100)[["y", "x", "z"]]).terms["term"]
    assert list(terms) == ["x", "z", "x:z"]
