"""The table `regression`, the Wald tests in `terms`, and the classification table."""

import re

import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx  # noqa: PT013
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import fitindex as fi
from support import flat, load, simulated

BIRTHS = load("birthwt.csv")
MODELS = {"one": "low ~ age + lwt", "two": "low ~ age + lwt + C(race) + smoke"}
MODELS["three"] = MODELS["two"] + " + C(race):smoke"
LABELS = {"low[0]": "Normal", "low[1]": "Light", "race": "Ethnic group", "race[white]": "White"}
SURVEY = {"sampling_weights": "weight", "cluster": "psu", "strata": "stratum"}
STARS = {"regression": {"stars": True}}


def cells(result, show="regression", **arguments):
    """The rows of the Markdown table, by their names."""
    lines = result.render("markdown", show=show, **arguments).replace("\\", "").split("\n")
    rows = [[flat(own) for own in line.split("|")[1:-1]] for line in lines if line[:1] == "|"]
    return {name.strip("*"): others for name, *others in rows}


def part(table, model, name):
    return table[(table["model"] == model) & (table["part"] == name)]


def row_names(result, show):
    lines = result.render("markdown", show=show).split("\n")
    return [line.split("|")[1].strip() for line in lines if line[:1] == "|"]


def plotted_names(result):
    return [label.get_text() for label in result.figure("coefficients").axes[0].get_yticklabels()]


@pytest.mark.slow
@pytest.mark.parametrize(
    "other",
    [
        "low ~ race * age + I(lwt**2)",
        "low ~ age * C(race) + I(lwt ** 2)",
        "low ~ I(lwt**2) + C(race, Treatment('black')) * age",
        smf.logit("low ~ C(race) * age + I(lwt**2)", BIRTHS).fit(disp=0),
    ],
)
def test_one_term_has_one_row_however_it_is_spelt(other):
    first = "low ~ age * race + I(lwt**2)"
    twice, spelt = (fi.compare({"a": first, "b": model}, BIRTHS) for model in (first, other))
    swapped = fi.compare({"b": other, "a": first}, BIRTHS)
    for show in ("regression", "odds_ratios"):
        assert row_names(spelt, show) == row_names(twice, show)
        assert len(row_names(swapped, show)) == len(row_names(twice, show))
    assert plotted_names(spelt) == plotted_names(twice)


@pytest.mark.parametrize(
    "other",
    [
        fi.Formula("low ~ age * race", reference={"race": "white"}),
        "low ~ age * C(race, Treatment('white'))",
        "low ~ age * C(race, Sum)",
    ],
)
def test_other_contrasts_never_share_a_row(other):
    result = fi.compare({"a": "low ~ age * race", "b": other}, BIRTHS)
    for show in ("regression", "odds_ratios"):
        assert sum("\N{MULTIPLICATION SIGN}" in name for name in row_names(result, show)) == 4
    assert len(plotted_names(result)) == 1 + 4 + 4


def test_odds_ratios_of_a_statsmodels_factor():
    fit = smf.logit("low ~ C(race)", BIRTHS).fit(disp=0)
    table = fi.compare(fit, BIRTHS, on_error="raise").table("odds_ratios")
    assert list(table["level"]) == ["black", "other", "white"]
    assert list(table["odds_ratio"]) == approx([1, *np.exp(fit.params[1:])])


def test_imputations_are_pooled_by_rubins_rules():
    random, gaps = np.random.default_rng(0), BIRTHS.index % 4 == 0
    copies = [
        BIRTHS.assign(m=m, lwt=BIRTHS["lwt"].mask(gaps, random.permutation(BIRTHS["lwt"])))
        for m in (1, 2, 3)
    ]
    result = fi.compare(MODELS, pd.concat(copies), imputation="m", on_error="raise")
    fits = [smf.logit(MODELS["two"], copy).fit(disp=0) for copy in copies]
    estimates = pd.DataFrame([fit.params for fit in fits])
    variances = pd.DataFrame([fit.bse**2 for fit in fits]).mean() + 4 / 3 * estimates.var()
    rows = part(result.table("regression"), "two", "coefficient").set_index("name")
    assert list(rows["estimate"]) == approx(list(estimates.mean()[rows.index]))
    assert list(rows["std_error"]) == approx(list(variances[rows.index] ** 0.5))
    assert "pooled over the imputations" in flat(result.render(show="regression"))


def test_the_numbers_are_those_of_statsmodels():
    table, before = fi.compare(MODELS, BIRTHS).table("regression"), None
    for model, formula in MODELS.items():
        fit = smf.logit(formula, BIRTHS).fit(disp=0)
        rows = part(table, model, "coefficient").set_index("name")
        want = pd.concat([fit.params, fit.bse, fit.pvalues, np.exp(fit.conf_int())], axis=1)
        found = rows[["estimate", "std_error", "p_value", "lower", "upper"]].to_numpy()
        assert found == approx(want.loc[rows.index].to_numpy(), rel=1e-6)
        assert part(table, model, "constant")["estimate"].item() == approx(fit.params["Intercept"])
        below = part(table, model, "fit").set_index("term")["estimate"]
        r2 = np.expm1(-fit.llr / 189) / np.expm1(2 * fit.llnull / 189)
        wanted = [189, -2 * fit.llf, r2, fit.aic, fit.bic]
        assert list(below[["n", "deviance", "nagelkerke", "aic", "bic"]]) == approx(wanted)
        assert part(table, model, "null")["p_value"].item() == approx(fit.llr_pvalue)
        gains = [] if before is None else [2 * (fit.llf - before.llf)]
        assert list(part(table, model, "previous")["estimate"]) == approx(gains)
        before = fit


