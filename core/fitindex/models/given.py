"""Predictions that the caller gives as numbers."""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from fitindex.arrays import Array
from fitindex.bundle.bundle import DEFAULT_CUTOFF
from fitindex.bundle.checks import check_scores, check_whole, numbers
from fitindex.bundle.decision import Decision
from fitindex.bundle.probabilities import normalised
from fitindex.bundle.provenance import Provenance
from fitindex.data.column import Column, as_levels, missing_in
from fitindex.data.lists import as_matrix, holds_lists
from fitindex.data.outcome import Claim, Outcome
from fitindex.data.sample import Sample
from fitindex.data.source import Missing, Source, lacking
from fitindex.data.table import DataTable
from fitindex.errors import InputError, check_choice, counted, in_quotes
from fitindex.links import (
    LABELS,
    POINTS,
    PROBABILITY,
    SAFER_POINTS,
    SCALES,
    SOFTMAX,
    Link,
    ScaleName,
)
from fitindex.models.class_labels import PredictedLabels, looks_like_labels
from fitindex.models.model import Candidate, Fitted, Scores, Specification, different_rows
from fitindex.notes import Note

Higher = Literal["riskier", "safer"]
NOT_DECLARED = Note(
    "needs_fit",
    "The measure needs a maximum-likelihood fit to these data, such as a model given as a formula.",
)

_AS_LABELLED = Decision(DEFAULT_CUTOFF, text="the one that gave the class labels")


@dataclass(frozen=True, eq=False)
class Predictions(Specification):
    """Predictions that were made elsewhere, with what fitindex needs to know about them.

    Args:
        values: An array, a Series or a column's name. For a prediction of each class, give a
            matrix, a list of names, a column of lists, or a pattern such as "p_*", where * stands
            for the class.
        scale: "probability", "logit", "score" for points that only rank, or "labels" for predicted
            classes. By default, one column that holds only 0 and 1, or only classes of the outcome,
            is taken as labels, and anything else as probabilities.
        higher: What more points mean: "riskier" if the event is then likelier, or "safer" if it
            is less likely, as on most scorecards.
        n_params: Declares a maximum-likelihood fit to these very rows, with this many parameters,
            intercept included.
        classes: The class of each column of a matrix. Columns without labels are taken to be in
            the order of the sorted classes. With labels, it lists all the model's classes.
    """

    values: Any
    _: KW_ONLY
    scale: ScaleName | Literal["labels"] | None = None
    higher: Higher = "riskier"
    n_params: int | None = None
    classes: Sequence[Hashable] | None = None

    def __post_init__(self) -> None:
        if self.scale is not None:
            check_choice("scale", self.scale, [*SCALES, LABELS.name])
        check_choice("value of higher", self.higher, get_args(Higher))
        if self.higher == "safer" and self.scale != "score":
            raise InputError(
                'higher="safer" is for points, with scale="score". Probabilities and logits are '
                "those of the event."
            )
        if self.n_params is not None:
            check_whole("n_params", self.n_params, 1)
            if self.scale == "score":
                raise InputError(
                    'A points score has no likelihood. Drop n_params= or scale="score".'
                )
            if self.scale == "labels":
                raise InputError(
                    'Class labels have no likelihood. Drop n_params= or scale="labels".'
                )

    @property
    def _link(self) -> Link:
        """The link that was declared, or else that of probabilities."""
        if self.scale == "labels":
            return LABELS
        return SAFER_POINTS if self.higher == "safer" else SCALES[self.scale or "probability"]

    @property
    def _may_be_labels(self) -> bool:
        """Whether only the values can tell labels from probabilities. A fit gives the latter."""
        return self.scale is None and self.n_params is None

    def _name(self) -> str | None:
        name = self.values if isinstance(self.values, str) else getattr(self.values, "name", None)
        return name if isinstance(name, str) else None

    def _columns(self, table: DataTable | None) -> list[Any]:
        """Return the names of the columns that hold the predictions, or nothing for an array."""
        values = self.values
        if not isinstance(values, str):
            is_list = isinstance(values, list | tuple)
            if not (is_list and all(isinstance(value, str) for value in values)):
                return []
            # No model names a column twice, so a list with repeats holds a label for each row.
            holds_labels = self.scale == "labels" or len(set(values)) < len(values)
            return [] if holds_labels else list(values)
        if table is None or table.has(values):
            return [values]
        class_by_column = table.matching(values)
        if not class_by_column:
            return [values]
        if all(text.isdecimal() for text in class_by_column.values()):
            return sorted(class_by_column, key=lambda column: int(class_by_column[column]))
        return list(class_by_column)

    def _candidate(self, name: str, training: Source, source: Source) -> Candidate:
        if self.scale == "labels" or self._may_be_labels:
            column = _single_column(name, self, source)
            if column is not None and (self.scale == "labels" or looks_like_labels(column)):
                return GivenLabels(name, self, source, column)
        if self.scale == "labels":
            raise InputError(
                f'Model {in_quotes(name)} has scale="labels", so it must give one class for each '
                "row, in one column."
            )
        return GivenPredictions(name, self, source)


