"""Text files: their encodings, their layouts, and rows that cross the reader's blocks."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fitindex as fi
from fitindex import limits
from fitindex_plugins.readers import text
from support import flat, simulated

DATA = simulated(200, decimals=4)[["y", "x", "z"]]
AIC = smf.logit("y ~ x + z", DATA).fit(disp=0).aic


@pytest.fixture
def read(tmp_path):
    def call(content, **options):
        (tmp_path / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return fi.read(tmp_path / "a.csv", **options)

    return call


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 256)


def aic(formula, data, **arguments):
    return fi.compare({"m": formula}, data, **arguments)["aic", "m"].value


@pytest.mark.slow
@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("first", [0, 49, 400])
@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("≥65", "utf-8"),
        ("décédé", "cp1252"),
        ("€ œ", "cp1252"),
        ("ü°", "utf-8-sig"),
        ("女😀", "utf-16"),
    ],
)
def test_text_keeps_its_letters(read, small_blocks, word, encoding, first, given):
    words = ["a"] * first + [word, "a"] * 200
    content = ("y,g\n" + "".join(f"1,{w}\n" for w in words)).encode(encoding)
    assert list(read(content, encoding=encoding if given else None)["g"]) == words


def test_a_given_encoding_is_obeyed(read):
    assert read("y,g\n1,é\n", encoding="latin-1")["g"][0] == "Ã©"
    assert read("y,g\n1,да\n".encode("koi8-r"), encoding="koi8-r")["g"][0] == "да"
    with pytest.raises(fi.InputError, match="not text in utf-8"):
        read("y,g\n1,é\n".encode("cp1252"), encoding="utf-8")


ROWS = list(DATA.itertuples())
LAYOUTS = {
    "spaces": DATA.to_csv(sep=" ", index=False),
    "numpy.savetxt": "# " + DATA.to_csv(sep=" ", index=False),
    "aligned": DATA.to_string(index=False),
    "aligned with labels": DATA.to_string(),
    "spaces and decimal commas": DATA.to_csv(sep=" ", decimal=",", index=False),
    "spaces under a long title": "The rows of my small study\n" + DATA.to_string(index=False),
    "write.table": '"y" "x" "z"\n' + "".join(f'"{i + 1}" {y} {x} {z}\n' for i, y, x, z in ROWS),
    "write.table, tabs": DATA.to_csv(sep="\t", index_label=False),
    "write.table, names": DATA.rename("Lee, A{}".format).to_csv(
        sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC
    ),
    "write.csv": DATA.to_csv(quoting=csv.QUOTE_NONNUMERIC),
    "trailing separators": DATA.to_csv(index=False).replace("\n", ",\n"),
    "some trailing separators": DATA.to_csv(index=False).replace("1\n", "1,\n"),
    "space before quotes": DATA.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "spaces after commas": "My data\n" + DATA.to_csv(index=False).replace(",", ", "),
    "fenced": f"```csv\n{DATA.to_csv(index=False)}```\n",
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_layouts(read, name):
    data = read(LAYOUTS[name])
    assert list(data) == ["y", "x", "z"] and aic("y ~ .", data) == pytest.approx(AIC)


def test_row_names_over_text(read):
    assert read('"a" "b"\n"r" "u" "v"\n"s" "u" "w"\n').to_dict("list") == {
        "a": ["u", "u"],
        "b": ["v", "w"],
    }


def test_one_column_of_phrases(read):
    assert list(read("grade\nvery good\nbad\nvery good\n")["grade"])[:2] == ["very good", "bad"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("y,a,b\n0,1,2\n1,3,5,4\n0,7\n1,8,9\n", "Line 3 has 4 cells"),
        ("y,x\n" + "0,1\n" * 500 + "1,2,3\n" + "0,1\n" * 500, "Line 502 has 3 cells"),
        ("y,x\n" + '0,"a\nb"\n' * 300 + "1\n" + "0,c\n" * 50, "Line 602 has 1 cells"),
        ("y,x\n1,0,5\n0,1,5\n1,2,5\n", "Line 2 has 3 cells"),
        ("y,x\n" + "0,a\n" * 300 + '1,"b\n' + "0,a\n" * 300, "Line 302 opens a quote"),
    ],
    ids=["cancelling", "late", "after quoted breaks", "unquoted decimal commas", "open quote"],
)
def test_a_damaged_line_is_named(read, small_blocks, content, message):
    with pytest.raises(fi.InputError, match=message):
        read(content, columns=["y"])


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_quotes_and_line_breaks_across_blocks(read, small_blocks, ending):
    cells = {'"a,b"': "a,b", '5" tall': '5" tall', '"c\n1,d\ne"': "c\n1,d\ne", '"""f"""': '"f"'}
    picked = np.random.default_rng(0).choice(list(cells), 2000)
    lines = ["n,text", *(f"{at},{cell}" for at, cell in enumerate(picked))]
    data = read(ending.join(lines))
    assert list(data["n"]) == list(range(2000))
    assert list(data["text"]) == [cells[cell] for cell in picked]


def test_a_row_is_blank_only_if_the_unread_cells_are(read):
    assert len(read("y,x,z\n1,2,3\n,,\n,,4\n0,5,6\n", columns=["y", "x"])) == 3


def test_a_late_word_leaves_earlier_cells_as_written(read, small_blocks):
    assert set(read("y,code\n" + "1,1.50\n" * 500 + "0,V1\n0,1.50\n")["code"]) == {"1.50", "V1"}


@pytest.mark.parametrize(
    "codes",
    [
        [str(89440000000000000000 + at) for at in range(5)],
        [str(2**60 + at) for at in range(5)],
        [*(str(-(2**60) - at) for at in range(5)), "NA"],
        ["7", "07", "007", "70", "8"],
        ["1E3", "1000", "10E2", "0E1", "0E2"],
    ],
)
def test_codes_stay_apart(read, codes):
    assert read("y,id\n" + "".join(f"1,{code}\n" for code in codes * 3))["id"].nunique() == 5


def test_numbers_stay_numbers(read):
    data = read("a,b,c,d\n01,1,1e5,0.1\n02,1.0,100,9969209968386869046778552952102584320\n")
    assert data.to_numpy().tolist() == [[1, 1, 1e5, 0.1], [2, 1, 100, 9.969209968386869e36]]


def test_padding_with_nul_makes_no_new_level(read):
    assert list(read("y,g\n1,north\0\n0,north\n")["g"]) == ["north", "north"]


def test_true_and_false_are_booleans(read):
    data = read("a,b\nTRUE,True\nFALSE,\nTRUE,False\n")
    assert data["a"].dtype == bool and list(data["b"].dropna()) == [True, False]


def test_a_name_in_another_case(read, command):
    data = read(DATA.assign(w=1, extra=DATA["y"]).rename(columns=str.upper).to_csv(index=False))
    for formula in ("y ~ x + I(z)", "y ~ . - extra"):
        assert aic(formula, data, y="y", weights="w") == pytest.approx(AIC)
    assert f"{AIC:.1f}" in command("compare", "a.csv", "y ~ x + z", "--weights", "w").out
    assert fi.stepwise("y", ["x", ". - extra - w"], data).formula == "Y ~ X + Z"
    assert list(read("Y,X\n1,2\n", columns=["x"])) == ["X"]


def test_a_name_that_two_headers_match(read, command):
    data = read(DATA.rename(columns={"x": "Age", "z": "AGE"}).to_csv(index=False))
    assert aic("y ~ Age + AGE", data) == pytest.approx(AIC)
    assert "Unknown column" in flat(command("compare", "a.csv", "y ~ age").err)


@pytest.mark.slow
def test_a_small_file_that_unpacks_hugely(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10**7)
    monkeypatch.setattr(limits, "LINE_BYTES", 3 * 10**6)
    for row, message in [
        (b"0,1\n", "MB of memory"),
        (b"\n" * 4, "MB of memory"),
        (b"0000", "line"),
    ]:
        (tmp_path / "a.gz").write_bytes(gzip.compress(b"y,x\n" + row * 5_000_000))
        with pytest.raises(fi.InputError, match=message):
            fi.read(tmp_path / "a.gz")


def test_floats_are_read_exactly(read):
    values = np.random.default_rng(0).normal(size=1000)
    assert list(read(pd.DataFrame({"x": values, "y": 1}).to_csv(index=False))["x"]) == list(values)


def test_an_assumed_encoding_is_named(read):
    content = DATA.assign(пол=["да", "нет"] * 100).to_csv(index=False)
    assumed, total = read(content.encode("cp1251")), read(content + "Total,1,2,3\n")
    assert "read as Windows-1252" in flat(fi.compare("y ~ x", assumed))
    assert "read as Windows-1252" in flat(fi.stepwise("y", ["x"], assumed))
    both = flat(fi.compare("y ~ x", DATA[:99], test={"a": assumed, "b": total}))
    assert "read as Windows-1252" in both and "below the table" in both
    with pytest.raises(fi.InputError, match="Windows-1252"):
        fi.compare("y ~ пол", assumed)
    with pytest.raises(fi.InputError, match="Windows-1252"):
        read(content.encode("cp1251"), columns=["пол"])
    for known in (read(content), read(content.encode("cp1251"), encoding="cp1251")):
        assert "1252" not in flat(fi.compare("y ~ пол", known))


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (DATA.to_json(orient="records", lines=True), "JSON"),
        (DATA.to_json(orient="records", indent=2), "JSON"),
        (DATA.to_json(), "JSON"),
        (DATA.to_json(orient="values"), "JSON"),
        (DATA.to_xml(parser="etree"), "XML"),
        (DATA.to_xml(parser="etree", xml_declaration=False), "XML"),
        (DATA.to_html(), "XML or HTML"),
        ("- y: 1\n  x: 2\n", "YAML"),
        ("-- A dump\n\nINSERT INTO t VALUES (1, 2);\n", "SQL"),
        ("% About\n\n@RELATION a\n@attribute y {0,1}\n@data\n1,2\n", "ARFF"),
        ("1 1:0.5 2:-3\n0 1:0.1 2:4\n", "LIBSVM"),
    ],
    ids=lambda text: text[:8],
)
def test_other_kinds_of_text_are_refused(read, content, kind):
    with pytest.raises(fi.InputError, match=f"The file is {kind}"):
        read(content)


@pytest.mark.parametrize("header", ["[y],[x]", "{y},{x}", "<y>,<x>", "<20,>20", "% y,x", "-- y,x"])
def test_a_header_may_look_like_markup(read, header):
    assert list(read(f"{header}\n1,2\n0,3\n")) == header.split(",")


@pytest.mark.parametrize(
    "bands",
    [
        ["<=20", "20-50", ">50"],
        ["<1.5", "1.5-2.5", ">2.5", "unknown"],
        ["0", "1", "2", "3+"],
        ["1", "2", "3", "4-5", ">=6"],
    ],
)
def test_bands_are_categories(read, bands):
    data = DATA.assign(band=np.resize(bands, 200))
    found = fi.compare({"m": "y ~ band"}, read(data.to_csv(index=False)))["aic", "m"]
    assert found.value == pytest.approx(smf.logit("y ~ band", data).fit(disp=0).aic)


def test_a_detection_limit_makes_no_categories(read):
    data = DATA.assign(level=["<1", *(str(at % 20 + 1) for at in range(199))])
    with pytest.raises(fi.InputError, match="looks numeric.*'<1'"):
        fi.compare("y ~ level", read(data.to_csv(index=False)))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_late_text_among_fractions_leaves_the_column_as_written(tmp_path, small_blocks, name):
    cells = ["0.50", "0.5"] * 300 + ["about 1"]
    content = ("p,q\n" + "".join(f"{cell},0.25\n" for cell in [*cells, "0.5"])).encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    table = fi.read(tmp_path / name)
    assert list(table["p"]) == [*cells, "0.5"]
    assert list(table["q"]) == [0.25] * 602


def test_fractions_keep_the_missing_tokens_of_every_block(read, small_blocks):
    cells = ["0.5", "NA", *["2"] * 300, "", "?", "0.25"]
    table = read("y,p\n" + "".join(f"1,{cell}\n" for cell in cells))
    np.testing.assert_array_equal(table["p"], [0.5, np.nan, *[2] * 300, np.nan, np.nan, 0.25])
    assert "'NA', '?' was read as missing" in table.attrs["fitindex_notes"]["p"]
    table.loc[0, "p"] = 1.5
    assert table["p"][0] == 1.5


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ('y,x\n1,-99.00\n0,"1,200.50"\n', "-99"),
        ("y;x\n1;-99,00\n0;1.200,50\n", "-99"),
        ("y;x\n1;9.999\n0;1.200,50\n", "9999"),
        ("y,x\n1,\N{MINUS SIGN}99\n0,1200.5\n", "-99"),
        ("y;x\n1;-99,00\n0;1200,50\n", "-99,00"),
    ],
)
def test_a_missing_code_is_found_however_its_number_is_written(read, content, code):
    np.testing.assert_array_equal(read(content, missing=code)["x"], [np.nan, 1200.5])
