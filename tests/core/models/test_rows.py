"""Which rows the models of one comparison are scored on."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import fitindex as fi


@pytest.fixture
def whole():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["x", "a", "b"])
    return frame.assign(y=(rng.random(400) < expit(frame.x + frame.a)).astype(int))


@pytest.fixture
def gappy(whole):
    return whole.assign(a=whole.a.mask(whole.index < 20), b=whole.b.mask(whole.index >= 370))


def test_rows_that_lack_either_models_offset_are_dropped(gappy):
    models = {name: fi.Formula("y ~ 0", offset=name) for name in "ab"}
    result, complete = fi.compare(models, gappy), gappy.dropna()
    assert "in 350 test rows; 50 rows with missing offset were dropped" in str(result)
    for name in models:
        assert result["auc", name].value == pytest.approx(roc_auc_score(complete.y, complete[name]))


def test_a_model_may_have_the_name_of_a_column_that_another_lacks(gappy):
    result = fi.compare({"e": fi.Equation("a"), "a": expit(gappy.b)}, gappy, y="y")
    complete = gappy.dropna()
    assert result["auc", "e"].value == pytest.approx(roc_auc_score(complete.y, complete.a))
    assert result["auc", "a"].value == pytest.approx(roc_auc_score(complete.y, complete.b))


def test_a_predictor_may_be_called_offset(gappy):
    result = fi.compare(fi.Formula("y ~ offset", offset="b"), gappy.rename(columns={"a": "offset"}))
    assert "events in 350 rows;" in str(result)


@pytest.mark.parametrize(
    ("rows", "message"), [("common", "fitted on different rows"), ("each", "where= cannot apply")]
)
def test_where_does_not_make_a_models_training_rows_new(whole, rows, message):
    model = smf.logit("y ~ x", whole).fit(disp=0)
    with pytest.raises(fi.InputError, match=message):
        fi.compare({"m": model}, whole, where="b > 0", rows=rows)


def test_where_may_select_a_models_own_rows_or_others(whole):
    model = smf.logit("y ~ x", whole[whole.b > 0]).fit(disp=0)
    own = fi.compare({"m": model}, whole, where="b > 0")
    assert own["aic", "m"].value == pytest.approx(model.aic)
    rest, others = fi.compare({"m": model}, whole, where="b <= 0"), whole[whole.b <= 0]
    assert rest["auc", "m"].value == pytest.approx(roc_auc_score(others.y, model.predict(others)))


@pytest.mark.parametrize("argument", ["cluster", "strata"])
def test_a_design_is_not_ignored_for_a_model_that_brings_its_rows(whole, argument):
    model, some = smf.logit("y ~ x", whole).fit(disp=0), whole.assign(g=whole.index // 10)[:300]
    with pytest.raises(fi.InputError, match=f"{argument}= cannot apply"):
        fi.compare({"m": model}, some, rows="each", **{argument: "g"})


def test_a_model_with_only_an_offset_is_checked_without_an_error(gappy):
    assert "failed" not in str(fi.compare(fi.Formula("y ~ 0", offset="a"), gappy, on_error="raise"))
