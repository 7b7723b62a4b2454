"""Rubin's rules, around the variance that each imputation has."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from fitindex.analysis.values import ByCell, Values, map_bundles
from fitindex.analysis.variance.curves import unknown_curves
from fitindex.analysis.variance.protocol import ByContrast, Contrast, Curve, Effort, Variance
from fitindex.arrays import Array
from fitindex.bundle.bundle import Bundle
from fitindex.engine.info import MeasureInfo
from fitindex.engine.plugin import Index, Pairwise
from fitindex.engine.result import Result, undefined
from fitindex.errors import Undefined
from fitindex.models.imputed import Imputations
from fitindex.models.study import Cell
from fitindex.notes import Note
from fitindex.resampling.intervals import Uncertainty
from fitindex.resampling.pooling import pool, rubin

K = TypeVar("K")
_ABSENT = undefined(Note("no_rows", "The subgroup has no rows in some of the imputations."))


def pooled_values(
    imputations: Imputations, by_imputation: Sequence[Values], indices: Sequence[Index]
) -> dict[str, ByCell]:
    """Pool the point estimates of some indices over the imputations."""
    for values in by_imputation:
        values.prepare(indices)
    return {
        index.info.key: _pool_each(
            [values.of(index) for values in by_imputation],
            partial(_pool_in_cell, imputations, index.info),
        )
        for index in indices
    }


class Rubin:
    """A variance that asks the variance of every imputation, and pools the answers."""

    def __init__(self, imputations: Imputations, variances: Sequence[Variance]) -> None:
        self._imputations = imputations
        self._variances = variances

    def of(
        self, indices: Sequence[Index], contrasts: Sequence[Contrast], effort: Effort
    ) -> dict[str, ByContrast]:
        answers = [variance.of(indices, contrasts, effort) for variance in self._variances]
        return {index.info.key: self._pooled(index.info, answers) for index in indices}

    def of_tests(
        self, tests: Sequence[Pairwise], contrasts: Sequence[Contrast]
    ) -> dict[str, ByContrast]:
        answers = [variance.of_tests(tests, contrasts) for variance in self._variances]
        return {test.info.key: self._pooled(test.info, answers) for test in tests}

    def of_curve(self, curve: Curve, values: Mapping[Cell, Array]) -> dict[Cell, list[Uncertainty]]:
        """Pool a curve's uncertainty. Its `values` are those of the stacked imputations."""
        uncertainties = unknown_curves(values)
        all_curves = [
            map_bundles(study, partial(_points, curve), list(values))
            for study in self._imputations.studies
        ]
        # A curve can be pooled only where every imputation gives the same number of points.
        cells = [
            cell
            for cell, points in values.items()
            if all(cell in curves and len(curves[cell]) == len(points) for curves in all_curves)
        ]
        if not cells:
            return uncertainties
        within_imputations = [
            variance.of_curve(curve, {cell: curves[cell] for cell in cells})
            for variance, curves in zip(self._variances, all_curves, strict=True)
        ]
        for cell in cells:
            estimates = [curves[cell] for curves in all_curves]
            variances = [
                [point.std_error**2 for point in within[cell]] for within in within_imputations
            ]
            complete_df = self._imputations.df(*cell)
            _, total_variances, dfs = rubin(estimates, variances, complete_df)
            std_errors = np.sqrt(total_variances)
            uncertainties[cell] = list(map(Uncertainty, std_errors.tolist(), dfs.tolist()))
        return uncertainties

    def _pooled(self, info: MeasureInfo, answers: Sequence[Mapping[str, ByContrast]]) -> ByContrast:
        """Pool one plugin's results, given the answers of each imputation's variance."""

        def pool_one(contrast: Contrast, results: Sequence[Result]) -> Result:
            # A difference in an estimate is no longer on that estimate's scale, nor in its range.
            is_plain = contrast.minus is not None and info.kind == "estimate"
            group, model = contrast.cell
            cell = (None if contrast.is_change else group, model)
            return _pool_in_cell(self._imputations, None if is_plain else info, cell, results)

        return _pool_each([answer[info.key] for answer in answers], pool_one)


def _pool_each(
    by_imputation: Sequence[Mapping[K, Result]], pool_one: Callable[[K, Sequence[Result]], Result]
) -> dict[K, Result]:
    """Pool the results under every key. One that an imputation lacks counts as undefined there."""
    keys = dict.fromkeys(key for results in by_imputation for key in results)
    return {
        key: pool_one(key, [results.get(key, _ABSENT) for results in by_imputation]) for key in keys
    }


def _pool_in_cell(
    imputations: Imputations, info: MeasureInfo | None, cell: Cell, results: Sequence[Result]
) -> Result:
    return pool(results, info, imputations.settings.level, imputations.df(*cell))


def _points(curve: Curve, bundle: Bundle) -> Array:
    """Return the points of a curve, of which an undefined curve has none."""
    try:
        return np.ravel(curve(bundle)).astype(float)
    except Undefined:
        return np.full(0, math.nan)
