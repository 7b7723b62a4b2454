"""The table's other columns, which follow their rows through subgroups, resamples and folds.

These are the columns besides the outcome and the predictions, such as a predictor.
"""

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fitindex.arrays import ALL, Array, Rows
from fitindex.errors import Undefined, unknown
from fitindex.notes import Note


class Other(NamedTuple):
    """One of the table's other columns."""

    values: Array
    """Numbers, with NaN for missing; or else positions in `labels`, with -1 for missing."""
    labels: tuple[Hashable, ...] | None = None
    value_labels: Sequence[tuple[Hashable, str]] = ()
    """The (code, label) pairs that a data file attached to the column."""

    def at(self, rows: Rows = ALL) -> Array:
        """These rows as a plugin sees them: floats, or the labels with None for missing."""
        if self.labels is None:
            return self.values[rows].astype(float)
        # The position -1 of a missing value picks the None at the end.
        labels: Array = np.fromiter([*self.labels, None], object)[self.values[rows]]
        return labels

    def summary(self) -> "Summary":
        is_missing = np.isnan(self.values) if self.labels is None else self.values < 0
        example_rows = np.flatnonzero(~is_missing[:1000])[:7]
        examples = tuple(self.at(example_rows))
        if self.labels is None:
            return Summary(int(is_missing.sum()), examples)
        # Adding 1 puts the missing values in the first bin, which is then dropped.
        counts = np.bincount(self.values + 1, minlength=len(self.labels) + 1)[1:]
        labels = tuple(label for label, count in zip(self.labels, counts, strict=True) if count)
        return Summary(int(is_missing.sum()), examples, labels)


class Summary(NamedTuple):
    """What is known about a column without reading its values again."""

    missing: int
    """The number of missing values."""
    examples: tuple[Hashable, ...]
    """A few of the values, on which a plugin's function is checked to be elementwise."""
    labels: tuple[Hashable, ...] | None = None
    """The labels that occur, or None for a column of numbers."""


class OtherName(NamedTuple):
    """The name of a table's column, wrapped so that it is never taken for a name such as "p"."""

    column: Hashable


def _no_table(name: Hashable) -> Other:
    raise Undefined(Note("needs_column", f"The column {name!r} is needed, but no table was given."))


class Others:
    """The other columns of some observations, each read when it is first asked for.

    Args:
        read: Reads a column, given its name.
        row_labels: Gives each observation's row label in the caller's table.
        spare: The names in `free`, and the names that the call gave to columns.
        positions: Gives each observation's row number in the table.
        free: The table's columns that have no role, such as outcome, weights or predictions.
        id: The column that the call named as `id`, if any.
    """

    def __init__(
        self,
        read: Callable[[Hashable], Other] = _no_table,
        row_labels: Callable[[], Array] | None = None,
        spare: Collection[Hashable] = (),
        positions: Callable[[], Array] | None = None,
        free: Sequence[Hashable] = (),
        id: str = "",
    ) -> None:
        self._read = read
        self._row_labels = row_labels
        self._positions = positions
        self.spare = spare
        self.free = free
        self.id = id
        self._columns: dict[Hashable, Other] = {}

    def __getitem__(self, name: Hashable) -> Other:
        if name not in self._columns:
            self._columns[name] = self._read(name)
        return self._columns[name]

    def row_labels(self) -> Array:
        """Each observation's row label in the caller's table."""
        if self._row_labels is None:
            raise Undefined(Note("needs_column", "The rows have no labels."))
        return self._row_labels()

    def positions(self) -> Array:
        """Each observation's row number in the table. Unlike labels, these tell all rows apart."""
        if self._positions is None:
            raise Undefined(Note("needs_column", "The rows do not come from a table."))
        return self._positions()

    def take(self, rows: Rows) -> "Others":
        """The other columns of some of the observations. Nothing is read yet."""
        row_labels = partial(_rows_of, self.row_labels, rows)
        positions = partial(_rows_of, self.positions, rows)
        read = partial(_rows_of_column, self, rows)
        return Others(read, row_labels, self.spare, positions, self.free, self.id)


def _rows_of_column(others: Others, rows: Rows, name: Hashable) -> Other:
    column = others[name]
    return column._replace(values=column.values[rows])


def _rows_of(read_all: Callable[[], Array], rows: Rows) -> Array:
    return read_all()[rows]


def stacked_others(parts: Sequence[Others]) -> Others:
    """The other columns of several sets of observations, one after another."""

    def read(name: Hashable) -> Other:
        pieces = [part[name] for part in parts]
        first = pieces[0]
        if all(piece.labels == first.labels for piece in pieces):
            return first._replace(values=np.concatenate([piece.values for piece in pieces]))
        labels = sorted({label for piece in pieces for label in piece.labels or ()}, key=str)
        code_of = {label: code for code, label in enumerate(labels)}
        codes = []
        for piece in pieces:
            # The final -1 keeps a missing value, whose position is -1, missing.
            new_codes = np.array([*map(code_of.get, piece.labels or ()), -1])
            codes.append(new_codes[piece.values])
        return first._replace(values=np.concatenate(codes), labels=tuple(labels))

    return Others(read, spare=parts[0].spare, free=parts[0].free)


def no_column(name: Hashable, known: Collection[Hashable]) -> Undefined:
    """The exception for a column that the table lacks. `known` lists the table's columns."""
    advice = "If the column has another name in the data, give that name with columns=."
    return Undefined(Note("needs_column", unknown("column", name, known), advice))


NONE = Others()
"""The other columns of predictions that came without a table."""
