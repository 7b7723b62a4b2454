import math

import fitindex as fi
from fitindex_plugins.shared.observed_expected import ratio_interval
from fitindex_plugins.shared.recalibration import IN_SAMPLE, refuse_training_fit


@fi.fit_index(
    label="Observed / expected",
    in_text="observed-to-expected ratio",
    headline=True,
    subsample=True,
    aliases=["oe"],
    group="calibration",
    order=3,
    target=1,
    range=(0, math.inf),
    needs=["probabilities"],
    scale="log",
    by_centre=True,
)
def oe_ratio(bundle: fi.Bundle) -> fi.Result:
    """Observed events, O, over the sum of the predictions.

    The interval is Korn and Graubard's: Clopper and Pearson's for O out of N, with both counts
    rescaled to match the variance of y - p O/E. It holds with few events or none. The index is
    undefined on a fit's own rows. With censoring, O is weighted and E is that of all subjects.
    """
    refuse_training_fit(bundle)
    observed = bundle.n_events
    expected, sum_of_yp, sum_of_p_squared = bundle.sum(lambda y, p: (p, y * p, p * p))
    if not expected:
        raise fi.Undefined(fi.Note("extreme_predictions", "Every prediction is 0."))
    if bundle.follow_up is not None:
        estimate = bundle.estimate(lambda y: y) / bundle.mean_prediction
        expected_of_all = bundle.n * bundle.mean_prediction.value
        return fi.Result.of(estimate, observed_expected=(observed, expected_of_all))
    counts = (observed, expected)
    ratio = observed / expected
    mean_p = expected / bundle.n
    estimate = bundle.estimate(lambda y, p: (y - ratio * p) / mean_p, value=ratio)
    if bundle.values_only or not bundle.new_data:
        note = "" if bundle.new_data else IN_SAMPLE
        return fi.Result.of(estimate, observed_expected=counts, note=note)
    interval = ratio_interval(bundle, observed, expected, sum_of_yp, sum_of_p_squared)
    return fi.Result.of(estimate, observed_expected=counts, **interval)
