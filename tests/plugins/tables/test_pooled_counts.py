"""Proportions and O/E pooled from their counts. `tests/data/pooling.R` made R's values."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy.special import expit

import fitindex as fi
from support import DATA, flat, load, simulated

R = json.loads((DATA / "r_pooling.json").read_text())
EDGES = R["counts"]["centres at 0% and 100%"]
NUMBERS = list(EDGES["expected"])
SHIP = fi.titanic().dropna(subset="fare")
SHIP = SHIP.assign(
    centre=SHIP["sex"] + SHIP["pclass"].astype(str),
    p=expit(-1 + SHIP["fare"] / 100 + 1.5 * (SHIP["sex"] == "female")),
)
ROWS = simulated(600).assign(site=lambda rows: "s" + (rows.index % 6).astype(str))


def assert_agrees(row, expected, method):
    """lme4 finds its optimum and its Hessian to about four digits."""
    wanted = [np.nan if expected[name] is None else expected[name] for name in NUMBERS]
    assert list(row[NUMBERS[:-1]]) == approx(wanted[:-1], rel=2e-4, abs=1e-5, nan_ok=True)
    assert row["heterogeneity_p"] == approx(wanted[-1], rel=1e-5)
    assert (row["method"], row["left_out"]) == (method, 0)


def table_of_counts(hits, events):
    """Grouped rows. Each centre has its hits and misses, a false alarm and five rejections."""
    rows = []
    for centre, (n_hits, n_events) in enumerate(zip(hits, events, strict=True)):
        cells = [(1, 0.8, n_hits), (1, 0.2, n_events - n_hits), (0, 0.8, 1), (0, 0.2, 5)]
        rows += [(f"s{centre}", *cell) for cell in cells]
    return pd.DataFrame(rows, columns=["site", "y", "p", "n"]).query("n > 0")


def compared(data, indices="sensitivity", **arguments):
    arguments = {"y": "y", "by": "site", "on_error": "raise"} | arguments
    return fi.compare("p", data, indices=indices, **arguments)


def pooled_row(*arguments, **keywords):
    return compared(*arguments, **keywords).table("pooled").iloc[0]


def edge_rows():
    grouped = table_of_counts(EDGES["numerators"], EDGES["denominators"])
    return grouped.loc[grouped.index.repeat(grouped["n"])].reset_index(drop=True)


@pytest.mark.parametrize("name", R["counts"])
def test_sensitivity_agrees_with_rma_glmm(name):
    case = R["counts"][name]
    data = table_of_counts(case["numerators"], case["denominators"])
    row = pooled_row(data, weights="n", level=case["level"])
    assert_agrees(row, case["expected"], "binomial-normal")
    assert row["scale"] == "logit" and np.isnan(row["p_value"]) and not row["note"]


@pytest.mark.parametrize("index", ["sensitivity", "specificity", "ppv", "npv", "accuracy"])
def test_every_proportion_is_pooled_from_its_own_counts(index):
    """The rows are rearranged so that each index has the counts that sensitivity had."""
    rows = edge_rows()
    if index in ("ppv", "npv"):
        rows = rows.assign(y=(rows["p"] > 0.5) * 1, p=0.2 + 0.6 * rows["y"])
    if index in ("specificity", "npv"):
        rows = rows.assign(y=1 - rows["y"], p=1 - rows["p"])
    if index == "accuracy":
        rows = rows.query("y == 1")
        flipped = rows.index % 2 == 0
        rows = rows.assign(y=1 - flipped, p=rows["p"].mask(flipped, 1 - rows["p"]))
    assert_agrees(pooled_row(rows, index), EDGES["expected"], "binomial-normal")


@pytest.mark.slow
def test_averages_that_equal_the_accuracy_are_pooled_as_it_is():
    rows = edge_rows().query("y == 1")
    y = rows.index.to_numpy() % 3
    predicted = np.where(rows["p"] > 0.5, y, (y + 1) % 3)
    probabilities = 0.2 + 0.4 * np.eye(3)[predicted]
    micro = [f"{key}(average='micro')" for key in ("sensitivity", "ppv", "f1")]
    keys = ["accuracy", "sensitivity(average='weighted')", *micro]
    result = fi.compare({"m": probabilities}, y=y, by=rows["site"].to_numpy(), indices=keys)
    pooled = result.table("pooled")
    assert len(pooled) == len(keys)
    for _, row in pooled.iterrows():
        assert_agrees(row, EDGES["expected"], "binomial-normal")


def test_a_bootstrap_leaves_the_counts_as_they_are():
    result = compared(edge_rows()).bootstrap(50, seed=1, workers=1)
    assert_agrees(result.table("pooled").iloc[0], EDGES["expected"], "binomial-normal")


def test_a_centre_with_no_denominator_is_named_and_changes_nothing():
    data = table_of_counts([*EDGES["numerators"], 0], [*EDGES["denominators"], 0])
    row = pooled_row(data, weights="n")
    assert (row["centres"], row["left_out"]) == (8, 1) and "s8" in row["note"]
    assert row["value"] == approx(EDGES["expected"]["value"], rel=2e-4)


def test_centres_that_are_all_at_an_edge():
    perfect = pooled_row(table_of_counts([5, 8, 3], [5, 8, 3]), weights="n")
    assert perfect["value"] == 1 and perfect[NUMBERS[1:]].isna().all()
    assert perfect["note"].codes == ("no_variance",)
    split = pooled_row(table_of_counts([5, 0, 3], [5, 8, 3]), weights="n")
    assert split[NUMBERS].isna().all() and split["note"].codes == ("at_edge",)


def test_observed_over_expected_agrees_with_rma_glmm_on_scaled_counts():
    row = pooled_row(SHIP, "oe_ratio", y="survived", by="centre")
    assert_agrees(row, R["oe_ratio"], "scaled Poisson-normal")
    assert row["scale"] == "log"


@pytest.mark.parametrize("design", ["strata", "clusters"])
def test_under_a_design_the_counts_are_scaled(design):
    data = load("nhanes.csv").rename(columns={"p_a": "p"})
    # The scale of one centre's weights says nothing of how much it knows.
    data["weight"] *= np.where(data["stratum"] == 80, 1000, 1)
    data["unit"] = 100 * data["stratum"] + data.index % 20
    arguments = {"y": "high", "by": "stratum", "sampling_weights": "weight", "cutoff": 0.12}
    arguments["variance"] = "sandwich"  # This is R's, which ignores each unit's share.
    arguments |= {"cluster": "unit"} if design == "clusters" else {"strata": "stratum"}
    pooled = compared(data, ["sensitivity", "oe_ratio"], **arguments).table("pooled")
    rows = pooled.set_index("index")
    assert_agrees(rows.loc["sensitivity"], R[design]["sensitivity"], "scaled binomial-normal")
    assert_agrees(rows.loc["oe_ratio"], R[design]["oe_ratio"], "scaled Poisson-normal")


def test_copies_within_a_cluster_count_once_and_centres_at_an_edge_still_count():
    once = edge_rows().assign(subject=lambda rows: rows.index)
    single = pooled_row(once, cluster="subject")
    copied = pooled_row(pd.concat([once] * 4, ignore_index=True), cluster="subject")
    assert list(copied[NUMBERS]) == approx(list(single[NUMBERS]), rel=1e-5)
    assert (copied["centres"], copied["method"]) == (8, "scaled binomial-normal")


def test_a_centre_of_one_cluster_borrows_the_design_effect():
    row = pooled_row(ROWS, cluster=np.where(ROWS["site"] == "s0", -1, ROWS.index))
    assert row["centres"] == 6 and row["note"].codes == ("borrowed_design_effect",)


def test_imputations_agree_with_r():
    data = load("pima_imputed.csv")
    data = data.assign(p=expit((data["skin"] - 29.5) / 10), site=data["npreg"] % 5)
    row = pooled_row(data, y="type", imputation="imputation")
    assert_agrees(row, R["imputations"], "scaled binomial-normal")


def test_censored_outcomes_are_never_taken_as_binomial():
    time = np.random.default_rng(0).exponential(size=len(ROWS))
    result = compared(ROWS.assign(time=time), time="time", horizon=1)
    row = result.table("pooled").iloc[0]
    assert row["method"] == "scaled binomial-normal" and row[NUMBERS].notna().all()
    assert "fitindex's own scaling" in flat(result.render(show=["pooled", "methods"]))


def test_training_rows_agree_with_r_and_are_called_apparent():
    arguments = {"by": "centre", "indices": "sensitivity", "cutoff": 0.35}
    pooled = fi.compare("survived ~ fare + sibsp", SHIP, **arguments).table("pooled")
    assert_agrees(pooled.iloc[0], R["training_rows"], "binomial-normal")
    assert any("apparent" in note.codes for note in pooled.attrs["notes"])


def test_centres_held_out_in_turn_agree_with_r():
    folds = {"cluster": "centre", "folds": 6, "seed": 1, "workers": 1}
    model = "survived ~ fare + sibsp"
    checked = fi.validate(model, SHIP, indices="sensitivity", cutoff=0.35, **folds)
    expected = R["held_out"]
    assert_agrees(checked.table("pooled").iloc[0], expected, "binomial-normal")
    figure = checked.figure("subgroups")
    (diamond,) = [patch for patch in figure.axes[0].patches if patch.get_zorder() == 3]
    corners = [expected[corner] for corner in ("lower", "value", "upper")]
    assert list(diamond.get_xy()[:3, 0]) == approx(corners, rel=2e-4)
    assert "binomial-normal" in figure.get_label()


def test_subgroups_of_random_folds_have_no_counts_to_pool():
    arguments = {"by": "site", "indices": "sensitivity", "repeats": 1, "seed": 1, "workers": 1}
    row = fi.validate("y ~ x", ROWS, folds=3, **arguments).table("pooled").iloc[0]
    assert np.isnan(row["value"]) and row["note"].codes == ("validated_proportion",)


def test_a_cutoff_that_was_chosen_on_these_rows_is_not_pooled():
    arguments = {"by": "site", "indices": "sensitivity", "cutoff": fi.Cutoff("youden")}
    row = fi.compare("y ~ x", ROWS, **arguments).table("pooled").iloc[0]
    assert row[NUMBERS].isna().all() and "few_centres" in row["note"].codes


def test_an_index_that_no_centre_has_is_refused_with_the_reason():
    scores = {"p": fi.Predictions("x", scale="score")}
    result = fi.compare(scores, ROWS, y="y", by="site", indices="auc")
    row = result.table("pooled", indices="oe_ratio").iloc[0]
    assert row["note"].startswith("No centre has a value.") and len(row["note"].codes) == 2


def test_the_report_names_each_method_and_opens_again(tmp_path):
    result = fi.compare(["p", "rough"], ROWS, y="y", by="site", indices=["auc", "ppv", "npv"])
    result.save(tmp_path / "a.json", show=["matrix", "pooled"])
    text = flat(fi.load(tmp_path / "a.json").render(show=["pooled", "methods"]))
    assert "inverse variance for AUC and differences; binomial-normal for " in text
    assert "Stijnen T, Hamza TH" in text and "own scaling" not in text


def test_small_centres_need_no_caveat_where_counts_are_pooled():
    notes = compared(edge_rows(), ["sensitivity", "oe_ratio"]).table("pooled").attrs["notes"]
    assert "small_centres" not in {code for note in notes for code in note.codes}


# Indices of third parties


def test_a_declared_proportion_agrees_with_rma_glmm():
    @fi.fit_index(range=(0, 1))
    def caught(bundle):
        hits, events = bundle.sum(lambda y, p: (y * (p > 0.5), y))
        return fi.Result(hits / events, proportion=(hits, events))

    row = pooled_row(edge_rows(), "caught", plugins=[caught])
    assert_agrees(row, EDGES["expected"], "binomial-normal")
    assert row["scale"] == "logit"  # Although the index declares no scale.


def stating(result_of):
    """An index that gives the result of each of the centres of `ROWS`, by its position."""

    @fi.fit_index(range=(0, np.inf))
    def stated(bundle):
        return result_of(int((bundle.group or "s0")[1]))

    return {"indices": "stated", "plugins": [stated]}


def test_counts_with_poisson_errors_agree_with_rma_glmm():
    """The design effect is then 1. The first centre has no events."""
    case = R["poisson"]

    def ratio(centre):
        observed, expected = case["numerators"][centre], case["denominators"][centre]
        value, error = observed / expected, observed**0.5 / expected
        limits = {"lower": 0, "upper": value + 2 * error}
        return fi.Result(value, std_error=error, observed_expected=(observed, expected), **limits)

    assert_agrees(pooled_row(ROWS, **stating(ratio)), case["expected"], "scaled Poisson-normal")


def test_counts_in_only_some_centres_are_refused():
    def share(centre):
        counts = (5, 10) if centre else None
        return fi.Result(0.5, std_error=0.1, lower=0.3, upper=0.7, proportion=counts)

    row = pooled_row(ROWS, **stating(share))
    assert np.isnan(row["value"]) and row["note"].codes == ("no_counts",)


@pytest.mark.parametrize(
    ("value", "declared", "message"),
    [
        (0.5, {"proportion": 10}, "tuple of two numbers"),
        (0.5, {"proportion": (1, 2, 3)}, "tuple of two numbers"),
        (0.5, {"proportion": ("1", "2")}, "tuple of two numbers"),
        (0.5, {"proportion": (-1, -2)}, "a numerator of at least 0"),
        (0.5, {"proportion": (0, 0)}, "a denominator above 0"),
        (0.5, {"proportion": (np.nan, 2)}, "a numerator of at least 0"),
        (0.5, {"proportion": (1, 3)}, "is 1 / 3, but its value is 0.5"),
        (1.5, {"proportion": (3, 2)}, "above the denominator"),
        (0.5, {"observed_expected": (2, 1)}, "is 2 / 1, but its value is 0.5"),
        (0.5, {"proportion": (1, 2), "observed_expected": (1, 2)}, "not both"),
    ],
)
def test_a_bad_declaration_is_the_plugins_fault(value, declared, message):
    with pytest.raises(fi.PluginError, match=message):
        compared(ROWS, **stating(lambda centre: fi.Result(value, **declared)))
