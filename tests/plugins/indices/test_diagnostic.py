"""Likelihood ratios, the specificity at a sensitivity, and the scaled Brier score."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy import optimize, stats
from sklearn import metrics

import fitindex as fi
from support import load, simulated

RATIOS = ["lr_positive", "lr_negative"]


def two_by_two(hits, events, false_alarms, non_events):
    counts = [hits, events - hits, false_alarms, non_events - false_alarms]
    return pd.DataFrame(
        {"y": np.repeat([1, 1, 0, 0], counts), "p": np.repeat([0.9, 0.1] * 2, counts)}
    )


def at(key, data, model="p", y="y", **settings):
    return fi.compare({"m": model}, data, y=y, indices=key, on_error="raise", **settings)[key, "m"]


def pearson(ratio, x1, n1, x0, n0):
    """Pearson's chi-square at the likeliest two shares that have this ratio, found by search."""

    def deviance(p0):
        return -stats.binom.logpmf(x1, n1, ratio * p0) - stats.binom.logpmf(x0, n0, p0)

    bounds = (1e-12, min(1, 1 / ratio) - 1e-12)
    p0 = optimize.minimize_scalar(deviance, bounds=bounds, options={"xatol": 1e-13}).x
    cells = [(x1, n1, ratio * p0), (x0, n0, p0)]
    return sum((x - n * p) ** 2 / (n * p * (1 - p)) for x, n, p in cells)


def test_koopmans_own_example():
    reported = at("lr_positive", two_by_two(36, 40, 16, 80))
    assert (reported.value, reported.lower, reported.upper) == approx((4.5, 2.94, 7.15), abs=0.005)
    assert "Koopman" in reported.method


@pytest.mark.parametrize("level", [0.95, 0.8])
@pytest.mark.parametrize(
    "counts", [(36, 50, 6, 80), (5, 9, 0, 30), (0, 9, 4, 30), (9, 9, 4, 30), (9, 9, 30, 30)]
)
def test_the_limits_are_where_pearsons_test_rejects(counts, level):
    x1, n1, x0, n0 = counts
    positive = at("lr_positive", two_by_two(*counts), level=level)
    negative = at("lr_negative", two_by_two(n1 - x1, n1, n0 - x0, n0), level=level)
    for reported in (positive, negative):
        assert reported.value == approx(x1 / n1 / (x0 / n0) if x0 else math.inf)
        assert ("empty_cell" in reported.codes) == (not x1 or not x0)
        assert (reported.lower == 0, reported.upper == math.inf) == (not x1, not x0)
        assert reported.lower < reported.upper
        for limit in {reported.lower, reported.upper} - {0, math.inf}:
            assert pearson(limit, *counts) == approx(stats.chi2.ppf(level, 1), rel=1e-4)


def test_a_result_that_nobody_has():
    assert at("lr_positive", two_by_two(0, 9, 0, 30)).codes == ("one_side_of_cutoff",)
    assert at("lr_negative", two_by_two(9, 9, 30, 30)).codes == ("one_side_of_cutoff",)


@pytest.mark.parametrize("weights", [None, np.random.default_rng(0).random(300)])
def test_the_functions_are_scikit_learns(weights):
    data = simulated(300)
    called = (data.p >= 0.5) * 1
    expected = metrics.class_likelihood_ratios(data.y, called, sample_weight=weights)
    for given in (data.p, called):
        reported = [fi.metrics.get(key)(data.y, given, sample_weight=weights) for key in RATIOS]
        assert reported == approx(expected)


@pytest.mark.parametrize("design", [{}, {"cluster": np.arange(1300)}])
def test_the_error_is_that_of_the_log_ratio(design):
    reported = at("lr_positive", two_by_two(360, 500, 60, 800), **design)
    assert reported.std_error / 9.6 == approx(math.sqrt(1 / 360 - 1 / 500 + 1 / 60 - 1 / 800), 0.01)


def test_an_empty_cell_under_a_design_costs_only_its_own_interval():
    data = two_by_two(20, 40, 1, 60).assign(cluster=np.arange(100) % 50)
    data["strict"] = data.p.where(data.y == 1, 0.1)
    result = fi.compare(["p", "strict"], data, y="y", indices=RATIOS, cluster="cluster")
    assert result["lr_positive", "p"].lower < 30 < result["lr_positive", "p"].upper
    assert result["lr_positive", "strict"].value == math.inf
    assert math.isnan(result["lr_positive", "strict"].lower)


