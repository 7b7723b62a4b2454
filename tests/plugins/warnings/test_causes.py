"""What the verdict says of a model with a known fault. benchmarks/diagnosis.py gives the rates."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fitindex as fi
from support import flat

MODEL = "y ~ x + z"
ORDINAL = fi.Formula(MODEL, family="ordinal")


def sample(n=1500, more=lambda d: 0, seed=0, noise="logistic"):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, 2)), columns=["x", "z"])
    latent = 0.5 * data.x + 0.5 * data.z + more(data) + getattr(rng, noise)(size=n)
    return data.assign(y=(latent > 0) * 1, latent=latent, site=data.index % 100)


def with_typo(data, value, outcome=0):
    row = data.index[data["y"] == outcome][3]
    return data.assign(x=data["x"].mask(data.index == row, value)).rename(index={row: "typo"})


def ordered(data, gap=0.0):
    return data.assign(y=(data.latent > -1) * 1 + (data.latent + gap * data.x > 1))


def said(model, data, **call):
    """The verdict, and the codes of its warnings."""
    verdict = fi.compare({"m": model}, data, on_error="raise", **call).verdict
    return verdict, set(verdict.codes) - {"only_model", "training_rows", "caution"}


def warned(model, data, **call):
    return said(model, data, **call)[1]


def test_the_odds_ratios_are_those_of_the_two_fits():
    data = with_typo(sample(), 9999)
    ratios = [
        np.exp(smf.logit(MODEL, d).fit(disp=0).params["x"]) for d in (data, data.drop("typo"))
    ]
    assert said(MODEL, data)[0].endswith(
        'In model "m", the odds ratio for x depends on row typo '
        f"(case {data.index.get_loc('typo') + 1}, if the first is 1): without that row it goes "
        "from "
        f"{ratios[0]:.2f} to {ratios[1]:.2f} and becomes significant. Check the row for an error."
    )


@pytest.mark.parametrize("value", [80, 1e4, 1e7])
@pytest.mark.parametrize("call", [{}, {"cluster": "site"}])
def test_a_gross_error_cannot_hide_behind_its_own_pull(value, call):
    assert "row typo" in said(MODEL, with_typo(sample(600), value), indices="n", **call)[0]


@pytest.mark.parametrize("value", [1e9, 1e30])
def test_an_error_as_large_as_a_fill_value_is_refused(value):
    with pytest.raises(fi.FitIndexError, match="'x' has the value"):
        fi.compare(MODEL, with_typo(sample(600), value))


@pytest.mark.parametrize(
    "model", [fi.Formula(MODEL, link="probit"), fi.Formula(MODEL, penalty="firth"), ORDINAL]
)
def test_a_typo_is_not_also_taken_for_misfit(model):
    data = ordered(sample()) if model is ORDINAL else sample()
    text, codes = said(model, with_typo(data, 900))
    assert "row typo" in text and codes == {"influential_row"}


def test_a_typo_in_a_grouped_row():
    data = pd.DataFrame({"x": [1, 2, 30, 4, 5, 6], "y": [10, 18, 27, 41, 55, 68], "n": 100})
    assert "depends on row 2" in flat(fi.compare("y ~ x", data, trials="n"))


def test_an_extreme_value_that_changes_nothing_is_not_named():
    assert not warned(MODEL, with_typo(sample(), 900, outcome=1))


def test_counts_of_each_outcome_are_not_taken_for_influential_rows():
    assert not warned(
        MODEL, sample()[["y", "x", "z"]].round().value_counts().reset_index(), weights="count"
    )


@pytest.mark.parametrize(
    ("data", "code", "name"),
    [
        (sample(more=lambda d: 0.3 * d.z**2), "not_linear", "(p < .001). Try rcs(z, 4)"),
        (sample(more=lambda d: 0.5 * d.x * d.z), "missing_interaction", "x:z"),
        (sample(8000, lambda d: d.x + d.z, noise="gumbel"), "wrong_link", "logit"),
        (sample(90_000, lambda d: 0.3 * d.z**2 - 4), "not_linear", "rcs(z, 4)"),
    ],
)
def test_the_cause_of_misfit_is_named(data, code, name):
    text, codes = said(MODEL, data)
    assert code in codes and name in text


def test_the_remedy_silences_the_warning():
    assert not warned("y ~ x + rcs(z, 4)", sample(more=lambda d: 0.3 * d.z**2))


def test_a_wrong_offset():
    assert "wrong_offset" in warned(fi.Formula("y ~ x", offset="z"), sample())


def test_trivial_misfit_in_a_huge_sample_is_passed_over():
    data = sample(200_000, lambda d: 0.04 * d.z**2)
    result = fi.compare({"m": MODEL}, data)
    assert (
        result.table("linearity")["p_value"].min() < 1e-6 and "caution" not in result.verdict.codes
    )


def test_repeated_rows_are_no_evidence_once_they_are_clustered():
    data = sample(400)
    data = data.loc[data.index.repeat(40)]
    assert warned(MODEL, data) and not warned(MODEL, data, cluster="site", indices="n")


def test_nothing_is_tested_where_tests_do_not_hold():
    data = sample(more=lambda d: 0.5 * d.z**2)
    assert not warned(MODEL, data.assign(site=data.site % 4), cluster="site")


@pytest.mark.slow
@pytest.mark.parametrize("call", [{}, {"indices": "n"}, {"cluster": "site", "indices": "n"}])
def test_the_term_with_non_proportional_odds_is_named(call):
    text, codes = said(ORDINAL, ordered(sample(), gap=0.6), **call)
    assert "for x (p < .001)." in text and codes == {"non_proportional"}


@pytest.mark.slow
def test_true_models_are_seldom_blamed():
    alarms = [
        bool(warned(MODEL, data)) + bool(warned(ORDINAL, ordered(data)))
        for data in (sample(400, seed=seed) for seed in range(50))
    ]
    assert sum(alarms) <= 10
