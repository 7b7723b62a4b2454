"""Lay out every index with its interval, its test and its whole note."""

import math
from collections.abc import Hashable

from fitindex.engine.info import IndexInfo
from fitindex.results.document import Cell, Document, Grid
from fitindex.results.matrix_rows import ABSENT, places_for, value_text
from fitindex.results.numbers import beside, interval, number, telling_apart
from fitindex.results.parts import Matrix

TITLE = "All indices, with intervals and tests"


def add_full_matrix(document: Document, matrix: Matrix, overall: Matrix | None) -> None:
    """Add a grid with a row for each index, under headings for the subgroups or kinds of index."""
    overview = matrix.overview
    grid = Grid(TITLE, ["", *document._short_names.values()])
    infos = matrix.defined()
    if overview.by is None:
        for group in dict.fromkeys(info.group for info in infos):
            grid.rows.append(overview.titles.get(group, group.replace("_", " ").capitalize()))
            in_group = [info for info in infos if info.group == group]
            grid.rows += [_row(document, matrix, None, info) for info in in_group]
    else:
        if overall is not None:
            grid.rows.append("All rows")
            grid.rows += [_row(document, overall, None, info) for info in overall.defined()]
        for subgroup in overview.groups:
            grid.rows.append(document._style.subgroup(subgroup))
            grid.rows += [_row(document, matrix, subgroup, info) for info in infos]
    grid._legend += _legend(matrix, infos, grid)
    document.grids.append(grid)


def _legend(matrix: Matrix, infos: list[IndexInfo], grid: Grid) -> list[str]:
    overview = matrix.overview
    legend = []
    if matrix.apparent is not None:
        legend.append("Beside each corrected value: (apparent value - optimism).")
    if any(not math.isnan(result.corrected) for result in matrix.cells.values()):
        legend.append("A corrected value is the value less its optimism.")
    if overview.level and any(cell.interval in cell.details for row in grid.body for cell in row):
        legend.append(f"Brackets hold {100 * overview.level:g}% confidence intervals.")
    if overview.cutoff_text and any(info.at_cutoff for info in infos):
        legend.append(overview.cutoff_text)
    return legend


def _row(document: Document, matrix: Matrix, group: Hashable, info: IndexInfo) -> list[Cell]:
    """Return an index's label, and then each model's cell."""
    models = matrix.overview.models
    results = [matrix.cells.get((group, info.key, model), ABSENT) for model in models]
    places = places_for(document._style, info, results)
    if info.kind == "estimate":
        places = telling_apart([(result.lower, result.upper) for result in results], places)
    # A note that all the models share is marked once, on the index's label.
    shared_note = results[0].note if len({result.note for result in results}) == 1 else ""
    row = [Cell(document._style.typeset(info.label), mark=document._mark(shared_note))]
    for model, result in zip(models, results, strict=True):
        details = beside(result, places)
        document._add_caveats(model, result.note)
        apparent = (matrix.apparent or {}).get((group, info.key, model), math.nan)
        optimism = apparent - result.value
        if math.isfinite(optimism):
            sign = "+" if round(optimism, places) < 0 else "-"
            details.append(f"({number(apparent, places)} {sign} {number(abs(optimism), places)})")
        limits = interval(result.lower, result.upper, places)
        mark = "" if shared_note else document._mark(result.note)
        row.append(Cell(value_text(result, places), details, mark=mark, interval=limits))
    return row
