"""Plain functions from a table to predictions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

import fitindex as fi


@fi.model_adapter(label="Functions", order=300)
def function(model: object) -> fi.Adapted | None:
    """A function that takes a pandas DataFrame of every column but the outcome.

    It returns each row's probability of the event, a column for each class, or `fi.Predictions`.
    """
    if not callable(model) or isinstance(model, type) or hasattr(model, "fit"):
        return None
    return fi.Adapted(predict=partial(_predict, model), all_columns=True)


def _predict(model: Callable[..., object], features: Any) -> fi.Predictions:
    """Call the function, and align any pandas result with the rows by its index."""
    rows = getattr(features, "index", None)
    returned = model(features if rows is None else features.copy())
    predictions = returned if isinstance(returned, fi.Predictions) else fi.Predictions(returned)
    values = predictions.values
    if rows is None or not isinstance(values, pd.Series | pd.DataFrame):
        return predictions
    if not (values.index.is_unique and values.index.isin(rows).all()):
        raise fi.InputError(
            "The function's predictions do not keep the index of the table that it was given."
        )
    if len(values) < len(rows) and isinstance(values.index, pd.RangeIndex):
        return predictions  # They may have been numbered afresh, so they cannot be paired.
    return replace(predictions, values=values.reindex(rows))
