"""A design matrix held as columns, so that the caller's data need not be copied."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fitindex import limits
from fitindex.arrays import BLOCK, Array, Rows, blocks, locked, thread_map
from fitindex.caching import cached
from fitindex.errors import InputError
from fitindex.regression.fitting.slab import SLAB_CELLS, InPlaceSlab, Slab

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SUBSAMPLE = 32_768
"""Rows that are enough for a first look at a large design."""

_N_SHARES = 8
"""The slabs are dealt into this many shares, so that no sum depends on the number of threads."""

Totals = TypeVar("Totals", bound=tuple[Array | float, ...])


def check_size(n_params: int) -> None:
    """Refuse a model with more parameters than the limit."""
    if n_params > limits.PARAMETERS:
        raise InputError(
            f"The model has {n_params:,} parameters, and the limit is {limits.PARAMETERS:,}. "
            "Drop terms or merge levels."
        )


def check_cells(cells: int) -> None:
    """Refuse a model that needs a matrix with more cells than the limit."""
    if cells > limits.DESIGN_CELLS:
        raise InputError(
            f"The model would need {cells:,} cells, and the limit is {limits.DESIGN_CELLS:,}. Fit "
            "on fewer rows or terms, or group the rows and give trials=."
        )


class Design:
    """The matrix X, as dense columns and one sparse matrix for wide categorical terms.

    `parts` are taken in order. Each is one float64 column, or a SciPy sparse block of columns.
    They are told apart by `ndim`, since SciPy's sparse module is imported only if it is needed.
    """

    def __init__(self, parts: Sequence[Any], n_rows: int) -> None:
        self.n_rows = n_rows
        self.parts: list[Any] = [locked(part) if part.ndim == 1 else part for part in parts]
        self.dense: list[Array] = [part for part in self.parts if part.ndim == 1]
        self.width = len(self.dense)
        self.sparse: csr_array | None = None
        if len(self.dense) < len(parts):
            from scipy.sparse import hstack

            sparse_parts = [part for part in parts if part.ndim == 2]
            sparse = sparse_parts[0] if len(sparse_parts) == 1 else hstack(sparse_parts, "csr")
            self.sparse = sparse
            self.width += sparse.shape[1]

    @cached
    def is_dense(self) -> Array:
        """A mask of the columns that are stored densely."""
        part_is_dense = np.array([part.ndim == 1 for part in self.parts], bool)
        return np.repeat(part_is_dense, self._part_widths())

    def _part_widths(self) -> list[int]:
        return [1 if part.ndim == 1 else part.shape[1] for part in self.parts]

    def take(self, rows: Rows) -> "Design":
        """The design of some rows, given as positions or a slice."""
        n_rows = len(range(self.n_rows)[rows]) if isinstance(rows, slice) else len(rows)
        return Design([part[rows] for part in self.parts], n_rows)

    def column(self, position: int) -> Array:
        """One column as a dense vector."""
        if self.is_dense[position]:
            return self.dense[int(np.count_nonzero(self.is_dense[:position]))]
        return self.dot(np.eye(1, self.width, position).ravel())

    def select(self, wanted: Array) -> "Design":
        """The design of the columns where a mask is true."""
        masks = np.split(wanted, np.cumsum(self._part_widths())[:-1]) if self.parts else []
        parts = []
        for part, mask in zip(self.parts, masks, strict=True):
            if mask.any():
                parts.append(part if mask.all() else part[:, mask])
        return Design(parts, self.n_rows)

    def joined(self, parts: Sequence[Any]) -> "Design":
        """The design with more columns after its own."""
        return Design([*self.parts, *parts], self.n_rows)

    def scaled_copies(self, scales: Iterable[Array]) -> "Design":
        """A copy of the columns for each vector of `scales`, with the rows multiplied by it."""
        parts = [
            part * scale if part.ndim == 1 else part.multiply(scale[:, None]).tocsr()
            for scale in scales
            for part in self.parts
        ]
        return Design(parts, self.n_rows)

    @cached
    def constant(self) -> Array | None:
        """Coefficients that give a column of ones, if one column is constant."""
        if not self.n_rows:
            return None
        for position, column in enumerate(self.dense):
            first = column[0]
            if not first or first != column[-1]:
                continue
            is_broadcast = not column.strides[0]
            if is_broadcast or (column == first).all():
                if self.sparse is not None:
                    position = np.flatnonzero(self.is_dense)[position]
                coefficients = np.zeros(self.width)
                coefficients[position] = 1 / first
                return coefficients
        return None

    def dot(self, coefficients: Array) -> Array:
        """X b, added column by column so that equal rows get bit-equal results."""
        total = np.zeros(self.n_rows)
        if self.sparse is not None:
            total += self.sparse @ coefficients[~self.is_dense]
            coefficients = coefficients[self.is_dense]

        def add_dense_columns(rows: slice) -> None:
            block_total = total[rows]
            for column, coefficient in zip(self.dense, coefficients, strict=True):
                if coefficient:
                    block_total += coefficient * column[rows]

        row_blocks = blocks(self.n_rows)
        thread_map(add_dense_columns, row_blocks, worthwhile=len(row_blocks) > 4)
        return total

    def times(self, coefficients: Array) -> Array:
        """X b, in the quickest way, for where equal rows may differ by rounding."""
        if self.n_rows <= self.slab_rows:
            return self._whole_slab.dot(coefficients)
        return self.dot(coefficients)

    def gram(self, weights: Array | None = None) -> Array:
        """X'WX, for weights that are not negative."""

        def of_slab(slab: Slab, rows: slice) -> tuple[Array]:
            return (slab.gram(None if weights is None else weights[rows]),)

        (gram,) = self.total(of_slab)
        return gram

    def tdot(self, values: Array) -> Array:
        """X'v, for a vector or a matrix with a row for each row of the design."""
        (products,) = self.total(lambda slab, rows: (slab.tdot(values[rows]),))
        return products

    def total(self, work: Callable[[Slab, slice], Totals], *, in_place: bool = False) -> Totals:
        """Add up, element by element, the tuples that `work` returns for each slab of rows.

        Work that only multiplies by vectors is quicker `in_place`, where no slab is copied.
        """
        if self.sparse is not None or self.n_rows <= self.slab_rows or not self.width:
            in_place = False
        row_blocks = blocks(self.n_rows, self._in_place_rows() if in_place else self.slab_rows)
        if len(row_blocks) == 1 and not in_place:
            with np.errstate(all="ignore"):
                return work(self._whole_slab, row_blocks[0])

        def of_rows(rows: slice) -> Totals:
            slab = InPlaceSlab(self._runs, self.width, rows) if in_place else self.slab(rows)
            return work(slab, rows)

        def of_share(share: list[slice]) -> Totals:
            with np.errstate(all="ignore"):
                return _summed(map(of_rows, share))

        shares = [row_blocks[start::_N_SHARES] for start in range(min(_N_SHARES, len(row_blocks)))]
        # A slab in place is less work, so it takes more of them to repay a thread.
        most_without_threads = 16 if in_place else 4
        worthwhile = len(row_blocks) > most_without_threads
        return _summed(thread_map(of_share, shares, worthwhile=worthwhile))

    def slab(self, rows: slice) -> Slab:
        """A copy of some consecutive rows, laid out for BLAS."""
        dense = np.empty((len(self.dense), rows.stop - rows.start))
        for copied, column in zip(dense, self.dense, strict=True):
            copied[:] = column[rows]
        if self.sparse is None:
            return Slab(dense)
        return Slab(dense, self.sparse[rows], self.is_dense)

    @property
    def slab_rows(self) -> int:
        """The number of rows in a slab, which is chosen so that a slab stays in cache."""
        size = BLOCK if self.sparse is not None else SLAB_CELLS // (len(self.dense) + 2)
        size = max(size, 4_096, 4 * self.width)
        return max(min(size, self.n_rows), 1)

    def _in_place_rows(self) -> int:
        # Each run costs a call, so many runs need longer slabs than the cache would suggest.
        return min(max(SLAB_CELLS // self.width, 512 * len(self._runs)), SUBSAMPLE)

    @cached
    def _whole_slab(self) -> Slab:
        return self.slab(slice(0, self.n_rows))

    @cached
    def _runs(self) -> list[Array]:
        """Views of the dense columns as the rows of matrices. Neighbours in memory share one."""
        runs: list[list[Array]] = []
        next_address = None
        for column in self.dense:
            is_contiguous = column.strides == (8,)
            address = column.ctypes.data if is_contiguous else None
            if address is None or address != next_address:
                runs.append([])
            runs[-1].append(column)
            next_address = None if address is None else address + column.nbytes
        matrices = []
        for run in runs:
            first = run[0]
            strides = (first.nbytes, *first.strides)
            matrices.append(as_strided(first, (len(run), self.n_rows), strides, writeable=False))
        return matrices


def _summed(addends: Iterable[Totals]) -> Totals:
    """The element-by-element sum of one or more tuples of the same length."""
    remaining = iter(addends)
    totals: tuple[Array | float, ...] = next(remaining)
    for addend in remaining:
        totals = tuple(a + b for a, b in zip(totals, addend, strict=True))
    return cast(Totals, totals)
