"""Each law says one study in two ways. Every index and every registered table must then agree.

The studies are seeded, and have one to four options. FITINDEX_STUDIES=50 draws 50 times as many.
"""

import os
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import logit

import fitindex as fi
from fitindex.cli.main import cli
from studies import HORIZON, OPTIONS, SCHEMES, VALIDATING, draw_options, draw_study, everything

pytestmark = pytest.mark.slow

N_STUDIES = 2 * int(os.environ.get("FITINDEX_STUDIES", "1"))
SEEDED = ["optimism", "bootstrap"]
DESIGN = ["cluster", "strata", "sampling", "time"]

REFUSALS = {
    "needs_fit": "The models are no regressions.",
    "needs_groups": "There are no subgroups.",
    "needs_folds": "The models were not validated in this way.",
    "nothing_learnt": "No model has a recalibration, an estimated cutoff or a shrinkage factor.",
    "needs_cutoff": "Each fold learnt a cutoff of its own.",
    "needs_cohort": "A case-control sample does not show how the scores are distributed.",
    "two_classes_only": "There are three classes.",
    "no_equation": "The models are no formulas.",
    "differs_by_imputation": "Each imputation has a recalibration or a cutoff of its own.",
    "shared_clusters": "Subgroups that share clusters cannot be pooled as independent.",
    "not_supported": "The table declares that it does not support an option.",
}
"""A table may be refused only for these reasons."""
UNSUPPORTED = {
    "censoring": {"slices"},
    "imputations": {"diagnostics", "slices"},
}
ROW_REFUSALS = {"in_memory_only", "pooled", "tie_at_target", "target_barely_reached"}
ROW_REFUSALS |= {"two_classes_only"}  # On Dask there is no AUC of three classes to test.
"""A row may lack a number in only one of the two ways if its note has one of these codes."""
NOT_SMOOTH = ["sensitivity_at", "specificity_at", "ppv_at", "ks", "ici", "e50", "e90", "emax"]
"""The standard errors of these indices depend on a window, or on how the jackknife groups rows."""
ROUGHLY = 0.4
"""Two methods' standard errors agree to within this. Ignoring four copies would halve one."""

ERRORS = re.compile(r"std_error$")
INFERENCE = re.compile(r"(std_error|lower|upper|p_value|p_holm|_p|df|chi2|statistic|^z)$")
ROW_KEYS = ["group", "model", "index", "test", "reference", "row"]


@dataclass(frozen=True)
class Law:
    """`restate(study, rng)` gives two studies, or two sets of results, that must agree."""

    restate: Callable
    needs: tuple = ()
    excludes: tuple = ()
    fitted: bool | None = None
    """Whether the models must be formulas, or must not be. None draws either."""
    tolerance: float = 1e-6
    errors_within: float | None = None
    """If set, the two ways use different methods. Estimates agree, and standard errors nearly."""
    skips: tuple = ()
    """The parts that the two ways are meant to differ in."""


LAWS = {}


def law(**settings):
    def register(restate):
        LAWS[restate.__name__] = Law(restate, **settings)
        return restate

    return register


# Layout


@law(excludes=SEEDED)
def row_order(study, rng):
    return study, study.with_rows(lambda rows: rows.sample(frac=1, random_state=rng))


@law(excludes=SEEDED)
def labels(study, rng):
    def relabelled(rows):
        y = rows.y if "classes" in study.options else rows.y.map({0: "no", 1: "yes"})
        return rows.assign(y=y, site=(99 - rows.site).map("s{}".format), stratum=-rows.stratum)

    before, after = everything(study.run()), everything(study.with_rows(relabelled).run())
    renamed = study.with_rows(lambda rows: rows.assign(g="x" + rows.g))
    return (before, after) if "by" not in study.options else (after, everything(renamed.run()))


@law(needs=["imputation"])
def numbering_of_imputations(study, rng):
    return study, study.with_rows(lambda rows: rows.assign(m=4 - rows.m))


@law(needs=["weights"], excludes=SEEDED, skips=["diagnostics"])
def weights_or_copied_rows(study, rng):
    def copied(rows):
        return rows.loc[rows.index.repeat(rows["count"])].reset_index(drop=True)

    return study, study.with_rows(copied, weights=None)


