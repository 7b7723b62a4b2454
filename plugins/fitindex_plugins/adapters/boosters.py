"""Native LightGBM and XGBoost boosters."""

from functools import partial
from typing import Any, Literal

import fitindex as fi
from fitindex_plugins.adapters import trees
from fitindex_plugins.adapters.anatomy import Features, is_a, unnamed
from fitindex_plugins.adapters.offsets import refuse_offset
from fitindex_plugins.adapters.records import has_seen

_SCALES: dict[str, Literal["probability", "logit"]] = {
    **dict.fromkeys(("binary", "cross_entropy", "multiclass"), "probability"),
    **dict.fromkeys(("binary:logistic", "reg:logistic", "multi:softprob"), "probability"),
    "binary:logitraw": "logit",
}
"""The scale of the predictions, for each objective of either library that is supported."""


@fi.model_adapter(label="Boosters", order=150)
def booster(model: Any) -> fi.Adapted | None:
    """What `lightgbm.train` or `xgboost.train` returns, if its objective gives probabilities.

    Features match by name if it knows its names. Its classes are numbered from 0.
    """
    is_lightgbm = is_a(model, "Booster", "lightgbm")
    if is_lightgbm:
        settings = model.dump_model(num_iteration=1)
        objective = settings.get("objective", "custom").split()[0]
        n_classes = settings["num_class"]
        names = trees.real_names(model.feature_name())
        n_features = model.num_feature()
    elif is_a(model, "Booster", "xgboost"):
        settings = trees.learner(model)
        objective = settings["objective"]["name"]
        n_classes = int(settings["learner_model_param"]["num_class"])
        names = model.feature_names
        n_features = model.num_features()
    else:
        return None
    if objective not in _SCALES:
        raise fi.InputError(
            f"The booster's objective is {objective!r}, which gives no probabilities. Pass its "
            'predictions, as fi.Predictions(values, scale="logit") or scale="score".'
        )

    def predict(features: Features) -> fi.Predictions:
        refuse_offset(model)
        features = unnamed(features, n_features) if names is None else features
        return fi.Predictions(trees.predict(model, features), scale=_SCALES[objective])

    return fi.Adapted(
        predict=predict,
        classes=range(max(n_classes, 2)),  # A binary booster records fewer than 2.
        numbered=True,
        features=names,
        by_position=names is None,
        spelling=trees.lightgbm_spelling if is_lightgbm else str,
        has_seen=partial(has_seen, model),
    )
