"""Intervals and tests that hold only roughly are given, and a report prints each caveat once."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special, stats

import fitindex as fi

APPARENT = "do not allow for overfitting"
IMPUTED = "were imputed once"
SELECTED = "ignore the selection of terms"
FEW_CLUSTERS = "so few clusters"
RILEY = "Riley's criterion"


@pytest.fixture(scope="module")
def study():
    """The effect of c is curved, and e has none. p and q are a good and a useless prediction."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(800, 4)), columns=list("abce"))
    risk = special.expit(-1.5 + 0.6 * data["a"] + 0.5 * data["b"] + 0.6 * data["c"] ** 2)
    data["y"] = (rng.random(800) < risk).astype(int)
    return data.assign(unit=data.index % 8, p=risk, q=special.expit(data["e"] - 1))


def with_one_gap(data):
    return data.assign(a=data["a"].mask(data.index == 0))


def imputing(formula):
    return fi.Formula(formula, impute="median")


def printed(result, show=None):
    return " ".join(result.render(show=show).split())


def codes(result):
    return fi.Note.of(result.verdict, *result.notes).codes


def placements(formula, data):
    """DeLong's placement values of the events and the non-events, under statsmodels' fit."""
    risk = smf.logit(formula, data).fit(disp=0).predict()
    is_higher = risk[data["y"] == 1][:, None] > risk[data["y"] == 0]
    return is_higher.mean(axis=1), is_higher.mean(axis=0)


def variance_of_mean(values):
    return values.var(ddof=1) / len(values)


def test_the_apparent_auc_has_delongs_interval_in_a_sample_too_small_by_rileys_criterion(study):
    data = study[:150]
    of_events, of_others = placements("y ~ a + b + e", data)
    parts = np.array([variance_of_mean(of_events), variance_of_mean(of_others)])
    df = parts.sum() ** 2 / (parts**2 / [len(of_events) - 1, len(of_others) - 1]).sum()
    auc = of_events.mean()
    half_width = stats.t.ppf(0.975, df) * np.sqrt(parts.sum()) / (auc * (1 - auc))
    expected = special.expit(special.logit(auc) + np.array([-half_width, half_width]))

    result = fi.compare({"m": "y ~ a + b + e"}, data)
    apparent_auc = result["auc", "m"]
    assert "small_sample" in codes(result)
    assert [apparent_auc.lower, apparent_auc.upper] == pytest.approx(expected)
    assert np.isnan(apparent_auc.p_value)
    assert apparent_auc.codes == ("apparent",)
    assert APPARENT in apparent_auc.caveat


@pytest.mark.parametrize("design", [{}, {"cluster": "unit"}])
def test_a_model_that_may_memorise_has_no_interval_on_its_training_rows(study, design):
    model = fi.Calibrated("y ~ a + b", method="isotonic")
    auc = fi.compare({"m": model}, study, indices="auc", **design)["auc", "m"]
    assert np.isnan(auc.lower)
    assert "No interval" in auc.note and "a flexible model" in auc.note
    assert not auc.caveat


def test_delongs_test_is_given_between_small_fits_that_are_not_nested(study):
    data = study[:150]
    first, second = placements("y ~ a + e", data), placements("y ~ b + c", data)
    of_events, of_others = second[0] - first[0], second[1] - first[1]
    z = of_events.mean() / np.sqrt(variance_of_mean(of_events) + variance_of_mean(of_others))

    test = fi.compare(["y ~ a + e", "y ~ b + c"], data).pairs.set_index("test").loc["delong"]
    assert test["p_value"] == pytest.approx(2 * stats.norm.sf(abs(z)))
    assert test["code"] == "apparent"


@pytest.mark.parametrize("design", [{}, {"cluster": "unit"}])
def test_delongs_test_stays_withheld_between_nested_fits(study, design):
    pairs = fi.compare(["y ~ a", "y ~ a + e"], study, **design).pairs.set_index("test")
    assert np.isnan(pairs.at["delong", "p_value"])


