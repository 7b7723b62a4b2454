"""R's own files: a data frame in an .rds file, or those of a workspace."""

import importlib
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import fitindex as fi
from fitindex.reading import Columns, FileTable, check_choice, listing
from fitindex_plugins.readers.codebook import add_column
from fitindex_plugins.readers.finish import finished
from fitindex_plugins.readers.layout import EVERY, Missing, Raw, ReadOptions, column_names
from fitindex_plugins.readers.r_objects import RValue

if TYPE_CHECKING:
    from rdata.parser import RData

_BASE_NAMESPACE = 250
_UNBOUND_VALUE = 252


@fi.file_reader(
    key="rds", label="R", order=5, endings=[".rds", ".rda", ".rdata"], extra=["rdata", "files"]
)
def r_file(
    path: Path,
    *,
    columns: Columns = EVERY,
    missing: Missing = (),
    sheet: str | None = None,
    encoding: str | None = None,
) -> FileTable:
    """The data frame that `sheet` names, or else the only one. Other objects are passed over."""
    reading = ReadOptions(columns, missing, encoding)
    # The library warns of any .rds file, and of text that it cannot decode, which is refused.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        parsed = _parse(path)
        contents = RValue(parsed.object, encoding or parsed.extra.encoding or "utf-8")
        raw = _read(_data_frame(contents, sheet), reading)
    return finished(raw, reading)


def _parse(path: Path) -> "RData":
    """Return the file's objects as R stored them. Nothing in them is evaluated."""
    parser = importlib.import_module("rdata.parser")
    # Version 1.1 stops at two markers that a saved model, such as a glm, may hold. Like the marker
    # of a missing argument they have no contents, so they can be read as that.
    types = parser.RObjectType
    for marker in (_BASE_NAMESPACE, _UNBOUND_VALUE):
        types._value2member_map_.setdefault(marker, types.MISSINGARG)
    with path.open("rb") as file:
        try:
            parsed: RData = parser.parse_file(file)
        except MemoryError:
            raise
        except Exception as error:  # The library has no exception of its own.
            raise fi.InputError(
                "The file is damaged, is not a file of R, or holds an object that cannot be read. "
                "In R, save the data frame alone with saveRDS()."
            ) from error
    return parsed


def _data_frame(contents: RValue, wanted: str | None) -> RValue:
    """Return the data frame that is `wanted`, or else the only one."""
    if contents.is_data_frame:
        if wanted is not None:
            raise fi.InputError("The file holds one data frame, with no name. Leave out sheet=.")
        return contents
    tables = {name: value for name, value in contents.entries().items() if value.is_data_frame}
    if not tables:
        raise fi.InputError(
            "The file holds no data frame. In R, make one with as.data.frame(), and save it with "
            "saveRDS()."
        )
    if wanted is not None:
        check_choice("data frame", wanted, list(tables))
        return tables[wanted]
    if len(tables) > 1:
        raise fi.InputError(
            f"The workspace has the data frames {listing(tables)}. Name one, with sheet=."
        )
    return next(iter(tables.values()))


def _read(frame: RValue, reading: ReadOptions) -> Raw:
    """Read the wanted columns that have one plain value in each row."""
    names = column_names(frame.attribute("names"))
    vectors = dict(zip(names, frame.elements(), strict=True))
    plain_names = [name for name, vector in vectors.items() if vector.is_column]
    raw = Raw([], plain_names)
    if others := [name for name in names if name not in plain_names]:
        raw.remarks.append(
            "Columns that do not hold one number, date or text in each row were left out: "
            f"{listing(others)}."
        )
    for name in filter(reading.wanted, plain_names):
        vector = vectors[name]
        add_column(raw, name, vector.column(), vector.codebook(), reading)
        if "difftime" in vector.classes:
            units = "".join(vector.attribute("units"))
            raw.notes[name].append(f"its lengths of time were read as numbers of {units}")
    return raw
