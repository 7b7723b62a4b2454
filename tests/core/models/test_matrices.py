"""The ways to give predictions of many classes."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner
from pytest import approx  # noqa: PT013
from scipy import special
from sklearn import metrics

import fitindex as fi
from fitindex.cli.main import cli

RNG = np.random.default_rng(0)
Z = 2 * RNG.normal(size=(300, 12))
Y, P = (Z + RNG.gumbel(size=Z.shape)).argmax(axis=1), special.softmax(Z, axis=1)
LOSS = metrics.log_loss(Y, P)


def loss(model, data=None, **more):
    result = fi.compare({"m": model}, data, **{"y": "y", **more}, indices="log_loss")
    return result["log_loss", "m"].value


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.longdouble])
def test_logits_and_probabilities_in_any_float_type(dtype):
    assert loss(fi.Predictions(Z.astype(dtype), scale="logit"), y=Y) == approx(LOSS, rel=1e-3)
    assert loss(P.astype(dtype), y=Y) == approx(LOSS, rel=1e-3)
    rounded = P.round(2).astype(dtype)
    brier = fi.compare({"m": rounded}, y=Y)["brier", "m"].value
    totals = rounded.sum(axis=1, keepdims=True, dtype=float)
    shares = rounded / np.where(totals.round(2) == 1, 1, totals)
    assert brier == approx(np.square(np.eye(12)[Y] - shares).sum(axis=1).mean())


def test_logits_lose_nothing_in_the_tails():
    want = -special.log_softmax(500 * Z, axis=1)[np.arange(300), Y].mean()
    assert loss(fi.Predictions(500 * Z, scale="logit"), y=Y) == approx(want)
    two = fi.Predictions(Z[:, :2], scale="logit")
    assert loss(two, y=Y % 2) == approx(metrics.log_loss(Y % 2, special.softmax(Z[:, :2], axis=1)))
    with pytest.raises(fi.InputError, match="largest in each row must be finite"):
        loss(fi.Predictions(np.where(Z > 5, np.inf, Z), scale="logit"), y=Y)


def test_a_column_of_lists_in_each_library(tmp_path):
    frame = pd.DataFrame({"y": Y, "m": list(P)})
    frame.to_parquet(tmp_path / "a.parquet")
    tables = [frame, pa.table({"y": Y, "m": P.tolist()}), fi.read(tmp_path / "a.parquet")]
    tables += [pl.DataFrame({"y": Y, "m": own}) for own in (P, P.tolist())]
    tables += [pd.read_parquet(tmp_path / "a.parquet", dtype_backend="pyarrow")]
    assert [loss("m", table) for table in tables] == approx([LOSS] * len(tables))
    assert loss(frame["m"], frame) == approx(LOSS)
    gaps = frame.assign(m=[None, *P[1:]])
    assert loss("m", gaps) == approx(metrics.log_loss(Y[1:], P[1:]))
    with pytest.raises(fi.InputError, match="their lengths are 11, 12"):
        loss("m", frame.assign(m=[P[0, 1:], *P[1:]]))
    with pytest.raises(fi.InputError, match="holds lists"):
        fi.compare("y ~ m", frame.assign(y=Y % 2))


def test_a_pattern_matches_columns_to_classes_by_name():
    wide = pd.DataFrame(P).add_prefix("p_").assign(y=Y).sort_index(axis=1)
    assert loss("p_*", wide) == approx(LOSS)
    letters = list("lkjihgfedcba")
    named = wide.assign(y=np.take(letters, Y))
    assert loss(fi.Predictions("p_*", classes=letters), named) == approx(LOSS)
    with pytest.raises(fi.InputError, match="matched by label"):
        loss("p_*", named)


def test_a_pattern_finds_headers_of_a_file_in_another_case(tmp_path):
    path, wide = tmp_path / "a.csv", pd.DataFrame(P).add_prefix("P_").assign(y=Y)
    wide.to_csv(path, index=False)
    assert loss("p_*", fi.read(path)) == approx(LOSS)
    words = ["compare", str(path), "p_*", "--y", "y", "--indices", "log_loss"]
    assert f"{LOSS:.3f}" in CliRunner().invoke(cli, words).output
    wide.assign(p_value=0.5).to_csv(path, index=False)
    assert loss("P_*", fi.read(path)) == approx(LOSS)


@pytest.mark.parametrize(
    ("cell", "cause"), [({"a": 0.5}, "holds records"), ([[0.5, 0.5]], "hold lists or records")]
)
def test_records_and_nested_lists_are_refused(tmp_path, cell, cause):
    pd.DataFrame({"y": Y, "m": [cell] * len(Y)}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(fi.InputError, match=cause):
        loss("m", fi.read(tmp_path / "a.parquet"))


def test_numbered_classes_need_not_all_occur():
    z = RNG.normal(size=(500, 2000))
    y = np.append(RNG.integers(2000, size=499), 0)
    result = fi.compare({"m": fi.Predictions(z, scale="logit")}, y=y)
    want = -special.log_softmax(z, axis=1)[np.arange(500), y].mean()
    assert result["log_loss", "m"].value == approx(want)
    assert "0, 1, 2, ..., 1999 (2,000 classes" in result.about[0]
    assert "error" not in set(result.to_frame().status)


def test_a_plugin_ranks_one_class_against_others():
    bundle = fi.bundles({"m": fi.Predictions(Z, scale="logit")}, y=Y)["m"]
    auc, both = fi.Evaluator(indices="auc"), np.isin(Y, [3, 5])
    assert auc.evaluate(bundle.against_rest(3))["auc"].value == approx(
        metrics.roc_auc_score(Y == 3, P[:, 3])
    )
    assert auc.evaluate(bundle.against_rest(3, [5]))["auc"].value == approx(
        metrics.roc_auc_score(Y[both] == 3, P[both, 3])
    )


def test_sums_on_dask_are_those_in_memory():
    dask, frames = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    data = pd.DataFrame(Z).add_prefix("z").assign(y=Y, w=1 + Y % 3, lists=list(P[::-1]))
    models = {"a": fi.Predictions("z*", scale="logit"), "b": "lists"}
    indices = ["default", "f1", "kappa", "top_k(k=3)"]
    call = {"y": "y", "weights": "w", "indices": indices, "exclude": ["auc", "hosmer_lemeshow"]}
    with dask.config.set({"dataframe.convert-string": False}):
        there = fi.compare(models, frames.from_pandas(data, npartitions=3), **call).to_frame()
    here = fi.compare(models, data, **call).to_frame()
    numbers = ["value", "lower", "upper"]
    np.testing.assert_allclose(there[numbers], here[numbers], atol=1e-9)
