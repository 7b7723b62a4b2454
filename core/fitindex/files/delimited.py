"""CSV and TSV."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import pandas as pd
from charset_normalizer import from_bytes

from fitindex.errors import InputError
from fitindex.files.layout import PEEK, Raw, Wishes, column_names, find_header, is_filled
from fitindex.files.notation import decimal_mark


def read_delimited(content: bytes, wishes: Wishes) -> Raw:
    encodings = [wishes.encoding] if wishes.encoding else ["utf_8", "utf_16", "cp1252"]
    text = from_bytes(content, cp_isolation=encodings, threshold=1.0).best()
    content = b"" if text is None else str(text).encode()
    if text is None or b"\0" in content:
        raise InputError(
            f"It is not text in {' or '.join(encodings)}. Give its encoding, or its right ending."
        )
    separator = max(";\t|,", key=lambda mark: _regularity(content, mark))
    reader = csv.reader(_lines(content), delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    for row in islice(reader, PEEK):
        rows.append([] if "".join(row).strip() == "sep=" else row)
        ends.append(reader.line_num)
    header = find_header(rows)
    names = column_names(rows[header])
    body = content[len("".join(islice(_lines(content), ends[header])).encode()) :].rstrip(
        b"\r\n\x1a"
    )
    if not body.strip():
        raise InputError("It has a header but no rows.")

    decimal = wishes.decimal or decimal_mark(cell for row in rows[header + 1 :] for cell in row)
    places = [at for at, name in enumerate(names) if wishes.wanted(name)] or [0]
    blank = None
    if body.count(separator.encode()) != (body.count(b"\n") + 1) * (len(names) - 1):
        blank = _blank_rows(body, separator, len(names), ends[header])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Mixed columns are tidied later.
        frame = pd.read_csv(
            # A header of the right width, since the first row may be blank or end in a separator.
            io.BytesIO(separator.join(map(str, range(len(names)))).encode() + b"\n" + body + b"\n"),
            sep=separator,
            usecols=places,
            index_col=False,
            decimal="," if decimal == "," else ".",
            # Where pandas might take a thousands separator for the decimal point, we read the text.
            dtype=str if (separator, decimal) in ((";", None), (",", ",")) else None,
            keep_default_na=False,
            na_values=["", "NA"],
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    if blank is None and (frame.isna().all(axis=1).any() or frame.shape[0] <= body.count(b"\n")):
        blank = _blank_rows(body, separator, len(names), ends[header])
    frame = frame.drop(index=blank).reset_index(drop=True) if blank else frame
    raw = Raw([(names[at], frame[str(at)]) for at in places], names, untyped=True, decimal=decimal)
    gaps = [name for name, column in raw.columns if column.hasnans]
    if gaps and re.search(rb"NA(?<!\wNA)(?!\w)", body):
        raw.notes = {name: ["empty cells and 'NA' were read as missing"] for name in gaps}
    return raw


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _regularity(content: bytes, separator: str) -> int:
    """How many of the first rows a separator splits alike."""
    rows = csv.reader(islice(_lines(content), PEEK), delimiter=separator, skipinitialspace=True)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _blank_rows(body: bytes, separator: str, width: int, first_line: int) -> list[int]:
    """Find the blank rows, and refuse shifted ones, which pandas would let pass."""
    reader, blank = csv.reader(_lines(body), delimiter=separator, skipinitialspace=True), []
    for at, row in enumerate(reader):
        if not any(map(is_filled, row)):
            blank.append(at)
        elif len(row) < width or (len(row) > width and any(map(is_filled, row[width:]))):
            raise InputError(
                f"Line {first_line + reader.line_num} has {len(row)} cells, and the header has "
                f"{width}. It starts {separator.join(row)[:40]!r}. Correct or remove it; text that "
                f"holds {separator!r} must be in quotes."
            )
    return blank
