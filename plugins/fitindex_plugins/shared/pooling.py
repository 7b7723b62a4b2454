"""An index, or a difference between models, pooled over centres."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

import fitindex as fi
from fitindex.numerics import from_line, margin, scale_of, to_line
from fitindex_plugins.shared import centre_counts
from fitindex_plugins.shared.mixed_model import combine_counts
from fitindex_plugins.shared.pooling_methods import (
    BINOMIAL,
    INVERSE_VARIANCE,
    SCALED_BINOMIAL,
    SCALED_POISSON,
    PoolingMethod,
)
from fitindex_plugins.shared.random_effects import MetaAnalysis, combine
from fitindex_plugins.shared.subgroups import (
    INFLATED,
    ByGroup,
    Reasons,
    needs_groups,
    new_groups,
    sizes_of,
)
from fitindex_plugins.shared.wording import abridged

_FEW_EVENTS = 25
"""The threshold of the caveat `SMALL`. No number depends on it."""
_MOST_NAMED = 4
_LIMITS = ("lower", "upper", "prediction_lower", "prediction_upper")
_SHARED = fi.Note(
    "shared_clusters", "The subgroups share clusters, so they cannot be pooled as independent."
)
_AT_EDGE = fi.Note("at_edge", "The value is at the end of its range, or does not vary.")
_EQUAL = fi.Note("no_variance", "No interval: every centre has the same value.")
NARROW = fi.Note(
    "narrow_interval",
    "The centres agree more closely than their standard errors imply, so the intervals may be too "
    "narrow.",
    "Set the option modified to allow for that.",
)
SMALL = fi.Note(
    "small_centres",
    f"Most centres have fewer than {_FEW_EVENTS} subjects with the rarest outcome. "
    "Inverse-variance weights then depend on the estimates, which biases the pooled mean and its "
    "interval, and can hide heterogeneity.",
    "Compare the pooled mean with the value on all the rows.",
)
UNKNOWN_CENTRE = fi.Note("missing_values", "Rows whose subgroup is missing are not pooled.")
_VALIDATED = fi.Note(
    "validated_proportion",
    "A proportion is pooled from counts, and validated estimates in subgroups have none.",
    "Hold out the centres in turn, with cluster= and as many folds as centres.",
)
_NO_VALUES = fi.Note("few_centres", "No centre has a value.")
_NO_COUNTS = fi.Note("no_counts", "The index gives its counts in only some centres.")
_ALL_AT_EDGES = fi.Note(
    "at_edge", "Every centre is at 0% or 100%, so the spread between them has no finite estimate."
)
_BORROWED = fi.Note(
    "borrowed_design_effect",
    "Centres that have no standard error are assumed to have the design effect of the others.",
)


class Pooled(NamedTuple):
    """A meta-analysis, with the centres that it rests on and those that it leaves out."""

    numbers: MetaAnalysis
    n_centres: int
    left_out: list[Hashable]
    note: str
    method: PoolingMethod | None = None
    """How the centres were pooled, or None if they were not."""
    scale: str = ""
    """The scale of tau, if that is not the one that the index declares."""


def candidate_centres(view: fi.View) -> list[Hashable]:
    """Return the subgroups, other than training rows and the rows whose centre is unknown."""
    return [group for group in new_groups(view) if group not in view.missing_groups]


def centres_of(view: fi.View) -> list[Hashable]:
    """Return the subgroups that can be pooled, or raise Undefined if there are under two."""
    centres = candidate_centres(view)
    if len(centres) < 2:
        raise fi.Undefined(needs_groups(view))
    if view.share_clusters:
        raise fi.Undefined(_SHARED)
    return centres


def are_small(view: fi.View, centres: Sequence[Hashable]) -> bool:
    """Whether the median centre has few subjects with its rarest outcome."""
    sizes = sizes_of(view)
    rarest = [size.rarest for centre in centres for size in sizes[centre].values()]
    return bool(np.median(rarest) < _FEW_EVENTS)


def pool(
    view: fi.View,
    info: fi.IndexInfo,
    model: str,
    results: ByGroup,
    reasons: Reasons,
    *,
    difference: bool = False,
    modified: bool = False,
) -> Pooled:
    """Pool one model's results over the centres, by a random-effects meta-analysis.

    A value whose index declares its counts is pooled from those. Any other value, and a
    `difference` between models, is weighted by inverse variance, for which `modified` is as in
    `combine`. `reasons` explains the results that are absent.
    """
    centres = centres_of(view)
    if info.noise_inflated:
        return Pooled(MetaAnalysis(), 0, centres, INFLATED)
    present = {centre: results[centre][model] for centre in centres if model in results[centre]}
    absent = {c: reasons.get((c, model), "") for c in centres if c not in present}
    if not present:
        note = fi.Note.of(_NO_VALUES, _commonest(list(absent.values())))
        return Pooled(MetaAnalysis(), 0, centres, note)
    try:
        if not difference and any(map(centre_counts.declared_counts, present.values())):
            return _by_counts(view, info, model, present, absent)
        if not difference and view.is_proportion(info.key):
            raise fi.Undefined(_VALIDATED if view.method else _NO_COUNTS)
        return _by_inverse_variance(
            info, present, absent, view.level, difference=difference, modified=modified
        )
    except fi.Undefined as reason:
        return Pooled(MetaAnalysis(), 0, centres, reason.note)


def _by_counts(
    view: fi.View,
    info: fi.IndexInfo,
    model: str,
    present: Mapping[Hashable, fi.Result],
    absent: Mapping[Hashable, str],
) -> Pooled:
    """Pool by the binomial-normal or Poisson-normal model, in which a centre at an edge counts."""
    results = list(present.values())
    is_proportion = all(result.proportion for result in results)
    if not is_proportion and not all(result.observed_expected for result in results):
        raise fi.Undefined(_NO_COUNTS)
    # Whatever denies the centres their intervals, such as a cutoff that was chosen on these rows,
    # would spoil the pooled interval too.
    without_interval = [result for result in results if math.isnan(result.lower)]
    all_at_edges = centre_counts.count_model(results).at_edge().all()  # They get no interval.
    if len(results) - len(without_interval) < 2 and not all_at_edges:
        raise _few_centres([*absent.values(), *(result.note for result in without_interval)])

    if not is_proportion:
        # Even on plain rows, events among a fixed number of subjects vary less than a Poisson
        # count. The unscaled model would take real differences between centres for chance.
        method = SCALED_POISSON
    elif centre_counts.are_binomial(view, info, model, list(present)):
        method = BINOMIAL
    else:
        method = SCALED_BINOMIAL
    numbers, caveat = _from_counts(results, view.level, scaled=method is not BINOMIAL)
    note = fi.Note.of(_left_out_note(absent, "Centres with no value are omitted: {names}."), caveat)
    scale = "logit" if is_proportion else "log"
    return Pooled(numbers, len(results), list(absent), note, method, scale)


def _from_counts(
    results: Sequence[fi.Result], level: float, *, scaled: bool
) -> tuple[MetaAnalysis, str]:
    """Return the pooled numbers on the index's own scale, and any caveat."""
    counts = centre_counts.count_model(results)
    at_edge = counts.at_edge()
    if at_edge.all():
        edges = np.round(counts.numerators / counts.denominators)
        if np.ptp(edges):
            raise fi.Undefined(_ALL_AT_EDGES)
        return MetaAnalysis(value=float(edges[0])), _EQUAL
    caveat = ""
    if scaled:
        design_effect = centre_counts.common_design_effect(results)
        if math.isnan(design_effect):
            raise _few_centres([result.note for result in results])
        counts = centre_counts.count_model(results, design_effect)
        has_std_error = np.array([centre_counts.has_std_error(result) for result in results])
        if not (has_std_error | at_edge).all():
            caveat = _BORROWED
    numbers = _back_transformed(combine_counts(counts, level), counts.from_eta)
    return numbers._replace(p_value=math.nan), caveat


