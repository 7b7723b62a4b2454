"""Say what goes where, to a caller who follows the conventions of another library."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from functools import wraps
from typing import ParamSpec, TypeVar

import pandas as pd

from fitindex.errors import InputError
from fitindex.models.calibrated import Calibrated
from fitindex.models.model import Specification

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_FORMULA = re.compile(r"[^~/\\]+~(?!\d+[./\\]|$)")
"""An outcome and a tilde, unlike the file names ~/data.csv, DATA~1.CSV and data.csv~."""
_INDICES = 'Choose the measures with indices=, as in indices=["auc", "log_loss"].'
_ADVICE_BY_KEYWORD = {
    "metrics": _INDICES,
    "scoring": _INDICES,
    "sample_weight": (
        "Give weights= if each row stands for that many subjects, or sampling_weights= if the "
        "weights are those of a survey or of importance."
    ),
    "X": "Give the features as data=, or as the second argument.",
    "test": "To score the models on test data, use fi.compare().",
    "model_column": "A log holds predictions, which cannot be refitted. Use fi.compare().",
}
_MODELS_FIRST = "Models come first, as in fi.compare(models, data)."
_ORDER = (
    "The order is fi.compare(models, X, y): the models, the table of features, and the outcome. "
    "For predictions p and no table, write fi.compare(p, y=y)."
)


def with_keyword_hints(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Make a function answer a likely wrong keyword with the right one. Its signature is kept."""
    wrong_keywords = _ADVICE_BY_KEYWORD.keys() - inspect.signature(function).parameters.keys()

    @wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
        for keyword in kwargs:
            if keyword in wrong_keywords:
                advice = _ADVICE_BY_KEYWORD[keyword]
                raise InputError(f"fi.{function.__name__}() takes no {keyword}=. {advice}")
        return function(*args, **kwargs)

    return checked


def check_order(models: object, data: object, y: object, test: object = None) -> None:
    """Refuse arguments that can only have been given in the wrong order."""
    check_no_model_in(data)
    if isinstance(models, list) and any(map(_is_named_model, models)):
        raise InputError('Name the models in a dict, as in {"forest": forest}, and not in pairs.')
    if not isinstance(y, str) and _is_model(y):
        raise InputError(f"A model was given in the place of the outcome. {_ORDER}")
    if isinstance(data, list | tuple) or _dimensions(data) == 1:
        raise InputError(
            f"data must be a pandas, Polars or Arrow table, not a {type(data).__name__}"
            f"{' of one dimension' if _dimensions(data) else ''}. {_ORDER}"
        )
    if isinstance(models, pd.DataFrame) and isinstance(data, str) and data in models.columns:
        raise InputError(f"{_MODELS_FIRST} A column's name was given in the place of the data.")
    if _dimensions(models) and y is None and test is None:
        raise InputError(f"Say what the outcome is, with y=. {_ORDER}")


def check_no_model_in(data: object) -> None:
    """Refuse `data` if it is a model, or a list or mapping of models."""
    if isinstance(data, Mapping):
        members = list(data.values())
    else:
        members = list(data) if isinstance(data, list | tuple) else [data]
    if any(map(_is_model, members)):
        raise InputError(f"{_MODELS_FIRST} A model was given in the place of the data.")


def _dimensions(value: object) -> int:
    """The number of dimensions of an array or a table, and 0 for anything else."""
    shape = getattr(value, "shape", None)
    return len(shape) if isinstance(shape, tuple) and not _is_model(value) else 0


def _is_named_model(value: object) -> bool:
    """Whether a value is a pair (name, model), as the steps of a pipeline are."""
    return isinstance(value, tuple) and len(value) == 2 and _is_model(value[1])


def _is_model(value: object) -> bool:
    if isinstance(value, str):
        return bool(_FORMULA.match(value)) and not os.path.exists(value)
    is_estimator = any(
        callable(getattr(value, name, None)) for name in ("predict", "predict_proba")
    )
    return is_estimator or isinstance(value, Specification | Calibrated)
