"""Predicted risks at set values, for the tables of effects, risks and contrasts, and their plot."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.inference import FEW_UNITS, rests_on_few_units
from fitindex_plugins.shared.records import Heading, PrintedRow, Record
from fitindex_plugins.shared.wording import note_column

_DELTA = fi.Method(
    "the delta method for predictive margins, with the predictors treated as fixed",
    "Lane and Nelder (1982)",
    "Oehlert (1992)",
)
_UNCONDITIONAL = fi.Method(
    "the delta method for predictive margins, with the unconditional variance",
    "Graubard and Korn (1999)",
)
_SINGLE_CLUSTER = fi.Note(
    "few_clusters",
    "No standard error: the estimate depends on a coefficient that a single cluster determines.",
)
Quantity = Callable[[], tuple[Array, Array]]
"""Gives a value for each imputation and class, and its gradient, laid out as in a `Mean`."""


class Estimates(NamedTuple):
    """One quantity with its uncertainty. Arrays have an element for each class that is reported."""

    estimate: Array
    std_error: Array
    lower: Array
    upper: Array
    df: Array
    note: str

    @property
    def p_value(self) -> Array:
        """Wald's test that the quantity is 0."""
        p_value: Array = 2 * special.stdtr(self.df, -np.abs(self.estimate / self.std_error))
        return p_value

    def assumed(self, note: str) -> "Estimates":
        """The same values without uncertainty, as the model assumes them."""
        absent = np.full_like(self.df, np.nan)
        return Estimates(self.estimate, absent, absent, absent, absent, note)


def classes_of(fit: fi.Regression) -> Sequence[Hashable]:
    """Return the classes that are reported: of two, only the event, and otherwise all."""
    return fit.classes[1:] if len(fit.classes) == 2 else fit.classes


def estimates(
    fit: fi.Regression,
    quantity: Quantity,
    level: float,
    columns: Collection[Hashable],
    n_reported: int | None = None,
) -> Estimates:
    """Estimate a quantity with its Wald interval, or else return NaN and the reason.

    `columns` names the table's columns that the quantity is about. Its last `n_reported` elements
    are estimated, which by default are those of `classes_of`.
    """
    n_reported = n_reported or len(classes_of(fit))
    try:
        value, gradient = quantity()
    except fi.Undefined as reason:
        absent = np.full(n_reported, np.nan)
        return Estimates(absent, absent, absent, absent, absent, reason.note)
    reported = slice(-n_reported, None)
    estimate, covariance, df = fit.delta_method(value[:, reported], gradient[:, reported])
    std_error = np.sqrt(covariance.diagonal())
    note = ""
    if fit.design_based and not fit.no_tests:
        if np.isnan(std_error).any():
            note = _SINGLE_CLUSTER
        elif _rests_on_few_units(fit, columns):
            note = FEW_UNITS
    half_width = special.stdtrit(df, (1 + level) / 2) * std_error
    df = np.where(np.isnan(std_error), np.nan, df)
    return Estimates(estimate, std_error, estimate - half_width, estimate + half_width, df, note)


def _rests_on_few_units(fit: fi.Regression, columns: Collection[Hashable]) -> bool:
    """Whether few clusters carry a coefficient of some term that reads these columns."""
    predictor = fit.predictor
    factors = {
        factor
        for factor, sources in predictor.sources.items()
        if not set(sources).isdisjoint(columns)
    }
    in_such_a_term = [
        not factors.isdisjoint(predictor.factors.get(term, ())) for term in predictor.terms
    ]
    return bool(rests_on_few_units(fit)[fit.by_parameter(in_such_a_term, False) > 0].any())


def risk_at(
    fit: fi.Regression, setting: Mapping[Hashable, object], others: str, level: float
) -> Estimates:
    """Estimate the risk with some columns set to values. The interval is on the logit scale.

    `others` is "means" to put the other columns at their means, or "observed" to leave them.
    """
    wald = estimates(fit, lambda: fit.mean_risk(setting, means=others == "means"), level, setting)
    risk = wald.estimate
    logit = special.logit(risk)
    half_width = (wald.upper - risk) / (risk * (1 - risk))
    lower, upper = special.expit([logit - half_width, logit + half_width])
    return wald._replace(lower=lower, upper=upper)


def chosen_values(fit: fi.Regression, name: Hashable, requested: object = None) -> list[Hashable]:
    """Return the `requested` values as the column holds them, or else its levels or quartiles."""
    variable = fit.variable(name)
    if requested is not None:
        if isinstance(requested, Iterable) and pd.api.types.is_list_like(requested):
            values = list(requested)
        else:
            values = [requested]
        if not values:
            raise fi.InputError(f"No values are given for {name!r}.")
        return list(dict.fromkeys(map(variable.held, values)))
    if variable.levels:
        return list(variable.levels)
    return rounded_quantiles(fit, name, [0.25, 0.5, 0.75])


def rounded_quantiles(
    fit: fi.Regression, name: Hashable, shares: Sequence[float]
) -> list[Hashable]:
    """Return a number's distinct quantiles, with as few digits as keep them close."""
    variable = fit.variable(name)
    quantiles = np.unique(variable.quantiles(shares))
    tolerance = 0.02 * (np.ptp(quantiles) or abs(quantiles[0]))
    for digits in range(3, 18):  # Round values are easier to read, if they can be told apart.
        rounded = [x if x.is_integer() else float(f"{x:.{digits}g}") for x in quantiles]
        if np.abs(quantiles - rounded).max() <= tolerance:
            break
    return list(dict.fromkeys(map(variable.held, rounded)))


