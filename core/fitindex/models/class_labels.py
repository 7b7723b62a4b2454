"""Predictions that are classes, such as the output of a classifier's `predict`."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from fitindex import limits
from fitindex.arrays import Array, blocks
from fitindex.data.coding import by_spelling, find_label, spelling
from fitindex.data.column import Column, Levels, as_levels
from fitindex.data.outcome import Outcome
from fitindex.errors import InputError, in_quotes, listing
from fitindex.notes import Note

_ZERO_AND_ONE = {"0", "1"}
_IF_PROBABILITIES = 'If they are probabilities, use fi.Predictions(values, scale="probability").'


def looks_like_labels(column: Column) -> bool:
    """Whether a column holds only text or whole numbers, and few enough of them to be classes."""
    if isinstance(column, Levels):
        labels = column.observed().labels
        has_fractions = any(isinstance(label, float) and label % 1 != 0 for label in labels)
        return not has_fractions and 0 < len(labels) <= limits.CLASSES
    if column.dtype.kind == "f":
        # As a rule the first block shows a fraction, so that probabilities cost no whole pass.
        for rows in blocks(len(column)):
            block = column[rows]
            if (np.isinf(block) | (block > np.floor(block))).any():
                return False
    return looks_like_labels(as_levels(column))


class PredictedLabels:
    """One model's predicted class for each row, before it is matched with the outcome's classes.

    Args:
        model: The model's name.
        levels: The predictions.
        classes: The model's classes, if the caller listed them.
        declared: Whether the caller said that the predictions are labels.
    """

    def __init__(
        self, model: str, levels: Levels, classes: Sequence[Hashable] | None, *, declared: bool
    ) -> None:
        self._model = model
        self._levels = levels.observed()
        self._classes = classes
        self._declared = declared
        self._is_zero_or_one = by_spelling(self._levels.labels).keys() <= _ZERO_AND_ONE

    def class_of_one(self, outcome: Outcome, selected: Array | None) -> int | None:
        """The class that 1 stands for, if the labels are an indicator and not the classes' names.

        Among the rows `selected`, the labels 0 and 1 indicate the event unless they name classes.
        """
        if not self._is_zero_or_one or len(outcome.classes) > 2:
            return None
        if self._classes is not None:
            # As with a column of probabilities, the values are for the second class listed.
            return outcome.columns(self._classes, 2, self._model).index(1)
        labels = self._among(selected).labels
        by_name = _class_numbers(labels, outcome)
        as_indicator = [int(spelling(label)) for label in labels]
        if None in by_name or by_name == as_indicator:
            return 1
        if self._declared:
            return None
        raise InputError(
            f"Model {in_quotes(self._model)} predicts only {listing(labels)}, and the event is "
            f"{outcome.classes[1]!r}, so a prediction of 1 could mean the class 1 or the event. "
            'If the predictions name classes, use fi.Predictions(values, scale="labels"). '
            + _IF_PROBABILITIES
        )

    def scores(self, outcome: Outcome, selected: Array | None, class_of_one: int | None) -> Array:
        """Return 1 where the event is predicted and else 0, or such a column for each class.

        A row that lacks a prediction, or is not among those `selected`, gets NaN.
        """
        levels = self._among(selected)
        numbers: Sequence[int | None]
        if class_of_one is None:
            numbers = _class_numbers(levels.labels, outcome)
        else:
            class_by_word = {"1": class_of_one, "0": 1 - class_of_one}
            numbers = [class_by_word.get(spelling(label)) for label in levels.labels]
        pairs = zip(levels.labels, numbers, strict=True)
        if unmatched := [label for label, number in pairs if number is None]:
            raise self._not_classes(unmatched, outcome)

        # The code of a missing row, -1, picks the last element.
        class_number: Array = np.array([*numbers, np.nan], np.float32)[levels.codes]
        if len(outcome.classes) == 2:
            return class_number
        indicators: Array = (class_number[:, None] == np.arange(len(outcome.classes))).astype(
            np.float32
        )
        indicators[levels.codes < 0] = np.nan
        return indicators

    def notes(self, outcome: Outcome, class_of_one: int | None) -> tuple[Note, ...]:
        """Say how the predictions were read, unless the caller declared that."""
        if self._declared:
            return ()
        finding = "The predictions were taken as class labels"
        if class_of_one is not None:
            finding += f", with 1 for the {'event' if class_of_one else 'non-event'}"
        may_be_probabilities = self._is_zero_or_one and len(outcome.classes) == 2
        if may_be_probabilities:
            return (Note("class_labels", f"{finding}.", _IF_PROBABILITIES),)
        advice = ""
        if len(outcome.classes) == 2 and not isinstance(self._levels.labels[0], str):
            advice = 'If they are points, use fi.Predictions(values, scale="score").'
        return (Note("class_labels", f"{finding}.", advice),)

    def _among(self, selected: Array | None) -> Levels:
        """The labels of the rows that `where` chose, as the outcome's classes are theirs alone."""
        if selected is None:
            return self._levels
        return replace(self._levels, codes=np.where(selected, self._levels.codes, -1)).observed()

    def _not_classes(self, unmatched: Sequence[Hashable], outcome: Outcome) -> InputError:
        subject = f"The predictions of model {in_quotes(self._model)}"
        classes = listing([label for label in outcome.classes if label is not None])
        mismatch = f"they hold {listing(unmatched, 3)}, and the outcome's classes are {classes}"
        advice = "If the model has a class that no row has, list its classes with classes=."
        labels = self._levels.labels
        if self._declared:
            return InputError(f"{subject} are class labels, but {mismatch}. {advice}")
        if self._is_zero_or_one or not all(isinstance(label, int | float) for label in labels):
            return InputError(
                f"{subject} must be numbers or class labels, but {mismatch}. {advice}"
            )
        return InputError(
            f"{subject} run from {min(labels)} to {max(labels)}, but probabilities lie in [0, 1]. "
            "Divide percentages by 100, or declare the scale: fi.Predictions(values, "
            f'scale="logit") or scale="score". Nor are they class labels, as {mismatch}.'
        )


def _class_numbers(labels: Sequence[Hashable], outcome: Outcome) -> list[int | None]:
    """The number of the class that each label names, or None if it names none."""
    words = {spelling(label) for label in labels}
    aliases = dict(outcome.aliases)
    # Numbers from 0 may come from an encoder, so they are not taken for the codes of value labels.
    uses_aliases = not words <= by_spelling(outcome.classes).keys() and "0" not in words
    if uses_aliases and words <= aliases.keys():
        labels = [aliases[spelling(label)] for label in labels]
    if len(outcome.classes) > 2:
        return outcome.positions(labels)
    # Under follow-up `positions` takes any label for a non-event, which would let points through.
    return [find_label(label, outcome.classes) for label in labels]
