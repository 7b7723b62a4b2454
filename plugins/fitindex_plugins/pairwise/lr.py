import math

import fitindex as fi
from fitindex_plugins.shared.likelihood import as_result, likelihood_ratio_test


@fi.pairwise_test(
    label="Likelihood ratio chi2",
    order=1,
    range=(0, math.inf),
    kind="test",
    needs=["fit"],
    multiclass=True,
    design_based=True,
)
def lr(pair: fi.Pair) -> fi.Result:
    """Twice the gain in L from the smaller to the larger of two nested fits, in either order.

    Nested means the same family, link, rows and weights, and that one design's columns span the
    other's, offsets included, whatever the terms are called. Under a sampling design it is Rao and
    Scott's test.

    With many parameters for few events the statistic runs high. A note then says so, and gives
    Bartlett's correction where it can.
    """
    if pair.nested is None:
        raise fi.Undefined(
            fi.Note(
                "needs_design",
                "The test needs both models' design matrices, to check whether they are nested.",
            )
        )
    if not pair.nested:
        raise fi.Undefined(
            fi.Note(
                "not_nested",
                "The models are not nested, so the likelihood-ratio test does not apply.",
            )
        )
    smaller, larger = sorted((pair.model, pair.reference), key=lambda bundle: bundle.n_params)
    if smaller.n_params == larger.n_params:
        raise fi.Undefined(fi.Note("same_model", "The two models are equivalent."))
    if larger.design_based:
        return as_result(larger.fit.test_against(smaller.fit))
    return likelihood_ratio_test(
        statistic=2 * (larger.log_likelihood - smaller.log_likelihood),
        df=larger.n_params - smaller.n_params,
        smaller_params=smaller.n_params,
        smaller_deviance=-2 * smaller.log_likelihood,
        bartlett_test=lambda: larger.fit.bartlett_against(smaller.fit),
    )
