"""Parquet folders, workbooks, and SPSS and Stata files."""

import re
import struct
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import statsmodels.formula.api as smf
import xlsxwriter
from statsmodels.miscmodels.ordinal_model import OrderedModel

import fitindex as fi
from fitindex.data.table import DataTable
from fitindex.partitioned import opening
from support import ROOT, flat, simulated


def cell(key, model, data, **arguments):
    return fi.compare({"m": model}, data, **arguments)[key, "m"]


@pytest.fixture(params=["memory", "dask"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(opening, "available_memory", lambda: 10**9 * (request.param == "memory"))
    return request.param


def test_every_file_of_a_folder_in_the_widest_type(command, tmp_path, either_way):
    (folder := tmp_path / "parts" / "year=2025").mkdir(parents=True)
    parts = [simulated(300, seed)[["y", "p"]].assign(w=1 + 300 * seed) for seed in range(3)]
    parts[0] = parts[0].astype({"p": "float32", "w": "int8"})
    for name, part in zip(["a.parquet", "b.PARQUET", "c_0"], parts, strict=True):
        part.to_parquet(folder / name, row_group_size=100)
    for name in ("_SUCCESS", "README.txt", ".a.crc"):
        (folder / name).write_text("not data")
    whole = pd.concat(parts)
    ran = command("compare", "parts", "p", "--y", "y", "--weights", "w", "--format", "json")
    brier = np.average((whole["p"] - whole["y"]) ** 2, weights=whole["w"])
    assert "900 test rows" in ran.out and repr(float(brier))[:14] in ran.out
    assert set(fi.read(folder.parent)["year"]) == {2025}


def test_the_command_chooses_dask_by_size(tmp_path, either_way):
    simulated(100).to_parquet(tmp_path / "a.parquet")
    assert opening.outgrows_memory(str(tmp_path / "a.parquet"), bool) == (either_way == "dask")


def test_files_that_do_not_belong_together(tmp_path):
    pd.DataFrame({"y": [1], "g": pd.Categorical(["a"]), "id": [1]}).to_parquet(tmp_path / "a")
    pd.DataFrame({"y": [0], "g": ["b"], "id": ["x"], "new": [2]}).to_parquet(tmp_path / "b")
    data = fi.read(tmp_path, columns=["g", "new"])
    assert list(data["g"]) == ["a", "b"] and list(data["new"].isna()) == [True, False]
    with pytest.raises(fi.InputError, match="disagree on the type of column 'id'"):
        fi.read(tmp_path)
    (tmp_path / "c.csv").write_text("y\n1\n")
    with pytest.raises(fi.InputError, match="c.csv is not Parquet"):
        fi.read(tmp_path)


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "a Delta"),
        ("metadata/00001-5f2a.metadata.json", "an Iceberg"),
        (".hoodie/hoodie.properties", "a Hudi"),
    ],
)
def test_tables_that_keep_deleted_rows(command, tmp_path, either_way, log, kind):
    (table := tmp_path / "lake/t").joinpath(log).parent.mkdir(parents=True)
    (table / log).write_text("{}")
    (table / "data").mkdir()
    simulated(50).to_parquet(table / "data/a.parquet")
    for folder in (table, table.parent, table / "data"):
        with pytest.raises(fi.InputError, match=f"t is {kind} table"):
            fi.read(folder)
        ran = command("compare", folder, "p", "--y", "y")
        assert ran.code == 2 and f"{kind} table" in flat(ran.err)
    assert len(fi.read(table / "data/a.parquet")) == 50


@pytest.mark.parametrize("writer", ["polars", "pyarrow"])
@pytest.mark.parametrize(
    "keys", [[2025, 2026, None], ["07", "7", "8"], ["a/b c", "é=%", None], [2**40, -1, 0]]
)
def test_partition_keys_keep_their_values(tmp_path, writer, keys):
    table = pa.table({"row": range(6), "key": keys * 2})
    if writer == "polars":
        pl.from_arrow(table).write_parquet(tmp_path / "t", partition_by=["key"])
    else:
        pq.write_to_dataset(table, tmp_path / "t", ["key"])
    lazy = opening.read_partitioned(str(tmp_path / "t"), bool).compute(scheduler="sync")
    for data in (fi.read(tmp_path / "t"), lazy):
        assert [None if pd.isna(key) else key for key in data.sort_values("row")["key"]] == keys * 2


