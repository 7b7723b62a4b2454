"""Partitioned predictions give the matrix that pandas would."""

import os
import signal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy.stats import chisquare

import fitindex as fi
from fitindex.models.request import Request
from fitindex.partitioned.backend import open_partitioned
from support import assert_same, simulated

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dask")]

MODELS = {"distinct": "p", "tied": "coarse", "logits": fi.Predictions("x", scale="logit")}
SMOOTHERS = ["ici", "e90", "emax", "miscalibration", "discrimination"]


def awkward(n):
    """Missing values, ties, weights, and partitions that are empty, all missing or of one class."""
    data = simulated(n).assign(
        coarse=lambda d: d["rough"].round(1).clip(0.05, 0.95), w=lambda d: d.index % 4, n=3
    )
    data["p"] = data["p"].mask(data.index % 17 == 0)
    data["word"] = data["y"].map({0: "no", 1: "yes"}).mask(data.index % 29 == 0)
    first, rest = data[: n // 4], data[n // 4 :]
    parts = [
        first[first["y"] == 1],
        data[:0],
        first[first["y"] == 0],
        data[data["p"].isna()],
        rest[::2],
        rest[1::2],
    ]
    return pd.concat(parts, ignore_index=True), dd.from_map(lambda part: part, parts, meta=data[:0])


def assert_as_in_memory(data, frame, models=MODELS, **arguments):
    arguments = {"y": "y", "indices": "all", "exclude": SMOOTHERS, "on_error": "raise", **arguments}
    partitioned, in_memory = (
        fi.compare(models, frame, **arguments),
        fi.compare(models, data, **arguments),
    )
    assert partitioned.about[0] == in_memory.about[0]
    if "sampling_weights" in arguments:  # On Dask they give point estimates only.
        pd.testing.assert_frame_equal(partitioned.matrix, in_memory.matrix, rtol=1e-9, atol=1e-12)
        assert partitioned.to_frame()["std_error"].isna().all()
        return
    frames = [own.to_frame() for own in (partitioned, in_memory)]
    for frame in frames:  # On Dask, average precision has only its value.
        whole = frame["index"] == "average_precision"
        frame.loc[whole, ["std_error", "lower", "upper"]] = np.nan
        frame.loc[whole, ["note", "code", "method"]] = ""
    assert_same(*frames, rtol=1e-9, atol=1e-12)
    assert_same(partitioned.pairs, in_memory.pairs, rtol=1e-9)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"y": "word"},
        {"weights": "w"},
        {"trials": "n"},
        {"sampling_weights": "rough"},
        {"options": {"hosmer_lemeshow": {"rule": "r"}}},
    ],
    ids=str,
)
def test_local_scheduler(arguments):
    assert_as_in_memory(*awkward(1000), **arguments)


def test_plugins_run_unchanged_or_say_why_not():
    plugins = [
        fi.fit_index(key="variance")(
            lambda bundle: (lambda mean: bundle.sum(lambda p: (p - mean) ** 2 / bundle.n))(
                bundle.mean(lambda p: p)
            )
        ),
        fi.fit_index(key="whole")(lambda bundle: float(bundle.p.max())),
        fi.fit_index(key="fails")(lambda bundle: bundle.sum(lambda p: p if len(p) < 8 else 1 / 0)),
    ]
    data, frame = awkward(400)
    result = fi.compare(["p", "coarse"], frame, y="y", plugins=plugins, indices=["default", "ici"])
    assert result["variance", "p"].value == pytest.approx(data["p"].var(ddof=0))
    assert [result[key, "p"].status for key in ("whole", "ici", "fails", "auc")] == [
        "undefined",
        "undefined",
        "error",
        "ok",
    ]


