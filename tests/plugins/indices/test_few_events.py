"""Intervals and tests with few events, or on training rows. benchmarks/audit.py goes further."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import optimize, stats
from scipy.special import expit, logit, ndtri

import fitindex as fi
from support import BASE, WITH_SEX, at_most, one, pair, simulated


def cells(key, draw, runs):
    rng, evaluator = np.random.default_rng(0), fi.Evaluator(indices=key)
    return [evaluator.evaluate(draw(rng))[key] for _ in range(runs)]


def missed(found, truth):
    assert not any(np.isnan(cell.lower) for cell in found)
    return np.array([not cell.lower <= truth <= cell.upper for cell in found])


@pytest.mark.slow
@pytest.mark.parametrize(("events", "auc"), [(20, 0.9), (10, 0.6), (10, 0.98), (10, 0.1)])
@pytest.mark.parametrize("spread", [1, 2])
def test_auc_with_few_events(events, auc, spread, request):
    """The logit interval was chosen for covering 88% or more with 10 to 50 events."""
    if (events, spread) == (10, 2) and auc != 0.6:
        request.applymarker(pytest.mark.xfail(strict=True, reason="It covers 81% and 84% here."))
    y = np.repeat([1, 0], [events, 200])

    def draw(rng):
        score = rng.normal(size=len(y)) * spread**y + ndtri(auc) * np.hypot(1, spread) * y
        return fi.Bundle(y, score, scale="score")

    misses = missed(cells("auc", draw, 600), auc)
    assert misses.mean() > 0.005 and at_most(misses, 0.05 if auc == 0.6 else 0.12), misses.mean()


@pytest.mark.parametrize(("shift", "options"), [(1, {"interval": "score"}), (99, {})])
def test_newcombes_interval(shift, options):
    """His method 5: Hanley and McNeil's variance at each limit, with the classes' mean size."""
    y = np.repeat([1, 0], [12, 30])
    score = np.random.default_rng(0).normal(size=42) + shift * y
    area = stats.mannwhitneyu(score[:12], score[12:]).statistic / 360

    def excess(a):
        variance = a * (1 - a) + 20 * (a / (2 - a) - a**2) + 20 * (2 * a**2 / (1 + a) - a**2)
        return (area - a) ** 2 - ndtri(0.975) ** 2 * variance / 360

    lower = optimize.bisect(excess, 0, area - 1e-9)
    upper = optimize.bisect(excess, area, 1) if area < 1 else 1
    found = one(fi.Predictions(score, scale="score"), y=y, options={"auc": options})["auc"]
    assert (found.lower, found.upper) == pytest.approx((lower, upper))
    assert "Newcombe" in found.method


def test_auc_of_a_rare_flag_that_tells_nothing():
    y = np.repeat([1, 0], [10, 300])
    found = cells("auc", lambda rng: fi.Bundle(y, rng.random(310) < 0.05, scale="score"), 300)
    assert np.mean([cell.p_value < 0.05 for cell in found]) < 0.05


def test_the_auc_interval_agrees_with_its_test_and_with_somers_d():
    data = simulated(60)
    auc = one("rough", data, y="y")["auc"]
    assert one("rough", data, y="y", level=1 - auc.p_value)["auc"].lower == pytest.approx(0.5)
    gini = one("rough", data, y="y")["somers_d"]
    assert (gini.lower, gini.upper) == pytest.approx((2 * auc.lower - 1, 2 * auc.upper - 1))


@pytest.mark.parametrize("n", [200, 2000])
def test_auc_on_training_rows_is_the_apparent_one(n):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(n, 12))).add_prefix("v")
    data["y"] = (rng.logistic(size=n) < 0.9 * data["v0"] - 1.2) * 1
    p = sm.Logit(data["y"], sm.add_constant(data.drop(columns="y"))).fit(disp=0).predict()
    apparent, fixed = one("y ~ .", data, indices="auc")["auc"], one(p, y=data["y"])["auc"]
    assert (apparent.value, apparent.std_error) == pytest.approx((fixed.value, fixed.std_error))
    assert (apparent.lower, apparent.upper) == pytest.approx((fixed.lower, fixed.upper))
    assert np.isnan([apparent.corrected, apparent.p_value]).all() and "apparent" in apparent.method


def riley(slopes, cox_snell):
    """Criterion (i) of Riley and others (2019), for a shrinkage of 0.9."""
    return int(np.ceil(slopes / ((0.9 - 1) * np.log(1 - cox_snell / 0.9))))


@pytest.mark.parametrize("n", [100, 400])
def test_rileys_sample_size(n):
    assert riley(24, 0.288) == 623  # The example in the manual of R's pmsampsize.
    data, formula = simulated(n), "y ~ x + z + g"
    gain = smf.logit(formula, data).fit(disp=0).llr
    needed = riley(4, (1 - 4 / gain) * (1 - np.exp(-gain / n)))
    size = fi.bundles({"m": formula}, data)["m"].sample_size
    assert (size.needed, size.subjects, size.enough) == (needed, n, n == 400)
    warning = f"Riley's criterion asks for about {needed} subjects, and there are {n}"
    assert (warning in fi.compare(formula, data).verdict) == (n < needed)


def test_a_crowded_fit_gets_a_caveat_and_a_warning():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 11))).assign(y=[0, 0, 1] * 10)
    result = fi.compare({"m": "y ~ ."}, data)
    cell = result["auc", "m"]
    assert cell.value > 0.7 and cell.lower < cell.value and cell.codes == ("apparent",)
    assert "small_sample" in fi.Note.of(result.verdict, *result.notes).codes


def test_the_titanic_intervals_are_kept(titanic):
    result = fi.compare({"base": BASE, "sex": WITH_SEX}, titanic)
    for name, published in {"base": (0.663, 0.729), "sex": (0.799, 0.851)}.items():
        found = result["auc", name]
        assert (found.lower, found.upper) == pytest.approx(published, abs=0.002)
        assert "apparent" in found.codes
    groups = fi.compare(WITH_SEX, titanic, by="pclass", indices="auc").to_frame()
    assert (groups["lower"] < groups["value"]).all()


def test_other_training_rows_get_the_interval_of_the_plain_fit():
    data, formula = simulated(200), "y ~ x + z + g + rough"
    plain = one(formula, data)["auc"]
    beside = fi.compare(formula, data, test={"train": data, "new": simulated(99, 1)}, indices="auc")
    for found in (
        one(fi.Formula(formula, penalty="firth"), data)["auc"],
        beside.to_frame().iloc[0],
    ):
        assert (found.lower, found.upper) == pytest.approx((plain.lower, plain.upper), abs=0.005)


@pytest.mark.parametrize(("events", "n", "p"), [(25, 100, 0.2), (1, 200, 0.0005), (0, 200, 0.01)])
def test_one_risk_for_all_gives_the_exact_binomial_interval(events, n, p):
    found = one([p] * n, y=np.arange(n) < events)
    exact = np.array(stats.binomtest(events, n).proportion_ci())
    assert (found["oe_ratio"].lower, found["oe_ratio"].upper) == pytest.approx(exact / p)
    intercept = found["calibration_in_the_large"]
    if events >= 5:  # Wald's interval for a log odds.
        half = ndtri(0.975) * np.sqrt(1 / events + 1 / (n - events))
        limits = logit(events / n) - logit(p) + np.array([-half, half])
        assert (intercept.lower, intercept.upper) == pytest.approx(limits)
    else:
        assert np.isnan(intercept.lower) and intercept.note


@pytest.mark.parametrize("events", [0, 1, 2])
def test_defaults_in_two_hundred(events):
    """With one default the normal p-value would be .004, where the exact one is .095."""
    found = one([0.0005] * 200, y=np.arange(200) < events)["spiegelhalter"]
    assert found.value == pytest.approx((events - 0.1) / np.sqrt(0.1 * 0.9995))
    assert np.isnan(found.p_value) and "few_events" in found.codes


def test_the_slope_takes_the_sandwich_where_its_own_variance_is_wrong():
    data = simulated(2000).assign(eta=lambda d: d["x"] ** 3)
    fit = smf.glm("y ~ eta", data, family=sm.families.Binomial()).fit(cov_type="HC0")
    found = one(fi.Predictions("eta", scale="logit"), data, y="y")["calibration_slope"]
    assert [found.lower, found.upper] == pytest.approx(list(fit.conf_int().loc["eta"]), rel=1e-5)


def rare_events(rng):
    p = expit(rng.normal(-5, 1.5, 500))
    return fi.Bundle(rng.random(500) < p, p)


def test_spiegelhalter_with_rare_events():
    p_values = np.array([cell.p_value for cell in cells("spiegelhalter", rare_events, 1500)])
    assert np.isnan(p_values).mean() < 0.5 and 0.02 < (p_values < 0.05).mean() < 0.065


def test_hosmer_lemeshow_with_rare_events_is_called_unreliable():
    """The textbook test rejects about a tenth of these true models."""
    found = cells("hosmer_lemeshow", rare_events, 500)
    assert all("sparse_groups" in cell.codes for cell in found)
    assert at_most([cell.remedy.p_value < 0.05 for cell in found], 0.05)


def test_hosmer_lemeshow_joins_sparse_groups_in_its_remedy():
    p, events = np.array([0.002, 0.02, 0.1, 0.3]), np.array([2, 1, 12, 25])
    y = (np.arange(100) < events[:, None]).ravel()
    found = one(p.repeat(100), y=y)["hosmer_lemeshow"]

    def statistic(observed, expected, size):
        return ((observed - expected) ** 2 / (expected * (1 - expected / size))).sum()

    assert (found.value, found.df) == pytest.approx((statistic(events, 100 * p, 100), 4))
    joined = statistic(np.array([15, 25]), np.array([12.2, 30]), np.array([300, 100]))
    assert found.p_value == pytest.approx(stats.chi2.sf(found.value, 4))
    remedy = found.remedy.value, found.remedy.df, found.remedy.p_value
    assert remedy == pytest.approx((joined, 2, stats.chi2.sf(joined, 2)))
    assert f"chi2 {joined:.2f}, df 2" in found.note
    assert "Hosmer" not in fi.compare({"m": p.repeat(100)}, y=y).verdict


@pytest.mark.slow
def test_paired_tests_with_ten_events():
    rng, rows = np.random.default_rng(0), []
    for _ in range(400):
        x, z = rng.normal(size=(2, 300))
        y = rng.logistic(size=300) < x + z - 4.2
        models = {"x": expit(x - 3.8), "z": expit(z - 3.8)}
        tests = ["delong", "brier", "log_loss", "idi"]
        rows.append(fi.compare(models, y=y, indices="n", tests=tests).pairs["p_value"])
    assert np.shape(rows) == (400, 4) and np.isnan(rows).mean() < 0.01
    assert all(at_most(p_values < 0.05, 0.05) for p_values in np.transpose(rows))


@pytest.mark.slow
def test_the_likelihood_ratio_test_with_many_parameters():
    def draw(rng, n=60):
        data = pd.DataFrame(rng.normal(size=(n, 10))).add_prefix("v").assign(y=np.arange(n) % 3 < 1)
        return fi.bundles({"m": "y ~ ."}, data)["m"]

    # With 30 rows even Bartlett's correction rejects a true model in 18% of samples.
    assert all(np.isnan(cell.p_value) for cell in cells("lr", lambda rng: draw(rng, 30), 20))
    found = [cell for cell in cells("lr", draw, 300) if cell.status == "ok"]
    assert len(found) > 250 and all("optimistic_p" in cell.codes for cell in found)
    rejected = [cell.remedy.p_value < 0.05 for cell in found]
    assert at_most(rejected, 0.05), np.mean(rejected)


@pytest.mark.parametrize(
    "table",
    [
        [[3, 1, 4, 2, 2], [1, 4, 2, 2, 5]],
        [[3, 1, 4, 2], [1, 4, 2, 2], [2, 2, 1, 5]],
    ],
    ids=["2 x 5", "3 x 4"],
)
def test_bartletts_factor_is_williams_for_a_table(table):
    table, n = np.array(table), np.sum(table)
    y, g = (own.ravel().repeat(table.ravel()) for own in np.indices(table.shape))
    model = fi.Formula("y ~ C(g)", family="multinomial" if len(table) > 2 else "binomial")
    found = one(model, {"y": y, "g": g}, indices="lr")["lr"]
    plain = stats.chi2_contingency(table, lambda_="log-likelihood")
    rows, columns = (np.sum(n / table.sum(axis)) - 1 for axis in (1, 0))
    corrected = plain.statistic / (1 + rows * columns / (6 * n * plain.dof))
    assert (found.value, found.p_value, found.df) == pytest.approx(plain[:3])
    assert (found.remedy.value, found.remedy.p_value) == pytest.approx(
        (corrected, stats.chi2.sf(corrected, plain.dof))
    )
    assert f"Bartlett's correction: chi2 {corrected:.2f}, df {plain.dof}" in found.note


@pytest.mark.slow
def test_noise_does_not_win_on_training_rows():
    rng, rows = np.random.default_rng(0), []
    for _ in range(100):
        data = pd.DataFrame(rng.normal(size=(200, 13))).add_prefix("v").assign(y=np.arange(200) % 2)
        result = fi.compare({"one": "y ~ v0", "many": "y ~ . - v0"}, data, indices="n")
        # DeLong's test is of the apparent values, which favour "many". The verdict ignores it.
        assert pair(result, "delong", "many").code == "apparent"
        vuong = pair(result, "vuong", "many")
        assert np.isfinite(vuong.p_value)
        rows.append([result.best == ["many"], vuong.value > 0 and vuong.p_value < 0.05])
    assert (np.mean(rows, axis=0) < 0.07).all()


@pytest.mark.parametrize("events", [29, 30])
def test_the_switch_from_z_to_t_shows_in_the_method(events):
    result = fi.compare(["p", "rough"], simulated(200), y=np.arange(200) < events, tests="all")
    for found in (pair(result, "idi"), pair(result, "delong")):
        normal = 2 * stats.norm.sf(abs(found.value) / found.std_error)
        assert (found.p_value == pytest.approx(normal)) == (events == 30)
        assert ("Satterthwaite" in found.method) == (events == 29)
