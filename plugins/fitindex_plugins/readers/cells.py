"""Split blocks of delimited text into the cells of the wanted columns."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

import fitindex as fi
from fitindex.reading import cores
from fitindex_plugins.readers.layout import is_filled

if TYPE_CHECKING:
    from _csv import Reader

T = TypeVar("T")
R = TypeVar("R")

_END = "\x1f"
"""Fills a row that is put after each block. If that row goes missing, a quote was left open."""


def csv_reader(text: str, separator: str) -> "Reader":
    """Return Python's CSV reader for a text, set to skip the spaces after a separator."""
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)


class _SplitBlock(NamedTuple):
    """A block of lines, and its cells if pyarrow could split it."""

    block: bytes
    n_lines: int
    table: pa.Table | None


@dataclass(frozen=True)
class Splitter:
    """Splits blocks of lines into cells, by pyarrow or, if a line is irregular, by Python's reader.

    The columns of the tables that it yields are named by their positions in the file.
    """

    separator: str
    width: int
    """The number of columns in the header."""
    positions: list[int]
    """The positions of the wanted columns."""
    padded_quotes: bool
    """Whether a space may come before an opening quote, which pyarrow would take for text."""

    def tables(self, blocks: Iterable[bytes], line: int) -> Iterator[pa.Table]:
        """Yield the rows that are not blank, as text. `line` counts the lines above the blocks."""
        unfinished = b""  # The blocks since the last one that ended outside quotes.
        for block, n_lines, table in map_ahead(self._split_block, blocks):
            if unfinished or table is None:
                lines_above = line - count_lines(unfinished)
                unfinished += block
                table = self._split_with_python(unfinished.decode(), lines_above)
            line += n_lines
            if table is not None:
                unfinished = b""
                yield table
        if unfinished:  # The file ends inside quotes. This call raises, and names the line.
            self._split_with_python(unfinished.decode(), line - count_lines(unfinished), last=True)

    def _split_block(self, block: bytes) -> _SplitBlock:
        n_lines = count_lines(block)
        table = None if self.padded_quotes else self._split_with_pyarrow(block)
        return _SplitBlock(block, n_lines, table)

    def _split_with_pyarrow(self, block: bytes) -> pa.Table | None:
        """Split a block, or return None if it has a ragged row, a blank row or an open quote."""
        keys = [str(position) for position in self.positions]
        end_row = self.separator.join([_END] * self.width)
        closed = block + f"\n{end_row}".encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(closed),
                pyarrow.csv.ReadOptions(
                    column_names=[str(position) for position in range(self.width)],
                    use_threads=False,
                    block_size=len(closed) + 1,
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator),
                pyarrow.csv.ConvertOptions(
                    include_columns=keys,
                    column_types=dict.fromkeys(keys, pa.string()),
                    null_values=["", " ", "  "],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        # A row may be empty only in the wanted columns, so the text has the last word.
        has_blank_row = (
            all(column.null_count for column in table.columns)
            and pc.any(reduce(pc.and_, map(pc.is_null, table.columns))).as_py()
            and re.search(rb'[\r\n][ "%b]+[\r\n]' % self.separator.encode(), b"\n" + closed)
        )
        if has_blank_row or table[0][-1].as_py() != _END:
            return None
        return table[:-1]

    def _split_with_python(self, text: str, line: int, *, last: bool = False) -> pa.Table | None:
        """Split a text that has `line` lines above it, or return None if it ends inside quotes.

        Its last row then goes on in the next block. If the text is the `last`, that is an error.
        """
        reader = csv_reader(f"{text}\n{_END}", self.separator)
        start = line + 1  # The line on which the current row starts.
        rows: list[list[str | None]] = []
        try:
            for row in reader:
                if row == [_END]:
                    columns = zip(*rows, strict=True) if rows else [()] * len(self.positions)
                    arrays = [pa.array(column, pa.string()) for column in columns]
                    return pa.table(arrays, [str(position) for position in self.positions])
                if row and row[-1].endswith(f"\n{_END}"):
                    break
                if any(map(is_filled, row)):
                    self._check_width(row, start)
                    rows.append([row[position] or None for position in self.positions])
                start = line + reader.line_num + 1
        except csv.Error:  # A cell of over 131,072 characters.
            last = True
        if last:
            raise fi.InputError(
                f"Line {start} opens a quote that is not closed. Close or remove it."
            )
        return None

    def _check_width(self, row: list[str], line: int) -> None:
        """Refuse a row with fewer cells than the header, or with text beyond its last column."""
        if len(row) < self.width or any(map(is_filled, row[self.width :])):
            raise fi.InputError(
                f"Line {line} has {len(row)} cells, and the header has {self.width}. The line "
                f"starts {self.separator.join(row)[:40]!r}. Correct or remove it; text that holds "
                f"{self.separator!r} must be in quotes."
            )


def count_lines(block: bytes) -> int:
    """Count the line feeds in a block or, if it has none, the carriage returns."""
    n_line_feeds = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
    return n_line_feeds or block.count(b"\r")


def map_ahead(work: Callable[[T], R], blocks: Iterable[T]) -> Iterator[R]:
    """Yield `work(block)` in order, computed on threads that run only a few blocks ahead."""
    with ThreadPoolExecutor(cores()) as pool:
        pending: deque[Future[R]] = deque()
        for block in blocks:
            pending.append(pool.submit(work, block))
            if len(pending) > 2 * cores():
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
