"""The table `slices`: the sets of rows on which a model is miscalibrated, or loses to another.

`columns` chooses the columns, and `conditions` cuts each into conditions such as "age >= 40".
`candidates` combines those into slices, `covering` searches them, and `weakness` has the tests.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import check_whole
from fitindex_plugins.shared.observed_expected import KORN_GRAUBARD
from fitindex_plugins.shared.records import Record
from fitindex_plugins.shared.scorecard import count
from fitindex_plugins.shared.subgroups import new_groups
from fitindex_plugins.shared.wording import WEIGHTED
from fitindex_plugins.tables.slices.candidates import FEWEST_CLUSTERS, Candidates
from fitindex_plugins.tables.slices.columns import binned_again, usable_columns
from fitindex_plugins.tables.slices.conditions import BinnedColumn
from fitindex_plugins.tables.slices.covering import WeakSlice, search
from fitindex_plugins.tables.slices.weakness import Calibration, Check, Loss

_LOWEST_MIN_SIZE = 10
_MOST_BINS = 20
_MOST_MODELS = 20
_CONDITION_COLUMNS = ["column_1", "relation_1", "value_1", "column_2", "relation_2", "value_2"]
_NUMBERS = ["subjects", "observed", "expected", "value", "lower", "upper", "p_value"]
_COLUMNS = ["model", "slice", "check", "against", *_NUMBERS, *_CONDITION_COLUMNS]
_CHECK_LABELS = {
    "oe_ratio": "O/E",
    "calibration_slope": "Slope",
    "log_loss": "Log loss over",
    "brier": "Brier over",
}
_SEARCH = fi.Method(
    "a subgroup search with a layered Bonferroni adjustment, and fitindex's own "
    "intersection-union combination of saddlepoint and t tests",
    "Webb (2008)",
    "Berger (1982)",
    "Dey, Schmidt, Abecasis and Lee (2017)",
)
_BY_DESIGN = fi.Method(
    "t tests with linearised standard errors and effective degrees of freedom",
    "Binder (1983)",
)


class _Settings(NamedTuple):
    """What the searches of all the models and subgroups have in common."""

    columns: Mapping[Hashable, BinnedColumn]
    """The columns to search, by name."""
    binned_on: fi.Bundle
    """The bundle on whose rows `columns` were cut."""
    bins: int
    min_size: int
    top: int
    n_searches: int
    """How many searches share the chance of a false finding."""


class _GroupSearch(NamedTuple):
    """What the searches of one subgroup found."""

    rows: list[Record]
    n_slices: int
    """The most slices that were searched for any model."""
    reached_top: bool
    """Whether a search stopped because it had found as many slices as it may list."""


def _conditions_text(row: Record, style: fi.Style | None = None) -> str:
    """Put a slice's conditions into words, with the report's labels if there is a style."""
    texts = []
    for number in (1, 2):
        column = row[f"column_{number}"]
        relation = row[f"relation_{number}"]
        value = row[f"value_{number}"]
        if not relation:
            continue
        if style:
            if relation == "=":
                value = style.level_of(column, value)
            column = style.term(column)
        texts.append(f"{column} {relation} {value}")
    return " and ".join(texts)


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, str]]:
    """Print the slices, gathered by model and subgroup."""
    sections: dict[str, list[dict[str, str]]] = {}
    for row in table.to_dict("records"):
        places = style.places([row["value"]]) if row["against"] or style.digits is not None else 2
        against = style.model(row["against"]) if row["against"] else ""
        sections.setdefault(style.section(row), []).append(
            {
                "Slice": _conditions_text(row, style) or row["slice"],
                "Subjects": count(row["subjects"], style),
                "Events": count(row["observed"], style),
                "Expected": style.number(row["expected"], 1),
                "Finding": f"{_CHECK_LABELS[row['check']]} {against}".strip(),
                "Value": style.number(row["value"], places),
                style.interval_heading: style.interval(row["lower"], row["upper"], places),
                "p": style.p_value(row["p_value"]),
                "section": style.section(row),
            }
        )
    return [line for lines in sections.values() for line in lines]


@fi.report_table(
    label="Weak slices",
    order=36,
    joint=True,
    default=False,
    all_columns=True,
    needs=["probabilities"],
    display=_display,
    references=_SEARCH.references,
    supports=["design", "validation"],
)
def slices(
    view: fi.View,
    *,
    columns: str | Sequence[str] | None = None,
    bins: int = 4,
    min_size: int = 30,
    top: int = 5,
) -> fi.Table:
    """The rows, picked by one or two other columns, where a model is miscalibrated or loses.

    It searches `columns`, or all that have no role and are not identifiers. Numbers and dates are
    cut into `bins` ranges. A slice has at least `min_size` subjects, and is listed only if it is
    significantly weak, and weaker than the other rows. Each search lists at most `top`. Intervals
    and p-values allow for all the slices that were searched.
    """
    check_whole("bins", bins, 2)
    check_whole("min_size", min_size, _LOWEST_MIN_SIZE)
    check_whole("top", top, 1)
    if bins > _MOST_BINS:
        raise fi.InputError(f"bins is {bins:,}, and the limit is {_MOST_BINS}.")
    if len(view.models) > _MOST_MODELS:
        text = f"There are {len(view.models):,} models. The limit is {_MOST_MODELS}."
        raise fi.Undefined(fi.Note("too_many_levels", text))
    searchable = view.each(_searchable)
    if not searchable:
        raise fi.Undefined(next(iter(view.reasons.values())))
    first_bundle = next(iter(searchable.values()))
    usable, skipped_notes = usable_columns(first_bundle, columns, bins)

    # The adjustment counts every pair of models, since the data choose which one is the best.
    groups = new_groups(view)
    n_compared = sum(bundle.new_data for bundle in searchable.values()) if view.same_rows else 0
    n_searches = len(groups) * (len(searchable) + math.comb(n_compared, 2))
    settings = _Settings(usable, first_bundle, bins, min_size, top, n_searches)
    searches = [_search_group(view, group, searchable, settings) for group in groups]

    size_text = f"{min_size:,} subjects"
    if first_bundle.clusters is not None:
        size_text += f" and {FEWEST_CLUSTERS} clusters"
    n_slices = sum(group_search.n_slices for group_search in searches)
    if not n_slices:
        raise fi.Undefined(
            fi.Note("no_slices", f"No slice has {size_text}, with as many subjects outside it.")
        )
    rows = [row for group_search in searches for row in group_search.rows]
    table = pd.DataFrame(rows, columns=_COLUMNS if view.by is None else ["group", *_COLUMNS])
    table = table.astype(dict.fromkeys(_NUMBERS, float))

    notes = [_legend(table, n_slices, len(usable))]
    if any(group_search.reached_top for group_search in searches):
        notes.append(
            fi.Note(
                "abridged",
                f"There may be more weak slices than these {top}.",
                "Raise the option top.",
            )
        )
    n_unsearched = sum(group_search.n_slices == 0 for group_search in searches)
    if n_unsearched:
        text = f"In {n_unsearched:,} of the subgroups no slice has {size_text}."
        notes.append(fi.Note("no_slices", text))
    notes += skipped_notes
    notes += _limitations(view, searchable)
    if first_bundle.sampling_weighted and rows:
        notes.append(WEIGHTED)

    methods = [_SEARCH]
    if first_bundle.clusters is None:
        methods.append(KORN_GRAUBARD)
    if first_bundle.design_based:
        methods.append(_BY_DESIGN)
    return fi.Table(table, fi.Note.of(*notes), methods=methods)


def _searchable(bundle: fi.Bundle) -> fi.Bundle:
    """Return the bundle, or raise Undefined if the tests of slices would not hold on it."""
    _ = bundle.counts  # On Dask this is refused.
    if not bundle.tested:
        raise fi.Undefined(bundle.no_tests)
    if not bundle.new_data and math.isnan(bundle.fitted_slopes):
        raise fi.Undefined(
            fi.Note(
                "needs_new_data",
                "The search needs test data: only a regression can be searched on its training "
                "data.",
                "Give test data with test=, or use fi.validate().",
            )
        )
    return bundle


def _search_group(
    view: fi.View, group: Hashable, searchable: Mapping[str, fi.Bundle], settings: _Settings
) -> _GroupSearch:
    """Run every check in one subgroup. `searchable` has the models' bundles of all the rows."""
    if group is None:
        bundles = searchable
    else:
        bundles = view.each(_searchable, group=group, models=searchable)
    candidates_by_sample: dict[str, Candidates] = {}
    rows: list[Record] = []
    reached_top = False
    for check in _checks(bundles, compared=view.same_rows):
        # Models that are scored on the same rows share their candidates.
        sample = "" if view.same_rows else check.bundle.model
        if sample not in candidates_by_sample:
            candidates_by_sample[sample] = _candidates(check.bundle, settings)
        candidates = candidates_by_sample[sample]
        if not len(candidates):
            continue
        alpha = 1 - view.level
        weak_slices = list(search(check, candidates, settings.n_searches, alpha, settings.top))
        if sum(weak.number is not None for weak in weak_slices) == settings.top:
            reached_top = True
        rows += [_row(group, weak, candidates, bundles[weak.finding.model]) for weak in weak_slices]
    # The findings on all the rows, or on all the other rows, have no condition and go last.
    rows.sort(key=lambda row: (not row["relation_1"], row["p_value"]))
    n_slices = max(map(len, candidates_by_sample.values()), default=0)
    return _GroupSearch(rows, n_slices, reached_top)


