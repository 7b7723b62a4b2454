"""Pairwise tests, coefficients, terms and stepwise selection."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.outliers_influence import variance_inflation_factor

import fitindex as fi
from support import BASE, WITH_SEX, flat, load, pair, simulated

BIRTH = "low ~ age + lwt + race + smoke"


def test_lr_in_either_order(titanic):
    forward, backward = (
        fi.compare(models, titanic) for models in ([BASE, WITH_SEX], [WITH_SEX, BASE])
    )
    assert pair(forward, "lr").value == pair(backward, "lr").value == pytest.approx(269.383987)
    assert pair(forward, "delong").value == pytest.approx(-pair(backward, "delong").value)
    assert np.isnan(pair(forward, "delong").p_value) and pair(forward, "delong").code == "nested"
    assert pair(forward, "brier").status == "undefined"


@pytest.mark.parametrize(
    ("smaller", "larger", "df"),
    [
        (fi.Formula("y ~ z", offset="x"), "y ~ x + z", 1),
        (fi.Formula("y ~ 1", offset="x"), "y ~ z", None),
        ("y ~ I(x + z)", "y ~ x + z", 1),
        ("y ~ x", "y ~ bs(x, df=5)", 4),
        ("y ~ x", "y ~ cr(x, df=4)", 2),
        ("y ~ I(g == 'a')", "y ~ 0 + g", 1),
        ("y ~ x", "y ~ scale(x)", None),
    ],
)
def test_nesting(smaller, larger, df):
    test = pair(fi.compare([smaller, larger], simulated(300)), "lr")
    assert test.df == df if df else test.status == "undefined"


def test_vuong_corrections():
    data = simulated(300)
    fits = [smf.logit(f, data).fit(disp=0) for f in ("y ~ x", "y ~ z + g")]
    gaps = fits[1].model.loglikeobs(fits[1].params) - fits[0].model.loglikeobs(fits[0].params)
    for correction, total in [
        ("aic", (fits[0].aic - fits[1].aic) / 2),
        ("bic", (fits[0].bic - fits[1].bic) / 2),
    ]:
        result = fi.compare(
            ["y ~ x", "y ~ z + g"], data, options={"vuong": {"correction": correction}}
        )
        assert pair(result, "vuong").value == pytest.approx(total / np.sqrt(300) / gaps.std(ddof=1))


def test_paired_differences_on_new_data():
    data = load("pima.csv")
    result, y = fi.compare(["a", "b"], data, y="outcome"), data["outcome"]
    delong = pair(result, "delong")
    assert (delong.lower, delong.upper) == pytest.approx((0.006565377657, 0.072506494643))  # pROC
    for key, loss in [
        ("brier", lambda p: (y - p) ** 2),
        ("log_loss", lambda p: -np.log(abs(1 - y - p))),
    ]:
        expected, found = stats.ttest_rel(loss(data["b"]), loss(data["a"])), pair(result, key)
        assert (found.lower, found.upper, found.p_value) == pytest.approx(
            (*expected.confidence_interval(), expected.pvalue)
        )


def test_identical_models_get_no_p_value():
    pairs = fi.compare({"a": "p", "b": "p"}, simulated(50), y="y").pairs.query("status == 'ok'")
    assert list(pairs["value"]) == [0, 0, 0] and pairs["p_value"].isna().all()


@pytest.mark.slow
def test_holm_and_reference():
    data = load("pima.csv")
    for _, rows in (
        fi.compare(["a", "b", "coarse"], data, y="outcome")
        .pairs.query("status == 'ok'")
        .groupby("test")
    ):
        assert list(rows["p_holm"]) == pytest.approx(
            list(multipletests(rows["p_value"], method="holm")[1])
        )
    pairs = fi.compare(["a", "b", "coarse"], data, y="outcome", reference="b").pairs
    assert (set(pairs["model"]), set(pairs["reference"])) == ({"a", "coarse"}, {"b"})


def test_odds_ratios_and_inflation():
    data = load("birthwt.csv")
    table = fi.compare(BIRTH, data).coefficients.set_index("term")
    assert list(table.loc["smoke", ["lower", "upper"]]) == pytest.approx(
        [1.3629515174, 6.0449590753]
    )  # R
    assert table.loc["race[T.white]", "reference"] == "black"
    fit = smf.logit(BIRTH, data).fit(disp=0)
    for at, name in list(enumerate(fit.model.exog_names))[1:]:
        assert 1 / table.loc[name, "tolerance"] == pytest.approx(
            variance_inflation_factor(fit.model.exog, at)
        )
        assert table.loc[name, "wald"] == pytest.approx(fit.tvalues[name] ** 2)


def test_terms_against_r():
    table = fi.compare(BIRTH, load("birthwt.csv")).terms
    assert list(table["value"]) == pytest.approx(
        [0.4374229, 4.2849629, 8.3021184, 8.0834029], abs=1e-7
    )
    assert list(table["df"]) == [1, 1, 2, 1]
    inside = fi.compare("y ~ x * g", simulated(200)).terms
    assert list(inside["status"]) == ["undefined", "undefined", "ok"]


def test_notes_on_thin_data():
    data = (
        simulated(60)
        .assign(h=lambda d: np.where(d["z"] > 0, "hi", "lo"))
        .query("not (g == 'a' and h == 'hi')")
    )
    text = flat(fi.compare("y ~ g * h", data))
    assert "no rows where g = a and h = hi" in text and "is likely to be overfitted" in text


def test_stepwise_removes_a_term_that_others_replace():
    data = simulated(8000)
    data["proxy"] = data["x"] + 0.5 * data["z"] + np.random.default_rng(1).normal(0, 0.35, 8000)
    result = fi.stepwise("y", ["x + z + proxy"], data)
    assert list(result.steps["action"] + " " + result.steps["term"]) == [
        "enter proxy",
        "enter x",
        "enter z",
        "remove proxy",
    ]
    assert result.formula == "y ~ x + z"
    null = smf.glm("y ~ 1", data, family=sm.families.Binomial()).fit()
    assert result.steps["score"][0] == pytest.approx(
        null.score_test(exog_extra=data[["proxy"]].to_numpy())[0].item()
    )


def test_stepwise_blocks_share_their_rows(titanic):
    result = fi.stepwise(
        "survived", [["fare", "sibsp", "parch"], "age + sex"], titanic, method="enter"
    )
    assert list(result.comparison.matrix.loc["n"]) == [1045, 1045]
    assert list(result.steps["block_df"]) == [3, 2]
    assert result.steps["model_chi2"][1] == pytest.approx(370.193653662)  # R
    searched = fi.stepwise("survived", ["age", "sex"], titanic)
    assert "terms were selected" in flat(searched) and "terms were selected" not in flat(result)


def test_stepwise_may_choose_nothing():
    result = fi.stepwise("y", ["g"], simulated(100), enter=1e-6)
    assert result.steps.empty and result.formula == "y ~ 1" and "step 0" in str(result)


def test_delong_does_not_blame_nesting_within_subgroups_of_training_data():
    pairs = fi.compare(["y ~ x", "y ~ z"], simulated(300), by="g").pairs
    tests = pairs[pairs["test"] == "delong"]
    assert len(tests) == 3 and tests["p_value"].isna().all()
    assert all("all their training data" in note and "nested" not in note for note in tests["note"])
