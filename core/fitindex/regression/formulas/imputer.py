"""Fill a formula's missing predictors, with values learnt from the rows fitted."""

import copy
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from fitindex.arrays import Array
from fitindex.data.column import Column, Levels, as_column, as_levels, missing_in
from fitindex.data.table import DataTable
from fitindex.errors import InputError, counted, describe, listing
from fitindex.regression.fitting.design import check_cells
from fitindex.regression.formulas.expression import Expression
from fitindex.seeding import seeded
from fitindex.splines import quantiles

_T = TypeVar("_T")
_MOST_COLUMNS_LISTED = 20


class Transformer(Protocol):
    """An imputer with scikit-learn's methods."""

    def fit(self, values: Array, /) -> object: ...
    def transform(self, values: Array, /) -> object: ...


ImputeMethod = Literal["median"] | Transformer


def check_imputer(method: object) -> None:
    """Refuse anything but "median" or an instance of an imputer."""
    has_methods = hasattr(method, "fit") and hasattr(method, "transform")
    is_imputer = has_methods and not isinstance(method, type)
    is_median = isinstance(method, str) and method == "median"
    if not is_imputer and not is_median:
        raise InputError(
            'impute= must be "median" or a scikit-learn imputer, such as KNNImputer(), not '
            f"{method!r}."
        )


