import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.indices.somers_d import somers_d
from fitindex_plugins.shared.concordance import auc_estimate, concordance


@fi.fit_index(
    label="Gamma (ignores ties)",
    given_outcome=True,
    in_text="Goodman-Kruskal gamma",
    subsample=True,
    group="ranking",
    order=3,
    better="higher",
    range=(-1, 1),
    needs=["both_classes"],
    by_fold=True,
    references=["Goodman and Kruskal (1954)"],
    scale="logit",
)
def gamma(bundle: fi.Bundle) -> fi.Estimate | fi.Result:
    """(C - D) / (C + D). It leaves out ties, so it flatters a model with coarse predictions.

    Without ties it is Somers' D, and on new data has its interval.
    """
    if (bundle.new_data or bundle.values_only) and not concordance(bundle).tied:
        return somers_d(bundle)
    concordant, discordant = _shares_of_pairs(bundle)
    if not concordant + discordant:
        raise fi.Undefined(
            fi.Note("few_values", "Gamma is undefined: every pair of predictions is tied.")
        )
    return (concordant - discordant) / (concordant + discordant)


def _shares_of_pairs(bundle: fi.Bundle) -> tuple[fi.Estimate, fi.Estimate]:
    """The shares of the pairs that are concordant, and that are discordant."""
    counts = concordance(bundle)
    auc = auc_estimate(bundle)
    event_rate = bundle.n_events / bundle.n
    tied_share = counts.tied / counts.pairs

    def tie_influence(y: Array, tied: Array) -> Array:
        inverse_class_share: Array = y / event_rate + (1 - y) / (1 - event_rate)
        return (tied - tied_share) * inverse_class_share

    half_tied: fi.Estimate | float = 0.0
    if tied_share:
        half_tied = bundle.estimate(tie_influence, value=tied_share, proper=True) / 2
    concordant = auc - half_tied
    discordant = 1 - auc - half_tied
    # Keep these influences, but take the values from the counts, where a 0 is exact.
    return (
        concordant - concordant.value + counts.concordant / counts.pairs,
        discordant - discordant.value + counts.discordant / counts.pairs,
    )