@pytest.mark.parametrize(
    ("orders", "merged"),
    [(["ca", "cba"], "cba"), (["ba", "cb"], "cba"), (["cb", "ca"], None), (["cba", "abc"], None)],
)
def test_ordered_categories_that_differ_between_files(tmp_path, orders, merged):
    for at, order in enumerate(map(list, orders)):
        grades = pd.Categorical(order * 20, order, ordered=True)
        pd.DataFrame({"g": grades}).to_parquet(tmp_path / str(at))
    data = fi.read(tmp_path)
    assert "".join(data["g"]) == orders[0] * 20 + orders[1] * 20
    if merged:
        assert data["g"].cat.ordered and "".join(data["g"].cat.categories) == merged
        return
    assert "do not settle one order" in DataTable(data).notes["g"]
    with pytest.raises(fi.InputError, match="needs the order"):
        fi.compare(fi.Formula("g ~ 1", family="ordinal"), data)


def both_ways(path):
    """The table in memory, and through Dask."""
    return fi.read(path), opening.read_partitioned(str(path), bool).compute(scheduler="sync")


@pytest.mark.parametrize("ordered", [True, False])
def test_parquet_without_a_dictionary_has_no_order(tmp_path, ordered):
    values = ["mid", "high", "low"] * 10
    grades = pd.Categorical(values, ["low", "mid", "high"], ordered=ordered)
    pd.DataFrame({"g": grades}).to_parquet(file := tmp_path / "a.parquet", use_dictionary=False)
    for data in both_ways(file):
        assert list(data["g"]) == values and not data["g"].cat.ordered
        assert list(data["g"].cat.categories) == sorted(set(values))
    assert ("without a dictionary" in DataTable(fi.read(file)).notes.get("g", "")) == ordered
    with pytest.raises(fi.InputError, match="needs the order"):
        fi.compare(fi.Formula("g ~ 1", family="ordinal"), file)


def test_one_file_with_a_dictionary_gives_the_order(tmp_path):
    grades = pd.Categorical(["mid", "high", "low"], ["low", "mid", "high"], ordered=True)
    for name, use_dictionary in [("a", False), ("b", True)]:
        pd.DataFrame({"g": grades}).to_parquet(tmp_path / name, use_dictionary=use_dictionary)
    assert fi.read(tmp_path)["g"].dtype == grades.dtype


def test_a_named_range_index_is_a_column(tmp_path):
    indexes = [pd.RangeIndex(1, 6), pd.RangeIndex(30, 15, -3), pd.Index([7, 9, 8, 40, 41])]
    for at, index in enumerate(indexes):
        table = pd.DataFrame({"twice": 2 * index.to_numpy()}, index.rename("id"))
        table.to_parquet(tmp_path / f"{at}.parquet", row_group_size=2)
    for data in both_ways(tmp_path):
        assert list(data["id"]) == [value for index in indexes for value in index]
        assert list(data["twice"]) == list(2 * data["id"])
    assert list(fi.read(tmp_path / "1.parquet", columns=["id"])["id"]) == [30, 27, 24, 21, 18]


def test_a_range_index_of_split_rows_is_never_made_up(tmp_path):
    table = pd.DataFrame({"row": range(6), "g": ["a", "b"] * 3}, pd.RangeIndex(6, name="id"))
    table.to_parquet(tmp_path / "range", partition_cols=["g"])
    table.to_parquet(tmp_path / "stored", partition_cols=["g"], index=True)
    assert "id" not in fi.read(tmp_path / "range")
    assert list(fi.read(tmp_path / "stored")["id"]) == [0, 2, 4, 1, 3, 5]


