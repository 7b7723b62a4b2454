"""Hand a table to another library's model, and find the rows that it cannot take."""

from collections.abc import Callable, Hashable
from typing import TypeVar

import numpy as np
import pandas as pd

from fitindex.arrays import Array
from fitindex.data.source import Missing, Source, lacking
from fitindex.data.table import take_rows
from fitindex.errors import InputError, ModelError, describe, in_quotes, listing
from fitindex.models.adapted import Adapted

T = TypeVar("T")


def feature_names(model: Adapted, source: Source, name: str) -> list[Hashable]:
    """Return the columns of the source's table that the model called `name` is given, in order."""
    table = source.require_table(f"Model {in_quotes(name)}")
    if model.features is None and model.all_columns:
        whole_columns = set(table.whole_columns())
        candidates = table.other_than([source.outcome_name])
        return [column for column in candidates if column in whole_columns]
    if model.features is None:
        return table.other_than(source.roles)
    if not table.names:
        raise InputError(
            f"Model {in_quotes(name)} matches its features by name, so data must be a table."
        )
    columns_by_spelling: dict[str, list[Hashable]] = {}
    for column in dict.fromkeys(table.names):
        columns_by_spelling.setdefault(model.spelling(str(column)), []).append(column)
    names = []
    for feature in model.features:
        matches = columns_by_spelling.get(str(feature), [])
        if len(matches) > 1:
            raise InputError(
                f"Model {in_quotes(name)} knows a feature as {feature!r}, which could be any of "
                f"the columns {listing(matches)}. Leave out those that the model was not fitted "
                "on."
            )
        if matches:
            names.append(matches[0])
        elif feature not in model.optional:
            names.append(str(feature))  # The table will find the column, or say that it is absent.
    return names


def attempt(name: str, verb: str, work: Callable[[], T]) -> T:
    """Run another library's code, and turn any failure into a ModelError that names the model."""
    try:
        return work()
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else describe(error)
        raise ModelError(f"Model {in_quotes(name)} could not {verb}. {cause}") from error


def despite_missing(features: object, work: Callable[[Array | None], T]) -> tuple[T, Missing]:
    """Do some work on all rows or, if that fails, on as many as the missing values allow.

    `work` takes the positions of the rows, or None for all. Returns its result, and the rows that
    had to be left out.
    """
    try:
        return work(None), {}
    except Exception:
        gaps = _missing_by_column(features)
        if not gaps or np.logical_or.reduce(list(gaps.values())).all():
            raise
    result = work(complete(gaps))
    if len(gaps) == 1:
        return result, gaps
    # A model may cope with missing values in some columns, so try to restore each column's rows.
    left_out = gaps
    for cause in gaps:
        fewer = {other: mask for other, mask in left_out.items() if other != cause}
        try:
            result = work(complete(fewer))
        except Exception:  # The model cannot do without this column, so its rows stay out.
            continue
        left_out = fewer
    return result, left_out


def _missing_by_column(features: object) -> Missing:
    """Return a mask for each column that has missing values. Only pandas and NumPy are searched."""
    if not isinstance(features, pd.DataFrame | np.ndarray):
        return {}
    gaps: Missing = {}
    for name, column in pd.DataFrame(features).items():
        mask = column.isna().to_numpy()
        if mask.any():
            gaps[lacking(name)] = mask
    return gaps


def complete(missing: Missing) -> Array | None:
    """Return the positions of the rows that no cause rules out, or None if there is no cause."""
    return np.flatnonzero(~np.logical_or.reduce(list(missing.values()))) if missing else None


def rows_or_all(features: object, rows: Array | None) -> object:
    return features if rows is None else take_rows(features, rows)
