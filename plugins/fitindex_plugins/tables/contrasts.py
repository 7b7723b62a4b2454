"""The table `contrasts`: the odds ratio between values of a column, through all of its terms."""

import math
from collections.abc import Collection, Hashable, Iterator, Mapping
from functools import cache

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import Array, check_bins
from fitindex_plugins.shared import chosen, margins
from fitindex_plugins.shared.decimals import ratio_places, ratio_texts
from fitindex_plugins.shared.likelihood import p_text
from fitindex_plugins.shared.records import PrintedRow, Record
from fitindex_plugins.shared.wording import joined, legend, named, note_column

_NAMES = ["term", "level", "reference"]
_NUMBERS = ["estimate", "lower", "upper", "difference", "difference_std_error", "df", "p_value"]
_ODDS_RATIO = "odds ratio"
_CONTRASTS = fi.Method("Wald contrasts of the linear predictor", "Harrell (2015)")
_FIXED = fi.Note(
    "fixed_contrast",
    "No coefficient tells the two values apart, so the contrast is assumed, and not tested.",
)
_QUARTILES = (
    "A numeric predictor goes from its lower to its upper quartile, or over its whole range if "
    "those are equal."
)
_ODDS = {
    "binomial": "the odds of the event",
    "ordinal": "the odds of being above any one class",
    "multinomial": "the odds of a class against the base class",
}


def _display(table: pd.DataFrame, style: fi.Style) -> list[PrintedRow]:
    ratios = table.loc[table["measure"] == _ODDS_RATIO, ["estimate", "lower", "upper"]]
    places_of_ratios = ratio_places(ratios.to_numpy(float), style)

    def label(row: Record) -> tuple[str, str]:
        term = row["term"]
        level = style.level_of(term, row["level"])
        reference = style.level_of(term, row["reference"])
        return chosen.under_setting(f"{style.term(term)}: {level} vs {reference}", row, style)

    def cell(row: Record, places: int) -> tuple[str, ...]:
        if row["measure"] == _ODDS_RATIO:
            value, limits = ratio_texts(
                row["estimate"], row["lower"], row["upper"], places_of_ratios, style
            )
        else:
            value = style.number(row["estimate"], places)
            limits = style.interval(row["lower"], row["upper"], places)
        return value, limits, "" if math.isnan(row["p_value"]) else p_text(row["p_value"])

    return margins.side_by_side(
        table,
        style,
        heading={row["model"]: row["measure"].capitalize() for row in table.to_dict("records")},
        label=label,
        keys=[*_NAMES, *chosen.setting_columns(table)],
        cell=cell,
        places=lambda rows: style.places(list(rows["difference"])),
    )


