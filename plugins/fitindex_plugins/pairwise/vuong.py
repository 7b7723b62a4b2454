import math
from typing import Literal

import fitindex as fi
from fitindex.numerics import two_sided
from fitindex_plugins.shared.paired import variance, with_square


@fi.pairwise_test(
    label="Vuong z",
    order=2,
    kind="test",
    needs=["fit"],
    multiclass=True,
    references=["Vuong (1989)"],
)
def vuong(pair: fi.Pair, *, correction: Literal["none", "aic", "bic"] = "none") -> fi.Result:
    """For fits that are not nested: z = sum d / (sqrt(N) sd(d)), two-sided.

    d is the difference in a subject's log-likelihood, so a positive z favours the model over the
    reference. `correction` takes from the sum 1 ("aic") or ln(N) / 2 ("bic") for each extra
    parameter.
    """
    if pair.nested is None:
        raise fi.Undefined("Nesting cannot be checked without both designs.")
    if pair.nested:
        raise fi.Undefined("The models are nested, so lr is the test.")
    n = pair.model.n
    total, squares = pair.sum(
        lambda log_lik, reference_log_lik: with_square(log_lik - reference_log_lik)
    )
    spread = variance(total, squares, n)
    if not spread > 1e-16:
        raise fi.Undefined("The two models make the same predictions.")
    penalty = {"none": 0, "aic": 1, "bic": math.log(n) / 2}[correction]
    z = (total - penalty * (pair.model.n_params - pair.reference.n_params)) / math.sqrt(n * spread)
    return fi.Result(z, p_value=two_sided(z))
