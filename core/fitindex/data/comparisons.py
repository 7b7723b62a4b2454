"""One comparison of `where`, on numbers, text, ordered categories, labelled codes or dates."""

import operator
from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fitindex.arrays import Array
from fitindex.data.column import Column, Levels
from fitindex.data.dates import ISO_DATE, ambiguous_dates, date_readings
from fitindex.data.source import Source
from fitindex.data.table import folded
from fitindex.data.value_labels import needs_recoding, recoded
from fitindex.errors import InputError, listing
from fitindex.notes import Note
from fitindex.precision import as_typed

Sign: TypeAlias = Literal["==", "!=", "<", "<=", ">", ">="]
Constant: TypeAlias = str | float

_OPERATORS: dict[Sign, Callable[[object, object], Array]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,  # type: ignore[dict-item]
    "<=": operator.le,  # type: ignore[dict-item]
    ">": operator.gt,  # type: ignore[dict-item]
    ">=": operator.ge,  # type: ignore[dict-item]
}
_EQUALITIES = ("==", "!=")


class Compared(NamedTuple):
    """Masks of the rows where a comparison holds, and of those where no side is missing."""

    holds: Array
    is_known: Array


class Comparer:
    """Compares the columns of one table. What cannot be compared is refused, and never unequal."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._table = source.require_table("where")

    def column(self, name: str) -> Column:
        return self._source.column(name, "where")

    def holds_numbers(self, name: str) -> bool:
        """Whether a column holds only numbers, even if it stores them as categories."""
        column = self.column(name)
        if not isinstance(column, Levels):
            return True
        return all(isinstance(label, int | float) for label in column.labels)

    def numbers(self, name: str) -> Array:
        return as_typed(self._source.numbers(name, "A column in the arithmetic of where"))

    @staticmethod
    def of_numbers(left: Array, sign: Sign, right: Array | float) -> Compared:
        """Compare numbers with numbers, where NaN is missing."""
        is_known = (left == left) & (right == right)  # Only NaN is unequal to itself.
        return Compared(_OPERATORS[sign](left, right), is_known)

    def with_constant(self, name: str, sign: Sign, value: Constant) -> Compared:
        """Compare a column with a number or a string."""
        column = self.column(name)
        if needs_recoding(self._table, name, [value]):
            return self._by_code(name, sign, value)
        if not isinstance(column, Levels):
            assert not isinstance(value, str)
            # Long integers stay as they are, since floats would round them.
            values = as_typed(column) if column.dtype.kind == "f" else column
            return self.of_numbers(values, sign, value)
        holds_for_label = self._of_labels(name, column, sign, value)
        holds = np.append(holds_for_label, False)[column.codes]  # The code -1 picks the False.
        return Compared(holds, column.codes >= 0)

    def with_column(self, name: str, sign: Sign, other_name: str) -> Compared:
        """Compare two columns, row by row."""
        if self.holds_numbers(name) and self.holds_numbers(other_name):
            return self.of_numbers(self.numbers(name), sign, self.numbers(other_name))
        left = self.column(name)
        right = self.column(other_name)
        if isinstance(left, Levels) and isinstance(right, Levels):
            is_known = (left.codes >= 0) & (right.codes >= 0)
            left_dates = _dates(name, left)
            right_dates = _dates(other_name, right)
            if left_dates is not None and right_dates is not None:
                holds = _OPERATORS[sign](left_dates[left.codes], right_dates[right.codes])
                return Compared(holds, is_known)
            if left.ordered and right.ordered and left.labels == right.labels:
                return Compared(_OPERATORS[sign](left.codes, right.codes), is_known)
            if sign in _EQUALITIES and _is_text(left) and _is_text(right):
                return Compared(_OPERATORS[sign](left.values(), right.values()), is_known)
        raise InputError(
            f"where= cannot compare {name!r} {sign} {other_name!r}. Both columns must hold "
            "numbers, dates or the same ordered categories. Text can be compared only with == and "
            "!=."
        )

    def _by_code(self, name: str, sign: Sign, value: Constant) -> Compared:
        """Compare a column of value labels with a code, or a column of codes with a label."""
        if not isinstance(value, str):
            return self.of_numbers(as_typed(recoded(self._table, name).to_numpy()), sign, value)
        pairs = self._table.value_labels[self._table.find(name)]
        codes = [code for code, label in pairs if label == value]
        values = self.numbers(name)
        if sign in _EQUALITIES:
            has_label = np.isin(values, codes)
            return Compared(has_label if sign == "==" else ~has_label, ~np.isnan(values))
        if len(codes) > 1:
            raise InputError(f"{name!r} has several codes for {value!r}. Compare it with a code.")
        return self.of_numbers(values, sign, codes[0])

    def _of_labels(self, name: str, column: Levels, sign: Sign, value: Constant) -> Array:
        """Whether the comparison holds for each of a column's labels."""
        labels = np.fromiter(column.labels, object)
        compare = _OPERATORS[sign]
        if not len(labels):
            return np.zeros(0, bool)
        if value in column.labels and (column.ordered or sign in _EQUALITIES):
            return compare(np.arange(len(labels)), column.labels.index(value))
        if (dates := _dates(name, column)) is not None:
            return _of_dates(name, dates, sign, value)
        kinds = (str,) if isinstance(value, str) else (int, float)
        comparable = [isinstance(label, kinds) for label in column.labels]
        misspelt = isinstance(value, str) and folded(value) in map(folded, column.labels)
        if not any(comparable) or (misspelt and value not in column.labels):
            raise InputError(
                f"where= compares {name!r} with {value!r}, but the column holds "
                f"{listing(column.labels)}."
            )
        if sign in _EQUALITIES:
            if isinstance(value, str):
                self._source.remarks.append(_absent_level(name, value, column))
            return compare(labels, value)
        if not all(comparable) or (column.declared and isinstance(value, str)):
            raise InputError(
                f"where= cannot tell the order of {value!r} among the values of {name!r}: "
                f"{listing(column.labels)}. List those to keep, as in {name} in [...]."
            )
        return compare(labels, value)


