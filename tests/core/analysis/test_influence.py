"""Standard errors from influences, against leaving out each unit in turn."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

import fitindex as fi
from fitindex.resampling import loop
from support import load

SMOOTH = [
    *("mcfadden", "cox_snell", "nagelkerke", "tjur", "efron", "mckelvey_zavoina", "auc"),
    *("somers_d", "gamma", "tau_a", "average_precision", "accuracy", "accuracy_gain"),
    *("sensitivity", "specificity", "ppv", "npv", "f1", "mcc", "net_benefit", "entropy", "brier"),
    *("rmse", "log_loss", "calibration_slope", "calibration_in_the_large", "oe_ratio"),
]


def clustered(clusters=500, seed=0):
    rng = np.random.default_rng(seed)
    c = np.repeat(np.arange(clusters), rng.integers(1, 6, clusters))
    x, z = rng.normal(size=(2, len(c))) + rng.normal(size=(2, clusters))[:, c]
    y = rng.random(len(c)) < special.expit(x - 0.7 + rng.normal(size=clusters)[c])
    return pd.DataFrame(
        {"y": y * 1, "x": x, "z": z, "c": c, "s": c % 5, "w": rng.lognormal(0, 0.5, len(c))}
    ).assign(a=0.7 * x - 0.5, b=(0.5 * x + 0.3 * z).round(1), g=rng.integers(2, size=len(c)))


DATA = clustered()
MODELS = {name: fi.Predictions(name, scale="logit") for name in "ab"}


@pytest.fixture
def no_replicates(monkeypatch):
    monkeypatch.setattr(loop._Loop, "__call__", lambda *_: pytest.fail("It drew replicates."))


def values(data, keys, models=MODELS, **arguments):
    evaluator = fi.Evaluator(indices=keys)
    bundles = fi.bundles(models, data, y="y", **arguments).values()
    return np.array([[evaluator.evaluate(own)[key].value for own in bundles] for key in keys])


def jackknife(replicates):
    return np.sqrt((len(replicates) - 1) * np.var(replicates, axis=0))


def errors(result, keys):
    return np.array([[result[key, model].std_error for model in result.matrix] for key in keys])


@pytest.mark.slow
def test_clusters_are_within_two_percent_of_the_jackknife(no_replicates):
    evaluator, rows = fi.Evaluator(indices=SMOOTH), []
    for own in range(500):
        kept = DATA[DATA["c"].to_numpy() != own]
        found = [evaluator.evaluate(fi.Bundle(kept["y"], kept[m], scale="logit")) for m in "ab"]
        rows.append([[own[key].value for own in found] for key in SMOOTH])
    result, rows = fi.compare(MODELS, DATA, y="y", cluster="c", indices=SMOOTH), np.array(rows)
    assert errors(result, SMOOTH) == pytest.approx(jackknife(rows), rel=0.02)
    pairs = result.pairs.set_index("test")["std_error"].rename({"delong": "auc"})
    gaps = jackknife(rows[..., 1] - rows[..., 0])
    assert list(pairs[~pairs.index.duplicated()][SMOOTH]) == pytest.approx(gaps, rel=0.02)


def test_a_mean_has_the_stratified_jackknifes_error_in_each_subgroup(no_replicates):
    data = DATA[DATA["c"] < 100].assign(error=lambda d: (d["y"] - special.expit(d["a"])) ** 2)
    design = {"cluster": "c", "strata": "s", "sampling_weights": "w"}
    result = fi.compare({"a": MODELS["a"]}, data, y="y", by="g", indices="brier", **design)
    for group in (0, 1):
        own, variance = data[data["g"] == group], 0
        for cluster in range(100):
            kept = own["w"] * np.where(own["s"] == cluster % 5, 20 / 19 * (own["c"] != cluster), 1)
            change = np.average(own["error"], weights=kept) - result["brier", "a", group].value
            variance += 19 / 20 * change**2
        assert result["brier", "a", group].std_error == pytest.approx(variance**0.5)


def test_against_rs_survey():
    """Its svymean, svyratio, and svymean with JKn replicates, for p = 0.05 + 0.1 female."""
    data = load("nhanes.csv").assign(p=lambda d: 0.05 + 0.1 * d["female"])
    design = {"cluster": "psu", "strata": "stratum", "sampling_weights": "weight"}
    keys, settings = ["brier", "sensitivity"], {"y": "high", "cutoff": 0.1, **design}
    plain = fi.compare("p", data, indices=keys, variance="sandwich", **settings)
    assert errors(plain, keys).ravel() == pytest.approx([0.00438551728138, 0.0160901306938])
    usual = fi.compare("p", data, indices=keys, **settings)
    assert usual["brier", "p"].std_error == pytest.approx(0.0043884177904, rel=1e-3)


def test_a_large_cluster_is_really_left_out():
    data = DATA[DATA["c"] < 60].assign(c=lambda d: d["c"].clip(20))
    result = fi.compare(MODELS, data, y="y", cluster="c", indices="tjur")
    expected = jackknife([values(data[data["c"] != c], ["tjur"]) for c in range(20, 60)])
    assert errors(result, ["tjur"]) == pytest.approx(expected)


def test_independent_subjects_in_any_layout(no_replicates):
    data = DATA.assign(a=DATA["a"].round(1))
    counted = data.value_counts(["y", "a", "b"]).reset_index()
    # Single subjects as clusters take another route to the same errors.
    plain, weighted, single = (
        errors(fi.compare(MODELS, own, y="y", indices=SMOOTH, **arguments), SMOOTH)
        for own, arguments in [
            (data, {}),
            (counted, {"weights": "count"}),
            (data.assign(c=range(len(data))), {"cluster": "c"}),
        ]
    )
    assert weighted == pytest.approx(plain, rel=1e-6) and plain == pytest.approx(single, rel=2e-3)


@pytest.mark.slow
def test_dask_reads_all_the_rows():
    keys = [key for key in SMOOTH if key != "average_precision"]
    memory, dask = (
        fi.compare(MODELS, own, y="y", indices=keys)
        for own in (DATA, dd.from_pandas(DATA, npartitions=3))
    )
    assert errors(dask, keys) == pytest.approx(errors(memory, keys), rel=1e-6)
    assert list(dask.pairs["std_error"]) == pytest.approx(
        list(memory.pairs["std_error"]), rel=1e-6, nan_ok=True
    )


def test_a_share_has_wilsons_interval():
    found = fi.compare(MODELS, DATA, y="y", indices="sensitivity")["sensitivity", "a"]
    called = DATA["a"][DATA["y"] == 1] >= 0
    expected = stats.binomtest(called.sum(), len(called)).proportion_ci(method="wilson")
    assert (found.lower, found.upper) == pytest.approx(tuple(expected))


def test_the_difference_in_a_named_index_is_printed():
    result = fi.compare(MODELS, DATA, y="y", indices=["sensitivity", "ks"])
    events = DATA[DATA["y"] == 1]
    expected = stats.ttest_rel((events["b"] >= 0) * 1, (events["a"] >= 0) * 1)
    row = result.pairs.set_index("test").loc["sensitivity"]
    assert np.log(row["p_value"]) == pytest.approx(np.log(expected.pvalue), rel=0.1)
    pairs = result.render(show="pairs")
    assert "Sensitivity (recall) difference" in pairs and "Smirnov statistic difference" in pairs


@pytest.mark.slow
def test_ordered_classes(no_replicates):
    rng, keys = np.random.default_rng(0), ["auc", "ordinal_c", "rps", "brier", "efron", "accuracy"]
    keys += ["nagelkerke", "entropy", "accuracy_gain"]
    x = rng.normal(size=300).round(1)
    y = np.digitize(2 * x + rng.logistic(size=300), [-1.5, 1.5])
    p = special.softmax(np.outer(x, [-1, 0, 1]) + np.array([0, 0.41, 0.03]), axis=1)

    def table(rows):
        return pd.DataFrame({"y": pd.Categorical(y[rows], ordered=True)})

    result = fi.compare({"m": p}, table(slice(None)), y="y", indices=keys)
    others = [np.arange(300) != at for at in range(300)]
    expected = jackknife([values(table(own), keys, {"m": p[own]}) for own in others])
    assert errors(result, keys) == pytest.approx(expected, rel=0.02)
    assert result["auc", "m"].value == pytest.approx(roc_auc_score(y, p, multi_class="ovo"))


@pytest.mark.slow
def test_a_fit_is_not_refitted_for_proper_scores_but_is_for_others():
    data, keys = DATA[DATA["c"] < 150], ["mcfadden", "brier", "entropy", "tjur"]
    result = fi.compare({"m": "y ~ x"}, data, cluster="c", indices=keys)
    expected = jackknife([values(data[data["c"] != c], keys, {"m": "y ~ x"}) for c in range(150)])
    assert errors(result, keys) == pytest.approx(expected, rel=0.03)
    assert ["linearised" in result[key, "m"].method for key in keys] == [True, True, True, False]


@pytest.mark.slow
@pytest.mark.parametrize("design", [{"cluster": "c"}, {"cluster": "c", "strata": "s"}, {}])
def test_the_grouped_jackknife_depends_on_no_label_or_order(design):
    rng = np.random.default_rng(1)
    other = DATA.assign(c=rng.permutation(500)[DATA["c"]], s=4 - DATA["s"]).sample(
        frac=1, random_state=0
    )
    first, second = (
        fi.compare(MODELS, own, y="y", indices="ks", sampling_weights="w", **design)["ks", "a"]
        for own in (DATA, other)
    )
    assert "delete-a-group" in first.method and first.std_error == pytest.approx(second.std_error)


def test_a_change_between_samples_allows_for_the_clusters_that_they_share():
    later = DATA.assign(a=DATA["a"] + 0.1 * DATA["z"])
    result = fi.compare(
        {"a": MODELS["a"]}, test={"old": DATA, "new": later}, y="y", cluster="c", indices="brier"
    )
    gap = np.subtract(*((DATA["y"] - special.expit(own["a"])) ** 2 for own in (later, DATA)))
    expected = jackknife([gap[DATA["c"] != own].mean() for own in range(500)])
    assert result.table("drift")["brier_std_error"].item() == pytest.approx(expected)


def test_a_faulty_influence_costs_only_its_own_interval():
    @fi.fit_index
    def faulty(bundle):
        return fi.Estimate(0.5, lambda bundle: [1, 2])

    result = fi.compare(MODELS, DATA, y="y", indices=["faulty", "brier"], plugins=[faulty])
    assert result["faulty", "a"].value == 0.5 and result["faulty", "a"].codes == ("plugin_failed",)
    assert result["brier", "a"].std_error > 0


def test_an_estimate_is_no_float():
    with pytest.raises(TypeError):
        float(fi.Bundle([0, 1], [0.2, 0.6]).estimate(lambda p: p))


@pytest.mark.parametrize("design", [{}, {"cluster": "c"}])
def test_a_loop_and_a_large_offset_change_no_error(design):
    @fi.fit_index(columns=["x"])
    def looped(bundle):
        return sum(bundle.estimate(lambda x: 1e9 + (x > cut)) for cut in (-1, 0, 2))  # noqa: B023

    data, values = DATA.assign(c=DATA.index), sum(DATA["x"] > cut for cut in (-1, 0, 2))
    result = fi.compare(MODELS, data, y="y", indices="looped", plugins=[looped], **design)
    assert result["looped", "a"].std_error == pytest.approx(values.sem())


def test_a_function_that_changes_is_found():
    @fi.fit_index
    def changing(bundle):
        cut = [0.2]
        found = bundle.estimate(lambda p: p > cut[0])
        cut[0] = 0.8
        return found

    found = fi.compare(MODELS, DATA, y="y", indices="changing", plugins=[changing])["changing", "a"]
    assert np.isnan(found.std_error) and found.codes == ("plugin_failed",)


@pytest.mark.parametrize("design", [{}, {"cluster": "c"}])
def test_two_hits_in_two_are_no_grounds_for_a_verdict(design):
    lucky = np.where(DATA["y"].cumsum().between(1, 2) & (DATA["y"] == 1), 0.9, 0.1)
    result = fi.compare({"a": MODELS["a"], "b": lucky}, DATA, y="y", indices="ppv", **design)
    assert result["ppv", "b"].value == 1 and set(result.best) == {"a", "b"}
    assert np.isnan(result.pairs.set_index("test").loc["ppv", "p_value"])


def test_estimates_compare_by_value():
    rate = fi.Bundle([0, 1], [0.2, 0.6]).estimate(lambda y: y)
    assert rate == 0.5 and 0 < rate <= 0.5 and abs(rate - 1) == rate
