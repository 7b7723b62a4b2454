"""For the command: choose between memory and Dask, connect, and open a file lazily."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from fitindex.data.files.contract import Columns, Partitions
from fitindex.data.files.read import blaming, reader_for
from fitindex.engine.registry import Registry
from fitindex.errors import InputError, PluginError, describe, import_extra

_WORKING_COPIES = 6
"""A report's peak memory, as a multiple of its columns'."""

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def connect(address: str | None) -> AbstractContextManager[object]:
    """Use this scheduler while the context lasts, or the local one if there is no address."""
    if address is None:
        return nullcontext()
    distributed = import_extra("distributed", "dask")
    try:
        client: AbstractContextManager[object] = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address}. {describe(error)}"
        ) from error
    return client


def outgrows_memory(file: str, wanted: Callable[[str], bool]) -> bool:
    """Whether a file can be read in parts, is too large for memory, and Dask is installed."""
    partitions = _partitions(file, wanted) if find_spec("distributed") else None
    return partitions is not None and _WORKING_COPIES * partitions.memory > available_memory()


def available_memory() -> int:
    """The bytes that are free, or a container's limit if that is less."""
    limits = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    free: int = import_extra("psutil", "dask").virtual_memory().available
    return min([free, *(int(limit) for limit in limits if limit.isdigit())])


def read_partitioned(file: str, wanted: Callable[[str], bool]) -> Any:
    """The rows that `fi.read` would give, as a Dask DataFrame."""
    dataframe = import_extra("dask.dataframe", "dask")
    partitions = _partitions(file, wanted)
    if partitions is None:
        raise InputError(f"Cannot read {file} in parts, as Dask needs. Save it as Parquet.")
    with import_extra("dask", "dask").config.set({"dataframe.convert-string": False}):
        return dataframe.from_map(
            _read_part, list(partitions.parts), meta=partitions.empty, enforce_metadata=False
        )


def _read_part(part: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    return part()


def _partitions(file: str, wanted: Callable[[str], bool]) -> Partitions | None:
    """The file's parts, or None if its reader cannot divide it."""
    reader = reader_for(file, Registry())
    if reader.info.partitions is None:
        return None
    with blaming(file, reader):
        partitions = reader.info.partitions(Path(file).expanduser().absolute(), Columns(wanted))
        if not isinstance(partitions, Partitions):
            raise PluginError(
                "The reader's partitions function must return a fitindex.reading.Partitions."
            )
    return partitions
