import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from scipy import special

import fitindex as fi
from fitindex_plugins.shared.binomial import lower_tail, upper_tail
from fitindex_plugins.shared.checking import Outcomes, in_quotes, not_applicable
from fitindex_plugins.shared.subgroups import new_groups

_LOWEST_TOLERATED = 0.8
_HIGHEST_TOLERATED = 1.25
_TOLERATED_AUC_GAP = 0.05
_FEWEST_OF_RARER = 10
"""The fewest subjects with the rarer outcome on which a slope or an AUC is tested."""
_LEVELS = {"oe_ratio": 0.03, "calibration_slope": 0.01, "auc": 0.01}
"""The significance level of the check of each index, which the subgroups share."""
_MOST_NAMED = 3


class _Totals(NamedTuple):
    """A model's counts in one subgroup. The last three need the risks of two classes."""

    n_rarer: float
    """The subjects that are not in the commonest class."""
    subjects: float
    expected_events: float = math.nan
    variance: float = math.nan
    """The variance of the count of events, if the predictions are right."""
    independent: bool = True


_TotalsByGroup = dict[Hashable, _Totals]


class _Shortfall(NamedTuple):
    """A subgroup where the index `key` is outside what is tolerated, with the test of that."""

    key: str
    group: Hashable
    p_value: float
    finding: str


@fi.report_warning(
    label="Weak subgroups",
    order=22,
    multiclass=True,
    requires=list(_LEVELS),
    supports=["design", "censoring", "imputations", "validation"],
)
def weak_subgroup(view: fi.View) -> Outcomes:
    """In some subgroup O/E or the slope is outside 0.8 to 1.25, or the AUC is 0.05 below the rest.

    That must be statistically significant, after Bonferroni's adjustment for the subgroups. A
    fault that all the rows share is left to the check of miscalibration.
    """
    groups = new_groups(view)
    if len(groups) < 2:
        raise not_applicable("There are no subgroups to compare.")
    all_totals = {group: view.each(_totals, group=group) for group in groups}
    findings: Outcomes = {}
    for model in view.models:
        totals: _TotalsByGroup = {
            group: by_model[model] for group, by_model in all_totals.items() if model in by_model
        }
        shortfalls = [
            *_ratio_shortfalls(view, model, totals),
            *_slope_shortfalls(view, model, totals),
            *_auc_shortfalls(view, model, totals),
        ]
        significant = [
            shortfall
            for shortfall in shortfalls
            if shortfall.p_value * len(totals) < _LEVELS[shortfall.key]
        ]
        significant.sort(key=lambda shortfall: shortfall.p_value)
        findings[model] = _weak_subgroup_note(view, model, significant) if significant else ""
    return findings


def _totals(bundle: fi.Bundle) -> _Totals:
    n_rarer = sum(bundle.class_subjects) - max(bundle.class_subjects)
    if bundle.n_classes > 2 or bundle.link.points:
        return _Totals(n_rarer, bundle.n)
    return _Totals(
        n_rarer,
        bundle.n,
        expected_events=bundle.n * bundle.mean_prediction.value,
        variance=bundle.sum(lambda p, q: p * q),
        independent=not bundle.design_based,
    )


def _is_tolerated(value: float, overall: fi.Result | None) -> bool:
    """Whether a ratio or slope is near 1, or near an `overall` value that is itself far from 1."""

    def is_near(number: float, centre: float) -> bool:
        return _LOWEST_TOLERATED * centre <= number <= _HIGHEST_TOLERATED * centre

    if is_near(value, 1.0):
        return True
    return overall is not None and not is_near(overall.value, 1.0) and is_near(value, overall.value)


def _ratio_shortfalls(view: fi.View, model: str, totals: _TotalsByGroup) -> list[_Shortfall]:
    """The subgroups whose O/E is not tolerated."""
    overall = view.results("oe_ratio", uncertainty=False).get(model)
    shortfalls = []
    for group, group_totals in totals.items():
        result = view.results("oe_ratio", group=group, uncertainty=False).get(model)
        if result is None or not group_totals.variance > 0 or _is_tolerated(result.value, overall):
            continue
        ratio = result.value
        variance = group_totals.variance
        if view.pooled or not group_totals.independent:
            variance = _design_variance(view, model, group, totals, ratio)
        p_value = 2 * _binomial_tail(ratio, group_totals, variance)
        fault = "underestimates" if ratio > 1 else "overestimates"
        finding = f"{fault} risk: observed events are {ratio:.0%} of those predicted"
        shortfalls.append(_Shortfall("oe_ratio", group, p_value, finding))
    return shortfalls


def _design_variance(
    view: fi.View, model: str, group: Hashable, totals: _TotalsByGroup, ratio: float
) -> float:
    """The variance of a subgroup's events under a sampling design or imputations, or NaN."""
    std_error = view.results("oe_ratio", group=group)[model].std_error
    # Korn and Graubard allow for the design's df by the ratio of the t and the normal quantile.
    tail = _LEVELS["oe_ratio"] / len(totals) / 2
    inflation = special.stdtrit(view.df(group=group), tail) / special.ndtri(tail)
    if not std_error:
        return math.nan
    # A low count understates its own variance, so that is scaled up to the expected count's.
    variance = (std_error * totals[group].expected_events) ** 2 / max(min(ratio, 1), 1e-300)
    inflated: float = np.maximum(totals[group].variance, variance) * inflation**2
    return inflated