def test_passes_do_not_grow_with_the_indices():
    reads, data = [], simulated(100)
    frame = dd.from_map(lambda at: reads.append(at) or data, range(3), meta=data[:0])
    for indices in ("auc", "all"):
        reads.clear()
        fi.compare(["p", "rough"], frame, y="y", indices=indices)
        assert len(reads) == 3 * 3  # A survey, and a pass for each model.


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda frame: fi.compare("y ~ x", frame), "given as the names of its prediction columns"),
        (lambda frame: fi.compare("p", frame, y="y", by="g"), "not available on Dask"),
        (lambda frame: fi.compare("p", frame, y="y").bootstrap(cluster="g"), "in memory"),
        (lambda frame: fi.validate("y ~ x", frame), "compute"),
        (lambda frame: fi.compare("x", frame, y="y"), "scale"),
        (lambda frame: fi.compare("p", frame, y="g"), "3 values"),
        (lambda frame: fi.compare("pp", frame, y="y"), "Did you mean 'p'"),
        (lambda frame: fi.compare("p", frame[frame["y"] > 1], y="y"), "No rows"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(fi.FitIndexError, match=message):
        call(awkward(100)[1])


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_two_workers_one_of_which_is_killed(command, tmp_path):
    data, frame = awkward(30_000)
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},  # Any free port.
    }
    with LocalCluster(**settings, silence_logs=50) as cluster, Client(cluster) as client:
        assert_as_in_memory(data, frame, weights="w")
        victim = next(iter(client.run(os.getpid).values()))

        @fi.fit_index
        def killer(bundle):
            """Strikes once the sorted ranges are on the workers, with passes still to come."""
            total = bundle.sum(lambda y: y)
            if bundle.link.name == "probability" and victim in client.run(os.getpid).values():
                os.kill(victim, signal.SIGKILL)
            return total

        survived = fi.compare("p", frame, y="y", plugins=[killer])
        assert victim not in client.run(os.getpid).values()
        assert_same(survived.to_frame()[:-1], fi.compare("p", data, y="y"), rtol=1e-9)

        frame.to_parquet(tmp_path / "scores")
        ran = command(
            "compare", "scores", "p", "--y", "y", "--scheduler", cluster.scheduler_address
        )
        assert ran.code == 0 and f"{np.round(survived['auc', 'p'].value, 3)}" in ran.out


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.assign(y=1 - data["y"]),
        lambda data: data.assign(rough=data["rough"].to_numpy()[::-1]),
        lambda data: data[:50],
    ],
)
def test_a_file_that_changes_between_passes(tmp_path, change):
    data = simulated(300)
    data.to_parquet(path := tmp_path / "a.parquet")
    result = fi.compare(["p", "rough"], dd.read_parquet(path), y="y")
    change(data).to_parquet(path)
    for later in (lambda: result.pairs, lambda: result.plot("roc")):
        with pytest.raises(fi.FitIndexError, match="has changed"):
            later()


def test_the_order_of_rows_may_change_between_passes():
    data, rng = simulated(300), np.random.default_rng(0)
    frame = dd.from_map(lambda _: data.sample(frac=1, random_state=rng), [0], meta=data[:0])
    assert_as_in_memory(data, frame, ["p", "rough"])


def test_another_column_that_changes_between_passes():
    data = simulated(100)
    frame = dd.from_map(lambda _: data.copy(), [0], meta=data[:0])
    study = open_partitioned({"p": fi.Predictions("p")}, frame, Request(y="y"))[0]
    study.sample_rows(5, 0, ["g"])
    data["g"] = data["g"].to_numpy()[::-1]
    with pytest.raises(fi.InputError, match="has changed"):
        study.sample_rows(5, 0, ["g"])


def test_partitions_with_and_without_ties():
    data = simulated(6000)
    data.loc[:1999, "p"] = data["p"].round(2).clip(0.01, 0.99)
    data.loc[2000:2100, "p"] = data.loc[:100, "p"].to_numpy()
    assert_as_in_memory(data, dd.from_pandas(data, npartitions=40), ["p", "rough"])


def test_a_sample_of_the_usable_rows():
    data, frame = awkward(200)
    usable = data[data["p"].notna() & (data["w"] > 0)]
    study = open_partitioned({"p": fi.Predictions("p")}, frame, Request(y="y", weights="w"))[0]
    whole = study.sample_rows(1000, 0, ["x"])
    pd.testing.assert_frame_equal(
        *(
            rows[["y", "w", "p", "x"]].sort_values("x", ignore_index=True)
            for rows in (whole, usable)
        )
    )
    samples = [study.sample_rows(30, seed)["p"] for seed in range(100)]
    assert samples[0].equals(study.sample_rows(30, 0)["p"])
    assert all(sample.nunique() == len(sample) == 30 for sample in samples)
    counts = pd.concat(samples).value_counts().reindex(usable["p"], fill_value=0)
    assert chisquare(counts).pvalue > 0.01


def test_labels_are_kept():
    result = fi.compare("p", awkward(100)[1], y="y", indices="auc", labels={"p": "Old score"})
    assert "Old score" in result.render("json")


@pytest.mark.parametrize(("every", "warned"), [(4, True), (10, False)])
@pytest.mark.parametrize("arguments", [{}, {"trials": "n"}], ids=str)
def test_many_missing_outcomes_are_warned_of(every, warned, arguments):
    data = simulated(200).assign(n=3, y=lambda d: d["y"].mask(d.index % every == 0))
    for table in (data, dd.from_pandas(data, npartitions=3)):
        text = fi.compare("p", table, y="y", indices="auc", **arguments).render("json")
        assert ("The outcome is missing in 25% of the rows" in text) == warned
        assert ("The outcome is missing" in text) == warned


def test_a_model_is_sorted_from_its_own_columns():
    reads, data = [], simulated(100)

    def read(_, columns=None):
        reads.append(sorted(columns))
        return data[columns]

    fi.compare(["p", "rough"], dd.from_map(read, [0], meta=data[:0]), y="y")
    assert reads == [["p", "rough", "y"], ["p", "y"], ["rough", "y"]]


@pytest.mark.parametrize("column", ["y", "rough"])
def test_rows_that_change_before_they_are_sorted(column):
    data = simulated(100)
    versions = [data.assign(**{column: 1 - data[column]}), data]
    frame = dd.from_map(lambda _: versions.pop(), [0], meta=data[:0])
    with pytest.raises(fi.InputError, match="has changed"):
        fi.compare("rough", frame, y="y")
