"""Notes on a fit: separation, aliasing and empty cells."""

from collections.abc import Callable, Sequence

import numpy as np

from fitindex.arrays import Array
from fitindex.data.sample import Sample
from fitindex.notes import Note, quoted
from fitindex.regression.fitting.fit import Fit
from fitindex.regression.fitting.problem import INTERCEPT

Cells = Callable[[], Sequence[tuple[Array, list[str]]]]
"""Gives, for each purely categorical term, each row's combination of levels and their names.

It is a function because the cells are needed only for a fit with separation or aliasing.
"""

_MOST_CELLS_LISTED = 5

_FIRTH = 'For finite estimates, use fi.Formula(..., penalty="firth").'


def diagnose(fit: Fit, sample: Sample, cells: Cells = tuple) -> list[str]:
    """The notes that a report shows about a fit to `sample`."""
    names = np.array(fit.problem.predictor.names, object)
    terms = np.array(fit.problem.predictor.terms, object)
    notes: list[str] = []
    if not fit.converged:
        text = (
            "The model's fit did not converge, so its values are unreliable and its tests are not "
            "reported."
        )
        notes.append(Note("not_converged", text))
    if fit.separated:
        separating = [term for term in dict.fromkeys(terms[fit.separating]) if term != INTERCEPT]
        text = (
            "The model has separation by {terms}: some outcomes are predicted perfectly. Some "
            "coefficients are infinite and have no Wald test, and fit measures are limiting "
            "values."
        )
        has_two_classes = fit.prediction.ndim == 1
        advice = _FIRTH if has_two_classes else ""
        notes.append(Note("separation", text, advice, terms=quoted(separating or [INTERCEPT])))
    if fit.basis.aliased.any():
        text = "The model omits columns that are aliased (collinear) with earlier ones: {columns}."
        notes.append(Note("aliased", text, columns=quoted(names[fit.basis.aliased])))
    if fit.separated or fit.basis.aliased.any():
        empty_cells = _describe_empty_cells(fit, sample, cells)
        if empty_cells:
            listed = "; ".join(empty_cells[:_MOST_CELLS_LISTED])
            if len(empty_cells) > _MOST_CELLS_LISTED:
                listed += f"; and {len(empty_cells) - _MOST_CELLS_LISTED:,} more"
            notes.append(Note("empty_cells", f"The model has empty cells: {listed}."))
    if fit.n_params and not fit.null_params:
        text = (
            "The model has no intercept, so its likelihood-ratio test is against all coefficients "
            "being 0. Its pseudo-R2s use that null model too, unless the models compared have "
            "different null models."
        )
        notes.append(Note("no_intercept", text))
    return notes


def _describe_empty_cells(fit: Fit, sample: Sample, cells: Cells) -> list[str]:
    """A phrase, such as "no events where sex = f", for each cell that lacks a class."""
    classes = sample.outcome.classes
    n_classes = len(classes)
    class_names = ["non-events", "events"] if n_classes == 2 else [repr(label) for label in classes]
    phrases = []
    for cell_of_row, cell_names in cells():
        cell_and_class = cell_of_row[sample.uncensored_observations] * n_classes + fit.problem.y
        crosstab = np.bincount(cell_and_class, minlength=len(cell_names) * n_classes)
        for cell_name, class_counts in zip(
            cell_names, crosstab.reshape(-1, n_classes), strict=True
        ):
            if not class_counts.all():
                lacking = class_names[class_counts.argmin()] if class_counts.any() else "rows"
                phrases.append(f"no {lacking} where {cell_name}")
    return phrases
