"""Array plumbing shared by every layer: cache-sized blocks, threads and read-only views."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array, for type annotations."""
Rows: TypeAlias = Array | slice
"""A choice of rows: a mask, positions or a slice."""
T = TypeVar("T")
R = TypeVar("R")

BLOCK = 131_072
"""Rows at a time: few enough to stay in cache, and enough that threads seldom wait for the GIL."""

ALL = slice(None)
"""Every row, as `Rows`."""

_MOST_FOR_ONE_BLAS_THREAD = 10_000
_MOST_CLASSES_BY_MASK = 4
_FEWEST_ROWS_BY_MASK = 4_000

_worker = threading.local()
"""Its attribute `busy` is set in the threads that `thread_map` starts."""


@functools.cache
def _keep_freed_memory() -> None:
    """Make the C library reuse each block's temporary arrays, and not fault them in anew.

    glibc keeps freed memory up to twice the largest array that it has seen freed. So we free a
    large one. It is never written to, and costs nothing.
    """
    np.empty(24 * BLOCK)


def blocks(n_rows: int, size: int = BLOCK) -> list[slice]:
    """Consecutive slices that cover the rows. There is always at least one."""
    _keep_freed_memory()
    return [slice(start, min(start + size, n_rows)) for start in range(0, max(n_rows, 1), size)]


def take(values: Array | None, rows: Rows) -> Array | None:
    """Rows of an array that may be absent."""
    return None if values is None else values[rows]


def constant(value: float, length: int) -> Array:
    """A read-only column of one value, which takes no memory."""
    return np.ndarray(length, float, np.float64(value).tobytes(), strides=(0,))


def layout(values: Array) -> Literal["F", "K"]:
    """The order to copy a matrix in. NumPy is slow along short rows, unless columns lie whole."""
    return "F" if values.ndim == 2 and values.shape[1] <= 32 else "K"


def locked(values: Array) -> Array:
    """A view that cannot be written to, nor made writable again."""
    return np.asarray(values.data.toreadonly())


def cores() -> int:
    """The number of processors that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _thread_pools() -> Any:
    """The controller of native thread pools. Making one scans the loaded libraries."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _BlasLimit:
    """Holds BLAS to one thread. That is process-wide, so the last caller to leave lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _thread_pools().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_blas_limit = _BlasLimit()


def one_blas_thread() -> AbstractContextManager[object]:
    """Stop BLAS from starting threads of its own, which would compete with ours."""
    return _blas_limit


def _mark_as_worker() -> None:
    _worker.busy = True


def thread_map(work: Callable[[T], R], items: Sequence[T], *, worthwhile: bool) -> list[R]:
    """`work(item)` for each of `items`, in order.

    Threads are used if the caller finds that `worthwhile`, and no outer call already uses them.
    """
    workers = min(cores(), len(items), 8)
    if not worthwhile or workers < 2 or getattr(_worker, "busy", False):
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(workers, initializer=_mark_as_worker)
    try:
        with one_blas_thread():
            return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def weighted_total(counts: Array, values: Array) -> Any:
    """The sum along the first axis of `values`, each row multiplied by its count."""
    if values.ndim == 1 and len(values) > _MOST_FOR_ONE_BLAS_THREAD:
        # BLAS would start threads, which stall for milliseconds when other processes are busy.
        return np.einsum("i,i", counts, values)
    return counts.dot(values)


def class_totals(y: Array, counts: Array | None, n_classes: int) -> Array:
    """The number of subjects in each class."""
    if n_classes == 2 and counts is None:
        events = np.count_nonzero(y)
        return np.array([len(y) - events, events], float)
    if n_classes > _MOST_CLASSES_BY_MASK or len(y) < _FEWEST_ROWS_BY_MASK:
        return np.bincount(y, counts, n_classes).astype(float)
    # A bincount of few classes waits on each addition, so a mask for each class is quicker.
    masks = (y == number for number in range(n_classes))
    if counts is None:
        return np.array([np.count_nonzero(mask) for mask in masks], float)
    return np.array([weighted_total(counts, mask) for mask in masks], float)
