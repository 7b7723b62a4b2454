"""Excel: numbers at full precision, and text that stays text."""

import importlib
import io
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import Any, NamedTuple

import fitindex as fi
from fitindex.writing import Document, storable

_REPORT_COLUMN_WIDTH = 30
_TABLE_COLUMN_WIDTH = 16


class _SheetRow(NamedTuple):
    values: Sequence[object]
    bold: bool = False
    bold_columns: Sequence[int] = ()


@fi.report_writer(
    label="An Excel workbook",
    order=7,
    endings=[".xlsx"],
    binary=True,
    holds="everything",
    extra=["xlsxwriter", "files"],
)
def xlsx(document: Document) -> bytes:
    """The report as it is printed, then a sheet of numbers for each table."""
    buffer = io.BytesIO()
    with importlib.import_module("xlsxwriter").Workbook(buffer, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True})
        n_columns = max((len(grid.header) for grid in document.grids), default=1)
        widths = [_REPORT_COLUMN_WIDTH] * n_columns
        _add_sheet(book, "report", _report_rows(document), widths, bold)
        for name, frame in document.frames().items():
            rows = [_SheetRow(list(frame.columns), bold=True)]
            rows += [_SheetRow(list(record.values())) for record in frame.to_dict("records")]
            widths = [_TABLE_COLUMN_WIDTH] * len(frame.columns)
            _add_sheet(book, name, rows, widths, bold).freeze_panes(1, 0)
    return buffer.getvalue()


def _report_rows(document: Document) -> list[_SheetRow]:
    """Lay out the printed report as rows of text."""
    rows = [_SheetRow([document.summary], bold=True)]
    rows += [_SheetRow([line]) for line in document.head()]
    for grid in document.grids:
        rows.append(_SheetRow([]))
        rows.append(_SheetRow([grid.header[0] or grid.title, *grid.header[1:]], bold=True))
        for row in grid.rows:
            if isinstance(row, str):
                rows.append(_SheetRow([row], bold=True))
            else:
                texts = [("  " if cell.indented else "") + cell.text() for cell in row]
                best = [column for column, cell in enumerate(row) if cell.best]
                rows.append(_SheetRow(texts, bold_columns=best))
    closing_lines = ["", *document.notes(), *document.methods, document.versions()]
    return rows + [_SheetRow([line]) for line in closing_lines]


def _add_sheet(
    book: Any, name: str, rows: Sequence[_SheetRow], widths: Sequence[int], bold_format: object
) -> Any:
    """Add a worksheet with these rows to an XlsxWriter workbook, and return it."""
    sheet = book.add_worksheet(_sheet_name(name, book.sheetnames))
    for row_number, row in enumerate(rows):
        for column, value in enumerate(map(storable, row.values)):
            cell_format = bold_format if row.bold or column in row.bold_columns else None
            if value in (None, ""):
                continue
            # The general `write` would take text that begins with "=" for a formula.
            write = sheet.write_string if isinstance(value, str) else sheet.write_number
            error_code = write(row_number, column, value, cell_format)
            if error_code:
                raise fi.InputError(
                    f"The table {name!r} does not fit in Excel, which takes 1,048,576 "
                    "rows, 16,384 columns and 32,767 characters a cell. Use CSV."
                )
    for column, width in enumerate(widths):
        sheet.set_column(column, column, width)
    return sheet


def _sheet_name(name: str, taken: Iterable[str]) -> str:
    """Choose a name of at most 31 characters, which differs from those taken in more than case."""
    taken_folded = {other.casefold() for other in taken}
    choices = chain([name[:31]], (f"{name[:26]} {number}" for number in count(2)))
    return next(choice for choice in choices if choice.casefold() not in taken_folded)
