import fitindex as fi
from fitindex_plugins.shared.averages import Average, average_over_classes
from fitindex_plugins.shared.confusion import confusion, with_wilson


@fi.fit_index(
    label="Specificity",
    given_outcome=True,
    in_text="specificity",
    aliases=["tnr"],
    group="classification",
    order=4,
    better="higher",
    range=(0, 1),
    default=False,
    multiclass=True,
    at_cutoff=True,
    scale="logit",
    if_undefined=0.0,
)
def specificity(bundle: fi.Bundle, *, average: Average = "auto") -> fi.Result:
    """The share of non-events that are predicted as non-events at `cutoff`.

    With more than two classes, see `f1` for `average`.
    """
    if bundle.n_classes > 2 or average != "auto":
        return average_over_classes(
            bundle, lambda table: (table.rejections, table.false_alarms), average
        )
    table = confusion(bundle)
    non_events = table.rejections + table.false_alarms
    if not non_events:
        raise fi.Undefined(fi.Note("absent_class", "There are no non-events among these rows."))
    return with_wilson(bundle, table.rejections / non_events, non_events.value)
