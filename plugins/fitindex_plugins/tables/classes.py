"""The table `classes`: how well each class is told from the rest."""

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import Array, margin
from fitindex_plugins.shared.area import area
from fitindex_plugins.shared.averages import counted_as_zero, margins
from fitindex_plugins.shared.classes import has_many, sections, shortened, the_rest
from fitindex_plugins.shared.observed_expected import IntervalFields, ratio_interval
from fitindex_plugins.shared.recalibration import refuse_training_fit
from fitindex_plugins.shared.records import Record
from fitindex_plugins.shared.scorecard import count
from fitindex_plugins.shared.scores import of_observed_class
from fitindex_plugins.shared.wilson import wilson
from fitindex_plugins.shared.wording import WEIGHTED

_MOST_PRINTED = 20
_WORST = 10
"""With more than `_MOST_PRINTED` classes, a report prints only this many."""
_HEADINGS = {
    "sensitivity": "Sensitivity",
    "ppv": "PPV",
    "specificity": "Specificity",
    "f1": "F1",
    "auc": "AUC",
    "oe_ratio": "O/E",
}
_WILSON = fi.Method(
    "the Wilson score interval (for F1, transformed from that of TP / (TP + FP + FN))",
    "Wilson (1927)",
)
_IN_SAMPLE = fi.Note(
    "training_rows",
    "No intervals: estimates from training data are likely to be optimistic.",
    "Use fi.validate().",
)
_MEANING = fi.Note(
    "legend",
    "Each class is compared with all the others. An O/E (observed / expected) above 1 means that "
    "the class is underpredicted.",
)
_ONLY_WORST = fi.Note(
    "legend",
    f"The table shows the {_WORST} classes with the lowest F1. Chance plays a part in their "
    "selection, so they will tend to do better on other data.",
    the_rest("classes"),
)


def _cell(row: Record, key: str, style: fi.Style) -> tuple[str, str]:
    """Print one measure of a class. Only three of the measures are printed with their interval."""
    if style.digits is not None:
        places = style.digits
    elif key in ("auc", "specificity"):
        places = 3
    else:
        places = 2
    limits = ""
    if key in ("sensitivity", "ppv", "oe_ratio"):
        limits = style.interval(row[f"{key}_lower"], row[f"{key}_upper"], places)
    return style.number(row[key], places), limits


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, object]]:
    keys = [key for key in _HEADINGS if table[key].notna().any()]
    lines = []
    for section, rows in sections(table, style):
        if len(rows) > _MOST_PRINTED:
            rows = rows.sort_values(["f1", "subjects"], ascending=[True, False])[:_WORST]
            if style.ordered:
                rows = rows.sort_index()
            keys = [key for key in keys if key != "specificity"]  # It is always close to 1.
        names = shortened([style.class_of(label) for label in rows["class"]], 28)
        for name, row in zip(names, rows.to_dict("records"), strict=True):
            line: dict[str, object] = {
                "Class": name,
                "Subjects": count(row["subjects"], style),
                "section": section,
            }
            for key in keys:
                line[_HEADINGS[key]] = _cell(row, key, style)
            lines.append(line)
    return lines


