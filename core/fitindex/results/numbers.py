"""How numbers are printed."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Any

from fitindex.engine.info import IndexInfo
from fitindex.engine.result import Result
from fitindex.results.labels import Labels
from fitindex.results.parts import Overview

_FEWEST_DECIMALS = {"count": 0, "total": 1, "test": 2, "estimate": 3}


def decimals(values: Iterable[float], kind: str = "estimate") -> int:
    """Return the decimals for a row of values: their kind's default, or more if all are small."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    if kind == "count" or largest < 1e-7:
        return _FEWEST_DECIMALS[kind]
    if largest >= 1000:
        return 1
    significant_digits = 3 if kind == "test" else 2
    needed = significant_digits - 1 - math.floor(math.log10(largest))
    return max(_FEWEST_DECIMALS[kind], needed)


def telling_apart(pairs: Iterable[tuple[float, float]], places: int, most: int = 7) -> int:
    """Return the fewest decimals, from `places` on, that print each pair's numbers differently.

    A pair that looks the same even with `most` decimals is ignored.
    """
    apart = [(a, b) for a, b in pairs if number(a, most) != number(b, most)]
    while places < most and any(number(a, places) == number(b, places) for a, b in apart):
        places += 1
    return places


def neighbours(values: Iterable[float]) -> list[tuple[float, float]]:
    """Return the pairs of values, adjacent in size, that differ in their first three digits."""
    pairs = pairwise(sorted(filter(math.isfinite, values)))
    return [(a, b) for a, b in pairs if f"{a:.3g}" != f"{b:.3g}"]


def number(value: float, places: int | None = None) -> str:
    """Format a number with `places` decimals, or as many as suit it. NaN gives ""."""
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return "infinite" if value > 0 else "-infinite"
    if abs(value) >= 1e15:
        return f"{value:.3g}"
    if places is None:
        places = decimals([value])
    return f"{value:z,.{places}f}"


def probability(p: float) -> str:
    """Format a p-value with three decimals and no leading zero. NaN gives ""."""
    if math.isnan(p):
        return ""
    if p < 0.001:
        return "<.001"
    if p > 0.999:
        return ">.999"
    return f"{p:.3f}".removeprefix("0")


def interval(lower: float, upper: float, places: int | None = None) -> str:
    """Format an interval in brackets, or return "" if either limit is NaN."""
    if math.isnan(lower + upper):
        return ""
    return f"[{number(lower, places)}, {number(upper, places)}]"


def degrees(df: float) -> str:
    """Format degrees of freedom, with one decimal if they are not whole."""
    return number(df, 0 if math.isnan(df) or df == round(df) else 1)


def beside(result: Result, places: int) -> list[str]:
    """Return the texts that go beside a value: any corrected value, its interval, and its test."""
    texts = []
    corrected = number(result.corrected, places)
    if corrected not in ("", number(result.value, places)):
        texts.append(f"corrected {corrected}")
    if limits := interval(result.lower, result.upper, places):
        texts.append(limits)
    elif not math.isnan(result.std_error):
        texts.append(f"SE {number(result.std_error, places)}")
    if test := f"{_test_text(result)} {result.aside}".strip():
        texts.append(test)
    return texts


def _test_text(result: Result) -> str:
    """Return a result's test, such as "df 3, p=.021", or "" if it has none."""
    pieces = []
    df = degrees(result.df)
    if result.statistic:
        pieces.append(result.statistic)
    elif df:
        pieces.append(f"df {df}")
    p_value = probability(result.p_value)
    if p_value.startswith("."):
        pieces.append(f"p={p_value}")
    elif p_value:  # It starts with its own "<" or ">".
        pieces.append(f"p{p_value}")
    return ", ".join(pieces)


def _ratio_text(value: float, places: int) -> str:
    """Format a ratio, in scientific notation if it is very small or very large."""
    if 0 < value < 1e-4 or 1e6 <= value < math.inf:
        return f"{value:.2e}"
    return number(value, places)


