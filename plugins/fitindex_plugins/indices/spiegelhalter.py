import math

import fitindex as fi
from fitindex.numerics import two_sided


@fi.fit_index(
    label="Spiegelhalter z",
    group="calibration",
    order=4,
    kind="test",
    needs=["probabilities"],
    default=False,
    references=["Spiegelhalter (1986)"],
)
def spiegelhalter(bundle: fi.Bundle) -> fi.Result:
    """z = sum (y - p)(1 - 2p) / sqrt(sum (1 - 2p)^2 p (1 - p)), two-sided. New data only."""
    if not bundle.new_data:
        raise fi.Undefined("Needs new data.")
    excess, variance = bundle.sum(lambda y, p, q: ((y - p) * (q - p), (q - p) ** 2 * p * q))
    if not variance:
        raise fi.Undefined("Its variance is zero: every prediction is 0, 0.5 or 1.")
    z = excess / math.sqrt(variance)
    return fi.Result(z, p_value=two_sided(z))
