"""R's values are from metafor 3.8: rma(test = "knha") and predict(pi.type = "riley").

The AUCs and their variances were pROC's. `test_pooled_counts.py` has what is pooled from counts.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx  # noqa: PT013
from scipy.special import expit

import fitindex as fi
from fitindex import testing
from fitindex_plugins.indices.oe_ratio import oe_ratio
from fitindex_plugins.tables.pooled import pooled
from support import flat, simulated

NUMBERS = ["value", "lower", "upper", "prediction_lower", "prediction_upper", "tau", "i2"]
NUMBERS += ["heterogeneity_p"]
SHIP = fi.titanic().dropna(subset="fare")
SHIP = SHIP.assign(
    centre=SHIP["sex"] + SHIP["pclass"].astype(str),
    p=expit(-1 + SHIP["fare"] / 100 + 1.5 * (SHIP["sex"] == "female")),
)
DATA = simulated(1200).assign(site=lambda rows: "s" + (rows.index % 6).astype(str))


def table(data=DATA, models="p", indices="auc", **arguments):
    arguments = {"y": "y", "by": "site", "on_error": "raise"} | arguments
    return fi.compare(models, data, indices=indices, **arguments).table("pooled")


def test_auc_and_its_difference_against_metafor():
    models = {name: fi.Predictions(name, scale="score") for name in ("fare", "parch")}
    found = table(SHIP, models, y="survived", by="centre").set_index(["model", "reference"])
    own, gap = found.loc["fare", ""], found.loc["parch", "fare"]
    assert list(own[NUMBERS]) == approx(
        [0.512819, 0.4135415, 0.6110952, 0.2778174, 0.7422868, 0.3273421, 0.7034507, 0.00453714],
        rel=1e-5,
    )
    assert list(gap[[*NUMBERS[:4], "p_value"]]) == approx(
        [0.04065882, -0.002712521, 0.08403017, -0.02284045, 0.06087812], rel=1e-5
    )
    assert list(gap[["tau", "i2"]]) == approx([0.01544016, 0.113797], rel=1e-5)
    assert (own["scale"], gap["scale"], own["centres"]) == ("logit", "identity", 6)
    assert np.isnan(own["p_value"])


@fi.fit_index(range=(0, np.inf), scale="log")
def bare_ratio(bundle):
    """O/E without its counts, so that it is weighted by inverse variance."""
    return replace(oe_ratio(bundle), observed_expected=None)


BARE_RATIO = {"indices": "bare_ratio", "plugins": [bare_ratio], "y": "survived", "by": "centre"}


def test_a_ratio_on_the_log_scale_against_metafor():
    row = table(SHIP, **BARE_RATIO).iloc[0]
    assert row["method"] == "inverse variance"
    assert list(row[NUMBERS[:7]]) == approx(
        [0.7994718, 0.5158985, 1.238917, 0.2368786, 2.698239, 0.4036175, 0.9845474], rel=1e-5
    )


def test_close_centres_are_flagged_and_a_range_is_no_scale():
    known = {0: (0.1, 0.1), 1: (0.12, 0.2), 2: (0.15, 0.05), 3: (0.09, 0.3)}

    @fi.fit_index(range=(-1, 1))
    def stated(bundle):
        value, error = known[bundle.group]
        return fi.Result(value, std_error=error, lower=value - error, upper=value + error)

    result = fi.compare("p", DATA, y="y", by=DATA.index % 4, plugins=[stated], indices="stated")
    plain, modified = (result.table("pooled", modified=own).iloc[0] for own in (False, True))
    assert list(plain[NUMBERS]) == approx(
        [0.1380311, 0.09950523, 0.176557, 0.0859443, 0.1901179, 0, 0, 0.9716303], rel=1e-5
    )
    assert list(modified[NUMBERS[1:5]]) == approx(  # test = "adhoc"
        [0.0005845895, 0.2754776, -0.04779594, 0.3238581], rel=1e-5
    )
    assert plain["note"].codes == ("narrow_interval",) and not modified["note"]


def test_centres_without_a_standard_error_are_counted_and_named():
    perfect = DATA["p"].gt(0.5).astype(int)
    data = DATA.assign(
        y=DATA["y"].mask(DATA["site"] == "s0", 0).mask(DATA["site"] == "s1", perfect)
    )
    row = table(data.replace({"site": {"s0": "{s0}"}})).iloc[0]
    assert (row["centres"], row["left_out"]) == (4, 2) and "{s0} and s1" in row["note"]
    assert list(row[NUMBERS]) == approx(list(table(DATA.query("site > 's1'")).iloc[0][NUMBERS]))
    alone = table(data.query("site < 's3'")).iloc[0]
    assert np.isnan(alone["value"]) and "few_centres" in alone["note"].codes


def test_training_rows_are_no_centre():
    tests = {f"t{at}": simulated(200, at) for at in (1, 2, 3)}
    found = [
        fi.compare("y ~ x", DATA, test=own, indices="auc").table("pooled")
        for own in (tests, {"train": DATA, **tests})
    ]
    pd.testing.assert_frame_equal(*found)
    assert found[1]["centres"].tolist() == [3]


def test_centres_held_out_in_turn_against_statsmodels():
    parts = [
        rows.assign(p=smf.logit("y ~ x", DATA[DATA["site"] != site]).fit(disp=0).predict(rows))
        for site, rows in DATA.groupby("site")
    ]
    keys = ["auc", "oe_ratio", "calibration_slope"]
    checked = fi.validate("y ~ x", DATA, cluster="site", folds=6, indices=keys, seed=1, workers=1)
    np.testing.assert_allclose(
        checked.table("pooled")[NUMBERS], table(pd.concat(parts), indices=keys)[NUMBERS], atol=1e-6
    )


def test_shared_clusters_are_refused_and_nested_ones_count_once():
    with pytest.raises(fi.Undefined, match="share clusters"):
        table(DATA.assign(id=DATA.index % 25), cluster="id")
    once = SHIP.assign(id=range(len(SHIP)))
    copies = pd.concat([once] * 3, ignore_index=True)
    row = table(copies, cluster="id", **BARE_RATIO).iloc[0]
    assert row["i2"] == approx(0.9845474, abs=1e-3)  # As for one copy.


def test_the_calls_reference_and_notes(tmp_path):
    models = {"a": "p", "b": "rough", "c": DATA["p"] ** 2}
    found = table(models=models, indices=["log_loss", "ece"], reference="c")
    assert set(found["reference"]) == {"", "c"}
    assert found.query("index == 'ece'")["value"].isna().all()
    result = fi.compare("p", DATA[:240], y="y", by="site", indices="auc")
    result.save(tmp_path / "a.json", show=["matrix", "pooled"])
    text = flat(fi.load(tmp_path / "a.json").render(show=["pooled", "methods"]))
    assert "Most centres have fewer than 25" in text and "Hartung J, Knapp G (2001)" in text
    with pytest.raises(fi.InputError, match="'aic' is a total"):
        result.table("pooled", indices="aic")
    with pytest.raises(fi.Undefined, match="At least two test samples or subgroups"):
        table(by=None)


def test_it_conforms():
    testing.check_table(pooled)


def test_small_centres_have_intervals_and_one_caveat():
    rows = DATA.assign(site=(DATA.index % 40).astype(str))
    small = table(rows, indices=["auc", "oe_ratio"])
    assert small[NUMBERS].notna().all(axis=None)
    assert sum("small_centres" in note.codes for note in small.attrs["notes"]) == 1
    assert not [note for note in table().attrs["notes"] if "small_centres" in note.codes]
    result = fi.compare("p", rows, y="y", by="site", on_error="raise")
    assert "Most centres have fewer than 25" in result.figure("subgroups", index="auc").get_label()


def test_rows_without_a_centre_are_not_pooled():
    data = DATA.assign(site=DATA["site"].where(DATA["site"] != "s0"))
    found, expected = table(data), table(data.dropna(subset="site"))
    assert (found["centres"].item(), found["left_out"].item()) == (5, 0)
    assert list(found.loc[0, NUMBERS]) == approx(list(expected.loc[0, NUMBERS]))
    report = fi.compare("p", data, y="y", by="site").render(show="pooled")
    assert "Rows whose subgroup is missing are not pooled." in flat(report)
