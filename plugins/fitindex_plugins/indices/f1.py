from dataclasses import replace

import fitindex as fi
from fitindex_plugins.shared.averages import (
    Average,
    as_accuracy,
    average_over_classes,
    small_classes_note,
)
from fitindex_plugins.shared.confusion import Confusion, Count, confusion


@fi.fit_index(
    label="F1 score",
    sets=["ml"],
    group="classification",
    order=7,
    better="higher",
    range=(0, 1),
    default=False,
    multiclass=True,
    at_cutoff=True,
    scale="logit",
    if_undefined=0.0,
)
def f1(bundle: fi.Bundle, *, average: Average = "auto") -> fi.Result:
    """2 TP / (2 TP + FP + FN) at `cutoff`: the harmonic mean of precision and recall.

    With more than two classes the likeliest is predicted, and each class is set against the rest.
    `average` combines them: "macro" is their mean, "weighted" weights them by their subjects, and
    "micro" adds up their counts first. "auto" is the event's value for two classes, and "macro"
    for more. As in scikit-learn, the classes are those that occur or are predicted, and a value of
    0 / 0 counts as 0, with a note. A mean over K classes has no interval if the harmonic mean of
    their sizes is under K, though a difference between models has.
    """
    if bundle.n_classes > 2 or average != "auto":
        mean = average_over_classes(bundle, _right_and_wrong, average)
        if average == "micro":
            return as_accuracy(bundle, mean)
        return replace(mean, no_interval=small_classes_note(bundle, average))
    right, wrong = _right_and_wrong(confusion(bundle))
    if not right + wrong:
        raise fi.Undefined(fi.Note("absent_class", "No event occurs or is predicted."))
    return fi.Result.of(right / (right + wrong))


def _right_and_wrong(table: Confusion[Count]) -> tuple[Count, Count]:
    """2 TP, and FN + FP."""
    return 2 * table.hits, table.misses + table.false_alarms