def test_it_prints_side_by_side_and_the_same_after_saving(tmp_path):
    result = fi.compare(MODELS, BIRTHS, labels=LABELS)
    result.save(tmp_path / "a.json", show="regression")
    rows = cells(result)
    assert rows == cells(fi.load(tmp_path / "a.json"))
    assert rows[""][:3] == ["one: B (SE)", "one: OR [95% CI]", "one: p"]
    assert rows["black"][::3] == ["", "Ref.", "Ref."] and "White" in rows and "Constant" in rows
    assert "(a)" in rows["smoke"][6] and "(a)" not in rows["smoke"][3]
    ratios = " ".join(cell for name in ("age", "lwt", "White") for cell in rows[name][1::3])
    assert {len(own) for own in re.findall(r"\.(\d+)", ratios)} == {3}
    assert max(map(len, result.render(show="regression").split("\n"))) <= 100
    assert r"\multicolumn{3}{c}{two} & \multicolumn{3}{c}{three}" in result.render(
        "latex", show="regression"
    )


def test_stars_take_the_place_of_p_values():
    result = fi.compare(MODELS["two"], BIRTHS, options=STARS)
    p = smf.logit(MODELS["two"], BIRTHS).fit(disp=0).pvalues
    assert 0.001 < p["smoke"] < 0.01 < p["lwt"] < 0.05 < p["age"]
    rows = cells(result)
    assert [rows[name][0].count("*") for name in ("smoke", "lwt", "age")] == [2, 1, 0]
    assert len(rows[""]) == 2 and "** p<.01" in flat(result.render(show="regression"))


def test_only_nested_neighbours_are_tested_and_a_loss_is_called_one():
    models = {"a": "low ~ age", "b": "low ~ lwt + smoke", "c": "low ~ lwt"}
    rows = fi.compare(models, BIRTHS).table("regression").query("part == 'previous'")
    assert list(rows["model"]) == ["c"] and "smaller than the previous" in rows["note"].item()


def test_rows_from_a_test_set_are_kept_apart():
    data = simulated(300)
    result = fi.compare({"fit": "y ~ x", "given": "p"}, data[:200], test=data[200:])
    table = result.table("regression", indices=["n", "auc"])
    assert list(part(table, "fit", "fit")["estimate"]) == [200]
    assert list(part(table, "given", "new_data")["estimate"]) == [100, result["auc", "given"].value]
    with pytest.raises(fi.Undefined, match="maximum-likelihood fit"):
        fi.compare("p", data, y="y").table("regression")
    with pytest.raises(fi.InputError, match="indices must be"):
        result.table("regression", indices=3)


def test_other_links_and_splines_have_no_odds_ratio():
    spline = "low ~ rcs(lwt, [99.6, 121, 170]) + smoke"
    result = fi.compare({"p": fi.Formula("low ~ smoke", link="probit"), "s": spline}, BIRTHS)
    rows, fit = cells(result), smf.probit("low ~ smoke", BIRTHS).fit(disp=0)
    assert rows["smoke"][1] == "[{:.3f}, {:.3f}]".format(*fit.conf_int().loc["smoke"])
    assert rows["lwt, spline: part 1"][4] == ""
    assert list(rows).index("lwt, spline: part 2") < list(rows).index("smoke")
    curve = part(result.table("regression"), "s", "curve")
    curved = "low ~ cr(lwt, knots=[121], lower_bound=99.6, upper_bound=170) + smoke"
    gain = (
        smf.logit(curved + " - 1", BIRTHS).fit(disp=0).llf
        - smf.logit("low ~ smoke", BIRTHS).fit(disp=0).llf
    )
    assert [curve["df"].item(), curve["estimate"].item()] == approx([2, 2 * gain])


def test_more_classes():
    data = simulated(400).assign(y=lambda rows: rows["y"] + (rows["z"] > 0.5))
    models = {own: fi.Formula("y ~ x + g", family=own) for own in ("ordinal", "multinomial")}
    result = fi.compare(models, data)
    table, fit = result.table("regression"), smf.mnlogit("y ~ x + g", data).fit(disp=0)
    for _, row in part(table, "multinomial", "coefficient").iterrows():
        assert row["estimate"] == approx(fit.params.loc[row["name"], int(row["class"]) - 1])
    ordinal = OrderedModel.from_formula("y ~ x + g", data, distr="logit")
    cuts = ordinal.transform_threshold_params(ordinal.fit(method="newton", disp=0).params)[1:-1]
    assert list(part(table, "ordinal", "threshold")["estimate"]) == approx(cuts, abs=1e-4)
    assert {"Up to Mild", "Mild vs 0", "2 vs 0"} <= set(cells(result, labels={"y[1]": "Mild"}))
    slopes = fit.params.to_numpy().ravel("F")[at := [1, 2, 5, 6]]
    wald = slopes @ np.linalg.solve(np.asarray(fit.cov_params())[np.ix_(at, at)], slopes)
    assert list(result.terms.iloc[-1][["wald", "wald_df"]]) == approx([wald, 4])


