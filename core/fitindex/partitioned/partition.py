"""What workers do with one partition of the caller's table. It is read as a table in memory is."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitindex import limits
from fitindex.arrays import Array, class_totals
from fitindex.bundle.observations import Observations
from fitindex.data.column import Levels
from fitindex.data.outcome import Claim, Outcome
from fitindex.data.sample import Sample, build_sample, count_dropped, usable
from fitindex.data.source import Missing, Source, merged
from fitindex.models.given import GivenPredictions, Predictions
from fitindex.models.left_out import tally
from fitindex.models.request import Request
from fitindex.models.scoring import count_unscored
from fitindex.models.sources import read_sources
from fitindex.partitioned.unchanged import ColumnNames, Fingerprints, fingerprints

_PLACEHOLDER_OUTCOME = Outcome("", (0, 1))
"""It serves to count rows and subjects until the real classes are known."""


@dataclass(frozen=True)
class PartitionSummary:
    """What the first pass finds in one partition."""

    n_rows: int
    fingerprints: Fingerprints
    dropped: Counter[str]
    """The number of rows that cannot be used, by cause."""
    outcome: Levels | None = None
    """The outcome's labels, unless it counts events out of trials."""
    lacks_predictions: bool = False
    """Whether some model lacks a prediction."""
    n_used: int = 0
    n_subjects: float = 0
    total_weight: float = 0
    claims: tuple[Claim, ...] = ()
    notes: tuple[tuple[str, str], ...] = ()
    """Pairs of a model's name and a note on how its predictions were read."""
    with_fractions: frozenset[str] = frozenset()
    """The models that have a prediction between 0 and 1, or a column for each class."""


class _PartitionContents(NamedTuple):
    """A partition's rows, and each model's predictions for them."""

    source: Source
    predictions: dict[str, GivenPredictions]
    missing: Missing
    """The rows that some model has no prediction for."""


@dataclass(frozen=True)
class PartitionReader:
    """Reads the models' predictions from a partition.

    Methods that take the partition's `number` have it only to suit `CheckedTable.map`.
    """

    models: Mapping[str, Predictions]
    request: Request
    outcome: Outcome | None = None
    """None until the first pass has found the classes."""
    weight_scale: float = 1.0
    """The factor that makes the whole table's sampling weights add up to its subjects."""

    @property
    def _outcome_so_far(self) -> Outcome:
        return self.outcome or _PLACEHOLDER_OUTCOME

    def _read(self, frame: pd.DataFrame) -> _PartitionContents:
        source = read_sources(self.models, frame, self.request)[0]
        predictions = {
            name: GivenPredictions(name, model, source) for name, model in self.models.items()
        }
        if self.outcome is not None:
            for model in predictions.values():
                model.prepare(self.outcome)
        missing = merged(*(model.missing for model in predictions.values()))
        return _PartitionContents(source, predictions, missing)

    def _sample(self, source: Source, missing: Missing) -> Sample | None:
        """The partition's sample, or None if it has no row that can be used."""
        is_usable = usable(source, missing)
        if is_usable is not None and not is_usable.any():
            return None
        return build_sample(source, self._outcome_so_far, missing)

    def usable_rows(self, frame: pd.DataFrame) -> Array:
        """The positions of the rows that every model can be scored on."""
        if not len(frame):
            return np.arange(0)
        source, _, missing = self._read(frame)
        is_usable = usable(source, missing)
        return np.arange(len(frame)) if is_usable is None else np.flatnonzero(is_usable)

    def summarise(
        self, column_sets: Sequence[ColumnNames], frame: pd.DataFrame
    ) -> PartitionSummary:
        """Do the first pass's work, with a fingerprint for each of `column_sets`."""
        checksums = fingerprints(frame, column_sets)
        if not len(frame):
            return PartitionSummary(0, checksums, Counter())
        source, predictions, missing = self._read(frame)
        summary = PartitionSummary(
            n_rows=len(frame),
            fingerprints=checksums,
            dropped=Counter(count_dropped(source, missing)),
            outcome=_outcome_labels(source),
            lacks_predictions=bool(missing),
            notes=tuple(
                (name, note) for name, model in predictions.items() for note in model.notes
            ),
            with_fractions=frozenset(
                name for name, model in predictions.items() if _has_fractions(model.values)
            ),
        )
        sample = self._sample(source, missing)
        if sample is None:
            return summary
        weights = sample.weights
        return replace(
            summary,
            n_used=sample.n_rows,
            n_subjects=sample.n_subjects,
            total_weight=sample.n_subjects if weights is None else weights.sum(),
            claims=tuple(model.claim() for model in predictions.values()),
        )

    def class_totals(self, frame: pd.DataFrame, number: int) -> Array:
        """A row of each class's subjects, and a row of each class's scaled weight."""
        n_classes = len(self._outcome_so_far.classes)
        if len(frame):
            source, _, missing = self._read(frame)
            if (sample := self._sample(source, missing)) is not None:
                weights = class_totals(sample.y, sample.weights, n_classes) * self.weight_scale
                return np.array([sample.class_subjects, weights])
        return np.zeros((2, n_classes))

    def tallies(self, frame: pd.DataFrame, number: int) -> Array:
        """The `tally` of the rows that are used and left out, with models as its first axis."""
        outcome = self._outcome_so_far
        if not len(frame):
            return np.zeros((len(self.models), 2, 3, len(outcome.classes)))
        source, predictions, missing = self._read(frame)
        is_used = usable(source, missing)
        if is_used is None:
            is_used = np.ones(len(frame), bool)
        one_subgroup = np.zeros(len(frame), np.int8)
        by_model = [
            tally(source, outcome, model.missing, is_used, one_subgroup, 1)
            for model in predictions.values()
        ]
        return np.concatenate(by_model)

    def count_unscored(self, frame: pd.DataFrame, number: int) -> Array:
        """The partition's part of `count_unscored`, with a row and a column for each model."""
        if not len(frame):
            return np.zeros((len(self.models), len(self.models)), int)
        source, predictions, _ = self._read(frame)
        return count_unscored(source, [model.missing for model in predictions.values()], {})

    def observations(self, frame: pd.DataFrame) -> dict[str, Observations]:
        """Each model's observations, or nothing if no row of the partition can be used."""
        if not len(frame):
            return {}
        source, predictions, missing = self._read(frame)
        sample = self._sample(source, missing)
        if sample is None:
            return {}
        weights = sample.weights
        counts = None if weights is None else weights * self.weight_scale
        return {
            name: Observations(
                sample.y, model.values[sample.rows], counts, model.link, sample.others
            )
            for name, model in predictions.items()
        }


def _has_fractions(values: Array) -> bool:
    return values.ndim > 1 or bool(((values > 0) & (values < 1)).any())


def _outcome_labels(source: Source) -> Levels | None:
    """The outcome cut down to its labels, with one code for each that is in use.

    The labels are capped, so that a column of ids that was given as the outcome stays small.
    """
    outcome = source.outcome
    if not isinstance(outcome, Levels):
        return None
    rows_by_code = np.bincount(outcome.codes + 1)[1:]  # The first bin takes the missing rows.
    used_codes = np.flatnonzero(rows_by_code)[: 2 * limits.CLASSES]
    # One label more is kept, as it may name a second class that no row has.
    n_labels = max(used_codes, default=0) + 2
    return replace(outcome, codes=used_codes, labels=outcome.labels[:n_labels])
