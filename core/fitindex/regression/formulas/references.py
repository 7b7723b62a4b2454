"""Reference levels that are named apart from the formula, by code or by value label."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence

from fitindex.data.table import DataTable
from fitindex.errors import InputError, plain
from fitindex.regression.formulas.expression import Expression
from fitindex.regression.formulas.structure import Factor

_COLUMN_IN_C = re.compile(r"C\(_column0[,)]")
_MOST_LISTED = 20


def references_of(
    reference: Mapping[Hashable, Hashable] | None, factors: Iterable[Factor], table: DataTable
) -> dict[Factor, Hashable]:
    """The reference level of each factor that is a column in `reference`, alone or in C()."""
    if not reference:
        return {}
    level_of = {table.find(name): level for name, level in reference.items()}
    column_of = {factor: _column_of(factor, table) for factor in factors}
    return {factor: level_of[name] for factor, name in column_of.items() if name in level_of}


def check_references(
    reference: Mapping[Hashable, Hashable], factors: Iterable[Factor], table: DataTable
) -> None:
    """Refuse a reference level for a column that no factor is, alone or in C()."""
    columns = {_column_of(factor, table) for factor in factors}
    for name in reference:
        table.column(name)  # This refuses a name that is no column.
        if table.find(name) not in columns:
            raise InputError(
                f"A reference level is given for {name!r}, but that column is in no term, either "
                "by itself or in C()."
            )


def _column_of(factor: Factor, table: DataTable) -> Hashable:
    """The column that a factor is, alone or in C(), or None for any other expression."""
    expression = Expression(factor, table)
    return expression.columns[0] if factor.is_name or _COLUMN_IN_C.match(expression.code) else None


def find_level(
    level: object,
    levels: Sequence[object],
    value_labels: Iterable[tuple[object, str]],
    column: Hashable,
    role: str,
) -> int:
    """The position of `level` among a column's `levels`, whether it is named by code or by label.

    `value_labels` are (code, label) pairs. `role`, such as "reference", is for the error message.
    """
    pairs = [(str(plain(code)), label) for code, label in value_labels]
    label_of_code = dict(pairs)
    names = [str(plain(candidate)) for candidate in levels]
    wanted = str(plain(level))
    # The column holds either the codes or the labels, and the other kind are its levels' aliases.
    all_text = all(isinstance(candidate, str) for candidate in levels)
    holds_labels = all_text and label_of_code.keys().isdisjoint(names)
    aliases = {label: code for code, label in pairs} if holds_labels else label_of_code
    matches = [position for position, name in enumerate(names) if name == wanted]
    if not matches:
        matches = [position for position, name in enumerate(names) if aliases.get(name) == wanted]
    if len(matches) == 1:
        return matches[0]
    listed = ", ".join(
        repr(plain(candidate)) + (f" ({aliases[name]})" if name in aliases else "")
        for candidate, name in zip(levels[:_MOST_LISTED], names, strict=False)
    )
    if len(levels) > _MOST_LISTED:
        listed += f" and {len(levels) - _MOST_LISTED:,} more"
    raise InputError(
        f"The {role} {level!r} is {'more than one' if matches else 'no'} level of {column!r} in "
        f"the training data. Its levels are {listed}."
    )
