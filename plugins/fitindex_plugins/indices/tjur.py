import fitindex as fi
from fitindex_plugins.shared.scores import event_rate


@fi.fit_index(
    label="Tjur R2",
    given_outcome=True,
    subsample=True,
    aliases=["discrimination_slope"],
    group="pseudo_r2",
    order=5,
    better="higher",
    range=(-1, 1),
    needs=["both_classes"],
    default=False,
    references=["Tjur (2009)"],
    scale="logit",
)
def tjur(bundle: fi.Bundle) -> fi.Estimate:
    """The mean prediction for events minus that for non-events. Its sign is kept."""
    events, others = bundle.estimate(lambda y, p: (y * p, (1 - y) * p))
    rate = event_rate(bundle)
    gap: fi.Estimate = events / rate - others / (1 - rate)
    return gap
