"""Fit another library's model again, on some of the rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fitindex import limits
from fitindex.arrays import ALL, Array
from fitindex.data.sample import Sample
from fitindex.data.table import take_rows
from fitindex.errors import InputError
from fitindex.models.adapted import Adapted
from fitindex.models.features import attempt
from fitindex.models.model import Fitted, Scores
from fitindex.models.output import read_output
from fitindex.models.own_threshold import checked_decision
from fitindex.models.request import Adapters


@dataclass(frozen=True)
class Refitting:
    """A `Model` that fits a copy of an estimator to any part of one sample."""

    name: str
    model: Adapted
    features: Any
    """The estimator's input, with a row for each observation of the whole sample."""
    adapters: Adapters
    subjects: Array | None
    """The subjects that each observation of the whole sample stands for. None means one each."""
    raw_weights: bool = False
    """Set to pass the caller's weights as they are.

    Counts then do not become copies of rows, and sampling weights are not scaled."""
    seed: int = 0

    def fit(self, sample: Sample) -> Fitted:
        model = attempt(self.name, "be refitted", partial(self.fitted_copy, sample))
        return _RefittedEstimator(self, model)

    def fitted_copy(self, sample: Sample) -> Adapted:
        """Fit a copy of the estimator, with the outcome coded as the estimator knows it."""
        sample = sample.uncensored
        model = self.model
        observations = np.arange(self.features.shape[0])[sample.observations]
        labels = sample.outcome.classes
        if model.classes is not None:
            order = sample.outcome.columns(model.classes, len(model.classes), self.name)
            labels = tuple(model.classes[column] for column in order)
        if not model.numbered:
            return self._fit(observations, np.array(labels)[sample.y], sample)
        classes = labels if model.classes is None else model.classes
        class_numbers = np.array([list(classes).index(label) for label in labels])
        return with_class_labels(self._fit(observations, class_numbers[sample.y], sample), classes)

    def _fit(self, observations: Array, y: Array, sample: Sample) -> Adapted:
        """Call the adapter's `refit_counted`, or else its `refit` with a row for each subject."""
        refit = self.model.refit
        assert refit is not None
        copies = np.ones(len(y), int) if sample.subjects is None else sample.subjects.astype(int)
        if self.model.refit_counted is not None:
            # Only a bootstrap resample has more copies of a row than the whole sample has.
            original_copies = 1 if self.subjects is None else self.subjects[observations]
            redrawn = bool((copies > original_copies).any())
            if self.raw_weights and self.subjects is not None:
                copies = np.ones_like(copies)
                weights = sample.weights
            elif self.raw_weights or sample.sampling is None:
                weights = sample.sampling
            else:
                weights = sample.counts / copies
            estimator = self.model.refit_counted(
                take_rows(self.features, observations),
                y,
                copies,
                weights,
                clusters=sample.design.clusters,
                redrawn=redrawn,
                seed=self.seed,
            )
        elif sample.sampling is not None:
            raise InputError("The estimator does not accept sampling weights.")
        elif sample.n_subjects > limits.EXPANDED_SUBJECTS:
            raise InputError(
                f"The estimator needs a row for each subject, and {sample.n_subjects:,} subjects "
                "are too many."
            )
        else:
            features = take_rows(self.features, observations.repeat(copies))
            estimator = refit(features, y.repeat(copies))
        return self.adapters.adapt(estimator, self.name)


class _RefittedEstimator(Fitted):
    """A refitted copy of an estimator, which predicts any part of the same whole sample."""

    def __init__(self, refitting: Refitting, model: Adapted) -> None:
        self._refitting = refitting
        self._model = model

    def predict(self, sample: Sample) -> Scores:
        name = self._refitting.name
        predict = self._model.predict
        assert predict is not None
        features = take_rows(self._refitting.features, sample.observations)
        raw_output = attempt(name, "predict", partial(predict, features))
        scores = read_output(raw_output, self._model.classes, sample.outcome, name).at(ALL)
        decision = checked_decision(self._model, sample.outcome, name, features, scores)
        return scores._replace(decision=decision)


def with_class_labels(model: Adapted, labels: Sequence[Hashable]) -> Adapted:
    """Replace each of a model's class numbers by the label at that position."""
    class_numbers: Sequence[Any] = model.classes or range(len(labels))
    classes = [labels[int(number)] for number in class_numbers]
    threshold = model.threshold
    if threshold:
        class_number, probability = threshold
        threshold = (labels[int(class_number)], probability)
    return replace(model, classes=classes, threshold=threshold)
