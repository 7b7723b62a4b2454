"""A model with steps that learn from its predictions, such as a recalibration or a cutoff."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from fitindex.bundle.decision import Decision
from fitindex.bundle.provenance import Provenance
from fitindex.data.outcome import Claim, Outcome
from fitindex.data.sample import Sample
from fitindex.data.source import Missing, Source
from fitindex.models.model import Candidate, Fitted, Model, Scores
from fitindex.notes import Note

RECALIBRATED = Note(
    "needs_fit", "The measure needs a regression's own predictions, but these were recalibrated."
)
_LEARNT_IN_SAMPLE = Note(
    "learnt_from_seen",
    "The model's recalibration or cutoff was estimated on its own training data, where "
    "predictions are optimistic, and so may not suit new data.",
    "Fit the model on separate data first, and give its predictions.",
)
_LEARNT_ON_UNKNOWN_ROWS = Note(
    "learnt_from_unknown",
    "The model's recalibration or cutoff suits new data only if it was estimated on rows that the "
    "model was not trained on.",
)
_FIXED_PREDICTIONS = Note(
    "fixed_predictions",
    "The model's predictions are assumed to come from other training data, and are held fixed. "
    "Only the recalibration or cutoff is re-estimated.",
)


@dataclass(frozen=True)
class FittedStep:
    """What a step learnt: a `mapping` of the scores, or a `decision` at a cutoff on them."""

    method: str
    """What was done, in words that complete the sentence 'The model "m" ...'."""
    estimate: str
    """What was estimated, in words, such as "a temperature of 1.2"."""
    parameters: Mapping[str, float]
    """The same as numbers, by name, on the scale on which the caller sees the predictions."""
    mapping: Callable[[Scores], Scores] | None = None
    decision: Decision | None = None
    notes: tuple[str, ...] = ()


class Step(Protocol):
    """A recalibration or a cutoff rule, which learns from a model's scores."""

    def _check(self, scores: Scores, provenance: Provenance) -> None:
        """Refuse a model that the step does not suit, given its scores on the training rows."""

    def _learn(self, sample: Sample, scores: Scores) -> FittedStep:
        """Fit the step to a sample and the model's scores for it. Some may be censored."""


class WrappedModel(Candidate):
    """A candidate whose predictions pass through `steps`.

    `on_compared` is the base model on the rows that are compared, and `on_training` is the base
    model on the rows that the steps learn from. The two are one object for a formula, and whenever
    there is no test set.
    """

    def __init__(
        self,
        on_compared: Candidate,
        on_training: Candidate,
        steps: Sequence[Step],
        *,
        refitting: bool,
    ) -> None:
        self._on_compared = on_compared
        self._on_training = on_training
        self._steps = steps
        self._refitting = refitting
        self.name = on_compared.name
        self.text = on_compared.text
        self.keeps_no_rows = on_compared.keeps_no_rows

    def claim(self) -> Claim:
        return self._on_compared.claim()

    def prepare(self, outcome: Outcome) -> None:
        self._on_compared.prepare(outcome)
        if self._on_training is self._on_compared:
            self.training_missing = self._on_compared.training_missing
        else:
            self._on_training.prepare(outcome)
            self.training_missing = self._on_training.missing
        self.source = self._on_compared.source
        self.missing = self._on_compared.missing

    def predictors(self) -> Mapping[Hashable, bool]:
        return self._on_compared.predictors()

    def fixed_scores(self, sample: Sample) -> Scores | None:
        is_compared = sample.source is self.source
        return (self._on_compared if is_compared else self._on_training).fixed_scores(sample)

    def as_given(self, sample: Sample, test: Sample | None = None) -> Fitted:
        """Fit the steps on `sample`. `test` is the sample that will be scored."""
        base = self._on_training.as_given(sample)
        scores = base.predict(sample)
        provenance = base.provenance(sample, scores)
        for step in self._steps:
            step._check(scores, provenance)

        base_can_refit = self._on_training.can_refit
        # Validation refits an estimator on the very rows that the steps then learn from.
        in_sample = provenance.in_sample or (
            self._refitting and base_can_refit and self.keeps_no_rows
        )
        self.fixed = not (base_can_refit or in_sample or self.keeps_no_rows)
        self.can_refit = base_can_refit or self.fixed
        base_model = _AlreadyFitted(base) if self.fixed else self._on_training
        self._pipeline = _Pipeline(base_model, self._steps)

        if test is not None and self._on_training is not self._on_compared:
            base = self._on_compared.as_given(test)
        fitted = WrappedFit(base, self._steps, sample, scores, provenance)
        if self.fixed and self._refitting:
            fitted.notes += (_FIXED_PREDICTIONS,)
        elif in_sample and (fitted.recalibrates or provenance.n_params is None):
            fitted.notes += (_LEARNT_IN_SAMPLE,)
        elif provenance.in_sample is None and self.keeps_no_rows:
            fitted.notes += (_LEARNT_ON_UNKNOWN_ROWS,)
        return fitted

    def fit(self, sample: Sample) -> Fitted:
        return self._pipeline.fit(sample)


