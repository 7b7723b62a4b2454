"""Lay out the tables that follow the matrix."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from fitindex.engine.info import IndexInfo, TableInfo
from fitindex.engine.result import Result
from fitindex.errors import describe
from fitindex.notes import Note, codes_of
from fitindex.results.checks import Check
from fitindex.results.document import Cell, Document, Grid
from fitindex.results.numbers import Style, beside, telling_apart
from fitindex.results.parts import Matrix, PairResult, Remark, TableResult

_WIDEST_DETAILS = 30
Rows = Sequence[Mapping[Any, Any]]
"""Printed rows: text by heading, or a tuple of a value and what goes beside it.

"section" is a heading above the row, and "note" its footnote, or its cells' by heading. A heading
(group, name) is in a group of columns, and a cell under (group, "") spans them.
"""


_Heading: TypeAlias = str | tuple[str, str]
"""A column's name, or the name of its group of columns and then its own."""


class _PrintedColumn(NamedTuple):
    """The keys under which a column's cells are found in the printed rows."""

    heading: _Heading
    spanning_heading: _Heading | None
    """For the first column of a group, the key of any cell that spans the group."""


def _add_grid(document: Document, title: str, rows: Rows) -> Grid:
    """Add rows to a document as a grid, without the columns that are empty."""
    columns = _columns(rows)
    tiers = [heading if isinstance(heading, tuple) else ("", heading) for heading, _ in columns]
    header = [f"{group}: {name}" if group and name else group or name for group, name in tiers]
    grid = Grid(document._style.typeset(title), header)
    grid.tiers = tiers if any(group for group, _ in tiers) else []
    has_sections = any(row.get("section") for row in rows)
    section = ""
    for row in rows:
        if row.get("section", "") != section:
            section = row.get("section", "")
            if section:
                grid.rows.append(section)
        cells = _row_cells(document, row, columns)
        cells[0] = cells[0]._replace(flush=has_sections and not section)
        grid.rows.append(cells)
    # Two groups of columns with details leave no room for those beside their values.
    groups_with_details = {
        group
        for cells in grid.body
        for (group, _), cell in zip(tiers, cells, strict=True)
        if group and cell.details and not cell.spans
    }
    grid.stacked = len(groups_with_details) > 1
    if rows:
        document.grids.append(grid)
    return grid


def _row_cells(
    document: Document, row: Mapping[Any, Any], columns: Sequence[_PrintedColumn]
) -> list[Cell]:
    """Return the cells of one printed row, and add their footnotes to the document."""
    notes = row.get("note", "")
    if not isinstance(notes, Mapping):  # A note on the whole row is marked on its first cell.
        notes = {columns[0].heading: notes}
    cells = []
    for heading, spanning_heading in columns:
        spans = bool(spanning_heading and row.get(spanning_heading))
        key = spanning_heading if spans else heading
        mark = document._mark(notes.get(key, ""))
        cells.append(_cell(row.get(key, ""))._replace(mark=mark, spans=spans))
    return cells


def _columns(rows: Rows) -> list[_PrintedColumn]:
    """Return the first column and the others that are not empty, with each group's together."""
    headings = dict.fromkeys(key for row in rows for key in row if key not in ("section", "note"))
    # A group goes by the heading (group, ""), and a column in no group by its own heading.
    groups: dict[_Heading, list[_Heading]] = {}
    for position, heading in enumerate(headings):
        group_heading = (heading[0], "") if isinstance(heading, tuple) else heading
        members = groups.setdefault(group_heading, [])
        cells = (_cell(row.get(heading) or "") for row in rows)
        if position == 0 or any(cell.value or cell.details for cell in cells):
            members.append(heading)
    columns = []
    for group_heading, members in groups.items():
        # Spanning cells need a column of their own only if their group has no other.
        printed = [heading for heading in members if heading != group_heading] or members
        for position, heading in enumerate(printed):
            starts_group = isinstance(group_heading, tuple) and position == 0
            columns.append(_PrintedColumn(heading, group_heading if starts_group else None))
    return columns


