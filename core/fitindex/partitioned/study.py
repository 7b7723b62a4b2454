"""The study of prediction columns in a Dask DataFrame, which does a `Study`'s work in passes.

The table is read once for each model, however many indices there are.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fitindex.arrays import Array
from fitindex.bundle.bundle import Bundle, Settings
from fitindex.bundle.pair import Pair
from fitindex.bundle.provenance import Provenance
from fitindex.caching import cached
from fitindex.errors import Undefined
from fitindex.links import LOGIT, SOFTMAX
from fitindex.models.build import build_studies
from fitindex.models.given import NOT_DECLARED
from fitindex.models.left_out import LeftOut, left_out_of
from fitindex.models.request import Adapters
from fitindex.models.scored import Scored
from fitindex.models.scoring import Scoring
from fitindex.models.study import Cell, Study, Tasks
from fitindex.models.tasks import Answers
from fitindex.notes import Note
from fitindex.partitioned.lockstep import Lockstep
from fitindex.partitioned.partition import PartitionReader
from fitindex.partitioned.passes import ModelQuery, OverPartitions, OverRanges, RemoteStore
from fitindex.partitioned.ranges import sort_into_ranges
from fitindex.partitioned.unchanged import CheckedTable, ColumnNames

# A sample that stands for the table aims at so many rows, and so many of the rarer outcome.
_SAMPLE_ROWS = 500_000
_SAMPLE_EVENTS = 10_000
_MOST_SAMPLE_ROWS = 5_000_000
_FEWEST_SAMPLE_EVENTS = 500

# Positions on the middle axis of a model's tally. See `PartitionedStudy._tallies`.
_USED = 0
_DROPPED_FOR_OTHERS = 2


@dataclass
class PartitionedStudy:
    """The counterpart of `Study` for data on Dask, which has no subgroups, clusters or strata."""

    rows: CheckedTable
    reader: PartitionReader
    columns_by_model: dict[str, ColumnNames]
    """The columns that each model needs.

    It is empty if some model lacks predictions, as each model's rows then depend on the others'.
    """
    settings: Settings
    cutoffs: dict[str, float]
    n_rows: int
    """The rows that can be used."""
    complete: bool
    """Whether those are all the rows."""
    class_counts: tuple[float, ...] = ()
    """The weight of each class. With two classes it is empty until a model has been sorted."""
    dropped_text: str = ""
    """The rows that cannot be used and why, in words."""

    def over_models(
        self, tasks: Callable[[Bundle], Tasks], cells: Sequence[Cell] | None = None
    ) -> dict[Cell, Answers]:
        """Do some work on each model in turn, so that Dask holds only one model's sorted scores."""
        if cells is None:
            cells = [(None, name) for name in self.reader.models]
        return {(group, name): self._over_model(name, tasks) for group, name in cells}

    def _over_model(self, name: str, tasks: Callable[[Bundle], Tasks]) -> Answers:
        """Run a model's tasks in lockstep."""
        passes = _ModelPasses(self._over_partitions, partial(self._sort, name))
        try:
            if not self.class_counts:
                self.class_counts = passes.over_ranges().class_counts
            lockstep = Lockstep(passes.answer)
            work = tasks(self._bundle(name, lockstep))
            return dict(zip(work, lockstep.run(list(work.values())), strict=True))
        finally:
            passes.release()

    def _sort(self, name: str) -> OverRanges:
        """Sort a model's scores, reading only its own columns if those are enough."""
        reader = self._reader_without_others
        columns = self.rows.columns
        if name in self.columns_by_model:
            reader = replace(reader, models={name: reader.models[name]})
            columns = self.columns_by_model[name]
        return OverRanges(sort_into_ranges(self.rows, columns, reader, name))

    @property
    def _reader_without_others(self) -> PartitionReader:
        """The reader for passes that have none of the other columns that plugins may ask for."""
        return replace(self.reader, request=replace(self.reader.request, columns=None))

    @property
    def _over_partitions(self) -> OverPartitions:
        return OverPartitions(self.rows, self.reader)

    def sample_rows(self, size: int, seed: int, others: Sequence[Hashable] = ()) -> pd.DataFrame:
        """A uniform random sample of the usable rows, without replacement, in one pass.

        It has the outcome, weights and predictions as they were given, and any `others` of the
        table's columns. If there are no more than `size` rows, it has them all.
        """
        # Each row draws a number, and the lowest win. Too few fall under this limit once in 1e20.
        limit = (size + 10 * size**0.5 + 50) / self.n_rows
        reader = self._reader_without_others

        def rows_under_limit(frame: pd.DataFrame, number: int) -> pd.DataFrame:
            rows = reader.usable_rows(frame)
            draws = np.random.default_rng([seed, number]).random(len(rows))
            is_under = draws < limit
            return frame.take(rows[is_under]).set_axis(pd.Index(draws[is_under]))

        candidates = pd.concat(
            [part for part in self.rows.map(rows_under_limit, others) if len(part)]
        )
        return candidates.sort_index().head(size).reset_index(drop=True)

    @cached
    def provenances(self) -> dict[str, Provenance]:
        """Each model's provenance. A model is in-sample if the caller declared its parameters."""
        return {
            name: Provenance(model.n_params is not None, model.n_params, NOT_DECLARED)
            for name, model in self.reader.models.items()
        }

    def suspect(self, model: str) -> None:
        self.provenances[model] = replace(self.provenances[model], suspected=True)

    @property
    def n_subjects(self) -> float:
        return round(sum(self.class_counts))

    @property
    def n_classes(self) -> int:
        return len(self.settings.classes)

    @property
    def features(self) -> frozenset[str]:
        return frozenset(["design"] if self.settings.design_based else [])

    @property
    def group_values(self) -> Mapping[Hashable, tuple[Hashable, ...]]:
        return {}

    @property
    def models(self) -> Mapping[str, Scored]:
        return self.whole("Predicting").models

    def df(self, group: Hashable, model: str) -> float:
        return math.inf

    def share_units(self, model: str, group: Hashable, other: Hashable) -> bool:
        return False

    @property
    def share_clusters(self) -> bool:
        return False

    def scoring(self, group: Hashable, model: str, *, predict_again: bool) -> Scoring:
        return self.whole("Counting every score").scoring(group, model, predict_again=predict_again)

    def whole(self, purpose: str) -> Study:
        """Refuse a `purpose` that needs all the rows in memory."""
        text = f"{purpose} needs the data in memory."
        raise Undefined(Note("in_memory_only", text, "Call .compute() on a sample of the table."))

    def sample(self, columns: Sequence[str]) -> Study:
        """A study in memory of enough rows to hold many of the rarer outcome.

        It has any of `columns` that the table has.
        """
        request = self.reader.request
        rarest_share = max(min(self.class_counts), 1) / self.n_subjects
        wanted_size = max(_SAMPLE_ROWS, math.ceil(_SAMPLE_EVENTS / rarest_share))
        size = min(wanted_size, _MOST_SAMPLE_ROWS)
        if size < self.n_rows and size * rarest_share < _FEWEST_SAMPLE_EVENTS:
            text = "Events are too rare for a sample of the rows to represent the whole table."
            raise Undefined(Note("in_memory_only", text))
        if request.sampling_weights is not None:
            raise Undefined(
                Note(
                    "in_memory_only",
                    "With sampling weights, the analysis needs the data in memory.",
                )
            )
        renamed = request.columns or {}
        wanted = dict.fromkeys(renamed.get(name, name) for name in columns)
        available = tuple(name for name in wanted if name in self.rows.table.columns)
        if available not in self._samples:
            rows = self.sample_rows(size, 0, available)
            (study,) = build_studies(self.reader.models, [(rows, request)], Adapters(None))
            self._samples[available] = study
        return self._samples[available]

    @cached
    def _samples(self) -> dict[ColumnNames, Study]:
        """The studies that `sample` has made, by their other columns."""
        return {}

    def ungrouped(self) -> "PartitionedStudy":
        return self

    def on_own_rows(self, model: str) -> "PartitionedStudy":
        """The study of one model, with the rows that were dropped for another model's sake."""
        totals = self._tallies[model].copy()
        if not totals[0, _DROPPED_FOR_OTHERS].any():
            return self
        totals[:, _USED] += totals[:, _DROPPED_FOR_OTHERS]
        totals[:, _DROPPED_FOR_OTHERS] = 0
        subjects, weights = totals[:, _USED]
        sampling = self.settings.sampling_weighted
        weight_scale = subjects.sum() / weights.sum() if sampling else 1.0
        models = {model: self.reader.models[model]}
        alone = replace(
            self,
            reader=replace(self.reader, models=models, weight_scale=weight_scale),
            settings=self.settings._replace(subjects=tuple(subjects) if sampling else None),
            class_counts=tuple((weights * weight_scale).tolist()),
        )
        alone._tallies = {model: totals}
        return alone

    def left_out(self, group: Hashable, model: str) -> LeftOut:
        return left_out_of(self._tallies[model])

    def count_unscored(self) -> Array:
        if self.complete:
            return np.zeros((len(self.reader.models), len(self.reader.models)), int)
        by_partition = self.rows.map(self._reader_without_others.count_unscored)
        return np.asarray(np.sum(by_partition, axis=0))

    @cached
    def _tallies(self) -> dict[str, Array]:
        """Each model's totals of the rows that are used and left out, or zeros if all are used.

        The axes are: subjects or weights; used, unscored or dropped for another model; and class.
        """
        if self.complete:
            return dict.fromkeys(self.reader.models, np.zeros((2, 3, self.n_classes)))
        totals = np.sum(self.rows.map(self._reader_without_others.tallies), axis=0)
        return dict(zip(self.reader.models, totals, strict=True))

    def over_pairs(
        self, pairs: Sequence[tuple[str, str]], tasks: Callable[[Pair], Tasks]
    ) -> dict[tuple[Any, str, str], Answers]:
        """Do some work on each pair of models. All the pairs share each pass."""
        lockstep = Lockstep(self._over_partitions)
        bundles = {name: self._bundle(name, lockstep) for name in self.reader.models}
        work_by_pair = {}
        for model, reference in pairs:
            store = self._store((model, reference), lockstep)
            work_by_pair[model, reference] = tasks(Pair(bundles[model], bundles[reference], store))
        all_tasks = [task for work in work_by_pair.values() for task in work.values()]
        results = iter(lockstep.run(all_tasks))
        answers = {}
        for (model, reference), work in work_by_pair.items():
            answers[None, model, reference] = {key: next(results) for key in work}
        return answers

    def same_rows(self, first: str, second: str) -> bool:
        return True

    def _store(self, models: tuple[str, ...], lockstep: Lockstep[ModelQuery]) -> RemoteStore:
        spare = frozenset(self.rows.table.columns) - set(self.rows.columns)
        link = self.reader.models[models[0]]._link
        if self.n_classes > 2 and link is LOGIT:
            link = SOFTMAX
        return RemoteStore(link, self.class_counts, models, lockstep, spare)

    def _bundle(self, name: str, lockstep: Lockstep[ModelQuery]) -> Bundle:
        settings = self.settings._replace(cutoff=self.cutoffs[name], model=name)
        return Bundle._over(self._store((name,), lockstep), self.provenances[name], settings)


