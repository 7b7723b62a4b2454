import math

import fitindex as fi
from fitindex_plugins.shared.concordance import concordance, with_share_of_pairs


@fi.fit_index(
    label="Discordant pairs",
    in_text="number of discordant pairs",
    group="ranking",
    order=6,
    range=(0, math.inf),
    kind="count",
    needs=["both_classes", "counts"],
    default=False,
)
def discordant(bundle: fi.Bundle) -> fi.Result:
    """D: the pairs of an event and a non-event in which the event has the lower prediction."""
    return with_share_of_pairs(bundle, concordance(bundle).discordant)
