import math
from functools import partial

from scipy import special

import fitindex as fi
from fitindex_plugins.shared.checking import Outcomes, in_quotes, not_applicable

_FEWEST_FOLLOWED = 20
_LARGEST_MEAN_WEIGHT = 10
_TOLERATED_HAZARD_RATIO = 1.5
_LEVEL = 0.002


@fi.report_warning(
    label="Informative censoring",
    order=6,
    supports=["design", "censoring", "imputations", "validation"],
)
def censoring(view: fi.View) -> Outcomes:
    """Censoring depends on the predicted risk, or few subjects are followed to the horizon.

    The first is a log-rank test between the two halves of the predictions, beyond the censoring
    that the weights allow for, with a hazard ratio over 1.5, overall or in a subgroup. The second
    is under 20 subjects, or under 10% of their weighted total.
    """
    has_follow_up = view.each(lambda bundle: bundle.follow_up is not None, models=view.models[:1])
    if has_follow_up == {view.models[0]: False}:
        raise not_applicable("The outcome has no follow-up time.")
    few_followed = view.each(_few_followed_note)
    eligible = [model for model in view.models if model not in view.disqualified]
    informative = view.each(partial(_informative_censoring_note, level=_LEVEL), models=eligible)
    # Opposite dependences in two subgroups would cancel in all the rows.
    in_a_subgroup = partial(_informative_censoring_note, level=_LEVEL / max(len(view.groups), 1))
    for group in [] if view.by is None else view.groups:
        unflagged = [model for model, note in informative.items() if not note]
        informative |= view.each(in_a_subgroup, group=group, models=unflagged)
    outcomes: Outcomes = dict.fromkeys(view.disqualified, not_applicable("The model is ruled out."))
    return outcomes | {
        model: fi.Note.of(note, few_followed.get(model, "")) for model, note in informative.items()
    }


def _few_followed_note(bundle: fi.Bundle) -> str:
    """A note if few subjects were followed to the horizon, or if each must stand for many."""
    follow_up = bundle.follow_up
    if follow_up is None:
        return ""
    n_followed = follow_up.counts @ follow_up.followed
    if not n_followed:  # Such rows have no values, and each says why.
        return ""
    mean_weight = (follow_up.counts * follow_up.weights) @ follow_up.followed / n_followed
    if n_followed >= _FEWEST_FOLLOWED and mean_weight <= _LARGEST_MEAN_WEIGHT:
        return ""
    return fi.Note(
        "few_followed",
        f"Only {n_followed:,.0f} of the subjects were followed to the horizon (mean weight "
        f"{mean_weight:,.1f}), so every estimate is imprecise.",
        "Choose an earlier horizon.",
    )


def _informative_censoring_note(bundle: fi.Bundle, level: float) -> str:
    """A note if the subjects with higher predictions are censored at another rate than the rest."""
    if bundle.follow_up is None:
        return ""
    hazard_ratio, p_value = _log_rank_test(bundle)
    if not p_value < level or 1 / _TOLERATED_HAZARD_RATIO < hazard_ratio < _TOLERATED_HAZARD_RATIO:
        return ""
    side = "higher" if hazard_ratio > 1 else "lower"
    factor = hazard_ratio if hazard_ratio > 1 else 1 / hazard_ratio
    how_fast = f"{factor:.1f} times as fast" if math.isfinite(factor) else "and no others are"
    subjects = fi.Note.of("subjects")
    if bundle.group is not None:
        subjects = fi.Note("", "in {group}, subjects", group=fi.Note.of(str(bundle.group)))
    return fi.Note(
        "informative_censoring",
        f"Censoring may be informative beyond what the weights allow for: {{subjects}} with {side} "
        f"predictions from model {{model}} are censored {how_fast}.",
        "Name the columns that censoring depends on in censoring=, or choose an earlier horizon.",
        model=in_quotes(bundle.model),
        subjects=subjects,
    )


def _log_rank_test(bundle: fi.Bundle) -> tuple[float, float]:
    """The hazard ratio of censoring, for the higher half of the scores, and its p-value."""
    follow_up = bundle.follow_up
    assert follow_up is not None
    score = follow_up.score
    counts = follow_up.counts
    median = bundle.locate([bundle.n / 2]).score[0]
    # Those on the median join the higher half, unless that would leave the lower half empty.
    is_high = score >= median if (score < median).any() else score > median

    observed_high, observed_low = (
        counts @ (follow_up.censored & half) for half in (is_high, ~is_high)
    )
    expected_high, expected_low = (
        counts @ (follow_up.expected * half) for half in (is_high, ~is_high)
    )
    # Unequal sampling weights add to the variance.
    design_effect = counts @ counts / bundle.n if follow_up.sampling_weighted else 1
    variance = design_effect * expected_high * expected_low / (expected_high + expected_low)
    hazard_ratio = (observed_high / expected_high) / (observed_low / expected_low)
    return hazard_ratio, special.chdtrc(1, (observed_high - expected_high) ** 2 / variance)
