"""Notes. Each has a stable code, a finding, and separately, advice on what to do."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_SPELL: ContextVar[Callable[[str], str]] = ContextVar("spell", default=str)


class Note(str):
    """A message with a stable code.

    As text it is the finding and then the advice. A manuscript prints only the finding.

    Args:
        code: A name that stays the same when the words change, for programs to match.
        finding: What was found.
        advice: What to do about the finding, if anything. Any code is in Python's spelling.
        **names: The values of placeholders such as `{term}` in the finding or the advice. A value
            that is plain text names a column or a term, which a report may print by its label. A
            value that is a note is set inside this note.
    """

    code: str
    finding: str
    advice: str
    names: Mapping[str, str]

    def __new__(cls, code: str, finding: str, advice: str = "", /, **names: str) -> "Note":
        # The string is what gets saved, so it keeps Python's spelling in every interface.
        note = super().__new__(cls, _render(finding, advice, names, str, spell=str))
        note.code = code
        note.finding = finding
        note.advice = advice
        note.names = names
        return note

    def __getnewargs_ex__(self) -> tuple[tuple[str, ...], dict[str, str]]:
        return (self.code, self.finding, self.advice), dict(self.names)

    @property
    def codes(self) -> tuple[str, ...]:
        """The note's code, and the codes of the notes inside it."""
        return codes_of(self)

    @classmethod
    def of(cls, *parts: str, between: str = " ") -> "Note":
        """The `parts`, notes or plain text, joined by `between`. Empty ones are left out."""
        notes = [part if isinstance(part, Note) else Note("", part) for part in parts if part]
        if len(notes) < 2:
            return notes[0] if notes else cls("", "")
        # Each part fills a placeholder, and so keeps its own code and advice.
        by_placeholder = {f"_{position}": note for position, note in enumerate(notes)}
        template = between.join("{" + placeholder + "}" for placeholder in by_placeholder)
        return cls("", template, **by_placeholder)


def quoted(names: Iterable[str], most: int = 8) -> Note:
    """The first few columns or terms in quotes, and a count of the rest."""
    notes = [Note("", "'{name}'", name=str(name)) for name in names]
    rest = f"and {len(notes) - most:,} more" if len(notes) > most else ""
    return Note.of(Note.of(*notes[:most], between=", "), rest)


@contextmanager
def advice_spelled(spell: Callable[[str], str]) -> Iterator[None]:
    """Within the block, `worded` gives advice in the spelling of another interface than Python.

    `spell` gets each piece of advice before its placeholders are filled, and must keep those.
    """
    token = _SPELL.set(spell)
    try:
        yield
    finally:
        _SPELL.reset(token)


def worded(text: str, label: Callable[[str], str] = str, *, advice: bool = True) -> str:
    """A note with labels for its names, and with or without its advice. Plain text stays whole.

    The advice is spelled as `advice_spelled` has set, or else as it was written.
    """
    if not isinstance(text, Note):
        return text
    return _render(text.finding, text.advice, text.names, label, _SPELL.get() if advice else None)


def _render(
    finding: str,
    advice: str,
    names: Mapping[str, str],
    label: Callable[[str], str],
    spell: Callable[[str], str] | None,
) -> str:
    """Put the parts of a note into words. Without `spell`, the advice is left out."""
    text = _fill(finding, names, label, spell)
    if spell is None:
        # Dropping the advice of the notes inside can leave runs of spaces.
        return re.sub(" {2,}", " ", text).strip()
    if advice:  # Advice may be code to type, so its names get no labels.
        text = f"{text} {_fill(spell(advice), names, str, spell)}"
    return text.strip()


def _fill(
    template: str,
    names: Mapping[str, str],
    label: Callable[[str], str],
    spell: Callable[[str], str] | None,
) -> str:
    """Fill a template's placeholders. Braces around any other word stay as they are."""
    if not names:
        return template

    def replacement(placeholder: re.Match[str]) -> str:
        if placeholder[1] not in names:
            return placeholder[0]
        name = names[placeholder[1]]
        if isinstance(name, Note):
            return _render(name.finding, name.advice, name.names, label, spell)
        return label(name)

    return _PLACEHOLDER.sub(replacement, template)


def parts_of(text: str) -> list[Note]:
    """The notes that `Note.of` joined with spaces to make this one, or else the note itself."""
    note = Note.of(text)
    template = " ".join("{" + placeholder + "}" for placeholder in note.names)
    if note.code or note.advice or note.finding != template:
        return [note]
    return [part for inner in note.names.values() for part in parts_of(inner)]


def codes_of(text: str) -> tuple[str, ...]:
    """The codes of a note and of the notes inside it, each once. Plain text has none."""
    if not isinstance(text, Note):
        return ()
    codes = [text.code] if text.code else []
    for name in text.names.values():
        codes += codes_of(name)
    return tuple(dict.fromkeys(codes))