class WrappedFit(Fitted):
    """A fitted base model, with steps that were fitted to its `scores` for a sample."""

    def __init__(
        self,
        base: Fitted,
        steps: Sequence[Step],
        sample: Sample,
        scores: Scores,
        provenance: Provenance | None = None,
    ) -> None:
        self.base = base
        self.sample = sample
        self._steps = steps
        self.base_link = scores.link
        self.base_provenance = provenance or Provenance()
        self.candidates = base.candidates
        self.selected = base.selected
        self.fitted_steps = _fit_steps(steps, sample, scores)
        step_notes = [note for step in self.fitted_steps for note in step.notes]
        self.notes: tuple[str, ...] = (*base.notes, *step_notes)

    @property
    def recalibrates(self) -> bool:
        """Whether a step changes the scores, which a cutoff alone does not."""
        return any(step.mapping for step in self.fitted_steps)

    def predict(self, sample: Sample) -> Scores:
        scores = self.base.predict(sample)
        for step in self.fitted_steps:
            if step.mapping is not None:
                scores = step.mapping(scores)._replace(remarks=scores.remarks)
        # The base model's own threshold is dropped, as it does not apply to recalibrated scores.
        return scores._replace(decision=self.fitted_steps[-1].decision)

    def provenance(self, sample: Sample, scores: Scores) -> Provenance:
        steps_in_sample = sample is self.sample
        if self.recalibrates:
            no_tests = self.base_provenance.no_tests if steps_in_sample else ""
            provenance = Provenance(steps_in_sample, reason=RECALIBRATED, no_tests=no_tests)
        else:
            provenance = self.base.provenance(sample, scores)
        cutoff_learnt = self.fitted_steps[-1].decision is not None
        return replace(
            provenance,
            cutoff_learnt=cutoff_learnt,
            cutoff_in_sample=cutoff_learnt and steps_in_sample,
        )

    def imputed(self, sample: Sample) -> str:
        return self.base.imputed(sample)

    def missing_in(self, source: Source) -> Missing | None:
        return self.base.missing_in(source)

    def refit(self) -> Model | None:
        model = self.base.refit() if self.base_provenance.in_sample else _AlreadyFitted(self.base)
        return None if model is None else _Pipeline(model, self._steps)


def _fit_steps(steps: Sequence[Step], sample: Sample, scores: Scores) -> list[FittedStep]:
    """Fit each step in turn, to the scores that the step before it gives."""
    fitted_steps: list[FittedStep] = []
    for step in steps:
        # A mapping is applied only once a later step needs its scores.
        if fitted_steps and fitted_steps[-1].mapping is not None:
            scores = fitted_steps[-1].mapping(scores)
        fitted_steps.append(step._learn(sample, scores))
    return fitted_steps


@dataclass(frozen=True)
class _AlreadyFitted:
    """A model that stays the same whatever sample it is fitted on."""

    fitted: Fitted

    def fit(self, sample: Sample) -> Fitted:
        return self.fitted


@dataclass(frozen=True)
class _Pipeline:
    """A model that fits a base model and then its steps, all on one sample."""

    model: Model
    steps: Sequence[Step]

    def fit(self, sample: Sample) -> Fitted:
        base = self.model.fit(sample)
        return WrappedFit(base, self.steps, sample, base.predict(sample))
