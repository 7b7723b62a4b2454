import math

import fitindex as fi
from fitindex_plugins.shared.concordance import concordance, with_share_of_pairs


@fi.fit_index(
    label="Tied pairs",
    in_text="number of tied pairs",
    group="ranking",
    order=7,
    range=(0, math.inf),
    kind="count",
    needs=["both_classes", "counts"],
    default=False,
)
def tied(bundle: fi.Bundle) -> fi.Result:
    """T: the pairs of an event and a non-event with exactly equal predictions."""
    return with_share_of_pairs(bundle, concordance(bundle).tied)
