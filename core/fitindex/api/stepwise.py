"""`fi.stepwise`: enter predictors block by block, with the chi-squares that SPSS reports."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fitindex.analysis.choose import analyse
from fitindex.analysis.live import LiveResults
from fitindex.analysis.plan import make_plan
from fitindex.api.comparison import Stepwise
from fitindex.api.files import tables_of
from fitindex.api.naming import study_of
from fitindex.data.table import DataTable
from fitindex.engine.registry import Names, Registry
from fitindex.engine.runner import Options
from fitindex.errors import InputError
from fitindex.links import LINKS, LinkName
from fitindex.models.cutoffs import Cutoffs
from fitindex.models.overview import describe_study
from fitindex.models.request import Request, Variance
from fitindex.models.sources import read_sources
from fitindex.models.study import Study
from fitindex.notes import Note
from fitindex.regression.fitting.families import FamilyName, family_for
from fitindex.regression.formula import ParsedFormula
from fitindex.regression.formulas.encoder import Encoder
from fitindex.regression.formulas.parse import parse
from fitindex.regression.formulas.plan import BlockPlan, Entry, blocks_of
from fitindex.regression.formulas.structure import Factor, Term, formula_text
from fitindex.regression.refit import search
from fitindex.regression.steps import step_table
from fitindex.results.labels import checked_labels
from fitindex.results.parts import TableResult
from fitindex.results.tables import STEPS

OPTIMISTIC = Note(
    "selected",
    "The terms were selected on this data, so the p-values and the indices are optimistic.",
    "Use fi.validate(), which repeats the search, or confirm the model on test data.",
)


def stepwise(
    y: str,
    blocks: Sequence[str | Sequence[str]],
    data: object,
    *,
    method: Entry | Sequence[Entry] = "forward",
    enter: float = 0.05,
    remove: float | None = None,
    link: LinkName = "logit",
    family: FamilyName = "binomial",
    classes: Sequence[Hashable] | None = None,
    base: Hashable | None = None,
    reference: Mapping[Any, Any] | None = None,
    event: Hashable | None = None,
    trials: object = None,
    weights: object = None,
    sampling_weights: object = None,
    time: object = None,
    horizon: float | None = None,
    censored: Hashable | None = None,
    censoring: Sequence[str] | str | None = None,
    where: object = None,
    id: str | None = None,
    cluster: object = None,
    strata: object = None,
    variance: Variance = "auto",
    cutoff: Cutoffs = None,
    level: float = 0.95,
    indices: Names = None,
    exclude: Names = None,
    options: Options | None = None,
    plugins: Iterable[object] | Registry = (),
    labels: Mapping[Any, str] | None = None,
) -> Stepwise:
    """Build a model block by block, and test each term that enters or leaves.

    Going forward, the term with the best score test enters, and a term of the same block may then
    leave. Going backward, the block enters whole, and its terms may leave. Every step uses the rows
    that are complete for all the terms. Under a sampling design every test, including that for a
    term to enter, is Rao and Scott's likelihood ratio.

    The result is a model for `compare` and `validate`, which repeat the search. The arguments that
    are not listed here are those of [`compare`][fitindex.compare].

    Args:
        y: The outcome, as a column's name or an expression.
        blocks: The terms of each block, as "a + b" or ["a", "b"].
        method: "enter" (a block all at once), "forward" or "backward", or a list of those by block.
        enter: A term enters if its p-value is under this.
        remove: A term leaves if its likelihood-ratio p-value is over this. By default it is twice
            `enter`.
        link: "logit", "probit", "cloglog" or "loglog", as in [`Formula`][fitindex.Formula].
        family: "binomial", "multinomial" or "ordinal".
        classes: The order of the outcome's classes, for a multinomial or ordinal model.
        base: The class that a multinomial model sets the others against.
        reference: The reference levels of columns, as in {"educ": "College"}.
    """
    plugin_plan = make_plan(plugins, indices, exclude, options, "record")
    data, _ = tables_of(plugin_plan.registry, data, id=id, cluster=cluster, strata=strata)
    request = Request(
        event=event,
        trials=trials,
        weights=weights,
        sampling_weights=sampling_weights,
        time=time,
        horizon=horizon,
        censored=censored,
        censoring=censoring,
        where=where,
        id=id,
        cluster=cluster,
        strata=strata,
        variance=variance,
        cutoff=cutoff,
        level=level,
    )
    blocks = [blocks] if isinstance(blocks, str) else list(blocks)
    methods = (method,) * len(blocks) if isinstance(method, str) else tuple(method)
    outcome, terms = _parse_blocks(y, blocks, data, request)
    if remove is None:
        remove = min(2 * enter, 1)
    plan = BlockPlan(terms, methods, enter, remove)
    formula_options: dict[str, Any] = {
        "link": link,
        "family": family,
        "classes": classes,
        "base": base,
        "reference": reference,
    }
    model = ParsedFormula.of(
        outcome, plan.terms, **formula_options, plan=plan if plan.selects else None
    )

    def study_with(terms_by_model: Mapping[str, Sequence[Term]], request: Request) -> Study:
        """Fit a formula for each set of terms, on the rows that are complete for all terms."""
        all_factors = tuple(model.parsed.factors)
        models = {
            name: ParsedFormula.of(outcome, model_terms, **formula_options, also=all_factors)
            for name, model_terms in terms_by_model.items()
        }
        return study_of(models, data, request, plugin_plan.registry)

    # A study of the model with no terms resolves the outcome and the rows for the search.
    sample = study_with({"stepwise": []}, replace(request, cutoff=None)).samples[0]
    encoder = Encoder(
        model.parsed, sample.table, sample.subjects, separable=True, reference=reference
    )
    likelihood = family_for(family, LINKS[link], len(sample.outcome.classes))
    predictor = encoder.predictor(likelihood, None)
    steps = search(plan, encoder, predictor, sample, report=True).steps

    terms_by_step = {
        f"step {number}": [plan.terms[position] for position in step.terms]
        for number, step in enumerate(steps, 1)
    }
    if not steps:
        terms_by_step["step 0"] = []
    study = study_with(terms_by_step, request)
    formulas = {
        name: formula_text(outcome, [(), *step_terms])  # The empty term is the intercept.
        for name, step_terms in terms_by_step.items()
    }
    overview = describe_study(study, request)
    overview = replace(
        overview,
        formulas=formulas,
        lines=[*overview.lines, *_model_lines(family, link)],
        labels={**overview.labels, **checked_labels(labels)},
    )
    verdict = ""
    if plan.selects:
        overview = replace(overview, marks="none")
        final_formula = list(formulas.values())[-1]
        chosen = Note("search", f"The search chose {final_formula}.")
        verdict = Note.of(chosen, OPTIMISTIC)
    fits = [
        provenance.fit for provenance in study.provenances.values() if provenance.fit is not None
    ]
    frame, tests = step_table(plan, steps, fits)
    table = TableResult(STEPS, frame, methods=tests)
    result = Stepwise(LiveResults(analyse(study, overview, plugin_plan), [table], verdict))
    result.model = model
    return result


def _model_lines(family: FamilyName, link: LinkName) -> list[str]:
    """State the family and the link, where they are not those of a logistic regression."""
    lines = []
    if family != "binomial":
        lines.append(f"Family: {family}.")
    if link != "logit":
        lines.append(f"Link: {link}.")
    return lines


def _parse_blocks(
    y: str, blocks: Sequence[str | Sequence[str]], data: object, request: Request
) -> tuple[Factor, tuple[tuple[Term, ...], ...]]:
    """Parse the outcome, which may be an expression, and the terms of each block."""
    table = DataTable(data)
    outcome: Factor | None
    if table.has(y):
        outcome = Factor(str(table.find(y)), True)
    else:
        outcome = parse(f"{y} ~ 1", (), table.find).outcome
    if outcome is None:
        raise InputError("Say what the outcome is: a column name.")
    # The source is read only to learn which columns have a role, and so are not predictors.
    null_model = ParsedFormula.of(outcome, [])
    source, _ = read_sources({"stepwise": null_model}, data, replace(request, where=None))
    return outcome, blocks_of(blocks, table, table.other_than(source.roles))
