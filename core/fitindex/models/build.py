"""Take each model from what the caller gave to its predictions on the agreed sample."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitindex.bundle.bundle import Settings
from fitindex.bundle.follow_up import NOT_FOLLOWED
from fitindex.data.case_control import at_prevalence
from fitindex.data.identifiers import check_ids
from fitindex.data.imputations import find_stack, stack_refusal
from fitindex.data.outcome import Outcome, grouped_outcome, resolve
from fitindex.data.sample import Sample, build_sample, usable
from fitindex.data.source import Missing, Source, merged
from fitindex.errors import InputError, about_model, in_quotes
from fitindex.models.adapted import Adapted
from fitindex.models.baseline import nulls_differ
from fitindex.models.calibrated import Calibrated
from fitindex.models.case_control import CaseControlModel
from fitindex.models.censoring_choice import CensoredTable, censored_table, choose_censoring_models
from fitindex.models.chosen_cutoff import Cutoff
from fitindex.models.cutoffs import Cutoffs, resolve_cutoffs, rules_of
from fitindex.models.fitted import AdaptedModel
from fitindex.models.given import GivenLabels, GivenPredictions, Predictions
from fitindex.models.model import Candidate, Specification
from fitindex.models.request import Adapters, Given, Request
from fitindex.models.scored import Scored
from fitindex.models.seen import BESIDE_A_FIT, UNKNOWN_ROWS
from fitindex.models.sources import any_trained, apply_follow_up, coding_of, read_sources
from fitindex.models.study import Study
from fitindex.models.subgroups import Subgroups, by_names, find_subgroups, subgroups_of_training
from fitindex.models.training import SourceFinder
from fitindex.models.wrapped import Step, WrappedModel


class _Draft(NamedTuple):
    """The tables of a study and its models, before the models have agreed on a sample."""

    request: Request
    training: Source
    sources: SourceFinder
    candidates: list[Candidate]
    outcome: Outcome


class _Samples(NamedTuple):
    """Each model's training sample, if there is a test set, and the sample to score."""

    training: dict[str, Sample]
    scored: dict[str, Sample]


def build_studies(
    named: Mapping[str, Given], calls: Sequence[tuple[object, Request]], adapters: Adapters
) -> list[Study]:
    """Build a study for each (table, request): one as a rule, or one for each imputation."""
    drafts = [_draft(named, data, request, adapters) for data, request in calls]
    _check_labels_agree(drafts)
    subgroups = find_subgroups([draft.sources.first for draft in drafts], drafts[0].request.by)
    samples = [_agreed_samples(draft, by) for draft, by in zip(drafts, subgroups, strict=True)]
    _settle_censoring(drafts, subgroups, samples)
    return [
        _study(draft, by, agreed, adapters)
        for draft, by, agreed in zip(drafts, subgroups, samples, strict=True)
    ]


def _check_labels_agree(drafts: Sequence[_Draft]) -> None:
    """Refuse predictions that would be class labels in only some of the imputations."""
    for candidates in zip(*(draft.candidates for draft in drafts), strict=True):
        if len({isinstance(candidate.unwrapped, GivenLabels) for candidate in candidates}) > 1:
            raise InputError(
                f"The predictions of model {in_quotes(candidates[0].name)} look like class labels "
                "in only some imputations. Say what they are, as in "
                'fi.Predictions(values, scale="probability").'
            )


