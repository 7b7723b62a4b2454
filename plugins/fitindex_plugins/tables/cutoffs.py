"""The table `cutoffs`: what flagging subjects at each of several thresholds would do."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import Array, rounded_cutoff
from fitindex_plugins.shared.confusion import confusion
from fitindex_plugins.shared.curves import flagged, quantiles
from fitindex_plugins.shared.everyone import share_flagged
from fitindex_plugins.shared.scorecard import rate_places
from fitindex_plugins.shared.wording import legend

_ROUND = np.append(np.outer(10.0 ** np.arange(-6, -1), [1, 2, 5]), np.arange(1, 10) / 10).round(6)
"""Round probabilities: 1, 2 and 5 in each decade from a millionth, and then 0.1 to 0.9."""


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, str]]:
    places = {name: style.places(table[name].clip(0)) for name in ("net_benefit", "expected_cost")}
    return [
        {
            "Cutoff": f"{row['threshold']:,.15g}",
            "Flagged": style.percent(row["flagged"]),
            "Sensitivity": style.percent(row["sensitivity"]),
            "Specificity": style.percent(row["specificity"]),
            "PPV": style.percent(row["ppv"]),
            "NPV": style.percent(row["npv"], rate_places(1 - table["npv"].min())),
            "Net benefit": style.number(row["net_benefit"], places["net_benefit"]),
            "Expected cost": style.number(row["expected_cost"], places["expected_cost"]),
            "section": style.section(row),
        }
        for row in table.to_dict("records")
    ]


@fi.report_table(
    label="Cutoffs",
    order=32,
    default=False,
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def cutoffs(
    bundle: fi.Bundle,
    *,
    thresholds: Sequence[float] | Mapping[str, Sequence[float]] | None = None,
    miss_cost: float = 1.0,
    false_alarm_cost: float = 1.0,
) -> fi.Table:
    """What each cutoff would do, from the one that flags the most subjects to the fewest.

    `thresholds` are probabilities or points, in a list or in a list for each model by name. By
    default they are round numbers that span the predictions, and the model's own cutoff. If a
    classifier does not flag a prediction that equals its cutoff, its next prediction stands for it.
    `expected_cost` is the cost of the missed events and the false alarms, per subject.
    """
    for name, cost in {"miss_cost": miss_cost, "false_alarm_cost": false_alarm_cost}.items():
        if not isinstance(cost, Real) or not 0 <= float(cost) < math.inf:
            raise fi.InputError(f"{name} must be a number that is not negative, not {cost!r}.")
    link = bundle.link
    n = bundle.n
    requested = thresholds.get(bundle.model) if isinstance(thresholds, Mapping) else thresholds
    cuts = _default_thresholds(bundle) if requested is None else _checked(bundle, requested)
    hits, false_alarms = flagged(bundle, cuts)
    misses = bundle.n_events - hits
    rejections = bundle.n_non_events - false_alarms
    odds = np.nan if link.points else np.where(cuts < 1, cuts / (1 - cuts), np.nan)
    flags_everyone = misses + rejections < 1e-12 * n
    shares = (hits + false_alarms) / n if bundle.follow_up is None else share_flagged(bundle, cuts)
    columns = {
        "threshold": link.as_given(cuts),
        "flagged": shares,
        "sensitivity": hits / np.float64(bundle.n_events),
        "specificity": rejections / np.float64(bundle.n_non_events),
        "ppv": hits / (hits + false_alarms),
        "npv": np.where(flags_everyone, np.nan, rejections / (rejections + misses)),
        "net_benefit": (hits - false_alarms * odds) / n,
        "expected_cost": (miss_cost * misses + false_alarm_cost * false_alarms) / n,
    }
    higher_is_safer = link.as_given(1) < 0
    side = "below" if higher_is_safer else "above"
    sentences = [
        f"A subject is flagged at the cutoff or {side}. The expected cost is per subject, "
        f"with {miss_cost:g} for a missed event and {false_alarm_cost:g} for a false alarm."
    ]
    if requested is None and thresholds is not None:
        sentences.append("No thresholds were given for this model, so the defaults are used.")
    return fi.Table(columns, legend(*sentences))


def _default_thresholds(bundle: fi.Bundle) -> Array:
    """Return round thresholds that span the predictions, and the model's own cutoff."""
    low, high = quantiles(bundle, [0.05, 0.999])
    slack = 1e-7  # A prediction of 0.2 is a little off in single precision.
    cuts = _ROUND[(low - slack <= _ROUND) & (high + slack >= _ROUND)]
    if bundle.link.points or len(cuts) < 5:
        cuts = _evenly_spaced(*quantiles(bundle, [0.05, 0.995]))
    return np.unique(np.append(cuts, _model_cutoff(bundle)))


def _model_cutoff(bundle: fi.Bundle) -> list[float]:
    """Return a list of one short threshold that flags the subjects whom the model does, or of none.

    If a classifier passes those on its cutoff, that is its next prediction above the cutoff.
    """
    if math.isnan(bundle.cutoff):
        return []
    classify = bundle.classify
    table = confusion(bundle)

    def flagged_and_passed(score: Array) -> tuple[Array, Array]:
        """Negate the flagged scores, so that the largest value stands for the lowest of them."""
        is_flagged = classify(score)
        return np.where(is_flagged, -score, -np.inf), np.where(is_flagged, -np.inf, score)

    negated_lowest, highest = bundle.ranked(flagged_and_passed, largest=True)
    scores = np.array([-negated_lowest, highest])
    predictions = scores if bundle.link.points else bundle.link.p(scores)
    # An infinite score stays so: it may mean that nobody is flagged, or that nobody passes.
    lowest_flagged, highest_passed = np.where(np.isinf(scores), scores, predictions).tolist()
    for cutoff in (bundle.cutoff, lowest_flagged):
        was_typed = float(f"{cutoff:.10g}") == cutoff
        threshold = cutoff if was_typed else rounded_cutoff(cutoff, highest_passed)
        n_flagged = np.sum(flagged(bundle, np.array([threshold])))
        if math.isclose(n_flagged, table.hits.value + table.false_alarms.value, rel_tol=1e-12):
            return [threshold]
    return []


def _evenly_spaced(low: float, high: float) -> Array:
    """Return 7 to 18 round numbers between two scores, which other samples are likely to share."""
    span = high - low
    if not 1e-9 * abs(high) < span < math.inf:
        return np.array([low])
    places = -math.floor(math.log10(span / 7))
    round_steps = np.array([1, 2, 5]) / 10.0**places
    step = max(round_steps[round_steps <= span / 6.99])
    multiples = np.arange(math.ceil(low / step), high / step + 1e-9)
    thresholds: Array = (multiples * step).round(places) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
    return thresholds


def _checked(bundle: fi.Bundle, requested: Sequence[float]) -> Array:
    """Return the caller's thresholds in ascending order of risk, on the scale of the bundle."""
    values = np.atleast_1d(requested)
    if values.dtype.kind not in "fiu" or values.ndim > 1 or not np.isfinite(values).all():
        raise fi.InputError(f"thresholds must be a list of numbers, not {requested!r}.")
    if not bundle.link.points and not ((values >= 0) & (values <= 1)).all():
        raise fi.Undefined(
            fi.Note(
                "needs_cutoff",
                "The model predicts probabilities, but these thresholds are not between 0 and 1.",
            )
        )
    return np.unique(bundle.link.as_given(values.astype(float)))
