"""Write a fitted formula as an equation, which is evaluated and checked before it is given out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from fitindex.arrays import Array, Rows
from fitindex.bundle.fit import Addend, Written
from fitindex.data.outcome import Outcome
from fitindex.data.table import DataTable
from fitindex.errors import InputError
from fitindex.regression.equation import linear_predictor, sum_of
from fitindex.regression.fitting.fit import Fit
from fitindex.regression.formulas.arithmetic import (
    expand_factor,
    format_number,
    refuse_equation,
    round_marked_numbers,
    write_expression,
)
from fitindex.regression.formulas.encoder import Encoder
from fitindex.regression.formulas.expression import Expression
from fitindex.regression.formulas.structure import Factor

_EXACT_DIGITS = 17
"""The significant digits that give any float back."""
_TRIAL_ROWS = 1000


@dataclass(frozen=True)
class FormulaDetails:
    """What an equation needs to know about a formula, and a `Fit` does not hold."""

    encoder: Encoder
    offset: Factor | None
    """The offset's expression, or None if there is no offset or it is an array."""
    outcome: Outcome
    rows: Rows
    """The rows of the encoder's table that are in the fit."""
    has_array_offset: bool = False
    sampling_offset: float = 0.0
    """The log odds that case-control sampling adds to the fit's predictions."""


def write_equation(fits: Sequence[tuple[Fit, FormulaDetails | None]], tolerance: float) -> Written:
    """The equation of a fit, or of the mean coefficients of the fits to several imputations.

    Its numbers have the fewest digits that keep every row's linear predictor within `tolerance`.
    """
    if isinstance(tolerance, bool) or not (isinstance(tolerance, int | float) and tolerance > 0):
        raise InputError(f"tolerance must be a number above 0, not {tolerance!r}.")
    first_fit, first_details = fits[0]
    if first_details is None:
        refuse_equation(
            "The model has no equation, as it was fitted elsewhere.", "Give the model as a formula."
        )
    equations = [_exact_addends(fit, details or first_details, tolerance) for fit, details in fits]
    addends = _mean_equation(equations)
    digits = _fewest_digits(addends, first_details.encoder.table, tolerance)
    link = first_fit.problem.predictor.family.link.name
    return Written(link, first_details.outcome.describe(), _rounded(addends, digits))


def _mean_equation(equations: Sequence[list[Addend]]) -> list[Addend]:
    """Average the coefficients of the imputations' equations, and drop the addends that are 0."""
    expressions = [[addend.expression for addend in equation] for equation in equations]
    if any(other != expressions[0] for other in expressions):
        refuse_equation(
            "The model has no single equation, as its knots or scaling differ between imputations.",
            "Write the knots or scaling into the formula, as in rcs(x, [20, 40, 60]) or I((x - "
            "50) / 10).",
        )
    coefficients = [[addend.coefficient for addend in equation] for equation in equations]
    addends = [
        addend._replace(coefficient=float(mean))
        for addend, mean in zip(equations[0], np.mean(coefficients, axis=0), strict=True)
        if mean
    ]
    return addends or [Addend("", 0.0, "")]