def _candidates(bundle: fi.Bundle, settings: _Settings) -> Candidates:
    if bundle is settings.binned_on:
        columns = list(settings.columns.values())
    else:
        columns = binned_again(bundle, settings.columns, settings.bins)
    return Candidates(bundle, columns, settings.min_size)


def _checks(bundles: Mapping[str, fi.Bundle], *, compared: bool) -> Iterator[Check]:
    """Yield each model's calibration and then, if `compared`, its loss against the best model."""
    yield from map(Calibration, bundles.values())
    on_new_data = [bundle for bundle in bundles.values() if bundle.new_data]
    if compared and len(on_new_data) > 1:
        best = max(on_new_data, key=lambda bundle: bundle.log_likelihood)
        yield from (Loss(bundle, best) for bundle in on_new_data if bundle is not best)


def _row(group: Hashable, weak: WeakSlice, candidates: Candidates, bundle: fi.Bundle) -> Record:
    """Return the table's row for a weak slice. `bundle` is that of the model that is weak there."""
    conditions: dict[Hashable, str] = dict.fromkeys(_CONDITION_COLUMNS, "")
    if weak.number is not None:
        for number, position in enumerate(candidates.condition_numbers(weak.number), 1):
            condition = candidates.conditions[position]
            conditions[f"column_{number}"] = condition.column
            conditions[f"relation_{number}"] = condition.relation
            conditions[f"value_{number}"] = condition.value
        description = _conditions_text(conditions)
    elif weak.inside.all():
        description = "all rows"
    else:
        description = "all other rows"
    counts = np.where(weak.inside, bundle.counts, 0)
    finding = weak.finding
    return {
        "group": group,
        "model": finding.model,
        "slice": description,
        "check": finding.check,
        "against": finding.against,
        "subjects": counts.sum(),
        "observed": counts @ bundle.each(lambda y: y),
        "expected": counts @ bundle.each(lambda p: p),
        "value": finding.value,
        "lower": finding.lower,
        "upper": finding.upper,
        "p_value": weak.p_value,
        **conditions,
    }


