import math
from dataclasses import replace

import fitindex as fi
from fitindex_plugins.shared.likelihood import as_result, likelihood_ratio_test, omnibus_df


@fi.fit_index(
    label="Likelihood ratio chi2",
    in_text="likelihood-ratio test",
    group="likelihood",
    order=4,
    range=(0, math.inf),
    kind="test",
    needs=["fit"],
    multiclass=True,
    design_based=True,
)
def lr(bundle: fi.Bundle) -> fi.Result:
    """The omnibus test, G = 2(L - L0), on k - 1 df.

    A model with no intercept is tested against all coefficients being 0, on k df. Under a
    sampling design it is Rao and Scott's test: G over the mean design effect, with an F test.

    With many parameters for few events the statistic runs high. A note then says so, and gives
    Bartlett's correction. With too many even for that, there is no p-value.
    """
    df = omnibus_df(bundle)
    statistic = 2 * (bundle.log_likelihood - bundle.null_log_likelihood)
    if statistic < -0.02:
        finding = (
            "The model fits worse than the null model, so it cannot be a maximum-likelihood fit."
        )
        raise fi.Undefined(fi.Note("needs_fit", finding))
    note = ""
    if not bundle.null_params:
        finding = (
            "The model has no intercept, so the null hypothesis is that all coefficients are 0."
        )
        note = fi.Note("no_intercept", finding)
    if bundle.design_based:
        rao_scott = as_result(bundle.fit.test_against(bundle.fit.null), note)
        return replace(rao_scott, aside="(Rao-Scott)")
    result = likelihood_ratio_test(
        statistic,
        df,
        smaller_params=bundle.null_params,
        smaller_deviance=-2 * bundle.null_log_likelihood,
        bartlett_test=lambda: bundle.fit.bartlett_against(bundle.fit.null),
    )
    return replace(result, note=fi.Note.of(note, result.note))
