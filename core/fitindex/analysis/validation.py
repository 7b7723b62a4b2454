"""Set up an analysis whose values are corrected for overfitting, and read its folds."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from fitindex.analysis.analysis import Analysis, ValidationRecord, all_rows
from fitindex.analysis.case_control import by_reading, read_as
from fitindex.analysis.choose import analysis_of
from fitindex.analysis.plan import Plan
from fitindex.analysis.values import ByCell, Values, computed, suits_some_model
from fitindex.analysis.variance.case_control import ByReading
from fitindex.analysis.variance.influences import Influences
from fitindex.analysis.variance.protocol import Variance
from fitindex.analysis.variance.resampler import Resampler
from fitindex.analysis.variance.validated import Validated
from fitindex.bundle.provenance import Provenance
from fitindex.data.column import Levels
from fitindex.data.design import SamplingDesign
from fitindex.engine.plugin import Index
from fitindex.engine.result import Result, undefined
from fitindex.engine.runner import Runner
from fitindex.errors import InputError, Undefined, check_choice, listing
from fitindex.methods import Method
from fitindex.models.scored import Scored
from fitindex.models.study import Cell, Study
from fitindex.models.subgroups import Subgroups
from fitindex.notes import Note
from fitindex.resampling.cross_validation import CrossValidation
from fitindex.resampling.folds import EachLabel
from fitindex.resampling.held_out import first_round_of, folds_of, pooled_predictions
from fitindex.resampling.jackknife import Jackknife
from fitindex.resampling.loop import as_new
from fitindex.resampling.scheme import Run, Scheme
from fitindex.results.parts import Matrix, Overview, Remark

_FOLDS_DIFFER = (
    "The folds are centres or differ in their event rates. So the AUC, the calibration slope, "
    "intercept and O/E, and any mean over subjects are averaged over the folds with equal weights. "
    "Other indices are computed from the pooled folds"
)
_HELD_OUT = Method("{}, from the held-out predictions", "Bayle, Bayle, Janson and Mackey (2020)")
_LEAST_SHRINKAGE_FACTOR = 0.9
"""The target of Riley et al. (2019). It decides only whether there is a note."""
_WEAK_AND_SHRUNKEN = Note(
    "weak_shrunken",
    f"The shrinkage factor is under {_LEAST_SHRINKAGE_FACTOR}, so the cross-validated intervals of "
    "the calibration slope and of the pseudo-R\N{SUPERSCRIPT TWO}s may be too narrow.",
)
_NO_FOLDS = Note("needs_folds", "The models were not cross-validated.", "Use fi.validate().")
_NO_TRAINING_ROWS = Note("not_validated", "Tests and totals are not cross-validated.")


def validated(
    study: Study,
    overview: Overview,
    plan: Plan,
    scheme: Scheme,
    reference: str | None = None,
    *,
    has_apparent: bool = True,
) -> Analysis:
    """Run a scheme of refits, and build the analysis of the values that the scheme corrects.

    `has_apparent` is False if the study's own predictions were already held out.
    """
    if reference is not None:
        check_choice("reference model", reference, overview.models)
    _check_request(study, plan)
    overview = overview.stating(plan.describe_options())
    uncorrected = cache(partial(_tests_on_training_rows, study, overview, plan, has_apparent))
    plan = _estimates_only(study, plan.suiting_labels(study))
    wanted = (*plan.indices, *plan.ranking.metrics_for_new_data)
    indices = list({index.info.key: index for index in wanted}.values())
    refits = Resampler(scheme, study, plan.runner, _apparent_values(study, plan.runner, indices))
    refits.prepare(indices)
    run = _run_of(refits)
    held_out = None
    folds_differ = False
    if isinstance(scheme, CrossValidation):
        held_out = _held_out(run)
        folds_differ = scheme.folds_differ
    overview = replace(_with_remarks(overview, run, scheme), titles=plan.registry.titles)
    corrected = Values(partial(_corrected, refits))

    def build(overview: Overview, study: Study, held_out: Study | None) -> Analysis:
        def without_subgroups() -> Analysis:
            all_held_out = None if held_out is None else held_out.ungrouped()
            return build(all_rows(overview), study.ungrouped(), all_held_out)

        def variance_on(held_out: Study | None) -> Variance:
            test_set = None
            if held_out is not None and not folds_differ:
                test_set = _as_test_set(held_out, plan.runner, corrected, indices)
            return Validated(corrected, refits, held_out, test_set)

        if held_out is not None and held_out.is_case_control:
            variance: Variance = ByReading(held_out, plan.runner, variance_on)
        else:
            variance = variance_on(held_out)
        training = analysis_of(study, overview, plan) if held_out is None else None
        return Analysis(
            overview,
            plan,
            reference,
            held_out,
            corrected,
            variance,
            without_subgroups,
            ValidationRecord(refits, has_apparent, training, uncorrected),
        )

    return build(overview, study, held_out)


def _tests_on_training_rows(
    study: Study, overview: Overview, plan: Plan, has_apparent: bool
) -> Matrix | None:
    """Return the matrix of the tests and totals that a report prints, on all the training rows.

    Information criteria are left out, since they estimate what validation has just measured.
    """
    indices = [
        index
        for index in plan.indices
        if index.info.kind in ("test", "total") and index.info.shown != "if_named"
        if not index.info.penalised and index.info.default_if is None
    ]
    if not indices:
        return None
    overview = all_rows(overview)
    if has_apparent:
        return analysis_of(study.ungrouped(), overview, plan).matrix(indices)
    cells = {
        (None, index.info.key, model): undefined(_NO_TRAINING_ROWS)
        for index in indices
        for model in overview.models
    }
    return Matrix(overview, [index.info for index in indices], dict(cells.items()))


def _check_request(study: Study, plan: Plan) -> None:
    """Refuse models that cannot be refitted, and indices that validation cannot correct."""
    for name, scored in study.scored.items():
        if not scored.model.can_refit:
            raise InputError(
                f"Model {name!r} cannot be refitted. Give a formula or a scikit-learn estimator. "
                "To set fixed predictions or points against fitted models, use compare with test=, "
                "or with fold= if they are out-of-fold predictions."
            )
    if keys := plan.not_estimates():
        raise InputError(
            f"{listing(keys)} cannot be validated. Validation corrects estimates, such as auc and "
            "brier, and tests their differences. For tests, counts and totals, use compare."
        )
    if all(index.info.kind != "estimate" for index in plan.indices):
        raise InputError("Tests, counts and totals cannot be validated. Choose estimates.")


def _estimates_only(study: Study, plan: Plan) -> Plan:
    """Return the plan with only the estimates that suit some model, and the selection metric."""
    estimates = [index for index in plan.indices if index.info.kind == "estimate"]
    optional_keys = plan.selection.optional
    optional = [index for index in estimates if index.info.key in optional_keys]
    results: dict[str, dict[Cell, Result]] = {index.info.key: {} for index in optional}
    if optional:
        for name, scored in study.scored.items():
            bundle = as_new(study, name, scored)
            for key, result in plan.runner.evaluate(optional, bundle, optional_keys).items():
                results[key][None, name] = result
    unsuited = {key for key, cells in results.items() if not suits_some_model(cells)}
    plan = plan.keeping(index for index in estimates if index.info.key not in unsuited)
    metrics = plan.ranking.metrics_for_new_data
    if metrics and len(study.scored) > 1:
        return plan.showing(metrics[0])
    return plan


def _apparent_values(study: Study, runner: Runner, indices: Sequence[Index]) -> Values:
    """Compute these indices on the training rows, both overall and in each subgroup.

    The rows are measured as if they were new, as in the resamples, so that the two compare.
    Any other index that is asked of the returned values has no cells.
    """
    apparent: dict[str, dict[Cell, Result]] = {index.info.key: {} for index in indices}
    for reading, alike in by_reading(study, indices, runner).items():
        rows = read_as(study, reading)
        for name, scored in rows.scored.items():
            for group, part in ({None: None} | rows.parts(scored.sample)).items():
                bundle = as_new(rows, name, scored, part)
                for key, result in runner.evaluate(alike, bundle).items():
                    apparent[key][group, name] = result
    return Values(lambda others: {index.info.key: {} for index in others}, apparent)


def _corrected(refits: Resampler, indices: Sequence[Index]) -> dict[str, ByCell]:
    """Return the validated value of each index, by key and then by cell."""
    cells = _run_of(refits).cells
    return {
        index.info.key: {cell: _corrected_in(refits, index, cell) for cell in cells}
        for index in indices
    }


def _corrected_in(refits: Resampler, index: Index, cell: Cell) -> Result:
    """Return the validated value of one index in one cell, or the reason why it has none."""
    if index.info.key not in refits.estimates:
        advice = "If the index is an estimate, name it in indices=."
        return undefined(Note("not_validated", f"{index.info.label} was not validated.", advice))
    estimate = refits.estimates[index.info.key][cell]
    apparent = refits.values.at(index, cell)
    if apparent.status == "error" or (apparent.status != "ok" and math.isnan(estimate.value)):
        return apparent
    if math.isnan(estimate.value):
        return undefined(estimate.note)
    # Taking off the optimism can leave a value that the index cannot have.
    return Result(
        float(np.clip(estimate.value, *index.info.range)),
        note=estimate.note,
        no_interval=apparent.no_interval,
        no_std_error=apparent.no_std_error,
    )


def _as_test_set(
    held_out: Study, runner: Runner, corrected: Values, indices: Sequence[Index]
) -> Resampler:
    """Return a resampler that treats the held-out predictions as a test set, with fixed fits."""

    def compute(wanted: Sequence[Index]) -> dict[str, ByCell]:
        # Computed together, the indices share each model's sort.
        together = {index.info.key: index for index in (*indices, *wanted)}
        return computed(held_out, runner, list(together.values()))

    jackknife = Jackknife.of(held_out, most=50, refits=False, wording=_HELD_OUT)
    influences = None
    if not jackknife.is_needed(held_out):
        design = None if held_out.samples[0].design.simple else held_out
        influences = Influences(held_out, design, runner, Values(compute), _HELD_OUT)
    return Resampler(jackknife, held_out, runner, corrected, indices, influences)


def _with_remarks(overview: Overview, run: Run, scheme: Scheme) -> Overview:
    """Return the overview with notes on any refits that failed or needed special handling."""
    general_notes = [run.lost]
    methods = list(overview.methods)
    if not isinstance(scheme, CrossValidation):
        design = run.study.samples[0].design
        general_notes.append(design.why_no_inference or design.caveat)
    else:
        methods += scheme.methods
        if scheme.folds_differ:
            general_notes.append(Note("apart", f"{_FOLDS_DIFFER}."))
            methods.append(_FOLDS_DIFFER)
    notes = [Remark(None, text) for text in general_notes if text]
    for name, scored in run.study.scored.items():
        if isinstance(scheme, CrossValidation) and _is_much_shrunken(scored):
            notes.append(Remark(name, _WEAK_AND_SHRUNKEN))
        remarks = Counter(
            text for refit_records in run.refit_records for text in refit_records[name].remarks
        )
        for text, count in remarks.items():
            share = f"{count:,} of {len(run.refit_records):,} refits"
            code = (text if isinstance(text, Note) else Note("rare_level", text)).code
            notes.append(
                Remark(name, Note(code, f"In {share} {text}. Other software may differ here."))
            )
            methods.append(f'In {share} of "{name}", {text}')
    return replace(overview, notes=[*overview.notes, *notes], methods=methods)


def _is_much_shrunken(scored: Scored) -> bool:
    """Whether a model's slopes were shrunk by more than the tenth that Riley's criterion allows."""
    fit = scored.provenance.fit
    return fit is not None and fit.shrinkage is not None and fit.shrinkage < _LEAST_SHRINKAGE_FACTOR


def on_given_folds(
    study: Study, overview: Overview, plan: Plan, column: object, reference: str | None
) -> Analysis:
    """Score predictions that were held out elsewhere, as cross-validation would score them.

    `column` gives the fold of each row.
    """
    folds = EachLabel.of_column(study.samples[0], column)
    fixed_models = [name for name, scored in study.scored.items() if scored.model.fixed]
    line = folds.heading
    if fixed_models:
        all_fixed = len(fixed_models) == len(study.scored)
        subject = "The predictions" if all_fixed else f"The predictions of {listing(fixed_models)}"
        line += f" {subject} are assumed to come from fits to the other folds."
    overview = replace(
        overview,
        lines=[*overview.lines, line],
        methods=[*overview.methods, f"We estimated performance by {folds.description}"],
        settings={**overview.settings, "method": "cv"},
    )
    scheme = CrossValidation(folds, by=study.by)
    return validated(study, overview, plan, scheme, reference, has_apparent=False)


def _run_of(refits: Resampler) -> Run:
    assert refits.validation_run is not None
    return refits.validation_run


def _held_out(run: Run) -> Study:
    """Return the first round's held-out predictions, which tables and plots are made from."""
    held_out = {}
    shared_sample = None  # A study knows that models share rows by their sharing one `Sample`.
    for name, scored in run.study.scored.items():
        first_round = first_round_of(folds_of(run, name))
        pooled = pooled_predictions(run.study, name, first_round)
        shared_sample = shared_sample or pooled.sample
        held_out[name] = replace(
            scored,
            sample=shared_sample,
            scores=pooled.scores._replace(model_design=None),
            provenance=Provenance(no_tests=scored.provenance.no_tests, fit=scored.provenance.fit),
        )
        if scored.provenance.cutoff_learnt:
            # Each fold learnt its own cutoff, and the one learnt from all the rows is in-sample.
            held_out[name] = replace(held_out[name], cutoff=math.nan, decision=None)
    return replace(run.study, scored=held_out, digests=None)


