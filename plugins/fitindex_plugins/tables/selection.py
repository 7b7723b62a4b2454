"""The table `selection`: how often a validated search chose each term."""

import pandas as pd

import fitindex as fi


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, str]]:
    return [
        {
            "": style.term(row["term"]),
            "Chosen in": f"{row['share']:.0%}",
            "section": style.section(row),
        }
        for row in table.to_dict("records")
    ]


@fi.report_table(
    label="Terms selected",
    order=2,
    joint=True,
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def selection(view: fi.View) -> pd.DataFrame:
    """After validating a search, the share of the resamples in which each term was chosen."""
    rows = [
        (model, term, share)
        for model, share_by_term in view.selections().items()
        for term, share in share_by_term.items()
    ]
    if not rows:
        finding = "The table needs a validated model that selects its terms."
        advice = "" if view.method else "Use fi.validate()."
        raise fi.Undefined(fi.Note("needs_folds", finding, advice))
    return pd.DataFrame(rows, columns=["model", "term", "share"])
