"""Evaluate one factor of a formula on a table."""

import ast
import builtins
import contextlib
import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from fitindex.arrays import Array
from fitindex.data.column import Levels
from fitindex.data.quoting import QUOTED, as_call
from fitindex.data.source import Missing, Source, lacking
from fitindex.data.table import DataTable
from fitindex.data.value_labels import as_stored, needs_recoding, recoded
from fitindex.errors import InputError, describe, unknown
from fitindex.precision import as_typed
from fitindex.regression.formulas.foreign import check_name
from fitindex.regression.formulas.structure import Factor
from fitindex.regression.formulas.transforms import BASES, SUBJECTS, TransformState, transforms

_HANDLES_MISSING = re.compile(r"\b(fillna|isna|isnull|notna|notnull|isnan|nan_to_num)\(")
_COMPARISONS = ("isin", "between", "eq", "ne", "lt", "le", "gt", "ge")
_STEP_FUNCTIONS = (*_COMPARISONS, "C", "cut", "digitize", "floor", "ceil", "round", "astype")
_CONTRASTS_WITH_REFERENCE = ("Treatment", "contr.treatment", "contr.SAS")
_REPLACEMENTS = {
    "factor": "C(column)",
    "as.factor": "C(column)",
    "offset": 'fi.Formula(..., offset="column")',
    "cbind": "the events as the outcome, with trials=",
    "ln": "log(column)",
    "ns": "rcs(column, 4)",
}
"""What to write in place of functions that other statistical packages have."""


class Expression:
    """A factor, with the table's columns that it reads.

    In `code`, the column `columns[i]` has the placeholder `_column{i}`, so that a column called C
    hides no function. It is `_recoded{i}` where the formula compares the column with value labels
    and the table holds codes, or the reverse. A factor that is only a column's name has no `code`.
    """

    def __init__(self, factor: Factor, table: DataTable) -> None:
        self.text = factor.text
        self.is_name = factor.is_name
        check_name(self.text, table)
        self.columns: list[Hashable] = [table.find(self.text)] if self.is_name else []
        self.is_basis = False
        """Whether it calls a spline or a polynomial."""
        self.is_rcs = False
        """Whether the whole of it is a call to `rcs`."""
        self.recoded_positions: set[int] = set()
        self.compared_constants: list[tuple[Hashable, object]] = []
        """Pairs of a column and a constant that it is compared with."""
        self.columns_with_missing_handled: set[Hashable] = set()
        self.categorical_columns: set[Hashable] = set()
        """The columns that it puts in C()."""
        self._has_steps = False
        if not self.is_name:
            self._analyse(table)

    def _analyse(self, table: DataTable) -> None:
        """Parse the text into `code`, and record what it reads and calls."""
        lookup = _ColumnLookup(table)
        try:
            tree = ast.parse(QUOTED.sub(as_call, self.text).strip(), mode="eval")
            self.code = ast.unparse(lookup.visit(tree))
            if _HANDLES_MISSING.search(self.code):
                positions = _positions_with_missing_handled(tree.body)
                self.columns_with_missing_handled = {lookup.columns[i] for i in positions}
        except RecursionError as error:
            raise InputError(
                "An expression is too long. Compute parts of it as columns."
            ) from error
        except SyntaxError as error:
            raise InputError(f"{self.text!r} does not parse: {error.msg}.") from error
        outermost_function = tree.body.func if isinstance(tree.body, ast.Call) else None
        self.is_rcs = isinstance(outermost_function, ast.Name) and outermost_function.id == "rcs"
        self.is_basis = bool(lookup.called & BASES)
        self.columns = lookup.columns
        self.compared_constants = lookup.compared_constants
        self.categorical_columns = lookup.categorical_columns
        self.recoded_positions = lookup.recoded_positions
        self._has_steps = _has_steps(tree)

    def missing(self, source: Source) -> Missing:
        """The rows that lack one of its columns, unless it handles that column's missing values."""
        needed = [name for name in self.columns if name not in self.columns_with_missing_handled]
        masks = {lacking(name): source.missing_in(name) for name in needed}
        return {cause: mask for cause, mask in masks.items() if mask is not None}

    def evaluate(
        self,
        table: DataTable,
        state: dict[str, TransformState],
        subjects: Array | None = None,
        *,
        part: str = "",
    ) -> Any:
        """Evaluate the expression on a table, whose rows may each stand for several `subjects`.

        Transforms learn into `state` if it is empty, and otherwise apply what it holds. `part` is a
        piece of `code`, to evaluate in the place of the whole.
        """
        from formulaic.utils.stateful_transforms import stateful_eval

        columns = {
            f"_column{position}": _series(table, name, typed=self._has_steps)
            for position, name in enumerate(self.columns)
        }
        for position in self.recoded_positions:
            columns[f"_recoded{position}"] = recoded(table, self.columns[position])
        namespace = transforms() | columns | {SUBJECTS: subjects}
        try:
            with np.errstate(all="ignore"):
                value = stateful_eval(part or self.code, namespace, None, state, None)
        except InputError as error:
            raise InputError(f"{self.text!r} cannot be computed. {error}") from error
        except Exception as error:
            hint = " Powers are written with **." if "^" in self.text else ""
            raise InputError(
                f"{self.text!r} cannot be computed. {describe(error)}.{hint}"
            ) from error
        return getattr(value, "__wrapped__", value)  # formulaic may wrap it in a proxy.