def _by_inverse_variance(
    info: fi.IndexInfo,
    present: Mapping[Hashable, fi.Result],
    absent: Mapping[Hashable, str],
    level: float,
    *,
    difference: bool,
    modified: bool,
) -> Pooled:
    """Pool a value on the scale that its index declares, or a `difference` as it is."""
    bounds = scale_of(None if difference else info)
    lowest, highest = bounds
    transformed = []
    left_out = dict(absent)
    for centre, result in present.items():
        if result.std_error == 0 or not lowest < result.value < highest:
            left_out[centre] = _AT_EDGE
        elif not centre_counts.has_std_error(result):
            left_out[centre] = result.note
        else:
            value, derivative = to_line(result.value, bounds)
            transformed.append((value, derivative * result.std_error))
    if len(transformed) < 2:
        raise _few_centres(list(left_out.values()))

    values, std_errors = np.transpose(transformed)
    numbers = combine(values, std_errors, level, modified=modified)
    text = "Centres with no standard error are omitted, which can bias the mean: {names}."
    notes = [_left_out_note(left_out, text)]
    if math.isnan(numbers.lower):
        notes.append(_EQUAL)
    fixed_effect_half_width = margin(np.sum(std_errors**-2.0) ** -0.5, level)
    if numbers.upper - numbers.value < fixed_effect_half_width:
        notes.append(NARROW)

    low, high = info.range
    possible_range = (low - high, high - low) if difference else (low, high)
    numbers = _back_transformed(
        numbers, lambda number: float(np.clip(from_line(number, bounds), *possible_range))
    )
    if not difference:  # Only a difference is tested against 0.
        numbers = numbers._replace(p_value=math.nan)
    return Pooled(numbers, len(transformed), list(left_out), fi.Note.of(*notes), INVERSE_VARIANCE)


def _back_transformed(numbers: MetaAnalysis, undo: Callable[[float], float]) -> MetaAnalysis:
    """Take the mean and its limits from the scale of pooling to that of the index."""
    return numbers._replace(**{name: undo(getattr(numbers, name)) for name in ("value", *_LIMITS)})


def _commonest(reasons: Sequence[str]) -> str:
    return next((reason for reason, _ in Counter(reasons).most_common() if reason), "")


def _few_centres(reasons: Sequence[str]) -> fi.Undefined:
    """Return the refusal to pool, given why each centre that lacks a standard error does."""
    reason = _commonest(reasons)
    advice = "" if reason else "Name the index in indices=, or use result.bootstrap()."
    note = fi.Note("few_centres", "Fewer than two centres have a standard error.", advice)
    return fi.Undefined(fi.Note.of(note, reason))


def _left_out_note(reasons: Mapping[Hashable, str], text: str) -> str:
    """Name any centres that were left out in a `text`, and add the commonest reason."""
    if not reasons:
        return ""
    names = abridged([str(centre) for centre in reasons], _MOST_NAMED)
    note = fi.Note("centres_left_out", text, names=names)
    return fi.Note.of(note, _commonest(list(reasons.values())))
