"""`fi.scorer`: any index as the `scoring` of a scikit-learn search."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from fitindex.api.naming import study_of
from fitindex.bundle.probabilities import clipped
from fitindex.caching import cached
from fitindex.data.coding import is_binary
from fitindex.engine.evaluator import Evaluator
from fitindex.engine.info import IndexInfo
from fitindex.engine.registry import Registry, as_names, registry_of
from fitindex.engine.runner import Options
from fitindex.errors import InputError, listing, plain
from fitindex.functions.value import cannot_apply, stand_in, warn_if_undefined
from fitindex.models.adapted import Adapted
from fitindex.models.cutoffs import rules_of
from fitindex.models.given import Predictions
from fitindex.models.own_threshold import PREDICT_DIFFERS
from fitindex.models.request import Adapters, Request

_ROW = "row number"
"""The one feature of the stand-in model, by which it looks up the estimator's predictions."""


def scorer(
    key: str,
    *,
    event: Hashable | None = None,
    cutoff: float | None = None,
    options: Options | None = None,
    plugins: Iterable[object] | Registry = (),
    **index_options: object,
) -> "Scorer":
    """Return an index as a scikit-learn scorer, for which higher is always better.

    So "brier" is negated, and an index with a target, such as "calibration_slope", gives minus its
    distance from the target. For "log_loss", probabilities are clipped as in scikit-learn, so that
    the score is finite. `event`, `options` and `plugins` are as in [`compare`][fitindex.compare].

    Args:
        key: One index, which must say which of two models is better on new rows.
        cutoff: An event is predicted from this probability up. By default the classes are those
            of the classifier's `predict`.
        **index_options: The index's own options, such as average="weighted".
    """
    (key,) = as_names(key) if callable(key) else [key]
    _refuse_other_conventions(key, index_options)
    if index_options:
        options = {**(options or {}), key: {**(options or {}).get(key, {}), **index_options}}
    if rules_of(cutoff, [key]):
        raise InputError(
            "A scorer takes no fi.Cutoff, because the cutoff would be chosen on the test data."
        )
    # An iterator of plugins could be neither read twice nor pickled.
    stored_plugins = plugins if isinstance(plugins, Registry) else [*plugins]
    index_scorer = Scorer(key, event, cutoff, options, stored_plugins)
    infos = [plugin.info for plugin in index_scorer.evaluator.plugins]
    if len(infos) != 1:
        raise InputError(f"A scorer takes one index, and {key!r} names {len(infos)}.")
    if infos[0].merit(0.0) is None or "fit" in infos[0].needs:
        raise InputError(
            f"{key!r} does not say which of two models is better on test data. Choose an index "
            'that does, such as "log_loss" or "auc".'
        )
    return index_scorer


def _refuse_other_conventions(key: str, index_options: Mapping[str, object]) -> None:
    """Say how to write what a user of scikit-learn would try."""
    if "pos_label" in index_options:
        raise InputError("fi.scorer() takes no pos_label=. Name that class with event=.")
    stem, _, ending = str(key).rpartition("_")
    if stem in ("f1", "precision", "recall") and ending in ("macro", "micro", "weighted"):
        raise InputError(f'Write fi.scorer("{stem}", average="{ending}").')


