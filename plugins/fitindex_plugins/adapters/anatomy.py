"""Look inside scikit-learn estimators: their wrappers, steps and parts.

Classes are recognised by name, so that their libraries need not be imported. For the same reason, a
model whose attributes depend on its class has no static type.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from types import FunctionType, MethodType
from typing import Any, Protocol, TypeGuard

import fitindex as fi

# What these modules hold is fitted to the features alone, except for TargetEncoder.
_UNSUPERVISED = (
    *("cluster", "decomposition", "feature_extraction", "impute", "kernel_approximation"),
    *("manifold", "preprocessing", "random_projection", "feature_selection._variance_threshold"),
)
_INPUT_RECORDS = {"n_features_in_", "feature_names_in_", "_sklearn_output_config"}
"""Attributes that fitting sets even on a step that learns nothing."""


class Features(Protocol):
    """A table of features, such as a DataFrame, an array or a sparse matrix."""

    @property
    def shape(self) -> tuple[int, ...]: ...


class Estimator(Protocol):
    """An object that follows scikit-learn's conventions, whether it is fitted or not."""

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...
    def fit(self, features: Features, y: object, /, **metadata: object) -> object: ...


def is_a(model: object, name: str, library: str = "sklearn") -> bool:
    """`isinstance` for the class with this name in a library, which need not be imported."""
    return any(
        base.__name__ == name and base.__module__.partition(".")[0] == library
        for base in type(model).__mro__
    )


def is_estimator(candidate: object) -> TypeGuard[Estimator]:
    """Whether an object is an instance, and not a class, with `get_params` and `fit`."""
    has_methods = hasattr(candidate, "get_params") and hasattr(candidate, "fit")
    return has_methods and not isinstance(candidate, type)


def is_resampler(step: object) -> bool:
    """Whether a step is a resampler, such as SMOTE, which changes the rows only while fitting."""
    return hasattr(step, "fit_resample")


def is_fitted(model: Any) -> bool:
    """Whether an estimator is fitted. A pipeline is if its last step is."""
    if is_a(model, "Pipeline"):
        pipeline_steps = steps(model)
        return not pipeline_steps or is_fitted(pipeline_steps[-1])
    if is_a(model, "CatBoost", "catboost"):  # It has `classes_` before it is fitted.
        return bool(model.is_fitted())
    if hasattr(model, "__sklearn_is_fitted__"):
        return bool(model.__sklearn_is_fitted__())
    return hasattr(model, "classes_") or any(name.endswith("_") for name in vars(model))


def steps(model: Any) -> list[Any]:
    """A pipeline's steps, with nested pipelines flattened and "passthrough" left out.

    Any other model is its own only step.
    """
    if not is_a(model, "Pipeline"):
        return [model]
    flattened = []
    for _, step in model.steps:
        if not isinstance(step, str | None):
            flattened += steps(step)
    return flattened


def fitted_steps(model: object) -> list[Any]:
    """A fitted model's steps, with each search or frozen estimator replaced by its own steps."""
    flattened = []
    for step in steps(model):
        inner = step.estimator if is_a(step, "FrozenEstimator") else None
        if inner is None:
            inner = getattr(step, "best_estimator_", None)
        flattened += [step] if inner is None else fitted_steps(inner)
    return flattened


def transformed(transformers: list[Any], features: Features) -> Features:
    """The features as they leave these steps when predicting."""
    for step in transformers:
        if not is_resampler(step):
            features = step.transform(features)
    return features


def parts(root: object, visited: dict[int, object] | None = None) -> Iterator[Any]:
    """Yield a model, and every object that its settings hold, however deep, each once."""
    # The objects are kept beside their ids, so that no id is freed and used again.
    visited = {} if visited is None else visited
    if id(root) in visited or isinstance(root, str | int | float | None):
        return
    visited[id(root)] = root
    yield root
    for child in _children(root):
        yield from parts(child, visited)


def _children(parent: object) -> Iterable[object]:
    """The objects that an estimator, a container or a callable holds directly."""
    if is_estimator(parent):
        return parent.get_params(deep=False).values()
    if isinstance(parent, dict):
        return parent.values()
    if isinstance(parent, list | tuple):
        return parent
    if isinstance(parent, partial):
        return parent.func, parent.args, parent.keywords
    if isinstance(parent, MethodType):
        return (parent.__self__,)
    if isinstance(parent, FunctionType):
        global_values = [parent.__globals__.get(name) for name in parent.__code__.co_names]
        enclosed_values = [cell.cell_contents for cell in parent.__closure__ or ()]
        defaults = parent.__defaults__ or ()
        return filter(is_estimator, [*global_values, *enclosed_values, *defaults])
    return ()


def guided_by_outcome(step: object) -> str:
    """The class name of a fitted step, or one inside it, that may have learnt from the outcome.

    It is "" if there is none.
    """
    if isinstance(step, str | None):
        return ""
    attributes = vars(step)
    # A Pipeline, a ColumnTransformer and a FeatureUnion list their steps as (name, step, ...).
    for listing in ("steps", "transformers_", "transformer_list"):
        if listing in attributes:
            names = (guided_by_outcome(inner) for _, inner, *_ in attributes[listing])
            return next(filter(None, names), "")
    unsupervised_modules = tuple(f"sklearn.{name}" for name in _UNSUPERVISED)
    if type(step).__module__.startswith(unsupervised_modules) and not is_a(step, "TargetEncoder"):
        return ""
    settings = step.get_params(deep=False) if is_estimator(step) else {}
    learnt_attributes = attributes.keys() - settings.keys() - _INPUT_RECORDS
    holds_model = any(map(is_estimator, settings.values()))
    return type(step).__name__ if learnt_attributes or holds_model else ""


def unnamed(features: Any, expected: int) -> Features:
    """The features of a model that was fitted without names, and so reads them by position."""
    if features.shape[1] != expected:
        raise fi.InputError(
            f"The model was fitted on {expected} features without names, but the data has "
            f"{features.shape[1]}. Fit it on a DataFrame, or give exactly its columns, in order."
        )
    without_names: Features = features.to_numpy() if hasattr(features, "iloc") else features
    return without_names
