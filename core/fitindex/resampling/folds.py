"""Divide a sample into training and held-out subjects, for cross-validation."""

import warnings
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from fitindex import limits
from fitindex.arrays import Array
from fitindex.data.column import Levels
from fitindex.data.sample import Sample
from fitindex.errors import InputError, counted, describe
from fitindex.resampling.scheme import random_stream


class Split(NamedTuple):
    """One fold: how many subjects of each observation are fitted on, and how many are held out."""

    round: int
    name: Hashable
    training: Array
    held_out: Array


_HEADING = "Cross-validation (CV):"


class Folds(Protocol):
    """A numbered sequence of splits of one sample."""

    count: int
    """The number of splits, over all the rounds."""
    description: str
    """The name of the method inside a sentence."""
    heading: str
    """The line that states the method above a report's matrix."""
    by_centre: bool
    """Whether each fold is one cluster."""
    holds_out_all: bool
    """Whether every subject is held out in some fold."""

    def split(self, number: int) -> Split: ...


def _subject_counts(sample: Sample) -> Array:
    """The subjects of each observation, as integers."""
    return np.ones(len(sample.y), int) if sample.subjects is None else sample.subjects.astype(int)


class RandomFolds:
    """Repeated k-fold splits that are stratified by outcome, and keep each cluster whole."""

    by_centre = False
    holds_out_all = True

    def __init__(self, sample: Sample, folds: int, repeats: int, seed: int) -> None:
        design = sample.design
        self.y = sample.y
        self.subjects = _subject_counts(sample)
        if folds > design.n_units:
            raise InputError(
                f"{folds:,} folds need at least as many {design.unit}s, but there are "
                f"{design.n_units:,}."
            )
        # This is the limit of NumPy's multivariate hypergeometric draws.
        if design.clusters is None and design.n_units >= 10**9:
            raise InputError(
                "Cross-validation is limited to fewer than 1,000,000,000 subjects. "
                "Use fi.compare() with test=."
            )
        self.n_folds = folds
        self.seed = seed
        self.count = folds * repeats
        self.units: Array | None = None
        """Each observation's unit, which goes to one fold. None if its subjects may be parted."""
        if design.clusters is not None:
            _, self.units = np.unique(design.clusters, return_inverse=True)
        elif sample.subjects is None:
            self.units = np.arange(len(sample.y))
        details = "" if design.clusters is None else " by cluster"
        if repeats > 1:
            details += f", repeated {repeats:,} times"
        self.description = f"{folds}-fold cross-validation{details} (seed {seed})"
        self.heading = f"{_HEADING} {folds} folds{details} (seed {seed})."
        self._latest_round: dict[int, Array] = {}

    def split(self, number: int) -> Split:
        repeat, fold = divmod(number, self.n_folds)
        if self.units is None:
            held_out = self._deal_subjects(random_stream(self.seed, repeat), fold)
        else:
            held_out = self.subjects * (self._fold_numbers(repeat, self.units) == fold)
        return Split(repeat + 1, fold + 1, self.subjects - held_out, held_out)

    def _fold_numbers(self, repeat: int, units: Array) -> Array:
        """Each observation's fold in one round, which is cached for the round's other folds."""
        fold_numbers = self._latest_round.get(repeat)
        if fold_numbers is None:
            fold_numbers = self._deal_units(random_stream(self.seed, repeat), units)
            self._latest_round = {repeat: fold_numbers}
        return fold_numbers

    def _deal_units(self, rng: np.random.Generator, units: Array) -> Array:
        """Deal the units to the folds in turn, in order of mean outcome, with ties at random."""
        outcome_totals = np.bincount(units, self.subjects * self.y)
        mean_outcomes = outcome_totals / np.bincount(units, self.subjects)
        n_units = len(mean_outcomes)
        shuffled = rng.permutation(n_units)
        dealing_order = shuffled[mean_outcomes[shuffled].argsort(kind="stable")]
        fold_of_unit = np.empty(n_units, np.int32)
        fold_of_unit[dealing_order] = np.arange(n_units) % self.n_folds
        return fold_of_unit[units]

    def _deal_subjects(self, rng: np.random.Generator, fold: int) -> Array:
        """Each observation's subjects in one fold, where its subjects may fall into several.

        The earlier folds of the round are drawn first, and this one from the subjects they leave.
        """
        remaining = self.subjects.copy()
        held_out = np.zeros_like(self.subjects)
        rows_by_class = [np.flatnonzero(self.y == label) for label in np.unique(self.y)]
        class_bounds = np.cumsum([0, *(self.subjects[rows].sum() for rows in rows_by_class)])
        for current_fold in range(fold + 1):
            # A fold gets as many of each class as if the subjects were lined up by class, and dealt
            # to the folds in turn.
            dealt_before_bound = (class_bounds - current_fold + self.n_folds - 1) // self.n_folds
            for rows, size in zip(rows_by_class, np.diff(dealt_before_bound), strict=True):
                held_out[rows] = rng.multivariate_hypergeometric(remaining[rows], size)
            remaining -= held_out
        return held_out


