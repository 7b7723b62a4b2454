"""Plain text, no wider than 100 columns, for a terminal or an email."""

import re
import textwrap
from collections.abc import Sequence
from itertools import accumulate, chain, zip_longest

from tabulate import tabulate

import fitindex as fi
from fitindex.writing import Cell, Document, Grid, footnoted, printable
from fitindex_plugins.writers.text_matrix import WIDTH, matrix_tables

_SCREEN_LINES = 42
_P_VALUE = re.compile(r"\bp ([<=>]) \.")
_GAP = 2
"""The spaces between columns. The width of a column includes them."""
_LABEL_WIDTH = 60
"""A row's name wraps at this width."""
_NARROWER_LABEL_WIDTHS = (36, 22)
"""A row's name wraps at one of these if that keeps more groups of columns together."""
_LONG_VALUE = 8
"""A value with this many characters is not lined up with others that have details."""


@fi.report_writer(label="Text", order=1, endings=[".txt"])
def text(document: Document) -> str:
    """Plain text, for a terminal or an email."""
    # Blank lines within the matrix give way, and then formulas, if the report then fits a screen.
    layouts = [(document.models, True), (document.models, False)]
    if document.more:
        layouts.append((document.renamed_models, False))
    reports = (_report(document, models, spaced=spaced) for models, spaced in layouts)
    roomiest = next(reports)
    fitting = (report for report in chain([roomiest], reports) if _fits_a_screen(report))
    return next(fitting, roomiest)


def _fits_a_screen(report: str) -> bool:
    return report.count("\n") < _SCREEN_LINES


def _report(document: Document, models: list[str], *, spaced: bool) -> str:
    parts = [
        _wrapped([document.summary], ""),
        _wrapped([*document.about, *_packed(models, ";  ")]),
    ]

    def with_notes(grid: Grid) -> str:
        tables = matrix_tables(grid, spaced=spaced) if grid.is_matrix else _tables(grid)
        notes = _wrapped(_packed(footnoted(document.notes_under(grid)), " "))
        return "\n".join(filter(None, ["\n\n".join(tables), notes]))

    parts += map(with_notes, document.main_grids)
    parts.append("\n".join(filter(None, [_wrapped(document.remarks()), _checks(document.checks)])))
    parts += map(with_notes, document.other_grids)
    if document.more:
        parts[-1] += "\n" + _wrapped([document.more])
    parts += [_wrapped(document.methods[:1], ""), _wrapped(document.methods[1:])]
    return "\n\n".join(part for part in parts if part)


def _packed(texts: list[str], between: str) -> list[str]:
    """Put short texts on one line, wherever the next one fits there whole."""
    lines: list[str] = []
    for text in texts:
        if lines and len(lines[-1] + between + text) <= WIDTH:
            lines[-1] += between + text
        else:
            lines.append(text)
    return lines


def _checks(lines: list[str]) -> str:
    """Set the lines on the checks, of which those between the first and the last are findings."""
    findings = [f"- {line}" for line in lines[1:-1]]
    return _wrapped([*lines[:1], *findings, *lines[1:][-1:]], "  ")


def _wrapped(lines: list[str], indent: str = "    ") -> str:
    """Wrap each line to the page, with `indent` before its continuations."""
    wrapper = textwrap.TextWrapper(WIDTH, subsequent_indent=indent, break_on_hyphens=False)
    # `printable` has removed every NUL, so that can stand for a space where no line may break.
    texts = [_P_VALUE.sub("p\0\\1\0.", printable(line)) for line in lines]
    return "\n".join(map(wrapper.fill, texts)).replace("\0", " ")


def _tables(grid: Grid) -> list[str]:
    """Set a grid in as few tables as will fit the width. Of equal layouts, the first is taken."""
    if grid.tiers:
        layouts = [
            _grouped_tables(grid, label_width, stacked=stacked)
            for label_width in (_LABEL_WIDTH, *_NARROWER_LABEL_WIDTHS)
            for stacked in (False, True)
        ]
        return min(layouts, key=len)
    tables = _plain_tables(grid, spill=False)
    if len(tables) == 1:
        return tables
    return min(tables, _plain_tables(grid, spill=True), key=len)


def _row_indent(grid: Grid) -> str:
    """Return the indent of the rows' names, which is empty unless some rows are headings."""
    return "  " if len(grid.body) < len(grid.rows) else ""


def _label(cell: Cell, indent: str, width: int) -> str:
    """Indent a row's name, and wrap it to `width`."""
    if cell.flush:
        indent = ""
    name = printable(cell.text())
    if len(indent + name) <= width:
        return indent + name
    return textwrap.fill(
        name, width, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
    )


