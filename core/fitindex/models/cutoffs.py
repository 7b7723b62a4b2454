"""The cutoff at which each model predicts an event."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TypeAlias

from fitindex.bundle.bundle import DEFAULT_CUTOFF
from fitindex.bundle.checks import check_cutoff
from fitindex.bundle.decision import Decision, cutoff_text
from fitindex.errors import InputError, in_quotes, in_words, unknown
from fitindex.links import Link
from fitindex.models.chosen_cutoff import TARGETS, Cutoff

Cutoffs: TypeAlias = float | Cutoff | Mapping[str, float | Cutoff] | None
"""The `cutoff` argument: a number or a rule for all models, or one for each model by name."""


def rules_of(requested: Cutoffs, models: Iterable[str]) -> dict[str, Cutoff]:
    """Return the models whose cutoff is to be learnt, each with its rule."""
    by_model = requested if isinstance(requested, Mapping) else dict.fromkeys(models, requested)
    return {str(name): rule for name, rule in by_model.items() if isinstance(rule, Cutoff)}


def resolve_cutoffs(
    requested: Cutoffs, links: Mapping[str, Link], model_cutoffs: Mapping[str, float | None]
) -> dict[str, float]:
    """Give each model the call's cutoff, or else its own, or else 0.5 (NaN for points).

    `model_cutoffs` has the threshold of each classifier, and the cutoff that each rule learnt.
    """
    requested_by_model = _requested_by_model(requested, links)
    for name, request in requested_by_model.items():
        if name not in links:
            rules = f"A cutoff can be estimated by youden, or for {', '.join(TARGETS)}."
            raise InputError(f"{unknown('model in cutoff', name, links)} {rules}")
        if not isinstance(request, Cutoff):
            check_cutoff(request, points=links[name].points)
            # Any cutoff between the labels' scores of 0 and 1 leaves the classes as they are.
            if links[name].labels and not 0 < request <= 1:
                raise InputError(
                    f"Model {in_quotes(name)} gives class labels, to which cutoff={request:g} does "
                    "not apply. Give the cutoff for the other models by name."
                )
    cutoffs = {}
    for name, link in links.items():
        # `as_given` negates points where higher is safer, so it converts in both directions
        # between the caller's scale and that of the scores.
        cutoff = requested_by_model.get(name, model_cutoffs.get(name))
        if isinstance(cutoff, Cutoff):
            cutoff = link.as_given(model_cutoffs[name])
        if link.labels:
            cutoffs[name] = DEFAULT_CUTOFF
        elif cutoff is None:
            cutoffs[name] = math.nan if link.points else DEFAULT_CUTOFF
        else:
            cutoffs[name] = link.as_given(float(cutoff))
    return cutoffs


def _requested_by_model(requested: Cutoffs, links: Mapping[str, Link]) -> dict[str, float | Cutoff]:
    """Spread the `cutoff` argument over the models that it applies to.

    One number is a probability, and so skips the models that give points, unless all of them do.
    """
    if requested is None:
        return {}
    if isinstance(requested, Mapping):
        return {str(name): cutoff for name, cutoff in requested.items()}
    if isinstance(requested, Cutoff):
        return dict.fromkeys(links, requested)
    with_probabilities = [name for name, link in links.items() if not link.points]
    with_points = [name for name, link in links.items() if link.points and not link.labels]
    if not with_probabilities:
        return dict.fromkeys(with_points or links, requested)
    if with_points and isinstance(requested, Real) and not 0 <= requested <= 1:
        raise InputError(
            f"A cutoff of {requested:g} is not a probability, and only some models give points. "
            f"Name the model, as in cutoff={{{with_points[0]!r}: {requested:g}}}."
        )
    return dict.fromkeys(with_probabilities, requested)


def describe_cutoffs(
    cutoffs: Mapping[str, float],
    links: Mapping[str, Link],
    relearnt: Mapping[str, str] = {},
    decisions: Mapping[str, Decision] = {},
) -> str:
    """Write the sentences that give each model's cutoff.

    For a model whose cutoff is learnt many times, `relearnt` says in what, such as "resample".
    """
    models_by_text: dict[str, list[str]] = {}
    for name, cutoff in cutoffs.items():
        if name in relearnt:
            text = f"re-estimated in each {relearnt[name]}"
        elif math.isnan(cutoff) or links[name].labels:
            continue
        else:
            text = decisions.get(name, Decision()).text or cutoff_text(cutoff, links[name])
        models_by_text.setdefault(text, []).append(name)
    if not models_by_text:
        return ""
    if len(models_by_text) == 1 and not any(link.labels for link in links.values()):
        clauses = list(models_by_text)
    else:
        clauses = [f"{text} for {_quoted(names)}" for text, names in models_by_text.items()]
    sentences = f"The cutoff is {'; '.join(clauses)}."
    excluding_ties = [name for name, decision in decisions.items() if decision.excludes_ties]
    if excluding_ties:
        models = "" if len(excluding_ties) == len(cutoffs) else f" for {_quoted(excluding_ties)}"
        sentences += f" A probability equal to the cutoff is a non-event{models}."
    return sentences


def _quoted(models: Iterable[str]) -> str:
    return in_words(f'"{name}"' for name in models)
