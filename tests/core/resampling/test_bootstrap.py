import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.genmod.families import Binomial

import fitindex as fi
from support import assert_same, flat, load, pair, simulated

pytestmark = pytest.mark.slow

DATA = simulated(600, decimals=1)
SOME = ["auc", "brier", "entropy"]


@fi.fit_index
def mean_p(bundle):
    return float(bundle.p.mean())


@pytest.mark.parametrize("layout", ["rows", "weights", "trials"])
def test_standard_errors_match_theory(layout):
    grouped = DATA.groupby(["p", "rough"])["y"].agg(y="sum", count="size").reset_index()
    data = {
        "rows": DATA,
        "weights": DATA.value_counts(["y", "p", "rough"]).reset_index(),
        "trials": grouped,
    }[layout]
    arguments = {} if layout == "rows" else {layout: "count"}
    plain = fi.compare(
        ["p", "rough"], data, y="y", indices=[*SOME, "mean_p"], plugins=[mean_p], **arguments
    )
    result = plain.bootstrap(1000, seed=1)
    expected = {
        "auc": plain["auc", "p"].std_error,
        "brier": stats.sem((DATA["y"] - DATA["p"]) ** 2),
        "mean_p": stats.sem(DATA["p"]),
    }
    for key, std_error in expected.items():
        assert result[key, "p"].std_error == pytest.approx(std_error, rel=0.08)
        assert result[key, "p"].upper - result[key, "p"].lower == pytest.approx(
            3.92 * std_error, rel=0.12
        )
    assert pair(result, "auc").std_error == pytest.approx(pair(plain, "delong").std_error, rel=0.08)
    assert result.matrix.equals(plain.matrix)


def test_clusters_are_resampled_whole():
    repeated = pd.concat([DATA.reset_index()] * 4)
    result = fi.compare(["p", "rough"], repeated, y="y", indices=SOME).bootstrap(
        200, seed=1, cluster="index"
    )
    single = fi.compare(["p", "rough"], DATA, y="y", indices=SOME).bootstrap(200, seed=1)
    assert list(result.to_frame()["std_error"]) == pytest.approx(
        list(single.to_frame()["std_error"])
    )
    assert result.to_frame()["p_value"].isna().all()
    plain = fi.compare(["p", "rough"], DATA, y="y", indices=SOME)
    assert pair(result, "delong").std_error == pytest.approx(
        pair(plain, "delong").std_error, rel=0.1
    )


def test_clusters_give_the_coefficients_their_sandwich():
    result = fi.compare("y ~ x", DATA).bootstrap(5, seed=1, cluster="z")
    fit = smf.gee("y ~ x", "z", DATA, family=Binomial()).fit(cov_type="bias_reduced")
    np.testing.assert_allclose(result.coefficients["std_error"], fit.bse, rtol=1e-6)


def test_bias_corrected_percentiles_against_scipys_resamples():
    """The variance of a few skewed values, whose resamples mostly fall short of it."""
    p = stats.beta(1, 8).ppf((np.arange(30) + 0.5) / 30)
    spread = fi.fit_index(key="spread")(lambda bundle: float(bundle.p.var()))
    plain = fi.compare({"m": p}, y=np.arange(30) % 2, indices="spread", plugins=[spread])
    found = plain.bootstrap(6000, seed=1, workers=1)["spread", "m"]
    resampled = stats.bootstrap([p], np.var, n_resamples=100_000, random_state=0)
    draws = resampled.bootstrap_distribution
    bias = stats.norm.ppf(np.mean(draws < p.var()))
    shares = stats.norm.cdf(2 * bias + stats.norm.ppf([0.025, 0.975]))
    assert shares[0] > 0.05  # So plain percentiles would fail.
    reached = [np.mean(draws < end) for end in (found.lower, found.upper)]
    # Three Monte Carlo errors, from the quantile and from the bias.
    density = stats.norm.pdf(stats.norm.ppf(shares))
    errors = np.sqrt((shares * (1 - shares) + 2 * np.pi * density**2) / 6000)
    assert (abs(reached - shares) < 3 * errors).all()
    assert "bias-corrected" in found.method


