"""Several named test samples, read as one table."""

from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from fitindex import limits
from fitindex.data.column import NUMBERS, Levels
from fitindex.data.table import DataTable, Labelled
from fitindex.errors import InputError
from fitindex.notes import Note


def holds_tables(test: object) -> bool:
    """Whether a mapping holds tables, as opposed to the columns of one table."""
    return isinstance(test, Mapping) and any(map(is_table, test.values()))


def is_table(value: object) -> bool:
    """Whether a value is a table, as opposed to a column or a bare matrix."""
    if isinstance(value, Labelled):
        return True
    if isinstance(value, Mapping):  # A column may be a mapping too, from row labels to values.
        return any(map(pd.api.types.is_list_like, value.values()))
    return any(hasattr(type(value), name) for name in ("columns", "column_names"))


class Stacked(DataTable):
    """The samples' rows one after another. A column is joined when it is first used.

    `samples` gives each row's sample, and `training` names those that are `data` itself.
    """

    def __init__(self, tables: Mapping[Hashable, object], data: object) -> None:
        if len(tables) > limits.SUBGROUPS:
            raise InputError(
                f"test= has {len(tables):,} samples. The limit is {limits.SUBGROUPS:,}."
            )
        parts = [DataTable(table, f"test sample {name!r}") for name, table in tables.items()]
        self.parts = parts
        are_matrices = not any(part.names for part in parts)
        for part in parts:
            if not part.n_rows or not (part.names or are_matrices):
                raise InputError(f"There are no rows, or no named columns, in {part.role}.")
        super().__init__(_stacked_matrices(parts) if are_matrices else pd.DataFrame(), "test")
        self.names = list(dict.fromkeys(name for part in parts for name in part.names))
        self.n_rows = sum(part.n_rows for part in parts)
        labels = [part.labels for part in parts if part.labels is not None]
        self.labels = reduce(pd.Index.append, labels) if len(labels) == len(parts) else None
        self.notes = _joined_notes(parts)
        self.value_labels = {
            name: pairs for part in parts for name, pairs in part.value_labels.items()
        }
        self.variable_labels = {
            name: label for part in parts for name, label in part.variable_labels.items()
        }
        self.optional: set[Hashable] = set()
        """The columns that are all missing in a sample that lacks them, as its outcome may be."""
        self.weighted_by = next((part.weighted_by for part in parts if part.weighted_by), None)
        codes = np.arange(len(parts), dtype=np.int16).repeat([part.n_rows for part in parts])
        self.samples = Levels(codes, tuple(tables))
        self.training = [name for name, table in tables.items() if _is_same_table(table, data)]
        if len(self.training) == len(tables):
            raise InputError("test= holds only the training data. Add a sample of other rows.")

    def span(self, number: int) -> slice:
        """The rows of one sample."""
        start, stop = self.samples.codes.searchsorted([number, number + 1]).tolist()
        return slice(start, stop)

    def find(self, name: Hashable) -> Any:
        """The column that `name` stands for, as the first sample that has it spells it."""
        holders = [part for part in self.parts if part.has(name)]
        return holders[0].find(name) if holders else self.parts[0].find(name)

    def has(self, name: Hashable) -> bool:
        return any(part.has(name) for part in self.parts)

    def whole_columns(self) -> list[Any]:
        return [name for name in self.names if all(name in part.names for part in self.parts)]

    def _spelling(self, name: Hashable) -> "pd.Series[str] | None":
        """The text of a column of numbers, if every sample kept it. Else they match by number."""
        spellings = [part._spelling(name) for part in self.parts]
        pieces = [texts for texts in spellings if texts is not None]
        return pd.concat(pieces, ignore_index=True) if len(pieces) == len(self.parts) else None

    def _native(self, name: Hashable) -> pd.Series:
        """Join the samples' columns, which must all hold numbers or all hold something else."""
        pieces = [self._piece(part, name) for part in self.parts]
        role_by_holds_numbers = {
            _holds_numbers(piece): part.role
            for piece, part in zip(pieces, self.parts, strict=True)
            if piece.notna().any()
        }
        if len(role_by_holds_numbers) > 1:
            raise InputError(
                f"Column {name!r} holds numbers in {role_by_holds_numbers[True]}, but not in "
                f"{role_by_holds_numbers[False]}."
            )
        return pd.concat(_with_common_type(pieces), ignore_index=True)

    def _piece(self, part: DataTable, name: Hashable) -> pd.Series:
        """One sample's column. An optional one that it lacks is all missing, in another's type."""
        holder = part
        if not part.has(name) and self.find(name) in self.optional:
            holder = next((other for other in self.parts if other.has(name)), part)
        piece = holder.series(name)
        if holder is part:
            return piece
        no_rows = piece[:0]
        return no_rows.reindex(range(part.n_rows))


def _stacked_matrices(parts: Sequence[DataTable]) -> object:
    """One matrix from the samples' dense or sparse matrices of features."""
    matrices = [part.features(()) for part in parts]
    for part, matrix in zip(parts, matrices, strict=True):
        if not matrix.shape[1]:
            raise InputError(f"There are no rows, or no named columns, in {part.role}.")
        if matrix.shape[1] != matrices[0].shape[1]:
            raise InputError(
                f"The number of columns is {matrices[0].shape[1]:,} in {parts[0].role}, but "
                f"{matrix.shape[1]:,} in {part.role}."
            )
    # Some models take a sparse matrix's absent cells as missing, so no sample changes its kind.
    are_sparse = {hasattr(matrix, "tocsr") for matrix in matrices}
    if len(are_sparse) > 1:
        raise InputError("The matrices of the test samples must be all dense or all sparse.")
    if not are_sparse.pop():
        return np.vstack(matrices)
    from scipy import sparse

    return sparse.vstack(matrices, format="csr")


def _joined_notes(parts: Sequence[DataTable]) -> dict[Hashable, str]:
    """For each column, the distinct notes of all the samples."""
    notes_by_column: dict[Hashable, list[str]] = {}
    for part in parts:
        for column, note in part.notes.items():
            notes_by_column.setdefault(column, []).append(note)
    return {column: Note.of(*dict.fromkeys(notes)) for column, notes in notes_by_column.items()}


def _is_same_table(sample: object, data: object) -> bool:
    if sample is data:
        return True
    return type(sample) is type(data) and hasattr(sample, "equals") and bool(sample.equals(data))


def _holds_numbers(column: pd.Series) -> bool:
    values = column.dtype.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    return pd.api.types.infer_dtype(values, skipna=True) in NUMBERS


def _with_common_type(pieces: Sequence[pd.Series]) -> Sequence[pd.Series]:
    """Give categorical pieces the same categories, and make booleans integers beside numbers.

    Left alone, pandas would join categories that differ as text, and booleans as objects.
    """
    dtypes = [piece.dtype for piece in pieces if isinstance(piece.dtype, pd.CategoricalDtype)]
    if len(dtypes) == len(pieces):
        categories = reduce(pd.Index.append, [dtype.categories for dtype in dtypes]).unique()
        return [piece.cat.set_categories(categories, dtypes[0].ordered) for piece in pieces]
    if any(piece.dtype.kind in "iuf" for piece in pieces):
        return [piece.astype(int) if piece.dtype == bool else piece for piece in pieces]
    return pieces
