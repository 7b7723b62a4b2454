import math

import fitindex as fi
from fitindex_plugins.shared.patterns import pattern_sums, pattern_test


@fi.fit_index(
    label="Pearson chi2",
    in_text="Pearson goodness-of-fit test",
    group="goodness_of_fit",
    order=3,
    range=(0, math.inf),
    kind="test",
    needs=["probabilities"],
    method="the chi-square goodness-of-fit test over covariate patterns",
)
def pearson(bundle: fi.Bundle) -> fi.Result:
    """The sum over J covariate patterns of (o - m p)^2 / (m p (1 - p)), on J - k df (new data: J).

    A pattern has m subjects and o events. Without a design, patterns are distinct predictions.
    There is a p-value only if df > 0, no expected count is under 1, and at most a fifth are
    under 5. Patterns differ between models, so their values do not compare.
    """
    return pattern_test(bundle, pattern_sums(bundle).pearson)
