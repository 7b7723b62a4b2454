"""Open Parquet lazily, and connect to a scheduler."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from fitindex.errors import InputError, describe, import_extra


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


def read_partitioned(path: str) -> Any:
    dataframe = import_extra("dask.dataframe", "dask")
    try:
        return dataframe.read_parquet(path)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as Parquet. {describe(error)}") from error
