from typing import Literal

import fitindex as fi
from fitindex_plugins.shared.area import area
from fitindex_plugins.shared.concordance import auc_estimate, concordance


@fi.fit_index(
    label="Somers' D (Gini)",
    given_outcome=True,
    in_text="Somers' D",
    label_with_time="Time-dependent Somers' D",
    subsample=True,
    aliases=["gini", "dxy", "accuracy_ratio"],
    group="ranking",
    order=2,
    better="higher",
    range=(-1, 1),
    needs=["both_classes"],
    by_fold=True,
    references=["Somers (1962)"],
    scale="logit",
)
def somers_d(
    bundle: fi.Bundle, *, interval: Literal["logit", "score", "wald"] = "logit"
) -> fi.Result:
    """(C - D) / (n1 n0), which is 2 AUC - 1. Risk modellers call it Gini. Ties count against it.

    Its standard error and `interval` are those of `auc`, on this scale.
    """
    counts = concordance(bundle)
    value = (counts.concordant - counts.discordant) / counts.pairs
    auc = bundle.shared(area, "delong", interval)
    lower = value + 2 * (auc.lower - auc.value)
    upper = value + 2 * (auc.upper - auc.value)
    return fi.Result(
        value,
        std_error=2 * auc.std_error,
        lower=max(lower, -1.0),
        upper=min(upper, 1.0),
        method=auc.method,
        note=auc.note,
        influence=None if bundle.values_only else 2 * auc_estimate(bundle) - 1,
    )
