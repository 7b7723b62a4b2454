"""The table `effects`: average marginal effects, as differences or ratios of risks."""

import math
from collections.abc import Hashable, Iterator
from functools import cache, partial
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared import margins
from fitindex_plugins.shared.likelihood import p_text
from fitindex_plugins.shared.records import PrintedRow, Record
from fitindex_plugins.shared.wording import legend

COLUMNS = ["term", "level", "reference", "class", "contrast", "estimate", "std_error"]
COLUMNS += ["lower", "upper", "df", "p_value"]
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
            return "", f"{style.term(term)}, per unit"
        level = style.level_of(term, row["level"])
        reference = style.level_of(term, row["reference"])
        return "", f"{style.term(term)}: {level} vs {reference}"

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
        keys=["term", "level", "reference"],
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
    bundle: fi.Bundle, *, contrast: Literal["difference", "ratio"] = "difference"
) -> fi.Table:
    """Average marginal effects: how the mean predicted risk changes with each column.

    A level is set against the reference, with everyone given each in turn. A number has the mean
    slope of the risk. Columns are followed through splines, transforms, interactions and the
    offset. As a `ratio`, a number's effect is exp(mean slope / mean risk).
    """
    fit = bundle.fit
    as_ratio = contrast == "ratio"
    rows = []
    for name in fit.variables:
        is_in_a_term = any(name in sources for sources in fit.predictor.sources.values())
        for level, reference, quantity in _contrasts(fit, name, as_ratio=as_ratio):
            effect = margins.estimates(fit, quantity, bundle.level, [name])
            if not is_in_a_term:
                effect = _assumed(effect)
            p_value = 2 * special.stdtr(effect.df, -np.abs(effect.estimate / effect.std_error))
            if as_ratio:
                effect = _exponentiated(effect)
            labels = {
                "term": str(name),
                "level": level,
                "reference": reference,
                "contrast": contrast,
            }
            rows += margins.rows_of(fit, effect, labels, p_value=p_value)
    summary = legend(
        _MEANING[contrast],
        f"Means are over {margins.population_text(bundle)}.",
        margins.intervals_text(fit, bundle.level, "log" if as_ratio else ""),
        *margins.cautions(fit),
    )
    return margins.table_of(fit, rows, COLUMNS, summary)


def _assumed(effect: margins.Estimates) -> margins.Estimates:
    """Remove the uncertainty of an effect that the offset fixes, and that was not estimated."""
    absent = np.full_like(effect.df, np.nan)
    note = effect.note or _ASSUMED
    return effect._replace(std_error=absent, lower=absent, upper=absent, df=absent, note=note)


def _exponentiated(log_ratio: margins.Estimates) -> margins.Estimates:
    """Turn a log ratio into a ratio, whose standard error is by the delta method."""
    ratio, lower, upper = np.exp([log_ratio.estimate, log_ratio.lower, log_ratio.upper])
    std_error = ratio * log_ratio.std_error
    return log_ratio._replace(estimate=ratio, std_error=std_error, lower=lower, upper=upper)


def _contrasts(
    fit: fi.Regression, name: Hashable, *, as_ratio: bool
) -> Iterator[tuple[str, str, margins.Quantity]]:
    """Yield the level, the reference and the quantity of each effect of a column.

    A number has one effect, with no level or reference. A ratio's quantity is its logarithm.
    """
    variable = fit.variable(name)

    def slope() -> tuple[Array, Array]:
        mean_slope, slope_gradient = fit.mean_slope(name)
        if not as_ratio:
            return mean_slope, slope_gradient
        risk, risk_gradient = fit.mean_risk()
        relative_slope = mean_slope / risk
        # The quotient rule. A gradient has one more axis than its value.
        gradient = (slope_gradient - relative_slope[..., None] * risk_gradient) / risk[..., None]
        return relative_slope, gradient

    def risk_or_its_log(level: Hashable) -> tuple[Array, Array]:
        risk, gradient = fit.mean_risk({name: level})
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
