"""The event by a horizon. R's values are from riskRegression's Score and survfit."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pytest import approx  # noqa: PT013
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import fitindex as fi
from support import assert_same, flat, load, pair, simulated

AT = {"time": "days", "horizon": 1500}
KEYS = ["n", "auc", "brier", "oe_ratio", "calibration_slope", "accuracy"]


@pytest.fixture
def gbsg():
    data = load("gbsg.csv")
    return data.assign(two=data.status.mask((data.status == 1) & (data.index % 3 == 0), 2))


def weights_of(data, status="status", horizon=1500):
    """One time after another, as a textbook does it."""
    time, lost = data.days.to_numpy(), ((data[status] == 0) & (data.days < horizon)).to_numpy()
    chance = np.ones(len(data))
    for at in np.unique(time[lost]):
        leaving = np.sum(lost & (time == at))
        chance[time > at] *= 1 - leaving / (leaving + np.sum(time > at))
    return ~lost / chance


def event(data, status="status"):
    return (data[status] == 1) & (data.days <= 1500)


@pytest.mark.parametrize(
    ("status", "values", "errors", "risk"),
    [
        (
            "status",
            [0.674502439, 0.0437476783, 0.227151272, -0.0109303585],
            [0.0246961121, 0.0165873531, 0.00601768967, 0.00464246834],
            (0.4486387155, 0.0211674216),
        ),
        (
            "two",
            [0.635619045, 0.0251041899, 0.247670488, 0.00204873185],
            [0.0277443305, 0.017425932, 0.00646481843, 0.00489550437],
            (0.2910677763, 0.0189864695),
        ),
    ],
)
def test_against_r(gbsg, status, values, errors, risk):
    result = fi.compare(["a", "b"], gbsg, y=status, **AT)
    found = [
        result["auc", "a"],
        pair(result, "delong"),
        result["brier", "a"],
        pair(result, "brier"),
    ]
    assert [own.value for own in found] == approx(values, rel=1e-7)
    assert [own.std_error for own in found] == approx(errors, rel=1e-3)
    assert result["oe_ratio", "a"].value == approx(risk[0] / gbsg.a.mean())
    ratio = fi.compare({"m": np.full(686, 0.5)}, gbsg, y=status, **AT)["oe_ratio", "m"]
    assert ratio.std_error / 2 == approx(risk[1], rel=1e-3)
    assert "Censored before the horizon: 206 subjects (30%)" in flat(result)
    assert "Censoring weights: the Kaplan-Meier estimator." in flat(result)
    assert "is not valid with censored" in result["hosmer_lemeshow", "a"].note


@pytest.mark.slow
def test_a_third_partys_index_is_weighted_and_jackknifed_with_new_weights(gbsg):
    @fi.fit_index
    def mean_error(bundle):
        return bundle.mean(lambda y, p: abs(y - p))

    def by_hand(rows):
        return np.average(abs(event(rows) - rows.a), weights=weights_of(rows))

    data = gbsg[:150]
    found = fi.compare("a", data, y="status", plugins=[mean_error], indices="mean_error", **AT)
    without = [by_hand(data.drop(index=at)) for at in data.index]
    assert found["mean_error", "a"].value == approx(by_hand(data))
    assert found["mean_error", "a"].std_error == approx(np.sqrt(149 * np.var(without)))


def test_each_subgroup_and_sample_has_its_own_weights(gbsg):
    parts = {"low": gbsg[gbsg.grade < 3], "high": gbsg[gbsg.grade == 3]}
    by = fi.compare("a", gbsg, y="status", by=np.where(gbsg.grade < 3, "low", "high"), **AT)
    for result in (by, fi.compare("a", test=parts, y="status", **AT)):
        for name, rows in parts.items():
            auc = metrics.roc_auc_score(event(rows), rows.a, sample_weight=weights_of(rows))
            alone = fi.compare("a", rows, y="status", **AT)["auc", "a"]
            assert result["auc", "a", name].value == approx(auc)
            assert result["auc", "a", name].std_error == approx(alone.std_error, rel=0.01)


def test_a_subgroup_that_nobody_was_followed_in_is_undefined(gbsg):
    result = fi.compare("a", gbsg, y="status", by=(gbsg.days < 400) & (gbsg.status == 0), **AT)
    assert result["brier", "a", True].codes == ("not_followed",)
    assert result["n", "a", True].value == ((gbsg.days < 400) & (gbsg.status == 0)).sum()
    assert result["brier", "a", False].status == "ok" and str(result)


def test_layout_and_labels_change_nothing(gbsg, command):
    gbsg["w"] = gbsg.index % 3 + 1
    ask = {"indices": KEYS, **AT}
    rows = gbsg.loc[gbsg.index.repeat(gbsg.w)].sample(frac=1, random_state=0)
    want = fi.compare(["a", "b"], rows, y="two", **ask)
    assert_same(fi.compare(["a", "b"], gbsg, y="two", weights="w", **ask), want)
    rows["word"] = rows.two.map({0: "alive", 1: "relapse", 2: "died"})
    assert_same(
        fi.compare(["a", "b"], rows, y="word", event="relapse", censored="alive", **ask), want
    )
    rows.assign(two=rows.two + 1).to_csv("a.csv", index=False)
    words = "--y two --event 2 --censored 1 --time days --horizon 1500 -o r.json --indices"
    assert command("compare", "a.csv", "a", "b", *words.split(), ",".join(KEYS)).code == 0
    assert_same(fi.load("r.json"), want)


@pytest.mark.slow
def test_with_sampling_weights_and_clusters_the_error_is_the_jackknifes(gbsg):
    gbsg = gbsg.assign(w=gbsg.index % 3 + 1, site=gbsg.index % 49)

    def by_hand(rows):
        rows = rows.loc[rows.index.repeat(rows.w)]
        return np.average((event(rows) - rows.a) ** 2, weights=weights_of(rows))

    found = fi.compare("a", gbsg, y="status", sampling_weights="w", cluster="site", **AT)
    without = [by_hand(gbsg[gbsg.site != site]) for site in range(49)]
    assert found["brier", "a"].value == approx(by_hand(gbsg))
    assert found["brier", "a"].std_error == approx(np.sqrt(48 * np.var(without)), rel=0.02)
    drawn = found.bootstrap(200, seed=1)
    assert drawn["brier", "a"].std_error == approx(found["brier", "a"].std_error, rel=0.15)


def test_censoring_at_the_horizon_loses_nobody():
    data = simulated(400).assign(days=lambda d: np.where(d.y, d.index % 12 + 1, 12))
    assert_same(fi.compare("p", data, y="y", time="days", horizon=12), fi.compare("p", data, y="y"))


@pytest.mark.parametrize(
    ("change", "arguments", "words"),
    [
        ({"days": lambda d: d.days - 100}, {}, "negative in"),
        ({}, {"horizon": 5000}, "beyond all follow-up: the longest 'days' is 2,659"),
        ({}, {"horizon": None}, "time= and horizon= together"),
        ({}, {"horizon": 0}, "above 0"),
        (
            {"status": lambda d: d.status + 1},
            {"event": 2},
            "none is 0. Say which value means censored",
        ),
        ({"status": lambda d: d.status * 2}, {}, "none is 1. Say which is the event"),
        ({}, {"event": 0}, "different values"),
        ({}, {"trials": "nodes"}, "cannot be combined with trials"),
        ({"days": lambda d: pd.to_datetime(d.days)}, {}, "must be numbers"),
        ({"a": lambda d: d.a.where((d.days < 1400) & (d.status == 0))}, {}, "Nobody in these rows"),
    ],
)
def test_bad_input_is_named(gbsg, change, arguments, words):
    with pytest.raises(fi.InputError, match=words):
        fi.compare("a", gbsg.assign(**change), y="status", **AT | arguments)


def test_warnings(gbsg):
    def codes(data, **arguments):
        return fi.compare("a", data, y="status", **arguments).verdict.codes

    assert not {"informative_censoring", "few_followed", "missing_outcomes"} & {*codes(gbsg, **AT)}
    assert "few_followed" in codes(gbsg, time="days", horizon=2400)
    leaves = (gbsg.a > 0.5) & (gbsg.index % 3 > 0)
    early = gbsg.assign(days=gbsg.days.mask(leaves, gbsg.days // 2), status=gbsg.status * ~leaves)
    assert "informative_censoring" in codes(early, **AT)
    dropped = gbsg.assign(status=event(gbsg).astype(float).where(weights_of(gbsg) > 0))
    assert "missing in 30% of the rows" in fi.compare("a", dropped, y="status").verdict


def test_a_formula_is_fitted_with_the_weights(gbsg):
    """R: svyglm, with weights from prodlim."""
    result = fi.compare({"m": "status ~ a + b"}, gbsg, **AT)
    found = result.coefficients
    assert found.estimate.tolist() == approx([-2.76257688408, 0.00463288949, 4.80995369277], 1e-6)
    assert found.std_error.tolist() == approx([0.397305208, 1.209940119, 1.014912519], 1e-6)
    risks = result.predict(gbsg).m
    as_given = fi.compare({"m": risks}, gbsg, y="status", **AT)
    for key in ("auc", "brier"):
        assert result[key, "m"].value == approx(as_given[key, "m"].value)
    assert result.table("risks", at={}).estimate.item() == approx(risks.mean())
    again = fi.compare({"m": fi.Equation(result.equation())}, gbsg, y="status", **AT)
    assert again["brier", "m"].value == approx(result["brier", "m"].value, 1e-5)


def test_each_fold_is_fitted_and_scored_with_its_own_weights(gbsg):
    folds, losses = list(KFold(3).split(gbsg)), []
    for inside, outside in folds:
        train, held = gbsg.iloc[inside], gbsg.iloc[outside]
        fitted = LogisticRegression(C=np.inf, tol=1e-10, max_iter=1000)
        fitted.fit(train[["a", "b"]], event(train), weights_of(train))
        risk = fitted.predict_proba(held[["a", "b"]])[:, 1]
        losses.append(metrics.brier_score_loss(event(held), risk, sample_weight=weights_of(held)))
    models = {"formula": "status ~ a + b", "estimator": LogisticRegression(C=np.inf, tol=1e-10)}
    found = fi.validate(models, gbsg[["a", "b", "status", "days"]], cv=KFold(3), **AT)
    assert found.table("folds").brier.tolist() == approx(losses * 2, 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["plain", "cluster", "by", "test", "imputation"])
def test_every_table_works_on_a_censored_fit(gbsg, how):
    data = gbsg.assign(site=gbsg.index % 40, rare=(gbsg.index < 3) & (gbsg.status == 0))
    arguments = {
        "cluster": {"cluster": "site"},
        "by": {"by": "grade"},
        "test": {"test": data},
        "imputation": {"imputation": "i"},
    }.get(how, {})
    data = pd.concat([data.assign(i=1), data.assign(i=2)]) if how == "imputation" else data
    models = {"m": "status ~ rcs(age, 3) + b + C(grade)", "s": "status ~ b + rare"}
    result = fi.compare(models, data, **AT, **arguments)
    tables = ["coefficients", "terms", "odds_ratios", "regression", "effects", "risks", "gains"]
    tables += ["diagnostics", "linearity", "confusion", "equation", "cutoffs"]
    assert "Odds ratios" in result.render(show=tables)
    assert not [note for note in result.notes if note.code == "plugin_failed"]


def test_a_search_and_a_bootstrap_use_the_weights(gbsg):
    steps = fi.stepwise("status", [["a", "b"]], gbsg, **AT)
    assert steps.formula == "status ~ b"
    result = fi.compare({"m": "status ~ b"}, gbsg, **AT, indices=["brier"])
    drawn = result.bootstrap(100, seed=1)["brier", "m"]
    assert drawn.std_error == approx(result["brier", "m"].std_error, 0.25)


def test_the_methods_say_what_was_done(gbsg):
    said = fi.compare("two ~ a", gbsg, **AT).methods
    competing = ((gbsg.two == 2) & (gbsg.days <= 1500)).sum()
    assert f"Subjects with a competing event (n = {competing})" in said
    assert "weighted maximum likelihood" in said
    with pytest.raises(fi.InputError, match="in the same units"):
        fi.compare("status ~ a", gbsg, time="days", horizon=5)


def values(model, data, **arguments):
    result = fi.compare({"m": model}, data, indices=["auc", "oe_ratio"], **AT | arguments)
    return result.matrix["m"].tolist()


def by_hand(data, status="two"):
    """The weighted AUC and O/E of the column `a`."""
    weights, events = weights_of(data, status), (data[status] == 1) & (data.days <= 1500)
    auc = metrics.roc_auc_score(events, data.a, sample_weight=weights)
    return approx([auc, np.average(events, weights=weights) / data.a.mean()])


def test_a_status_is_spelt_as_an_outcome_is(gbsg):
    words = gbsg.two.map({0: "no", 1: "yes", 2: "died"})
    mixed = words.where((gbsg.index % 2 == 0) | (gbsg.two == 2), words.str.title())
    assert values("a", gbsg.assign(two=mixed), y="two") == by_hand(gbsg)
    twins = words.where(gbsg.index % 2 == 0, words.str.title())
    with pytest.raises(fi.InputError, match="both 'Died' and 'died'"):
        values("a", gbsg.assign(two=twins), y="two")


@pytest.mark.parametrize(
    ("event", "censored"), [("Relapse", 0), (1, "Alive"), ("1", "0"), (1, None)]
)
@pytest.mark.parametrize(
    "labels", [{0: "Alive", 1: "Relapse", 2: "Dead"}, {0: "Alive", 1: "Relapse"}]
)
def test_a_labelled_status_is_named_by_code_or_label(gbsg, tmp_path, event, censored, labels):
    columns = gbsg[["two", "days", "a"]].astype(float)
    pyreadstat.write_sav(columns, tmp_path / "a.sav", variable_value_labels={"two": labels})
    named = {"event": event, "censored": censored}
    assert values("a", tmp_path / "a.sav", y="two", **named) == by_hand(gbsg)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("statuses", "classes"),
    [((1, 0), (1, 0)), (("alive", "dead"), ("alive", "dead")), ((1, 2), (1, 2)), ((1, 2), (0, 1))],
)
def test_classes_match_the_status_or_else_are_an_indicator_of_the_event(gbsg, statuses, classes):
    data = gbsg.assign(coded=gbsg.status.map(dict(enumerate(statuses))))
    named = {"y": "coded", "censored": statuses[0], "event": statuses[1]}
    columns = pd.DataFrame({classes[1]: gbsg.a, classes[0]: 1 - gbsg.a})
    columns.columns = list(columns.columns)
    assert values(fi.Predictions(columns, classes=classes[::-1]), data, **named) == by_hand(
        gbsg, "status"
    )
    model = LogisticRegression().fit(gbsg[["a"]], gbsg.status.map(dict(enumerate(classes))))
    auc = fi.compare("a", gbsg, y="status", **AT)["auc", "a"].value
    assert values(model, None, test=data, **named)[0] == approx(auc)


def test_the_c_index_is_labelled_as_time_dependent(gbsg):
    result = fi.compare(["a", "b"], gbsg, y="status", indices="c_index", **AT)
    assert "Time-dependent AUC" in str(result) and "time-dependent AUC" in result.verdict
    assert "ime-dependent" not in str(fi.compare(["a", "b"], gbsg, y="status", indices="c_index"))
