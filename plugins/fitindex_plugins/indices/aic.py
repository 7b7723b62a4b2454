import math

import fitindex as fi


@fi.fit_index(
    label="AIC",
    group="likelihood",
    order=7,
    better="lower",
    range=(0, math.inf),
    kind="total",
    needs=["fit", "counts"],
    multiclass=True,
    references=["Akaike (1974)"],
)
def aic(bundle: fi.Bundle) -> float:
    """Akaike's information criterion, -2L + 2k, with k counted by rank."""
    return 2 * bundle.n_params - 2 * bundle.log_likelihood
