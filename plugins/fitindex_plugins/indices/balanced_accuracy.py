from dataclasses import replace

import numpy as np

import fitindex as fi
from fitindex_plugins.shared.averages import average_over_classes
from fitindex_plugins.shared.confusion import share_correct


@fi.fit_index(
    label="Balanced accuracy",
    given_outcome=True,
    in_text="balanced accuracy",
    group="classification",
    order=1.5,
    better="higher",
    range=(0, 1),
    multiclass=True,
    default=False,
    at_cutoff=True,
    scale="logit",
    if_undefined=lambda bundle: share_correct(bundle).value,
)
def balanced_accuracy(bundle: fi.Bundle) -> fi.Result:
    """The mean sensitivity of the classes that occur. With no skill it is 1 over their number."""
    if np.count_nonzero(bundle.class_counts) < 2:
        raise fi.Undefined(fi.Note("absent_class", "Only one class occurs among these rows."))
    mean = average_over_classes(
        bundle, lambda table: (table.hits, table.misses), "macro", observed_only=True
    )
    return replace(mean, aside="")
