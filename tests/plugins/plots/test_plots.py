import sys
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from matplotlib import pyplot
from matplotlib.figure import Figure
from pytest import approx  # noqa: PT013
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics

import fitindex as fi
from support import simulated

PLOTS = ["roc", "pr", "calibration", "classification", "decision", "coefficients"]
DATA = simulated(500, decimals=1)
RARE = simulated(20_000).assign(p=lambda rows: expit(logit(rows["p"]) - 5.4))
RARE["y"] = np.random.default_rng(1).binomial(1, RARE["p"])


def drawn(kind, data=DATA, **options):
    return fi.compare("p", data, y="y").plot(kind, Figure().add_subplot(), **options)


@pytest.mark.slow
@pytest.mark.parametrize("kind", PLOTS)
def test_every_model_is_drawn_under_its_own_name(kind):
    result = fi.compare({"_first": "y ~ x", r"$\oops$": "y ~ x + g"}, DATA)
    axes = result.plot(kind)
    axes.figure.canvas.draw()
    names = [text.get_text().split(" (AUC")[0] for text in axes.get_legend().get_texts()]
    assert names == ["_first", r"\$\oops\$", *["Treat all", "Treat none"] * (kind == "decision")]
    assert result.plot(kind, axes) is axes
    pyplot.close(axes.figure)


def test_roc_and_pr_against_scikit_learn():
    expected = metrics.roc_curve(DATA["y"], DATA["p"], drop_intermediate=False)[:2]
    np.testing.assert_allclose(drawn("roc").lines[-1].get_data(), expected)
    precision, recall, _ = metrics.precision_recall_curve(DATA["y"], DATA["p"])
    np.testing.assert_allclose(
        np.array(drawn("pr").lines[-1].get_data())[:, :0:-1], [recall[:-1], precision[:-1]]
    )


def test_many_rows_make_few_points():
    data = simulated(200_000)
    x, y = drawn("roc", data).lines[-1].get_data()
    assert len(x) <= 2001 and np.trapezoid(y, x) == pytest.approx(
        metrics.roc_auc_score(data["y"], data["p"]), abs=1e-5
    )


def test_each_outcome_fills_its_half_of_the_histogram():
    axes, events = drawn("classification", RARE), RARE["p"][RARE["y"] == 1]
    shares, edges, _ = axes.patches[1].get_data()
    expected = np.histogram(events.clip(edges[0], edges[-1]), edges)[0] / len(events)
    np.testing.assert_allclose(shares, expected)
    assert axes.get_xscale() == "log" and drawn("classification").get_xscale() == "linear"


def band(axes, x):
    """The limits of the first band at one of its points."""
    points = axes.collections[0].get_paths()[0].vertices
    return np.unique(points[np.isclose(points[:, 0], x), 1])[[0, -1]]


def test_net_benefit_and_its_band():
    axes = drawn("decision", thresholds=(0.05, 0.55))
    thresholds, benefit = axes.lines[-1].get_data()
    each = (DATA["p"] >= 0.2) * (DATA["y"] - (1 - DATA["y"]) / 4)
    assert axes.get_xlim() == (0.05, 0.55) and benefit[thresholds == 0.2] == approx(each.mean())
    assert band(axes, 0.2) == approx(stats.norm.interval(0.95, each.mean(), each.sem(ddof=0)))
    assert drawn("decision").get_xlim() == (0, 0.8)
    assert 0.01 < drawn("decision", RARE).get_xlim()[1] <= 0.1
    with pytest.raises(fi.InputError, match="two probabilities under 1"):
        drawn("decision", thresholds=(5, 40))


def test_the_calibration_curve_against_statsmodels():
    data = simulated(40, 3)  # Under 15 events, so it is a straight line on the logit scale.
    data = data.assign(y=data["y"] * (np.arange(40) < 30))
    assert 5 <= data["y"].sum() < 15
    axes = drawn("calibration", data)
    x, y = axes.lines[-1].get_data()
    fit = sm.GLM(data["y"], sm.add_constant(logit(data["p"])), sm.families.Binomial()).fit()
    expected = fit.get_prediction(sm.add_constant(logit(x)))
    assert y == approx(expected.predicted_mean, rel=1e-4)
    assert band(axes, x[30]) == approx(expected.conf_int()[30], rel=1e-4)


def test_the_calibration_curve_bends_with_the_truth():
    data = simulated(100_000)
    axes = drawn("calibration", data.assign(p=data["p"] ** 2), scale="linear")
    x, y = axes.lines[-1].get_data()
    assert y == approx(np.sqrt(x), abs=0.015)
    axes = drawn("calibration", RARE)
    assert (axes.get_xscale(), axes.get_yscale()) == ("log", "log")


@pytest.mark.parametrize("kind", ["calibration", "decision"])
def test_bands_respect_clusters(kind):
    copies = DATA.assign(id=range(len(DATA))).loc[np.tile(DATA.index, 4)].reset_index()

    def width(**design):
        axes = fi.compare("p", copies, y="y", **design).figure(kind).axes[0]
        return np.ptp(band(axes, axes.lines[-1].get_xdata()[50]))

    assert 1.5 < width(cluster="id") / width() < 2.6  # Four copies halve the naive width.


