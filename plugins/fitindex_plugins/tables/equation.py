"""The table `equation`: a fitted formula written out, so that it can be published or applied."""

import pandas as pd

import fitindex as fi
from fitindex_plugins.shared.wording import legend

_INVERSE_LINKS = {
    "logit": "1 / (1 + exp(-L))",
    "probit": "the standard normal distribution function at L",
    "cloglog": "1 - exp(-exp(L))",
    "loglog": "exp(-exp(-L))",
}


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, str]]:
    """Print each coefficient with the digits that the equation needs, whatever the report's are."""
    return [
        {
            "": style.term(row["term"]),
            "Coefficient": repr(float(row["coefficient"])).removesuffix(".0"),
            "Multiplied by": row["expression"] or "1",
            "section": style.section(row),
        }
        for row in table.to_dict("records")
    ]


@fi.report_table(
    label="Equation",
    order=12,
    multiclass=True,
    by_group=False,
    of_fit=True,
    default=False,
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def equation(bundle: fi.Bundle, *, tolerance: float = 1e-6) -> fi.Table:
    """A fitted formula in plain arithmetic, with its knots and scaling, and a row for each addend.

    Its numbers have the fewest digits that keep the linear predictor within `tolerance` of the
    fit's, in every row fitted.
    """
    try:
        fit = bundle.fit
    except fi.Undefined as reason:
        needs = "Only a formula has an equation, and only if it is not recalibrated."
        raise fi.Undefined(fi.Note("no_equation", needs)) from reason
    link, event, addends = fit.equation(tolerance)
    table = pd.DataFrame(addends, columns=["term", "coefficient", "expression"]).assign(link=link)
    sentences = [
        fi.Note("", "{event}.", event=fi.Note.of(event)),
        f"With the {link} link, its probability is {_INVERSE_LINKS[link]}, where L is the sum of "
        "the coefficients, each times its expression.",
    ]
    if any(level is not None for levels in fit.predictor.levels for level in levels):
        sentences.append("A condition counts 1 if it holds, and 0 if not.")
    if fit.predictor.bases:
        sentences.append("** is a power. Each k in max(x - k, 0) or max(k - x, 0) is a knot.")
    if fit.pooled:
        sentences.append("The coefficients are the means over the imputations.")
    elif fit.shrinkage is not None:
        sentences.append(
            "The predictors' coefficients include the shrinkage factor of "
            f"{fit.shrinkage or 0:.3f}."
        )
    return fi.Table(table, legend(*sentences))