@law(needs=["weights"], excludes=[*SEEDED, "time", "classes"], skips=["diagnostics"])
def weights_or_trials(study, rng):
    return study, study.with_rows(
        lambda rows: rows.assign(y=rows.y * rows["count"]), weights=None, trials="count"
    )


@law(excludes=SEEDED, tolerance=1e-3)
def single_precision(study, rng):
    return study, study.with_rows(
        lambda rows: rows.astype(dict.fromkeys(rows.select_dtypes(float), "float32"))
    )


# Only logits say which latent scale McKelvey and Zavoina's R2 is on.
@law(fitted=False, excludes=["classes", "validate", "optimism"])
def logits_or_probabilities(study, rng):
    on_logits = study.with_rows(lambda rows: rows.assign(q=logit(rows.q)))
    logits, models = fi.Predictions("q", scale="logit"), dict(study.models)
    models["q"] = logits
    if "calibrated" in models:
        models["calibrated"] = fi.Calibrated(logits, "logistic")
    both = (study, replace(on_logits, models=models))
    return [one.given(exclude=["mckelvey_zavoina"]) for one in both]


# Neutral options


@law(excludes=["imputation", *VALIDATING], errors_within=1e-6)
def identical_imputations(study, rng):
    def stacked(rows):
        return pd.concat([rows.assign(m=number) for number in (1, 2, 3)], ignore_index=True)

    return study, study.with_rows(stacked, imputation="m")


@law(excludes=["time", "classes"])
def nobody_censored(study, rng):
    def followed(rows):
        return rows.assign(t=np.where(rows.y == 1, HORIZON / 2, 2 * HORIZON))

    return study, study.with_rows(followed, time="t", horizon=HORIZON)


# A fit counts a cluster whose rows are all censored in its factor n / (n - 1), but no such row.
@law(
    needs=["sampling"],
    excludes=["cluster", "samples", *SEEDED, *VALIDATING],
    tolerance=5e-3,
    errors_within=0.05,
)
def a_cluster_for_each_row(study, rng):
    return study, study.with_rows(lambda rows: rows.assign(unit=rows.index % 168), cluster="unit")


@law(excludes=["by", "samples", *VALIDATING], fitted=False)
def one_subgroup(study, rng):
    grouped = everything(study.with_rows(lambda rows: rows.assign(g="all"), by="g").run())
    return everything(study.run()), grouped


@law(needs=["sampling"])
def weights_times_a_constant(study, rng):
    return study, study.with_rows(lambda rows: rows.assign(w=8 * rows.w))


@law(needs=["cluster"], excludes=["weights", "sampling", *SEEDED], skips=["diagnostics"])
def rows_copied_within_their_clusters(study, rng):
    doubled = study.with_rows(lambda rows: pd.concat([rows, rows], ignore_index=True))
    return study.with_rows(lambda rows: rows.assign(two=2), weights="two"), doubled


# Kendall's tau and a few others have a factor of n / (n - 1), which copies change.
@law(needs=["cluster"], excludes=SEEDED, fitted=False, errors_within=0.01)
def copies_within_a_cluster_add_no_information(study, rng):
    copied = study.with_rows(lambda rows: pd.concat([rows] * 4, ignore_index=True))
    return [uncertainty_only(everything(one.run())) for one in (study, copied)]


# Parts


def with_named_censoring(study, rng):
    """The default model of censoring is chosen on all the rows and models, so a part names one."""
    if "time" not in study.options:
        return study
    return study.given(censoring=["x"] if rng.random() < 0.5 else [])


@law(
    excludes=["by", "where", "samples", "calibrated", "cutoff", *SCHEMES],
    fitted=False,
    errors_within=0.05,
)
def a_subgroup_or_where(study, rng):
    study = with_named_censoring(study, rng)
    grouped = rows_of(everything(study.given(by="g").run()), group="g1")
    return grouped, everything(study.given(where="g == 'g1'").run())


@law(needs=["samples"], excludes=["by", "bootstrap"])
def a_sample_alone_or_beside_another(study, rng):
    study = with_named_censoring(study, rng)
    alone = replace(study, tests={None: study.tests["b"]})
    return rows_of(everything(study.run()), group="b"), everything(alone.run())


