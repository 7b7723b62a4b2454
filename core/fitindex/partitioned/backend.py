"""Open a comparison of prediction columns in a Dask DataFrame.

One pass over the table counts its rows, finds its classes and takes its fingerprints. The
`PartitionedStudy` that results makes the later passes.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fitindex.bundle.bundle import Settings
from fitindex.data.coding import Coding
from fitindex.data.imputations import IMPUTATION_COLUMN_NAMES, are_imputation_numbers, stack_refusal
from fitindex.data.outcome import Outcome, grouped_outcome, resolve
from fitindex.data.sample import describe_dropped, describe_size
from fitindex.data.source import lacking
from fitindex.data.table import DataTable, folded
from fitindex.errors import InputError, import_extra, in_quotes, unknown
from fitindex.links import Link
from fitindex.models.cutoffs import describe_cutoffs, resolve_cutoffs
from fitindex.models.described import describe_outcome
from fitindex.models.given import Predictions
from fitindex.models.overview import describe_settings, outcome_line, outcome_settings
from fitindex.models.request import Given, Request
from fitindex.notes import Note
from fitindex.partitioned.partition import PartitionReader, PartitionSummary
from fitindex.partitioned.study import PartitionedStudy
from fitindex.partitioned.unchanged import CheckedTable, ColumnNames
from fitindex.results.parts import Overview, Remark

if TYPE_CHECKING:
    import dask.dataframe as dd

SAMPLING = Note("in_memory_only", "On Dask, sampling weights give point estimates only.")
_IN_MEMORY = "Call .compute() to bring the data, or a sample of it, into memory."


def open_partitioned(
    models: Mapping[str, Given], table: Any, request: Request
) -> tuple[PartitionedStudy, Overview]:
    """Check a request against a Dask DataFrame, and make the first pass over its rows."""
    dask = import_extra("dask", "dask")
    reader = PartitionReader(_as_prediction_columns(models), replace(request, columns=None))
    cutoffs = resolve_cutoffs(request.cutoff, _links(reader), {})
    table_columns = list(getattr(table, "columns", ()))
    _refuse_unavailable_options(request)
    columns = _needed_columns(reader, table_columns)
    columns_by_model = {
        name: _needed_columns(replace(reader, models={name: model}), table_columns)
        for name, model in reader.models.items()
    }
    _refuse_imputations(table)

    summarise = dask.delayed(partial(reader.summarise, [columns, *columns_by_model.values()]))
    partitions = table[list(columns)].to_delayed()
    summaries = dask.compute(*[summarise(partition) for partition in partitions])

    n_rows = sum(summary.n_rows for summary in summaries)
    n_used = sum(summary.n_used for summary in summaries)
    dropped = sum((summary.dropped for summary in summaries), Counter[str]())
    if not n_used:
        raise InputError(f"No rows are left: {describe_dropped(n_rows, dropped)}.")
    reader = replace(reader, models=_with_settled_scales(reader.models, summaries))
    _check_declared_fits(reader.models, dropped)
    outcome = _resolve_outcome(request, summaries)
    is_multiclass = len(outcome.classes) > 2
    if is_multiclass and request.cutoff is not None:
        raise InputError(
            "cutoff= needs an outcome with two classes. With more, the most probable class is "
            "predicted."
        )
    sampling = request.sampling_weights is not None
    weight_scale = _weight_scale(summaries) if sampling else 1.0
    if any(summary.lacks_predictions for summary in summaries):
        columns_by_model = {}
    fingerprints = [summary.fingerprints for summary in summaries]
    study = PartitionedStudy(
        rows=CheckedTable(table, columns, partitions, fingerprints),
        reader=replace(reader, request=request, outcome=outcome, weight_scale=weight_scale),
        columns_by_model=columns_by_model,
        settings=Settings(
            level=request.level,
            sampling_weighted=sampling,
            design_based=sampling,
            classes=outcome.classes,
            ordered=outcome.ordered,
        ),
        cutoffs=cutoffs,
        n_rows=n_used,
        complete=n_used == n_rows,
    )
    # Sorting a model's scores gives the weights of two classes. Anything more takes a pass.
    if sampling or is_multiclass:
        subjects, counts = np.sum(study.rows.map(study.reader.class_totals), axis=0).tolist()
        study.settings = study.settings._replace(subjects=tuple(subjects) if sampling else None)
        study.class_counts = tuple(counts) if is_multiclass else ()
    return study, _overview(study, outcome, summaries, n_rows, dropped)


def _as_prediction_columns(models: Mapping[str, Given]) -> dict[str, Predictions]:
    """The models, each of which must be given as the names of columns."""
    predictions = {}
    for name, model in models.items():
        if not isinstance(model, Predictions) or not model._columns(None):
            raise InputError(
                "On Dask, a model must be given as the names of its prediction columns, and model "
                f"{in_quotes(name)} is not. Add its predictions to the table, or work without "
                f"Dask. {_IN_MEMORY}"
            )
        if model.scale == "labels":
            raise _labels_refusal(name)
        predictions[name] = model
    return predictions


def _with_settled_scales(
    models: Mapping[str, Predictions], summaries: Sequence[PartitionSummary]
) -> dict[str, Predictions]:
    """Refuse a column of only 0 and 1. Declare the others' scale, which then holds in any part."""
    settled = dict(models)
    for name, model in models.items():
        if not model._may_be_labels:
            continue
        if not any(name in summary.with_fractions for summary in summaries):
            raise _labels_refusal(name)
        settled[name] = replace(model, scale="probability")
    return settled


