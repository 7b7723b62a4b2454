"""Say in words what a study was run on."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal

from fitindex.bundle.bundle import Bundle
from fitindex.caveats import SELECTED, caveats_in
from fitindex.data.outcome import Outcome
from fitindex.data.sample import Sample, describe_dropped
from fitindex.data.source import Source, lacking
from fitindex.data.table import DataTable
from fitindex.engine.plugin import versions
from fitindex.errors import Undefined, counted, listing, plain
from fitindex.links import Link
from fitindex.models.baseline import PLAIN_BASELINE
from fitindex.models.censoring_text import describe_follow_up
from fitindex.models.cutoffs import describe_cutoffs, rules_of
from fitindex.models.described import describe_learnt, describe_methods, models_by_sample, percent
from fitindex.models.request import Request
from fitindex.models.study import Study
from fitindex.notes import Note
from fitindex.phrases import models_named, phrase, sentence_case
from fitindex.results.parts import Overview, Remark

LOOKS_FITTED = Note(
    "looks_fitted",
    "The predictions appear to have been fitted to these data (calibration slope 1, intercept 0), "
    "but the intervals and tests assume test data.",
    "If these are the training data, say so with fi.Predictions(..., n_params=K).",
)
_TRAINING_SHOWN = (
    "The training data are shown as {}. Performance there is optimistic, and is left out of the "
    "verdict."
)
_OPTIMISTIC = "Training data: performance is optimistic."
_SETTINGS_ALWAYS_RECORDED = (
    "trials",
    "weights",
    "sampling_weights",
    "cluster",
    "strata",
    "imputation",
)
_SETTINGS_RECORDED_IF_GIVEN = ("fold", "where", "time", "horizon", "censored", "prevalence")
_OWN_ROWS = Note(
    "own_rows",
    "The model was assessed on its training data, so its performance is optimistic compared with "
    "the others.",
)
_OTHER_ROWS = Note(
    "different_rows",
    "The models use different rows, so they are not ranked, and totals such as the AIC are not "
    "comparable.",
)


def describe_study(study: Study, request: Request) -> Overview:
    """Gather what a report says of a study apart from its results: lines, notes and settings.

    Under `request.refitting` no model is called in-sample, since validation corrects for that.
    """
    in_sample = []
    if not request.refitting:
        in_sample = [name for name, scored in study.scored.items() if scored.provenance.in_sample]
    relearnt_in = _relearnt_in(request)
    learnt = describe_learnt(study, relearnt_in)
    all_samples = (*study.training.values(), *study.samples)
    sources = list(dict.fromkeys(sample.source for sample in all_samples))

    lines = _sample_lines(study, _row_noun(study, request, in_sample))
    if request.where is not None:
        lines.append(_selection_line(study, request))
    if in_sample and len(in_sample) == len(study.scored) and not study.training:
        lines.append(_optimism_line(study, request))  # Otherwise `_model_remarks` names them.
    lines += [phrase("{}.", sentence, code="learnt") for sentence in learnt]
    if design := describe_design(study):
        lines.append(design)
    if study.by is not None and study.by.training:
        lines.append(_TRAINING_SHOWN.format(listing(study.by.training)))

    groups, empty_groups = _groups_shown(study)
    notes = _model_remarks(study, request, in_sample) + _source_remarks(sources)
    if empty_groups:
        text = f"There are no usable rows for {listing(empty_groups)}."
        notes.append(Remark(None, Note("no_rows", text)))

    models = study.scored
    links = {name: scored.scores.link for name, scored in models.items()}
    cutoffs = {name: scored.cutoff for name, scored in models.items()}
    decisions = {name: scored.decision for name, scored in models.items() if scored.decision}
    # A cutoff that is learnt many times has no one value, so its rule is recorded instead.
    relearnt_rules = rules_of(request.cutoff, models) if relearnt_in else {}
    arguments = describe_settings(request, cutoffs, links)
    arguments["cutoff"] |= {name: repr(rule) for name, rule in relearnt_rules.items()}
    relearnt = dict.fromkeys(relearnt_rules, relearnt_in)
    cutoff_text = describe_cutoffs(cutoffs, links, relearnt, decisions)

    return Overview(
        models=list(models),
        lines=lines,
        notes=list(dict.fromkeys(notes)),
        formulas={name: scored.model.text for name, scored in models.items() if scored.model.text},
        marks=_indices_marked_best(study, in_sample),
        by=None if study.by is None else study.by.name,
        training_groups=() if study.by is None else study.by.training,
        groups=groups,
        missing_groups=() if study.by is None else study.by.missing,
        ordered_groups=study.by is not None and study.by.ordered,
        missing_outcomes=max(map(_share_without_outcome, all_samples)),
        level=study.settings.level,
        settings=outcome_settings(study.outcome) | {"fingerprint": study.fingerprint()} | arguments,
        cutoff_text=cutoff_text if len(study.outcome.classes) == 2 else "",
        methods=describe_methods(study, request, learnt),
        labels=_labels_of_sources(sources),
        terms=_merged_terms(study),
        versions=versions(study.adapters),
    )


def _relearnt_in(request: Request) -> str:
    """Name the unit in each of which the models learn afresh, if they learn more than once."""
    if request.refitting:
        return "resample"
    return "" if request.imputation is None else "imputation"


def _row_noun(study: Study, request: Request, in_sample: Sequence[str]) -> str:
    """Call the rows that were assessed test rows, if they are new to every model."""
    shows_training = study.by is not None and study.by.training
    return "row" if request.refitting or in_sample or shows_training else "test row"


def outcome_line(outcome: Outcome, rows: str) -> Note:
    """Write the first line of a report: the outcome, with a count of its `rows` if there is one."""
    event = phrase("{}", outcome.in_words(), code="event" if len(outcome.classes) == 2 else "")
    return phrase("Outcome: {} ({}).", event, rows) if rows else phrase("Outcome: {}.", event)


def _sample_lines(study: Study, row_noun: str) -> list[str]:
    """Write the lines on the outcome, the rows that were used, and any follow-up."""
    assessed = models_by_sample({name: scored.sample for name, scored in study.scored.items()})
    if len(assessed) == 1:
        lines: list[str] = [outcome_line(study.outcome, study.samples[0].describe(row_noun))]
    else:
        lines = [outcome_line(study.outcome, "")]
        for sample, names in assessed.items():
            models = sentence_case(models_named(names))
            lines.append(phrase("{}: {}.", models, sample.describe(row_noun)))
    for sample, names in models_by_sample(study.training).items():
        models = sentence_case(models_named(names))
        if len(names) == len(study.scored):
            models = "The model" if len(names) == 1 else "The models"
        verb = "was" if len(names) == 1 else "were"
        rows = counted(sample.n_rows, "training row")
        if counts := _training_counts(sample):
            rows = phrase("{} ({})", rows, counts)
        lines.append(phrase("{} {} fitted on {}.", models, verb, rows))
    if follow_up := describe_follow_up(study):
        lines.append(follow_up)
    return lines


def _training_counts(sample: Sample) -> str:
    """Count the subjects, the events and the dropped rows of the training data."""
    counts = []
    if sample.n_subjects != sample.n_rows:
        counts.append(counted(sample.n_subjects, "subject"))
    if len(sample.outcome.classes) == 2:
        counts.append(counted(sample.class_subjects[1], "event"))
    dropped = describe_dropped(sample.n_dropped, sample.dropped)
    return Note.of(", ".join(counts), dropped, between="; ")


def _selection_line(study: Study, request: Request) -> str:
    """Say how many rows `where` selected, and by what condition if that was given as text."""
    source = study.samples[0].source
    sources = {"row": source}
    training = next(iter(study.training.values()), None)
    if training is not None and training.source is not source:
        sources = {"test row": source, "training row": training.source}
    shares = [
        f"{source.n_selected:,} of {counted(source.n_rows, noun)}"
        for noun, source in sources.items()
    ]
    condition = f", where {request.where}" if isinstance(request.where, str) else ""
    return f"Selected: {' and '.join(shares)}{condition}."


def _optimism_line(study: Study, request: Request) -> Note:
    """Say that the models are assessed on their training data, and what else would be possible."""
    can_refit = all(scored.model.can_refit for scored in study.scored.values())
    if can_refit and request.imputation is None:
        return Note("", _OPTIMISTIC, "To estimate it for new data, use fi.validate().")
    return Note("", _OPTIMISTIC)


def _model_remarks(study: Study, request: Request, in_sample: Sequence[str]) -> list[Remark]:
    """Collect each model's notes, and then those on what limits the comparison."""
    remarks = [Remark(name, note) for name, scored in study.scored.items() for note in scored.notes]
    if len(in_sample) < len(study.scored):
        remarks += [Remark(name, _OWN_ROWS) for name in in_sample]
    if len(study.samples) > 1:
        remarks.append(Remark(None, _OTHER_ROWS))
    if study.settings.plain_baseline:
        remarks.append(Remark(None, PLAIN_BASELINE))
    if not request.refitting:
        for sample in study.samples:
            if reason := sample.design.why_no_inference or sample.design.caveat:
                remarks.append(Remark(None, reason))
    return remarks


