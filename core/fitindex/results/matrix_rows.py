"""The rows that print one index in the matrix. Each cell holds one value."""

import math
import re
from collections.abc import Sequence
from itertools import takewhile, zip_longest
from typing import NamedTuple

from fitindex.engine.info import IndexInfo
from fitindex.engine.result import Result, undefined
from fitindex.notes import Note
from fitindex.results.numbers import (
    Style,
    decimals,
    degrees,
    neighbours,
    number,
    probability,
    telling_apart,
)

ABSENT = undefined(Note("no_rows", "The model has no rows in this subgroup."))
NOT_AVAILABLE = "n/a"
_CORRECTED = Note(
    "corrected_test", "Where sparse data makes a p-value unreliable, a corrected one is given."
)
_COUNT_IN_ASIDE = re.compile(r"(\d[\d,]*) ([a-z-]+)")
"""A count and its noun, such as "427 events"."""


class Row(NamedTuple):
    """A printed row, before its notes become footnotes."""

    label: str
    texts: Sequence[str]
    notes: Sequence[str] = ()
    """The note of each cell, if any cell has one."""
    indented: bool = True
    """Whether the row gives a detail of the index above it."""


Results = Sequence[Result | None]
"""The result in each column, or None where the column is left blank."""


def value_text(result: Result | None, places: int) -> str:
    """Return what a cell says: the value, or a word for its absence."""
    if result is None:
        return ""
    text_by_status = {"ok": number(result.value, places), "undefined": NOT_AVAILABLE}
    return text_by_status.get(result.status, "error")


def places_for(style: Style, info: IndexInfo, results: Results) -> int:
    """Return the decimals for a row of values."""
    values = [result.value for result in results if result is not None]
    places = style.places(values, info.kind)
    if info.kind != "estimate":
        return places
    # Values that would show only one significant digit get enough to tell them apart.
    smallest_with_two_digits = 10 ** (1 - decimals(values, info.kind))
    small = [value for value in values if abs(value) < smallest_with_two_digits]
    return telling_apart(neighbours(small), places)


def value_row(
    style: Style, info: IndexInfo, results: Results, places: int, *, is_criterion: bool = False
) -> Row:
    """Return the row of an index's values. Its label says how to read them."""
    label = style.typeset(info.label)
    is_easy_to_misread = info.better == "lower" and info.kind == "estimate"
    if info.target is not None:
        label += f" (ideal {info.target:g})"
    elif info.better and (is_criterion or is_easy_to_misread):
        label += f" ({info.better} is better)"
    if info.kind != "count" and (aside := _shared_aside(results)):
        label += f" ({aside})"
    texts = [value_text(result, places) for result in results]
    # A corrected test has a row of its own, which takes the place of its long note.
    notes = ["" if result is None or _is_corrected(result) else result.note for result in results]
    return Row(label, texts, notes, indented=False)


def _asides(results: Results) -> list[str]:
    """Return the asides of the values, without brackets. One such as "vs 0.5" is of a test."""
    asides = ["" if result is None else result.aside for result in results]
    return ["" if aside.startswith("vs ") else aside.strip("()") for aside in asides]


def _shared_aside(results: Results) -> str:
    values = [result for result in results if result is not None and result.status == "ok"]
    asides = set(_asides(values))
    return asides.pop() if len(asides) == 1 else ""


def aside_rows(results: Results) -> list[Row]:
    """Return a row of the values' asides, such as their cutoffs, unless the label has the one."""
    asides = _asides(results)
    if _shared_aside(results) or not any(asides):
        return []
    # The words that they all start with become the row's label.
    leading_words = zip(*(aside.split()[:-1] for aside in asides if aside), strict=False)
    shared_words = takewhile(lambda words: len(set(words)) == 1, leading_words)
    label = " ".join(words[0] for words in shared_words)
    return [
        Row(label[:1].upper() + label[1:], [text.removeprefix(label).strip() for text in asides])
    ]


def _is_corrected(test: Result) -> bool:
    return test.remedy is not None and not math.isnan(test.remedy.p_value)


