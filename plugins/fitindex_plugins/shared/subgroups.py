"""What the tables and plots of subgroups share."""

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import NamedTuple

import fitindex as fi
from fitindex_plugins.shared.classes import shortened

INFLATED = fi.Note(
    "noise_inflated",
    "The index is biased upwards, most of all in small subgroups, so subgroups cannot be compared.",
)
APPARENT = fi.Note("apparent", "Estimates from training data are likely to be optimistic.")

DEFAULT_ESTIMATES = ("auc", "oe_ratio", "calibration_slope")

ByGroup = Mapping[Hashable, Mapping[str, fi.Result]]
"""Results by subgroup, and then by model."""
Reasons = Mapping[tuple[Hashable, str], str]
"""Why a result is absent, by subgroup and model."""


class Size(NamedTuple):
    """Subjects without their sampling weights. `events` is NaN with more than two classes."""

    subjects: float = math.nan
    events: float = math.nan
    rarest: float = math.nan
    """The subjects in the smallest class."""


def needs_groups(view: fi.View) -> fi.Note:
    """Return the note that there are too few subgroups, with advice if none were asked for."""
    finding = "At least two test samples or subgroups are needed."
    if view.by is not None:
        return fi.Note("needs_groups", finding)
    advice = "Give subgroups with by=."
    if not view.method:
        advice = "Give subgroups with by=, or several samples with test=."
    return fi.Note("needs_groups", finding, advice)


def new_groups(view: fi.View) -> list[Hashable]:
    """Return the subgroups, other than any training rows."""
    return [group for group in view.groups if group not in view.training_groups]


def sizes_of(view: fi.View) -> dict[Hashable, dict[str, Size]]:
    """Count the subjects by subgroup, and then by model. A model without rows there has 0."""

    def size(bundle: fi.Bundle) -> Size:
        by_class = [float(subjects) for subjects in bundle.class_subjects]
        events = math.nan if len(by_class) > 2 else by_class[1]
        return Size(round(bundle.n), events, min(by_class))

    # The optimism method keeps no predictions but those for the training rows.
    counted = view.apparent() if view.method == "optimism" else view
    empty = Size(0, 0 if view.n_classes == 2 else math.nan, 0)
    return {
        group: dict.fromkeys(view.models, empty) | counted.each(size, group=group)
        for group in view.groups
    }


def by_group(view: fi.View, key: str, *, jackknife: bool) -> tuple[ByGroup, Reasons]:
    """Return an index in each subgroup, and the reason wherever a model lacks it.

    With `jackknife`, an estimate that has no interval of its own gets the jackknife's.
    """
    results_in = view.estimates if jackknife else view.results
    results: dict[Hashable, dict[str, fi.Result]] = {}
    reasons: dict[tuple[Hashable, str], str] = {}
    for group in view.groups:
        results[group] = results_in(key, group=group)
        for model in view.models:
            if model not in results[group]:
                reasons[group, model] = view.reasons.get(model, "")
    return results, reasons


def with_centres(view: fi.View) -> fi.View:
    """Return the view if it has subgroups, or else a view of the centres held out in turn."""
    if view.by is None and view.method:
        return view.centres()
    with suppress(fi.Undefined):  # The subgroups may be those very centres.
        centres = view.centres()
        if centres.by == view.by:
            return centres
    if len(view.groups) < 2:
        raise fi.Undefined(needs_groups(view))
    return view


def in_sequence(view: fi.View) -> bool:
    """Whether the subgroups surely follow one another. Whole numbers may be only codes."""
    numbers = [group for group in view.groups if isinstance(group, Real)]
    may_be_codes = bool(numbers) and all(float(number).is_integer() for number in numbers)
    return view.ordered_groups and len(view.groups) > 1 and not may_be_codes


def estimates_named(view: fi.View, names: str | Sequence[str]) -> list[fi.IndexInfo]:
    """Return the indices that an option names, in a list or in text with commas between them."""
    if isinstance(names, str):
        # The commas of an index with options in brackets separate those options.
        names = [names] if "(" in names else [name.strip() for name in names.split(",")]
    is_list_of_text = isinstance(names, Sequence) and all(isinstance(name, str) for name in names)
    if not is_list_of_text or not names:
        raise fi.InputError('Name the indices by their keys, as in ["auc", "oe_ratio"].')
    infos = {info.key: info for info in map(view.info, names)}
    for info in infos.values():
        if info.kind != "estimate":
            raise fi.InputError(
                f"{info.key!r} is a {info.kind}, which grows with the size of a subgroup. Name an "
                "estimate, such as auc."
            )
    return list(infos.values())


def default_estimates(view: fi.View, keys: Sequence[str]) -> list[fi.IndexInfo]:
    """Return the estimates that the call named.

    Those of `keys` come first if the call kept the default indices, or named no estimate.
    """
    named = [
        info
        for info in view.indices
        if info.kind == "estimate" and {info.key, info.group, "all"} & set(view.named)
    ]
    if named and "default" not in view.named:
        return named
    defaults = [view.info(key) for key in keys if view.has(key)]
    without_repeats = {info.key: info for info in [*defaults, *named]}
    return list(without_repeats.values())


def counted_names(panel: fi.Panel, view: fi.View) -> tuple[list[str], str]:
    """Return each subgroup's name with any counts that all models share, and a caption."""
    names = shortened([panel.level_of(str(view.by), group) for group in view.groups], 32)
    sizes = [by_model[view.models[0]] for by_model in sizes_of(view).values()]
    if not view.same_rows:
        return names, ""
    if view.n_classes == 2:
        counts = [f"{size.events:,.0f} / {size.subjects:,.0f}" for size in sizes]
        caption = "Parentheses give each subgroup's events / subjects."
    else:
        counts = [f"{size.subjects:,.0f}" for size in sizes]
        caption = "Parentheses give each subgroup's number of subjects."
    return [f"{name}  ({count})" for name, count in zip(names, counts, strict=True)], caption
