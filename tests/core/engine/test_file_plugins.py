"""Other people's readers and writers."""

import re
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import fitindex as fi
from fitindex import reading, writing
from fitindex.partitioned import opening
from support import ROOT, run, simulated

DATA = simulated(60)[["y", "x", "p"]].round(6)
BRIER = pytest.approx(((DATA["y"] - DATA["p"]) ** 2).mean())

PACKAGE = """
from functools import partial
import pandas as pd, fitindex as fi
from fitindex.reading import Partitions

def parts(path, columns):
    return Partitions([partial(frame, path)], frame(path)[:0], 1)

@fi.file_reader(endings=[".frame", ".csv"], partitions=parts)
def frame(path, *, rows=None):
    return pd.read_json(path, orient="split")[:rows]

@fi.report_writer(endings=[".outline"])
def outline(document):
    return "Outline: " + document.head()[0]
"""


@fi.file_reader(endings=[".frame"])
def split(path, *, orient="split"):
    return pd.read_json(path, orient=orient)


def giving(answer, ending=".frame"):
    return fi.file_reader(key="own", endings=ending)(lambda path: answer())


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_json("a.frame", orient="split")
    DATA[:40].to_json("b.frame", orient="split")
    DATA.to_csv("a.csv", index=False)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a distribution on the path, and give the name of its module."""
    name = tmp_path.name.lower()

    def install(code, entry="frame"):
        (about := tmp_path / "site" / f"{name}-1.dist-info").mkdir(parents=True)
        (about / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (about / "entry_points.txt").write_text(
            f"[fitindex.readers]\n{entry} = {name}:frame\n"
            f"[fitindex.writers]\noutline = {name}:outline\n"
        )
        (about.parent / f"{name}.py").write_text(code)
        monkeypatch.syspath_prepend(about.parent)
        return name

    yield install
    sys.modules.pop(name, None)


def test_a_reader_given_in_the_call():
    own = {"y": "y", "indices": ["n", "brier"], "plugins": [split]}
    assert fi.compare("p", "a.frame", **own)["brier", "p"].value == BRIER
    assert fi.compare("p", "a.csv", test=Path("b.frame"), **own)["n", "p"].value == 40
    samples = {"old": "./a.frame", "new": "b.frame"}
    assert fi.compare({"m": "y ~ x"}, "a.frame", test=samples, **own).training_groups == ["old"]
    assert fi.validate("y ~ x", "a.frame", folds=2, repeats=1, workers=1, plugins=[split]).about
    assert fi.stepwise("y", ["x"], "a.frame", indices="n", plugins=[split]).about
    assert list(fi.bundles("p", "a.frame", y="y", plugins=[split])) == ["p"]


@pytest.mark.parametrize("table", [DATA.copy, lambda: pa.table(DATA), lambda: DATA.to_dict("list")])
def test_the_columns_are_chosen_for_a_reader_that_cannot(table):
    own = [giving(table)]
    assert fi.read("a.frame", columns=["P", "y"], plugins=own).equals(DATA[["y", "p"]])
    assert list(fi.read("a.frame", columns=lambda name: name == "x", plugins=own)) == ["x"]
    with pytest.raises(fi.InputError, match="Unknown column 'xx'. Did you mean 'x'"):
        fi.read("a.frame", columns="xx", plugins=own)


def test_what_a_file_says_reaches_the_report():
    @fi.file_reader(endings=".frame")
    def noted(path, *, columns=None):
        table = DATA[list(filter(columns, DATA))]
        return reading.FileTable(table, list(DATA), {"p": ["it was rounded"]}, weight="x")

    with pytest.raises(fi.InputError, match="'x'"):
        fi.compare("p", "a.frame", y="y", plugins=[noted])
    data = fi.read("a.frame", columns=["y", "p"], unweighted=True, plugins=[noted])
    assert "Column 'p': it was rounded." in str(fi.compare("p", data, y="y", indices="n"))
    relay = giving(lambda: fi.read("a.frame", plugins=[noted]), ".csv")
    assert fi.read("a.csv", plugins=[relay]).attrs == fi.read("a.frame", plugins=[noted]).attrs


def test_options_are_passed_or_refused_by_name(command):
    DATA.to_json("a.frame", orient="records")
    assert len(fi.read("a.frame", orient="records", plugins=[split])) == 60
    with pytest.raises(
        fi.InputError, match="'split'. The reader has no option 'missing'. .* 'orient'"
    ):
        fi.read("a.frame", missing=["-99"], plugins=[split])
    with pytest.raises(fi.InputError, match="Unknown decimal ';'"):
        fi.read("a.csv", decimal=";")
    with pytest.raises(fi.InputError, match="'csv'"):
        fi.compare("y ~ x", "a.csv", options={"csv": {"decimal": ","}})
    assert "no option 'sheet'" in command("compare", "a.csv", "y ~ x", "--sheet", "s").err
    DATA.to_parquet("a.parquet")
    words = ["p", "--y", "y", "--indices", "n", "--encoding", "utf-8"]
    assert "no option 'encoding'" in command("compare", "a.parquet", *words).err
    assert command("compare", "a.parquet", *words, "--test", "a.csv").code == 0


def test_a_reader_that_fails():
    with pytest.raises(fi.InputError, match="a.frame with the reader 'own'. ZeroDivisionError"):
        fi.read("a.frame", plugins=[giving(lambda: 1 / 0)])


@pytest.mark.parametrize("rubbish", [None, "a.csv", [1], DATA["y"], DATA.values, {"a": 1}, {}])
def test_a_reader_that_returns_rubbish(rubbish):
    with pytest.raises(
        fi.PluginError, match="a.frame with the reader 'own'. The reader must return"
    ):
        fi.read("a.frame", plugins=[giving(lambda: rubbish)])


@pytest.mark.parametrize("ending", ["frame", ".FRAME", ".frame.gz", ""])
def test_an_ending_that_could_never_match(ending):
    with pytest.raises(fi.PluginError, match=re.escape(f"The ending {ending!r} must be one dot")):
        giving(dict, ending)


def test_plugins_in_the_call_take_a_built_in_ending():
    mine = fi.report_writer(key="mine", endings=".md")(lambda document: b"mine")
    own = [giving(lambda: DATA[:30], ".csv"), mine]
    result = fi.compare("p", "a.csv", y="y", indices="n", plugins=own)
    result.save("a.md")
    assert result["n", "p"].value == 30 and Path("a.md").read_text() == "mine"


@pytest.mark.parametrize(
    ("write", "cause"), [(lambda document: 1 / 0, "failed: Zero"), (lambda document: 1, "must")]
)
def test_a_bad_writer_leaves_the_old_report(write, cause):
    bad = fi.report_writer(key="bad", endings=".bad")(write)
    Path("a.bad").write_text("old")
    with pytest.raises(fi.PluginError, match=f"The writer 'bad' {cause}"):
        fi.compare("p", DATA, y="y", indices="n", plugins=[bad]).save("a.bad")
    assert Path("a.bad").read_text() == "old"


@pytest.mark.parametrize("entry", ["frame", "other"])
def test_installed_plugins(install, command, entry):
    module = install(PACKAGE, entry)
    assert len(fi.read("a.csv")) == 60 and module not in sys.modules  # The built-in keeps .csv.
    words = ["compare", "a.frame", "p", "--y", "y", "--indices", "n", "--option", "frame.rows=30"]
    assert command(*words, "-o", "a.outline").code == 0
    assert re.match("Outline: .* in 30 test rows", Path("a.outline").read_text())
    assert re.search(r"frame +frame +\.frame \.csv", command("plugins").out)
    assert opening.read_partitioned("b.frame", bool).compute(scheduler="sync").shape == (40, 3)


@pytest.mark.slow
def test_reading_imports_one_reader_and_no_statistics():
    code = "import sys, fitindex; fitindex.read('a.csv'); print(*sys.modules)"
    modules = set(run(sys.executable, "-c", code).stdout.split())
    others = [f"fitindex_plugins.readers.{own}" for own in ("parquet", "statistical", "workbook")]
    assert "pandas" in modules and modules.isdisjoint(["scipy", *others])


def test_a_reader_that_cannot_be_imported(install):
    install("import gizmo")
    assert len(fi.read("a.csv")) == 60
    with pytest.raises(fi.PluginError, match="Cannot read a.frame.*No module named 'gizmo'"):
        fi.read("a.frame")


def test_the_manual_shows_every_public_member():
    page = " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs/plugin-files.md").read_text("utf-8")))
    held = []
    spy = fi.report_writer(key="spy")(lambda document: held.append(document) or "")
    fi.compare("p", DATA, y="y", indices="n", plugins=[spy]).render("spy")
    objects = [held[0], held[0].grids[0], writing.Cell, writing.Figure]
    objects += [reading.Columns, reading.FileTable(None), reading.Partitions]
    names = {name for own in objects for name in dir(own) if not name.startswith("_")}
    names |= {*reading.__all__, *writing.__all__}
    assert names - set(re.findall(r"\w+", page)) <= set(dir(tuple))
