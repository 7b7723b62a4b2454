"""The table `diagnostics`: the residuals and the influence diagnostics of each row fitted."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.rows import CallerRows, row_legend

_MOST_PRINTED = 10
_BLOCK = 16_384
"""Rows at a time. Arrays of this size stay in the cache."""
_HEADINGS = {
    "p": "p",
    "pearson": "Pearson",
    "deviance": "Deviance",
    "leverage": "Leverage",
    "cooks": "Cook's D",
}


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, str]]:
    """Print each model's rows with the largest Cook's distances."""
    lines = []
    for model, rows in table.groupby("model", sort=False):
        section = style.model(str(model))
        if len(rows) > _MOST_PRINTED:
            section += f", top {_MOST_PRINTED}"
        most_influential = rows.loc[rows["cooks"].fillna(-1).nlargest(_MOST_PRINTED).index]
        places = {name: style.places(most_influential[name]) for name in _HEADINGS}
        for row in most_influential.to_dict("records"):
            line = {"Row": str(row["row"]), "section": section}
            for name, heading in _HEADINGS.items():
                line[heading] = style.number(row[name], places[name])
            line["Moves most"] = "" if pd.isna(row["term"]) else style.term(row["term"])
            line["By (SE)"] = style.number(row["dfbetas"], 2)
            lines.append(line)
    return lines


@fi.report_table(
    label="Influence of each row",
    order=30,
    by_group=False,
    default=False,
    display=_display,
    supports=["design", "censoring", "validation"],
)
def diagnostics(bundle: fi.Bundle) -> fi.Table:
    """Residuals, leverage and Cook's distance for each row fitted, as R's glm gives them.

    `term` is the coefficient that the row moves most. `dfbetas` is how far including the row moves
    it, in standard errors, by the one-step approximation. A report prints the ten rows with the
    largest Cook's distance.
    """
    fit = bundle.fit
    remark = (
        fi.Note("training_rows", "The diagnostics are for the training data.")
        if bundle.new_data
        else ""
    )
    return fi.Table(pd.DataFrame(by_row(fit), copy=False), fi.Note.of(remark, row_legend(fit)))


def by_row(fit: fi.Regression) -> dict[str, Any]:
    """Return the table's columns. The two observations of a grouped row are taken together."""
    influence = fit.influence(moves=True)
    rows = CallerRows(fit)
    eta = rows.first(fit.prediction)
    trials = rows.total(fit.counts)
    events = rows.total(fit.counts * fit.y)
    p, pearson, deviance = np.empty((3, len(eta)))
    for start in range(0, len(eta), _BLOCK):
        block = slice(start, start + _BLOCK)
        p[block], pearson[block], deviance[block] = _residuals(
            fit.link, eta[block], events[block], trials[block]
        )

    leverage = np.minimum(rows.total(influence.weight) * rows.first(influence.variance), 1)
    one_less_leverage = 1 - leverage
    one_less_leverage[one_less_leverage < 1e-10] = np.nan  # The row has a parameter to itself.
    move_per_score = rows.first(influence.move)
    name_codes, names = pd.factorize(np.array(fit.predictor.names, object))
    moves_nothing = (move_per_score == 0) | np.isnan(one_less_leverage)
    most_moved = np.where(moves_nothing, -1, name_codes[rows.first(influence.column)])
    rank = np.count_nonzero(~fit.aliased)
    return {
        "row": rows.first(fit.rows),
        "p": p,
        "pearson": pearson,
        "deviance": deviance,
        "leverage": leverage,
        "cooks": (pearson / one_less_leverage) ** 2 * leverage / rank,
        "term": pd.Categorical.from_codes(most_moved, pd.Index(names), validate=False),
        "dfbetas": move_per_score * rows.total(influence.score) / one_less_leverage,
    }


def _residuals(link: fi.Link, eta: Array, events: Array, trials: Array) -> tuple[Array, ...]:
    """Return each row's fitted probability, its Pearson residual and its deviance residual."""
    p = link.p(eta)
    q = link.q(eta)
    non_events = trials - events
    raw = events * q - non_events * p  # This is events - trials * p, but accurate where p nears 1.
    if ((events > 0) & (non_events > 0)).any():
        of_events = special.rel_entr(events, trials * p)
        half_deviance = of_events + special.rel_entr(non_events, trials * q)
    else:  # Each row has one outcome, so the saturated model's log-likelihood is 0.
        half_deviance = -trials * link.log_lik(events / trials, eta)
    pearson = np.divide(raw, np.sqrt(trials * p * q), out=np.zeros(len(p)), where=raw != 0)
    return p, pearson, np.copysign(np.sqrt(2 * np.maximum(half_deviance, 0)), raw)
