"""Numbers can be read, and names are printed as they were given."""

import re
import shutil
import warnings

import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from docx.enum.text import WD_ALIGN_PARAGRAPH
from pytest import approx  # noqa: PT013

import fitindex as fi
from support import flat, run, simulated

DATA = simulated(600)


def row_of(text, label):
    return next(line for line in text.splitlines() if line.strip().startswith(label)).split()


@pytest.mark.parametrize("digits", [None, 2])
def test_odds_ratios_of_very_large_and_very_small_units(digits):
    data = DATA.assign(dose=DATA["x"] / 3e4, income=DATA["z"] * 5e4)
    result = fi.compare({"m": "y ~ dose + income"}, data)
    fit = smf.logit("y ~ x + z", data).fit(disp=0)
    dose, income = result.table("odds_ratios").to_dict("records")
    assert (dose["per"], income["per"]) == (1e-4, 1)
    assert dose["odds_ratio"] == approx(np.exp(3 * fit.params["x"]), rel=1e-5)
    for table in ("odds_ratios", "coefficients"):
        text = flat(result.render(show=table, digits=digits))
        limits = re.findall(r"\[(1\.0+\d*), ?(1\.0+\d*)\]", text)[-1]
        assert list(map(float, limits)) == approx(np.exp(fit.conf_int().loc["z"] / 5e4), abs=6e-6)
        assert limits[0] != limits[1] and not re.search(r"\binf(inite|inity)?\b", text)
        assert "per 0.0001" in text or "exp(" in text
    assert result.figure("coefficients").axes[0].get_xlabel().startswith("Estimate")


@pytest.mark.parametrize("digits", [None, 2])
def test_tiny_scores_that_differ_are_printed_apart(digits):
    y = np.arange(1000) < 3
    models = {"a": np.where(y, 0.03, 0.003), "b": np.full(1000, 0.003), "c": np.full(1000, 0.2)}
    text = fi.compare(models, y=y, indices="brier").render(show="matrix", digits=digits)
    printed = [word for word in row_of(text, "Brier score (lower") if word.startswith("0.0")]
    assert len({own for own in printed if own.startswith("0.00") and "]" not in own}) >= 2
    assert float(printed[0]) == approx(np.mean((y - models["a"]) ** 2), abs=5e-5)


def test_an_interval_keeps_its_width_and_infinity_is_a_word():
    counts = pd.DataFrame({"p": [0.1, 0.1, 1, 1], "y": [0, 1, 0, 1], "n": [10**5, 99, 99, 10**5]})
    text = fi.compare("p", counts, y="y", weights="n").render(show="matrix", digits=2)
    assert "[1.00, 1.00]" not in text and row_of(text, "Deviance")[-1] == "infinite"


def test_counts_beside_weighted_odds_ratios_are_subjects():
    data = DATA.assign(w=1 + 9.0 * DATA["y"])
    table = fi.compare("y ~ g", data, sampling_weights="w").table("odds_ratios")
    counts = data.groupby("g")["y"].agg(["sum", "size"])
    assert table[["events", "subjects"]].to_numpy().tolist() == counts.to_numpy().tolist()


@pytest.mark.parametrize("formula", ["o ~ x", "o ~ x + z + g + I(x**2) + I(z**2)"])
def test_an_unnamed_formula_is_printed_once(formula):
    model = {formula: fi.Formula(formula, family="ordinal")}
    about = fi.compare(model, DATA.assign(o=DATA["y"] + (DATA["p"] > DATA["rough"]))).about
    assert about[-1].removeprefix("M1: ") == f"{formula} (ordinal)"


def test_users_names_are_never_typeset(tmp_path):
    names = ["best R2", "my chi2"]
    result = fi.compare({names[0]: "y ~ x", names[1]: "p"}, DATA, y="y", labels={"x": "old R2"})
    show = ["matrix", "pairs", "odds_ratios"]
    result.save(tmp_path / "a.docx", show=show)
    word = docx.Document(tmp_path / "a.docx").element.xml
    texts = [word, result._repr_html_(), *(result.render(f, show=show) for f in ("html", "latex"))]
    for text in texts:
        assert all(name in text for name in names) and "McFadden R2" not in text
        assert not re.search(r"(best|old) R[^2]|my [^c]", text)


def test_a_heading_is_over_its_values_without_any_style():
    result = fi.compare({"a": "p", "b": "rough"}, DATA, y="y", indices="auc")
    for page in (result._repr_html_(), result.render("notebook", show="intervals")):
        lines = re.findall("<tr>.*", page)
        header, *rows = (re.findall(r"<t[hd]\b.*?>(.*?)</t[hd]>", line) for line in lines)
        row = next(row for row in rows if row[0].startswith("AUC"))
        assert len(header) == len(row)
        assert row[header.index("b")] == f"{result['auc', 'b'].value:.3f}"


