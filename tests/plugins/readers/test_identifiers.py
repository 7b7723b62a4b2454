"""Numbers that name rows or groups keep their spelling, and are still numbers to a model."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fitindex as fi
from support import simulated

DATA = simulated(120, decimals=4)[["y", "x", "p"]]
IDS = {
    "padded": [f"{at:05}" for at in range(120)],
    "unevenly padded": [f"{at:0{at % 5}}" for at in range(120)],
    "exponents": [f"{at + 1001}e5" for at in range(120)],
    "signed": [f"+{4400 + at}" for at in range(120)],
    "twenty digits": [str(10**19 + at) for at in range(120)],
    "padded to twenty digits": [f"{at:020}" for at in range(120)],
    "sections": [f"1.{at}" for at in range(120)],
    "spaced": [f"{100 + at} 456 789" for at in range(120)],
}


@pytest.fixture(params=["d.csv", "d.xlsx"])
def save(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(table, prefix=""):
        name = prefix + request.param
        (table.to_csv if name.endswith("csv") else table.to_excel)(name, index=False)
        return name

    return call


@pytest.mark.slow
@pytest.mark.parametrize("kind", IDS)
def test_ids_come_out_as_they_went_in(kind, save, command):
    file = save(DATA.assign(ID=IDS[kind]))
    assert command("compare", file, "y ~ x", "--id", "id", "--predictions", "out.csv").code == 0
    written = pd.read_csv("out.csv", dtype=str)["id"]
    assert list(written.str.removeprefix("'")) == IDS[kind]
    assert list(fi.bundles({"m": "y ~ x"}, file, id="id")["m"].fit.rows) == IDS[kind]
    assert list(fi.read(file, identifiers=["id"])["ID"]) == IDS[kind]


@pytest.mark.slow
@pytest.mark.parametrize("call", [fi.compare, fi.validate, fi.stepwise])
def test_every_call_keeps_clusters_apart(call, save):
    file = save(DATA.assign(site=[f"1.{at % 20 + 1}" for at in range(120)]))
    models = ("y", ["x"]) if call is fi.stepwise else ("y ~ x",)
    text = str(call(*models, file, cluster="site", indices="brier"))
    assert "20 clusters" in text and "same number, but are treated as different identifiers" in text


@pytest.mark.slow
@pytest.mark.parametrize("pair", [["007", "7"], ["1.1", "1.10"], ["1000", "1e3"], [7, "007"]])
def test_subgroups_and_strata_stay_apart(pair, save):
    file = save(DATA.assign(g=pair * 60))
    result = fi.compare("p", file, y="y", by="g", indices="n")
    assert [result["n", "p", str(label)].value for label in pair] == [60, 60]
    assert "2 strata" in str(fi.compare("p", file, y="y", strata="g", indices="brier"))


def test_a_workbook_keeps_text_apart_from_the_equal_number(tmp_path):
    pd.DataFrame({"y": [0, 1, 0], "g": [7, "007", 8]}).to_excel(tmp_path / "a.xlsx", index=False)
    assert list(fi.read(tmp_path / "a.xlsx")["g"]) == ["7", "007", "8"]


def test_a_padded_column_is_still_a_number(save):
    numbers = DATA.assign(month=np.arange(120) % 12 + 1)
    file = save(
        numbers.assign(month=numbers["month"].map("{:02}".format), y=DATA["y"].map("0{}".format))
    )
    roles = {"by": "month", "cluster": "month", "weights": "month", "where": "month > 1"}
    result = fi.compare({"m": "y ~ x + month"}, file, **roles, indices="n")
    rows = numbers[numbers["month"] > 1]
    expected = smf.logit("y ~ x + month", rows.loc[rows.index.repeat(rows["month"])]).fit(disp=0)
    np.testing.assert_allclose(result.coefficients["estimate"], expected.params, rtol=1e-6)
    assert result["n", "m", "03"].value == 30


@pytest.mark.parametrize("decimal", ".,")
def test_measurements_are_still_cut_into_ranges(decimal, tmp_path):
    DATA.to_csv(tmp_path / "a.csv", sep=";", decimal=decimal, float_format="%.4f", index=False)
    result = fi.compare("p", tmp_path / "a.csv", y="y", by="x", indices="n")
    assert list(result.matrix["p"]) == [30] * 4


def test_unpadded_whole_numbers_remain_numbers(save):
    file = save(DATA.assign(g=["7", "7.0", "10"] * 40))
    assert fi.compare("p", file, y="y", by="g", indices="n")["n", "p", 7].value == 80


def test_spelling_does_not_change_a_seeded_resample(save):
    sites = np.arange(120) % 20
    file = save(DATA.assign(site=[f"0{site}" for site in sites]))
    spelt, plain = (
        fi.compare("p", data, y="y", cluster="site", indices="brier").bootstrap(
            50, seed=1, workers=1
        )
        for data in (file, DATA.assign(site=sites))
    )
    assert spelt["brier", "p"].lower == pytest.approx(plain["brier", "p"].lower)


def test_clusters_of_named_samples(save):
    """Two files are matched by spelling. A table of numbers has none, so it goes by number."""
    first = save(DATA.assign(site=[f"{at % 20:03}" for at in range(120)]), "first")
    numbers = DATA.assign(site=np.arange(120) % 20)
    for second, clusters in [(save(numbers), 40), (numbers, 20)]:
        result = fi.compare("p", test={"a": first, "b": second}, y="y", cluster="site")
        assert f"{clusters} clusters" in str(result)


def test_missing_codes_in_an_identifier(tmp_path):
    Path(file := tmp_path / "a.csv").write_text("y,g\n1,01\n0,099\n1,NA\n0,-9\n")
    data = fi.read(file, identifiers="g", missing=["-9", "g=99"])
    assert list(data["g"].dropna()) == ["01"]


def test_a_subfolder_keeps_its_spelling(tmp_path):
    DATA.assign(site=["01", "02"] * 60).to_parquet(tmp_path / "t", partition_cols=["site"])
    assert fi.compare("p", tmp_path / "t", y="y", by="site")["n", "p", "02"].value == 60
    assert set(fi.read(tmp_path / "t")["site"]) == {1, 2}
