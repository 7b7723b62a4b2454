"""The caller's data, whatever library holds it. Columns are converted when first used."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from fitindex.arrays import ALL, Array, Rows
from fitindex.data.column import Column, Levels, as_column, foreign_series
from fitindex.data.lists import as_matrix, holds_lists
from fitindex.data.numerals import are_plain_integers, numbers_of, spelt_levels
from fitindex.errors import InputError, describe, sentences, unknown

# Keys in `DataFrame.attrs`, under which `fi.read` leaves what a table cannot hold.
NOTES = "fitindex_notes"  # By column, or under "" for the whole file.
NAMES = "fitindex_names"  # The file's columns, those that were not read included.
LABELS = "fitindex_labels"  # By column, its (code, value label) pairs.
VARIABLE_LABELS = "fitindex_variable_labels"  # By column, its description.
WEIGHT = "fitindex_weight"  # The column that an SPSS file is weighted by.
NUMERALS = "fitindex_numerals"  # By column of numbers that is kept as text, its decimal mark.


Name = TypeVar("Name", bound=Hashable)


def add_note(frame: pd.DataFrame, name: Hashable, sentence: str) -> None:
    """Append a sentence to the note on one column of a table that `fi.read` is making."""
    notes = frame.attrs[NOTES]
    frame.attrs[NOTES] = {**notes, name: f"{notes.get(name, '')} {sentence}".strip()}


def folded(name: object) -> str:
    """A name without the differences of letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def nearest(name: Name, names: Sequence[Name], *, any_case: bool) -> Name:
    """The one of `names` that `name` stands for, or `name` itself if there is not exactly one."""
    if name in names:
        return name
    matches = [other for other in names if str(other) == str(name)]
    if any_case and not matches:
        matches = [other for other in names if folded(other) == folded(name)]
    return matches[0] if len(matches) == 1 else name


def starred(pattern: str, name: object, *, any_case: bool) -> str:
    """The text that a name has where a pattern has its *, or "" if the name does not match."""
    prefix, star, suffix = pattern.partition("*")
    if not star:
        return ""
    flags = re.DOTALL
    if any_case:
        flags |= re.IGNORECASE
    match = re.fullmatch(f"{re.escape(prefix)}(.*){re.escape(suffix)}", str(name), flags)
    return match[1] if match else ""


@dataclass(frozen=True, eq=False)
class Labelled:
    """A matrix, or a table of another library than pandas, with its outcome in the same order."""

    features: Any
    outcome: pd.Series
    """The outcome, under the name that its column is to have."""
    labels: pd.Index | None
    """The row labels that came with the outcome, if any did."""

    def equals(self, other: "Labelled") -> bool:
        """Whether both have the same outcomes, and features that are known to be the same."""
        first, second = self.features, other.features
        if type(first) is not type(second) or not self.outcome.equals(other.outcome):
            return False
        if first is second:
            return True
        if isinstance(first, np.ndarray):
            return pd.DataFrame(first).equals(pd.DataFrame(second))
        return hasattr(first, "equals") and bool(first.equals(second))


class _ParentRows(NamedTuple):
    """The table that a derived table reads its columns from, and the rows that it takes."""

    table: "DataTable"
    rows: Rows


