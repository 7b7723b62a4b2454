"""All the models of one comparison, scored on the rows that they have in common."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from fitindex.arrays import BLOCK, Array, thread_map
from fitindex.bundle.bundle import Bundle, Settings
from fitindex.bundle.pair import Pair, PairedObservations
from fitindex.bundle.provenance import Provenance
from fitindex.caching import cached
from fitindex.data.case_control import at_prevalence, clustered
from fitindex.data.outcome import Outcome
from fitindex.data.sample import Sample, build_sample
from fitindex.data.stacked import Stacked
from fitindex.engine.info import AdapterInfo
from fitindex.engine.plugin import Plugin
from fitindex.errors import DataChanged, InputError
from fitindex.models.checksums import checksums, joint_checksum
from fitindex.models.left_out import OTHER, SUBJECTS, LeftOut, empty_tally, left_out_of, tally_model
from fitindex.models.scored import Scored
from fitindex.models.scoring import Scoring, count_unscored, scorings
from fitindex.models.subgroups import Subgroups
from fitindex.models.tasks import Answers, Cell, PairCell, Tasks, run_tasks

__all__ = ["Backend", "Cell", "Study", "Tasks", "one_call"]

_checked_studies: ContextVar[set["Study"] | None] = ContextVar("checked", default=None)
"""The studies whose arrays were checked during this call, or None outside `one_call`."""


@contextmanager
def one_call() -> Iterator[None]:
    """Mark one call by the user, during which each study checks its arrays only once.

    The user cannot change an array until the call returns. A nested use joins the outer one.
    """
    outer = _checked_studies.get()
    token = _checked_studies.set(set() if outer is None else outer)
    try:
        yield
    finally:
        _checked_studies.reset(token)


class Backend(Protocol):
    """What holds the predictions: a `Study` in memory, several imputations, or a Dask cluster."""

    settings: Settings

    def over_models(
        self, tasks: Callable[[Bundle], Tasks], cells: Sequence[Cell] | None = None
    ) -> dict[Cell, Answers]:
        """Run the tasks of every cell's bundle, or only those of `cells`."""

    def over_pairs(
        self, pairs: Sequence[tuple[str, str]], tasks: Callable[[Pair], Tasks]
    ) -> dict[PairCell, Answers]:
        """Run the tasks of each (model, reference) pair in each subgroup."""

    @property
    def provenances(self) -> Mapping[str, Provenance]: ...

    def suspect(self, model: str) -> None:
        """Record that a model's predictions look fitted to these rows."""

    @property
    def n_subjects(self) -> float: ...

    @property
    def n_classes(self) -> int: ...

    @property
    def features(self) -> frozenset[str]:
        """Which of "design", "censoring" and "imputations" the rows have."""

    @property
    def group_values(self) -> Mapping[Hashable, tuple[Hashable, ...]]:
        """What defines each subgroup: its test sample, and its value in each column of `by`."""

    @property
    def models(self) -> Mapping[str, Scored]:
        """The models, for predicting other rows."""

    def df(self, group: Hashable, model: str) -> float:
        """Return the sampling design's degrees of freedom: infinite for independent rows."""

    def share_units(self, model: str, group: Hashable, other: Hashable) -> bool:
        """Whether two subgroups have a cluster or a stratum in common, and so are dependent."""

    @property
    def share_clusters(self) -> bool:
        """Whether a cluster has rows in several subgroups, not counting the training rows."""

    def scoring(self, group: Hashable, model: str, *, predict_again: bool) -> Scoring:
        """Return the subjects that a model can score, whether or not their outcome is known."""

    def whole(self, purpose: str) -> "Study":
        """Return one study of all the rows, or raise Undefined if `purpose` cannot have one."""

    def sample(self, columns: Sequence[str]) -> "Study":
        """Return a study in memory: of all rows, or of a random sample with these `columns`."""

    def ungrouped(self) -> "Backend":
        """Return the same models on all their rows, without subgroups."""

    def same_rows(self, first: str, second: str) -> bool:
        """Whether two models are scored on the same rows."""

    def on_own_rows(self, model: str) -> "Backend":
        """Return a backend with this model on all the rows that it can score, if possible."""

    def left_out(self, group: Hashable, model: str) -> LeftOut:
        """Count the subjects of a subgroup who have an outcome, but are not in a model's sample."""

    def count_unscored(self) -> Array:
        """Count the rows with an outcome that only the reference scores, by model and reference."""


