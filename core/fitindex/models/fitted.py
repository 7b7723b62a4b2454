"""Models from other libraries, read through an adapter."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fitindex.arrays import Array, Rows
from fitindex.bundle.decision import Decision
from fitindex.bundle.provenance import Provenance
from fitindex.data.column import sort_key
from fitindex.data.outcome import Claim, Outcome
from fitindex.data.sample import Sample, build_sample
from fitindex.data.source import Missing, Source
from fitindex.data.table import take_rows
from fitindex.errors import InputError, counted, in_quotes, listing
from fitindex.models.adapted import Adapted, Training
from fitindex.models.features import attempt, complete, despite_missing, feature_names, rows_or_all
from fitindex.models.given import NOT_DECLARED
from fitindex.models.model import Candidate, Fitted, Model, Scores, different_rows
from fitindex.models.output import ModelOutput, read_output
from fitindex.models.own_threshold import checked_decision, declared_decision
from fitindex.models.refitted import Refitting, with_class_labels
from fitindex.models.repeatable import RefitTrial, find_reproducing_refit
from fitindex.models.request import Adapters, Request
from fitindex.models.seen import SAME_SIZE, recognises_rows
from fitindex.models.training import SourceFinder
from fitindex.notes import Note

ON_TEST = Note("needs_fit", "The measure applies only to training data.")


class _SourcePredictions(NamedTuple):
    """A model's output for the rows of one source."""

    output: ModelOutput
    positions: Array | None
    """For each row of the source, its row in `output`, or -1. None if the rows are the same."""
    missing: Missing
    decision: Decision | None

    def output_rows(self, sample: Sample) -> Rows:
        """Return the row of `output` for each observation of a sample."""
        return sample.rows if self.positions is None else self.positions[sample.rows]

    def scores(self, sample: Sample) -> Scores:
        return self.output.at(self.output_rows(sample))


