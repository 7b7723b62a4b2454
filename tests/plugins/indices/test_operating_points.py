import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy import optimize, special, stats
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

import fitindex as fi
from fitindex import testing
from support import flat, simulated

KEYS = ["sensitivity_at", "specificity_at", "ppv_at", "partial_auc"]


def at(key, data, model="p", layout=None, **options):
    settings = {"y": "y", "indices": key, "options": {key: options}, "on_error": "raise"}
    return fi.compare({"m": model}, data, **settings, **layout or {})[key, "m"]


@pytest.mark.parametrize("decimals", [6, 1])
@pytest.mark.parametrize("weights", [None, "weights", "sampling_weights"])
def test_against_scikit_learn(decimals, weights):
    data, rng = simulated(500).round({"p": decimals}), np.random.default_rng(1)
    w = {None: np.ones(500), "weights": rng.integers(1, 5, 500)}.get(weights, rng.random(500))
    data, layout = data.assign(w=w), {weights: "w"} if weights else {}
    given = {"y_true": data.y, "y_score": data.p, "sample_weight": w}
    alarms, hits, cutoffs = metrics.roc_curve(**given, drop_intermediate=False)
    precision, recall, _ = metrics.precision_recall_curve(data.y, data.p, sample_weight=w)
    for target in (0.55, 0.83):
        found = at("sensitivity_at", data, layout=layout, specificity=target)
        best = np.flatnonzero(alarms <= 1 - target)[-1]
        assert found.value == approx(hits[alarms <= 1 - target].max())
        assert found.details["cutoff"] == [cutoffs[best]]
        assert found.details["specificity"] == approx([1 - alarms[best]])
        found = at("sensitivity_at", data, layout=layout, ppv=target)
        assert found.value == approx(recall[precision >= target].max())
        found = at("partial_auc", data, layout=layout, specificity=target)
        assert found.value == approx(metrics.roc_auc_score(**given, max_fpr=1 - target))
        ties = data.assign(e=data.y * w).groupby("p")[["w", "e"]].sum()[::-1].cumsum()
        events = np.interp(target * w.sum(), [0, *ties.w], [0, *ties.e])
        found = at("ppv_at", data, layout=layout, share=target)
        assert found.value == approx(events / (target * w.sum()))


@pytest.mark.parametrize("percent", [7, 29, 55, 57, 70, 90, 93])
@pytest.mark.parametrize("layout", [{}, {"sampling_weights": np.full(200, 0.1)}])
def test_a_target_that_is_reached_exactly(percent, layout):
    data, target = pd.DataFrame({"y": [0, 1] * 100, "p": np.arange(200) / 200}), percent / 100
    found = at("sensitivity_at", data, layout=layout, specificity=target)
    assert found.value == approx((101 - percent) / 100)
    assert at("ppv_at", data, layout=layout, share=target).details["share"] == approx([target])
    data["y"] = np.repeat([0, 1, 0], [100, percent, 100 - percent])
    assert at("sensitivity_at", data, layout=layout, ppv=target).value == 1


def test_the_cutoff_is_on_the_models_scale():
    data = pd.DataFrame({"y": [0, 0, 1, 0, 1, 1], "points": [700, 650, 620, 600, 580, 512]})
    safer = fi.Predictions("points", scale="score", higher="safer")
    assert at("sensitivity_at", data, safer).aside == "specificity 0.9, cutoff 580"
    assert at("ppv_at", data, safer, share=0.5).aside == "top 50%, cutoff 600"
    logits = fi.Predictions((600 - data.points) / 10, scale="logit")
    assert at("sensitivity_at", data, logits).details["cutoff"] == approx([special.expit(2)])
    assert at("ppv_at", data, logits, share=1 / 6).aside.endswith(", cutoff 0.999849")
    assert at("ppv_at", data, logits).aside == "top 10%, no cutoff"
    # The top 60% hold 2.6 events in 3.6 subjects, and the top three subjects hold two.
    split = at("ppv_at", data, safer, share=0.6)
    assert (split.value, split.aside) == (approx(2.6 / 3.6), "top 60%, cutoff 600 gives 0.667")


