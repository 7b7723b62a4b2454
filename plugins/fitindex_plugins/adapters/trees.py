"""What LightGBM and XGBoost need, whether as native boosters or behind scikit-learn's interface."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.adapters.anatomy import Features, is_a


def booster_of(model: Any) -> object:
    """The native booster of a fitted model, or None if it is from another library."""
    if is_a(model, "Booster", "lightgbm") or is_a(model, "Booster", "xgboost"):
        return model
    if is_a(model, "LGBMModel", "lightgbm"):
        return model.booster_
    return model.get_booster() if is_a(model, "XGBModel", "xgboost") else None


def lightgbm_spelling(column: str) -> str:
    """A column's name as LightGBM stores it."""
    return column.replace(" ", "_")


def real_names(names: Collection[str] | None) -> list[str] | None:
    """The feature names, or None for the stand-ins of a LightGBM model fitted on an array."""
    if names is None or list(names) == [f"Column_{position}" for position in range(len(names))]:
        return None
    return list(names)


def as_categories(features: Features) -> Features:
    """The features with text columns as categories, which both libraries need."""
    if not isinstance(features, pd.DataFrame):
        return features
    text_columns = [
        name
        for name, column in features.items()
        if not isinstance(column.dtype, pd.CategoricalDtype)
        and pd.api.types.infer_dtype(column) == "string"
    ]
    return features.astype(dict.fromkeys(text_columns, "category")) if text_columns else features


def readable(booster: Any, features: Features) -> Features:
    """The features, with categories in the form in which the booster reads them correctly."""
    if is_a(booster, "Booster", "lightgbm"):
        return as_categories(features) if booster.pandas_categorical else features
    kinds = booster.feature_types or ()
    if "c" not in kinds or not isinstance(features, pd.DataFrame):  # "c" marks a category.
        return features
    trained_labels = [None] * len(kinds)
    if hasattr(booster, "get_categories") and not booster.get_categories().empty():
        trained_labels = [
            labels for _, labels in booster.get_categories(export_to_arrow=True).to_arrow()
        ]
    features = features.copy(deep=False)
    for name, kind, labels in zip(features.columns, kinds, trained_labels, strict=True):
        if kind == "c":
            features[name] = _as_trained_categories(features[name], labels)
    return features


def _as_trained_categories(
    column: "pd.Series[Any]", labels: Any
) -> "pd.Series[Any] | pd.Categorical":
    """A column as the categories that XGBoost was trained on, whose `labels` it may not know.

    XGBoost would take plain numbers for positions among its labels, and not for labels.
    """
    if labels is None:
        if isinstance(column.dtype, pd.CategoricalDtype):
            return column
        raise fi.InputError(
            f"The model takes {column.name!r} as categories, and keeps no record of their labels, "
            "as before XGBoost 3.1. Give that column the pandas category type that it was trained "
            "on, with the same categories in the same order."
        )
    categories = pd.Index(labels.to_pandas())
    values = column.astype(object)
    codes = categories.get_indexer(pd.Index(values))
    unknown_values = values[(codes < 0) & column.notna()]
    if len(unknown_values):
        raise fi.InputError(
            f"The model was not trained on the category {unknown_values.iloc[0]!r} of "
            f"{column.name!r}."
        )
    return pd.Categorical.from_codes(codes, categories)


def learner(booster: Any) -> Any:
    """An XGBoost booster's settings."""
    return json.loads(booster.save_config())["learner"]


def predict(booster: Any, features: Features, **settings: object) -> Array:
    """Predict. A booster that stopped early uses its best round, as its classifier does."""
    matrix: object = readable(booster, features)
    if is_a(booster, "Booster", "xgboost"):
        import xgboost

        matrix = xgboost.DMatrix(matrix, enable_categorical=True)
        best = booster.attr("best_iteration")
        if best is not None and learner(booster)["gradient_booster"]["name"] != "gblinear":
            settings.setdefault("iteration_range", (0, int(best) + 1))
    predictions: Array = booster.predict(matrix, **settings)
    return predictions


def first_tree(booster: Any) -> dict[str, Any]:
    """What a booster stores of its first tree. LightGBM's is text, with its settings."""
    if is_a(booster, "Booster", "xgboost"):
        stored = json.loads(booster[:1].save_raw("json"))["learner"]["gradient_booster"]
        return dict(stored.get("gbtree", stored)["model"]["trees"][0])
    fields: dict[str, str] = {}
    for line in booster.model_to_string(num_iteration=1).splitlines():
        if line.startswith("["):  # A setting, as in "[boosting: gbdt]".
            name, _, value = line[1:-1].partition(": ")
        else:  # A field of the model or the tree, as in "shrinkage=1".
            name, _, value = line.partition("=")
        fields.setdefault(name, value)
    return fields


def leaves(booster: object, features: Features) -> Array:
    """The leaf of the first tree that each row reaches."""
    if is_a(booster, "Booster", "lightgbm"):
        reached = predict(booster, features, pred_leaf=True, num_iteration=1)
    else:
        reached = predict(booster, features, pred_leaf=True, iteration_range=(0, 1))
    # With several classes, the first round has a tree for each.
    return np.reshape(reached, (features.shape[0], -1))[:, 0]
