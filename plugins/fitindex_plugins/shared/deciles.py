"""The Hosmer-Lemeshow statistic, which the textbook test and the large-sample one share."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import fitindex as fi
from fitindex.numerics import Array, check_bins
from fitindex_plugins.shared.grouping import RULES
from fitindex_plugins.shared.likelihood import chi_square_text
from fitindex_plugins.shared.patterns import UNKNOWN_DF
from fitindex_plugins.shared.scores import expected_class

_EXACT_FIT = fi.Note(
    "saturated",
    "No p-value: the fit matches every group exactly, as a saturated model always does.",
)
_SPARSE_GROUPS = fi.Note(
    "sparse_groups",
    "Some expected counts are below 1, so the p-value is unreliable.",
)


class RiskGroups(NamedTuple):
    """The Hosmer-Lemeshow statistic, and the groups of rising risk that it was computed on.

    `observed` and `expected` have a row for each class and a column for each group.
    """

    statistic: float
    df: float
    observed: Array
    expected: Array


def risk_groups(bundle: fi.Bundle, rule: str, groups: int) -> RiskGroups:
    """The statistic on at most so many `groups`, formed by one of the `RULES`."""
    check_bins("groups", groups, 3)
    return bundle.shared(_risk_groups, rule, min(groups, 3 * int(bundle.n)))


def _risk_groups(bundle: fi.Bundle, rule: str, groups: int) -> RiskGroups:
    if bundle.n_classes == 2:
        observed, expected = _binary_counts(bundle, rule, groups)
    else:
        observed, expected = _multiclass_counts(bundle, rule, groups)
    occupied = observed.any(axis=0)
    observed = observed[:, occupied]
    expected = expected[:, occupied]
    if observed.shape[1] < 3:
        raise fi.Undefined(
            fi.Note(
                "few_values",
                "The predictions form fewer than 3 groups.",
            )
        )
    return _with_statistic(bundle, observed, expected)


def _binary_counts(bundle: fi.Bundle, rule: str, groups: int) -> tuple[Array, Array]:
    """The observed and the expected subjects, by class and group."""
    non_events, events, expected_non_events, expected_events = bundle.ranked(
        lambda non_events, events, size, p, q: (non_events, events, size * q, size * p),
        cuts=RULES[rule](bundle, groups),
    )
    return np.array([non_events, events]), np.array([expected_non_events, expected_events])


def _multiclass_counts(bundle: fi.Bundle, rule: str, groups: int) -> tuple[Array, Array]:
    """As `_binary_counts`, with the groups formed on one score that sums up the probabilities."""
    risk_score = expected_class if is_ordinal(bundle) else _against_first_class
    scores = bundle.each(risk_score)
    # The rules read only the ranks of a two-class bundle's scores, so any outcome will do.
    cuts = RULES[rule](bundle.derive(scores, scores), groups)
    n_groups = len(cuts) + 1
    (observed,) = bundle.sum_by(
        lambda class_number, p: class_number * n_groups + cuts.searchsorted(risk_score(p)),
        bundle.n_classes * n_groups,
    )
    _, expected_by_group = bundle.sum_by(lambda p: (cuts.searchsorted(risk_score(p)), p), n_groups)
    return observed.reshape(bundle.n_classes, n_groups), expected_by_group.T


def run_test(
    bundle: fi.Bundle, table: RiskGroups, test: Callable[[RiskGroups], fi.Result]
) -> fi.Result:
    """`test(table)`, with a corrected test if a group expects under 1 subject of some class.

    That is the same test with neighbouring groups joined, until each expects 5 of every class.
    """
    if math.isnan(table.df):
        return fi.Result(table.statistic, df=table.df, note=UNKNOWN_DF)
    if bundle.is_fit and table.statistic < 1e-9:
        return fi.Result(table.statistic, df=table.df, note=_EXACT_FIT)
    result = test(table)
    if table.expected.min() >= 1:
        return result

    starts = _starts_of_joined_groups(table.expected)
    fewest_groups = 3 if bundle.is_fit else 2
    if len(starts) < fewest_groups:
        no_test = fi.Result(math.nan, status="undefined")
        return replace(result, note=_SPARSE_GROUPS, remedy=no_test, usual=bundle.n_classes == 2)
    observed = np.add.reduceat(table.observed, starts, axis=1)
    expected = np.add.reduceat(table.expected, starts, axis=1)
    corrected = test(_with_statistic(bundle, observed, expected))
    method = fi.Method("the Hosmer-Lemeshow test with sparse groups merged", "Cochran (1954)")
    note = fi.Note.of(_SPARSE_GROUPS, f"After merging groups: {chi_square_text(corrected)}.")
    return replace(result, note=note, remedy=replace(corrected, method=method))


def _starts_of_joined_groups(expected: Array) -> list[int]:
    """The first group of each run of groups that together expect 5 subjects of every class.

    Groups that are left over at the end belong to the last run.
    """
    starts = []
    start = 0
    running_total = np.zeros(len(expected))
    for group, expected_in_group in enumerate(expected.T):
        running_total += expected_in_group
        if running_total.min() >= 5:
            starts.append(start)
            start = group + 1
            running_total[:] = 0
    return starts


def is_ordinal(bundle: fi.Bundle) -> bool:
    """Whether the model is ordinal or, if its family is unknown, the classes are ordered."""
    return bundle.family == "ordinal" or (bundle.family is None and bundle.ordered)


def _with_statistic(bundle: fi.Bundle, observed: Array, expected: Array) -> RiskGroups:
    """The counts with their sum of (O - E)^2 / E, and its df, which is NaN if unknown."""
    n_groups = observed.shape[1]
    df: float
    if bundle.is_fit:
        df = (n_groups - 2) * (bundle.n_classes - 1)
        if is_ordinal(bundle):
            df += bundle.n_classes - 2
    elif bundle.new_data:
        df = n_groups * (bundle.n_classes - 1)
    else:
        df = math.nan
    contributions = np.fmax((observed - expected) ** 2 / expected, 0)  # fmax turns 0/0 into 0.
    return RiskGroups(float(contributions.sum()), df, observed, expected)


def _against_first_class(p: Array) -> Array:
    """A score that ranks subjects as 1 - P(first class) does."""
    return -p[:, 0]