def _draft(
    named: Mapping[str, Given], data: object, request: Request, adapters: Adapters
) -> _Draft:
    """Read the tables, make each model a candidate, and resolve the outcome."""
    models, steps = _separate_steps(named, request.cutoff)
    training, source = read_sources(models, data, request, learns=any(steps.values()))
    tables = list(dict.fromkeys([training, source]))
    event_by_horizon = None if request.time is None else apply_follow_up(tables, request)
    for table in tables:
        imputation_column = find_stack(table)
        if imputation_column is None:
            continue
        if imputation_column not in by_names(request.by, table.n_rows):
            raise stack_refusal(imputation_column, refitting=request.refitting)
    sources = SourceFinder(
        source,
        separate_rows=request.rows == "each",
        adopts_model_weights=not any_trained(models) and source.weights is None,
    )
    candidates = [
        _candidate(name, model, steps[name], training, sources, request, adapters)
        for name, model in models.items()
    ]
    if event_by_horizon is not None:
        outcome = event_by_horizon
    elif (coding := coding_of(tables)) is not None:
        outcome = resolve(coding, [candidate.claim() for candidate in candidates], request.event)
    else:
        outcome = grouped_outcome(source.outcome_name, request.trials, request.event)
    return _Draft(request, training, sources, candidates, outcome)


def _separate_steps(
    named: Mapping[str, Given], cutoffs: Cutoffs
) -> tuple[dict[str, Given], dict[str, list[Step]]]:
    """Return the bare models, and the steps that follow each: a recalibration, then a cutoff."""
    rules = rules_of(cutoffs, named)
    models = dict(named)
    steps: dict[str, list[Step]] = {name: [] for name in named}
    for name, model in named.items():
        if isinstance(model, Calibrated):
            models[name] = model.model
            steps[name].append(model)
        if name in rules:
            steps[name].append(rules[name])
    return models, steps


def _study(draft: _Draft, by: Subgroups | None, agreed: _Samples, adapters: Adapters) -> Study:
    """Fit and score every model."""
    request, _, _, candidates, outcome = draft
    training_samples, samples = agreed
    models = _score_candidates(candidates, training_samples, samples, request.cutoff)
    if by is not None and by.training:
        for name, scored in models.items():
            provenance = replace(scored.provenance, training_groups=by.training)
            models[name] = replace(scored, provenance=provenance)
    if not request.refitting:
        models = _settle_unknown_provenance(models)
    # Given predictions cannot be refitted. They are validated as they are if they are out-of-fold,
    # or if they stand beside a recalibration of fixed predictions.
    if request.fold is not None or any(candidate.fixed for candidate in candidates):
        for candidate in candidates:
            given = candidate.unwrapped
            if isinstance(given, GivenPredictions) and given.model.n_params is None:
                candidate.can_refit = True
                candidate.fixed = True
    settings = Settings(level=request.level, plain_baseline=nulls_differ(models.values()))
    return Study(outcome, models, training_samples, settings, adapters.used, by)


def _agreed_samples(draft: _Draft, by: Subgroups | None) -> _Samples:
    """Tell the models the outcome, and draw the samples of the rows that they can use."""
    request, training, sources, candidates, outcome = draft
    for candidate in candidates:
        candidate.prepare(outcome)
    if by is not None and sources.others:
        raise InputError("by= needs every model's rows to be in data.")
    if request.cutoff is not None and len(outcome.classes) > 2:
        raise InputError(
            "cutoff= needs an outcome with two classes. With more, the most probable class is "
            "predicted."
        )
    training_samples = {}
    if training is not sources.first:
        training_rows = {
            candidate.name: (training, candidate.training_missing)
            for candidate in candidates
            if candidate.training_missing is not None
        }
        training_samples = _build_samples(training_rows, outcome, sources.separate_rows)
    scored_rows = {
        candidate.name: (candidate.source, candidate.missing) for candidate in candidates
    }
    samples = _build_samples(scored_rows, outcome, sources.separate_rows)
    if request.variance != "auto" and all(sample.design.simple for sample in samples.values()):
        raise InputError("variance= applies only with cluster=, strata= or sampling_weights=.")
    for sample in {*samples.values(), *training_samples.values()}:
        check_ids(sample)
        if sample.design.censored and not sample.is_followed.any():
            raise InputError(NOT_FOLLOWED)
    if request.prevalence is not None:
        training_samples = _at_prevalence(training_samples, request.prevalence)
        samples = _at_prevalence(samples, request.prevalence)
    return _Samples(training_samples, samples)


