import math

import fitindex as fi


@fi.fit_index(
    label="Null deviance",
    in_text="null deviance",
    group="likelihood",
    order=3,
    range=(0, math.inf),
    kind="total",
    multiclass=True,
    default=False,
)
def null_deviance(bundle: fi.Bundle) -> float:
    """-2 L0, for an intercept and any offset on the same rows.

    For a model whose columns do not span a constant, the null model is the offset alone. If the
    models of a comparison have different nulls, it is an intercept alone for all of them, as it is
    for every pseudo-R2.
    """
    # Subtracting from 0.0 gives 0.0 for a perfect fit, where negating would give -0.0.
    return 0.0 - 2 * bundle.baseline_log_likelihood
