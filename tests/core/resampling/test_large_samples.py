"""With many rows, resamples of fewer subjects stand in for full ones."""

import dask.dataframe as dd
import numpy as np
import pytest

import fitindex as fi
from fitindex.partitioned import study as partitioned_study
from support import simulated

pytestmark = pytest.mark.slow

DATA = simulated(60_000)
ERRORS = {name: (DATA["y"] - DATA[name]) ** 2 for name in ("p", "rough")}
EXPECTED = [own.std() / len(own) ** 0.5 for own in (ERRORS["p"], ERRORS["rough"] - ERRORS["p"])]


def standard_errors(result):
    return [
        result["brier", "p"].std_error,
        result.pairs.query("test == 'brier'")["std_error"].item(),
    ]


@pytest.mark.parametrize("full", [False, True])
def test_the_standard_error_is_that_of_a_mean(full):
    plain = fi.compare(["p", "rough"], DATA, y="y", indices=["brier", "ks"], tests=[])
    result = plain.bootstrap(200, seed=1, workers=1, full=full)
    assert standard_errors(result) == pytest.approx(EXPECTED, rel=0.15)
    header = " ".join(result.about)
    assert ("rescaled" in header and "Full-size resamples were used for ks" in header) != full
    assert result["brier", "p"].value == pytest.approx(ERRORS["p"].mean())


def test_rare_events_get_full_resamples():
    rare = DATA.assign(y=DATA["y"] * (DATA.index % 20 == 0))
    assert "rescaled" not in str(fi.compare("p", rare, y="y", indices="auc").bootstrap(5, seed=1))


def test_dask_scales_up_a_sample_of_its_rows(monkeypatch):
    monkeypatch.setattr(partitioned_study, "_SAMPLE_ROWS", 20_000)
    monkeypatch.setattr(partitioned_study, "_SAMPLE_EVENTS", 1000)
    frame, arguments = dd.from_pandas(DATA, npartitions=3), {"y": "y", "indices": ["auc", "brier"]}
    exact, found = (
        fi.compare(["p", "rough"], own, **arguments).pairs.set_index("test").loc["delong"]
        for own in (DATA, frame)
    )
    assert found["value"] == pytest.approx(exact["value"]) and "20,000 subjects" in found["note"]
    assert found["std_error"] == pytest.approx(exact["std_error"], rel=0.05)
    assert np.isfinite([found["lower"], found["p_value"]]).all()
    result = fi.compare(["p", "rough"], frame, tests=[], **arguments)
    assert standard_errors(result.bootstrap(200, seed=1)) == pytest.approx(EXPECTED, rel=0.15)
    with pytest.raises(fi.InputError, match="in memory"):
        result.bootstrap(full=True)


def test_dask_rescales_an_index_that_is_asked_for_after_the_bootstrap(monkeypatch):
    monkeypatch.setattr(partitioned_study, "_SAMPLE_ROWS", 20_000)
    monkeypatch.setattr(partitioned_study, "_SAMPLE_EVENTS", 1000)
    result = fi.compare("p", dd.from_pandas(DATA, npartitions=3), y="y", indices="ks")
    (found,) = result.bootstrap(200, seed=1).failures("brier.std_error<0")
    squares = (DATA["y"] - DATA["p"]) ** 2
    assert found.value == pytest.approx(squares.sem(), rel=0.15)
