"""The JSON of fitindex 0.2.0, brought to the current format.

Its "layout" has an item for each record, matched only by position. Another program may have sorted
the records, so they are first put back in the order that they were written in.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from fitindex.engine.info import PluginInfo
from fitindex.errors import InputError, listing
from fitindex.results.records import Json, Scalar
from fitindex.results.shape import RESULT, check_records, check_shape

Records = list[Json]
_PAIR_FIELDS = ("label", "kind", "usual", "corrected")
"""What the old layout lists for each row of the table of pairs."""


def _sorted(rows: Records, **orders: Sequence[Scalar]) -> Records:
    """Sort records by some fields. Each keyword names a field, and lists its values in order."""
    ranks = {
        name: {value: rank for rank, value in enumerate(order)} for name, order in orders.items()
    }
    return sorted(rows, key=lambda row: [ranks[name][row.get(name)] for name in ranks])


def upgraded(document: Json, installed: Iterable[PluginInfo]) -> Json:
    """Return a document of format 2 in format 3.

    `installed` are the indices and pairwise tests that are known here.
    """
    check_shape(document, {"matrix": [RESULT], "layout": {"context": dict, "indices": [dict]}})
    check_records(document.get("pairs", []), "pairs")
    old = document["layout"]
    context = old["context"]
    keys = [info["key"] for info in old["indices"]]
    cells = _sorted(
        document["matrix"], group=context["groups"], index=keys, model=context["models"]
    )
    keys_and_labels = [(info["key"], info["label"]) for info in old["indices"]]
    keys_and_labels += [(info.key, info.label) for info in installed]
    labels = [pair_layout[0] for pair_layout in old["pairs"]]  # As in `_PAIR_FIELDS`.
    pairs = _pairs_as_written(document.get("pairs", []), labels, context, keys_and_labels)
    layout = {
        **{
            name: context[name] for name in ("models", "formulas", "marks", "by", "groups", "level")
        },
        **{name: context[name] for name in ("training_groups", "titles", "labels", "terms")},
        **{name: old[name] for name in ("named", "n_pairs", "disqualified")},
        # The printed lines are taken, since they have the labels in them.
        "lines": document["about"][: len(context["lines"])],
        "remarks": _remarks(context["notes"]),
        "cutoffs": context["cutoff_text"],
        "indices": [{**info, "references": [], "headline": True} for info in old["indices"]],
        "cells": [
            _keys(row, "index") | {"aside": annotation, "details": details, "usual": True}
            for row, (annotation, details) in zip(cells, old["cells"], strict=True)
        ],
        "pairs": [
            _keys(row, "test", "reference") | dict(zip(_PAIR_FIELDS, pair_layout, strict=True))
            for row, pair_layout in zip(pairs, old["pairs"], strict=True)
        ],
        "warnings": _remarks(old["warnings"]),
        "tables": {
            key: table
            | table["info"]
            | {
                "methods": [],
                "remarks": _remarks(table["notes"]),
                "errors": _remarks(table["errors"]),
            }
            for key, table in old["tables"].items()
        },
        "methods": [],
        "notes": {},
        "references": {},
    }
    return {**document, "layout": layout}


def _keys(row: Json, *names: str) -> dict[str, object]:
    """Start a record's layout with the fields that identify it. Format 2 had no corrected tests."""
    layout: dict[str, object] = {"group": row.get("group"), "remedy": None}
    return layout | {name: row[name] for name in ("model", *names)}


def _remarks(notes: Sequence[Sequence[str | None]]) -> list[dict[str, str | None]]:
    check_shape(notes, [(str | None, str)], "a list of notes")
    return [{"model": model, "note": note} for model, note in notes]


def _pairs_as_written(
    rows: Records, labels: Sequence[str], context: Json, keys_and_labels: Iterable[tuple[str, str]]
) -> Records:
    """Put the records of the table of pairs back in the order that they were written in.

    `labels` gives the label of each record's test, in that order. `keys_and_labels` are those of
    the known plugins, by which a label is traced to its test.
    """
    rows_by_test: dict[str, Records] = {}
    for row in rows:
        rows_by_test.setdefault(row["test"], []).append(row)
    tests_by_label: dict[str, set[str]] = {}
    for key, label in keys_and_labels:
        if key in rows_by_test:
            tests_by_label.setdefault(label, set()).add(key)
            tests_by_label.setdefault(f"{label}, difference", set()).add(key)
    models = context["models"]
    sorted_by_test = {
        key: _sorted(of_test, group=context["groups"], reference=models, model=models)
        for key, of_test in rows_by_test.items()
    }
    # A label that no known plugin has may be that of any test.
    if sorted_by_test == rows_by_test and all(
        row["test"] in tests_by_label.get(label, rows_by_test)
        for row, label in zip(rows, labels, strict=True)
    ):
        return rows

    keys: list[str | None] = []
    for label in labels:
        candidates = tests_by_label.get(label, set())
        keys.append(next(iter(candidates)) if len(candidates) == 1 else None)
    # If only one test is not identified by its label, it takes the positions that are left.
    unidentified = list(Counter(row["test"] for row in rows) - Counter(keys))
    if len(unidentified) > 1:
        raise InputError(
            f"The saved pairs were reordered, and the tests {listing(unidentified)} cannot be told "
            "apart. Install their plugins, or open the file as it was saved."
        )
    return [sorted_by_test[key or unidentified[0]].pop(0) for key in keys]