@pytest.mark.parametrize("missing", [[-99.9], ["-99.90"], ["x=-99.9"], {"x": [-99.9]}])
@pytest.mark.parametrize("kind", ["float32", "stata", "widened", "decimal"])
def test_a_fractional_missing_code(tmp_path, kind, missing):
    table = pd.DataFrame({"x": np.array([0.7, -99.9, -99.8], "float32")})
    file = tmp_path / ("a.dta" if kind == "stata" else "a.parquet")
    if kind == "stata":
        table.to_stata(file, write_index=False)
    elif kind == "decimal":
        pd.DataFrame({"x": map(Decimal, ["0.70", "-99.90", "-99.80"])}).to_parquet(file)
    else:
        table.astype("float64" if kind == "widened" else "float32").to_parquet(file)
    data = fi.read(file, missing=missing)
    assert list(data["x"].isna()) == [False, True, False]
    assert "-99.9 " in DataTable(data).notes["x"]


def test_a_long_code_does_not_match_its_neighbour(tmp_path):
    pd.DataFrame({"x": [99_999_999.0, 1e8]}).to_parquet(file := tmp_path / "a.parquet")
    assert list(fi.read(file, missing=[99_999_999])["x"].isna()) == [True, False]


def test_parquet_columns_keep_their_values(tmp_path):
    columns = {"a.b": [1, 2, None], "id": [2**60, 2**60 + 1, None], "list": [[1], [2, 3], []]}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=2)
    data = fi.read(tmp_path / "a.parquet")
    assert list(data["a.b"].dropna()) == [1, 2] and list(data["id"]) == columns["id"]
    assert list(map(list, data["list"])) == columns["list"]


@pytest.mark.slow
def test_parquet_that_unpacks_hugely(tmp_path):
    codes = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["a" * 100_000])
    pq.write_table(pa.table({"a": codes}), tmp_path / "text.parquet", store_schema=False)
    zeros = pa.table({str(at): np.zeros(10**6, np.int8) for at in range(60)})
    pq.write_table(zeros, tmp_path / "zeros.parquet")
    for name in ("text", "zeros"):
        with pytest.raises(fi.InputError, match="MB of memory"):
            fi.read(tmp_path / f"{name}.parquet")


def workbook(path, change):
    with xlsxwriter.Workbook(path) as book:
        data, lists = book.add_worksheet("data"), book.add_worksheet("lists")
        for at, row in enumerate([("y", "x", "g"), *simulated(60)[["y", "x", "g"]].to_numpy()]):
            data.write_row(at, 0, row)
            lists.write_row(at, 0, row)
        lists.hide()
        change(book, data, lists)
    return path


@pytest.mark.parametrize("name", ["merged.xls", "merged.ods"])
def test_other_workbooks_and_their_merged_cells(tmp_path, name):
    (path := tmp_path / name).write_bytes((ROOT / "tests" / "data" / name).read_bytes())
    if path.suffix == ".xls":  # Excel keeps the theme as a zip inside the file.
        with zipfile.ZipFile(path, "a") as theme:
            theme.writestr("theme/theme/theme1.xml", "<theme/>")
        path.write_bytes(path.read_bytes().ljust(8192, b"\0"))
    assert fi.read(path).to_dict("list") == {
        "y": [0, 1, 1, 0, 1],
        "x": [1.5, 2.5, 3.5, 4.5, 5.5],
        "site": ["north"] * 3 + ["south"] * 2,
    }


def test_text_with_the_ending_of_a_workbook(tmp_path):
    (tmp_path / "a.xls").write_text("y\tx\n1\t2\n")
    with pytest.raises(fi.InputError, match="is not a valid .xls workbook"):
        fi.read(tmp_path / "a.xls")


def test_hidden_sheets_and_error_cells(tmp_path):
    def change(book, data, lists):
        data.write_formula(3, 1, "=1/0", None, "#DIV/0!")
        data.write_formula(4, 2, "=A0", None, "#REF!")

    path = workbook(tmp_path / "a.xlsx", change)
    result = fi.compare({"m": "y ~ x + g"}, fi.read(path))
    assert result["n", "m"].value == 58
    assert "'#DIV/0!' in 1 row" in flat(result) and "'#REF!' in 1 row" in flat(result)
    assert fi.read(path, sheet="lists")["x"].count() == 60


