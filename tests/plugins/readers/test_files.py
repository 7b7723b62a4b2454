"""The Titanic data, saved in each format and in each ordinary way, gives one matrix."""

import gzip

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import fitindex as fi
from support import assert_same, flat

MODELS = ["survived ~ fare + age + sex + embarked", "survived ~ C(pclass) + sibsp"]
DATA = fi.titanic()
EXPECTED = fi.compare(MODELS, DATA)
MIXED_CASE = DATA.assign(
    survived=np.where(
        DATA["survived"], np.resize(["Yes", "yes", "YES"], 1309), np.resize(["No", "no "], 1309)
    ),
    sex=DATA["sex"].where(DATA.index % 3 > 0, DATA["sex"].str.title()),
    embarked=DATA["embarked"].replace("C", "Cherbourg é"),
)


def text(data=DATA, encoding="utf-8", before="", change=lambda csv: csv, **options):
    return lambda path: path.write_bytes(
        (before + change(data.to_csv(**{"index": False, **options}))).encode(encoding)
    )


def titled_workbook(path):
    with pd.ExcelWriter(path) as book:
        MIXED_CASE.to_excel(
            book, sheet_name="Data", startrow=3, startcol=1, index=False, na_rep="n/a"
        )
        book.sheets["Data"].write(0, 1, "Passengers")
        book.book.add_worksheet("About").write(0, 0, "From the inquiry")


SAVED = {
    "plain.csv": text(),
    "tabs.tsv": text(sep="\t"),
    "pipes.txt": text(sep="|"),
    "zipped.csv.gz": lambda path: path.write_bytes(
        gzip.compress(DATA.to_csv(index=False).encode())
    ),
    "european.csv": text(sep=";", decimal=","),
    "semicolons.csv": text(sep=";"),
    "quoted commas.csv": text(decimal=","),
    "thousands.csv": text(DATA.assign(fare=(DATA["fare"] * 1e4).map("{:,.1f}".format, "ignore"))),
    "european thousands.csv": text(
        DATA.assign(
            fare=(DATA["fare"] * 1e4).map(lambda v: f"{v:_.0f}".replace("_", "."), "ignore")
        ),
        sep=";",
        decimal=",",
    ),
    "bom.csv": text(MIXED_CASE, "utf-8-sig", lineterminator="\r\n"),
    "utf-16.txt": text(MIXED_CASE, "utf-16", sep="\t"),
    "windows.csv": text(MIXED_CASE, "cp1252"),
    "old mac.csv": text(lineterminator="\r"),
    "title.csv": text(before="Passengers, 1912\n\n"),
    "padded title.csv": text(before="Passengers,,,,,,,,\n,,,,,,,,\n"),
    "separator line.csv": text(before="sep=;\n", sep=";"),
    "empty rows.csv": text(
        change=lambda csv: csv.replace("\n1,2,", "\n\n,,,,,,,,\n1,2,") + ",,,,,,,,\n\n"
    ),
    "spaces.csv": text(change=lambda csv: csv.replace(",", " , ")),
    "trailing separators.csv": text(change=lambda csv: csv.replace("\n", ",\n")),
    "row labels.csv": text(index=True),
    "r.csv": text(na_rep="NA", quoting=2),
    "dots.csv": text(na_rep="."),
    "n-a.csv": text(na_rep="n/a"),
    "plain.xlsx": lambda path: DATA.to_excel(path, index=False),
    "titled.xlsx": titled_workbook,
    "data.parquet": DATA.to_parquet,
    "data.sav": lambda path: pyreadstat.write_sav(DATA.fillna({"embarked": ""}), path),
    "data.dta": lambda path: DATA.fillna({"embarked": ""}).to_stata(path, write_index=False),
    "data.xpt": lambda path: pyreadstat.write_xport(DATA.fillna({"embarked": ""}), path),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SAVED)