@dataclass
class Scorer:
    """One index, which scikit-learn calls as `scorer(estimator, features, y)`."""

    key: str
    event: Hashable | None
    cutoff: float | None
    options: Options | None
    plugins: list[object] | Registry
    weight_request: bool | str | None = None

    @cached
    def evaluator(self) -> Evaluator:
        registry = registry_of(self.plugins)
        return Evaluator(registry, indices=[self.key], options=self.options, on_error="raise")

    def __repr__(self) -> str:
        return f"fi.scorer({self.key!r})"

    def __reduce__(self) -> tuple[type["Scorer"], tuple[object, ...]]:
        """Pickle the fields alone, without the cached evaluator."""
        return Scorer, tuple(getattr(self, field.name) for field in fields(self))

    def set_score_request(self, *, sample_weight: bool | str | None) -> "Scorer":
        """Under scikit-learn's metadata routing, ask for weights, or for those of another name."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> object:
        """Tell scikit-learn's metadata routing whether this scorer takes weights."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without routing, scikit-learn asks this of each scorer in a dict."""
        return True

    def __call__(
        self,
        estimator: object,
        features: object,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
    ) -> float:
        model = self._stand_in_model(estimator, features)
        y = np.ravel(y)
        rows = pd.DataFrame({"y": y, _ROW: np.arange(len(y))})
        request = Request(y="y", event=self.event, cutoff=self.cutoff)
        if sample_weight is not None:
            weights = np.asarray(sample_weight, float)
            if (weights % 1).any():  # Fractional weights cannot be counts of subjects.
                request = replace(request, sampling_weights=weights)
            else:
                request = replace(request, weights=weights)
        classes = list(model.classes or ())
        if self.event is not None or len(classes) != 2 or is_binary(classes):
            return self._merit(model, rows, request)
        # Neither class is plainly the event, so the index must be the same for either.
        first, second = (
            self._merit(model, rows, replace(request, event=label)) for label in classes
        )
        if not math.isclose(first, second, abs_tol=1e-7):
            raise InputError(
                f"{self.key!r} depends on which of {listing(classes)} is the event. Say so, as in "
                f"fi.scorer({self.key!r}, event={classes[1]!r})."
            )
        return second

    @property
    def _info(self) -> IndexInfo:
        return self.evaluator.plugins[0].info

    def _stand_in_model(self, estimator: Any, features: object) -> Adapted:
        """Run the estimator, and return a model that replays its predictions by row number.

        The estimator thus reads the features as they come, which need not be a table. The model's
        `predict` is None if only the predicted classes are to be used.
        """
        classes = [plain(label) for label in estimator.classes_]
        positions = None
        if self._info.at_cutoff and self.cutoff is None and hasattr(estimator, "predict"):
            position_of = {label: position for position, label in enumerate(classes)}
            labels = np.ravel(estimator.predict(features)).tolist()
            positions = np.array([position_of[label] for label in labels])
        model = Adapted(
            predict=None,
            classes=classes,
            features=[_ROW],
            classify=None if positions is None else lambda table: positions[table[_ROW]],
        )
        if not hasattr(estimator, "predict_proba"):
            if self._may_use_classes(model):
                return model
            points = Predictions(estimator.decision_function(features), scale="score")
            return replace(model, predict=lambda _: points, classify=None)
        adapted = Adapters(self.evaluator.registry).adapt(estimator, type(estimator).__name__)
        predictions = estimator.predict_proba(features)
        if self._info.clipped:
            predictions = clipped(predictions, "The predictions of the estimator")
            if predictions.shape[1:] == (2,):
                # scikit-learn reads the second column. Its logit is as exact for either event.
                predictions = Predictions(special.logit(predictions[:, 1]), scale="logit")
        return replace(model, predict=lambda _: predictions, threshold=adapted.threshold)

    def _may_use_classes(self, model: Adapted) -> bool:
        """Whether the predicted classes alone would do for this index."""
        return model.classify is not None and "probabilities" not in self._info.needs

    def _merit(self, model: Adapted, rows: pd.DataFrame, request: Request) -> float:
        """Compute the index, oriented so that higher is better."""
        if model.predict is None:
            model, request = _classes_only(model, request)
        study = study_of({"estimator": model}, rows, request, self.evaluator.registry)
        scored = study.scored["estimator"]
        no_cutoff = len(study.outcome.classes) == 2 and math.isnan(scored.cutoff)
        if self._may_use_classes(model) and (no_cutoff or PREDICT_DIFFERS in scored.notes):
            # No cutoff on the scores gives the estimator's classes, so use the classes themselves.
            return self._merit(replace(model, predict=None), rows, request)
        bundle = scored.bundle(study.settings._replace(values_only=True))
        (result,) = self.evaluator.evaluate(bundle).values()
        value = result.value
        if result.status != "ok" and not cannot_apply(result):
            value = stand_in(self._info, bundle)
        merit = self._info.merit(value)
        if math.isnan(value) or merit is None:  # A search would take NaN for the best score.
            raise InputError(f"{self.key!r} is undefined for these rows. {result.note}")
        warn_if_undefined(self.key, result, value, stacklevel=3)
        return merit


def _classes_only(model: Adapted, request: Request) -> tuple[Adapted, Request]:
    """Use the predicted classes as scores, for a classifier whose probabilities do not give them.

    Two classes become points, so that an index cannot take them for probabilities.
    """
    classify = model.classify
    classes = model.classes
    assert classify is not None and classes is not None

    def predict(table: pd.DataFrame) -> Predictions:
        if len(classes) == 2:
            return Predictions(classify(table), scale="score")
        return Predictions(np.eye(len(classes))[classify(table)])

    cutoff = 0.5 if len(classes) == 2 else None
    classes_model = Adapted(predict=predict, classes=classes, features=[_ROW])
    return classes_model, replace(request, cutoff=cutoff)
