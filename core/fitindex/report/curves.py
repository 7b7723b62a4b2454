"""The points of each plot, from a bundle's reductions. Their number does not grow with the rows."""

import numpy as np

from fitindex.arrays import Array
from fitindex.bundle.bundle import Bundle
from fitindex.errors import Undefined
from fitindex.numerics import margin

_POINTS = 1500
BINS = 20


def _from_the_top(bundle: Bundle) -> tuple[Array, Array]:
    """Events and non-events at or above ever lower thresholds, which are finest at the top."""
    if not all(bundle.class_counts):
        raise Undefined("Needs both events and non-events.")
    n = bundle.n
    ranks = np.append(
        np.linspace(1, n, _POINTS), n + 1 - np.geomspace(1, max(n / 10, 1), _POINTS // 3)
    )
    cuts = np.unique(bundle.locate(ranks).score)[:-1]
    events, others = bundle.ranked(lambda events, non_events: (events, non_events), cuts=cuts)
    return events[::-1].cumsum(), others[::-1].cumsum()


def roc(bundle: Bundle) -> tuple[Array, ...]:
    hits, alarms = _from_the_top(bundle)
    return np.append(0, alarms / bundle.n_non_events), np.append(0, hits / bundle.n_events)


def pr(bundle: Bundle) -> tuple[Array, ...]:
    hits, alarms = _from_the_top(bundle)
    precision = hits / (hits + alarms)
    return np.append(0, hits / bundle.n_events), np.append(precision[0], precision)


def calibration(bundle: Bundle) -> tuple[Array, ...]:
    """By tenths of risk: mean prediction, event rate, and the rate's Wilson interval."""
    cuts = np.unique(bundle.locate(bundle.n * np.arange(1, 10) / 10).score)
    totals = np.array(bundle.ranked(lambda size, events, p: (size, events, size * p), cuts=cuts))
    size, events, expected = totals[:, totals[0] > 0]
    z = np.nan if bundle.sampling_weighted else margin(1, bundle.level)
    centre = (events + z * z / 2) / (size + z * z)
    half = z * np.sqrt(events * (size - events) / size + z * z / 4) / (size + z * z)
    return expected / size, events / size, centre - half, centre + half


def _histogram(bundle: Bundle, bins: int) -> tuple[Array, Array]:
    """Non-events and events by bin of probability. A value on an edge belongs to the bin above."""
    if bundle.n_classes > 2:
        raise Undefined("Defined for two classes only.")
    (counts,) = bundle.sum_by(
        lambda y, p: np.minimum(np.floor(p * bins + 1e-9), bins - 1) + bins * y, 2 * bins
    )
    return counts[:bins], counts[bins:]


def classification(bundle: Bundle) -> tuple[Array, ...]:
    """Events and non-events by bin, each as a share of all subjects."""
    others, events = _histogram(bundle, BINS)
    return events / bundle.n, others / bundle.n


def decision(bundle: Bundle) -> tuple[Array, ...]:
    """Thresholds, with the net benefit of using the model and of treating everyone."""
    thresholds = np.arange(1000) / 1000
    alarms, hits = (counts[::-1].cumsum()[::-1] / bundle.n for counts in _histogram(bundle, 1000))
    odds, shown = thresholds / (1 - thresholds), hits + alarms >= 0.002
    return thresholds[shown], (hits - alarms * odds)[shown], (hits[0] - alarms[0] * odds)[shown]
