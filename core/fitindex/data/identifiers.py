"""Refuse rows that share an id, and yet would count as independent."""

import numpy as np

from fitindex.data.sample import Sample
from fitindex.data.stacked import Stacked
from fitindex.errors import InputError, counted


def check_ids(sample: Sample) -> None:
    """Refuse an id that is in more than one of a sample's rows.

    With clusters, the caller has said which rows belong together, and ids may repeat.
    """
    source = sample.source
    if not source.id or source.clusters is not None:
        return
    ids = source.levels(source.id, "id")
    has_id = ids.codes >= 0
    rows = np.flatnonzero(has_id if sample.kept is None else sample.kept & has_id)
    keys = ids.codes[rows].astype(np.int64)
    # Each named sample, and each stratum, may number its own rows from 1.
    samples = source.table.samples if isinstance(source.table, Stacked) else None
    for division in (samples, source.strata):
        if division is not None:
            keys = keys * len(division.labels) + division.codes[rows]
    _, first_rows, counts = np.unique(keys, return_index=True, return_counts=True)
    if counts.max(initial=0) > 1:
        row_of_commonest = rows[first_rows[counts.argmax()]]
        example = ids.labels[ids.codes[row_of_commonest]]
        repeated = counted(np.count_nonzero(counts > 1), "value")
        raise InputError(
            f"The id {source.id!r} has {repeated} in more than one row, such as {example!r}, and "
            "those rows would count as independent. For repeated measurements, give "
            f"cluster={source.id!r}. If there is a row for each id and model, name the column "
            "of models with model_column= in fi.compare()."
        )
