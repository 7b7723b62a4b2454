"""Parquet: one file, or a folder of them."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import fitindex as fi
from fitindex.reading import (
    Columns,
    FileTable,
    Partitions,
    check_expansion,
    exact_series,
    thread_map,
)
from fitindex_plugins.readers.categories import categorical, stores_dictionary
from fitindex_plugins.readers.finish import finished
from fitindex_plugins.readers.folders import data_files, partition_keys, partition_texts
from fitindex_plugins.readers.layout import EVERY, Missing, Raw, ReadOptions
from fitindex_plugins.readers.notation import Array
from fitindex_plugins.readers.tidy import tidy

_ROWS_A_PARTITION = 1_000_000

Fragment: TypeAlias = "pa.dataset.ParquetFileFragment"
"""pyarrow's handle on a Parquet file, or on some of its row groups."""


class RowGroup(NamedTuple):
    """Some rows of one file, and the values that they have without storing them."""

    fragment: Fragment
    n_rows: int
    ranges: Mapping[str, range]
    """A named index that pandas saved as its start, stop and step."""
    keys: Mapping[str, str | None]
    """The columns that subfolders give, as the subfolders spell them."""


def _partitions(path: Path, columns: Columns) -> Partitions:
    """Divide the files' row groups into partitions of about a million rows, for Dask to read."""
    files = ParquetFiles(path, columns)
    parts: list[list[RowGroup]] = [[]]
    rows = 0
    for group in files.groups:
        if rows >= _ROWS_A_PARTITION:
            parts.append([])
            rows = 0
        parts[-1].append(group)
        rows += group.n_rows
    readers = [partial(_read_part, groups, files.schema) for groups in parts]
    return Partitions(readers, files.schema.empty_table().to_pandas(), files.memory)


def _read_part(groups: list[RowGroup], schema: pa.Schema) -> pd.DataFrame:
    """Read and clean one partition."""
    columns = {}
    for name, column in read_columns(groups, schema):
        columns[name], _ = tidy(column, name, untyped=False, decimal=None, missing=())
    return pd.DataFrame(columns, copy=False)


@fi.file_reader(
    label="Parquet", order=3, endings=[".parquet", ".pq", "folder"], partitions=_partitions
)
def parquet(path: Path, *, columns: Columns = EVERY, missing: Missing = ()) -> FileTable:
    """One file, or all those in a folder."""
    return finished(_read(path, columns), ReadOptions(columns, missing))


class ParquetFiles:
    """The wanted columns of every file, each in a type that holds all the files' values.

    `memory` is about the bytes that those columns take once they are read.
    """

    def __init__(self, path: Path, is_wanted: Callable[[str], bool]) -> None:
        files = data_files(path) if path.is_dir() else [path]
        texts = partition_texts(path, files) if path.is_dir() else [{}]
        fragments, schemas = zip(*map(_fragment, files, partition_keys(texts)), strict=True)
        self.groups = [group for groups in map(_row_groups, fragments, texts) for group in groups]
        types: dict[str, dict[pa.DataType, None]] = {}  # The inner keys are an ordered set.
        for schema in schemas:
            for field in schema:
                types.setdefault(field.name, {})[field.type] = None
        self.names = [name for name in types if not name.startswith("__index_level_")]
        wanted = [name for name in self.names if is_wanted(name)]
        self.schema = pa.schema([(name, _widest(name, list(types[name]))) for name in wanted])
        self.memory: int = 8 * len(wanted) * sum(part.metadata.num_rows for part in fragments)
        check_expansion(self.memory, sum(file.stat().st_size for file in files))


def _fragment(file: Path, keys: Mapping[str, str | int | None]) -> tuple[Fragment, list[pa.Field]]:
    """Open a file, and return it with its fields.

    Each of its subfolders' `keys` adds a field, unless the file has that column, as Polars's do.
    """
    import pyarrow.dataset as ds
    from pyarrow.fs import LocalFileSystem

    make = partial(ds.ParquetFileFormat().make_fragment, file.as_posix(), LocalFileSystem())
    fragment = make()
    stored = fragment.physical_schema
    added = {name: pa.scalar(value) for name, value in keys.items() if name not in stored.names}
    # pyarrow fills in a column that the fragment's partition expression sets equal to a value.
    conditions = [pc.field(name) == value for name, value in added.items() if value.is_valid]
    if conditions:
        fragment = make(reduce(operator.and_, conditions))
    fields = [*stored, *(pa.field(name, value.type) for name, value in added.items())]
    indexes = [name for name in _range_indexes(fragment) if name not in added]
    return fragment, fields + [pa.field(name, pa.int64()) for name in indexes]


def _range_indexes(fragment: Fragment) -> dict[str, range]:
    """Return the named index of a file from pandas, if it is evenly spaced and so has no column."""
    schema = fragment.physical_schema
    ranges = {}
    for index in (schema.pandas_metadata or {}).get("index_columns", ()):
        if not isinstance(index, dict) or index["kind"] != "range" or index["name"] is None:
            continue
        name = str(index["name"])
        values = range(index["start"], index["stop"], index["step"])
        # When a table is split among files, each is given the range of the whole.
        if len(values) == fragment.metadata.num_rows and name not in schema.names:
            ranges[name] = values
    return ranges