def _cell(content: object) -> Cell:
    """Return a cell for a text, or for a tuple of a value and the details that go beside it."""
    pieces = content if isinstance(content, tuple) and content else [content]
    value, *details = map(str, pieces)
    return Cell(value, [detail for detail in details if detail])


def add_pairs(document: Document, pairs: Sequence[PairResult]) -> None:
    """Add the table of pairs, with a section for each pair of models and a row for each test."""
    style = document._style
    is_only_pair = len({(pair.model, pair.reference) for pair in pairs}) == 1
    sections: dict[str, list[dict[str, str]]] = {}
    for pair in pairs:
        result = pair.result
        if result.status == "undefined":
            continue
        places = style.places([result.value, result.std_error], pair.info.kind)
        places = telling_apart([(result.lower, result.upper)], places)
        heading = f"{style.model(pair.model)} against {style.model(pair.reference)}"
        if document._overview.by is not None:
            heading += f", {style.subgroup(pair.group)}"
        row = {
            "": style.typeset(pair.info.label),
            "Value": style.number(result.value, places) or "error",
            "Corrected": style.number(result.corrected, places),
            style.interval_heading: style.interval(result.lower, result.upper, places),
            "df": "" if result.statistic else style.df(result.df),
            "Test": result.statistic,
            "p": style.p_value(result.p_value),
            "Holm p": "" if is_only_pair else style.p_value(pair.p_holm),
            "section": heading,
            "note": result.note,
        }
        sections.setdefault(heading, []).append(row)
    _add_grid(document, "Between models", [row for rows in sections.values() for row in rows])


def add_checks(document: Document, checks: Sequence[Check]) -> None:
    """Add a table with a row for each check, and each model's outcome with its reason."""
    by_key: dict[str, list[Check]] = {}
    for check in checks:
        by_key.setdefault(check.key, []).append(check)
    grid = Grid("Every check", ["", *document._short_names.values()])
    for of_models in by_key.values():
        outcomes = [Cell(check.status, mark=document._mark(check.why)) for check in of_models]
        grid.rows.append([Cell(of_models[0].label), *outcomes])
    document.grids.append(grid)


def add_table(document: Document, table: TableResult, *, named: bool) -> None:
    """Add a plugin's table. Why a model has no rows is printed only if the table was `named`."""
    info = table.info
    frame = table.frame
    document._remarks += table.errors
    models_shown = set(frame.get("model", ()))

    def is_printed(note: Remark) -> bool:
        if named or "not_supported" in codes_of(note.text):
            return True
        return bool(models_shown) and (note.model is None or note.model in models_shown)

    # The notes of the ranking table are the verdict, which is printed elsewhere.
    notes = [] if info.verdict else [note for note in table.notes if is_printed(note)]
    if not len(frame):
        document._remarks += [
            Remark(model, Note.of(f"{info.label}:", text)) for model, text in notes
        ]
        return
    if "model" in frame and "note" in frame:
        for model, note in zip(frame["model"], frame["note"], strict=True):
            if isinstance(note, Note):
                document._add_caveats(model, note)
    display = info.display or plain_rows
    try:
        grid = _add_grid(document, info.label, display(frame.copy(), document._style))
    except Exception as error:
        _note_failed_display(document, info.key, error)
        grid = _add_grid(document, info.label, plain_rows(frame, document._style))
    grid._notes += notes


def _note_failed_display(document: Document, key: str, error: Exception) -> None:
    """Add a remark that a plugin's display function raised an error."""
    failure = f"The display of {key!r} failed: {describe(error)}"
    document._remarks.append(Remark(None, Note("plugin_failed", failure)))


def plain_rows(frame: pd.DataFrame, style: Style) -> Rows:
    """Display a table as it is, with a section for each model and subgroup."""
    if list(frame.columns[:2]) == ["group", "model"]:
        section_columns = ["group", "model"]
    else:
        section_columns = ["model"] if "model" in frame else []
    texts_by_heading = {
        name if name == "note" else _heading(name): _texts(name, column, style)
        for name, column in frame.rename(columns=str).items()
        if isinstance(name, str) and name not in section_columns
    }
    sections = map(style.section, frame[section_columns].to_dict("index").values())
    return _rows_under(sections, texts_by_heading)