@dataclass(eq=False)
class Study:
    """The `Backend` for one table in memory. That protocol describes the members they share.

    Models that were scored on the same rows share one `Sample` object.
    """

    outcome: Outcome
    scored: dict[str, Scored]
    training: dict[str, Sample]
    """The rows that each formula was fitted on, if it is scored on a test set."""
    settings: Settings
    adapters: list[Plugin[AdapterInfo]]
    by: Subgroups | None = None
    digests: list[int] | None = None
    """Checksums of the caller's arrays, as they were when first used."""
    excluded_rows: Array | None = None
    """A mask of the training rows that `ungrouped` took out from among the test samples."""

    @property
    def samples(self) -> list[Sample]:
        """The distinct samples, in the order of the models."""
        return list(dict.fromkeys(scored.sample for scored in self.scored.values()))

    @property
    def is_case_control(self) -> bool:
        """Whether the rows are weighted to a stated prevalence."""
        return self.samples[0].prevalence is not None

    def parts(self, sample: Sample) -> dict[Hashable, Array | None]:
        """Return the positions of each subgroup's observations, or {None: None} if ungrouped."""
        return {None: None} if self.by is None else self._parts[sample]

    @cached
    def _parts(self) -> dict[Sample, dict[Hashable, Array | None]]:
        assert self.by is not None
        return {sample: {**self.by.split(sample.rows)} for sample in self.samples}

    @property
    def _group_labels(self) -> tuple[Hashable, ...]:
        return (None,) if self.by is None else self.by.levels.labels

    @property
    def cells(self) -> list[Cell]:
        """Every (subgroup, model) key that has rows."""
        return [
            (group, model)
            for model, scored in self.scored.items()
            for group in self.parts(scored.sample)
        ]

    def has_rows(self, group: Hashable, model: str) -> bool:
        return group in self.parts(self.scored[model].sample)

    @cached
    def features(self) -> frozenset[str]:
        designs = [sample.design for sample in (*self.samples, *self.training.values())]
        presence = {
            "design": any(design.complex for design in designs),
            "censoring": any(design.censored for design in designs),
        }
        return frozenset(feature for feature, is_present in presence.items() if is_present)

    @property
    def group_values(self) -> Mapping[Hashable, tuple[Hashable, ...]]:
        return {} if self.by is None else self.by.values

    @property
    def models(self) -> Mapping[str, Scored]:
        return self.scored

    def df(self, group: Hashable, model: str) -> float:
        if self.scored[model].sample.design.simple:
            return math.inf
        if group is not None and not self.has_rows(group, model):
            return math.inf
        return self.sample_at(group, model).design.df

    def share_units(self, model: str, group: Hashable, other: Hashable) -> bool:
        sample = self.scored[model].sample
        # Clusters are nested in strata, so subgroups that share a cluster share a stratum.
        units = sample.design.clusters if sample.design.strata is None else sample.design.strata
        parts = self.parts(sample)
        if units is None or group not in parts or other not in parts:
            return False
        return bool(np.isin(units[parts[group]], units[parts[other]]).any())

    @cached
    def share_clusters(self) -> bool:
        for sample in self.samples:
            clusters = sample.design.clusters
            if clusters is None or self.by is None:
                continue
            clusters_by_group = [
                np.unique(clusters[part])
                for group, part in self.parts(sample).items()
                if group not in self.by.training
            ]
            if clusters_by_group and np.bincount(np.hstack(clusters_by_group)).max() > 1:
                return True
        return False

    @property
    def named_samples(self) -> Sequence[Hashable]:
        """The names of the test samples, if the subgroups are made of several."""
        table = self.samples[0].source.table
        return table.samples.labels if self.by is not None and isinstance(table, Stacked) else ()

    def of_named_sample(self, name: Hashable) -> "Study | None":
        """Return the study of one test sample as if it were alone, or None if it has no rows."""
        restricted: dict[str, Scored] = {}
        for sample in self.samples:
            alone = sample.of_named_sample(self.named_samples.index(name))
            if alone is not None:
                part, observations = alone
                restricted |= self._restricted(sample, observations, part)
        if not restricted:
            return None
        in_order = {model: restricted[model] for model in self.scored if model in restricted}
        return replace(self, scored=in_order, digests=None)

    def _restricted(self, sample: Sample, observations: Array, part: Sample) -> dict[str, Scored]:
        """Restrict the models of `sample` to some observations, whose one sample is `part`."""
        return {
            model: replace(scored.part(observations), sample=part)
            for model, scored in self.scored.items()
            if scored.sample is sample
        }

    def sample_at(self, group: Hashable, model: str) -> Sample:
        """Return a model's sample within a subgroup, or all of it if `group` is None."""
        sample = self.scored[model].sample
        part = None if group is None else self.parts(sample)[group]
        return sample if part is None else sample.part(part)

    @property
    def provenances(self) -> dict[str, Provenance]:
        return {model: scored.provenance for model, scored in self.scored.items()}

    @property
    def n_subjects(self) -> float:
        return self.samples[0].n_subjects

    @property
    def n_classes(self) -> int:
        return len(self.outcome.classes)

    def whole(self, purpose: str) -> "Study":
        return self

    def sample(self, columns: Sequence[str]) -> "Study":
        return self

    def suspect(self, model: str) -> None:
        scored = self.scored[model]
        self.scored[model] = replace(scored, provenance=replace(scored.provenance, suspected=True))

    def bundle(self, group: Hashable, model: str) -> Bundle:
        """Build a new bundle of a model's predictions in one subgroup."""
        scored = self.scored[model]
        part = self.parts(scored.sample)[group]
        if part is not None:
            scored = scored.part(part, group)
        return scored.bundle(self.settings._replace(model=model, group=group))

    def ungrouped(self) -> "Study":
        """Merge the subgroups, leaving out a training sample that is shown beside test samples."""
        if self.by is None:
            return self
        if not self.by.training:
            return replace(self, by=None)
        is_training = self.by.training_mask()
        scored = dict(self.scored)
        for sample in self.samples:
            observations = np.flatnonzero(~is_training[sample.rows])
            scored |= self._restricted(sample, observations, sample.part(observations))
        return replace(self, scored=scored, by=None, digests=None, excluded_rows=is_training)

    def on_own_rows(self, model: str) -> "Study":
        self.check_unchanged()
        if model not in self._rescored_studies:
            self._rescored_studies[model] = None
            if self._tally(model)[:, SUBJECTS, OTHER].any():
                # The extra rows may be refused, as when a formula meets a level that is new to it.
                with suppress(InputError):
                    self._rescored_studies[model] = self._rescored(model)
        return self._rescored_studies[model] or self

    @cached
    def _rescored_studies(self) -> dict[str, "Study | None"]:
        """The cache of `on_own_rows`, in which None stands for this study."""
        return {}

    def _rescored(self, model: str) -> "Study":
        """Return a study of one model, with its predictions for every row that it can score."""
        scored = self.scored[model]
        missing = dict(scored.model.missing)
        if self.excluded_rows is not None:
            missing["outside"] = self.excluded_rows
        sample = build_sample(scored.sample.source, self.outcome, missing)
        if (prevalence := scored.sample.prevalence) is not None:
            sample = at_prevalence(sample, prevalence)
        scores = scored.fitted.predict(sample)
        # These are no longer exactly the training rows, so the likelihood indices do not apply.
        provenance = replace(
            scored.provenance, n_params=None, model_design=scores.model_design, as_drawn=None
        )
        rescored = replace(scored, sample=sample, scores=scores, provenance=provenance)
        return replace(self, scored={model: rescored}, digests=None)

    def left_out(self, group: Hashable, model: str) -> LeftOut:
        labels = self._group_labels
        if group not in labels:  # Only another imputation has this subgroup.
            return left_out_of(empty_tally(1, self.n_classes)[0])
        return left_out_of(self._tally(model)[labels.index(group)])

    def _tally(self, model: str) -> Array:
        if model not in self._tallies:
            scored = self.scored[model]
            self._tallies[model] = tally_model(scored, self.outcome, self.by, self.excluded_rows)
        return self._tallies[model]

    @cached
    def _tallies(self) -> dict[str, Array]:
        return {}

    def count_unscored(self) -> Array:
        models = [scored.model for scored in self.scored.values()]
        source = models[0].source
        ignored = {}
        if self.by is not None and self.by.training:
            ignored["training rows"] = self.by.training_mask()
        # A model that brings its own rows is compared with no other.
        missing = [model.missing if model.source is source else {} for model in models]
        return count_unscored(source, missing, ignored)

    def scoring(self, group: Hashable, model: str, *, predict_again: bool) -> Scoring:
        self.check_unchanged()
        if (model, predict_again) not in self._scorings:
            scored = self.scored[model]
            settings = self.settings._replace(model=model)
            self._scorings[model, predict_again] = scorings(
                scored, self.by, settings, self.excluded_rows, predict_again=predict_again
            )
        return self._scorings[model, predict_again][group]

    @cached
    def _scorings(self) -> dict[tuple[str, bool], dict[Hashable, Scoring]]:
        return {}

    def clustered(self, cluster: object) -> "Study":
        """Return the same study, with its rows clustered by the column `cluster`."""
        clustered_samples = {sample: clustered(sample, cluster) for sample in self.samples}
        models = {}
        for name, scored in self.scored.items():
            sample = clustered_samples[scored.sample]
            provenance = scored.provenance
            # A fit to a separate training set keeps the design of that set.
            if provenance.fit is not None and name not in self.training:
                provenance = replace(provenance, fit=provenance.fit.under(sample))
            models[name] = replace(scored, sample=sample, provenance=provenance)
        return replace(self, scored=models)

    def over_models(
        self, tasks: Callable[[Bundle], Tasks], cells: Sequence[Cell] | None = None
    ) -> dict[Cell, Answers]:
        """Run the tasks of each cell that has rows. A bundle is freed once its tasks are done."""
        self.check_unchanged()
        if cells is None:
            cells = self.cells
        cells = [
            (group, model)
            for group, model in cells
            if model in self.scored and self.has_rows(group, model)
        ]
        answers = thread_map(
            lambda cell: run_tasks(tasks(self.bundle(*cell))), cells, worthwhile=self._is_large
        )
        return dict(zip(cells, answers, strict=True))

    def over_pairs(
        self, pairs: Sequence[tuple[str, str]], tasks: Callable[[Pair], Tasks]
    ) -> dict[PairCell, Answers]:
        """Run the tasks of each pair in each subgroup. A pair's models must share their rows."""
        self.check_unchanged()
        answers: dict[PairCell, Answers] = {}
        for sample in self.samples:
            sample_pairs = [
                (model, reference)
                for model, reference in pairs
                if model in self.scored and self.scored[model].sample is sample
            ]
            if not sample_pairs:
                continue
            names = {name for pair in sample_pairs for name in pair}
            for group in self.parts(sample):
                bundles = {name: self.bundle(group, name) for name in names}
                pair_tasks = [
                    tasks(_pair(bundles[model], bundles[reference]))
                    for model, reference in sample_pairs
                ]
                pair_answers = thread_map(run_tasks, pair_tasks, worthwhile=self._is_large)
                for (model, reference), answer in zip(sample_pairs, pair_answers, strict=True):
                    answers[group, model, reference] = answer
        return answers

    def same_rows(self, first: str, second: str) -> bool:
        return self.scored[first].sample is self.scored[second].sample

    @property
    def _is_large(self) -> bool:
        """Whether the average subgroup has over a block of predictions, so that threads pay."""
        n_predictions = max(scored.scores.values.size for scored in self.scored.values())
        return n_predictions > BLOCK * len(self._group_labels)

    def fingerprint(self) -> str:
        """Return a checksum of the rows used, their outcomes and their weights."""
        arrays: list[Array | None] = []
        for sample in self.samples:
            arrays += [sample.kept, sample.y, sample.weights]
        for sample in self.samples:
            if sample.censoring is not None:
                arrays.append(sample.censoring.weights)
        return joint_checksum(array for array in arrays if array is not None)

    def check_unchanged(self) -> None:
        """Raise DataChanged if the caller has changed an array that results are computed from.

        The first call records the checksums that later calls compare with.
        """
        checked = _checked_studies.get()
        if checked is not None and self in checked:
            return
        digests = checksums(self._borrowed_arrays(), threaded=self._is_large)
        if self.digests is not None and self.digests != digests:
            raise DataChanged(
                "The data has changed since this result was computed. Run the analysis again."
            )
        self.digests = digests
        if checked is not None:
            checked.add(self)

    def _borrowed_arrays(self) -> Iterator[Array]:
        """Yield the arrays that may be views of the caller's data."""
        for scored in self.scored.values():
            yield scored.scores.values
            yield scored.sample.y
            provenance = scored.provenance
            training_design = None if provenance.fit is None else provenance.fit.model_design
            for model_design in filter(None, (provenance.model_design, training_design)):
                yield from model_design.borrowed()


def _pair(model: Bundle, reference: Bundle) -> Pair:
    return Pair(model, reference, PairedObservations(model._observations, reference._observations))
