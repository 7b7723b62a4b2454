"""Every column is one of two things: a NumPy array of numbers, or `Levels`."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from fitindex.arrays import Array, Rows
from fitindex.data.lists import holds_lists
from fitindex.errors import InputError, plain
from fitindex.precision import as_typed

NUMBERS = ("boolean", "integer", "floating", "mixed-integer-float", "decimal")
"""The kinds of value, as pandas infers them, that count as numbers."""


@dataclass(frozen=True)
class Levels:
    """A categorical column."""

    codes: Array
    """Each row's position in `labels`, or -1 if its value is missing."""
    labels: tuple[Any, ...]
    declared: bool = False
    """Whether the caller's column had a categorical type."""
    ordered: bool = False

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Rows) -> "Levels":
        return replace(self, codes=self.codes[rows])

    def recoded(
        self, new_positions: Array | Sequence[int], labels: tuple[Hashable, ...]
    ) -> "Levels":
        """The same column with label i moved to `new_positions[i]`, among the new `labels`."""
        # A missing row's code, -1, picks the last element. The methods below rely on that too.
        new_code = np.array([*new_positions, -1], self.codes.dtype)
        return replace(self, codes=new_code[self.codes], labels=labels)

    def observed(self) -> "Levels":
        """The same column, without the labels that no row has."""
        code_is_used = np.zeros(len(self.labels) + 1, bool)
        label_is_used = code_is_used[:-1]  # A view, without the element for missing rows.
        code_is_used[self.codes[:1000]] = True  # As a rule the first rows have every label.
        if not label_is_used.all():
            code_is_used[self.codes] = True
        if label_is_used.all():
            return self
        labels = tuple(compress(self.labels, label_is_used))
        return self.recoded(label_is_used.cumsum() - 1, labels)

    def values(self) -> Array:
        """Each row's label, or None where it is missing."""
        row_labels: Array = np.fromiter([*self.labels, None], object)[self.codes]
        return row_labels

    def series(self) -> pd.Series:
        """The column as a pandas one, which is categorical if the caller's was."""
        categories = pd.Index(self.labels, tupleize_cols=False)
        values = pd.Series(pd.Categorical.from_codes(self.codes, categories, ordered=self.ordered))
        return values if self.declared else pd.Series(np.asarray(values))


Column: TypeAlias = Array | Levels


