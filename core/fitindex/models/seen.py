"""Evidence that an estimator was fitted on the rows that it is scored on."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from fitindex.arrays import Array
from fitindex.data.sample import Sample, usable
from fitindex.data.table import take_rows
from fitindex.notes import Note

UNKNOWN_ROWS = Note(
    "unknown_rows",
    "The model is assumed to have been trained on other data. If it was not, its values are "
    "optimistic.",
)
_CONSEQUENCE = (
    "so these are assumed to be its training data. The values are optimistic and are not tested."
)
_ADVICE = "Use fi.validate() or, if these are test data, pass them as test=."
SAME_SIZE = Note(
    "taken_as_seen", f"The model records a training set of this size, {_CONSEQUENCE}", _ADVICE
)
BESIDE_A_FIT = Note(
    "taken_as_seen",
    f"The model is compared with one that was fitted on these data, {_CONSEQUENCE}",
    _ADVICE,
)


def recognises_rows(has_seen: Callable[[object], bool], features: Any, sample: Sample) -> bool:
    """Ask a model about each set of rows that its user is likely to have trained it on."""
    if has_seen(features):
        return True
    sizes_tried = {features.shape[0]}
    for mask in _likely_training_rows(features, sample):
        if mask is None:
            continue
        size = np.count_nonzero(mask)
        if size not in sizes_tried:
            sizes_tried.add(size)
            if has_seen(take_rows(features, np.flatnonzero(mask))):
                return True
    return False


def _likely_training_rows(features: object, sample: Sample) -> Iterator[Array | None]:
    """Yield masks of the rows compared, those with an outcome, and those with every feature too.

    None stands for all the rows.
    """
    yield sample.kept
    with_outcome = usable(sample.source, {})
    yield with_outcome
    if isinstance(features, pd.DataFrame):
        complete = features.notna().all(axis=1).to_numpy()
        yield complete if with_outcome is None else complete & with_outcome
