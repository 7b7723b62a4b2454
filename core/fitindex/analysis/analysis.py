"""The indices of some models, each with the uncertainty that one `Variance` gives it."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitindex.analysis.plan import Plan
from fitindex.analysis.values import EMPTY, ByCell, Values, difference_of
from fitindex.analysis.variance.mover import independent_change
from fitindex.analysis.variance.protocol import Contrast, Curve, Effort, Variance
from fitindex.analysis.variance.resampler import Resampler
from fitindex.arrays import Array
from fitindex.caching import cached
from fitindex.engine.plugin import Index
from fitindex.engine.result import Result
from fitindex.errors import Undefined
from fitindex.models.study import Backend, Cell
from fitindex.notes import Note
from fitindex.resampling.intervals import t_interval
from fitindex.results.pairs import Pairs, choose_pairs
from fitindex.results.parts import Matrix, Overview

_NO_PREDICTIONS = Note(
    "needs_folds", "The optimism bootstrap makes no held-out predictions.", 'Use method="cv".'
)
_NO_JOINT_VARIANCE = Note(
    "shared_clusters",
    "There is no interval, since the subgroups share clusters and their covariance is unknown.",
)


class Band(NamedTuple):
    """Some values, each with its standard error and interval. Those that are unknown are NaN."""

    value: Array
    std_error: Array
    lower: Array
    upper: Array


class ValidationRecord(NamedTuple):
    """The record that an analysis of corrected values keeps of the validation behind them."""

    refits: Resampler
    """The resampler that refitted the models. Its `values` are the apparent ones."""
    has_apparent: bool
    """Whether apparent values exist. Predictions that were held out elsewhere have none."""
    training: "Analysis | None"
    """After the optimism method: the analysis of the models on their training rows."""
    uncorrected: Callable[[], Matrix | None]
    """A function that gives the tests and totals, which validation cannot correct."""


@dataclass(frozen=True, eq=False)
class Analysis:
    """The values of the indices in every cell, with the one `Variance` that gives their intervals.

    An analysis is immutable. Each number is computed on first use and then cached.
    """

    overview: Overview
    plan: Plan
    reference: str | None
    """The model that the others are tested against, or None to test every pair."""
    predictions: Backend | None
    """The predictions that plugins read. The optimism method holds none out."""
    values: Values
    variance: Variance
    without_subgroups: Callable[[], "Analysis"]
    """A function that builds the same kind of analysis for all the rows together."""
    validation: ValidationRecord | None = None
    imputations: Sequence["Analysis"] = ()
    """The analysis of each imputation, if this one pools them."""
    before_bootstrap: "Analysis | None" = None
    """The analysis that `bootstrap()` was called on, if this one has bootstrap intervals."""

    @property
    def backend(self) -> Backend:
        """The predictions. Raises Undefined after the optimism method, which holds none out."""
        if self.predictions is None:
            raise Undefined(_NO_PREDICTIONS)
        return self.predictions

    @property
    def training(self) -> "Analysis | None":
        """The analysis of the models on their training rows, after the optimism method."""
        return None if self.validation is None else self.validation.training

    @property
    def rows(self) -> Backend:
        """The scored rows, for questions that do not depend on which fit predicted them."""
        return (self.training or self).backend

    @property
    def level(self) -> float:
        """The confidence level of the intervals."""
        return self.rows.settings.level

    @cached
    def features(self) -> frozenset[str]:
        """The features that a table, plot or warning must support to be run on this analysis."""
        return self.rows.features | ({"validation"} if self.validation else set())

    @property
    def refitted(self) -> list[str]:
        """The names of the models that validation fitted again."""
        scored = {} if self.validation is None else self.validation.refits.study.scored
        return [name for name, model in scored.items() if not model.model.fixed]

    @property
    def in_sample(self) -> list[str]:
        """The models that are, or look to be, scored on rows that they were fitted on."""
        provenances = {} if self.predictions is None else self.predictions.provenances
        return [
            name
            for name, provenance in provenances.items()
            if provenance.in_sample or provenance.suspected
        ]

    def same_rows(self, first: str, second: str) -> bool:
        """Whether two models are scored on the same rows."""
        return self.rows.same_rows(first, second)

    @cached
    def pairs(self) -> Pairs:
        """The (model, reference) pairs that are tested."""
        return choose_pairs(self.overview.models, self.reference, self.same_rows)

    @cached
    def ungrouped(self) -> "Analysis":
        """The same analysis of all the rows together."""
        return self if self.overview.by is None else self.without_subgroups()

    def results(
        self, indices: Sequence[Index], effort: Effort = Effort.DEFAULT
    ) -> dict[str, ByCell]:
        """Return some indices with their intervals, by key and then by cell."""
        pending = [index for index in indices if (index.info.key, effort) not in self._results]
        if pending:
            contrasts = [Contrast(cell) for cell in self._cells]
            for key, by_contrast in self.variance.of(pending, contrasts, effort).items():
                self._results[key, effort] = {
                    contrast.cell: result for contrast, result in by_contrast.items()
                }
        return {index.info.key: self._results[index.info.key, effort] for index in indices}

    def matrix(self, indices: Sequence[Index], uncertain: Collection[str] | None = None) -> Matrix:
        """Return the matrix of some indices.

        If `uncertain` is given, the variance estimator is asked only about the keys that it holds.
        """
        overview = self.overview
        self.values.prepare(indices)
        values = {index.info.key: self.values.of(index) for index in indices}
        wanted = [index for index in indices if uncertain is None or index.info.key in uncertain]
        results = values | self.results(wanted)
        cells = {
            (group, key, model): by_cell.get((group, model), EMPTY)
            for group in overview.groups
            for key, by_cell in results.items()
            for model in overview.models
        }
        infos = [overview.worded(index.info) for index in indices]
        value_notes = {
            (group, key, model): value.note
            for key, by_cell in values.items()
            for (group, model), value in by_cell.items()
            if value.note != cells.get((group, key, model), value).note
        }
        requested = self.plan.selection.requested
        return Matrix(overview, infos, cells, requested, self._apparent(indices), value_notes)

    def changes(self, index: Index, group: Hashable, before: Hashable) -> dict[str, Result]:
        """Return each model's index in `group` minus that in `before`, with interval and test."""
        key = index.info.key
        effort = Effort.FULL if key in self.plan.selection.requested else Effort.DEFAULT
        results = self.results([index], effort)[key]
        changes = {}
        for model in self.overview.models:
            contrast = Contrast((group, model), (before, model))
            new, old = (results.get(cell, EMPTY) for cell in contrast.cells)
            if new.status != "ok" or old.status != "ok":
                continue
            if not self.rows.share_units(model, group, before):
                df = self.rows.df(None, model)
                changes[model] = independent_change(new, old, index.info, self.level, df)
            elif new.std_error > 0 and old.std_error > 0:
                # Subgroups that share clusters or strata are correlated, so their separate
                # standard errors do not give that of the change.
                without_interval = Result(difference_of(new, old), note=_NO_JOINT_VARIANCE)
                joint = self.variance.of([index], [contrast], effort)[key]
                changes[model] = joint.get(contrast, without_interval)
            else:
                changes[model] = Result(difference_of(new, old))
        return changes

    def bands(self, curve: Curve, values: Mapping[Cell, Array]) -> dict[Cell, Band]:
        """Return pointwise intervals for a curve's `values`, taking the predictions as fixed."""
        bands = {}
        for cell, uncertainties in self.variance.of_curve(curve, values).items():
            points = zip(values[cell], uncertainties, strict=True)
            limits = [t_interval(value, uncertainty, self.level) for value, uncertainty in points]
            std_errors = np.array([uncertainty.std_error for uncertainty in uncertainties])
            lower, upper = np.array(limits).reshape(-1, 2).T  # The curve may have no points.
            bands[cell] = Band(values[cell], std_errors, lower, upper)
        return bands

    @cached
    def _results(self) -> dict[tuple[str, Effort], ByCell]:
        """The cache of `results`, by the index's key and the effort."""
        return {}

    @property
    def _cells(self) -> list[Cell]:
        return [(group, model) for group in self.overview.groups for model in self.overview.models]

    def _apparent(self, indices: Sequence[Index]) -> dict[tuple[Hashable, str, str], float] | None:
        """Return the values on the training rows by subgroup, index and model, after validation."""
        if self.validation is None or not self.validation.has_apparent:
            return None
        refits = self.validation.refits
        apparent = {}
        for index in indices:
            for group, model in self._cells:
                has_no_optimism = refits.study.scored[model].learns_nothing_for(index.info)
                values = self.values if has_no_optimism else refits.values
                apparent[group, index.info.key, model] = values.at(index, (group, model)).value
        return apparent


def printed_indices(plan: Plan, overview: Overview) -> Sequence[Index]:
    """Return the indices that a printed report has room for, or all if that would leave none."""
    requested = plan.selection.requested
    printed = [index for index in plan.indices if overview.prints(index.info, requested)]
    return printed or plan.indices


def all_rows(overview: Overview) -> Overview:
    """Return the overview of the same models without subgroups."""
    return replace(overview, by=None, groups=(None,))
