"""The table `effects`: average marginal effects, as differences or ratios of risks."""

import math
from collections.abc import Collection, Hashable, Iterator, Mapping
from functools import cache, partial
from typing import Literal

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared import chosen, margins
from fitindex_plugins.shared.likelihood import p_text
from fitindex_plugins.shared.records import PrintedRow, Record
from fitindex_plugins.shared.wording import legend

_NAMES = ["term", "level", "reference"]
_NUMBERS = ["class", "contrast", "estimate", "std_error", "lower", "upper", "df", "p_value"]
_ASSUMED = fi.Note(
    "only_in_offset",
    "The variable is only in the offset, so its effect is assumed, and not tested.",
)
_MEANING = {
    "difference": (
        "The effect of a level is the mean risk if everyone had that level, minus the mean risk "
        "if everyone had the reference level. The effect of a numeric predictor is the mean slope "
        "of the risk, per unit."
    ),
    "ratio": (
        "The ratio for a level is the mean risk if everyone had that level, divided by the mean "
        "risk if everyone had the reference level. The ratio for a numeric predictor is the "
        "factor per unit by which the mean risk changes, as everyone's value rises a little."
    ),
}


def _display(table: pd.DataFrame, style: fi.Style) -> list[PrintedRow]:
    are_ratios = table["contrast"].iloc[0] == "ratio"
    no_effect = 1 if are_ratios else 0

    def places_needed(rows: pd.DataFrame) -> int:
        """Return the decimals that show how far an effect and its limits are from no effect."""
        distances = np.abs(rows[["estimate", "lower", "upper"]].to_numpy(float) - no_effect)
        return style.places([min(np.nanmax(distances, initial=0), 1)])

    # All the effects get one number of decimals, unless a slope in small units needs many more.
    needed_by_effect = [places_needed(rows) for _, rows in table.groupby(["term", "level"])]
    common_places = max((needed for needed in needed_by_effect if needed <= 4), default=0)

    def label(row: Record) -> tuple[str, str]:
        term = row["term"]
        if not row["reference"] and not row["level"]:
            return chosen.under_setting(f"{style.term(term)}, per unit", row, style)
        level = style.level_of(term, row["level"])
        reference = style.level_of(term, row["reference"])
        return chosen.under_setting(f"{style.term(term)}: {level} vs {reference}", row, style)

    def cell(row: Record, places: int) -> tuple[str, ...]:
        if are_ratios:
            value, limits = style.ratio(row["estimate"], row["lower"], row["upper"], places)
        else:
            value = style.number(row["estimate"], places)
            limits = style.interval(row["lower"], row["upper"], places)
        return value, limits, "" if math.isnan(row["p_value"]) else p_text(row["p_value"])

    return margins.side_by_side(
        table,
        style,
        heading="Risk ratio" if are_ratios else "Risk difference",
        label=label,
        keys=[*_NAMES, *chosen.setting_columns(table)],
        cell=cell,
        places=lambda rows: max(common_places, places_needed(rows)),
    )


