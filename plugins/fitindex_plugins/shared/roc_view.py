"""A model's ROC curve, as it is or in a mirror.

The mirror swaps the classes and negates the scores. A sensitivity there is the model's specificity,
and the reverse, so whatever is written for one of them also gives the other.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.operating_point import next_score_above, next_score_below


class Cutoffs(NamedTuple):
    """Some distinct scores, with the subjects at each and below it."""

    score: Array
    events: Array
    events_below: Array
    non_events_below: Array


@dataclass(frozen=True)
class RocView:
    """A bundle's counts and reductions, in which "events" and "scores" are those of the view."""

    bundle: fi.Bundle
    mirrored: bool = False

    @property
    def n_events(self) -> float:
        return self.bundle.n_non_events if self.mirrored else self.bundle.n_events

    @property
    def n_non_events(self) -> float:
        return self.bundle.n_events if self.mirrored else self.bundle.n_non_events

    @property
    def non_event_subjects(self) -> float:
        """The non-events that were sampled, whatever their sampling weights."""
        return self.bundle.class_subjects[1 if self.mirrored else 0]

    def largest(self, f: Callable[[Cutoffs], Array | tuple[Array, ...]]) -> Any:
        """The largest value of each array that `f` returns, over all the distinct scores."""
        n1 = self.bundle.n_events
        n0 = self.bundle.n_non_events

        def as_it_is(
            score: Array, events: Array, events_below: Array, non_events_below: Array
        ) -> Array | tuple[Array, ...]:
            return f(Cutoffs(score, events, events_below, non_events_below))

        def in_mirror(
            score: Array,
            events: Array,
            non_events: Array,
            events_below: Array,
            non_events_below: Array,
        ) -> Array | tuple[Array, ...]:
            # Sums of fractional weights may round to just under 0.
            events_above = np.maximum(n1 - events_below - events, 0)
            non_events_above = np.maximum(n0 - non_events_below - non_events, 0)
            return f(Cutoffs(-score, non_events, non_events_above, events_above))

        return self.bundle.ranked(in_mirror if self.mirrored else as_it_is, largest=True)

    def for_bundle(self, f: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
        """Turn `f(y, score)` of the view into a function that the bundle's reductions can take."""
        return (lambda y, score: f(1 - y, -score)) if self.mirrored else f

    def next_score_below(self, cutoff: float) -> float:
        """The highest score under `cutoff`, or minus infinity if there is none."""
        if self.mirrored:
            return -next_score_above(self.bundle, -cutoff)
        return next_score_below(self.bundle, cutoff)
