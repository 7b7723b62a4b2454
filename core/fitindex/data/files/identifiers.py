"""Keep the file's spelling in the columns that name rows or groups of rows."""

from collections.abc import Mapping, Sequence

import pandas as pd

from fitindex.data.numerals import are_plain_integers, numbers_of
from fitindex.data.table import NUMERALS, add_note
from fitindex.errors import listing

_ARGUMENTS = ("id", "model_column", "cluster", "strata", "fold", "by")
"""The arguments of `fi.compare` whose columns hold names, even if those look like numbers."""


def identifiers_in(arguments: Mapping[str, object]) -> list[str]:
    """The columns that a call's arguments use as names."""
    names: list[str] = []
    for argument in _ARGUMENTS:
        setting = arguments.get(argument)
        columns = setting if isinstance(setting, list | tuple) else [setting]
        names += [name for name in columns if isinstance(name, str)]
    return list(dict.fromkeys(names))


def keep_spellings(frame: pd.DataFrame, spellings: Mapping[str, Sequence[str | None]]) -> None:
    """Put the file's text in the place of the numbers that were read from it."""
    for name, cells in spellings.items():
        if list(frame.columns).count(name) != 1 or frame[name].dtype.kind not in "iuf":
            continue
        numbers = frame[name]
        texts = pd.Series(pd.array(cells, "string[pyarrow]"), frame.index)
        texts = texts.str.strip().mask(numbers.isna())
        decimal = _decimal_mark(texts, numbers)
        if decimal is None:
            continue
        frame[name] = texts
        frame.attrs[NUMERALS] = {**frame.attrs.get(NUMERALS, {}), name: decimal}
        if not are_plain_integers(texts):
            _note_equal_numbers(frame, name, numbers)


def _decimal_mark(texts: pd.Series, numbers: pd.Series) -> str | None:
    """The mark with which the texts give back the reader's numbers."""
    for decimal in (".", ","):
        parsed = numbers_of(texts, decimal)
        if parsed is not None and parsed.astype(float).equals(numbers.astype(float)):
            return decimal
    return None


def _note_equal_numbers(frame: pd.DataFrame, name: str, numbers: pd.Series) -> None:
    """Add a note if different texts spell the same number.

    The codes 1.1 and 1.10 may be two clusters, or one that was typed in two ways.
    """
    distinct = pd.DataFrame({"text": frame[name], "number": numbers}).dropna().drop_duplicates()
    repeated = distinct["number"][distinct["number"].duplicated()]
    if repeated.empty:
        return
    example = distinct["text"][distinct["number"] == repeated.iloc[0]]
    sentence = (
        f"In {name!r}, {listing(example)} are the same number, but are treated as different "
        "identifiers."
    )
    add_note(frame, name, sentence)
