"""The table `risks`: predictive margins, the mean predicted risks at set values of columns."""

from typing import Literal

import pandas as pd

import fitindex as fi
from fitindex_plugins.shared import chosen, margins
from fitindex_plugins.shared.records import PrintedRow, Record
from fitindex_plugins.shared.wording import legend

_NUMBERS = ["class", "estimate", "std_error", "lower", "upper", "df"]


def _display(table: pd.DataFrame, style: fi.Style) -> list[PrintedRow]:
    setting_columns = chosen.setting_columns(table)

    def label(row: Record) -> tuple[str, str]:
        """Name a row by its last setting, under a heading of the others."""
        if "term" in row:
            return style.term(row["term"]), style.level_of(row["term"], row["level"])
        if not setting_columns:
            return "", "All"
        settings = chosen.setting_texts(row, style)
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


@fi.report_table(
    label="Predicted risks",
    order=12,
    multiclass=True,
    by_group=False,
    default=False,
    of_coefficients=True,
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
    settings: list[tuple[chosen.Setting, dict[str, object]]] = []
    unused = ""
    if at is None:
        label_columns = ["term", "level"]
        for name in fit.variables:
            for value in margins.chosen_values(fit, name):
                settings.append(({name: value}, {"term": str(name), "level": str(value)}))
    else:
        values_by_column = chosen.values_by_column(fit, at)
        label_columns = list(chosen.labels_of(values_by_column))
        unused = chosen.unused_text(fit, values_by_column)
        for setting in chosen.combinations(values_by_column):
            settings.append((setting, chosen.labels_of(setting)))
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
        unused,
        margins.intervals_text(fit, bundle.level, "logit", others),
        *margins.cautions(fit),
    )
    return margins.table_of(fit, rows, [*label_columns, *_NUMBERS], summary, others=others)