def by_centre(analysis: Analysis) -> Analysis:
    """Return an analysis of the held-out predictions, with each centre as a subgroup.

    A centre is a cluster that was held out. Within one, the rows count as independent.
    """
    scheme = None if analysis.validation is None else analysis.validation.refits.scheme
    if not (isinstance(scheme, CrossValidation) and scheme.folds.by_centre):
        advice = "Use fi.validate() with cluster=, and at least as many folds as clusters."
        raise Undefined(Note("needs_groups", "No clusters were held out in turn.", advice))
    study = analysis.backend.whole("Centres")
    overview = analysis.overview
    (sample,) = study.samples
    design = sample.design
    assert design.clusters is not None
    codes = np.zeros(sample.source.n_rows, np.int32)
    codes[sample.rows] = design.clusters
    centres = design.cluster_names
    by = Subgroups(
        overview.settings["cluster"],
        Levels(codes, centres),
        (),
        {centre: (centre,) for centre in centres},
    )
    unclustered = replace(
        sample,
        design=SamplingDesign(
            len(sample.y), design.subjects, design.weights, censored=design.censored
        ),
    )
    models = {name: replace(scored, sample=unclustered) for name, scored in study.scored.items()}
    study = replace(study, scored=models, by=by)
    groups = list(study.parts(unclustered))
    overview = replace(overview, by=by.name, groups=groups, ordered_groups=False)
    return analysis_of(study, overview, analysis.plan)


