"""Anything with `predict_proba`: scikit-learn estimators, pipelines, searches and their kin."""

import math
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

import fitindex as fi

_WIDEST_DESIGN = 2_000


@fi.model_adapter(label="predict_proba", order=200)
def predict_proba(model: Any) -> fi.Adapted | None:
    """Any object with `predict_proba`, such as a scikit-learn, XGBoost or LightGBM classifier.

    Features match by name if the model knows its names. A logistic regression, alone or ending a
    pipeline, also gives its design, so that a maximum-likelihood fit can be verified.
    """
    if isinstance(model, type) or not hasattr(model, "predict_proba"):
        return None
    refit = partial(_refit, model) if hasattr(model, "get_params") else None
    if refit is not None and not _is_fitted(model):
        return fi.Adapted(predict=None, refit=refit)
    names = getattr(model, "feature_names_in_", None)
    if names is not None and list(names) == [f"Column_{at}" for at in range(len(names))]:
        names = None  # LightGBM's stand-ins, when it was fitted on an array.
    classes, last = getattr(model, "classes_", None), _final(model)[1]
    return fi.Adapted(
        predict=partial(_predict, model, names is None),
        classes=None if classes is None else np.asarray(classes).tolist(),
        features=None if names is None else list(names),
        by_position=names is None and refit is not None,
        penalty=_penalty(last) if _is_a(last, "LogisticRegression") else "",
        refit=refit,
    )


def _is_a(model: object, name: str) -> bool:
    return any(
        c.__name__ == name and c.__module__.startswith("sklearn.") for c in type(model).__mro__
    )


def _is_fitted(model: Any) -> bool:
    if hasattr(model, "__sklearn_is_fitted__"):
        return bool(model.__sklearn_is_fitted__())
    return hasattr(model, "classes_") or any(name.endswith("_") for name in vars(model))


def _final(model: Any) -> tuple[Any, Any]:
    """The steps before the classifier, if any, and the classifier."""
    model = getattr(model, "best_estimator_", model)
    if _is_a(model, "Pipeline"):
        return model[:-1] if len(model) > 1 else None, model[-1]
    return None, model


def _penalty(model: Any) -> str:
    """Read from the settings, since a weak penalty does not show in the fit."""
    if getattr(model, "class_weight", None) is not None:
        return "it has class weights"
    if getattr(model, "penalty", "l2") in (None, "none"):
        return ""
    # scikit-learn 1.10 replaces C with its reciprocal, alpha, and takes either.
    inverse, alpha = getattr(model, "C", None), getattr(model, "alpha", None)
    remedy = "refit with C=np.inf" if alpha is None else "refit with alpha=0"
    if isinstance(inverse, Real):
        return "" if math.isinf(inverse) else f"C={inverse}; {remedy}"
    if isinstance(alpha, Real):
        return f"alpha={alpha}; {remedy}" if alpha else ""
    return "its strength is chosen by cross-validation"


def _predict(model: Any, by_position: bool, features: Any) -> Any:
    expected = getattr(model, "n_features_in_", None)
    if by_position and expected is not None:
        if features.shape[1] != expected:
            raise fi.InputError(
                f"It was fitted on {expected} features without names, and the data offers "
                f"{features.shape[1]}. Fit it on a DataFrame, or give exactly its "
                "columns, in order."
            )
        features = features.to_numpy() if hasattr(features, "iloc") else features
    before, last = _final(model)
    if not _is_a(last, "LogisticRegression") or last.coef_.size > _WIDEST_DESIGN:
        return model.predict_proba(features)
    design = features if before is None else before.transform(features)
    if not hasattr(design, "iloc") and not hasattr(design, "tocsr"):
        design = np.asarray(design)
    if not _is_softmax(last, design):
        return model.predict_proba(features)
    binary = len(last.coef_) == 1
    intercept = (last.intercept_[0] if binary else last.intercept_) if last.fit_intercept else None
    return fi.Linear(
        design=design,
        coefficients=last.coef_[0] if binary else last.coef_,
        intercept=intercept,
        family="binomial" if binary else "multinomial",
        names=_names_out(before),
    )


def _is_softmax(model: Any, design: Any) -> bool:
    """Whether `predict_proba` really follows from the coefficients. One-against-rest does not."""
    complete = design.dropna() if hasattr(design, "iloc") else design
    some = (complete.tocsr() if hasattr(complete, "tocsr") else complete)[:20]
    eta = np.asarray(model.decision_function(some), float).reshape(some.shape[0], -1)
    eta = np.hstack([np.zeros_like(eta), eta]) if eta.shape[1] == 1 else eta
    odds = np.exp(eta - eta.max(axis=1, keepdims=True))
    return bool(
        np.allclose(odds / odds.sum(axis=1, keepdims=True), model.predict_proba(some), atol=1e-6)
    )


def _names_out(steps: Any) -> list[str] | None:
    try:
        return list(steps.get_feature_names_out())
    except (AttributeError, ValueError):  # No steps, or one that cannot name its columns.
        return None


def _refit(model: Any, features: Any, y: Any) -> object:
    """Fit a clone. Unset random states are fixed, so that a seed gives one answer."""
    from sklearn.base import clone

    fresh = clone(model)
    unset = [k for k, v in fresh.get_params().items() if k.endswith("random_state") and v is None]
    return fresh.set_params(**dict.fromkeys(unset, 0)).fit(features, y)
