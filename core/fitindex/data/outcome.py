"""The outcome's values, which of them is the event, and how a model's classes match them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitindex import limits
from fitindex.arrays import Array
from fitindex.data.coding import TRUTH, Coding, by_spelling, find_label, is_binary, spelling
from fitindex.data.column import Levels, sort_key
from fitindex.errors import InputError, listing
from fitindex.notes import Note
from fitindex.phrases import labelled, phrase, series

_MOST_LISTED = 12
_UNITS_OF_TIME = ("hours", "days", "weeks", "months", "years")
_OPPOSITE = {"0": "1", "false": "true", "no": "yes", "1": "0", "true": "false", "yes": "no"}


@dataclass(frozen=True)
class Outcome:
    """The classes of the outcome, as they were settled for all the models.

    `classes` are in the order of their numbers. Of two, the second is the event.
    The non-event is None when only events were observed and nothing names the other class.
    `aliases` pairs the spelling of a class's code or value label with the class.
    """

    name: str
    classes: tuple[Hashable, ...]
    ordered: bool = False
    grouped: bool = False
    """Whether each row counts events out of trials."""
    event_label: str = ""
    """The value label of the event's code, if it has one."""
    aliases: tuple[tuple[str, Hashable], ...] = ()
    by_time: tuple[str, str, str] | None = None
    """For the event by a horizon: its status, the column of times, and the horizon."""

    def positions(self, labels: Iterable[object]) -> list[int | None]:
        """The class number of each label, or None for a label that is no class."""
        words = [spelling(label) for label in labels]
        class_words = [spelling(label) for label in self.classes]
        if len(class_words) == 2 and all(word in TRUTH for word in [*class_words, *words]):
            event_truth = TRUTH[class_words[1]]  # So "yes" matches 1, and "no" matches 0.
            return [int(TRUTH[word] == event_truth) for word in words]
        class_numbers: dict[str, int] = {}
        for number, word in enumerate(class_words):
            class_numbers.setdefault(word, number)
        # If the non-event has no name, or with follow-up, every other label is a non-event.
        others_are_non_events = self.classes[0] is None or self.by_time is not None
        default = 0 if others_are_non_events else None
        return [class_numbers.get(word, default) for word in words]

    def is_indicator(self, classes: Sequence[Hashable]) -> bool:
        """Whether a model's classes are 0 and 1 for the event by the horizon, and are no statuses.

        Such a model was fitted to an indicator that was derived from the status and the time.
        """
        if self.by_time is None or is_binary(self.classes) or not is_binary(classes):
            return False
        return spelling(self.classes[1]) not in by_spelling(classes)

    def code(self, levels: Levels) -> Array:
        """Each row's class number. Missing rows get 0."""
        numbers = [number or 0 for number in self.positions(levels.labels)]
        if numbers == [0, 1] and levels.codes.dtype == np.int8 and levels.codes.min(initial=0) == 0:
            return levels.codes.view(np.uint8)  # The codes are the class numbers, and need no copy.
        return np.array([*numbers, 0], np.min_scalar_type(len(self.classes)))[levels.codes]

    def columns(self, classes: Sequence[Hashable] | None, width: int, model: str) -> list[int]:
        """For each class of the outcome, its position among a model's `width` columns.

        `classes` labels those columns. Unlabelled columns are taken to be in sorted order.
        """
        if classes is None:
            if width != len(self.classes) or None in self.classes:
                named_classes = [label for label in self.classes if label is not None]
                raise InputError(
                    f'Model "{model}" has {width} columns of probabilities, and the outcome has '
                    f"the values {listing(named_classes)}. "
                    "Label the columns: fi.Predictions(values, classes=[...])."
                )
            classes = sorted(self.classes, key=sort_key)
        elif self.is_indicator(classes):
            classes = [self.classes[TRUTH[spelling(label)]] for label in classes]
        elif not _may_be_encoder_numbers(classes):
            classes = _as_outcome_labels(classes, self.classes, dict(self.aliases))
        class_of_column = self.positions(classes)
        has_each_class_once = Counter(class_of_column) == Counter(range(len(self.classes)))
        if len(class_of_column) != width or not has_each_class_once:
            raise InputError(
                f'Model "{model}" has {width} columns for the classes {listing(classes)}, but the '
                f"outcome's values are {listing(self.classes)}. Classes are matched by label, "
                "so recode the outcome, or use fi.Predictions(values, classes=[...])."
            )
        return sorted(range(width), key=lambda column: class_of_column[column] or 0)

    def in_words(self) -> Note:
        """The event or the classes inside a sentence, such as "relapse = 1 within 365 days"."""
        column = labelled(self.name)
        if self.by_time is not None:
            status, time, horizon = self.by_time
            if time.casefold() not in _UNITS_OF_TIME:
                return phrase("{} = {} by {} = {}", column, status, labelled(time), horizon)
            unit = time.casefold().removesuffix("s") if horizon == "1" else time.casefold()
            return phrase("{} = {} within {} {}", column, status, horizon, unit)
        if self.grouped:
            return column
        names = [str(label) for label in self.classes]
        if len(names) == 2:
            label = f" ({self.event_label})" if self.event_label else ""
            return phrase("{} = {}", column, names[1] + label)
        separator = " < " if self.ordered else ", "
        if len(names) > _MOST_LISTED:
            return phrase("{} = {}", column, separator.join([*names[:3], "...", names[-1]]))
        listed = separator.join(names) if self.ordered else series(names, "or")
        return phrase("{} = {}", column, listed)

    def describe(self) -> str:
        """Name the event, or list the classes, for an equation and for a saved result."""
        if self.by_time is not None:
            status, time, horizon = self.by_time
            text = f"Event: {{column}} = {{status}} by {{time}} = {horizon}"
            return Note("event", text, column=self.name, status=Note.of(status), time=time)
        if self.grouped:
            return f"Events: {self.name}"
        if len(self.classes) == 2:
            label = f" ({self.event_label})" if self.event_label else ""
            return Note("event", f"Event: {{column}} = {self.classes[1]}{label}", column=self.name)
        separator = " < " if self.ordered else ", "
        names = [str(label) for label in self.classes]
        if len(names) <= _MOST_LISTED:
            return f"Outcome: {self.name} ({separator.join(names)})"
        abridged = separator.join([*names[:3], "...", names[-1]])
        return f"Outcome: {self.name} ({len(names):,} classes: {abridged})"


