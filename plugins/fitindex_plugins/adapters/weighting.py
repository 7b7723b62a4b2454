"""Hand sample weights to the parts of an estimator that should get them.

A *route* is a keyword of `fit` that carries weights to one step, such as "scaler__sample_weight". A
*request* is what a part asks for under scikit-learn's metadata routing: True, False or an alias.
"""

import inspect
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.adapters.anatomy import (
    Estimator,
    Features,
    is_a,
    is_estimator,
    is_resampler,
    parts,
    steps,
)

_MOST_STEPS_COMBINED = 2
_TAKES_NO_WEIGHTS = "The model takes no sample_weight, so it cannot use sampling weights."


def routes(model: Any) -> list[str]:
    """The route to each step that takes weights. It is empty unless the last step takes them."""
    if is_a(model, "Pipeline"):
        named_steps = [
            (name, step) for name, step in model.steps if not isinstance(step, str | None)
        ]
        if any(
            is_resampler(step) for _, step in named_steps
        ):  # Weights would not match its new rows.
            return []
        _, last_step = named_steps[-1]
        if not routes(last_step):
            return []
        return [f"{name}__{route}" for name, step in named_steps for route in routes(step)]
    if is_a(model, "BaseSearchCV"):
        return routes(model.estimator)
    # A wrapper or an ensemble can be weighted only if each of its members can.
    settings = model.get_params(deep=False) if is_estimator(model) else {}
    members = [member for _, member in settings.get("estimators", ()) if member != "drop"]
    members += [settings[name] for name in ("estimator", "final_estimator") if name in settings]
    members = [member for member in members if member is not None]
    if not all(routes(member) == ["sample_weight"] for member in members):
        return []
    takes_weights = "sample_weight" in inspect.signature(model.fit).parameters
    return ["sample_weight"] if takes_weights or "estimators" in settings else []


def other_routes(model: object) -> list[list[str]]:
    """Other sets of routes by which the caller may have weighted a fitted model.

    Each set has the last step. Of a long pipeline, only that step alone is tried.
    """
    every_route = routes(model)
    if not every_route:
        return []
    *earlier, last = every_route
    sizes = range(len(earlier)) if len(earlier) <= _MOST_STEPS_COMBINED else [0]
    subsets = [[*chosen, last] for size in sizes for chosen in combinations(earlier, size)]
    # Weighting every step is the default, and so no other way, unless the model has requests.
    return [*subsets, every_route] if has_requests(model) else subsets


def has_requests(model: object) -> bool:
    """Whether any part says if it wants weights, through scikit-learn's metadata routing."""
    return bool(_stated_requests(model))


def fit_by_routes(
    model: Estimator, features: Features, y: Array, weights: Array, keys: Sequence[str]
) -> None:
    """Fit a model in place, with the weights under each of the routes in `keys`."""
    from sklearn import config_context

    if not keys:
        raise fi.InputError(_TAKES_NO_WEIGHTS)
    with config_context(enable_metadata_routing=False):
        model.fit(features, y, **dict.fromkeys(keys, weights))


def fit_as_requested(model: Estimator, features: Features, y: Array, weights: Array) -> None:
    """Fit a model with weights for the parts that request them, under any alias."""
    from sklearn import config_context
    from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

    stated = _stated_requests(model)
    aliases = {request for request in stated if isinstance(request, str)}
    keys = aliases if aliases and True not in stated else aliases | {"sample_weight"}
    with config_context(enable_metadata_routing=True):
        if "sample_weight" in keys:
            _request_where_unstated(model)
        last = steps(model)[-1]
        last_declines = False in _stated_requests(last)
        if not last_declines and not get_routing_for_object(last).consumes("fit", keys):
            raise fi.InputError(_TAKES_NO_WEIGHTS)
        routing = get_routing_for_object(model)
        keys = routing.consumes("fit", keys)
        if keys and not isinstance(routing, MetadataRouter):  # Only a router knows aliases.
            keys = {"sample_weight"}
        model.fit(features, y, **dict.fromkeys(keys, weights))


def _requests(part: object) -> dict[str, bool | str | None]:
    """What a part itself requests, for each of its methods `fit` and `score` that takes weights."""
    get_request = getattr(
        part, "_get_metadata_request", getattr(part, "get_metadata_routing", None)
    )
    if get_request is None or isinstance(part, type):
        return {}
    request = get_request()
    if not is_a(request, "MetadataRequest"):  # A router only passes on the requests of others.
        return {}
    by_method = {method: getattr(request, method).requests for method in ("fit", "score")}
    return {
        method: requests["sample_weight"]
        for method, requests in by_method.items()
        if "sample_weight" in requests
    }


def _stated_requests(model: object) -> set[bool | str]:
    """The requests of all a model's parts, less scikit-learn's own markers, such as "$WARN$".

    A request is True, False or an alias.
    """
    return {
        request
        for part in parts(model)
        for request in _requests(part).values()
        if isinstance(request, bool) or (request is not None and request.isidentifier())
    }


def _request_where_unstated(model: object) -> None:
    """A part that takes weights and has not declined them gets them, as it does without routing."""
    for part in filter(is_estimator, parts(model)):
        for method, request in _requests(part).items():
            if request is None and (setter := getattr(part, f"set_{method}_request", None)):
                setter(sample_weight=True)
