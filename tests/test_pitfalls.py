"""Small inputs on which other tools have gone wrong."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

import fitindex as fi
from support import D8_VALUES, assert_values, d8, flat, one, pair

P4 = {"y": [0, 0, 1, 1], "p": [0.2, 0.6, 0.4, 0.9]}
WORDS = d8()["y"].map({0: "no", 1: "yes"})


def test_d8_and_p4():
    assert_values(one("y ~ x", d8()), D8_VALUES)
    slope = fi.compare("y ~ x", d8()).coefficients.iloc[1]
    assert (slope["estimate"], slope["std_error"]) == approx((2.1972, 1.6330), abs=5e-5)
    assert_values(one("p", P4, y="y"), {"auc": 0.75, "brier": 0.1925, "log_loss": 0.5403}, 5e-5)


@pytest.mark.parametrize(
    ("y", "event"),
    [
        (d8()["y"] == 1, "True"),
        (WORDS, "yes"),
        (pd.Categorical(WORDS, ["yes", "no"]), "yes"),
        (["YES", "No", "no", "NO", "yes", "Yes", "yes", "no"], "YES"),
        (d8()["y"].astype("Int64"), "1"),
    ],
)
def test_event_is_inferred_and_printed(y, event):
    assert_values(one("y ~ x", d8(y=y)), D8_VALUES)
    assert f"Outcome: y = {event} (4 events in 8 rows)." in str(fi.compare("y ~ x", d8(y=y)))


def test_other_codings_ask_for_the_event():
    data = d8(y=d8()["y"] + 1)
    with pytest.raises(fi.FitIndexError, match="values 1, 2.*event=2"):
        fi.compare("y ~ x", data)
    assert_values(one("y ~ x", data, event=2), D8_VALUES)


def test_auc_is_never_flipped():
    auc = one([0.8, 0.7, 0.3, 0.1], y=[0, 0, 1, 1])["auc"]
    assert auc.value == 0 and "reversed_ranking" in auc.codes


def test_class_columns_match_by_label():
    rows = [[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.1, 0.3, 0.6]]
    for model in (
        pd.DataFrame(rows, columns=list("cba")),
        fi.Predictions(rows, classes=list("cba")),
        np.fliplr(rows),
    ):
        assert_values(one(model, y=list("cba")), {"log_loss": 0.3635}, 5e-5)


def test_missing_rows_are_dropped_for_every_model():
    data = pd.concat([d8(), pd.DataFrame({"x": np.nan, "y": [0, 1]})])
    result = fi.compare({"null": "y ~ 1", "x": "y ~ x"}, data)
    assert "in 8 rows; 2 rows with missing x were dropped" in str(result)
    assert result["mcfadden", "x"].value == approx(0.1887, abs=5e-5)
    assert pair(result, "lr").value == approx(2.093, abs=5e-4)


def test_series_pair_by_label():
    y, p = pd.Series(P4["y"]), pd.Series(P4["p"])
    assert one(p[::-1], y=y)["auc"].value == 0.75
    assert one(p[::-1], pd.DataFrame({"y": y}), y="y")["auc"].value == 0.75
    with pytest.raises(fi.FitIndexError, match="does not match"):
        fi.compare(p.set_axis([1, 2, 3, 4]), y=y)
    with pytest.raises(fi.FitIndexError, match="differs from another"):
        fi.compare({"a": p, "b": p[::-1]}, y=P4["y"])


def test_certain_predictions():
    assert one([0, 1, 0.5, 0.5], y=[0, 1, 0, 1])["log_likelihood"].value == approx(
        -1.3863, abs=5e-5
    )
    loss = one(fi.Predictions(np.float32([1, 1]), scale="probability"), y=[1, 0])["log_loss"]
    assert loss.value == math.inf and "in 1 of the rows" in loss.note


def test_pair_counts_do_not_overflow():
    found = one(np.repeat([0.8, 0.2], 60_000), y=np.repeat([1, 0], 60_000))
    assert (found["concordant"].value, found["auc"].value) == (3_600_000_000, 1)


def test_pseudo_r2_does_not_underflow():
    expected = {key: D8_VALUES[key] for key in ("mcfadden", "cox_snell", "nagelkerke")}
    assert_values(one("y ~ x", pd.concat([d8()] * 1000)), expected)


def test_far_tail():
    test = one([0.5] * 90, y=[1] * 90)["pearson"]  # (90 - 45)^2 / 22.5
    assert (test.value, test.df) == approx((90, 1))
    assert test.p_value == approx(2.38e-21, rel=2e-3, abs=0)


@pytest.mark.parametrize(
    "values", [[-1.2, 0.3, 0.1, 2.0], [20, 60, 40, 90], [0.2, 0.6, np.inf, np.nan]]
)
def test_scale_is_never_guessed(values):
    with pytest.raises(fi.FitIndexError, match="scale"):
        fi.compare(values, y=P4["y"])


def test_ranks_come_from_the_logits():
    found = one(fi.Predictions([40, 41], scale="logit"), y=[0, 1])
    assert (found["auc"].value, found["log_loss"].value) == approx((1, 20))


def test_separation():
    data = d8(y=[1, 1, 0, 0, 0, 0, 0, 0])
    result = fi.compare("y ~ x", data, indices="all")
    assert "separation by 'x'" in str(result)
    assert result["lr", "y ~ x"].value == approx(3.452, abs=5e-4)
    assert result["wald", "y ~ x"].status == "undefined"
    slope = result.coefficients.iloc[1]
    assert slope["estimate"] == -math.inf and slope[["std_error", "wald", "p_value"]].isna().all()


def test_aliasing():
    result = fi.compare({"m": "y ~ x + z"}, d8(z=1 - d8()["x"]))
    assert "aliased (collinear) with earlier ones: 'z'" in str(result)
    assert (result["lr", "m"].df, result["aic", "m"].value) == approx((1, 12.997), abs=5e-4)


def test_layouts():
    assert_values(one("y ~ x", {"x": [0, 1], "y": [1, 3], "n": [4, 4]}, trials="n"), D8_VALUES)
    result = fi.compare({"m": "y ~ x"}, d8(w=10), weights="w")
    assert (result["n", "m"].value, result["lr", "m"].value) == approx((80, 20.93), abs=5e-3)
    assert result.coefficients["std_error"][1] == approx(0.5164, abs=5e-5)
    with pytest.raises(fi.FitIndexError, match="sampling_weights"):
        fi.compare("y ~ x", d8(w=0.5), weights="w")


def test_null_model_keeps_the_offset():
    assert_values(
        one(fi.Formula("y ~ x", offset="x"), d8()),
        {"null_deviance": 2 * 4.7926, "lr": 0.5879},
        1e-4,
    )


def test_no_intercept():
    found = one("y ~ 0 + x", d8())
    assert_values(found, {"aic": 12.044, "lr": 1.046})
    assert found["lr"].df == 1 and "no_intercept" in found["lr"].codes
    assert_values(one("y ~ 0 + C(x)", d8()), D8_VALUES)  # These columns do span a constant.


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rule", ["sas", "stata"])
def test_hosmer_lemeshow_never_splits_a_tie(seed, rule):
    y = np.concatenate([np.arange(10) < events for events in (3, 3, 9)])
    data = pd.DataFrame({"y": y, "p": np.repeat([0.2, 0.5, 0.8], 10)}).sample(
        frac=1, random_state=seed
    )
    test = one(
        fi.Predictions("p", n_params=2), data, y="y", options={"hosmer_lemeshow": {"rule": rule}}
    )
    assert (test["hosmer_lemeshow"].value, test["hosmer_lemeshow"].df) == approx((2.85, 1))


def test_tiny_probabilities_are_not_tied():
    assert one(np.array([1, 3, 2, 4]) * 1e-12, y=[0, 1, 0, 1])["auc"].value == 1


def test_undefined_is_an_answer():
    found = one([0.9, 0.7], y=[1, 1])
    assert found["brier"].value == approx(0.05)
    assert found["auc"].status == "undefined" and "absent_class" in found["auc"].codes
    assert "no non-events" in flat(fi.compare([0.9, 0.7], y=[1, 1]))
    found = one([0.3] * 3, y=[0, 0, 1])
    assert (found["auc"].value, found["somers_d"].value, found["gamma"].status) == (
        0.5,
        0,
        "undefined",
    )


def test_nesting_is_read_from_the_designs(titanic):
    result = fi.compare(["survived ~ age", "survived ~ poly(age, 2)"], titanic)
    assert (pair(result, "lr").df, pair(result, "vuong").status) == (1, "undefined")
    result = fi.compare(["survived ~ age", "survived ~ I(age**2) + I(age**3)"], titanic)
    assert (pair(result, "lr").status, pair(result, "vuong").status) == ("undefined", "ok")
    result = fi.compare(
        ["survived ~ age", fi.Formula("survived ~ age + fare", link="probit")], titanic
    )
    assert pair(result, "lr").status == "undefined"


@pytest.mark.parametrize("term", ["g", "C(g)"])
def test_a_level_that_the_fit_never_saw(term):
    with pytest.raises(fi.FitIndexError, match="g.*level 'c'"):
        fi.compare(f"y ~ {term}", d8(g=list("aaaabbbb")), test=d8(g=list("aaaabbbc")))


@pytest.mark.parametrize("name", ["age group", "2nd-dose", "home.dest", "C", "class", "größe"])
def test_awkward_column_names(name):
    data = d8().rename(columns={"x": name})
    for term in (f"`{name}`", f"C(`{name}`)", f"I(2 * `{name}`)"):
        assert_values(one(f"y ~ {term}", data), D8_VALUES)
    assert list(fi.compare(f"y ~ `{name}`", data).coefficients["term"]) == ["Intercept", name]
