import math

import fitindex as fi
from fitindex_plugins.indices.aic import aic


@fi.fit_index(
    label="AICc",
    group="likelihood",
    order=8,
    better="lower",
    range=(0, math.inf),
    kind="total",
    needs=["fit", "counts"],
    multiclass=True,
    default=False,
    references=["Hurvich and Tsai (1989)"],
    penalised=True,
)
def aicc(bundle: fi.Bundle) -> float:
    """AIC corrected for small samples: AIC + 2k(k + 1) / (N - k - 1)."""
    k = bundle.n_params
    if bundle.n <= k + 1:
        raise fi.Undefined(
            fi.Note(
                "many_parameters",
                "AICc needs the number of subjects to exceed the number of parameters plus one.",
            )
        )
    return float(aic(bundle)) + 2 * k * (k + 1) / (bundle.n - k - 1)