class EachLabel:
    """Leave-one-group-out folds: the observations that share a label are held out in turn.

    `codes` gives each observation's label, as a position in `names`.
    """

    holds_out_all = True

    def __init__(self, sample: Sample, codes: Array, names: Sequence[Hashable]) -> None:
        self.codes = codes
        self.names = names
        self.subjects = _subject_counts(sample)
        self.distinct_codes = np.unique(codes)
        self.count = len(self.distinct_codes)
        self.by_centre = sample.design.clusters is not None and sample.design.n_units == self.count
        self.description = f"cross-validation, with each of {self.count} clusters held out in turn"
        self.heading = f"{_HEADING} each of {self.count} clusters was held out in turn."

    @classmethod
    def of_clusters(cls, sample: Sample) -> "EachLabel":
        """A fold for each cluster."""
        assert sample.design.clusters is not None
        if sample.design.n_units < 2:
            raise InputError("Cross-validation by cluster needs at least two clusters.")
        return cls(sample, sample.design.clusters, sample.design.cluster_names)

    @classmethod
    def of_column(cls, sample: Sample, column: object) -> "EachLabel":
        """Folds that were made elsewhere, from the column that gives each row's fold."""
        levels = sample.source.levels(column, "fold")[sample.rows]
        if n_missing := np.count_nonzero(levels.codes < 0):
            raise InputError(f"fold is missing in {counted(n_missing, 'row')} with predictions.")
        folds = cls(sample, levels.codes, levels.labels)
        if not 2 <= folds.count <= limits.REFITS:
            raise InputError(f"fold takes from 2 to {limits.REFITS:,} values, not {folds.count:,}.")
        if (clusters := sample.design.clusters) is not None:
            # Each cluster takes the fold of one of its rows, which all its rows must then match.
            fold_of_cluster = np.empty(clusters.max() + 1, levels.codes.dtype)
            fold_of_cluster[clusters] = levels.codes
            if (fold_of_cluster[clusters] != levels.codes).any():
                raise InputError(
                    "A cluster has rows in several folds, so a model could score well by "
                    "recognising it. Make the predictions again, with folds that keep each whole."
                )
        folds.description = f"cross-validation in {folds.count:,} predefined folds"
        folds.heading = f"{_HEADING} {folds.count:,} predefined folds."
        return folds

    def split(self, number: int) -> Split:
        code = self.distinct_codes[number]
        held_out = self.subjects * (self.codes == code)
        return Split(1, self.names[code], self.subjects - held_out, held_out)


class _PackedSplit(NamedTuple):
    """Masks of the observations on each side of a split.

    They are packed into bits, since leaving one out makes as many splits as there are rows.
    """

    training: Array
    held_out: Array