def _row_groups(fragment: Fragment, keys: Mapping[str, str | None]) -> list[RowGroup]:
    """Split a file into its row groups, each with the keys and the index that it does not store."""
    keys = {name: text for name, text in keys.items() if name not in fragment.physical_schema.names}
    indexes = _range_indexes(fragment)
    groups = []
    start = 0
    for part in fragment.split_by_row_group():
        n_rows = part.row_groups[0].num_rows
        ranges = {name: values[start : start + n_rows] for name, values in indexes.items()}
        groups.append(RowGroup(part, n_rows, ranges, keys))
        start += n_rows
    return groups


def _read(path: Path, columns: Columns) -> Raw:
    """Read the wanted columns of a file or a folder into memory."""
    files = ParquetFiles(path, columns)
    raw = Raw(read_columns(files.groups, files.schema), files.names)
    for field, (name, column) in zip(files.schema, raw.columns, strict=True):
        if _is_ordered(field.type) and not column.cat.ordered:
            raw.notes[name] = [_why_unordered(name, files.groups)]
        if columns.is_identifier(name) and all(name in group.keys for group in files.groups):
            texts = np.array([group.keys[name] for group in files.groups], object)
            raw.spellings[name] = texts.repeat([group.n_rows for group in files.groups]).tolist()
    return raw


def _why_unordered(name: str, groups: Sequence[RowGroup]) -> str:
    """Return a note on why a column that was saved as ordered categories has lost its order."""
    if all(stores_dictionary(group.fragment, name) for group in groups):
        return "the files do not settle one order of its categories, so it has none"
    return "it was saved without a dictionary, so the order of its categories is lost"


def read_columns(groups: Sequence[RowGroup], schema: pa.Schema) -> list[tuple[str, pd.Series]]:
    """Read row groups as named columns. Numbers go straight into their arrays, to be held once."""
    if not schema.names:
        return []
    starts = np.cumsum([0, *(group.n_rows for group in groups)])
    n_rows = starts[-1]
    spans = [slice(start, stop) for start, stop in pairwise(starts)]
    arrays = {
        field.name: np.empty(n_rows, field.type.to_pandas_dtype())
        for field in schema
        if pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
    }
    # Text is read as its distinct values first, to see how much memory it would fill.
    text_names = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
    coded = pa.dictionary(pa.int32(), pa.string())
    coded_schema = pa.schema(
        [field.with_type(coded) if field.name in text_names else field for field in schema]
    )

    def read(position: int) -> dict[str, list[pa.Array]]:
        """Copy one row group's numbers into `arrays`, and return its other columns' chunks."""
        group = groups[position]
        table = _with_dictionaries(group.fragment, text_names).to_table(
            schema=coded_schema, use_threads=len(groups) == 1, batch_size=1 << 20
        )
        chunks = {}
        for name, column in zip(schema.names, table.columns, strict=True):
            if name in group.ranges:
                index = group.ranges[name]
                values = np.arange(index.start, index.stop, index.step)
                column = pa.chunked_array([values]).cast(column.type)
            # An array of integers cannot hold a missing value.
            if name in arrays and (not column.null_count or arrays[name].dtype.kind == "f"):
                arrays[name][spans[position]] = column.to_numpy()
            else:
                chunks[name] = column.chunks
        return chunks

    parts = thread_map(read, range(len(groups)), worthwhile=n_rows > 100_000)
    columns = []
    for field in coded_schema:
        name = field.name
        if name in arrays and not any(name in part for part in parts):
            columns.append((name, pd.Series(arrays[name], copy=False)))
            continue
        chunks: list[pa.Array | Array] = []
        for part, span in zip(parts, spans, strict=True):
            chunks += part[name] if name in part else [arrays[name][span]]
        column = pa.chunked_array(chunks, field.type)
        if name in text_names:
            columns.append((name, _text(column, groups)))
        elif pa.types.is_dictionary(field.type):
            declared = [
                chunk.dictionary
                for group, part in zip(groups, parts, strict=True)
                if stores_dictionary(group.fragment, name)
                for chunk in part[name]
            ]
            columns.append((name, categorical(column, declared)))
        else:
            columns.append((name, exact_series(column)))
    return columns


def _with_dictionaries(group: Fragment, text: list[str]) -> Fragment:
    """Return a row group that reads its `text` columns as dictionaries of distinct values."""
    import pyarrow.dataset as ds

    if not text:
        return group
    return ds.ParquetFileFormat(dictionary_columns=text).make_fragment(
        group.path, group.filesystem, group.partition_expression, [group.row_groups[0].id]
    )


def _text(column: pa.ChunkedArray, groups: Sequence[RowGroup]) -> pd.Series:
    """Expand a dictionary-coded column into text, unless that would take too much memory."""
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    size = sum(Path(path).stat().st_size for path in {group.fragment.path for group in groups})
    check_expansion(sum(pc.sum(part).as_py() or 0 for part in lengths), size)
    series: pd.Series = column.cast(pa.large_string()).to_pandas()
    return series


def _is_ordered(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) and kind.ordered)


def _widest(name: str, types: list[pa.DataType]) -> pa.DataType:
    """Return a type that holds the values of all the `types` that the files give one column."""
    if len(types) > 1 and not all(map(pa.types.is_dictionary, types)):
        types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in types]
    schemas = [pa.schema([(name, kind)]) for kind in types]
    try:
        widest = pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException as error:
        raise fi.InputError(
            f"The folder's files disagree on the type of column {name!r}: "
            f"{', '.join(map(str, types))}."
        ) from error
    return pa.float64() if len(types) > 1 and pa.types.is_floating(widest) else widest
