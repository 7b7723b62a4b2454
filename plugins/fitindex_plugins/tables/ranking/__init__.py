"""The table `ranking`, whose summary is the verdict that opens a report.

`best` orders and tests the models, `wins` compares them by subgroup, and `verdict` has the words.
"""

import math
from typing import NamedTuple

import pandas as pd

import fitindex as fi
from fitindex_plugins.shared.wording import note_column
from fitindex_plugins.tables.ranking import best, verdict
from fitindex_plugins.tables.ranking.best import Standing
from fitindex_plugins.tables.ranking.verdict import index_label, models_are, quoted, quoted_list
from fitindex_plugins.tables.ranking.wins import wins_against

CRITERIA = ("log_loss", "brier", "auc")
_GET_NEW_DATA = "Use fi.validate(), or give test data as test=."


class _Ranking(NamedTuple):
    """Some models in order, with the verdict on them."""

    standings: list[Standing]
    """The models in order, with the leader first."""
    best_models: list[str]
    """The models that count among the best, in the same order."""
    summary: str
    """The verdict in words. It is empty if there is only one model."""
    methods: list[str]


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, str]]:
    key = table["index"].iloc[0]
    kind = style.kind(key) if key else "estimate"
    # Up to two more decimals than the values need are spent on showing the runner-up's gap.
    value_places = style.places(table["value"], kind)
    gap_places = style.places(table["gap"].iloc[:2], kind)
    places = min(max(value_places, gap_places), value_places + 2)
    # Results that were saved in format 2 or 3 may rank by more than one index.
    has_several_indices = table["index"].nunique() > 1
    lines = []
    for row in table.to_dict("records"):
        line = {"": f"{row['rank']}. {style.model(row['model'])}"}
        label = style.typeset(row["label"])
        value = style.number(row["value"], places) or "-"
        if has_several_indices:
            line["Criterion"] = label
            line["Value"] = value
        else:
            line[label] = value
        line |= {
            "Difference from best": style.number(row["gap"], places) if row["rank"] > 1 else "",
            style.interval_heading: style.interval(row["lower"], row["upper"], places),
            "Adjusted p" if len(table) > 2 else "p": style.p_value(row["p_value"]),
            "Among the best": "yes" if row["best"] else "no",
            "note": row["note"],
        }
        lines.append(line)
    return lines


@fi.report_table(
    label="Ranking",
    order=1,
    joint=True,
    multiclass=True,
    verdict=CRITERIA,
    display=_display,
    training_verdict="aic",
    for_labels=("accuracy", "sensitivity", "specificity", "ppv", "f1", "mcc", "kappa"),
    supports=["design", "censoring", "imputations", "validation"],
)
def ranking(view: fi.View, *, index: str | None = None) -> fi.Table:
    """The models in order, each with its difference from the best in one criterion.

    On test data or held-out data the criterion is `index`, or the one index that the call named,
    or else the first of log loss, Brier score and AUC that is finite for every model. Accuracy
    comes before those if a model gives class labels. On training data it is the AIC, or the
    information criterion `index`. `p_value` is adjusted for the number of models. `best` marks the
    models that are not significantly worse than the first, and any that beats the first in most
    subgroups.
    """
    disqualified = dict(view.disqualified)
    ruled_out = _ruled_out_note(list(disqualified))
    if len(view.models) == 1:
        return _only_model(view, ruled_out)
    models = [model for model in view.models if model not in disqualified]
    try:
        ranked = _rank(view, models, index)
    except fi.Undefined as reason:
        no_best = fi.Note("no_best", "No model can be named best.")
        summary = fi.Note.of(no_best, reason.note, ruled_out)
        return fi.Table(_columns(view, [], [], {}), summary, usual=False)
    columns = _columns(view, ranked.standings, ranked.best_models, disqualified)
    only_one_left = fi.Note("best", f"{quoted(models[0])} is the best model, as the only one left.")
    summary = fi.Note.of(ranked.summary or only_one_left, ruled_out)
    return fi.Table(columns, summary, usual=len(view.models) > 2, methods=ranked.methods)


