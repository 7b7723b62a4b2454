import fitindex as fi
from fitindex_plugins.shared.checking import Outcomes, in_quotes, not_applicable


@fi.report_warning(
    label="Missing predictions",
    order=5.5,
    multiclass=True,
    supports=["design", "censoring", "imputations", "validation"],
)
def missing_predictions(view: fi.View) -> Outcomes:
    """Over 15% of the subjects have no prediction from a model that is not a formula."""
    regression = not_applicable("The rows that a regression drops are counted above the matrix.")
    outcomes: Outcomes = dict.fromkeys(view.formulas, regression)
    left_out_by_model = {
        model: left_out
        for model, left_out in view.left_out().items()
        if any(left_out.unscored) and model not in view.formulas
    }
    for model, n_scored in view.each(_subjects_unless_regression, models=left_out_by_model).items():
        if n_scored is None:
            outcomes[model] = regression
            continue
        left_out = left_out_by_model[model]
        n_unscored = sum(left_out.unscored)
        share = n_unscored / (n_scored + sum(left_out.others) + n_unscored)
        if share > 0.15:
            outcomes[model] = fi.Note(
                "missing_predictions",
                f"Model {{model}} has no prediction for {share:.0%} of the subjects, and is judged "
                "only on the others.",
                model=in_quotes(model),
            )
    return outcomes


def _subjects_unless_regression(bundle: fi.Bundle) -> float | None:
    """The subjects that a model is scored on, or None if its linear predictor is known."""
    return bundle.n if bundle.family is None else None
