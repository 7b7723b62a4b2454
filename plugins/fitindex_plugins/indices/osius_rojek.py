import math
from typing import Literal

import fitindex as fi
from fitindex.numerics import two_sided
from fitindex_plugins.shared.patterns import (
    logit_patterns,
    pattern_sums,
    unless_too_many_parameters,
)


@fi.fit_index(
    label="Osius-Rojek z",
    in_text="Osius-Rojek test",
    group="goodness_of_fit",
    order=7,
    kind="test",
    needs=["fit"],
    default=False,
    references=["Osius and Rojek (1992)"],
)
def osius_rojek(
    bundle: fi.Bundle, *, centre: Literal["adjusted", "textbook"] = "adjusted"
) -> fi.Result:
    """Pearson's statistic for sparse patterns: z = (Pearson - c) / sqrt(A + RSS), two-sided.

    A = 2(J - sum 1/m), and RSS is from regressing (1 - 2p) / w on the design with weights
    w = m p (1 - p). The centre c is J - k(1 - mean(1/m)). `centre="textbook"` uses J - k, which
    rejects most true models that have weak predictors and ungrouped data. It is for a logistic
    fit on its own rows.
    """
    patterns = logit_patterns(bundle)
    n_patterns = len(patterns.size)
    inverse_sizes = (1 / patterns.size).sum()
    weights = patterns.size * patterns.p * patterns.q
    if not weights.min() > 1e-150:
        raise fi.Undefined(
            fi.Note("extreme_predictions", "Some fitted probabilities are too near 0 or 1.")
        )
    unexplained = patterns.residuals((patterns.q - patterns.p) / weights, weights)
    variance = 2 * (n_patterns - inverse_sizes) + weights @ unexplained**2
    if variance <= 1e-16 * weights.sum():
        finding = "The test is undefined: its statistic has zero variance for these predictions."
        raise fi.Undefined(fi.Note("no_variance", finding))
    if centre == "adjusted":
        lost_to_fitting = bundle.n_params * (1 - inverse_sizes / n_patterns)
        method = "the Osius-Rojek test, with fitindex's own correction to its mean"
    else:
        lost_to_fitting = bundle.n_params
        method = "the Osius-Rojek test"
    z = (pattern_sums(bundle).pearson - n_patterns + lost_to_fitting) / math.sqrt(variance)
    return unless_too_many_parameters(bundle, fi.Result(z, p_value=two_sided(z), method=method))
