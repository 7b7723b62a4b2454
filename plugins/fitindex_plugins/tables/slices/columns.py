"""Which of the table's columns are searched for slices."""

from collections.abc import Hashable, Iterable

import pandas as pd

import fitindex as fi
from fitindex_plugins.shared.wording import abridged, named
from fitindex_plugins.tables.slices.conditions import BinnedColumn, binned

_MOST_CONDITIONS = 1500
_MOST_NAMED = 6


def usable_columns(
    bundle: fi.Bundle, requested: object, bins: int
) -> tuple[dict[Hashable, BinnedColumn], list[fi.Note]]:
    """Return the columns to search, by name, and notes on those that are passed over.

    `requested` is the option `columns`. A column that it names is refused, and not passed over.
    """
    is_requested = requested is not None
    names = _requested_names(bundle, requested) if is_requested else bundle.other_columns
    usable: dict[Hashable, BinnedColumn] = {}
    skipped_by_reason: dict[str, list[str]] = {}
    n_conditions = 0
    for name in names:
        column = binned(bundle, name, bins, trusted=is_requested)
        if isinstance(column, str):
            reason = column
            if is_requested:
                raise fi.InputError(
                    f"{name!r} cannot be searched, as it is among the columns {reason}."
                )
            skipped_by_reason.setdefault(reason, []).append(str(name))
        elif column.conditions:
            usable[name] = column
            n_conditions += len(column.conditions)
        if n_conditions > _MOST_CONDITIONS:
            text = f"The columns have over {_MOST_CONDITIONS:,} levels and ranges, the limit."
            raise fi.Undefined(
                fi.Note("too_many_levels", text, "Name fewer in the option columns.")
            )

    notes = []
    for reason, skipped in skipped_by_reason.items():
        text = f"Columns {reason} are not searched: {{names}}."
        notes.append(
            fi.Note(
                "not_searched", text, names=abridged([named(name) for name in skipped], _MOST_NAMED)
            )
        )
    if not usable:
        no_column = fi.Note("needs_column", "There is no other column to search.")
        raise fi.Undefined(fi.Note.of(no_column, *notes))
    return usable, notes


def binned_again(bundle: fi.Bundle, names: Iterable[Hashable], bins: int) -> list[BinnedColumn]:
    """Cut the usable columns anew, for a bundle with other rows."""
    columns = (binned(bundle, name, bins, trusted=True) for name in names)
    return [column for column in columns if isinstance(column, BinnedColumn) and column.conditions]


def _requested_names(bundle: fi.Bundle, requested: object) -> list[Hashable]:
    """Return the columns that an option names: a list, one name, or names with commas between."""
    name_by_text = {str(name): name for name in bundle.other_columns}
    if isinstance(requested, list | tuple | pd.Index):
        texts = [str(name) for name in requested]
    elif str(requested) in name_by_text:
        texts = [str(requested)]
    else:
        texts = [text.strip() for text in str(requested).split(",")]
    for text in texts:
        if text not in name_by_text:
            raise fi.InputError(
                f"{text!r} is not among the columns that can be searched. Any column of the data "
                "can be, except the outcome, the predictions, the weights, the sampling design "
                "and by."
            )
    return [name_by_text[text] for text in dict.fromkeys(texts)]
