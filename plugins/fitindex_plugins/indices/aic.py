import math

import fitindex as fi


@fi.fit_index(
    label="AIC",
    group="likelihood",
    order=7,
    better="lower",
    range=(0, math.inf),
    kind="total",
    needs=["fit"],
    multiclass=True,
    references=["Akaike (1974)"],
    penalised=True,
    design_based=True,
)
def aic(bundle: fi.Bundle) -> float | fi.Result:
    """Akaike's information criterion, -2L + 2k, with k counted by rank.

    Under a sampling design it is Lumley and Scott's: each slope counts by its design effect.
    """
    if not bundle.design_based:
        return 2 * bundle.n_params - 2 * bundle.log_likelihood
    method = fi.Method("the design-based AIC", "Lumley and Scott (2015)")
    return fi.Result(2 * bundle.fit.effective_params - 2 * bundle.log_likelihood, method=method)
