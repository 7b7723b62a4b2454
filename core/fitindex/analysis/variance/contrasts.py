"""The rules, shared by every variance, that turn a contrast's uncertainty into its result."""

import math
from collections.abc import Mapping, Sequence

from fitindex.analysis.values import Values, difference_of
from fitindex.analysis.variance.protocol import ByContrast, Contrast
from fitindex.bundle.provenance import Provenance
from fitindex.engine.plugin import Index
from fitindex.engine.result import Result
from fitindex.models.study import Cell
from fitindex.notes import Note
from fitindex.resampling.intervals import Uncertainty, with_interval

NOT_TESTED_IN_SAMPLE = Note(
    "training_rows",
    "The difference is not tested on training data.",
    'For nested models, use tests="lr".',
)
_AT_EDGE = Note(
    "at_edge", "No interval: one value is at the end of its range, where its variance is unknown."
)


def value_result(
    index: Index, result: Result, uncertainty: Uncertainty | None, level: float
) -> Result:
    """Return an index's result in one cell, with an interval from this uncertainty."""
    # A value at an end of its range has no usable standard error, so its own interval is kept.
    is_exact = result.value in index.info.range and result.lower < result.upper
    if uncertainty is None or result.status != "ok" or is_exact:
        return result
    return with_interval(result, uncertainty, level, index.info)


def unless_at_edge(
    uncertainty: Uncertainty, values: Values, index: Index, contrast: Contrast
) -> Uncertainty:
    """Return the uncertainty, or withhold it if either value is at an end of the index's range.

    A share such as 2 of 2 is the same in every resample, however few subjects it rests on.
    """
    if any(values.at(index, cell).value in index.info.range for cell in contrast.cells):
        return Uncertainty(math.nan, note=_AT_EDGE)
    return uncertainty


def bare_differences(
    values: Values, index: Index, contrasts: Sequence[Contrast], note: str
) -> ByContrast:
    """Return the differences that are defined, each with a note in the place of an interval."""
    results = {}
    for contrast in contrasts:
        difference = difference_of(*(values.at(index, cell) for cell in contrast.cells))
        if not math.isnan(difference):
            results[contrast] = Result(difference, note=note)
    return results


def is_in_sample(provenances: Mapping[str, Provenance], cell: Cell) -> bool:
    """Whether the cell's model was fitted on the cell's rows."""
    group, model = cell
    return bool(provenances[model].in_sample) or group in provenances[model].training_groups


def cutoff_in_sample(
    provenances: Mapping[str, Provenance], index: Index, contrasts: Sequence[Contrast]
) -> bool:
    """Whether the index depends on a cutoff that some model chose on the rows being scored."""
    models = {model for contrast in contrasts for model in contrast.models}
    return index.info.at_cutoff and any(provenances[model].cutoff_in_sample for model in models)
