"""Blocks for ordinal and multinomial outcomes, and what a search shows."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import fitindex as fi

FAMILIES = ["ordinal", "multinomial"]
rng = np.random.default_rng(3)
DATA = pd.DataFrame(rng.normal(size=(400, 4)), columns=["x", "a", "b", "noise"])
DATA["y"] = np.digitize(DATA.x + 0.8 * DATA.a + 0.5 * DATA.b + rng.logistic(size=400), [-1, 0, 1])
BLOCKS = ["x", "noise + a + b"]


def search(blocks=BLOCKS, data=DATA, **given):
    return fi.stepwise("y", blocks, data, indices="aic", **given)


def height(family, columns):
    """The log-likelihood, from statsmodels."""
    if not columns:
        counts = DATA.y.value_counts()
        return (counts * np.log(counts / len(DATA))).sum()
    if family == "multinomial":
        return sm.MNLogit(DATA.y, sm.add_constant(DATA[columns])).fit(disp=0).llf
    return OrderedModel(DATA.y, DATA[columns], distr="logit").fit(method="bfgs", disp=0).llf


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("method", "models"),
    [
        ("enter", ["x", "x noise a b"]),
        ("forward", ["x", "x a", "x a b"]),
        ("backward", ["x", "x noise a b", "x a b"]),
    ],
)
def test_chi_squares_are_those_of_statsmodels(family, method, models):
    steps = search(method=["enter", method], family=family).steps
    heights = np.array([height(family, own.split()) for own in ["", *models]])
    df = np.array([len(own.split()) for own in models]) * (3 if family == "multinomial" else 1)
    model = 2 * (heights[1:] - heights[0])
    assert steps["model_chi2"].to_numpy() == pytest.approx(model, abs=1e-4)
    assert steps["step_chi2"].to_numpy() == pytest.approx(2 * abs(np.diff(heights)), abs=1e-4)
    assert steps["block_chi2"][1:].to_numpy() == pytest.approx(model[1:] - model[0], abs=1e-4)
    assert steps["model_df"].tolist() == df.tolist()
    p_values = stats.chi2.sf(model[1:] - model[0], df[1:] - df[0])
    assert steps["block_p"][1:].to_numpy() == pytest.approx(p_values, rel=1e-3, abs=0)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_score_test_for_entry(family):
    if family == "multinomial":
        small = sm.MNLogit(DATA.y, sm.add_constant(DATA[["x"]])).fit(disp=0)
        large = sm.MNLogit(DATA.y, sm.add_constant(DATA[["x", "a"]]))
        at = np.vstack([small.params, np.zeros(3)]).ravel("F")
    else:
        small = OrderedModel(DATA.y, DATA[["x"]], distr="logit").fit(method="bfgs", disp=0)
        large = OrderedModel(DATA.y, DATA[["x", "a"]], distr="logit")
        at = np.insert(small.params.to_numpy(), 1, 0)
    expected = large.score(at) @ np.linalg.solve(-large.hessian(at), large.score(at))
    assert search(["x", "a"], family=family).steps["score"][1] == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", ["forward", "backward"])
def test_copies_within_clusters_are_no_evidence(family, method):
    copies = DATA.assign(id=DATA.index).loc[DATA.index.repeat(20)]
    given = {"data": copies, "family": family, "method": method}
    assert "noise" in search(**given).formula
    assert search(cluster="id", **given).formula == "y ~ x + a + b"


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_a_search_is_a_model_with_its_family_and_classes(family):
    names = ["none", "mild", "bad", "awful"]
    data = DATA.assign(y=np.array(names)[DATA.y])
    chosen = search(data=data, family=family, classes=names)
    fitted = fi.compare({"m": chosen}, data, indices="log_likelihood")
    assert fitted["log_likelihood", "m"].value == pytest.approx(height(family, ["x", "a", "b"]))
    checked = fi.validate({"m": chosen}, data, folds=3, repeats=1, seed=1, indices="log_loss")
    assert set(checked.table("selection")["term"]) == {"x", "noise", "a", "b"}


def test_several_classes_need_a_family():
    with pytest.raises(fi.InputError, match='family="multinomial" or family="ordinal"'):
        search()


def test_show_adds_to_the_steps(tmp_path):
    result = search(family="ordinal", method="enter", labels={"noise": "Shoe size"})
    result.save(tmp_path / "a.json", show="coefficients")
    for own in (result, fi.load(tmp_path / "a.json")):
        for format in ("text", "markdown", "html", "latex"):
            text = own.render(format, show="coefficients")
            assert "Steps" in text and "Coefficients" in text and "Shoe size" in text
    assert result.render(show=["coefficients", "steps"]).count("Steps") == 1
    assert "steps" in json.loads(result.render("json", show="coefficients"))
    assert result.render("csv", show="coefficients").startswith("model,")
    assert "Steps\n" not in result.render(show="methods")
    assert "Steps" not in result.comparison.render(show="coefficients")
