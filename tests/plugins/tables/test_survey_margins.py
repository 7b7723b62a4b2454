"""The unconditional variance of `risks` and `effects`. `tests/data/margins.R` made R's values."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import fitindex as fi
from support import DATA, flat, load

R = json.loads((DATA / "r_margins.json").read_text())
BOTH = ["estimate", "std_error"]
NHANES = load("nhanes.csv").assign(x=lambda rows: np.log(rows["weight"]) - 10)
SURVEY = {"cluster": "psu", "strata": "stratum", "sampling_weights": "weight"}
ADDITIVE = "high ~ race + age + female"


def fitted(model, data=NHANES, **arguments):
    return fi.compare({"m": model}, data, indices="n", on_error="raise", **arguments)


def log_ratios(result):
    ratios = result.table("effects", contrast="ratio")
    return np.transpose([np.log(ratios["estimate"]), ratios["std_error"] / ratios["estimate"]])


@pytest.mark.parametrize(
    ("name", "formula", "file", "design"),
    [
        ("survey", ADDITIVE, "nhanes.csv", SURVEY),
        ("weights", ADDITIVE, "nhanes.csv", {"sampling_weights": "weight"}),
        (
            "clusters",
            "present ~ week + active",
            "bacteria.csv",
            {"cluster": "child", "variance": "sandwich"},
        ),
    ],
)
def test_risks_and_their_contrasts_agree_with_svypredmeans(name, formula, file, design):
    result = fitted(formula, load(file), **design)
    risks = result.table("risks", at=formula.split()[-1])
    assert_allclose(risks[BOTH], R[name]["risks"], rtol=1e-6)
    assert_allclose(result.table("effects")[BOTH][-1:], R[name]["difference"], rtol=1e-6)
    assert_allclose(log_ratios(result)[-1:], R[name]["log_ratio"], rtol=1e-6)


def test_interactions_and_slopes_agree_with_r():
    result, expected = fitted("high ~ race + female * age", **SURVEY), R["interaction"]
    effects = result.table("effects")
    assert_allclose(effects[BOTH][2:], expected["effects"], rtol=1e-6)
    assert set(effects["df"]) == {16}
    assert_allclose(result.table("risks", at={"female": 1})[BOTH], expected["risk"], rtol=1e-6)
    assert_allclose(log_ratios(result)[3:], expected["log_ratios"], rtol=1e-6)
    ratio = result.table("effects", contrast="ratio").iloc[3]
    log_ratio, std_error = expected["log_ratios"][0]
    limits = np.exp(log_ratio + std_error * stats.t.ppf([0.025, 0.975], 16))
    assert_allclose(ratio[["lower", "upper"]].astype(float), limits, rtol=1e-6)


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_more_classes_agree_with_r(family):
    result = fitted(fi.Formula("age ~ female + x", family=family), **SURVEY)
    assert_allclose(result.table("risks", at={"female": 1})[BOTH], R[family]["risks"], rtol=1e-5)
    assert_allclose(result.table("effects")[BOTH], R[family]["effects"], rtol=1e-5)


@pytest.mark.parametrize(("name", "where"), [("all", None), ("some", "skin < 35")])
def test_imputations_agree_with_r(name, where):
    """As skin is imputed, a condition on it keeps other rows of each imputation."""
    data = load("pima_imputed.csv")
    data = data.assign(older=(data["age"] >= 30) * 1, weight=1 + data["npreg"] % 3)
    arguments = {"imputation": "imputation", "sampling_weights": "weight", "where": where}
    risks = fitted("type ~ glu + bmi + older", data, **arguments).table("risks", at="older")
    assert_allclose(risks[BOTH], R["imputations"][name], rtol=1e-6)


def test_a_risk_at_the_means_is_that_of_one_fixed_subject():
    risks = fitted(ADDITIVE, **SURVEY).table("risks", at={"female": 1}, others="means")
    assert_allclose(risks[BOTH], R["at_means"], rtol=1e-6)
    assert "The predictors are treated as fixed" in " ".join(risks.attrs["notes"])


def test_grouped_rows_and_a_test_set_change_nothing():
    design = {"cluster": "child", "variance": "sandwich"}
    rows = load("bacteria.csv")
    copies = rows.assign(n=1 + rows.index % 3)
    long = copies.loc[copies.index.repeat(copies["n"])]
    formula = "present ~ week + active"
    pd.testing.assert_frame_equal(
        fitted(formula, copies, weights="n", **design).table("risks"),
        fitted(formula, long, **design).table("risks"),
    )
    risks = fitted(formula, rows, test=rows[:100], **design).table("risks", at="active")
    assert_allclose(risks[BOTH], R["clusters"]["risks"], rtol=1e-6)


def test_the_plot_has_the_same_interval():
    figure = fitted(ADDITIVE, **SURVEY).figure("effect", column="female")
    risk, std_error = np.transpose(R["survey"]["risks"])
    half_width = stats.t.ppf(0.975, 16) * std_error / (risk * (1 - risk))
    limits = special.expit(special.logit(risk) + np.outer([-1, 1], half_width))
    (bars,) = figure.axes[0].collections
    assert_allclose(np.array(bars.get_segments())[:, :, 1].T, limits, rtol=1e-6)
    assert "unconditional" in figure.get_label()


@pytest.mark.slow
@pytest.mark.parametrize("key", ["risks", "effects"])
def test_the_report_says_which_variance_it_has(key):
    surveyed = flat(fitted(ADDITIVE, **SURVEY).render(show=[key, "methods"]))
    assert "The variance is unconditional" in surveyed and "Graubard BI, Korn EL (1999)" in surveyed
    plain = flat(fitted(ADDITIVE).render(show=[key, "methods"]))
    assert "The predictors are treated as fixed" in plain and "Graubard" not in plain
