import math

import fitindex as fi
from fitindex_plugins.shared.patterns import pattern_sums, pattern_test


@fi.fit_index(
    label="Deviance goodness of fit",
    shown="if_named",
    in_text="deviance goodness-of-fit test",
    group="goodness_of_fit",
    order=4,
    range=(0, math.inf),
    kind="test",
    needs=["probabilities"],
    method="the chi-square goodness-of-fit test over covariate patterns",
)
def deviance_gof(bundle: fi.Bundle) -> fi.Result:
    """Twice the log-likelihood gained by giving every covariate pattern its own probability.

    Its df, and the conditions for its p-value, are those of `pearson`.
    """
    saturated = pattern_sums(bundle).saturated_log_likelihood
    return pattern_test(bundle, 2 * (saturated - bundle.log_likelihood))
