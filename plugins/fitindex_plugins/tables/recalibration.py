"""The table `recalibration`: the numbers that a recalibration, a cutoff or a shrinkage learnt."""

import pandas as pd

import fitindex as fi

_NOTHING_LEARNT = fi.Note(
    "nothing_learnt",
    "No model has a recalibration, an estimated cutoff or a shrinkage factor.",
    "Use fi.Calibrated or fi.Cutoff.",
)
_OF_ALL_ROWS = fi.Note(
    "learnt",
    "These are the estimates from all the rows, which are the ones to apply to new data. "
    "Validation estimated them again in each resample.",
)


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, str]]:
    """Print every digit, since a rounded cutoff or knot may fall on the other side of a subject."""
    return [
        {
            "": row["parameter"],
            "Value": repr(float(row["value"])).removesuffix(".0"),
            "section": style.section(row),
        }
        for row in table.to_dict("records")
    ]


@fi.report_table(
    label="Recalibration",
    order=13,
    joint=True,
    multiclass=True,
    by_group=False,
    of_fit=True,
    default=False,
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def recalibration(view: fi.View) -> fi.Table:
    """What each model's recalibration, cutoff rule and shrinkage estimated, at full precision.

    After validation the numbers are those of the fit to all the rows. With imputations a model has
    them only if they are the same in every imputation.
    """
    rows = [
        (model, parameter, value)
        for model, parameters in view.learnt().items()
        for parameter, value in parameters.items()
    ]
    refusals = [
        fi.Note.of(fi.Note("", f'Model "{model}" is left out.'), reason)
        for model, reason in view.reasons.items()
    ]
    table = pd.DataFrame(rows, columns=["model", "parameter", "value"]).astype({"value": float})
    if not rows and view.reasons:
        raise fi.Undefined(next(iter(view.reasons.values())))
    if not rows:
        raise fi.Undefined(_NOTHING_LEARNT)
    summary = fi.Note.of(_OF_ALL_ROWS if view.method else "", *refusals)
    return fi.Table(table, summary)
