"""One model's predictions for its sample, from which its bundles are made."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from fitindex.arrays import Array
from fitindex.bundle.bundle import Bundle, Settings
from fitindex.bundle.decision import Decision
from fitindex.bundle.follow_up import FollowUp
from fitindex.bundle.observations import Observations
from fitindex.bundle.provenance import Provenance
from fitindex.data.sample import Sample
from fitindex.engine.info import IndexInfo
from fitindex.models.model import Candidate, Fitted, Scores
from fitindex.models.wrapped import WrappedFit


@dataclass(frozen=True, eq=False)
class Scored:
    """One model with its sample, its scores and its cutoff.

    Unlike a bundle this keeps nothing sorted, so a result can hold on to it cheaply.
    """

    model: Candidate
    fitted: Fitted
    sample: Sample
    scores: Scores
    provenance: Provenance
    cutoff: float
    notes: tuple[str, ...] = ()
    own_cutoff: bool = True
    """Whether a refit may bring a cutoff of its own, as the call set none."""
    decision: Decision | None = None
    """The model's own way of classifying, unless the call set its cutoff."""

    @property
    def base_provenance(self) -> Provenance:
        """The provenance of the model itself, before any recalibration or learnt cutoff."""
        if isinstance(self.fitted, WrappedFit):
            return self.fitted.base_provenance
        return self.provenance

    def learns_nothing_for(self, index: IndexInfo) -> bool:
        """Whether an index's value owes nothing to the training rows, and so has no optimism."""
        return self.model.scores_ignore_training and not (
            index.at_cutoff and self.provenance.cutoff_learnt
        )

    def part(self, observations: Array, group: Hashable = None) -> "Scored":
        """Restrict the model to the observations at these positions, which form `group`."""
        provenance = self.provenance.part(observations, group)
        # The provenance has already taken these rows of the design, so they are not taken twice.
        scores = self.scores._replace(model_design=None).take(observations)
        scores = scores._replace(model_design=provenance.model_design)
        sample = self.sample.part(observations)
        return replace(self, sample=sample, scores=scores, provenance=provenance)

    def bundle(self, settings: Settings) -> Bundle:
        settings = settings._replace(cutoff=self.cutoff, decision=self.decision)
        return bundle_of(self.sample, self.scores, self.provenance, settings)


def bundle_of(sample: Sample, scores: Scores, provenance: Provenance, settings: Settings) -> Bundle:
    """Build the bundle that indices read from a model's scores for a sample.

    Under censoring, the bundle's observations are the uncensored ones, with their censoring
    weights. Its `follow_up` still has every subject.
    """
    censoring = sample.censoring
    times = sample.source.times
    if censoring is not None and times:
        follow_up = FollowUp(
            time=times.time_index[sample.rows],
            censored=censoring.censored,
            followed=sample.is_followed,
            score=scores.score,
            counts=np.ones(len(sample.y)) if sample.counts is None else sample.counts,
            sampling_weighted=sample.sampling is not None,
            identified=censoring.identified,
            weights=censoring.weights_of_all,
            expected=censoring.expected,
        )
        settings = settings._replace(follow_up=follow_up)
        if censoring.identified:
            if provenance.model_design is not None:
                model_design = provenance.model_design.take(censoring.uncensored)
                provenance = replace(provenance, model_design=model_design)
            scores = scores._replace(model_design=None).take(censoring.uncensored)
            sample = sample.uncensored
    observations = Observations(sample.y, scores.score, sample.counts, scores.link, sample.others)
    settings = settings._replace(
        sampling_weighted=sample.sampling is not None,
        subjects=None if sample.sampling is None else tuple(sample.class_subjects.tolist()),
        design_based=not sample.design.simple,
        ordered=sample.outcome.ordered,
        classes=sample.outcome.classes,
    )
    return Bundle._over(observations, provenance, settings, sample)
