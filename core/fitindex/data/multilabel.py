"""Refuse an outcome of several columns, and say what to give in its place."""

from typing import Any

import numpy as np
import pandas as pd

from fitindex.arrays import Array
from fitindex.data.lists import as_matrix, holds_lists
from fitindex.data.table import DataTable
from fitindex.errors import InputError


def check_one_outcome(y: object, data: object, what: str = "y") -> None:
    """Refuse a `y` that is a matrix or a table of several columns, or names several of `data`."""
    matrix = _named_columns(y, data) if _may_be_names(y) else _two_dimensional(y)
    if matrix is None or matrix.shape[1] < 2:
        return
    cause = f"{what} must have one value in each row, but has {matrix.shape[1]:,} columns."
    cells = pd.DataFrame(matrix).dropna()
    if not cells.isin([0, 1]).to_numpy().all():
        raise InputError(
            f"{cause} The order is fi.compare(models, X, y). For counts, give the events as y= and "
            "their totals as trials=."
        )
    if (cells.sum(axis=1) == 1).all():
        raise InputError(
            f"{cause} It is one-hot encoded. Give the class labels instead, such as "
            "y.argmax(axis=1) for an array, or y.idxmax(axis=1) for a DataFrame."
        )
    raise InputError(
        f"{cause} It is a multi-label outcome, which is not supported. Score each label by "
        "itself, with that label's probabilities: "
        "[fi.compare(p[:, k], y=y[:, k]) for k in range(y.shape[1])]."
    )


def _may_be_names(y: object) -> bool:
    """Whether `y` is a list of distinct texts. A list of class labels as a rule repeats some."""
    if not isinstance(y, list | tuple) or not all(isinstance(name, str) for name in y):
        return False
    return len(set(y)) == len(y) > 1


def _named_columns(names: Any, data: Any) -> Array | None:
    """The columns of `data` that have these names, or None if they are not names of columns."""
    if type(data).__module__.startswith("dask"):
        data = data.partitions[0].compute()  # These rows are enough to word the refusal.
    if data is None:
        return None
    table = DataTable(data)
    if len(names) == table.n_rows or not all(map(table.has, names)):
        return None
    return np.asarray(table.features(names))


def _two_dimensional(y: Any) -> Array | None:
    """The values of `y` if it has two dimensions, and else None."""
    if holds_lists(y):
        return as_matrix(y, "y")
    if isinstance(y, list | tuple):
        has_rows = bool(y) and isinstance(y[0], list | tuple | np.ndarray)
        matrix = np.array(y, object) if has_rows else None
    elif type(y).__module__.startswith("dask") or len(getattr(y, "shape", ())) != 2:
        matrix = None
    else:
        matrix = y.toarray() if hasattr(y, "tocsr") else np.asarray(y)
    return matrix if matrix is not None and matrix.ndim == 2 else None
