"""A plot has bands where they hold, and its caption promises none that it lacks."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.collections import LineCollection, PolyCollection

import fitindex as fi
from support import simulated

DATA = simulated(400).assign(site=np.arange(400) % 20)
GAPS = DATA.assign(z=DATA["z"].mask(DATA.index % 4 == 0))
IMPUTED = fi.Formula("y ~ x + z", impute="median")
SELECTED = fi.Formula("y ~ x + z", select="backward")
THRESHOLDS = [0.2, 0.4, 0.6]


def bands(figure):
    shaded = [c for axes in figure.axes for c in axes.collections if isinstance(c, PolyCollection)]
    return [path.vertices for c in shaded for path in c.get_paths() if len(path.vertices) > 3]


def has_bars(figure):
    lines = [c for axes in figure.axes for c in axes.collections if isinstance(c, LineCollection)]
    return any(len(segment) > 1 for c in lines for segment in c.get_segments())


def half_width(result):
    """That of the decision curve's band, at a threshold of 0.4."""
    (band,) = bands(result.figure("decision", thresholds=THRESHOLDS))
    return np.ptp(band[band[:, 0] == 0.4, 1]) / 2


def benefits(p):
    return (p >= 0.4) * (DATA["y"] - (1 - DATA["y"]) * 0.4 / 0.6)


@pytest.mark.parametrize("kind", ["calibration", "decision"])
@pytest.mark.parametrize("design", [{}, {"cluster": "site"}])
def test_an_imputed_model_has_its_band(kind, design):
    figure = fi.compare({"plain": "y ~ x", "imputed": IMPUTED}, GAPS, **design).figure(kind)
    assert len(bands(figure)) == 2 and "no intervals" not in figure.get_label()


def test_the_band_of_an_imputed_model_is_that_of_a_mean():
    result = fi.compare({"m": IMPUTED}, GAPS)
    each = benefits(result.predict(GAPS)["m"])
    assert half_width(result) == pytest.approx(1.959964 * each.std(ddof=0) / 20)


@pytest.mark.parametrize("model", [IMPUTED, SELECTED])
def test_held_out_predictions_have_intervals(model):
    result = fi.validate({"m": model}, GAPS, folds=3, repeats=1, seed=1, workers=1, indices="auc")
    assert bands(result.figure("calibration")) and bands(result.figure("decision"))
    assert has_bars(result.figure("reliability"))


@pytest.mark.slow
def test_a_band_allows_for_every_imputation():
    random = np.random.default_rng(0)
    copies = [DATA.assign(m=m, p=random.permutation(DATA["p"])) for m in range(1, 21)]
    result = fi.compare("p", pd.concat(copies), y="y", imputation="m", indices="brier")
    each = pd.DataFrame([benefits(copy["p"]) for copy in copies])
    total = each.var(axis=1).mean() / 400 + 1.05 * each.mean(axis=1).var()
    assert half_width(result) == pytest.approx(2 * total**0.5, rel=0.1)
    assert half_width(result) > 1.1 * half_width(fi.compare("p", copies[0], y="y"))
    assert "imputations are stacked" in result.figure("calibration").get_label()


@pytest.mark.parametrize("kind", ["calibration", "decision", "roc", "coefficients", "effect"])
def test_the_caption_names_a_model_without_intervals(kind):
    robust = smf.logit("y ~ x + z", DATA).fit(disp=0, cov_type="HC0")
    model = fi.Formula("y ~ x + z", shrink=True) if kind == "effect" else robust
    figure = fi.compare({"plain": "y ~ x", "other": model}, DATA).figure(kind)
    assert 'There are no intervals for "other".' in figure.get_label()


@pytest.mark.parametrize("kind", ["coefficients", "effect"])
def test_the_caption_gives_the_caveat_of_a_fit(kind):
    caption = fi.compare({"plain": "y ~ x", "chosen": SELECTED}, DATA).figure(kind).get_label()
    assert caption.count("ignore the selection of terms") == 1
    assert "no intervals" not in caption and "validate" not in caption


@pytest.mark.parametrize("kind", ["calibration", "decision", "roc", "coefficients", "effect"])
def test_the_caption_says_once_that_clusters_are_few(kind):
    data = DATA.assign(site=DATA["site"] % 5)
    figure = fi.compare(["y ~ x", "y ~ x + z"], data, cluster="site").figure(kind)
    assert figure.get_label().count("so few clusters") == 1


def test_the_caption_names_a_sample_without_intervals():
    result = fi.compare({"m": "y ~ x"}, DATA, test={"old": DATA, "new": simulated(400, 1)})
    assert 'no intervals for "m" (sample = old).' in result.figure("reliability").get_label()


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["calibration", "decision", "binned_residuals", "observed", "subgroups", "reliability"]
)
def test_subgroups_of_one_cluster_are_promised_nothing(kind):
    result = fi.compare("p", DATA.assign(site=DATA["g"]), y="y", cluster="site", by="g")
    figure = result.figure(kind, **({"column": "x"} if kind == "observed" else {}))
    assert not bands(figure) and not has_bars(figure)
    words = figure.get_label() + figure.axes[0].get_ylabel()
    assert "95%" not in words and "band" not in words