def _annotations(cell: Cell) -> list[str]:
    """Return what follows a cell's value: its details, and then its footnote's mark."""
    annotations = [printable(detail) for detail in cell.details]
    if cell.mark:
        annotations.append(f"({cell.mark})")
    return annotations


def _width(column: list[str]) -> int:
    """Return the width of a column of texts, which may have several lines, with its gap."""
    return _GAP + max(len(line) for text in column for line in text.split("\n"))


# Grids whose columns are in groups


def _grouped_tables(grid: Grid, label_width: int, *, stacked: bool) -> list[str]:
    """Set a grid whose columns are in groups. With `stacked`, details go under their values."""
    indent = _row_indent(grid)

    def columns_of(part: Grid) -> list[list[str]]:
        """Return each column's heading and texts, with blanks for cells that span a group."""
        columns = []
        for column, (_, name) in enumerate(part.tiers):
            cells = [Cell() if row[column].spans else row[column] for row in part.body]
            if column == 0:
                texts = [_label(cell, indent, label_width) for cell in cells]
            else:
                texts = _aligned_at_stars(cells, stacked=stacked)
            heading = printable(name)
            if stacked:  # The heading of the details goes under that of the values.
                heading = heading.replace(" [", "\n[")
            columns.append([heading, *texts])
        return columns

    widths = [_width(column) for column in columns_of(grid)]
    # A group's last column widens to fit the group's heading, and the cells that span the group.
    for name, group in grid.groups:
        pieces = [name]
        for row in grid.body:
            cell = row[group[0]]
            if cell.spans:
                pieces += [printable(cell.value), *_annotations(cell)]
        needed = _GAP + max(map(len, pieces))
        widths[group[-1]] += max(needed - sum(widths[column] for column in group), 0)
    return [_grouped_table(part, columns_of(part)) for part in grid.split(widths, WIDTH + _GAP)]


def _aligned_at_stars(cells: list[Cell], *, stacked: bool) -> list[str]:
    """Set a column so that its values end in one place, with their stars hanging beyond."""
    lengths = [len(cell.value.rstrip("*")) for cell in cells]
    longest = max(lengths)
    values = [
        " " * (longest - length) + printable(cell.value)
        for length, cell in zip(lengths, cells, strict=True)
    ]
    width = max(map(len, values))
    texts = []
    for value, cell in zip(values, cells, strict=True):
        if stacked and cell.details:
            mark = f" ({cell.mark})" if cell.mark else ""
            details = printable(" ".join(cell.details))
            texts.append(f"{value}{mark}\n{details.rjust(width)}")
        else:
            texts.append(" ".join([value.ljust(width), *_annotations(cell)]).rstrip())
    return texts


def _grouped_table(grid: Grid, columns: list[list[str]]) -> str:
    """Set each group of columns by itself, and then set the groups side by side."""
    blocks = []
    for name, group in grid.groups:
        group_columns = [columns[column] for column in group]
        room = sum(map(_width, group_columns)) - _GAP
        heading, *texts = _side_by_side(group_columns)
        for number, row in enumerate(grid.body):
            if row[group[0]].spans:
                texts[number] = _spanning_text(row[group[0]], room)
        blocks.append([f"{printable(name)}\n{heading}", *texts])
    header, *texts = _side_by_side(blocks)
    rule = "-" * (sum(map(_width, blocks)) - _GAP)
    body = iter(texts)
    rows = [_wrapped([row]) if isinstance(row, str) else next(body) for row in grid.rows]
    return "\n".join([printable(grid.title), header, rule, *rows])


def _spanning_text(cell: Cell, room: int) -> str:
    """Set a cell that spans a group on one line, or on two if it is wider than `room`."""
    value = printable(cell.value)
    annotations = _annotations(cell)
    one_line = " ".join([value, *annotations])
    if len(one_line) <= room or not annotations:
        return one_line
    return f"{value}\n{' '.join(annotations)}"


def _side_by_side(columns: Sequence[list[str]]) -> list[str]:
    """Join columns into one text for each row. Any of the texts may have several lines."""
    widths = [_width(column) for column in columns]
    rows = []
    for texts in zip(*columns, strict=True):
        lines = zip_longest(*(text.split("\n") for text in texts), fillvalue="")
        rows.append("\n".join("".join(map(str.ljust, line, widths)).rstrip() for line in lines))
    return rows


# Grids without groups