def test_one_imputed_value_leaves_the_tests_of_a_fit_to_the_filled_table(study):
    data = with_one_gap(study)
    filled = data.fillna({"a": data["a"].median()})
    expected = smf.logit("y ~ a + b + e", filled).fit(disp=0)

    result = fi.compare({"m": imputing("y ~ a + b + e")}, data)
    table = result.coefficients
    assert table["p_value"].to_numpy() == pytest.approx(expected.pvalues.to_numpy(), rel=1e-5)
    assert table["estimate_lower"].to_numpy() == pytest.approx(expected.conf_int()[0].to_numpy())
    assert {note.codes for note in table["note"]} == {("single_imputation",)}
    assert result["lr", "m"].p_value == pytest.approx(expected.llr_pvalue, rel=1e-6, abs=0)
    assert result["lr", "m"].codes == ("single_imputation",)


def test_a_formula_that_had_nothing_to_impute_has_no_caveat(study):
    assert IMPUTED not in printed(fi.compare(imputing("y ~ a + b"), study), "coefficients")


def test_selected_terms_have_the_tests_of_the_final_fit_but_no_verdict(study):
    expected = smf.logit("y ~ a + b", study).fit(disp=0)
    models = {"search": fi.Formula("y ~ a + b + e", select="backward"), "plain": "y ~ e"}
    result = fi.compare(models, study)
    table = result.coefficients.query("model == 'search'")
    assert table["p_value"].to_numpy() == pytest.approx(expected.pvalues.to_numpy(), rel=1e-5)
    assert {note.codes for note in table["note"]} == {("selected",)}
    assert result.best == []
    assert "selection of terms" in result.verdict


@pytest.mark.parametrize("n_clusters", [3, 8])
def test_few_clusters_get_mancl_and_derouens_errors_with_t(study, n_clusters):
    data = study.assign(unit=study.index % n_clusters)
    gee = smf.gee("y ~ a + b", "unit", data, family=sm.families.Binomial())
    expected = gee.fit(cov_type="bias_reduced")
    p_values = 2 * stats.t.sf(abs(expected.tvalues), n_clusters - 1)

    table = fi.compare("y ~ a + b", data, cluster="unit").coefficients
    assert table["std_error"].to_numpy() == pytest.approx(expected.bse.to_numpy(), rel=1e-5)
    assert table["p_value"].to_numpy() == pytest.approx(p_values, rel=1e-4)
    assert {note.codes for note in table["note"]} == {("few_clusters",)}


def test_a_difference_over_few_equal_clusters_is_the_t_test_of_their_means(study):
    squared_errors = study[["p", "q"]].sub(study["y"], axis=0) ** 2
    by_cluster = squared_errors.groupby(study["unit"]).mean()
    expected = stats.ttest_rel(by_cluster["q"], by_cluster["p"])

    result = fi.compare(["p", "q"], study, y="y", cluster="unit")
    test = result.pairs.set_index("test").loc["brier"]
    assert test["p_value"] == pytest.approx(expected.pvalue)
    assert test["code"] == "few_clusters"
    assert result.best == ["p"]


@pytest.mark.parametrize(("n_clusters", "has_caveat"), [(9, True), (10, False)])
def test_the_caveat_on_clusters_ends_at_nine_degrees_of_freedom(study, n_clusters, has_caveat):
    data = study.assign(unit=study.index % n_clusters)
    auc = fi.compare("p", data, y="y", cluster="unit", indices="auc")["auc", "p"]
    assert bool(auc.caveat) == has_caveat


def test_a_subgroup_with_few_clusters_is_marked_and_the_others_are_not(study):
    data = study.assign(unit=study.index % 30, region=np.where(study.index % 30 < 4, "few", "many"))
    text = fi.compare("p", data, y="y", cluster="unit", by="region", indices="auc").render()
    assert re.search(r"All .*few .*many\n-+\nAUC +[\d.]+ +[\d.]+ \(a\) +[\d.]+\n", text)
    assert f"(a) With {FEW_CLUSTERS}" in text


