"""The table of odds ratios, labels, and the formats that a manuscript takes."""

import re
import shutil

import docx
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statsmodels.formula.api as smf
from pytest import approx  # noqa: PT013
from scipy import optimize, stats

import fitindex as fi
from support import flat, load, run, simulated

DATA = simulated(400).assign(smoker=lambda rows: (rows["z"] > 0.5) * 1)
MODELS = {"small": "y ~ x + C(g)", "large": "y ~ x + C(g) + smoker + rcs(z, 3)"}
LABELS = {"y": "Died", "x": "Dose (mg)", "g": "Site", "g[a]": "North", "z": "Age"}
RATIO = ["odds_ratio", "lower", "upper", "p_value"]


def wald(formula, name, data=DATA):
    fit = smf.logit(formula, data).fit(disp=0)
    return approx([*np.exp([fit.params[name], *fit.conf_int().loc[name]]), fit.pvalues[name]], 1e-5)


def test_odds_ratios_against_statsmodels():
    data = DATA.assign(x=DATA["x"].where(DATA.index > 20))
    table = fi.compare("y ~ x + C(g) + smoker", data).table("odds_ratios").set_index("name")
    data = data.dropna()
    for name, term in {"x": "x", "C(g)[T.c]": "C(g)", "smoker": "smoker"}.items():
        assert list(table.loc[name, RATIO]) == wald("y ~ x + C(g) + smoker", name, data)
        assert list(table.loc[name, [f"crude_{c}" for c in RATIO]]) == wald(f"y~{term}", name, data)
    for term, column in {"C(g)": "g", "smoker": "smoker"}.items():
        rows, counts = table[table["term"] == term], data.groupby(column)["y"].agg(["sum", "size"])
        assert rows[["events", "subjects"]].to_numpy().tolist() == counts.to_numpy().tolist()
        assert list(rows["level"]) == list(map(str, counts.index))
        assert rows["reference"].iloc[0] and rows["odds_ratio"].iloc[0] == 1
    assert np.isnan(table.loc["x", "subjects"])


def test_profile_intervals_of_odds_ratios():
    data = DATA[:60]
    row = fi.compare("y ~ x + z", data).table("odds_ratios", profile=True).iloc[0]
    best = smf.logit("y ~ x + z", data).fit(disp=0)

    def loss(slope):
        held = smf.logit("y ~ z", data, offset=slope * data["x"]).fit(disp=0)
        return 2 * (best.llf - held.llf) - stats.chi2.ppf(0.95, 1)

    ends = [optimize.brentq(loss, best.params["x"], best.params["x"] + side) for side in (-2, 2)]
    assert [row["lower"], row["upper"]] == approx(np.exp(ends), rel=1e-5)


def test_terms_that_have_no_plain_odds_ratio():
    table = fi.compare("y ~ x * g + I(z**2) + poly(z, 2)", DATA).table("odds_ratios")
    notes = table.set_index("name")["note"]
    assert notes["x"].code == "in_interaction" and notes["poly(z, 2)"].code == "curve"
    assert table["crude_odds_ratio"][table["term"] == "x:g"].isna().all()
    for model in (fi.Formula("y ~ x", link="probit"), "y ~ 0 + g"):
        with pytest.raises(fi.Undefined, match=r"logit link\) with an intercept"):
            fi.compare(model, DATA).table("odds_ratios")


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_odds_ratios_with_more_classes(family):
    data = DATA.assign(y=DATA["y"] + DATA["smoker"])
    result = fi.compare(fi.Formula("y ~ g + x", family=family), data)
    table = result.table("odds_ratios").query("not reference").set_index("name")
    alone = fi.compare(fi.Formula("y ~ x", family=family), data).coefficients.dropna(subset="lower")
    assert list(table["crude_odds_ratio"][alone["term"]]) == approx(list(alone["odds_ratio"]))
    assert table["events"].isna().all() and "failed" not in result.render(show="odds_ratios")