def _legend(table: pd.DataFrame, n_slices: int, n_columns: int) -> fi.Note:
    """Say what was searched and, if any slice is weak, how to read the table."""
    slice_noun = "slices" if n_slices > 1 else "slice"
    column_noun = "columns" if n_columns > 1 else "column"
    searched = f"{n_slices:,} {slice_noun} of {n_columns:,} {column_noun}"
    if not (table["relation_1"] != "").any():
        text = f"Among {searched}, none is significantly weaker than the other rows."
        return fi.Note("no_weak_slice", text)
    text = (
        "O/E is observed over expected events. Intervals and p-values are adjusted for a search "
        f"of {searched}. Slices were picked for being extreme, so their values are likely to be "
        "milder in other data."
    )
    if (table["slice"] == "all other rows").any():
        text += ' "All other rows" lie outside the slices of one check or comparison.'
    return fi.Note("legend", text)


def _limitations(view: fi.View, searchable: Mapping[str, fi.Bundle]) -> Iterator[fi.Note]:
    """Yield notes on the models that were not searched, or not compared."""
    for model in view.models:
        if model not in searchable:
            yield fi.Note.of(f'Model "{model}" is not searched.', view.reasons[model])
    if not all(bundle.new_data for bundle in searchable.values()):
        yield fi.Note(
            "training_rows",
            "On training data a model is searched only for miscalibration, some of which is "
            "hidden by fitting.",
            "Give test data with test=, or use fi.validate().",
        )
    if not view.same_rows:
        yield fi.Note("different_rows", "The models have different rows, so none are compared.")
