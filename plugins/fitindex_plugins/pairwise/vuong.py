import math
from typing import Literal

import fitindex as fi
from fitindex.numerics import two_sided
from fitindex_plugins.shared.likelihood import TOO_MANY_PARAMETERS, has_too_many_parameters
from fitindex_plugins.shared.paired import sample_variance, with_square

_CORRECTIONS = {
    "none": "",
    "aic": " with the AIC correction",
    "bic": " with the BIC correction",
}


@fi.pairwise_test(
    label="Vuong z",
    order=2,
    kind="test",
    needs=["fit"],
    multiclass=True,
    references=["Vuong (1989)"],
)
def vuong(
    pair: fi.Pair, *, correction: Literal["none", "aic", "bic"] = "aic", nested: bool = False
) -> fi.Result:
    """For fits that are not nested: z = sum d / (sqrt(N) sd(d)), two-sided.

    d is the difference in a subject's log-likelihood, so a positive z favours the model over the
    reference. `correction` takes from the sum 1 ("aic") or ln(N) / 2 ("bic") for each extra
    parameter. `nested=True` also gives z for nested fits. It is then no test of the added terms,
    and says only whether the gain is likely to carry over to new rows.
    """
    if pair.nested is None:
        raise fi.Undefined(
            fi.Note(
                "needs_design",
                "The test needs both models' design matrices, to check whether they are nested.",
            )
        )
    if pair.nested and not nested:
        raise fi.Undefined(
            fi.Note(
                "nested",
                "The models are nested, so Vuong's test does not apply.",
                "See the likelihood-ratio test instead.",
            )
        )
    n = pair.model.n
    total, squares = pair.sum(
        lambda log_lik, reference_log_lik: with_square(log_lik - reference_log_lik)
    )
    variance = sample_variance(total, squares, n)
    if not variance > 1e-16:
        raise fi.Undefined(fi.Note("same_model", "The two models make the same predictions."))
    penalty = {"none": 0, "aic": 1, "bic": math.log(n) / 2}[correction]
    extra_params = pair.model.n_params - pair.reference.n_params
    std_error = math.sqrt(n * variance)
    z = total / std_error - penalty * (extra_params / std_error)
    if has_too_many_parameters(pair.model) or has_too_many_parameters(pair.reference):
        return fi.Result(z, note=TOO_MANY_PARAMETERS)
    method = fi.Method(f"Vuong's test{_CORRECTIONS[correction]}", "Vuong (1989)")
    return fi.Result(z, p_value=two_sided(z), method=method)
