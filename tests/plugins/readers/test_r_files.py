"""R's own files. The expected values are those that tests/data/r/make.R typed."""

from pathlib import Path

import pandas as pd
import pytest

import fitindex as fi

FILES = Path(__file__).parents[2] / "data" / "r"


def cells(column):
    return [None if pd.isna(cell) else cell for cell in column]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("id", [1, 2, 3, 4]),
        ("count", [3, None, 0, -2]),
        ("dose", [0.5, None, None, 2]),
        ("smoker", [True, None, False, True]),
        ("died", [True, False, False, True]),
        ("town", ["Z\u00fcrich", None, "NA", "Malm\u00f6"]),
        ("race", ["white", "other", None, "black"]),
        ("asked", ["b", "<NA>", "a", "a"]),
        ("sorted", ["y", "y", "x", "x"]),
        ("code", ["1", "2", "3", "4"]),
        ("stay", [1, 2, None, 4]),
        ("z", [-1, -1, 1, 1]),
    ],
)
def test_values_and_gaps(name, expected):
    assert cells(fi.read(FILES / "visits.rds")[name]) == expected


def test_factors_keep_their_levels_and_order():
    data = fi.read(FILES / "visits.rds")
    assert list(data.race.cat.categories) == ["white", "black", "other", "unused"]
    assert list(data.grade.cat.categories) == ["low", "mid", "high"]
    assert data.grade.cat.ordered and not data.race.cat.ordered


def test_dates_and_times():
    data = fi.read(FILES / "visits.rds")
    days = cells(data.seen.dt.strftime("%Y-%m-%d"))
    assert days == ["2020-02-29", None, "1969-12-31", "9999-12-31"]
    assert data["at"][0].isoformat() == "2021-07-01T12:30:00.500000-04:00"
    assert data["at"].isna().tolist() == [False, True, False, True]


def test_what_is_left_out_or_changed_has_a_note():
    notes = fi.read(FILES / "visits.rds").attrs["fitindex_notes"]
    assert "'pair', 'items'" in notes[""] and "weeks" in notes["stay"]
    with pytest.raises(fi.InputError, match="left out: 'pair'"):
        fi.read(FILES / "visits.rds", columns=["pair"])


def test_a_tibble_with_havens_labels():
    data = fi.read(FILES / "survey.rds")
    assert cells(data.region) == ["South", "North", "East", None]
    assert list(data.region.cat.categories) == ["North", "South", "East"]
    assert cells(data.agrees) == ["Yes", "No", None, None]
    assert cells(data.serial) == [9007199254740993, 1, None, -5]
    labels = data.attrs["fitindex_variable_labels"]
    assert labels == {"region": "Region of birth", "age": "Age in years"}


def test_columns_and_missing_values_that_the_caller_names():
    data = fi.read(FILES / "visits.rds", columns=["count", "race"], missing=["-2", "other"])
    assert cells(data["count"]) == [3, None, 0, None] and len(data.columns) == 2
    assert cells(data.race) == ["white", None, None, "black"]
    assert fi.read(FILES / "visits.rds", missing=["-2"]).seen.count() == 3


def test_a_function_a_glm_and_an_environment_are_passed_over():
    assert fi.read(FILES / "one.RData").to_dict("list") == {"y": [0, 1, 0, 1], "x": [1, 2, 3, 4]}


def test_one_of_several_data_frames_is_named():
    assert list(fi.read(FILES / "two.rda", sheet="small")) == ["y", "x"]


def test_the_encoding_of_an_old_file():
    assert list(fi.read(FILES / "old.rds", encoding="cp1252").town) == ["Malm\u00f6"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("two.rda", {}, "data frames 'small', 'survey'. Name one, with sheet="),
        ("two.rda", {"sheet": "smal"}, "Did you mean 'small'"),
        ("none.rda", {}, "holds no data frame"),
        ("visits.rds", {"sheet": "visits"}, "Leave out sheet="),
        ("old.rds", {}, "Name its encoding"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(fi.InputError, match=message):
        fi.read(FILES / name, **options)


@pytest.mark.parametrize("length", [0, 5, 300])
def test_a_file_that_was_cut_short(tmp_path, length):
    (tmp_path / "a.rds").write_bytes((FILES / "visits.rds").read_bytes()[:length])
    with pytest.raises(fi.InputError, match="The file is damaged"):
        fi.read(tmp_path / "a.rds")
