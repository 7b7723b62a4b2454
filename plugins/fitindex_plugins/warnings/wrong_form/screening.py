"""Likely causes of misfit: a curve, coded categories, an interaction, the offset or the link.

Score tests screen all the candidates in one pass. Only the best is then fitted.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.widening import (
    bends,
    columns_of,
    factors_of,
    linear_terms,
    misfit_matters,
)
from fitindex_plugins.warnings.wrong_form.categories import few_whole_numbers, indicators

_MOST_CURVES = 50
_MOST_INTERACTING_TERMS = 5
_MOST_INTERACTION_COLUMNS = 6
_MOST_ADDED_PARAMETERS = 400
"""The parameters that the screen may add, over all the equations."""
_SCREENED_OBSERVATIONS = 20_000


class Cause(NamedTuple):
    """A possible cause of misfit, and the columns that would mend it."""

    kind: str
    """One of "curve", "codes", "interaction", "offset" and "link"."""
    terms: tuple[str, ...]
    columns: Callable[[fi.Regression], list[Array]]
    """Gives the columns to add, for the observations of a fit."""
    n_of_kind: int = 1
    """How many causes of its kind were tested, which must share the significance level."""
    p_value: float = 1.0
    """From the score test, which assumes independent subjects."""


def screen(fit: fi.Regression) -> list[Cause]:
    """The best candidate of each kind, if its misfit may matter. The likeliest comes first."""
    sample_fit = _fit_to_subsample(fit)
    n_equations = len(fit.classes) - 1 if fit.family == "multinomial" else 1
    columns_left = _MOST_ADDED_PARAMETERS // n_equations
    causes = []
    added_columns = []
    for cause in _candidates(sample_fit):
        if columns_left <= 0:
            break
        columns = cause.columns(sample_fit)
        causes.append(cause)
        added_columns.append(columns)
        columns_left -= len(columns)
    tests = sample_fit.score_tests(added_columns) if added_columns else []

    # A term's square and its spline count as one cause.
    tested = {
        (cause.kind, cause.terms) for cause, test in zip(causes, tests, strict=True) if test.df
    }
    n_by_kind = Counter(kind for kind, _ in tested)
    best_by_kind: dict[str, Cause] = {}
    merit_by_kind: dict[str, float] = {}
    for cause, (statistic, df, p_value) in zip(causes, tests, strict=True):
        merit = _merit(cause.kind, statistic, df)
        is_best = cause.kind not in best_by_kind or merit > merit_by_kind[cause.kind]
        # The statistic is doubled to be lenient, as the refit decides whether the misfit matters.
        if df and is_best and misfit_matters(2 * statistic, df, sample_fit):
            merit_by_kind[cause.kind] = merit
            best_by_kind[cause.kind] = cause._replace(
                n_of_kind=n_by_kind[cause.kind], p_value=p_value
            )
    return sorted(best_by_kind.values(), key=lambda cause: -merit_by_kind[cause.kind])


def _merit(kind: str, statistic: float, df: float) -> float:
    """A score statistic less the AIC's penalty, by which the causes are ranked."""
    if kind == "link":  # A curve or an interaction also bends the link, so it needs a clear lead.
        return 0.55 * statistic - 2 * df - 1
    return statistic - 2 * df


def _fit_to_subsample(fit: fi.Regression) -> fi.Regression:
    """The fit itself or, if it is large, a fit to enough of it to show misfit that matters."""
    if len(fit.y) <= 2 * _SCREENED_OBSERVATIONS:
        return fit
    # Rare classes keep a larger share, which changes only the intercepts of a logistic model.
    class_sizes = np.bincount(fit.y)
    shares = np.minimum(_SCREENED_OBSERVATIONS / len(class_sizes) / np.maximum(class_sizes, 1), 1)
    if fit.family == "ordinal" or fit.link.name != "logit":  # These need one share for all.
        shares[:] = min(shares.max(), 5 * _SCREENED_OBSERVATIONS / len(fit.y))
    is_sampled = np.random.default_rng(0).random(len(fit.y), np.float32) < shares[fit.y]
    return fit.taking(np.flatnonzero(is_sampled))