SCORES = simulated(400, 3).assign(
    tied=lambda d: d.p.round(2),
    single=lambda d: d.p.round(2).astype("float32"),
    crowded=lambda d: 0.5 + d.p / 1e7,
    near_one=lambda d: special.expit(d.x + 20),
    logit=lambda d: special.logit(d.p),
    points=lambda d: 600 - 40 * d.x,
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        *("p", "tied", "single", "crowded", "near_one", "y ~ x + z", "y ~ g + I(x > 1)"),
        fi.Predictions("logit", scale="logit"),
        fi.Predictions("points", scale="score", higher="safer"),
    ],
    ids=str,
)
@pytest.mark.parametrize(
    ("key", "rule", "rate"),
    [
        ("sensitivity_at(specificity=0.8)", fi.Cutoff(specificity=0.8), "sensitivity"),
        ("sensitivity_at(specificity=0.9)", fi.Cutoff(specificity=0.9), "sensitivity"),
        ("specificity_at(sensitivity=0.9)", fi.Cutoff(sensitivity=0.9), "specificity"),
        ("ppv_at(share=0.2)", fi.Cutoff(share=0.2), "ppv"),
    ],
)
def test_one_target_has_one_cutoff_that_gives_the_printed_value(model, key, rule, rate):
    result = fi.compare({"m": model}, SCORES, y="y", cutoff=rule, indices=[key, rate])
    cell, at_rule = result[key, "m"], result[rate, "m"].value
    printed, _, given = cell.aside.partition("cutoff ")[2].partition(" gives ")
    used = json.loads(result.render("json"))["settings"]["cutoff"]["m"]
    assert cell.details["cutoff"] == [used]
    assert flat(result.render("text", show=["matrix", "confusion"])).count(f"is {printed}") == 2
    assert f"{at_rule:.3f}" == (given or f"{cell.value:.3f}")

    counts = fi.compare({"m": model}, SCORES, y="y", cutoff=float(printed)).table("confusion")
    assert counts["subjects"].equals(result.table("confusion")["subjects"])
    rows = result.table("cutoffs").set_index("threshold")
    assert rows.loc[float(printed), rate] == approx(at_rule)


def test_a_target_out_of_reach():
    found = at("sensitivity_at", {"y": [0, 1, 1, 0], "p": [0.1, 0.2, 0.3, 0.4]}, ppv=0.9)
    assert (found.value, found.lower, found.codes) == (0, 0, ("target_not_reached",))
    assert found.upper > 0.5


@pytest.mark.parametrize("decimals", [6, 1])
def test_the_interval_is_where_the_empirical_likelihood_falls(decimals):
    data = simulated(150).round({"p": decimals})
    events, others = data.p[data.y == 1], data.p[data.y == 0]

    def fall(count, total, share):
        return 2 * np.subtract(*stats.binom.logpmf(count, total, [count / total, share]))

    def least(sensitivity, side):
        """Over the cutoffs that would put the true value at or beyond this one."""
        falls = []
        for score in data.p.unique():
            below, hits = (others < score).sum(), (events >= score if side > 0 else events > score)
            moved = fall(below, len(others), 0.8) * (side * (below / len(others) - 0.8) < 0)
            further = side * (sensitivity - hits.mean()) > 0
            falls.append(moved + further * fall(hits.sum(), len(events), sensitivity))
        return min(falls)

    found = at("sensitivity_at", data, specificity=0.8)
    assert [least(found.lower, -1), least(found.upper, 1)] == approx([stats.chi2.isf(0.05, 1)] * 2)


@pytest.mark.slow
def test_the_interval_at_a_ppv_against_a_constrained_multinomial():
    data = simulated(200)
    found, ends = at("sensitivity_at", data, ppv=0.7), []
    for score in data.p:
        called = data.p >= score
        cells = np.array([data.y[called].sum(), (1 - data.y[called]).sum(), data.y[~called].sum()])

        def excess(sensitivity, cells=cells):
            shares = np.array([1, 0.3 / 0.7, 1 / sensitivity - 1])
            fall = special.rel_entr(cells, cells.sum() * shares / shares.sum()).sum()
            return 2 * fall - stats.chi2.isf(0.05, 1)

        best = 0.7 * cells[:2].sum() / (0.7 * cells[:2].sum() + cells[2])
        if cells[2] and excess(best) < 0:
            ends.append(optimize.brentq(excess, best, 1 - 1e-12))
    assert found.upper == approx(max(ends))


