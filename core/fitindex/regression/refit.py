"""Fit a formula's design to a sample, and again to each fold or resample."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitindex.arrays import Array, class_totals
from fitindex.bundle.provenance import NO_VALID_FORM, Provenance
from fitindex.caching import cached
from fitindex.data.design import SamplingDesign
from fitindex.data.sample import Sample
from fitindex.errors import InputError
from fitindex.models.model import Fitted, Scores
from fitindex.notes import Note
from fitindex.regression.coefficients import NOT_CONVERGED, Coefficients
from fitindex.regression.fitting.families import all_apart
from fitindex.regression.fitting.firth import fit_firth
from fitindex.regression.fitting.fit import Fit, fit
from fitindex.regression.fitting.held_out import leave_out, tempered
from fitindex.regression.fitting.problem import Predictor, Problem
from fitindex.regression.formulas.encoder import Encoder
from fitindex.regression.formulas.plan import BlockPlan
from fitindex.regression.linear_design import LinearDesign
from fitindex.regression.search import Search
from fitindex.regression.shrinkage import NO_SLOPES, shrunken

_PENALISED = Note(
    "needs_fit",
    "The measure needs an unpenalised fit. Coefficients and terms have penalised "
    "likelihood-ratio tests.",
)
_SHRUNKEN = Note(
    "needs_fit",
    "The measure needs a maximum-likelihood fit, but the model's coefficients were shrunk.",
)
_SMOOTHED = (
    "a rare level had only one outcome in the training data, and was smoothed by adding one "
    "subject with the overall event rate, to avoid predictions of 0 or 1"
)
_AVERAGED = "a level was absent from the training data, and was given the other levels' mean effect"


def scores_of(predictor: Predictor, prediction: Array) -> Scores:
    """A prediction as `Scores` that carry the model's design."""
    return Scores(*predictor.family.on_scale(prediction), LinearDesign(predictor))


def in_sample_scores(fitted: Fit, predictor: Predictor, sample: Sample) -> Scores:
    """A fit's predictions for its own sample, including censored rows that it was not fitted on."""
    if not sample.design.censored:
        return scores_of(fitted.problem.predictor, fitted.prediction)
    prediction = predictor.predict(fitted.theta)
    prediction[sample.uncensored_observations] = fitted.prediction
    return scores_of(predictor, prediction)


def in_sample_provenance(coefficients: Coefficients, scores: Scores) -> Provenance:
    """The provenance of a fit's `scores` for the rows that it was fitted on.

    Only a converged maximum-likelihood fit gives its number of parameters. Any other gives the
    reason that indices which need such a fit are undefined.
    """
    fitted = coefficients.fitted
    model_design = scores.model_design
    if fitted.shrunken:
        reason = _SHRUNKEN
    elif fitted.penalty:
        reason = _PENALISED
    elif not fitted.converged:
        reason = NOT_CONVERGED
    else:
        return Provenance(True, fitted.n_params, model_design=model_design, fit=coefficients)
    return Provenance(True, reason=reason, model_design=model_design, fit=coefficients)


def check_classes(sample: Sample) -> None:
    """Refuse to fit a sample in which some class of the outcome never occurs."""
    classes = sample.outcome.classes
    totals = class_totals(sample.y, None, len(classes))
    if not totals[-1] and sample.outcome.by_time is not None:
        _, time, horizon = sample.outcome.by_time
        raise InputError(
            f"The model cannot be fitted, as nobody has the event by {time} = {horizon}. Is the "
            "horizon in the same units as the time?"
        )
    if not totals.all():
        raise InputError(
            f"The model cannot be fitted, as no row has {sample.outcome.name} = "
            f"{classes[totals.argmin()]}."
        )


def problem_of(predictor: Predictor, sample: Sample) -> Problem:
    """The fitting problem on a sample's uncensored observations."""
    uncensored = sample.uncensored
    check_classes(uncensored)
    if uncensored is not sample:
        predictor = predictor.take(sample.uncensored_observations)
    return Problem(predictor, uncensored.y, uncensored.counts)


