import math

import fitindex as fi
from fitindex_plugins.shared.likelihood import with_infinity_note


@fi.fit_index(
    label="Deviance (-2LL)",
    in_text="deviance",
    group="likelihood",
    order=2,
    better="lower",
    range=(0, math.inf),
    kind="total",
    multiclass=True,
    clipped=True,
)
def deviance(bundle: fi.Bundle) -> fi.Result:
    """-2L, on one row a subject.

    It has no p-value, since on ungrouped data it does not follow chi-square. For the test of fit
    by covariate pattern, see `deviance_gof`.
    """
    # Subtracting from 0.0 gives 0.0 for a perfect fit, where negating would give -0.0.
    return with_infinity_note(bundle, 0.0 - 2 * bundle.log_likelihood)
