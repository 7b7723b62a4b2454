"""Indices of the classification table that serve any number of classes.

Each is a function of the table's diagonal and margins, and gets its influence function from its
derivatives in those, by the delta method.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.confusion import (
    Confusion,
    at_cutoff,
    class_table,
    predicted_class_shares,
)
from fitindex_plugins.shared.scores import of_observed_class
from fitindex_plugins.shared.wording import classes_text

Average = Literal["auto", "macro", "weighted", "micro"]
RatioCounts = Callable[[Confusion[Array]], tuple[Array, Array]]
"""From each class's table to the counts a and b of an index a / (a + b). It must be linear."""

_CELL_DERIVATIVES = Confusion(
    hits=np.array([1, 0, 0]),
    misses=np.array([-1, 0, 1]),
    false_alarms=np.array([-1, 1, 0]),
    rejections=np.array([1, -1, -1]),
)
"""The derivatives of each cell of `Margins.table` in the class's hits, predicted and observed."""
_OBSERVED = 2
"""The position of the derivative in `observed`, among those three."""


class Margins(NamedTuple):
    """The classification table's diagonal and margins, by class, as shares of all subjects."""

    hits: Array
    """The subjects that are in the class and are predicted to be."""
    predicted: Array
    """The subjects that are predicted to be in the class."""
    observed: Array
    """The subjects that are in the class."""

    @property
    def in_use(self) -> Array:
        """A mask of the classes that occur or are predicted."""
        mask: Array = self.observed + self.predicted > 0
        return mask

    @property
    def table(self) -> Confusion[Array]:
        """The two-by-two table of each class against the rest."""
        hits, predicted, observed = self
        return Confusion(
            hits=_without_rounding(hits),
            misses=_without_rounding(observed - hits),
            false_alarms=_without_rounding(predicted - hits),
            rejections=_without_rounding(observed.sum() - observed - predicted + hits),
        )


def _without_rounding(shares: Array) -> Array:
    """The shares, with an exact 0 wherever a subtraction left only rounding error."""
    return shares * (shares > 1e-15)


def margins(bundle: fi.Bundle) -> Margins:
    """The diagonal and margins of a model's classification table."""
    table = class_table(bundle)
    return Margins(
        hits=table.diagonal() / bundle.n,
        predicted=table.sum(axis=0) / bundle.n,
        observed=table.sum(axis=1) / bundle.n,
    )


def estimate_from_margins(
    bundle: fi.Bundle, value: float, derivatives: Iterable[Array | float]
) -> fi.Estimate:
    """The estimate of a function of the margins, by the delta method.

    `derivatives` holds the function's derivatives in `hits`, `predicted` and `observed`. Each is an
    array by class, or one number for all classes.
    """
    d_hits, d_predicted, d_observed = np.broadcast_arrays(*derivatives)
    tie_order = bundle.tie_order

    def influence(class_number: Array, predicted: Array) -> Array:
        """`predicted` has a row for each subject and a column for each class."""
        hit = of_observed_class(class_number, predicted)
        total: Array = (
            hit * d_hits[class_number] + predicted @ d_predicted + d_observed[class_number]
        )
        return total

    def multiclass_influence(class_number: Array, score: Array) -> Array:
        return influence(class_number, predicted_class_shares(score, tie_order))

    def binary_influence(event: Array, flagged: Array) -> Array:
        return influence(event * 1, np.stack([~flagged, flagged], axis=1))

    f = multiclass_influence if bundle.n_classes > 2 else at_cutoff(bundle, binary_influence)
    estimate: fi.Estimate = bundle.estimate(f, value=float(value))
    return estimate


def small_classes_note(bundle: fi.Bundle, average: str) -> str:
    """Why a mean over small classes gets no interval, or "" if the classes are large enough.

    It is for an index whose value in each class is a little biased. That bias stays as classes are
    added, while the standard error falls.
    """
    if average == "micro" or sum(1 / size for size in bundle.class_subjects if size) <= 1:
        return ""
    finding = "No interval: with so few subjects per class, the bias may exceed the standard error."
    return fi.Note("small_classes", finding)


def average_over_classes(
    bundle: fi.Bundle, ratio_counts: RatioCounts, average: Average, *, observed_only: bool = False
) -> fi.Result:
    """A ratio a / (a + b) of each class against the rest, averaged over the classes in use.

    A ratio of 0 / 0 counts as 0, as in scikit-learn. Leaving its class out would reward a model
    for never predicting it. `observed_only` leaves out the classes that do not occur.
    """
    shares = margins(bundle)
    included = shares.observed > 0 if observed_only else shares.in_use
    a, b = ratio_counts(shares.table)
    if average == "micro":  # Every class gets the pooled counts, and so the pooled ratio.
        a = np.full(len(a), a[included].sum())
        b = np.full(len(b), b[included].sum())
    weights = shares.observed if average == "weighted" else included.astype(float)
    defined = a + b > 0
    if not weights[defined].any() and np.count_nonzero(included) < 2:
        raise fi.Undefined(fi.Note("absent_class", "Only one class occurs or is predicted."))
    denominators = np.where(defined, a + b, 1)
    ratios = a / denominators
    total_weight = weights.sum()
    value = float((weights * ratios).sum() / total_weight)

    # As a and b are linear in the cells, the same function gives their derivatives. The array
    # `derivatives` has a row for each of the three margins and a column for each class.
    d_a, d_b = ratio_counts(_CELL_DERIVATIVES)
    derivatives = (np.outer(d_a, 1 - ratios) - np.outer(d_b, ratios)) / denominators
    derivatives *= defined * (included if average == "micro" else weights / total_weight)
    if average == "weighted":  # The weights are estimates too.
        derivatives[_OBSERVED] += (weights > 0) * (ratios - value) / total_weight

    note = fi.Note.of(
        counted_as_zero(bundle, "The value", ~defined & (weights > 0)),
        _left_out_note(bundle, shares.in_use & ~included),
    )
    aside = f"({'macro' if average == 'auto' else average})"
    return fi.Result.of(estimate_from_margins(bundle, value, derivatives), aside=aside, note=note)


def as_accuracy(bundle: fi.Bundle, mean: fi.Result) -> fi.Result:
    """Declare an average that equals the accuracy to be a proportion of all the subjects."""
    return replace(mean, proportion=(mean.value * bundle.n, bundle.n))


def counted_as_zero(bundle: fi.Bundle, subject: str, classes: Array) -> str:
    """A note on the classes in a mask, if any, whose ratio of 0 / 0 was taken to be 0.

    `subject` names the ratio, and starts the sentence.
    """
    if not classes.any():
        return ""
    names = classes_text(bundle, classes)
    return fi.Note("zero_division", f"{subject} is 0 / 0 for {names}, and counts as 0.")


def _left_out_note(bundle: fi.Bundle, classes: Array) -> str:
    if not classes.any():
        return ""
    names = classes_text(bundle, classes)
    return fi.Note(
        "absent_class", f"The average omits {names}, as no subject here has that outcome."
    )