@fi.report_table(
    label="Average marginal effects",
    order=11,
    multiclass=True,
    by_group=False,
    of_coefficients=True,
    default=False,
    aliases=["margins", "ame", "dydx"],
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def effects(
    bundle: fi.Bundle,
    *,
    contrast: Literal["difference", "ratio"] = "difference",
    terms: object = None,
    at: object = None,
) -> fi.Table:
    """Average marginal effects: how the mean predicted risk changes with each column.

    A level is set against the reference, with everyone given each in turn. A number has the mean
    slope of the risk. Columns are followed through splines, transforms, interactions and the
    offset. As a `ratio`, a number's effect is exp(mean slope / mean risk). `terms` chooses the
    columns. `at` gives everyone each combination of some values first, as in `risks`.
    """
    fit = bundle.fit
    at_values = chosen.values_by_column(fit, at)
    names = fit.variables if terms is None else _named_columns(fit, terms, at_values)
    used = [name for name in names if name in fit.variables]
    if names and not used:
        raise fi.Undefined(chosen.unused_text(fit, names))
    rows: list[Record] = []
    for name in used:
        rows += _rows(bundle, name, at_values, contrast)
    summary = legend(
        _MEANING[contrast],
        f"Means are over {margins.population_text(bundle)}.",
        "Everyone is first given the values that a row states." if at_values else "",
        chosen.unused_text(fit, dict.fromkeys([*names, *at_values])),
        margins.intervals_text(fit, bundle.level, "log" if contrast == "ratio" else ""),
        *margins.cautions(fit),
    )
    return margins.table_of(fit, rows, [*_NAMES, *chosen.labels_of(at_values), *_NUMBERS], summary)


def _named_columns(
    fit: fi.Regression, terms: object, set_columns: Collection[Hashable]
) -> list[Hashable]:
    """Return the columns in the option `terms`, as the table spells them."""
    variables = [fit.variable(name) for name in chosen.term_names(terms)]
    for variable in variables:
        if variable.levels and variable.name in set_columns:
            raise fi.InputError(
                f"The effect of {variable.name!r} compares its levels, so at cannot also set it."
            )
    return list(dict.fromkeys(variable.name for variable in variables))


def _rows(
    bundle: fi.Bundle, name: Hashable, at_values: Mapping[Hashable, list[Hashable]], contrast: str
) -> Iterator[Record]:
    """Yield the rows of one column: each of its effects, at each setting."""
    fit = bundle.fit
    as_ratio = contrast == "ratio"
    is_in_a_term = any(name in sources for sources in fit.predictor.sources.values())
    # A slope can be taken at a value of its own column, but levels cannot be compared at one.
    settings = chosen.combinations(at_values, without=name if fit.variable(name).levels else None)
    by_setting = [_contrasts(fit, name, setting, as_ratio=as_ratio) for setting in settings]
    for same_effect in zip(*by_setting, strict=True):
        for setting, (level, reference, quantity) in zip(settings, same_effect, strict=True):
            effect = margins.estimates(fit, quantity, bundle.level, [name])
            if not is_in_a_term:
                effect = effect.assumed(effect.note or _ASSUMED)
            effect = effect._replace(note=fi.Note.of(effect.note, chosen.range_note(fit, setting)))
            p_value = effect.p_value
            if as_ratio:
                effect = _exponentiated(effect)
            labels = {
                "term": str(name),
                "level": level,
                "reference": reference,
                "contrast": contrast,
            }
            yield from margins.rows_of(
                fit, effect, labels | chosen.labels_of(setting), p_value=p_value
            )


def _exponentiated(log_ratio: margins.Estimates) -> margins.Estimates:
    """Turn a log ratio into a ratio, whose standard error is by the delta method."""
    ratio, lower, upper = np.exp([log_ratio.estimate, log_ratio.lower, log_ratio.upper])
    std_error = ratio * log_ratio.std_error
    return log_ratio._replace(estimate=ratio, std_error=std_error, lower=lower, upper=upper)


def _contrasts(
    fit: fi.Regression, name: Hashable, setting: chosen.Setting, *, as_ratio: bool
) -> Iterator[tuple[str, str, margins.Quantity]]:
    """Yield the level, the reference and the quantity of each effect of a column.

    A number has one effect, with no level or reference. A ratio's quantity is its logarithm.
    """
    variable = fit.variable(name)

    def slope() -> tuple[Array, Array]:
        mean_slope, slope_gradient = fit.mean_slope(name, setting)
        if not as_ratio:
            return mean_slope, slope_gradient
        risk, risk_gradient = fit.mean_risk(setting)
        relative_slope = mean_slope / risk
        # The quotient rule. A gradient has one more axis than its value.
        gradient = (slope_gradient - relative_slope[..., None] * risk_gradient) / risk[..., None]
        return relative_slope, gradient

    def risk_or_its_log(level: Hashable) -> tuple[Array, Array]:
        risk, gradient = fit.mean_risk(setting | {name: level})
        if as_ratio:
            return np.log(risk), gradient / risk[..., None]
        return risk, gradient

    at_reference = cache(partial(risk_or_its_log, variable.reference))

    def against_reference(level: Hashable) -> tuple[Array, Array]:
        value, gradient = risk_or_its_log(level)
        reference_value, reference_gradient = at_reference()
        return value - reference_value, gradient - reference_gradient

    if not variable.levels:
        yield "", "", slope
    for level in variable.levels:
        if level != variable.reference:
            yield str(level), str(variable.reference), partial(against_reference, level)
