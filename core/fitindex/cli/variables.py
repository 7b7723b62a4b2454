"""The text of `fitindex variables`."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from tabulate import tabulate

from fitindex.data.column import Levels, as_levels, missing_in
from fitindex.data.table import DataTable
from fitindex.errors import InputError, counted, plain, printable
from fitindex.notes import worded

_MOST_LISTED = 10


def variable_listing(frame: pd.DataFrame) -> str:
    """A row for each of a table's columns, followed by the reader's notes."""
    table = DataTable(frame)
    rows = [
        [printable(str(name)), printable(table.variable_labels.get(name, "")), *_about(table, name)]
        for name in table.names
    ]
    notes = [printable(worded(note)) for note in table.notes.values() if note]
    listed = tabulate(
        rows,
        ["Name", "Label", "Treated as", "Missing", "Values (rows)"],
        colalign=["left", "left", "left", "right", "left"],
        maxcolwidths=[None, 30, None, None, 45],
        disable_numparse=True,
    )
    return "\n\n".join([f"{counted(table.n_rows, 'row')}.", listed, *notes])


def _about(table: DataTable, name: Hashable) -> list[str]:
    """How a formula takes a column, how many values it lacks, and what it holds."""
    try:
        column = table.column(name)
    except InputError:
        return ["lists" if table.holds_lists(name) else "other", "", ""]
    is_missing = missing_in(column)
    n_missing = 0 if is_missing is None else np.count_nonzero(is_missing)
    kind = "categories" if isinstance(column, Levels) or table.is_boolean(name) else "a number"
    levels = as_levels(column).observed()
    if len(levels.labels) > _MOST_LISTED and not isinstance(column, Levels):
        values = f"{np.nanmin(column):.10g} to {np.nanmax(column):.10g}"
    else:
        values = _level_counts(table, name, levels)
    return [kind, f"{n_missing:,}", values]


def _level_counts(table: DataTable, name: Hashable, levels: Levels) -> str:
    """A column's first few values, each with any label that it has and its number of rows."""
    label_of_code = dict(table.value_labels.get(name, ()))
    code_of_label = {label: code for code, label in label_of_code.items()}
    counts = np.bincount(levels.codes[levels.codes >= 0])
    texts = []
    for value, count in zip(levels.labels[:_MOST_LISTED], counts, strict=False):
        code = code_of_label.get(value, value)  # A column may hold the labels or their codes.
        if code in label_of_code:
            texts.append(f"{plain(code)} = {label_of_code[code]} ({count:,})")
        else:
            texts.append(f"{plain(value)!s} ({count:,})")
    n_unlisted = len(levels.labels) - _MOST_LISTED
    if n_unlisted > 0:
        texts.append(f"and {n_unlisted:,} more")
    return printable("; ".join(texts))