@dataclass(frozen=True)
class Claim:
    """What one model says about the outcome's classes."""

    classes: Sequence[Hashable] | None = None
    """The model's labels for the classes, if it has any."""
    many: bool = False
    """Whether the model can have more than two classes."""
    order: bool = False
    """Whether `classes` fixes the order of the classes."""
    ordinal: bool = False
    width: int = 0
    """The number of the model's columns, if it gives a matrix."""


def grouped_outcome(events: str, trials: object, event: object) -> Outcome:
    """The outcome of rows that count `events` out of `trials`."""
    if event is not None:
        raise InputError("With trials=, the outcome counts the events, so leave out event=.")
    trials_name = trials if isinstance(trials, str) else "trials"
    return Outcome(f"{events} out of {trials_name}", (0, 1), grouped=True)


def resolve(coding: Coding, claims: Sequence[Claim], event: Hashable | None) -> Outcome:
    """Settle the classes once, for every model and table. Each is named by its code or label."""
    claims = [_in_outcome_labels(claim, coding) for claim in claims]
    outcome = _from_claims(coding, claims, coding.event(event))
    return with_value_labels(outcome, coding)


def _in_outcome_labels(claim: Claim, coding: Coding) -> Claim:
    """The claim with its classes named as the outcome's column names them."""
    if claim.classes is None:
        return claim
    if not claim.order and _may_be_encoder_numbers(claim.classes):
        return claim
    classes = _as_outcome_labels(claim.classes, coding.column.labels, coding.aliases)
    return replace(claim, classes=classes)


def with_value_labels(outcome: Outcome, coding: Coding) -> Outcome:
    """The outcome with the other names that its column has for its classes."""
    aliases = tuple(
        (alias, label) for alias, label in coding.aliases.items() if label in outcome.classes
    )
    event_label = coding.value_labels.get(outcome.classes[-1], "")
    return replace(outcome, event_label=event_label, aliases=aliases)


def _from_claims(coding: Coding, claims: Sequence[Claim], event: Hashable | None) -> Outcome:
    """The outcome that fits both the column's values and the models' claims."""
    name = coding.name
    classes = _all_classes(coding.values, claims)
    if len(classes) <= 2:
        if event is None:
            event = _highest_ordinal_class(claims)
        return Outcome(name, _non_event_and_event(name, classes, coding.column, event))
    if len(classes) > limits.CLASSES or not all(claim.many for claim in claims):
        if len(classes) > limits.CLASSES:
            advice = f"The limit is {limits.CLASSES:,} classes."
        else:
            advice = (
                'Recode it to two classes, or use family="multinomial" or family="ordinal", or '
                "give a column of probabilities for each class."
            )
        raise InputError(
            f"The outcome {name!r} has {len(classes):,} values: {listing(classes)}. {advice} "
            "If the outcome counts events, give trials=."
        )
    if event is not None:
        raise InputError(f"event= applies to two classes, but {name!r} has {listing(classes)}.")
    return _multiclass_outcome(name, classes, coding.column, claims)


