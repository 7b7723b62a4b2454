"""The table `recalibration`, against statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_curve

import fitindex as fi


def cohort(seed=0, n=200):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=n)
    y = (rng.random(n) < expit(0.6 * z - 0.3)) * 1
    return pd.DataFrame({"y": y, "z": z, "p": expit(z), "points": 600 - 20 * z})


DATA = cohort()
LOGITS = fi.Predictions("z", scale="logit")
POINTS = fi.Predictions("points", scale="score", higher="safer")
SCALES = [("p", "p"), (LOGITS, "p"), (POINTS, "points")]


def estimates(model, data=DATA, call=fi.compare, **arguments):
    result = call({"m": model}, data, y="y", indices="auc", **arguments)
    table = result.table("recalibration")
    assert list(table) == ["model", "parameter", "value"]
    return table.set_index("parameter")["value"]


@pytest.mark.parametrize(("model", "predictor"), [("p", "z"), (POINTS, "points")])
def test_a_line_is_in_the_callers_direction(model, predictor):
    line = estimates(fi.Calibrated(model), test=cohort(1))
    expected = smf.logit(f"y ~ {predictor}", DATA).fit(disp=0).params
    assert_allclose(line[["intercept", "slope"]], expected, rtol=1e-6)


def test_a_temperature():
    (slope,) = smf.logit("y ~ 0 + z", DATA).fit(disp=0).params
    assert_allclose(estimates(fi.Calibrated(LOGITS, "temperature"))["temperature"], 1 / slope)


@pytest.mark.parametrize(("model", "column"), SCALES)
def test_knots_give_the_isotonic_curve(model, column):
    curve = estimates(fi.Calibrated(model, "isotonic"))
    new = cohort(1)[column]
    expected = IsotonicRegression(increasing=column == "p", out_of_bounds="clip")
    applied = np.interp(new, curve.filter(like="knot"), curve.filter(like="risk"))
    assert_allclose(applied, expected.fit(DATA[column], DATA.y).predict(new), atol=1e-10)


@pytest.mark.parametrize(("model", "column"), SCALES)
def test_a_cutoff_has_every_digit(model, column):
    false_positive_rate, sensitivity, thresholds = roc_curve(DATA.y, DATA.z)
    at_cutoff = DATA.z == thresholds[np.argmax(sensitivity - false_positive_rate)]
    cutoff = estimates(model, cutoff=fi.Cutoff("youden"))["cutoff"]
    assert_allclose(cutoff, DATA[column][at_cutoff].item(), rtol=1e-15)


def test_huge_logits_name_their_scale():
    data = DATA.assign(z=DATA.z + 50)
    assert estimates(LOGITS, data, cutoff=fi.Cutoff(share=0.1))["logit_cutoff"] == (
        data.z.nlargest(20).min()
    )
    assert estimates(fi.Calibrated(LOGITS, "isotonic"), data)["logit_knot_1"] == data.z.min()


def test_a_shrinkage_factor():
    statistic = smf.logit("y ~ z", DATA).fit(disp=0).llr
    assert_allclose(estimates(fi.Formula("y ~ z", shrink=True))["shrinkage"], 1 - 1 / statistic)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["cv", "optimism"])
def test_validation_gives_the_fit_to_all_rows(method):
    line = estimates(fi.Calibrated("p"), call=fi.validate, method=method, seed=1)
    assert_allclose(line, smf.logit("y ~ z", DATA).fit(disp=0).params, rtol=1e-6)


def test_imputations_must_agree():
    expected = smf.logit("y ~ z", DATA).fit(disp=0).params
    same = pd.concat([DATA.assign(draw=1), DATA.assign(draw=2)], ignore_index=True)
    assert_allclose(estimates(fi.Calibrated("p"), same, imputation="draw"), expected, rtol=1e-6)
    different = same.assign(other=same.p**same.draw)
    with pytest.raises(fi.FitIndexError, match="Each imputation has its own"):
        estimates(fi.Calibrated("other"), different, imputation="draw")
    models = {"same": fi.Calibrated("p"), "other": fi.Calibrated("other")}
    result = fi.compare(models, different, y="y", imputation="draw", indices="auc")
    assert set(result.table("recalibration").model) == {"same"}
    assert 'Model "other" is left out' in result.render(show="recalibration")


def test_without_anything_learnt_it_says_so():
    result = fi.compare("p", DATA, y="y", indices="auc")
    with pytest.raises(fi.Undefined, match="fi.Calibrated"):
        result.table("recalibration")
    assert "No model has a recalibration" in result.render(show="recalibration")


@pytest.mark.slow
def test_it_is_saved_only_if_shown(tmp_path):
    result = fi.compare({"m": fi.Calibrated("p", "isotonic")}, DATA, y="y", indices="auc")
    path = tmp_path / "result.json"
    result.save(path)
    assert "knot_1" not in path.read_text()
    result.save(path, show=["recalibration"])
    pd.testing.assert_frame_equal(
        fi.load(path).table("recalibration"), result.table("recalibration")
    )
