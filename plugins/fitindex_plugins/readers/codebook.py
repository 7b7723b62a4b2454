"""Apply the labels and the missing values that a statistical package declares for a column."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitindex.reading import counted, equals_code, listing, plain
from fitindex_plugins.readers.layout import Raw, ReadOptions
from fitindex_plugins.readers.tidy import missing_codes


class Codebook(NamedTuple):
    """What a file declares about one column."""

    description: str
    labels: dict[Hashable, str]
    """The label of each code."""
    missing: Sequence[tuple[Any, Any]]
    """The lowest and the highest code of each range that stands for a missing value."""
    ordinal: bool = False


def add_column(
    raw: Raw, name: str, column: pd.Series, codebook: Codebook, reading: ReadOptions
) -> None:
    """Add a column to those that have been read, with its labels and missing values applied."""
    notes = raw.notes.setdefault(name, [])
    if codebook.description:
        raw.variable_labels[name] = codebook.description
    labels = codebook.labels
    raw.value_labels[name] = labels

    # A value is missing if the caller names its label or its code, or the file declares it.
    is_missing = column.isin([code for code, label in labels.items() if label in reading.missing])
    for code in missing_codes(reading.missing):
        is_missing |= equals_code(column, code)
    for lowest, highest in codebook.missing:
        is_missing |= column.between(lowest, highest)
    if is_missing.any():
        codes = listing(map(_as_typed, sorted(column[is_missing].unique())))
        rows = counted(is_missing.sum(), "row")
        notes.append(f"the declared missing code {codes} is in {rows}")
        column = column.mask(is_missing)
    if column.dtype.kind == "O":
        n_blank = (column.astype(str).str.strip() == "").sum()
        if n_blank:
            notes.append(f"blank text in {counted(n_blank, 'row')} was read as missing")
    raw.columns.append((name, _labelled(column, labels, codebook.ordinal, notes)))


def _as_typed(code: object) -> object:
    """A float32 is shown with its own shortest digits, which are those that were typed."""
    return float(str(code)) if isinstance(code, np.float32) else code


def _labelled(
    column: pd.Series, labels: dict[Hashable, str], ordinal: bool, notes: list[str]
) -> pd.Series:
    """Turn codes that all have labels into categories, in the codes' order. 0/1 stays as it is.

    Where two codes share a label, each has its code added to that label, in `labels` too.
    """
    if not labels or column.dtype.kind not in "iuf":
        return column
    codes = sorted(column.dropna().unique().tolist())
    labelled_codes = [code for code in codes if code in labels]
    if set(codes) <= {0, 1} or not labelled_codes:
        return column
    if len(labelled_codes) < len(codes):
        listed = listing(labelled_codes)  # Not the labels, which may be people's names.
        notes.append(f"only some values have labels ({listed}), so all were read as numbers")
        return column
    texts = [labels[code] for code in codes]
    categories = [
        text if texts.count(text) == 1 else f"{text} ({plain(code)})"
        for text, code in zip(texts, codes, strict=True)
    ]
    labels.update(zip(codes, categories, strict=True))
    return pd.Series(pd.Categorical(column.map(labels), categories, ordered=ordinal))
