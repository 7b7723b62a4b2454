"""The variance for independent, equally weighted rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

from fitindex.analysis.values import Values
from fitindex.analysis.variance.contrasts import (
    NOT_TESTED_IN_SAMPLE,
    bare_differences,
    cutoff_in_sample,
    is_in_sample,
    unless_at_edge,
    value_result,
)
from fitindex.analysis.variance.curves import jackknifed_curves, unknown_curves
from fitindex.analysis.variance.influences import Influences
from fitindex.analysis.variance.pairwise import PairwiseTests
from fitindex.analysis.variance.protocol import ByContrast, Contrast, Curve, Effort
from fitindex.analysis.variance.resampled import contrast_results
from fitindex.analysis.variance.resampler import Resampler
from fitindex.arrays import Array
from fitindex.bundle.provenance import CUTOFF_IN_SAMPLE
from fitindex.bundle.reductions import BINARY_ONLY
from fitindex.caching import cached
from fitindex.engine.plugin import Index, Pairwise
from fitindex.engine.result import Result
from fitindex.engine.runner import Runner
from fitindex.errors import DataChanged, Undefined
from fitindex.models.study import Backend, Cell, Study
from fitindex.notes import Note, codes_of
from fitindex.resampling.intervals import Uncertainty, with_interval, with_test
from fitindex.resampling.jackknife import Jackknife

_NEEDS_NEW_DATA = Note(
    "needs_new_data",
    "The test needs test data, since training data always favour the larger model.",
)
_NEEDS_BOOTSTRAP = Note("needs_bootstrap", "No interval.", "Use result.bootstrap() to get one.")
# The most groups of rows that the jackknife leaves out in turn.
_GROUPS_FOR_VALUES = 50
_GROUPS_FOR_DIFFERENCES = 100

FromSample = Callable[[Index, Pairwise | None, Sequence[Contrast]], ByContrast]
"""For partitioned rows: some differences, or a pairwise test of them, from a sample in memory."""


class IndependentRows:
    """The variance for independent rows. A plugin's own interval or test, as DeLong's, comes first.

    Failing that, the index's influence function is used. The last resort is the jackknife if the
    rows are a `Study` in memory, and otherwise `from_sample`.
    """

    def __init__(
        self,
        backend: Backend,
        runner: Runner,
        values: Values,
        from_sample: FromSample | None = None,
    ) -> None:
        self._backend = backend
        self._runner = runner
        self._values = values
        self._from_sample = from_sample
        self._level = backend.settings.level
        self._tests = PairwiseTests(backend, runner)
        self._influences = Influences(backend, None, runner, values)

    def of(
        self, indices: Sequence[Index], contrasts: Sequence[Contrast], effort: Effort
    ) -> dict[str, ByContrast]:
        # Subgroups of independent rows are independent, so no change needs a joint variance.
        assert not any(contrast.is_change for contrast in contrasts)
        self._values.prepare(indices)
        single_cells = [contrast for contrast in contrasts if contrast.minus is None]
        results = self._of_values(indices, single_cells, effort)
        between = [contrast for contrast in contrasts if contrast.is_difference]
        if between and effort is not Effort.DEFAULT:
            cells = (cell for contrast in between for cell in contrast.cells)
            if effort is Effort.NAMED and all(map(self._allows_inference, cells)):
                self._influences.prepare(list(product(indices, between)))
            for index in indices:
                results[index.info.key] |= self._of_differences(index, between, effort)
        return results

    def of_tests(
        self, tests: Sequence[Pairwise], contrasts: Sequence[Contrast]
    ) -> dict[str, ByContrast]:
        """Run the tests, with a substitute where one needs two classes or all rows in memory."""
        results = self._tests.run(tests, contrasts)
        for test in tests:
            if not test.info.index:
                continue
            key = test.info.key
            index = self._runner.registry.find("index", test.info.index)
            codes = {code for result in results[key].values() for code in result.codes}
            if cutoff_in_sample(self._backend.provenances, index, contrasts):
                continue
            if BINARY_ONLY.code in codes and index.info.multiclass:
                if not self._any_in_sample:
                    results[key] |= self._by_influence(index, contrasts)
            elif "in_memory_only" in codes and self._from_sample is not None:
                with suppress(Undefined):
                    results[key] = self._from_sample(index, test, contrasts)
        return results

    def of_curve(self, curve: Curve, values: Mapping[Cell, Array]) -> dict[Cell, list[Uncertainty]]:
        if isinstance(self._backend, Study):
            return jackknifed_curves(self._backend, curve, values)
        return unknown_curves(values)

    # Values

    def _of_values(
        self, indices: Sequence[Index], contrasts: Sequence[Contrast], effort: Effort
    ) -> dict[str, ByContrast]:
        """Return each index in single cells, with an interval added where its plugin gave none."""
        results: dict[str, ByContrast] = {}
        by_influence = []
        for index in indices:
            values = self._values.of(index)
            results[index.info.key] = {
                contrast: values[contrast.cell] for contrast in contrasts if contrast.cell in values
            }
            for contrast, result in results[index.info.key].items():
                is_bare = math.isnan(result.std_error) and math.isnan(result.lower)
                if (
                    result.influence is not None
                    and is_bare
                    and self._allows_inference(contrast.cell)
                ):
                    by_influence.append((index, contrast))
        with suppress(DataChanged):  # The verdict says so, and the values can still be printed.
            self._influences.prepare(by_influence)
        for index, contrast in by_influence:
            if uncertainty := self._influences.uncertainty(index, contrast):
                of_index = results[index.info.key]
                bare = of_index[contrast]
                of_index[contrast] = with_interval(bare, uncertainty, self._level, index.info)
        if effort is Effort.FULL and isinstance(self._backend, Study):
            for index in indices:
                results[index.info.key] |= self._jackknifed(index, results[index.info.key])
        return results

    def _jackknifed(self, index: Index, results: ByContrast) -> ByContrast:
        """Return those of the results that lacked a standard error, each with the jackknife's."""
        provenances = self._backend.provenances
        bare = [
            contrast
            for contrast, result in results.items()
            if result.status == "ok" and math.isnan(result.std_error)
            if contrast.group not in provenances[contrast.model].training_groups
        ]
        if not bare:
            return {}
        self._jackknife.prepare([index], bare)
        return {
            contrast: value_result(
                index,
                self._values.at(index, contrast.cell),
                self._jackknife.uncertainty(index, contrast),
                self._level,
            )
            for contrast in bare
        }

    @cached
    def _jackknife(self) -> Resampler:
        study = self._backend.whole("An interval for this index")
        scheme = Jackknife.of(study, most=_GROUPS_FOR_VALUES)
        return Resampler(scheme, study, self._runner, self._values)

    def _allows_inference(self, cell: Cell) -> bool:
        """Whether the cell's predictions are out-of-sample, and nothing else rules out tests."""
        provenances = self._backend.provenances
        _, model = cell
        untested = self._backend.settings.design_based or provenances[model].no_tests
        return not untested and not is_in_sample(provenances, cell)

    @property
    def _any_in_sample(self) -> bool:
        return any(
            provenance.in_sample or provenance.suspected
            for provenance in self._backend.provenances.values()
        )

    # Differences between models

    def _of_differences(
        self, index: Index, contrasts: Sequence[Contrast], effort: Effort
    ) -> ByContrast:
        """Return an index's differences. Below full effort, a test needs an influence function."""
        if effort is Effort.FULL:
            return self._tested(index, contrasts)
        if self._influences.is_stated(index):
            with suppress(Undefined):
                if results := self._tested(index, contrasts):
                    return results
        return self._without_intervals(index, contrasts)

    def _tested(self, index: Index, contrasts: Sequence[Contrast]) -> ByContrast:
        """Test differences by a pairwise test, or else by linearisation, or else by resampling."""
        if cutoff_in_sample(self._backend.provenances, index, contrasts):
            raise Undefined(CUTOFF_IN_SAMPLE)
        for test in self._runner.registry.plugins("pairwise"):
            if test.info.index == index.info.key:
                results = self.of_tests([test], contrasts)[test.info.key]
                if self._any_in_sample or all(result.status == "ok" for result in results.values()):
                    return results
        if self._any_in_sample:
            raise Undefined(_NEEDS_NEW_DATA)
        if results := self._by_influence(index, contrasts):
            return results
        if self._from_sample is not None:
            return self._from_sample(index, None, contrasts)
        study = self._backend.whole("A test of this difference")
        scheme = Jackknife.of(study, most=_GROUPS_FOR_DIFFERENCES, refits=False)
        jackknife = Resampler(scheme, study, self._runner, self._values)
        return contrast_results(jackknife, [index], contrasts, tested=True)[index.info.key]

    def _by_influence(self, index: Index, contrasts: Sequence[Contrast]) -> ByContrast:
        """Test all the differences by the influence function, or none if any cannot be."""
        is_applicable = not index.info.noise_inflated and not self._backend.settings.design_based
        if not is_applicable or not self._influences.is_stated(index):
            return {}
        self._influences.prepare([(index, contrast) for contrast in contrasts])
        results: dict[Contrast, Result] = {}
        for contrast, bare in self._without_intervals(index, contrasts).items():
            uncertainty = self._influences.uncertainty(index, contrast)
            if uncertainty is None or "in_memory_only" in codes_of(uncertainty.note):
                return {}
            uncertainty = unless_at_edge(uncertainty, self._values, index, contrast)
            provenances = self._backend.provenances
            if any(group in provenances[model].training_groups for group, model in contrast.cells):
                results[contrast] = replace(bare, note=NOT_TESTED_IN_SAMPLE)
            else:
                results[contrast] = with_test(bare.value, uncertainty, self._level)
        return results

    def _without_intervals(self, index: Index, contrasts: Sequence[Contrast]) -> ByContrast:
        """Return the differences without intervals, each with a note on why it has none."""
        note: str = "" if self._backend.settings.design_based else _NEEDS_BOOTSTRAP
        if cutoff_in_sample(self._backend.provenances, index, contrasts):
            note = CUTOFF_IN_SAMPLE
        return bare_differences(self._values, index, contrasts, note)