def _all_classes(observed: Mapping[str, Hashable], claims: Sequence[Claim]) -> list[Hashable]:
    """The observed values, or the longest list of a model's classes that has them all and more.

    `observed` has the values by their spelling.
    """
    claimed = [by_spelling(claim.classes) for claim in claims if claim.classes is not None]
    if len(observed) > 2 and "0" in observed:  # Unlabelled columns then follow the class numbers.
        claimed += [by_spelling(range(claim.width)) for claim in claims if claim.classes is None]
    supersets = [classes for classes in claimed if classes.keys() > observed.keys()]
    fullest = max(supersets, key=len, default=observed)
    return list(fullest.values())


def _highest_ordinal_class(claims: Sequence[Claim]) -> Hashable | None:
    """The last class of the first ordinal model that lists its classes, if there is one."""
    for claim in claims:
        if claim.ordinal and claim.classes is not None:
            return claim.classes[-1]
    return None


def _as_outcome_labels(
    classes: Sequence[Hashable], outcome_labels: Sequence[Hashable], aliases: Mapping[str, Hashable]
) -> Sequence[Hashable]:
    """Turn codes into the value labels that the outcome holds, or labels into its codes.

    The classes stay as they are if the outcome has them all, or if any has no alias.
    """
    words = [spelling(label) for label in classes]
    if set(words) <= by_spelling(outcome_labels).keys() or not set(words) <= aliases.keys():
        return classes
    return [aliases[word] for word in words]


def _may_be_encoder_numbers(classes: Sequence[Hashable]) -> bool:
    """Whether a model's classes are 0, 1, 2 and so on, which must not be taken for codes."""
    return {spelling(label) for label in classes} == set(map(str, range(len(classes))))


def _non_event_and_event(
    name: str, classes: list[Hashable], column: Levels, event: Hashable | None
) -> tuple[Hashable, Hashable]:
    """Order one or two classes. The non-event is None if nothing names it."""
    if len(classes) == 1:
        classes = _with_unobserved_class(classes[0], column)
    if event is None and not is_binary(classes):
        raise InputError(
            f"The outcome {name!r} has the values {listing(classes)}. Say which is the event, "
            f"as in event={classes[-1]!r}."
        )
    event_position = find_label(1 if event is None else event, classes)
    if event_position is None:
        raise InputError(
            f"event={event!r} is not among the values of {name!r}: {listing(classes)}."
        )
    non_event = classes[1 - event_position] if len(classes) == 2 else None
    return non_event, classes[event_position]


def _with_unobserved_class(only: Any, column: Levels) -> list[Hashable]:
    """The only class that was observed, with the other one if its name can be known."""
    opposite = _OPPOSITE.get(str(only).strip().casefold())
    if opposite is None:
        return list(column.labels) if len(column.labels) == 2 else [only]
    if isinstance(only, str):
        return [only, opposite]
    return [only, type(only)(not only)]  # The opposite of True is False, and that of 1 is 0.


def _multiclass_outcome(
    name: str, classes: list[Hashable], column: Levels, claims: Sequence[Claim]
) -> Outcome:
    """An outcome of more than two classes.

    Their order is the one that the models fix, or else that of a categorical column, or else
    sorted. An ordinal model takes only an order that was stated, or that of numbers.
    """
    class_by_word = by_spelling(classes)
    is_ordinal = any(claim.ordinal for claim in claims)
    claimed_order = _claimed_order(name, classes, claims, is_ordinal)
    order = claimed_order
    order_is_stated = claimed_order is not None
    if order is None and column.declared:
        category_words = by_spelling(column.labels).keys()
        if class_by_word.keys() <= category_words:
            order = [word for word in category_words if word in class_by_word]
            order_is_stated = column.ordered
    if is_ordinal and not order_is_stated:
        if not all(isinstance(label, int | float) for label in classes):
            raise InputError(
                f"An ordinal model needs the order of {listing(classes)}, which is never guessed. "
                "Give it as fi.Formula(..., classes=[lowest, ..., highest])."
            )
        order = None
    if order is None:
        in_order = sorted(classes, key=sort_key)
    else:
        in_order = [class_by_word[word] for word in order]
    is_ordered = is_ordinal or (column.ordered and claimed_order is None)
    return Outcome(name, tuple(in_order), is_ordered)


def _claimed_order(
    name: str, classes: list[Hashable], claims: Sequence[Claim], is_ordinal: bool
) -> list[str] | None:
    """The classes' spellings in the order that the models fix, or None if no model fixes one.

    If any model is ordinal, only the ordinal models have a say.
    """
    orders = [
        list(by_spelling(claim.classes))
        for claim in claims
        if claim.order and claim.classes is not None and claim.ordinal == is_ordinal
    ]
    for order in orders:
        if set(order) != by_spelling(classes).keys():
            raise InputError(f"classes has {listing(order)}, but {name!r} has {listing(classes)}.")
        if order != orders[0]:
            raise InputError(f"The models order the classes differently: {orders[0]} and {order}.")
    return orders[0] if orders else None