class Style:
    """How this report writes numbers and names. A table's `display` function receives it.

    Where a method takes `places`, that is the number of decimals.
    """

    def __init__(
        self,
        overview: Overview,
        short: Mapping[str, str],
        labels: Labels,
        indices: Callable[[str], IndexInfo],
        *,
        symbols: bool = False,
    ) -> None:
        self._symbols = symbols
        self._by = overview.by
        self._short_names = short
        self._labels = labels
        self._indices = indices
        self.digits = labels.digits
        """The decimals that the caller asked for, or None. `places` follows it."""
        self._outcome = overview.settings.get("outcome", "")
        self.ordered = bool(overview.settings.get("ordered"))
        """Whether the classes are ordered."""
        level = overview.level
        self.interval_heading = "CI" if level is None else f"{100 * level:g}% CI"
        """Such as "95% CI"."""
        self.dash = "\N{EN DASH}" if symbols else "-"
        """What stands between the two ends of a range."""

    def places(self, values: Iterable[float], kind: str = "estimate") -> int:
        """One number of decimals that suits all these `values` of a `kind` of index."""
        finite = [abs(value) for value in values if math.isfinite(value)]
        if self.digits is None or kind == "count":
            return decimals(finite, kind)
        largest = max(finite, default=0)
        all_round_to_zero = self.digits > 0 and round(largest, self.digits) == 0
        if all_round_to_zero and largest > 1e-7:
            return max(self.digits, decimals([largest]))
        return self.digits

    def ratio(self, value: float, lower: float, upper: float, places: int) -> tuple[str, str]:
        """An odds ratio's `value`, and its interval from `lower` to `upper`.

        They get more decimals where `places` would hide its size.
        """
        must_differ = [(lower, upper), (value, 0.0), (lower, 0.0)]
        if lower > 1 or upper < 1:  # A ratio whose interval excludes 1 must not be printed as 1.
            must_differ.append((value, 1.0))
        # A smaller number is printed in scientific notation, and so needs no more decimals.
        places = telling_apart(((a, b) for a, b in must_differ if a >= 1e-4), places, 12)
        text = _ratio_text(value, places)
        if math.isnan(lower + upper):
            return text, ""
        return text, f"[{_ratio_text(lower, places)}, {_ratio_text(upper, places)}]"

    def number(self, value: float, places: int | None = None) -> str:
        """A `value`, or nothing for NaN."""
        return number(value, self.digits if places is None else places)

    def percent(self, share: float, places: int = 1) -> str:
        """A `share` as a percentage, or nothing for NaN."""
        return "" if math.isnan(share) else f"{number(100 * share, places)}%"

    def interval(self, lower: float, upper: float, places: int | None = None) -> str:
        """`lower` and `upper` in brackets, or nothing if either is NaN."""
        return interval(lower, upper, self.digits if places is None else places)

    def p_value(self, p: float) -> str:
        """A `p` such as ".032" or "<.001", or nothing for NaN."""
        return probability(p)

    def df(self, df: float) -> str:
        """Degrees of freedom, with a decimal if `df` is not whole."""
        return degrees(df)

    def model(self, name: str) -> str:
        """A model's `name` as it heads a column."""
        return self._short_names.get(name, name)

    def index(self, key: str) -> str:
        """The label of the index `key`."""
        return self.typeset(self._indices(key).label)

    def kind(self, key: str) -> str:
        """The kind of the index `key`, for `places`."""
        return self._indices(key).kind

    def typeset(self, label: str) -> str:
        """A plugin's own `label`, with "chi2" and "R2" as symbols. Never give it a user's name."""
        if not self._symbols:
            return label
        return label.replace(" chi2", " \u03c7\u00b2").replace(" R2", " R\u00b2")

    def term(self, name: str) -> str:
        """The readable label of the `name` of a column, a term or a coefficient."""
        return self._labels.term(name, self._outcome)

    def level_of(self, term: str, level: object) -> str:
        """The readable label of one `level` of a categorical `term`."""
        return self._labels.level(term, level)

    def class_of(self, label: object) -> str:
        """The readable form of the `label` of one of the outcome's classes."""
        return self._labels.level(self._outcome, label)

    def coefficient(self, name: str, reference: str = "") -> str:
        """The readable label of a coefficient's `name`, with any `reference` level."""
        return self._labels.coefficient(name, reference, self._outcome)

    def subgroup(self, group: object) -> str:
        """The subgroup `group` as it heads some rows."""
        return self._labels.subgroup(str(self._by), group)

    def section(self, row: Mapping[Any, object]) -> str:
        """The default heading over a table's `row`: its model, and its subgroup if it has one."""
        heading = self.model(str(row.get("model", "")))
        if self._by is not None and "group" in row:
            heading += f", {self.subgroup(row['group'])}"
        return heading
