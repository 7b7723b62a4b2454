import numpy as np

import fitindex as fi
from fitindex.numerics import Array


@fi.fit_index(
    label="Ranked probability score",
    in_text="ranked probability score",
    group="scores",
    order=4,
    better="lower",
    range=(0, 1),
    needs=["ordered"],
    multiclass=True,
    default=False,
    references=["Epstein (1969)"],
    scale="logit",
    by_centre=True,
)
def rps(bundle: fi.Bundle) -> fi.Estimate:
    """For ordered classes: the Brier score of "class j or lower", averaged over the K - 1 cuts."""
    mean: fi.Estimate = bundle.estimate(_ranked_probability_score, proper=True)
    return mean


def _ranked_probability_score(y: Array, p: Array) -> Array:
    """`y` and `p` have a column for each class. The last cumulative error is always 0."""
    cumulative_errors = (y - p).cumsum(axis=1)[:, :-1]
    scores: Array = np.square(cumulative_errors).mean(axis=1)
    return scores