def test_training_rows_are_refitted_or_withheld():
    models = {"fit": "y ~ x + z", "declared": fi.Predictions("p", n_params=3)}
    result = fi.compare(models, DATA).bootstrap(300, seed=1)
    fresh = [
        fi.compare({"m": "y ~ x + z"}, simulated(600, s, 1), indices="entropy")[
            "entropy", "m"
        ].value
        for s in range(150)
    ]
    assert result["entropy", "fit"].std_error == pytest.approx(np.std(fresh), rel=0.2)
    assert np.isnan(result["auc", "declared"].lower) and "cannot be refitted" in flat(result)
    table = result.to_frame().set_index("index")
    assert (
        table.loc[["n", "lr", "aic", "deviance", "hosmer_lemeshow", "pearson", "se"], "lower"]
        .isna()
        .all()
    )


def test_undefined_replicates_are_counted():
    result = fi.compare({"m": np.linspace(0.1, 0.9, 20)}, y=np.arange(20) % 10 == 5).bootstrap(
        1000, seed=1
    )
    lost = int(result["auc", "m"].note.split(" of 1,000")[0].split()[-1])
    assert lost == pytest.approx(1000 * 0.9**20, abs=35) and not result["brier", "m"].note


@pytest.mark.parametrize(
    "arguments",
    [
        {"by": "g"},
        {"sampling_weights": "rough"},
        {"test": simulated(200, 1)},
        {"rows": "each", "trials": "n"},
    ],
    ids=lambda arguments: next(iter(arguments)),
)
def test_every_estimate_gets_an_interval(arguments):
    data = DATA.assign(n=2, z=DATA["z"].mask(DATA.index < 9))
    models = [fi.Formula("y ~ x", offset="z"), "y ~ 0 + x", "p"]
    result = fi.compare(models, data, indices="all", on_error="raise", **arguments).bootstrap(
        8, seed=1
    )
    estimates = [
        plugin.info.key for plugin in fi.Registry().plugins() if plugin.info.kind == "estimate"
    ]
    table = result.to_frame().query(
        "status == 'ok' and `index` in @estimates", local_dict={"estimates": estimates}
    )
    # One heavily weighted subject at its target makes a rate there jump, as a tie does.
    at_target = table["index"].isin(["sensitivity_at", "specificity_at"])
    jumps = at_target & table["note"].str.contains("jumps at the target")
    withheld = (table["index"] == "emax") | (jumps & ("sampling_weights" in arguments))
    assert len(table) > 60 and table["lower"].isna().equals(withheld)


def test_three_classes():
    result = fi.compare(
        {"m": fi.Formula("Sat ~ Infl", family="multinomial")}, load("housing.csv")
    ).bootstrap(20, seed=1)
    assert result["auc", "m"].lower < result["auc", "m"].value < result["auc", "m"].upper


def test_one_seed_gives_one_answer_on_any_number_of_workers(capsys):
    local = fi.fit_index(key="local")(lambda bundle: bundle.mean(lambda y, p: abs(y - p)))
    result = fi.compare(["y ~ x + g", "p"], DATA, plugins=[local])
    first, second = (
        result.bootstrap(100, seed=3, workers=1),
        result.bootstrap(100, seed=3, workers=2),
    )
    assert_same(first, second, rtol=0, atol=0)
    assert_same(first.pairs, second.pairs, rtol=0, atol=0)
    assert first["auc", "p"].lower != result.bootstrap(100, seed=4)["auc", "p"].lower
    assert capsys.readouterr().err == ""


