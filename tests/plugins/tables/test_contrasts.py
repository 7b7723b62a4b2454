"""The table `contrasts`, the options `at` and `terms`, and the covariance matrix.

`tests/data/contrasts.R` made R's values.
"""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fitindex as fi
from fitindex.cli.main import cli
from support import DATA, load

R = json.loads((DATA / "r_contrasts.json").read_text())
BOTH = ["difference", "difference_std_error"]
BIRTHS = load("birthwt.csv")
HOUSING = load("housing.csv").astype({"Sat": pd.CategoricalDtype(["Low", "Medium", "High"], True)})
PIMA = load("pima_imputed.csv").query("imputation > 0")
SURVEY = {"cluster": "psu", "strata": "stratum", "sampling_weights": "weight"}
SPLINE = "low ~ rcs(age, [17, 23, 32]) * smoke + lwt + race"


def fitted(model, data=BIRTHS, **arguments):
    models = model if isinstance(model, dict) else {"m": model}
    return fi.compare(models, data, indices="n", on_error="raise", **arguments)


def codes(table):
    return [fi.Note.of(note).codes for note in table["note"]]


def test_a_spline_in_an_interaction_agrees_with_rms():
    table = fitted(SPLINE).table("contrasts", term="age", values=[20, 25, 30], at="smoke")
    right = np.array(R["spline"])
    assert list(table["level"]) == ["25", "25", "30", "30"]
    assert list(table["at_smoke"]) == [0, 1, 0, 1]
    assert_allclose(table[[*BOTH, "p_value"]], right[:, [0, 1, 4]], rtol=1e-6)
    assert_allclose(table[["estimate", "lower", "upper"]], np.exp(right[:, [0, 2, 3]]), rtol=1e-6)


def test_a_survey_agrees_with_svycontrast():
    result = fitted("high ~ race + female * age + I(age**2)", load("nhanes.csv"), **SURVEY)
    table = result.table("contrasts", term="age", values=[1, 3], at={"female": 1})
    assert_allclose(table[[*BOTH, "df"]], [R["survey"]], rtol=1e-6)


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_more_classes_agree_with_polr_and_multinom(family):
    result = fitted(fi.Formula("Sat ~ Infl * Cont + Type", family=family), HOUSING)
    table = result.table("contrasts", term="Infl", values=["High", "Low"], at={"Cont": "Low"})
    assert_allclose(table[BOTH], np.atleast_2d(R[family]), rtol=1e-5)
    assert_allclose(table["estimate"], np.exp(np.atleast_2d(R[family])[:, 0]), rtol=1e-5)
    assert list(table.get("class", [])) == (["Medium", "High"] if family == "multinomial" else [])


def test_imputations_are_pooled_by_rubins_rules():
    result = fitted("type ~ skin * age + glu", PIMA, imputation="imputation")
    table = result.table("contrasts", term="skin", values=[20, 40], at={"age": 40})
    assert_allclose(table[[*BOTH, "df"]], [R["imputed"]], rtol=1e-6)
    weights = pd.Series({"skin": 20, "skin:age": 800})
    covariance = result.covariance().loc[weights.index, weights.index]
    assert_allclose(weights @ covariance @ weights, R["imputed"][1] ** 2, rtol=1e-6)


def test_another_link_gives_a_difference():
    result = fitted(fi.Formula("low ~ age * smoke", link="probit"))
    table = result.table("contrasts", term="age", values=[20, 30], at={"smoke": 1})
    assert_allclose(table["estimate"], R["probit"], rtol=1e-5)
    assert list(table["measure"]) == ["probit difference"]


def test_by_default_each_column_has_its_quartiles_or_levels():
    formula = "low ~ age + ptl + race + lwt * smoke"
    table = fitted(formula).table("contrasts")
    b = smf.logit(formula, BIRTHS).fit(disp=0).params
    right = [7 * b["age"], 3 * b["ptl"], b["race[T.other]"], b["race[T.white]"], np.nan, np.nan]
    assert_allclose(table["difference"], right, rtol=1e-6)
    assert codes(table)[-2:] == [("needs_at",)] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"term": "age"}, "depends on smoke"),
        ({"term": "age", "at": "lwt"}, "depends on smoke"),
        ({"term": "lwt", "values": [100, 100]}, "two different values"),
        ({"term": "lwt", "at": {"lwt": 100}}, "at cannot set 'lwt'"),
        ({"values": [1, 2]}, "values needs a column"),
        ({"term": ["age"]}, "one column"),
        ({"term": "race", "values": ["white", "green"]}, "no level 'green'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(fi.InputError, match=message):
        fitted(SPLINE).table("contrasts", **options)


def test_only_what_touches_an_aliased_or_separated_coefficient_is_undefined():
    aliased = fitted("low ~ age + twice + lwt", BIRTHS.assign(twice=2 * BIRTHS["age"]))
    table = aliased.table("contrasts")
    assert codes(table) == [("aliased",), ("aliased",), ()]
    assert list(table["estimate"].isna()) == [True, True, False]

    # The reference level has no events, which leaves the other two levels comparable.
    data = BIRTHS.assign(low=BIRTHS["low"] * (BIRTHS["race"] != "black"))
    separated = fitted("low ~ race", data)
    table = separated.table("contrasts", term="race", values=["white", "other", "black"])
    assert_allclose(table["estimate"], [(25 / 42) / (23 / 73), np.nan], rtol=1e-6)
    assert_allclose(table[BOTH[1]][0] ** 2, 1 / 25 + 1 / 42 + 1 / 23 + 1 / 73, rtol=1e-6)
    assert codes(table) == [(), ("separation",)]


def test_notes_mark_extrapolation_and_what_was_not_estimated():
    result = fitted(fi.Formula("low ~ age + I(lwt > 120)", offset="ftv / 10"))
    beyond = result.table("contrasts", term="age", values=[14, 45, 46])
    assert codes(beyond) == [(), ("extrapolated",)]
    for term, values, ratio in [("lwt", [90, 100], 1), ("ftv", [0, 2], np.exp(0.2))]:
        table = result.table("contrasts", term=term, values=values)
        assert_allclose(table[["estimate", "p_value"]], [[ratio, np.nan]])
        assert codes(table) == [("fixed_contrast",)]


@pytest.mark.slow
def test_a_factor_of_many_levels_agrees_with_its_counts():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"y": rng.integers(2, size=9000), "g": rng.integers(40, size=9000)})
    counts = pd.crosstab(data["g"], data["y"]).loc[[3, 7]].to_numpy()
    table = fitted("y ~ C(g)", data).table("contrasts", term="g", values=[3, 7])
    odds = counts[:, 1] / counts[:, 0]
    assert_allclose(table[BOTH], [[np.log(odds[1] / odds[0]), (1 / counts).sum() ** 0.5]], 1e-6)


