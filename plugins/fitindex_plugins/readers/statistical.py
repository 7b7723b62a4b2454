"""SPSS, Stata and SAS files, with their labels and declared missing values."""

import importlib
import os
import re
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO

import pandas as pd

import fitindex as fi
from fitindex.reading import Columns, FileTable, check_expansion
from fitindex_plugins.readers.codebook import Codebook, add_column
from fitindex_plugins.readers.finish import finished
from fitindex_plugins.readers.layout import EVERY, Missing, Raw, ReadOptions

_KINDS = {
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
    ".dta": "dta",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}


@fi.file_reader(
    key="sav", label="SPSS, Stata and SAS", order=4, endings=_KINDS, extra=["pyreadstat", "files"]
)
def statistical(
    path: Path, *, columns: Columns = EVERY, missing: Missing = (), encoding: str | None = None
) -> FileTable:
    """A statistical package's own file, with its labels and its declared missing values."""
    reading = ReadOptions(columns, missing, encoding)
    return finished(_read(path, reading), reading)


def _read(path: Path, reading: ReadOptions) -> Raw:
    """Read the wanted columns with pyreadstat, and apply their labels and missing values."""
    kind = _KINDS[path.suffix.lower()]
    reader = getattr(importlib.import_module("pyreadstat"), f"read_{kind}")
    options: dict[str, str | bool] = {"encoding": reading.encoding} if reading.encoding else {}
    _, meta = reader(str(path), metadataonly=True, **options)
    names = meta.column_names
    wanted = [name for name in names if reading.wanted(name)] or names[:1]
    check_expansion(8 * (meta.number_rows or 0) * len(wanted), path.stat().st_size)
    weight = _weight_by(path, kind, meta.readstat_variable_types)
    if kind == "sav":  # Keep SPSS's declared missing codes, so that a note can name them.
        options["user_missing"] = True
    frame, meta = reader(str(path), usecols=wanted, **options)
    raw = Raw([], names, weight=weight)
    for name in wanted:
        column = frame[name]
        if column.dtype.kind == "O" and "integer" in pd.api.types.infer_dtype(column):
            column = pd.to_numeric(column)  # Stata's integers come as objects if one is missing.
        if meta.readstat_variable_types.get(name) == "float":
            column = column.astype("float32")  # Widened, Stata's 0.7 would be 0.699999988.
        codebook = Codebook(
            description=meta.column_names_to_labels.get(name) or "",
            labels=dict(meta.variable_value_labels.get(name, {})),
            missing=[(span["lo"], span["hi"]) for span in meta.missing_ranges.get(name, ())],
            ordinal=meta.variable_measure.get(name) == "ordinal",
        )
        add_column(raw, name, column, codebook, reading)
    return raw


def _weight_by(path: Path, kind: str, variable_types: Mapping[str, str]) -> str | None:
    """Return the column that SPSS was weighting by when it saved the file, if any.

    pyreadstat does not report it, so it is read from the file's header.
    """
    with path.open("rb") as file:
        if kind == "por":
            return _portable_weight(file)
        if kind == "sav":
            return _sav_weight(file, variable_types)
    return None


def _portable_weight(file: BinaryIO) -> str | None:
    """Return the weight of a .por file, which is named in a record tagged 6.

    That follows the count of variables (4) and any precision (5). Numbers are in base 30.
    """
    header = re.sub(rb"[\r\n]", b"", file.read(2000)).decode("latin-1")
    record = re.search(r"4[0-9A-T]+/(?:5[0-9A-T]+/)?6([0-9A-T]+)/(.*)", header)
    if record is None:
        return None
    name_length = int(record[1], 30)
    return record[2][:name_length]


def _sav_weight(file: BinaryIO, variable_types: Mapping[str, str]) -> str | None:
    """Return the weight of a .sav file, whose header gives the number of its variable record.

    A long text takes several records, so the weight is found by counting the numeric ones.
    """
    header = file.read(176)
    byte_order = "<" if header[64] else ">"  # The integer here is small, and never 0.
    (weight_record,) = struct.unpack_from(f"{byte_order}i", header, 76)
    n_numeric = 0
    for _ in range(weight_record):
        _, width, has_label, n_missing = struct.unpack_from(f"{byte_order}4i", file.read(32))
        label_length = struct.unpack(f"{byte_order}i", file.read(4))[0] if has_label else 0
        padding = -label_length % 4
        file.seek(label_length + padding + 8 * abs(n_missing), os.SEEK_CUR)
        if width == 0:  # Only text has a width.
            n_numeric += 1
    if not n_numeric:
        return None
    numeric = [name for name, type_name in variable_types.items() if type_name != "string"]
    return str(numeric[n_numeric - 1])
