"""The rows that a formula's risks are averaged over, encoded again with some columns changed."""

import copy
from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple

import numpy as np

from fitindex.arrays import Array
from fitindex.caching import cached
from fitindex.data.column import Column, Levels
from fitindex.data.design import SamplingDesign
from fitindex.data.sample import Sample
from fitindex.data.table import DataTable
from fitindex.errors import InputError, Undefined, listing
from fitindex.notes import Note
from fitindex.regression.fitting.design import Design
from fitindex.regression.fitting.families import Family
from fitindex.regression.fitting.sandwich import variance_of_total
from fitindex.regression.formulas.encoder import Encoder
from fitindex.regression.formulas.factors import EncodedFactor, Values
from fitindex.regression.formulas.structure import Factor
from fitindex.regression.variables import TableVariable

_OUTSIDE = Note("outside_model", "A term of the model is undefined at those predictor values.")
_HALVINGS = 24
"""How many times an interval is halved in the search for a jump."""


class EncodedRows(NamedTuple):
    """Some or all of a model's design columns, and its offset, on a set of rows.

    `columns` gives the position of each column of `design` in the model's own design.
    """

    design: Design
    columns: Array
    offset: Array | float


class Population:
    """The observations of `sample`, which are the rows of the encoder's table.

    `offset` has a value for each. If it is computed from columns, `offset_factor` says how.
    The censored observations are among them, although the fit and its design leave those out.
    """

    def __init__(
        self, encoder: Encoder, sample: Sample, offset: Array | None, offset_factor: Factor | None
    ) -> None:
        self._encoder = encoder
        self._table = encoder.table
        self._counts = sample.counts
        self.sampling = sample.design
        self._offset = 0.0 if offset is None else offset
        self._offset_factor = offset_factor
        self._variables: dict[Hashable, TableVariable] = {}
        self._checked_rowwise: set[EncodedFactor] = set()

    def under(self, sampling: SamplingDesign) -> "Population":
        """The same rows, taken to have been sampled by another design."""
        redesigned = copy.copy(self)
        redesigned.sampling = sampling
        return redesigned

    def covariance_of_means(self, influences: Array) -> Array:
        """How some means vary with the sampling of the rows. The axes given are (mean, row)."""
        by_row = Design(list(influences), self._table.n_rows)
        return variance_of_total(self.sampling, by_row, self.shares)

    @cached
    def shares(self) -> Array:
        """Each row's weight in a mean."""
        counts = np.ones(self._table.n_rows) if self._counts is None else self._counts
        shares: Array = counts / counts.sum()
        return shares

    @cached
    def names(self) -> list[Hashable]:
        """The table's columns that the terms and the offset read, each once."""
        names = (name for factor in self._factors for name in factor.expression.columns)
        return list(dict.fromkeys(names))

    def variable(self, name: Hashable) -> TableVariable:
        name = self._table.find(name)
        if name not in self._variables:
            self._variables[name] = TableVariable.of(name, self._table, self.shares, self._factors)
        return self._variables[name]

    @cached
    def observed(self) -> EncodedRows:
        """The whole design, with no value changed."""
        design = self._encoder.predictor(Family(), None).design
        return EncodedRows(design, np.arange(design.width), self._offset)

    def with_values(self, settings: Mapping[Hashable, object]) -> EncodedRows:
        """Every row with some columns set. Only the terms that read them are encoded again."""
        changed = self._encode_changed_terms(self._constant_columns(settings))
        unchanged = ~np.isin(self.observed.columns, changed.columns)
        design = self.observed.design.select(unchanged).joined(changed.design.parts)
        columns = np.append(np.flatnonzero(unchanged), changed.columns)
        return EncodedRows(design, columns, changed.offset)

    def at_means(self, settings: Mapping[Hashable, object]) -> EncodedRows:
        """One row with some columns set, other numbers at their means, and categories as shares."""
        numeric = [name for name in self.names if not self.variable(name).levels]
        means = {name: self._mean(name) for name in numeric}
        columns = self._constant_columns(means) | self._constant_columns(settings)
        table = self._changed_table(columns)
        try:
            design = self._encoder.mean_row(table, self.shares)
            offset = float((self.shares * self._offset_on(table, columns)).sum())
        except InputError as error:
            raise Undefined(_OUTSIDE) from error
        return EncodedRows(design, np.arange(design.width), offset)

    def modifiers(self, name: Hashable) -> list[Hashable]:
        """The other columns that share a term, or the offset, with this one."""
        name = self.variable(name).name
        encoder, _ = self._encoder.terms_reading([name])
        factors = [*encoder.factors.values(), *self._factors_reading([name])]
        read = {column for factor in factors for column in factor.expression.columns}
        return [other for other in self.names if other in read and other != name]

    def difference(
        self, name: Hashable, value: object, reference: object, settings: Mapping[Hashable, object]
    ) -> EncodedRows:
        """One row: the design with a column at `value`, less the design with it at `reference`."""
        modifiers = self.modifiers(name)
        given = self._constant_columns(settings)
        if lacking := [other for other in modifiers if other not in given]:
            raise InputError(
                f"The contrast of {name!r} depends on {listing(lacking)}, which at must set."
            )
        fixed = {other: given[other] for other in modifiers}
        high = self._encode_changed_terms(fixed | self._constant_columns({name: value}))
        low = self._encode_changed_terms(fixed | self._constant_columns({name: reference}))
        # With the modifiers fixed, every row has the same difference, so the first stands for all.
        first = np.zeros(1, np.intp)
        pairs = zip(high.design.take(first).parts, low.design.take(first).parts, strict=True)
        offset = float(np.ravel(high.offset)[0] - np.ravel(low.offset)[0])
        return EncodedRows(Design([a - b for a, b in pairs], 1), high.columns, offset)

    def central_difference(
        self, name: Hashable, settings: Mapping[Hashable, object]
    ) -> tuple[EncodedRows, Array]:
        """The change in the design over a tiny step in a numeric column, and each row's step.

        The step is taken from the rows with these `settings`, which may set the column itself.
        """
        variable = self.variable(name)
        if variable.levels:
            raise InputError(f"{variable.name!r} is categorical, so it has no slope.")
        name = variable.name
        x = self._table.floats(name)
        if np.isnan(x).any():
            raise Undefined(
                Note(
                    "missing_values",
                    "The predictor {term} has missing values, so it has no average marginal "
                    "effect.",
                    term=str(name),
                )
            )
        self._check_rowwise([name])
        if any(self._has_jump(factor, name) for factor in self._factors_reading([name])):
            raise Undefined(
                Note(
                    "no_slope",
                    "The risk changes in steps with {term}, so that predictor has no average "
                    "marginal effect.",
                    "Make the steps a column of their own, or compare chosen values in "
                    'result.table("risks").',
                    term=str(name),
                )
            )
        # A step in proportion to the value suits a logarithm. Its floor keeps rounding small.
        spread = x.std() or 1.0
        fixed = self._constant_columns(settings)
        x = np.asarray(fixed.get(name, x))
        half_step = 1e-5 * np.clip(np.abs(x), 1e-5 * spread, spread)
        above = self._encode_changed_terms(fixed | {name: x + half_step})
        below = self._encode_changed_terms(fixed | {name: x - half_step})
        parts = [a - b for a, b in zip(above.design.parts, below.design.parts, strict=True)]
        change = EncodedRows(Design(parts, len(x)), above.columns, above.offset - below.offset)
        # This is the step as it was taken, after rounding, which 2 * half_step is not.
        return change, (x + half_step) - (x - half_step)

    def _mean(self, name: Hashable) -> float:
        x = self._table.floats(name)
        present = ~np.isnan(x)
        return float(np.average(x[present], weights=self.shares[present]))

    def _constant_columns(self, settings: Mapping[Hashable, object]) -> dict[Hashable, Column]:
        """For each setting, a column that has its value in every row."""
        columns = {}
        for name in settings:
            variable = self.variable(name)
            columns[variable.name] = variable.constant_column(settings[name])
        return columns

    def _changed_table(self, columns: Mapping[Hashable, Column]) -> DataTable:
        self._check_rowwise(columns)
        return self._table.changed(columns)

    def _check_rowwise(self, names: Collection[Hashable]) -> None:
        """Refuse to change columns that a factor such as `x - x.mean()` reads."""
        for factor in self._factors_reading(names):
            if factor not in self._checked_rowwise:
                try:
                    factor.check_rowwise(self._table)
                except InputError as error:
                    raise Undefined(_not_rowwise(factor)) from error
                self._checked_rowwise.add(factor)

    def _encode_changed_terms(self, columns: Mapping[Hashable, Column]) -> EncodedRows:
        """The design of the terms that read these columns, with the columns' new values."""
        table = self._changed_table(columns)
        encoder, design_columns = self._encoder.terms_reading(columns)
        try:
            design = encoder.predictor(Family(), None, table).design
            return EncodedRows(design, design_columns, self._offset_on(table, columns))
        except InputError as error:
            raise Undefined(_OUTSIDE) from error

    def _offset_on(self, table: DataTable, changed: Collection[Hashable]) -> Array | float:
        """The offset on a table in which the columns named in `changed` have new values."""
        factor = self._encoded_offset
        if factor is None or factor not in self._factors_reading(changed):
            return self._offset
        if not np.allclose(_as_matrix(factor.values)[0], self._offset):
            raise Undefined(_not_rowwise(factor))  # It learnt from rows that were since dropped.
        offset: Array = _as_matrix(factor.apply(table))[0]
        return offset

    @cached
    def _encoded_offset(self) -> EncodedFactor | None:
        factor = self._offset_factor
        if factor is None:
            return None
        return EncodedFactor(factor, factor.text, self._table, None)

    @cached
    def _factors(self) -> list[EncodedFactor]:
        """The factors of the terms, and the offset if it is computed from columns."""
        factors = list(self._encoder.factors.values())
        if self._encoded_offset is not None:
            factors.append(self._encoded_offset)
        return factors

    def _factors_reading(self, names: Collection[Hashable]) -> list[EncodedFactor]:
        return [
            factor
            for factor in self._factors
            if any(name in names for name in factor.expression.columns)
        ]

    def _has_jump(self, factor: EncodedFactor, name: Hashable) -> bool:
        """Whether a factor is discontinuous in the column `name`.

        The column's range is cut at up to 500 of its values. Each interval is bisected towards the
        half in which the factor changes more. A jump is a change that does not shrink with it.
        """
        if factor.labels is not None:
            return True
        if factor.expression.is_name:
            return False
        x = self._table.floats(name)
        rows = x.argsort()[np.linspace(0, len(x) - 1, min(len(x), 500)).astype(int)]
        probe_table = self._table.take(rows[:-1])
        low = x[rows[:-1]]
        high = x[rows[1:]]

        def factor_at(values: Array) -> Array:
            return _as_matrix(factor.apply(probe_table.changed({name: values})))

        try:
            at_low = factor_at(low)
            at_high = factor_at(high)
            factor_range = np.ptp(np.hstack([at_low, at_high]), axis=1, keepdims=True)
            most_if_smooth = 1e-3 * abs(at_high - at_low) + 1e-6 * factor_range
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                at_middle = factor_at(middle)
                go_lower = abs(at_middle - at_low).sum(axis=0) > abs(at_high - at_middle).sum(
                    axis=0
                )
                low = np.where(go_lower, low, middle)
                at_low = np.where(go_lower, at_low, at_middle)
                high = np.where(go_lower, middle, high)
                at_high = np.where(go_lower, at_middle, at_high)
        except InputError:  # The factor has no value between some rows, as log(z - x) may not.
            return False
        # Beside a value that is nearly 0, a logarithm is steep over any interval that is not tiny.
        is_tiny = (high - low < 1e-4 * np.abs(low)) | (low * high <= 0)
        return bool((is_tiny & (abs(at_high - at_low) > most_if_smooth)).any())


def _not_rowwise(factor: EncodedFactor) -> Note:
    return Note(
        "outside_model",
        "The term {term} depends on the other rows, so it cannot be computed for other predictor "
        "values.",
        "Use center() or scale() in a term, or compute it as a column first.",
        term=factor.text,
    )


def _as_matrix(values: Values) -> Array:
    """A factor's values with the axes (column, row). A condition counts as 0 or 1."""
    return np.array([values.codes] if isinstance(values, Levels) else [*values.values()], float)
