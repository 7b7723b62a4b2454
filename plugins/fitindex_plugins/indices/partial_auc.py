from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.operating_point import (
    ROUNDING,
    OperatingPoint,
    check_share,
    has_own_interval,
    with_cutoff,
    with_effective_wilson,
)

_METHOD = fi.Method(
    "the Wilson interval for the mean sensitivity, with an effective sample size from the "
    "influence function",
    "Wilson (1927)",
    "Hampel (1974)",
)

_Value = TypeVar("_Value", float, fi.Estimate)
_Influence = Callable[[Array | int, Array, Array], Array]
"""A subject's influence, as a function of its `y`, `score` and `placement`."""


@fi.fit_index(
    label="Partial AUC",
    given_outcome=True,
    in_text="partial AUC",
    aliases=["pauc"],
    group="ranking",
    order=10,
    better="higher",
    range=(0, 1),
    needs=["both_classes"],
    default=False,
    by_rank=True,
    scale="logit",
    references=["McClish (1989)"],
)
def partial_auc(bundle: fi.Bundle, *, specificity: float = 0.9) -> fi.Result:
    """The area under the ROC curve from `specificity` to 1, standardised as by McClish.

    It is 0.5 for a model with no skill and 1 for a perfect one, as with scikit-learn's `max_fpr`.
    A tie is a straight stretch of the curve. The cutoff is the score at which the area ends.
    """
    target = check_share("specificity", specificity)
    width = 1 - target
    mean_sensitivity = _mean_sensitivity(bundle, target)
    if bundle.values_only:
        return fi.Result(_standardised(mean_sensitivity, width))
    point, influence = _end_point_and_influence(bundle, target, mean_sensitivity)
    estimate: fi.Estimate = bundle.estimate(influence, value=mean_sensitivity, proper=True)
    target_text = f"specificity {target:g} to 1"
    result = with_cutoff(bundle, _standardised(estimate, width), point, target_text)
    if not has_own_interval(bundle):
        return result

    # The mean sensitivity is a share, so the interval is formed for that and then standardised.
    variance = _variance(bundle, influence)
    interval = with_effective_wilson(
        fi.Result(mean_sensitivity), variance, bundle.n_events, bundle.level, _METHOD
    )
    return replace(
        result,
        std_error=interval.std_error / (2 - width),
        lower=_standardised(interval.lower, width),
        upper=_standardised(interval.upper, width),
        method=_METHOD,
    )


def _standardised(mean_sensitivity: _Value, width: float) -> _Value:
    """McClish's index, for false positive rates from 0 to `width`."""
    return 1 - (1 - mean_sensitivity) / (2 - width)


def _mean_sensitivity(bundle: fi.Bundle, target: float) -> float:
    """The area under the ROC curve from the `target` specificity to 1, over its width."""
    n1 = bundle.n_events
    n0 = bundle.n_non_events
    width = 1 - target
    n_outside = target * n0  # The lowest-ranked non-events lie outside the area.

    def concordant_pairs(events: Array, non_events: Array, non_events_below: Array) -> Array:
        """The pairs of the events at a score with the non-events inside the area."""
        inside_up_to_here = np.maximum(non_events_below + non_events - n_outside, 0)
        # The edge of the area may cut through a tie, and leave only a share of it inside.
        share_inside = np.where(
            non_events_below >= n_outside, 1, inside_up_to_here / np.maximum(non_events, 1e-300)
        )
        pairs: Array = events * share_inside * (inside_up_to_here - share_inside * non_events / 2)
        return pairs

    mean: float = bundle.ranked(concordant_pairs) / (n1 * n0 * width)
    return 1.0 if mean > 1 - ROUNDING / width else mean


def _end_point_and_influence(
    bundle: fi.Bundle, target: float, mean_sensitivity: float
) -> tuple[OperatingPoint, _Influence]:
    """Where the area ends, and the influence on the mean sensitivity, which needs no density."""
    n = bundle.n
    n1 = bundle.n_events
    n0 = bundle.n_non_events
    width = 1 - target

    def negated_if_inside(score: Array, non_events: Array, non_events_below: Array) -> Array:
        is_inside = non_events_below + non_events > target * n0 + ROUNDING * n
        return np.where(is_inside, -score, -np.inf)

    edge = -bundle.ranked(negated_if_inside, largest=True)  # The lowest score inside the area.

    def above_and_on_edge(score: Array, events: Array, non_events: Array) -> tuple[Array, ...]:
        above = score > edge
        tied = score == edge
        return events * above, events * tied, non_events * above, non_events * tied

    events_above, events_tied, non_events_above, non_events_tied = bundle.ranked(above_and_on_edge)
    share_inside = (width * n0 - non_events_above) / non_events_tied if non_events_tied else 0.0
    edge_sensitivity = (events_above + share_inside * events_tied) / n1
    tied_event_term = share_inside**2 * non_events_tied / n0 / 2
    tied_non_event_term = edge_sensitivity - share_inside**2 * events_tied / n1 / 2

    def influence(y: Array | int, score: Array, placement: Array) -> Array:
        above = score > edge
        tied = score == edge
        as_event = np.where(above, placement - target, tied * tied_event_term)
        as_non_event = np.where(tied, tied_non_event_term, edge_sensitivity)
        as_non_event = np.where(above, placement, as_non_event)
        area: Array = y * as_event / n1 + (1 - y) * (as_non_event - target * edge_sensitivity) / n0
        return n * (area / width - mean_sensitivity * (y / n1 + (1 - y) / n0))

    point = OperatingPoint(edge, events_above + events_tied, non_events_above + non_events_tied)
    return point, influence


def _variance(bundle: fi.Bundle, influence: _Influence) -> float:
    """The variance on independent rows, from the sum of the squared influences."""
    n1 = bundle.n_events
    n0 = bundle.n_non_events

    def squares(
        score: Array, events: Array, non_events: Array, events_below: Array, non_events_below: Array
    ) -> Array:
        event_placement = (non_events_below + non_events / 2) / n0
        non_event_placement = 1 - (events_below + events / 2) / n1
        of_event = influence(1, score, event_placement)
        of_non_event = influence(0, score, non_event_placement)
        sum_of_squares: Array = events * of_event**2 + non_events * of_non_event**2
        return sum_of_squares

    variance: float = bundle.ranked(squares) / bundle.n / (bundle.n - 1)
    return variance
