"""Write a factor's design columns as plain arithmetic on the table's columns.

Knots and scaling that were learnt from the rows are written out as numbers. Each of them is marked
in the text, between two NUL characters, so that `round_marked_numbers` can round it later.
"""

import ast
import inspect
import re
import unicodedata
from collections.abc import Hashable
from itertools import pairwise
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from fitindex.arrays import Array
from fitindex.data.table import DataTable
from fitindex.errors import Undefined, plain
from fitindex.notes import Note
from fitindex.regression.formulas.expression import Expression
from fitindex.regression.formulas.factors import ContrastCoding, EncodedFactor
from fitindex.regression.formulas.structure import Factor
from fitindex.regression.formulas.transforms import BASES, SUBJECTS, TransformState, transforms
from fitindex.regression.formulas.truncated import Power, polynomial, truncated_powers

_MARKED_NUMBER = re.compile("\0([^\0]*)\0")
_SCALINGS = ("scale", "center", "standardize", "coded")
_PLAIN_FUNCTIONS = {
    **{name: name for name in ("log", "log2", "log10", "exp", "sqrt", "abs")},
    "maximum": "max",
    "minimum": "min",
}
"""NumPy's functions that an equation can call without "np.", and the names that they have there."""


class Expansion(NamedTuple):
    """Column j of a factor is the sum of `parts` times `weights[:, j]`. An empty part is 1."""

    parts: list[str]
    weights: Array


def refuse_equation(finding: str, advice: str = "", **names: str) -> NoReturn:
    """Raise the reason that a model has no equation. `names` fill the braces in the `finding`."""
    raise Undefined(Note("no_equation", finding, advice, **names))


def format_number(value: float, digits: int) -> str:
    """A number to so many significant digits, without a trailing ".0"."""
    return repr(float(f"{value:.{digits}g}")).removesuffix(".0")


def round_marked_numbers(text: str, digits: int) -> str:
    """Replace each marked number in an expression by its value to so many significant digits."""
    return _MARKED_NUMBER.sub(lambda match: format_number(float(match[1]), digits), text)


def expand_factor(
    factor: EncodedFactor, coding: ContrastCoding | None, table: DataTable
) -> Expansion:
    """Write a factor's columns as weighted sums of plain expressions.

    `coding` is given for a categorical factor. `table` holds the rows that the factor learnt from.
    """
    writer = _ArithmeticWriter(factor.expression, factor.state, table)
    if coding is not None:
        return Expansion(writer.indicators(factor.labels or ()), coding.matrix)
    if _called_name(writer.tree) in BASES:
        return writer.basis(len(factor.values))
    if len(factor.values) > 1:
        writer.refuse("has several columns", "Give each column as a term of its own.")
    return Expansion([writer.operand(writer.tree)], np.ones((1, 1)))


def write_expression(factor: Factor, table: DataTable) -> str:
    """Write an expression that learns nothing from the rows, such as an offset."""
    writer = _ArithmeticWriter(Expression(factor, table), {}, table)
    return writer.operand(writer.tree)