class GivenFolds:
    """The splits of a scikit-learn splitter, or pairs of row positions, on the table as given."""

    by_centre = False

    def __init__(self, sample: Sample, cv: Any) -> None:
        is_splitter = hasattr(cv, "split")
        name = type(cv).__name__ if is_splitter else "predefined splits"
        self.rows = sample.rows
        self.n_rows = sample.source.n_rows
        self.subjects = _subject_counts(sample)
        self.description = f"cross-validation with {name}"
        self.heading = f"{_HEADING} {name}."
        if isinstance(cv, str) or not (is_splitter or isinstance(cv, Iterable)):
            raise InputError(
                f"cv must be a scikit-learn splitter, such as TimeSeriesSplit(5), not {cv!r}."
            )
        try:
            splits = self._run_splitter(cv, sample) if is_splitter else self._pack_all(cv)
        except Exception as error:
            hint = " Name the groups with cluster=." if "groups" in str(error) else ""
            raise InputError(f"cv could not split the rows. {describe(error)}{hint}") from error
        if any((split.training & split.held_out).any() for split in splits):
            raise InputError("cv puts some rows in both the training and the test data of a split.")
        self._splits = [split for split in splits if split.training.any() and split.held_out.any()]
        if not self._splits:
            raise InputError("cv gives no split that has both training and test rows.")
        self.count = len(self._splits)
        ever_held_out = np.bitwise_or.reduce([split.held_out for split in self._splits])
        self.holds_out_all = bool(self._unpack(ever_held_out).all())
        if sample.design.clusters is not None:
            self._check_clusters_are_whole(sample.design.clusters, name)
        self._rounds_and_folds = _number_splits(self._splits)

    def _run_splitter(self, splitter: Any, sample: Sample) -> list[_PackedSplit]:
        """Ask a scikit-learn splitter to split all the table's rows, dropped ones included."""
        outcome = sample.source.outcome
        y = outcome.codes if isinstance(outcome, Levels) else outcome > 0
        # A splitter warns when it is given groups that it does not use.
        with warnings.catch_warnings(action="ignore"):
            no_features = np.zeros((self.n_rows, 1))
            classes = np.maximum(y, 0)  # A missing outcome, coded -1, joins the first class.
            return self._pack_all(splitter.split(no_features, classes, _cluster_numbers(sample)))

    def _pack_all(self, splits: Iterable[tuple[Array, Array]]) -> list[_PackedSplit]:
        return [
            _PackedSplit(self._pack(training), self._pack(held_out))
            for training, held_out in splits
        ]

    def _pack(self, positions: Array) -> Array:
        """Turn positions among the table's rows into a packed mask of the observations."""
        mask = np.zeros(self.n_rows, bool)
        mask[positions] = True
        return np.packbits(mask[self.rows])

    def _unpack(self, packed: Array) -> Array:
        """A 0 or a 1 for each observation."""
        return np.unpackbits(packed, count=len(self.subjects))

    def _check_clusters_are_whole(self, clusters: Array, name: str) -> None:
        for split in self._splits:
            training_clusters = clusters[self._unpack(split.training) > 0]
            held_out_clusters = clusters[self._unpack(split.held_out) > 0]
            if np.isin(held_out_clusters, training_clusters).any():
                raise InputError(
                    f"cv ({name}) splits a cluster between training and test data, so a model "
                    "could score well by recognising the cluster. With cluster=, leave out cv, or "
                    "give a splitter that keeps groups whole, such as GroupKFold."
                )

    def split(self, number: int) -> Split:
        repeat, fold = self._rounds_and_folds[number]
        masks = self._splits[number]
        training = self.subjects * self._unpack(masks.training)
        held_out = self.subjects * self._unpack(masks.held_out)
        return Split(repeat, fold, training, held_out)


def _number_splits(splits: Sequence[_PackedSplit]) -> list[tuple[int, int]]:
    """Each split's round and fold, from 1. A round ends where a row would be held out again."""
    numbers = []
    repeat = 1
    fold = 0
    held_out_so_far = np.zeros_like(splits[0].held_out)
    for split in splits:
        if (held_out_so_far & split.held_out).any():
            held_out_so_far = np.zeros_like(held_out_so_far)
            repeat += 1
            fold = 0
        held_out_so_far = held_out_so_far | split.held_out
        fold += 1
        numbers.append((repeat, fold))
    return numbers


def _cluster_numbers(sample: Sample) -> Array | None:
    """A number for the cluster of each of the table's rows. Cluster labels are nested in strata."""
    clusters = sample.source.clusters
    strata = sample.source.strata
    if clusters is None:
        return None
    if strata is None:
        return clusters.codes
    return strata.codes.astype(np.int64) * len(clusters.labels) + clusters.codes
