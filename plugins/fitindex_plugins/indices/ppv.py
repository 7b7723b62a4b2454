import fitindex as fi
from fitindex_plugins.shared.averages import Average, as_accuracy, average_over_classes
from fitindex_plugins.shared.confusion import confusion, with_wilson


@fi.fit_index(
    label="PPV (precision)",
    sets=["ml"],
    in_text="positive predictive value",
    aliases=["precision"],
    group="classification",
    order=5,
    better="higher",
    range=(0, 1),
    default=False,
    multiclass=True,
    at_cutoff=True,
    scale="logit",
    if_undefined=0.0,
)
def ppv(bundle: fi.Bundle, *, average: Average = "auto") -> fi.Result:
    """The share of predicted events that are events, at `cutoff`. Also called precision.

    With more than two classes, see `f1` for `average`.
    """
    if bundle.n_classes > 2 or average != "auto":
        mean = average_over_classes(bundle, lambda table: (table.hits, table.false_alarms), average)
        return as_accuracy(bundle, mean) if average == "micro" else mean
    table = confusion(bundle)
    predicted_events = table.hits + table.false_alarms
    if not predicted_events:
        raise fi.Undefined(fi.Note("one_side_of_cutoff", "No prediction reaches the cutoff."))
    return with_wilson(bundle, table.hits / predicted_events, predicted_events.value)
