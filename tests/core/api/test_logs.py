"""A log with a row for each id and model."""

import io

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit, softmax
from sklearn.metrics import log_loss, roc_auc_score

import fitindex as fi

RNG, N = np.random.default_rng(0), 200
WIDE = pd.DataFrame({"id": range(N), "p": expit(RNG.normal(size=N)), "q": RNG.random(N)}).assign(
    y=lambda table: (table.p > RNG.random(N)).astype(int),
    w=RNG.integers(1, 4, N),
    site=RNG.choice(list("abcdefgh"), N),
    half=np.arange(N) % 2,
    days=RNG.exponential(5, N),
)
SHARED = ["id", "y", "w", "site", "half", "days"]
LOG = WIDE.melt(SHARED, ["p", "q"], "version", "score").sample(frac=1, random_state=0)
LOG["latency"] = RNG.random(2 * N)


def compare(log=LOG, model="score", **options):
    defaults = {"y": "y", "id": "id", "model_column": "version", "indices": ["auc", "log_loss"]}
    return fi.compare(model, log, **defaults | options)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_each_value_is_a_model(kind):
    matrix = compare(kind(LOG.assign(tags=[[1, 2]] * len(LOG)))).matrix
    assert list(matrix) == ["p", "q"]
    assert list(matrix.loc["auc"]) == pytest.approx([roc_auc_score(WIDE.y, WIDE[k]) for k in "pq"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"weights": "w", "by": ["half"]},
        {"sampling_weights": "w", "cluster": "site", "strata": "half"},
        {"where": "w > 1 and site != 'a'", "reference": "q"},
        {"time": "days", "horizon": 3, "censoring": ["w"]},
        {"trials": "w"},
        {"fold": "site"},
        {"rows": "each"},
    ],
)
def test_options_and_absent_ids_are_as_in_a_wide_table(options):
    result = compare(LOG[(LOG.version == "p") | (LOG.id >= 7)], **options)
    wide = WIDE.assign(q=WIDE.q.mask(WIDE.id < 7))
    expected = compare(wide, ["p", "q"], model_column=None, **options)
    assert_frame_equal(result.to_frame(), expected.to_frame())
    assert result.about == expected.about


@pytest.mark.slow
def test_the_order_of_rows_changes_nothing():
    def bootstrapped(log):
        table = pa.Table.from_pandas(log.astype({"id": str}))
        encoded = table.set_column(0, "id", table["id"].dictionary_encode())
        return compare(encoded).bootstrap(20, seed=1).to_frame()

    assert_frame_equal(bootstrapped(LOG), bootstrapped(LOG[::-1]), check_exact=True)


@pytest.mark.slow
def test_test_samples_are_logs_too():
    def halves(table, model, **options):
        train, test = table[table.half == 0], table[table.half == 1]
        return compare(train, model, test={"a": train, "b": test}, **options).to_frame()

    models = {name: fi.Calibrated(name) for name in "pq"}
    assert_frame_equal(halves(LOG, fi.Calibrated("score")), halves(WIDE, models, model_column=None))


def test_logits_an_array_of_outcomes_and_a_model_named_as_a_column():
    log = LOG.assign(z=logit(LOG.score), version=LOG.version.replace({"p": "y"}))
    result = compare(log, fi.Predictions("z", scale="logit"), y=log.y.sort_index())
    assert result["log_loss", "y"].value == pytest.approx(log_loss(WIDE.y, WIDE.p))


@pytest.mark.parametrize(
    "model",
    [
        ["c", "a", "b"],
        fi.Predictions("p_*"),
        fi.Predictions(["p_b", "p_a", "p_c"], classes=["b", "a", "c"]),
        "all",
    ],
)
def test_class_probabilities(model):
    y = np.resize(list("abc"), 30)
    p = softmax(np.random.default_rng(1).normal(size=(60, 3)), axis=1)
    log = pd.DataFrame(np.c_[p, p], columns=["a", "b", "c", "p_a", "p_b", "p_c"]).assign(
        all=list(p), y=np.tile(y, 2), id=np.tile(range(30), 2), version=np.repeat([10, 2], 30)
    )
    matrix = compare(log[:-1][::-1], model, rows="each", indices="log_loss").matrix
    expected = {"2": log_loss(y[:-1], p[30:-1]), "10": log_loss(y, p[:30])}
    assert matrix.loc["log_loss"].to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("column", "options"),
    [
        ("y", {}),
        ("w", {"weights": "w"}),
        ("w", {"where": "w > 1"}),
        ("w", {"columns": {"exposure": "w"}}),
        ("site", {"cluster": "site"}),
        ("site", {"by": ["half", "site"]}),
        ("days", {"time": "days", "horizon": 3}),
    ],
)
@pytest.mark.parametrize("value", [None, 9])
def test_a_column_that_is_used_must_agree(column, options, value):
    changed = LOG[column].astype(object).mask((LOG.id == 5) & (LOG.version == "q"), value)
    with pytest.raises(fi.InputError, match=f"'{column}' .* the id 5 has .* for 'p' and .* 'q'"):
        compare(LOG.assign(**{column: changed}), **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"log": pd.concat([LOG, LOG.loc[[3]]]), "cluster": "id"}, "the id 3 of the model 'p'"),
        ({"log": LOG.assign(id=LOG.id.mask(LOG.id == 1))}, "id='id' is missing in 2 rows"),
        ({"log": LOG.assign(version=None)}, "model_column='version' is missing"),
        ({"log": dd.from_pandas(LOG, 1)}, "model_column= is not available on Dask"),
        ({"model": "y ~ score"}, "not a formula"),
        ({"model": LOG.score}, "or an array"),
        ({"model": ["score", "latency"]}, "not several models"),
        ({"model": {"a": "score"}}, "without a name"),
        ({"model": "scor"}, "Did you mean 'score'"),
        ({"id": None}, "needs id="),
        ({"imputation": "half"}, "cannot be combined with imputation="),
        ({"weights": LOG.w}, "give weights= as the name of a column"),
        ({"where": LOG.w > 1}, "give where= as text"),
        ({"where": "score > 0.5"}, r"'score' \(used by where=\) belongs to the models"),
        ({"by": "version"}, r"'version' \(used by by=\) belongs to the models"),
        ({"test": LOG[LOG.version == "p"]}, "'p', 'q' in data, but 'p' in test"),
        ({"model_column": None}, "with model_column="),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(fi.InputError, match=message):
        compare(**arguments)


@pytest.mark.slow
def test_the_command(command):
    # Three equal blocks of rows look like imputations, and 1.1 and 1.10 like one number.
    versions = {"1.1": WIDE.p, "1.10": WIDE.q, "1.2": 1 - WIDE.q}
    log = pd.concat(WIDE.assign(version=name, score=p) for name, p in versions.items())
    text = log.to_csv(index=False).encode()
    options = ["--y", "y", "--id", "id", "--model-column", "version", "--format", "csv"]
    ran = command("compare", "-", "score", *options, "--require", "1.1:auc>0.5", stdin=text)
    assert ran.code == 0, ran.err
    cells = pd.read_csv(io.StringIO(ran.out), dtype={"model": str}).set_index(["index", "model"])
    expected = {name: roc_auc_score(WIDE.y, p) for name, p in versions.items()}
    assert cells.value["auc"].to_dict() == pytest.approx(expected)
    for words in (["a=score"], ["score", "p"], ["score", "--predictions", "out.csv"]):
        ran = command("compare", "-", *words, *options, stdin=text)
        assert ran.code == 2 and "--model-column" in ran.err
