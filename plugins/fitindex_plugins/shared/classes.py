"""What the tables and plots of classes share."""

from collections.abc import Iterable, Sequence

import pandas as pd

import fitindex as fi

_ELLIPSIS = "..."


def has_many(view: fi.View) -> bool:
    """Whether the outcome has more than two classes."""
    return view.n_classes > 2


def shortened(names: Sequence[str], most: int) -> list[str]:
    """The names cut in the middle to `most` characters, or to more if two would become alike."""
    room = most - len(_ELLIPSIS)
    head = room * 3 // 5
    tail = room - head
    short_names = [
        name if len(name) <= most else f"{name[:head]}{_ELLIPSIS}{name[-tail:]}" for name in names
    ]
    if len(set(short_names)) == len(set(names)):
        return short_names
    return shortened(names, most + 6)


def sections(table: pd.DataFrame, style: fi.Style) -> list[tuple[str, pd.DataFrame]]:
    """The heading and the rows of each model in each subgroup."""
    keys = [column for column in ("group", "model") if column in table]
    parts = table.groupby(keys, sort=False, dropna=False)
    return [(style.section(rows.iloc[0].to_dict()), rows) for _, rows in parts]


def the_rest(key: str) -> str:
    """Advice on how to get all of a table that is printed in part."""
    return f'For the full table, use result.table("{key}").'


def numbers_of(bundle: fi.Bundle, classes: object, most: int) -> list[int]:
    """The numbers of the classes that the option `classes` names, as a list or as one label."""
    labels = [classes]
    if isinstance(classes, Iterable) and pd.api.types.is_list_like(classes):
        labels = list(classes)
    number_by_label = {str(label): number for number, label in enumerate(bundle.classes)}
    for label in labels:
        if str(label) not in number_by_label:
            raise fi.InputError(f"classes names {label!r}, which is not a class of the outcome.")
    if not 0 < len(labels) <= most:
        raise fi.InputError(f"classes must name from 1 to {most} classes, not {len(labels):,}.")
    return list(dict.fromkeys(number_by_label[str(label)] for label in labels))
