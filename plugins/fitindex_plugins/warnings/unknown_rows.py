import fitindex as fi
from fitindex_plugins.shared.checking import Outcomes, not_applicable


@fi.report_warning(
    label="Possible reuse of training data",
    order=90,
    multiclass=True,
    supports=["design", "censoring", "imputations", "validation"],
)
def unknown_rows(view: fi.View) -> Outcomes:
    """Nothing shows whether an estimator was trained on the rows being scored."""
    note = fi.Note(
        "unknown_rows",
        "These results assume that the model was trained on other data.",
        "If it was, give this data as test=.",
    )
    declared = not_applicable("The call shows whether the model was trained on these rows.")
    return view.each(lambda bundle: note if bundle.maybe_seen else declared)
