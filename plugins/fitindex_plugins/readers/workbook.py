"""Excel and OpenDocument workbooks."""

import importlib
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

import fitindex as fi
from fitindex.reading import Columns, FileTable, check_choice, counted, listing, plain
from fitindex_plugins.readers.expansion import check_sheet, check_workbook
from fitindex_plugins.readers.finish import finished
from fitindex_plugins.readers.footer import TAIL, find_footer
from fitindex_plugins.readers.layout import (
    EVERY,
    PEEK,
    Decimal,
    Missing,
    Raw,
    ReadOptions,
    column_names,
    find_header,
    is_filled,
)
from fitindex_plugins.readers.merged import fill_down, open_document_ranges


@fi.file_reader(
    key="xlsx",
    label="Excel and OpenDocument",
    order=2,
    endings=[".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"],
    extra=["python_calamine", "files"],
)
def workbook(
    path: Path,
    *,
    columns: Columns = EVERY,
    missing: Missing = (),
    sheet: str | None = None,
    decimal: Decimal = None,
) -> FileTable:
    """The sheet that is named, or else the one visible sheet with a table."""
    reading = ReadOptions(columns, missing, decimal=decimal)
    return finished(_read(path, sheet, reading), reading)


def _read(path: Path, sheet: str | None, reading: ReadOptions) -> Raw:
    """Read the wanted columns of one sheet, between its header and any footer."""
    calamine = importlib.import_module("python_calamine")
    rows = _cells(calamine, path, sheet)
    header = find_header(rows[:PEEK])
    # A heading such as 2024 comes as a float.
    names = column_names(
        [
            int(cell) if isinstance(cell, float) and cell.is_integer() else cell
            for cell in rows[header]
        ]
    )
    body = rows[header + 1 :]
    tail_start = max(len(body) - TAIL, len(body) // 2)
    n_footer_rows, footer = find_footer(
        body[tail_start:], body[: min(tail_start, PEEK)], len(names)
    )
    body = [row for row in body[: len(body) - n_footer_rows] if any(map(is_filled, row))]
    raw = Raw([], names, untyped=True, decimal=reading.decimal, remarks=[footer])
    for position, name in enumerate(names):
        if not reading.wanted(name):
            continue
        cells = [None if row[position] == "" else row[position] for row in body]
        errors = [cell.value for cell in cells if isinstance(cell, calamine.CellError)]
        if errors:
            cells = [None if isinstance(cell, calamine.CellError) else cell for cell in cells]
            described = f"{listing(dict.fromkeys(errors))} in {counted(len(errors), 'row')}"
            raw.notes[name] = [f"the error {described} was read as missing"]
        raw.columns.append((name, pd.Series(cells)))
        if reading.wanted.is_identifier(name):
            raw.spellings[name] = [None if cell is None else str(plain(cell)) for cell in cells]
    return raw


def _open(calamine: ModuleType, path: Path) -> Any:
    """Open a workbook with calamine, or refuse one that is protected or damaged."""
    try:
        return calamine.CalamineWorkbook.from_path(path)
    except calamine.PasswordError as error:
        raise fi.InputError(
            "The workbook is protected by a password. Save a copy without one."
        ) from error
    except calamine.CalamineError as error:
        raise fi.InputError(
            f"The file is damaged, or is not a valid {path.suffix} workbook ({error}). Some "
            "programs give that ending to text or to another kind of workbook. If so, give the "
            "file its right one."
        ) from error


def _cells(calamine: ModuleType, path: Path, wanted: str | None) -> list[list[object]]:
    """Return the rows of the sheet that is named, or else of the one visible sheet with a table."""
    is_ods = path.suffix.lower() == ".ods"
    check_workbook(path, wanted)
    with _open(calamine, path) as book:
        if wanted is not None:
            check_choice("sheet", wanted, book.sheet_names)
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        sheets = {}
        for title in visible if wanted is None else [wanted]:
            sheet = book.get_sheet_by_name(title, load_merged_cells=not is_ods)
            sheets[title] = sheet
            check_sheet(title, sheet.height, sheet.width, path.stat().st_size)
        hidden = [title for title in book.sheet_names if title not in visible]
    tables = {title: sheet for title, sheet in sheets.items() if min(sheet.height, sheet.width) > 1}
    if len(tables) > 1:
        raise fi.InputError(
            f"The workbook has tables on the sheets {listing(tables)}. Name one, with sheet=."
        )
    if not tables and hidden and wanted is None:
        raise fi.InputError(
            f"No visible sheet has a table. The others are {listing(hidden)}. Name one, with "
            "sheet=."
        )
    sheet = next(iter((tables or sheets).values()))
    rows: list[list[object]] = sheet.to_python(preserve_errors=True)
    ranges = open_document_ranges(path, sheet.name) if is_ods else sheet.merged_cell_ranges
    fill_down(rows, sheet.start or (0, 0), ranges)
    return rows
