"""What the optimism method keeps of a model, and its corrected calibration curve."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special
from sklearn.tree import DecisionTreeClassifier

import fitindex as fi

pytestmark = pytest.mark.slow

BIRTHS = pd.read_csv(Path(__file__).parents[2] / "data" / "birthwt.csv")
MODEL = "low ~ age + lwt + C(race) + smoke + ht + ui"
RISKS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6])


def validate(models=MODEL, data=BIRTHS, replicates=10, **options):
    models = {"m": models} if isinstance(models, str) else models
    settings = {"method": "optimism", "seed": 1, "workers": 1, "indices": "brier"}
    return fi.validate(models, data, replicates=replicates, **settings | options)


def curves(axes):
    return {line.get_label(): line.get_data() for line in axes.lines}


def apparent_and_corrected(result):
    drawn = curves(result.figure("calibration").axes[0])
    labels = ["m, apparent", "m, corrected for optimism"]
    return [np.interp(RISKS, *drawn[label]) for label in labels]


def spline_curve(y, logits):
    """The logistic regression on a restricted cubic spline with 3 knots, at the `RISKS`."""
    weights = np.where(y, 1 / y.sum(), 1 / (1 - y).sum())
    first, middle, last = np.quantile(
        logits, [0.1, 0.5, 0.9], weights=weights, method="inverted_cdf"
    )

    def basis(x):
        cubes = np.maximum(x[:, None] - [first, middle, last], 0) ** 3
        bend = cubes @ [last - middle, first - last, middle - first]
        return np.column_stack([np.ones(len(x)), x, bend])

    fit = sm.GLM(y, basis(logits), sm.families.Binomial()).fit()
    return fit.predict(basis(special.logit(RISKS)))


def test_against_rms_and_statsmodels():
    apparent, corrected = apparent_and_corrected(validate(replicates=600))
    # From tests/data/calibrate.R. Its smoother is lowess, so only the optimism is comparable.
    by_rms = [-0.0278, -0.0282, -0.0095, 0.0062, 0.0240, 0.0465]
    assert_allclose(apparent - corrected, by_rms, atol=0.01)

    y = BIRTHS.low.to_numpy()
    x = sm.GLM.from_formula(MODEL, BIRTHS).exog

    def logits_of_fit_to(rows):
        return x @ sm.GLM(y[rows], x[rows], sm.families.Binomial()).fit().params

    optimism = []
    for rows in np.random.default_rng(0).integers(len(y), size=(600, len(y))):
        logits = logits_of_fit_to(rows)
        optimism.append(spline_curve(y[rows], logits[rows]) - spline_curve(y, logits))
    assert_allclose(apparent, spline_curve(y, logits_of_fit_to(slice(None))), atol=1e-3)
    assert_allclose(apparent - corrected, np.mean(optimism, axis=0), atol=0.008)


@fi.report_table(label="Own optimism", joint=True, supports=["design", "censoring", "validation"])
def own_optimism(view):
    def brier(bundle):
        return bundle.sum(lambda y, p: (y - p) ** 2) / bundle.n

    values = [view.optimism(brier, group=group)["m"][0] for group in view.groups]
    return {"model": ["m"] * len(values), "optimism": values}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster": "ward"},
        {"weights": "copies"},
        {"sampling_weights": "copies", "strata": "smoke"},
        {"time": "days", "horizon": 150},
        {"by": "smoke"},
        {"workers": 2},
    ],
    ids=str,
)
def test_a_plugin_gets_the_resamples_of_the_indices(options):
    rows = np.arange(len(BIRTHS))
    data = BIRTHS.assign(ward=rows % 40, copies=1 + rows % 3, days=1 + rows * 37 % 200)
    result = validate(data=data, plugins=[own_optimism], **options)
    assert_allclose(result.table("own_optimism").optimism, result.to_frame().optimism)
    for axes in result.figure("calibration").axes:
        assert "m, corrected for optimism" in curves(axes)


@pytest.mark.parametrize("key", ["coefficients", "odds_ratios", "terms", "effects", "linearity"])
def test_the_tables_are_of_the_fit_to_all_rows(key):
    expected = fi.compare({"m": MODEL}, BIRTHS).table(key)
    pd.testing.assert_frame_equal(validate(by="smoke").table(key), expected)


def test_the_regression_table_has_corrected_indices():
    result = validate()
    rows = result.table("regression", indices="brier").set_index("part")
    assert rows.estimate["validation"] == result["brier", "m"].value


def test_a_report_has_the_coefficients_and_the_curve(tmp_path):
    validate().save(tmp_path / "a.html")
    text = (tmp_path / "a.html").read_text("utf-8")
    assert "Coefficients" in text and "Each odds ratio" in text and "Thick curves" in text


def test_no_curve_crosses_a_gap():
    rng = np.random.default_rng(0)
    x = np.repeat([-2.0, 2.0], 200) + rng.normal(0, 0.2, 400)
    data = pd.DataFrame({"x": x, "y": rng.random(400) < special.expit(x)})
    drawn = curves(validate("y ~ x", data).figure("calibration").axes[0])
    p, corrected = drawn["m, corrected for optimism"]
    assert np.isnan(corrected[(p > 0.35) & (p < 0.65)]).all() and np.isfinite(corrected).any()


def test_models_that_cannot_be_corrected_say_so():
    data = BIRTHS[["low", "age", "lwt", "smoke"]]
    models = {"few": "low ~ smoke", "tree": DecisionTreeClassifier(min_samples_leaf=2)}
    axes = validate(models, data, y="low").figure("calibration").axes[0]
    legend = [text.get_text() for text in axes.get_legend().get_texts()]
    assert legend == ["few (apparent only)", "tree (apparent only)", "Apparent"]


def test_several_classes_are_refused():
    result = validate({"m": fi.Formula("race ~ lwt", family="multinomial")})
    with pytest.raises(fi.Undefined, match="only for a binary outcome"):
        result.figure("calibration")
