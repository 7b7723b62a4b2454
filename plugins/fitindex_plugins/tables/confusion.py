"""The table `confusion`: the classification table of observed against predicted classes."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex_plugins.shared.classes import has_many, sections, the_rest
from fitindex_plugins.shared.classification_table import (
    CORNER,
    class_labels,
    class_names,
    classification_rows,
)
from fitindex_plugins.shared.confusion import class_table
from fitindex_plugins.shared.records import PrintedRow
from fitindex_plugins.shared.scorecard import count
from fitindex_plugins.shared.wording import WEIGHTED

_MOST_IN_GRID = 10
_COMMONEST = 10
_SHARES = "Percentages are of the observed class."
_ONLY_COMMONEST = fi.Note(
    "legend",
    f"The table shows the commonest misclassifications, up to {_COMMONEST}. {_SHARES}",
    the_rest("confusion"),
)


def _display(table: pd.DataFrame, style: fi.Style) -> list[PrintedRow]:
    labels = table["observed"].unique().tolist()
    names = dict(zip(labels, class_names(labels, style), strict=True))
    lay_out = _grid if len(labels) <= _MOST_IN_GRID else _commonest
    return [
        line | {"section": section}
        for section, rows in sections(table, style)
        for line in lay_out(rows, names, style)
    ]


def _grid(rows: pd.DataFrame, names: dict[Hashable, str], style: fi.Style) -> list[PrintedRow]:
    """Print a row for each observed class, and a column for each predicted one."""
    counts = rows["subjects"].to_numpy().reshape(len(names), -1)
    return classification_rows(counts, list(names.values()), style)


def _commonest(rows: pd.DataFrame, names: dict[Hashable, str], style: fi.Style) -> list[PrintedRow]:
    """Print a row for each of the commonest confusions, and then the share that is correct."""
    wrong = rows[rows["observed"] != rows["predicted"]]
    commonest = wrong.sort_values(["subjects", "share"], ascending=False)[:_COMMONEST]
    if style.ordered:
        commonest = commonest.sort_index()
    lines: list[PrintedRow] = [
        {
            CORNER: names[row["observed"]],
            "Predicted": names[row["predicted"]],
            "Subjects": (count(row["subjects"], style), f"({style.percent(row['share'])})"),
        }
        for row in commonest.to_dict("records")
    ]
    if not lines:
        lines.append({CORNER: "No subject is misclassified."})
    correct = style.percent(1 - wrong["subjects"].sum() / rows["subjects"].sum())
    lines.append({CORNER: "Overall", "Correct": correct})
    return lines


@fi.report_table(
    label="Classification table",
    order=6,
    multiclass=True,
    default_if=has_many,
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def confusion(bundle: fi.Bundle) -> fi.Table:
    """The `subjects` in each `observed` and `predicted` class, and their `share` of the former.

    The likeliest class is predicted, or for two classes the event from `cutoff`. Classes that tie
    share the subject, unless a classifier's `predict` chooses one. With more than 10 classes,
    confusions that never occur have no row, and a report prints the commonest. It also prints the
    percentages that are correct.
    """
    table = class_table(bundle)
    lists_every_cell = bundle.n_classes <= _MOST_IN_GRID
    is_correct = np.eye(len(table), dtype=bool)
    observed, predicted = np.nonzero((table > 0) | is_correct | lists_every_cell)
    labels = pd.Index(class_labels(bundle))
    subjects = table[observed, predicted]
    columns = {
        "observed": labels[observed],
        "predicted": labels[predicted],
        "subjects": subjects,
        "share": subjects / table.sum(axis=1)[observed],
    }
    if bundle.n_classes == 2:
        legend = fi.Note("legend", f"The cutoff is {bundle.cutoff_text}.")
    elif lists_every_cell:
        legend = fi.Note("legend", _SHARES)
    else:
        legend = _ONLY_COMMONEST
    return fi.Table(columns, fi.Note.of(legend, WEIGHTED if bundle.sampling_weighted else ""))