def _labels_refusal(name: str) -> InputError:
    return InputError(
        f"The predictions of model {in_quotes(name)} are taken as class labels, which are not "
        'available on Dask. For labels of 0 and 1, use fi.Predictions(values, scale="score") with '
        f'cutoff={{{name!r}: 1}}. For probabilities, use scale="probability". {_IN_MEMORY}'
    )


def _links(reader: PartitionReader) -> dict[str, Link]:
    return {name: model._link for name, model in reader.models.items()}


def _refuse_unavailable_options(request: Request) -> None:
    if request.test is not None or request.by is not None or request.rows != "common":
        raise InputError(f'test=, by= and rows="each" are not available on Dask. {_IN_MEMORY}')
    for name in ("cluster", "strata", "imputation", "fold", "where", "id", "time", "prevalence"):
        if getattr(request, name) is not None:
            raise InputError(f"{name}= is not available on Dask. {_IN_MEMORY}")
    if request.variance != "auto":
        raise InputError("variance= applies to coefficients, and models on Dask have none.")


def _needed_columns(reader: PartitionReader, table_columns: list[Hashable]) -> ColumnNames:
    """The columns of the outcome, the weights and the reader's models, which must all exist."""
    request = reader.request
    header = DataTable(pd.DataFrame(columns=table_columns))
    names = [request.y]
    for name in (request.trials, request.weights, request.sampling_weights):
        if name is not None:
            names.append(name)
    for model in reader.models.values():
        names.extend(model._columns(header))
    for name in names:
        if not isinstance(name, str):
            raise InputError("On Dask, give y=, trials= and weights= as column names.")
        if name not in table_columns:
            raise InputError(unknown("column of data", name, table_columns))
    return tuple(dict.fromkeys(names))


def _refuse_imputations(table: "dd.DataFrame") -> None:
    """Refuse a table that has a column of imputation numbers, under a customary name."""
    for name in table.columns:
        if folded(name) in IMPUTATION_COLUMN_NAMES:
            rows_by_label = table[name].value_counts().compute().to_dict()
            if are_imputation_numbers(rows_by_label):
                raise stack_refusal(name)


def _check_declared_fits(models: Mapping[str, Predictions], dropped: Mapping[str, int]) -> None:
    """Refuse a model that is declared in-sample, if it loses rows that another model lacks."""
    for name, model in models.items():
        causes_from_others = {
            lacking(other.values if isinstance(other.values, str) else other_name)
            for other_name, other in models.items()
            if other.values != model.values
        }
        if model.n_params is not None and causes_from_others & dropped.keys():
            raise InputError(
                f"Model {in_quotes(name)} is declared a fit to these rows with n_params=, but "
                "other models lack some of the rows."
            )


def _resolve_outcome(request: Request, summaries: Sequence[PartitionSummary]) -> Outcome:
    """Settle the classes, from the labels that all the partitions have."""
    if request.trials is not None:
        return grouped_outcome(request.y, request.trials, request.event)
    labels = [summary.outcome for summary in summaries if summary.outcome is not None]
    coding = Coding(request.y, labels, {})
    claims = next(summary.claims for summary in summaries if summary.claims)
    return resolve(coding, claims, request.event)


def _weight_scale(summaries: Sequence[PartitionSummary]) -> float:
    """The factor that makes the sampling weights add up to the number of subjects."""
    n_subjects = sum(summary.n_subjects for summary in summaries)
    return n_subjects / sum(summary.total_weight for summary in summaries)


def with_outcome_line(study: PartitionedStudy, overview: Overview) -> Overview:
    """Add the line on the outcome. Its events are counted only once a model has been sorted."""
    outcome = study.reader.outcome
    assert outcome is not None
    is_in_sample = any(model.n_params is not None for model in study.reader.models.values())
    subjects = np.array(study.settings.subjects or study.class_counts)
    size = describe_size(outcome, subjects, study.n_rows, "row" if is_in_sample else "test row")
    line = outcome_line(outcome, Note.of(size, study.dropped_text, between="; "))
    return replace(overview, lines=[line, *overview.lines])


def _overview(
    study: PartitionedStudy,
    outcome: Outcome,
    summaries: Sequence[PartitionSummary],
    n_table_rows: int,
    dropped: Counter[str],
) -> Overview:
    """What a report says of the data and the settings, but for the line on the outcome."""
    request = study.reader.request
    models = study.reader.models
    links = _links(study.reader)
    distinct_notes = dict.fromkeys(
        Remark(model, note) for summary in summaries for model, note in summary.notes
    )
    notes = list(distinct_notes)
    assessment = f"The models were given as predictions, and assessed on {study.n_rows:,} rows"
    if request.sampling_weights is not None:
        notes.append(Remark(None, SAMPLING))
        assessment += " with sampling weights"
    study.dropped_text = describe_dropped(n_table_rows - study.n_rows, dropped)
    any_in_sample = any(model.n_params is not None for model in models.values())
    is_multiclass = len(outcome.classes) > 2
    arguments = describe_settings(request, study.cutoffs, links)
    return Overview(
        models=list(models),
        lines=[],
        notes=notes,
        missing_outcomes=dropped[lacking(request.y)] / n_table_rows,
        level=request.level,
        marks="penalised" if any_in_sample else "all",
        settings=outcome_settings(outcome) | arguments,
        cutoff_text="" if is_multiclass else describe_cutoffs(study.cutoffs, links),
        methods=[describe_outcome(outcome), assessment],
    )