@law(excludes=["gaps", "impute"], skips=["ranking", "pairs", "regression"])
def an_unrelated_model(study, rng):
    study = with_named_censoring(study, rng)
    family = "multinomial" if "classes" in study.options else "binomial"
    more = replace(study, models=study.models | {"other": fi.Formula("y ~ arm", family=family)})
    alone = everything(study.run())
    beside = rows_of(everything(more.run()), model=list(study.models))
    return alone, {key: part for key, part in beside.items() if len(part)}


# Routes


@law()
def a_saved_result(study, rng):
    result = study.run()
    live = {key: part for key, part in everything(result).items() if not isinstance(part, str)}
    live.pop("slices", None)  # It was made with options, and a saved table has the defaults.
    result.save("result.json", show=list(live))
    saved = fi.load("result.json")
    return live, {key: saved.table(key) for key in live}


@law(excludes=[*SCHEMES, "test", "samples", "classes", "calibrated", "impute"])
def the_command(study, rng):
    study.data.to_csv("rows.csv", index=False)
    live = {key: part for key, part in everything(study.run()).items() if not isinstance(part, str)}
    live.pop("slices", None)
    words = [f"{name}={getattr(model, 'formula', model)}" for name, model in study.models.items()]
    for name, value in study.arguments.items():
        words += [f"--{name.replace('_', '-')}", "youden" if name == "cutoff" else str(value)]
    shown = ["--indices", "all", "--show", ",".join(live)]
    run = CliRunner().invoke(cli, ["compare", "rows.csv", *words, *shown, "-o", "result.json"])
    assert run.exit_code == 0, run.exception
    saved = fi.load("result.json")
    return live, {key: saved.table(key) for key in live}


# With three classes, the manual lists the AUC as needing data in memory.
@law(
    fitted=False,
    excludes=set(OPTIONS) - {"weights", "classes", "gaps"},
    skips=["classes.auc", "classes.auc_lower", "classes.auc_upper"],
)
def dask(study, rng):
    partitioned = everything(replace(study, data=dd.from_pandas(study.data, 3)).run())
    computed = {key: part for key, part in partitioned.items() if isinstance(part, pd.DataFrame)}
    return everything(study.run()), computed


@law(needs=["cluster"], excludes=SCHEMES, fitted=False, errors_within=ROUGHLY)
def the_bootstrap_or_the_influence_function(study, rng):
    result = study.given(indices=["brier", "oe_ratio"]).run()
    return everything(result), everything(result.bootstrap(300, seed=1, workers=1))


def rows_of(parts, **wanted):
    """The rows of each table that are about one subgroup, or about some models."""
    ((name, values),) = wanted.items()
    return {
        key: part[part[name].isin(np.atleast_1d(values))]
        for key, part in parts.items()
        if isinstance(part, pd.DataFrame) and name in part and "against" not in part
    }


def uncertainty_only(parts):
    kept = [*ROW_KEYS, "code", "note"]
    return {
        key: part[[name for name in part if name in kept or ERRORS.search(name)]]
        for key, part in parts.items()
        if isinstance(part, pd.DataFrame) and any(map(ERRORS.search, part))
    }


def bad_refusals(parts):
    for key, part in parts.items():
        if isinstance(part, str):
            if not REFUSALS.keys() & set(part.codes):
                yield f"{key} is refused: {part}"
            elif "not_supported" in part.codes and not any(key in t for t in UNSUPPORTED.values()):
                yield f"{key} is not supported: {part}"


def aligned(first, second):
    """Two tables with their rows in one order."""
    if "row" in first:
        return [table.sort_values(["model", "row"], kind="stable") for table in (first, second)]
    return first, second


def has_code(table, codes):
    """Which rows have a note with one of these codes."""
    if "code" in table:
        row_codes = [re.findall(r"\w+", text) for text in table["code"]]
    else:
        row_codes = [getattr(note, "codes", ()) for note in table.get("note", [""] * len(table))]
    return np.array([not codes.isdisjoint(some) for some in row_codes], bool)


def is_withheld(table, name):
    """Which rows lack the number `name`, for one of the reasons that are allowed."""
    return table[name].isna().to_numpy() & has_code(table, ROW_REFUSALS)