def test_odds_ratios_are_on_a_log_axis_under_their_labels():
    result = fi.compare("y ~ x + C(g)", DATA)
    axes = result.figure("forest", labels={"g": "Site", "g[a]": "North"}).axes[0]
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert axes.get_xscale() == "log" and names == ["x", "Site: b vs North", "Site: c vs North"]
    expected = smf.logit("y ~ x + C(g)", DATA).fit(disp=0).params.iloc[[3, 1, 2]]
    assert list(axes.lines[0].get_xdata()) == approx(list(np.exp(expected)))
    assert (
        fi.compare(fi.Formula("y ~ x", link="probit"), DATA).figure("forest").axes[0].get_xscale()
        == "linear"
    )


def test_each_subgroup_has_a_panel_with_its_own_reference():
    result = fi.compare(["p", "rough"], DATA, y="y", by="g")
    figure = result.figure("decision")
    for axes, (name, rows) in zip(figure.axes, DATA.groupby("g"), strict=True):
        assert axes.get_title() == f"g = {name}" and axes.get_xlim() == figure.axes[0].get_xlim()
        assert axes.lines[0].get_ydata()[0] == approx(rows["y"].mean())
    assert len(figure.legends[0].get_texts()) == 4
    for axes, (_, rows) in zip(result.figure("roc").axes, DATA.groupby("g"), strict=True):
        area = metrics.roc_auc_score(rows["y"], rows["p"])
        assert f"p (AUC {area:.3f}, " in axes.get_legend().get_texts()[0].get_text()


def test_trend_gives_any_index_an_interval():
    axes = fi.compare("p", DATA, y="y", by="g", indices="n").figure("trend", index="brier").axes[0]
    errors = ((DATA["y"] - DATA["p"]) ** 2).groupby(DATA["g"])
    assert list(axes.lines[0].get_ydata()) == approx(list(errors.mean()))
    widths = [np.ptp(bar[:, 1]) for bar in axes.collections[0].get_segments()]
    assert widths == approx(list(2 * 2.01 * errors.sem()), rel=0.3)


def test_of_many_models_the_best_are_named():
    models = {f"m{at}": DATA["p"] ** (1 + at / 4) for at in reversed(range(12))}
    legend = fi.compare(models, y=DATA["y"]).figure("pr").axes[0].get_legend()
    best = sorted(models, key=lambda name: metrics.log_loss(DATA["y"], models[name]))[:5]
    assert [text.get_text() for text in legend.get_texts()] == [*best, "7 others"]


def test_validation_results_plot(command):
    checked = fi.validate(
        {"a": "y ~ x", "b": "y ~ x + z"}, DATA, repeats=1, folds=3, seed=1, workers=1
    )
    assert "out-of-fold" in checked.figure("calibration").get_label()
    points = [line.get_ydata()[0] for line in checked.figure("trend").axes[0].lines]
    assert points == list(checked.matrix.loc["auc"])
    DATA.to_csv("a.csv")
    words = "--repeats 1 --folds 3 --workers 1 --plot decision=a.svg"
    assert command("validate", "a.csv", "y ~ x", *words.split()).code == 0
    assert "Treat all" in Path("a.svg").read_text()


def test_refusals(monkeypatch):
    with pytest.raises(fi.FitIndexError, match="Did you mean 'calibration'"):
        drawn("calibrate")
    with pytest.raises(fi.FitIndexError, match="needs a maximum-likelihood fit"):
        drawn("coefficients")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(fi.FitIndexError, match=r"pip install \"\.\[plot\]\""):
        fi.compare("p", DATA, y="y").plot("roc")


def test_the_calibration_curve_and_band_skip_a_range_without_predictions():
    axes = fi.compare("survived ~ sex + age", fi.titanic()).plot("calibration", Figure().subplots())
    x, y = axes.lines[-1].get_data()
    in_gap = (x > 0.245) & (x < 0.69)
    assert in_gap.any() and np.isnan(y[in_gap]).all()
    assert np.isfinite(y[(x < 0.22) | (x > 0.72)]).all()
    below, above = (path.vertices[:, 0] for path in axes.collections[0].get_paths())
    assert below.max() < 0.245 and above.min() > 0.69
    assert np.isfinite(drawn("calibration").lines[-1].get_ydata()).all()


def test_the_calibration_curve_skips_a_gap_between_small_risks():
    data = simulated(20_000)
    data["p"] = data["p"].clip(0.3, 0.7) * np.where(data["p"] > 0.5, 0.1, 0.01)
    x, y = drawn("calibration", data).lines[-1].get_data()
    assert np.isnan(y[(x > 0.006) & (x < 0.045)]).all() and np.isfinite(y[[0, -1]]).all()


@pytest.mark.parametrize(
    ("kind", "options"), [("calibration", {"classes": [1]}), ("reliability", {})]
)
def test_no_line_joins_bins_across_a_range_without_predictions(kind, options):
    result = fi.compare("survived ~ sex + age", fi.titanic())
    axes = result.plot(kind, Figure().subplots(), **options)
    (axes,) = axes.child_axes or [axes]
    x = axes.containers[0].lines[0].get_xdata().astype(float)
    assert np.isnan(x).any() and np.nanmin(x) < 0.25 and np.nanmax(x) > 0.7
    assert not (np.diff(x) > 0.1).any()
