"""The table `risks`: predictive margins, the mean predicted risks at set values of columns."""

import math
from collections.abc import Hashable, Mapping
from itertools import product
from typing import Literal

import pandas as pd

import fitindex as fi
from fitindex.numerics import check_bins
from fitindex_plugins.shared import margins
from fitindex_plugins.shared.records import PrintedRow, Record
from fitindex_plugins.shared.wording import joined, legend, named

_NUMBERS = ["class", "estimate", "std_error", "lower", "upper", "df"]
_AT = "at_"
"""The prefix of the columns of set values, so that their names cannot clash with the others."""
_USAGE = 'at must be a column, a list of columns, or look like {"sex": ["f", "m"], "age": 50}.'


def _display(table: pd.DataFrame, style: fi.Style) -> list[PrintedRow]:
    setting_columns = [name for name in table.columns if name.startswith(_AT)]

    def label(row: Record) -> tuple[str, str]:
        """Name a row by its last setting, under a heading of the others."""
        if "term" in row:
            return style.term(row["term"]), style.level_of(row["term"], row["level"])
        if not setting_columns:
            return "", "All"
        settings = []
        for column in setting_columns:
            name = column.removeprefix(_AT)
            value = style.level_of(name, _whole_as_int(row[column]))
            settings.append(f"{style.term(name)} = {value}")
        return ", ".join(settings[:-1]), settings[-1]

    def cell(row: Record, places: int) -> tuple[str, ...]:
        limits = style.interval(row["lower"], row["upper"], places)
        return style.number(row["estimate"], places), limits

    if "term" in table:
        keys = ["term", "level"]
    elif setting_columns:
        keys = setting_columns
    else:  # Nothing was set, so a constant column makes all the rows one quantity.
        table = table.assign(all=0)
        keys = ["all"]
    places = style.places([table["estimate"].median()])
    return margins.side_by_side(table, style, "Risk", label, keys, cell, lambda _: places)


def _whole_as_int(value: object) -> object:
    """Restore a whole number, which became a float in a column that also has fractions."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


@fi.report_table(
    label="Predicted risks",
    order=12,
    multiclass=True,
    by_group=False,
    default=False,
    aliases=["margins"],
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def risks(
    bundle: fi.Bundle, *, at: object = None, others: Literal["observed", "means"] = "observed"
) -> fi.Table:
    """The mean predicted risk, with the columns in `at` set to each combination of their values.

    `at` maps columns to values, codes or value labels. A column without values gets its levels or
    its quartiles, and without `at` each column does in turn. The `others` keep their observed
    values, or are put at their means.
    """
    fit = bundle.fit
    # Each setting maps columns to values, and goes with the labels that its rows get.
    settings: list[tuple[dict[Hashable, object], dict[str, object]]] = []
    unused = []
    if at is None:
        label_columns = ["term", "level"]
        for name in fit.variables:
            for value in margins.chosen_values(fit, name):
                settings.append(({name: value}, {"term": str(name), "level": str(value)}))
    else:
        values_by_column = _values_by_column(fit, at)
        label_columns = [f"{_AT}{name}" for name in values_by_column]
        unused = [named(str(name)) for name in values_by_column if name not in fit.variables]
        for values in product(*values_by_column.values()):
            setting: dict[Hashable, object] = dict(zip(values_by_column, values, strict=True))
            settings.append((setting, dict(zip(label_columns, values, strict=True))))
    rows = []
    for setting, labels in settings:
        rows += margins.rows_of(fit, margins.risk_at(fit, setting, others, bundle.level), labels)

    population = margins.population_text(bundle)
    if others == "means":
        meaning = (
            "Each estimate is the risk at those values, with the other predictors at their means "
            f"over {population}."
        )
    else:
        meaning = (
            f"Each estimate is the mean risk of {population}, if they all had those values and "
            "kept their other predictors."
        )
    summary = legend(
        meaning,
        fi.Note("", "The model does not use {names}.", names=joined(unused)) if unused else "",
        margins.intervals_text(fit, bundle.level, "logit", others),
        *margins.cautions(fit),
    )
    return margins.table_of(fit, rows, [*label_columns, *_NUMBERS], summary, others=others)


def _values_by_column(fit: fi.Regression, at: object) -> dict[Hashable, list[Hashable]]:
    """Return the values of each column that the option `at` names."""
    # Text that starts with a brace was meant as a mapping, and is refused below.
    if isinstance(at, str) and not at.startswith("{"):
        at = [at] if at in fit.variables else [name.strip() for name in at.split(",")]
    if isinstance(at, list | tuple) and all(isinstance(name, str | int) for name in at):
        at = dict.fromkeys(at)
    if not isinstance(at, Mapping):
        raise fi.InputError(_USAGE)
    chosen = {fit.variable(name).name: margins.chosen_values(fit, name, at[name]) for name in at}
    if len(chosen) < len(at):
        raise fi.InputError("at names one column twice.")
    check_bins("The number of combinations in at", math.prod(map(len, chosen.values())), 1)
    return chosen