def test_odds_ratios_follow_the_design():
    result = fi.compare("y ~ x", DATA.assign(id=DATA.index // 5), cluster="id")
    row, expected = result.table("odds_ratios").iloc[0], result.coefficients.iloc[1]
    assert [row["crude_lower"], row["lower"]] == approx([expected["lower"]] * 2)
    assert list(row[RATIO]) != wald("y ~ x", "x")


def test_models_stand_side_by_side():
    lines = (
        fi.compare(MODELS, DATA).render("markdown", show="odds_ratios", labels=LABELS).split("\n")
    )
    rows = {
        flat(c[1]).strip("*"): list(map(flat, c[2:-1]))
        for c in (x.split("|") for x in lines)
        if c[1:]
    }
    assert rows[""] == ["Events / subjects", "Crude", "Adjusted: small", "Adjusted: large"]
    north = DATA["y"][DATA["g"] == "a"]
    assert rows["North"] == [f"{north.sum()} / {len(north)}", *["1 (reference)"] * 3]
    assert rows["Age, spline (a)"][2] == "" and rows["Dose (mg)"][2].endswith("p &lt; .001")


def test_labels_and_digits_survive_storage(tmp_path):
    formula = "y ~ x * C(g) + log(p) + I(z > 0)"
    result = fi.compare(formula, DATA, labels={"x": "Dose (mg)", "p": "Risk"})
    result.save(tmp_path / "a.json", show=["odds_ratios", "coefficients"], labels=LABELS)
    text = fi.load(tmp_path / "a.json").render(show=["matrix", "coefficients"], digits=5)
    for label in ("Site: b vs North", "Dose (mg) \u00d7 Site: c", "log(Risk)", "Age > 0: True vs"):
        assert label in text
    assert "[T." not in text and f"{result['auc', formula].value:.5f}" in text
    assert "C(g)[T.b]" in list(result.coefficients["term"])
    for wrong in ({"digits": -1}, {"digits": 99}, {"labels": ["x"]}):
        with pytest.raises(fi.InputError, match=next(iter(wrong))):
            result.render(**wrong)


@pytest.mark.parametrize("format", ["latex", "markdown"])
def test_a_manuscript_gives_no_advice(format):
    for models in (MODELS, "y ~ x", ["y ~ x", "p"], {f"m{at}": "y ~ x" for at in range(9)}):
        result = fi.compare(models, DATA)
        text = result.render(format).replace("\\_", "_")
        assert re.search(r"Not shown|le_cessie|test=", str(result))
        assert not re.search(r"Not shown|le_cessie|fi\.validate|Use lr|test=|to_frame|Give ", text)
    assert '"fi.x C=" shares' in flat(
        fi.compare({"fi.x C=": "p", "b": "p"}, DATA, y="y").render("markdown")
    )


def test_a_manuscript_labels_the_terms_in_warnings():
    bent = simulated(2000).assign(y=lambda rows: rows["y"] * (rows["x"].abs() < 1))
    result = fi.compare("y ~ x", bent)
    text = result.render("markdown", labels=LABELS)
    assert "Try rcs(x" in str(result) and "Try" not in text
    assert "effect of Dose (mg) may be nonlinear" in text


@pytest.mark.slow
def test_one_command_turns_spss_into_word(command):
    labels = {"y": "Died", "x": "Dose (mg)", "g": "Site", "smoker": "Smoking"}
    values = {"smoker": {0: "Never", 1: "Ever"}}
    pyreadstat.write_sav(DATA, "a.sav", column_labels=labels, variable_value_labels=values)
    words = "--show matrix,odds_ratios,roc,calibration,decision --label z=Age --digits 2 -o a.docx"
    assert command("compare", "a.sav", *map("=".join, MODELS.items()), *words.split()).code == 0
    word = docx.Document("a.docx")
    matrix, ratios = ({row.cells[0].text: row.cells for row in own.rows} for own in word.tables)
    assert re.fullmatch(r"0\.\d\d", matrix["AUC"][1].text)
    assert re.fullmatch(r"0\.\d\d\u20130\.\d\d", matrix["95% CI"][1].text)
    assert {"Dose (mg)", "Site", "Smoking", "Never", "Ever"} <= set(ratios)
    text = "\n".join(paragraph.text for paragraph in word.paragraphs)
    assert len(word.inline_shapes) == 3 and "Figure 3. Decision curve." in text
    assert "small: Died ~ Dose (mg) + Site" in text and "Pearson \u03c7" not in text
    assert command("compare", "a.sav", "y ~ x", "--format", "docx").code == 2


def test_names_stay_text_in_word(tmp_path):
    names = ["</w:t><w:br/>&", "{DATE}", "a\x00\x0bb\uffff"]
    fi.compare(dict.fromkeys(names, "p"), DATA, y="y").save(tmp_path / "a.docx", show="matrix")
    header = docx.Document(tmp_path / "a.docx").tables[0].rows[0]
    assert [cell.text for cell in header.cells[1:]] == [*names[:2], "a  b\ufffd"]


@pytest.mark.slow
def test_a_wide_table_is_cut_to_fit_the_page(tmp_path):
    names = [f"recalibrated_model_{at}" for at in range(12)]
    result = fi.compare(dict.fromkeys(names, "p"), DATA, y="y", indices="all")
    result.save(tmp_path / "a.docx", show="matrix")
    word = docx.Document(tmp_path / "a.docx")
    (page,) = word.sections  # The answer is on the first table's page.
    assert len(word.tables) > 1 and page.page_width > page.page_height
    for table in word.tables:
        assert sum(column.width for column in table.columns) < page.page_width
    first, *others = ([cell.text for cell in table.column_cells(0)] for table in word.tables)
    assert "AUC" in first and all(row_names == first for row_names in others)
    assert [cell.text for table in word.tables for cell in table.rows[0].cells[1:]] == names


@pytest.mark.skipif(not shutil.which("pdflatex") or not shutil.which("pdftotext"), reason="No TeX")
def test_pdflatex_takes_any_name_and_a_long_table(tmp_path):
    levels = ["≥65", "≤18 µg ±β°", "Łódź é", "東京 😀", "a_b & 5% $x", "-1 → ∞"]
    levels += [f"level {at}" for at in range(90)]
    data = simulated(3000).assign(g=np.resize(levels, 3000))
    result = fi.compare({"Δ ≥ 2": "y ~ x * z + g", "b": "y ~ x"}, data)
    result.save(tmp_path / "table.tex", show=["matrix", "pairs", "coefficients", "odds_ratios"])
    (tmp_path / "a.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{table}\end{document}"
    )
    done = run("pdflatex", "-halt-on-error", "a.tex", cwd=tmp_path, errors="replace")
    assert done.returncode == 0 and r"Overfull \vbox" not in done.stdout, done.stdout
    text = run("pdftotext", "-layout", "a.pdf", "-", cwd=tmp_path).stdout
    assert text.count("level 89") == 2 and "≥65" in text.replace(" ", "") and "[U+6771]" in text


def test_what_excel_cannot_hold_is_refused(tmp_path):
    @fi.report_table
    def long_text(bundle):
        return {"text": ["x" * 40_000]}

    result = fi.compare("outcome ~ a", load("pima.csv"), plugins=[long_text])
    with pytest.raises(fi.InputError, match="does not fit in Excel"):
        result.save(tmp_path / "a.xlsx", show="long_text")
    assert not list(tmp_path.iterdir())


def test_any_table_key_can_name_a_sheet(tmp_path):
    def table(bundle):
        return {"n": [bundle.n]}

    keys = ["report", "Matrix", "a" * 40, "a" * 41]
    plugins = [fi.report_table(key=key)(lambda bundle: table(bundle)) for key in keys]
    fi.compare("p", DATA, y="y", plugins=plugins).save(tmp_path / "a.xlsx", show=["matrix", *keys])
    sheets = pd.read_excel(tmp_path / "a.xlsx", None, engine="openpyxl")
    assert [sheet["n"][0] for sheet in list(sheets.values())[2:]] == [400] * 4
