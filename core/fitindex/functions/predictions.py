"""Build the bundle that an index reads from a function's outcomes and predictions."""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fitindex.arrays import Array, class_totals
from fitindex.bundle.bundle import Bundle
from fitindex.bundle.checks import check_cutoff, check_scores, numbers
from fitindex.bundle.decision import Decision
from fitindex.bundle.observations import Observations
from fitindex.bundle.probabilities import away_from_ends, normalised
from fitindex.bundle.provenance import Provenance
from fitindex.bundle.settings import DEFAULT_CUTOFF, Settings
from fitindex.data.coding import find_label
from fitindex.engine.info import IndexInfo
from fitindex.errors import InputError, listing, plain
from fitindex.functions import classes
from fitindex.functions.arrays import (
    Weights,
    as_array,
    as_weights,
    check_same_order,
    column_names,
    missing_text,
)
from fitindex.functions.classes import Coded
from fitindex.links import POINTS, PROBABILITY, Link

_NEW_DATA = Provenance()
_COUNTS = Weights(np.ones(0), are_sampling=False, has_zeros=False)
_TIES_ARE_NON_EVENTS = Decision(DEFAULT_CUTOFF, lowest_probability=math.nextafter(0.5, 1))
_AVERAGED = "average"
"""The option by which an index is told to average over classes."""


class Call(NamedTuple):
    """The arguments that every function takes."""

    y: object
    p: object
    sample_weight: object = None
    pos_label: Hashable | None = None
    cutoff: float | None = None
    labels: Iterable[Hashable] | None = None


class _Scores(NamedTuple):
    """Class numbers, with the scores that predict them."""

    y: Array
    score: Array
    link: Link
    classes: Sequence[Hashable]
    weights: Weights | None
    """The weights, which are of the distinct pairs of classes if the predictions were labels."""
    decision: Decision | None = None
    """For columns of probabilities: how a tie for the most probable class is settled."""


def bundles_of(call: Call, info: IndexInfo, *, averages: bool) -> list[Bundle]:
    """Return the bundle of a call. If either of two classes could be the event, return both.

    `averages` says whether the call asked the index for an average over classes.
    """
    y = as_array(call.y, "y")
    p = as_array(call.p, "p")
    if len(y) != len(p):
        raise InputError(f"y has {len(y):,} rows, but p has {len(p):,}.")
    if not len(y):
        raise InputError("There are no rows.")
    check_same_order(call.y, call.p, call.sample_weight)
    observed = classes.outcomes(y)
    weights = None if call.sample_weight is None else as_weights(call.sample_weight, len(y))
    if p.ndim == 2:
        alternatives = _of_columns(call, observed, p, weights)
    elif _holds_labels(call, info, observed, p):
        takes_any_classes = averages or _AVERAGED not in info.options
        alternatives = _of_labels(call, observed, p, weights, takes_any_classes)
    else:
        alternatives = [_of_event_scores(call, observed, p, weights)]
    return [_bundle(scores, call.cutoff, info) for scores in alternatives]


def _holds_labels(call: Call, info: IndexInfo, observed: Coded, p: Array) -> bool:
    """Whether a vector of predictions holds classes. Only an index at a cutoff takes those."""
    if p.dtype.kind in "US" or (p.dtype == object and isinstance(p[0], str)):
        if info.at_cutoff and call.cutoff is None:
            return True
        needs = "A cutoff" if info.at_cutoff else f"{info.key}()"
        raise InputError(f"{needs} needs probabilities or scores, but p holds class labels.")
    if not info.at_cutoff or call.cutoff is not None or "probabilities" in info.needs:
        return False
    return p.dtype.kind != "f" or not classes.has_fraction(p)