def _is_text(column: Levels) -> bool:
    return all(isinstance(label, str) for label in column.labels)


def _dates(name: str, column: Levels) -> Array | None:
    """The date of each of a column's labels, or None if they are not dates."""
    readings = date_readings(column.labels)
    if len(readings) > 1:
        raise ambiguous_dates(name, column.labels[0])
    return readings[0] if readings else None


def _of_dates(name: str, dates: Array, sign: Sign, value: Constant) -> Array:
    """Whether the comparison with a date in ISO form holds for each of some dates."""
    if not isinstance(value, str) or not ISO_DATE.fullmatch(value) or not date_readings([value]):
        raise InputError(
            f"{name!r} holds dates, so it cannot be compared with {value!r}. Write a date in "
            "quotes, with the year first, as in '2024-03-31'."
        )
    moment = np.datetime64(value)
    holds = _OPERATORS[sign](dates, moment)
    # A day may mean its first moment or the whole of it, and so may a month.
    if (holds != _OPERATORS[sign](dates.astype(moment.dtype), moment)).any():
        raise InputError(
            f"{name!r} has later times within {value!r}, so {name} {sign} {value!r} is ambiguous. "
            f"Use >= and <, as in '{moment}' <= {name} < '{moment + 1}'."
        )
    return holds


def _absent_level(name: str, value: str, column: Levels) -> Note:
    """The note on a value that no row has.

    A level may be absent from one table for good reason, but it may also be misspelt.
    """
    return Note(
        "absent_level",
        "The condition that selects the rows compares {column} with {value}, but no row has that "
        "value.",
        "Check the spelling: the column holds {values}.",
        column=name,
        value=Note.of(repr(value)),
        values=Note.of(listing(column.labels)),
    )
