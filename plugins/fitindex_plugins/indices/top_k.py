from typing import Literal

import numpy as np

import fitindex as fi
from fitindex.numerics import Array, check_whole
from fitindex_plugins.shared.confusion import among_likeliest, with_wilson
from fitindex_plugins.shared.scores import of_observed_class


@fi.fit_index(
    label="Top-k accuracy",
    in_text="top-k accuracy",
    aliases=["top_k_accuracy"],
    subsample=True,
    group="classification",
    order=1.2,
    better="higher",
    range=(0, 1),
    multiclass=True,
    default=False,
    by_centre=True,
    scale="logit",
    function_options={"ties": "last"},
)
def top_k(bundle: fi.Bundle, *, k: int = 2, ties: Literal["share", "last"] = "share") -> fi.Result:
    """The share of subjects whose class is among the `k` likeliest.

    If the class is tied with others for the last places, the subject counts in proportion. With
    `ties="last"` later classes win such ties, as in scikit-learn and by default in `fi.metrics`.
    """
    check_whole("k", k, 1)
    if bundle.n_classes <= max(k, 2):
        raise fi.Undefined(
            fi.Note("needs_classes", f"Top-{k} accuracy needs more than {max(k, 2):,} classes.")
        )

    def credit(class_number: Array, score: Array) -> Array:
        if ties == "share":
            return among_likeliest(class_number, score, k)
        observed_score = of_observed_class(class_number, score)[:, None]
        is_later = np.arange(score.shape[1]) > class_number[:, None]
        is_ahead = (score > observed_score) | ((score == observed_score) & is_later)
        is_among_top: Array = is_ahead.sum(axis=1) < k
        return is_among_top

    share = bundle.estimate(credit, proper=True)
    return with_wilson(bundle, share, bundle.n, aside=f"(top {k})")
