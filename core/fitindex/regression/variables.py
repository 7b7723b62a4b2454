"""A column of the table as a predictor: a number, or categories with a reference."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitindex.arrays import Array
from fitindex.data.column import Column, Levels, as_levels
from fitindex.data.table import DataTable
from fitindex.data.value_labels import as_stored
from fitindex.errors import InputError, listing, plain
from fitindex.regression.formulas.factors import EncodedFactor


class _WeightedTable(NamedTuple):
    """The rows fitted in one imputation, and the weight of each."""

    table: DataTable
    weights: Array


@dataclass(frozen=True, eq=False)
class TableVariable:
    """A column as a `Variable`, the protocol in `bundle/fit.py` that describes its members."""

    name: Hashable
    levels: tuple[Hashable, ...]
    reference: Hashable
    _imputations: tuple[_WeightedTable, ...]

    @classmethod
    def of(
        cls, name: Hashable, table: DataTable, counts: Array, factors: Iterable[EncodedFactor]
    ) -> "TableVariable":
        """Describe a column, taking its levels and reference as the model's `factors` do."""
        column = table.column(name)
        imputations = (_WeightedTable(table, counts),)
        factor = next((f for f in factors if _has_a_level_for_each_value(f, name, column)), None)
        if factor is None and not isinstance(column, Levels) and not _is_flag(column):
            return cls(name, (), None, imputations)
        levels = as_levels(column).observed()
        if not isinstance(column, Levels) and column.dtype == bool:
            # As in the design, a boolean has both levels, whichever of them occur.
            levels = Levels(column.astype(np.int8), (False, True))
        reference = levels.labels[0]
        factor_reference = None if factor is None else factor.coding(reduced=True).reference
        if factor is not None and factor_reference is not None:
            # The factor's labels need not be the column's, so they are matched through a row.
            assert isinstance(factor.values, Levels)
            code = [str(label) for label in factor.values.labels].index(factor_reference)
            first_row = (factor.values.codes == code).argmax()
            reference = levels.labels[levels.codes[first_row]]
        return cls(name, levels.labels, reference, imputations)

    def pooled_with(self, others: Sequence["TableVariable"]) -> "TableVariable":
        """The variable with the levels that all imputations share.

        It is numeric if it is so in any imputation, as a numeric variable has no levels.
        """
        levels = tuple(
            level for level in self.levels if all(level in other.levels for other in others)
        )
        reference = self.reference if self.reference in levels else next(iter(levels), None)
        imputations = tuple(rows for variable in (self, *others) for rows in variable._imputations)
        return TableVariable(self.name, levels, reference, imputations)

    def quantiles(self, shares: Sequence[float]) -> Array:
        if self.levels:
            raise InputError(f"{self.name!r} is categorical, so it has no quantiles.")
        values = np.concatenate([rows.table.floats(self.name) for rows in self._imputations])
        weights = np.concatenate([rows.weights for rows in self._imputations])
        usable = np.flatnonzero(~np.isnan(values) & (weights > 0))
        order = usable[values[usable].argsort()]
        cumulative = weights[order].cumsum()
        # The targets are lowered a little, so that rounding does not pass over a value.
        targets = np.multiply(shares, cumulative[-1] * (1 - 1e-12))
        quantiles: Array = values[order[cumulative.searchsorted(targets)]]
        return quantiles

    def held(self, value: object) -> Hashable:
        table = self._imputations[0].table
        # The value is tried as it is, and then as a code or a value label.
        for candidate in (plain(value), plain(as_stored(table, self.name, value))):
            if self.levels:
                matches = [x for x in self.levels if x == candidate or str(x) == str(candidate)]
                if matches:
                    return matches[0]
            elif isinstance(candidate, int | float) and math.isfinite(candidate):
                return candidate
        if self.levels:
            raise InputError(
                f"{self.name!r} has no level {plain(value)!r} in the training data. Its levels "
                f"are {listing(self.levels)}."
            )
        raise InputError(f"{self.name!r} holds numbers, so it cannot be set to {plain(value)!r}.")

    def constant_column(self, value: object) -> Column:
        """The column with one value in every row."""
        table = self._imputations[0].table
        stored = self.held(value)
        column = table.column(self.name)
        if isinstance(column, Levels):
            return replace(column, codes=np.full_like(column.codes, column.labels.index(stored)))
        return np.full(table.n_rows, stored, column.dtype if self.levels else float)


def _is_flag(column: Array) -> bool:
    """Whether a column is boolean, or holds both 0 and 1 and nothing else."""
    return column.dtype == bool or bool(
        column.min() == 0 and column.max() == 1 and np.isin(column, (0, 1)).all()
    )


def _has_a_level_for_each_value(factor: EncodedFactor, name: Hashable, column: Column) -> bool:
    """Whether a factor is the column as categories. `C(x)` is, and `I(x > 5)` seldom is."""
    if not isinstance(factor.values, Levels) or factor.expression.columns != [name]:
        return False
    values = column.codes if isinstance(column, Levels) else column
    return (
        len(pd.unique(values)) == len(factor.values.observed().labels) == len(factor.labels or ())
    )