def _of_event_scores(call: Call, observed: Coded, p: Array, weights: Weights | None) -> _Scores:
    """Read a vector of the event's probabilities, or of any scores that rise with its risk."""
    labels = observed.labels if call.pos_label is None else observed.occurring
    if call.labels is not None:
        labels = _listed(call.labels, observed)
    if len(labels) > 2:
        raise InputError(
            f"y has {len(labels):,} classes, so p needs a column of probabilities for each class."
        )
    events = _possible_events(call.pos_label, labels)
    if len(events) > 1:
        raise InputError(ambiguous_event_text(labels))
    score = numbers(p, "p")
    lowest = score.min()
    if math.isnan(lowest):
        raise InputError(missing_text("p"))
    is_probability = lowest >= 0 and score.max() <= 1
    cutoff_is_probability = not isinstance(call.cutoff, int | float) or 0 <= call.cutoff <= 1
    link = PROBABILITY if is_probability and cutoff_is_probability else POINTS
    return _Scores(classes.is_label(observed, events[0]), score, link, (0, 1), weights)


def _of_columns(call: Call, observed: Coded, p: Array, weights: Weights | None) -> list[_Scores]:
    """Read a column of probabilities for each class. Of tied classes the first is predicted."""
    n_columns = p.shape[1]
    if call.labels is None:
        column_classes = classes.classes_of_columns(observed, n_columns, column_names(call.p))
    else:
        column_classes = _listed(call.labels, observed)
        if len(column_classes) != n_columns:
            raise InputError(f"p has {n_columns:,} columns, but labels= has {len(column_classes)}.")
    score = numbers(p, "p")
    if check_scores(score, PROBABILITY, "The columns of p"):
        raise InputError(missing_text("p"))
    score, _ = normalised(score, PROBABILITY, "The columns of p")
    y = classes.class_numbers(observed, column_classes, "y")
    if n_columns > 2:
        _refuse_beside_many_classes(call)
        in_order = Decision(tie_order=tuple(range(n_columns)))
        return [_Scores(y, score, PROBABILITY, column_classes, weights, in_order)]
    alternatives = []
    for event in _possible_events(call.pos_label, column_classes):
        column = find_label(event, column_classes)
        is_event = (y == column).view(np.uint8)
        decision = _TIES_ARE_NON_EVENTS if column == 1 and call.cutoff is None else None
        p_event = score[:, column]
        alternatives.append(_Scores(is_event, p_event, PROBABILITY, (0, 1), weights, decision))
    return alternatives


def _of_labels(
    call: Call, observed: Coded, p: Array, weights: Weights | None, takes_any_classes: bool
) -> list[_Scores]:
    """Read predicted classes. They become probabilities of 0 and 1, for each pair that occurs."""
    predicted = classes.coded(p, "p")
    n_predicted = len(predicted.labels)
    n_pairs = len(observed.labels) * n_predicted
    code_type = np.uint8 if n_pairs <= 4 else np.intp
    pair_codes = np.multiply(observed.codes, n_predicted, dtype=code_type, casting="unsafe")
    np.add(pair_codes, predicted.codes, out=pair_codes, casting="unsafe")
    totals = class_totals(pair_codes, None if weights is None else weights.values, n_pairs)
    (pairs,) = totals.nonzero()
    observed_codes, predicted_codes = np.divmod(pairs, n_predicted)
    observed = _occurring(observed_codes, observed.labels)
    predicted = _occurring(predicted_codes, predicted.labels)
    pair_weights = (weights or _COUNTS)._replace(values=totals[pairs], has_zeros=False)

    labels = _labels_of_both(observed, predicted)
    if call.labels is not None:
        labels = _listed(call.labels, observed)
        classes.class_numbers(predicted, labels, "p")  # This refuses any other label.
    if len(labels) <= 2:
        return [
            _Scores(
                classes.is_label(observed, event),
                classes.is_label(predicted, event).astype(float),
                PROBABILITY,
                (0, 1),
                pair_weights,
            )
            for event in _possible_events(call.pos_label, labels)
        ]
    if len(observed.labels) <= 2 and call.labels is None and not takes_any_classes:
        raise InputError(
            f"y has only {listing(observed.labels)}, but p has {listing(predicted.labels)}. If p "
            "holds scores, give cutoff=. If it holds classes, say how to combine them, as in "
            'average="macro".'
        )
    _refuse_beside_many_classes(call)
    y = classes.class_numbers(observed, labels, "y")
    predicted_class = classes.class_numbers(predicted, labels, "p")
    one_hot = np.zeros((len(pairs), len(labels)), np.float16)
    one_hot[np.arange(len(pairs)), predicted_class] = 1
    return [_Scores(y, one_hot, PROBABILITY, labels, pair_weights)]


