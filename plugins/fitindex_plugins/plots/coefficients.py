"""The plot `coefficients`: a forest plot of the models' odds ratios or estimates."""

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex_plugins.shared.alignment import keys_of
from fitindex_plugins.shared.curves import plain_log

_MOST_TERMS = 60
_LARGEST_LOG = 100
"""Beyond this a log axis can show no odds ratio, and the estimates are drawn."""


def _intercept(bundle: fi.Bundle) -> str | None:
    try:
        return bundle.fit.predictor.intercept
    except fi.Undefined:
        return None


def _has_interaction(bundle: fi.Bundle) -> bool:
    return any(len(factors) > 1 for factors in bundle.fit.predictor.factors.values())


@fi.report_plot(
    label="Coefficients",
    aliases=["forest", "odds_ratios"],
    order=6,
    multiclass=True,
    by_group=False,
    of_coefficients=True,
    supports=["design", "censoring", "imputations", "validation"],
)
def coefficients(panel: fi.Panel) -> None:
    """Each odds ratio with its interval, on a log axis. Other links show the estimates."""
    axes = panel.axes
    table = _slopes(panel)
    has_ratio = table["odds_ratio"].notna()
    every_model_has_ratios = set(table["model"][has_ratio]) == set(table["model"])
    as_ratios = every_model_has_ratios and bool(table["estimate"].abs().max() < _LARGEST_LOG)
    if as_ratios:
        table = table[has_ratio]
        axes.set_title("Odds ratios")
        panel.caption = (
            "Each odds ratio is adjusted for the other terms of its model, and is per unit for a "
            "numeric predictor."
        )
        if not has_ratio.all():
            panel.caption += " Splines and thresholds have no odds ratio."
    if any(panel.each(_has_interaction).values()):
        panel.caption += (
            " In a model with an interaction, the effect of each variable in it applies only "
            "where the other is 0 or at its reference level, and cannot be compared with another "
            "model's."
        )
    caveats = panel.each(lambda bundle: bundle.fit.caveat, models=list(table["model"].unique()))
    for caveat in filter(None, dict.fromkeys(caveats.values())):
        models = ", ".join(f'"{model}"' for model in caveats if caveats[model] == caveat)
        panel.caption += f" For {models}: {fi.Note.of(caveat).finding}"

    table = _with_lines(panel, table)
    first_in_line = table.drop_duplicates("line")
    names = list(zip(first_in_line["term"], first_in_line["reference"], strict=True))
    n_models = table["model"].nunique()
    if len(names) > _MOST_TERMS:
        panel.caption += f" The first {_MOST_TERMS} of {len(names):,} are shown."
        names = names[:_MOST_TERMS]
        table = table[table["line"] < _MOST_TERMS]
    _draw_estimates(panel, table, n_models, as_ratios=as_ratios)

    labels = [panel.coefficient(name, reference) for name, reference in names]
    axes.set_yticks(range(len(names)), labels)
    axes.set_ylim(len(names) - 0.5, -0.5)
    has_intervals = table["lower" if as_ratios else "estimate_lower"].notna().any()
    interval = f", with {100 * panel.level:g}% interval" if has_intervals else ""
    axes.set_xlabel(f"Odds ratio{interval} (log scale)" if as_ratios else f"Estimate{interval}")
    if as_ratios:
        axes.set_xscale("log")
        plain_log(axes.xaxis, *np.clip(axes.get_xlim(), 1e-300, 1e300))
    n_letters = max(map(len, labels)) + max(len(panel.text(model)) for model in panel.featured)
    panel.resize(4.2 + 0.08 * n_letters, 1.7 + len(names) * (0.2 + 0.06 * n_models))
    panel.legend |= {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def _slopes(panel: fi.Panel) -> pd.DataFrame:
    """Return the featured models' finite coefficients, other than their intercepts."""
    table = panel.table("coefficients")
    is_slope = table["term"] != table["model"].map(panel.each(_intercept))
    is_finite = np.isfinite(table["estimate"].astype(float))
    slopes: pd.DataFrame = table[is_slope & is_finite & table["model"].isin(panel.featured)]
    if not len(slopes):
        raise fi.Undefined(
            fi.Note("needs_fit", "The plot needs a maximum-likelihood fit with predictors.")
        )
    return slopes


def _with_lines(panel: fi.Panel, table: pd.DataFrame) -> pd.DataFrame:
    """Add the column `line`, which numbers the coefficients so that models share their lines."""
    keys_by_model = panel.each(lambda bundle: keys_of(bundle.fit).parameters)
    names = zip(table["model"], table["term"], strict=True)
    keys = pd.Series([keys_by_model[model][name] for model, name in names])
    lines, _ = keys.factorize()
    return table.assign(line=lines)


def _draw_estimates(
    panel: fi.Panel, table: pd.DataFrame, n_models: int, *, as_ratios: bool
) -> None:
    """Draw each model's points and bars a little apart within a line, and the line of no effect."""
    if as_ratios:
        columns = ["odds_ratio", "lower", "upper"]
    else:
        columns = ["estimate", "estimate_lower", "estimate_upper"]
    for position, (model, rows) in enumerate(table.groupby("model", sort=False)):
        value, lower, upper = rows[columns].to_numpy(float).T
        panel.has_intervals[str(model)] = bool(np.isfinite(lower).any())
        style = panel.style(str(model), markers=True) | {"linestyle": "none", "elinewidth": 0.9}
        y = rows["line"] + 0.6 * ((position + 0.5) / n_models - 0.5)
        panel.axes.errorbar(value, y, xerr=np.abs([value - lower, upper - value]), **style)
    panel.axes.axvline(1 if as_ratios else 0, **panel.guide)
