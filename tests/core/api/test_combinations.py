"""Places where two features meet, and each once undid the other."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.model_selection import GroupKFold, StratifiedKFold, TimeSeriesSplit

import fitindex as fi
from support import approx, simulated


def stack(data, name="imp", copies=3):
    return pd.concat([data.assign(**{name: at + 1}) for at in range(copies)], ignore_index=True)


@pytest.mark.parametrize(
    "cv", [StratifiedKFold(3), TimeSeriesSplit(3), [(np.arange(150), np.arange(150, 200))]]
)
def test_a_splitter_may_not_cut_through_clusters(cv):
    data = simulated(200).assign(patient=np.arange(200) % 50)
    with pytest.raises(fi.InputError, match="splits a cluster between training and test data"):
        fi.validate("y ~ x", data, cluster="patient", cv=cv)


def test_any_splitter_gets_the_clusters_nested_in_their_strata():
    class Mine:
        def split(self, rows, y, groups):
            return GroupKFold(4).split(rows, y, groups)

    data = simulated(240).assign(area=np.arange(240) // 20, unit=np.arange(240) % 2)
    folds = fi.validate("y ~ x", data, cluster="unit", strata="area", cv=Mine()).table("folds")
    assert folds.subjects.tolist() == [60] * 4


def test_each_sample_may_be_imputed_or_complete():
    data, tests = stack(simulated(200)), {"a": stack(simulated(90, 1)), "b": simulated(70, 2)}
    result = fi.compare("y ~ x", data, test=tests | {"own": data}, imputation="imp", indices="n")
    assert result.to_frame().value.tolist() == [90, 70, 200] and result.training_groups == ["own"]
    with pytest.raises(fi.InputError, match="data has 3, and test sample 'a' has 4"):
        fi.compare("y ~ x", data, test={"a": stack(tests["b"], copies=4)}, imputation="imp")


@pytest.mark.parametrize("name", ["Imputation_", "Impnr"])
def test_a_stack_is_refused_wherever_it_is(name, command):
    data, rows = simulated(200), stack(simulated(100, 1), name)
    for arguments in [
        {"data": data, "test": {"a": simulated(70, 2), "b": rows}},
        {"data": stack(data), "test": rows, "imputation": "imp"},
        {"data": rows.assign(total=2), "trials": "total"},
    ]:
        with pytest.raises(fi.InputError, match=f"numbered in '{name}'"):
            fi.compare("y ~ x", **arguments)
    rows.to_csv("a.csv", index=False)
    assert f"numbered in '{name}'" in command("compare", "a.csv", "y ~ x").err
    assert command("compare", "-", "y ~ x", stdin=rows.to_csv(index=False).encode()).code == 2


def test_a_stack_is_refused_on_dask():
    with pytest.raises(fi.InputError, match="numbered in '.imp'"):
        fi.compare("p", dd.from_pandas(stack(simulated(100), ".imp"), npartitions=2), y="y")


def test_rows_that_repeat_are_no_stack_without_a_numbering(command):
    pd.concat([simulated(100)] * 3).to_csv("a.csv", index=False)
    assert "events in 300 rows)" in command("compare", "a.csv", "y ~ x").out


def test_selecting_by_an_imputed_column_is_the_same_as_blanking_it():
    data = stack(simulated(300))
    data["x"] += np.random.default_rng(0).normal(0, 0.3, len(data))
    chosen = fi.compare("y ~ x", data[data.x > -1], imputation="imp")
    blanked = fi.compare("y ~ x", data.assign(x=data.x.where(data.x > -1)), imputation="imp")
    assert chosen.coefficients.std_error.tolist() == approx(blanked.coefficients.std_error.tolist())
    sizes = data[data.x > -1].imp.value_counts()
    assert f"3 imputations of {sizes.min()} to {sizes.max()} rows" in str(chosen)


def test_a_subgroup_that_one_imputation_lacks_is_shown():
    data = stack(simulated(100)).assign(band=lambda d: np.where(d.index >= 290, "rare", "usual"))
    result = fi.compare({"m": "p"}, data, y="y", by="band", imputation="imp", indices="brier")
    assert result["brier", "m", "rare"].status == "undefined"


def test_firth_intervals_pool_the_profiles():
    data = pd.DataFrame({"e": [0] * 115 + [1] * 5, "y": [1] * 43 + [0] * 72 + [1] * 5})
    model = fi.Formula("y ~ e", penalty="firth")
    one = fi.compare(model, data).coefficients
    same = fi.compare(model, stack(data), imputation="imp").coefficients
    assert same.lower[1] == approx(one.lower[1]) and same.p_value[1] == approx(one.p_value[1])
    # With two copies that differ, the p-value is the mean of their one-sided ones, doubled.
    other = data.assign(e=data.e.where(data.index != 50, 1))
    both = pd.concat([data.assign(imp=1), other.assign(imp=2)])
    pooled, two = fi.compare(model, both, imputation="imp"), fi.compare(model, other).coefficients
    assert pooled.coefficients.p_value[1] == approx((one.p_value[1] + two.p_value[1]) / 2)
    assert two.lower[1] < pooled.coefficients.lower[1] < one.lower[1]


def test_a_bootstrap_on_dask_keeps_what_was_declared():
    data = simulated(600).assign(card=lambda d: (500 - 30 * special.logit(d.p)).round())
    models = {"m": fi.Predictions("card", scale="score", higher="safer")}
    models["fit"] = fi.Predictions("p", n_params=3)
    here, there = (
        fi.compare(models, own, y="y", cutoff={"m": 510}, indices="accuracy").bootstrap(200, seed=1)
        for own in (data, dd.from_pandas(data, npartitions=2))
    )
    assert there["accuracy", "m"].upper == approx(here["accuracy", "m"].upper, abs=0.01)
    assert np.isnan(there["accuracy", "fit"].lower)


@pytest.mark.slow
@pytest.mark.parametrize("rule", ["auc>0.6", "drift.psi<5", "gains.lift>=0"])
def test_a_gate_fails_for_a_sample_without_usable_rows(rule, command):
    for name, p in {"a": 1, "b": 1, "c": np.nan}.items():
        data = simulated(300, ord(name))
        data.assign(p=data.p * p).to_csv(f"{name}.csv", index=False)
    words = ["compare", "a.csv", "p", "--y", "y", "--require", rule, "--test", "b.csv"]
    assert command(*words, "--test", "again=b.csv").code == 0
    ran = command(*words, "--test", "c.csv")
    assert ran.code == 1 and " in c" in ran.err and "no usable rows for 'c'" in ran.out


@pytest.mark.slow
def test_an_empty_subgroup_is_shown_in_every_part():
    data = simulated(300).assign(g=list("abc") * 100)
    data = data.assign(p=data.p.mask(data.g == "b"), site=data.index // 5)
    for design in ({}, {"cluster": "site"}):
        result = fi.compare(["p", "rough"], data, y="y", by="g", **design)
        assert result["auc", "p", "b"].status == "undefined"
        assert "failed" not in result.render("html", show=["matrix", "pairs", "drift", "plots"])
    assert result.bootstrap(20, seed=1)["auc", "p", "b"].status == "undefined"


def psi(old, new):
    old, new = np.divide(old, np.sum(old)), np.divide(new, np.sum(new))
    return (new - old) @ np.log(new / old)


@pytest.mark.parametrize(
    ("old", "new"),
    [([80, 400, 300, 140, 80], [400, 80, 300, 140, 80]), ([20, 30, 950], [45, 5, 950])],
)
def test_each_grade_has_its_own_bin(old, new):
    risks = np.linspace(0.1, 0.5, len(old))
    tables = [pd.DataFrame({"p": risks.repeat(n), "y": [0, 1] * 500}) for n in (old, new)]
    result = fi.compare("p", y="y", test=dict(enumerate(tables)))
    assert result.table("drift").psi[0] == approx(psi(old, new))


def test_a_wide_tie_does_not_hide_the_scores_below_it():
    def table(low):
        p = [*np.linspace(0.01, 0.02, low), *[0.1] * (500 - low), *np.linspace(0.2, 0.9, 500)]
        return pd.DataFrame({"p": p, "y": [0, 1] * 500})

    result = fi.compare("p", y="y", test={"old": table(50), "new": table(400)})
    assert result.table("drift").psi[0] == approx(psi([50, 450, 500], [400, 100, 500]))


def test_drift_sets_like_against_like():
    a, b = (simulated(500, seed).assign(side=lambda d: d.x > 0, year=seed) for seed in (1, 2))
    alone = fi.compare("p", y="y", test={1: a[a.side], 2: b[b.side]}).table("drift").psi[0]
    for table in (
        fi.compare("p", y="y", test={1: a, 2: b}, by="side").table("drift"),
        fi.compare("p", pd.concat([a, b]), y="y", by=["year", "side"]).table("drift"),
    ):
        assert table.against.tolist() == ["1, False", "1, True"] and table.psi[1] == approx(alone)


@pytest.mark.parametrize("kind", [np.float32, float])
def test_single_precision_reaches_the_cutoff(kind):
    """Stata's floats arrive as doubles that hold a single-precision value."""
    p = np.float32([0.2, 0.2, 0.7, 0.7, 0.7, 0.9]).astype(kind)
    data = pd.DataFrame({"p": p, "y": [0, 1, 0, 1, 1, 1]})
    for rows in (data, dd.from_pandas(data, npartitions=2)):
        result = fi.compare("p", rows, y="y", cutoff=0.7, indices=["sensitivity", "ece"])
        assert result["sensitivity", "p"].value == 0.75
        assert result.table("cutoffs", thresholds=[0.7, 0.9]).sensitivity.tolist() == [0.75, 0.25]
        assert result.table("cutoffs").threshold.tolist().count(0.7) == 1
    edge = fi.compare(np.float32([0.05, 0.1]).astype(kind), y=[1, 0], indices="ece")
    assert edge.matrix.iloc[0, 0] == approx(0.85 / 2)


def test_events_are_counted_without_their_sampling_weights():
    data = simulated(400).assign(w=lambda d: np.where(d.y, 1, 60))
    text = str(fi.compare("y ~ x + z", data, sampling_weights="w"))
    assert "only" not in text.replace("only model", "") and "expect overfitting" not in text
    rare = data.drop(data.index[data.y == 1][12:]).assign(w=lambda d: np.where(d.y, 60, 1))
    for rows in (rare, dd.from_pandas(rare, npartitions=2)):
        assert "only 12 events" in fi.compare("p", rows, y="y", sampling_weights="w").verdict
