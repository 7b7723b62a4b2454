"""Results are saved and opened again, those of fitindex 0.1.0 too."""

import io
import json
import math
import pickle
import random
import sys
from functools import reduce
from operator import getitem

import pandas as pd
import pytest

import fitindex as fi
from fitindex.cli.main import cli, main
from fitindex.cli.spelling import Spelling
from support import DATA as FOLDER
from support import flat, simulated

DATA = simulated(300).assign(secret=[f"patient-{at}" for at in range(300)], w=2)
SECOND = sorted((FOLDER / "stored").glob("0.2.0-*.json"))
THIRD = sorted((FOLDER / "stored").glob("0.3.0-*.json"))
FIRST = sorted((FOLDER / "stored").glob("[a-z]*.json"))
"""Later releases' files start with their version."""
RESULTS = {
    "fits": lambda: fi.compare(["y ~ x", "y ~ x + z", "y ~ x + z + g + I(x**2)"], DATA),
    "infinite": lambda: fi.compare({"a": DATA["p"].round(), "b": "p"}, DATA, y="y", by="g"),
    "bootstrap": lambda: fi.compare(["y ~ x", "y ~ z"], DATA, weights="w").bootstrap(20, seed=5),
    "many": lambda: fi.compare({at: DATA["p"] ** (1 + at / 9) for at in range(9)}, y=DATA["y"]),
    "validation": lambda: fi.validate(["y ~ x", "y ~ z"], DATA, repeats=1, seed=1),
    "search": lambda: fi.stepwise("y", ["x + z + g"], DATA),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RESULTS)
def test_a_loaded_result_prints_as_it_did(name, tmp_path):
    result = RESULTS[name]()
    result.save(tmp_path / "a.json")
    for loaded in (fi.load(tmp_path / "a.json"), pickle.loads(pickle.dumps(result))):
        assert type(loaded) is type(result) and str(loaded) == str(result)
        assert loaded.best == result.best and loaded.render("latex") == result.render("latex")
        pd.testing.assert_frame_equal(loaded.to_frame(), result.to_frame())
        assert loaded.render("json") == result.render("json")
    assert b"patient-" not in pickle.dumps(result) + (tmp_path / "a.json").read_bytes()


def test_the_settings_and_a_fingerprint_are_stored():
    def settings(result):
        return json.loads(result.render("json"))["settings"]

    found = settings(fi.compare("p", DATA, y="y", weights="w", cutoff=0.3).bootstrap(5, seed=7))
    assert (found["cutoff"], found["weights"], found["seed"]) == ({"p": 0.3}, "w", 7)
    prints = [
        settings(fi.compare(model, data, y="y"))["fingerprint"]
        for model, data in [("p", DATA), ("rough", DATA), ("p", DATA[1:])]
    ]
    assert prints[0] == prints[1] != prints[2]


def test_what_needs_the_rows_says_so():
    loaded = pickle.loads(pickle.dumps(RESULTS["fits"]()))
    for call in (loaded.bootstrap, loaded.plot, lambda: loaded.terms):
        with pytest.raises(fi.FitIndexError, match="needs the rows"):
            call()
    assert len(loaded.coefficients) == 11 and "<table>" in loaded.render("html")


def assert_holds(frame, records):
    """A frame has these records' values. JSON writes what is missing as null."""
    expected = pd.DataFrame(records).map(lambda value: math.inf if value == "Infinity" else value)
    found, expected = (
        own.astype(object).where(own.notna() & (own != ""), None).to_dict("records")
        for own in (frame[expected.columns], expected)
    )
    assert found == expected


@pytest.mark.slow
@pytest.mark.parametrize("path", SECOND, ids=lambda p: p.stem)
def test_the_json_of_the_second_release_opens_whole(path, tmp_path):
    old, loaded = json.loads(path.read_text()), fi.load(path)
    parts = ["matrix", *["pairs"] * ("pairs" in old), *old["layout"]["tables"]]
    text = loaded.render(show=parts)
    assert flat(old["verdict"]) in flat(text) and "sex: male vs female" in text
    assert "failed" not in text
    loaded.save(tmp_path / "again.json")
    for own in (loaded, fi.load(tmp_path / "again.json")):
        for name in ("verdict", "best", "about", "versions"):
            assert getattr(own, name) == old[name]
        for part in parts:
            assert_holds(own.table(part), old[part])
        assert all(flat(note) in flat(own) for note in old["notes"])
        assert own.render(show=parts) == text and "without a record of its methods" in own.methods


@pytest.mark.parametrize("path", THIRD, ids=lambda p: p.stem)
def test_the_json_of_the_third_release_opens_whole(path, tmp_path):
    old, loaded = json.loads(path.read_text()), fi.load(path)
    loaded.save(tmp_path / "again.json")
    for own in (loaded, fi.load(tmp_path / "again.json")):
        for name in ("verdict", "best", "about", "versions"):
            assert getattr(own, name) == old[name]
        for part in ["matrix", *["pairs"] * ("pairs" in old), *old["layout"]["tables"]]:
            assert_holds(own.table(part), old[part])
        assert all(flat(note) in flat(own) for note in old["notes"])


def everything(path):
    loaded = fi.load(path)
    tables = [key for key in ("matrix", "pairs") if key in json.loads(path.read_text())]
    return loaded.render(show=[*tables, "details"])


