"""Several test samples, several `by` columns, and the familiar names of indices."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics

import fitindex as fi
from support import assert_same, pair, simulated

TRAIN, HOLDOUT, LATER = simulated(400), simulated(300, 1), simulated(200, 2)
MODELS = {"small": "y ~ x", "large": "y ~ x + z + g"}
SAMPLES = {"holdout": HOLDOUT, "2026": LATER}


def part(result, group):
    frame = result.to_frame()
    return frame[frame["group"] == group].drop(columns="group")


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, lambda own: own.to_dict("list")])
def test_each_sample_is_scored_as_it_would_be_alone(kind):
    result = fi.compare(MODELS, TRAIN, test={name: kind(own) for name, own in SAMPLES.items()})
    assert list(result.matrix.index.unique("group")) == ["holdout", "2026"]
    for name, own in SAMPLES.items():
        assert_same(part(result, name), fi.compare(MODELS, TRAIN, test=own))


def test_a_mapping_of_columns_is_still_one_table():
    assert_same(
        fi.compare(MODELS, TRAIN, test=HOLDOUT.to_dict("list")),
        fi.compare(MODELS, TRAIN, test=HOLDOUT),
    )


def test_the_training_rows_are_shown_but_not_judged():
    def recalled(rows):  # It knows the training outcomes, and is poor elsewhere.
        return np.where(rows["x"].isin(TRAIN["x"]), 0.01 + 0.98 * rows["y"], rows["rough"])

    train, holdout = (own.assign(recalled=recalled(own)) for own in (TRAIN, simulated(2000, 1)))
    models = ["p", "recalled"]
    result = fi.compare(models, train, y="y", test={"training": train.copy(), "holdout": holdout})
    assert result.verdict == fi.compare(models, holdout, y="y").verdict and result.best == ["p"]
    assert result["auc", "recalled", "training"].value == 1
    assert np.isnan(result["auc", "p", "training"].p_value)
    assert result.pairs.query("group == 'training'")["p_value"].isna().all()
    assert "*" not in str(result).split("sample = training")[1].split("sample = holdout")[0]


def test_samples_that_differ_in_their_columns():
    later = LATER.assign(g=pd.Categorical(LATER["g"], ["c", "b", "a"]), y=LATER["y"] > 0)
    holdout = HOLDOUT.astype({"g": "category"}).assign(extra=1)
    result = fi.compare(MODELS, TRAIN, test={"holdout": holdout, "2026": later})
    assert_same(part(result, "2026"), fi.compare(MODELS, TRAIN, test=LATER))
    for changed, message in [
        (LATER.drop(columns="z"), "column of test sample 'b' 'z'"),
        (LATER.astype({"z": str}), "numbers in test sample 'a', but not in test sample 'b'"),
        (LATER.iloc[:0], "no rows.*'b'"),
    ]:
        with pytest.raises(fi.InputError, match=message):
            fi.compare(MODELS, TRAIN, test={"a": HOLDOUT, "b": changed})


def test_by_several_columns(tmp_path):
    data = HOLDOUT.assign(high=np.where(HOLDOUT["z"] > 0, "yes", None))
    result = fi.compare("p", data, y="y", by=["g", "high"])
    result.save(tmp_path / "a.json")
    for (g, high), rows in data.fillna("(missing)").groupby(["g", "high"]):
        expected = pytest.approx(metrics.roc_auc_score(rows["y"], rows["p"]))
        assert result["auc", "p", f"{g}, {high}"].value == expected
        assert fi.load(tmp_path / "a.json")["auc", "p", (g, high)].value == expected
    crossed = fi.compare("p", y="y", test=SAMPLES, by="g")
    assert crossed["n", "p", ("2026", "b")].value == (LATER["g"] == "b").sum()
    dot = fi.compare("y ~ .", data[["y", "x", "g", "high"]], by=["g", "high"])
    assert list(dot.coefficients["term"]) == ["Intercept", "x"]


def test_samples_and_subgroups_from_the_command(command):
    for name, own in {"train": TRAIN, **SAMPLES}.items():
        own.assign(high=own["z"] > 0).to_parquet(f"{name}.parquet")
    words = "--test first=train.parquet --test holdout.parquet --by g --by high --format csv"
    ran = command(
        "compare",
        "train.parquet",
        "m=y ~ x",
        *words.split(),
        "--indices",
        "n",
        "--predictions",
        "p.csv",
    )
    table = pd.read_csv(io.StringIO(ran.out)).set_index("group")["value"]
    assert len(table) == 12 and "training data are shown as 'first, a, False'" in ran.err
    sizes = pd.read_csv("p.csv").groupby("sample").size()
    assert sizes.to_dict() == {"first": len(TRAIN), "holdout": len(HOLDOUT)}
    assert table["holdout, c, True"] == len(HOLDOUT.query("g == 'c' and z > 0"))


def test_familiar_names(tmp_path):
    y, p = HOLDOUT["y"], HOLDOUT["p"]
    expected = {
        "c": metrics.roc_auc_score(y, p),
        "Gini": 2 * metrics.roc_auc_score(y, p) - 1,
        "recall": metrics.recall_score(y, p >= 0.5),
        "precision": metrics.precision_score(y, p >= 0.5),
    }
    arguments = {"indices": [*expected], "options": {"c": {"method": "hanley"}}, "best_by": "gini"}
    result = fi.compare(["p", "rough"], HOLDOUT, y="y", **arguments)
    result.save(tmp_path / "a.json")
    for own in (result, fi.load(tmp_path / "a.json")):
        assert {name: own[name, "p"].value for name in expected} == pytest.approx(expected)
    assert list(result.matrix.index) == ["auc", "somers_d", "sensitivity", "ppv"]
    assert "somers_d" not in fi.compare("p", HOLDOUT, y="y", exclude="gini").matrix.index


def test_idi_is_a_difference_between_models():
    result = fi.compare(["rough", "p"], HOLDOUT, y="y", indices="idi")
    gains = (HOLDOUT["p"] - HOLDOUT["rough"]).groupby(HOLDOUT["y"])
    assert pair(result, "idi").value == pytest.approx(gains.mean()[1] - gains.mean()[0])
    assert pair(result, "idi").std_error == pytest.approx(np.hypot(*gains.sem()))
    assert "tjur" in result.matrix.index and "ici" not in result.matrix.index
    with pytest.raises(KeyError, match="result.pairs"):
        result["idi", "p"]