class AdaptedModel(Candidate, Fitted):
    """Another library's model, which is both a candidate and its own fitted model.

    If the rows compared are the training rows that the model keeps, its fitted values are used.
    Otherwise it is asked to predict.
    """

    _predictions: _SourcePredictions
    """The model's output for `source`, which `prepare` sets."""
    _verification: Fitted | float | None
    """What `ModelOutput.verified` said of the sample compared, which `as_given` sets."""

    def __init__(
        self, name: str, model: Adapted, sources: SourceFinder, request: Request, adapters: Adapters
    ) -> None:
        self.name = name
        self.model = model
        self.template = model  # Refits start from this. `model` may become a fitted copy of it.
        self.source = sources.first
        self.missing = {}
        self.sources = sources
        self.request = request
        self.adapters = adapters
        self.in_sample: bool | None = None if request.test is None else False
        self.features: list[Hashable] = []
        self.notes: tuple[str, ...] = ()
        self.can_refit = model.refit is not None
        self.keeps_no_rows = bool(model.has_seen or model.refit) and model.training is None
        self._no_tests = model.no_tests
        self._other_predictions: dict[Source, _SourcePredictions] = {}
        if model.predict is None and not (request.refitting and model.refit):
            advice = "Fit it first." if request.refitting else "Fit it first, or use fi.validate()."
            raise InputError(f"Model {in_quotes(name)} is not fitted. {advice}")
        if request.refitting and model.no_refit and (cause := model.no_refit()):
            raise InputError(
                f"Model {in_quotes(name)} cannot be refitted: {cause}. Give an estimator that "
                "does all its training in one call of fit, or score this one on test data with "
                "fi.compare()."
            )

    def claim(self) -> Claim:
        model = self.model
        may_have_many_classes = model.classes is None or len(model.classes) > 2
        return Claim(model.classes, may_have_many_classes, model.ordered, model.ordered)

    def prepare(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self._label_numbered_classes(outcome)
        training = self.model.training
        if training is not None and self.request.test is None:
            location = self.sources.find(self, self.model, outcome)
            if location is not None:
                self.in_sample = True
                # With follow-up times the fit may lack the censored rows, which need scores too.
                if self.source.times is None:
                    self._use_fitted_values(training, *location)
                    return
        self.features = feature_names(self.model, self.source, self.name)
        features = self.source.require_table("A model").features(self.features)
        if self.model.features:
            self.source.used.update(self.features)
        if self.model.predict is None:
            self._fit_first(features, outcome)
        self._predictions = self._predict_features(features)
        self.missing = self._predictions.missing

    def _use_fitted_values(
        self, training: Training, source: Source, positions: Array | None
    ) -> None:
        """Score the model on its training rows. `positions` locates each row of `source` there."""
        self.source = source
        if self.sources.take_clusters(training, source, positions):
            self._no_tests = ""
        if positions is not None and positions.min() < 0:
            self.missing[f"not in the fit of {in_quotes(self.name)}"] = positions < 0
        output = read_output(training.linear, self.model.classes, self.outcome, self.name)
        decision = declared_decision(self.model, self.outcome, self.name)
        self._predictions = _SourcePredictions(output, positions, self.missing, decision)

    def _predict_features(self, features: Any) -> _SourcePredictions:
        """Have the model predict every row of `features` that it can."""
        predict = self.model.predict
        assert predict is not None
        n_rows = features.shape[0]
        work = partial(despite_missing, features, lambda rows: predict(rows_or_all(features, rows)))
        raw_output, missing = attempt(self.name, "predict these rows", work)
        output = read_output(raw_output, self.model.classes, self.outcome, self.name)
        predicted_rows = complete(missing)
        if predicted_rows is None:
            predicted_rows = np.arange(n_rows)
        if output.n_rows != len(predicted_rows):
            raise InputError(
                f"Model {in_quotes(self.name)} gave {output.n_rows:,} predictions for "
                f"{len(predicted_rows):,} rows."
            )
        positions = None
        if missing:
            positions = np.full(n_rows, -1)
            positions[predicted_rows] = np.arange(len(predicted_rows))
        if output.absent is not None:
            absent = np.zeros(n_rows, bool)
            absent[predicted_rows] = output.absent
            missing[f"no prediction from {in_quotes(self.name)}"] = absent
        decision = self._decision(features, predicted_rows, output)
        return _SourcePredictions(output, positions, missing, decision)

    def _decision(self, features: Any, rows: Array, output: ModelOutput) -> Decision | None:
        """Find how the model classifies. `output` is for these `rows` of the features."""
        scored = np.arange(len(rows)) if output.absent is None else np.flatnonzero(~output.absent)
        if self.model.classify is None or not len(scored):
            return declared_decision(self.model, self.outcome, self.name)
        if len(scored) < features.shape[0]:
            features = take_rows(features, rows[scored])
        return checked_decision(self.model, self.outcome, self.name, features, output.at(scored))

    def _label_numbered_classes(self, outcome: Outcome) -> None:
        """Give the outcome's labels, with a note, to a model that knows only classes 0, 1, ..."""
        classes = self.model.classes
        numbered = self.model.numbered or outcome.is_indicator(classes or ())
        if not numbered or list(classes or ()) != list(range(len(outcome.classes))):
            return
        assert classes is not None
        if set(outcome.positions(classes)) != set(range(len(classes))):
            labels = outcome.classes if len(classes) == 2 else sorted(outcome.classes, key=sort_key)
            self.model = with_class_labels(self.model, labels)
            self.template = self.model
            text = f"The model's classes {listing(classes)} are assumed to be {listing(labels)}."
            self.notes += (Note("classes_assumed", text),)

    def _fit_first(self, features: object, outcome: Outcome) -> None:
        """Fit a copy of an unfitted estimator, to learn which rows it can take."""
        whole = build_sample(self.source, outcome, {})
        features = take_rows(features, whole.rows)
        refitting = Refitting(self.name, self.model, features, self.adapters, whole.subjects)

        def fit_rows(rows: Array | None) -> Adapted:
            return refitting.fitted_copy(whole if rows is None else whole.part(rows))

        fitted, _ = attempt(self.name, "be fitted", partial(despite_missing, features, fit_rows))
        self.model = replace(fitted, by_position=True)

    # As a candidate

    def predictors(self) -> Mapping[Hashable, bool]:
        return dict.fromkeys(self.features, False)

    def fixed_scores(self, sample: Sample) -> Scores | None:
        # A flexible model's predictions for its own training rows give away who was censored.
        may_have_seen = self.in_sample or (self.in_sample is None and self.keeps_no_rows)
        if may_have_seen or sample.source is not self.source:
            return None
        return self._predictions.scores(sample)

    def as_given(self, sample: Sample) -> Fitted:
        if self.request.refitting and self.can_refit:
            self._refitting = self._reproducing_refit(sample)
            # The apparent values must come from a fit to these rows, with their final weights.
            fitted_before_weights = self.template.predict is None and sample.design.censored
            if self.rows_lost(sample) or fitted_before_weights:
                return self._refitting.fit(sample)
        self._sample = sample
        self._verification = self._verify(sample)
        if not self.request.refitting:
            self._refuse_lost_training_rows(sample)
        if self.model.by_position and self.features:
            text = (
                f"The model's features are assumed to be {listing(self.features)}, in that order."
            )
            self.notes += (Note("features_assumed", text),)
        self.notes += self._predictions.output.notes
        self._detect_in_sample(sample)
        if self.in_sample and self._no_tests:
            self.notes += (self._no_tests,)
        return self

    def fit(self, sample: Sample) -> Fitted:
        return self._refitting.fit(sample)

    def _verify(self, sample: Sample) -> Fitted | float | None:
        """Check whether the model is a maximum-likelihood fit to `sample`, if it could be."""
        if self.model.penalty or self.in_sample is False or sample.source.times is not None:
            return None
        rows = self._predictions.output_rows(sample)
        return self._predictions.output.verified(rows, sample, self._no_tests)

    def _all_scorable_rows(self, outcome: Outcome) -> Sample:
        """Draw the sample that this model would have without the other models."""
        return build_sample(self.source, outcome, self.missing)

    def _refuse_lost_training_rows(self, sample: Sample) -> None:
        """Refuse a model that was fitted on these rows and on some that other models lack."""
        n_lost = self.rows_lost(sample)
        if not n_lost:
            return
        fitted_on_more_rows = self.in_sample
        if not fitted_on_more_rows and isinstance(self._verification, float):
            # The coefficients are not the optimum for the common rows, but may be for all rows.
            on_all_rows = self._verify(self._all_scorable_rows(sample.outcome))
            fitted_on_more_rows = isinstance(on_all_rows, Fitted)
        if fitted_on_more_rows:
            detail = f"other models lack {counted(n_lost, 'row')} that this model has"
            raise different_rows(self.name, detail)

    def _detect_in_sample(self, sample: Sample) -> None:
        """Mark the model as in-sample if its coefficients or its records point to these rows."""
        if isinstance(self._verification, Fitted):
            self.in_sample = True
            # Predictors that the outcome helped to shape rule out the likelihood tests, so the
            # fit's notes on those tests do not apply.
            if not self.model.selection:
                self.notes += tuple(self._verification.notes)
        elif self.in_sample is None and not self.request.refitting and self.model.has_seen:
            features = self.source.require_table("A model").features(self.features)
            if recognises_rows(self.model.has_seen, features, sample):
                self.in_sample = True
                self.notes += (SAME_SIZE,)

    def _reproducing_refit(self, sample: Sample) -> Refitting:
        """Find the way of fitting a copy that gives this very model again."""
        if self.template.predict is None:  # An unfitted model leaves nothing to reproduce.
            return self._refitting_on(sample, self.template, raw_weights=False)
        templates = [self.template]
        if self.template.other_refits is not None and sample.counts is not None:
            for refit in self.template.other_refits():
                templates.append(replace(self.template, refit_counted=refit))
        possible_samples = [sample]
        if self.rows_lost(sample):  # The model may have been fitted on rows that others lack.
            possible_samples.append(self._all_scorable_rows(sample.outcome))
        trials = []
        for rows in possible_samples:
            weight_choices = (False,) if rows.weights is None else (False, True)
            for template in templates:
                for raw_weights in weight_choices:
                    procedure = self._refitting_on(rows, template, raw_weights=raw_weights)
                    trials.append(RefitTrial(rows, procedure, self._predictions.scores(rows)))
        reproducing = find_reproducing_refit(trials)
        return self._refitting_on(sample, reproducing.model, raw_weights=reproducing.raw_weights)

    def _refitting_on(self, sample: Sample, template: Adapted, *, raw_weights: bool) -> Refitting:
        features = sample.table.features(self.features)
        return Refitting(self.name, template, features, self.adapters, sample.subjects, raw_weights)

    # As a fitted model

    @property
    def _verified_fit(self) -> Fitted | None:
        """The model as a maximum-likelihood fit, if it is one and its predictors were fixed."""
        if not self.model.selection and isinstance(self._verification, Fitted):
            return self._verification
        return None

    def predict(self, sample: Sample) -> Scores:
        if sample is self._sample and self._verified_fit is not None:
            return self._verified_fit.predict(sample)._replace(decision=self._predictions.decision)
        if sample.source is self.source:
            predictions = self._predictions
        else:
            predictions = self._predict_source(sample.source)
        return predictions.scores(sample)._replace(decision=predictions.decision)

    def provenance(self, sample: Sample, scores: Scores) -> Provenance:
        if self._verified_fit is not None:
            return self._verified_fit.provenance(sample, scores)
        return Provenance(
            self.in_sample,
            reason=self._why_no_fit(),
            model_design=scores.model_design,
            no_tests=self._no_tests if self.in_sample else "",
        )

    def missing_in(self, source: Source) -> Missing | None:
        return None if self.model.predict is None else self._predict_source(source).missing

    def refit(self) -> Model | None:
        return None if self._verified_fit is None else self._verified_fit.refit()

    def _predict_source(self, source: Source) -> _SourcePredictions:
        """Predict the rows of another table. Only the latest table's predictions are cached."""
        cache = self._other_predictions
        if source not in cache:
            table = source.require_table("A model")
            model = self.model
            # A model that reads columns by position gets the same ones, whatever else there is.
            same_columns = model.features is None and not model.all_columns and bool(self.features)
            named_in = self.source if same_columns and table.names else source
            features = table.features(feature_names(model, named_in, self.name))
            cache = {source: self._predict_features(features)}
            self._other_predictions = cache
        return cache[source]

    def _why_no_fit(self) -> str:
        """Say why the indices that need a maximum-likelihood fit are undefined for this model."""
        if self.in_sample is False:
            return ON_TEST
        model = self.model
        advice = ""
        if model.penalty:
            text = (
                "The measure needs an unpenalised fit, but the model is penalised "
                f"({model.penalty})."
            )
        elif model.selection:
            text = (
                f"The measure needs prespecified predictors, but the model's {model.selection} "
                "may have used the outcome."
            )
            advice = "" if self.request.refitting else "Use fi.validate()."
        elif model.estimation:
            text = (
                f"The measure needs a maximum-likelihood fit, but the model is {model.estimation}."
            )
        elif not isinstance(self._verification, float):
            return NOT_DECLARED
        else:
            text = (
                "The coefficients do not maximise the likelihood of these data (score statistic "
                f"{self._verification:.3g}, over 0.01). That is expected on test data."
            )
            advice = (
                "If these are the training data, refit the model with a tighter tolerance and "
                "more iterations, or give its formula."
            )
        return Note("needs_fit", text, advice)
