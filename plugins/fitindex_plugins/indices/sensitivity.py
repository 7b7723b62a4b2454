import fitindex as fi
from fitindex_plugins.shared.averages import Average, as_accuracy, average_over_classes
from fitindex_plugins.shared.confusion import confusion, with_wilson


@fi.fit_index(
    label="Sensitivity (recall)",
    given_outcome=True,
    sets=["ml"],
    in_text="sensitivity",
    aliases=["recall", "tpr"],
    group="classification",
    order=3,
    better="higher",
    range=(0, 1),
    default=False,
    multiclass=True,
    at_cutoff=True,
    scale="logit",
    if_undefined=0.0,
)
def sensitivity(bundle: fi.Bundle, *, average: Average = "auto") -> fi.Result:
    """The share of events that are predicted as events at `cutoff`. Also called recall.

    With more than two classes, see `f1` for `average`.
    """
    if bundle.n_classes > 2 or average != "auto":
        mean = average_over_classes(bundle, lambda table: (table.hits, table.misses), average)
        return as_accuracy(bundle, mean) if average in ("micro", "weighted") else mean
    table = confusion(bundle)
    events = table.hits + table.misses
    if not events:
        raise fi.Undefined(fi.Note("absent_class", "There are no events among these rows."))
    return with_wilson(bundle, table.hits / events, events.value)
