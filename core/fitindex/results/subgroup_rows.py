"""Lay out subgroups that are too many to stand side by side, with a row for each."""

from collections.abc import Hashable, Sequence

from fitindex.notes import Note
from fitindex.results import matrix_rows
from fitindex.results.document import Cell, Document, Grid
from fitindex.results.matrix_rows import Row
from fitindex.results.parts import Remark
from fitindex.results.selection import PrintedMatrix

_MOST_ROWS = 40
"""An abridged report has at most this many rows of subgroups."""
_FEWEST_MODELS = 2


def add_subgroup_rows(
    document: Document, printed: PrintedMatrix, models: Sequence[str], *, abridged: bool
) -> None:
    """Add a grid with a row for each subgroup and model, and a column for each headline index."""
    style = document._style
    overview = printed.scored.overview
    by = str(overview.by)
    groups = list(overview.groups)
    if abridged:
        models = models[: max(_MOST_ROWS // len(groups), _FEWEST_MODELS)]
        groups = groups[: _MOST_ROWS // len(models)]
    cells = [(group, model) for group in groups for model in models]
    columns = _columns(document, printed, cells)

    names_models = len(overview.models) > 1
    label_headings = [style.term(by), "Model"] if names_models else [style.term(by)]
    header = [*label_headings, *(column.label for column in columns)]
    grid = Grid(f"By {style.term(by)}", header, labels=len(label_headings), is_matrix=True)
    for position, (group, model) in enumerate(cells):
        row = [Cell(style.level_of(by, group))]
        if names_models:
            row.append(Cell(style.model(model)))
        for column in columns:
            note = column.notes[position] if column.notes else ""
            document._add_caveats(model, note)
            mark = document._footnote(document._finding(note))
            row.append(Cell(column.texts[position], mark=mark))
        grid.rows.append(row)

    if overview.cutoff_text and any(info.at_cutoff for info in printed.scored.printed()):
        grid._legend.append(overview.cutoff_text)
    omissions = []
    if len(models) < len(overview.models):
        omissions.append(f"{len(models)} of {len(overview.models):,} models")
    if len(groups) < len(overview.groups):
        omissions.append(f"the first {len(groups)} of {len(overview.groups):,} subgroups")
    if omissions:
        text = f"This table shows {', and '.join(omissions)}."
        note = Note("abridged", text, "See result.to_frame() for all of them.")
        grid._notes.append(Remark(None, note))
    document.grids.append(grid)


def _columns(
    document: Document, printed: PrintedMatrix, cells: Sequence[tuple[Hashable, str]]
) -> list[Row]:
    """Return the table's columns, which are what would be the rows of the matrix."""
    style = document._style
    matrix = printed.scored
    columns = []
    for info in matrix.printed():
        results = [
            matrix.cells.get((group, info.key, model), matrix_rows.ABSENT) for group, model in cells
        ]
        places = matrix_rows.places_for(style, info, results)
        values = matrix_rows.value_row(style, info, results, places)
        values = values._replace(label=style.typeset(info.label))
        if info.kind == "test":
            columns += matrix_rows.test_rows(values, results, [])
            continue
        columns.append(values)
        if info.kind == "count":
            columns += matrix_rows.count_rows(results)
        elif info.shown == "interval" or info._is_among(matrix.named):
            columns += matrix_rows.uncertainty_rows(style, results, places, narrow=True)
    return columns