def _binomial_tail(ratio: float, totals: _Totals, variance: float) -> float:
    """The one-sided p-value of O/E on Korn and Graubard's effective counts.

    Unlike a normal approximation it holds with few events.
    """
    expected_rate = totals.expected_events / totals.subjects
    size = totals.subjects**2 * expected_rate * (1 - expected_rate) / variance
    events = min(ratio * expected_rate, 1) * size
    tail = upper_tail if ratio > 1 else lower_tail
    return float(tail(events, size - events, expected_rate))


def _slope_shortfalls(view: fi.View, model: str, totals: _TotalsByGroup) -> list[_Shortfall]:
    """The subgroups whose calibration slope is not tolerated, unless the rows are in-sample."""
    if model in view.seen:
        return []
    overall = view.results("calibration_slope", uncertainty=False).get(model)
    shortfalls = []
    for group, slope in _testable_results(view, "calibration_slope", model, totals).items():
        if _is_tolerated(slope.value, overall):
            continue
        p_value = 2 * _lower_t_tail(view, group, totals, -abs(slope.value - 1) / slope.std_error)
        fault = "extreme" if slope.value < 1 else "moderate"
        finding = f"gives risks that are too {fault} (calibration slope {slope.value:.2f})"
        shortfalls.append(_Shortfall("calibration_slope", group, p_value, finding))
    return shortfalls


def _auc_shortfalls(view: fi.View, model: str, totals: _TotalsByGroup) -> list[_Shortfall]:
    """The subgroups whose AUC is well below the weighted mean of the others' AUCs.

    The AUC of all the rows would not do, as it also counts the ranking of one subgroup against
    another.
    """
    results = _testable_results(view, "auc", model, totals)
    if len(results) < 2:
        return []
    aucs, std_errors = np.array([(auc.value, auc.std_error) for auc in results.values()]).T
    weights = np.array([totals[group].n_rarer for group in results], float)
    # For each subgroup, the mean of the others and its variance are totals less its own share.
    others_weight = weights.sum() - weights
    others_auc = (weights @ aucs - weights * aucs) / others_weight
    weighted_variances = (weights * std_errors) ** 2
    others_variance = (weighted_variances.sum() - weighted_variances) / others_weight**2
    statistics = (aucs - others_auc) / np.sqrt(std_errors**2 + others_variance)

    shortfalls = []
    for group, auc, other_auc, t in zip(results, aucs, others_auc, statistics, strict=True):
        if auc < other_auc - _TOLERATED_AUC_GAP:
            finding = f"discriminates worse (AUC {auc:.2f}, against {other_auc:.2f} elsewhere)"
            p_value = _lower_t_tail(view, group, totals, t)
            shortfalls.append(_Shortfall("auc", group, p_value, finding))
    return shortfalls


def _testable_results(
    view: fi.View, key: str, model: str, totals: _TotalsByGroup
) -> dict[Hashable, fi.Result]:
    """An index in each subgroup that has enough of the rarer outcome, and a standard error."""
    results = {}
    for group, group_totals in totals.items():
        if group_totals.n_rarer >= _FEWEST_OF_RARER:
            result = view.results(key, group=group).get(model)
            if result is not None and result.std_error > 0:
                results[group] = result
    return results


def _lower_t_tail(view: fi.View, group: Hashable, totals: _TotalsByGroup, t: float) -> float:
    """P(T <= t), on the df of the design or of the rarer outcome, whichever are fewer."""
    df = min(view.df(group=group), totals[group].n_rarer - 1)
    return float(special.stdtr(df, t))


def _weak_subgroup_note(view: fi.View, model: str, shortfalls: list[_Shortfall]) -> str:
    """A note that describes the first of the `shortfalls`, and lists the other subgroups."""
    worst = shortfalls[0]
    groups = dict.fromkeys(shortfall.group for shortfall in shortfalls)
    other_groups = [str(group) for group in groups if group != worst.group]
    # The label of a subgroup of several columns has commas of its own.
    between = "; " if any("," in group for group in other_groups) else ", "
    listed = between.join(other_groups[:_MOST_NAMED])
    if len(other_groups) > _MOST_NAMED:
        listed += f" and {len(other_groups) - _MOST_NAMED:,} more"
    template = "Where {by} is {group}, model {model} {finding}."
    if other_groups:
        template += " The model is also flagged where {by} is {others}."
    return fi.Note(
        "weak_subgroup",
        template,
        model=in_quotes(model),
        by=str(view.by),
        group=fi.Note.of(str(worst.group)),
        finding=fi.Note.of(worst.finding),
        others=fi.Note.of(listed),
    )
