"""Fit a fresh copy of a scikit-learn estimator, with weights where rows have them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

import fitindex as fi
from fitindex.numerics import Array, seeded
from fitindex_plugins.adapters import catboost_models, trees, weighting
from fitindex_plugins.adapters.anatomy import (
    Estimator,
    Features,
    fitted_steps,
    is_a,
    is_estimator,
    is_fitted,
    is_resampler,
    parts,
    steps,
)
from fitindex_plugins.adapters.features import readers

_MOST_COPIES = 10_000_000
_PREDICTION_METHODS = ("predict", "predict_proba", "decision_function")


def why_no_refit(model: object) -> str:
    """Why fitting a clone would not repeat the whole of a model's training. Empty if it would."""
    for part in parts(model):
        name = _class_name(part)
        settings = part.get_params() if is_estimator(part) else {}
        cv = settings.get("cv")
        if is_a(part, "FrozenEstimator"):
            return "it holds a FrozenEstimator, which has already been fitted on the held-out rows"
        if settings.get("prefit") is True or (isinstance(cv, str) and cv == "prefit"):
            return f"its {name} takes a model that is fitted already (prefit)"
        if isinstance(cv, list | tuple) or is_a(cv, "PredefinedSplit"):
            return f"its {name} has fixed splits, which name rows of the whole table"
        if settings.get("warm_start") and is_fitted(part):
            return f"its {name} has warm_start=True, so it may be the result of several fits"
        if is_a(part, "LGBMModel", "lightgbm") and is_fitted(part) and part.best_iteration_:
            return f"its {name} was stopped early on rows that it does not keep"
        if is_a(part, "XGBModel", "xgboost") and settings.get("early_stopping_rounds"):
            return f"its {name} stops early on an eval_set, which a copy does not get"
    for part in parts(_unfitted(model)):
        predicts = any(hasattr(part, method) for method in _PREDICTION_METHODS)
        learns = predicts or hasattr(part, "n_features_in_")
        if is_estimator(part) and learns and is_fitted(part):
            return f"even a copy of it holds a fitted {type(part).__name__}"
    return ""


def refit(model: object, features: Features, y: Array) -> object:
    """Fit a fresh copy of a model to unweighted rows."""
    return refit_counted(model, features, y, np.ones(len(y), int), None)


def partly_weighted_refits(model: object) -> Iterator[Callable[..., object]]:
    """Yield ways to refit in which only some steps get the weights, as a caller may do."""
    for routes in weighting.other_routes(model):
        yield partial(refit_counted, model, routes=routes)


def refit_counted(
    model: object,
    features: Any,
    y: Array,
    copies: Array,
    weights: Array | None,
    *,
    clusters: Array | None = None,
    redrawn: bool = False,
    seed: int = 0,
    routes: Sequence[str] | None = None,
) -> object:
    """Fit a fresh copy of a model to rows that each stand for `copies` subjects.

    The rows are repeated, unless weights are known to give the same fit. Copies that were `redrawn`
    are one subject, so they stay on one side of any split that the model makes. Where that cannot
    be arranged, they too go in as weights.

    `weights` are each subject's sampling weight. They go by the keywords in `routes`, or else where
    the model requests them, or else to every step that takes them. Copies are rows to every step,
    whatever it requests.
    """
    fresh = seeded(_unfitted(model), seed)
    n_subjects = copies.sum()
    to_every_step = weights is None or (routes is None and not weighting.has_requests(fresh))
    if to_every_step:
        routes = weighting.routes(fresh)
    can_weight_copies = to_every_step and bool(routes)

    estimators: list[Any] = [part for part in parts(fresh) if is_estimator(part)]
    split_by_group = [part for part in estimators if _needs_groups(part)]
    _check_groups_can_be_given(fresh, split_by_group, clusters)
    # A part that holds rows out leaks if copies of one subject can fall on both sides of its split.
    holding_out = [part for part in estimators if redrawn and _holds_out(part, n_subjects)]
    leaking = [part for part in holding_out if not _takes_splits(fresh, part)]
    if leaking and not can_weight_copies:
        raise fi.InputError(
            f"The model's {_class_name(leaking[0])} holds out some rows, and bootstrap copies of "
            'them would leak into its training data. Use method="cv", or a model that takes '
            "sample_weight."
        )

    rows = np.arange(len(y))
    has_copies = n_subjects > len(y)
    as_weights = can_weight_copies and (leaking or all(map(_weights_are_rows, steps(fresh))))
    if has_copies and as_weights:
        weights = copies * (1.0 if weights is None else weights)
        holding_out = []  # No row is repeated, so the model's own splits are sound.
    elif has_copies and n_subjects > _MOST_COPIES:
        raise fi.InputError(
            f"The model needs a row for each subject, and {n_subjects:,} are too many. To pass "
            "the counts as sample_weight, give them as sampling_weights=."
        )
    elif has_copies:
        rows = rows.repeat(copies)
        features = features.iloc[rows] if hasattr(features, "iloc") else features[rows]
        weights = None if weights is None else weights[rows]
    for part in holding_out or split_by_group:
        part.cv = _splits(part, y, rows, clusters)
    _fit(fresh, features, y[rows], weights, routes)
    catboost_models.copy_threshold(fitted_steps(model)[-1], fitted_steps(fresh)[-1])
    return fresh