class Imputer:
    """Fills categories with their commonest level, and numbers by `method`.

    It sees only the columns that the `expressions` read, which are its `names`. Those in
    `categorical` count as categories even if they hold numbers. It fills nothing until `learnt`.
    """

    def __init__(
        self,
        method: ImputeMethod,
        expressions: Iterable[Expression],
        table: DataTable,
        categorical: Collection[Hashable],
    ) -> None:
        self._method = method
        self.names: list[Hashable] = []
        declared_categorical = set(categorical)
        for expression in expressions:
            if expression.columns_with_missing_handled:
                raise InputError(
                    f"{expression.text!r} handles missing values itself, so it cannot be combined "
                    "with impute=. Compute it as a column first."
                )
            self.names += [name for name in expression.columns if name not in self.names]
            declared_categorical |= expression.categorical_columns
        self._numeric_names = [
            name
            for name in self.names
            if name not in declared_categorical
            and not isinstance(table.column(name), Levels)
            and not table.is_boolean(name)
        ]
        self._fill_values: dict[Hashable, Hashable] = {}
        """What fills each column, except those that a scikit-learn imputer fills row by row."""
        self._fitted_transformer: Any = None

    def learnt(self, table: DataTable, subjects: Array | None) -> "Imputer":
        """A copy that has learnt from a table, whose rows may each stand for several `subjects`."""
        learnt = copy.copy(self)
        learnt._fill_values = {}
        for name in self.names:
            column = table.column(name)
            missing = missing_in(column)
            present = np.arange(table.n_rows) if missing is None else np.flatnonzero(~missing)
            if not len(present):
                raise InputError(f"{name!r} has no value in the training data to impute from.")
            counts = None if subjects is None else subjects[present]
            if name not in self._numeric_names:
                levels = as_levels(column[present])
                commonest = np.bincount(levels.codes, counts).argmax()
                learnt._fill_values[name] = levels.labels[commonest]
            elif isinstance(self._method, str):
                learnt._fill_values[name] = _median(table.floats(name)[present], counts)
        if self._numeric_names and not isinstance(self._method, str):
            from sklearn.base import clone

            matrix = self._numeric_matrix(table)
            if subjects is not None:  # The imputer is given a row for each subject.
                check_cells(int(subjects.sum()) * len(self._numeric_names))
                matrix = np.repeat(matrix, subjects.astype(int), axis=0)
            learnt._fitted_transformer = _call_imputer(
                lambda: seeded(clone(self._method), 0).fit(matrix)
            )
            learnt._transformed(matrix[:100])  # This refuses an imputer that does more than fill.
        return learnt

    def filled(self, table: DataTable, names: Sequence[Hashable]) -> DataTable:
        """The table with the missing values of the named columns filled."""
        missing = {
            name: mask for name in names if (mask := missing_in(table.column(name))) is not None
        }
        columns = {
            name: _filled_column(table.column(name), mask, self._fill_values[name])
            for name, mask in missing.items()
            if name in self._fill_values
        }
        for_transformer = [name for name in missing if name not in columns]
        if for_transformer:
            matrix = self._numeric_matrix(table)
            incomplete = np.logical_or.reduce([missing[name] for name in for_transformer])
            matrix[incomplete] = self._transformed(matrix[incomplete])
            for name in for_transformer:
                columns[name] = matrix[:, self._numeric_names.index(name)].copy()
        return table.changed(columns) if columns else table

    def describe(
        self, names: Sequence[Hashable], training: DataTable, test: DataTable | None
    ) -> str:
        """Say which of the named columns were filled, in how many rows, and with what."""
        phrases = [self._describe_column(name, training, test) for name in names]
        phrases = [phrase for phrase in phrases if phrase]
        if not phrases:
            return ""
        method = "the median" if isinstance(self._method, str) else type(self._method).__name__
        if set(names) - set(self._numeric_names):
            method += ", or the most frequent level for a categorical predictor"
        text = f"{method}: {'; '.join(phrases[:_MOST_COLUMNS_LISTED])}"
        if len(phrases) > _MOST_COLUMNS_LISTED:
            text += f"; and {len(phrases) - _MOST_COLUMNS_LISTED:,} more"
        return text

    def _describe_column(self, name: Hashable, training: DataTable, test: DataTable | None) -> str:
        """A phrase such as "age in 3 training rows (as 41)", or "" if the column is complete."""
        row_counts = []
        for noun, table in (("training row", training), ("test row", test)):
            missing = None if table is None else missing_in(table.column(name))
            if missing is not None:
                count = counted(missing.sum(), noun)
                row_counts.append(f"all {count}" if missing.all() else count)
        if not row_counts:
            return ""
        phrase = f"{name} in {' and '.join(row_counts)}"
        if name in self._fill_values:
            value = self._fill_values[name]
            phrase += f" (as {value:.6g})" if isinstance(value, float) else f" (as {value!r})"
        return phrase

    def _numeric_matrix(self, table: DataTable) -> Array:
        """The numeric columns, with the axes (row, column) and NaN where a value is missing."""
        matrix = np.full((table.n_rows, len(self._numeric_names)), np.nan)
        for position, name in enumerate(self._numeric_names):
            column = table.column(name)
            if not isinstance(column, Levels):
                matrix[:, position] = column
            elif (column.codes >= 0).any():
                raise InputError(f"{name!r} holds numbers in the training data, but text here.")
        return matrix

    def _transformed(self, matrix: Array) -> Array:
        """The matrix as the scikit-learn imputer fills it, with its present values untouched."""

        def transform() -> Array:
            # Without a fresh copy, an imputer that draws its values would give others in each call.
            transformer = copy.deepcopy(self._fitted_transformer)
            return np.asarray(transformer.transform(matrix.copy()), float)

        imputed = _call_imputer(transform)
        present = ~np.isnan(matrix)
        if imputed.shape != matrix.shape or not np.allclose(
            imputed[present], matrix[present], rtol=1e-6, atol=0
        ):
            raise InputError(
                f"The imputer must return the columns {listing(self._numeric_names)} as they are, "
                "with their missing values filled. Leave out any scaling or added indicators."
            )
        return np.where(present, matrix, imputed)


def _call_imputer(step: Callable[[], _T]) -> _T:
    """Run a step of the caller's imputer, and report any failure as bad input."""
    try:
        return step()
    except Exception as error:
        raise InputError(f"The imputer failed. {describe(error)}") from error


def _median(values: Array, counts: Array | None) -> float:
    if counts is None:
        return float(np.median(values))
    return float(quantiles(values, np.array([0.5]), counts)[0])


def _filled_column(column: Column, missing: Array, value: Any) -> Column:
    """A column with `value` in the rows where the mask `missing` is true."""
    if missing.all():  # Nothing shows whether it holds numbers or text.
        return as_column(np.full(len(missing), value), "The imputed value")
    if not isinstance(column, Levels):
        if isinstance(value, str):
            raise InputError(
                f"A column holds numbers here, but text such as {value!r} in the training data."
            )
        return np.where(missing, value, column.astype(float))
    labels = column.labels if value in column.labels else (*column.labels, value)
    codes = np.where(missing, labels.index(value), column.codes.astype(np.int32))
    return replace(column, codes=codes, labels=labels)
