"""The name of a statistical method, with the works that describe it."""

from typing import Any

from fitindex.notes import Note

CITATION_PREFIX = "citation_"
"""The start of each placeholder under which a note holds a citation."""


class Method(str):
    """The name of a statistical method, as a string that also carries citations.

    Args:
        name: Text that completes "we used ...", such as "the paired t test".
        *references: Citations, such as "Vuong (1989)".
    """

    references: tuple[str, ...]

    def __new__(cls, name: str, *references: str) -> "Method":
        method = super().__new__(cls, name)
        method.references = references
        return method

    def __getnewargs__(self) -> tuple[Any, ...]:
        return str(self), *self.references


def references_of(*methods: str) -> tuple[str, ...]:
    """The methods' citations, each listed once. A method that is plain text cites nothing."""
    references: list[str] = []
    for method in methods:
        references += getattr(method, "references", ())
        if isinstance(method, Note):
            for placeholder, name in method.names.items():
                is_citation = placeholder.startswith(CITATION_PREFIX)
                references += [name] if is_citation else references_of(name)
    return tuple(dict.fromkeys(references))


def combined(template: str, *methods: str) -> Method:
    """Several methods as one, filled into a template such as "{}, pooled by {}"."""
    return Method(template.format(*methods), *references_of(template, *methods))


RUBIN = Method("Rubin's rules", "Rubin (1987)", "Barnard and Rubin (1999)")
D2 = Method("the D2 test", "Li, Meng, Raghunathan and Rubin (1991)")

# These templates qualify a method. The Methods paragraph takes them off again, so that it can name
# the method once for all the measures that share it.
ON_SCALE = "{}, on the {} scale"
ON_TRAINING_DATA = "{}, for the apparent value"
POOLED_BY = "{}, pooled by {}"
WITH_TEST = "{}, and for the p-value {}"