class DataTable:
    """A pandas, Polars or Arrow table, a mapping of columns or a matrix, behind one interface.

    `role` names the table in errors. `labels` is the pandas index, or None where rows have only
    positions. A matrix has no `names`, even if it is `Labelled` and so has an outcome to read.
    """

    def __init__(self, data: Any, role: str = "data") -> None:
        self.role = role
        self.labels: pd.Index | None = None
        self.names: list[Any] = []
        self.notes: Mapping[Hashable, str] = {}
        self.value_labels: Mapping[Hashable, Sequence[tuple[Any, str]]] = {}
        self.variable_labels: Mapping[Hashable, str] = {}
        self.weighted_by: str | None = None
        self._file_names: Sequence[str] = ()
        self._decimal_marks: Mapping[Hashable, str] = {}
        self._columns: dict[Hashable, Column] = {}
        self._floats: dict[Hashable, Array] = {}
        self._parent: _ParentRows | None = None
        self._attached: dict[Hashable, pd.Series] = {}
        if isinstance(data, Labelled):
            self._attached = {data.outcome.name: data.outcome}
            self.labels = data.labels
            data = data.features
        has_index = True
        if isinstance(data, Mapping):
            # pandas makes up an index for lists, and that must not pair them with labelled rows.
            has_index = any(isinstance(column, pd.Series | Mapping) for column in data.values())
            data = self._from_mapping(data)
        if isinstance(data, pd.DataFrame):
            data = data.copy(deep=False)  # The caller may go on to sort theirs in place.
            self.labels = data.index if has_index else None
            self.names = data.columns.tolist()
            self._read_attrs(data)
        elif isinstance(data, Mapping):
            self.names = list(data)
        elif hasattr(data, "column_names"):  # As an Arrow table has.
            self.names = list(data.column_names)
        elif type(data).__module__.startswith("polars"):
            data = data.collect() if hasattr(data, "collect") else data.clone()
            self.names = list(getattr(data, "columns", ()))
        elif type(data).__module__.startswith("dask"):
            raise InputError(
                f"The {role} table must be in memory for this analysis. Call .compute() on it, or "
                "on a sample."
            )
        elif getattr(data, "ndim", 0) != 2:
            hint = " Read a file with fi.read(path)." if isinstance(data, str) else ""
            raise InputError(
                f"{role} must be a pandas, Polars or Arrow table, not a "
                f"{type(data).__name__}.{hint}"
            )
        if self.names:
            self.names += self._attached
        self._data = data
        self._resolved_names = {name: name for name in self.names}
        self.n_rows: int = len(data[self.names[0]]) if isinstance(data, Mapping) else data.shape[0]

    def _read_attrs(self, frame: pd.DataFrame) -> None:
        """Take over what `fi.read` recorded about the file."""
        self.notes = frame.attrs.get(NOTES, {})
        self.value_labels = frame.attrs.get(LABELS, {})
        self.variable_labels = frame.attrs.get(VARIABLE_LABELS, {})
        self.weighted_by = frame.attrs.get(WEIGHT)
        self._file_names = frame.attrs.get(NAMES, ())
        self._decimal_marks = frame.attrs.get(NUMERALS, {})

    def _from_mapping(
        self, columns: Mapping[Hashable, object]
    ) -> dict[Hashable, object] | pd.DataFrame:
        """Keep plain one-dimensional arrays of one length as they are, and give pandas the rest."""
        shapes = {column.shape if type(column) is np.ndarray else () for column in columns.values()}
        if len(shapes) == 1 and len(shapes.pop()) == 1:
            return dict(columns)
        try:
            return pd.DataFrame(dict(columns))
        except ValueError as error:
            raise InputError(f"{self.role} is not a table: {describe(error)}") from error

    def take(self, rows: Rows) -> "DataTable":
        """A table of some rows, which converts each column once for all the models that use it."""
        if rows is ALL:
            return self
        assert not isinstance(rows, slice)
        part = self._derived(rows, {})
        part.labels = None
        part.n_rows = len(rows)
        return part

    def changed(self, columns: Mapping[Any, Column]) -> "DataTable":
        """The same rows with other values in some columns, for a formula to read."""
        return self._derived(ALL, dict(columns))

    def _derived(self, rows: Rows, columns: dict[Hashable, Column]) -> "DataTable":
        """A shallow copy that has these `columns`, and reads any other from this table's `rows`."""
        derived = object.__new__(DataTable)  # Even if this table is of a subclass.
        derived.__dict__.update(self.__dict__)
        derived._columns = columns
        derived._floats = {}
        derived._parent = _ParentRows(self, rows)
        return derived

    def find(self, name: Hashable) -> Any:
        """The column that `name` stands for, as the table spells it; or else `name` itself.

        "0" finds the column 0. In a table from a file, "age" finds AGE if no other header matches.
        """
        if name not in self._resolved_names:
            is_from_file = bool(self._file_names)
            self._resolved_names[name] = nearest(name, self.known_names(), any_case=is_from_file)
        return self._resolved_names[name]

    def has(self, name: Hashable) -> bool:
        return self.find(name) in self.names or name in self._attached

    def other_than(self, names: Iterable[Hashable]) -> list[Any]:
        """The table's columns in order, without those that `names` stand for."""
        excluded = {self.find(name) for name in names}
        return [name for name in self.names if name not in excluded]

    def whole_columns(self) -> list[Any]:
        """The columns that every row has."""
        return self.names

    def known_names(self) -> list[Hashable]:
        """The table's columns, and then those of its file that were not read."""
        return list(dict.fromkeys([*self.names, *self._file_names]))

    def column(self, name: Hashable) -> Column:
        """A column as numbers or levels, which is converted on first use."""
        if name not in self._columns:
            if self._parent is None:
                self._columns[name] = as_column(self._native(name), f"Column {name!r}")
            else:
                self._columns[name] = self._parent.table.column(name)[self._parent.rows]
        return self._columns[name]

    def identifiers(self, name: Hashable) -> Column:
        """A column that names rows or groups. Its numbers are spelt as in its file, as 007 is."""
        if self._parent is not None:
            return self._parent.table.identifiers(name)[self._parent.rows]
        column = self.column(name)
        texts = self._spelling(name)
        if texts is None or are_plain_integers(texts):
            return column
        return spelt_levels(texts, column)

    def _spelling(self, name: Hashable) -> "pd.Series[str] | None":
        """The text that a column of numbers was read from, if `fi.read` kept it."""
        name = self.find(name)
        if name not in self._decimal_marks:
            return None
        texts: pd.Series[str] = self._data[name]
        return texts if isinstance(texts.dtype, pd.StringDtype) else None

    def holds_lists(self, name: Hashable) -> bool:
        return holds_lists(self._native(name))

    def matrix(self, name: Hashable) -> Array:
        """A column that holds lists, with a row for each."""
        if self._parent is not None:
            return self._parent.table.matrix(name)[self._parent.rows]
        return as_matrix(self._native(name), f"Column {name!r}")

    def matching(self, pattern: str) -> dict[Any, str]:
        """The columns that a name with one * stands for, each with the text that it has there.

        In a table from a file, "p_*" finds P_CAT if no header matches as it is written.
        """
        exact = any(starred(pattern, name, any_case=False) for name in self.names)
        any_case = bool(self._file_names) and not exact
        texts = {name: starred(pattern, name, any_case=any_case) for name in self.names}
        return {name: text for name, text in texts.items() if text}

    def floats(self, name: Hashable) -> Array:
        """A column that is known to hold numbers, as float64."""
        if name not in self._floats:
            column = self.column(name)
            assert not isinstance(column, Levels)
            self._floats[name] = column.astype(float, copy=False)
        return self._floats[name]

    def is_boolean(self, name: Hashable) -> bool:
        """Whether a column holds True and False. With missing values, `column` gives floats."""
        if self._parent is not None:
            return self._parent.table.is_boolean(name)
        column = self.column(name)
        if isinstance(column, Levels):
            return False
        if column.dtype.kind != "f":
            return column.dtype.kind == "b"
        # As a rule the first value settles it, by being none of 0, 1 and NaN.
        if len(column) and abs(column[0]) > 0 and column[0] != 1:
            return False
        return pd.api.types.infer_dtype(self.series(name), skipna=True) == "boolean"

    def features(self, names: Sequence[Hashable]) -> Any:
        """Columns for another library's model: a new DataFrame, or the matrix that was given."""
        if self._parent is not None:
            return take_rows(self._parent.table.features(names), self._parent.rows)
        if not self.names:
            return self._data
        columns = {name: self.series(name) for name in names}
        return pd.DataFrame(columns, index=pd.RangeIndex(self.n_rows))

    def series(self, name: Hashable) -> pd.Series:
        """A whole column with its own type, and with positions for labels."""
        return _as_given(self._native(name))

    def _native(self, name: Hashable) -> Any:
        """A column in its own library's type. Numbers that were kept as text are parsed."""
        name = self.find(name)
        if name in self._attached:
            return self._attached[name]
        n_matches = self.names.count(name)
        if not n_matches:
            known = [other for other in self.known_names() if other != name]
            cause = unknown(f"column of {self.role}", name, known)
            raise InputError(sentences(cause, self.notes.get("", "")))
        if n_matches > 1:
            raise InputError(f"{self.role} has {n_matches} columns named {name!r}. Rename them.")
        texts = self._spelling(name)
        numbers = None if texts is None else numbers_of(texts, self._decimal_marks[name])
        return self._data[name] if numbers is None else numbers


def _as_given(values: object) -> pd.Series:
    """A column as a Series, with its own type and with positions for labels."""
    if isinstance(values, np.ndarray):
        # Left to itself, pandas would turn None among text into NaN.
        return pd.Series(values, dtype=object if values.dtype.kind == "O" else None)
    series = values if isinstance(values, pd.Series) else foreign_series(values)
    return series.reset_index(drop=True)


def take_rows(features: Any, rows: Rows) -> Any:
    """Some rows of a DataFrame, or of a dense or sparse matrix."""
    if isinstance(features, pd.DataFrame):
        return features.iloc[rows].reset_index(drop=True)
    if hasattr(features, "tocsr"):  # Not every sparse format can be indexed.
        features = features.tocsr()
    return features[rows]
