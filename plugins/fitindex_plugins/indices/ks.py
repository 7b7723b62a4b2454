import fitindex as fi
from fitindex.numerics import Array


@fi.fit_index(
    label="Kolmogorov-Smirnov statistic",
    given_outcome=True,
    group="ranking",
    order=9,
    better="higher",
    range=(0, 1),
    needs=["both_classes"],
    default=False,
    by_rank=True,
    noise_inflated=True,
    scale="logit",
)
def ks(bundle: fi.Bundle) -> float:
    """The largest absolute gap between the score distributions of events and non-events."""
    n_events = bundle.n_events
    n_non_events = bundle.n_non_events

    def gap(events_below: Array, non_events_below: Array) -> Array:
        return abs(non_events_below / n_non_events - events_below / n_events)

    return float(bundle.ranked(gap, largest=True))
