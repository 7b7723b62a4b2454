"""`fi.read`: choose a file's reader, run it, and check what it returns."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from fitindex import provenance
from fitindex.data.files.contract import Columns, FileTable, Wanted
from fitindex.data.files.identifiers import keep_spellings
from fitindex.data.files.own_missing import apply_own_missing
from fitindex.data.table import LABELS, NAMES, NOTES, VARIABLE_LABELS, WEIGHT, DataTable
from fitindex.engine.info import FOLDER, ReaderInfo
from fitindex.engine.plugin import Plugin
from fitindex.engine.registry import Registry, registry_of
from fitindex.errors import (
    FitIndexError,
    InputError,
    PluginError,
    describe,
    import_extra,
    listing,
    sentences,
    unknown,
)
from fitindex.notes import Note

File = str | os.PathLike[str]


def read(
    path: File,
    *,
    columns: Wanted = None,
    identifiers: Collection[str] = (),
    unweighted: bool = False,
    plugins: Iterable[object] | Registry = (),
    **options: object,
) -> pd.DataFrame:
    """Read CSV or TSV (also gzipped), Excel, Parquet, SPSS, Stata, SAS or R into a DataFrame.

    Values that were read as missing or merged are noted in the table's `attrs`, and `compare`
    prints the notes on the columns that it uses.

    Args:
        path: The file, whose ending chooses the reader. "-" is standard input.
        columns: A list of the columns to read, or a function that says whether to read a name.
        identifiers: Columns that name rows or groups. They keep the file's spelling, as in 00007.
            A formula, an outcome or a weight still takes them as numbers.
        unweighted: True ignores the WEIGHT BY that an SPSS file was saved with.
        plugins: Extra readers for this call.
        **options: For the file's reader, where None leaves one at its default. For the built-in
            ones, `missing` lists more values that mean missing, such as -99, or for one column
            "age=99". It may also map columns to values. `sheet`, `encoding` or `decimal` settles a
            file that is ambiguous.
    """
    reader = reader_for(path, registry_of(plugins))
    wanted = Columns(columns, identifiers)
    with blaming(path, reader):
        missing = options.get("missing")
        if isinstance(missing, Mapping):  # Values by column are applied below, not by the reader.
            options["missing"] = None
        settings = _settings(reader.info, options, wanted)
        if reader.info.extra:
            import_extra(*reader.info.extra)
        answer = reader._call(path=Path(path).expanduser(), options=settings)
        contents = answer if isinstance(answer, FileTable) else FileTable(answer)
        frame = _frame(contents)
        listed = wanted.listed(frame.attrs[NAMES])
        if listed is not None:
            _check_has_columns(frame, listed)
            frame = _with_columns(frame, [name in listed for name in frame])
        elif "columns" not in settings:  # The reader could not choose the columns itself.
            frame = _with_columns(frame, [wanted(name) for name in frame.columns])
        if missing is not None:
            apply_own_missing(frame, missing)
        keep_spellings(frame, contents.spellings)
    if unweighted:
        frame.attrs[WEIGHT] = None
    return frame


def reader_for(file: File, registry: Registry) -> Plugin[ReaderInfo]:
    """The reader of a file's ending. A file that no reader claims is taken for delimited text."""
    path = Path(file).expanduser()
    with blaming(file):
        if str(path) == "-":
            if Path("/dev/stdin").is_file():
                provenance.remember(Path("/dev/stdin"))
            return registry.find("reader", "csv")
        if not path.exists():
            neighbours = [other.name for other in path.parent.glob(f"*{path.suffix}")]
            if neighbours:
                raise InputError(unknown("file", path.name, neighbours))
            raise InputError("There is no such file.")
        provenance.remember(path)
        reader = registry._for_ending("reader", FOLDER if path.is_dir() else path.suffix)
        if reader is not None:
            return reader
        for plugin in registry.plugins("reader"):
            if plugin.problem:
                raise PluginError(
                    "The file's extension may belong to a reader that failed to load. "
                    f"{plugin.problem} Fix or uninstall that plugin, or name it in "
                    "FITINDEX_DISABLE."
                )
        return registry.find("reader", "csv")


@contextmanager
def blaming(file: File, reader: Plugin[ReaderInfo] | None = None) -> Iterator[None]:
    """Name the file, and its reader if that is known, in any failure."""
    try:
        yield
    except Exception as error:
        if isinstance(error, FitIndexError):
            cause = str(error)
        else:
            cause = getattr(error, "strerror", None) or describe(error)
        name = "standard input" if str(file) == "-" else os.fspath(file)
        with_reader = "" if reader is None else f" with the reader {reader.info.key!r}"
        error_class = PluginError if isinstance(error, PluginError) else InputError
        raise error_class(f"Cannot read {name}{with_reader}. {cause}") from error


def _settings(
    info: ReaderInfo, options: Mapping[str, object], columns: Columns
) -> dict[str, object]:
    """Every option that the reader declares, with the caller's value or else its default."""
    chosen = {name: value for name, value in options.items() if value is not None}
    allowed = [name for name in info.options if name != "columns"]
    for name, value in chosen.items():
        if name not in allowed:
            raise InputError(
                f"The reader has no option {name!r}. Its options are: {listing(allowed) or 'none'}."
            )
        if name in info.choices and value not in info.choices[name]:
            raise InputError(unknown(name, value, info.choices[name]))
    settings = {**info.options, **chosen}
    if "columns" in info.options:
        settings["columns"] = columns
    return settings


def _frame(contents: FileTable) -> pd.DataFrame:
    """The reader's table as a DataFrame, with what else the file says in its `attrs`."""
    frame = _as_dataframe(contents.table)
    notes = {
        name: f"Column {name!r}: {'; '.join(phrases)}."
        for name, phrases in contents.notes.items()
        if phrases
    }
    if file_remark := Note.of(*contents.remarks):
        notes[""] = file_remark
    value_labels = {
        name: list(labels.items()) for name, labels in contents.value_labels.items() if labels
    }
    attrs = {
        NOTES: notes,
        NAMES: list(contents.names or frame.attrs.get(NAMES) or frame.columns),
        LABELS: value_labels,
        VARIABLE_LABELS: dict(contents.variable_labels),
        WEIGHT: contents.weight,
    }
    # A reader that hands its work to `fi.read` keeps what that call recorded.
    frame.attrs = {key: value or frame.attrs.get(key, value) for key, value in attrs.items()}
    return frame


def _as_dataframe(reader_table: object) -> pd.DataFrame:
    """A new DataFrame from the table that a reader returned."""
    if isinstance(reader_table, pd.DataFrame):
        return reader_table.copy(deep=False)
    try:
        table = DataTable(reader_table)
    except InputError:
        table = None
    if table is None or not table.names:
        raise PluginError(
            "The reader must return a pandas, Polars or Arrow table, or a mapping of names to "
            f"columns of one length, but it returned a {type(reader_table).__name__} that is none "
            "of these."
        )
    frame: pd.DataFrame = table.features(table.names)
    return frame


def _check_has_columns(frame: pd.DataFrame, names: Iterable[str]) -> None:
    """Refuse a name that is not among the columns that were read."""
    for name in names:
        if name not in frame:
            others = [other for other in frame.attrs[NAMES] if other != name]
            file_remark = frame.attrs[NOTES].get("", "")
            raise InputError(sentences(unknown("column", name, others), file_remark))


def _with_columns(frame: pd.DataFrame, is_wanted: list[bool]) -> pd.DataFrame:
    return frame if all(is_wanted) else frame.loc[:, is_wanted].copy()
