"""The table `drift`: how the scores and the indices have moved since a base period."""

import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple, cast

import pandas as pd

import fitindex as fi
from fitindex.numerics import Array, check_bins
from fitindex_plugins.shared.bands import NO_BASE, Bands, base_groups, fixed_bands, not_counted
from fitindex_plugins.shared.records import Record
from fitindex_plugins.shared.wording import named, note_column
from fitindex_plugins.tables.stability import PSI_TEST, Binning, Stability, stability

_CHANGE_FIELDS = {
    "change": "value",
    "std_error": "std_error",
    "lower": "lower",
    "upper": "upper",
    "p": "p_value",
}
"""The ending of each of an index's columns, and the field of the change's result that it holds."""
_MOST_IN_DETAIL = 8
"""Each row of a table up to this long is printed as a section, with a line for each measure."""
_DEFAULT_BINS = 10


class _Printed(NamedTuple):
    """The texts of one measure."""

    value: str
    interval: str = ""
    p_value: str = ""


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, object]]:
    keys = [name.removesuffix("_change") for name in table.columns if name.endswith("_change")]
    places = {
        key: style.places(table[[f"{key}_change", f"{key}_upper"]].to_numpy(float).flat)
        for key in keys
    }
    has_missing_scores = table.filter(["missing", "missing_before"]).gt(0).any(axis=None)
    lay_out = _detailed_lines if len(table) <= _MOST_IN_DETAIL else _one_line
    lines = []
    for row in table.to_dict("records"):
        psi_value = style.number(row["psi"], style.places([0.1])) or "-"
        psi = _Printed(psi_value, p_value=style.p_value(row["p_value"]))
        missing = ""
        if has_missing_scores:
            before = style.percent(row["missing_before"]) or "-"
            after = style.percent(row["missing"]) or "-"
            missing = f"{before} to {after}"
        changes = {
            f"{style.index(key)}, change": _Printed(
                style.number(row[f"{key}_change"], places[key]),
                style.interval(row[f"{key}_lower"], row[f"{key}_upper"], places[key]),
                style.p_value(row[f"{key}_p"]),
            )
            for key in keys
            if not math.isnan(row[f"{key}_change"])
        }
        lines += lay_out(row, psi, missing, changes, style)
    return lines


def _one_line(
    row: Record, psi: _Printed, missing: str, changes: dict[str, _Printed], style: fi.Style
) -> list[dict[str, object]]:
    """Print one model in one subgroup as a single line, with a column for each measure."""
    line: dict[str, object] = {
        "": style.model(row["model"]),
        "PSI": psi.value,
        "p": psi.p_value,
        "note": row["note"],
    }
    if missing:
        line["Missing scores"] = missing
    for label, change in changes.items():
        line[label] = change.value, change.interval
    line["section"] = style.subgroup(row["group"])
    return [line]


def _detailed_lines(
    row: Record, psi: _Printed, missing: str, changes: dict[str, _Printed], style: fi.Style
) -> list[dict[str, object]]:
    """Print one model in one subgroup as a section, with a line for each measure."""
    measures = {"Population stability index": psi}
    if missing:
        measures["Missing scores"] = _Printed(missing)
    measures |= changes
    lines: list[dict[str, object]] = [
        {
            "": label,
            "Value": measure.value,
            style.interval_heading: measure.interval,
            "p": measure.p_value,
            "section": style.section(row),
            "note": "",
        }
        for label, measure in measures.items()
    ]
    lines[0]["note"] = row["note"]
    return lines


