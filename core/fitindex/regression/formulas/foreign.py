"""Hints on what to write in place of the notation of Stata, SPSS and R's survival package.

They are given only for text that is refused anyway, so they never hide a column with such a name.
"""

import re
from collections.abc import Sequence

from fitindex.data.table import DataTable
from fitindex.errors import InputError

_STATA_PREFIXED = re.compile(
    r"(?:(?P<number>c)|i|i?bn|i?b(?P<base>\d+)|i?(?P<level>\d+))\.(?P<name>\w+)"
)
_STATA_INTERACTION = re.compile(r"(?<![\w.])[\w.]+(?:\s*##?\s*[\w.]+)+")
_SURVIVAL = re.compile(r"Surv\((?:(?P<time>[\w.]+), *(?P<status>[\w.]+)\))?")
_HINTS = {
    r"\s(if|IF)\s": "Choose rows with where=.",
    r"\[\s*[fp]w\w*\s*=": "Give weights with weights=, or for a survey sampling_weights=.",
    r"\w\s+(to|TO)\s+\w": "There are no ranges of columns. Name each, as in x1 + x2 + x3.",
    r"\w\s+(by|BY)\s+\w": "Write an interaction as a:b, or with its main effects as a*b.",
    r"\bi\.\(|\bib\(": "Write categories as C(x), or with a reference as C(x, Treatment(2)).",
    r"[\w)]\s*,\s*\w": "Join terms with +. Options are arguments, and not part of a formula.",
    r"[\w)]\s+\w": "Join terms with +, as in age + sex.",
}


def hint_for(text: str) -> str:
    """A hint for a formula that does not parse, or "". Anything quoted is already out of `text`."""
    if interaction := _STATA_INTERACTION.search(text):
        return f"For Stata's {interaction[0]}, write {_translate_interaction(interaction[0])}."
    # Commas and spaces are in order among a call's arguments, so those are taken out.
    text = re.sub(r"(?<=\w)\([^()]*\)", "()", text)
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, text)), "")


def check_name(name: str, table: DataTable) -> None:
    """Refuse a name such as i.educ, if the table has no such column but has educ."""
    match = _STATA_PREFIXED.fullmatch(name)
    if match and not table.has(name) and table.has(match["name"]):
        raise InputError(
            f"There is no column {name!r}. For Stata's {name}, write {_translate_factor(name)}."
        )


def check_call(text: str) -> None:
    """Refuse a call that stands for another kind of model."""
    if match := _SURVIVAL.match(text):
        time = match["time"] or "time"
        status = match["status"] or "status"
        raise InputError(
            "There is no Surv() in a formula. For the risk of an event by some time, give "
            f'y="{status}", time="{time}" and horizon=.'
        )
    if text.startswith("strata("):
        raise InputError(
            "There is no strata() in a formula. Matched sets need conditional logistic "
            "regression, which fitindex does not fit. A survey's strata go in strata=."
        )


def _translate_factor(word: str) -> str:
    """A Stata factor variable, such as i.educ or c.age, in this library's notation.

    In an interaction, Stata takes a name with no prefix for categories.
    """
    match = _STATA_PREFIXED.fullmatch(word)
    if match is None:
        return f"C({word})"
    name = match["name"]
    if match["level"]:
        return f"I({name} == {match['level']})"
    if match["base"]:
        return f"C({name}, Treatment({match['base']}))"
    return name if match["number"] else f"C({name})"


def _translate_interaction(text: str) -> str:
    """A Stata interaction in this library's notation, where # is ":" and ## is "*"."""
    products = [
        _product([_translate_factor(word.strip()) for word in group.split("#")])
        for group in text.split("##")
    ]
    distinct = list(dict.fromkeys(products))
    if len(distinct) == len(products):
        return "*".join(products)
    # A number that is crossed with itself gives its powers.
    sums = []
    for product in distinct:
        powers = [_product([product] * power) for power in range(1, products.count(product) + 1)]
        needs_brackets = len(powers) > 1 and len(distinct) > 1
        sums.append(f"({' + '.join(powers)})" if needs_brackets else " + ".join(powers))
    return "*".join(sums)


def _product(factors: Sequence[str]) -> str:
    """Join factors with ":". A repeated number becomes a power, and a repeated call stays one."""
    powers = {factor: factors.count(factor) for factor in factors}
    return ":".join(
        factor if power == 1 or factor.endswith(")") else f"I({factor}**{power})"
        for factor, power in powers.items()
    )
