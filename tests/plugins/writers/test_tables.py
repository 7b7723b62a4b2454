import csv
import io
import json
import os
import re
from html.parser import HTMLParser

import numpy as np
import openpyxl
import pandas as pd
import pytest

import fitindex as fi
from fitindex.numerics import f_statistic
from support import BASE, NUMBERS, WITH_SEX, d8, flat, load, simulated

HOSTILE = ["=1+1", "<script>x</script>", r"\input{x}$%", "a|b\n*c* [d](e)"]
EVERYTHING = ["matrix", "pairs", "coefficients", "terms", "details"]


@pytest.fixture(scope="module")
def hostile():
    data = simulated(300).assign(g=np.resize(HOSTILE, 300)).rename(columns={"x": "@x<i>"})
    return fi.compare(dict.fromkeys(HOSTILE, "y ~ `@x<i>` + g"), data)


def row(text, label):
    return flat(next(line for line in text.splitlines() if line.strip().startswith(label)))


def test_the_printed_table(titanic):
    result = fi.compare({"base": BASE, "sex": WITH_SEX}, titanic)
    text, whole = str(result), result.render(show="intervals")
    _, about, matrix, *_ = text.split("\n\n")
    assert about.splitlines()[0] == (
        "Outcome: survived = 1 (427 events in 1,045 rows; 264 dropped: missing fare 1, age 263)."
    )
    assert "Training data: performance is optimistic" in about
    assert matrix.split()[:2] == ["sex", "base"] and "*" not in text
    assert row(text, "AIC") == "AIC (lower is better) 1,055.4 1,322.8"
    assert "AUC 0.825 0.696 95% CI 0.797-0.850 0.662-0.728" in flat(text)
    assert re.search(r"Hosmer-Lemeshow chi2 \(8 df\) 16\.64 \S+ p \.034 ", flat(text))
    assert "Calibration slope" not in text and "Not shown: calibration slope" in text
    assert row(whole, "AUC") == "AUC 0.696 [0.662, 0.728] 0.825 [0.797, 0.850]"
    assert row(whole, "Hosmer").endswith("16.64 df 8, p=.034")
    assert "base, sex: Intervals and tests on the training data do not allow for overfit" in whole
    columns = ["index", "model", *NUMBERS, "status", "note", "method", "statistic", "code"]
    assert result.to_frame().columns.tolist() == columns


@pytest.mark.parametrize(
    "result",
    [
        lambda: fi.compare([BASE, WITH_SEX, "survived ~ lifeboat"], fi.titanic()),
        lambda: fi.compare(["a", "b", "coarse"], load("pima.csv"), y="outcome"),
        lambda: fi.compare(["y ~ x", "p", "rough"], simulated(200).assign(w=10**5), weights="w"),
    ],
)
def test_three_models_fit_side_by_side_in_100_columns(result):
    text = str(result())
    assert max(map(len, text.splitlines())) <= 100 and text.count("Deviance (-2LL)") == 1


def test_a_long_statistic_goes_whole_under_its_row():
    data = simulated(200).assign(w=10**5)
    result = fi.compare(["y ~ x", "p", "rough"], data, weights="w")
    lines = [line.strip() for line in result.render(show="intervals").splitlines()]
    at = next(at for at, line in enumerate(lines) if line.startswith("Standard error of estimate"))
    for line, model in zip(lines[at + 1 :], ["y ~ x", "p", "rough"], strict=False):
        assert line == f"{model}: {result['se', model].statistic}, p<.001"


def test_many_models_stay_short():
    data = simulated(100)
    result = fi.compare({f"m{at}": data["p"] ** (1 + at / 50) for at in range(50)}, y=data["y"])
    text = str(result)
    assert (
        max(map(len, text.splitlines())) <= 100
        and text.count("\n") < 200
        and "best 12 of 50 models" in text
    )
    asked = fi.compare({f"m{at}": data["p"] ** at for at in range(1, 8)}, y=data["y"], tests="all")
    assert "too many pairs" in str(asked)


