import math

import fitindex as fi


@fi.fit_index(
    label="Null deviance",
    group="likelihood",
    order=3,
    range=(0, math.inf),
    kind="total",
    multiclass=True,
    default=False,
)
def null_deviance(bundle: fi.Bundle) -> float:
    """-2 L0, for an intercept and any offset on the same rows.

    For a model whose columns do not span a constant, the null model is the offset alone.
    """
    return 0.0 - 2 * bundle.null_log_likelihood