def test_a_subgroup_that_is_one_cluster_has_no_interval(study):
    frame = fi.compare("p", study, y="y", cluster="unit", by="unit", indices="auc").to_frame()
    assert frame["lower"].isna().all()
    assert set(frame["code"]) == {"few_clusters"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "show", ["coefficients", "odds_ratios", "regression", "terms", "effects", "risks", "matrix"]
)
def test_each_caveat_is_printed_once_and_survives_saving(study, show, tmp_path):
    models = {
        "imputed": imputing("y ~ a + e"),
        "search": fi.Formula("y ~ b + e", select="backward"),
    }
    result = fi.compare(models, with_one_gap(study), cluster="unit")
    text = printed(result, show)
    for caveat in (IMPUTED, SELECTED, FEW_CLUSTERS):
        assert text.count(caveat) == 1
    # Beside the matrix, the line on the data stands in for the caveat on apparent values.
    assert text.count("Training data: performance is optimistic") == 1 and APPARENT not in text
    assert "imputed: Missing predictors were imputed once" in text
    assert "search: Training-data intervals and p-values ignore" in text

    result.save(tmp_path / "result.json", show=show)
    assert printed(fi.load(tmp_path / "result.json"), show) == text
    assert printed(result, "intervals").count(APPARENT) == 1


def test_new_rows_have_no_caveat_from_how_the_model_was_built(study):
    model = fi.Formula("y ~ a + b + e", select="backward", impute="median")
    result = fi.compare({"m": model}, with_one_gap(study)[:400], test=study[400:])
    assert not result["auc", "m"].caveat
    assert SELECTED not in printed(result)


ROUGH_FITS = {
    "one imputed value": lambda formula, data: fi.compare(imputing(formula), with_one_gap(data)),
    "eight clusters": lambda formula, data: fi.compare(formula, data, cluster="unit"),
    "selection": lambda formula, data: fi.compare(fi.Formula(formula, select="backward"), data),
}


@pytest.mark.parametrize("compare", ROUGH_FITS.values(), ids=ROUGH_FITS)
def test_a_caveat_does_not_silence_the_warning_of_a_curve(study, compare):
    data = study.assign(c=study["c"] + 2)
    data["y"] = data["y"].where(data["c"] < 3, 1)  # A trend keeps c in a search.
    assert "not_linear" in codes(compare("y ~ a + b + c", data))


@pytest.mark.parametrize("case", ["one imputed value", "eight clusters"])
def test_a_caveat_does_not_silence_the_warning_of_an_influential_row(study, case):
    data = study.copy()
    data.loc[5, ["b", "y"]] = [150.0, 0]
    assert "influential_row" in codes(ROUGH_FITS[case]("y ~ a + b", data))


def test_slices_are_searched_after_one_imputed_value(study):
    result = fi.compare(imputing("y ~ a + b"), with_one_gap(study)[["y", "a", "b", "c"]])
    assert result.table("slices")["slice"].str.contains("c").any()


def test_the_verdict_is_given_after_one_imputed_value_and_with_few_clusters(study):
    models = {"small": imputing("y ~ a"), "large": imputing("y ~ a + b")}
    assert fi.compare(models, with_one_gap(study)).best == ["large"]
    assert fi.compare(models, study, cluster="unit").best == ["large"]


@pytest.mark.parametrize("show", ["odds_ratios", "coefficients", ["regression", "methods"]])
def test_the_sample_size_for_prediction_is_left_off_a_table_of_coefficients(study, show):
    text = printed(fi.compare("y ~ a + b + e", study[:150]), show)
    assert RILEY not in text
    assert "caution" not in text


def test_the_sample_size_for_prediction_stays_beside_any_index(study):
    result = fi.compare("y ~ a + b + e", study[:150])
    assert RILEY in printed(result, ["odds_ratios", "matrix"])
    assert RILEY in result.verdict


def test_a_table_of_odds_ratios_still_warns_of_a_rare_outcome(study):
    result = fi.compare("y ~ a + b + e", study[:45])
    text = printed(result, "odds_ratios")
    assert "small_sample" in codes(result)
    assert text.startswith("Caution:")
    assert f"only {study['y'][:45].sum()} events, so every estimate is imprecise" in text
    assert "overfit" not in text
