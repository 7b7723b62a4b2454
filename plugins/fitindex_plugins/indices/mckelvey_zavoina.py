import math

import fitindex as fi


@fi.fit_index(
    label="McKelvey-Zavoina R2",
    group="pseudo_r2",
    order=7,
    better="higher",
    range=(0, 1),
    needs=["probabilities"],
    default=False,
    references=["McKelvey and Zavoina (1975)"],
    scale="logit",
)
def mckelvey_zavoina(bundle: fi.Bundle) -> fi.Estimate:
    """V / (V + s), the share of the latent variable's variance that the model explains.

    V is the variance of the linear predictor, with divisor N. s is pi^2/3 for the logit link, 1
    for the probit and pi^2/6 for the cloglog. It never looks at the outcomes, so on new data it
    rewards overconfidence.
    """
    if math.isnan(bundle.link.variance):
        raise fi.Undefined(
            fi.Note(
                "needs_link",
                "McKelvey-Zavoina R2 needs the linear predictor of a logit, probit or cloglog "
                "model.",
            )
        )
    mean = bundle.mean(lambda score: score)
    if not math.isfinite(mean):
        raise fi.Undefined(
            fi.Note("extreme_predictions", "The linear predictor is infinite for some subjects.")
        )
    variance: fi.Estimate = bundle.estimate(lambda score: (score - mean) ** 2)
    return variance / (variance + bundle.link.variance)