class _ModelPasses:
    """Answers one model's reductions, from the caller's partitions or from its sorted scores.

    The scores are sorted only if a plugin needs their order, or to count the classes.
    """

    def __init__(self, over_partitions: OverPartitions, sort: Callable[[], OverRanges]) -> None:
        self._over_partitions = over_partitions
        self._sort = sort
        self._over_ranges: OverRanges | None = None

    def over_ranges(self) -> OverRanges:
        """The sorted scores, which are sorted on first use."""
        if self._over_ranges is None:
            self._over_ranges = self._sort()
        return self._over_ranges

    def answer(self, requests: list[ModelQuery]) -> list[object]:
        """Answer in at most two passes.

        Sorted scores, once there are any, serve every reduction that reads no other column.
        """
        is_sorted = self._over_ranges is not None
        use_ranges = is_sorted or any(request.needs_ranks for request in requests)
        for_partitions = {}
        for_ranges = {}
        for position, request in enumerate(requests):
            if use_ranges and not request.query.other_columns():
                for_ranges[position] = request
            else:
                for_partitions[position] = request
        answers: dict[int, object] = {}
        if for_partitions:
            from_partitions = self._over_partitions(list(for_partitions.values()))
            answers.update(zip(for_partitions, from_partitions, strict=True))
        if for_ranges:
            from_ranges = self.over_ranges()(list(for_ranges.values()))
            answers.update(zip(for_ranges, from_ranges, strict=True))
        return [answers[position] for position in range(len(requests))]

    def release(self) -> None:
        """Let Dask free the sorted scores."""
        if self._over_ranges is not None:
            self._over_ranges.ranges.clear()
