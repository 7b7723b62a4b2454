"""What a reader is given, what it may return, and the limits that it holds a file to."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from fitindex import limits
from fitindex.data.table import folded, nearest
from fitindex.errors import InputError

Wanted = Collection[str] | Callable[[str], bool] | None


class Columns:
    """The columns that the caller wants. Call it with a name to ask whether to read that one.

    `wanted` is a list of names, a function that says whether to read a name, or None for all.
    `identifiers` lists the columns that name rows or groups.
    """

    def __init__(self, wanted: Wanted = None, identifiers: Collection[str] = ()) -> None:
        names = [identifiers] if isinstance(identifiers, str) else identifiers
        self._identifiers = {folded(name) for name in names}
        self._predicate = wanted if callable(wanted) else None
        self._listed: list[str] | None = None
        if wanted is not None and not callable(wanted):
            self._listed = [wanted] if isinstance(wanted, str) else list(wanted)
        self._folded_listed = {folded(name) for name in self._listed or ()}

    def __call__(self, name: str) -> bool:
        if self._predicate is not None:
            return self._predicate(str(name))
        return self._listed is None or folded(name) in self._folded_listed

    def is_identifier(self, name: str) -> bool:
        """Whether the caller wants the spelling of the column `name`, as in 007."""
        return folded(name) in self._identifiers

    def listed(self, names: Sequence[str]) -> list[str] | None:
        """The caller's list, spelt as the file's `names` are. None if no list was given."""
        if self._listed is None:
            return None
        return [nearest(name, names, any_case=True) for name in self._listed]


@dataclass(frozen=True)
class FileTable:
    """A table, with what else its file says.

    Args:
        table: A pandas, Polars or Arrow table, or a mapping of columns.
        names: All the file's columns, whether or not they were read.
        notes: Phrases on what was done to a column, by column.
        remarks: Sentences on the whole file.
        value_labels: The label of each code, by column.
        variable_labels: A description, by column.
        weight: The column that the file is weighted by.
        spellings: For an identifier that was read as numbers, the text of each of its cells.
    """

    table: Any
    names: Sequence[str] = ()
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    remarks: Sequence[str] = ()
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    variable_labels: Mapping[str, str] = field(default_factory=dict)
    weight: str | None = None
    spellings: Mapping[str, Sequence[str | None]] = field(default_factory=dict)


class Partitions(NamedTuple):
    """A file as parts that Dask's workers read."""

    parts: Sequence[Callable[[], pd.DataFrame]]
    """Functions that each read one part, and can be pickled."""
    empty: pd.DataFrame
    """A table with the same columns and no rows."""
    memory: int
    """About the bytes that all the parts would take."""


def check_expansion(
    needed: float,
    size: int,
    remedy: str = "If the file is sound, read it with pandas and pass the table.",
) -> None:
    """Refuse a file that would take far more memory than its size suggests.

    Args:
        needed: The bytes of memory that reading would take.
        size: The bytes on disk.
        remedy: The sentence that ends the refusal.
    """
    if needed > max(limits.UNPACKED_BYTES, limits.UNPACKING * size):
        raise InputError(
            f"The file's {size:,} bytes would take over {needed / 1000000.0:,.0f} MB of memory. "
            f"{remedy}"
        )


def check_line(length: int) -> None:
    """Refuse a line of text whose `length` in bytes is too great."""
    if length > limits.LINE_BYTES:
        raise InputError(f"The file has a line of over {limits.LINE_BYTES:,} bytes.")