def test_a_share_inside_one_tie_has_that_ties_interval():
    data = pd.DataFrame({"y": [1, 0, 1, 0], "p": [0.8, 0.8, 0.1, 0.1], "w": [150, 250, 60, 540]})
    found = at("ppv_at", data, layout={"weights": "w"})
    assert (found.lower, found.upper) == approx(proportion_confint(150, 400, method="wilson"), 1e-3)


def test_the_partial_areas_error_with_ties_is_the_jackknifes():
    data = simulated(2000).round({"p": 1})
    y, p, counts = data.value_counts(["y", "p"]).reset_index().to_numpy().T
    each = [
        metrics.roc_auc_score(y, p, sample_weight=counts - row, max_fpr=0.1)
        for row in np.eye(len(y))
    ]
    error = np.sqrt(1999 * np.cov(each, fweights=counts.astype(int), ddof=0))
    assert at("partial_auc", data).std_error == approx(error, rel=0.02)


@pytest.mark.parametrize("key", KEYS)
def test_clusters_of_one_give_the_same_error(key):
    data = simulated(600).round({"p": 3}).assign(c=np.arange(600))
    assert at(key, data, layout={"cluster": "c"}).std_error == approx(at(key, data).std_error, 1e-3)


@pytest.mark.parametrize("code", ["tie_at_target", "target_barely_reached"])
def test_where_no_standard_error_holds(code):
    data = simulated(600).round({"p": 1}).assign(few=np.arange(600) % 10, many=np.arange(600) // 2)
    target = (data.p[data.y == 0] < 0.6).mean() if code == "tie_at_target" else 0.999
    key = f"sensitivity_at(specificity={target:.3f})"
    common = {"y": "y", "indices": [key]}
    plain = fi.compare(["p", "rough"], data, **common)
    assert plain[key, "p"].lower < plain[key, "p"].upper
    assert "no_valid_test" in plain.verdict.codes
    for result in (
        fi.compare("p", data, cluster="many", **common),
        fi.compare("p", data, cluster="few", **common),
        fi.validate({"p": "y ~ p"}, data, repeats=1, seed=1, **common),
    ):
        assert np.isnan(result[key, "p"].lower)
        assert code in result[key, "p"].codes


@pytest.mark.parametrize("key", KEYS)
def test_no_interval_on_training_rows(key):
    assert np.isnan(at(key, simulated(300), "y ~ x").lower)


@pytest.mark.parametrize(
    ("key", "options", "message"),
    [
        ("sensitivity_at", {"specificity": 0.9, "ppv": 0.5}, "not both"),
        ("sensitivity_at", {"specificity": 95}, "specificity must be"),
        ("specificity_at", {"sensitivity": 1}, "sensitivity must be"),
        ("ppv_at", {"share": 0}, "share must be"),
        ("partial_auc", {"specificity": "high"}, "specificity must be"),
    ],
)
def test_bad_options(key, options, message):
    with pytest.raises(fi.InputError, match=message):
        at(key, simulated(30), **options)


@pytest.mark.slow
def test_the_kit_at_a_ppv():
    testing.check_index("sensitivity_at", options={"ppv": 0.8})


def test_the_kit_finds_an_influence_that_takes_the_cutoff_as_known():
    with pytest.raises(AssertionError, match="Influence"):
        testing.check_index(known_cutoff)


@fi.fit_index(by_rank=True, needs=["both_classes"])
def known_cutoff(bundle):
    cutoff = bundle.locate(0.9 * bundle.n).score[0]
    hits, called = bundle.estimate(lambda y, score: (y * (score >= cutoff), score >= cutoff))
    return hits / called