def _at_prevalence(samples: Mapping[str, Sample], prevalence: float) -> dict[str, Sample]:
    """Weight each distinct sample once, so that models which shared a sample still do."""
    weighted = {sample: at_prevalence(sample, prevalence) for sample in set(samples.values())}
    return {name: weighted[sample] for name, sample in samples.items()}


def _settle_censoring(
    drafts: Sequence[_Draft], subgroups: Sequence[Subgroups | None], samples: Sequence[_Samples]
) -> None:
    """Give the scored rows their model of censoring, and any training rows theirs."""
    request = drafts[0].request
    if request.time is None:
        return
    scored_tables = []
    training_tables = []
    for draft, by, agreed in zip(drafts, subgroups, samples, strict=True):
        scored_tables.append(_censored_table(draft, agreed.scored, by))
        if agreed.training:
            training_by = subgroups_of_training(draft.training, request.by)
            training_tables.append(_censored_table(draft, agreed.training, training_by))
    for imputations in (scored_tables, training_tables):
        tables = [table for table in imputations if table is not None]
        models = choose_censoring_models(tables, request.censoring_columns) if tables else []
        for table, model in zip(tables, models, strict=True):
            table.sample.source.censoring_model = model


def _censored_table(
    draft: _Draft, samples: Mapping[str, Sample], by: Subgroups | None
) -> CensoredTable | None:
    by_candidate = {
        model: samples[model.name] for model in draft.candidates if model.name in samples
    }
    return censored_table(by_candidate, by, draft.request.most_centres)


def _candidate(
    name: str,
    model: Given,
    steps: Sequence[Step],
    training: Source,
    sources: SourceFinder,
    request: Request,
    adapters: Adapters,
) -> Candidate:
    """Make a model's candidate, wrapped in any steps that learn from its predictions."""
    has_test_set = training is not sources.first
    if steps and has_test_set and isinstance(model, Predictions):
        _require_column(name, model, training)

    def candidate_on(sources: SourceFinder, request: Request) -> Candidate:
        if isinstance(model, Specification):
            return model._candidate(name, training, sources.first)
        assert isinstance(model, Adapted)
        return AdaptedModel(name, model, sources, request, adapters)

    candidate = candidate_on(sources, request)
    if isinstance(candidate, GivenPredictions):
        # Out-of-fold predictions come from a different fit in each fold.
        candidate.scores_ignore_training = request.fold is None
    if not steps:
        return _for_design(candidate, request)
    on_training = candidate
    if has_test_set and candidate.training_missing is None:
        # fitindex does not fit this model, so a second candidate must predict the training rows.
        training_sources = SourceFinder(training, separate_rows=False, adopts_model_weights=False)
        on_training = candidate_on(training_sources, replace(request, test=None))
    if isinstance(candidate, GivenLabels) or isinstance(on_training, GivenLabels):
        raise InputError(
            f"The predictions of model {in_quotes(name)} are taken as class labels, to which "
            "fi.Calibrated and fi.Cutoff do not apply. Use those for the other models by name, or "
            'declare the scale: fi.Predictions(values, scale="probability") or scale="score".'
        )
    compared = _for_design(candidate, request)
    trained = compared if on_training is candidate else _for_design(on_training, request)
    wrapped = WrappedModel(compared, trained, steps, refitting=request.refitting)
    wrapped.scores_ignore_training = candidate.scores_ignore_training and all(
        isinstance(step, Cutoff) for step in steps
    )
    return wrapped


def _for_design(candidate: Candidate, request: Request) -> Candidate:
    """Keep a prevalence's weights from a model. Its recalibration and cutoff do see them."""
    return candidate if request.prevalence is None else CaseControlModel(candidate)


def _require_column(name: str, model: Predictions, training: Source) -> None:
    """Refuse an array of predictions, which cannot belong to both the training and test rows."""
    if not model._columns(training.table):
        raise InputError(
            f"Model {in_quotes(name)} has a recalibration or cutoff that is estimated on the "
            "training data and scored on the test data. Give its predictions as the name of a "
            "column that both tables have."
        )


