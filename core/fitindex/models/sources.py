"""Read the outcome, trials and weights from wherever the caller or the models put them."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fitindex.arrays import Array
from fitindex.data.coding import Coding, spelling
from fitindex.data.column import Column, Levels, as_levels
from fitindex.data.condition import rows_where
from fitindex.data.follow_up import checked_horizon, find_statuses
from fitindex.data.outcome import Outcome, with_value_labels
from fitindex.data.source import Source, lacking, rows_of
from fitindex.data.stacked import Stacked, holds_tables
from fitindex.data.table import DataTable
from fitindex.errors import InputError, listing
from fitindex.models.adapted import Adapted
from fitindex.models.given import Predictions
from fitindex.models.model import OutcomeColumn, Specification
from fitindex.models.request import Given, Request
from fitindex.models.subgroups import by_columns
from fitindex.models.training import training_source

WEIGHTED = (
    "SPSS saved this file weighted by {name!r}. Give that column as weights= if it counts "
    "subjects, or as sampling_weights= if it is a survey weight. To ignore the weights, read the "
    "file with unweighted=True."
)


class _NamedColumn(NamedTuple):
    """An outcome that is a column of the table."""

    text: str

    def columns(self, table: DataTable) -> list[Hashable]:
        return [table.find(self.text)]

    def values(self, source: Source) -> str:
        return self.text


def any_trained(models: Mapping[str, Given]) -> bool:
    """Whether fitindex is to fit any of the models on `data`."""
    return any(isinstance(model, Specification) and model._trains for model in models.values())


def read_sources(
    models: Mapping[str, Given], data: object, request: Request, *, learns: bool = False
) -> tuple[Source, Source]:
    """Return the training rows and the rows to score, which may be one object.

    The training rows are those that formulas are fitted on. Set `learns` if a recalibration or a
    cutoff needs them too.
    """
    table = None if data is None else DataTable(data)
    if request.test is None:
        source = _read_source(models, table, request, request.y)
        return source, source
    several_samples = holds_tables(request.test)
    test = Stacked(request.test, data) if several_samples else DataTable(request.test, "test")
    if table is not None:  # A model that reads columns by position expects the order of data.
        position_in_data = {name: position for position, name in enumerate(table.names)}
        test.names.sort(key=lambda name: position_in_data.get(name, len(position_in_data)))
    source = _read_source(models, test, request, request.y, other_table=table)
    if not (any_trained(models) or learns):
        return source, source
    learners = "formulas" if any_trained(models) else "recalibrations and cutoffs"
    if table is None:
        raise InputError(
            f"{learners.capitalize()} are fitted on the training data, so give data as well as "
            "test=."
        )
    for name in ("trials", "weights", "sampling_weights", "cluster", "strata", "time"):
        if not isinstance(getattr(request, name), str | None):
            raise InputError(f"With {learners} and test=, give {name}= as a column name.")
    # An array given as y describes the test rows, so only a name carries over to data.
    training_y = request.y if isinstance(request.y, str) else None
    return _read_source(models, table, request, training_y), source


def coding_of(sources: Sequence[Source]) -> Coding | None:
    """Return the outcome's values in these tables, or None if it counts events out of trials."""
    columns = [source.outcome for source in sources if isinstance(source.outcome, Levels)]
    if not columns:
        return None
    name = sources[-1].outcome_name
    value_labels: dict[Hashable, str] = {}
    for source in sources:
        if source.table is not None:
            value_labels |= dict(source.table.value_labels.get(name, ()))
    return Coding(name, columns, value_labels)


def apply_follow_up(sources: Sequence[Source], request: Request) -> Outcome:
    """Turn each table's status and time into the event by the horizon, and give that outcome."""
    coding = coding_of(sources)
    horizon = checked_horizon(request.horizon)
    assert coding is not None
    statuses = find_statuses(coding, request.event, request.censored)
    name = request.time if isinstance(request.time, str) else "time"
    for source in sources:
        source.set_times(source.numbers(request.time, "time"), name, horizon, statuses)
        for column in request.censoring_columns or ():
            _read_censoring_column(source, column, name)
    by_time = (str(statuses.event), name, f"{horizon:,.10g}")
    outcome = Outcome(coding.name, (statuses.non_event, statuses.event), by_time=by_time)
    return with_value_labels(outcome, coding)


def _read_censoring_column(source: Source, name: str, time_name: str) -> None:
    """Check a column of the model of censoring, and rule out the rows that lack it."""
    column = source.column(name, "censoring")
    table = source.require_table("censoring")
    if table.find(name) in (table.find(source.outcome_name), table.find(time_name)):
        raise InputError(
            f"censoring= takes columns that are known at the start of follow-up, and {name!r} is "
            "not."
        )
    source.note_missing(name, column)
    source.outcome_causes.add(lacking(name))


