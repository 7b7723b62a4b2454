"""Parse a formula's text into an outcome and terms. From here on, terms are never text again.

formulaic gives the syntax tree, and this module expands it.
"""

import functools
import keyword
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from fitindex import limits
from fitindex.data.quoting import QUOTED, has_dot, name_in
from fitindex.errors import InputError, sentences
from fitindex.regression.formulas.foreign import check_call, hint_for
from fitindex.regression.formulas.structure import Factor, Parsed, Term

_STATEMENT_KEYWORDS = set(keyword.kwlist) - {
    *("True", "False", "None", "and", "or", "not", "in", "is", "if", "else", "for", "lambda")
}
_NAME_TO_HIDE = re.compile(
    rf"{QUOTED.pattern}|(?<![\w.])({'|'.join(sorted(_STATEMENT_KEYWORDS))}|lambda(?![\w\s,]*:))(?![\w.])"
)
"""What `QUOTED` matches, or a Python keyword that can only name a column here, as in C(class)."""

_Terms = dict[frozenset[Factor], Term]
"""Terms in order, each once whatever the order of its factors."""


def parse(
    text: str, others: Sequence[Hashable] = (), find: Callable[[str], Hashable] = str
) -> Parsed:
    """Parse a formula.

    `others` are the columns that a dot stands for. `find` gives a name as the table spells it.
    """
    # Parsing is cached, so all that it needs of the table is worked out here, as tuples.
    backticked = [name_in(match) for match in QUOTED.finditer(text) if match[2]]
    respellings = []
    for word in [*re.findall(r"[\w.]+", text), *backticked]:
        spelling = str(find(word))
        if spelling != word:
            respellings.append((word, spelling))
    dot_columns = tuple(map(str, others)) if has_dot(text) else ()
    return _parse(text, dot_columns, tuple(respellings))


@functools.lru_cache(maxsize=4096)
def _parse(
    text: str, dot_columns: tuple[str, ...], respellings: tuple[tuple[str, str], ...]
) -> Parsed:
    """Parse a formula, given what `parse` looked up in the table."""
    from formulaic.parser import DefaultFormulaParser

    expander = _TermExpander(text, dot_columns, dict(respellings))

    def hide_name(match: re.Match[str]) -> str:
        string_literal = match[1]
        keyword_as_name = match[3]
        return string_literal or expander.hide(keyword_as_name or name_in(match))

    hidden = _NAME_TO_HIDE.sub(hide_name, text)
    _check_intent(text, hidden)
    _, _, right_side = hidden.rpartition("~")
    if not right_side.strip():
        raise InputError(
            f"The formula {text!r} has nothing right of '~'. For no predictors, put 1."
        )
    try:
        tree: Any = DefaultFormulaParser().get_ast(hidden)
    except Exception as error:
        raise expander.refusal(str(error).splitlines()[0].rstrip(".")) from error
    outcome = None
    if _symbol(tree) == "~":
        *left, tree = tree.args
        if left:
            outcome_terms = list(expander.expand(left[0]).values())
            if len(outcome_terms) != 1 or len(outcome_terms[0]) != 1:
                raise InputError(
                    f"The formula {text!r} must have one outcome left of '~'. For grouped data, "
                    "put the events there and give trials=."
                )
            outcome = outcome_terms[0][0]
    return Parsed.of(outcome, expander.expand(tree).values())


def _check_intent(text: str, hidden: str) -> None:
    """Refuse what would parse, but not as the model that its writer means."""
    operators = _without_python(hidden)
    if re.search(r"(\w|\(\s*\w+\s*\))\s*(\^|\*\*)\s*\d", operators):
        raise InputError(f"In {text!r} a power of one term is just that term. Write I(x**2).")
    if "|" in operators:
        raise InputError(f"The formula {text!r} has '|'. fitindex fits no mixed models.")


def _without_python(formula: str) -> str:
    """Blank out strings, calls and braces, in which operators have their meaning in Python."""
    remaining = QUOTED.sub("_", formula)
    while True:
        reduced = re.sub(r"(?<=\w)\([^()]*\)|\{[^{}]*\}", "_", remaining)
        if reduced == remaining:  # Plain brackets inside a call may be hiding the call.
            reduced = re.sub(r"(\w\([^()]*)\([^()]*\)", r"\1_", remaining)
        if reduced == remaining:
            return remaining
        remaining = reduced


def _symbol(node: object) -> str | None:
    """The operator at a node of formulaic's syntax tree, or None for a leaf."""
    return node.operator.symbol if hasattr(node, "operator") else None


def _distinct(terms: Iterable[Term]) -> _Terms:
    return {frozenset(term): term for term in terms}


def _product_factors(terms: _Terms) -> Term:
    """The factors of a, a:b or a*b. A sum gives none, since in a * (a + b) no square is meant."""
    widest = max(terms, key=len, default=frozenset())
    return terms[widest] if terms and all(key <= widest for key in terms) else ()