def _source_remarks(sources: Sequence[Source]) -> list[Remark]:
    """Collect the notes on how rows were selected and weighted, and a file reader's notes."""
    remarks = []
    for source in sources:
        remarks += [Remark(None, text) for text in (*source.remarks, *source.censoring_model.notes)]
        if source.table is None:
            continue
        for column, text in source.table.notes.items():
            if column in source.used or not column:  # A note with no column is on the whole file.
                remarks.append(Remark(None, Note("data_file", "{remark}", remark=Note.of(text))))
    return remarks


def _groups_shown(study: Study) -> tuple[list[Hashable], list[Hashable]]:
    """Return the subgroups that the report shows, and those of them that have no usable row."""
    by = study.by
    if by is None:
        return [None], []
    with_rows = {group for sample in study.samples for group in study.parts(sample)}
    # A subgroup with no usable row is still shown, unless it only gathers missing values of `by`.
    groups = [group for group in by.values if group in with_rows or group not in by.missing]
    return groups, [group for group in groups if group not in with_rows]


def _indices_marked_best(
    study: Study, in_sample: Sequence[str]
) -> Literal["none", "penalised", "all"]:
    """Say for which indices the best model may be marked. In-sample, only penalised ones may."""
    provenances = [study.scored[name].provenance for name in in_sample]
    is_doubtful = any(
        provenance.no_tests or SELECTED in caveats_in(provenance.caveat)
        for provenance in provenances
    )
    if len(study.samples) > 1 or is_doubtful:
        return "none"
    return "penalised" if in_sample else "all"