def _read_source(
    models: Mapping[str, Given],
    table: DataTable | None,
    request: Request,
    y: object,
    other_table: DataTable | None = None,
) -> Source:
    """Read one table's outcome, selection, weights and sampling design."""
    named_outcome = _named_outcome(models, table, y)
    outcome_is_stated = named_outcome is not None or y is not None
    if outcome_is_stated:
        if table is None and named_outcome is not None:
            raise InputError(
                f"The outcome {named_outcome.text!r} needs a table: fi.compare(models, data)."
            )
        if isinstance(table, Stacked) and named_outcome is not None:
            # A test sample may lack the outcome and its time.
            times = [table.find(request.time)] if isinstance(request.time, str) else []
            table.optional.update(named_outcome.columns(table), times)
        source = rows_of(table, y, other_table)
        outcome, outcome_name = _read_outcome(source, named_outcome, y)
        source.set_outcome(outcome, outcome_name, request.trials)
    else:
        source = _source_from_fitted_model(models, table, request)

    if isinstance(request.where, str):
        source.select(rows_where(request.where, source))
    elif request.where is not None:
        source.select(source.numbers(request.where, "where"))
    if request.time is not None and not outcome_is_stated:
        raise InputError("With time=, name the status column with y=.")
    if request.id is not None:
        source.id = request.id
        source.column(request.id, "id")  # This checks that the column exists.
    _read_design(source, request)
    source.renamed = {
        name: source.column(column, f"The column for {name!r}")
        for name, column in (request.columns or {}).items()
    }
    source.roles |= _columns_with_roles(models, table, request, source.n_rows)
    if named_outcome is not None and table is not None:
        source.roles |= set(named_outcome.columns(table))
    if table is not None and table.weighted_by is not None and source.weights is None:
        raise InputError(WEIGHTED.format(name=table.weighted_by))
    return source


def _source_from_fitted_model(
    models: Mapping[str, Given], table: DataTable | None, request: Request
) -> Source:
    """Take the outcome from the first model that keeps its training rows, as the call has none."""
    if request.test is None:
        for name, model in models.items():
            if isinstance(model, Adapted) and model.training is not None:
                return training_source(model, name, table)
    raise InputError(
        'Say what the outcome is, with y=. A model to fit is written as "died ~ age + sex".'
    )


def _read_design(source: Source, request: Request) -> None:
    """Give a source the request's weights, clusters and strata."""
    if request.weights is not None:
        source.set_weights(request.weights, sampling=False)
    if request.sampling_weights is not None:
        source.set_weights(request.sampling_weights, sampling=True)
    if request.cluster is not None:
        source.set_clusters(request.cluster)
    if request.strata is not None:
        source.strata = source.levels(request.strata, "strata")
    source.plain_sandwich = request.variance == "sandwich"


def _columns_with_roles(
    models: Mapping[str, Given], table: DataTable | None, request: Request, n_rows: int
) -> set[str]:
    """Return the columns that hold predictions or that an argument names, so are no features."""
    columns: list[object] = []
    for model in models.values():
        if isinstance(model, Predictions):
            columns += model._columns(table)
    columns += [request.trials, request.weights, request.sampling_weights, request.cluster]
    columns += by_columns(request.by, n_rows)
    columns += [request.strata, request.imputation, request.fold, request.id, request.time]
    return {name for name in columns if isinstance(name, str)}


def _named_outcome(
    models: Mapping[str, Given], table: DataTable | None, y: object
) -> OutcomeColumn | None:
    """Return the one outcome that the formulas, `y` or the fitted models name, if any does."""
    outcomes = [
        model._outcome(table) for model in models.values() if isinstance(model, Specification)
    ]
    if isinstance(y, str):
        outcomes.append(_NamedColumn(y if table is None else str(table.find(y))))
    elif y is None and table is not None:
        names = [model.outcome for model in models.values() if isinstance(model, Adapted)]
        outcomes += [
            _NamedColumn(name) for name in names if name is not None and name in table.names
        ]
    distinct = {outcome.text: outcome for outcome in outcomes if outcome is not None}
    if len(distinct) > 1:
        raise InputError(
            f"The models must share one outcome, but {listing(sorted(distinct))} are named."
        )
    return next(iter(distinct.values()), None)


def _read_outcome(source: Source, named: OutcomeColumn | None, y: object) -> tuple[Column, str]:
    """Return the outcome's column and name. An array `y` must agree with an outcome `named`."""
    if named is None:
        name = getattr(y, "name", None)
        if not isinstance(name, str):
            return source.column(y, "y"), "y"
        source.roles.add(name)
        return source.column(y, "y"), name or "y"
    column = source.column(named.values(source), "The outcome")
    if y is not None and not isinstance(y, str):
        y_column = source.column(y, "y")
        if not np.array_equal(_spellings(y_column), _spellings(column)):
            raise InputError(f"y differs from the formulas' outcome, {named.text!r}. Leave out y=.")
    return column, named.text


def _spellings(column: Column) -> Array:
    """Spell each row's value, so that columns of different types compare. A missing one is ""."""
    levels = as_levels(column)
    spellings: Array = np.array([*map(spelling, levels.labels), ""], object)[levels.codes]
    return spellings
