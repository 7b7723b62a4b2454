from typing import NamedTuple

import fitindex as fi
from fitindex_plugins.indices.proportional_odds import brant
from fitindex_plugins.shared.checking import Outcomes, in_quotes, not_applicable
from fitindex_plugins.shared.deletion import find_influential_row
from fitindex_plugins.shared.likelihood import p_text
from fitindex_plugins.shared.widening import misfit_matters
from fitindex_plugins.shared.wording import joined, named

_OVERALL_LEVEL = 0.002
_LEVEL_OVER_TERMS = 0.015
"""The level that the tests of single terms share, by Bonferroni's bound."""
_MOST_NAMED = 3
_NOT_ORDINAL = "The model is not an ordinal regression."


class _TermTest(NamedTuple):
    """A row of the table of Brant's test."""

    term: str
    statistic: float
    df: float
    p_value: float


@fi.report_warning(
    label="Non-proportional odds",
    order=32,
    multiclass=True,
    supports=["design", "censoring", "imputations", "validation"],
)
def non_proportional(view: fi.View) -> Outcomes:
    """Brant's test fails, for the model or for one of its terms, by more than a trivial amount."""
    if view.n_classes <= 2:
        raise not_applicable(_NOT_ORDINAL)
    fits = view.each(lambda bundle: bundle.fit)
    ordinal_models = [model for model, fit in fits.items() if fit.family == "ordinal"]
    other_models = [model for model in view.models if model not in ordinal_models]
    outcomes: Outcomes = dict.fromkeys(other_models, not_applicable(_NOT_ORDINAL))
    tests: dict[str, fi.Result] = {}
    if ordinal_models and any(info.key == "proportional_odds" for info in view.indices):
        tests |= view.results("proportional_odds", uncertainty=False)  # The matrix has run these.
    untested = [model for model in ordinal_models if model not in tests]
    tests |= view.each(lambda bundle: brant(bundle.fit), models=untested)
    outcomes |= {
        model: _non_proportional_note(model, tests[model], fits[model])
        for model in ordinal_models
        if model in tests
    }

    # One wrong value can pass for unequal slopes. Only what remains without it counts.
    failing_models = [model for model in ordinal_models if outcomes.get(model)]
    for model, row in view.each(find_influential_row, models=failing_models).items():
        if row is not None:
            try:
                test = brant(row.fit_without)
                outcomes[model] = _non_proportional_note(model, test, row.fit_without)
            except fi.Undefined as reason:
                outcomes[model] = fi.Undefined(reason.note)
    return outcomes


def _non_proportional_note(model: str, test: fi.Result, fit: fi.Regression) -> str:
    """A note that names the terms at fault, or "" if Brant's `test` shows nothing that matters."""
    columns = () if test.details is None else test.details.values()
    term_tests = [_TermTest(*row) for row in zip(*columns, strict=True)]
    sizeable = [row for row in term_tests if misfit_matters(row.statistic, row.df, fit)]
    sizeable.sort(key=lambda row: row.p_value)
    at_fault = [row for row in sizeable if row.p_value * len(term_tests) < _LEVEL_OVER_TERMS]
    if not at_fault:
        if not (test.p_value < _OVERALL_LEVEL and misfit_matters(test.value, test.df, fit)):
            return ""
        # The model as a whole fails, so its worst term is named on weaker evidence.
        at_fault = [row for row in sizeable[:1] if row.p_value < 0.05]

    phrases: list[str] = [
        fi.Note.of(named(row.term), f"({p_text(row.p_value)})") for row in at_fault[:_MOST_NAMED]
    ]
    if len(at_fault) > _MOST_NAMED:
        phrases.append(f"{len(at_fault) - _MOST_NAMED} more")
    if phrases:
        where = fi.Note.of("for", joined(phrases))
    else:
        where = fi.Note.of(f"({p_text(test.p_value)})")
    assumption = "proportional odds" if fit.link.name == "logit" else "parallel slopes"
    finding = f"In model {{model}}, Brant's test rejects {assumption} {{where}}."
    advice = 'Compare it with family="multinomial".'
    return fi.Note("non_proportional", finding, advice, model=in_quotes(model), where=where)
