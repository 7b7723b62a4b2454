"""Turn lists and the columns of any library into NumPy arrays, and refuse what cannot be scored."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitindex.arrays import Array
from fitindex.bundle.checks import check_counts, numbers
from fitindex.errors import InputError

TAKES_PREDICTIONS = (
    "A function takes outcomes and predictions, such as (y, model.predict_proba(X)). As the "
    "scoring= of a search, use fi.scorer(function) or make_scorer(function)."
)
_FIRST_FEW = 64
"""A fraction among this many weights saves looking at the others."""


class Weights(NamedTuple):
    """Each row's weight, and whether those are sampling weights or else counts of subjects."""

    values: Array
    are_sampling: bool
    has_zeros: bool
    scale: float = 1.0
    """The factor that makes sampling weights add up to the subjects, as a bundle's must."""


def as_array(values: object, name: str) -> Array:
    """Return a vector, or a matrix with several columns. A single column becomes a vector."""
    if type(values) is np.ndarray:
        array = values
    elif isinstance(values, pd.Series | pd.DataFrame):
        array = _from_pandas(values, name)
    elif hasattr(values, "fit") or hasattr(values, "predict"):
        raise InputError(f"{name} is a model. {TAKES_PREDICTIONS}")
    elif np.ma.is_masked(values):
        raise InputError(missing_text(name))
    elif hasattr(values, "toarray"):  # NumPy would wrap a sparse matrix as one object.
        array = values.toarray()
    else:
        try:
            array = np.asarray(values)
        except ValueError as error:
            raise InputError(f"The rows of {name} must all have the same length.") from error
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim not in (1, 2):
        kind = f"a {type(values).__name__}" if array.ndim == 0 else f"of shape {array.shape}"
        raise InputError(f"{name} must have a value or a row for each subject, but is {kind}.")
    return array


def _from_pandas(values: "pd.Series[float] | pd.DataFrame", name: str) -> Array:
    array = values.to_numpy()
    if array.dtype != object:
        return array
    if pd.isna(array).any():
        raise InputError(missing_text(name))
    # Nullable and categorical columns of numbers arrive as objects.
    return values.astype(object).infer_objects().to_numpy()


def missing_text(name: str) -> str:
    return f"{name} has missing values. Drop those rows, or use fi.compare(), which counts them."


def column_names(values: object) -> Sequence[Hashable] | None:
    """Return the names of a table's columns, or None if `values` is no table."""
    # An Arrow table has both attributes, and its `columns` are the data.
    names = getattr(values, "column_names", None) or getattr(values, "columns", None)
    return None if names is None else list(names)


def check_same_order(*inputs: object) -> None:
    """Refuse pandas objects whose indexes show that their rows are not in the same order.

    A default index says nothing, as when predictions are wrapped in a new Series.
    """
    indexes = [values.index for values in inputs if isinstance(values, pd.Series | pd.DataFrame)]
    if len(indexes) < 2:
        return
    labelled = [index for index in indexes if not index.equals(pd.RangeIndex(len(index)))]
    if not all(index.equals(labelled[0]) for index in labelled[1:]):
        raise InputError(
            "The pandas indexes of the arguments differ, so their rows may not match. Align them, "
            "or pass .to_numpy() to match the rows by position."
        )


def as_weights(sample_weight: object, n_rows: int) -> Weights:
    """Check the weights. Whole numbers count subjects, and any others are sampling weights."""
    values = numbers(as_array(sample_weight, "sample_weight"), "sample_weight")
    if values.shape != (n_rows,):
        raise InputError(
            f"sample_weight must have {n_rows:,} values, one for each row, but has the shape "
            f"{values.shape}."
        )
    values = values.astype(float, copy=False)
    lowest = values.min()
    total = values.sum()
    if not (lowest >= 0 and 0 < total < np.inf):
        check_counts(values, "sample_weight", whole=False)
        if np.isnan(lowest):
            raise InputError(missing_text("sample_weight"))
        raise InputError(f"sample_weight must have a finite total above 0, but it is {total:g}.")
    are_sampling = _has_fraction(values[:_FIRST_FEW]) or _has_fraction(values)
    n_subjects = n_rows if lowest else np.count_nonzero(values)
    scale = float(n_subjects / total) if are_sampling else 1.0
    return Weights(values, are_sampling, has_zeros=not lowest, scale=scale)


def _has_fraction(values: Array) -> bool:
    return bool((np.floor(values) != values).any())