def rows_of(
    fit: fi.Regression, by_class: Estimates, common: Mapping[str, object], **more: Array
) -> list[Record]:
    """Return a table's rows for one quantity, one for each class that is reported.

    Every row has the `common` values. The arrays in `more` have an element for each class.
    """
    arrays = by_class._asdict() | more | {"class": classes_of(fit)}
    note = arrays.pop("note")
    rows: list[Record] = []
    for values in zip(*arrays.values(), strict=True):
        row: dict[Hashable, object] = dict(common.items())
        row["note"] = note
        row.update(zip(arrays, values, strict=True))
        rows.append(row)
    return rows


def table_of(
    fit: fi.Regression,
    rows: Sequence[Record],
    columns: Sequence[str],
    *legend: str,
    others: str = "observed",
) -> fi.Table:
    """Make a table of the rows, with these `columns`, their notes, a legend and the methods."""
    if not rows:
        raise fi.Undefined(fi.Note("no_predictors", "The model has no predictor."))
    has_many_classes = len(fit.classes) > 2
    shown = [name for name in columns if name != "class" or has_many_classes]
    table = pd.DataFrame(rows, columns=shown)
    table["note"] = note_column(fi.Note.of(row["note"], fit.caveat) for row in rows)
    delta = _UNCONDITIONAL if _is_unconditional(fit, others) else _DELTA
    return fi.Table(table, fi.Note.of(*legend), methods=[] if fit.no_tests else [delta, fit.method])


def _is_unconditional(fit: fi.Regression, others: str) -> bool:
    """Whether the variance has a part for the sampling of rows, which a risk at the means lacks."""
    return fit.unconditional and others != "means"


def cautions(fit: fi.Regression) -> list[str]:
    """Return the sentences that a reader of any of these numbers should know about the fit."""
    sentences = []
    if fit.no_tests:
        sentences += ["No intervals or tests are reported.", fit.no_tests]
    if fit.penalty:
        sentences.append("Firth's penalty shrinks predicted risks towards one half.")
    if fit.separated:
        sentences.append(
            "Some coefficients are infinite, so perfectly predicted subjects have risks of 0 or 1."
        )
    return sentences


def intervals_text(
    fit: fi.Regression, level: float, scale: str = "", others: str = "observed"
) -> str:
    """Say how the intervals were found, if there are any."""
    if fit.no_tests:
        return ""
    text = f"Intervals are {100 * level:g}%, by the delta method"
    if scale:
        text += f", on the {scale} scale"
    if fit.design_based:
        text += ", allowing for the sampling design"
    if fit.pooled:
        text += ", pooled over the imputations"
    if _is_unconditional(fit, others):
        return (
            f"{text}. The variance is unconditional: it allows for the sampling of the predictors."
        )
    return f"{text}. The predictors are treated as fixed."


def population_text(bundle: fi.Bundle) -> str:
    """Return a phrase for the subjects whom the means are over."""
    text = "all the subjects that the model was fitted on"
    # With follow-up, the bundle is weighted for censoring even if there are no sampling weights.
    if (bundle.follow_up or bundle).sampling_weighted:
        text += ", with their sampling weights"
    return text


def side_by_side(
    table: pd.DataFrame,
    style: fi.Style,
    heading: str | Mapping[str, str],
    label: Callable[[Record], tuple[str, str]],
    keys: Iterable[str],
    cell: Callable[[Record, int], tuple[str, ...]],
    places: Callable[[pd.DataFrame], int],
) -> list[PrintedRow]:
    """Print a table with a row for each quantity and class, and a column for each model.

    Args:
        table: The rows of all the models.
        style: How the report writes numbers and names.
        heading: The heading of every model's column, or of each by model. If there are several
            models, the name follows.
        label: Gives a row's section and its name. With several classes those two become the
            section, and the class is the name.
        keys: The table's columns that together identify a quantity.
        cell: Prints a row's estimate with so many decimals.
        places: Gives the decimals for all the rows of one quantity.
    """
    headings = dict.fromkeys(table["model"], heading) if isinstance(heading, str) else heading
    if len(headings) > 1:
        headings = {model: f"{text}: {style.model(model)}" for model, text in headings.items()}
    lines_by_term: dict[str, list[PrintedRow]] = {}
    for _, rows in table.groupby(list(keys), sort=False, dropna=False):
        decimals = places(rows)
        line_by_class: dict[Hashable, PrintedRow] = {}
        notes_by_class: dict[Hashable, dict[Heading, str]] = {}
        for row in rows.to_dict("records"):
            section, name = label(row)
            class_label = None if pd.isna(row.get("class")) else row["class"]
            if class_label is not None:
                section = ": ".join(filter(None, [section, name]))
                name = style.class_of(class_label)
                if "base" in row:
                    name += f" vs {style.class_of(row['base'])}"
            blank: PrintedRow = {"": name}
            blank |= dict.fromkeys(headings.values(), "")
            blank |= {"section": section, "note": ""}
            line = line_by_class.setdefault(class_label, blank)
            is_absent = math.isnan(row["estimate"])
            line[headings[row["model"]]] = "-" if is_absent else cell(row, decimals)
            notes = notes_by_class.setdefault(class_label, {})
            notes[headings[row["model"]]] = row["note"]
            # A note that every model has goes on the row's name, and others go on their own cells.
            line["note"] = row["note"] if len(set(notes.values())) == 1 else notes
        # A level that only a later model has still goes with the other levels of its column.
        term = str(rows["term"].iloc[0]) if "term" in rows else ""
        lines_by_term.setdefault(term, []).extend(line_by_class.values())
    return [line for lines in lines_by_term.values() for line in lines]