@fi.report_table(
    label="Drift",
    order=33,
    joint=True,
    default=False,
    display=_display,
    references=["Yurdakul and Naranjo (2020)"],
    supports=["design", "censoring", "imputations", "validation"],
)
def drift(
    view: fi.View, *, bins: int | None = None, bands: Bands = None, base: object = None
) -> fi.Table:
    """Each sample or subgroup against `base`, or the first: how the scores and indices have moved.

    With several columns in `by`, or with test samples and `by`, the first is what changes, and
    each subgroup is set against the one that is otherwise the same. `against` names that one.
    `psi` is the population stability index over the base's quantiles: `bins` of them, or ten. It
    counts every subject with a score, whatever their outcome or follow-up. A score that fills a bin
    by itself, and each of up to `bins` grades, has a bin of its own, and so has a grade that the
    base lacks. `bands` fixes the cut points instead, in a list or in a list for each model by name.
    Subjects without a score are one more bin, with the shares `missing` and `missing_before`. The
    test refers PSI / (1/n + 1/m) to chi-square.

    Each estimate in the matrix has its change, as `KEY_change`.
    That has an interval and a test, `KEY_p`, if the index has a standard error or was asked for by
    name. Where it states its influence, they allow for clusters that the samples share.
    """
    fixed = fixed_bands(view, bands, bins=bins is not None)
    if bins is None:
        bins = _DEFAULT_BINS
    check_bins("bins", bins, 2)
    base_of = {group: other for group, other in base_groups(view, base).items() if group != other}
    if view.n_classes > 2:
        # The plugin is for two classes, so this call leaves each model's refusal in `reasons`.
        view.each(lambda bundle: bundle.n)
        raise fi.Undefined(next(iter(view.reasons.values())))

    bases = list(dict.fromkeys(base_of.values()))
    change_methods: list[str] = []
    row_by_cell = {}
    for base_group in bases:
        later_groups = [group for group in base_of if base_of[group] == base_group]
        for row in _rows_against(view, base_group, later_groups, bins, fixed, change_methods):
            row_by_cell[row["group"], row["model"]] = row
    rows = [row_by_cell[group, model] for group in base_of for model in view.models]
    table = pd.DataFrame(rows).assign(note=note_column(cast(str, row["note"]) for row in rows))

    methods: list[str] = [PSI_TEST] if table["p_value"].notna().any() else []
    methods += [method for method in dict.fromkeys(change_methods) if method]
    return fi.Table(table, _legend(view, base, bases), methods=methods)


def _rows_against(
    view: fi.View,
    base_group: Hashable,
    later_groups: list[Hashable],
    bins: int,
    fixed: dict[str, Array],
    methods: list[str],
) -> Iterator[dict[str, object]]:
    """Yield the rows of the subgroups that share a base, and add their methods to `methods`.

    `base_group` is None if those subgroups have no counterpart in the base period.
    """
    base_scorings = {} if base_group is None else view.scoring(group=base_group)
    binnings = {
        model: Binning.of(scoring.bundle, bins, fixed.get(model))
        for model, scoring in base_scorings.items()
        if scoring.bundle is not None
    }
    base_counts = {model: binnings[model].counts_of(base_scorings[model]) for model in binnings}
    keys = [info.key for info in view.indices if info.kind == "estimate"] if binnings else []
    for group in later_groups:
        scorings = view.scoring(group=group)
        changes = {key: view.changes(key, base_group, group=group) for key in keys}
        for model in view.models:
            row: dict[str, object] = {
                "group": group,
                "model": model,
                **Stability().numbers(),
                "against": base_group,
                "missing": math.nan,
                "missing_before": math.nan,
                "note": NO_BASE,
            }
            if model not in binnings:
                yield row
                continue
            old = base_counts[model]
            new = binnings[model].counts_of(scorings[model])
            psi = stability(binnings[model], old, new)
            row |= psi.numbers()
            row["missing"] = new.missing_share
            row["missing_before"] = old.missing_share
            uncounted = [base_scorings[model].uncounted, scorings[model].uncounted]
            notes = [psi.note, not_counted(uncounted)]
            for key in keys:
                change = changes[key].get(model)
                if change is None:
                    continue
                for ending, field in _CHANGE_FIELDS.items():
                    row[f"{key}_{ending}"] = getattr(change, field)
                methods.append(change.method)
                if math.isnan(change.std_error):  # Its note says why there is no interval.
                    notes.append(change.note)
            row["note"] = fi.Note.of(*dict.fromkeys(notes))
            yield row


def _legend(view: fi.View, base: object, bases: list[Hashable]) -> fi.Note:
    """Return the words under the table. `base` is the option, and `bases` the subgroups it gave."""
    if len(bases) == 1:
        against = fi.Note.of(named(str(view.by)), f"= {bases[0]}")
    elif base is None:
        against = fi.Note.of("the matching subgroup in the first period")
    else:
        against = fi.Note.of(f"the matching subgroup in {base}")
    legend = fi.Note(
        "legend",
        "Each sample is compared with {base}. A population stability index (PSI) over 0.1 is "
        "usually read as a moderate shift in the scores, and over 0.25 as a large one. The tests "
        "assume independent observations.",
        base=against,
    )
    if set(bases) & set(view.training_groups):
        optimism = (
            "A change from the training data includes the optimism of the training estimates."
        )
        return fi.Note.of(legend, fi.Note("training_rows", optimism))
    return legend