def fit_sample(
    predictor: Predictor, sample: Sample, penalty: str | None, start: Array | None = None
) -> Fit:
    """Fit with Firth's penalty, or else by maximum likelihood from any coefficients `start`."""
    problem = problem_of(predictor, sample)
    return fit_firth(problem) if penalty else fit(problem, start)


def sampling_design_for_tests(sample: Sample, whole: Sample | None = None) -> SamplingDesign | None:
    """The sampling design that tests within a sample allow for, or None for plain tests.

    They are plain if the `whole` sample has independent rows, or this one allows no inference.
    """
    design = sample.uncensored.design
    is_simple = (whole or sample).uncensored.design.simple
    return None if is_simple or design.why_no_inference else design


def search(
    plan: BlockPlan,
    encoder: Encoder,
    predictor: Predictor,
    sample: Sample,
    start: Array | None = None,
    *,
    whole: Sample | None = None,
    report: bool = False,
) -> Search:
    """Run a plan on a sample, whose `predictor` comes from an encoder of all the plan's terms."""
    column_terms = plan.column_terms(encoder.terms, encoder.widths)
    sampling = sampling_design_for_tests(sample, whole)
    problem = problem_of(predictor, sample)
    return Search(plan, problem, column_terms, start, sampling, report=report).run()


@dataclass(frozen=True)
class DesignModel:
    """The `Model` that refits a design to a fold or a resample.

    `predictor` covers the whole sample, and every term that `plan` may choose. `whole` is the fit
    of all those terms, if there is one to start from. With an `encoder`, knots and scaling are
    learnt again from the rows fitted, and levels that those rows lack can still be predicted.
    """

    predictor: Predictor
    whole: Fit | None
    encoder: Encoder | None = None
    plan: BlockPlan | None = None
    penalty: str | None = None
    whole_sample: Sample | None = None
    shrink: bool = False

    @classmethod
    def of(cls, whole: Fit) -> "DesignModel":
        return cls(whole.problem.predictor, whole, penalty=whole.penalty)

    def fit(self, sample: Sample) -> Fitted:
        """Fit a part of the whole sample, repeating any learning, search and shrinkage."""
        encoder = self.encoder
        predictor = self.predictor
        plan = self.plan
        observations = sample.observations
        assert not isinstance(observations, slice)
        start = None if self.whole is None else self.whole.warm_start
        if encoder is not None and encoder.learns:
            encoder = encoder.learnt_from(observations, sample.subjects)
            predictor = encoder.predictor(predictor.family, predictor.offset)
            start = None  # The whole fit's coefficients belong to other columns.
        elif self._can_update_whole_fit:
            updated = self._update_whole_fit(sample)
            if updated is not None:
                return updated
        columns = None
        selected: tuple[str, ...] = ()
        if plan is None:
            fitted = fit_sample(predictor.take(observations), sample, self.penalty, start)
        else:
            assert encoder is not None
            finished_search = search(
                plan, encoder, predictor.take(observations), sample, start, whole=self.whole_sample
            )
            fitted = finished_search.current
            columns = finished_search.columns
            term_numbers = sorted(finished_search.terms)
            selected = tuple(encoder.labels.of(plan.terms[number]) for number in term_numbers)
        if not fitted.converged:
            raise InputError("The fit did not converge.")
        if self.shrink:
            fitted = shrunken(fitted, sampling_design_for_tests(sample, self.whole_sample))
        return _Refit(fitted, sample, predictor, columns, encoder, selected)

    @cached
    def _can_update_whole_fit(self) -> bool:
        """Whether a fold is best fitted as a small change to the whole fit."""
        whole = self.whole
        if whole is None or self.plan or self.penalty or self.shrink:
            return False
        return (
            whole.converged
            and not (whole.remainder or whole.separated)
            and all_apart(whole.prediction)
        )

    def _update_whole_fit(self, sample: Sample) -> Fitted | None:
        """A sample's coefficients as an update of the whole fit, or None if it needs a full fit."""
        assert self.whole is not None
        if sample.design.censored:  # Every weight changes.
            return None
        check_classes(sample)
        counts = np.zeros(len(self.whole.problem.y))
        counts[sample.observations] = 1 if sample.counts is None else sample.counts
        theta = leave_out(self.whole, counts)
        return None if theta is None else _UpdatedCoefficients(theta, sample, self.predictor)


