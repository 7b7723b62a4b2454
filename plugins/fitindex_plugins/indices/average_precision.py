from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.averages import Average, small_classes_note
from fitindex_plugins.shared.wording import classes_text

_RARE_EVENT_RATE = 0.1
_HEAVY_WEIGHT_RATIO = 5
_HEAVY_NON_EVENTS = fi.Note(
    "heavy_non_events",
    "The non-events have large sampling weights, so a few with high predictions dominate the "
    "average precision. The estimate tends to be biased upwards, and its interval too narrow.",
)


def _has_rare_events(bundle: fi.Bundle) -> bool:
    if not bundle.new_data or bundle.n_classes > 2:
        return False
    return 0 < bundle.n_events < _RARE_EVENT_RATE * bundle.n


@fi.fit_index(
    label="Average precision",
    sets=["ml"],
    in_text="average precision",
    aliases=["auprc", "pr_auc"],
    group="ranking",
    order=8,
    better="higher",
    range=(0, 1),
    multiclass=True,
    default_if=_has_rare_events,
    scale="logit",
    by_rank=True,
    if_undefined=lambda bundle: float(bundle.n_classes > 2 or bundle.n_events > 0),
)
def average_precision(bundle: fi.Bundle, *, average: Average = "auto") -> fi.Result:
    """The mean over events of the precision at their score, without interpolation.

    A model with no skill scores the event rate. It is on by default for new data in which under
    10% of the subjects have the event. With more than two classes, see `f1` for `average`. A
    class that does not occur has no events to rank, and is left out with a note.
    """
    if np.count_nonzero(bundle.class_counts) < 2:
        absent = "non-events" if bundle.n_events else "events"
        text = f"There are no {absent}" if bundle.n_classes == 2 else "Only one class occurs"
        raise fi.Undefined(fi.Note("absent_class", f"{text} among these rows."))
    if bundle.n_classes > 2 or average != "auto":
        return _average_over_classes(bundle, "macro" if average == "auto" else average)
    n_events = bundle.n_events
    n_non_events = bundle.n_non_events

    def events_times_precision(
        events: Array, events_below: Array, non_events_below: Array
    ) -> Array:
        # The bounds guard against rounding under weights, and fmax turns 0/0 into 0.
        hits = np.maximum(n_events - events_below, events)
        false_alarms = np.maximum(n_non_events - non_events_below, 0)
        summed_precision: Array = np.fmax(events * hits / (hits + false_alarms), 0)
        return summed_precision

    value = bundle.ranked(events_times_precision) / n_events
    note = _HEAVY_NON_EVENTS if _has_heavy_non_events(bundle) else ""
    return fi.Result.of(fi.Estimate(value, _binary_influence, proper=True), note=note)


def _has_heavy_non_events(bundle: fi.Bundle) -> bool:
    """Whether the non-events have far larger sampling weights than the events, as controls do."""
    if bundle.values_only or not bundle.sampling_weighted:
        return False
    non_event_weight, event_weight = np.divide(bundle.class_counts, bundle.class_subjects)
    return bool(non_event_weight > _HEAVY_WEIGHT_RATIO * event_weight)


def _binary_influence(bundle: fi.Bundle) -> Array:
    _, influence = _value_and_influence(lambda: [bundle])
    return influence


def _average_over_classes(bundle: fi.Bundle, average: str) -> fi.Result:
    """The "micro", "macro" or "weighted" average of each class against the rest."""

    def against_rest(*class_numbers: int) -> Iterator[fi.Bundle]:
        return map(bundle.against_rest, class_numbers)

    shares = np.array(bundle.class_counts) / bundle.n
    note = ""
    if average == "micro":
        value, influence = _value_and_influence(partial(against_rest, *range(bundle.n_classes)))
    else:
        weights = shares if average == "weighted" else (shares > 0) / np.count_nonzero(shares)
        class_values = np.zeros(len(shares))
        influence = np.zeros(len(bundle.counts))
        for number in np.flatnonzero(shares).tolist():
            class_value, class_influence = _value_and_influence(partial(against_rest, number))
            class_values[number] = class_value
            influence += weights[number] * class_influence
        value = float(weights @ class_values)
        if average == "weighted":  # A subject also adds to the weight of its own class.
            influence += class_values[bundle.each(lambda class_number: class_number)]
        if not shares.all():
            text = (
                f"The average omits {classes_text(bundle, shares == 0)}, where the value is 0 / 0."
            )
            note = fi.Note("absent_class", text)
    estimate = fi.Estimate(value, lambda _: influence, proper=True)
    no_interval = small_classes_note(bundle, average)
    return fi.Result.of(estimate, note=note, aside=f"({average})", no_interval=no_interval)


def _value_and_influence(make_bundles: Callable[[], Iterable[fi.Bundle]]) -> tuple[float, Array]:
    """The average precision of two-class bundles ranked as one, and each observation's influence.

    The bundles hold the same subjects. They are made anew for each of two passes, so that they
    need not all be in memory at once. A subject adds its own precision if it is an event, and moves
    the precision of each event that it is not ranked below.
    """

    def columns() -> Iterator[tuple[Array, Array, Array]]:
        for bundle in make_bundles():
            yield bundle.each(lambda y: y > 0), bundle.each(lambda score: score), bundle.counts

    # The first pass finds the thresholds, which are the events' distinct scores.
    event_scores = []
    event_counts = []
    for is_event, score, counts in columns():
        event_scores.append(score[is_event])
        event_counts.append(counts[is_event])
    thresholds, threshold_numbers = np.unique(np.concatenate(event_scores), return_inverse=True)
    events = np.bincount(threshold_numbers, np.concatenate(event_counts))

    # The second gives each observation its level: the number of thresholds that it reaches.
    n_levels = len(thresholds) + 1
    subjects_by_level = np.zeros(n_levels)
    events_and_levels = []
    for is_event, score, counts in columns():
        level = thresholds.searchsorted(score, "right")
        subjects_by_level += np.bincount(level, counts, n_levels)
        events_and_levels.append((is_event, level.astype(np.min_scalar_type(n_levels))))

    hits = _sum_from_top(events)
    flagged = _sum_from_top(subjects_by_level[1:])
    precision = hits / flagged
    n_events = events.sum()
    value = min(float(events @ precision / n_events), 1.0)

    # By level: the influence that every subject has, and what an event has besides.
    of_any_subject = np.append(0, -(events * precision / flagged).cumsum())
    extra_of_event = np.append(0, precision - value + (events / flagged).cumsum())
    influence = sum(
        of_any_subject[level] + is_event * extra_of_event[level]
        for is_event, level in events_and_levels
    )
    n_subjects = counts.sum()
    return value, influence * n_subjects / n_events


def _sum_from_top(values: Array) -> Array:
    """Each value plus all those after it."""
    return values[::-1].cumsum()[::-1]