def fold_values(analysis: Analysis) -> pd.DataFrame:
    """Return a table with a row for each model in each fold, and a column for each index."""
    if analysis.validation is None:
        raise Undefined(_NO_FOLDS)
    refits = analysis.validation.refits
    run = _run_of(refits)
    if not isinstance(refits.scheme, CrossValidation):
        raise Undefined(
            Note("needs_folds", "The optimism method has no folds.", 'Use method="cv".')
        )
    rows = []
    for position, (group, model) in enumerate(run.cells):
        if group is not None:
            continue
        # The axes of `run.values` are fold, test set, cell and index.
        for fold, values in zip(folds_of(run, model), run.values[:, 0, position], strict=True):
            row = {
                "model": model,
                "round": fold.round,
                "fold": fold.name,
                "subjects": fold.totals.sum(),
            }
            if len(fold.totals) == 2:
                row["events"] = fold.totals[1]
            row.update(zip(refits.estimates, values, strict=True))
            rows.append(row)
    return pd.DataFrame(rows)


def selections(analysis: Analysis) -> dict[str, dict[str, float]]:
    """Return, for each validated search, the share of resamples that selected each term."""
    if analysis.validation is None:
        return {}
    run = _run_of(analysis.validation.refits)
    shares = {}
    for model, scored in run.study.scored.items():
        counts = Counter(
            term for refit_records in run.refit_records for term in refit_records[model].selected
        )
        candidates = scored.fitted.candidates
        if candidates:
            shares[model] = {term: counts[term] / len(run.refit_records) for term in candidates}
    return shares
