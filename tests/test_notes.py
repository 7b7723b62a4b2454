"""Notes are data: each has a documented code, and a manuscript holds none of their advice."""

import ast
import pickle
import re

import pytest

import fitindex as fi
from support import ROOT, flat, simulated

DATA = simulated(300).assign(site=lambda rows: rows.index % 12, half=lambda rows: rows.index % 2)
BENT = DATA.assign(y=DATA["y"] * (DATA["x"].abs() < 1), sure=DATA["y"] * DATA["z"] > 1)
CARD = fi.Predictions(-DATA["p"], scale="score")
FITS = {"a": "y ~ x", "b": "y ~ rcs(x, 3) + z * g + I(2 * z)", "c": "y ~ z"}
CALLS = {
    "fits": lambda: fi.compare(FITS, DATA, indices="all"),
    "bent": lambda: fi.compare({"a": "y ~ x", "b": "y ~ 0 + sure + z"}, BENT, indices="all"),
    "tiny": lambda: fi.compare({"a": "y ~ x + z + g", "p": "p"}, DATA[:14], indices="all"),
    "given": lambda: fi.compare({"p": DATA["p"] / 3, "card": CARD}, y=DATA["y"], indices="all"),
    "groups": lambda: fi.compare(["p", "rough"], DATA[:40], y="y", by="half", indices="all"),
    "design": lambda: fi.compare("y ~ x + g", DATA, cluster="half", indices="all"),
    "ordinal": lambda: fi.compare(fi.Formula("site ~ x", family="ordinal"), DATA, indices="all"),
    "search": lambda: fi.compare(fi.stepwise("y", ["x", "z", "g"], DATA), DATA),
    "folds": lambda: fi.validate("y ~ x", DATA, folds=3, repeats=1, seed=1, workers=1),
}
TABLES = "coefficients odds_ratios terms linearity diagnostics gains grades cutoffs drift"
TABLES += " ranking folds selection"
CODE = re.compile(r"fi\.\w|\b\w\w+=[\"{. ]|--\w|\blr\b|\b[a-z]+_[a-z]+\b|\b(Try|Use|Run|Give|See) ")


def notes_of(result):
    cells = result.to_frame()
    found = [result.verdict, *result.notes]
    found += [
        result[tuple(row)].note
        for row in cells[[c for c in ("index", "model", "group") if c in cells]].to_numpy()
    ]
    for key in TABLES.split():
        try:
            table = result.table(key)
        except fi.Undefined as reason:
            found.append(reason.note)
        else:
            found += [*table.attrs["notes"], *table.get("note", ())]
    return [note for note in found if note]


def parts_of(note):
    yield note
    for own in note.names.values():
        yield from parts_of(own) if isinstance(own, fi.Note) else ()


@pytest.mark.slow
@pytest.mark.parametrize("call", CALLS)
def test_every_note_has_a_code_and_no_manuscript_gives_advice(call):
    result = CALLS[call]()
    notes = notes_of(result)
    assert not [note for note in notes if not getattr(note, "codes", ())]
    assert result.pairs["note"].astype(bool).equals(result.pairs["code"].astype(bool))
    parts = [part for note in notes for part in parts_of(note)]
    assert not [own for own in parts if CODE.search(own.finding) and "No model has" not in own]
    text = flat(result.render("markdown", show=["matrix", "pairs", *TABLES.split()]))
    text = text.replace("\\", "")
    assert not [own.advice for own in parts if own.advice and own.advice in text]
    assert not re.search(r"fi\.\w|\b(Try|Use|Run|Give|See) ", text)


@pytest.mark.slow
def test_the_manual_has_every_code_and_no_other():
    used = {
        own.value
        for folder in ("core", "plugins")
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Note", "fi.Note")
        if not isinstance(node.args[0], ast.Subscript)  # A stored note is opened.
        for own in ast.walk(node.args[0])
        if isinstance(own, ast.Constant) and own.value
    }
    used |= {
        code
        for path in (ROOT / "core").rglob("*.py")
        for code in re.findall(r'phrase\(.*code="(\w+)"', path.read_text("utf-8"))
    }
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs" / "notes.md").read_text(), re.M)
    assert sorted(listed) == sorted(used)


def test_a_warning_that_the_verdict_has_no_room_for_is_among_the_notes():
    def warning(key):
        return fi.report_warning(key=key)(lambda view: {"m": fi.Note(key, f"It is {key}.")})

    plugins = [warning(key) for key in ("aged", "bent", "cold")]
    result = fi.compare({"m": "p"}, DATA, y="y", plugins=plugins)
    for own in (result, pickle.loads(pickle.dumps(result))):
        assert own.verdict.codes == ("only_model", "caution", "aged", "bent")
        assert own.notes == ["m: It is cold."] and own.notes[0].codes == ("cold",)


def test_a_tables_footnotes_keep_their_labels_and_lose_their_advice(tmp_path):
    note = fi.Note("odd", "{term} is odd.", "Try again.", term="x")
    mine = fi.report_table(key="mine")(lambda bundle: {"n": [1], "note": [note]})
    result = fi.compare("y ~ x * z", DATA, plugins=[mine])
    result.save(tmp_path / "a.json", show=["mine", "terms"])
    for own in (result, fi.load(tmp_path / "a.json")):
        text = own.render("markdown", show=["mine", "terms"], labels={"x": "Dose"})
        assert "Dose is odd." in text and "part of Dose" in text and "Try" not in text
        assert "x is odd. Try again." in own.render(show="mine")


def test_braces_in_a_row_label_are_not_filled_in():
    data = simulated(1500)
    row = data.index[data["y"] == 0][3]
    data = data.assign(x=data["x"].mask(data.index == row, 9999)).rename(index={row: "{term}"})
    assert "for x depends on row {term} (case" in fi.compare("y ~ x + z", data).verdict
