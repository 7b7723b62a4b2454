import math

import numpy as np

import fitindex as fi
from fitindex.numerics import Array, margin, two_sided
from fitindex_plugins.shared.confusion import correctness

_METHOD = fi.Method("McNemar's test, with Tango's score interval", "McNemar (1947)", "Tango (1998)")


@fi.pairwise_test(
    label="Accuracy difference (McNemar)",
    order=7,
    range=(-1, 1),
    multiclass=True,
    default=False,
    at_cutoff=True,
    index="accuracy",
)
def mcnemar(pair: fi.Pair) -> fi.Result:
    """The difference in accuracy, tested on the subjects that only one model classifies correctly.

    The test has no continuity correction, and the interval agrees with it. Both need new data.
    """
    model_correct = correctness(pair.model)
    reference_correct = correctness(pair.reference)

    def terms(class_number: Array, score: Array, reference_score: Array) -> tuple[Array, Array]:
        gain = model_correct(class_number, score) - reference_correct(class_number, reference_score)
        return np.maximum(gain, 0), np.maximum(-gain, 0)

    # The subjects that only the model classifies correctly, and those that only the reference does.
    gained, lost = pair.sum(terms)
    n = pair.model.n
    difference = (gained - lost) / n
    if not (pair.model.new_data and pair.reference.new_data):
        note = fi.Note(
            "training_rows",
            "The difference is not tested, because the test is not valid on training data.",
        )
        return fi.Result(difference, note=note)
    n_discordant = gained + lost
    z = (gained - lost) / math.sqrt(n_discordant) if n_discordant else 0.0
    critical_z = margin(1, pair.model.level)
    return fi.Result(
        difference,
        std_error=math.sqrt(max(n_discordant - n * difference**2, 0)) / n,
        lower=-_tango_upper_limit(lost, gained, n, critical_z),  # With the two models swapped.
        upper=_tango_upper_limit(gained, lost, n, critical_z),
        p_value=two_sided(z),
        method=_METHOD,
    )


def _tango_upper_limit(gained: float, lost: float, n: float, critical_z: float) -> float:
    """The largest true difference in accuracy that Tango's score test would not reject."""
    from scipy.optimize import brentq

    def excess(delta: float) -> float:
        """Positive where the test rejects a true difference of `delta` as too high."""
        # Given delta, the maximum-likelihood share of lost subjects solves a quadratic.
        b = (2 * n - gained + lost) * delta - gained - lost
        root = math.sqrt(max(b * b + 8 * n * lost * delta * (1 - delta), 0))
        twice_share_lost = (root - b) / (2 * n)
        variance = n * (twice_share_lost + delta * (1 - delta))
        return n * delta - (gained - lost) - critical_z * math.sqrt(max(variance, 0))

    # The search starts just above the estimate, since at the estimate the variance may be 0.
    start = (gained - lost) / n + 1e-3 / n
    if excess(min(start, 1)) < 0:
        return float(brentq(excess, start, 1, xtol=1e-14))
    return 1.0
