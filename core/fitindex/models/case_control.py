"""A model of a case-control sample: fitted to the sample as drawn, scored for its population."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

from fitindex.bundle.provenance import AsDrawn, Provenance
from fitindex.data.outcome import Claim, Outcome
from fitindex.data.sample import Sample
from fitindex.data.source import Missing, Source
from fitindex.models.model import Candidate, Fitted, Model, Scores
from fitindex.notes import Note

_WEIGHTED = Note(
    "needs_fit",
    "The measure needs the rows as the model was fitted to them, but they are weighted to the "
    "prevalence.",
    "Leave out prevalence= to get it.",
)


class CaseControlModel(Candidate):
    """A candidate that learns without the weights of the prevalence.

    A weighted fit would change the odds ratios that a case-control study reports.
    """

    def __init__(self, model: Candidate) -> None:
        self._model = model
        self.name = model.name
        self.text = model.text
        self.keeps_no_rows = model.keeps_no_rows
        self.scores_ignore_training = model.scores_ignore_training
        self._offset = 0.0

    @property
    def unwrapped(self) -> Candidate:
        return self._model

    def claim(self) -> Claim:
        return self._model.claim()

    def prepare(self, outcome: Outcome) -> None:
        self._model.prepare(outcome)
        self.source = self._model.source
        self.missing = self._model.missing
        self.training_missing = self._model.training_missing

    def predictors(self) -> Mapping[Hashable, bool]:
        return self._model.predictors()

    def as_given(self, sample: Sample) -> Fitted:
        self._offset = self._model.adopt_prevalence(sample)
        fitted = self._model.as_given(sample.as_drawn)
        self.can_refit = self._model.can_refit
        self.fixed = self._model.fixed
        return _PopulationFit(fitted, self._offset)

    def fit(self, sample: Sample) -> Fitted:
        return _Unweighted(self._model, self._offset).fit(sample)


@dataclass(frozen=True)
class _Unweighted:
    """A model that is fitted to each fold or resample as it was drawn."""

    model: Model
    offset: float

    def fit(self, sample: Sample) -> Fitted:
        return _PopulationFit(self.model.fit(sample.as_drawn), self.offset)


class _PopulationFit(Fitted):
    """A fit to the sample as drawn. Its log odds less `offset` are those of the population."""

    def __init__(self, fitted: Fitted, offset: float) -> None:
        self._fitted = fitted
        self._offset = offset
        self.notes = fitted.notes
        self.candidates = fitted.candidates
        self.selected = fitted.selected

    def predict(self, sample: Sample) -> Scores:
        return shifted(self._fitted.predict(sample.as_drawn), -self._offset)

    def provenance(self, sample: Sample, scores: Scores) -> Provenance:
        drawn = self._fitted.provenance(sample.as_drawn, shifted(scores, self._offset))
        return replace(
            drawn,
            n_params=None,
            reason=drawn.reason if drawn.n_params is None else _WEIGHTED,
            model_design=None,
            as_drawn=AsDrawn(drawn.n_params, drawn.reason, drawn.model_design, self._offset),
        )

    def imputed(self, sample: Sample) -> str:
        return self._fitted.imputed(sample.as_drawn)

    def missing_in(self, source: Source) -> Missing | None:
        return self._fitted.missing_in(source)

    def refit(self) -> Model | None:
        model = self._fitted.refit()
        return None if model is None else _Unweighted(model, self._offset)


def shifted(scores: Scores, log_odds: float) -> Scores:
    """Add to a logistic regression's log odds. The scores of other models are shifted by 0."""
    return scores._replace(values=scores.values + log_odds) if log_odds else scores
