"""Work out the classes of a function's outcomes, and what its predictions say about them."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitindex import limits
from fitindex.arrays import Array
from fitindex.data.coding import TRUTH, find_label, spelling
from fitindex.errors import InputError, listing, plain
from fitindex.functions.arrays import missing_text

_ZERO_AND_ONE = (0, 1)


class Coded(NamedTuple):
    """Labels as numbers: each row's position among the distinct `labels`, which are sorted."""

    codes: Array
    labels: Sequence[Hashable]

    @property
    def occurring(self) -> Sequence[Hashable]:
        """The labels that some row has. Only a vector of 0 and 1 can have others."""
        if self.labels is not _ZERO_AND_ONE:
            return self.labels
        n_ones = np.count_nonzero(self.codes)
        return [label for label, count in enumerate((len(self.codes) - n_ones, n_ones)) if count]


def coded(values: Array, name: str) -> Coded:
    """Number a vector's labels. A vector of only 0, or only 1, is taken to have both."""
    if (indicator := as_indicator(values)) is not None:
        return Coded(indicator, _ZERO_AND_ONE)
    try:
        codes, labels = pd.factorize(values, sort=True)
    except TypeError as error:
        raise InputError(f"The labels of {name} must be all numbers or all text.") from error
    if codes.min() < 0:
        raise InputError(missing_text(name))
    if len(labels) > limits.CLASSES:
        raise InputError(
            f"{name} has {len(labels):,} distinct values, and the limit is {limits.CLASSES:,} "
            "classes. The outcomes come first, and then the predictions."
        )
    return Coded(codes, [plain(label) for label in labels])


def as_indicator(values: Array) -> Array | None:
    """Return a vector as bytes if all its values are 0 or 1, and otherwise None."""
    kind = values.dtype.kind
    if kind == "b":
        return values.view(np.uint8)
    if kind in "iu":  # Any other integer sets a higher bit, and one pass finds it.
        return values.astype(np.uint8) if 0 <= np.bitwise_or.reduce(values) <= 1 else None
    if kind != "f" or values[0] not in _ZERO_AND_ONE:
        return None
    is_one = values == 1
    # Counting a mask is far quicker than counting floats.
    has_others = np.count_nonzero(values != 0) != np.count_nonzero(is_one)
    return None if has_others else is_one.view(np.uint8)


def outcomes(y: Array) -> Coded:
    """Number the observed classes, and refuse outcomes that are not one class for each row."""
    if y.ndim == 2:
        if y.dtype.kind in "biuf" and np.allclose(y.sum(axis=1), 1):
            raise InputError(
                "y has a column for each class. Give each row's class, such as y.argmax(axis=1). "
                "The outcomes come first, and then the predictions."
            )
        raise InputError(
            "y has several columns, and multi-label outcomes are not supported. Score one label at "
            "a time: [metric(y[:, k], p[:, k]) for k in range(y.shape[1])]."
        )
    if y.dtype.kind == "f" and (indicator := as_indicator(y)) is not None:
        return Coded(indicator, _ZERO_AND_ONE)
    if y.dtype.kind == "f" and has_fraction(y):
        raise InputError(
            "y must hold classes, but has fractions. The outcomes come first, and then the "
            "predictions."
        )
    return coded(y, "y")


def has_fraction(values: Array) -> bool:
    """Whether some of these floats is not a whole number. NaN does not count."""
    return bool(values[0] % 1 > 0 or (np.floor(values) < values).any())


def plain_event(labels: Sequence[Hashable]) -> Hashable | None:
    """Return the event, if these are 0 and 1, -1 and 1, no and yes, or false and true."""
    if set(labels) <= {-1, 1} or set(labels) <= {0, 1}:
        return 1
    truths = [TRUTH.get(spelling(label)) for label in labels]
    if None in truths or len(set(truths)) < len(truths):
        return None
    return labels[truths.index(1)] if 1 in truths else "yes"


def is_label(values: Coded, wanted: Hashable) -> Array:
    """Return bytes that are 1 where a vector has this label."""
    labels = values.labels
    position = labels.index(wanted) if wanted in labels else find_label(wanted, labels)
    if position is None:
        return np.zeros(len(values.codes), np.uint8)
    if values.codes.dtype == np.uint8 and position == 1:
        return values.codes
    is_wanted: Array = values.codes == position
    return is_wanted.view(np.uint8)


def class_numbers(values: Coded, classes: Sequence[Hashable], name: str) -> Array:
    """Return each row's position among `classes`, which must have every label that occurs."""
    position_of = {label: position for position, label in enumerate(classes)}
    unknown = [label for label in values.occurring if label not in position_of]
    if unknown:
        raise InputError(f"{name} has {listing(unknown)}, but the classes are {listing(classes)}.")
    positions = np.array([position_of.get(label, 0) for label in values.labels], np.intp)
    return positions[values.codes]


def classes_of_columns(
    observed: Coded, n_columns: int, names: Sequence[Hashable] | None
) -> Sequence[Hashable]:
    """Return the class that each column of predictions is for, where the call does not say."""
    labels = observed.labels
    if names is not None:  # Columns that are named for the classes match them by name.
        label_of = {spelling(label): label for label in labels}
        by_name = [label_of.get(spelling(name), name) for name in names]
        if set(labels) <= set(by_name):
            return by_name
    if len(labels) == n_columns:
        return labels
    # A small sample may lack some classes. Those that are numbered from 0 still show which.
    labels = observed.occurring
    if labels[0] == 0 and set(labels) <= set(range(n_columns)):
        return range(n_columns)
    raise InputError(
        f"p has {n_columns:,} columns, but y has the classes {listing(labels)}. Give the class of "
        "each column, in order, as labels=."
    )
