"""`model_column=`: make a model of each value of a column, in a log of predictions."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from fitindex.analysis.plan import Plan
from fitindex.api.pairs import samples_in, with_samples
from fitindex.data.coding import by_spelling
from fitindex.data.column import as_levels
from fitindex.data.condition import rows_where
from fitindex.data.log import Log
from fitindex.data.source import rows_of
from fitindex.data.table import DataTable
from fitindex.errors import InputError, listing
from fitindex.models.calibrated import Calibrated
from fitindex.models.given import Predictions, class_label
from fitindex.models.request import Request
from fitindex.models.subgroups import by_columns

_COLUMN_ARGUMENTS = (
    "y", "trials", "weights", "sampling_weights", "time", "cluster", "strata", "fold",
)  # fmt: skip
_ONE_MODEL = (
    "With model_column=, the values of that column name the models, so give just the column of "
    "predictions, without a name"
)


class WideCall(NamedTuple):
    """The same call, on tables that have a row for each id and columns for each model."""

    models: dict[str, Predictions | Calibrated]
    data: object
    request: Request


def widened(
    model: object, data: object, request: Request, model_column: str, plan: Plan
) -> WideCall:
    """Rearrange `data` and each test sample, and make a model of each value of the column."""
    logs = _read_logs(data, request, model_column)
    first_log = next(iter(logs.values()))
    given = _one_model(model, first_log.table, request.y)
    predictions = given.model if isinstance(given, Calibrated) else given
    columns = predictions._columns(first_log.table)
    for log in logs.values():
        uses = _uses_by_plugins(plan, request) | _uses(request, log.table)
        _check_uses(log, uses, [model_column, *columns])

    new_names = _new_names(first_log.models, columns, [log.table for log in logs.values()])
    classes = _classes(predictions, columns, first_log.table)
    models: dict[str, Predictions | Calibrated] = {}
    for name, new_name_by_column in new_names.items():
        new_columns = list(new_name_by_column.values())
        values = new_columns[0] if len(new_columns) == 1 else new_columns
        of_model = replace(predictions, values=values, classes=classes)
        models[name] = replace(given, model=of_model) if isinstance(given, Calibrated) else of_model

    wide_data = None if data is None else logs["data"].by_id(new_names)
    samples = {
        role: wide_data if sample is data else logs[role].by_id(new_names)
        for role, sample in samples_in(request.test).items()
    }
    return WideCall(models, wide_data, replace(request, test=with_samples(request.test, samples)))


def _read_logs(data: object, request: Request, model_column: object) -> dict[str, Log]:
    """The log in each of the call's tables, by its role. They must all have the same models."""
    if not isinstance(model_column, str):
        raise InputError("Give model_column= as the name of a column.")
    if request.id is None or request.id == model_column:
        raise InputError("model_column= needs id=, another column that pairs the models' rows.")
    if request.imputation is not None:
        raise InputError("model_column= cannot be combined with imputation=.")
    if type(data).__module__.startswith("dask"):
        raise InputError("model_column= is not available on Dask. Call .compute() on the data.")
    tables = ({} if data is None else {"data": data}) | samples_in(request.test)
    if not tables:
        raise InputError("model_column= needs a table: fi.compare(column, data, ...).")
    logs = {role: Log(table, role, request.id, model_column) for role, table in tables.items()}
    first, *others = logs.values()
    for other in others:
        if set(other.models) != set(first.models):
            raise InputError(
                f"model_column={model_column!r} has the models {listing(first.models)} in "
                f"{first.table.role}, but {listing(other.models)} in {other.table.role}."
            )
    return logs


