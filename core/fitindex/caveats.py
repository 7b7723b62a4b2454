"""Caveats: notes on intervals and tests that are given, though they hold only roughly.

A caveat is true of many numbers at once. Each of them carries it, so that a program can tell, and a
report prints it once.
"""

from fitindex.notes import Note, parts_of

APPARENT = Note(
    "apparent",
    "Intervals and tests on the training data do not allow for overfitting.",
)
SELECTED = Note(
    "selected",
    "Training-data intervals and p-values ignore the selection of terms, and overstate the "
    "evidence.",
)
IMPUTED_ONCE = Note(
    "single_imputation",
    "Missing predictors were imputed once, so training-data intervals and tests ignore that "
    "uncertainty.",
    "If many are missing, use multiple imputation: imputation= in fi.compare().",
)
FEW_CLUSTERS = Note(
    "few_clusters",
    "With so few clusters or other independent units, intervals and tests are only approximate.",
)
_CAVEATS = (APPARENT, SELECTED, IMPUTED_ONCE, FEW_CLUSTERS)


def caveats_in(text: str) -> list[Note]:
    """The caveats that a note is, or holds."""
    return [part for part in parts_of(text) if part in _CAVEATS]


def with_caveats(text: str, *others: str) -> str:
    """A note, followed by any caveats of the `others` that it lacks."""
    for other in others:
        for caveat in caveats_in(other):
            if caveat not in caveats_in(text):
                text = Note.of(text, caveat)
    return text