@pytest.mark.slow
def test_a_far_cell_is_refused_only_if_it_would_be_loaded(tmp_path):
    def harmless(book, data, lists):
        data.write_blank(1048575, 90, None, book.add_format({"bold": True}))
        lists.write(1048575, 90, "note")

    path = workbook(tmp_path / "a.xlsx", harmless)
    assert len(fi.read(path)) == 60
    with pytest.raises(fi.InputError, match="'lists' reach row 1,048,576 and column 91"):
        fi.read(path, sheet="lists")


def test_one_long_text_in_many_cells(tmp_path):
    def change(book, data, lists):
        data.write_column(0, 3, ["a" * 32_000] * 10_000)

    with pytest.raises(fi.InputError, match="MB of memory"):
        fi.read(workbook(tmp_path / "a.xlsx", change))


def open_document(path, gap):
    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    def word(text):
        return f'<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>'  # noqa: E501

    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    across = f'<table:table-cell table:number-columns-repeated="{gap}"/>'
    down = f'<table:table-row table:number-rows-repeated="{1000 * gap}">{across}</table:table-row>'
    rows = row(word("y"), word("x")) + row(word(1), word(2)) + down
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><table:table table:name="a">{rows}'
            f"{row(across, word('note')) * (gap > 500)}</table:table></office:document-content>",
        )
    return path


def test_far_cells_in_other_kinds_of_workbook(tmp_path):
    assert fi.read(open_document(tmp_path / "a.ods", 500)).to_dict("list") == {"y": [1], "x": [2]}
    with pytest.raises(fi.InputError, match="row 1,000,003 and column 1,001"):
        fi.read(open_document(tmp_path / "a.ods", 1000))
    with zipfile.ZipFile(tmp_path / "a.xlsb", "w") as archive:
        archive.writestr("xl/workbook.bin", b"")
        records = struct.pack("<2Bi2B2id", 0, 4, 1048575, 5, 16, 90, 0, 1.0)
        archive.writestr("xl/worksheets/sheet1.bin", b"\x91\x01\x00" + records)
    with pytest.raises(fi.InputError, match="row 1,048,576 and column 91"):
        fi.read(tmp_path / "a.xlsb")


def test_stata_labels_survive_a_missing_value(tmp_path):
    region = pd.Categorical(["north"] * 40 + ["south"] * 40 + ["west"] * 40 + [None])
    y = [1] * 8 + [0] * 32 + [1] * 32 + [0] * 8 + [1] * 8 + [0] * 33
    pd.DataFrame({"y": y, "region": region}).to_stata(
        tmp_path / "a.dta", write_index=False, variable_labels={"region": "Where they live"}
    )
    data = fi.read(tmp_path / "a.dta")
    found = cell("lr", "y ~ region", data)
    assert (found.value, found.df) == pytest.approx((41.4262, 2), abs=1e-3)
    assert DataTable(data).variable_labels == {"region": "Where they live"}


@pytest.fixture
def labelled(tmp_path):
    data = simulated(300).assign(
        smoke=lambda d: np.digitize(d["z"], [-0.5, 0.5]) + 1.0, male=lambda d: (d["g"] == "a") * 1.0
    )
    labels = {"smoke": {1: "never", 2: "some", 3: "some"}, "male": {0: "no", 1: "yes"}}
    pyreadstat.write_sav(data, tmp_path / "a.sav", variable_value_labels=labels)
    return data, fi.read(tmp_path / "a.sav")


@pytest.mark.parametrize(
    ("condition", "by_code"),
    [
        ("smoke == 1", "smoke == 1"),
        ("smoke == 'never'", "smoke == 1"),
        ("2 < smoke", "smoke == 3"),
        ("smoke.isin([1, 3])", "smoke != 2"),
        ("male == 'yes'", "male == 1"),
    ],
)
def test_a_code_or_a_label_in_a_condition(labelled, condition, by_code):
    expected = smf.logit(f"y ~ I(({by_code}) | (x > 1))", labelled[0]).fit(disp=0).aic
    found = cell("aic", f"y ~ I(({condition}) | (x > 1))", labelled[1])
    assert found.value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("condition", "message"),
    [("g == 1", "holds text"), ("z == '1'", "holds numbers"), ("male == 'Y'", "no label 'Y'")],
)
def test_a_condition_that_can_never_hold(labelled, condition, message):
    with pytest.raises(fi.InputError, match=message):
        fi.compare(f"y ~ I(({condition}) | (x > 1))", labelled[1])


