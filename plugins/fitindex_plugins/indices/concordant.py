import math

import fitindex as fi
from fitindex_plugins.shared.concordance import concordance, with_share_of_pairs


@fi.fit_index(
    label="Concordant pairs",
    in_text="number of concordant pairs",
    group="ranking",
    order=5,
    better="higher",
    range=(0, math.inf),
    kind="count",
    needs=["both_classes", "counts"],
    default=False,
)
def concordant(bundle: fi.Bundle) -> fi.Result:
    """C: the pairs of an event and a non-event in which the event has the higher prediction."""
    return with_share_of_pairs(bundle, concordance(bundle).concordant)
