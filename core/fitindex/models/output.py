"""Read the predictions of another library's model, and orient them to the resolved event."""

from collections.abc import Hashable, Sequence

import numpy as np

from fitindex.arrays import Array, Rows
from fitindex.bundle.checks import numbers
from fitindex.bundle.probabilities import normalised
from fitindex.data.outcome import Outcome
from fitindex.data.sample import Sample
from fitindex.errors import InputError, in_quotes
from fitindex.links import PROBABILITY
from fitindex.models.given import Predictions, absent_in, class_labels, orient_scores
from fitindex.models.model import Fitted, Scores


class ModelOutput:
    """A model's checked predictions for some rows, in the order of the outcome's classes."""

    n_rows: int
    absent: Array | None
    """A mask of the rows that have no prediction."""
    notes: tuple[str, ...] = ()

    def at(self, rows: Rows) -> Scores:
        """Return the scores of some of the rows."""
        raise NotImplementedError

    def verified(self, rows: Rows, sample: Sample, no_tests: str) -> Fitted | float | None:
        """Check whether the model's coefficients maximise the likelihood of these rows.

        If they do, return the model as a maximum-likelihood fit. If they do not, return their score
        statistic. Return None if the model has no coefficients.
        """
        return None


class Described:
    """Predictions that come with the design and coefficients behind them, as a `fi.Linear`."""

    def _output(
        self, classes: Sequence[Hashable] | None, outcome: Outcome, name: str
    ) -> ModelOutput:
        raise NotImplementedError


def read_output(
    raw_output: object, classes: Sequence[Hashable] | None, outcome: Outcome, name: str
) -> ModelOutput:
    """Read whatever the `predict` of the model called `name` returned."""
    if isinstance(raw_output, Described):
        return raw_output._output(classes, outcome, name)
    return _OutputValues(raw_output, classes, outcome, name)


class _OutputValues(ModelOutput):
    """Output that is only numbers: probabilities, or a `Predictions` on any scale."""

    def __init__(
        self, raw_output: object, classes: Sequence[Hashable] | None, outcome: Outcome, name: str
    ) -> None:
        if isinstance(raw_output, Predictions):
            link = raw_output._link
            if link.labels:
                raise InputError(
                    f'Model {in_quotes(name)} returns predictions with scale="labels", which is '
                    "for a column or an array. Give the labels themselves as the model."
                )
            raw_values = raw_output.values
            declared_classes = raw_output.classes
        else:
            link = PROBABILITY
            raw_values = raw_output
            declared_classes = None
        if classes is None:
            classes = declared_classes or class_labels(raw_values)
        description = f"The predictions of model {in_quotes(name)}"
        values = numbers(raw_values, description)
        if values.shape[1:] == (1,):
            values = values[:, 0]
        if values.ndim not in (1, 2) or (values.ndim == 1 and len(outcome.classes) > 2):
            raise InputError(f"{description} have the shape {values.shape}.")
        self.absent = absent_in(values, link, name)
        values, self.notes = normalised(values, link, description)
        score, self._link = orient_scores(values, link, classes, outcome, name)
        self._score = np.ascontiguousarray(score)
        self.n_rows = len(score)

    def at(self, rows: Rows) -> Scores:
        return Scores(self._score[rows], self._link)
