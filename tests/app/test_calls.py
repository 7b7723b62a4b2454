"""Edits give one call, and its report is that of the command and of the Python that are shown."""

import contextlib
import json
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fitindex as fi
from fitindex.cli.main import cli
from fitindex.cli.spelling import Spelling
from fitindex_app import jobs
from fitindex_app.call import Unfinished, call_of, read_of
from fitindex_app.catalogue import installed
from fitindex_app.choices import Choices, Reading
from fitindex_app.command_text import NoCommand
from fitindex_app.command_text import command as command_of
from fitindex_app.datasets import DataFile
from fitindex_app.edits import BadEdit, carried, edited
from fitindex_app.form import form
from fitindex_app.python_text import script
from fitindex_app.workspace import State

CATALOGUE = installed(fi.Registry())
ODD = ["a`b", "x ~ z", "-it's $HOME", '__import__("os")', "p*"]
TRAP = "') or open('ran', 'w') or ('"
Y, X, G, K, RISK, W, SITE, GRADE, DAYS, NOTE, ID, *ODDS = range(11 + len(ODD))


def rows(seed, n=160):
    random = np.random.default_rng(seed)
    x = random.normal(size=n).round(2)
    risk = 1 / (1 + np.exp(-x))
    columns = {
        "y": np.where(random.random(n) < risk, "ill", "well"),
        "x": x,
        "g": random.choice(["north", "south", "west"], n),
        "k": random.integers(-1, 2, n),
        "risk": risk.round(3),
        "w": random.integers(1, 4, n),
        "site": np.arange(n) % 20,
        "grade": random.choice(["low", "mid", "high"], n),
        "days": random.integers(1, 200, n),
        "note": random.choice([TRAP, "b\\", "c & `d`"], n),
        "id": [f"case {at}" for at in range(n)],
    }
    return pd.DataFrame(columns | {name: random.random(n).round(3) for name in ODD})


@pytest.fixture
def chosen(tmp_path, monkeypatch):
    """The call for some edits, after those that give the model y ~ x."""
    monkeypatch.chdir(tmp_path)
    files = [DataFile(name, tmp_path / name) for name in ("-my data.csv", "later.csv")]
    for seed, file in enumerate(files):
        rows(seed).to_csv(file.path, index=False)

    def call(*edits, test=False, missing=""):
        choices, reading = Choices(), Reading({"missing": missing})
        dataset = jobs.opened(read_of(files[0], reading, CATALOGUE))
        for edit in [["outcome", Y], ["event", 0], tick(X), *edits]:
            choices = edited(choices, edit, dataset.variables, CATALOGUE)
        assert "data-edit" in str(form(State(dataset, choices=choices), CATALOGUE))
        return call_of(choices, dataset, reading, files[1] if test else None, CATALOGUE)

    return call


def tick(at, model=0):
    return ["model", model, "predictor", at, True]


def where(at, column, *changes):
    return [["add condition"], *(["condition", at, *own] for own in (["column", column], *changes))]


def of_python(call, *, in_flags=False):
    """The text of the report that the script would save. The command gives advice `in_flags`."""
    *making, saving = script(call).split("\n")
    names = {}
    exec("\n".join(making), names)
    assert saving == f"result.save('report.docx', show={call.show()!r})"
    with Spelling(cli).in_advice() if in_flags else contextlib.nullcontext():
        return names["result"].render("html", show=call.show())


