"""CSV and its relatives: find the separator, the header and the footer, and read the columns."""

import gzip
import io
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, cast

import pyarrow as pa

import fitindex as fi
from fitindex.reading import Columns, FileTable, check_expansion
from fitindex_plugins.readers.cells import Splitter, count_lines, csv_reader
from fitindex_plugins.readers.finish import finished
from fitindex_plugins.readers.footer import TAIL, find_footer
from fitindex_plugins.readers.gather import gathered
from fitindex_plugins.readers.layout import (
    EVERY,
    PEEK,
    Decimal,
    Missing,
    Raw,
    ReadOptions,
    column_names,
    find_header,
    is_number,
)
from fitindex_plugins.readers.notation import decimal_mark
from fitindex_plugins.readers.text import not_text, text_blocks
from fitindex_plugins.readers.tidy import token_notes

_OTHER_FORMATS = {
    "JSON": r'[\[\s]*+\{\s*"[^"\n]*"\s*:|\[\s*\[|\[\s*"[^"\n]*"\s*,',
    "XML or HTML": r"<(\?xml|!doctype|!--|html|table)|<([\w:]++)[^<>]*+>\s*<",
    "YAML": r"(---\s+)?- \w+: ",
    "SQL": r"(--.*\n\s*|/\*.*\n\s*)*+(create table|insert into|begin transaction;|pragma \w+=)",
    "ARFF": r"(%.*\n\s*)*+@relation\s",
    "LIBSVM data": r"(#.*\n)*+[-+\d.]+( (qid|\d+):[-+\d.e]+)+ *\r?\n",
    "RTF": r"\{\\rtf",
    "a PDF": r"%PDF-",
}
"""How other kinds of text open. They have commas or spaces too, so they would split into cells."""


@fi.file_reader(key="csv", label="Delimited text", order=1, endings=[".csv", ".tsv", ".txt", ".gz"])
def delimited(
    path: Path,
    *,
    columns: Columns = EVERY,
    missing: Missing = (),
    encoding: str | None = None,
    decimal: Decimal = None,
) -> FileTable:
    """CSV, TSV and their relatives, gzipped or not. The path "-" is standard input."""
    reading = ReadOptions(columns, missing, encoding, decimal)
    try:
        return finished(_open(path, reading), reading)
    except UnicodeError as error:
        raise not_text(encoding) from error


def _open(path: Path, reading: ReadOptions) -> Raw:
    """Read a file or standard input. A file is first tried in the way that takes less memory."""
    if str(path) == "-":
        return _read(cast(io.BufferedIOBase, sys.stdin.buffer), reading, None, keep_text=True)
    size = path.stat().st_size if path.suffix.lower() == ".gz" else None
    with path.open("rb") as file:
        if file.seekable():
            with suppress(pa.ArrowInvalid):  # A column that opened with numbers has other text.
                return _read(file, reading, size, keep_text=False)
            file.seek(0)
        return _read(file, reading, size, keep_text=True)


class _Opening(NamedTuple):
    """What the first lines of a file show."""

    separator: str
    names: list[str]
    first_rows: list[list[str]]
    """The first few rows of data."""
    n_header_lines: int
    """The number of lines down to the end of the header."""
    padded_quotes: bool
    """Whether a space comes between a separator and an opening quote."""


def _inspect(head: str) -> _Opening:
    """Find the separator and the header in the first lines of a file."""
    _refuse_other_formats(head)
    separator = _separator(head)
    reader = csv_reader(head, separator)
    rows: list[list[str]] = []
    last_lines = []  # A row with a quoted line break takes several lines.
    for row in islice(reader, PEEK):
        is_separator_hint = "".join(row).strip() == "sep="  # As in Excel's "sep=;".
        rows.append([] if is_separator_hint else row)
        last_lines.append(reader.line_num)
    header, header_cells = _header(rows, separator)
    padded_quotes = bool(re.search(f'{re.escape(separator)} +"[^"]', head))
    names = column_names(header_cells)
    return _Opening(separator, names, rows[header + 1 :], last_lines[header], padded_quotes)


def _read(
    file: io.BufferedIOBase, reading: ReadOptions, packed_size: int | None, *, keep_text: bool
) -> Raw:
    """Read the wanted columns of an open file.

    `packed_size` is the size of the file on disk, if it is compressed. For `keep_text`, see
    `gathered`.
    """
    if packed_size is not None:
        file = gzip.GzipFile(fileobj=file)
    remarks: list[str] = []
    blocks = text_blocks(file, reading.encoding, remarks)
    first_block, is_only_block = next(blocks)
    lines = first_block.splitlines(keepends=True)
    opening = _inspect(b"".join(lines[: 5 * PEEK]).decode())
    separator, names, first_rows, n_header_lines, padded_quotes = opening
    raw = Raw([], names, untyped=True, remarks=remarks)
    raw.decimal = reading.decimal or decimal_mark(cell for row in first_rows for cell in row)

    # If no column is wanted, the first is read, so that the rows are still checked.
    positions = [position for position, name in enumerate(names) if reading.wanted(name)] or [0]
    wanted_names = [names[position] for position in positions]
    splitter = Splitter(separator, len(names), positions, padded_quotes)

    def body() -> Iterator[bytes]:
        """Yield the blocks of lines between the header and any footer."""
        bytes_needed = 0
        for block, is_last in chain([(b"".join(lines[n_header_lines:]), is_only_block)], blocks):
            if packed_size is not None:
                bytes_needed += len(block) + count_lines(block) * (32 + 8 * len(positions))
                check_expansion(bytes_needed, packed_size, "If the file is sound, unpack it first.")
            if is_last:
                block, footer = _without_footer(block, separator, first_rows, len(names))
                remarks.append(footer)
            yield block

    tables = splitter.tables(body(), n_header_lines)

    # Where a point might be a thousands separator, only whole numbers are plain.
    point_is_doubtful = separator == ";" or (separator == "\t" and _mixes_points(first_rows))
    mark = raw.decimal or (None if point_is_doubtful else ".")
    identifiers = [
        position for position, name in enumerate(wanted_names) if reading.wanted.is_identifier(name)
    ]
    columns = gathered(tables, mark, reading.missing, identifiers=identifiers, keep_text=keep_text)
    for name, (column, missing_tokens, spelling) in zip(wanted_names, columns, strict=True):
        raw.columns.append((name, column))
        raw.notes[name] = token_notes(missing_tokens)
        if spelling is not None:
            raw.spellings[name] = spelling
    return raw


