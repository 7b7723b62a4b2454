import math

import fitindex as fi
from fitindex_plugins.shared.diagnostic_ratio import diagnostic_ratio


@fi.fit_index(
    label="Positive likelihood ratio",
    given_outcome=True,
    in_text="positive likelihood ratio",
    group="classification",
    order=6.3,
    better="higher",
    range=(0, math.inf),
    needs=["both_classes"],
    default=False,
    references=["Simel, Samsa and Matchar (1991)"],
    at_cutoff=True,
    scale="log",
)
def lr_positive(bundle: fi.Bundle) -> fi.Result:
    """Sensitivity / (1 - specificity) at `cutoff`: what a positive result multiplies the odds by.

    It is 0 with no true positives, and infinite with no false positives. On new, independent rows
    the interval is Koopman's score interval, which exists in those cases too.
    """
    return diagnostic_ratio(bundle, positive=True)