def _occurring(codes: Array, labels: Sequence[Hashable]) -> Coded:
    """Return some codes with only the labels that they stand for."""
    distinct = sorted(set(codes.tolist()))
    if len(distinct) == len(labels):
        return Coded(codes, list(labels))
    return Coded(np.searchsorted(distinct, codes), [labels[code] for code in distinct])


def _labels_of_both(observed: Coded, predicted: Coded) -> Sequence[Hashable]:
    labels = {*observed.labels, *predicted.labels}
    if len({isinstance(label, str) for label in labels}) > 1:
        raise InputError(
            f"The labels of y ({listing(observed.labels)}) and of p ({listing(predicted.labels)}) "
            "must be all numbers or all text. If p holds probabilities or scores, give cutoff=."
        )
    return sorted(labels, key=lambda label: label if isinstance(label, str) else float(str(label)))


def _listed(labels: Iterable[Hashable], observed: Coded) -> list[Hashable]:
    """Return the classes that the call named. They must be distinct, and include those of y."""
    listed = [plain(label) for label in labels]
    if len(set(listed)) < len(listed):
        raise InputError(f"labels= names a class twice: {listing(listed)}.")
    classes.class_numbers(observed, listed, "y")
    return listed


def _possible_events(pos_label: Hashable | None, labels: Sequence[Hashable]) -> Sequence[Hashable]:
    """Return the event, or both classes if neither the call nor their names say which it is."""
    if pos_label is None:
        event = classes.plain_event(labels)
        if event is None and len(labels) < 2:
            raise InputError(ambiguous_event_text(labels))
        return labels if event is None else [event]
    if len(labels) == 2 and find_label(pos_label, labels) is None:
        raise InputError(f"pos_label is {pos_label!r}, but the classes are {listing(labels)}.")
    return [pos_label]


def ambiguous_event_text(labels: Sequence[Hashable]) -> str:
    return (
        f"The value depends on which class is the event, and y has {listing(labels)}. Say which, "
        f"as in pos_label={labels[-1]!r}. In a search, give that to make_scorer."
    )


def _refuse_beside_many_classes(call: Call) -> None:
    for name in ("pos_label", "cutoff"):
        if getattr(call, name) is not None:
            raise InputError(
                f"{name}= is for two classes. To set one class against the rest, pass y == label "
                "and that class's predictions."
            )


def _bundle(scores: _Scores, cutoff: float | None, info: IndexInfo) -> Bundle:
    y, score, link, labels, weights, decision = scores
    if cutoff is None:
        cutoff = math.nan if link.points else DEFAULT_CUTOFF
    else:
        check_cutoff(cutoff, points=link.points)
    if info.clipped and not link.points:
        score = away_from_ends(score)
    counts = None if weights is None else weights.values * weights.scale
    observations = Observations(y, score, counts, link)
    if weights is not None and weights.has_zeros:
        observations = observations.take(weights.values > 0)
    are_sampling = weights is not None and weights.are_sampling
    settings = Settings(
        cutoff,
        sampling_weighted=are_sampling,
        design_based=are_sampling,
        ordered=len(labels) > 2 and "ordered" in info.needs,
        values_only=True,
        classes=tuple(labels),
        decision=decision,
    )
    return Bundle._over(observations, _NEW_DATA, settings)
