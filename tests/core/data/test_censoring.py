"""What the censoring weights depend on.

R's values are from riskRegression's `Score`, and from `survfit(coxph(ties="breslow"), stype=1)`
with events moved just before any censoring that they tie with.
"""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from click.testing import CliRunner
from pytest import approx  # noqa: PT013
from scipy import stats
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression

import fitindex as fi
from fitindex.cli.main import cli
from support import flat, load, pair

BY_ONE = {"y": "status", "time": "t", "horizon": 1}


def cohort(n, seed=0, *, by_risk=0.0, rate=0.7, longest=np.inf):
    """`p` is the true risk by t = 1, and `full` the outcome by then had nobody been censored."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    hazard = 0.3 * np.exp(0.8 * x)
    event = rng.exponential(size=n) / hazard
    end = np.minimum(rng.exponential(size=n) / (rate * np.exp(by_risk * x)), longest)
    return pd.DataFrame(
        {
            "x": x,
            "p": -np.expm1(-hazard),
            "t": np.minimum(event, end),
            "status": (event <= end) * 1,
            "full": (event <= 1) * 1,
        }
    )


def centres(n=400, **new):
    """Two centres that differ only in their follow-up."""
    old_centre = cohort(n, 1, rate=0.1).assign(centre="old")
    new_centre = cohort(n, 2, **({"rate": 1.5} | new)).assign(centre="new")
    return pd.concat([old_centre, new_centre], ignore_index=True)


def kaplan_meier_weights(rows):
    lost = (rows.status == 0) & (rows.t < 1)
    chance = pd.Series(1.0, rows.index)
    for time, n_lost in rows.t[lost].value_counts().items():
        chance[rows.t > time] *= 1 - n_lost / (rows.t >= time).sum()
    return ~lost / chance


def weights_within(data, column):
    return pd.concat([kaplan_meier_weights(rows) for _, rows in data.groupby(column)]).sort_index()


def by_horizon(data):
    return ((data.status == 1) & (data.t <= 1)) * 1


@pytest.mark.parametrize(
    ("days_in_unit", "horizon", "risk", "brier", "largest_weight"),
    [
        (1, 1500.5, 0.4509160745, 0.2287754959, 2.2038206040),
        (182.5, 8.5, 0.4328915007, 0.2306151531, 2.1192909849),
    ],
)
def test_cox_weights_against_survfit(days_in_unit, horizon, risk, brier, largest_weight):
    data = load("gbsg.csv")
    data["t"] = np.ceil(data.days / days_in_unit)
    settings = {"y": "status", "time": "t", "horizon": horizon, "censoring": ["age", "nodes"]}
    bundle = fi.bundles("a", data, **settings)["a"]
    assert bundle.n_events / bundle.n == approx(risk, rel=1e-8)
    assert bundle.mean(lambda y, p: (y - p) ** 2) == approx(brier, rel=1e-8)
    assert bundle.follow_up.weights.max() == approx(largest_weight, rel=1e-8)


def test_a_named_cox_model_against_score():
    """Score has Efron's ties and Breslow's baseline, so it agrees to three decimals only."""
    settings = {"y": "status", "time": "days", "horizon": 1800.5, "censoring": ["age", "nodes"]}
    result = fi.compare(["a", "b"], load("gbsg.csv"), indices=["auc", "brier"], **settings)
    expected = [[0.65173795, 0.69354172], [0.23241563, 0.22130739]]
    assert result.matrix.to_numpy() == approx(np.array(expected), abs=2e-4)
    assert pair(result, "delong").std_error == approx(0.018679895, rel=0.01)
    assert "Censoring weights: a Cox model on age and nodes" in flat(result)
    assert "Cox model on age and nodes" in result.methods and "Cox DR (1972)" in result.methods


def test_the_score_test_against_coxph():
    result = fi.compare("status ~ age + nodes", load("gbsg.csv"), time="days", horizon=1500.5)
    p_text = f"{stats.chi2.sf(3.91229322, 2):.3f}".lstrip("0")
    assert (
        f"not significantly associated with age or nodes (Cox score test, p = {p_text})"
        in result.methods
    )
    assert "Censoring weights: the Kaplan-Meier estimator." in flat(result)


@pytest.mark.slow
@pytest.mark.parametrize("steps", [10**6, 8])
@pytest.mark.parametrize("censoring", [[], ["x"]])
def test_the_influence_is_the_derivative_in_each_subjects_weight(steps, censoring):
    data = centres(40, by_risk=0.5)
    data["t"] = np.ceil(data.t * steps) / steps
    settings = BY_ONE | {"censoring": censoring, "strata": "centre", "indices": "brier"}

    def brier(weights):
        result = fi.compare("p", data, sampling_weights=weights, variance="sandwich", **settings)
        return result["brier", "p"]

    plain = brier(np.ones(80))
    derivatives = [(brier(1 + 1e-6 * row).value - plain.value) / 1e-6 for row in np.eye(80)]
    variance = 40 * pd.Series(derivatives).groupby(data.centre).var().sum()
    assert plain.std_error == approx(variance**0.5, rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("option", ["by", "strata"])
def test_a_fit_has_weights_within_groups(option):
    data = centres()
    result = fi.compare("status ~ x", data, time="t", horizon=1, censoring=[], **{option: "centre"})
    weights = weights_within(data, "centre")
    design = sm.add_constant(data.x)
    expected = sm.GLM(by_horizon(data), design, sm.families.Binomial(), var_weights=weights).fit()
    assert result.coefficients.estimate.to_numpy() == approx(expected.params.to_numpy())
    assert "Kaplan-Meier estimator within each" in flat(result)


def test_a_training_set_has_weights_within_the_subgroups():
    data = centres()
    settings = {"time": "t", "horizon": 1, "censoring": [], "by": "centre"}
    on_test = fi.compare("status ~ x", data, test=centres(100), **settings)
    apparent = fi.compare("status ~ x", data, **settings)
    assert on_test.coefficients.estimate.tolist() == approx(apparent.coefficients.estimate.tolist())
    assert "within each subgroup of centre, in the training and the test data" in flat(on_test)


@pytest.mark.slow
def test_an_unfitted_estimator_is_fitted_with_the_final_weights():
    data = centres()
    estimator = LogisticRegression(C=1e12, tol=1e-12)
    settings = BY_ONE | {"censoring": [], "strata": "centre", "indices": "brier", "seed": 0}
    columns = data[["x", "t", "status", "centre"]]
    result = fi.validate({"estimator": estimator, "formula": "status ~ x"}, columns, **settings)
    apparent = result.to_frame().set_index("model").apparent
    assert apparent["estimator"] == approx(apparent["formula"], rel=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["status", "subcohort", "unfollowed"])
def test_groups_that_cannot_have_weights_of_their_own(case):
    data = centres(longest=0.5) if case == "unfollowed" else centres()
    in_subcohort = (data.status == 0) | (data.index % 2 == 0)
    data["group"] = {"status": data.status, "subcohort": in_subcohort}.get(case, data.centre)
    # The cases outside the subcohort were certain to be sampled.
    data["w"] = np.where(in_subcohort, 1 + 1e-9, 1)
    design = {"strata": "group", "sampling_weights": "w"}
    result = fi.compare("p", data, censoring=[], indices="brier", **design, **BY_ONE)
    errors = (by_horizon(data) - data.p) ** 2
    assert result["brier", "p"].value == approx(
        np.average(errors, weights=kaplan_meier_weights(data))
    )
    assert ("In at least one stratum, nobody was followed" in flat(result)) == (
        case == "unfollowed"
    )
    assert ("status seems to determine the stratum" in flat(result)) == (case != "unfollowed")


def test_a_centre_with_complete_follow_up_is_not_taken_for_a_group_of_cases():
    data = centres(rate=1e-9)
    result = fi.compare("status ~ x", data, time="t", horizon=1, by="centre", indices="n")
    assert "within each subgroup of centre" in flat(result)


@pytest.mark.slow
def test_censoring_by_risk_gets_a_cox_model_and_the_true_values():
    data = cohort(100_000, by_risk=0.5)
    indices = ["auc", "brier", "calibration_slope", "oe_ratio"]
    truth = fi.compare("p", data, y="full", indices=indices).matrix.p
    result = fi.compare("p", data, indices=indices, **BY_ONE)
    for index in indices:
        estimate = result[index, "p"]
        assert estimate.value == approx(truth[index], abs=2 * estimate.std_error)
    assert "Cox model on the predictions" in flat(result)
    assert "informative_censoring" not in result.verdict.codes
    ignored = fi.compare("p", data, indices=indices, censoring=[], **BY_ONE)
    assert ignored["calibration_slope", "p"].value > 1.1
    assert "informative_censoring" in ignored.verdict.codes


@pytest.mark.slow
@pytest.mark.parametrize("term", ["centre", "C(code)"])
def test_a_predictor_of_follow_up_gets_no_effect(term):
    middle = cohort(20_000, 3, rate=0.1).assign(centre="third")
    data = pd.concat([centres(20_000), middle], ignore_index=True)
    data["code"] = data.centre.map({"old": 1, "new": 2, "third": 3})
    result = fi.compare(f"status ~ x + {term}", data, time="t", horizon=1, indices="n")
    assert result.coefficients.estimate.iloc[2:].abs().max() < 0.1


def test_a_predictors_level_in_which_nobody_is_followed_has_no_hazard_of_its_own():
    data = centres(3000, rate=0.1, longest=0.5)
    models = {"p": "p", "fit": "status ~ x + centre"}
    result = fi.compare(models, data, indices="oe_ratio", **BY_ONE)
    assert result["oe_ratio", "p"].value == approx(1, abs=0.06)


@pytest.mark.slow
def test_a_cox_model_that_fails_says_so():
    """Follow-up ends on one day, so late entrants have no chance of reaching the horizon."""
    years_to_close = np.random.default_rng(5).uniform(0, 1.6, 4000)
    data = cohort(4000, rate=1e-9, longest=years_to_close).assign(entry=-years_to_close)
    models = {"p": "p", "fit": "status ~ x + entry"}
    result = fi.compare(models, data, indices="oe_ratio", **BY_ONE)
    assert "but the Cox model of censoring" in flat(result)
    assert "Censoring weights: the Kaplan-Meier estimator." in flat(result)
    assert result["oe_ratio", "p"].value == approx(1, abs=0.08)
    with pytest.raises(fi.InputError, match="The Cox model of censoring on 'entry'"):
        fi.compare("p", data, censoring="entry", **BY_ONE)


def test_predictions_that_memorised_the_status_are_no_covariate():
    data = cohort(500)
    forest = ExtraTreesClassifier(10, random_state=0).fit(data[["x"]], by_horizon(data))
    result = fi.compare({"forest": forest}, data, indices="auc", **BY_ONE)
    assert "Censoring weights: the Kaplan-Meier estimator." in flat(result)


def test_imputations_share_one_choice():
    data = cohort(600, by_risk=0.6)
    shuffled = data.assign(x=data.x.to_numpy()[::-1])
    stack = pd.concat([rows.assign(m=m) for m, rows in enumerate([shuffled, data, data], 1)])
    result = fi.compare("status ~ x", stack, time="t", horizon=1, imputation="m", indices="n")
    assert "Cox model on x" in flat(result)


def test_a_sample_in_which_nobody_reaches_the_horizon_has_no_values():
    recent = cohort(200, longest=0.5)
    recent.loc[0, ["t", "status"]] = 0.7, 1
    result = fi.compare("p", test={"old": cohort(200), "recent": recent}, **BY_ONE)
    assert "not_followed" in result["oe_ratio", "p", "recent"].codes
    assert np.isnan(result["auc", "p", "recent"].value)


def test_the_share_flagged_counts_everyone():
    data = cohort(400)
    settings = BY_ONE | {"censoring": []}
    cutoffs = fi.compare("p", data, **settings).table("cutoffs", thresholds=[0.2, 0.4])
    assert cutoffs.flagged.tolist() == approx([(data.p >= 0.2).mean(), (data.p >= 0.4).mean()])

    top = data.nlargest(40, "p")
    learnt = fi.bundles("p", data, cutoff=fi.Cutoff(share=0.1), **settings)["p"]
    assert learnt.cutoff == top.p.min()
    ppv = fi.compare("p", data, indices="ppv_at", **settings)["ppv_at", "p"]
    weights = kaplan_meier_weights(data)[top.index]
    assert ppv.value == approx(np.average(by_horizon(top), weights=weights))
    assert (ppv.details["cutoff"], ppv.details["share"]) == ([top.p.min()], [approx(0.1)])


def test_rows_that_lack_a_named_column_are_dropped():
    data = cohort(200)
    data.loc[:4, "x"] = np.nan
    assert "5 rows with missing x were dropped" in flat(
        fi.compare("p", data, censoring="x", **BY_ONE)
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": "full", "censoring": []}, "censoring= needs time"),
        (BY_ONE | {"censoring": np.ones(300)}, "names of columns"),
        (BY_ONE | {"censoring": ["t"]}, "known at the start"),
        (BY_ONE | {"censoring": ["absent"]}, "Unknown column"),
        (BY_ONE | {"censoring": ["name"]}, "the limit is 100"),
    ],
)
def test_refusals(arguments, message):
    data = cohort(300).assign(name=lambda rows: rows.index.astype(str) + "a")
    with pytest.raises(fi.InputError, match=message):
        fi.compare("p", data, **arguments)


@pytest.mark.parametrize(("word", "source"), [("none", "Kaplan-Meier"), ("x", "Cox model on x")])
def test_the_command(tmp_path, word, source):
    cohort(1000, by_risk=0.6).to_csv(tmp_path / "cohort.csv", index=False)
    words = ["--y", "status", "--time", "t", "--horizon", "1", "--censoring", word]
    run = CliRunner().invoke(cli, ["compare", str(tmp_path / "cohort.csv"), "p", *words])
    assert source in " ".join(run.output.split())


@pytest.mark.parametrize("sampling_weights", [None, "w"])
def test_strata_with_nobody_censored_leave_the_others_their_weights(sampling_weights):
    two_events = cohort(2).assign(centre="tiny", status=1, t=0.5)
    complete = cohort(100, 3, rate=1e-9).assign(centre="complete")
    data = pd.concat([centres(), two_events, complete], ignore_index=True).assign(w=1)
    design = {"strata": "centre", "sampling_weights": sampling_weights}
    result = fi.compare("p", data, censoring=[], indices="brier", **design, **BY_ONE)
    errors = (by_horizon(data) - data.p) ** 2
    expected = np.average(errors, weights=weights_within(data, "centre"))
    assert result["brier", "p"].value == approx(expected)


def test_centres_that_are_held_out_in_turn_have_weights_of_their_own_in_each_fit():
    data = pd.concat([centres(), cohort(400, 3).assign(centre="third")], ignore_index=True)
    settings = {"time": "t", "horizon": 1, "censoring": [], "indices": "oe_ratio"}
    result = fi.validate("status ~ x", data, cluster="centre", workers=1, **settings)
    weights = weights_within(data, "centre")
    y = by_horizon(data)
    design = sm.add_constant(data.x)
    training = data.centre != "third"
    family = sm.families.Binomial()
    fit = sm.GLM(y[training], design[training], family, var_weights=weights[training]).fit()
    expected = (weights * y)[~training].sum() / fit.predict(design[~training]).sum()
    assert result.table("folds").set_index("fold").oe_ratio["third"] == approx(expected)


def test_opposite_dependences_in_two_samples_get_a_warning():
    rising = cohort(2000, by_risk=0.6)
    falling = cohort(2000, by_risk=-0.6)
    result = fi.compare("p", test={"a": rising, "b": falling}, censoring=[], indices="n", **BY_ONE)
    assert "in a, subjects with higher predictions" in flat(result)


def test_every_model_counts_when_each_has_its_own_rows():
    data = cohort(1000, by_risk=0.6).assign(q=0.3)
    data.loc[0, "p"] = np.nan
    result = fi.compare(["p", "q"], data, rows="each", indices="n", **BY_ONE)
    assert "Cox model on the predictions" in flat(result)


def test_the_columns_of_a_matrix_are_predictors():
    data = cohort(1000, by_risk=0.6)
    model = LogisticRegression().fit(data[["x"]].to_numpy(), data.full)
    arrays = {"y": data.status.to_numpy(), "time": data.t.to_numpy(), "horizon": 1}
    result = fi.compare({"m": model}, data[["x"]].to_numpy(), indices="n", **arrays)
    assert "Cox model on column 0" in flat(result)


def test_too_many_predictors_to_test_get_a_note():
    data = cohort(60).assign(g=np.arange(60) % 12)
    result = fi.compare("status ~ x + C(g)", data.assign(x=data.x.round()), **BY_ONE)
    assert "without a test" not in flat(result)  # x alone can still be tested.
    result = fi.compare("status ~ C(g)", data, **BY_ONE)
    assert "without a test" in flat(result)


def test_a_date_enters_as_a_number():
    data = cohort(500, by_risk=0.6)
    data["days"] = (100 * data.x).round()
    data["entry"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.days, "D")
    by_date, by_days = (
        fi.compare("p", data, censoring=column, indices="brier", **BY_ONE)["brier", "p"].value
        for column in ("entry", "days")
    )
    assert by_date == approx(by_days)


def test_centres_that_are_all_at_100_percent_pool_to_that():
    data = centres().assign(p=0.6)
    result = fi.compare("p", data, by="centre", indices="sensitivity", **BY_ONE)
    assert result.table("pooled").value.tolist() == [1.0]
