"""Refit models on some subjects and score them on others: cross-validation and optimism."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitindex.arrays import ALL, Array, Rows
from fitindex.bundle.bundle import Bundle, Settings
from fitindex.bundle.entries import Entries
from fitindex.bundle.origin import Origin
from fitindex.errors import InputError
from fitindex.evaluator import Evaluator
from fitindex.inputs.sample import Sample
from fitindex.resampling.draws import Units, stream
from fitindex.resampling.values import values_of
from fitindex.scoring.scored import Prediction, Refit, settings_for

Piece = tuple[Array, float, dict[int, str]]
"""Values by model and index, their weight in the mean, and why any model could not be refitted."""


def as_new_data(prediction: Prediction, sample: Sample, settings: Settings) -> Bundle:
    """Every index is computed as on new data, so that the apparent calibration slope is its 1."""
    entries = Entries(sample.y, prediction.score, sample.counts, prediction.link)
    origin = Origin(predictor=prediction.predictor)
    return Bundle._of(entries, origin, settings_for(sample, settings._replace(values_only=True)))


@dataclass(frozen=True)
class Refitting:
    """`folds` is None for the bootstrap's optimism. Call it with the number of a resample."""

    sample: Sample
    units: Units
    refits: list[Refit]
    evaluator: Evaluator
    settings: Settings
    seed: int
    folds: int | None

    def __call__(self, number: int) -> Piece:
        if self.folds is None:
            drawn, trained = self._some(self.units.frequencies(stream(self.seed, number)))
            return self._each(
                drawn,
                trained,
                1.0,
                lambda f: self._values(f(drawn), trained) - self._values(f(ALL), self.sample),
            )
        repeat, fold = divmod(number, self.folds)
        outside, inside = self.units.split(stream(self.seed, repeat), fold, self.folds)
        held, tested = self._some(inside)
        weight = (inside if self.sample.sampling is None else inside * self.sample.sampling).sum()
        return self._each(*self._some(outside), weight, lambda f: self._values(f(held), tested))

    def _some(self, subjects: Array) -> tuple[Array, Sample]:
        entries = subjects.nonzero()[0]
        single = self.sample.subjects is None and self.folds is not None
        return entries, self.sample.part(entries, None if single else subjects[entries] * 1.0)

    def _values(self, prediction: Prediction, sample: Sample) -> Array:
        return np.array(values_of(self.evaluator, as_new_data(prediction, sample, self.settings)))

    def _each(
        self,
        entries: Array,
        sample: Sample,
        weight: float,
        measure: Callable[[Callable[[Rows], Prediction]], Array],
    ) -> Piece:
        values, failures = np.full((len(self.refits), len(self.evaluator.plugins)), np.nan), {}
        for at, refit in enumerate(self.refits):
            try:
                with np.errstate(invalid="ignore"):
                    values[at] = measure(refit(entries, sample))
            except InputError as error:
                failures[at] = str(error)
        return values, weight, failures
