"""Find the header among a sheet's first rows, and say which columns are wanted."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

import fitindex as fi
from fitindex.reading import Columns

PEEK = 200
"""The number of rows that are inspected to find the separator, header and decimal mark."""

UNNAMED = "Unnamed: "

EVERY = Columns()
Decimal = Literal[".", ",", None]
Missing = str | Sequence[object]


class ReadOptions:
    """The options that the built-in readers share."""

    def __init__(
        self,
        wanted: Columns,
        missing: Missing,
        encoding: str | None = None,
        decimal: Decimal = None,
    ) -> None:
        self.wanted = wanted
        self.encoding = encoding
        self.decimal = decimal
        self.missing = [missing] if isinstance(missing, str) else [str(token) for token in missing]


@dataclass
class Raw:
    """A file's wanted columns, and the names of all.

    `untyped` means that numbers may be text. `notes` are on a column, and `remarks` on the file.
    `spellings` has the text of the identifiers' cells.
    """

    columns: list[tuple[str, pd.Series]]
    names: list[str]
    untyped: bool = False
    decimal: str | None = None
    notes: dict[str, list[str]] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    value_labels: dict[str, dict[Hashable, str]] = field(default_factory=dict)
    variable_labels: dict[str, str] = field(default_factory=dict)
    weight: str | None = None
    spellings: dict[str, Sequence[str | None]] = field(default_factory=dict)


def is_filled(cell: object) -> bool:
    return bool(str(cell).strip())


def is_number(cell: object) -> bool:
    return bool(re.fullmatch(r"-?[\d.,]+([eE][-+]?\d+)?", str(cell).strip()))


def find_header(rows: Sequence[Sequence[object]]) -> int:
    """Return the position of the first row with a name over each column in use.

    A title fills fewer cells than that. The first column may lack a name, as it does where row
    labels were saved.
    """
    # For each row, the positions of its cells that are not blank.
    filled = [{column for column, cell in enumerate(row) if is_filled(cell)} for row in rows]
    if not any(filled):
        raise fi.InputError("The file is empty.")
    body = [cells for cells in filled if len(cells) > 1] or [cells for cells in filled if cells]
    # A column is in use if most rows fill it.
    rows_filling = Counter(column for cells in body for column in cells)
    in_use = sorted(column for column, n_rows in rows_filling.items() if 2 * n_rows > len(body))
    need_names = set(in_use[1:] if len(in_use) > 2 else in_use)
    candidates = (
        position for position, cells in enumerate(filled) if cells and need_names <= cells
    )
    start = next(candidates, 0)
    if _mostly_numbers(rows[start]):
        # That may be data already, under a header that leaves a column unnamed.
        above = [position for position in range(start) if len(filled[position]) > 1]
        if above:
            return above[-1]
        if all(map(is_number, filter(is_filled, rows[start]))):
            raise fi.InputError(
                "The file has no header row. Add a row of column names above the data."
            )
    return start


def _mostly_numbers(row: Sequence[object]) -> bool:
    return 2 * sum(map(is_number, row)) > sum(map(is_filled, row))


def column_names(header: Sequence[object]) -> list[str]:
    """Return a header's names with their spaces collapsed. A blank one is named by its position."""
    names = [" ".join(str(cell).split()) for cell in header]
    return [name or f"{UNNAMED}{position}" for position, name in enumerate(names)]