def _merged_terms(study: Study) -> dict[str, dict[str, Any]]:
    """Merge the regressions' descriptions of their terms, from which labels are built."""
    merged: dict[str, dict[str, Any]] = {"parts": {}, "sources": {}}
    for provenance in study.provenances.values():
        if provenance.fit is not None:
            description = provenance.fit.describe()
            for key, terms in merged.items():
                terms.update(description[key])
    return merged


def _share_without_outcome(sample: Sample) -> float:
    """Return the share of the selected rows that lack the outcome, or 0 if it has a time."""
    source = sample.source
    n_missing = 0 if source.times else sample.dropped.get(lacking(source.outcome_name), 0)
    return n_missing / source.n_selected


def _labels_of_sources(sources: Sequence[Source]) -> dict[str, str]:
    """Merge the labels of the sources' tables. Where they differ, the earliest source wins."""
    labels: dict[str, str] = {}
    for source in reversed(sources):
        if source.table:
            labels |= _labels(source.table)
    return labels


def _labels(table: DataTable) -> dict[str, str]:
    """Return the variable labels and the value labels of an SPSS, Stata or SAS file."""
    labels = {str(name): label for name, label in table.variable_labels.items() if label}
    for name, pairs in table.value_labels.items():
        labels |= {f"{name}[{plain(code)}]": label for code, label in pairs}
    return labels


def describe_design(study: Study) -> str:
    """Write a line on clusters, strata and sampling weights, or nothing if there are none."""
    sample = study.samples[0]
    design = sample.design
    if not design.complex:
        return ""
    if sample.prevalence is not None:
        drawn = sample.as_drawn.design
        size = f" ({drawn.describe()})" if drawn.complex else ""
        text = (
            f"Case-control sample{size}, weighted to a prevalence of {percent(sample.prevalence)}."
        )
        return Note("design", text)
    weights = "" if design.weights is None else ", with sampling weights scaled to a mean of 1"
    return Note("design", f"Sampling design: {design.describe()}{weights}.")


def outcome_settings(outcome: Outcome) -> dict[str, object]:
    """Return what a saved result records about the outcome."""
    event = str(outcome.describe())
    return {
        "event": event,
        "outcome": str(outcome.name),
        "classes": len(outcome.classes),
        "ordered": outcome.ordered,
    }


def describe_settings(
    request: Request, cutoffs: Mapping[str, float], links: Mapping[str, Link]
) -> dict[str, Any]:
    """Return the arguments that shape the numbers. One that was given as values is just "array"."""
    settings: dict[str, object] = {
        "cutoff": {name: links[name].as_given(cutoff) for name, cutoff in cutoffs.items()},
        "level": request.level,
    }
    if request.variance != "auto":
        settings["variance"] = request.variance
    if request.censoring_columns is not None:
        settings["censoring"] = request.censoring_columns
    for name in (*_SETTINGS_ALWAYS_RECORDED, *_SETTINGS_RECORDED_IF_GIVEN):
        argument = getattr(request, name)
        if argument is not None or name in _SETTINGS_ALWAYS_RECORDED:
            settings[name] = argument if isinstance(argument, str | Real | None) else "array"
    return settings


def looks_fitted(bundle: Bundle) -> bool:
    """Whether supposedly new predictions look like a logistic regression's fitted values.

    Fitted values solve the score equations of the calibration intercept and slope:
    sum(y - p) = 0 and sum((y - p) * logit) = 0.
    """
    if bundle._provenance.in_sample is not False or bundle.n_classes > 2 or bundle.n < 8:
        return False
    try:
        # This is a tiny fraction of the binomial standard deviation of the number of events.
        tolerance = 2e-3 * (bundle.n_events * bundle.n_non_events / bundle.n) ** 0.5
        if not abs(bundle.sum(lambda p: p) - bundle.n_events) < tolerance:
            return False
        return bool(abs(bundle.sum(lambda y, p, logit: (y - p) * logit)) < tolerance)
    except Undefined:
        return False
