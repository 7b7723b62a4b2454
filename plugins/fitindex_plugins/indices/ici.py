import math

import fitindex as fi
from fitindex_plugins.shared.smoothing import lowess_gaps


@fi.fit_index(
    label="Integrated calibration index",
    in_text="integrated calibration index",
    group="calibration",
    order=5,
    better="lower",
    range=(0, math.inf),
    default=False,
    references=["Austin and Steyerberg (2019)"],
    noise_inflated=True,
)
def ici(bundle: fi.Bundle) -> float:
    """The integrated calibration index: the mean of |p - s(p)|.

    s is the lowess of y on p, with span 2/3 and no robustness passes, as in rms's `val.prob`. Past
    200 distinct predictions it is interpolated between knots, and past 2,000 it is fitted to bins.
    """
    gaps, size = lowess_gaps(bundle)
    return float(gaps @ size / bundle.n)