@fi.report_table(
    label="Contrasts",
    order=11,
    multiclass=True,
    by_group=False,
    of_coefficients=True,
    default=False,
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def contrasts(
    bundle: fi.Bundle, *, term: object = None, values: object = None, at: object = None
) -> fi.Table:
    """The odds ratio between values of a column, through its splines and interactions.

    Each later one of the `values` of the column `term` is set against the first. By default they
    are its levels, or its lower and upper quartiles, and without `term` each column has its turn.
    `at` sets the columns that it interacts with, as in `risks`. Under a link other than the logit,
    the estimate is the difference in the linear predictor.
    """
    fit = bundle.fit
    at_values = chosen.values_by_column(fit, at)
    if term is None and values is not None:
        raise fi.InputError('values needs a column to belong to, such as term="age".')
    names = fit.variables if term is None else [_named_column(fit, term, at_values)]
    rows: list[Record] = []
    for name in names:
        rows += _rows(bundle, name, _compared_values(fit, name, values), at_values)
    if not rows:
        raise fi.Undefined(fi.Note("no_predictors", "The model has no predictor that varies."))

    classes = ["class", "base"] if fit.family == "multinomial" else []
    columns = [*_NAMES, *chosen.labels_of(at_values), *classes, "measure", *_NUMBERS]
    table = pd.DataFrame(rows, columns=columns)
    # As objects, whole numbers stay whole beside the rows of a model that has no classes.
    table = table.astype(dict.fromkeys(classes, object))
    table["note"] = note_column(row["note"] for row in rows)
    has_default_numbers = values is None and any(not fit.variable(name).levels for name in names)
    summary = legend(
        _meaning(fit),
        _QUARTILES if has_default_numbers else "",
        chosen.unused_text(fit, at_values),
        *_about_intervals(fit, bundle.level),
    )
    return fi.Table(table, summary, methods=[] if fit.no_tests else [_CONTRASTS, fit.method])


def _named_column(
    fit: fi.Regression, term: object, at_values: Mapping[Hashable, list[Hashable]]
) -> Hashable:
    """Return the column `term` as the table spells it, if `at` determines its contrasts."""
    if not isinstance(term, str | int):
        raise fi.InputError(f'term must be the name of one column, such as "age", not {term!r}.')
    name = fit.variable(term).name
    if name in at_values:
        raise fi.InputError(
            f"at cannot set {name!r}, which is the term. Give its values in values."
        )
    if name not in fit.variables:
        raise fi.Undefined(chosen.unused_text(fit, [name]))
    if reason := _why_open(fit, name, at_values):
        raise fi.InputError(reason)
    return name


def _why_open(fit: fi.Regression, name: Hashable, set_columns: Collection[Hashable]) -> str:
    """Return a note if a column's contrasts depend on columns that have not been set."""
    unset = [named(str(other)) for other in fit.modifiers(name) if other not in set_columns]
    if not unset:
        return ""
    return fi.Note(
        "needs_at",
        "The contrast of {term} depends on {others}.",
        "Give values of {others} in the table's option at.",
        term=str(name),
        others=joined(unset),
    )


def _compared_values(fit: fi.Regression, name: Hashable, values: object) -> list[Hashable]:
    """Return a column's reference value, and then the values to set against it."""
    variable = fit.variable(name)
    if values is not None:
        compared = margins.chosen_values(fit, name, values)
        if len(compared) < 2:
            raise fi.InputError(
                f"values must have at least two different values of {name!r}, such as [40, 60]. "
                "The first is the reference."
            )
        check_bins("The number of values", len(compared), 2)
        return compared
    if variable.levels:
        return list(dict.fromkeys([variable.reference, *variable.levels]))
    quartiles = margins.rounded_quantiles(fit, name, [0.25, 0.75])
    if len(quartiles) == 2:
        return quartiles
    return list(map(variable.held, variable.quantiles([0, 1])))  # As in rms::datadist.


def _rows(
    bundle: fi.Bundle,
    name: Hashable,
    values: list[Hashable],
    at_values: Mapping[Hashable, list[Hashable]],
) -> Iterator[Record]:
    """Yield a row for each value after the first, for each setting, and for each equation."""
    fit = bundle.fit
    reference, *others = values
    is_ratio = fit.link.name == "logit"
    for value in others:
        for setting in chosen.combinations(at_values, without=name):
            difference = _difference(bundle, name, value, reference, setting)
            with_limits = np.array([difference.estimate, difference.lower, difference.upper])
            estimate, lower, upper = np.exp(with_limits) if is_ratio else with_limits
            for equation, p_value in enumerate(difference.p_value):
                row = {
                    "term": str(name),
                    "level": str(chosen.whole_as_int(value)),
                    "reference": str(chosen.whole_as_int(reference)),
                    "class": fit.classes[1 + equation],
                    "base": fit.classes[0],
                    "measure": _ODDS_RATIO if is_ratio else f"{fit.link.name} difference",
                    "estimate": estimate[equation],
                    "lower": lower[equation],
                    "upper": upper[equation],
                    "difference": difference.estimate[equation],
                    "difference_std_error": difference.std_error[equation],
                    "df": difference.df[equation],
                    "p_value": p_value,
                    "note": difference.note,
                }
                yield dict((row | chosen.labels_of(setting)).items())


def _difference(
    bundle: fi.Bundle, name: Hashable, value: Hashable, reference: Hashable, setting: chosen.Setting
) -> margins.Estimates:
    """Estimate one difference in the linear predictor, which has an element for each equation."""
    fit = bundle.fit
    n_equations = len(fit.classes) - 1 if fit.family == "multinomial" else 1

    @cache
    def contrast() -> tuple[Array, Array]:
        if reason := _why_open(fit, name, setting):
            raise fi.Undefined(reason)
        return fit.contrast(name, value, reference, setting)

    difference = margins.estimates(fit, contrast, bundle.level, [name], n_equations)
    if np.isnan(difference.estimate).all():
        return difference
    _, gradient = contrast()
    if not gradient.any():
        return difference.assumed(_FIXED)
    modifiers = {other: setting[other] for other in fit.modifiers(name)}
    beyond_range = chosen.range_note(fit, {name: value}, {name: reference}, modifiers)
    return difference._replace(note=fi.Note.of(difference.note, beyond_range, fit.caveat))


def _meaning(fit: fi.Regression) -> str:
    """Say what the estimates are."""
    if fit.link.name == "logit":
        return (
            f"Each odds ratio compares {_ODDS[fit.family]} at two values of a predictor, with the "
            "other predictors held fixed."
        )
    meaning = (
        f"Under the {fit.link.name} link a contrast is not an odds ratio. It is the difference "
        "in the linear predictor between two values of a predictor, with the other predictors held "
        "fixed."
    )
    if fit.family == "ordinal":
        meaning += " A positive difference favours higher classes."
    return meaning


def _about_intervals(fit: fi.Regression, level: float) -> list[str]:
    """Return the sentences that say how the intervals were found, or why there are none."""
    if fit.no_tests:
        return ["No intervals or tests are reported.", fit.no_tests]
    text = f"Intervals are {100 * level:g}%, by Wald's method"
    if fit.design_based:
        text += ", allowing for the sampling design"
    if fit.pooled:
        text += ", pooled over the imputations"
    sentences = [f"{text}."]
    if fit.penalty:
        sentences.append(
            "Estimates are by Firth's method. The coefficients' own intervals are from the profile "
            "likelihood, and so differ from these."
        )
    return sentences
