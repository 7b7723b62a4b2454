"""What lets `drift` and `gains` compare periods: fixed bands, and a base period."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

import fitindex as fi
from fitindex.numerics import Array, check_bins
from fitindex_plugins.shared.curves import between
from fitindex_plugins.shared.subgroups import needs_groups

Bands = Sequence[float] | Mapping[str, Sequence[float]] | None
"""The option `bands`: cut points for every model, or for each model by name."""

_MOST_PERIODS_LISTED = 12

NO_BASE = fi.Note("no_rows", "The base period has no usable rows for this comparison.")
_NOT_PROBABILITIES = fi.Note(
    "needs_cutoff",
    "The model predicts probabilities, but these cut points are not between 0 and 1.",
    "Give bands for each model by name.",
)


def fixed_bands(view: fi.View, bands: Bands, **other_options: bool) -> dict[str, Array]:
    """Return the ascending cut points of each model that has any.

    `other_options` says whether each option that chooses bands was given. Such an option is refused
    if `bands` leaves it no model to apply to.
    """
    if bands is None:
        return {}
    by_model = dict(bands) if isinstance(bands, Mapping) else dict.fromkeys(view.models, bands)
    for name in by_model:
        if str(name) not in view.models:
            model_names = ", ".join(map(repr, view.models))
            raise fi.InputError(f"bands names {name!r}, but the models are {model_names}.")
    for option, is_given in other_options.items():
        if is_given and len(by_model) == len(view.models):
            raise fi.InputError(f"bands fixes every model's bands, so leave out {option}.")
    return {str(name): _checked_cut_points(points) for name, points in by_model.items()}


def _checked_cut_points(requested: object) -> Array:
    """Return the distinct cut points in ascending order, or refuse what is no list of numbers."""
    try:
        points = np.array(requested)
    except ValueError:  # NumPy refuses a ragged list.
        points = np.array([])
    is_list_of_numbers = points.ndim == 1 and points.size and points.dtype.kind in "fiu"
    if not is_list_of_numbers or not np.isfinite(points).all():
        raise fi.InputError(
            f"bands must be a list of cut points, such as [0.01, 0.05, 0.2], not {requested!r}."
        )
    check_bins("The number of bands", len(points) + 1, 2)
    return np.unique(points.astype(float))


def cuts_at(bundle: fi.Bundle, points: Array) -> Array:
    """Turn the caller's ascending cut points into the `cuts` that `bundle.ranked` takes.

    A cut point is a probability, or points as they were given, and starts the band above it. A cut
    is the highest stored score below the edge of a band, or minus infinity if there is none.
    """
    link = bundle.link
    if not link.points and not 0 <= points[0] <= points[-1] <= 1:
        raise fi.Undefined(_NOT_PROBABILITIES)
    higher_is_safer = link.as_given(1) < 0
    # Such points are stored negated, so a score on a cut point must fall just below its edge.
    edges = np.nextafter(-points[::-1], np.inf) if higher_is_safer else bundle.as_stored(points)
    non_events, events = between(bundle, edges)
    subjects_below = (non_events + events).cumsum()[:-1]
    highest_below = bundle.locate(subjects_below - 1e-12 * bundle.n).score
    return np.where(subjects_below > 0, highest_below, -np.inf)


def base_groups(view: fi.View, base: object) -> dict[Hashable, Hashable]:
    """Map each subgroup to the one in the base period that is otherwise alike, or to None.

    Of the values that make up a subgroup, the period is the first in which subgroups differ. By
    default the base is the first subgroup's period.
    """
    if len(view.groups) < 2:
        raise fi.Undefined(needs_groups(view))
    values_by_group = {group: view.values_of(group) for group in view.groups}
    first_values = values_by_group[view.groups[0]]
    period_position = next(
        position
        for position, first_value in enumerate(first_values)
        if any(values[position] != first_value for values in values_by_group.values())
    )
    period_of = {group: values[period_position] for group, values in values_by_group.items()}
    rest_of = {group: values[period_position + 1 :] for group, values in values_by_group.items()}

    period_by_text = {str(period): period for period in period_of.values()}
    if base is not None and str(base) not in period_by_text:
        names = ", ".join(map(repr, list(period_by_text)[:_MOST_PERIODS_LISTED]))
        if len(period_by_text) > _MOST_PERIODS_LISTED:
            names += ", ..."
        raise fi.InputError(f"base must be one of {names}, not {base!r}.")
    base_period = first_values[period_position] if base is None else period_by_text[str(base)]
    base_by_rest = {rest_of[group]: group for group in rest_of if period_of[group] == base_period}
    return {group: base_by_rest.get(rest) for group, rest in rest_of.items()}


def not_counted(uncounted: Iterable[float]) -> str:
    """Return a note if any of these counts, of subjects with a score but no band, is not 0."""
    if not any(uncounted):
        return ""
    return fi.Note(
        "shared_rows",
        "Some subjects that the model could score are in no band, because another model has no "
        "prediction for them or they were never held out.",
        "Evaluate the model alone to count them.",
    )
