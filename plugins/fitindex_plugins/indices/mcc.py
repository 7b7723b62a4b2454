import numpy as np

import fitindex as fi
from fitindex_plugins.shared.averages import estimate_from_margins, margins


@fi.fit_index(
    label="Matthews correlation",
    group="classification",
    order=8,
    better="higher",
    range=(-1, 1),
    multiclass=True,
    default=False,
    references=["Matthews (1975)", "Gorodkin (2004)"],
    at_cutoff=True,
    scale="logit",
    if_undefined=0.0,
)
def mcc(bundle: fi.Bundle) -> fi.Estimate:
    """The correlation of the outcome with its classification. For many classes it is Gorodkin's."""
    hits, predicted, observed = margins(bundle)
    if np.count_nonzero(observed) < 2:
        raise fi.Undefined(fi.Note("absent_class", "Only one class occurs among these rows."))
    if np.count_nonzero(predicted) < 2:
        raise fi.Undefined(
            fi.Note("one_side_of_cutoff", "Every subject is classified the same way.")
        )
    covariance = (hits - predicted * observed).sum()
    predicted_variance = predicted @ (1 - predicted)
    observed_variance = observed @ (1 - observed)
    scale = np.sqrt(predicted_variance * observed_variance)
    value = np.clip(covariance / scale, -1, 1)

    # The derivatives in the three margins give the influence function.
    d_hits = 1 / scale
    d_predicted = value * predicted / predicted_variance - observed / scale
    d_observed = value * observed / observed_variance - predicted / scale
    return estimate_from_margins(bundle, value, (d_hits, d_predicted, d_observed))
