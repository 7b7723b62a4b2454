"""The protocol of a model: `fit(sample)` gives something with `predict(sample)`.

Resampling refits through this protocol, so whatever a model learns from the data is learnt again
in every draw. A model that wraps another needs only to implement it too.

The caller writes a `Specification`. That makes a `Candidate`, which is tied to the rows of the
call. Fitting the candidate gives a `Fitted`, which predicts `Scores`.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, Protocol

from fitindex.arrays import ALL, Array, Rows
from fitindex.bundle.decision import Decision
from fitindex.bundle.fit import ModelDesign
from fitindex.bundle.provenance import Provenance
from fitindex.data.outcome import Claim, Outcome
from fitindex.data.sample import Sample, usable
from fitindex.data.source import Missing, Source
from fitindex.data.table import DataTable
from fitindex.errors import ModelError, in_quotes
from fitindex.links import Link


class Scores(NamedTuple):
    """A model's predictions for the observations of a sample, which are `values[rows]`."""

    values: Array
    """The array to select from, with a column for each class if there are more than two.

    It is often the caller's own array, so that no copy is kept."""
    link: Link
    model_design: ModelDesign | None = None
    rows: Rows = ALL
    remarks: tuple[str, ...] = ()
    """Notes on what was done for rows that the fit could not predict as they were."""
    decision: Decision | None = None
    """How the model itself turns these predictions into classes, if it does."""

    @property
    def score(self) -> Array:
        """The prediction for each observation, on the scale of `link`."""
        return self.values[self.rows]

    def take(self, observations: Array) -> "Scores":
        """Return the scores of the observations at these positions, without copying them."""
        rows = observations if isinstance(self.rows, slice) else self.rows[observations]
        model_design = None if self.model_design is None else self.model_design.take(observations)
        return self._replace(rows=rows, model_design=model_design)


class Model(Protocol):
    """Anything that can be fitted to a sample."""

    def fit(self, sample: Sample) -> "Fitted":
        """Learn from a sample, or from a part of one, and from nothing else."""


class Fitted:
    """A model that can predict."""

    notes: Sequence[str] = ()
    candidates: Sequence[str] = ()
    """The terms that a stepwise search chose among."""
    selected: Sequence[str] = ()
    """The terms that the search kept."""

    def predict(self, sample: Sample) -> Scores:
        raise NotImplementedError

    def provenance(self, sample: Sample, scores: Scores) -> Provenance:
        """Say where the model's `scores` for a sample came from."""
        return Provenance(model_design=scores.model_design)

    def imputed(self, sample: Sample) -> str:
        """Say how missing predictors were filled in the training rows and `sample`, if any were."""
        return ""

    def missing_in(self, source: Source) -> Missing | None:
        """Return the rows of another table that the model cannot predict.

        None means that the model cannot predict that table at all.
        """
        return None

    def refit(self) -> Model | None:
        """Return a model that repeats this fit on resamples, for intervals on the training rows."""
        return None


class Candidate:
    """One of the caller's models, before it is scored.

    A candidate first says what it expects of the outcome, in `claim`. Then `prepare` tells it how
    the outcome was resolved, and it records the rows that it lacks. Once all the models have agreed
    on a sample, `as_given` returns the fitted model that is compared.
    """

    name: str
    source: Source
    """The rows that the model is scored on."""
    missing: Missing
    """The rows of `source` that the model cannot score."""
    training_missing: Missing | None = None
    """If fitindex fits the model: the training rows that it cannot use."""
    text = ""
    """The model's formula, if it has one."""
    can_refit = True
    fixed = False
    """Set if the model is validated with predictions that stay as they were given."""
    scores_ignore_training = False
    """Set if a row gets the same score whatever the model is fitted on, as with an equation."""
    keeps_no_rows = False
    """Set if the model was trained on rows that it keeps no copy of."""

    @property
    def unwrapped(self) -> "Candidate":
        """The candidate without any wrapper for a case-control sample."""
        return self

    def adopt_prevalence(self, training: Sample) -> float:
        """Learn that the training sample is case-control, before being fitted to it as drawn.

        Returns how much higher the model's log odds will be than the population's. It is 0 for a
        model that is taken as it is.
        """
        return 0.0

    def claim(self) -> Claim:
        """Say what the model expects of the outcome, such as its classes."""
        raise NotImplementedError

    def prepare(self, outcome: Outcome) -> None:
        """Adopt the resolved outcome. After this, `source` and `missing` are final."""
        raise NotImplementedError

    def predictors(self) -> Mapping[Hashable, bool]:
        """Return the columns that the model reads, each with whether it is read as categories."""
        return {}

    def fixed_scores(self, sample: Sample) -> Scores | None:
        """Return the predictions for a sample, unless they may have been learnt from its rows."""
        return None

    def fit(self, sample: Sample) -> Fitted:
        raise NotImplementedError

    def as_given(self, sample: Sample) -> Fitted:
        """Return the model as the caller means it. An unfitted model is fitted on `sample`."""
        return self.fit(sample)

    def rows_lost(self, sample: Sample) -> int:
        """Count the rows that this model could score, but that were dropped for another's sake."""
        scorable = usable(self.source, self.missing)
        n_scorable = self.source.n_rows if scorable is None else int(scorable.sum())
        return n_scorable - sample.n_rows


class OutcomeColumn(Protocol):
    """A column, or an expression, that a model names as its outcome."""

    @property
    def text(self) -> str: ...

    def columns(self, table: DataTable) -> Sequence[Hashable]:
        """Return the names of the table's columns that the outcome is computed from."""

    def values(self, source: Source) -> object:
        """Return the outcome's column, or that column's name."""


class Specification:
    """What a caller writes for a model that needs no adapter, such as a formula or predictions."""

    _trains = False
    """Whether fitindex fits the model on `data`."""

    def _outcome(self, table: DataTable | None) -> OutcomeColumn | None:
        """Return the outcome that the model names, if it names one."""
        return None

    def _name(self) -> str | None:
        """Return a name for the model, in case the caller gave none."""
        return str(self)

    def _candidate(self, name: str, training: Source, source: Source) -> Candidate:
        """Return the candidate that learns from `training` and is scored on `source`."""
        raise NotImplementedError


def different_rows(name: str, detail: str) -> ModelError:
    """Build the error for a model that was fitted on other rows than those being compared."""
    return ModelError(
        f"Model {in_quotes(name)} was fitted on different rows from those being compared: "
        f"{detail}. Refit all models on the same rows. In fi.compare(), you can also score each "
        'model on its own rows with rows="each", or on test data with test=.'
    )
