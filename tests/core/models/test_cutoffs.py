"""Each model's cutoff, points that fall with risk, and the baseline of the pseudo-R2s."""

import dask.dataframe as dd
import numpy as np
import pytest
import statsmodels.formula.api as smf
from sklearn import metrics

import fitindex as fi
from support import assert_same, assert_values, d8, flat, one, simulated

DATA = simulated(400).assign(points=lambda d: (600 - 40 * d["x"]).round().astype("uint16"))
CARD = fi.Predictions("points", scale="score", higher="safer")


def test_points_where_higher_is_safer():
    called = DATA["points"] <= 590
    assert (DATA["points"] == 590).any()
    expected = {
        "auc": metrics.roc_auc_score(1 - DATA["y"], DATA["points"]),
        "sensitivity": metrics.recall_score(DATA["y"], called),
        "ppv": metrics.precision_score(DATA["y"], called),
        "accuracy": metrics.accuracy_score(DATA["y"], called),
        "mcc": metrics.matthews_corrcoef(DATA["y"], called),
    }
    for data in (DATA, dd.from_pandas(DATA, npartitions=3)):
        found = one(CARD, data, y="y", cutoff=590)
        assert_values(found, expected, 1e-12)
        assert found["net_benefit"].status == "undefined"
    assert "needs_cutoff" in one(CARD, DATA, y="y")["sensitivity"].codes
    bundle = fi.Bundle(DATA["y"], DATA["x"], scale="score")
    assert fi.Evaluator(indices="accuracy").evaluate(bundle)["accuracy"].status == "undefined"


def test_a_cutoff_for_each_model():
    models, cutoff = {"card": CARD, "a": "p", "b": "p", "fit": "y ~ x"}, {"card": 590, "a": 0.2}
    result = fi.compare(models, DATA, indices="sensitivity", cutoff=cutoff | {"fit": 0.1})
    events, p = DATA[DATA["y"] == 1], smf.logit("y ~ x", DATA).fit(disp=0).predict
    called = [events["points"] <= 590, events["p"] >= 0.2, events["p"] >= 0.5, p(events) >= 0.1]
    assert list(result.matrix.loc["sensitivity"]) == pytest.approx([c.mean() for c in called])
    stated = '590 points (an event at that many or fewer) for "card"; 0.2 for "a"; 0.5'
    assert stated in flat(result)
    table = result.bootstrap(100, seed=1, workers=1).to_frame()
    for row in table[table["index"] == "sensitivity"].itertuples():
        assert row.lower <= row.value <= row.upper < row.lower + 0.2


def test_validation_uses_each_models_cutoff():
    models = {"low": "y ~ x", "usual": "y ~ x"}
    given = {"indices": "sensitivity", "repeats": 1, "seed": 1, "workers": 1}
    row = fi.validate(models, DATA, cutoff={"low": 0}, **given).matrix.iloc[0]
    assert row["low"] == 1 and row["usual"] < 0.7


def test_one_number_is_a_probability_beside_points():
    result = fi.compare({"card": CARD, "p": "p"}, DATA, y="y", cutoff=0.3, indices="sensitivity")
    assert result["sensitivity", "card"].status == "undefined"


@pytest.mark.parametrize(
    ("cutoff", "message"),
    [
        (590, "cutoff={'card': 590}"),
        ({"crad": 590}, "Did you mean 'card'"),
        ({"p": 590}, "must be a probability"),
        ({"card": np.nan}, "number of points"),
    ],
)
def test_cutoffs_that_are_refused(cutoff, message):
    with pytest.raises(fi.InputError, match=message):
        fi.compare({"card": CARD, "p": "p"}, DATA, y="y", cutoff=cutoff)


def test_only_points_can_be_safer():
    with pytest.raises(fi.InputError, match='scale="score"'):
        fi.Predictions("p", higher="safer")


def test_the_command(command):
    DATA.to_csv("a.csv", index=False)
    words = "compare a.csv points p --y y --scale points=score --higher safer --indices sensitivity"
    ran = command(*words.split(), "--cutoff", "points=590", "--cutoff", "p=0.2")
    assert f"{metrics.recall_score(DATA['y'], DATA['points'] <= 590):.3f}" in ran.out
    assert "--cutoff points=590" in command(*words.split(), "--cutoff", "590").err
    assert command(*words.split(), "--cutoff", "0.2", "--cutoff", "0.3").code == 2


@pytest.mark.parametrize("model", [fi.Formula("y ~ z", offset="x"), "y ~ 0 + x"])
def test_one_row_has_one_baseline(model):
    result = fi.compare({"m": model, "given": "p"}, DATA, indices="all")
    null = smf.logit("y ~ 1", DATA).fit(disp=0).llf
    own = result["log_likelihood", "m"].value
    cox_snell = 1 - np.exp(2 * (null - own) / 400)
    expected = {
        "null_deviance": -2 * null,
        "mcfadden": 1 - own / null,
        "cox_snell": cox_snell,
        "nagelkerke": cox_snell / (1 - np.exp(2 * null / 400)),
        "lr": one(model, DATA)["lr"].value,
    }
    assert dict(result.matrix["m"][list(expected)]) == pytest.approx(expected)
    assert "intercept-only null model" in flat(result)


def test_models_that_share_an_offset_keep_it_in_their_baseline():
    models = {"m": fi.Formula("y ~ x", offset="x"), "null": fi.Formula("y ~ 1", offset="x")}
    result = fi.compare(models, d8(), indices="all")
    assert result["null_deviance", "m"].value == pytest.approx(2 * 4.7926, abs=1e-3)
    alone = fi.compare({"m": models["m"]}, d8(), indices="all")
    assert_same(result.to_frame().query("model == 'm'"), alone)


@pytest.mark.parametrize(("key", "option"), [("ece", "bins"), ("hosmer_lemeshow", "groups")])
def test_a_huge_option_is_refused(key, option):
    with pytest.raises(fi.InputError, match="limit is 10,000"):
        fi.compare("p", DATA, y="y", indices=key, options={key: {option: 10**8}})
