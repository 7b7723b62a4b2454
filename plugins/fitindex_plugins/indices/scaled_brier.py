import math

import fitindex as fi
from fitindex_plugins.indices.brier import brier_score
from fitindex_plugins.shared.scores import null_brier_score


@fi.fit_index(
    label="Scaled Brier score",
    in_text="scaled Brier score",
    subsample=True,
    aliases=["ipa"],
    group="scores",
    order=1.5,
    better="higher",
    range=(-math.inf, 1),
    needs=["both_classes"],
    multiclass=True,
    default=False,
    references=["Kattan and Gerds (2018)"],
)
def scaled_brier(bundle: fi.Bundle) -> fi.Estimate:
    """1 - Brier / the null model's Brier, also called the index of prediction accuracy (IPA).

    The null model gives everyone the shares of the classes in the rows that are scored. With
    censoring, both scores and those shares are weighted. It is the same number as `efron`.
    """
    return scaled_brier_score(bundle)


def scaled_brier_score(bundle: fi.Bundle) -> fi.Estimate:
    """The share of the null model's Brier score that the model removes."""
    return 1 - brier_score(bundle) / null_brier_score(bundle)
