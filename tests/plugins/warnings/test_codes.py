"""Codes fitted as numbers, and matched sets. benchmarks/diagnosis.py gives the rates."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.formula.api as smf

import fitindex as fi

N = 1200
rng = np.random.default_rng(0)
X, NOISE = rng.normal(size=N), rng.logistic(size=N)
AGE, SCORE, COUNT = rng.integers(18, 86, N), rng.integers(1, 6, N), rng.poisson(2, N)


def sample(k, effect=0.0, codes=()):
    latent = 0.7 * X + effect - np.mean(effect) + NOISE
    k = np.array(k, float)
    k[: len(codes)] = codes
    return pd.DataFrame(
        {"k": k, "x": X, "y": (latent > 0) * 1, "grade": np.digitize(latent, [-1, 1])}
    )


def said(data, model="y ~ x + k", **call):
    result = fi.compare({"m": model}, data, on_error="raise", **call)
    codes = [code for note in (result.verdict, *result.notes) for code in note.codes]
    others = ("only_model", "training_rows", "caution", "small_sample", "data_file")
    return result.verdict, [code for code in codes if code not in others]


@pytest.mark.parametrize(
    ("k", "codes", "words"),
    [
        (AGE, [99] * 40, "k is 99 for 40 subjects"),
        (AGE, [999], "k is 999 for 1 subject,"),
        (AGE, [-1] * 5 + [998, 999], 'missing="k=-1,k=998,k=999"'),
        (SCORE, [9] * 20, "k is 9 for 20"),
        (SCORE > 2, [8, 9, 9], "k is 8 or 9 for 3"),
        (COUNT, [-9] * 5, "k is -9 for 5"),
        (25 + 3 * NOISE[::-1].clip(-3, 3), [99.9] * 4, "k is 99.9 for 4"),
    ],
)
def test_a_missing_code_is_named_even_if_no_test_fails(k, codes, words):
    text, found = said(sample(k, codes=codes))
    assert found[0] == "missing_code" and words in text


def test_the_command_gives_the_flag_that_reads_the_codes_as_missing(command):
    sample(AGE, codes=[-1] * 5 + [998, 999]).to_csv("a.csv", index=False)
    printed = " ".join(command("compare", "a.csv", "y ~ x + k").out.split())
    assert '--missing "k=-1,k=998,k=999"' in printed and "fi.read" not in printed


@pytest.mark.parametrize(
    "model",
    [
        "y ~ x + k",
        "y ~ x + log(k)",
        "y ~ x + rcs(k, 4)",
        fi.Formula("grade ~ x + k", family="multinomial"),
    ],
)
def test_a_missing_code_is_not_also_taken_for_a_curve(model):
    data = sample(AGE, 0.02 * AGE, [999] * 60)
    assert said(data, model)[1] == ["missing_code"]


def test_a_missing_code_in_other_layouts():
    data = sample(AGE, codes=[99] * 40)
    counted = data[["y", "k"]].value_counts().reset_index()
    stack = pd.concat([data.assign(m=1), data.assign(m=2, x=data.x + NOISE[::-1] / 9)])
    for text, _ in (
        said(counted, "y ~ k", weights="count"),
        said(stack, imputation="m"),
        said(None, smf.logit("y ~ x + k", data).fit(disp=0)),
    ):
        assert "k is 99 for 40 subjects" in text


@pytest.mark.parametrize("terms", ["k + I(k == 9)", "C(k)", "I(k > 2)", "np.minimum(k, 5)"])
def test_a_code_that_the_formula_deals_with(terms):
    assert "missing_code" not in said(sample(SCORE, codes=[9] * 30), f"y ~ x + {terms}")[1]


@pytest.mark.parametrize(
    "k",
    [
        np.arange(N) % 100,
        np.arange(N) % 10,
        np.arange(N) % 3 - 1,
        np.arange(N) % 2 * 2 - 1,
        np.array([0, 1, 3, 9])[np.arange(N) % 4],
        np.array([0, 33, 66, 99])[np.arange(N) % 4],
        np.minimum(AGE + 30, 99),
        (80 + 10 * NOISE[::-1]).clip(max=99),
        NOISE[::-1].clip(-1, 1),
        np.append(np.minimum(COUNT, 5)[1:], 9),
    ],
)
def test_real_values_are_not_called_missing(k):
    assert "missing_code" not in said(sample(k))[1]


def test_the_large_families_of_the_titanic_are_no_codes():
    assert "missing_code" not in said(fi.titanic(), "survived ~ age + sibsp + parch + fare")[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    "effects", [(0, 1, 0), (0, 1, -0.4, 0.6), (0, 1, -0.4, 0.6, 0.7, -0.5, 0.4)]
)
@pytest.mark.parametrize("family", ["binomial", "ordinal", "multinomial"])
def test_regions_fitted_as_a_number(effects, family):
    k = np.arange(N) % len(effects)
    data, y = sample(k + 1, np.array(effects)[k]), "y" if family == "binomial" else "grade"
    text, found = said(data, fi.Formula(f"{y} ~ x + k", family=family))
    assert found == ["coded_categories"] and "Try C(k)." in text
    assert "coded_categories" not in said(data, fi.Formula(f"{y} ~ x + C(k)", family=family))[1]


@pytest.mark.parametrize(
    ("k", "effect", "advice"),
    [
        (COUNT, 0.25 * (COUNT - 2) ** 2, "Try rcs(k, 4)."),
        (SCORE, 0.3 * (SCORE - 3) ** 2, "Try rcs(k, 4), or C(k)"),
        (AGE % 3, 2.0 * (AGE % 3 > 0), "Try C(k)."),
    ],
)
def test_curves_in_counts_and_scores_are_not_called_codes(k, effect, advice):
    text, found = said(sample(k, effect))
    assert found == ["not_linear"] and advice in text


@pytest.mark.parametrize(
    ("labelled", "code"), [("1234", "coded_categories"), ("135", "not_linear")]
)
def test_value_labels_point_to_categories_unless_they_anchor_a_scale(labelled, code, tmp_path):
    labels = {"k": {int(own): f"Level {own}" for own in labelled}}
    data = sample(SCORE, 0.3 * (SCORE - 3) ** 2)
    pyreadstat.write_sav(data, tmp_path / "a.sav", variable_value_labels=labels)
    assert said(fi.read(tmp_path / "a.sav"))[1] == [code]


MATCHED = pd.DataFrame({"set": np.arange(160) // 4, "y": np.arange(160) % 4 == 0, "x": X[:160]})


@pytest.mark.parametrize(
    ("model", "call"),
    [("y ~ x", {"cluster": "set"}), ("y ~ x", {"strata": "set"}), ("y ~ x + C(set)", {})],
)
def test_matched_sets(model, call):
    text, found = said(MATCHED, model, indices="n", **call)
    assert found[0] == "matched_sets" and "40 of 40" in text and "conditional logistic" in text


def test_other_clusters_are_not_matched_sets():
    periods = np.random.default_rng(1).geometric(0.25, 200)
    at_risk = pd.DataFrame({"set": np.repeat(np.arange(200), periods)})
    at_risk = at_risk.assign(y=~at_risk["set"].duplicated(keep="last"), x=X[: len(at_risk)])
    for data in (at_risk, sample(AGE).assign(set=np.arange(N) // 2)):
        assert "matched_sets" not in said(data, "y ~ x", cluster="set", indices="n")[1]