def error_tolerances(law, name, first, second):
    """How far each row's two standard errors may differ, as a share."""
    is_rough = np.full(len(first), name.startswith(tuple(NOT_SMOOTH)))
    for column in {"index", "test"} & set(first):
        is_rough |= first[column].isin(NOT_SMOOTH).to_numpy()
    tolerances = np.where(is_rough, max(ROUGHLY, law.errors_within), law.errors_within)
    if "method" in first and law.errors_within > 0.01:
        methods_differ = first["method"].to_numpy() != second["method"].to_numpy()
        # On a few dozen rows, two methods need not agree at all about an index at a quantile.
        tolerances[methods_differ] = np.where(is_rough, 1, ROUGHLY)[methods_differ]
    return tolerances


def disagreements(law, key, first, second):
    first, second = aligned(first, second)
    if len(first) != len(second):
        yield f"{key} has {len(first)} rows, and then {len(second)}"
        return
    for name in first.select_dtypes("number").columns.intersection(second.columns):
        if name in ("row", "p_holm") or f"{key}.{name}" in law.skips:
            continue
        if not pd.api.types.is_numeric_dtype(second[name]):  # A label, which may be renamed.
            continue
        before, after = (table[name].to_numpy(float) for table in (first, second))
        tolerance = law.tolerance
        if law.errors_within is not None and INFERENCE.search(name):
            if not ERRORS.search(name):
                continue
            tolerance = error_tolerances(law, name, first, second)
        allowed = law.tolerance + tolerance * np.fmax(abs(before), abs(after))
        wrong = ~np.isclose(before, after, 0, np.nan_to_num(allowed, posinf=0), equal_nan=True)
        wrong &= ~(is_withheld(first, name) | is_withheld(second, name))
        if wrong.any():
            at = np.flatnonzero(wrong)[0]
            place = ", ".join(str(first[k].iloc[at]) for k in ROW_KEYS if k in first)
            yield f"{key}.{name} ({place}): {before[at]:.8g}, then {after[at]:.8g} [{wrong.sum()}]"


def violations(law, first, second):
    yield from bad_refusals(first)
    yield from bad_refusals(second)
    for key in [key for key in first if key in second and key not in law.skips]:
        refusals = [part for part in (first[key], second[key]) if isinstance(part, str)]
        if not refusals:
            yield from disagreements(law, key, first[key], second[key])
        elif len(refusals) == 1 and not {"not_supported", "needs_groups"} & {*refusals[0].codes}:
            yield f"{key} is refused in only one of the two: {refusals[0]}"


NOT_FOR_CASE_CONTROL = {
    # These need an option that is refused with a prevalence.
    *("nobody_censored", "a_cluster_for_each_row", "weights_times_a_constant", "dask"),
    *("rows_copied_within_their_clusters", "copies_within_a_cluster_add_no_information"),
    *("a_sample_alone_or_beside_another", "the_bootstrap_or_the_influence_function"),
    # The prevalence is that of the selected rows, and a subgroup has its own.
    "a_subgroup_or_where",
}


@pytest.mark.parametrize("number", range(N_STUDIES))
@pytest.mark.parametrize("name", LAWS)
def test_the_law_holds(name, number, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_law(name, number)


@pytest.mark.parametrize("number", range(N_STUDIES // 2))
@pytest.mark.parametrize("name", [name for name in LAWS if name not in NOT_FOR_CASE_CONTROL])
def test_the_law_holds_in_a_case_control_sample(name, number, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check_law(name, number, "prevalence")


def check_law(name, number, *required):
    law, rng = LAWS[name], np.random.default_rng([zlib.crc32(name.encode()), number])
    unfitted = ["validate", "optimism", "impute"] if law.fitted is False else []
    options = draw_options(rng, [*law.needs, *required], [*law.excludes, *unfitted])
    fitted = law.fitted is None and (rng.random() < 0.7 or bool(options & VALIDATING))
    both = law.restate(draw_study(rng, options, fitted=fitted), rng)
    first, second = (one if isinstance(one, dict) else everything(one.run()) for one in both)
    assert sum(part.size for part in first.values() if not isinstance(part, str)) > 0
    problems = list(dict.fromkeys(violations(law, first, second)))
    assert not problems, "\n".join([f"With {'+'.join(sorted(options))}:", *problems])