CASES = {
    "forms": [
        *[tick(G), ["reference", G, 2], ["copy"], ["model", 1, "name", "it's large"]],
        *[tick(K, 1), ["model", 1, "form", K, "categorical"], ["reference", K, 0]],
        *[["model", 1, "form", X, "curve"], ["model", 1, "add interaction"]],
    ],
    "odd names": [*map(tick, ODDS), ["role", "by", G]],
    "cases": [
        *where(0, NOTE, ["level", 0, True], ["level", 1, True]),
        *where(1, ODDS[0], ["comparison", ">"], ["value", "1e-1"]),
        *where(2, ID, ["comparison", "!="], ["value", TRAP]),
    ],
    "survey": [["role", "sampling_weights", W], ["role", "cluster", SITE]],
    "weights": [["role", "weights", W], ["cutoff", "0.3"], ["index", "tjur", True]],
    "ordinal": [["outcome", GRADE], ["family", "ordinal"], ["lower", 1], ["lower", 2]],
    "negative classes": [["outcome", K], ["family", "ordinal"]],
    "multinomial": [["outcome", GRADE], ["family", "multinomial"], ["base", 2]],
    "two of three": [
        *[["outcome", K], ["family", "binomial"], ["event", 0]],
        *where(0, K, ["comparison", "<"], ["value", "1"]),
    ],
    "predictions": [["predictions"], ["model", 1, "column", RISK]],
    "points": [
        *[["predictions"], ["model", 1, "column", DAYS], ["model", 1, "scale", "safer"]],
        *[["show", 0], ["remove"]],
    ],
    "follow-up": [["role", "time", DAYS], ["horizon", "100"], ["censored", 1]],
    "validation": [["validation", "cv"], ["index", "default", False], ["index", "auc", True]],
    "test file": [],
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_page_the_command_and_the_python_give_one_report(case, chosen, command):
    settings = {"test": True, "missing": "-1, 3"} if case == "test file" else {}
    call = chosen(["part", "plots", False], *CASES[case], *[tick(W)] * bool(settings), **settings)
    report = jobs.rendered(call, True)
    _, *words, output = shlex.split(command_of(call, windows=False))
    assert (command(*words, "report.html").code, output) == (0, "report.docx")
    assert Path("report.html").read_text("utf-8").strip() == of_python(call, in_flags=True)
    assert report == of_python(call)
    assert not Path("ran").exists()


def test_the_call_is_the_one_that_a_person_would_write(chosen):
    call = chosen(*CASES["forms"], *CASES["cases"])
    data = rows(0)
    data = data[data["note"].isin([TRAP, "b\\"]) & (data["a`b"] > 0.1)]
    large = "y ~ rcs(x, 4) * C(g, Treatment('west')) + C(k)"
    expected = fi.compare(["y ~ x + C(g, Treatment('west'))", large], data, event="ill")
    jobs.saved(call, False, path := Path("report.json"))
    got = fi.load(path)
    assert list(got.matrix) == ["Model 1", "it's large"]
    np.testing.assert_allclose(got.matrix, expected.matrix)
    estimates = [own["estimate"] for own in json.loads(path.read_text())["regression"]]
    assert np.isclose(expected.coefficients["estimate"][2], [e or 0 for e in estimates]).any()


@pytest.mark.slow
def test_subgroups_keep_their_spelling(chosen, command):
    rows(0).assign(k=["01", "02"] * 80).to_csv("-my data.csv", index=False)
    call = chosen(["part", "plots", False], tick(K), ["role", "by", K])
    jobs.saved(call, False, path := Path("report.json"))
    assert fi.load(path)["n", "Model 1", "01"].value == 80
    _, *words, _ = shlex.split(command_of(call, windows=False))
    assert command(*words, "report.html").code == 0
    assert Path("report.html").read_text("utf-8").strip() == of_python(call, in_flags=True)
    assert jobs.rendered(call, True) == of_python(call)


def test_ordered_classes_take_the_order_given(chosen):
    assert chosen(*CASES["ordinal"]).models[0][1].settings["classes"] == ["low", "mid", "high"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "edits",
    [
        [["model", 0, "name", "a=b"]],
        [["model", 0, "name", "--help"]],
        [["predictions"], ["model", 1, "column", ODDS[1]]],
        [["predictions"], ["model", 1, "column", ODDS[4]]],
        [tick(K), ["copy"], ["model", 1, "form", K, "categorical"], ["reference", K, 1]],
    ],
)
def test_what_the_command_would_misread_has_only_python(edits, chosen):
    call = chosen(["part", "plots", False], *edits)
    with pytest.raises(NoCommand):
        command_of(call, windows=False)
    assert of_python(call) == jobs.rendered(call, True)


def test_quoting_for_the_command_prompt(chosen):
    assert command_of(chosen(), windows=True) == (
        'fitindex compare "./-my data.csv" "Model 1=y ~ x" --event ill '
        "--show regression,matrix,pairs,confusion,plots -o report.docx"
    )
    for name in ('a "b"', "%PATH%"):
        with pytest.raises(NoCommand, match="Command Prompt"):
            command_of(chosen(["model", 0, "name", name]), windows=True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "edit",
    [
        *[None, "outcome", {}, [], ["outcome"], ["outcome", "y"], ["outcome", -1], ["outcome", 99]],
        *[["outcome", True], ["event", 2], ["family", ["ordinal"]], ["role", "where", X]],
        *[tick(Y), tick(X, model=1), ["model", 0, "form", X, "exec({})"], ["condition", 0]],
        *[["model", 0, "form", K, "curve"], ["model", 0, "column", X], ["reference", G, 3]],
        *[["model", 0, "name", "x" * 201], ["part", "nothing", True], ["index", "auc(", True]],
    ],
    ids=lambda edit: str(edit)[:40],
)
def test_only_the_choices_on_offer_are_taken(edit, chosen):
    with pytest.raises(BadEdit):
        chosen(edit)


@pytest.mark.parametrize("typed", ["x", "1 or True", "nan", "1,5"])
def test_a_number_must_be_a_number(typed, chosen):
    with pytest.raises(fi.InputError, match="must be a number"):
        chosen(*where(0, X, ["value", typed]))


@pytest.mark.parametrize(
    "edits", [[["outcome", Y]], [["outcome", GRADE]], where(0, G), [["predictions"]]]
)
def test_nothing_half_chosen_is_guessed_or_ignored(edits, chosen):
    with pytest.raises(Unfinished):
        chosen(*edits)


def test_a_test_file_does_not_go_with_resampling(chosen):
    with pytest.raises(fi.InputError, match="not both"):
        chosen(["validation", "cv"], test=True)


def test_reading_again_keeps_the_models_but_no_level_that_has_moved(chosen):
    old, new = (jobs.opened(chosen(missing=code).data).variables for code in ("", "-1"))
    choices = Choices()
    for edit in [["outcome", Y], tick(X), *CASES["forms"]]:
        choices = edited(choices, edit, old, CATALOGUE)
    assert carried(choices, old, new) == replace(choices, references={G: 2})
    assert carried(choices, old, new[1:]) is None


def test_a_plugin_is_on_offer():
    @fi.report_table(label="Sides")
    def sides(bundle):
        return {"side": ["low"]}

    assert installed(fi.Registry([sides])).tables["sides"] == "Sides"


def test_validation_tells_a_function_of_its_progress(titanic):
    told = []
    fi.validate("survived ~ sex", titanic, folds=3, repeats=1, progress=lambda *n: told.append(n))
    total = told[0][1]
    assert total >= 3 and told == [(done, total) for done in range(1, total + 1)]
