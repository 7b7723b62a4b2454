"""CSV, JSON and Excel: numbers at full precision, and text that stays text."""

import io
import json
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from fitindex.errors import InputError, import_extra
from fitindex.report.document import Document

Frames = Mapping[str, pd.DataFrame]


def to_csv(frames: Frames) -> str:
    if len(frames) != 1:
        raise InputError("A CSV file holds one table. Ask for one, or use JSON or Excel.")

    def inert(value: Any) -> Any:
        risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if risky else value

    # The CRLF ending makes the writer quote a name that holds either character.
    text = next(iter(frames.values())).map(inert).to_csv(index=False, lineterminator="\r\n")
    return text.replace("\r\n", "\n").removesuffix("\n")


def _strict(value: Any) -> Any:
    """JSON and Excel have no NaN or infinity."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value if isinstance(value, str | int | float | None) else str(value)


def to_json(frames: Frames, about: Document) -> str:
    tables = {
        name: [
            {key: _strict(value) for key, value in row.items()} for row in frame.to_dict("records")
        ]
        for name, frame in frames.items()
    }
    head = {"about": about.head(), "notes": about.notes(), "versions": dict(about.context.versions)}
    return json.dumps(head | tables, indent=2, allow_nan=False, ensure_ascii=False)


def to_excel(frames: Frames, document: Document) -> bytes:
    """The report as it is printed, then a sheet of numbers for each table."""
    buffer = io.BytesIO()
    with import_extra("xlsxwriter", "files").Workbook(buffer, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True})

        def write(name: str, rows: list[tuple[list[Any], bool]], widths: list[int]) -> Any:
            sheet = book.add_worksheet(name)
            for at, (row, strong) in enumerate(rows):
                for column, value in enumerate(map(_strict, row)):
                    if value not in (None, ""):
                        put = sheet.write_string if isinstance(value, str) else sheet.write_number
                        put(at, column, value, bold if strong else None)
            for column, width in enumerate(widths):
                sheet.set_column(column, column, width)
            return sheet

        report: list[tuple[list[Any], bool]] = [([line], False) for line in document.head()]
        for grid in document.grids:
            report += [([], False), ([grid.header[0] or grid.title, *grid.header[1:]], True)]
            report += [
                ([row], True) if isinstance(row, str) else ([cell.text() for cell in row], False)
                for row in grid.rows
            ]
        report += [([line], False) for line in ["", *document.notes(), document.versions()]]
        write(
            "report", report, [30] * max((len(grid.header) for grid in document.grids), default=1)
        )
        for name, frame in frames.items():
            rows = [(list(row.values()), False) for row in frame.to_dict("records")]
            write(name, [(list(frame.columns), True), *rows], [16] * frame.shape[1]).freeze_panes(
                1, 0
            )
    return buffer.getvalue()
