import math

import fitindex as fi
from fitindex_plugins.indices.scaled_brier import scaled_brier_score


@fi.fit_index(
    label="Efron R2",
    subsample=True,
    group="pseudo_r2",
    order=6,
    better="higher",
    range=(-math.inf, 1),
    needs=["both_classes"],
    multiclass=True,
    default=False,
    references=["Efron (1978)"],
)
def efron(bundle: fi.Bundle) -> fi.Estimate:
    """1 - Brier / var(y), which is the same number as `scaled_brier`."""
    return scaled_brier_score(bundle)
