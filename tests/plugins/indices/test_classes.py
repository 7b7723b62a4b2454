"""Outcomes with more than two classes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import fitindex as fi
from support import D8_VALUES, assert_same, assert_values, d8, load, one, pair

ORDER = ["Low", "Medium", "High"]


@pytest.fixture
def scored():
    rng = np.random.default_rng(0)
    p = rng.dirichlet([2, 1, 1, 3], 600)
    return p, (rng.random((600, 1)) > p.cumsum(axis=1)).sum(axis=1)


def test_against_scikit_learn(scored):
    p, y = scored
    expected = {
        "auc": metrics.roc_auc_score(y, p, multi_class="ovo"),
        "log_loss": metrics.log_loss(y, p),
        "mcfadden": metrics.d2_log_loss_score(y, p),
        "accuracy": metrics.accuracy_score(y, p.argmax(axis=1)),
        "brier": sum(metrics.brier_score_loss(y == k, p[:, k]) for k in range(4)),
        "entropy": 1 - stats.entropy(p, axis=1, base=4).mean(),
    }
    found = one(p, y=y)
    assert_values(found, expected, 1e-12)
    assert "two_classes_only" in found["gamma"].codes and "needs_order" in found["rps"].codes


def test_ranked_probability_score(scored):
    p, y = scored
    expected = np.mean(
        [metrics.brier_score_loss(y <= k, p[:, : k + 1].sum(axis=1)) for k in range(3)]
    )
    labels = ["none", "mild", "bad", "awful"]
    outcome = pd.Categorical.from_codes(y, labels, ordered=True)
    assert one(pd.DataFrame(p, columns=labels).sort_index(axis=1), y=outcome)[
        "rps"
    ].value == pytest.approx(expected)


@pytest.mark.parametrize("ordered", [False, True])
def test_hosmer_lemeshow_against_qcut(scored, ordered):
    p, y = scored
    groups = pd.qcut(p @ np.arange(4) if ordered else 1 - p[:, 0], 10, labels=False)
    observed, expected = (pd.DataFrame(v).groupby(groups).sum() for v in (np.eye(4)[y], p))
    found = one(p, y=pd.Categorical(y, ordered=ordered))["hosmer_lemeshow"]
    assert (found.value, found.df) == pytest.approx(
        (((observed - expected) ** 2 / expected).sum().sum(), 30)
    )


def test_hosmer_lemeshow_df_of_fits(scored):
    data = {"y": scored[1], "x": scored[0][:, 0]}
    assert [
        one(fi.Formula("y ~ x", family=f), data)["hosmer_lemeshow"].df
        for f in ("multinomial", "ordinal")
    ] == [24, 26]


@pytest.mark.parametrize(
    ("link", "estimates", "errors"),
    [
        (
            "logit",
            [-1.2873671, -0.7079550, -0.2696550, -1.5891062, -0.4346221],
            [0.12581, 0.12272, 0.09341, 0.11644, 0.11019],
        ),
        (
            "probit",
            [-0.7855323, -0.4293787, -0.1681912, -0.9732828, -0.2626773],
            [0.07585, 0.07448, 0.05713, 0.06947, 0.06716],
        ),
        (
            "cloglog",
            [-0.9002705, -0.5269248, -0.1609446, -1.5297569, -0.6949120],
            [0.09198, 0.09317, 0.06442, 0.09091, 0.08499],
        ),
    ],
)
def test_ordinal_coefficients_against_r(link, estimates, errors):
    model = fi.Formula("Sat ~ Infl + Cont", family="ordinal", link=link, classes=ORDER)
    table = fi.compare(model, load("housing.csv")).coefficients
    assert list(table["term"][-2:]) == ["Low | Medium", "Medium | High"]
    assert list(table["estimate"]) == pytest.approx(estimates, abs=1e-6)
    assert list(table["std_error"]) == pytest.approx(errors, abs=1e-5)


def test_multinomial_coefficients_against_r():
    table = fi.compare(
        fi.Formula("Sat ~ Infl + Cont", family="multinomial", classes=ORDER), load("housing.csv")
    ).coefficients
    high = table[table["term"].str.startswith("High: ")]
    assert list(high["estimate"]) == pytest.approx(
        [1.2557064, -1.5979695, -0.8502594, -0.3607050], abs=1e-6
    )
    assert list(high["std_error"]) == pytest.approx(
        [0.1464942, 0.1639945, 0.1611417, 0.1202665], abs=1e-6
    )


def test_order_is_never_guessed():
    data, model = load("housing.csv"), fi.Formula("Sat ~ Infl", family="ordinal")
    for column in (data["Sat"], data["Sat"].astype("category")):
        with pytest.raises(fi.FitIndexError, match="never guessed"):
            fi.compare(model, data.assign(Sat=column))
    declared = fi.compare(model, data.assign(Sat=pd.Categorical(data["Sat"], ORDER, ordered=True)))
    assert_same(
        declared, fi.compare(fi.Formula("Sat ~ Infl", family="ordinal", classes=ORDER), data)
    )
    assert "Low < Medium < High" in str(declared)


def test_pairs_carry_over():
    models = {
        "small": fi.Formula("Sat ~ 1", family="multinomial"),
        "large": fi.Formula("Sat ~ Infl + Type + Cont", family="multinomial"),
        "ordinal": fi.Formula("Sat ~ Infl", family="ordinal", classes=ORDER),
    }
    result = fi.compare(models, load("housing.csv"), reference="large")
    assert (pair(result, "lr", "small").value, pair(result, "lr", "small").df) == pytest.approx(
        (178.79375, 12)
    )
    assert (pair(result, "lr", "ordinal").status, pair(result, "vuong", "ordinal").status) == (
        "undefined",
        "ok",
    )


def test_an_empty_cell_separates():
    data = pd.DataFrame({"g": list("aaaaaabbbb"), "y": [0, 0, 1, 1, 2, 2, 0, 0, 0, 1]})
    result = fi.compare({"m": fi.Formula("y ~ g", family="multinomial")}, data)
    saturated = 6 * np.log(1 / 3) + 3 * np.log(3 / 4) + np.log(1 / 4)
    assert result["deviance", "m"].value == pytest.approx(-2 * saturated)
    assert "separation by 'g'" in str(result) and "no 2 where g = b" in str(result)
    assert list(result.coefficients["std_error"].isna()) == [False, False, False, True]


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_two_classes_are_the_binomial(family):
    assert_values(one(fi.Formula("y ~ x", family=family), d8()), D8_VALUES)


def test_no_intercept_is_tested_against_equal_shares(titanic):
    found = one(fi.Formula("pclass ~ 0 + age", family="multinomial"), titanic)
    assert (found["null_deviance"].value, found["lr"].df) == pytest.approx(
        (2 * 1046 * np.log(3), 2)
    )