@pytest.mark.slow
def test_the_command_gives_the_options(capsys):
    options = ["contrasts.term=age", "contrasts.values=[20, 30]", "contrasts.at=smoke"]
    options += ["regression.terms=lwt,smoke", "effects.terms=smoke", 'effects.at={"age": 20}']
    words = ["compare", str(DATA / "birthwt.csv"), SPLINE, "--show", "contrasts,regression,effects"]
    words += [word for option in options for word in ("--option", option)]
    cli.main(words, standalone_mode=False)
    printed = " ".join(capsys.readouterr().out.split())
    assert f"age: 30 vs 20 at smoke = 0 {np.exp(R['spline'][2][0]):.2f}" in printed
    assert "smoke: 1 vs 0 at age = 20" in printed
    assert "also adjusted for" in printed


def test_effects_at_set_values_agree_with_statsmodels():
    formula = "low ~ age * lwt + I(age**2) + ftv"
    fit, result = smf.logit(formula, BIRTHS).fit(disp=0), fitted(formula)

    def slope(b):
        rows = [[1, 30, 150, 30 * 150, 30**2, ftv] for ftv in BIRTHS["ftv"]]
        risk = fit.model.predict(b, rows)
        return (risk * (1 - risk)).mean() * (b @ [0, 1, 0, 150, 2 * 30, 0])

    b = fit.params.to_numpy()
    gradient = np.array([slope(b + step) - slope(b - step) for step in 1e-8 * np.eye(6)]) / 2e-8
    table = result.table("effects", terms="age", at={"age": 30, "lwt": 150})
    right = [slope(b), (gradient @ fit.cov_params() @ gradient) ** 0.5]
    assert_allclose(table[["estimate", "std_error"]], [right], rtol=1e-6)


def test_a_level_is_not_set_in_its_own_effect():
    formula = "low ~ smoke * age"
    fit, result = smf.logit(formula, BIRTHS).fit(disp=0), fitted(formula)
    table = result.table("effects", contrast="ratio", at={"smoke": 1, "age": 20})
    risks = fit.predict(pd.DataFrame({"smoke": [0, 1], "age": 20}))
    assert_allclose(table["estimate"][0], risks[1] / risks[0], rtol=1e-6)
    assert list(table["at_smoke"].isna()) == [True, False]
    with pytest.raises(fi.InputError, match="compares its levels"):
        result.table("effects", terms="smoke", at="smoke")


def test_regression_shows_the_chosen_terms_and_names_the_rest():
    models = {"a": "low ~ smoke", "b": "low ~ age * smoke + C(race) + lwt"}
    table = fitted(models).table("regression", terms=["race", "smoke"])
    shown = table[(table["model"] == "b") & (table["part"] == "coefficient")]
    assert list(shown["term"].unique()) == ["C(race)", "smoke", "age:smoke"]
    assert 'For "b": Estimates are also adjusted for age and lwt.' in table.attrs["notes"][0]
    assert "constant" not in set(table["part"])
    assert "constant" in set(fitted(models).table("regression", terms="Intercept")["part"])
    with pytest.raises(fi.InputError, match="'ht', which is no term"):
        fitted(models).table("regression", terms=["ht"])


def test_regression_orders_terms_that_no_model_shares():
    models = {"a": "low ~ smoke", "b": "low ~ lwt"}
    result = fitted(models, options={"regression": {"terms": ["lwt", "smoke"]}})
    printed = result.render(show="regression")
    assert printed.index("\nlwt ") < printed.index("\nsmoke ")


def test_the_covariance_matrix_agrees_with_statsmodels_and_polr():
    right = smf.logit("low ~ age + lwt", BIRTHS).fit(disp=0).cov_params()
    pd.testing.assert_frame_equal(fitted("low ~ age + lwt").covariance(), right, rtol=1e-6)
    ordinal = fitted(fi.Formula("Sat ~ Cont", family="ordinal"), HOUSING)
    assert_allclose(ordinal.covariance("m"), R["ordinal_covariance"], rtol=1e-4)
    assert list(ordinal.covariance().index) == list(ordinal.coefficients["term"])


def test_the_covariance_matrix_needs_one_model_with_standard_errors():
    models = {"shrunken": fi.Formula("low ~ age + lwt", shrink=True), "given": BIRTHS["lwt"] / 300}
    result = fitted(models)
    with pytest.raises(KeyError, match="Say which model"):
        result.covariance()
    for name in models:
        with pytest.raises(fi.Undefined, match=f"Model '{name}'"):
            result.covariance(name)
