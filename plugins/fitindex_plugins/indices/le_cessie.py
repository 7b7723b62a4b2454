import math

import fitindex as fi
from fitindex.numerics import two_sided
from fitindex_plugins.shared.patterns import logit_patterns, unless_too_many_parameters


@fi.fit_index(
    label="le Cessie z",
    in_text="le Cessie-van Houwelingen test",
    group="goodness_of_fit",
    order=6,
    kind="test",
    needs=["fit"],
    default=False,
    references=[
        "le Cessie and van Houwelingen (1991)",
        "Hosmer, Hosmer, le Cessie and Lemeshow (1997)",
    ],
    method="the unweighted sum-of-squares test",
)
def le_cessie(bundle: fi.Bundle) -> fi.Result:
    """The unweighted sum-of-squares test: z = (sum (y - p)^2 - sum v) / sqrt(RSS), two-sided.

    v = p(1 - p), and RSS is from regressing 1 - 2p on the design with weights v. It needs no
    grouping, and is for a logistic fit on its own rows.
    """
    patterns = logit_patterns(bundle)
    weights = patterns.size * patterns.p * patterns.q
    unexplained = patterns.residuals(patterns.q - patterns.p, weights)  # q - p is 1 - 2p.
    variance = weights @ unexplained**2
    if variance <= 1e-20 * weights.sum():
        finding = "The test is undefined: its statistic has zero variance for these predictions."
        raise fi.Undefined(fi.Note("no_variance", finding))
    # At the maximum this equals sum (y - p)^2 - sum v, and it loses fewer digits.
    excess = (patterns.events - patterns.size * patterns.p) @ unexplained
    z = excess / math.sqrt(variance)
    return unless_too_many_parameters(bundle, fi.Result(z, p_value=two_sided(z)))
