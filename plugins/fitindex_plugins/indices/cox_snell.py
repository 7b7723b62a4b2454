import math

import numpy as np

import fitindex as fi
from fitindex_plugins.shared.likelihood import with_infinity_note
from fitindex_plugins.shared.scores import mean_log_likelihoods


@fi.fit_index(
    label="Cox-Snell R2",
    shown="if_named",
    subsample=True,
    group="pseudo_r2",
    order=3,
    better="higher",
    range=(-math.inf, 1),
    needs=["both_classes"],
    multiclass=True,
    references=["Cox and Snell (1989)"],
    clipped=True,
)
def cox_snell(bundle: fi.Bundle) -> fi.Result:
    """1 - exp(-G / N). It cannot reach 1: with two classes its ceiling is at most 0.75."""
    model, baseline = mean_log_likelihoods(bundle)
    return with_infinity_note(bundle, -np.expm1(2 * (baseline - model)))
