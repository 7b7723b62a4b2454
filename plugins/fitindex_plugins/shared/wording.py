"""Pieces of notes that several plugins share."""

from collections.abc import Iterable, Sequence

import pandas as pd

import fitindex as fi

WEIGHTED = fi.Note("legend", "Counts are weighted.")
CONDITIONAL = fi.Note(
    "in_interaction",
    "The term is in an interaction, so its effect applies where the other variable is 0 or at its "
    "reference level.",
)


def named(term: str) -> fi.Note:
    """The name of a column or a term as a note, so that a manuscript can print its label."""
    return fi.Note("", "{term}", term=term)


def joined(items: Sequence[str]) -> fi.Note:
    """The items as a sentence lists them, such as "a, b and c"."""
    if not items:
        return fi.Note.of()
    *leading, last = items
    return fi.Note.of(fi.Note.of(*leading, between=", "), last, between=" and ")


def abridged(items: Sequence[str], most: int) -> fi.Note:
    """As `joined`, but such as "a, b and 3 more" if at least two lie beyond the first `most`."""
    n_more = len(items) - most
    if n_more > 1:
        return joined([*items[:most], f"{n_more:,} more"])
    return joined(items)


def legend(*sentences: str) -> fi.Note:
    """The words under a table, as one note."""
    return fi.Note("legend", "{legend}", legend=fi.Note.of(*sentences))


def note_column(notes: Iterable[str]) -> "pd.Series[str]":
    """A table's column of notes. It holds objects, as a column of text would lose their codes."""
    return pd.Series(list(notes), dtype=object)


def classes_text(bundle: fi.Bundle, mask: Iterable[bool]) -> str:
    """Words for the classes in a mask, such as "the classes a, b and c", abridged if many."""
    names = [str(label) for label, is_named in zip(bundle.classes, mask, strict=True) if is_named]
    noun = "classes" if len(names) > 1 else "class"
    return f"the {noun} {abridged(names, 4)}"