@fi.report_table(
    label="Classes",
    order=5,
    multiclass=True,
    default_if=has_many,
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def classes(bundle: fi.Bundle) -> fi.Table:
    """Each class against the rest, when the likeliest is predicted, or for two classes at `cutoff`.

    `auc` ranks by the class's probability, and `oe_ratio` is its subjects over the sum of that
    probability. On new, independent rows each measure has limits, as in `auc_lower` and
    `auc_upper`, by the method of its index. F1 is 2 J / (1 + J) for J = TP / (TP + FP + FN), and
    its limits come from Wilson's for J. Of more than 20 classes, a report prints the worst 10.
    If a class occurs or is predicted, a rate of 0 / 0 counts as 0, with a note and no limits.
    """
    has_intervals = bundle.new_data and not bundle.no_tests
    methods: list[str] = []
    notes: list[str] = [_ONLY_WORST] if bundle.n_classes > _MOST_PRINTED else []
    notes.append(_MEANING)
    if has_intervals:
        methods.append(_WILSON)
        notes.append(fi.Note("legend", f"Intervals are {100 * bundle.level:g}%."))
    elif bundle.new_data:
        notes.append(fi.Note.of("No intervals are reported.", bundle.no_tests))
    else:
        notes.append(_IN_SAMPLE)

    measures = _rates(bundle)
    in_use = margins(bundle).in_use
    for key, (values, _, _) in measures.items():
        undefined = in_use & np.isnan(values)
        values[undefined] = 0  # So that the mean of a column is the macro average.
        notes.append(counted_as_zero(bundle, _HEADINGS[key], undefined))
    for key, compute in {"auc": _areas, "oe_ratio": _oe_ratios}.items():
        try:
            results = compute(bundle)
        except fi.Undefined as reason:
            results = [fi.Result(np.nan) for _ in range(bundle.n_classes)]
            notes.append(fi.Note.of(f"The {_HEADINGS[key]} is not reported.", reason.note))
        measures[key] = np.array(
            [(result.value, result.lower, result.upper) for result in results]
        ).T
        if has_intervals:
            methods += [result.method for result in results if result.method]
    if bundle.sampling_weighted:
        notes.append(WEIGHTED)

    value_columns = {}
    limit_columns = {}
    for key in _HEADINGS:
        values, lower, upper = measures[key]
        value_columns[key] = values
        limit_columns[f"{key}_lower"] = lower if has_intervals else np.full_like(lower, np.nan)
        limit_columns[f"{key}_upper"] = upper if has_intervals else np.full_like(upper, np.nan)
    columns = {
        "class": list(bundle.classes),
        "subjects": bundle.class_counts,
        **value_columns,
        **limit_columns,
    }
    return fi.Table(columns, fi.Note.of(*notes), methods=list(dict.fromkeys(methods)))


def _rates(bundle: fi.Bundle) -> dict[str, Array]:
    """Return each rate as three rows by class: its values, and its lower and upper limits."""
    hits, misses, false_alarms, rejections = margins(bundle).table

    def rate(part: Array, rest: Array) -> Array:
        value = part / (part + rest)
        lower, upper = wilson(value, bundle.n * (part + rest), margin(1, bundle.level))
        # A rate of 0 or 1 is its own limit, without the formula's rounding error.
        return np.array([value, lower * (value > 0), np.where(value == 1, 1, upper)])

    jaccard = rate(hits, misses + false_alarms)
    return {
        "sensitivity": rate(hits, misses),
        "ppv": rate(hits, false_alarms),
        "specificity": rate(rejections, false_alarms),
        "f1": 2 * jaccard / (1 + jaccard),
    }


def _areas(bundle: fi.Bundle) -> list[fi.Result]:
    """Return each class's AUC against the rest."""

    def auc(binary: fi.Bundle) -> fi.Result:
        if not all(binary.class_counts):
            return fi.Result(np.nan)
        return binary.shared(area, "delong", "logit")

    if bundle.n_classes == 2:
        return [auc(bundle)] * 2
    return [auc(bundle.against_rest(number)) for number in range(bundle.n_classes)]


def _oe_ratios(bundle: fi.Bundle) -> list[fi.Result]:
    """Return each class's ratio of observed to expected subjects.

    The interval needs three totals of the class's probability: over all the subjects, over the
    class's members, and of its square.
    """

    def class_and_its_probability(class_number: Array, p: Array) -> tuple[Array, Array]:
        return class_number, of_observed_class(class_number, p)

    refuse_training_fit(bundle)
    if bundle.n_classes == 2:
        sums = bundle.sum(lambda y, p, q: (q, p, (1 - y) * q, y * p, q * q, p * p))
        expected, among_members, squares = np.reshape(sums, (3, 2))
        if bundle.follow_up is not None:  # As in `oe_ratio`, the censored are expected too.
            risk = bundle.mean_prediction.value
            expected = bundle.n * np.array([1 - risk, risk])
    else:
        expected, squares = bundle.sum(lambda p: (p, p * p))
        _, among_members = bundle.sum_by(class_and_its_probability, bundle.n_classes)
    results = []
    for k, observed in enumerate(bundle.class_counts):
        interval: IntervalFields = {}
        if expected[k]:
            interval = ratio_interval(bundle, observed, expected[k], among_members[k], squares[k])
        results.append(fi.Result(observed / expected[k], **interval))
    return results
