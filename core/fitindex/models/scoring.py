"""The subjects that a model can score, whether or not their outcome is known."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitindex.arrays import Array, take
from fitindex.bundle.bundle import Bundle, Settings
from fitindex.bundle.observations import Observations
from fitindex.bundle.provenance import Provenance
from fitindex.data.sample import scaled_to, unlabelled, usable
from fitindex.data.source import Missing, Source
from fitindex.errors import InputError, Undefined
from fitindex.links import Link
from fitindex.models.scored import Scored
from fitindex.models.subgroups import Subgroups
from fitindex.notes import Note

_NEEDS_OUTCOMES = Note(
    "needs_cohort",
    "The distribution of scores ignores the outcome, so it cannot be weighted to a prevalence.",
    "Leave out prevalence= to see it in the sample as drawn.",
)


class Scoring(NamedTuple):
    """One model's scores in one subgroup. The counts are weighted as the bundle is."""

    bundle: Bundle | None
    """Every subject that has a score, recorded as a non-event. None if nobody has a score."""
    unscored: float
    """The subjects that the model has no score for."""
    uncounted: float
    """The subjects that the model could score, but that the bundle lacks as never held out."""


class _ScoredRows(NamedTuple):
    """The rows of a source that have a score, and the masks of those that cannot have one."""

    rows: Array
    score: Array
    link: Link
    missing: Missing


def scorings(
    scored: Scored,
    by: Subgroups | None,
    settings: Settings,
    excluded_rows: Array | None,
    *,
    predict_again: bool,
) -> dict[Hashable, Scoring]:
    """Return one model's `Scoring` in each subgroup, or under None if there are no subgroups.

    With `predict_again`, the model also scores the rows that the comparison dropped.
    `excluded_rows` is a mask of rows to leave out in any case.
    """
    if scored.sample.prevalence is not None:
        raise Undefined(_NEEDS_OUTCOMES)
    source = scored.sample.source
    countable = _countable(source)
    if excluded_rows is not None:
        countable = countable & ~excluded_rows
    rows, score, link, missing = _compared_rows(scored)
    if predict_again and len(rows) < np.count_nonzero(countable):
        # The extra rows may be refused, as when a formula meets a level that is new to it.
        with suppress(InputError):
            rows, score, link, missing = _all_rows(scored)
    is_countable = countable[rows]
    rows = rows[is_countable]
    score = score[is_countable]
    unscored = countable & _any_of(missing.values(), source.n_rows)
    uncounted = countable & ~unscored
    uncounted[rows] = False

    labels: Sequence[Hashable]
    parts: Mapping[Hashable, Array]
    if by is None:
        labels = (None,)
        codes: Array = np.zeros(source.n_rows, np.int16)
        parts = {None: np.arange(len(rows))}
    else:
        labels = by.levels.labels
        codes = by.levels.codes
        parts = by.split(rows)
    subjects, weights = _subjects_and_weights(source)
    n_unscored = np.bincount(codes[unscored], take(weights, unscored), len(labels))
    n_uncounted = np.bincount(codes[uncounted], take(weights, uncounted), len(labels))

    settings = settings._replace(
        design_based=scored.sample.design.complex, sampling_weighted=source.sampling
    )
    by_group = {}
    for code, label in enumerate(labels):
        bundle = None
        scale = 1.0
        part = parts.get(label)
        if part is not None and len(part):
            counts = take(weights, rows[part])
            if source.sampling and counts is not None:
                # Sampling weights add up to the subjects scored. The other counts share the scale.
                n_subjects = len(part) if subjects is None else subjects[rows[part]].sum()
                scale = n_subjects / counts.sum()
                counts = scaled_to(n_subjects, counts)
            observations = Observations(np.zeros(len(part), np.uint8), score[part], counts, link)
            bundle = Bundle._over(observations, Provenance(), settings._replace(group=label))
        by_group[label] = Scoring(
            bundle, float(n_unscored[code] * scale), float(n_uncounted[code] * scale)
        )
    return by_group


def count_unscored(source: Source, missing: Sequence[Missing], ignored: Missing) -> Array:
    """Count the rows with an outcome that a reference model can score, and another model cannot.

    `missing` has the gaps of each model, and `ignored` rules out rows for them all. The result has
    a row for each model, and a column for each reference.
    """
    if not any(missing):
        return np.zeros((len(missing), len(missing)), int)
    all_masks = (mask for gaps in missing for mask in gaps.values())
    lacked_by_any = _any_of(all_masks, source.n_rows)
    usable_rows = usable(source, ignored)
    if usable_rows is not None:
        lacked_by_any &= usable_rows
    # The axes are model and row, and 1 means that the model lacks the row.
    lacks = np.array(
        [_any_of(gaps.values(), source.n_rows)[lacked_by_any] for gaps in missing], float
    )
    return np.asarray(lacks @ (1 - lacks).T, int)


def _any_of(masks: Iterable[Array], n_rows: int) -> Array:
    """Return the union of some masks, of which there may be none."""
    union: Array = np.logical_or.reduce([np.zeros(n_rows, bool), *masks])
    return union


def _without_outcome(source: Source) -> Source:
    """Copy a source, so that no row is ruled out for lack of an outcome or a time."""
    relaxed = copy(source)
    relaxed.missing = {
        cause: mask for cause, mask in source.missing.items() if cause not in source.outcome_causes
    }
    return relaxed


def _countable(source: Source) -> Array:
    """Return a mask of the selected rows that stand for a known number of subjects."""
    mask = usable(_without_outcome(source), {})
    return np.ones(source.n_rows, bool) if mask is None else mask


def _compared_rows(scored: Scored) -> _ScoredRows:
    """Return the scores that the comparison already has, one for each row."""
    # A grouped row is two observations, which have one score.
    all_rows = np.arange(scored.sample.source.n_rows)
    rows, first_observations = np.unique(all_rows[scored.sample.rows], return_index=True)
    scores = scored.scores
    return _ScoredRows(rows, scores.score[first_observations], scores.link, scored.model.missing)


def _all_rows(scored: Scored) -> _ScoredRows:
    """Predict every row that the model can score, whether or not it has an outcome."""
    source = scored.sample.source
    outcome = scored.sample.outcome
    # A model that came with its training rows has predictions for no others until it is asked.
    new_source = _without_outcome(source)
    missing = None if source.table is None else scored.fitted.missing_in(new_source)
    if missing is None:  # The model cannot predict another table, so it is shown its own source.
        missing = scored.model.missing
        sample = replace(unlabelled(new_source, outcome, missing), source=source)
    else:
        sample = unlabelled(new_source, outcome, missing)
    scores = scored.fitted.predict(sample)
    return _ScoredRows(np.arange(source.n_rows)[sample.rows], scores.score, scores.link, missing)


def _subjects_and_weights(source: Source) -> tuple[Array | None, Array | None]:
    """Return each row's subjects, and those times any sampling weights. None stands for 1."""
    subjects = source.subjects
    if not source.sampling or source.weights is None:
        return subjects, subjects
    weights = source.weights if subjects is None else subjects * source.weights
    return subjects, weights