class _ArithmeticWriter(ast.NodeTransformer):
    """Rewrites an `Expression` with its real column names, and with scalings as arithmetic.

    `states` holds what each transform in the expression learnt, by the text of its call.
    """

    def __init__(
        self, expression: Expression, states: dict[str, TransformState], table: DataTable
    ) -> None:
        self.expression = expression
        self.states = states
        self.table = table
        self.tree = _parse_expression("_column0" if expression.is_name else expression.code)

    def refuse(self, fault: str, advice: str) -> NoReturn:
        finding = f"The model has no equation, as {{term}} {fault}."
        refuse_equation(finding, advice, term=self.expression.text)

    def rewritten(self, node: ast.expr) -> ast.expr:
        """A node as plain arithmetic. It is copied first, as visiting changes a node in place."""
        arithmetic: ast.expr = self.visit(_parse_expression(ast.unparse(node)))
        return arithmetic

    def operand(self, node: ast.expr) -> str:
        """A node as plain arithmetic, in text that can follow a multiplication sign."""
        return _as_operand(self.rewritten(node))

    def visit_Name(self, node: ast.Name) -> ast.AST:
        """Replace a column's placeholder by the column's name, quoted where it must be."""
        placeholder = re.fullmatch(r"_(?:column|recoded)(\d+)", node.id)
        if not placeholder:
            return node
        column = Factor(str(self.expression.columns[int(placeholder[1])]), True)
        if not column.text.isprintable():
            return ast.Name(f"Q({column.text!r})")
        # Python normalises identifiers to NFKC, so a name that this would change needs backticks.
        survives_parsing = unicodedata.normalize("NFKC", column.text) == column.text
        return ast.Name(column.written if survives_parsing else column.quoted)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Write out a scaling, drop a wrapper such as I(), and shorten NumPy's function names."""
        name = _called_name(node)
        if name in BASES:
            self.refuse("has a curve inside an expression", "Make the curve a term of its own.")
        if name in _SCALINGS:
            return self._scaled(self._state_of(node), self.visit(node.args[0]))
        if name in ("I", "_as_number"):
            return self.rewritten(node.args[0])
        if plain_name := _PLAIN_FUNCTIONS.get(name.removeprefix("np.")):
            node.func = ast.Name(plain_name)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        node.func = self.visit(node.func)
        return node

    def _state_of(self, call: ast.Call) -> TransformState:
        """The knots or scaling that a call learnt from the rows."""
        from formulaic.utils.code import format_expr

        state = self.states.get(format_expr(call), {})
        if not state or not call.args:
            self.refuse("does not keep its knots or scaling", "Write those numbers out.")
        return state

    def _scaled(self, state: TransformState, values: ast.expr) -> ast.expr:
        """(values - center) / scale, leaving out a center of 0 and a scale of 1."""
        if "range" in state:  # coded() keeps the range that it maps to [-1, 1].
            low, high = state["range"]
            state = {"center": (low + high) / 2, "scale": (high - low) / 2}
        centred = _subtract(values, float(state["center"]))
        if state["scale"] == 1:
            return centred
        return ast.BinOp(centred, ast.Div(), _marked_number(state["scale"]))

    def _evaluate_arguments(self, call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
        """The values of a call's positional and keyword arguments."""

        def evaluate(node: ast.expr) -> object:
            return self.expression.evaluate(self.table, self.states, part=ast.unparse(node))

        positional = [evaluate(argument) for argument in call.args]
        keywords = {str(keyword.arg): evaluate(keyword.value) for keyword in call.keywords}
        return positional, keywords

    def basis(self, width: int) -> Expansion:
        """A polynomial or spline of `width` columns, as powers and truncated powers."""
        call = self.tree
        assert isinstance(call, ast.Call)
        name = _called_name(call)
        function = transforms()[name]
        (x, *other_arguments), options = self._evaluate_arguments(call)
        arguments = inspect.signature(function).bind(x, *other_arguments, **options).arguments

        def basis_at(grid: Array) -> Array:
            # `state` is assigned below, before this is first called.
            context = {SUBJECTS: None}
            columns = function(grid, *other_arguments, **options, _state=state, _context=context)
            columns = getattr(columns, "__wrapped__", columns)
            if isinstance(columns, dict):
                return np.transpose(list(columns.values()))
            return np.asarray(columns)

        weights: dict[Power, Array] | None = None
        if name == "poly" and arguments.get("raw"):
            weights = {Power(0.0, degree): row for degree, row in enumerate(np.eye(width), 1)}
        elif name == "poly":
            state = self._state_of(call)
            weights = polynomial(basis_at, state["centres"][0], float(np.ptp(x)) / 2, width)
        elif name != "cc":  # A cyclic spline repeats, which no sum of truncated powers does.
            extrapolation = arguments.get("extrapolation", options.get("extrapolation"))
            if extrapolation != "raise":
                state = self._state_of(call)
                degree = arguments.get("degree", 3)
                weights = truncated_powers(basis_at, state["knots"], degree, np.asarray(x, float))
        if weights is None:
            self.refuse(
                "cannot be written as a sum of truncated powers",
                "Use rcs(), or bs() or cr() with their default extrapolation.",
            )
        argument = self.rewritten(call.args[0])
        parts = [_power_text(argument, power) for power in weights]
        return Expansion(parts, np.array(list(weights.values())))

    def indicators(self, labels: tuple[Hashable, ...]) -> list[str]:
        """For each level, the condition that is true at it."""
        node = self.tree
        while isinstance(node, ast.Call) and _called_name(node) in ("C", "I") and node.args:
            node = node.args[0]
        band_conditions: dict[Hashable, str] = {}
        if isinstance(node, ast.Call) and _called_name(node) == "pd.cut":
            band_conditions = self._band_conditions(node)
        values = self.rewritten(node)
        return [
            band_conditions.get(label) or _indicator_text(values, plain(label)) for label in labels
        ]

    def _band_conditions(self, call: ast.Call) -> dict[Hashable, str]:
        """The condition for each label of a call to `pd.cut`.

        The edges are taken from the call, because the labels show them rounded.
        """
        args, options = self._evaluate_arguments(call)
        arguments = inspect.signature(pd.cut).bind(*args, **options).arguments
        if not np.ndim(arguments["bins"]) or isinstance(arguments["bins"], pd.IntervalIndex):
            self.refuse(
                "does not list its edges", "Write the edges out, as in pd.cut(x, [0, 18, 99])."
            )
        edges = np.unique(np.array(arguments["bins"], float))
        closed_above = arguments.get("right", True)
        # Cutting the edge that each band includes gives that band's label.
        included_edges = edges[1:] if closed_above else edges[:-1]
        labels = pd.Series(pd.cut(included_edges, *args[1:], **options))
        x = self.operand(call.args[0])
        bands: dict[Hashable, list[str]] = {}  # Several bands may share a label.
        for label, (low, high) in zip(labels, pairwise(edges), strict=True):
            closed_below = not closed_above or (arguments.get("include_lowest") and low == edges[0])
            signs = {low: ">=" if closed_below else ">", high: "<=" if closed_above else "<"}
            comparisons = [
                f"({x} {sign} {plain(edge)})" for edge, sign in signs.items() if np.isfinite(edge)
            ]
            bands.setdefault(label, []).append(" * ".join(comparisons))
        return {
            label: conditions[0] if len(conditions) == 1 else f"({' + '.join(conditions)})"
            for label, conditions in bands.items()
        }


def _parse_expression(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def _called_name(node: ast.expr) -> str:
    """The text of the function that a node calls, or "" if the node is no call."""
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def _marked_number(value: float) -> ast.expr:
    return ast.Name(f"\0{float(value)!r}\0")


def _subtract(values: ast.expr, origin: float) -> ast.expr:
    """values - origin, written as a sum if the origin is negative."""
    sign = ast.Sub() if origin > 0 else ast.Add()
    return ast.BinOp(values, sign, _marked_number(abs(origin))) if origin else values


def _as_operand(node: ast.expr) -> str:
    """A node's text, in brackets unless it can follow a multiplication sign without them."""
    needs_no_brackets = isinstance(node, ast.Name | ast.Call | ast.Attribute | ast.Subscript)
    if isinstance(node, ast.BinOp):
        left = node.left
        left_is_sum = isinstance(left, ast.BinOp) and isinstance(left.op, ast.Add | ast.Sub)
        is_scaled_sum = isinstance(node.op, ast.Div) and left_is_sum  # As in (age - 55) / 10.
        needs_no_brackets = isinstance(node.op, ast.Pow) or is_scaled_sum
    return ast.unparse(node) if needs_no_brackets else f"({ast.unparse(node)})"


def _power_text(values: ast.expr, power: Power) -> str:
    """A power of `values` as text, such as "max(age - 40, 0) ** 3". The constant 1 is ""."""
    origin = _marked_number(power.origin)
    if power.degree == 0:
        if not power.side:
            return ""
        comparison = ast.GtE() if power.side > 0 else ast.LtE()
        return _as_operand(ast.Compare(values, [comparison], [origin]))
    node: ast.expr
    if power.side < 0:
        node = ast.BinOp(origin, ast.Sub(), values)
    else:
        node = _subtract(values, power.origin)
    if power.side:
        node = ast.Call(ast.Name("max"), [node, ast.Constant(0)], [])
    if power.degree > 1:
        node = ast.BinOp(node, ast.Pow(), ast.Constant(power.degree))
    return _as_operand(node)


def _indicator_text(values: ast.expr, label: object) -> str:
    """The condition that `values` equal a label, such as "(sex == 'f')"."""
    if label is True and isinstance(values, ast.Compare):
        return _as_operand(values)
    if not isinstance(label, str | int | float):  # An interval, say, is compared as text.
        values = ast.Call(ast.Attribute(values, "astype"), [ast.Name("str")], [])
        label = str(label)
    return _as_operand(ast.Compare(values, [ast.Eq()], [ast.Constant(label)]))