def as_column(values: Any, what: str) -> Column:
    """Convert a column of any library. `what` names it in an error.

    Numbers keep their type, or become floats if they can be missing. All else becomes `Levels`.
    """
    if holds_lists(values):
        raise InputError(f"{what} must have one value in each row, but holds lists.")
    if type(values).__module__.startswith(("polars", "pyarrow")):
        values = exact_series(values)
    elif not isinstance(values, np.ndarray | pd.Series):
        values = _from_other_container(values, what)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(f"{what} must have one value in each row, but has shape {values.shape}.")
    dtype = values.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and not np.ma.isMaskedArray(values):
        return values if isinstance(values, np.ndarray) else values.to_numpy()
    series = pd.Series(values, copy=False)
    if isinstance(dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        labels = tuple(map(plain, dtype.categories))
        return Levels(codes, labels, declared=True, ordered=bool(dtype.ordered))
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in NUMBERS or kind == "empty":
        numbers: Array = series.to_numpy(float, na_value=np.nan)
        # Identifiers too long for a float must stay apart.
        may_be_rounded = kind in ("integer", "decimal") and (np.abs(numbers) >= 2**53).any()
        if not may_be_rounded or pd.Series(numbers).nunique() == series.nunique():
            return numbers
    try:
        return _factorised(series)
    except TypeError as error:  # The values cannot be hashed.
        raise InputError(
            f"{what} must have one value in each row, but holds records or other collections. "
            "Give each field a column of its own."
        ) from error


def as_levels(column: Column) -> Levels:
    """Any column as levels. Those of numbers are in ascending order."""
    if isinstance(column, Levels):
        return column
    if column.dtype == bool or ((column == 0) | (column == 1)).all():
        # Such values are their own codes, so they need no hashing.
        labels = (False, True) if column.dtype == bool else (0, 1)
        levels = Levels(column.astype(np.int8), labels)
        has_both = 0 < np.count_nonzero(column) < len(column)
        return levels if has_both else levels.observed()
    return _factorised(as_typed(column) if column.dtype.kind == "f" else column)


def concatenated(columns: Sequence[Column]) -> Column:
    """One column from the same column of several tables."""
    if len(columns) == 1:
        return columns[0]
    categorical = [column for column in columns if isinstance(column, Levels)]
    if categorical and len(categorical) == len(columns):
        first = categorical[0]
        if all(column.labels == first.labels for column in categorical):
            return replace(first, codes=np.concatenate([column.codes for column in categorical]))
    pieces = [
        column.series() if isinstance(column, Levels) else pd.Series(column) for column in columns
    ]
    return as_column(pd.concat(pieces, ignore_index=True), "A column")


def missing_in(column: Column) -> Array | None:
    """A mask of the missing rows, or None if there are none."""
    # The minimum shows whether anything is missing, without the cost of a mask.
    if isinstance(column, Levels):
        return column.codes < 0 if column.codes.min(initial=0) < 0 else None
    has_nan = column.dtype.kind == "f" and np.isnan(column.min(initial=0))
    return np.isnan(column) if has_nan else None


def sort_key(label: object) -> tuple[bool, float | str]:
    """A key that sorts numbers in order of size, and then everything else as text."""
    return (False, label) if isinstance(label, int | float) else (True, str(label))


def _factorised(values: Array | pd.Series) -> Levels:
    """The values as levels, with their labels sorted."""
    is_integer_array = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
    if values.dtype.kind == "M" or is_integer_array:
        codes, distinct = pd.factorize(values, sort=True)
        return Levels(codes.astype(np.int32), tuple(distinct.tolist()))
    codes, distinct = pd.factorize(values)
    labels = [plain(label) for label in distinct.tolist()]
    # Labels that are all integers, or all text, can be compared without a key.
    are_comparable = set(map(type, labels)) in ({int}, {str})
    keys = labels if are_comparable else [sort_key(label) for label in labels]
    order = sorted(range(len(labels)), key=keys.__getitem__)
    unsorted = Levels(codes.astype(np.int32), tuple(labels))
    return unsorted.recoded(np.argsort(order), tuple(labels[position] for position in order))


def _from_other_container(values: Any, what: str) -> Array | pd.Series:
    """Convert a DataFrame, a list or the like."""
    if isinstance(values, pd.DataFrame):
        return values.iloc[:, 0] if values.shape[1] == 1 else values.to_numpy()
    if not pd.api.types.is_list_like(values) or isinstance(values, dict | set):
        raise InputError(f"{what} must be a column name or an array, not {values!r}.")
    return pd.Series(values)


def exact_series(values: Any) -> pd.Series:
    """A Polars or Arrow column of `values` as a pandas one. Long integers keep every digit."""
    series = foreign_series(values)
    original_type = values.dtype if hasattr(values, "dtype") else values.type
    holds_integers = "int" in str(original_type).lower()
    if holds_integers and series.dtype.kind == "f" and series.abs().max() >= 2**53:
        # A missing value made them floats, which round.
        exact = values.to_list() if hasattr(values, "to_list") else values.to_pylist()
        return pd.Series(exact, dtype=object)
    return series


def foreign_series(values: Any) -> pd.Series:
    """A Polars or Arrow column as a pandas one, with its own categories, and None among text."""
    if type(values).__module__.startswith("pyarrow"):
        outer_type, _, _ = str(values.type).partition("<")  # As in dictionary<values=string, ...>.
        if "string" not in outer_type:
            series: pd.Series = values.to_pandas()
            return series
        return pd.Series(values.to_numpy(zero_copy_only=False), dtype=object)
    kind = type(values.dtype).__name__
    if kind == "Enum":
        categories = values.dtype.categories.to_list()
        return pd.Series(pd.Categorical(values.to_numpy(), categories, ordered=True))
    if kind in ("Int128", "UInt128"):  # NumPy has no such type.
        return pd.Series(values.to_list(), dtype=object)
    array = values.to_numpy()
    return pd.Series(array, dtype=array.dtype, copy=False)
