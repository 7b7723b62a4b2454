"""The variance for a case-control sample, whose measures do not all read the weighted rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from fitindex.analysis.case_control import by_reading, read_as
from fitindex.analysis.variance.protocol import ByContrast, Contrast, Curve, Effort, Variance
from fitindex.arrays import Array
from fitindex.engine.plugin import Index, Pairwise
from fitindex.engine.runner import Runner
from fitindex.models.study import Cell, Study
from fitindex.resampling.intervals import Uncertainty


class ByReading:
    """Passes each measure to the variance that `build` chooses for the rows as it reads them."""

    def __init__(self, study: Study, runner: Runner, build: Callable[[Study], Variance]) -> None:
        self._study = study
        self._runner = runner
        self._variance = cache(lambda reading: build(read_as(study, reading)))

    def of(
        self, indices: Sequence[Index], contrasts: Sequence[Contrast], effort: Effort
    ) -> dict[str, ByContrast]:
        if any(contrast.is_change for contrast in contrasts):
            # Only the design's variance gives the joint variance of two subgroups.
            return self._variance("weighted").of(indices, contrasts, effort)
        results: dict[str, ByContrast] = {}
        for reading, group in by_reading(self._study, indices, self._runner).items():
            results |= self._variance(reading).of(group, contrasts, effort)
        return results

    def of_tests(
        self, tests: Sequence[Pairwise], contrasts: Sequence[Contrast]
    ) -> dict[str, ByContrast]:
        results: dict[str, ByContrast] = {}
        for reading, group in by_reading(self._study, tests, self._runner).items():
            results |= self._variance(reading).of_tests(group, contrasts)
        return {test.info.key: results[test.info.key] for test in tests}

    def of_curve(self, curve: Curve, values: Mapping[Cell, Array]) -> dict[Cell, list[Uncertainty]]:
        return self._variance("weighted").of_curve(curve, values)
