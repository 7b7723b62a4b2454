"""A factor's values as numeric columns or as categories, coded as on the rows fitted."""

import copy
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fitindex.arrays import Array
from fitindex.data.column import Levels, as_column, as_levels
from fitindex.data.table import DataTable
from fitindex.errors import InputError, counted, describe, listing
from fitindex.regression.formulas.expression import Expression
from fitindex.regression.formulas.level_checks import check_levels
from fitindex.regression.formulas.references import find_level
from fitindex.regression.formulas.structure import Factor
from fitindex.regression.formulas.transforms import DeclaredCategories, TransformState

Values = dict[str, Array] | Levels
"""A numeric factor's columns by name, or a categorical factor's levels."""


class ContrastCoding(NamedTuple):
    """How a categorical factor's levels become design columns."""

    matrix: Array
    """The contrasts, with the axes (level, design column)."""
    names: list[str]
    """The name of each design column, such as "sex[T.m]"."""
    levels: list[str]
    """The level, or the contrast's own label, that each design column stands for."""
    reference: str | None
    """The level whose contrasts are all 0, if there is one."""


class EncodedFactor:
    """A factor with what it learnt from the rows fitted: its levels, knots or scaling.

    `values` are its values in those rows, and `text` is its label. `labels` are its levels, or None
    if it is numeric. `state` holds what each of its transforms learnt. Giving a `reference` level
    makes a numeric column categorical.
    """

    def __init__(
        self,
        factor: Factor,
        label: str,
        table: DataTable,
        subjects: Array | None,
        reference: Hashable = None,
    ) -> None:
        self.expression = Expression(factor, table)
        self.text = label
        self.state: dict[str, TransformState] = {}
        self.labels: tuple[Hashable, ...] | None = None
        self.contrasts: Any = None  # Whatever formulaic contrasts were passed to C().
        self._codings: dict[bool, ContrastCoding] = {}
        values = self._evaluate(table, subjects)
        if not self.expression.is_name and ("==" in self.text or "!=" in self.text):
            self._check_comparison(table, values)
        if reference is not None and not isinstance(values, Levels):
            values = as_levels(table.column(self.expression.columns[0]))
        if isinstance(values, Levels):
            if not _is_boolean(values):
                declared = values.declared or reference is not None
                values = replace(values.observed(), declared=declared)
                n_subjects = table.n_rows if subjects is None else subjects.sum()
                check_levels(self.text, values, n_subjects)
            self.labels = values.labels
        self.values = values
        self._reference_position = 0
        if reference is not None:
            if self.contrasts is not None:
                raise InputError(f"{label!r} has contrasts of its own, so it takes no reference.")
            name = self.expression.columns[0]
            value_labels = table.value_labels.get(name, ())
            self._reference_position = find_level(
                reference, self.labels or (), value_labels, name, "reference"
            )

    def _check_comparison(self, table: DataTable, values: Values) -> None:
        """Refuse a comparison of categories that never varies: its level is probably misspelt."""
        columns = [values.codes] if isinstance(values, Levels) else values.values()
        for name in self.expression.columns:
            column = table.column(name)
            if isinstance(column, Levels) and not any(map(np.ptp, columns)):
                raise InputError(
                    f"{self.text!r} is the same in every row. "
                    f"The values of {name!r} are {listing(column.observed().labels)}."
                )

    def apply(self, table: DataTable) -> Values:
        """The factor's values on other rows, with its learnt levels, knots and scaling."""
        values = self._evaluate(table)
        if self.labels is None:
            if not isinstance(values, Levels):
                return values
            if not _is_boolean(values):
                raise InputError(
                    f"{self.text!r} holds numbers in the training data, but text here."
                )
            return {self.text: values.codes.astype(float)}
        levels = as_levels(values if isinstance(values, Levels) else values[self.text]).observed()
        code_of = {label: code for code, label in enumerate(self.labels)}
        new_levels = [label for label in levels.labels if label not in code_of]
        if new_levels:
            raise InputError(
                f"{self.text!r} has the level {listing(new_levels)} in the rows being scored, but "
                "not in the training data. Merge it with another level, or leave out those rows."
            )
        codes = np.array([code_of[label] for label in levels.labels], np.int32)[levels.codes]
        return Levels(codes, self.labels)

    def learnt_from(
        self, training: DataTable, subjects: Array | None, whole: DataTable
    ) -> "EncodedFactor":
        """The factor on a `whole` table, with its knots or scaling from the `training` rows."""
        relearnt = copy.copy(self)
        relearnt.state = {}
        relearnt._evaluate(training, subjects)  # This fills the state.
        relearnt.values = relearnt.apply(whole)
        return relearnt

    def check_rowwise(self, table: DataTable) -> None:
        """Refuse an expression such as `x - x.mean()`, which means something else on other rows.

        The factor is evaluated again on two subsets of the rows, and must give the same values.
        """
        if self.expression.is_name:
            return
        whole = self.values
        even_rows = np.arange(0, table.n_rows, 2)[:1000]
        odd_rows = np.arange(1, table.n_rows, 2)[:3]
        for rows in (even_rows, odd_rows):
            if not len(rows):
                continue
            subset = self.apply(table.take(rows))
            if isinstance(subset, Levels) and isinstance(whole, Levels):
                same = np.array_equal(subset.codes, whole.codes[rows])
            else:
                assert isinstance(subset, dict) and isinstance(whole, dict)
                same = all(
                    np.allclose(subset[name], whole[name][rows], rtol=1e-9, atol=1e-12)
                    for name in whole
                )
            if not same:
                raise InputError(
                    f"The value of {self.text!r} in a row depends on the other rows, so it cannot "
                    "be computed for new, resampled or weighted rows. Use center(), scale() or "
                    "coded(), or compute it as a column first."
                )

    def coding(self, reduced: bool) -> ContrastCoding:
        """The factor's contrasts, with a column for each level or, if `reduced`, one fewer."""
        if reduced not in self._codings:
            if reduced and self.contrasts is not None:
                self._codings[reduced] = self._custom_coding()
            else:
                self._codings[reduced] = self._dummy_coding(reduced)
        return self._codings[reduced]

    def _dummy_coding(self, reduced: bool) -> ContrastCoding:
        """An indicator for each level, without the reference's if `reduced` (treatment coding)."""
        assert self.labels is not None
        positions = list(range(len(self.labels)))
        prefix = ""
        reference = None
        if reduced:
            positions.remove(self._reference_position)
            prefix = "T."
            reference = str(self.labels[self._reference_position])
        levels = [str(self.labels[position]) for position in positions]
        names = [f"{self.text}[{prefix}{level}]" for level in levels]
        return ContrastCoding(np.eye(len(self.labels))[:, positions], names, levels, reference)

    def _custom_coding(self) -> ContrastCoding:
        """The reduced coding by the contrasts that were passed to C()."""
        assert self.labels is not None
        try:
            contrasts = self.contrasts() if isinstance(self.contrasts, type) else self.contrasts
            frame = contrasts.get_coding_matrix(list(self.labels), reduced_rank=True)
            name_format = contrasts.get_factor_format(list(self.labels), reduced_rank=True)
        except Exception as error:
            raise InputError(
                f"The contrasts of {self.text!r} do not fit its levels, {listing(self.labels)}. "
                f"{describe(error)}"
            ) from error
        matrix = frame.to_numpy(float)
        all_zero = [label for label, row in zip(self.labels, matrix, strict=True) if not row.any()]
        reference = str(all_zero[0]) if all_zero else None
        names = [name_format.format(name=self.text, field=field) for field in frame.columns]
        return ContrastCoding(matrix, names, list(map(str, frame.columns)), reference)

    def _evaluate(self, table: DataTable, subjects: Array | None = None) -> Values:
        """The factor's values on a table. Transforms learn from it if `state` is empty."""
        if self.expression.is_name:
            name = self.expression.columns[0]
            column = table.column(name)
            if isinstance(column, Levels):
                return column
            if table.is_boolean(name):
                return _boolean_levels(column)
            return {self.text: self._require_finite(table.floats(name))}
        value = self.expression.evaluate(table, self.state, subjects)
        if isinstance(value, DeclaredCategories):
            self.contrasts = value.contrasts
            return self._require_complete(_declared_levels(self.text, value))
        if isinstance(value, dict):
            fields = {key: x for key, x in value.items() if not str(key).startswith("__")}
        elif np.ndim(value) == 2:
            field_names = getattr(value, "columns", range(1, value.shape[1] + 1))
            fields = dict(zip(field_names, np.asarray(value).T, strict=True))
        else:
            if np.isscalar(value):
                value = np.broadcast_to(value, table.n_rows)
            column = as_column(value, self.text)
            if isinstance(column, Levels):
                return self._require_complete(column)
            if column.dtype == bool:
                return _boolean_levels(column)
            return {self.text: self._require_finite(column)}
        return {f"{self.text}[{field}]": self._require_finite(x) for field, x in fields.items()}

    def _require_complete(self, levels: Levels) -> Levels:
        if levels.codes.min() < 0:
            rows = counted(np.count_nonzero(levels.codes < 0), "row")
            raise InputError(
                f"{self.text!r} gives no level for {rows}. Make the expression cover every value."
            )
        return levels

    def _require_finite(self, values: ArrayLike) -> Array:
        floats = np.ascontiguousarray(values, float)
        if not np.isfinite(floats).all():
            rows = counted(np.count_nonzero(~np.isfinite(floats)), "row")
            raise InputError(
                f"{self.text!r} is infinite or undefined in {rows}. Recode or drop those rows."
            )
        return floats


def _boolean_levels(column: Array) -> Levels:
    """A boolean is categorical, as in R and patsy, and has both its levels whichever occur."""
    return Levels(column.astype(np.int8), (False, True))


def _is_boolean(levels: Levels) -> bool:
    return not levels.declared and len(levels.labels) == 2 and levels.labels[1] is True


def _declared_levels(text: str, declared: DeclaredCategories) -> Levels:
    """The values inside C() as categories, in the order of its `levels` if it lists them."""
    levels = as_levels(as_column(declared.values, text))
    if declared.levels is None:
        return Levels(levels.codes, levels.labels, declared=True)
    levels = levels.observed()
    order = list(declared.levels)
    unlisted = [label for label in levels.labels if label not in order]
    if unlisted:
        raise InputError(f"The levels of {text!r} leave out {listing(unlisted)}.")
    codes = levels.recoded([order.index(label) for label in levels.labels], ()).codes
    return Levels(codes, tuple(order), declared=True)
