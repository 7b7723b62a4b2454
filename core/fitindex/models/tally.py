"""Count the events and non-events at each distinct score, for a recalibration or a cutoff."""

import numpy as np

from fitindex.arrays import Array
from fitindex.data.sample import Sample
from fitindex.errors import InputError
from fitindex.models.model import Scores


def ranking_scores(scores: Scores) -> Array:
    """Return the scores in double precision. Unlike probabilities, large logits stay distinct."""
    return scores.score.astype(float, copy=False)


def without_censored(sample: Sample, scores: Scores) -> tuple[Sample, Scores]:
    """Keep the observations whose outcome is known, with their censoring weights and scores."""
    if sample.censoring is None:
        return sample, scores
    return sample.uncensored, scores.take(sample.censoring.uncensored)


def tally_by_score(sample: Sample, score: Array, step_name: str) -> tuple[Array, Array, Array]:
    """Return the distinct scores in ascending order, with their weighted events and non-events.

    A score whose observations have no weight is left out. `step_name` begins the error message.
    """
    distinct, positions = np.unique(score, return_inverse=True)
    # A row for each distinct score, and a column for each outcome.
    counts = np.bincount(2 * positions + sample.y, sample.counts, 2 * len(distinct)).reshape(-1, 2)
    if not counts.any(axis=0).all():
        raise InputError(
            f"{step_name} cannot be estimated unless the data have both events and non-events."
        )
    occupied = counts.any(axis=1)
    events = counts[occupied, 1] * 1.0
    non_events = counts[occupied, 0] * 1.0
    return distinct[occupied], events, non_events
