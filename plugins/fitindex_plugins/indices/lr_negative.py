import math

import fitindex as fi
from fitindex_plugins.shared.diagnostic_ratio import diagnostic_ratio


@fi.fit_index(
    label="Negative likelihood ratio",
    given_outcome=True,
    in_text="negative likelihood ratio",
    group="classification",
    order=6.6,
    better="lower",
    range=(0, math.inf),
    needs=["both_classes"],
    default=False,
    references=["Simel, Samsa and Matchar (1991)"],
    at_cutoff=True,
    scale="log",
)
def lr_negative(bundle: fi.Bundle) -> fi.Result:
    """(1 - sensitivity) / specificity at `cutoff`: what a negative result multiplies the odds by.

    It is 0 with no false negatives, and infinite with no true negatives. On new, independent rows
    the interval is Koopman's score interval, which exists in those cases too.
    """
    return diagnostic_ratio(bundle, positive=False)
