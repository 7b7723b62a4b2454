"""The table `folds`: each index in each fold of a cross-validation."""

import math

import pandas as pd

import fitindex as fi

_NOT_INDICES = ("model", "round", "fold", "subjects", "events")
_MOST_PRINTED = 6
_MAIN_INDICES = ("auc", "brier", "calibration_slope", "oe_ratio")
"""A table of more than `_MOST_PRINTED` indices prints only these."""


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, str]]:
    keys = [str(name) for name in table if name not in _NOT_INDICES]
    if len(keys) > _MOST_PRINTED:
        keys = [key for key in _MAIN_INDICES if key in keys]
    places = {key: style.places(table[key]) for key in keys}
    has_several_rounds = table["round"].nunique() > 1
    lines = []
    for row in table.to_dict("records"):
        held_out = str(row["fold"])
        if has_several_rounds:
            held_out = f"repeat {row['round']}, {held_out}"
        line = {
            "Held out": held_out,
            "Subjects": style.number(row["subjects"], 0),
            "Events": style.number(row.get("events", math.nan), 0),
        }
        for key in keys:
            line[style.index(key)] = style.number(row[key], places[key]) or "-"
        line["section"] = style.section(row)
        lines.append(line)
    return lines


@fi.report_table(
    label="Folds",
    order=3,
    joint=True,
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def folds(view: fi.View) -> fi.Table:
    """After cross-validation, each index in each fold. Clusters held out in turn are named.

    A report prints the table when at most 12 clusters are held out in turn, for up to 4 models.
    """
    table = view.folds()
    is_short = table["fold"].nunique() <= 12 and len(view.models) <= 4
    return fi.Table(table, usual=is_short and _folds_are_centres(view))


def _folds_are_centres(view: fi.View) -> bool:
    """Random folds differ only by chance, so a reader has nothing to learn from each."""
    try:
        view.centres()
    except fi.Undefined:
        return False
    return True
