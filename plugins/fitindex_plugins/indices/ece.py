import numpy as np

import fitindex as fi
from fitindex_plugins.shared.confidence import confidence_bins, is_new_multiclass_data


@fi.fit_index(
    label="Expected calibration error",
    sets=["ml"],
    in_text="expected calibration error",
    group="calibration",
    order=8,
    better="lower",
    range=(0, 1),
    multiclass=True,
    default_if=is_new_multiclass_data,
    references=["Naeini, Cooper and Hauskrecht (2015)"],
    noise_inflated=True,
)
def ece(bundle: fi.Bundle, *, bins: int = 10) -> float:
    """The expected calibration error: the sum over bins of |observed - expected events|, over N.

    The bins of p have equal width, and each includes its upper edge. With more than two classes,
    p is the probability of the likeliest class, and the event is that this class is right.
    """
    _, expected, observed = confidence_bins(bundle, bins)
    return float(np.abs(observed - expected).sum() / bundle.n)