def _plain_tables(grid: Grid, *, spill: bool) -> list[str]:
    """Set a grid without groups, as several tables if its columns do not fit side by side.

    With `spill`, a detail that is too wide for its column goes whole on a line under its row.
    """
    indent = _row_indent(grid)
    label_columns = []
    for column in range(grid.labels):
        labels = [_label(row[column], indent, _LABEL_WIDTH) for row in grid.body]
        label_columns.append(_with_headings(grid, column, labels))
    room = WIDTH + _GAP - sum(map(_width, label_columns))
    value_columns = range(grid.labels, len(grid.header))
    column_room = room // _columns_a_table(len(value_columns)) - _GAP

    # Each table has the texts of some value columns, by the column's position in the grid.
    tables: list[dict[int, list[str]]] = [{}]
    # The spilled lines are by row, where the header is row 0, and by column.
    spilled: dict[tuple[int, int], list[str]] = {}
    for column in value_columns:
        cells = []
        for number, row in enumerate(grid.rows, 1):
            if isinstance(row, str):
                continue
            cell = row[column]
            too_wide = [detail for detail in cell.details if spill and len(detail) > column_room]
            spilled[number, column] = [
                f"{indent}    {grid.header[column]}: {detail}" for detail in too_wide
            ]
            fitting = [detail for detail in cell.details if detail not in too_wide]
            cells.append(cell._replace(details=fitting))
        texts = _with_headings(grid, column, _aligned_values(cells, column_room))
        if tables[-1] and sum(map(_width, [*tables[-1].values(), texts])) > room:
            tables.append({})
        tables[-1][column] = texts
    return [_plain_table(grid, label_columns, columns, spilled) for columns in tables]


def _columns_a_table(n_columns: int) -> int:
    """Return how many value columns to aim for in a table: three, unless four saves a table."""
    if n_columns in (4, 7, 8):
        return 4
    return max(min(n_columns, 3), 1)


def _with_headings(grid: Grid, column: int, body_texts: list[str]) -> list[str]:
    """Complete a column with its heading, and with a text for each row that is a heading.

    The first column holds those rows' headings, and the grid's title if it has no heading itself.
    """
    is_first = column == 0
    heading = grid.header[column]
    if is_first and not heading:
        heading = grid.title
    texts = [printable(heading)]
    body = iter(body_texts)
    for row in grid.rows:
        if isinstance(row, str):
            texts.append(printable(row) if is_first else "")
        else:
            texts.append(next(body))
    return texts


def _plain_table(
    grid: Grid,
    label_columns: list[list[str]],
    value_columns: dict[int, list[str]],
    spilled: dict[tuple[int, int], list[str]],
) -> str:
    """Set one table, with a rule under its header and any spilled details under their rows."""
    value_alignment = "left" if grid.detailed else "right"
    alignments = ["left"] * len(label_columns) + [value_alignment] * len(value_columns)
    rows = list(zip(*label_columns, *value_columns.values(), strict=True))
    table = tabulate(
        rows, tablefmt="plain", colalign=alignments, disable_numparse=True, preserve_whitespace=True
    )
    lines = [line.rstrip() for line in table.split("\n")]
    rule = "-" * max(map(len, lines))
    row_ends = list(accumulate(map(_n_lines, rows)))
    # Inserting from the bottom up leaves the earlier rows' ends where they were.
    for number in reversed(range(len(rows))):
        details = [line for column in value_columns for line in spilled.get((number, column), ())]
        end = row_ends[number]
        lines[end:end] = _wrapped(details).splitlines()
    lines.insert(1, rule)
    if grid.title and grid.header[0]:  # Otherwise any title heads the first column.
        lines.insert(0, printable(grid.title))
    return "\n".join(lines)


def _n_lines(row: tuple[str, ...]) -> int:
    return 1 + max(text.count("\n") for text in row)


def _aligned_values(cells: list[Cell], room: int) -> list[str]:
    """Set a column so that its values end in one place.

    Details follow their value, or go on the next line if the cell would be wider than `room`.
    """
    lengths = [len(cell.value) for cell in cells]
    if any(cell.details for cell in cells):
        # One very long value would push all the others out of line with their details.
        lengths = [length for length in lengths if length < _LONG_VALUE]
    width = max(lengths, default=0)
    texts = []
    for cell in cells:
        lines = [printable(cell.value).rjust(width)]
        for annotation in _annotations(cell):
            excess = len(lines[-1]) + 1 + len(annotation) - room
            if excess == 1 and ", " in annotation:  # An interval fits without its inner space.
                annotation = annotation.replace(", ", ",")
                excess = 0
            if excess <= 0:
                lines[-1] += f" {annotation}"
            else:
                indent = min(width + 1, max(room - len(annotation), 0))
                lines.append(" " * indent + annotation)
        texts.append("\n".join(lines))
    return texts