def _candidates(fit: fi.Regression) -> list[Cause]:
    """All the causes to screen. The last are left out if they would add too many parameters."""
    main_effects = _main_effects_by_strength(fit)
    continuous_terms = linear_terms(fit)
    causes = []
    if fit.family == "binomial":
        causes.append(Cause("link", (), _stukel_columns))
    if fit.predictor.offset_varies:
        causes.append(Cause("offset", (), _offset_columns))
    may_curve = [term for term in main_effects if term in continuous_terms]
    for term in may_curve[:_MOST_CURVES]:
        # A square finds a single bend in fewer rows than a spline does.
        causes.append(Cause("curve", (term,), partial(_product_columns, term, term)))
        causes.append(Cause("curve", (term,), partial(_spline_columns, term)))
    causes += _interactions(fit, main_effects)
    for term in main_effects[:_MOST_CURVES]:
        values = few_whole_numbers(fit, term)
        if values is not None:
            causes.append(Cause("codes", (term,), partial(indicators, term, values)))
    return causes


def _interactions(fit: fi.Regression, main_effects: list[str]) -> list[Cause]:
    """The pairs of the strongest main effects whose interaction would add only a few columns."""
    predictor = fit.predictor
    widths = {term: predictor.terms.count(term) for term in main_effects}
    narrow_terms = [term for term in main_effects if widths[term] <= _MOST_INTERACTION_COLUMNS]
    in_formula_order = sorted(narrow_terms[:_MOST_INTERACTING_TERMS], key=predictor.terms.index)

    def sources_of(term: str) -> set[str]:
        (factor,) = factors_of(fit, term)
        return set(predictor.sources.get(factor, ()))

    return [
        Cause("interaction", (first, second), partial(_product_columns, first, second))
        for first, second in combinations(in_formula_order, 2)
        if widths[first] * widths[second] <= _MOST_INTERACTION_COLUMNS
        and sources_of(first).isdisjoint(sources_of(second))
    ]


def _main_effects_by_strength(fit: fi.Regression) -> list[str]:
    """The main effects, in descending order of their largest |z|."""
    predictor = fit.predictor
    all_z = np.nan_to_num(np.abs(fit.coefficients) / np.sqrt(fit.covariance.diagonal()))
    # An ordinal model's later thresholds belong to no term.
    parameter_terms = fit.by_parameter(np.array(predictor.terms, object), None)
    largest_z: dict[str, float] = {}
    for term, z in zip(parameter_terms, all_z, strict=True):
        if term not in (None, predictor.intercept) and len(factors_of(fit, term)) == 1:
            largest_z[term] = max(z, largest_z.get(term, 0))
    return sorted(largest_z, key=lambda term: -largest_z[term])


def _term_columns(fit: fi.Regression, term: str) -> list[Array]:
    positions = np.flatnonzero(columns_of(fit, term)).tolist()
    return [fit.predictor.design.column(position) for position in positions]


def _spline_columns(term: str, fit: fi.Regression) -> list[Array]:
    """The nonlinear columns of a restricted cubic spline in a term, with four knots."""
    (column,) = _term_columns(fit, term)
    return bends(column, 4, fit)


def _product_columns(first: str, second: str, fit: fi.Regression) -> list[Array]:
    """The products of two terms' centred columns. For a term with itself, that is its square."""
    weights = fit.counts / fit.counts.sum()
    first_columns = [column - weights @ column for column in _term_columns(fit, first)]
    second_columns = [column - weights @ column for column in _term_columns(fit, second)]
    return [left * right for left in first_columns for right in second_columns]


def _offset_columns(fit: fi.Regression) -> list[Array]:
    """The offset as a predictor, which frees its coefficient from 1."""
    return [np.asarray(fit.predictor.offset)]


def _stukel_columns(fit: fi.Regression) -> list[Array]:
    """Stukel's test of the link adds the squared linear predictor, on each side of 0."""
    return [np.maximum(fit.prediction, 0) ** 2, np.minimum(fit.prediction, 0) ** 2]