def _one_model(model: Any, table: DataTable, y: object) -> Predictions | Calibrated:
    """The model argument as columns of predictions, which may be recalibrated."""
    if isinstance(model, Calibrated):
        return replace(model, model=_one_model(model.model, table, y))
    if isinstance(model, list | tuple) and len(model) == 1:
        return _one_model(model[0], table, y)
    if isinstance(model, list | tuple) and _are_classes(model, table, y):
        return Predictions(list(model))
    if isinstance(model, Mapping | list | tuple):
        raise InputError(
            f"{_ONE_MODEL}, and not several models. For a column for each class, give "
            "fi.Predictions(columns, classes=[...])."
        )
    if isinstance(model, str) and "~" not in model:
        return Predictions(model)
    if not isinstance(model, Predictions) or not model._columns(table):
        raise InputError(f"{_ONE_MODEL}, and not a formula, a fitted model or an array.")
    return model


def _are_classes(names: Sequence[object], table: DataTable, y: object) -> bool:
    """Whether a list has a column named after each class of the outcome."""
    if not isinstance(y, str) or not table.has(y):
        return False
    if not all(isinstance(name, str) and table.has(name) for name in names):
        return False
    classes = as_levels(table.column(y)).observed().labels
    return by_spelling(classes).keys() <= by_spelling(map(str, names)).keys()


def _uses(request: Request, table: DataTable) -> dict[Hashable, str]:
    """The columns that the call's arguments name, each with such an argument."""
    settings = [(argument, getattr(request, argument)) for argument in _COLUMN_ARGUMENTS]
    settings += [("by", column) for column in by_columns(request.by, table.n_rows)]
    settings += [("censoring", column) for column in request.censoring_columns or ()]
    settings += [("columns", column) for column in (request.columns or {}).values()]
    if isinstance(request.where, str):
        source = rows_of(table, None)
        rows_where(request.where, source)  # This records the columns that the condition reads.
        settings += [("where", str(column)) for column in sorted(source.used, key=str)]
    elif request.where is not None:
        raise InputError('With model_column=, give where= as text, such as "age >= 50".')
    uses: dict[Hashable, str] = {}
    for argument, column in settings:
        if isinstance(column, str):
            uses.setdefault(column, f"used by {argument}=")
        elif column is not None:
            raise InputError(f"With model_column=, give {argument}= as the name of a column.")
    return uses


def _uses_by_plugins(plan: Plan, request: Request) -> dict[Hashable, str]:
    """The columns that the call's indices and tests read under their own names."""
    return {
        column: f"read by {plugin.info.key!r}"
        for plugin in (*plan.indices, *plan.selection.tests)
        for column in (*plugin.info.columns, *plugin.info.optional_columns)
        if column not in (request.columns or {})
    }


def _check_uses(log: Log, uses: Mapping[Hashable, str], of_models: Sequence[Hashable]) -> None:
    """Refuse a column that is used for all the models at once, but differs between them."""
    columns_of_models = set(map(log.table.find, of_models))
    for name, use in uses.items():
        if log.table.find(name) in columns_of_models:
            raise InputError(
                f"The column {name!r} ({use}) belongs to the models, but with model_column= it "
                "must describe the ids. To leave out a model, drop its rows from the table."
            )
        if log.table.has(name):  # A test sample may lack the outcome, and `data` a subgroup.
            log.check_agreement(name, use)


def _new_names(
    models: Sequence[str], columns: Sequence[Hashable], tables: Sequence[DataTable]
) -> dict[str, dict[Hashable, str]]:
    """For each model, a name for each of its columns that no other column has."""
    taken = {str(name) for table in tables for name in table.known_names()}
    new_names: dict[str, dict[Hashable, str]] = {model: {} for model in models}
    for model in models:
        for column in columns:
            name = model if len(columns) == 1 else f"{model}: {column}"
            while name in taken:
                name = f"{name} ({column})"
            taken.add(name)
            new_names[model][column] = name
    return new_names


def _classes(
    predictions: Predictions, columns: Sequence[Hashable], table: DataTable
) -> Sequence[Hashable] | None:
    """The class of each column, which its new name will no longer tell."""
    if predictions.classes is not None or len(columns) == 1:
        return predictions.classes
    if not isinstance(predictions.values, str):
        return columns
    class_by_column = table.matching(predictions.values)  # A pattern, such as "p_*".
    return [class_label(class_by_column[column]) for column in columns]
