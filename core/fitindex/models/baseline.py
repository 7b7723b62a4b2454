"""Decide which null model the pseudo-R2s of a comparison are measured from."""

from collections.abc import Collection

import numpy as np

from fitindex.bundle.fit import ModelDesign
from fitindex.models.scored import Scored
from fitindex.notes import Note

PLAIN_BASELINE = Note(
    "plain_baseline",
    "The models differ in their offsets or intercepts, so every pseudo-R2 and the null deviance "
    "use an intercept-only null model. Each likelihood-ratio test uses the model's own null model.",
)


def nulls_differ(models: Collection[Scored]) -> bool:
    """Whether the models' own null models differ, by an offset or a missing intercept."""
    designs = [scored.provenance.model_design for scored in models if not scored.scores.link.points]
    return any(not _same_null(designs[0], other) for other in designs[1:])


def _same_null(first: ModelDesign | None, second: ModelDesign | None) -> bool:
    """Whether two designs have one null model: the same link, intercept and offset."""
    if _null_is_intercept_only(first) and _null_is_intercept_only(second):
        return True
    if first is None or second is None or first.link.name != second.link.name:
        return False
    if first.has_intercept != second.has_intercept:
        return False
    if first.offset is None or second.offset is None:
        return first.offset is second.offset
    return first.offset.shape == second.offset.shape and np.allclose(first.offset, second.offset)


def _null_is_intercept_only(model_design: ModelDesign | None) -> bool:
    return model_design is None or (model_design.offset is None and model_design.has_intercept)
