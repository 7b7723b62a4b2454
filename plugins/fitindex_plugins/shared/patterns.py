"""Sums over covariate patterns, and the rules on when they may be referred to chi-square.

A pattern has m subjects, of whom o are events, and one predicted probability p.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import fitindex as fi
from fitindex.numerics import Array, Patterns, chi_square
from fitindex_plugins.shared.likelihood import TOO_MANY_PARAMETERS, has_too_many_parameters

UNKNOWN_DF = fi.Note(
    "training_rows",
    "No p-value: the test needs test data, or a maximum-likelihood fit to exactly these rows.",
)
SATURATED = fi.Note("saturated", "The model is saturated, so there is no test.")


class PatternSums(NamedTuple):
    """The totals over covariate patterns that the tests of fit share."""

    n_patterns: float
    pearson: float
    """The sum of (o - m p)^2 / (m p (1 - p))."""
    squared_gaps: float
    """The sum of (o/m - p)^2."""
    saturated_log_likelihood: float
    """The log-likelihood if every pattern is given its own event rate."""
    patterns_under_one: float
    """The patterns that expect under 1 event or under 1 non-event."""
    cells_under_five: float
    """The expected counts that are under 5. Each pattern has two, of events and of non-events."""


def pattern_sums(bundle: fi.Bundle) -> PatternSums:
    """The model's sums, worked out once for all the indices that ask."""
    return bundle.shared(_pattern_sums)


def _pattern_sums(bundle: fi.Bundle) -> PatternSums:
    *sums, few_events, few_non_events = bundle.by_pattern(_pattern_terms)
    return PatternSums._make([*sums, few_events + few_non_events])


def _pattern_terms(
    events: Array, non_events: Array, size: Array, p: Array, q: Array
) -> tuple[Array | int, ...]:
    """Each pattern's terms of `PatternSums`, with the last given apart for each class."""
    expected_events = size * p
    expected_non_events = size * q
    squared_gap = np.square(events * q - non_events * p)  # (o - m p)^2
    # fmax and fmin turn NaN into 0: 0/0 where a certain prediction is right, and 0 ln 0.
    pearson = np.fmax(squared_gap / (expected_events * q), 0)
    saturated: Array | int = 0
    if (size > 1).any():  # Patterns of one subject need neither step.
        squared_gap /= size * size
        saturated = np.fmin(events * np.log(events / size), 0)
        saturated += np.fmin(non_events * np.log(non_events / size), 0)
    rounding = 1e-9  # A fitted count of exactly 1 or 5 must not fail by rounding error.
    under_one = (expected_events < 1 - rounding) | (expected_non_events < 1 - rounding)
    few_events = expected_events < 5 - rounding
    few_non_events = expected_non_events < 5 - rounding
    return 1, pearson, squared_gap, saturated, under_one, few_events, few_non_events


def pattern_df(bundle: fi.Bundle) -> float:
    """The df of J patterns: J - k for a fit with k parameters, J on new data, and otherwise NaN."""
    n_patterns = pattern_sums(bundle).n_patterns
    if bundle.is_fit:
        return n_patterns - bundle.n_params
    return n_patterns if bundle.new_data else math.nan


def why_no_p_value(bundle: fi.Bundle) -> str:
    """Why a test by pattern gets no p-value here, or "" if it gets one."""
    df = pattern_df(bundle)
    if math.isnan(df):
        return UNKNOWN_DF
    if df <= 0:
        return SATURATED
    if _are_sparse(pattern_sums(bundle)):
        finding = (
            "Descriptive only: covariate patterns are too sparse to test, and vary with the model."
        )
        return fi.Note("sparse_patterns", finding, _advice_on_sparse_patterns(bundle))
    return ""


def _are_sparse(sums: PatternSums) -> bool:
    """Whether any expected count is under 1, or over a fifth of them are under 5."""
    n_cells = 2 * sums.n_patterns
    return bool(sums.patterns_under_one or sums.cells_under_five > n_cells / 5)


def _advice_on_sparse_patterns(bundle: fi.Bundle) -> str:
    if not bundle.is_fit:
        return 'Use Spiegelhalter\'s test instead: indices="spiegelhalter".'
    if runs_stukel(bundle):
        return "See Stukel's test instead."
    return "See the Hosmer-Lemeshow test instead."


def runs_stukel(bundle: fi.Bundle) -> bool:
    """Whether Stukel's test stands in by default for the tests by pattern.

    In larger samples it rejects trivial misfit, and the verdict reports the misfit that matters.
    """
    if not bundle.is_fit or bundle.n_classes > 2 or bundle.n > 25_000 or bundle.no_tests:
        return False
    is_logistic = bundle.family == "binomial" and bundle.link.name == "logit"
    if not is_logistic or bundle.separated or has_too_many_parameters(bundle):
        return False
    return _are_sparse(pattern_sums(bundle))


def pattern_test(bundle: fi.Bundle, statistic: float) -> fi.Result:
    """A statistic over the patterns, referred to chi-square where that holds."""
    reason = why_no_p_value(bundle)
    df = pattern_df(bundle)
    if not reason:
        return chi_square(statistic, df)
    return fi.Result(max(statistic, 0.0), df=df, note=reason)


def unless_too_many_parameters(bundle: fi.Bundle, test: fi.Result) -> fi.Result:
    """The test, which loses its p-value if the fit has too few events per parameter."""
    if has_too_many_parameters(bundle):
        return replace(test, p_value=math.nan, note=TOO_MANY_PARAMETERS, method="")
    return test


def logit_patterns(bundle: fi.Bundle) -> Patterns:
    """The patterns of a finite logistic fit, which the ungrouped tests need."""
    patterns = bundle.patterns()
    if patterns.link.name != "logit":
        raise fi.Undefined(
            fi.Note("needs_link", "The test applies only to logistic regression (the logit link).")
        )
    if bundle.separated:
        raise fi.Undefined(
            fi.Note(
                "separation",
                "The test is not valid under separation, where some coefficients are infinite.",
            )
        )
    if len(patterns.size) <= bundle.n_params:
        raise fi.Undefined(SATURATED)
    return patterns
