"""The options `at` and `terms`, by which a caller chooses a model's columns and their values."""

import math
import re
from collections.abc import Hashable, Iterable, Mapping
from itertools import product
from typing import TypeVar

import pandas as pd

import fitindex as fi
from fitindex.numerics import check_bins
from fitindex_plugins.shared.margins import chosen_values
from fitindex_plugins.shared.records import Record
from fitindex_plugins.shared.wording import joined, named

T = TypeVar("T")
Setting = dict[Hashable, Hashable]
"""One value for each of some columns."""

_AT = "at_"
"""The prefix of the columns of set values, so that their names cannot clash with the others."""
_USAGE = 'at must be a column, a list of columns, or look like {"sex": ["f", "m"], "age": 50}.'
_COMMA_BETWEEN_TERMS = re.compile(r",(?![^(]*\))")


def term_names(terms: object) -> list[Hashable]:
    """Return the names in the option `terms`, which is a list, or text with commas."""
    if isinstance(terms, str):
        terms = [name.strip() for name in _COMMA_BETWEEN_TERMS.split(terms)]
    if not isinstance(terms, list | tuple) or not all(isinstance(x, str | int) for x in terms):
        raise fi.InputError(f'terms must be a list such as ["smoke", "age"], not {terms!r}.')
    if not terms:
        raise fi.InputError("terms is empty. Name at least one, or leave the option out.")
    return list(dict.fromkeys(terms))


def values_by_column(fit: fi.Regression, at: object) -> dict[Hashable, list[Hashable]]:
    """Return the values of each column that the option `at` names."""
    if at is None:
        return {}
    # Text that starts with a brace was meant as a mapping, and is refused below.
    if isinstance(at, str) and not at.startswith("{"):
        at = [at] if at in fit.variables else [name.strip() for name in at.split(",")]
    if isinstance(at, list | tuple) and all(isinstance(name, str | int) for name in at):
        at = dict.fromkeys(at)
    if not isinstance(at, Mapping):
        raise fi.InputError(_USAGE)
    chosen = {fit.variable(name).name: chosen_values(fit, name, at[name]) for name in at}
    if len(chosen) < len(at):
        raise fi.InputError("at names one column twice.")
    check_bins("The number of combinations in at", math.prod(map(len, chosen.values())), 1)
    return chosen


def combinations(
    by_column: Mapping[Hashable, list[Hashable]], without: Hashable = None
) -> list[Setting]:
    """Return each combination of the columns' values, leaving out the column `without`."""
    kept = {name: values for name, values in by_column.items() if name != without}
    return [dict(zip(kept, values, strict=True)) for values in product(*kept.values())]


def labels_of(by_column: Mapping[Hashable, T]) -> dict[str, object]:
    """Return the same values, under the names that their columns have in a table."""
    return {f"{_AT}{name}": value for name, value in by_column.items()}


def setting_columns(table: pd.DataFrame) -> list[str]:
    """Return the names of a table's columns of set values."""
    return [name for name in table.columns if name.startswith(_AT)]


def setting_texts(row: Record, style: fi.Style) -> list[str]:
    """Return text such as "age = 40" for each column that is set in a table's row."""
    texts: list[str] = []
    for column, value in row.items():
        if str(column).startswith(_AT) and not pd.isna(value):
            name = str(column).removeprefix(_AT)
            texts.append(f"{style.term(name)} = {style.level_of(name, whole_as_int(value))}")
    return texts


def under_setting(name: str, row: Record, style: fi.Style) -> tuple[str, str]:
    """Return the section and the name of a printed row, whose quantity is called `name`."""
    settings = ", ".join(setting_texts(row, style))
    return (name, f"at {settings}") if settings else ("", name)


def whole_as_int(value: object) -> object:
    """Restore a whole number, which became a float in a column that also has fractions."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def unused_text(fit: fi.Regression, names: Iterable[Hashable]) -> str:
    """Say which of these columns the model does not use, if any."""
    unused = [named(str(name)) for name in names if name not in fit.variables]
    if not unused:
        return ""
    return fi.Note("not_in_model", "The model does not use {names}.", names=joined(unused))


def range_note(fit: fi.Regression, *settings: Setting) -> str:
    """Return a note if the model is given a number beyond those that it was fitted on."""
    notes: dict[Hashable, str] = {}
    for setting in settings:
        for name, value in setting.items():
            variable = fit.variable(name)
            if variable.levels or name not in fit.variables:
                continue
            lowest, highest = variable.quantiles([0, 1])
            if not lowest <= value <= highest:
                notes[name] = fi.Note(
                    "extrapolated",
                    "The estimate is an extrapolation, since {term} runs only from "
                    f"{lowest:g} to {highest:g} in the rows fitted.",
                    term=str(name),
                )
    return fi.Note.of(*notes.values())
