"""The matrix as plain text: columns of single values, aligned to the right."""

import math
import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from fitindex.writing import Cell, Grid, printable

WIDTH = 100
_BREAK = re.compile(r"(?<=[ _-])(?!/)|(?<=[a-z])(?=[A-Z])")
"""Where a heading may wrap: after a space, an underscore or a hyphen, or within CamelCase."""


class _Fit(NamedTuple):
    """How tightly a table is set."""

    gap: int
    """The spaces between columns. Groups of columns are always two apart."""
    hangs_marks: bool
    """Whether footnotes' marks get room of their own, so that the numbers stay in line."""
    wraps_headings: bool


_FITS = (
    _Fit(3, hangs_marks=True, wraps_headings=False),
    _Fit(2, hangs_marks=True, wraps_headings=False),
    _Fit(2, hangs_marks=False, wraps_headings=False),
    _Fit(1, hangs_marks=False, wraps_headings=False),
    _Fit(2, hangs_marks=False, wraps_headings=True),
    _Fit(1, hangs_marks=False, wraps_headings=True),
)
_SHORTEST_HEADING_LINE = 7
_MOST_ROWS_UNSPACED = 15


def matrix_tables(grid: Grid, *, spaced: bool) -> list[str]:
    """Set a grid in as few tables as fit the width. If `spaced`, blank lines set blocks apart."""
    groups = [columns for _, columns in grid.groups[grid.labels :]]
    if not groups:
        return []
    label_columns = list(range(grid.labels))
    # Each table gets about as many columns. Groups of columns are cut only as a last resort.
    for units in (groups, [[column] for columns in groups for column in columns]):
        for size in dict.fromkeys(math.ceil(len(units) / n) for n in range(1, len(units) + 1)):
            chunks = [units[start : start + size] for start in range(0, len(units), size)]
            parts = [grid.only([*label_columns, *chain(*chunk)]) for chunk in chunks]
            if all(_loosest_fit(part) for part in parts):
                return [_table(part, spaced=spaced) for part in parts]
    return [_table(part, spaced=spaced) for part in parts]


def _loosest_fit(grid: Grid) -> _Fit | None:
    """Return the first way of setting a table that keeps within the width, if any does."""
    for fit in _FITS:
        # Values that are one space apart would run together, unless they are in groups.
        if (fit.gap > 1 or grid.tiers) and sum(_widths(grid, fit, _columns(grid, fit))) <= WIDTH:
            return fit
    return None


class _Column(NamedTuple):
    heading: list[str]
    """The lines of the heading."""
    texts: list[str]


def _columns(grid: Grid, fit: _Fit) -> list[_Column]:
    columns = []
    for position, name in enumerate(map(printable, grid.names)):
        cells = [row[position] for row in grid.body]
        if position < grid.labels:
            texts = [("  " if cell.indented else "") + printable(cell.text()) for cell in cells]
            columns.append(_Column([name], texts))
            continue
        overhang = _overhang(cells) if fit.hangs_marks else 0
        texts = [_value(cell, overhang) for cell in cells]
        room = max([_SHORTEST_HEADING_LINE, *map(len, texts)])
        lines = _wrapped_heading(name, room) if fit.wraps_headings else [name]
        columns.append(_Column([line + " " * overhang for line in lines], texts))
    return columns


def _overhang(cells: Sequence[Cell]) -> int:
    """Return the room for the marks after a column's numbers. Words need not be in line."""
    return max((len(f" ({cell.mark})") for cell in cells if _is_marked_number(cell)), default=0)


def _is_marked_number(cell: Cell) -> bool:
    return bool(cell.mark) and cell.value[-1:].isdigit()


def _value(cell: Cell, overhang: int) -> str:
    mark = f" ({cell.mark})" if cell.mark else ""
    return printable(cell.value) + mark.ljust(overhang)


def _wrapped_heading(name: str, room: int) -> list[str]:
    lines = [""]
    for piece in _BREAK.split(name):
        if lines[-1] and len((lines[-1] + piece).rstrip()) > room:
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def _widths(grid: Grid, fit: _Fit, columns: Sequence[_Column]) -> list[int]:
    """Return each column's width. A column of values includes the gap before it."""
    widths = [max(map(len, [*column.heading, *column.texts])) for column in columns]
    for name, group in grid.groups:
        first = group[0]
        shortfall = len(name) - sum(widths[column] + fit.gap for column in group) + fit.gap
        widths[first] += max(shortfall, 0)
        for column in group:
            gap = max(fit.gap, 2) if column == first else fit.gap
            widths[column] += gap if column > 0 else 0
    return widths


def _table(grid: Grid, *, spaced: bool) -> str:
    fit = _loosest_fit(grid) or _FITS[-1]
    columns = _columns(grid, fit)
    widths = _widths(grid, fit, columns)

    def line(texts: Sequence[str]) -> str:
        pieces = []
        for position, (text, width) in enumerate(zip(texts, widths, strict=True)):
            if position >= grid.labels:
                pieces.append(text.rjust(width))
            else:
                pieces.append((" " * max(fit.gap, 2) * (position > 0) + text).ljust(width))
        return "".join(pieces).rstrip()

    lines = [printable(grid.title)] if grid.title else []
    if grid.tiers:
        headings = []
        for name, group in grid.groups:
            last_heading = columns[group[-1]].heading[-1]
            overhang = " " * (len(last_heading) - len(last_heading.rstrip()))
            width = sum(widths[column] for column in group)
            headings.append((printable(name) + overhang)[:width].rjust(width))
        lines.append("".join(headings).rstrip())
    n_heading_lines = max(len(column.heading) for column in columns)
    padded = [[""] * (n_heading_lines - len(column.heading)) + column.heading for column in columns]
    lines += [line(texts) for texts in zip(*padded, strict=True)]
    lines.append("-" * sum(widths))

    body = zip(*(column.texts for column in columns), strict=True)
    spaced = spaced and len(grid.rows) > _MOST_ROWS_UNSPACED
    previous: list[Cell] | str = ""
    for row in grid.rows:
        starts_block = isinstance(row, str) or row[0].starts_block
        if spaced and starts_block and not isinstance(previous, str):
            lines.append("")
        lines.append(printable(row) if isinstance(row, str) else line(next(body)))
        previous = row
    return "\n".join(lines)
