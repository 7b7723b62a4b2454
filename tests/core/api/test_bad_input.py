"""Each refusal is a FitIndexError and a ValueError that names its cause."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import fitindex as fi
from support import d8, simulated

P = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]


@pytest.mark.parametrize(
    ("models", "data", "arguments", "message"),
    [
        (P[:3], None, {"y": [0, 1]}, "has 3 rows, but 2"),
        (P, d8(), {}, "Say what the outcome is"),
        (P, d8(), {"y": "yy"}, "'yy'. Did you mean 'y'"),
        ("prob", d8(probs=P), {"y": "y"}, "Did you mean 'probs'"),
        ("y ~ agee", d8(age=P), {}, "Did you mean 'age'"),
        ("y ~ log(agee)", d8(age=P), {}, "Did you mean 'age'"),
        ("y ~ lg(x)", d8(), {}, "function 'lg'. Did you mean 'log'"),
        ("y ~ factor(x)", d8(), {}, "Use C"),
        ("y ~ I(x^2)", d8(), {}, r"with \*\*"),
        ("y ~ log(x)", d8(), {}, "infinite or undefined in 4 rows"),
        ("y ~ x +", d8(), {}, "does not parse"),
        ("y ~ (x", d8(), {}, "does not parse"),
        ("y ~ x + (1 | x)", d8(), {}, "no mixed models"),
        ("y ~ x + x^2", d8(), {}, "Write I"),
        ("y ~ log(x + 1)**2", d8(), {}, "Write I"),
        ("y ~ I(g == 'A')", d8(g=list("aabbaabb")), {}, "same in every row.*'a', 'b'"),
        ("y ~ x", d8(x=[f"2020-01-0{day}" for day in range(1, 9)]), {}, "dates"),
        ("y ~ x", d8(x=[*"1234567", "<5"]), {}, "such as '<5'"),
        ("y ~", d8(), {}, "formula 'y ~'"),
        ("y + x ~ 1", d8(), {}, "one outcome"),
        ("y ~ x + y", d8(), {}, "outcome 'y' as a predictor"),
        (["y ~ x", "x ~ y"], d8(), {}, "share one outcome"),
        ("y ~ x", d8(), {"y": [0, 1] * 4}, "y differs"),
        ("y ~ x", None, {}, "needs a table"),
        ("y ~ x", "data.csv", {}, "Cannot read data.csv"),
        ("y ~ x", d8().head(0), {}, "no rows"),
        ([0.5], None, {"y": []}, "no rows"),
        ("y ~ x", d8(x=np.nan), {}, "No rows are left: 8 rows with missing x"),
        ("y ~ x", d8(y=1), {}, "no row has y = 0"),
        ("y ~ x", d8(y=[0, 1, 2, 0] * 2), {}, "3 values: 0, 1, 2"),
        ("y ~ x", d8(), {"event": "dead"}, "'dead' is not among"),
        ("y ~ x", d8(x=[*"1234567", "n/a"]), {}, "looks numeric.*'n/a'"),
        ("y ~ x", d8(x=pd.date_range("2020", periods=8)), {}, "dates"),
        ("y ~ x", pd.concat([d8(), d8()["x"]], axis=1), {}, "2 columns named 'x'"),
        ("x", d8(x=list("abcdefgh")), {"y": "y"}, "must be numbers"),
        ("y ~ x", d8(w=-1), {"weights": "w"}, "not negative"),
        ("y ~ x", d8(w=1), {"weights": "w", "sampling_weights": "w"}, "not both"),
        ("y ~ x", d8(y=5, n=4), {"trials": "n"}, "5 events in 4 trials"),
        ("y ~ x", d8(y=0.5, n=4), {"trials": "n"}, "not their share"),
        ("y ~ x", d8(), {"indices": "auk"}, "Did you mean 'auc'"),
        ("y ~ x", d8(), {"exclude": ["breir"]}, "Did you mean 'brier'"),
        ("y ~ x", d8(), {"indices": "auc", "exclude": "ranking"}, "No index is left"),
        ("y ~ x", d8(), {"options": {"hosmer": {}}}, "index in options 'hosmer'"),
        ("y ~ x", d8(), {"options": {"hosmer_lemeshow": {"group": 5}}}, "Did you mean 'groups'"),
        ("y ~ x", d8(), {"options": {"hosmer_lemeshow": {"groups": 1}}}, "at least 3"),
        ("y ~ x", d8(), {"options": {"hosmer_lemeshow": {"rule": "spss"}}}, "'sas', 'stata', 'r'"),
        ("y ~ x", d8(), {"cutoff": 50}, "cutoff"),
        ("y ~ x", d8(), {"level": 95}, "level"),
        ("y ~ x", d8(), {"rows": "all"}, "'common', 'each'"),
        ({"base": "y ~ x"}, d8(), {"reference": "bse"}, "Did you mean 'base'"),
        ({}, d8(), {}, "from 1 to"),
        (object(), d8(), {"y": "y"}, "no adapter plugin recognises"),
        (np.full((8, 2), 0.3), d8(), {"y": "y"}, "add up to 1"),
        ("y ~ I(x - x.mean())", d8(), {"test": d8()}, "depends on the other rows"),
        ([fi.Predictions(P, n_params=2), "y ~ x"], d8(x=[np.nan, *P[1:]]), {}, "different rows"),
    ],
)
def test_refusal(models, data, arguments, message):
    with pytest.raises(fi.FitIndexError, match=message) as caught:
        fi.compare(models, data, **arguments)
    assert isinstance(caught.value, ValueError)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        ("y ~ id", {}, "20,000 levels.*identifier"),
        ("y ~ C(x)", {}, "20,000 levels"),
        ("y ~ C(a):C(b)", {}, "parameters, and the limit is 2,000"),
        (fi.Formula("x ~ z", family="multinomial"), {}, "limit is 2,000 classes"),
        ("y ~ z", {"by": "id"}, "limit is 1,000"),
        (["y ~ z"] * 1001, {}, "1,000 models"),
    ],
)
def test_limits(formula, arguments, message):
    data = simulated(20_000)
    data = data.assign(
        id="subject " + data.index.astype(str), a=data.index % 101, b=data.index % 103
    )
    with pytest.raises(fi.FitIndexError, match=message):
        fi.compare(formula, data, **arguments)


def test_unknown_cell():
    result = fi.compare({"base": "y ~ x"}, d8())
    for place, message in [
        (("auk", "base"), "mean 'auc'"),
        (("auc", "bas"), "mean 'base'"),
        ("auc", "index, model"),
    ]:
        with pytest.raises(KeyError, match=message):
            result[place]


@pytest.mark.parametrize(
    "later", [lambda r: r.pairs, lambda r: r.bootstrap(5), lambda r: r.plot("roc")]
)
def test_inputs_changed_since_the_call_are_noticed(later):
    p = np.array(P)
    result = fi.compare({"a": p, "b": P[::-1]}, y=d8()["y"].to_numpy())
    p[[0, 1]] = p[[1, 0]]
    with pytest.raises(fi.FitIndexError, match="has changed"):
        later(result)
    assert "AUC" in str(result)


@pytest.mark.parametrize("call", [fi.compare, fi.validate, fi.bundles])
@pytest.mark.parametrize(
    "models",
    [
        "y ~ x",
        "y~1",
        "y ~ I(x / 2)",
        ["y ~ x", "y ~ 1"],
        {"a": "y ~ x"},
        fi.Formula("y ~ x"),
        LogisticRegression(),
    ],
)
def test_swapped_arguments_are_told_that_models_come_first(call, models):
    with pytest.raises(fi.InputError, match=r"Models come first, as in fi.compare\(models, data\)"):
        call(d8(), models)


def test_a_file_name_with_a_tilde_is_not_taken_for_a_formula(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    d8().to_csv("y~x.csv", index=False)
    assert fi.compare("y ~ x", "y~x.csv", indices="n")["n", "y ~ x"].value == 8
    for absent in ("DATA~1.CSV", "data.csv~", "old/y~x.csv"):
        with pytest.raises(fi.InputError, match="Cannot read"):
            fi.compare("y ~ x", absent)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("hosmer", "hosmer_lemeshow"),
        ("Lemeshow", "hosmer_lemeshow"),
        ("spieg", "spiegelhalter"),
        ("brie", "brier"),
    ],
)
def test_part_of_an_index_name_suggests_the_index(name, meant):
    with pytest.raises(fi.InputError, match=f"Did you mean '{meant}'"):
        fi.compare("y ~ x", d8(), indices=[name])


def test_a_suggestion_prefers_a_choice_that_starts_with_the_name():
    data = d8(low_income=P, income_in_dollars=P)
    with pytest.raises(fi.InputError, match="Did you mean 'income_in_dollars'"):
        fi.compare("y ~ income", data)
