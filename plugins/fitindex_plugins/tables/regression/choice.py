"""The option `terms` of the table `regression`: which terms are shown, and in what order."""

from collections.abc import Collection, Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

import fitindex as fi
from fitindex_plugins.shared.alignment import keys_of
from fitindex_plugins.shared.wording import joined, named


class Choice(NamedTuple):
    """What some names choose of one model's terms."""

    positions: dict[str, int]
    """For each term that is shown, the position of the name that it is listed under."""
    matched_names: set[Hashable]
    """The names that chose some term."""


def choose(fit: fi.Regression, names: Sequence[Hashable]) -> Choice:
    """Match names to terms. A term's name chooses it, and a column's all the terms that read it."""
    predictor = fit.predictor
    columns = [_column(fit, name) for name in names]
    choice = Choice({}, set())
    for term, key in keys_of(fit).terms.items():
        spellings = _factors_in(term), _factors_in(key)
        factors = predictor.factors.get(term, ())
        read = {column for factor in factors for column in predictor.sources.get(factor, ())}
        by_name = [at for at, name in enumerate(names) if _factors_in(str(name)) in spellings]
        by_column = [at for at, column in enumerate(columns) if column in read]
        if by_name or by_column:
            # An interaction that is not named itself comes after all of its columns.
            choice.positions[term] = by_name[0] if by_name else by_column[-1]
            choice.matched_names.update(names[at] for at in by_name + by_column)
    return choice


def adjustment_text(fit: fi.Regression, shown: Collection[str]) -> str:
    """Say what the model has besides the terms that are shown."""
    if not shown:
        return "The model has none of the terms that are shown."
    predictor = fit.predictor
    hidden = [term for term in dict.fromkeys(predictor.terms) if term not in shown]
    others = [named(term) for term in hidden if term != predictor.intercept]
    if predictor.offset_varies:
        others.append(fi.Note.of("an offset"))
    if not others:
        return "Estimates are adjusted for no other term."
    return fi.Note("", "Estimates are also adjusted for {terms}.", terms=joined(others))


def _column(fit: fi.Regression, name: Hashable) -> Hashable:
    """Return a column's name as the table spells it. Any other name stays as it is."""
    with suppress(fi.InputError, fi.Undefined):
        return fit.variable(name).name
    return name


def _factors_in(term: str) -> list[str]:
    """Return a term's factors, in a form that neither their order nor spaces change."""
    return sorted(term.replace(" ", "").split(":"))
