"""The text of `where`. Only this grammar is understood, and nothing in the text is run.

    condition   test | not condition | condition and condition | condition or condition
    test        value SIGN value [SIGN value ...] | value [not] in [constant, ...]
                | column | column.isna() | column.notna()
    value       constant | column | arithmetic on numbers and columns, with + - * / % **

SIGN is one of == != < <= > >=. Brackets group, and & | ~ stand for and, or and not.
"""

import ast
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fitindex.arrays import Array
from fitindex.data.column import missing_in
from fitindex.data.comparisons import Comparer, Constant, Sign
from fitindex.data.quoting import QUOTED, as_call
from fitindex.data.source import Source
from fitindex.errors import InputError

_CONNECTIVES = re.compile(rf"{QUOTED.pattern}|(&&?|\|\|?|~(?!=)|!(?!=))")
"""Matches a string, a name in backticks, or (as its third group) a symbol for and, or or not."""
_WORDS = {"&": " and ", "|": " or ", "~": " not ", "!": " not "}
_SIGNS: dict[type[ast.cmpop], Sign] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_MIRRORED: dict[Sign, Sign] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_ARITHMETIC: dict[type[ast.operator], Callable[[Array, Array], Array]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_GRAMMAR = (
    "Write comparisons such as age >= 50, 18 <= age < 65, site in ['a', 'b'] or age.isna(), and "
    "join them with and, or and not. Put backticks around a name that has spaces. For anything "
    "else, compute a column of true and false, and name that."
)


class _Truth(NamedTuple):
    """The rows where a condition is true, and those where it is false.

    A comparison with a missing value is neither, as in SQL, SPSS and R.
    """

    true: Array
    false: Array

    @classmethod
    def of(cls, holds: Array, is_known: Array) -> "_Truth":
        return cls(holds & is_known, ~holds & is_known)

    def negated(self) -> "_Truth":
        return _Truth(self.false, self.true)


def rows_where(text: str, source: Source) -> Array:
    """A mask of the rows for which the condition in `text` is true."""
    condition = _Condition(source)
    if source.require_table("where").has(text):
        return condition.indicator(text).true

    def as_python(match: re.Match[str]) -> str:
        symbol = match[3]
        return _WORDS[symbol[0]] if symbol else as_call(match)

    try:
        tree = ast.parse(_CONNECTIVES.sub(as_python, text).strip(), mode="eval")
        with np.errstate(all="ignore"):
            return condition.truth(tree.body).true
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise InputError(f"where= does not parse: {text!r}. {_GRAMMAR}") from error


class _Condition:
    """Walks the parsed text. Each method is one rule of the grammar."""

    def __init__(self, source: Source) -> None:
        self._table = source.require_table("where")
        self._comparer = Comparer(source)

    def truth(self, node: ast.expr) -> _Truth:
        """Evaluate a condition, or a test within one."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return self.truth(operand).negated()
            case ast.BoolOp(ast.And(), parts):
                return _all_of([self.truth(part) for part in parts])
            case ast.BoolOp(ast.Or(), parts):
                return _any_of([self.truth(part) for part in parts])
            case ast.Compare(first, signs, others):
                # In a chain such as a < b < c, each right side is the next left side.
                left_sides = [first, *others]
                return _all_of(list(map(self._comparison, left_sides, signs, others)))
            case ast.Call(ast.Attribute(subject, "isna" | "isnull"), [], []):
                return self._is_missing(subject)
            case ast.Call(ast.Attribute(subject, "notna" | "notnull"), [], []):
                return self._is_missing(subject).negated()
        if (name := self._column_name(node)) is None:
            raise _not_understood(node)
        return self.indicator(name)

    def indicator(self, name: str) -> _Truth:
        """Evaluate a column that stands by itself, which must hold true and false, or 1 and 0."""
        if self._comparer.holds_numbers(name):
            values = self._comparer.numbers(name)
            truth = _Truth(values == 1, values == 0)
            if (truth.true | truth.false | np.isnan(values)).all():
                return truth
        raise InputError(f"where= must be true or false in each row, and {name!r} is not.")

    def _is_missing(self, node: ast.expr) -> _Truth:
        if (name := self._column_name(node)) is None:
            raise _not_understood(node)
        missing = missing_in(self._comparer.column(name))
        if missing is None:
            missing = np.zeros(self._table.n_rows, bool)
        return _Truth(missing, ~missing)

    def _comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> _Truth:
        """Evaluate one comparison, or one test of membership."""
        if isinstance(operator, ast.In | ast.NotIn):
            members = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
            if not members or any(_constant(member) is None for member in members):
                raise _not_understood(right)
            unequal = [self._comparison(left, ast.NotEq(), member) for member in members]
            not_in = _all_of(unequal)
            return not_in if isinstance(operator, ast.NotIn) else not_in.negated()
        whole = ast.Compare(left, [operator], [right])
        if type(operator) not in _SIGNS:
            raise _not_understood(whole)
        sign = _SIGNS[type(operator)]
        if _constant(left) is not None:  # Put the constant on the right.
            left, right = right, left
            sign = _MIRRORED.get(sign, sign)
        name = self._column_name(left)
        other_name = self._column_name(right)
        if name is not None and (constant := _constant(right)) is not None:
            return _Truth.of(*self._comparer.with_constant(name, sign, constant))
        if name is not None and other_name is not None:
            return _Truth.of(*self._comparer.with_column(name, sign, other_name))
        holds, is_known = self._comparer.of_numbers(self._number(left), sign, self._number(right))
        if not np.ndim(holds):  # It names no column, so it would hold for all rows or for none.
            raise _not_understood(whole)
        return _Truth.of(holds, is_known)

    def _number(self, node: ast.expr) -> Array:
        """Evaluate arithmetic on numbers and columns."""
        match node:
            case ast.Constant(int() | float() as number):
                return np.array(number, float)
            case ast.UnaryOp(ast.USub(), operand):
                return -self._number(operand)
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return _ARITHMETIC[type(operator)](self._number(left), self._number(right))
        if (name := self._column_name(node)) is None:
            raise _not_understood(node)
        return self._comparer.numbers(name)

    def _column_name(self, node: ast.expr) -> str | None:
        """The column that a node names, if it is a name. R's names may have dots."""
        match node:
            case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
                return name
            case ast.Attribute():
                dotted_name = ast.unparse(node)
                if self._table.has(dotted_name):
                    return dotted_name
        return None


def _constant(node: ast.expr) -> Constant | None:
    """The string or signed number that a node spells, or None if it is no constant."""
    match node:
        case ast.Constant(str() | int() | float() as value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
    return None


def _all_of(parts: list[_Truth]) -> _Truth:
    true = np.logical_and.reduce([part.true for part in parts])
    false = np.logical_or.reduce([part.false for part in parts])
    return _Truth(true, false)


def _any_of(parts: list[_Truth]) -> _Truth:
    return _all_of([part.negated() for part in parts]).negated()


def _not_understood(node: ast.expr) -> InputError:
    return InputError(f"where= does not understand the part {ast.unparse(node)!r}. {_GRAMMAR}")
