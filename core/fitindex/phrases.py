"""Build sentences from parts that keep their column names, for labelling, and their citations."""

from collections.abc import Iterable

from fitindex.methods import CITATION_PREFIX, references_of
from fitindex.notes import Note

_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def labelled(name: object) -> Note:
    """The name of a column or a term, which a report prints by its label if it has one."""
    return Note("", "{column}", column=str(name))


def phrase(template: str, /, *parts: str, code: str = "") -> Note:
    """A template with a part in the place of each `{}`. Plain text among them gets no label."""
    notes = {f"_{position}": Note.of(part) for position, part in enumerate(parts)}
    # A note is saved with its names, so a citation is held as a name that is never printed.
    methods = [text for text in (template, *parts) if not isinstance(text, Note)]
    citations = {
        f"{CITATION_PREFIX}{position}": citation
        for position, citation in enumerate(references_of(*methods))
    }
    # A note strips its own text, so a space that starts a part moves into the template.
    spaces = [" " if part.startswith(" ") else "" for part in parts]
    finding = template.format(*map("{}{{{}}}".format, spaces, notes))
    return Note(code, finding, **notes, **citations)


def series(items: Iterable[str], conjunction: str = "and", separator: str = ", ") -> Note:
    """Phrases as "a, b and c". With semicolons as the separator, one comes before "and" too."""
    *others, last = items
    if not others:
        return phrase("{}", last)
    before_last = " " if separator == ", " else separator
    template = separator.join("{}" for _ in others) + f"{before_last}{conjunction} {{}}"
    return phrase(template, *others, last)


def spelt_out(count: int) -> str:
    """A count as a word if it is below ten, and otherwise in digits."""
    return _NUMBERS[count] if count < len(_NUMBERS) else f"{count:,}"


def models_named(names: Iterable[str]) -> str:
    """Name some models, as in 'model "a"' or 'models "a" and "b"'."""
    quoted = [f'"{name}"' for name in names]
    noun = "model" if len(quoted) == 1 else "models"
    return f"{noun} {series(quoted)}"


def sentence_case(text: str) -> str:
    """Plain text with a capital first letter."""
    return text[:1].upper() + text[1:]
