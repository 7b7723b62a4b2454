"""The README, the manual and the examples say what the code does."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from fitindex import limits
from manual import blocks
from support import ROOT, flat, simulated

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = [
    page
    for page in PAGES
    if page.stem != "writing-a-plugin"  # It is followed in an environment of its own.
    and any(block.language in ("python", "console") for block in blocks(page))
]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_the_code_runs_and_prints_what_is_shown(page, command, capsys):
    names, printed = {"__name__": "page"}, ""
    data_file = r'(?:fi\.read\("|\$ fitindex \w+ )(\w+/data/[\w.]+)'
    for path in re.findall(data_file, page.read_text("utf-8")):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, path)
    for block in blocks(page):
        if block.language == "python":
            exec(block.code, names)
            printed = capsys.readouterr().out
        elif block.language == "text":
            assert flat(block.code) in flat(printed)
        elif block.language == "console":
            for words, expected in block.session():
                ran = command(*shlex.split(words)[1:])
                parts = "\n".join(expected).split("\n...\n")
                assert ran.code == 0 and all(flat(part) in flat(ran.out) for part in parts), ran
    pyplot.close("all")
    for figure in Path().glob("study-*.png"):
        stored, drawn = blurred(page.parent / figure), blurred(figure)
        assert np.corrcoef(stored, drawn)[0, 1] > 0.9, f"Run the page, and move {figure} to docs."


def blurred(image):
    """The brightness of each cell of a coarse grid, which hides small changes of rendering."""
    grey = pyplot.imread(image)[..., :3].mean(axis=2)
    strips = np.array_split(grey, 20)
    return [cell.mean() for strip in strips for cell in np.array_split(strip, 20, axis=1)]


def test_the_translations_from_other_software_run(command):
    page = ROOT / "docs" / "from-other-software.md"
    names = {}
    exec(blocks(page)[0].code, names)
    rows = simulated(300).assign(
        g=np.arange(300) % 3 + 1,
        k=np.arange(300) // 7 % 3 + 1,
        psu=np.arange(300) % 20,
        stratum=np.arange(300) % 2,
        w=2.5,
        total=3,
    )
    rows = rows.eval("a = x \n b = z \n p1 = p \n p2 = rough \n dead = y + 1")
    numbers = np.repeat([1, 2], 300)
    stacked = pd.concat([rows, rows.assign(x=rows["x"].round())], ignore_index=True)
    calls = re.findall(r"\| `((?:fi\.|result)[^`]*)`", page.read_text("utf-8"))
    assert len(calls) > 40
    for call in calls:
        columns = dict.fromkeys(re.findall(r'imputation="(.*?)"', call), numbers)
        made_up = {} if "models" in call else {"data": rows, "stacked": stacked.assign(**columns)}
        assert eval(call, {**names, "new": names["data"][::2], **made_up}) is not None, call
        pyplot.close("all")
    for name in ("study.csv", "new.csv"):
        rows.to_csv(name, index=False)
    stacked.assign(_mi_m=numbers, _Imputation_=numbers).to_csv("stacked.csv", index=False)
    text = re.sub(r"\.(sav|dta|sas7bdat)\b", ".csv", page.read_text("utf-8"))
    commands = re.findall(r"\| `(?:fitindex |(?=--))([^`]*)` \| `(?:fi\.|result)", text)
    assert len(commands) > 40
    for words in commands:
        start = ["compare", "study.csv", "y ~ x + C(g)"] * words.startswith("--")
        assert command(*start, *shlex.split(words)).code == 0, words


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", (ROOT / "README.md").read_text("utf-8"))
    assert set(listed) == {page.name for page in PAGES[1:]}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in path.read_text("utf-8").lower()


def test_the_catalogue_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "catalogue.py"))
    assert script["PAGE"].read_text() == script["catalogue"](), "Run python docs/catalogue.py"


def test_the_limits_are_stated():
    stated = re.findall(r"\| ([\d,]+) \|", (ROOT / "docs" / "limits.md").read_text())
    assert stated == [f"{value:,}" for name, value in vars(limits).items() if name.isupper()]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("competing_formulas", "cross-validation"),
        ("several_libraries", "forest against logit"),
        ("notebook_index", "Cost per subject difference"),
    ],
)
def test_examples(script, expected, capsys):
    runpy.run_path(str(ROOT / "examples" / f"{script}.py"))
    assert expected in capsys.readouterr().out
