"""Numbers written as text, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import fitindex as fi
from fitindex.reading import thread_map

Array = npt.NDArray[Any]
Numbers = tuple[Array, list[str]]
"""Values, and the tokens among them that were read as missing."""

# Among words, "None", "?" and "Na" may well be levels. Among numbers, more can be read as missing.
MISSING = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "#NULL!", "<NA>", ".")
MISSING_NUMBER = (
    *(token.lower() for token in MISSING),
    "?",
    "n.a.",
    "#div/0!",
    "#value!",
    "missing",
)
_SPACES = " \u00a0\u202f'\u2019"
"""The spaces and apostrophes that may separate thousands."""
_MINUS = "\u2212"
_OPENING = 1000
"""The number of a column's first values that are searched for a fraction."""


def _group_marks(decimal: str) -> str:
    """Return a pattern for one thousands separator, given the decimal mark."""
    other_mark = "," if decimal == "." else "."
    return f"[{other_mark}{_SPACES}]"


def _pattern(decimal: str) -> str:
    """Return a pattern for a number with this decimal mark, whose thousands may be separated."""
    sign = f"[-+{_MINUS}]?"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{_group_marks(decimal)}[0-9]{{3}})+)"
    mantissa = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    exponent = "(?:[eE][-+]?[0-9]+)?"
    return sign + mantissa + exponent


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that some cells prove and none contradicts, if there is one."""
    proofs: set[str] = set()
    for cell in set(cells):
        marks = [mark for mark, pattern in _PATTERNS.items() if re.fullmatch(pattern, cell.strip())]
        if len(marks) == 1:
            proofs.update(marks)
    return proofs.pop() if len(proofs) == 1 else None


def numbers_in(
    texts: pa.Array | pa.ChunkedArray,
    kind: pa.DataType,
    decimal: str | None,
    missing: Sequence[str],
) -> Numbers:
    """Convert texts to numbers. Raises `ArrowInvalid` unless each is a plain number or missing."""

    def convert(cells: pa.Array | pa.ChunkedArray) -> Array:
        if decimal == ",":  # A point is made to fail the cast, so that `parse_numbers` reads it.
            cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
        numbers: Array = cells.cast(kind).to_numpy(zero_copy_only=False)
        return numbers

    try:
        values = convert(texts)
    except pa.ArrowInvalid:
        trimmed = pc.utf8_trim_whitespace(texts)
        is_missing = pc.or_(
            pc.is_in(pc.ascii_lower(trimmed), pa.array(["", *MISSING_NUMBER])),
            pc.is_in(trimmed, pa.array(missing, pa.string())),
        )
        values = convert(pc.if_else(is_missing, None, trimmed))
    gaps = np.isnan(values)
    has_tokens = np.count_nonzero(gaps) > texts.null_count
    tokens = texts.filter(pa.array(gaps)).unique().drop_null().to_pylist() if has_tokens else []
    return values, [token.strip() for token in tokens]


def plain_numbers(
    texts: pa.ChunkedArray, decimal: str | None, missing: Sequence[str]
) -> tuple[Array | None, list[str]]:
    """Convert a column of plain numbers quickly, and list the tokens that were read as missing.

    Any other column gives None. Without `decimal`, only whole numbers count as plain.
    """
    kinds = [pa.int64(), pa.float64()] if decimal else [pa.int64()]
    for kind in kinds:
        convert = partial(numbers_in, kind=kind, decimal=decimal, missing=missing)
        try:
            convert(texts[:100])  # Fail early, before all the chunks are tried.
            parts = thread_map(convert, texts.chunks, worthwhile=texts.num_chunks > 8)
        except pa.ArrowInvalid:
            continue
        values = np.concatenate([part_values for part_values, _ in parts])
        tokens = [token for _, part_tokens in parts for token in part_tokens]
        return (None, []) if _may_be_codes(texts, values) else (values, tokens)
    return None, []


def opens_with_fractions(
    texts: pa.ChunkedArray, decimal: str | None, missing: Sequence[str]
) -> bool:
    """Whether the first rows show numbers that cannot be codes, so that no text need be kept."""
    values, _ = plain_numbers(texts[:_OPENING], decimal, missing)
    return values is not None and _has_fraction(values)


def _has_fraction(values: Array) -> bool:
    return bool((values[:_OPENING] > np.floor(values[:_OPENING])).any())


def _may_be_codes(texts: pa.ChunkedArray, values: Array) -> bool:
    """Whether these are whole numbers that are padded, long or have an E, as codes may be.

    Only such a column needs the slower test of `are_codes`.
    """
    if _has_fraction(values):
        return False
    longest = pc.max(pc.binary_length(texts)).as_py() or 0
    if longest < 2:
        return False
    pattern = r"^ *0[0-9x]" if values.dtype.kind == "i" else r"^ *(0\d+|-?\d{16,}|\d+[eE]\d+) *$"
    return bool(pc.any(pc.match_substring_regex(texts.unique(), pattern)).as_py())


def are_codes(texts: pd.Series, numbers: Array) -> bool:
    """Whether these are identifiers that numbers would round, or merge as they would 07 and 7."""
    if not len(texts) or not texts.str.fullmatch(r"(?:\d+|-[1-9]\d*)(?:[eE]\d+)?").all():
        return False
    too_long = (texts.str.len().to_numpy() > 15) & (np.abs(numbers) >= 2**53)
    return bool(too_long.any()) or len(np.unique(numbers)) < texts.nunique()


def parse_numbers(texts: pd.Series, decimal: str | None, name: str) -> Array | None:
    """Return the numbers that texts spell, or None if any is not a number.

    `decimal` settles a text such as 1,234, which could be read with either mark.
    """
    marks = [mark for mark, pattern in _PATTERNS.items() if re.fullmatch(pattern, texts.iloc[0])]
    marks = [mark for mark in marks if texts.str.fullmatch(_PATTERNS[mark]).all()]
    if not marks:
        return None
    if len(marks) == 2 and decimal is None:
        ambiguous = texts[texts.str.contains("[.,]")]
        if ambiguous.size:
            raise fi.InputError(
                f"In column {name!r}, {ambiguous.iloc[0]} could have a decimal mark or a "
                'thousands separator. Give the decimal mark, as decimal="." or decimal=",".'
            )
    mark = decimal if decimal in marks else marks[0]
    ungrouped = texts.str.replace(_group_marks(mark), "", regex=True)
    return ungrouped.str.replace(",", ".").str.replace(_MINUS, "-").to_numpy(object).astype(float)