def _has_steps(tree: ast.AST) -> bool:
    """Whether an expression compares or cuts, so that a rounding error could change it wholly.

    A smooth term reads its columns as they are stored, which keeps any aliasing among them exact.
    """
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare | ast.FloorDiv):
            return True
        function = node.func if isinstance(node, ast.Call) else None
        if isinstance(function, ast.Attribute) and function.attr in _STEP_FUNCTIONS:
            return True
        if isinstance(function, ast.Name) and function.id in _STEP_FUNCTIONS:
            return True
    return False


def _series(table: DataTable, name: Hashable, *, typed: bool) -> "pd.Series[Any]":
    """A column as an expression sees it. With `typed`, a float32 is the number that was typed."""
    column = table.column(name)
    if isinstance(column, Levels):
        return column.series()
    if table.is_boolean(name) and not np.isnan(column).any():
        return pd.Series(column.astype(bool))
    if typed and column.dtype.kind == "f":
        return pd.Series(as_typed(column), copy=True)
    # Integers would overflow in a power, so they become floats wherever that loses nothing.
    exact_as_float = column.dtype.kind == "f" or (
        column.dtype.kind != "b" and abs(column).max() < 2**53
    )
    return pd.Series(table.floats(name) if exact_as_float else column, copy=True)


class _ColumnLookup(ast.NodeTransformer):
    """Replaces the columns in a syntax tree by placeholders, and records how they are used."""

    def __init__(self, table: DataTable) -> None:
        self.table = table
        self.columns: list[Hashable] = []
        self.called: set[str] = set()
        self.categorical_columns: set[Hashable] = set()
        self.compared_constants: list[tuple[Hashable, object]] = []
        self.recoded_positions: set[int] = set()

    def _placeholder(self, text: str) -> ast.Name:
        name = self.table.find(text)
        self.table.column(name)  # This refuses a name that is no column.
        if name not in self.columns:
            self.columns.append(name)
        return ast.Name(f"_column{self.columns.index(name)}", ast.Load())

    def visit_Name(self, node: ast.Name) -> ast.AST:
        is_function = node.id in transforms() or node.id in ("int", "float", "str", "bool")
        return (
            node if is_function and node.id not in self.table.names else self._placeholder(node.id)
        )

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        """A dotted name, such as Sepal.Length, is a column if the table has it."""
        dotted = ast.unparse(node)
        if not self.table.has(ast.unparse(node.value)):
            check_name(dotted, self.table)
        return self._placeholder(dotted) if self.table.has(dotted) else self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        sides = [node.left, *node.comparators]
        node.left, *node.comparators = [self._as_compared(side, sides) for side in sides]
        return node

    def _as_compared(self, side: ast.expr, others: list[ast.expr]) -> ast.expr:
        """One side of a comparison, recoded if it is a column that the `others` name differently.

        A column with value labels is compared by its codes or by its labels, as the formula has it.
        """
        if (position := _column_position(side)) is None:
            return side
        values = []
        for other in others:
            with contextlib.suppress(ValueError):  # It is no constant.
                value = ast.literal_eval(other)
                values += list(value) if isinstance(value, list | tuple | set) else [value]
        if not needs_recoding(self.table, self.columns[position], values):
            self.compared_constants += [(self.columns[position], value) for value in values]
            return side
        self.recoded_positions.add(position)
        return ast.Name(f"_recoded{position}", ast.Load())

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Refuse an unknown function, and look up the columns in a known one's arguments."""
        function, name = node.func, ast.unparse(node.func)
        if name == "Q" and node.args and isinstance(node.args[0], ast.Constant):
            return self._placeholder(str(node.args[0].value))
        if name in _REPLACEMENTS:
            raise InputError(f"There is no {name}() in a formula. Use {_REPLACEMENTS[name]}.")
        if not isinstance(function, ast.Name):
            self.generic_visit(node)
            if isinstance(function, ast.Attribute) and function.attr in _COMPARISONS:
                function.value = self._as_compared(function.value, node.args)
            if name == "np.isin" and node.args:
                node.args[0] = self._as_compared(node.args[0], node.args[1:])
            return node
        if name not in transforms() and not hasattr(builtins, name):
            public_names = [known for known in transforms() if not known.startswith("_")]
            raise InputError(unknown("function", name, public_names))
        self.called.add(name)
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        if name == "C" and node.args and (position := _column_position(node.args[0])) is not None:
            self._translate_levels(node, self.columns[position])
            self.categorical_columns.add(self.columns[position])
        return node

    def _translate_levels(self, call: ast.Call, name: Hashable) -> None:
        """Rewrite the levels in C(), given as codes or as labels, as the column holds them."""

        def translated(node: ast.expr) -> ast.expr:
            if isinstance(node, ast.List | ast.Tuple):
                return ast.List([translated(element) for element in node.elts], ast.Load())
            with contextlib.suppress(ValueError, TypeError):  # It is no constant.
                return ast.Constant(as_stored(self.table, name, ast.literal_eval(node)))
            return node

        for node in list(ast.walk(call)):
            if isinstance(node, ast.keyword) and node.arg in ("levels", "reference", "base"):
                node.value = translated(node.value)
            elif isinstance(node, ast.Call) and ast.unparse(node.func) in _CONTRASTS_WITH_REFERENCE:
                node.args = [translated(argument) for argument in node.args]

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.Add | ast.Sub):
            node.right = _as_number(node.right)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, ast.USub) and not isinstance(node.operand, ast.Constant):
            node.operand = _as_number(node.operand)
        return node


def _column_position(node: ast.expr) -> int | None:
    """The position among the expression's columns, if the node is just one's placeholder."""
    is_column = isinstance(node, ast.Name) and node.id.startswith("_column")
    return int(ast.unparse(node).removeprefix("_column")) if is_column else None


def _positions_with_missing_handled(node: ast.expr) -> set[int]:
    """The positions of the columns in those operands that call a function such as `fillna`."""
    if isinstance(node, ast.BinOp):
        left = _positions_with_missing_handled(node.left)
        return left | _positions_with_missing_handled(node.right)
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "_as_number":
        return _positions_with_missing_handled(node.args[0])
    code = ast.unparse(node)
    if not _HANDLES_MISSING.search(code):
        return set()
    return {int(position) for position in re.findall(r"\b_(?:column|recoded)(\d+)", code)}


def _as_number(node: ast.expr) -> ast.expr:
    """Wrap an operand, so that a condition counts as 0 or 1 when it is added or negated."""
    return ast.Call(ast.Name("_as_number", ast.Load()), [node], [])