class GivenPredictions(Candidate, Fitted):
    """A `Predictions` that has been read and paired with the rows of a source."""

    can_refit = False

    def __init__(self, name: str, model: Predictions, source: Source) -> None:
        self.name = name
        self.model = model
        self.source = source
        self.missing = {}
        self.link = model._link
        values, column_labels = _read_values(name, model, source)
        self.classes = column_labels if model.classes is None else model.classes
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        absent = absent_in(values, self.link, name)
        if absent is not None:
            self.missing[lacking(model.values if isinstance(model.values, str) else name)] = absent
        self.values, self.notes = normalised(
            values, self.link, f"The predictions of model {in_quotes(name)}"
        )

    def claim(self) -> Claim:
        is_matrix = self.values.ndim == 2
        return Claim(self.classes, many=is_matrix, width=self.values.shape[1] if is_matrix else 0)

    def prepare(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.values, self.link = orient_scores(
            self.values, self.link, self.classes, outcome, self.name
        )

    def fixed_scores(self, sample: Sample) -> Scores | None:
        return self.predict(sample) if sample.source is self.source else None

    def fit(self, sample: Sample) -> Fitted:
        return self

    def as_given(self, sample: Sample) -> Fitted:
        # n_params declares a fit to exactly these rows, which no longer holds if some are dropped.
        if self.model.n_params is not None and (n_lost := self.rows_lost(sample)):
            detail = f"other models lack {counted(n_lost, 'row')} that this model has"
            raise different_rows(self.name, detail)
        return self

    def predict(self, sample: Sample) -> Scores:
        predictions = self if sample.source is self.source else self._read_from(sample.source)
        return Scores(predictions.values, predictions.link, rows=sample.rows)

    def provenance(self, sample: Sample, scores: Scores) -> Provenance:
        n_params = self.model.n_params
        return Provenance(in_sample=n_params is not None, n_params=n_params, reason=NOT_DECLARED)

    def missing_in(self, source: Source) -> Missing | None:
        """Predictions that were given as columns are read again, if the table has those columns."""
        table = source.require_table("Predicting")
        columns = self.model._columns(table)
        if not columns or not all(map(table.has, columns)):
            return None
        return self._read_from(source).missing

    def _read_from(self, source: Source) -> "GivenPredictions":
        """Read the same columns from another table."""
        predictions = GivenPredictions(self.name, self.model, source)
        predictions.prepare(self.outcome)
        return predictions


class GivenLabels(GivenPredictions):
    """A `Predictions` whose values are classes. They become scores once the outcome is known."""

    def __init__(self, name: str, model: Predictions, source: Source, column: Column) -> None:
        self.name = name
        self.model = model
        self.source = source
        self.link = LABELS
        self.missing = {}
        absent = missing_in(column)
        if absent is not None:
            self.missing[lacking(model.values if isinstance(model.values, str) else name)] = absent
        is_declared = model.scale == "labels"
        self._labels = PredictedLabels(name, as_levels(column), model.classes, declared=is_declared)

    def claim(self) -> Claim:
        return Claim(self.model.classes, many=True)

    def prepare(self, outcome: Outcome) -> None:
        self._adopt(outcome, self._labels.class_of_one(outcome, self.source.selected))
        self.notes = self._labels.notes(outcome, self._class_of_one)

    def predict(self, sample: Sample) -> Scores:
        return super().predict(sample)._replace(decision=_AS_LABELLED)

    def _adopt(self, outcome: Outcome, class_of_one: int | None) -> None:
        self.outcome = outcome
        self._class_of_one = class_of_one
        self.values = self._labels.scores(outcome, self.source.selected, class_of_one)

    def _read_from(self, source: Source) -> GivenPredictions:
        """Read the same column from another table, where its labels keep their meaning."""
        labels = replace(self.model, scale="labels")._candidate(self.name, source, source)
        assert isinstance(labels, GivenLabels)
        labels._adopt(self.outcome, self._class_of_one)
        return labels


def _single_column(name: str, model: Predictions, source: Source) -> Column | None:
    """Return a model's predictions as they were given, or None unless each row has one value."""
    owner = f"model {in_quotes(name)}"
    table = source.table
    columns = model._columns(table)
    if columns:
        if len(columns) > 1 or (table is not None and table.holds_lists(columns[0])):
            return None
        return source.column(columns[0], owner)
    values = model.values
    if holds_lists(values):
        return None
    try:
        array = numbers(values, owner)
    except InputError:  # The values may be text.
        array = np.asarray(values, object)
        is_one_column = array.ndim > 0 and array.shape[1:] in ((), (1,))
        return source.column(values, owner) if is_one_column else None
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        return None
    return array.reshape(-1)[source.pairing(values, len(array), owner)]


def _read_values(
    name: str, model: Predictions, source: Source
) -> tuple[Array, Sequence[Hashable] | None]:
    """Return a model's predictions for each row of a source, and any labels of their columns."""
    owner = f"model {in_quotes(name)}"
    description = f"The predictions of {owner}"
    table = source.table
    columns = model._columns(table)
    if len(columns) == 1:
        if table is not None and table.holds_lists(columns[0]):
            return table.matrix(columns[0]), None
        return numbers(source.numbers(columns[0], owner), description), None
    if columns:
        stacked = np.stack([source.numbers(column, owner) for column in columns], axis=1)
        matrix = numbers(stacked, description)
        if table is not None and type(model.values) is str:  # A pattern, such as "p_*".
            class_by_column = table.matching(model.values)
            return matrix, [class_label(class_by_column[column]) for column in columns]
        return matrix, columns
    read = as_matrix if holds_lists(model.values) else numbers
    array = read(model.values, description)
    if array.ndim not in (1, 2):
        raise InputError(f"{description} have the shape {array.shape}.")
    return array[source.pairing(model.values, len(array), owner)], class_labels(model.values)


def class_labels(values: object) -> list[Hashable] | None:
    """Return the classes that a table of probabilities names in its columns, if it names any."""
    labels = getattr(values, "columns", None)
    if labels is None or len(labels) < 2:
        return None
    has_default_labels = isinstance(labels, pd.RangeIndex) and (labels.start, labels.step) == (0, 1)
    return None if has_default_labels else list(labels)


def class_label(text: str) -> int | str:
    """Read part of a column's name as a class: "1" is a number, but "01" stays text."""
    return int(text) if text.isdecimal() and str(int(text)) == text else text


def absent_in(values: Array, link: Link, name: str) -> Array | None:
    """Check a model's scores. Return a mask of the rows that lack a score, or None if none does."""
    if values.ndim == 2 and link.points:
        raise InputError(
            f"Model {in_quotes(name)} has a column for each class, so its predictions must be "
            "probabilities or logits."
        )
    any_missing = check_scores(values, link, f"The predictions of model {in_quotes(name)}")
    if not any_missing:
        return None
    return np.asarray(np.isnan(values).reshape(len(values), -1).any(axis=1))


def orient_scores(
    values: Array, link: Link, classes: Sequence[Hashable] | None, outcome: Outcome, name: str
) -> tuple[Array, Link]:
    """Put a model's predictions in the outcome's terms, and return them with their link.

    With two classes the result is one score that rises with the chance of the event. With more, it
    has a column for each class, in the outcome's order.
    """
    if values.ndim == 2:
        return _orient_matrix(values, link, outcome.columns(classes, values.shape[1], name))
    predicts_non_event = classes is not None and outcome.columns(classes, 2, name) != [0, 1]
    if not predicts_non_event:
        return link.as_given(values), link
    if link is PROBABILITY:
        return 1 - values.astype(float), link
    if not link.points:
        return -values, link
    opposite = SAFER_POINTS if link is POINTS else POINTS
    return opposite.as_given(values), opposite


def _orient_matrix(values: Array, link: Link, order: list[int]) -> tuple[Array, Link]:
    """Orient a matrix, in which the outcome's class k has the column `order[k]`."""
    if len(order) > 2:
        if order != sorted(order):
            values = values.take(order, axis=1)
        return values, link if link is PROBABILITY else SOFTMAX
    non_event_column, event_column = order
    at_least_single = np.promote_types(values.dtype, np.float32)
    event = values[:, event_column].astype(at_least_single, copy=False)
    if link is PROBABILITY:
        return event, link
    # The log odds are the difference between the two classes' logits.
    return event.astype(float) - values[:, non_event_column], link
