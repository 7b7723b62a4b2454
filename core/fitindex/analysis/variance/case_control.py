"""The variance for a case-control sample, whose measures do not all read the weighted rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

from fitindex.analysis.case_control import by_reading, read_as
from fitindex.analysis.variance.contrasts import is_in_sample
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


class ByTrainingRows:
    """For weighted rows that were drawn independently: the design's variance, on new rows only.

    On its training rows a model gets no default interval, just as without a prevalence. The
    jackknife with refits is erratic there for a measure at a cutoff.
    """

    def __init__(self, study: Study, on_new_rows: Variance, on_training_rows: Variance) -> None:
        self._provenances = study.provenances
        self._on_new_rows = on_new_rows
        self._on_training_rows = on_training_rows

    def _split(self, contrasts: Sequence[Contrast]) -> list[tuple[Variance, list[Contrast]]]:
        """Pair each variance with its contrasts. One with none is left out, unless both are."""
        new: list[Contrast] = []
        training: list[Contrast] = []
        for contrast in contrasts:
            in_sample = any(is_in_sample(self._provenances, cell) for cell in contrast.cells)
            (training if in_sample and not contrast.is_change else new).append(contrast)
        parts = [(self._on_training_rows, training), (self._on_new_rows, new)]
        return [part for part in parts if part[1]] or parts[:1]

    def of(
        self, indices: Sequence[Index], contrasts: Sequence[Contrast], effort: Effort
    ) -> dict[str, ByContrast]:
        parts = self._split(contrasts)
        return _merged(variance.of(indices, some, effort) for variance, some in parts)

    def of_tests(
        self, tests: Sequence[Pairwise], contrasts: Sequence[Contrast]
    ) -> dict[str, ByContrast]:
        return _merged(variance.of_tests(tests, some) for variance, some in self._split(contrasts))

    def of_curve(self, curve: Curve, values: Mapping[Cell, Array]) -> dict[Cell, list[Uncertainty]]:
        return self._on_new_rows.of_curve(curve, values)


def _merged(answers: Iterable[Mapping[str, ByContrast]]) -> dict[str, ByContrast]:
    merged: dict[str, ByContrast] = {}
    for answer in answers:
        for key, by_contrast in answer.items():
            merged.setdefault(key, {}).update(by_contrast)
    return merged
