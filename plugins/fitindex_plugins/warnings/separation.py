import fitindex as fi
from fitindex_plugins.shared.checking import Outcomes, each_regression, in_quotes


@fi.report_warning(
    label="Separation",
    order=10,
    multiclass=True,
    supports=["design", "censoring", "imputations", "validation"],
)
def separation(view: fi.View) -> Outcomes:
    """A regression has an infinite coefficient, since it predicts some outcomes perfectly."""
    return each_regression(view, _separation_note)


def _separation_note(bundle: fi.Bundle) -> str:
    if not bundle.fit.separated:
        return ""
    return fi.Note(
        "separation",
        "Model {model} predicts some outcomes perfectly (separation), so it will be overconfident "
        "on new data.",
        model=in_quotes(bundle.model),
    )