def test_one_matrix(tmp_path, name):
    SAVED[name](tmp_path / name)
    data = fi.read(tmp_path / name)
    assert len(data) == 1309
    assert_same(fi.compare(MODELS, data), EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accents_survive(tmp_path, encoding):
    (path := tmp_path / "a.csv").write_bytes("größe,ville\n1,Besançon\n2,Zürich\n".encode(encoding))
    assert fi.read(path).to_dict("list") == {"größe": [1, 2], "ville": ["Besançon", "Zürich"]}


def read(tmp_path, content, **options):
    (tmp_path / "a.csv").write_text(content)
    return fi.read(tmp_path / "a.csv", **options)


def test_none_is_a_level_and_missing_tokens_are_listed(tmp_path):
    data = read(tmp_path, "y,arm,dose\n0,None,1\n1,Drug,n/a\n1,None,-99\n0,Drug,.\n", missing="-99")
    assert list(data["arm"]) == ["None", "Drug"] * 2 and data["dose"].count() == 1
    assert "read as missing" not in flat(fi.compare("y ~ arm", data))
    assert "'n/a', '-99', '.' was read as missing" in flat(fi.compare("dose", data, y="y"))


def test_genotypes_keep_their_case(tmp_path):
    assert read(tmp_path, "y,g\n0,AA\n1,Aa\n0,aa\n")["g"].nunique() == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("y,x\n", "no rows"),
        ("1,2\n3,4\n", "no header"),
        ("y,x\n1,2\n0,3,5\n1,4\n", "Line 3 has 3 cells"),
        ("y,x,z\n1,2,3\n0,3\n1,4,5\n", "Line 3 has 2 cells"),
        ('y,x\n1,"1,234"\n0,950\n', "1,234 could have a decimal mark"),
        ("y;x\n1;1.234\n0;950\n", "1.234 could have a decimal mark"),
        ("y\tx\n1\t86.283\n0\t950\n", "86.283 could have a decimal mark"),
    ],
)
def test_ambiguity_is_named(tmp_path, content, message):
    with pytest.raises(fi.FitIndexError, match=message):
        read(tmp_path, content)


def test_quoted_decimal_commas_make_a_point_a_thousands_separator(tmp_path):
    assert list(read(tmp_path, 'x,z\n"0,5",1.234\n"1,5",950\n')["z"]) == [1234, 950]


def test_an_option_settles_it(tmp_path):
    assert [read(tmp_path, "y;x\n1;1.234\n0;950\n", decimal=mark)["x"][0] for mark in ".,"] == [
        1.234,
        1234,
    ]


def test_a_stray_word_never_makes_numbers_categories(tmp_path):
    data = read(tmp_path, DATA.to_csv(index=False).replace(",211.3375,", ",ask,", 1))
    with pytest.raises(fi.FitIndexError, match="'fare' looks numeric.*'ask'"):
        fi.compare(MODELS, data)


def test_spss_missing_codes_and_labels(tmp_path):
    coded = DATA.assign(age=DATA["age"].fillna(-9), embarked=DATA["embarked"].fillna(""))
    labels = {
        "pclass": {1: "upper", 2: "middle", 3: "lower"},
        "survived": {0: "lost", 1: "saved"},
        "age": {-9: "unknown"},
    }
    pyreadstat.write_sav(
        coded, tmp_path / "a.sav", variable_value_labels=labels, missing_ranges={"age": [-9]}
    )
    data = fi.read(tmp_path / "a.sav")
    assert list(data["pclass"].cat.categories) == ["upper", "middle", "lower"] and set(
        data["survived"]
    ) == {0, 1}
    result = fi.compare([MODELS[0], "survived ~ pclass + sibsp"], data)
    assert_same(result, EXPECTED)
    assert "missing code -9 is in 263 rows" in flat(result) and "blank text in 2 rows" in flat(
        result
    )


def test_stata_missing_codes_and_labels(tmp_path):
    data = pd.DataFrame({"race": [3, 1, 2, 1], "age": [30.0, "a", 41.0, 52.0]})
    labels = {"race": {1: "white", 2: "black", 3: "other"}}
    pyreadstat.write_dta(
        data, tmp_path / "a.dta", variable_value_labels=labels, missing_user_values={"age": ["a"]}
    )
    found = fi.read(tmp_path / "a.dta")
    assert list(found["race"].cat.codes) == [2, 0, 1, 0] and list(found["age"].isna()) == [
        False,
        True,
        False,
        False,
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["plain.csv", "plain.xlsx", "data.parquet", "data.sav"])
def test_only_the_columns_asked_for(tmp_path, name):
    SAVED[name](tmp_path / name)
    assert list(fi.read(tmp_path / name, columns=["sex", "age"])) == ["sex", "age"]
    with pytest.raises(fi.FitIndexError, match="Did you mean 'fare'"):
        fi.read(tmp_path / name, columns=["fares"])


