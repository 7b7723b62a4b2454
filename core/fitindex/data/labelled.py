"""Features and outcomes that were given apart, as X and y, joined into one table."""

import numpy as np
import pandas as pd

from fitindex.data.column import Column, Levels, as_levels
from fitindex.data.source import rows_of
from fitindex.data.table import DataTable, Labelled
from fitindex.errors import InputError


def with_outcome(features: object, y: object, name: str, role: str) -> object:
    """The table of `features`, with `y` as its column `name`. `role` names the table in errors.

    The rows are paired as any array is: by index label if both have labels, and else by position.
    """
    table = DataTable(features, role)
    source = rows_of(table, y)
    what = "y" if role == "data" else f"the y of {role}"
    column = source.column(y, what)
    if table.has(name):
        if not _have_same_values(table.column(name), column):
            raise InputError(
                f"The column {name!r} of {role} differs from the y that goes with it. Drop that "
                "column, or rename one of them."
            )
        return features
    outcome = column.series() if isinstance(column, Levels) else pd.Series(column)
    if not isinstance(features, pd.DataFrame):
        return Labelled(features, outcome.rename(name), source.labels)
    frame = features.copy(deep=False)
    frame[name] = outcome.set_axis(frame.index)
    return frame


def _have_same_values(first: Column, second: Column) -> bool:
    return np.array_equal(as_levels(first).values(), as_levels(second).values())
