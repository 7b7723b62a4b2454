"""For partitioned rows: what needs the rows side by side in memory is worked out on a sample."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fitindex.analysis.plan import Plan
from fitindex.analysis.values import Values, computed, difference_of
from fitindex.analysis.variance.independent import IndependentRows
from fitindex.analysis.variance.protocol import ByContrast, Contrast, Effort
from fitindex.caching import cached
from fitindex.engine.plugin import Index, Pairwise
from fitindex.methods import combined
from fitindex.models.study import Backend, Study
from fitindex.notes import Note
from fitindex.resampling.intervals import Uncertainty, with_test


def in_memory(backend: Backend, plan: Plan) -> Study:
    """Return all the rows or, if they are partitioned, a sample with the columns plugins read."""
    plugins: list[Index | Pairwise] = [*plan.indices, *plan.selection.tests]
    return backend.sample([name for plugin in plugins for name in plugin.info.columns])


class ScaledFromSample:
    """Tests differences on partitioned rows, with standard errors scaled from a sample in memory.

    The differences themselves come from all the rows.
    """

    def __init__(self, backend: Backend, plan: Plan, values: Values) -> None:
        self._backend = backend
        self._plan = plan
        self._values = values

    @cached
    def _sample(self) -> Study:
        return in_memory(self._backend, self._plan)

    @cached
    def _variance(self) -> IndependentRows:
        runner = self._plan.runner
        return IndependentRows(
            self._sample, runner, Values(partial(computed, self._sample, runner))
        )

    def __call__(
        self, index: Index, test: Pairwise | None, contrasts: Sequence[Contrast]
    ) -> ByContrast:
        """Test an index's differences by a pairwise `test`, or by the default method if None."""
        if test is None:
            results = self._variance.of([index], contrasts, Effort.FULL)[index.info.key]
        else:
            results = self._variance.of_tests([test], contrasts)[test.info.key]
        n_drawn = self._sample.n_subjects
        n_subjects = self._backend.n_subjects
        if n_drawn >= n_subjects:
            return results
        text = f"The standard error is scaled from a random sample of {n_drawn:,} subjects."
        for contrast, result in results.items():
            if result.status != "ok":
                continue
            difference = difference_of(*(self._values.at(index, cell) for cell in contrast.cells))
            if math.isnan(result.p_value):
                results[contrast] = replace(result, value=difference)._bare()
                continue
            uncertainty = Uncertainty(
                result.std_error * math.sqrt(n_drawn / n_subjects),
                method=combined("{}, rescaled from a random subsample", result.method),
                note=Note("sampled", text),
            )
            results[contrast] = with_test(difference, uncertainty, self._backend.settings.level)
        return results