def _refuse_other_formats(head: str) -> None:
    for kind, opening in _OTHER_FORMATS.items():
        if re.match(opening, head.lstrip(), re.IGNORECASE):
            raise fi.InputError(
                f"The file is {kind}, not a table of delimited text. Save it as CSV or Parquet, "
                "or read it with another library and pass the table."
            )


def _separator(head: str) -> str:
    """Return the separator that splits the most lines into the same number of cells.

    A space is a candidate only if many lines have no other.
    """
    without_quoted_text = re.sub(r'(?<![^\s,;|])"(?:[^"]|"")*"', "_", head)
    lines = without_quoted_text.splitlines()[:PEEK]
    counts = {mark: [line.count(mark) for line in lines] for mark in ";\t|,"}
    without_decimal_commas = [
        re.sub(r"(?<!\S)[-+]?[\d.]+,\d[-+\deE]*(?!\S)", "_", line) for line in lines
    ]
    n_with_only_spaces = sum(
        " " in line and not re.search("[;\t|,]", line) for line in without_decimal_commas
    )
    n_with_spaces = sum(" " in line for line in lines)
    n_filled = sum(map(bool, lines))
    if 4 * n_with_only_spaces > len(lines) and n_with_spaces > 0.9 * n_filled:
        runs_of_spaces = [len(re.findall(r"(?<=[^ ,;|]) +[^ ]", line)) for line in lines]
        counts = {" ": runs_of_spaces, **counts}  # The first candidate wins a tie.

    def n_lines_alike(mark: str) -> int:
        frequencies = Counter(count for count in counts[mark] if count)
        return max(frequencies.values(), default=0)

    return max(counts, key=n_lines_alike)


def _header(rows: list[list[str]], separator: str) -> tuple[int, list[str]]:
    """Return the header's position among the rows, and its cells."""
    if separator == " ":
        # A trailing space makes an empty cell, and the first line may open with a "#".
        rows = [row[:-1] if row[-1:] == [""] else row for row in rows]
        if rows and rows[0][:1] == ["#"]:
            rows[0] = rows[0][1:]
    # The rows are reversed so that, of equally common widths, the one furthest down wins.
    widths = Counter(len(row) for row in reversed(rows) if len(row) > 1)
    width = max(widths, key=lambda width: widths[width], default=1)
    full_rows = [position for position, row in enumerate(rows) if len(row) == width]
    if full_rows and full_rows[0] > 0:
        first_full = full_rows[0]
        above = rows[first_full - 1]
        columns = list(zip(*(rows[position] for position in full_rows), strict=True))
        first_full_is_data = any(is_number(first) or first in others for first, *others in columns)
        above_lacks_one_cell = 1 < len(above) == width - 1
        has_row_names = len(set(columns[0])) == len(full_rows) > 1
        if first_full_is_data and above_lacks_one_cell and has_row_names:
            return first_full - 1, ["", *above]  # R writes no name over its row names.
        if separator == " " and not first_full_is_data:
            return first_full, rows[first_full]  # A title may have more words than the header.
    header = find_header(rows)
    return header, rows[header]


def _without_footer(
    block: bytes, separator: str, first_rows: list[list[str]], width: int
) -> tuple[bytes, str]:
    """Return the last block up to its last row of data, and a note on any footer after that."""
    # Drop a DOS end-of-file mark, NUL padding and a closing Markdown fence.
    trimmed = block.rstrip(b"\r\n\x1a\0").removesuffix(b"\n```")
    lines = trimmed.splitlines(keepends=True)
    tail_start = max(len(lines) - TAIL, len(lines) // 2)
    tail = [line.decode(errors="replace") for line in lines[tail_start:]]
    if any(text.count('"') % 2 for text in tail):  # Quoted line breaks: lines are not rows.
        return b"".join(lines), ""
    rows: list[list[str]] = [next(csv_reader(text, separator), []) for text in tail]
    n_footer_rows, footer = find_footer(rows, first_rows[:tail_start], width)
    return b"".join(lines[: len(lines) - n_footer_rows]), footer


def _mixes_points(rows: list[list[str]]) -> bool:
    """Whether a column has numbers such as 86.283 beside numbers such as 936."""
    return any(
        any(re.fullmatch(r"\d+\.\d{3}", cell) for cell in column) and any(map(str.isdigit, column))
        for column in zip(*filter(None, rows), strict=False)
    )
