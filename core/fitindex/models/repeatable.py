"""Check that refitting an estimator gives the fitted model that the caller passed.

A copy has the estimator's settings. It does not have the arguments that were given to `fit`, nor
any rows but those in the table, so it may turn out to be a different model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitindex.arrays import Array
from fitindex.data.sample import Sample
from fitindex.errors import InputError, ModelError, in_quotes
from fitindex.models.model import Scores
from fitindex.models.refitted import Refitting

_N_SEEDS = 20
_TOLERANCE = 1e-3
"""The difference that a solver's tolerance may leave, in the square root of a probability."""


class RefitTrial(NamedTuple):
    """A guess at how the caller's model was fitted."""

    sample: Sample
    """The rows that the model may have been fitted on."""
    procedure: Refitting
    original_scores: Scores
    """The predictions of the caller's model for `sample`."""


def find_reproducing_refit(trials: Sequence[RefitTrial]) -> Refitting:
    """Return the first procedure that gives the caller's model again, or refuse the model.

    The trials take turns, one seed each, so a wrong guess does not use all its seeds first.
    """
    checks = [(trial.procedure, _agreements(trial)) for trial in trials]
    for _ in range(_N_SEEDS):
        for procedure, agreements in checks:
            try:
                if next(agreements, False):
                    return procedure
            except InputError:
                if procedure is trials[0].procedure:  # The others are only guesses.
                    raise
    raise ModelError(
        f"Model {in_quotes(trials[0].procedure.name)} cannot be refitted: a copy fitted on these "
        "rows predicts differently. The model was fitted on other rows, with other weights, or "
        "with arguments to fit that a copy does not get. If it had a sample_weight, "
        "sampling_weights= must hold the same weights. To validate its settings alone, pass it "
        "unfitted, as sklearn.base.clone(model). To score the fitted model itself, use "
        "fi.compare() with test=."
    )


def _agreements(trial: RefitTrial) -> Iterator[bool]:
    """Refit with one seed after another, and yield each time whether the refits match the model.

    They match if the model is as near to some refit as two refits are to each other. So a model
    with no seed may differ by as much as seeds do, and any other model only by rounding.
    """
    original = _root_probabilities(trial.original_scores)
    refits: list[Array] = []
    nearest_to_original = np.full(2, np.inf)
    widest_between_refits = np.zeros(2)
    for seed in range(_N_SEEDS):
        fitted = replace(trial.procedure, seed=seed).fit(trial.sample)
        refit = _root_probabilities(fitted.predict(trial.sample))
        del fitted  # The generator is suspended below, and should not keep an estimator alive.
        nearest_to_original = np.minimum(nearest_to_original, _distances(original, refit))
        for earlier in refits:
            widest_between_refits = np.maximum(widest_between_refits, _distances(earlier, refit))
        refits.append(refit)
        yield bool((nearest_to_original <= widest_between_refits + _TOLERANCE).all())


def _root_probabilities(scores: Scores) -> Array:
    """Return square roots of the probabilities, in which a change in a small risk still shows.

    The result has a row for each observation and a column for each class. Points stay as they are.
    """
    score = scores.score
    if scores.link.points:
        return np.asarray(score, np.float32).reshape(len(score), -1)
    with np.errstate(over="ignore"):
        p = scores.link.p(score)
    if p.ndim == 1:
        p = np.column_stack([1 - p, p])
    roots: Array = np.sqrt(p).astype(np.float32)
    return roots


def _distances(first: Array, second: Array) -> Array:
    """Return the root mean square difference, and the largest difference in a column's mean.

    The second shows a systematic shift, since noise such as a random forest's cancels in a mean.
    """
    difference = np.subtract(first, second, dtype=float)
    root_mean_square = np.sqrt(np.square(difference).mean())
    largest_shift = abs(difference.mean(axis=0)).max()
    return np.array([root_mean_square, largest_shift])