@pytest.mark.parametrize("formula", [MODELS["three"], "low ~ bs(lwt, df=4) + smoke"])
def test_wald_against_statsmodels(formula):
    want = smf.logit(formula, BIRTHS).fit(disp=0).wald_test_terms(scalar=True).table
    found = fi.compare(formula, BIRTHS).terms.set_index("term")[["wald", "wald_p", "wald_df"]]
    assert found.to_numpy() == approx(want.loc[found.index].to_numpy(float), rel=1e-5)


def test_wald_in_a_survey():
    """R: regTermTest(svyglm(...), term, df = degf(design))."""
    result = fi.compare({"m": "high ~ race + female * age"}, load("nhanes.csv"), **SURVEY)
    found = result.terms.set_index("term").loc[["race", "female"]]
    assert list(found["wald"]) == approx([7.81441839, 14.42558363])
    adjusted = 7.81441839 / 3 * 14 / 16  # Korn and Graubard's, on 16 - 3 + 1 df.
    assert list(found["wald_p"]) == approx([stats.f.sf(adjusted, 3, 14), 0.001579040866])
    assert found["wald_statistic"]["race"] == f"F(3, 14) = {adjusted:.2f}"
    assert {"deviance", "bic"}.isdisjoint(result.table("regression")["term"])


def test_wald_over_imputations():
    """R: mitml's D1, with df.com = 295."""
    data = load("pima_imputed.csv").query("imputation > 0")
    data = data.assign(band=np.searchsorted([20, 30, 40], data["skin"]))
    result = fi.compare("type ~ glu + C(band)", data, imputation="imputation")
    single, band = result.terms.to_dict("records")
    assert [band["wald"], band["wald_p"]] == approx([8.4321752, 0.04301734])
    assert single["wald_p"] == approx(result.coefficients["p_value"][1])
    two = fi.compare("type ~ C(band)", data.query("imputation < 3"), imputation="imputation").terms
    assert np.isnan(two["wald"][0]) and "more imputations" in two["note"][0]


def test_wald_is_withheld_where_it_has_no_meaning():
    data = simulated(400).assign(id=lambda d: d.index % 8, many=lambda d: d.index // 40)
    data["sure"] = (data["y"] * data["z"] > 1) * 1
    found = fi.compare("y ~ x + I(2 * x) + sure", data).terms[1:]
    assert found["wald"].isna().all() and "separation" in found["note"][2].codes
    found = fi.compare("y ~ C(many)", data, cluster="id").terms
    assert found["wald"].isna().all() and "few_clusters" in found["note"][0].codes


@pytest.mark.parametrize("show", ["confusion", "details"])
def test_the_classification_table_has_labels_and_percentages(show, tmp_path):
    (a, b), (c, d) = smf.logit(MODELS["two"], BIRTHS).fit(disp=0).pred_table()
    result = fi.compare(MODELS["two"], BIRTHS, indices=["accuracy"], labels=LABELS)
    result.save(tmp_path / "a.json", show=show)
    for rows in (cells(result, show), cells(fi.load(tmp_path / "a.json"), show)):
        assert rows["Observed"] == ["Predicted: Normal", "Predicted: Light", "Correct"]
        assert rows["Light"] == [f"{c:.0f}", f"{d:.0f}", f"{d / (c + d):.1%}"]
        assert rows["Overall"][2] == f"{(a + d) / (a + b + c + d):.1%}"


def test_three_blocks_stand_upright_on_one_page_of_word(tmp_path):
    blocks = ["age + lwt", "race + smoke", "race:smoke"]
    labels = {"lwt": "Weight at last menstrual period (lb)"}
    result = fi.stepwise("low", blocks, BIRTHS, method="enter")
    result.save(tmp_path / "a.docx", show=["steps", "regression"], labels=labels)
    word = docx.Document(tmp_path / "a.docx")
    steps, table = word.tables
    assert labels["lwt"] in steps.cell(2, 0).text and len(word.sections) == 1
    assert [cell.text for cell in table.rows[0].cells[1::3]] == ["step 1", "step 2", "step 3"]
    assert all(row.cells[0].paragraphs[0].paragraph_format.keep_with_next for row in table.rows)


@pytest.mark.slow
def test_a_long_table_leaves_no_few_rows_on_a_page(tmp_path):
    data = simulated(3000).assign(g=lambda rows: rows.index % 70)
    fi.compare("y ~ C(g)", data).save(tmp_path / "a.docx", show="coefficients")
    rows = docx.Document(tmp_path / "a.docx").tables[0].rows
    kept = [row.cells[0].paragraphs[0].paragraph_format.keep_with_next for row in rows]
    assert all(kept[:6]) and all(kept[-5:-1]) and not any(kept[6:-5])
