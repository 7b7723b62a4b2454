import fitindex as fi
from fitindex_plugins.shared.averages import Average, average_over_classes
from fitindex_plugins.shared.confusion import confusion, with_wilson


@fi.fit_index(
    label="Negative predictive value",
    in_text="negative predictive value",
    group="classification",
    order=6,
    better="higher",
    range=(0, 1),
    default=False,
    multiclass=True,
    at_cutoff=True,
    scale="logit",
    if_undefined=0.0,
)
def npv(bundle: fi.Bundle, *, average: Average = "auto") -> fi.Result:
    """The share of predicted non-events that are non-events, at `cutoff`.

    With more than two classes, see `f1` for `average`.
    """
    if bundle.n_classes > 2 or average != "auto":
        return average_over_classes(bundle, lambda table: (table.rejections, table.misses), average)
    table = confusion(bundle)
    predicted_non_events = table.rejections + table.misses
    if not predicted_non_events:
        raise fi.Undefined(fi.Note("one_side_of_cutoff", "Every prediction reaches the cutoff."))
    return with_wilson(bundle, table.rejections / predicted_non_events, predicted_non_events.value)
