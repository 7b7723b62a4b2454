"""Cross-validation: refit on each training set, and make one value of the held-out folds.

Only a mean, over subjects or over pairs, is unbiased in a sample as small as a fold. So only a mean
is averaged over the folds. Any other index is computed once a round, from the pooled folds.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import special

from fitindex.arrays import Array, class_totals
from fitindex.data.sample import Sample
from fitindex.engine.info import IndexInfo
from fitindex.methods import Method
from fitindex.models.model import Fitted, Scores
from fitindex.models.scored import Scored
from fitindex.models.study import Cell, Study
from fitindex.models.subgroups import Subgroups
from fitindex.notes import Note
from fitindex.resampling.folds import Folds
from fitindex.resampling.held_out import (
    Fold,
    first_round_of,
    folds_of,
    pooled_calls,
    pooled_category_ranks,
    pooled_predictions,
    pooled_ranks,
    ties_broken_by_pooling,
)
from fitindex.resampling.intervals import Uncertainty
from fitindex.resampling.loop import as_new
from fitindex.resampling.scheme import (
    Counts,
    Draw,
    IndexValues,
    ResampledEstimate,
    Run,
    Sampler,
    Scheme,
    mean_where_defined,
    scaled_deviations,
    uncertainty_from_deviations,
)
from fitindex.resampling.workers import Progress

POOLED_RANKING = Note(
    "small_folds",
    "The folds are too small to rank subjects within them, so their predictions were pooled. "
    "Pooling tends to understate discrimination.",
    "Use fewer folds.",
)
CORRECTED_T = Method("the corrected resampled t method", "Nadeau and Bengio (2003)")
CENTRES_T = Method("the unweighted t method across held-out clusters")
_POOLING_METHODS = {
    pooled_calls: Method(
        "Classification measures were computed from the pooled classifications, each fold at its "
        "own cutoff",
        "Forman and Scholz (2010)",
    ),
    pooled_ranks: Method(
        "Measures of discrimination that cannot be averaged over folds were computed from the "
        "pooled within-fold percentile ranks (fitindex's own method)"
    ),
    pooled_category_ranks: Method(
        "For a model with few distinct predictions, measures of discrimination that cannot be "
        "averaged over folds were computed from the pooled within-fold ranks of its categories "
        "(fitindex's own method)"
    ),
}

_FEWEST_TO_RANK = 8
"""The subjects that the median fold needs, for the order within a fold to be used."""
_MOST_BROKEN_TIES = 0.05
"""The share of pairs whose ties pooling may break, before ranks are pooled instead."""
_MOST_JACKKNIFE_GROUPS = 50
"""More folds than this are left out of the jackknife in groups, to keep its time linear."""

Pooling = Callable[[Study, str, Sequence[Fold]], Scored]
"""A way to pool a model's folds, which is one of the functions of `held_out.py`."""


class _PooledRound(NamedTuple):
    """The held-out predictions of all the folds in one round."""

    scored: Scored
    folds: Sequence[Fold]
    subgroup_positions: dict[Hashable, Array]


class _PooledValues(NamedTuple):
    """The values of some indices, which are the columns, on a model's pooled folds."""

    by_round: Array
    by_fold: Array
    """Jackknife pseudo-values, which stand in for the values in each fold."""


