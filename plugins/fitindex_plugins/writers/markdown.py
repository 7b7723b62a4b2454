"""Markdown. Every piece of text is escaped, so a name can never become markup."""

import re

from tabulate import tabulate

import fitindex as fi
from fitindex.writing import Cell, Document, Grid, footnoted, printable


def _markdown(text: str) -> str:
    """Escape whatever Markdown would read as markup, as HTML or as a link."""
    text = printable(text).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"([\\`*_\[\]|~$]|^[#>+=]|^-(?=[ -])|(?<=\w):(?=//))", r"\\\1", text)


def alignments(grid: Grid) -> list[str]:
    """Align each column: labels to the left, and values to the right unless some have details."""
    detailed = grid.detailed
    return [
        "left" if detailed or column < grid.labels else "right"
        for column in range(len(grid.header))
    ]


@fi.report_writer(label="Markdown", order=2, endings=[".md"], manuscript=True)
def markdown(document: Document) -> str:
    """Pipe tables, for a manuscript."""
    parts = [_markdown(document.summary), _lines(document.head())]
    parts += [_section(document, grid) for grid in document.main_grids]
    parts += [_lines(document.remarks()), _lines(document.checks)]
    parts += [_section(document, grid) for grid in document.other_grids]
    if document.methods:
        parts += ["### Methods", *map(_markdown, document.methods)]
    return "\n\n".join(part for part in parts if part)


def _section(document: Document, grid: Grid) -> str:
    """Set a grid under its title and above its notes."""
    title = f"### {_markdown(grid.title)}" if grid.title else ""
    notes = _lines(footnoted(document.notes_under(grid)))
    return "\n\n".join(filter(None, [title, _table(grid), notes]))


def _lines(lines: list[str]) -> str:
    return "  \n".join(map(_markdown, lines))


def _table(grid: Grid) -> str:
    """Set a grid as a pipe table, in which a heading is a bold row."""
    blanks = [""] * (len(grid.header) - 1)
    rows = []
    for row in grid.rows:
        if isinstance(row, str):
            rows.append([f"**{_markdown(row).strip()}**", *blanks])
        else:
            rows.append([_cell(cell) for cell in row])
    header = [_markdown(name) for name in grid.header]
    aligned = alignments(grid) if rows else None
    return tabulate(rows, header, "pipe", colalign=aligned, disable_numparse=True)


def _cell(cell: Cell) -> str:
    text = _markdown(cell.text())
    if cell.indented:
        return f"&emsp;{text}"
    return f"**{text}**" if cell.flush or cell.best else text