def _check_groups_can_be_given(
    fresh: Estimator, split_by_group: list[Any], clusters: Array | None
) -> None:
    """Refuse parts that split by group, if there are no clusters or those cannot reach them."""
    if split_by_group and clusters is None:
        splitter = split_by_group[0].cv
        raise fi.InputError(
            f"The model's {_class_name(splitter)} needs groups. Name them with cluster=."
        )
    unreachable = [part for part in split_by_group if not _takes_splits(fresh, part)]
    if unreachable:
        raise fi.InputError(
            f"The clusters cannot be passed to the model's {_class_name(unreachable[0])}, which "
            "is inside another estimator or beside a resampler. Make it the outermost estimator, "
            "or a step of its pipeline."
        )


def _class_name(instance: object) -> str:
    return type(instance).__name__


def _unfitted(model: object) -> Any:
    """A clone, in which CatBoost's models are quiet and can be cloned again."""
    from sklearn.base import clone

    if not any(map(catboost_models.is_catboost, parts(model))):
        return clone(model)
    return clone(_with_catboost_copies(model, _fitted_catboost(model)))


def _fitted_catboost(model: object) -> list[object]:
    """The fitted CatBoost models that a wrapper or a search has made."""
    if not is_fitted(model):
        return []
    return list(filter(catboost_models.is_catboost, readers(fitted_steps(model)[-1])))


def _with_catboost_copies(part: Any, fitted: list[object]) -> object:
    """A model or one of its settings, with each CatBoost model in it replaced by a quiet copy.

    Whatever holds such a model is copied too, so the caller's objects are left as they are.
    """
    if catboost_models.is_catboost(part):
        return catboost_models.unfitted_copy(part, fitted)
    if type(part) in (list, tuple):
        return type(part)(_with_catboost_copies(element, fitted) for element in part)
    if type(part) is dict:
        return {key: _with_catboost_copies(value, fitted) for key, value in part.items()}
    if not is_estimator(part) or not any(map(catboost_models.is_catboost, parts(part))):
        return part
    wrapper = copy.copy(part)
    for name, value in part.get_params(deep=False).items():
        setattr(wrapper, name, _with_catboost_copies(value, fitted))
    return wrapper


def _fit(
    fresh: Estimator,
    features: Features,
    y: Array,
    weights: Array | None,
    routes: Sequence[str] | None,
) -> None:
    """Fit a model in place. Without `routes`, the weights go where the model requests them."""
    if is_a(fresh, "LGBMModel", "lightgbm") or getattr(fresh, "enable_categorical", False):
        features = trees.as_categories(features)
    if catboost_models.is_catboost(fresh):
        features = catboost_models.readable(fresh, features)
    if weights is None:
        fresh.fit(features, y)
    elif routes is None:
        weighting.fit_as_requested(fresh, features, y, weights)
    else:
        weighting.fit_by_routes(fresh, features, y, weights, routes)


def _weights_are_rows(step: Any) -> bool:
    """Whether a weight of 2 is known to act as two rows. Most estimators count or draw rows."""
    if not type(step).__module__.startswith("sklearn."):
        return False
    if getattr(step, "class_weight", None) == "balanced":
        return False
    if _class_name(step) == "DecisionTreeClassifier":
        return (step.min_samples_leaf, step.min_samples_split, step.splitter) == (1, 2, "best")
    return _class_name(step) in ("LogisticRegression", "StandardScaler") or is_a(step, "_BaseNB")


def _holds_out(part: Estimator, n_rows: int) -> bool:
    """Whether an estimator holds rows out while fitting, to cross-validate or to stop early."""
    settings = part.get_params(deep=False)
    stops_early = False
    if "validation_fraction" in settings:
        stopping = settings.get("early_stopping", settings.get("n_iter_no_change"))
        stops_early = n_rows > 10_000 if stopping == "auto" else bool(stopping)
    if stops_early or settings.get("eval_fraction") or "cv" in settings:
        return True
    return is_a(part, "SVC") and settings["probability"] is True  # Platt scaling cross-validates.


def _needs_groups(part: Estimator) -> bool:
    """Whether an estimator's splitter asks for `groups`, as GroupKFold does."""
    splitter = part.get_params(deep=False).get("cv")
    get_routing = getattr(splitter, "get_metadata_routing", None)
    return get_routing is not None and bool(get_routing().consumes("split", ["groups"]))


def _takes_splits(fresh: Estimator, part: Estimator) -> bool:
    """Whether a part is fitted on the very rows that the model is, and its `cv` can list them."""
    chain = steps(fresh)
    settings = part.get_params(deep=False)
    return (
        any(part is step for step in chain)
        and not any(map(is_resampler, chain))
        and "cv" in settings
        and not isinstance(settings["cv"], float)
        and not (is_a(part, "TargetEncoder") and isinstance(settings["cv"], int))
    )


def _splits(part: Any, y: Array, rows: Array, clusters: Array | None) -> list[tuple[Array, ...]]:
    """Split the distinct rows as the model would, and send each row's copies along with it."""
    from sklearn.model_selection import check_cv

    groups = clusters if _needs_groups(part) else None
    splits = check_cv(part.cv, y, classifier=True).split(y, y, groups)
    return [
        tuple(np.flatnonzero(np.isin(rows, side)) for side in train_and_test)
        for train_and_test in splits
    ]