@pytest.mark.parametrize(("false_alarms", "is_given"), [(2, False), (12, True)])
def test_no_bootstrap_interval_where_resamples_are_often_infinite(false_alarms, is_given):
    result = fi.compare("p", two_by_two(20, 40, false_alarms, 60), y="y", indices="lr_positive")
    reported = result.bootstrap(50, seed=1, workers=1)["lr_positive", "p"]
    assert math.isfinite(reported.upper) == is_given
    assert ("small_counts" in reported.codes) != is_given


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("a", [0.9192825112, 0.4932735426, 0.4394618834]),
        ("coarse", [0.9058295964, 0.5426008969, 0.1928251121]),
    ],
)
def test_the_specificity_is_procs(model, expected):
    """From tests/data/coords.R."""
    pima = load("pima.csv")
    for target, specificity in zip([0.5, 0.9, 0.95], expected, strict=True):
        reported = at(f"specificity_at(sensitivity={target})", pima, model, "outcome")
        assert reported.value == approx(specificity)
        flagged = pima[model] >= reported.details["cutoff"][0]
        assert 1 - flagged[pima.outcome == 0].mean() == approx(specificity)
        assert flagged[pima.outcome == 1].mean() >= target


@pytest.mark.parametrize("decimals", [6, 1])
@pytest.mark.parametrize(
    "design",
    [{}, {"cluster": np.arange(400) % 80}, {"sampling_weights": 0.3 + np.arange(400) % 3}],
)
def test_the_specificity_is_the_sensitivity_of_the_other_class(decimals, design):
    data = simulated(400).round({"p": decimals})
    mirrored = data.assign(y=1 - data.y, p=1 - data.p)
    reported = at("specificity_at(sensitivity=0.8)", data, **design)
    expected = at("sensitivity_at(specificity=0.8)", mirrored, **design)
    assert reported.codes == expected.codes
    for name in ("value", "std_error", "lower", "upper"):
        assert getattr(reported, name) == approx(getattr(expected, name), nan_ok=True)


def test_a_sensitivity_that_needs_everyone_flagged():
    reported = at("specificity_at", {"y": [1, 0, 0, 1], "p": [0.1, 0.2, 0.3, 0.4]})
    assert (reported.value, reported.codes) == (0, ("target_not_reached",))
    assert reported.details["cutoff"] == [0.1]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_scaled_brier_score_is_scikit_learns(n_classes):
    rng = np.random.default_rng(0)
    p = rng.dirichlet(np.arange(1, n_classes + 1), 200)
    y = (rng.random((200, 1)) > p.cumsum(axis=1)).sum(axis=1)
    null = np.tile(np.bincount(y) / 200, (200, 1))
    expected = 1 - metrics.brier_score_loss(y, p) / metrics.brier_score_loss(y, null)
    for key in ("scaled_brier", "ipa", "efron"):
        assert fi.metrics.get(key)(y, p) == approx(expected)


def test_the_scaled_brier_score_with_censoring_is_riskregressions():
    """From tests/data/ipa.R."""
    follow_up = {"time": "days", "horizon": 1500.5, "censoring": []}
    reported = [at("scaled_brier", load("gbsg.csv"), name, "status", **follow_up) for name in "ab"]
    assert [result.value for result in reported] == approx([0.08170513409, 0.12589283336])
    assert all(result.lower < result.value < result.upper for result in reported)


def test_a_resample_without_false_positives_leaves_the_optimism_undefined():
    x = np.arange(60.0)
    y = (x >= 30) * 1
    y[[20, 45]] = [1, 0]  # The one false positive is missing from a third of the resamples.
    data = pd.DataFrame({"x": x, "y": y})
    call = {"method": "optimism", "replicates": 20, "seed": 1, "workers": 1}
    result = fi.validate({"m": "y ~ x"}, data, indices=["lr_positive"], **call)["lr_positive", "m"]
    assert np.isnan(result.value)
    assert "infinite in some resamples" in result.note