@pytest.mark.parametrize("path", FIRST + SECOND + THIRD, ids=lambda p: p.stem)
def test_records_are_read_by_their_keys(path, tmp_path):
    stored = json.loads(path.read_text())
    for key in stored.keys() & {"matrix", "pairs", "details"}:
        random.Random(0).shuffle(stored[key])
    (tmp_path / "a.json").write_text(json.dumps(stored))
    if path not in FIRST:
        assert everything(tmp_path / "a.json") == everything(path)
    else:  # The first format does not hold the order of its indices.
        first, second = fi.load(path), fi.load(tmp_path / "a.json")
        assert first.about == second.about
        for row in stored.get("matrix", ()):
            place = row["index"], row["model"], *[row.get("group")] * ("group" in row)
            assert repr(first[place]) == repr(second[place])
            if first[place].table is not None:
                pd.testing.assert_frame_equal(
                    first[place].table, second[place].table, check_like=True
                )


def test_pairs_of_plugins_that_are_not_installed(tmp_path):
    def reordered(*keys):
        plugins = [
            fi.pairwise_test(key=key, label=key.upper())(lambda pair, *, at=at: at + 1.0)
            for at, key in enumerate(keys)
        ]
        result = fi.compare(["y ~ x", "y ~ z", "y ~ g"], DATA, plugins=plugins)
        assert str(pickle.loads(pickle.dumps(result))) == str(result)
        stored = json.loads(result.render("json"))
        (tmp_path / "a.json").write_text(json.dumps(stored | {"pairs": stored["pairs"][::-1]}))
        return fi.load(tmp_path / "a.json").render(show="pairs"), result.render(show="pairs")

    loaded, live = reordered("one", "two")
    assert sorted(loaded.splitlines()) == sorted(live.splitlines()) and "TWO" in live


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["verdict"], 7, "verdict holds the wrong kind"),
        (["best"], ["nobody"], "a model that it does not hold"),
        (["matrix", 0, "status"], "fine", "status"),
        (["matrix", 0, "value"], "many", "damaged"),
        (["matrix", 0, "model"], "class", "twice"),
        (["folds", 0, "auc"], [1], r"folds\[0\].auc"),
        (["layout", "cells", 0, 1], {"a": [1], "b": [1, 2]}, "damaged"),
        (["layout", "context", "terms", "parts", "sex"], 1, "terms.parts.sex"),
    ],
)
def test_damage_is_found_on_opening(place, value, message, tmp_path):
    stored = json.loads(SECOND[-1].read_text())
    reduce(getitem, place[:-1], stored)[place[-1]] = value
    (tmp_path / "a.json").write_text(json.dumps(stored))
    with pytest.raises(fi.InputError, match=message):
        fi.load(tmp_path / "a.json")


@pytest.mark.parametrize("path", FIRST, ids=lambda p: p.stem)
def test_the_json_of_the_first_release_opens_whole(path, tmp_path):
    old, loaded = json.loads(path.read_text()), fi.load(path)
    loaded.save(
        tmp_path / "again.json",
        show=[key for key in old if key not in ("about", "notes", "versions")],
    )
    again = json.loads((tmp_path / "again.json").read_text())
    for key, rows in old.items():
        if key not in ("about", "notes", "versions"):
            assert [{name: row[name] for name in rows[0]} for row in again[key]] == rows
    assert loaded.versions == old["versions"] and "%." not in str(loaded)
    lines, whole = old["about"] + old["notes"], flat(loaded.render(show="all"))
    assert all(flat(line) in whole for line in lines)
    # The short report leaves out only the formulas.
    assert all(flat(line) in flat(loaded) for line in lines if " ~ " not in line)
    assert str(fi.load(tmp_path / "again.json")) == str(loaded)


@pytest.mark.parametrize(
    ("content", "message"),
    [("[1]", "not a JSON report"), ("{", "damaged"), ('{"format_version": 99}', "newer fitindex")],
)
def test_other_files_are_refused(content, message, tmp_path):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(fi.FitIndexError, match=message):
        fi.load(tmp_path / "a.json")


def test_a_binary_file_is_refused_in_plain_words(command, tmp_path):
    (tmp_path / "a.sav").write_bytes(b"$FL2\xf0\x3f")
    done = command("show", "a.sav")
    assert done.code == 2 and "it is not text" in done.err


def test_endless_nesting_is_refused(command, tmp_path):
    (tmp_path / "a.json").write_text("[" * 100_000)
    done = command("show", "a.json")
    assert done.code == 2 and "damaged" in done.err


def test_redirected_output_is_utf8(tmp_path, monkeypatch):
    fi.compare({"東京": "p"}, DATA, y="y", indices="auc").save(tmp_path / "a.json")
    written = io.BytesIO()
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written, "cp1252"))
    monkeypatch.setattr(sys, "argv", ["fitindex", "show", str(tmp_path / "a.json")])
    with pytest.raises(SystemExit):
        main()
    assert "東京".encode() in written.getvalue()


def test_the_show_command(command):
    result = RESULTS["fits"]()
    result.save("a.json")
    with Spelling(cli).in_advice():
        expected = str(result)
    assert command("show", "a.json").out.strip() == expected and "--show all" in expected
    assert "Odds ratio" in command("show", "a.json", "--show", "coefficients").out
    assert "never overwritten" in command("show", "a.json", "-o", "a.json").err
