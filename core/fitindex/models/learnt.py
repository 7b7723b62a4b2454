"""The numbers that a model learnt beyond its coefficients, such as a temperature or a cutoff."""

import math
from collections.abc import Sequence

from fitindex.errors import Undefined
from fitindex.models.scored import Scored
from fitindex.models.wrapped import WrappedFit
from fitindex.notes import Note

_DIFFER = Note(
    "differs_by_imputation",
    "Each imputation has its own recalibration, cutoff or shrinkage factor, so no one set of "
    "numbers gives the model's predictions.",
    "Analyse one imputation alone.",
)


def learnt_parameters(fits: Sequence[Scored]) -> dict[str, float]:
    """Return what a model learnt, by name, given its one fit or its fit to each imputation.

    Raises Undefined unless the fits agree, as the mean of their numbers describes no model.
    """
    first, *others = map(_parameters, fits)
    for other in others:
        agrees = other.keys() == first.keys() and all(
            math.isclose(other[name], value, rel_tol=1e-12) for name, value in first.items()
        )
        if not agrees:
            raise Undefined(_DIFFER)
    return first


def _parameters(scored: Scored) -> dict[str, float]:
    """Return the numbers of one fit, in the order in which they act on a prediction."""
    fitted = scored.fitted
    base = scored.base_provenance
    regression = base.fit
    parameters = {}
    if regression is not None and regression.shrinkage is not None:
        parameters["shrinkage"] = float(regression.shrinkage)
    if isinstance(fitted, WrappedFit):
        for step in fitted.fitted_steps:
            parameters.update(step.parameters)
    return parameters