@pytest.mark.slow
def test_html_holds_no_markup_from_the_data(hostile):
    tags, words = set(), []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, attributes: tags.add(tag), words.append
    parser.feed(page := hostile.render("html") + hostile._repr_html_())
    assert not tags & {"script", "i", "link"} and {"table", "img"} <= tags
    assert all(re.fullmatch(r'<a href="#part-\d+">', a) for a in re.findall(r"<a\b.*?>", page))
    assert "<script>x</script>" in words


@pytest.mark.slow
def test_the_page_is_whole_and_self_contained(titanic):
    page = fi.compare([BASE, WITH_SEX], titanic).render("html")
    for part in (
        "Between models",
        "Coefficients",
        "Hosmer-Lemeshow χ²: table",
        "Accuracy: table",
        f"fitindex {fi.__version__}",
    ):
        assert part in page
    assert re.findall(r'(?:src|href)="(\w+):', page) == ["data"] * 5


def test_latex_and_markdown_are_escaped(hostile):
    latex = hostile.render("latex", show=EVERYTHING)
    assert (
        r"\input" not in latex
        and r"\textbackslash{}input\{x\}\$\%" in latex
        and r"\toprule" in latex
    )
    markdown = hostile.render("markdown")
    assert "<script" not in markdown and r"a\|b \*c\* \[d\](e)" in markdown
    matrix = markdown.split("\n\n")[2].splitlines()
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in matrix} == {6}


def test_spreadsheets_hold_no_formulas(hostile, tmp_path):
    for table in EVERYTHING:
        cells = [
            cell
            for line in csv.reader(io.StringIO(hostile.render("csv", show=table)))
            for cell in line
        ]
        assert "'=1+1" in cells and not any(cell.startswith(("=", "@")) for cell in cells)
    hostile.save(tmp_path / "a.xlsx", show=EVERYTHING)
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert {cell.data_type for sheet in book for line in sheet for cell in line} == {"s", "n"}
    assert (
        list(pd.read_excel(tmp_path / "a.xlsx", "matrix", engine="openpyxl")["model"][:4])
        == HOSTILE
    )


@pytest.mark.slow
def test_numbers_keep_their_precision(tmp_path):
    result = fi.compare({"a": [1.0, 1.0, 0.3], "b": [0.6, 0.7, 0.3]}, y=[1, 0, 0])
    for name in ("a.csv", "a.json", "a.xlsx", "a.txt", "a.md", "a.tex", "a.html"):
        result.save(tmp_path / name)
    strict = json.loads((tmp_path / "a.json").read_text(), parse_constant=pytest.fail)
    tables = [
        pd.read_csv(tmp_path / "a.csv"),
        pd.DataFrame(strict["matrix"]),
        pd.read_excel(tmp_path / "a.xlsx", "matrix", engine="openpyxl"),
    ]
    for table in tables:
        np.testing.assert_allclose(
            table["value"].astype(float), result.to_frame()["value"], rtol=1e-14
        )
    assert np.isinf(result["deviance", "a"].value) and strict["versions"] == {
        "fitindex": fi.__version__
    }


def test_a_failed_save_leaves_the_file(tmp_path, monkeypatch):
    (path := tmp_path / "a.csv").write_text("precious")
    result = fi.compare("y ~ x", d8())
    with pytest.raises(fi.FitIndexError, match="one table"):
        result.save(path, show=["matrix", "pairs"])

    def full(*paths):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(fi.FitIndexError, match="No space"):
        result.save(path)
    assert path.read_text() == "precious" and list(tmp_path.iterdir()) == [path]


def test_data_is_never_overwritten(tmp_path):
    d8().to_csv(path := tmp_path / "data.csv", index=False)
    (tmp_path / "link.csv").symlink_to(path)
    result = fi.compare("y ~ x", fi.read(path))
    for target in (path, tmp_path / "link.csv"):
        with pytest.raises(fi.FitIndexError, match="never overwritten"):
            result.save(target)
    assert pd.read_csv(path).equals(d8())


def test_degrees_of_freedom_have_no_thousands_separator():
    assert f_statistic(1234.5, 2, 31124.29) == "F(2, 31124.29) = 1,234.50"
    result = fi.compare("p", simulated(3000).assign(w=10**5), y="y", weights="w", indices="se")
    assert re.fullmatch(r"chi2\(\d{4}\.\d\d\) = .*", result["se", "p"].statistic)