def _score_candidates(
    candidates: Sequence[Candidate],
    training_samples: Mapping[str, Sample],
    samples: Mapping[str, Sample],
    requested_cutoffs: Cutoffs,
) -> dict[str, Scored]:
    """Score every candidate on its sample, and give each its cutoff."""
    models = {}
    for candidate in candidates:
        sample = samples[candidate.name]
        training_sample = training_samples.get(candidate.name, sample)
        models[candidate.name] = _score(candidate, training_sample, sample, requested_cutoffs)
    links = {name: scored.scores.link for name, scored in models.items()}
    model_cutoffs = {
        name: scored.decision.cutoff for name, scored in models.items() if scored.decision
    }
    cutoffs = resolve_cutoffs(requested_cutoffs, links, model_cutoffs)
    return {name: replace(scored, cutoff=cutoffs[name]) for name, scored in models.items()}


def _score(
    candidate: Candidate, training_sample: Sample, sample: Sample, requested_cutoffs: Cutoffs
) -> Scored:
    """Fit a candidate if it needs fitting, and predict `sample`. The cutoff is left as NaN."""
    with about_model(candidate.name):
        if isinstance(candidate, WrappedModel):
            fitted = candidate.as_given(training_sample, sample)
        else:
            fitted = candidate.as_given(training_sample)
        scores = fitted.predict(sample)
        provenance = fitted.provenance(sample, scores)
    if isinstance(requested_cutoffs, Mapping):
        cutoff_requested = candidate.name in map(str, requested_cutoffs)
    else:
        cutoff_requested = requested_cutoffs is not None
    own_cutoff = not cutoff_requested or provenance.cutoff_learnt or scores.link.labels
    decision = scores.decision if own_cutoff else None
    notes = tuple(fitted.notes)
    if decision:
        notes += decision.notes
    return Scored(
        candidate, fitted, sample, scores, provenance, np.nan, notes, own_cutoff, decision
    )


def _settle_unknown_provenance(models: Mapping[str, Scored]) -> dict[str, Scored]:
    """Decide, with a note, how to treat each model whose training rows are unknown.

    An estimator is taken to be in-sample on a table that another model was fitted on. Otherwise
    the rows are treated as new.
    """
    training_sources = {
        scored.sample.source for scored in models.values() if _base_model_is_in_sample(scored)
    }
    settled = dict(models)
    for name, scored in models.items():
        if scored.provenance.in_sample is not None:
            continue
        if scored.model.keeps_no_rows and scored.sample.source in training_sources:
            provenance = replace(scored.provenance, in_sample=True)
            notes = (*scored.notes, BESIDE_A_FIT)
            settled[name] = replace(scored, provenance=provenance, notes=notes)
        else:
            settled[name] = replace(scored, notes=(*scored.notes, UNKNOWN_ROWS))
    return settled


def _base_model_is_in_sample(scored: Scored) -> bool:
    """Whether the model itself, and not just its recalibration, was fitted on the rows scored."""
    return bool(scored.provenance.in_sample and scored.base_provenance.in_sample)


def _build_samples(
    rows_by_model: Mapping[str, tuple[Source, Missing]], outcome: Outcome, separate_rows: bool
) -> dict[str, Sample]:
    """Draw one sample for all models or, under rows="each", one for each distinct set of rows."""
    if not separate_rows:
        source, _ = next(iter(rows_by_model.values()))
        causes = merged(*(missing for _, missing in rows_by_model.values()))
        return dict.fromkeys(rows_by_model, build_sample(source, outcome, causes))
    # Models with the same usable rows must share one object, which is how pairs are recognised.
    sample_by_rows: dict[tuple[Source, bytes | None], Sample] = {}
    samples = {}
    for name, (source, missing) in rows_by_model.items():
        mask = usable(source, missing)
        key = (source, None if mask is None else np.packbits(mask).tobytes())
        if key not in sample_by_rows:
            sample_by_rows[key] = build_sample(source, outcome, missing)
        samples[name] = sample_by_rows[key]
    return samples
