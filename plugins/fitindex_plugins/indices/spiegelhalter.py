import math

import fitindex as fi
from fitindex.numerics import Array, two_sided

_FEWEST_EXPECTED = 5


@fi.fit_index(
    label="Spiegelhalter z",
    in_text="Spiegelhalter test",
    group="calibration",
    order=4,
    kind="test",
    needs=["probabilities"],
    default=False,
    references=["Spiegelhalter (1986)"],
    method="Spiegelhalter's z test",
)
def spiegelhalter(bundle: fi.Bundle) -> fi.Result:
    """z = sum (y - p)(1 - 2p) / sqrt(sum (1 - 2p)^2 p (1 - p)), two-sided. New data only.

    With few events z is skewed. Where it is more so than a Poisson count with mean 5, there is no
    p-value.
    """
    if not bundle.new_data:
        raise fi.Undefined(fi.Note("needs_new_data", "Spiegelhalter's test needs test data."))
    excess, variance, third_moment = bundle.sum(_terms)
    if not variance:
        raise fi.Undefined(
            fi.Note(
                "no_variance", "Spiegelhalter's test is undefined: every prediction is 0, 0.5 or 1."
            )
        )
    z = excess / math.sqrt(variance)
    # A Poisson count with this mean has the skewness of z, which is 1 / sqrt(mean).
    poisson_mean = variance * (variance / third_moment) ** 2
    if poisson_mean < _FEWEST_EXPECTED:
        note = fi.Note(
            "few_events",
            "No p-value: too few events are expected.",
            'Use the observed-to-expected ratio instead: indices="oe_ratio".',
        )
        return fi.Result(z, note=note)
    return fi.Result(z, p_value=two_sided(z))


def _terms(y: Array, p: Array, q: Array) -> tuple[Array, Array, Array]:
    """Each subject's (y - p)(1 - 2p), with its variance and third moment if p is right."""
    weight = q - p
    variance = weight * weight * p * q
    return (y - p) * weight, variance, variance * weight * weight
