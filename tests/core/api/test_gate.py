"""`result.failures`, and `--require`, which calls it."""

import math
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats
from sklearn import metrics

import fitindex as fi
from support import flat, simulated

DATA = simulated(600).assign(site=lambda d: d.index % 30, w=lambda d: 1 + d.index % 3)
MODELS = {"old": "rough", "new": "p"}
FITS = {"old": "y ~ x", "new": "y ~ x + z"}
ENDS = ("value", "lower", "upper")


def read(result, subject, fields=ENDS):
    """The numbers that the gate sees, by field and subgroup, from rules that nothing meets."""
    return np.array([[own.value for own in result.failures(f"{subject}.{f}>inf")] for f in fields])


def test_a_failure_says_where_and_why():
    result = fi.compare(MODELS, DATA, y="y", by="g")
    areas = {g: metrics.roc_auc_score(own.y, own.rough) for g, own in DATA.groupby("g")}
    worst, second, _ = sorted(areas, key=areas.get)
    rule = f"old:auc>={(areas[worst] + areas[second]) / 2}"
    (failure,) = result.failures("auc>0.5", rule)
    assert (failure.rule, failure.model, failure.reference) == (rule, "old", None)
    assert (failure.group, failure.value) == (worst, approx(areas[worst]))
    assert failure.message == f'For model "old" in {worst}, the value is {areas[worst]:.4g}.'
    assert result.failures("auc>0.5", "gains.lift>=0") == []


def delong(data):
    def placements(p):
        wins = np.sign(np.subtract.outer(*(p[data.y == y].to_numpy() for y in (1, 0)))) / 2
        return wins.mean(axis=1), wins.mean(axis=0)

    gaps = [new - old for new, old in zip(placements(data.p), placements(data.rough), strict=True)]
    half = stats.norm.ppf(0.975) * math.sqrt(sum(own.var(ddof=1) / len(own) for own in gaps))
    return gaps[0].mean() + np.array([0, -half, half])


@pytest.mark.parametrize("reference", [None, "old", "new", "third"])
def test_a_difference_in_either_order_whatever_the_reference(reference):
    models = {**MODELS, "third": DATA.p**2}
    result = fi.compare(models, DATA, y="y", by="g", reference=reference, indices="n")
    expected = np.transpose([delong(own) for _, own in DATA.groupby("g")])
    assert read(result, "new vs old:auc") == approx(expected)
    assert read(result, "old vs new:auc") == approx(-expected[[0, 2, 1]])
    assert read(result, "new vs old:gini")[0] == approx(2 * expected[0])


@pytest.mark.parametrize("data", [DATA, dd.from_pandas(DATA, 2)], ids=["memory", "dask"])
def test_a_difference_in_a_mean_is_the_paired_t(data):
    test = stats.ttest_rel((DATA.y - DATA.p) ** 2, (DATA.y - DATA.rough) ** 2)
    result = fi.compare(MODELS, data, y="y", indices="auc")
    found = read(result, "new vs old:brier", ["lower", "upper", "p_value"]).ravel()
    assert found == approx([*test.confidence_interval(), test.pvalue])


def imputed(**arguments):
    stack = pd.concat([DATA.assign(m=m, p=DATA.p + (DATA.z > m - 2) * 1e-2) for m in (1, 2, 3)])
    return fi.compare(MODELS, stack.assign(p=stack.p / 1.1), y="y", imputation="m", **arguments)


def compared(**arguments):
    return fi.compare(MODELS, DATA, y="y", **arguments)


