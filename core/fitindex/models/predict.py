"""Every model's predictions for new rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fitindex.arrays import Array
from fitindex.data.column import as_levels
from fitindex.data.sample import Sample, unlabelled
from fitindex.data.source import Missing, Source, rows_of
from fitindex.data.table import DataTable
from fitindex.errors import InputError, about_model
from fitindex.links import PROBABILITY
from fitindex.models.model import Fitted, Scores
from fitindex.models.scored import Scored


@np.errstate(all="ignore")
def predict_table(models: Mapping[str, Scored], new: object) -> pd.DataFrame:
    """Predict the table `new`, with a column for each model that can, or for each of its classes.

    The rows are labelled by the call's `id` column if `new` has it, and else as those of `new`.
    """
    table = DataTable(new, "new")
    source = rows_of(table, None)
    frames = []
    for name, scored in models.items():
        with about_model(name):
            predictions = _predict_rows(scored, source)
        if predictions is None:
            continue
        if predictions.ndim == 1:
            headings = [name]
        else:
            headings = [f"{name}: {label}" for label in scored.sample.outcome.classes]
        frames.append(pd.DataFrame(predictions, columns=headings))
    if not frames:
        raise InputError(
            "None of these models can predict new rows, because they were given as predictions. "
            "Give formulas, equations or fitted models."
        )
    frame = pd.concat(frames, axis=1)
    id_column = next(iter(models.values())).sample.source.id
    if id_column and table.has(id_column):
        ids = as_levels(table.identifiers(id_column)).values()
        return frame.set_axis(pd.Index(ids.tolist(), name=id_column))
    return frame if table.labels is None else frame.set_axis(table.labels)


def _predict_rows(scored: Scored, source: Source) -> Array | None:
    """Return one model's probabilities or points for a source, or None if it cannot predict.

    A row that the model cannot score gets NaN.
    """
    missing = scored.fitted.missing_in(source)
    if missing is None:
        return None
    predictions = np.full((source.n_rows, *scored.scores.values.shape[1:]), np.nan)
    sample = unlabelled(source, scored.sample.outcome, missing)
    if len(sample.y):
        scores = scored.fitted.predict(sample)
        link = scores.link
        convert = link.as_given if link.points else link.p
        predictions[sample.rows] = convert(scores.score)
    return predictions


class Averaged(Fitted):
    """One model's fits to several imputations, which predict the mean of their probabilities."""

    def __init__(self, fits: Sequence[Fitted]) -> None:
        self._fits = fits

    def missing_in(self, source: Source) -> Missing | None:
        return self._fits[0].missing_in(source)

    def predict(self, sample: Sample) -> Scores:
        predictions = [fit.predict(sample) for fit in self._fits]
        if predictions[0].link.points:  # Points have no probabilities to average.
            return predictions[0]
        probabilities = [scores.link.p(scores.score) for scores in predictions]
        return Scores(np.mean(probabilities, axis=0), PROBABILITY)