@dataclass(eq=False)
class CrossValidation(Scheme):
    """The scheme that has one draw for each of some `folds`."""

    folds: Folds
    workers: int | None = None
    progress: Progress = None
    by: Subgroups | None = None
    _cached_rounds: dict[tuple[str, Pooling], list[_PooledRound]] = field(
        default_factory=dict, init=False
    )
    """One model's pooled rounds, by its name and by the way of pooling."""
    _broken_ties: dict[str, float] = field(default_factory=dict, init=False)
    _poolings_used: set[Pooling] = field(default_factory=set, init=False)
    folds_differ: bool = field(default=False, init=False)
    """After a run: whether the folds are sizeable centres, or differ in their event rates."""
    _folds_are_tiny: bool = field(default=False, init=False)
    title = "Validation"
    validates = True

    def __post_init__(self) -> None:
        self.count = self.folds.count

    def sampler(self, sample: Sample, study: Study) -> Sampler:
        return partial(_draw, self.folds)

    def draws_per_piece(self, study: Study) -> int:
        return 1

    def refit_details(
        self, draw: Draw, fitted: Fitted, samples: Sequence[Sample], scores: Sequence[Scores]
    ) -> Fold:
        """The held-out predictions, which are pooled once all the folds are done."""
        training, held_out = samples
        subjects = np.ones(len(held_out.y)) if held_out.subjects is None else held_out.subjects
        weights = subjects if held_out.weights is None else held_out.weights
        subgroup_weights: dict[Hashable, float] = {None: weights.sum()}
        if self.by is not None:
            for group, positions in self.by.split(held_out.rows).items():
                subgroup_weights[group] = weights[positions].sum()
        return Fold(
            round=draw.round,
            name=draw.fold_name,
            observations=np.asarray(held_out.observations),
            subjects=subjects,
            totals=class_totals(held_out.y, subjects, len(held_out.outcome.classes)),
            subgroup_weights=subgroup_weights,
            test_train_ratio=held_out.n_subjects / training.n_subjects,
            scores=Scores(scores[0].score, scores[0].link),
            decision=scores[0].decision,
        )

    def estimates(
        self, run: Run, cell: Cell, values: Array, measure: IndexValues
    ) -> list[ResampledEstimate]:
        """The cross-validated indices of one cell, given their apparent `values`."""
        _, model = cell
        folds = folds_of(run, model)
        self.folds_differ = _are_different_populations(folds, self.folds.by_centre)
        self._folds_are_tiny = np.median([fold.subjects.sum() for fold in folds]) < _FEWEST_TO_RANK
        averages = self._averages(run, cell)
        estimates = dict(enumerate(averages)) | self._pooled_estimates(run, cell, measure, averages)
        for number, index in enumerate(measure.indices):
            if self._keeps_apparent_value(index.info, run.study.scored[model], values[number]):
                estimates[number] = estimates[number]._replace(value=values[number], note="")
        return list(estimates.values())

    def _averages(self, run: Run, cell: Cell) -> list[ResampledEstimate]:
        """The mean of each index over the folds that have rows of the cell."""
        group, model = cell
        folds = folds_of(run, model)
        weights = np.array([fold.subgroup_weights.get(group, 0.0) for fold in folds])
        has_rows = weights > 0
        if self.folds_differ:  # Each population counts once, whatever its size.
            weights = np.sign(weights)
        weights = weights[has_rows]
        variance_factor = self._variance_factor(folds, has_rows)
        averages = []
        for by_fold in run.values[has_rows, 0, run.cells.index(cell)].T:
            mean, note = mean_where_defined(by_fold, weights)
            deviations = scaled_deviations(by_fold, variance_factor, weights)
            averages.append(ResampledEstimate(mean, deviations, note, has_rows))
        return averages

    def _pooled_estimates(
        self, run: Run, cell: Cell, measure: IndexValues, averages: Sequence[ResampledEstimate]
    ) -> dict[int, ResampledEstimate]:
        """The estimates of those indices that their `averages` do not serve, by their numbers."""
        group, model = cell
        folds = folds_of(run, model)
        has_rows = np.array([fold.subgroup_weights.get(group, 0.0) > 0 for fold in folds])
        variance_factor = self._variance_factor(folds, has_rows)
        cutoff_varies = _cutoff_varies(run.study.scored[model], folds)
        numbers_by_pooling: dict[Pooling, list[int]] = {}
        for number, index in enumerate(measure.indices):
            if not self._is_averaged(index.info, group, cutoff_varies, averages[number]):
                pooling: Pooling = pooled_predictions
                if index.info.at_cutoff and cutoff_varies:
                    pooling = pooled_calls
                elif _is_ranking(index.info):
                    pooling = self._pooling_of_ranking(model, folds)
                numbers_by_pooling.setdefault(pooling, []).append(number)

        estimates = {}
        for pooling, numbers in numbers_by_pooling.items():
            self._poolings_used.add(pooling)
            # The values in random folds of a fair size already show an index's scatter.
            jackknifes = self.folds_differ or self._folds_are_tiny or pooling is pooled_calls
            wanted = replace(measure, indices=[measure.indices[number] for number in numbers])
            pooled = self._pooled_values(run, cell, wanted, pooling, jackknifes)
            for column, number in enumerate(numbers):
                value, note = mean_where_defined(pooled.by_round[:, column])
                if self._folds_are_tiny and _is_ranking(measure.indices[number].info):
                    note = Note.of(POOLED_RANKING, note)
                deviations = averages[number].series
                if jackknifes:
                    deviations = scaled_deviations(
                        pooled.by_fold[has_rows, column], variance_factor
                    )
                estimates[number] = ResampledEstimate(value, deviations, note, has_rows)
        return estimates

    @property
    def methods(self) -> list[str]:
        """After a run: sentences for the Methods paragraph on any special way of pooling."""
        return [
            text for pooling, text in _POOLING_METHODS.items() if pooling in self._poolings_used
        ]

    def _is_averaged(
        self, info: IndexInfo, group: Hashable, cutoff_varies: bool, average: ResampledEstimate
    ) -> bool:
        """Whether an index is averaged over the folds, and not computed from the pooled folds."""
        is_always_defined = not average.note
        if info.by_centre:
            # With a cutoff of its own in each fold, only the fold itself has a net benefit.
            return self.folds_differ or (info.at_cutoff and cutoff_varies and is_always_defined)
        if not info.by_fold or (self._folds_are_tiny and not is_always_defined):
            return False
        # A subgroup has too little of each random fold for an average to be precise.
        return group is None or self.folds_differ

    def _pooling_of_ranking(self, model: str, folds: Sequence[Fold]) -> Pooling:
        """The way to pool a model's folds for the indices that rank its subjects."""
        if self._folds_are_tiny:
            return pooled_predictions
        if self.folds_differ or self.folds.by_centre:
            return pooled_ranks
        # A fold with more events has a fit with lower risks. So where pooling breaks ties, as it
        # does for a model of a few categories, it breaks them against the outcome.
        if model not in self._broken_ties:
            self._broken_ties[model] = ties_broken_by_pooling(folds)
        breaks_many = self._broken_ties[model] > _MOST_BROKEN_TIES
        return pooled_category_ranks if breaks_many else pooled_predictions

    def _keeps_apparent_value(self, info: IndexInfo, scored: Scored, apparent: float) -> bool:
        """Whether an index has no optimism to correct, so that the folds could only add noise."""
        if scored.learns_nothing_for(info) and not self.folds_differ and self.folds.holds_out_all:
            return True
        # A constant model's held-out predictions vary only against the outcome.
        score = scored.scores.score
        reads_variation = _is_ranking(info) or info.noise_inflated or math.isnan(apparent)
        return reads_variation and bool((score == score[0]).all())

    def _variance_factor(self, folds: Sequence[Fold], has_rows: Array) -> float:
        """The variance of the mean over the folds that have rows, over that of one fold's value."""
        if_independent = 1 / int(has_rows.sum())
        if self._folds_are_distinct_centres:
            # The differences between centres outweigh the overlap of the training sets.
            return if_independent
        # Nadeau and Bengio's correction allows for the training rows that the folds share.
        return if_independent + float(np.mean([fold.test_train_ratio for fold in folds]))

    def _pooled_values(
        self, run: Run, cell: Cell, measure: IndexValues, pooling: Pooling, jackknifes: bool
    ) -> _PooledValues:
        """Measure a cell on the pooled folds of each round. Pseudo-values are NaN unless asked."""
        group, model = cell
        undefined = np.full(len(measure.indices), np.nan)
        by_round = []
        by_fold = []
        for scored, folds, subgroup_positions in self._pooled_rounds(run, model, pooling):

            def values_at(positions: Array | None, scored: Scored = scored) -> Array:
                if positions is not None and not len(positions):
                    return undefined
                return np.array(measure(as_new(run.study, model, scored, positions)))

            positions = None if group is None else subgroup_positions.get(group, np.empty(0, int))
            by_round.append(values_at(positions))
            if jackknifes:
                by_fold.append(by_round[-1] + _jackknife_deviations(values_at, folds, positions))
            else:
                by_fold.append(np.tile(undefined, (len(folds), 1)))
        return _PooledValues(np.array(by_round), np.concatenate(by_fold))

    def _pooled_rounds(self, run: Run, model: str, pooling: Pooling) -> Iterable[_PooledRound]:
        """Each round's held-out predictions.

        Without subgroups they are made one at a time. With subgroups, the latest model's are
        cached for its next subgroup.
        """
        by = run.study.by

        def pooled_round(folds: Sequence[Fold]) -> _PooledRound:
            scored = pooling(run.study, model, folds)
            return _PooledRound(scored, folds, {} if by is None else by.split(scored.sample.rows))

        rounds = groupby(folds_of(run, model), lambda fold: fold.round)
        pooled_rounds = (pooled_round(list(folds)) for _, folds in rounds)
        if by is None:
            return pooled_rounds
        if (model, pooling) not in self._cached_rounds:
            of_model = {key: kept for key, kept in self._cached_rounds.items() if key[0] == model}
            self._cached_rounds = of_model | {(model, pooling): list(pooled_rounds)}
        return self._cached_rounds[model, pooling]

    @property
    def _folds_are_distinct_centres(self) -> bool:
        return self.folds_differ and self.folds.by_centre

    def uncertainty(self, estimate: ResampledEstimate, sample: Sample, level: float) -> Uncertainty:
        df = min(sample.design.df, len(estimate.series) - 1)
        method = CENTRES_T if self._folds_are_distinct_centres else CORRECTED_T
        return uncertainty_from_deviations(estimate.series, df, method)


