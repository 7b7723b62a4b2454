"""The object that an index receives."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from fitindex.arrays import ALL, Array, Rows, locked, take
from fitindex.bundle import checks
from fitindex.bundle.columns import Groups
from fitindex.bundle.decision import Decision, EventRule, cutoff_text
from fitindex.bundle.elementwise import Function, arguments
from fitindex.bundle.estimate import Estimate, Term
from fitindex.bundle.fit import ModelDesign, Patterns, Regression
from fitindex.bundle.follow_up import FollowUp
from fitindex.bundle.observations import Observations, Resampled
from fitindex.bundle.patterns import PatternCounts, count_patterns
from fitindex.bundle.provenance import Provenance
from fitindex.bundle.queries import Ranked, Store, unwrap
from fitindex.bundle.reductions import Reductions
from fitindex.bundle.sample_size import SampleSize, sample_size
from fitindex.bundle.settings import DEFAULT_CUTOFF, Sampled, Settings
from fitindex.caching import cached
from fitindex.errors import Undefined, check_choice
from fitindex.links import POINTS, PROBABILITY, SCALES, Link, ScaleName
from fitindex.notes import Note

__all__ = ["DEFAULT_CUTOFF", "Bundle", "Sampled", "Settings"]

_TIED_PREDICTORS = 1e-11
"""Fitted linear predictors that differ by less than this are equal but for rounding."""
_NO_DESIGN = Note(
    "needs_design", "The measure needs the model's design matrix, but only predictions were given."
)


class Bundle(Reductions):
    """A read-only view of one model's predictions, which is what an index receives.

    Build one directly from outcomes and scores with nothing missing. `fi.bundles` builds them from
    anything that `fi.compare` takes. Where a method takes a function `f`, that function must work
    on arrays element by element, and the names of its parameters choose [its columns][the-bundle].

    A bundle holds weighted observations. Each is an outcome and a score that one or more subjects
    share, so a row of events out of trials is two observations.

    Args:
        y: Each subject's outcome, as 0 or 1.
        p: Each subject's prediction.
        weights: Frequency weights.
        scale: What `p` holds: "probability", "logit", or "score" for points that only rank.
        n_params: Declares a maximum-likelihood fit to these rows, with this many parameters.
        cutoff: An event is predicted from this value up. By default it is 0.5, and points have
            none.
        level: The confidence level of intervals.
    """

    class_counts: tuple[float, ...]
    """The subjects in each class, weighted as `n` is."""
    classes: tuple[Hashable, ...]
    """The outcome's labels, in the order of `class_counts`. Of two, the second is the event."""
    n_events: float
    """The subjects in the second class."""
    n_non_events: float
    """The subjects in the first class."""
    class_subjects: tuple[float, ...]
    """As `class_counts`, without any sampling weights. These give the size of the sample."""
    level: float
    """The confidence level of intervals."""
    model: str
    """The model's name."""
    group: Hashable
    """The label of the subgroup that these rows make up, or None."""
    design_based: bool
    """True with clusters, strata, sampling weights or censoring, where plain errors do not hold."""
    pooled: bool
    """True if the bundle stacks several imputations, which share each subject's weight."""
    follow_up: FollowUp | None
    """With censoring: all the subjects. The bundle holds only the uncensored, weighted."""
    ordered: bool
    """Whether the classes are ordered."""
    new_data: bool
    """True unless the model is known to have been fitted on these rows."""
    maybe_seen: bool
    """True if the rows are taken as new only because nothing shows how the model was trained."""
    is_fit: bool
    """True for a converged, unpenalised maximum-likelihood fit to exactly these rows."""
    no_tests: str
    """If not empty, why the evaluator will keep only point estimates."""
    _provenance: Provenance
    _settings: Settings
    _sample: Sampled | None = None

    def __init__(
        self,
        y: ArrayLike,
        p: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        scale: ScaleName = "probability",
        n_params: int | None = None,
        cutoff: float | None = None,
        level: float = 0.95,
    ) -> None:
        check_choice("scale", scale, SCALES)
        observations = checks.plain_observations(y, p, weights, SCALES[scale])
        checks.check_level(level)
        if cutoff is None:
            cutoff = math.nan if observations.link.points else DEFAULT_CUTOFF
        else:
            checks.check_cutoff(cutoff, points=observations.link.points)
        if n_params is not None:
            checks.check_whole("n_params", n_params, 1)
        provenance = Provenance(in_sample=n_params is not None, n_params=n_params)
        self._fill(observations, provenance, Settings(cutoff, level))

    @classmethod
    def _over(
        cls, store: Store, provenance: Provenance, settings: Settings, sample: Sampled | None = None
    ) -> "Bundle":
        """The constructor that the core uses, for data that has already been checked."""
        bundle = object.__new__(cls)
        bundle._fill(store, provenance, settings)
        bundle.__dict__["_sample"] = sample
        return bundle

    def _fill(self, store: Store, provenance: Provenance, settings: Settings) -> None:
        """Set the attributes. They go straight into the dictionary, as assignment is refused."""
        counts = store.class_counts
        is_fit = provenance.n_params is not None
        self.__dict__.update(
            level=settings.level,
            sampling_weighted=settings.sampling_weighted,
            ordered=settings.ordered,
            values_only=settings.values_only,
            classes=settings.classes,
            design_based=settings.design_based,
            pooled=settings.pooled,
            model=settings.model,
            group=settings.group,
            follow_up=settings.follow_up,
            class_subjects=settings.subjects or counts,
            _store=store,
            _provenance=provenance,
            _declared={},
            _settings=settings,
            _shared={},
            class_counts=counts,
            n_classes=len(counts),
            n=sum(counts),
            n_non_events=counts[0],
            n_events=counts[1],
            new_data=not provenance.in_sample,
            maybe_seen=provenance.in_sample is None,
            no_tests=provenance.no_tests or settings.why_not_independent,
            is_fit=is_fit,
            _needs_no_influence=settings.values_only or (is_fit and not settings.design_based),
        )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A bundle is read-only. To keep a result, use bundle.shared.")

    def __repr__(self) -> str:
        return f"<Bundle of {self.n:,.0f} subjects in {self.n_classes} classes>"

    @cached
    def cutoff(self) -> float:
        """An event is predicted from this probability or, for points, this value of `score`.

        It is NaN if the model has none. If a classifier's `predict` gives the non-event for a
        prediction that is exactly on its threshold, the cutoff lies just above that threshold.
        """
        stated = self._settings.cutoff
        lowest = self._decision.lowest_probability
        if lowest is None:
            return float(self.as_stored(stated)[0])
        if lowest != stated and self.sum(lambda p: (p >= stated) != (p >= lowest)):
            return lowest  # The stated cutoff would classify some subject differently.
        return stated

    @property
    def cutoff_text(self) -> str:
        """The cutoff as reports print it, such as "0.5"."""
        return self._decision.text or cutoff_text(self._settings.cutoff, self.link)

    @cached
    def classify(self) -> Callable[[Array], Array]:
        """For two classes: a function of `score` that says where the event is predicted.

        Raises Undefined if there is no cutoff.
        """
        self._need_two_classes()
        if math.isnan(self.cutoff):
            kind = "in points" if self.link.points else "on the model's probabilities"
            raise Undefined(Note("needs_cutoff", f"The measure needs a cutoff {kind}."))
        if self.link.points:
            return EventRule(self.cutoff)
        # A fitted value that equals the cutoff, as in a cell of 2 in 4, carries rounding error.
        decision = self._decision
        is_fitted = self.family is not None
        if decision.lowest_score is not None:
            tolerance = _TIED_PREDICTORS if is_fitted else 0
            return EventRule(decision.lowest_score - tolerance)
        if is_fitted and decision.lowest_probability is None:
            return EventRule(self.cutoff * (1 - 1e-12), self.link)
        return EventRule(self.cutoff, self.link)

    @property
    def tie_order(self) -> tuple[int, ...] | None:
        """With more than two classes: the order in which a classifier prefers tied classes.

        It holds class numbers. It is None for plain probabilities, where tied classes each get
        a share of the subject.
        """
        return self._decision.tie_order

    @cached
    def _decision(self) -> Decision:
        return self._settings.decision or Decision()

    def as_stored(self, thresholds: ArrayLike) -> Array:
        """Ascending `thresholds`, each lowered to single precision if a prediction has that value.

        A risk of 0.7 that was stored in single precision is 0.69999999, and still reaches 0.7.
        """
        exact = np.array(thresholds, float, ndmin=1)
        with np.errstate(over="ignore"):
            single = exact.astype(np.float32).astype(float)
        compares_scores = self.n_classes == 2 and (self.link.points or self.link is PROBABILITY)
        if not compares_scores or not (single < exact).any():
            return exact
        if len(exact) > 1 and not self.sum(lambda score: score == score.astype(np.float32)):
            return exact  # No score is in single precision, which is far quicker to test.
        last = len(exact) - 1

        def match(score: Array) -> tuple[Array, Array]:
            next_threshold = single.searchsorted(score).clip(max=last)
            return next_threshold, single[next_threshold] == score

        _, n_matches = self.sum_by(match, len(exact))
        return np.where(n_matches > 0, np.minimum(single, exact), exact)

    def by_pattern(self, f: Function) -> Any:
        """The total of `f` over covariate patterns, or distinct scores if there is no design.

        `f` names what it needs as for `ranked`, except `events_below` and `non_events_below`.
        """
        self._need_two_classes()
        query = Ranked(f, arguments(f, Groups))
        if self._provenance.model_design is None or not self._has_ties:
            return unwrap(self._store.reduce(query))
        patterns = self._pattern_counts
        observations = self._observations
        groups = Groups(
            self.link,
            lambda: observations.score[patterns.rows],
            events=patterns.events,
            size=patterns.size,
        )
        with np.errstate(all="ignore"):
            return unwrap(query.totals(groups))

    @cached
    def mean_prediction(self) -> Estimate:
        """The mean probability of the event over all the subjects, the censored among them."""
        everyone = self.follow_up
        if everyone is None:
            estimate: Estimate = self.estimate(lambda p: p)
            return estimate
        mean = float(np.average(self.link.p(everyone.score.astype(float)), weights=everyone.counts))
        return Estimate._of(mean, {Term(_mean_prediction_influence, None, of_everyone=True): 1.0})

    # The model

    @cached
    def link(self) -> Link:
        """The link that turns `score` into a probability."""
        return self._store.link

    @property
    def family(self) -> str | None:
        """The model's family, such as "binomial", if its linear predictor is known."""
        described = self._provenance.fit if self.pooled else self._provenance.model_design
        return None if described is None else described.family

    @property
    def n_params(self) -> int:
        """The number of parameters, counted by rank. Raises Undefined unless `is_fit`."""
        if self._provenance.n_params is None:
            raise Undefined(self._provenance.reason)
        return self._provenance.n_params

    @property
    def n_params_as_drawn(self) -> int | None:
        """`n_params`, even if the rows were weighted to a prevalence after the fit, or None."""
        return (self._provenance.as_drawn or self._provenance).n_params

    @cached
    def null_params(self) -> int:
        """The null model's parameters: 0 if the model's columns do not span a constant."""
        fit = self._provenance.maximum_likelihood_fit
        if fit is not None:
            return fit.null_params
        model_design = self._provenance.model_design
        has_intercept = model_design is None or model_design.has_intercept
        return self.n_classes - 1 if has_intercept else 0

    @property
    def tested(self) -> bool:
        """False if the model itself rules out tests, as a fit with a robust covariance does."""
        return not self._provenance.no_tests

    @property
    def caveat(self) -> str:
        """If not empty, why tests of the fit hold only roughly on these, its training rows."""
        return self._provenance.caveat

    @property
    def is_regression(self) -> bool:
        """Whether the model is known to be a regression, penalised or not, as a forest is not."""
        return self._provenance.is_regression

    @property
    def fitted_slopes(self) -> float:
        """The number of slopes, if the model was fitted on these rows or more. Otherwise NaN."""
        try:
            return math.nan if self.new_data else self.sample_size.slopes
        except Undefined:
            return math.nan

    @cached
    def sample_size(self) -> SampleSize:
        """The subjects that the model was fitted on, and those that Riley's criterion asks for."""
        has_design_effects = (
            self.design_based and self._provenance.maximum_likelihood_fit is not None
        )
        if not self.is_fit or has_design_effects:
            return self.fit.sample_size
        slopes = self.n_params - self.null_params
        lr_statistic = 2 * (self.log_likelihood - self.null_log_likelihood)
        return sample_size(round(self.n), lr_statistic, slopes, effective=slopes)

    @property
    def separated(self) -> bool:
        """Whether the fit has separation, so that its likelihood is maximised only at infinity."""
        fit = self._provenance.maximum_likelihood_fit
        return fit is not None and fit.separated

    @cached
    def log_likelihood(self) -> float:
        """The sum of the log-probabilities of the observed outcomes."""
        total: float = self.sum(lambda log_lik: log_lik)
        return total

    @cached
    def null_log_likelihood(self) -> float:
        """The log-likelihood of an intercept, plus any offset, fitted to these rows."""
        model_design = self._provenance.model_design
        if model_design is None or (model_design.offset is None and self.null_params):
            return self._intercept_log_likelihood
        return self._model_design.null_log_likelihood(
            self._observations.y, self._observations.counts
        )

    @property
    def baseline_log_likelihood(self) -> float:
        """The L0 of a pseudo-R2, which is the same for every model of a comparison.

        It is `null_log_likelihood`, or that of an intercept alone if the models' nulls differ.
        """
        return (
            self._intercept_log_likelihood
            if self._settings.plain_baseline
            else self.null_log_likelihood
        )

    @property
    def _intercept_log_likelihood(self) -> float:
        """The log-likelihood of predicting each class's observed share for every subject."""
        return math.fsum(n * math.log(n / self.n) for n in self.class_counts if n)

    @cached
    def fit(self) -> Regression:
        """The coefficients, with the rows that they were fitted on. Raises Undefined if unknown."""
        if self._provenance.fit is None:
            raise Undefined(_NO_DESIGN if self.is_fit else self._provenance.reason)
        return self._provenance.fit

    # Whole arrays, which exist only in memory

    @property
    def subjects(self) -> Array:
        """The subjects that each observation stands for: `counts` without sampling weights."""
        if not self.sampling_weighted:
            return self.counts
        subjects = self._sampled.subjects
        return np.ones(len(self._observations.y)) if subjects is None else locked(subjects)

    @property
    def clusters(self) -> Array | None:
        """A number for each observation's cluster, or None if there are no clusters."""
        clusters = self._sampled.clusters if self.design_based else None
        return None if clusters is None else locked(clusters)

    def mean_of(self, values: Array, rows: Rows = ALL) -> tuple[float, float, float]:
        """The mean of `values`, its design-based standard error, and the degrees of freedom.

        `values` has a number for each observation. `rows` is a mask or positions, to take the mean
        over only some observations. With too few clusters among those the standard error is NaN.
        """
        sample = self._sampled
        values = np.asarray(values, float)
        if values.shape != self._observations.y.shape:
            raise ValueError(
                "mean_of takes one value for each observation, whichever rows are chosen."
            )
        if rows is not ALL:
            rows = np.arange(len(values))[rows]
        return sample.mean_of(values[rows], rows)

    @property
    def _sampled(self) -> Sampled:
        """The sampling design. Raises Undefined if the bundle has none."""
        _ = self._observations  # For partitioned data this raises first, with its own reason.
        if self._sample is None:
            text = (
                "The measure needs the sampling design, which a resampled or derived bundle lacks."
            )
            raise Undefined(Note("needs_sampling_design", text))
        return self._sample

    def derive(self, event: Array, score: Array, rows: Rows = ALL) -> "Bundle":
        """A bundle that ranks `score` against `event`, with this bundle's weights.

        Both are arrays from `each`. `rows` is a mask or positions, to keep some observations.
        """
        counts = take(self._observations.counts, rows)
        observations = Observations((event[rows] > 0).view(np.uint8), score[rows], counts, POINTS)
        return Bundle._over(observations, Provenance(), self._settings._replace(decision=None))

    def against_rest(self, number: int, others: Iterable[int] | None = None) -> "Bundle":
        """A bundle of two classes: the class of this `number` is the event, with its probability.

        The non-events are the subjects of all the other classes, or of those in `others`.
        """
        whole = self._observations
        if not 0 <= number < self.n_classes:
            raise ValueError(f"Classes are numbered from 0 to {self.n_classes - 1}.")
        if self.n_classes != 2:
            p = whole.probabilities(number)
        elif number:
            p = self.each(lambda p: p)
        else:
            p = self.each(lambda q: q)
        event = (whole.y == number).view(np.uint8)
        observations = Observations(event, p, whole.counts, PROBABILITY, whole.others)
        if others is None:
            included = np.arange(self.n_classes)
        else:
            included = np.unique([number, *others])
            observations = observations.take(np.flatnonzero(np.isin(whole.y, included)))

        settings = self._settings._replace(
            cutoff=DEFAULT_CUTOFF,
            decision=None,
            ordered=False,
            classes=(None, self.classes[number]),
        )
        if settings.subjects is not None:
            n_events = settings.subjects[number]
            n_included = np.take(settings.subjects, included).sum()
            settings = settings._replace(subjects=(float(n_included - n_events), n_events))
        provenance = Provenance(self._provenance.in_sample, no_tests=self._provenance.no_tests)
        return Bundle._over(observations, provenance, settings)

    def patterns(self) -> Patterns:
        """The fit by covariate pattern, with its design. Raises Undefined if there is none."""
        self._need_two_classes()
        fit = self._provenance.maximum_likelihood_fit
        if fit is None:
            raise Undefined(_NO_DESIGN if self.is_fit else self._provenance.reason)
        return fit.patterns(self._pattern_counts)

    @cached
    def _has_ties(self) -> bool:
        n_distinct_scores = self.ranked(lambda: 1)
        return bool(n_distinct_scores < len(self._observations.y))

    @cached
    def _model_design(self) -> ModelDesign:
        """The model's design on the bundle's observations, of which a resample has only some."""
        model_design = self._provenance.model_design
        assert model_design is not None
        if isinstance(self._store, Resampled):
            rows, _ = self._store.draw.rows_and_counts
            return model_design.take(rows)
        return model_design

    @cached
    def _pattern_counts(self) -> PatternCounts:
        return count_patterns(
            self._observations, self._model_design.signatures(), ties=self._has_ties
        )


def _mean_prediction_influence(bundle: Bundle) -> Array:
    """The influence of every subject, censored or not, on the mean prediction."""
    assert bundle.follow_up is not None
    p: Array = bundle.link.p(bundle.follow_up.score.astype(float))
    return p - bundle.mean_prediction.value