def _ruled_out_note(disqualified: list[str]) -> str:
    """Name the disqualified models. The report's checks say why they are."""
    return fi.Note("ruled_out", f"{models_are(disqualified)} ruled out.") if disqualified else ""


def _rank(view: fi.View, models: list[str], index: str | None) -> _Ranking:
    """Rank the models that are not disqualified, or raise Undefined if none can be named best."""
    if not view.same_rows:
        raise fi.Undefined(
            fi.Note(
                "different_rows",
                "The models are scored on different rows.",
                'Compare them with rows="common".',
            )
        )
    if not models:
        raise fi.Undefined("")  # The notes on the models that are ruled out give the reason.
    if view.seen:
        return _on_training_rows(view, models, index)
    return _on_new_data(view, models, index)


def _on_training_rows(view: fi.View, models: list[str], index: str | None) -> _Ranking:
    """Rank models that are scored in-sample, by an information criterion."""
    key = _information_criterion(view, index)
    results = _in_sample_results(view, key)
    standings = best.on_training_rows(view, key, {model: results[model].value for model in models})
    best_models = _not_clearly_worse(view, standings)
    methods = [f"the {index_label(view, key)}", *_test_methods(standings)]
    summary = verdict.on_training_rows(view, standings, best_models) if len(models) > 1 else ""
    return _Ranking(standings, best_models, summary, methods)


def _information_criterion(view: fi.View, index: str | None) -> str:
    """Return the key of the index that ranks training rows: `index` if it can, or the default."""
    if not view.criteria:
        raise fi.Undefined(
            fi.Note("needs_plugin", "Training data is ranked by the AIC, which is disabled.")
        )
    (default,) = view.criteria
    if index is None:
        return default
    info = view.info(index)
    is_information_criterion = info.penalised and info.kind == "total"
    if info.key != default and (view.pooled or not is_information_criterion):
        text = f"On this training data the models cannot be ranked by {index_label(view, index)}."
        raise fi.Undefined(fi.Note("needs_new_data", text, "Use fi.validate()."))
    return info.key


def _in_sample_results(view: fi.View, key: str) -> dict[str, fi.Result]:
    """Return each model's information criterion, or raise Undefined if they are not comparable.

    They are comparable if every model is a fit to these rows that allows tests, and whose terms
    were not selected on them.
    """
    is_testable_fit = view.each(
        lambda bundle: bundle.n_params_as_drawn is not None and bundle.tested
    )
    results = view.results(key, uncertainty=False)
    unrankable = [
        model for model in view.seen if not is_testable_fit.get(model) or model not in results
    ]
    if unrankable:
        reason = view.reasons.get(unrankable[0], "")
        if reason and all(is_testable_fit.values()):
            raise fi.Undefined(reason)
        raise fi.Undefined(
            fi.Note(
                "training_rows",
                f"{models_are(unrankable)} scored on training data, and the AIC cannot "
                "correct for that overfitting.",
                _GET_NEW_DATA,
            )
        )
    is_selected = view.each(lambda bundle: "selected" in fi.Note.of(bundle.caveat).codes)
    if selected := [model for model in view.seen if is_selected.get(model)]:
        raise fi.Undefined(
            fi.Note(
                "training_rows",
                f"{models_are(selected)} scored on training data, and the AIC cannot "
                "correct for the selection of terms.",
                _GET_NEW_DATA,
            )
        )
    if len(view.seen) < len(view.models):
        raise fi.Undefined(
            fi.Note(
                "own_rows",
                f"{models_are(view.seen)} scored on training data, and the other models are not.",
                "Give data that is new to every model as test=.",
            )
        )
    return results


