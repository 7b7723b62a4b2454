"""A case-control sample at a stated prevalence."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit

import fitindex as fi

PREVALENCE = 0.05
MODELS = {"small": "y ~ a", "large": "y ~ a + b"}
N_CASES, N_CONTROLS = 90, 150
SHIFT = logit(PREVALENCE) - np.log(N_CASES / N_CONTROLS)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    y = np.repeat([1, 0], [N_CASES, N_CONTROLS])
    rows = pd.DataFrame({"y": y, "a": rng.normal(1.5 * y), "b": rng.normal(0.6 * y)})
    rows["p"] = expit(1.5 * rows.a - 4)
    rows["w"] = np.where(y, PREVALENCE / N_CASES, (1 - PREVALENCE) / N_CONTROLS)
    rows["fold"] = np.arange(len(y)) % 3
    return rows


def corrected_risks(formula, training, rows):
    return expit(logit(smf.logit(formula, training).fit(disp=0).predict(rows)) + SHIFT)


def test_predictive_values_follow_bayes_theorem(data):
    result = fi.compare("p", data, y="y", prevalence=PREVALENCE, cutoff=0.1, indices=["ppv", "npv"])
    is_positive = data.p >= 0.1
    true_positives = PREVALENCE * is_positive[data.y == 1].mean()
    false_positives = (1 - PREVALENCE) * is_positive[data.y == 0].mean()
    flagged = true_positives + false_positives
    assert result["ppv", "p"].value == pytest.approx(true_positives / flagged)
    true_negatives = 1 - PREVALENCE - false_positives
    assert result["npv", "p"].value == pytest.approx(true_negatives / (1 - flagged))


def test_the_standard_error_is_stratified_by_outcome(data):
    brier = fi.compare("p", data, y="y", prevalence=PREVALENCE, indices=["brier"])["brier", "p"]
    errors = ((data.y - data.p) ** 2).groupby(data.y)
    shares = np.array([1 - PREVALENCE, PREVALENCE])
    assert brier.value == pytest.approx(shares @ errors.mean())
    assert brier.std_error == pytest.approx(np.sqrt(shares**2 @ errors.sem() ** 2))


def test_measures_that_condition_on_the_outcome_are_unchanged(data):
    keys = [
        plugin.info.key for plugin in fi.Registry().plugins("index") if plugin.info.given_outcome
    ]
    assert {"auc", "sensitivity", "specificity"} <= set(keys)
    data["q"] = expit(data.b - 3)
    call = {"y": "y", "cutoff": 0.1, "indices": keys}
    plain = fi.compare(["p", "q"], data, **call)
    weighted = fi.compare(["p", "q"], data, sampling_weights="w", **call)
    result = fi.compare(["p", "q"], data, prevalence=PREVALENCE, **call)
    columns = ["value", "lower", "upper"]
    assert_allclose(result.to_frame()[columns], plain.to_frame()[columns])
    assert_allclose(result.to_frame().value, weighted.to_frame().value)
    delong = [one.pairs.query("test == 'delong'").p_value.item() for one in (result, plain)]
    assert delong[0] == delong[1]


def test_only_the_intercept_of_a_formula_moves(data):
    fit = smf.logit(MODELS["large"], data).fit(disp=0)
    result = fi.compare({"m": MODELS["large"]}, data, prevalence=PREVALENCE)
    corrected = fit.params + np.array([SHIFT, 0, 0])
    assert_allclose(result.coefficients.estimate, corrected, rtol=1e-6)
    assert_allclose(result.coefficients.std_error, fit.bse, rtol=1e-5)
    assert_allclose(result.table("equation").coefficient, corrected, rtol=1e-5)
    risks = corrected_risks(MODELS["large"], data, data)
    assert_allclose(result.predict(data).m, risks, rtol=1e-6)
    brier = metrics.brier_score_loss(data.y, risks, sample_weight=data.w)
    assert result["brier", "m"].value == pytest.approx(brier)
    assert "offset" not in str(result.methods)
    assert "King and Zeng" in str(result.methods)


def test_fits_are_ranked_and_tested_on_the_sample_as_drawn(data):
    small, large = (smf.logit(formula, data).fit(disp=0) for formula in MODELS.values())
    result = fi.compare(MODELS, data, prevalence=PREVALENCE, best_by="bic")
    assert result["bic", "large"].value == pytest.approx(large.bic)
    statistic = result.pairs.query("test == 'lr'").value.item()
    assert statistic == pytest.approx(2 * (large.llf - small.llf))
    assert result.verdict == fi.compare(MODELS, data, best_by="bic").verdict
    assert "prevalence of 5%" in str(result)


def test_a_standardised_risk_is_the_populations(data):
    result = fi.compare({"m": MODELS["large"]}, data, prevalence=PREVALENCE)
    risks = corrected_risks(MODELS["large"], data, data)
    slope = smf.logit(MODELS["large"], data).fit(disp=0).params["a"]
    marginal_effect = slope * np.average(risks * (1 - risks), weights=data.w)
    effect = result.table("effects").query("term == 'a'").estimate.item()
    assert effect == pytest.approx(marginal_effect, rel=1e-5)


def test_test_data_are_weighted_by_their_own_counts(data):
    test = data.iloc[40:]
    weights = np.where(test.y, PREVALENCE / test.y.sum(), (1 - PREVALENCE) / N_CONTROLS)
    result = fi.compare(MODELS, data, test=test, prevalence=PREVALENCE)
    risks = corrected_risks(MODELS["large"], data, test)
    right = metrics.log_loss(test.y, risks, sample_weight=weights)
    assert result["log_loss", "large"].value == pytest.approx(right)


def test_cross_validation_fits_without_the_weights_and_scores_with_them(data):
    models = {"formula": MODELS["large"], "estimator": LogisticRegression()}
    held_out = pd.DataFrame(np.nan, data.index, list(models))
    for _, fold in data.groupby("fold"):
        training = data.drop(fold.index)
        held_out.loc[fold.index, "formula"] = corrected_risks(MODELS["large"], training, fold)
        estimator = LogisticRegression().fit(training[["a", "b"]], training.y)
        held_out.loc[fold.index, "estimator"] = estimator.predict_proba(fold[["a", "b"]])[:, 1]
    folds = PredefinedSplit(data.fold)
    result = fi.validate(models, data[["y", "a", "b"]], cv=folds, prevalence=PREVALENCE, workers=1)
    for name in models:
        right = metrics.brier_score_loss(data.y, held_out[name], sample_weight=data.w)
        assert result["brier", name].value == pytest.approx(right, rel=1e-5)


def test_a_fitted_model_is_taken_as_it_is(data):
    fit = smf.logit(MODELS["large"], data).fit(disp=0)
    result = fi.compare({"m": fit}, data, prevalence=PREVALENCE, indices=["oe_ratio", "aic"])
    expected_rate = np.average(fit.predict(data), weights=data.w)
    assert result["oe_ratio", "m"].value == pytest.approx(PREVALENCE / expected_rate)
    assert result["aic", "m"].value == pytest.approx(fit.aic)


def test_a_recalibration_is_to_the_population(data):
    model = fi.Calibrated("p", "logistic")
    result = fi.compare({"m": model}, data, y="y", prevalence=0.2, indices=["oe_ratio"])
    assert result["oe_ratio", "m"].value == pytest.approx(1)


def test_copies_within_a_cluster_add_no_information(data):
    call = {"y": "y", "prevalence": PREVALENCE, "indices": ["brier"]}
    once = fi.compare("p", data, **call)["brier", "p"]
    copied = pd.concat([data.assign(subject=data.index)] * 3, ignore_index=True)
    thrice = fi.compare("p", copied, cluster="subject", **call)["brier", "p"]
    assert thrice.std_error == pytest.approx(once.std_error)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prevalence": 5}, "between 0 and 1"),
        ({"prevalence": "5%"}, "between 0 and 1"),
        ({"sampling_weights": "w"}, "prevalence= or sampling_weights="),
        ({"time": "w", "horizon": 1}, "prevalence= cannot be combined with time="),
        ({"cluster": "fold"}, "both are found in 3 clusters"),
        ({"where": "y == 0 or a > 100"}, "prevalence=|two classes|one class"),
        ({"models": fi.Formula("y ~ a", link="probit")}, "needs the logit link"),
        ({"models": fi.Formula("fold ~ a", family="multinomial")}, "two classes, not 3"),
    ],
)
def test_what_does_not_go_with_a_prevalence_is_refused(data, arguments, message):
    call = {"models": "y ~ a", "prevalence": PREVALENCE} | arguments
    with pytest.raises(fi.InputError, match=message):
        fi.compare(data=data, **call)


def test_training_rows_give_no_default_interval(data):
    call = {"prevalence": PREVALENCE, "cutoff": 0.1, "indices": ["ppv"]}
    result = fi.compare({"fitted": "y ~ a", "given": "p"}, data, **call)
    assert np.isnan(result["ppv", "fitted"].lower)
    assert result["ppv", "given"].lower < result["ppv", "given"].value
    bootstrapped = result.bootstrap(50, seed=1, workers=1)["ppv", "fitted"]
    assert bootstrapped.lower < bootstrapped.value < bootstrapped.upper


def test_cross_validation_keeps_the_intervals_that_condition_on_the_outcome(data):
    call = {"indices": ["auc", "specificity_at"], "cv": PredefinedSplit(data.fold), "workers": 1}
    plain = fi.validate("y ~ a + b", data, **call).to_frame()
    result = fi.validate("y ~ a + b", data, prevalence=0.001, **call).to_frame()
    columns = ["lower", "upper"]
    assert_allclose(result[columns], plain[columns], equal_nan=False)


def test_the_offset_of_the_sampling_is_not_called_an_adjustment(data):
    options = {"regression": {"terms": ["a"]}}
    result = fi.compare({"m": "y ~ a + b"}, data, prevalence=PREVALENCE, options=options)
    text = " ".join(result.render(show="regression").split())
    assert "adjusted for b." in text
    assert "prevalence of 5%" in text


@pytest.mark.parametrize(("offset", "others"), [(None, "b."), ("p", "b and an offset.")])
def test_a_pooled_fit_names_only_an_offset_that_varies(data, offset, others):
    stacked = pd.concat([data.assign(m=m, a=data.a + m * data.b**2 / 100) for m in (1, 2, 3)])
    model = fi.Formula("y ~ a + b", offset=offset)
    options = {"regression": {"terms": ["a"]}}
    result = fi.compare(model, stacked, imputation="m", prevalence=PREVALENCE, options=options)
    assert f"adjusted for {others}" in " ".join(result.render(show="regression").split())