def _draw(folds: Folds, rng: np.random.Generator, number: int) -> Draw:
    """The draw for one fold. The folds have their own seed, so `rng` is not used."""
    split = folds.split(number)
    held_out = Counts(subjects=split.held_out)
    return Draw(Counts(subjects=split.training), (held_out,), split.round, split.name)


def _is_ranking(info: IndexInfo) -> bool:
    """Whether an index sets subjects against each other by the order of their scores."""
    return info.by_rank or info.by_fold


def _cutoff_varies(scored: Scored, folds: Sequence[Fold]) -> bool:
    """Whether the fits of a model of two classes choose cutoffs of their own."""
    if not scored.own_cutoff or len(scored.sample.outcome.classes) > 2:
        return False
    decisions = [scored.decision, *(fold.decision for fold in folds)]
    return len(set(map(repr, decisions))) > 1


def _jackknife_deviations(
    values_at: Callable[[Array], Array], folds: Sequence[Fold], positions: Array | None
) -> Array:
    """Each fold's pseudo-values less their mean, from leaving it out of the pooled round.

    `positions` are a subgroup's observations in the round, or None for all of them.
    """
    fold_numbers = np.repeat(np.arange(len(folds)), [len(fold.observations) for fold in folds])
    if positions is None:
        positions = np.arange(len(fold_numbers))
    present = np.unique(fold_numbers[positions])
    n_groups = min(len(present), _MOST_JACKKNIFE_GROUPS)
    if n_groups < 2:
        return np.full((len(folds), 1), np.nan)
    group_of_fold = np.zeros(len(folds), int)
    group_of_fold[present] = np.arange(len(present)) % n_groups
    groups = group_of_fold[fold_numbers[positions]]
    left_out = np.array([values_at(positions[groups != group]) for group in range(n_groups)])
    with np.errstate(invalid="ignore"):
        deviations = (n_groups - 1) * (left_out.mean(axis=0) - left_out)
    # A single fold varies more than a group of folds does, by the root of the group's size.
    by_fold: Array = deviations[group_of_fold] * math.sqrt(len(present) / n_groups)
    return by_fold


def _are_different_populations(folds: Sequence[Fold], by_centre: bool) -> bool:
    """Whether the folds of the first round differ in their outcomes, or are sizeable centres.

    The outcomes are compared by Pearson's chi-square test of homogeneity, at the 1% level.
    """
    observed = np.array([fold.totals for fold in first_round_of(folds)])
    n_folds, n_classes = observed.shape
    median_rarest_class = np.median(observed.min(axis=1))
    if n_folds < 2 or median_rarest_class < 5:
        return False
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / observed.sum()
    statistic = ((observed - expected) ** 2 / expected).sum()
    p_value = special.chdtrc((n_folds - 1) * (n_classes - 1), statistic)
    return bool(p_value < 0.01 or (by_centre and median_rarest_class >= 10))
