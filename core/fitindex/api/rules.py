"""Read the rules of a gate, such as `auc.lower>=0.7` and `new vs old:auc.lower>=-0.005`."""

import math
import operator
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fitindex.engine.info import IndexInfo
from fitindex.engine.registry import Registry
from fitindex.engine.result import NUMBERS
from fitindex.errors import InputError, check_choice, unknown

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_RULE = re.compile(
    r"(?:(?P<about>.+):)?\s*"
    r"(?P<key>\w+(?:\([^()]*\))?)"  # A key may have options in brackets.
    r"(?:\.(?P<field>\w+))?\s*"
    r"(?P<comparison>[<>]=?)\s*"
    r"(?P<bound>\S+)\s*",
    re.DOTALL,
)
_VERSUS = " vs "


class Rule(NamedTuple):
    """A parsed rule. `key` names an index or a table, and `field` one of its numbers or columns."""

    text: str
    about: str | None
    """The text before the colon: a model, or "model vs reference". `models` reads it."""
    kind: str
    """Either "index" or "table"."""
    key: str
    field: str
    comparison: str
    bound: float

    def holds(self, value: float) -> bool:
        """Whether a value meets the rule. NaN never does."""
        return bool(_COMPARISONS[self.comparison](value, self.bound))

    def models(self, names: Collection[str]) -> tuple[Sequence[str], str | None]:
        """Return the models that the rule applies to, and the reference that it names, if any.

        A model's name may itself contain " vs ", so every way to split the text is tried.
        """
        if self.about is None:
            return list(names), None
        whole = _as_model_name(self.about, names)
        if whole in names:
            return [whole], None
        splits = _splits_at_versus(self.about, names)
        pairs = [pair for pair in splits if all(name in names for name in pair)]
        if not pairs:
            likeliest = max(
                splits, key=lambda pair: sum(name in names for name in pair), default=(whole,)
            )
            unmatched = next(name for name in likeliest if name not in names)
            raise InputError(f"In the rule {self.text!r}: {unknown('model', unmatched, names)}")
        if len(set(pairs)) > 1:
            raise InputError(
                f"The rule {self.text!r} matches several pairs of models. Rename one of the models."
            )
        model, reference = pairs[0]
        if model == reference:
            raise InputError(f"The rule {self.text!r} compares a model with itself.")
        if self.kind == "table":
            raise InputError(
                f"The rule {self.text!r} compares two models, so it needs an index, and "
                f"{self.key} is a table."
            )
        return [model], reference


def _splits_at_versus(text: str, names: Collection[str]) -> list[tuple[str, str]]:
    """Return every reading of a text as "model vs reference"."""
    splits = []
    for start in range(len(text)):
        if text.startswith(_VERSUS, start):
            model = _as_model_name(text[:start], names)
            reference = _as_model_name(text[start + len(_VERSUS) :], names)
            splits.append((model, reference))
    return splits


def _as_model_name(text: str, names: Collection[str]) -> str:
    """Strip the spaces around a name, unless a model's name really has them."""
    return text if text in names else text.strip()


def parse_rule(text: str, registry: Registry, result_indices: Sequence[IndexInfo] = ()) -> Rule:
    """Parse a rule, and check that its index or table exists.

    `result_indices` are those that a result already has, whose plugins need not be installed.
    """
    match = _RULE.fullmatch(text) if isinstance(text, str) else None
    try:
        bound = float(match["bound"]) if match else math.nan
    except ValueError:
        bound = math.nan
    if match is None or math.isnan(bound):
        raise InputError(
            f"The rule {text!r} cannot be read. A rule is [MODEL[ vs MODEL]:]KEY[.FIELD], one of "
            '>= <= > <, and a number, all in quotes, such as "auc.lower>=0.7".'
        )
    about, key, field, comparison = match.group("about", "key", "field", "comparison")
    if key in registry.keys("table") and key not in registry.keys("index"):
        if field is None:
            raise InputError(f"{key} is a table. In a rule, name its column: {key}.COLUMN.")
        return Rule(text, about, "table", key, field, comparison, bound)
    check_choice("field in a rule", field or "value", NUMBERS)
    if all(info.key != key for info in result_indices):
        key = registry.find("index", key).info.key
    return Rule(text, about, "index", key, field or "value", comparison, bound)
