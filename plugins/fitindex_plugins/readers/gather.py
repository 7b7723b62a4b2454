"""Gather blocks of cells into columns, of numbers where those are plain."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

import fitindex as fi
from fitindex_plugins.readers.cells import map_ahead
from fitindex_plugins.readers.notation import (
    Numbers,
    numbers_in,
    opens_with_fractions,
    plain_numbers,
)


class Gathered(NamedTuple):
    """A column, its tokens that were read as missing, and for an identifier its cells' text."""

    column: pd.Series
    missing_tokens: list[str]
    spelling: Sequence[str | None] | None = None


def gathered(
    tables: Iterable[pa.Table],
    decimal: str | None,
    missing: Sequence[str],
    *,
    identifiers: Collection[int],
    keep_text: bool,
) -> Iterator[Gathered]:
    """Yield each column of the tables. `identifiers` are the positions of columns of identifiers.

    Without `keep_text`, a column that opens with fractions is converted as its blocks arrive, in
    a third of the memory. Other text in a later block then raises `ArrowInvalid`.
    """
    filled = filter(len, tables)
    first_table = next(filled, None)
    if first_table is None:
        raise fi.InputError("The file has a header but no rows.")
    floats = {
        key: bytearray()  # It grows in place, where an array would be copied.
        for position, key in enumerate(first_table.column_names)
        if not keep_text
        and position not in identifiers
        and opens_with_fractions(first_table[key], decimal, missing)
    }
    tokens: dict[str, list[str]] = {key: [] for key in floats}
    chunks: dict[str, list[pa.Array]] = {
        key: [] for key in first_table.column_names if key not in floats
    }

    def convert(table: pa.Table) -> tuple[pa.Table, list[Numbers]]:
        return table, [numbers_in(table[key], pa.float64(), decimal, missing) for key in floats]

    for table, converted in map_ahead(convert, chain([first_table], filled)):
        for key, (values, missing_tokens) in zip(floats, converted, strict=True):
            floats[key] += values.data
            tokens[key] += missing_tokens
        for key in chunks:
            chunks[key] += table[key].chunks
    for position, key in enumerate(first_table.column_names):
        if key in floats:
            yield Gathered(pd.Series(np.frombuffer(floats[key]), copy=False), tokens[key])
        else:
            texts = pa.chunked_array(chunks.pop(key))
            numbers, missing_tokens = plain_numbers(texts, decimal, missing)
            column = texts.to_pandas() if numbers is None else pd.Series(numbers, copy=False)
            yield Gathered(
                column, missing_tokens, texts.to_pandas() if position in identifiers else None
            )
