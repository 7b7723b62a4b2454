import math

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.scores import mean_log_likelihood


@fi.fit_index(
    label="Certainty, by entropy",
    in_text="entropy",
    subsample=True,
    group="classification",
    order=10,
    range=(0, 1),
    multiclass=True,
    references=["Weiss and Dardick (2016)"],
    scale="logit",
    by_centre=True,
)
def entropy(bundle: fi.Bundle) -> fi.Result:
    """1 - (sum over subjects and classes of -p ln p) / (N ln K): how decided the predictions are.

    It measures separation, not correctness. A confidently wrong model scores 1, so no value is
    marked best. Rare events inflate it, so the null model's value is shown beside it.
    """
    log_k = math.log(bundle.n_classes)
    mean_p_log_p = bundle.estimate(_binary_p_log_p if bundle.n_classes == 2 else _p_log_p)
    total_p_log_p = mean_p_log_p.value * bundle.n
    if bundle.is_fit and math.isclose(total_p_log_p, bundle.log_likelihood, rel_tol=1e-7):
        # The two are equal for any logit fit, so the log-likelihood gives the influence function.
        rounding_error = mean_p_log_p.value - bundle.log_likelihood / bundle.n
        mean_p_log_p = mean_log_likelihood(bundle) + rounding_error
    estimate = 1 + mean_p_log_p / log_k
    # Class probabilities that were rounded can take it a little below 0.
    estimate = estimate - min(estimate.value, 0.0)

    null_p_log_p = sum(n * math.log(n / bundle.n) for n in bundle.class_counts if n) / bundle.n
    null_value = max(1 + null_p_log_p / log_k, 0.0)
    return fi.Result.of(estimate, aside=f"(null {null_value:.3f})")


def _binary_p_log_p(p: Array, q: Array, log_p: Array, log_q: Array) -> Array:
    """Each subject's p ln p + q ln q. fmin turns the NaN of 0 ln 0 into 0."""
    p_log_p: Array = np.fmin(p * log_p + q * log_q, 0)
    return p_log_p


def _p_log_p(p: Array, log_p: Array) -> Array:
    """Each subject's sum over classes of p ln p. The floor on the logarithm makes 0 ln 0 be 0."""
    p_log_p: Array = np.einsum("ij,ij->i", p, np.maximum(log_p, -1e300))
    return p_log_p
