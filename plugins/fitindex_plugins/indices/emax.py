import math

import fitindex as fi
from fitindex_plugins.shared.smoothing import lowess_gaps


@fi.fit_index(
    label="Emax",
    group="calibration",
    order=7,
    better="lower",
    range=(0, math.inf),
    default=False,
    no_interval=fi.Note(
        "extreme_predictions",
        "No interval: Emax depends on a few extreme predictions, so resampling is unreliable.",
    ),
    references=["Harrell (2015)"],
    noise_inflated=True,
)
def emax(bundle: fi.Bundle) -> float:
    """The largest |p - s(p)|, with s as for `ici`."""
    return float(lowess_gaps(bundle).gaps.max())