def _fewest_digits(addends: Sequence[Addend], table: DataTable, tolerance: float) -> int:
    """The significant digits, at least 2, with which the rounded equation is within `tolerance`."""
    digits = 2
    # A subset of the rows finds the digits cheaply, and the whole table confirms them.
    subset = table.take(np.arange(0, table.n_rows, 1 + table.n_rows // _TRIAL_ROWS))
    for rows in (subset, table):
        exact = _evaluate(addends, _EXACT_DIGITS, rows)
        while digits < _EXACT_DIGITS and not _reproduces(addends, digits, rows, exact, tolerance):
            digits += 1
    return digits


def _exact_addends(fitted: Fit, details: FormulaDetails, tolerance: float) -> list[Addend]:
    """One fit's equation at full precision, checked against the fit's own predictions."""
    predictor = fitted.problem.predictor
    encoder = details.encoder
    if predictor.family.n_classes > 2:
        refuse_equation(
            f"An equation is for two classes, and this model is {predictor.family.name}."
        )
    if fitted.separated:
        advice = 'Use penalty="firth".'
        refuse_equation(
            "The model has no equation, as separation makes some coefficients infinite.", advice
        )
    if not fitted.converged:
        refuse_equation("The model has no equation, as the fit did not converge.")
    if details.has_array_offset:
        refuse_equation(
            "The model has no equation, as its offset is an array.", "Give the offset as a column."
        )
    # The expansion has a row for each written expression, and a column for each design column.
    texts, expansion = _expand_design(encoder)
    aliased = np.flatnonzero(fitted.basis.aliased)
    for column, null in zip(aliased, fitted.basis.null.T, strict=True):
        # Aliasing is harmless if it holds in the algebra, and so in any row that there could be,
        # as when a spline repeats the intercept. Aliasing in just the rows fitted is not.
        if (np.abs(expansion @ null) > 1e-7 * np.abs(expansion) @ np.abs(null) + 1e-12).any():
            refuse_equation(
                "The model has no equation, as the training data give no coefficient for {term}.",
                "Drop that term or merge rare levels.",
                term=predictor.names[column],
            )
    addends = [
        Addend(_addend_name(row, expansion, fitted), float(row @ fitted.theta), text)
        for text, row in zip(texts, expansion, strict=True)
    ]
    if details.offset is not None:
        addends.append(Addend("Offset", 1.0, write_expression(details.offset, encoder.table)))
    fitted_on = encoder.table.take(details.rows)
    prediction = fitted.prediction - details.sampling_offset
    if not _reproduces(addends, _EXACT_DIGITS, fitted_on, prediction, min(tolerance, 1e-6)):
        refuse_equation(
            "The model has no equation, as plain arithmetic does not reproduce its predictions.",
            "Compute the formula's expressions as columns, or allow a larger tolerance.",
        )
    return addends


def _expand_design(encoder: Encoder) -> tuple[list[str], Array]:
    """Write the design's columns as weighted sums of plain expressions.

    Each expression is a product of one part from each factor of a term. The weights have the axes
    (expression, design column).
    """
    # The key is a product's sorted parts, so that terms which share a product share its row.
    texts: dict[tuple[str, ...], str] = {}
    weight_rows: dict[tuple[str, ...], Array] = {}
    ends = np.cumsum(encoder.widths)
    for term, codings, width, end in zip(
        encoder.terms, encoder.codings, encoder.widths, ends, strict=True
    ):
        order = encoder.slowest_first(term, codings)
        expansions = [
            expand_factor(encoder.factors[factor], codings.get(factor), encoder.table)
            for factor in order
        ]
        weights: Array = reduce(np.kron, [np.eye(1), *(e.weights for e in expansions)])
        products = product(*(expansion.parts for expansion in expansions))
        for parts, row in zip(products, weights, strict=True):
            if not row.any():
                continue
            in_term_order = [parts[order.index(factor)] for factor in term]
            multiplicands = [part for part in in_term_order if part]  # An empty part is 1.
            key = tuple(sorted(multiplicands))
            texts.setdefault(key, " * ".join(multiplicands))
            weight_rows.setdefault(key, np.zeros(ends[-1]))[end - width : end] += row
    shape = (len(weight_rows), sum(encoder.widths))
    return list(texts.values()), np.reshape(list(weight_rows.values()), shape)


def _addend_name(row: Array, weights: Array, fitted: Fit) -> str:
    """Name an addend after its coefficient if it is just one, and otherwise after its first term.

    `row` is the addend's row of `weights`, which has the axes (expression, design column).
    """
    predictor = fitted.problem.predictor
    column = int((row != 0).argmax())
    one_to_one = np.count_nonzero(row) == np.count_nonzero(weights[:, column]) == 1
    term = predictor.terms[column]
    return predictor.names[column] if one_to_one and term not in predictor.bases else term


def _rounded(addends: Sequence[Addend], digits: int) -> list[Addend]:
    return [
        Addend(
            name,
            float(format_number(coefficient, digits)),
            round_marked_numbers(expression, digits),
        )
        for name, coefficient, expression in addends
    ]


def _evaluate(addends: Sequence[Addend], digits: int, table: DataTable) -> Array | float:
    """The linear predictor as `Equation` would compute it, or NaN if it could not."""
    text = sum_of((addend.coefficient, addend.expression) for addend in _rounded(addends, digits))
    try:
        return linear_predictor(Expression(Factor(text, False), table), table)
    except InputError:
        return math.nan


def _reproduces(
    addends: Sequence[Addend],
    digits: int,
    table: DataTable,
    expected: Array | float,
    tolerance: float,
) -> bool:
    """Whether the equation, at so many `digits`, is always within `tolerance` of `expected`."""
    return bool((np.abs(_evaluate(addends, digits, table) - expected) <= tolerance).all())
