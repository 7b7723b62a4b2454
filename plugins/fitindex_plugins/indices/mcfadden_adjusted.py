import math

import fitindex as fi


@fi.fit_index(
    label="Adjusted McFadden R2",
    in_text="adjusted McFadden R2",
    group="pseudo_r2",
    order=2,
    better="higher",
    range=(-math.inf, 1),
    needs=["fit", "counts", "both_classes"],
    multiclass=True,
    default=False,
    references=["Long (1997)"],
    penalised=True,
)
def mcfadden_adjusted(bundle: fi.Bundle) -> float:
    """1 - (L - k) / L0, with the intercept counted in k."""
    return 1 - (bundle.log_likelihood - bundle.n_params) / bundle.baseline_log_likelihood