COUNTS = pd.DataFrame(
    {"name": "a long name", "y": [0.0, 1, 0, 1], "count": [90.0, 10, 20, 80], "x": [0.0, 0, 1, 1]}
)


def test_spss_weight_by_is_never_ignored(command, tmp_path):
    path = tmp_path / "a.sav"
    pyreadstat.write_sav(
        COUNTS, path, column_labels={"y": "Died"}, missing_ranges={"y": [{"lo": 8, "hi": 9}]}
    )
    content = bytearray(path.read_bytes())
    content[76:80] = struct.pack("<i", 4)  # The weight's record. The name takes two.
    path.write_bytes(content)
    ran = command("compare", "a.sav", "y ~ x")
    assert ran.code == 2 and "weighted by 'count'" in ran.err
    assert cell("n", "y ~ x", fi.read(path), weights="count").value == 200
    assert "(2 events in 4 rows)" in command("compare", "a.sav", "y ~ x", "--unweighted").out


def test_weight_by_in_a_portable_file(tmp_path):
    pyreadstat.write_por(COUNTS, path := tmp_path / "a.por")
    assert DataTable(fi.read(path)).weighted_by is None
    # The weight's record follows that of the precision, which depends on pyreadstat's version.
    content = re.sub(r"(44/5\w+/)7", r"\g<1>65/COUNT7", path.read_text().replace("\n", ""), count=1)
    path.write_text("\n".join(content[at : at + 80] for at in range(0, len(content), 80)))
    assert DataTable(fi.read(path)).weighted_by == "COUNT"


@pytest.mark.parametrize(
    ("term", "by_code"),
    [
        ("C(smoke, Treatment(3))", "C(smoke, Treatment(3.0))"),
        ("C(smoke, Treatment('some (3)'))", "C(smoke, Treatment(3.0))"),
        ("C(smoke, contr.treatment(base=2))", "C(smoke, Treatment(2.0))"),
        ("C(smoke, levels=[3, 1, 2])", "C(smoke, levels=[3, 1, 2])"),
        ("C(male, Treatment('yes'))", "C(male, Treatment(1.0))"),
    ],
)
def test_a_code_or_a_label_names_a_level(labelled, term, by_code):
    expected = smf.logit(f"y ~ {by_code}", labelled[0]).fit(disp=0).params
    found = fi.compare(f"y ~ {term}", labelled[1]).coefficients["estimate"]
    assert list(found) == pytest.approx(list(expected))


def test_codes_name_the_classes(labelled, command):
    coded, data = labelled
    order = pd.Categorical(coded["smoke"], [2, 1, 3], ordered=True)
    model = OrderedModel(pd.Series(order), coded[["x"]], distr="logit")
    expected = model.fit(method="newton", disp=0).aic
    formula = fi.Formula("smoke ~ x", family="ordinal", classes=[2, 1, 3])
    assert cell("aic", formula, data).value == pytest.approx(expected)
    ran = command("compare", "a.sav", "smoke ~ x", "--family", "ordinal", "--classes", "2,1,3")
    assert "some (2) < never < some (3)" in flat(ran.out)
    sure = fi.Predictions(coded[["smoke"]].to_numpy() == [3, 1, 2], classes=[3, 1, 2])
    assert cell("accuracy", sure, data, y="smoke").value == 1


def test_numbered_classes_are_not_taken_for_codes(tmp_path):
    labels = {"y": {0: "low", 1: "mid", 2: "high"}}
    coded = pd.DataFrame({"y": [0.0, 1, 2] * 9})
    pyreadstat.write_sav(coded, tmp_path / "a.sav", variable_value_labels=labels)
    data = fi.read(tmp_path / "a.sav")
    with pytest.raises(fi.InputError, match="matched by label"):
        fi.compare(fi.Predictions(np.full((27, 3), 1 / 3), classes=[0, 1, 2]), data, y="y")
    result = fi.compare(fi.Formula("y ~ 1", family="ordinal", classes=[2, 1, 0]), data)
    assert "high < mid < low" in flat(result)