@pytest.mark.skipif(
    not shutil.which("soffice") or not shutil.which("pdftotext"), reason="No Office"
)
def test_word_breaks_no_number_or_heading(tmp_path):
    data = simulated(3000).assign(dose=lambda rows: rows["x"] / 12, year=np.arange(3000) % 9 + 2015)
    result = fi.compare(["y ~ dose", "y ~ dose + z", "y ~ dose + g"], data, by="year")
    show, labels = ["matrix", "odds_ratios", "diagnostics"], {"dose": "Dose in a month"}
    result.save(tmp_path / "a.docx", show=show, labels=labels)
    profile = f"-env:UserInstallation={(tmp_path / 'office').as_uri()}"
    run("soffice", profile, "--headless", "--convert-to", "pdf", "a.docx", cwd=tmp_path)
    text = run("pdftotext", "-raw", "a.pdf", "-", cwd=tmp_path).stdout
    cells = [c for t in docx.Document(tmp_path / "a.docx").tables for r in t.rows for c in r.cells]
    assert not [word for c in cells for word in re.split(r"[\s-]", c.text) if word not in text]


def test_word_centres_a_range_under_its_values(tmp_path):
    result = fi.compare(["p", "rough"], DATA, y="y", indices=["auc", "calibration_in_the_large"])
    result.save(tmp_path / "a.docx", show="matrix")
    rows = docx.Document(tmp_path / "a.docx").tables[0].rows
    ranges = [c for row in rows if row.cells[0].text == "95% CI" for c in row.cells[1:]]
    assert {"\N{EN DASH}", "\u00a0to\u00a0"} == {re.sub(r"[-\d.]", "", c.text) for c in ranges}
    assert {cell.paragraphs[0].alignment for cell in ranges} == {WD_ALIGN_PARAGRAPH.CENTER}
    # A value has as much room on its left as on its right. "0.750" is 2.25 ems of 9 points wide.
    auc = next(row for row in rows if row.cells[0].text.startswith("AUC")).cells[1]
    middle = 3 + auc.paragraphs[0].paragraph_format.left_indent.pt + 2.25 * 9 / 2
    assert middle == approx(auc.width.pt / 2, abs=3)


@pytest.mark.slow
@pytest.mark.skipif(
    not shutil.which("soffice") or not shutil.which("pdftotext"), reason="No Office"
)
def test_word_keeps_a_reference_level_on_one_line(tmp_path):
    data = DATA.assign(dose=DATA["x"] / 8)
    labels = {"dose": "The dose that was prescribed at the first visit to the clinic, in grams"}
    terms = ["", " + dose", " + z", " + dose + z", " + dose * z", " + rough"]
    models = {f"Model {at}": f"y ~ g{own}" for at, own in enumerate(terms, 1)}
    for n in range(1, 7):
        result = fi.compare(dict(list(models.items())[:n]), data, indices="n", labels=labels)
        result.save(tmp_path / f"{n}.docx", show=["odds_ratios", "regression"], digits=1 + n % 3)
    profile = f"-env:UserInstallation={(tmp_path / 'office').as_uri()}"
    files = [f"{n}.docx" for n in range(1, 7)]
    run("soffice", profile, "--headless", "--convert-to", "pdf", *files, cwd=tmp_path)
    for n in range(1, 7):
        text = run("pdftotext", "-raw", f"{n}.pdf", "-", cwd=tmp_path).stdout
        assert len(re.findall(r"1[ \u00a0]\(reference\)", text)) == 1 + n
        # Word's own fonts may differ, so the space must not be one at which a line can break.
        word = docx.Document(tmp_path / f"{n}.docx").element.xml
        assert word.count("1\u00a0(reference)") == 1 + n


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="No TeX")
def test_pdflatex_takes_letters_that_need_other_fonts(tmp_path):
    result = fi.compare({"Dąbrowa «Þór»": "p", "a--b": "rough"}, DATA, y="y", indices="auc")
    result.save(tmp_path / "table.tex")
    (tmp_path / "a.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{table}\end{document}"
    )
    done = run("pdflatex", "-halt-on-error", "-draftmode", "a.tex", cwd=tmp_path, errors="replace")
    assert done.returncode == 0 and "a--b" not in result.render("latex"), done.stdout


@pytest.mark.slow
def test_a_forest_of_forty_terms_has_room():
    names = [f"predictor_{at}" for at in range(40)]
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(600, 40)), columns=names)
    figure = fi.compare("y ~ " + " + ".join(names), data.assign(y=DATA["y"])).figure("coefficients")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure.draw_without_rendering()
    assert figure.axes[0].get_position().width * figure.get_figwidth() > 2.5