class _TermExpander:
    """Expands formulaic's syntax tree to terms, and stops as soon as there are too many.

    Names in backticks go to formulaic as plain stand-ins, since it trips on some, such as `class`.
    """

    def __init__(
        self, text: str, dot_columns: tuple[str, ...], respellings: dict[str, str]
    ) -> None:
        self.text = text
        self.dot_columns = dot_columns
        self.respellings = respellings
        self.hidden_names: dict[str, str] = {}
        """The name that each stand-in stands for."""

    def hide(self, name: str) -> str:
        """A plain identifier to stand in for a name, or the name itself if it is one already."""
        if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and not keyword.iskeyword(name):
            return name
        stand_in = f"_quoted_{name.encode(errors='surrogatepass').hex()}_"
        self.hidden_names[stand_in] = name
        return stand_in

    def _restore(self, text: str) -> str:
        """Put the names back, in backticks, in the place of their stand-ins."""

        def name(match: re.Match[str]) -> str:
            return Factor(self.hidden_names.get(match[0], match[0]), True).quoted

        return re.sub(r"_quoted_[0-9a-f]*_", name, text)

    def refusal(self, cause: str) -> InputError:
        return InputError(
            sentences(
                f"The formula {self.text!r} does not parse: {self._restore(cause)}.",
                hint_for(QUOTED.sub("_", self.text)),
                "Put backticks around a column name that has spaces or symbols.",
            )
        )

    def expand(self, node: Any, depth: int = 0) -> _Terms:
        """The terms that a node stands for. `depth` is how deeply the node is nested."""
        if depth > limits.NESTING:
            raise InputError(f"A formula can nest brackets at most {limits.NESTING} deep.")
        chain = []  # A long sum is a deep tree, so its left side is followed in a loop.
        while _symbol(node) and len(node.args) == 2:
            chain.append(node)
            node = node.args[0]
        terms = self._operand(node, depth)
        for operation in reversed(chain):
            terms = self._combine(terms, operation.operator.symbol, operation.args[1], depth + 1)
        return terms

    def _operand(self, node: Any, depth: int) -> _Terms:
        """The terms of a node that is no binary operation: a dot, a sign, a name, a call or 1."""
        symbol = _symbol(node)
        if symbol == ".":
            if len(set(self.dot_columns)) < len(self.dot_columns):
                repeated = next(
                    name for name in self.dot_columns if self.dot_columns.count(name) > 1
                )
                raise InputError(f"data has several columns named {repeated!r}. Rename them.")
            return _distinct((Factor(name, True),) for name in self.dot_columns)
        if symbol is not None:
            return self.expand(node.args[0], depth + 1) if symbol == "+" else {}
        if node.kind.value == "name":
            name = self.hidden_names.get(node.token, node.token)
            return _distinct([(Factor(self.respellings.get(name, name), True),)])
        if node.kind.value == "python":
            check_call(node.token)
            return _distinct([(Factor(self._restore(node.token), False),)])
        if node.token != "1":
            raise InputError(
                f"The formula {self.text!r} has a bare {node.token}. Wrap arithmetic in I(), and "
                "put backticks around a column name that is a number."
            )
        return _distinct([()])

    def _combine(self, left: _Terms, symbol: str, node: Any, depth: int) -> _Terms:
        """Apply an operator to the `left` terms, which it may alter, and those of `node`."""
        if symbol in ("**", "^"):
            return self._power(left, getattr(node, "token", ""))
        right = self.expand(node, depth)
        if symbol == "-":
            if left.keys().isdisjoint(right):
                self._check_range(getattr(node, "token", ""))
            return {key: term for key, term in left.items() if key not in right}
        if symbol in (":", "*"):
            self._check_no_square(left, right)
        if symbol == ":":
            return self._cross(left, right)
        if symbol == "*":
            interactions = self._cross(left, right)
            right = right | {key: term for key, term in interactions.items() if key not in right}
        elif symbol in ("/", "in"):
            # Nesting: a / b is a + a:b, and so is b %in% a.
            if symbol == "in":
                left, right = right, left
            parents = tuple(dict.fromkeys(factor for term in left.values() for factor in term))
            right = self._cross(_distinct([parents]), right)
        elif symbol != "+":
            raise self.refusal(f"{symbol!r} is out of place")
        for key, term in right.items():
            left.setdefault(key, term)
        return left

    def _check_no_square(self, left: _Terms, right: _Terms) -> None:
        """Refuse x:x and x*x, which are just x."""
        for factor in _product_factors(left):
            if factor in _product_factors(right):
                raise InputError(
                    f"In {self.text!r}, {factor.text!r} times itself is just that term. For a "
                    "square, write I(x**2)."
                )

    def _check_range(self, name: str) -> None:
        """Refuse Stata's range x1-x5, which would be x1 alone. `name` is what was subtracted.

        A formula with a dot is let through, since the dot may have left that column out already.
        """
        pattern = rf"(?<![\w.])[\w.]+-{re.escape(name)}(?![\w.])"
        match = re.search(pattern, QUOTED.sub("_", self.text))
        if match and name.isidentifier() and not has_dot(self.text):
            raise InputError(
                f"In {self.text!r}, {match[0]} only takes away {name!r}, which is not there. For a "
                f"range of columns, join them all with +. For a difference, write I({match[0]}), "
                "and put backticks around a name that has a hyphen."
            )

    def _power(self, base: _Terms, exponent: str) -> _Terms:
        """(a + b + c)**n, which is the terms and their interactions of up to n of them."""
        # The length is limited because `int` refuses very long strings of digits.
        if not (exponent.isdecimal() and len(exponent) < 20 and int(exponent)):
            raise self.refusal("a power must be a positive whole number")
        terms = base
        for _ in range(int(exponent) - 1):
            n_before = len(terms)
            terms = self._cross(terms, base)
            if len(terms) == n_before:
                break
        return terms

    def _cross(self, left: _Terms, right: _Terms) -> _Terms:
        """The interaction of each left term with each right term."""
        crossed: _Terms = {}
        for left_key, left_term in left.items():
            for right_key, right_term in right.items():
                key = left_key | right_key
                if key not in crossed:
                    crossed[key] = tuple(dict.fromkeys(left_term + right_term))
            if len(crossed) > limits.PARAMETERS:
                raise InputError(
                    f"The formula {self.text!r} expands to more terms than the limit of "
                    f"{limits.PARAMETERS:,} parameters. Cross fewer columns, or lower the power."
                )
        return crossed
