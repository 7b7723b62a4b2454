import fitindex as fi
from fitindex_plugins.shared.checking import Outcomes


@fi.report_warning(
    label="Missing outcomes",
    order=5,
    multiclass=True,
    supports=["design", "censoring", "imputations", "validation"],
)
def missing_outcomes(view: fi.View) -> Outcomes:
    """Over 15% of the rows were dropped because they have no outcome."""
    if view.missing_outcomes <= 0.15:
        return {}
    finding = (
        f"The outcome is missing in {view.missing_outcomes:.0%} of the rows, and the results "
        "may not hold for those."
    )
    advice = (
        "If their follow-up was cut short, dropping them overstates the event rate: give each "
        "subject's status, with time= and horizon=."
    )
    return dict.fromkeys(view.models, fi.Note("missing_outcomes", finding, advice))