def test_work_goes_to_other_processes_unless_it_cannot_travel():
    lock = threading.Lock()
    plugins = {
        False: fi.fit_index(key="pid")(lambda bundle: os.getpid()),
        True: fi.fit_index(key="pid")(lambda bundle: lock and os.getpid()),
    }
    for stays, plugin in plugins.items():
        result = fi.compare("p", DATA, y="y", indices="pid", plugins=[plugin])
        assert (result.bootstrap(100, workers=2)["pid", "p"].std_error == 0) == stays


@pytest.mark.skipif(os.name == "nt", reason="Needs a pseudo-terminal.")
def test_a_terminal_shows_progress_and_ctrl_c_stops_cleanly(tmp_path):
    import pty
    import termios

    DATA.to_csv(tmp_path / "a.csv")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    words = [
        sys.executable,
        "-m",
        "fitindex",
        "compare",
        tmp_path / "a.csv",
        "y ~ x",
        "--bootstrap",
        "100000",
        "--workers",
        "2",
    ]
    with subprocess.Popen(words, stderr=theirs, start_new_session=True) as process:
        try:
            os.close(theirs)
            shown = b""
            while shown.count(b"Bootstrap") < 4:
                shown += os.read(ours, 4096)
            os.killpg(process.pid, signal.SIGINT)
            assert process.wait(60) == 130
            shown += os.read(ours, 65536)
        finally:
            process.kill()
            os.close(ours)
    assert b"Stopped." in shown and b"Traceback" not in shown


def test_subgroups():
    data = DATA.assign(g=DATA["g"].mask(DATA.index < 40))
    result = fi.compare({"fit": "y ~ x", "p": "p"}, data, by="g")
    assert list(result.matrix.index.unique("group")) == ["a", "b", "c", "(missing)"]
    for group, rows in data.groupby("g"):
        own = result.to_frame().query(f"group == '{group}' and model == 'p'").drop(columns="group")
        assert_same(own, fi.compare("p", rows, y="y"))
        assert result["auc", "fit", group].value == pytest.approx(
            roc_auc_score(rows["y"], rows["x"])
        )
        assert "needs_fit" in result["aic", "fit", group].codes
        assert np.isnan(result["hosmer_lemeshow", "fit", group].p_value)
    assert set(result.pairs["group"]) == {"a", "b", "c", "(missing)"}
    in_b = data[data["g"] == "b"]
    assert f" b fit {len(in_b)} {in_b['y'].sum()} " in " ".join(str(result).split())


@pytest.mark.skipif(os.name == "nt", reason="Needs POSIX signals.")
def test_workers_end_with_a_parent_that_is_killed():
    code = """
import os, sys, time
import fitindex as fi
def pid(bundle):
    if os.getpid() != parent:
        print(os.getpid(), flush=True)
        time.sleep(300)
    return 1.0
parent = os.getpid()
result = fi.compare([0.2, 0.6], y=[0, 1], indices="pid", plugins=[fi.fit_index(pid)])
result.bootstrap(200, workers=2)
"""
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert int(process.stdout.readline()) != process.pid
        process.terminate()
        process.communicate(timeout=60)  # The pipe stays open for as long as any worker lives.


def test_concurrent_calls_leave_blas_as_it_was():
    from threadpoolctl import threadpool_info, threadpool_limits

    from fitindex.arrays import one_blas_thread

    with threadpool_limits(2, "blas"):
        before, first, second = threadpool_info(), one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__(), first.__exit__(), second.__exit__()
        assert threadpool_info() == before


def test_work_that_workers_cannot_unpickle_stays_here():
    class Unloadable:
        def __reduce__(self):
            return int, ("not a number",)

    held = Unloadable()
    plugin = fi.fit_index(key="own")(lambda bundle: bundle.mean(lambda p: p) * bool(held))
    result = fi.compare("p", DATA, y="y", indices="own", plugins=[plugin])
    assert_same(*(result.bootstrap(100, seed=1, workers=workers) for workers in (1, 2)))
