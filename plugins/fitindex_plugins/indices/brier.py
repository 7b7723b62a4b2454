import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.scores import of_observed_class


@fi.fit_index(
    label="Brier score",
    sets=["ml"],
    subsample=True,
    aliases=["brier_score"],
    group="scores",
    order=1,
    better="lower",
    range=(0, 2),
    multiclass=True,
    references=["Brier (1950)"],
    scale="logit",
    by_centre=True,
)
def brier(bundle: fi.Bundle) -> fi.Estimate:
    """The mean of (y - p)^2. With more than two classes it is summed over them, and can reach 2."""
    return brier_score(bundle)


def squared_error(class_number: Array, p: Array) -> Array:
    """Each subject's (y - p)^2, which with more than two classes is summed over them."""
    if p.ndim == 1:
        error: Array = (class_number - p) ** 2
    else:
        p_observed = of_observed_class(class_number, p)
        other_squares = np.einsum("ij,ij->i", p, p) - p_observed * p_observed
        error = (1 - p_observed) ** 2 + np.maximum(other_squares, 0)
    return error


def brier_score(bundle: fi.Bundle) -> fi.Estimate:
    """The mean squared error, worked out once for this index and those that are built on it."""
    return bundle.shared(_mean_squared_error)


def _mean_squared_error(bundle: fi.Bundle) -> fi.Estimate:
    mean: fi.Estimate = bundle.estimate(squared_error, proper=True)
    return mean
