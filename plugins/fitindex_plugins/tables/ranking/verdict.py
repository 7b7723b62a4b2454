"""The verdict in words. It quotes no number but those that the matrix prints.

Throughout, `standings` has the models in order with the leader first, and `best_models` names those
that count among the best.
"""

import math
from collections.abc import Sequence

import fitindex as fi
from fitindex_plugins.shared.likelihood import p_text
from fitindex_plugins.shared.wording import abridged, joined, named
from fitindex_plugins.tables.ranking.best import Standing
from fitindex_plugins.tables.ranking.wins import Wins

_WHERE = {
    "cv": "in cross-validation",
    "optimism": "after correction for optimism",
    "": "on test data",
}
_MOST_SUBGROUPS_NAMED = 2
_MOST_TERMS_NAMED = 3


def on_new_data(view: fi.View, standings: list[Standing], best_models: list[str]) -> str:
    """Word the verdict on test data or held-out data."""
    grounds = f"{_leads_text(view, standings)} {_WHERE[view.method]}"
    if any(rival.model in best_models for rival in standings[1:]):
        return _no_clear_winner(standings, best_models, grounds)
    beaten = _beaten_text(standings)
    return fi.Note("best", f"Best model: {grounds}, and is significantly better than {beaten}.")


def on_training_rows(view: fi.View, standings: list[Standing], best_models: list[str]) -> str:
    """Word the verdict on training data, where a test shows only which model fits better."""
    leader, runner_up, *_ = standings
    grounds = _leads_text(view, standings)
    if leader.value > runner_up.value:  # Only over imputations can the leader's value be higher.
        grounds = f"{quoted(leader.model)} leads by the pooled likelihood-ratio test"
    close_rivals = [rival for rival in standings[1:] if rival.model in best_models]
    if not close_rivals:
        text = f"Best fit: {grounds}, and fits significantly better than {_beaten_text(standings)}."
        return fi.Note("fits_better", text)
    if not all(rival.extends_leader for rival in close_rivals):
        return _no_clear_winner(standings, best_models, grounds)
    opening = fi.Note("within_chance", f"Preferred model: {grounds}.")
    on_extensions = _extensions_text(view, standings, close_rivals)
    return fi.Note.of(opening, on_extensions, _worse_models(standings, best_models))


def _no_clear_winner(standings: list[Standing], best_models: list[str], grounds: str) -> str:
    """Say that the leader is not shown to be better than its close rivals."""
    close_rivals = [rival for rival in standings[1:] if rival.model in best_models]
    untested = [rival.model for rival in close_rivals if math.isnan(rival.p_value)]
    tested = [rival for rival in close_rivals if rival.model not in untested]
    opening = f"No clear winner: {grounds}, but"
    no_test = f"no valid test compares it with {quoted_list(untested, 'or')}."
    if not tested:
        sentences = [fi.Note("no_valid_test", f"{opening} {no_test}")]
    else:
        rivals = quoted_list([rival.model for rival in tested], "or")
        if len(tested) <= 2:
            rivals = " or ".join(_with_p(rival, standings) for rival in tested)
        text = f"{opening} is not significantly better than {rivals}."
        sentences = [fi.Note("within_chance", text)]
        if untested:
            sentences.append(fi.Note("no_valid_test", f"N{no_test[1:]}"))
    return fi.Note.of(*sentences, _worse_models(standings, best_models))


def _extensions_text(view: fi.View, standings: list[Standing], extensions: list[Standing]) -> str:
    """Say whether the models that add terms to the leader improve its fit."""
    strongest = min(extensions, key=lambda rival: rival.p_value)
    evidence = _p_text(strongest, standings)
    if strongest.p_value < 1 - view.level:
        return (
            f"{quoted(strongest.model)} fits significantly better ({evidence}), but the "
            f"{index_label(view, strongest.key)}'s penalty for its extra parameters is larger."
        )
    if len(extensions) > 1:
        models = quoted_list([rival.model for rival in extensions], "or")
        return f"The extra terms of {models} do not significantly improve its fit."
    added = _added_terms(view, standings[0].model, strongest.model)
    subject = fi.Note.of("Adding", added, f"in {quoted(strongest.model)}")
    if not added:
        subject = fi.Note.of(f"Extending it to {quoted(strongest.model)}")
    return fi.Note.of(subject, f"does not significantly improve the fit ({evidence}).")


def _added_terms(view: fi.View, smaller: str, larger: str) -> str:
    """List the terms that one model adds to another, or return "" if they are many or unknown."""
    terms = view.each(lambda bundle: bundle.fit.predictor.terms, models=[smaller, larger])
    if len(terms) < 2 or not set(terms[smaller]) <= set(terms[larger]):
        return ""
    added = [term for term in dict.fromkeys(terms[larger]) if term not in terms[smaller]]
    return joined([named(term) for term in added]) if len(added) <= _MOST_TERMS_NAMED else ""