CALLS = {
    "plain": compared,
    "weights": lambda **k: compared(weights="w", **k),
    "clusters": lambda **k: compared(cluster="site", by="g", **k),
    "survey": lambda **k: compared(sampling_weights="w", strata="g", **k),
    "bootstrap": lambda **k: compared(**k).bootstrap(40, seed=1, workers=1),
    "imputed": imputed,
    "imputed bootstrap": lambda **k: imputed(**k).bootstrap(20, seed=1, workers=1),
    "cv": lambda **k: fi.validate(FITS, DATA, folds=3, repeats=1, seed=1, workers=1, **k),
    "optimism": lambda **k: fi.validate(
        FITS, DATA, method="optimism", replicates=20, seed=1, workers=1, **k
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("call", CALLS)
def test_the_gate_sees_what_the_report_shows(call):
    """And so it does once the result is saved, or if the index had not been asked for."""
    keys = ["auc", "brier", "oe_ratio"]
    result = CALLS[call](indices=keys)
    others = [pickle.loads(pickle.dumps(result))]
    others += [] if isinstance(result, fi.Validation) else [CALLS[call](indices="accuracy")]
    pairs, cells = result.pairs, result.to_frame().rename(columns={"corrected": "value"})
    for key in keys:
        test = key if key in set(pairs.test) else "delong"
        gaps = pairs[pairs.test == test][list(ENDS)].to_numpy().T
        cell = cells[(cells["index"] == key) & (cells.model == "new")][list(ENDS)].to_numpy().T
        assert np.isfinite(gaps[0]).all() and (call == "optimism" or np.isfinite(gaps).all())
        for own in (result, *others):
            assert read(own, f"new vs old:{key}") == approx(gaps, nan_ok=True)
            assert read(own, f"old vs new:{key}") == approx(-gaps[[0, 2, 1]], nan_ok=True)
            assert read(own, f"new:{key}") == approx(cell, nan_ok=True)


def test_a_rule_leaves_the_result_as_it_was():
    result = compared(indices="auc")
    result.failures("ks>0", "old vs new:oe_ratio.lower>0")
    assert result.render("json") == compared(indices="auc").render("json")


GAPPED = DATA.assign(p=DATA.p.mask(DATA.g == "b"))


@pytest.mark.parametrize(
    ("call", "rule", "reason"),
    [
        (compared, "new vs old:ks.lower>-9", "bootstrap"),
        (lambda: fi.compare(FITS, DATA), "new vs old:auc.lower>-9", "nested"),
        (lambda: fi.compare(FITS, DATA), "new vs old:tjur.lower>-9", "On training data"),
        (lambda: fi.compare(FITS, DATA), "new vs old:aic.upper<9", "not an estimate"),
        (compared, "new vs old:aic<9", "maximum-likelihood fit"),
        (lambda: fi.compare(MODELS, GAPPED, y="y", by="g"), "old vs new:auc>-9", "no usable rows"),
        (lambda: fi.compare(MODELS, GAPPED, y="y", rows="each"), "old vs new:auc>-9", "different"),
        (lambda: CALLS["cv"](indices="auc"), "new:ks>0", "name it in indices"),
        (lambda: CALLS["cv"](indices="auc"), "new vs old:ks>-9", "name it in indices"),
        (compared, "new:drift.psi<9", "several samples"),
    ],
)
def test_what_cannot_be_checked_fails(call, rule, reason):
    (failure,) = call().failures(rule)
    assert math.isnan(failure.value) and reason in failure.message


def test_a_saved_result_has_only_what_was_stored(tmp_path):
    def saved(result):
        result.save(tmp_path / "a.json")
        return fi.load(tmp_path / "a.json")

    result = saved(compared())
    assert result.failures("new vs old:auc.lower>-9", "new vs old:oe_ratio>-9") == []
    for rule in ("new vs old:oe_ratio.lower>-9", "new:ks>0", "new vs old:ks>-9"):
        assert "not in the saved result" in result.failures(rule)[0].message
    apart = saved(fi.compare(MODELS, GAPPED, y="y", rows="each"))
    assert (
        "does not show that the rows are the same" in apart.failures("new vs old:auc>-9")[0].message
    )


def test_names_are_data():
    names = ["a", "b", "a vs b", "b vs c", "c", "v:1", "y ~ x:z"]
    result = fi.compare({n: DATA.p ** (at + 1) for at, n in enumerate(names)}, y=DATA.y)
    for about, model, reference in [
        ("a vs b", "a vs b", None),
        ("b vs a", "b", "a"),
        ("a vs b vs v:1", "a vs b", "v:1"),
        (" v:1  vs y ~ x:z ", "v:1", "y ~ x:z"),
    ]:
        (failure,) = result.failures(f"{about}:brier > 9")
        assert (failure.model, failure.reference) == (model, reference)
    with pytest.raises(fi.InputError, match="several pairs"):
        result.failures("a vs b vs c:auc>0")


MISTAKES = [
    ("nwe vs old:auc>0", "Did you mean 'new'"),
    ("new vs olf:auc>0", "Did you mean 'old'"),
    ("new vs new:auc>0", "compares a model with itself"),
    ("new vs old:drift.psi<1", "needs an index"),
    ("new vs old:acu>0", "Did you mean 'auc'"),
    ("auc=0.7", "A rule is"),
]


@pytest.mark.parametrize(("rule", "message"), MISTAKES)
def test_a_mistake_is_an_error_before_the_data_is_read(rule, message, command):
    with pytest.raises(fi.InputError, match=message):
        compared().failures("auc>0", rule)
    for verb in ("compare", "validate"):
        ran = command(verb, "absent.csv", "old=y~x", "new=y~z", "--require", rule)
        assert ran.code == 2 and message in flat(ran.err)


@pytest.mark.parametrize("rules", [(), (["auc>0"],)])
def test_no_rule_is_no_pass(rules):
    with pytest.raises(fi.InputError, match="rule"):
        compared().failures(*rules)


def test_the_command_holds_a_challenger_to_its_margin(command):
    DATA.to_csv("a.csv")
    words, (_, lower, upper) = (
        ["compare", "a.csv", "old=rough", "new=p", "--y", "y", "-o", "a.json"],
        delong(DATA),
    )
    assert command(*words, "--require", f"new vs old:auc.lower>={lower - 1e-6}").code == 0
    ran = command("show", "a.json", "--require", "old vs new:auc.lower>=-0.005")
    assert ran.code == 1 and f'For model "old" minus "new", the value is {-upper:.4g}.' in ran.err


def test_a_challenger_fails_if_it_lacks_rows_that_the_other_scores(tmp_path):
    gaps = f"no prediction for {GAPPED.p.isna().sum()} rows"
    result = fi.compare(MODELS, GAPPED, y="y")
    result.save(tmp_path / "a.json")
    on_dask = fi.compare(MODELS, dd.from_pandas(GAPPED, npartitions=3), y="y")
    for gated in (result, fi.load(tmp_path / "a.json"), on_dask):
        (failure,) = gated.failures("new vs old:auc>-9")
        assert gaps in failure.message
        assert gated.failures("old vs new:auc>-9") == []
    assert fi.compare(MODELS, GAPPED, y="y", where="g != 'b'").failures("new vs old:auc>-9") == []
    both_lack = GAPPED.assign(rough=GAPPED.rough.mask(GAPPED.p.isna()))
    assert fi.compare(MODELS, both_lack, y="y").failures("new vs old:auc>-9") == []
