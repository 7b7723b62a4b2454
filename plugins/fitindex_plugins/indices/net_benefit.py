import math

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.confusion import at_cutoff, confusion


@fi.fit_index(
    label="Net benefit",
    in_text="net benefit",
    group="classification",
    order=9,
    better="higher",
    range=(-math.inf, 1),
    needs=["probabilities"],
    default=False,
    references=["Vickers and Elkin (2006)"],
    at_cutoff=True,
    by_centre=True,
)
def net_benefit(bundle: fi.Bundle) -> fi.Estimate:
    """(TP - FP t / (1 - t)) / N at the threshold t = `cutoff`. Treating nobody scores 0."""
    table = confusion(bundle)
    if 1 <= bundle.cutoff < math.inf:
        raise fi.Undefined(fi.Note("needs_cutoff", "Net benefit needs a cutoff below 1."))
    odds = bundle.cutoff / (1 - bundle.cutoff)
    value = (table.hits.value - table.false_alarms.value * odds) / bundle.n

    def benefit(event: Array, flagged: Array) -> Array:
        """1 for a true positive, minus the odds for a false positive, and otherwise 0."""
        return flagged * (event - odds * ~event)

    estimate: fi.Estimate = bundle.estimate(at_cutoff(bundle, benefit), value=value, proper=True)
    return estimate