def test_several_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, rows in [("2024", 5), ("2025", 9)]:
            DATA.head(rows).to_excel(book, sheet_name=name, index=False)
    with pytest.raises(fi.FitIndexError, match="sheets '2024', '2025'"):
        fi.read(tmp_path / "a.xlsx")
    assert len(fi.read(tmp_path / "a.xlsx", sheet="2025")) == 9


@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.parquet", "a.sav", "a.dta", "a.sas7bdat", "a.csv.gz", "a.csv"]
)
def test_a_damaged_file(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(range(256)) * 9)
    with pytest.raises(fi.FitIndexError, match=f"Cannot read .*{name}"):
        fi.read(tmp_path / name)


def test_a_cell_merged_down_a_column_fills_its_rows(tmp_path):
    data = pd.DataFrame({"site": list("aabb"), "bed": [1, 2, 1, 2], "y": [0, 1, 1, 0]})
    data.set_index(["site", "bed"]).to_excel(tmp_path / "a.xlsx", merge_cells=True, startrow=2)
    assert fi.read(tmp_path / "a.xlsx").to_dict("list") == data.to_dict("list")


@pytest.mark.parametrize(
    "footer",
    [
        [["Total", 9, 30]],
        [[], ["Source: the clinic"]],
        [["Total", 9, 30], [], ["Max", 5, 10], ["See page 2"], []],
    ],
)
def test_a_footer_is_passed_over_with_a_note(tmp_path, footer):
    rows = [["site", "dead", "n"], *([f"s{at}", at % 3, 10] for at in range(11)), ["Max", 1, 10]]
    pd.DataFrame([[*row, None, None, None][:3] for row in rows + footer]).to_excel(
        tmp_path / "a.xlsx", header=False, index=False
    )
    (tmp_path / "a.csv").write_text("\n".join(",".join(map(str, row)) for row in rows + footer))
    for name in ("a.xlsx", "a.csv"):
        data = fi.read(tmp_path / name)
        assert data.to_numpy().tolist() == rows[1:]
        assert (
            "Rows below the table were skipped" in fi.compare("dead ~ 1", data, trials="n").notes[0]
        )


def test_last_rows_that_are_data_stay(tmp_path):
    assert len(read(tmp_path, "kind,y,x\nTotal,1,2\nPart,0,3\nPart,0,4\nTotal,1,5\n")) == 4
    assert len(read(tmp_path, "name,y,x\na,1,2\nb,0,3\nc,0,4\n\nd,1,5\ne,,\n")) == 5


def test_the_event_may_be_a_label_or_a_code(tmp_path):
    data = pd.DataFrame({"a": [0, 1, 1, 1], "b": [1, 2, 2, 9], "p": [0.2, 0.4, 0.6, 0.8]})
    labels = {"a": {0: "Yes", 1: "No"}, "b": {1: "Alive", 2: "Dead", 9: "Unknown"}}
    pyreadstat.write_sav(data, tmp_path / "a.sav", variable_value_labels=labels)
    for missing in ("9", "Unknown"):
        found = fi.read(tmp_path / "a.sav", missing=missing)
        by_label = fi.compare("p", found, y="a", event="Yes")
        assert by_label.about[0] == "Outcome: a = 0 (Yes) (1 event in 4 test rows)."
        by_code = fi.compare("p", found, y="b", event=2)
        assert by_code.about[0].startswith("Outcome: b = Dead (2 events in 3 test rows;")
    with pytest.raises(fi.FitIndexError, match="codes 'Yes' as 0"):
        fi.compare("p", found, y="a")


def test_dates_in_a_workbook_are_not_levels(tmp_path):
    DATA.assign(day=pd.Timestamp("2020") + pd.to_timedelta(DATA["sibsp"], "D")).to_excel(
        tmp_path / "a.xlsx"
    )
    with pytest.raises(fi.FitIndexError, match="holds dates"):
        fi.compare("survived ~ day", fi.read(tmp_path / "a.xlsx"))