def _rows_under(sections: Iterable[str], texts_by_heading: Mapping[str, list[str]]) -> Rows:
    """Turn columns of text into printed rows, given the section heading of each row."""
    return [
        {"section": section, **dict(zip(texts_by_heading, texts, strict=True))}
        for section, *texts in zip(sections, *texts_by_heading.values(), strict=True)
    ]


def _heading(name: str) -> str:
    """Turn a column's name, such as "std_error", into its heading."""
    return "p" if name == "p_value" else name[:1].upper() + name[1:].replace("_", " ")


def _texts(name: str, column: pd.Series, style: Style) -> list[str]:
    """Format a column: as text, as p-values, or as numbers that all have the same decimals."""
    if column.dtype.kind not in "fiu":
        texts = []
        for value, is_missing in zip(column, column.isna(), strict=True):
            if is_missing:
                texts.append("")
            else:  # `str` would turn a note into plain text, whose advice could not be left out.
                texts.append(value if isinstance(value, Note) else str(value))
        return list(map(style.term, texts)) if name == "term" else texts
    values = column.to_numpy(float, na_value=math.nan).tolist()
    if name == "p_value" or name.endswith("_p"):
        return [style.p_value(value) for value in values]
    finite = [value for value in values if math.isfinite(value)]
    if all(map(float.is_integer, finite)):
        places = 0
    elif max(map(abs, finite)) >= 10 and style.digits is None:
        places = 1
    else:
        places = style.places(finite)
    return [style.number(value, places) for value in values]


def add_details(
    document: Document, matrix: Matrix, indices: Callable[[str], IndexInfo], parts: Sequence[str]
) -> None:
    """Add the tables behind indices, but not the too wide or those among the other `parts`."""
    # An index's tables are printed as one if they have the same columns.
    alike: dict[tuple[str, tuple[Hashable, ...]], list[tuple[str, pd.DataFrame]]] = {}
    style = document._style
    for info, group, model, table in matrix.details():
        if len(table.columns) <= _WIDEST_DETAILS:
            section = style.section({"model": model, "group": group})
            alike.setdefault((info.key, tuple(table.columns)), []).append((section, table))
    for (key, _), tables in alike.items():
        info = indices(key)
        if info.details_in not in parts:
            _add_grid(document, f"{info.label}: table", _detail_rows(document, info, tables))


def _detail_rows(
    document: Document, info: IndexInfo, tables: Sequence[tuple[str, pd.DataFrame]]
) -> Rows:
    """Display the tables of all the models as one, each under its section heading."""
    style = document._style
    if info.display:
        try:
            return [
                {**row, "section": section}
                for section, table in tables
                for row in info.display(table, style)
            ]
        except Exception as error:
            _note_failed_display(document, info.key, error)
    # They are stacked first, so that a column has the same decimals for every model.
    stacked = pd.concat([table for _, table in tables])
    texts_by_heading = {
        _heading(str(name)): _texts(str(name), column, style) for name, column in stacked.items()
    }
    sections = [section for section, table in tables for _ in range(len(table))]
    return _rows_under(sections, texts_by_heading)


def step_rows(steps: pd.DataFrame, style: Style) -> Rows:
    """Display a search's steps, with the chi-square of each step, of its block and of the model."""
    rows = []
    for step in steps.to_dict("records"):
        terms = style.term(step["term"])
        if terms == step["term"]:  # It may be a sum of terms, if a block enters at once.
            terms = style._labels.formula(terms)
        row: dict[str, str | tuple[str, ...]] = {
            "section": f"Block {step['block']}",
            "": f"step {step['step']}: {step['action']} {terms}",
        }
        for span in ("step", "block", "model"):
            value, df, p = (step[f"{span}_{part}"] for part in ("chi2", "df", "p"))
            test = Result(value, df=df, p_value=p, statistic=step.get(f"{span}_statistic", ""))
            texts = (style.number(value, 3), *beside(test, 3))
            row[style.typeset(f"{span.title()} chi2")] = "-" if math.isnan(value) else texts
        rows.append(row)
    return rows


STEPS = TableInfo(key="steps", label="Steps", display=step_rows)
