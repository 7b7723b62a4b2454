"""The table `subgroups`: each subgroup's value, and its difference from a reference subgroup."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Real

import pandas as pd

import fitindex as fi
from fitindex.numerics import holm
from fitindex_plugins.shared.records import Record
from fitindex_plugins.shared.subgroups import (
    APPARENT,
    DEFAULT_ESTIMATES,
    INFLATED,
    Size,
    by_group,
    default_estimates,
    estimates_named,
    needs_groups,
    new_groups,
    sizes_of,
    with_centres,
)
from fitindex_plugins.shared.wording import abridged, named, note_column

_AT_CUTOFF = ("sensitivity", "specificity", "ppv")
_OF_CLASSES = ("auc", "accuracy", "log_loss")
_MOST_LISTED = 12
_FEWEST_TESTED = 10
_FEW = fi.Note(
    "few_events",
    f"The difference is not tested: one of the two subgroups has fewer than {_FEWEST_TESTED} "
    "subjects with some outcome.",
)
_ABSENT = fi.Result(math.nan)
_HOLM = fi.Method("Holm's adjustment for multiple comparisons across subgroups", "Holm (1979)")
_UNTESTED = fi.Note(
    "one_side_bare",
    "The difference has no interval or test, as one of the two subgroups has no interval.",
)


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, object]]:
    lines: list[dict[str, object]] = []
    for (model, key), rows in table.groupby(["model", "index"], sort=False):
        places = style.places(rows["value"])
        for row in rows.to_dict("records"):
            value = (
                style.number(row["value"], places) or "-",
                style.interval(row["lower"], row["upper"], places),
            )
            difference = (
                style.number(row["difference"], places) or "-",
                style.interval(row["difference_lower"], row["difference_upper"], places),
            )
            lines.append(
                {
                    "": style.subgroup(row["group"]),
                    "Subjects": style.number(row["subjects"], 0),
                    "Events": style.number(row["events"], 0),
                    "Value": value,
                    "Difference": "reference" if row["group"] == row["against"] else difference,
                    "Holm p": style.p_value(row["p_holm"]),
                    "section": f"{style.model(str(model))}: {style.index(str(key))}",
                    "note": row["note"],
                }
            )
    return lines


@fi.report_table(
    label="Differences between subgroups",
    order=34,
    joint=True,
    multiclass=True,
    default=False,
    display=_display,
    references=_HOLM.references,
    supports=["design", "censoring", "imputations", "validation"],
)
def subgroups(
    view: fi.View, *, against: object = None, indices: str | Sequence[str] | None = None
) -> fi.Table:
    """Each subgroup's counts and value, and its difference from the subgroup `against`.

    By default that is the largest, other than any training rows. `indices` are by default those
    that the call named. Otherwise they are AUC, O/E and the calibration slope, with sensitivity,
    specificity and PPV if the cutoff divides the subjects; for more classes, AUC, accuracy and log
    loss. `p_holm` allows for the number of subgroups, within each model and index. A difference's
    interval is built from the two subgroups' own, unless they share clusters or strata.
    """
    if len(view.groups) < 2:
        raise fi.Undefined(needs_groups(view))
    view = with_centres(view)
    sizes = sizes_of(view)
    base = _largest_group(view, sizes) if against is None else _named_group(view, against)
    infos = _default_indices(view) if indices is None else estimates_named(view, indices)
    methods: list[str] = []
    rows: list[Record] = []
    for info in infos:
        requested = indices is not None or info.key in view.named
        rows += _rows(view, info, base, sizes, methods, requested=requested)
    if not rows:
        raise fi.Undefined(fi.Note("needs_estimate", "No estimate has a value in any subgroup."))
    position_of = {model: position for position, model in enumerate(view.models)}
    rows.sort(key=lambda row: position_of[row["model"]])
    table = pd.DataFrame(rows).assign(note=note_column(row["note"] for row in rows))

    legend = fi.Note(
        "legend",
        "Each difference is from {base}. Brackets hold {level} confidence intervals, which are "
        "not adjusted for multiple comparisons.",
        base=fi.Note.of(named(str(view.by)), f"= {base}"),
        level=fi.Note.of(f"{100 * view.level:g}%"),
    )
    if view.seen or view.training_groups:
        legend = fi.Note.of(legend, APPARENT)
    methods = [method for method in dict.fromkeys(methods) if method]
    if (table["p_holm"] > table["p_value"]).any():
        methods.append(_HOLM)
    return fi.Table(table, legend, methods=methods)


def _largest_group(view: fi.View, sizes: Mapping[Hashable, Mapping[str, Size]]) -> Hashable:
    """Return the subgroup with the most subjects, other than any training rows."""
    groups = new_groups(view) or view.groups
    return max(groups, key=lambda group: max(size.subjects for size in sizes[group].values()))


def _named_group(view: fi.View, against: object) -> Hashable:
    """Return the subgroup that is given as text, as a number, or as a value for each column."""
    matches: list[Hashable]
    if isinstance(against, list | tuple):
        wanted = [_normalised(value) for value in against]
        matches = [
            group
            for group in view.groups
            if [_normalised(value) for value in view.values_of(group)] == wanted
        ]
    else:
        matches = [group for group in view.groups if str(group) == str(against)]
        if not matches:
            matches = [group for group in view.groups if _normalised(group) == _normalised(against)]
    if len(matches) != 1:
        names = abridged([repr(str(group)) for group in view.groups], _MOST_LISTED)
        raise fi.InputError(f"against is {against!r}, but the subgroups are {names}.")
    return matches[0]


def _normalised(value: object) -> float | str:
    """Return a number however it is written, or else text without case, spaces or midnight."""
    if isinstance(value, Real):
        return float(value)
    text = str(value).removesuffix(" 00:00:00").replace(" ", "").casefold()
    if text in ("true", "false"):
        return 1.0 if text == "true" else 0.0
    try:
        return float(text)
    except ValueError:
        return text


def _default_indices(view: fi.View) -> list[fi.IndexInfo]:
    """Return the indices that are shown by default."""
    if view.n_classes > 2:
        return default_estimates(view, _OF_CLASSES)
    rates = view.results("sensitivity", uncertainty=False) if view.has("sensitivity") else {}
    cutoff_divides_events = any(0 < sensitivity.value < 1 for sensitivity in rates.values())
    if cutoff_divides_events:
        return default_estimates(view, DEFAULT_ESTIMATES + _AT_CUTOFF)
    return default_estimates(view, DEFAULT_ESTIMATES)


def _rows(
    view: fi.View,
    info: fi.IndexInfo,
    base: Hashable,
    sizes: Mapping[Hashable, Mapping[str, Size]],
    methods: list[str],
    *,
    requested: bool,
) -> Iterator[Record]:
    """Yield one index's row for each model and subgroup, and add their methods to `methods`.

    Unless the index was `requested` by name, it is passed over where no subgroup has a value of it.
    """
    results, reasons = by_group(view, info.key, jackknife=requested and not info.noise_inflated)
    for model in view.models:
        values = {group: by_model.get(model, _ABSENT) for group, by_model in results.items()}
        if not requested and all(value is _ABSENT for value in values.values()):
            continue
        differences = []
        for group in view.groups:
            difference = _difference(view, info, model, values, group, base)
            rarest = min(sizes[group][model].rarest, sizes[base][model].rarest)
            if rarest < _FEWEST_TESTED and not math.isnan(difference.p_value):
                difference = replace(difference, p_value=math.nan, note=_FEW)
            differences.append(difference)
        adjusted = holm([difference.p_value for difference in differences])
        for group, difference, p_holm in zip(view.groups, differences, adjusted, strict=True):
            value = values[group]
            size = sizes[group][model]
            methods += [value.method, difference.method]
            yield {
                "group": group,
                "model": model,
                "index": info.key,
                "subjects": size.subjects,
                "events": size.events,
                "value": value.value,
                "lower": value.lower,
                "upper": value.upper,
                "against": base,
                "difference": difference.value,
                "difference_lower": difference.lower,
                "difference_upper": difference.upper,
                "p_value": difference.p_value,
                "p_holm": p_holm,
                "note": fi.Note.of(reasons.get((group, model), value.note), difference.note),
            }


def _difference(
    view: fi.View,
    info: fi.IndexInfo,
    model: str,
    values: Mapping[Hashable, fi.Result],
    group: Hashable,
    base: Hashable,
) -> fi.Result:
    """Return the value in `group` less that in `base`, with any valid interval and test."""
    in_group = values[group]
    in_base = values[base]
    difference = in_group.value - in_base.value
    if group == base or math.isnan(difference):
        return _ABSENT
    if info.noise_inflated:
        return fi.Result(difference, note=INFLATED)
    numbers = [difference, in_group.lower, in_group.upper, in_base.lower, in_base.upper]
    if not all(map(math.isfinite, numbers)):
        return fi.Result(difference, note=_UNTESTED)
    return view.changes(info.key, base, group=group)[model]