def _on_new_data(view: fi.View, models: list[str], index: str | None) -> _Ranking:
    """Rank models on test or held-out data, by the first criterion that is finite for them all."""
    if index is not None and not view.info(index).direction:
        raise fi.InputError(f"{index} has no better or worse, so models cannot be ranked by it.")
    criteria = view.criteria if index is None else [index]
    if not criteria:
        raise fi.Undefined(fi.Note("needs_plugin", "The indices that rank models are disabled."))
    passed_over = ""
    for key in criteria:
        results = view.results(key, uncertainty=False)
        values = {model: results[model].value for model in models if model in results}
        lacking = [model for model in models if not math.isfinite(values.get(model, math.nan))]
        if not lacking:
            ranked = _rank_by(view, key, values)
            explanation = passed_over or _requested_note(view, key)
            return ranked._replace(
                summary=ranked.summary and fi.Note.of(ranked.summary, explanation)
            )
        passed_over = passed_over or _passed_over_note(view, key, lacking)
    verb = "has" if len(lacking) == 1 else "have"
    failure = f"{quoted_list(lacking)} {verb} no finite {index_label(view, key)}."
    raise fi.Undefined(fi.Note.of(failure, view.reasons.get(lacking[0], "")))


def _passed_over_note(view: fi.View, key: str, lacking: list[str]) -> str:
    """Say why the preferred criterion is not used."""
    label = index_label(view, key)
    text = f"The {label} is not used, as it has no finite value for {quoted_list(lacking)}."
    return fi.Note("other_criterion", text)


def _requested_note(view: fi.View, key: str) -> str:
    """Say that the call chose the criterion, unless it is the default one."""
    if key == CRITERIA[0]:
        return ""
    text = f"The ranking is by {index_label(view, key)}, and not by log loss."
    if verdict.gives_labels(view):
        text = f"The ranking is by {index_label(view, key)}, as class labels have no log loss."
    return fi.Note("other_criterion", text)


def _rank_by(view: fi.View, key: str, values: dict[str, float]) -> _Ranking:
    """Rank some models on new data by their `values` of the index `key`."""
    standings = best.on_new_data(view, key, values)
    leader, *rivals = (standing.model for standing in standings)
    wins = wins_against(view, key, leader, rivals)
    among_best = set(_not_clearly_worse(view, standings))
    among_best.update(rival.model for rival in wins if rival.wins_most)
    best_models = [model for model in (leader, *rivals) if model in among_best]
    summary = verdict.with_subgroups(view, standings, best_models, wins) if rivals else ""
    methods = [f"the {index_label(view, key)}", *_test_methods(standings)]
    return _Ranking(standings, best_models, summary, methods)


def _not_clearly_worse(view: fi.View, standings: list[Standing]) -> list[str]:
    """Return the models whose gap is not significant, and those that have no test of it."""
    return [standing.model for standing in standings if not standing.is_worse(view.level)]


def _test_methods(standings: list[Standing]) -> list[str]:
    """Return the methods of the tests, and then those that allow for the number of models."""
    tests: list[str] = []
    adjustments: list[str] = []
    for standing in standings:
        if standing.test is not None and standing.test.method:
            tests.append(best.corrected(standing.test).method)
            adjustments.append(best.BONFERRONI if standing.nested else best.TUKEY)
    return tests + adjustments if len(standings) > 2 else tests


def _only_model(view: fi.View, ruled_out: str) -> fi.Table:
    """Return the table for a comparison of one model, which a warning may have ruled out."""
    (model,) = view.models
    standings = [Standing(model, "", math.nan, 0.0)]
    if ruled_out:
        return fi.Table(_columns(view, standings, [], {}), ruled_out, usual=False)
    return fi.Table(_columns(view, standings, [model], {}), verdict.on_one_model(view), usual=False)


def _columns(
    view: fi.View, standings: list[Standing], best_models: list[str], disqualified: dict[str, str]
) -> dict[str, object]:
    """Return the table's columns. The disqualified models come last, with the reason as a note."""
    key = standings[0].key if standings else ""
    rows = [*standings, *(Standing(model, key, math.nan, math.nan) for model in disqualified)]
    return {
        "model": [row.model for row in rows],
        "rank": range(1, len(rows) + 1),
        "index": [row.key for row in rows],
        "label": [view.info(row.key).label if row.key else "" for row in rows],
        "value": [row.value for row in rows],
        "gap": [row.gap for row in rows],
        "std_error": [row.std_error for row in rows],
        "lower": [row.lower for row in rows],
        "upper": [row.upper for row in rows],
        "p_value": [row.p_value for row in rows],
        "best": [row.model in best_models for row in rows],
        "note": note_column(disqualified.get(row.model, row.note) for row in rows),
    }
