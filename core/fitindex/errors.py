"""The exceptions fitindex raises, and the wording they share."""

import difflib
import importlib
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, SupportsFloat


class FitIndexError(Exception):
    """The base of every exception of fitindex. Its message gives the cause and what to do."""

    @property
    def note(self) -> str:
        """The message as it was given, which may be a `Note`."""
        if len(self.args) == 1 and isinstance(self.args[0], str):
            return self.args[0]
        return str(self)


class InputError(FitIndexError, ValueError):
    """The models, data or arguments cannot be used as given."""


class DataChanged(InputError):
    """The caller's arrays or files are no longer those that a result was computed from."""


class ModelError(InputError):
    """A refusal whose message names the model that it is about."""


@contextmanager
def about_model(name: str) -> Iterator[None]:
    """Put a model's name before any `InputError` of the block that does not yet name a model."""
    try:
        yield
    except ModelError:
        raise
    except InputError as error:
        raise ModelError(f"Model {in_quotes(name)}: {error}") from error


class UnknownKeyError(InputError, KeyError):
    """A result was asked for an index, model or group that it does not hold."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes.


class PluginError(FitIndexError):
    """A plugin could not be loaded, or failed while computing."""


class Undefined(FitIndexError):
    """Raised by a plugin whose value does not exist for this input. Give the reason."""


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few `values`, at `most` so many, and count the rest."""
    listed = list(values)
    text = ", ".join(repr(plain(value)) for value in listed[:most])
    return text if len(listed) <= most else f"{text} and {len(listed) - most:,} more"


def in_quotes(name: str) -> str:
    """A model's `name` as messages give it: in double quotes, and safe to print."""
    return f'"{printable(name)}"'


def in_words(items: Iterable[str]) -> str:
    """Join phrases as "a, b and c", with semicolons if any phrase has a comma."""
    *others, last = items
    separator = "; " if any("," in item for item in (*others, last)) else ", "
    return f"{separator.join(others)} and {last}" if others else last


def plain(value: Any) -> Any:
    """A NumPy scalar `value` as the Python one it holds, and a whole float as an integer."""
    value = value.item() if hasattr(value, "item") else value
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if whole else value


def counted(count: SupportsFloat, noun: str) -> str:
    """A `count` with its `noun`: '1 row', '2,000 rows'."""
    ending = "" if count == 1 else "s"
    return f"{count:,.0f} {noun}{ending}"


def unknown(what: str, name: object, known: Iterable[object]) -> str:
    """Say that `name` is not known, with the nearest match or else the choices."""
    choices = {str(choice).casefold(): choice for choice in known}
    nearest = _nearest(str(name).casefold(), choices)
    if nearest is not None:
        return f"Unknown {what} {name!r}. Did you mean {plain(choices[nearest])!r}?"
    advice = f"Choose from {listing(choices.values(), 15)}." if choices else "There are none."
    return f"Unknown {what} {name!r}. {advice}"


def _nearest(name: str, choices: Collection[str]) -> str | None:
    """The choice that `name` most likely misspells or abbreviates, if there is one."""
    # A very short name is part of too many choices to point to any.
    containing = [choice for choice in choices if name in choice] if len(name) >= 3 else []
    # A near-perfect match is a slip of the finger, which is likelier than an abbreviation.
    close = difflib.get_close_matches(name, choices, n=1, cutoff=0.8 if containing else 0.6)
    if close:
        return close[0]
    return min(
        containing, key=lambda choice: (not choice.startswith(name), len(choice)), default=None
    )


def check_choice(what: str, name: object, known: Collection[str]) -> None:
    """Refuse a `name` that is not among those `known`. `what` is its kind, such as "link"."""
    if not isinstance(name, str) or name not in known:
        raise InputError(unknown(what, name, known))


def describe(error: BaseException) -> str:
    """Another library's exception on one line."""
    message = " ".join(str(error).split())[:400]
    return f"{type(error).__name__}: {message}".rstrip(": ")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise FitIndexError(
            f"The package {module.partition('.')[0]} is needed, but is not installed. In your "
            f'clone of fitindex, run: pip install ".[{extra}]"'
        ) from error


def sentences(*parts: str) -> str:
    """Join the parts of a message, leaving out empty ones."""
    return " ".join(part for part in parts if part)


def printable(text: str) -> str:
    """`text` with spaces for line breaks and escape codes, which would break out of a cell."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)
