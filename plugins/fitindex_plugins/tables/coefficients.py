"""The table `coefficients`: each parameter of a regression, with its test and its odds ratio."""

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.decimals import estimate_places, ratio_places, ratio_texts, row_places
from fitindex_plugins.shared.inference import FEW_UNITS, Inference, infer, rests_on_few_units
from fitindex_plugins.shared.widening import curve_parameters, slope_parameters
from fitindex_plugins.shared.wording import note_column

COLUMNS = [
    *("term", "estimate", "std_error", "z", "wald", "p_value", "odds_ratio", "lower", "upper"),
    *("estimate_lower", "estimate_upper", "tolerance", "vif", "reference", "note"),
    *("df", "profiled"),
]
NO_FIT = fi.Note(
    "needs_fit",
    "The table needs a verified maximum-likelihood fit with a design matrix, such as a formula.",
)
_ALIASED = fi.Note(
    "aliased", "The coefficient is aliased: its column is collinear with earlier columns."
)
_SEPARATED = fi.Note("separation", "The coefficient has no finite estimate, because of separation.")
_SINGLE_CLUSTER = fi.Note(
    "few_clusters", "No standard error: a single cluster determines the coefficient."
)


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, str]]:
    rows = table.to_dict("records")
    uses_t = "df" in table and np.isfinite(table["df"]).any()
    column_places = estimate_places(rows, style)
    places_of_ratios = ratio_places(table[["odds_ratio", "lower", "upper"]].to_numpy(), style)
    lines = []
    for row in rows:
        places = row_places(row, column_places, style)
        ratio, limits = ratio_texts(
            row["odds_ratio"], row["lower"], row["upper"], places_of_ratios, style
        )
        if np.isfinite(row["estimate"]) and row["odds_ratio"] in (0, np.inf):
            # The odds ratio is beyond the range of a float.
            ratio = f"exp({style.number(row['estimate'], places)})"
            limits = ""
        # Wald's statistic is left out beside a p-value from the profile likelihood.
        statistic = "" if row.get("profiled") else style.number(row["z"], 2)
        lines.append(
            {
                "": style.coefficient(row["term"], row["reference"]),
                "Estimate": style.number(row["estimate"], places) or "-",
                "SE": style.number(row["std_error"], places),
                "t" if uses_t else "z": statistic,
                "df": style.df(row["df"]) if uses_t and row["df"] < np.inf else "",
                "p": style.p_value(row["p_value"]),
                "Odds ratio": ratio,
                style.interval_heading: limits,
                "VIF": style.number(row["vif"], 2),
                "section": style.section(row),
                "note": row["note"],
            }
        )
    return lines


@fi.report_table(
    label="Coefficients",
    order=10,
    multiclass=True,
    by_group=False,
    of_coefficients=True,
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def coefficients(bundle: fi.Bundle, *, profile: bool = False) -> fi.Table:
    """Each coefficient with its Wald test and interval, its odds ratio and its VIF.

    Under a sampling design the standard errors are a sandwich's, and `z` is referred to t on `df`.
    With `profile`, and for a Firth fit, intervals and p-values come from the profile likelihood.
    """
    try:
        fit = bundle.fit
    except fi.Undefined:
        return fi.Table({name: [] for name in COLUMNS}, NO_FIT)
    inference = infer(fit, bundle.level, profile=profile)
    table = by_parameter(fit, inference)
    if fit.family == "ordinal":  # The thresholds go together, after the slopes.
        table = table.iloc[np.argsort(~slope_parameters(fit), kind="stable")]
    return fi.Table(table, inference.remark, methods=[inference.method] if inference.method else [])


def by_parameter(fit: fi.Regression, inference: Inference) -> pd.DataFrame:
    """Return the table's rows, in the order of the fit's parameters."""
    predictor = fit.predictor
    estimate = fit.coefficients
    std_error = np.sqrt(fit.covariance.diagonal())
    z = estimate / std_error
    profiled = inference.method == fit.profile_method

    ratios = np.exp([estimate, inference.lower, inference.upper])
    has_no_ratio = ~slope_parameters(fit) | curve_parameters(fit) | (fit.link.name != "logit")
    ratios[:, has_no_ratio] = np.nan
    odds_ratio, lower, upper = ratios

    vif = fit.by_parameter(fit.inflation, np.nan).astype(float)
    references = np.array([predictor.references.get(term, "") for term in predictor.terms], object)
    columns = {
        "term": fit.names,
        "estimate": estimate,
        "std_error": std_error,
        "z": z,
        "wald": z**2,
        "p_value": inference.p_value,
        "odds_ratio": odds_ratio,
        "lower": lower,
        "upper": upper,
        "estimate_lower": inference.lower,
        "estimate_upper": inference.upper,
        "tolerance": 1 / vif,
        "vif": vif,
        "reference": fit.by_parameter(references, "").tolist(),
        "note": note_column(_notes(fit, std_error)),
        "df": np.where(profiled, np.nan, fit.df),
        "profiled": np.full(len(estimate), profiled),
    }
    return pd.DataFrame(columns)


def _notes(fit: fi.Regression, std_error: Array) -> list[str]:
    """Return each parameter's note: the first caution that applies, or else the whole fit's."""
    cautions = [(fit.aliased, _ALIASED), (fit.unbounded, _SEPARATED)]
    if fit.design_based and not fit.no_tests:
        cautions.append((np.isnan(std_error), _SINGLE_CLUSTER))
        cautions.append((rests_on_few_units(fit), fi.Note.of(FEW_UNITS, fit.caveat)))
    notes = []
    for parameter in range(len(std_error)):
        applicable = (note for applies, note in cautions if applies[parameter])
        notes.append(next(applicable, fit.no_tests or fit.caveat))
    return notes