def _provenance(
    get_fit: Callable[[], Fit], training: Sample, sample: Sample, scores: Scores
) -> Provenance:
    """The provenance of a refit's scores. `get_fit` is called only if they are in-sample."""
    if sample is not training:
        return Provenance(model_design=scores.model_design)
    no_tests = "" if sample.design.simple else NO_VALID_FORM
    coefficients = Coefficients(
        get_fit(), sample.outcome.classes, sample.uncensored.others, no_tests
    )
    return in_sample_provenance(coefficients, scores)


@dataclass
class _UpdatedCoefficients(Fitted):
    """Coefficients that were found by updating the fit to all the rows, so they have no `Fit`."""

    theta: Array
    training: Sample
    predictor: Predictor

    def predict(self, sample: Sample) -> Scores:
        predictor = self.predictor if sample.is_whole else self.predictor.take(sample.observations)
        return scores_of(predictor, predictor.predict(self.theta))

    def provenance(self, sample: Sample, scores: Scores) -> Provenance:
        def fitted() -> Fit:
            return fit_sample(self.predictor.take(sample.observations), sample, None, self.theta)

        return _provenance(fitted, self.training, sample, scores)


@dataclass
class _Refit(Fitted):
    """A fit to a fold or a resample.

    `predictor` covers the whole sample. `columns` is a mask of those of its columns that a search
    selected, or None if there was no search.
    """

    fitted: Fit
    training: Sample
    predictor: Predictor
    columns: Array | None
    encoder: Encoder | None
    selected: tuple[str, ...]

    def predict(self, sample: Sample) -> Scores:
        """Predict any part of the whole sample, with remarks on levels that needed special care."""
        fitted = self.fitted
        fitted_observations = self.training.uncensored.observations
        assert not isinstance(fitted_observations, slice)
        fitted_on_all = len(fitted_observations) == len(sample.y)
        if fitted_on_all and (sample is self.training or sample.is_whole):
            return scores_of(fitted.problem.predictor, fitted.prediction)
        predictor = self._selected_columns(self.predictor)
        if not sample.is_whole:
            predictor = predictor.take(sample.observations)
        if sample is self.training:
            return in_sample_scores(fitted, predictor, sample)

        # A level that separates in the rows fitted is smoothed by a pseudo-count for new rows.
        theta = tempered(fitted)
        prediction = predictor.predict(theta)
        remarks = []
        if theta is not fitted.theta and not np.allclose(
            prediction, predictor.predict(fitted.theta)
        ):
            remarks.append(_SMOOTHED)
        if fitted.shrunken:
            shrinkage_factor, unshrunken = fitted.shrunken
            if unshrunken.separated:
                remarks.append(_SMOOTHED)
            if not shrinkage_factor:
                remarks.append(NO_SLOPES)

        # A level that the rows fitted lack has no coefficient, and gets the others' mean effect.
        if self.encoder is not None and fitted.basis.aliased.any():
            averaging, has_absent_level = self.encoder.averaging_absent_levels(
                fitted_observations, fitted.problem.counts
            )
            positions = np.flatnonzero(has_absent_level[sample.observations])
            if len(positions):
                remarks.append(_AVERAGED)
                table_rows = np.arange(len(has_absent_level))[sample.observations][positions]
                table = averaging.table.take(table_rows)
                offset = None if predictor.offset is None else predictor.offset[positions]
                averaged = averaging.predictor(predictor.family, offset, table)
                prediction[positions] = self._selected_columns(averaged).predict(theta)
        return scores_of(predictor, prediction)._replace(remarks=tuple(remarks))

    def provenance(self, sample: Sample, scores: Scores) -> Provenance:
        return _provenance(lambda: self.fitted, self.training, sample, scores)

    def _selected_columns(self, predictor: Predictor) -> Predictor:
        return predictor if self.columns is None else predictor.select(self.columns)