def count_rows(results: Results) -> list[Row]:
    """Return a row for each count that stands beside a count, such as the subjects' events."""
    counts_by_column = [
        [] if result is None else _COUNT_IN_ASIDE.findall(result.aside) for result in results
    ]
    rows = []
    for position in range(max(map(len, counts_by_column))):
        pairs = [
            counts[position] if position < len(counts) else ("", "") for counts in counts_by_column
        ]
        plural_noun = max((noun for _, noun in pairs), key=len)
        rows.append(Row(plural_noun.capitalize(), [count for count, _ in pairs]))
    return rows


def uncertainty_rows(style: Style, results: Results, places: int, *, narrow: bool) -> list[Row]:
    """Return the rows of an estimate's corrected values and intervals, or else standard errors.

    In `narrow` columns an interval has one decimal fewer, and no leading zeros.
    """
    present = [result or ABSENT for result in results]
    rows = [Row("Less optimism", [number(result.corrected, places) for result in present])]
    limits = [(result.lower, result.upper) for result in present]
    interval_places = telling_apart(limits, max(places - 1, 1) if narrow else places)
    # A hyphen beside a minus sign would be misread.
    between = " to " if any(lower < 0 for lower, _ in limits) else style.dash
    intervals = [
        "" if math.isnan(sum(pair)) else between.join(_limits(pair, interval_places, narrow))
        for pair in limits
    ]
    rows.append(Row(style.interval_heading, intervals))
    if not any(intervals):
        rows.append(Row("Standard error", [number(result.std_error, places) for result in present]))
        rows.append(Row("p", [probability(result.p_value) for result in present]))
    return [row for row in rows if any(row.texts)]


def _limits(limits: tuple[float, float], places: int, narrow: bool) -> list[str]:
    texts = [number(limit, places) for limit in limits]
    return [re.sub(r"^(-?)0\.", r"\1.", text) for text in texts] if narrow else texts


def test_rows(value_row: Row, results: Results, df_above: Sequence[str]) -> list[Row]:
    """Return a test's row of values, and under it the degrees of freedom and the p-values.

    What all the columns share moves into a label. Without p-values, degrees of freedom that only
    repeat `df_above` are left out.
    """
    present = [result or ABSENT for result in results]
    df_texts = df_of(results)
    p_texts = [probability(result.p_value) for result in present]
    # A p-value may come from another statistic than the value, such as an F.
    other_statistics = {result.statistic.partition("(")[0] for result in present} - {""}
    p_label = f"p ({other_statistics.pop()} test)" if len(other_statistics) == 1 else "p"

    pairs_of_df = zip_longest(df_texts, df_above)
    is_repeated = all(df == above for df, above in pairs_of_df if df)
    df_row = Row("df", [] if is_repeated and not any(p_texts) else df_texts)
    p_row = Row(p_label, p_texts)
    distinct_df = set(filter(None, df_row.texts))
    distinct_p = {text for text, df in zip(p_texts, df_texts, strict=True) if df}
    all_have_df = all(
        df or result.status != "ok" for df, result in zip(df_texts, present, strict=True)
    )
    if len(distinct_df) == 1 and all_have_df:
        value_row = value_row._replace(label=f"{value_row.label} ({distinct_df.pop()} df)")
        df_row = Row("df", [])
    elif all_have_df and distinct_p == {"<.001"}:
        df_row = df_row._replace(label="df (every test has p < .001)")
        p_row = Row("p", [])
    corrected = [(result.remedy or ABSENT).p_value for result in present]
    corrected_texts = [probability(p_value) for p_value in corrected]
    corrected_notes = [_CORRECTED if text else "" for text in corrected_texts]
    details = [df_row, p_row, Row("Corrected p", corrected_texts, corrected_notes)]
    return [value_row, *(row for row in details if any(row.texts))]


def df_of(results: Results) -> list[str]:
    """Return each column's degrees of freedom, unless they belong to a statistic of its own."""
    return ["" if result is None or result.statistic else degrees(result.df) for result in results]