def with_subgroups(
    view: fi.View, standings: list[Standing], best_models: list[str], wins: list[Wins]
) -> str:
    """Word the verdict on test data, and say how the leader fares in any subgroups.

    A rival that wins in most of them is among `best_models`, even if it is clearly worse overall.
    """
    if not wins:
        return on_new_data(view, standings, best_models)
    by_subgroup = _subgroup_wins(standings[0].model, wins[0], index_label(view, standings[0].key))
    worse_overall = [
        standing
        for standing in standings
        if standing.model in best_models and standing.is_worse(view.level)
    ]
    if not worse_overall:
        return fi.Note.of(on_new_data(view, standings, best_models), by_subgroup)
    overall = (
        f"No model is best everywhere. Overall, {_leads_text(view, standings)}, and is "
        f"significantly better than {_with_p(worse_overall[0], standings)}. But"
    )
    return fi.Note.of(overall, by_subgroup, _worse_models(standings, best_models))


def _subgroup_wins(leader: str, rival: Wins, criterion: str) -> fi.Note:
    """Say in how many subgroups a rival beats the leader, and in which it significantly does."""
    if not rival.won:
        where = f"{rival.n_lost:,} of {rival.n_compared:,} subgroups"
        text = f"{quoted(leader)} has the better {criterion} in {where}."
        return fi.Note("winner_agrees", text)
    text = f"{{rival}} has the better {criterion} in {len(rival.won):,} of {rival.n_compared:,}"
    text += " subgroups"
    text += ", significantly so in {where}." if rival.clearly_won else ", in none significantly."
    names = abridged([str(group) for group in rival.clearly_won], _MOST_SUBGROUPS_NAMED)
    return fi.Note("winner_differs", text, where=names, rival=fi.Note.of(quoted(rival.model)))


def on_one_model(view: fi.View) -> str:
    """Sum up a lone model by its AUC or accuracy and, on training data, its overall test."""
    (model,) = view.models
    in_matrix = {info.key for info in view.indices}
    where = "on its training data" if view.seen else _WHERE[view.method]
    key = "accuracy" if gives_labels(view) else "auc"
    result = view.results(key, uncertainty=False).get(model) if key in in_matrix else None
    text = f"Model {quoted(model)} was assessed {where}"
    if result is not None:
        measure = f"an {index_label(view, key)} of {result.value:.3f}"
        text = f"Model {quoted(model)} has {measure} {where}"
    test = view.results("lr").get(model) if view.seen and "lr" in in_matrix else None
    if test is not None and not math.isnan((test.remedy or test).p_value):
        p_value = (test.remedy or test).p_value
        fits = "fits" if p_value < 1 - view.level else "does not fit"
        text += f", and {fits} significantly better than the null model ({p_text(p_value)})"
    return fi.Note("only_model", f"{text}.")


def gives_labels(view: fi.View) -> bool:
    """Whether some model gives class labels. The optimism method refits, and so takes none."""
    return view.method != "optimism" and any(view.each(lambda bundle: bundle.link.labels).values())


def _leads_text(view: fi.View, standings: list[Standing]) -> str:
    """Return a clause such as '"a" has the lowest log loss'."""
    leader = standings[0]
    info = view.info(leader.key)
    label = index_label(view, leader.key)
    if info.better is None:
        return f"{quoted(leader.model)} has the {label} nearest {info.target:g}"
    superlative = "highest" if info.better == "higher" else "lowest"
    if standings[1].value == leader.value:
        return f"{quoted(leader.model)} shares the {superlative} {label}"
    comparison = info.better if len(standings) == 2 else superlative
    return f"{quoted(leader.model)} has the {comparison} {label}"


def _beaten_text(standings: list[Standing]) -> str:
    """Name the models that the leader beats, with the largest of their p-values."""
    closest = max(standings[1:], key=lambda rival: rival.p_value)
    if len(standings) == 2:
        return _with_p(closest, standings)
    if closest.p_value < 0.001:  # Every model then shows the same p-value.
        return f"every other model ({_p_text(closest, standings)})"
    return f"every other model ({_p_text(closest, standings)} against {quoted(closest.model)})"


def _with_p(rival: Standing, standings: list[Standing]) -> str:
    return f"{quoted(rival.model)} ({_p_text(rival, standings)})"


def _p_text(rival: Standing, standings: list[Standing]) -> str:
    """Print a rival's p-value. With more than two models it is adjusted for their number."""
    return f"adjusted {p_text(rival.p_value)}" if len(standings) > 2 else p_text(rival.p_value)


def _worse_models(standings: list[Standing], best_models: list[str]) -> str:
    """Return a sentence on the models that are not among the best, if there are any."""
    worse = [standing.model for standing in standings if standing.model not in best_models]
    if not worse:
        return ""
    subject = f"The other {len(worse)} models are" if len(worse) > 2 else models_are(worse)
    return f"{subject} significantly worse."


def quoted(model: str) -> str:
    return f'"{model}"'


def quoted_list(models: Sequence[str], conjunction: str = "and") -> str:
    """List up to four models in quotes. Of more, name three and count the others."""
    names = [quoted(model) for model in models]
    if len(names) > 4:
        names = [*names[:3], f"{len(names) - 3} others"]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}"


def models_are(models: Sequence[str]) -> str:
    """Start a sentence with '"a" is', or with '"a" and "b" are'."""
    return f"{quoted_list(models)} {'is' if len(models) == 1 else 'are'}"


def index_label(view: fi.View, key: str) -> str:
    """Return an index's label as it is written within a sentence."""
    info = view.info(key)
    return info.in_text or info.label
