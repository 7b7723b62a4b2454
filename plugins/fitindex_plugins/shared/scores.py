"""The squared error, which several indices and a pairwise test are made of."""

from typing import Any

import fitindex as fi
from fitindex.numerics import Array


def squared_error(y: Array, p: Array) -> Any:
    """For more than two classes it is summed over them."""
    error = (y - p) ** 2
    return error if error.ndim == 1 else error.sum(axis=1)


def brier_score(bundle: fi.Bundle) -> float:
    return bundle.shared(_mean_squared_error)


def null_brier_score(bundle: fi.Bundle) -> float:
    """The Brier score of predicting the observed class shares for everyone."""
    spread = sum(count * (bundle.n - count) for count in bundle.class_counts) / bundle.n**2
    return spread / 2 if bundle.n_classes == 2 else spread


def _mean_squared_error(bundle: fi.Bundle) -> float:
    return float(bundle.mean(squared_error))
