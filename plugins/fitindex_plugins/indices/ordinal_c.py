import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.scores import expected_class


@fi.fit_index(
    label="Ordinal concordance index",
    in_text="ordinal concordance index",
    group="ranking",
    order=1.5,
    better="higher",
    range=(0, 1),
    needs=["ordered"],
    by_fold=True,
    multiclass=True,
    default_if=lambda bundle: bundle.ordered and bundle.n_classes > 2,
    references=["Harrell, Califf, Pryor, Lee and Rosati (1982)"],
    scale="logit",
)
def ordinal_c(bundle: fi.Bundle) -> fi.Estimate:
    """Among pairs of subjects in different classes, the share that the model puts in order.

    Subjects are ranked by their expected class number, which for an ordinal fit is the order of
    the linear predictor. A tie counts a half. It is the C of `lrm` in R's rms.
    """
    if bundle.n_classes == 2:
        raise fi.Undefined(
            fi.Note(
                "needs_order", "The ordinal concordance index needs three or more ordered classes."
            )
        )
    if np.count_nonzero(bundle.class_counts) < 2:
        raise fi.Undefined(fi.Note("absent_class", "Only one class occurs among these rows."))
    value, _ = _value_and_influence(bundle)
    return fi.Estimate(value, _influence, proper=True)


def _influence(bundle: fi.Bundle) -> Array:
    _, influence = _value_and_influence(bundle)
    return influence


def _value_and_influence(bundle: fi.Bundle) -> tuple[float, Array]:
    """The concordance, and each observation's influence on it."""
    y = bundle.each(lambda class_number: class_number)
    weights = bundle.counts / bundle.n
    class_shares = np.array(bundle.class_counts) / bundle.n
    # For each observation: the share of all subjects that it is ranked correctly against, and the
    # share that it can be compared with, which are those of the other classes.
    concordant = _concordant_shares(y, bundle.each(expected_class), weights, class_shares)
    comparable = 1 - class_shares[y]
    comparable_pairs = weights @ comparable
    value = float(weights @ concordant / comparable_pairs)
    return value, 2 * (concordant - value * comparable) / comparable_pairs


def _concordant_shares(y: Array, score: Array, weights: Array, class_shares: Array) -> Array:
    """For each observation: the weight below it in lower classes, and above it in higher ones."""
    order = score.argsort()
    score = score[order]
    y = y[order]
    weights = weights[order]
    # Each observation's tie runs from `tie_start` to before `tie_end`, and counts a half.
    tie_start = score.searchsorted(score)
    tie_end = score.searchsorted(score, "right")
    concordant = np.zeros(len(y))
    for other_class in np.flatnonzero(class_shares):
        cumulative = np.append(0.0, (weights * (y == other_class)).cumsum())
        below = (cumulative[tie_start] + cumulative[tie_end]) / 2
        above = class_shares[other_class] - below
        concordant += np.where(y > other_class, below, above) * (y != other_class)
    in_original_order = np.empty(len(y))
    in_original_order[order] = concordant
    return in_original_order
