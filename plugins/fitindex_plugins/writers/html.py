"""HTML: a fragment for a notebook, and one self-contained page. It loads and runs nothing."""

import base64
import html
import io
from collections.abc import Iterable
from dataclasses import replace

import fitindex as fi
from fitindex.writing import Cell, Document, Figure, Grid, footnoted, printable

_MOST_ROWS_IN_FULL = 80
"""A longer table scrolls in a box. The matrix may be three times as long."""
_MOST_MODELS_LISTED = 8
_CHARACTERS_A_LINE = 140
"""A wider table is set as several, so that no column is cut off on a screen of 1,280 pixels."""
_WIDEST_HEADING_LINE = 12
_EMS_A_CHARACTER = 0.65

_LEFT = 'style="text-align: left"'
"""Jupyter's rule that aligns cells to the right outranks one in our style sheet."""
_CENTRE = 'style="text-align: center"'

_STYLE = """
.fitindex table { border-collapse: collapse; margin: .6em 0 1.2em; }
.fitindex td { font-variant-numeric: tabular-nums; }
.fitindex th, .fitindex td { padding: .12em .5em; text-align: right; white-space: nowrap; }
.fitindex thead th { border-top: 2px solid; border-bottom: 1px solid; }
.fitindex thead th { white-space: normal; vertical-align: bottom; }
.fitindex .above th { border-bottom: 0; }
.fitindex .above .group { text-decoration: underline; text-underline-offset: .3em; }
.fitindex .above + tr th { border-top: 0; }
.fitindex .grouped td:first-child { white-space: normal; }
.fitindex .grouped thead th { white-space: nowrap; }
.fitindex td { vertical-align: baseline; }
.fitindex small { display: block; opacity: .72; }
.fitindex tbody { border-bottom: 2px solid; }
.fitindex td.left { padding-left: 1.3em; }
.fitindex .flush { font-weight: bold; }
.fitindex .section { padding-top: .55em; }
.fitindex .detail { padding: .12em 1.2em .12em 0; opacity: .72; font-size: .92em; }
.fitindex .scroll { overflow-x: auto; }
.fitindex p { margin: .25em 0; }
.fitindex .verdict { font-size: 1.1em; border-left: 4px solid #0072B2; padding: .2em .8em; }
.fitindex .verdict { margin: .6em 0 1em; }
.fitindex .notes { font-size: .88em; margin-bottom: 1em; }
.fitindex td.left.indented { padding-left: 2.6em; }
.fitindex .block td { padding-top: .6em; }
.fitindex ul { margin: .25em 0; }
.fitindex tr > .name { position: sticky; left: 0; background: var(--jp-layout-color0, Canvas); }
.fitindex .two-names tr > :first-child { min-width: var(--first); }
.fitindex .two-names tr > :nth-child(2) { position: sticky; left: calc(var(--first) + 1.8em); }
.fitindex .two-names tr > :nth-child(2) { background: var(--jp-layout-color0, Canvas); }
.fitindex tr > .name, .fitindex .two-names tr > :nth-child(2) { z-index: 1; }
.fitindex .section > span { position: sticky; left: .5em; }
"""
_PAGE_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; }
body { max-width: 78em; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.6em; } h2 { font-size: 1.15em; margin: 1.4em 0 .2em; }
.plots { display: grid; gap: 1.5em; }
.plots { grid-template-columns: repeat(auto-fill, minmax(min(26em, 100%), 1fr)); }
.plots figure { margin: 0; break-inside: avoid; }
.plots img { width: 100%; }
figcaption { font-size: .88em; opacity: .8; }
nav { margin: 1em 0; } nav a { color: #0072B2; margin-right: 1em; white-space: nowrap; }
@media screen {
  .long { max-height: min(80vh, 44em); margin-bottom: .6em; }
  .long { border: 1px solid #ddd; }
  .long thead th { position: sticky; top: 0; z-index: 2; background: #f3f5f7; }
  .long thead th.name { z-index: 3; background: #f3f5f7; }
  .long.two-names thead tr > th:nth-child(2) { z-index: 3; background: #f3f5f7; }
}
.plots .wide { grid-column: 1 / -1; }
footer { margin: 2em 0; opacity: .72; font-size: .88em; }
"""


def _escape(text: str) -> str:
    # A notebook would typeset the text between two dollar signs, unless they are in separate spans.
    return html.escape(printable(text)).replace("$", "<span>$</span>")


@fi.report_writer(label="HTML for a notebook", order=5, symbols=True)
def notebook(document: Document) -> str:
    """The printed report as a piece of HTML, which Jupyter shows."""
    parts = [_verdict(document), _lines(document.head())]

    def section(grid: Grid) -> str:
        heading = f"<h2>{_escape(grid.title)}</h2>" if grid.title else ""
        return heading + _with_notes(document, grid)

    more = [document.more] if document.more else []
    parts += map(section, document.main_grids)
    parts += [_lines(document.remarks()), _checks(document.checks), _notes(more)]
    parts += map(section, document.other_grids)
    return "\n".join([f'<div class="fitindex"><style>{_STYLE}</style>', *parts, "</div>"])


@fi.report_writer(
    key="html",
    label="HTML",
    order=4,
    endings=[".html", ".htm"],
    holds="everything",
    figures=True,
    roomy=True,
    symbols=True,
)
def page(document: Document) -> str:
    """The answer and the matrix, then the checks, the figures and the other tables."""
    sections = _sections(document)
    links = []
    bodies = []
    for number, (title, body) in enumerate(sections):
        links.append(f'<a href="#part-{number}">{_escape(title)}</a>')
        bodies.append(f'<h2 id="part-{number}">{_escape(title)}</h2>\n{body}')
    navigation = f"<nav>{' '.join(links[1:])}</nav>" if len(sections) > 3 else ""
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>Model comparison</title>\n<style>{_PAGE_STYLE}{_STYLE}</style>\n</head>",
            '<body class="fitindex">\n<h1>Model comparison</h1>',
            _verdict(document),
            _lines(document.about),
            *bodies[:1],
            _models(document),
            navigation,
            *bodies[1:],
            f"<footer>Computed with {_escape(document.versions())}.</footer>\n</body>\n</html>",
        ]
    )


def _models(document: Document) -> str:
    models = _notes(document.models)
    if len(document.models) > _MOST_MODELS_LISTED:
        return f"<details><summary>The models</summary>\n{models}\n</details>"
    return models


def _sections(document: Document) -> list[tuple[str, str]]:
    """Return the title and the HTML of each section of the page, in order."""

    def tables(grids: list[Grid]) -> list[tuple[str, str]]:
        return [(grid.title or "Indices of fit", _with_notes(document, grid)) for grid in grids]

    sections = tables(document.main_grids)
    if document.checks:
        sections.append(("Checks", _checks(document.checks)))
    if remarks := document.remarks():
        sections.append(("Notes", _lines(remarks)))
    if document.figures:
        figures = "\n".join(map(_figure, document.figures))
        sections.append(("Plots", f'<div class="plots">\n{figures}\n</div>'))
    sections += tables(document.other_grids)
    if document.methods:
        paragraph, *references = document.methods
        sections.append(("Methods", _lines([paragraph]) + _notes(references)))
    return sections


def _with_notes(document: Document, grid: Grid) -> str:
    return _tables(grid) + _notes(footnoted(document.notes_under(grid)))


def _figure(figure: Figure) -> str:
    """Embed a plot as SVG. The date is left out of its metadata."""
    svg = io.BytesIO()
    figure.figure.savefig(svg, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    wide = ' class="wide"' if figure.figure.get_figwidth() > 7 else ""
    image = f'<img alt="{html.escape(figure.title)}" src="{source}">'
    return f"<figure{wide}>{image}<figcaption>{_escape(figure.caption)}</figcaption></figure>"


def _verdict(document: Document) -> str:
    return f'<p class="verdict">{_escape(document.summary)}</p>' if document.summary else ""


def _lines(lines: list[str]) -> str:
    return "\n".join(f"<p>{_escape(line)}</p>" for line in lines)


def _notes(lines: list[str]) -> str:
    return f'<div class="notes">\n{_lines(lines)}\n</div>' if lines else ""


def _checks(lines: list[str]) -> str:
    """Set the lines on the checks, of which those between the first and the last are findings."""
    items = "".join(f"<li>{_escape(line)}</li>" for line in lines[1:-1])
    return _lines(lines[:1]) + (f"<ul>{items}</ul>" if items else "") + _lines(lines[1:][-1:])


def _tables(grid: Grid) -> str:
    """Set a grid as one table: with details beside or under their values. Or else as several."""
    if sum(_column_widths(grid)) > _CHARACTERS_A_LINE and grid.detailed:
        grid = replace(grid, stacked=True)
    return "\n".join(map(_table, grid.split(_column_widths(grid), _CHARACTERS_A_LINE)))


def _column_widths(grid: Grid) -> list[int]:
    """Estimate each column's width in characters, with its padding. A heading may wrap."""
    widths = []
    for column, name in enumerate(grid.names):
        texts = name.split() if len(name) > _WIDEST_HEADING_LINE else [name]
        for row in grid.body:
            cell = row[column]
            if not cell.spans:
                texts += [cell.value, *cell.details] if grid.stacked else [cell.text()]
        widths.append(2 + max(map(len, texts), default=0))
    return widths


def _table(grid: Grid) -> str:
    """Set a grid as an HTML table, in a box that scrolls on a narrow screen."""
    # A column with details is split in two, so that the values line up and the details do too.
    is_split = [
        not grid.stacked and any(row[column].details and not row[column].spans for row in grid.body)
        for column in range(len(grid.header))
    ]
    header = "".join(
        _column_heading(grid, column, name, is_split[column])
        for column, name in enumerate(grid.names)
    )
    rows = _body_rows(grid, is_split)
    classes = "scroll"
    if len(rows) > _MOST_ROWS_IN_FULL * (3 if grid.is_matrix else 1):
        classes += " long"
    group_headings = ""
    if grid.tiers:
        classes += " grouped"
        group_headings = _group_headings(grid, is_split)
    style = ""
    if grid.is_matrix and grid.labels == 2:
        # A subgroup and a model name the row. To stay in view, the second needs the first's width.
        classes += " two-names"
        longest = max(map(len, [grid.names[0], *(row[0].text() for row in grid.body)]))
        style = f' style="--first: {_EMS_A_CHARACTER * longest:.1f}em"'
    head = (
        f'<div class="{classes}"{style}><table>\n<thead>{group_headings}<tr>{header}</tr></thead>'
    )
    return "\n".join([head, "<tbody>", *rows, "</tbody></table></div>"])


def _colspan(columns: Iterable[int], is_split: list[bool]) -> int:
    """Count the HTML columns that some of a grid's columns take."""
    return sum(2 if is_split[column] else 1 for column in columns)


def _column_heading(grid: Grid, column: int, name: str, is_split: bool) -> str:
    if column < grid.labels:
        css_class = "name" if column == 0 else ""
        return f'<th class="{css_class}" {_LEFT}>{_escape(name)}</th>'
    if not is_split:
        return f"<th>{_escape(name)}</th>"
    if grid.tiers:
        return f'<th {_CENTRE} colspan="2">{_escape(name)}</th>'
    # The heading is over the values alone, where it stays under any notebook's own styles.
    return f"<th>{_escape(name)}</th><th></th>"


def _group_headings(grid: Grid, is_split: list[bool]) -> str:
    """Return the row of headings over groups of columns."""
    cells = ""
    for name, columns in grid.groups:
        css_class = "group" if name else ""
        span = _colspan(columns, is_split)
        cells += f'<th class="{css_class}" {_CENTRE} colspan="{span}">{_escape(name)}</th>'
    return f'<tr class="above">{cells}</tr>'


def _body_rows(grid: Grid, is_split: list[bool]) -> list[str]:
    groups = grid.groups
    rows: list[str] = []
    for row in grid.rows:
        if isinstance(row, str):
            span = _colspan(range(len(is_split)), is_split)
            heading = f"<span>{_escape(row)}</span>"  # It stays in view when the table scrolls.
            rows.append(f'<tr><th class="section" {_LEFT} colspan="{span}">{heading}</th></tr>')
            continue
        cells = []
        for _, columns in groups:
            if row[columns[0]].spans:
                cells.append(_spanning_cell(row[columns[0]], _colspan(columns, is_split)))
            else:
                for column in columns:
                    cells.append(_cell(row[column], column, grid.labels, is_split[column]))
        opening = '<tr class="block">' if row[0].starts_block and rows else "<tr>"
        rows.append(f"{opening}{''.join(cells)}</tr>")
    return rows


def _footnote_mark(cell: Cell) -> str:
    return f" <sup>({cell.mark})</sup>" if cell.mark else ""


def _spanning_cell(cell: Cell, span: int) -> str:
    text = _escape(cell._replace(mark="").text())
    return f'<td {_CENTRE} colspan="{span}">{text}{_footnote_mark(cell)}</td>'


def _cell(cell: Cell, column: int, n_labels: int, is_split: bool) -> str:
    """Set a cell, with its details in a second cell if the column is split, or else underneath."""
    mark = _footnote_mark(cell)
    value = _escape(cell.value)
    if cell.best:
        value = f"<b>{value}</b>"
    if column < n_labels:
        css_class = "flush" if cell.flush else "left"
        if cell.indented:
            css_class += " indented"
        if column == 0:
            css_class += " name"
        return f'<td class="{css_class}" {_LEFT}>{value}{mark}</td>'
    details = _escape(" ".join(cell.details))
    if is_split:
        return f'<td>{value}</td><td class="detail" {_LEFT}>{details}{mark}</td>'
    underneath = "".join(f"<small>{_escape(detail)}</small>" for detail in cell.details)
    return f"<td>{value}{mark}{underneath}</td>"
