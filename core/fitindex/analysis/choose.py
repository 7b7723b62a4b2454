"""Build the analysis of some predictions: choose its indices, and choose its variance."""

import math
from dataclasses import replace
from functools import partial

from fitindex.analysis.analysis import Analysis, all_rows, printed_indices
from fitindex.analysis.case_control import computed_by_reading
from fitindex.analysis.plan import Plan
from fitindex.analysis.values import Values, computed, is_complete, suits_some_model
from fitindex.analysis.variance.case_control import ByReading, ByTrainingRows
from fitindex.analysis.variance.design import ByDesign
from fitindex.analysis.variance.independent import IndependentRows
from fitindex.analysis.variance.named_samples import for_each_sample
from fitindex.analysis.variance.partitioned import ScaledFromSample
from fitindex.analysis.variance.protocol import Variance
from fitindex.bundle.bundle import Bundle
from fitindex.errors import InputError, check_choice
from fitindex.models.overview import LOOKS_FITTED, looks_fitted
from fitindex.models.study import Backend, Study, one_call
from fitindex.results.parts import Overview, Remark


@one_call()
def analyse(
    backend: Backend, overview: Overview, plan: Plan, reference: str | None = None
) -> Analysis:
    """Build the analysis of some predictions, and compute the values that a report prints.

    Other values, and any replicates, are computed on first use.
    """
    if reference is not None:
        check_choice("reference model", reference, overview.models)
    _check_selection_metric(plan, backend, pooled=bool(overview.settings.get("imputation")))
    overview = overview.stating(plan.describe_options())
    plan = plan.suiting_labels(backend)
    plan, values, suspects = _first_pass(backend, overview, plan)
    for model, varies in suspects.items():
        if varies:
            backend.suspect(model)
    in_sample = [
        provenance
        for provenance in backend.provenances.values()
        if provenance.in_sample or provenance.suspected
    ]
    all_or_none_in_sample = len(in_sample) in (0, len(overview.models))
    if len(overview.models) > 1 and all_or_none_in_sample:
        plan = _showing_selection_metric(plan, values, in_sample=bool(in_sample))
    remarks = [Remark(model, LOOKS_FITTED) for model in overview.models if model in suspects]
    overview = replace(
        overview,
        notes=[*overview.notes, *remarks],
        marks="penalised" if in_sample and overview.marks == "all" else overview.marks,
        titles=plan.registry.titles,
    )
    return analysis_of(backend, overview, plan, reference, values)


def analysis_of(
    backend: Backend,
    overview: Overview,
    plan: Plan,
    reference: str | None = None,
    values: Values | None = None,
) -> Analysis:
    """Return the analysis of predictions as they stand, with the variance that suits their rows."""
    values = values or Values(partial(computed_by_reading, backend, plan.runner))

    def without_subgroups() -> Analysis:
        return analysis_of(backend.ungrouped(), all_rows(overview), plan)

    variance = _variance_for(backend, plan, values)
    return Analysis(overview, plan, reference, backend, values, variance, without_subgroups)


def _variance_for(backend: Backend, plan: Plan, values: Values) -> Variance:
    """Choose the variance estimator for partitioned rows, independent rows or a design."""
    if not isinstance(backend, Study):
        return IndependentRows(
            backend, plan.runner, values, ScaledFromSample(backend, plan, values)
        )

    def build(study: Study, study_values: Values) -> Variance:
        if all(sample.design.simple for sample in study.samples):
            return IndependentRows(study, plan.runner, study_values)
        by_design = ByDesign(study, plan, study_values)
        if all(sample.as_drawn.design.simple for sample in study.samples):
            return ByTrainingRows(
                study, by_design, IndependentRows(study, plan.runner, study_values)
            )
        return by_design

    if backend.is_case_control:
        # An influence function belongs to the rows that it came from, so each reading has values.
        return ByReading(
            backend,
            plan.runner,
            lambda study: build(study, Values(partial(computed, study, plan.runner))),
        )
    return for_each_sample(backend, values, build)


def _first_pass(
    backend: Backend, overview: Overview, plan: Plan
) -> tuple[Plan, Values, dict[str, bool]]:
    """Compute in one pass the values that a report is likely to need.

    Returns:
        The plan without the optional indices that suit no model; the values; and the models whose
        supposedly new predictions look fitted to these rows, each with whether those vary. A
        constant prediction that looks fitted is the event rate, which is a fair baseline.
    """
    suspects: dict[str, bool] = {}

    def inspect(bundle: Bundle) -> None:
        if looks_fitted(bundle):
            # The predictions vary unless every subject is tied with the first in rank.
            varies = bundle.locate([1]).through[0] < bundle.n
            suspects[bundle.model] = suspects.get(bundle.model, False) or varies

    optional = plan.selection.optional
    wanted = [
        *printed_indices(plan, overview),
        *(index for index in plan.indices if index.info.key in optional),
    ]
    if len(overview.models) > 1:
        in_sample = any(provenance.in_sample for provenance in backend.provenances.values())
        wanted += plan.ranking.metrics(in_sample=in_sample)[:1]
    indices = list({index.info.key: index for index in wanted}.values())
    results = computed_by_reading(backend, plan.runner, indices, optional, inspect)
    unsuited = {key for key in optional if not suits_some_model(results[key])}
    complete = {
        key: cells for key, cells in results.items() if key not in optional or is_complete(cells)
    }
    if unsuited:
        plan = plan.keeping(index for index in plan.indices if index.info.key not in unsuited)
    return plan, Values(partial(computed_by_reading, backend, plan.runner), complete), suspects


def _showing_selection_metric(plan: Plan, values: Values, *, in_sample: bool) -> Plan:
    """Add the selection metric to the matrix, with any that the verdict falls back on."""
    for index in plan.ranking.metrics(in_sample=in_sample):
        finite = [math.isfinite(result.value) for result in values.of(index).values()]
        if any(finite):
            plan = plan.showing(index)
        if all(finite):
            break
    return plan


def _check_selection_metric(plan: Plan, backend: Backend, *, pooled: bool) -> None:
    """Refuse the selection metric that the call chose, if it cannot rank models on these rows."""
    if plan.ranking.chosen_metric is None:
        return
    info = plan.ranking.chosen_metric.info
    provenances = backend.provenances.values()
    n_params = [(provenance.as_drawn or provenance).n_params for provenance in provenances]
    if "fit" in info.needs and all(count is None for count in n_params):
        raise InputError(
            f"best_by={info.key!r} needs maximum-likelihood fits that are assessed on their "
            'training data. Choose a measure for test data, such as best_by="log_loss".'
        )
    if not all(provenance.in_sample for provenance in provenances):
        return
    if not (info.penalised and info.kind == "total"):
        raise InputError(
            f"best_by={info.key!r} needs test data, since training data always favour the larger "
            "model. Give test=, use fi.validate(), or choose an information criterion."
        )
    if pooled:
        raise InputError(
            "best_by= cannot be used with imputation= on training data, where the pooled "
            "likelihood-ratio test ranks the models."
        )
