"""Fitted statsmodels results.

A result's `model` is the statsmodels model that was fitted. `kinds` are the names of that model's
class and of its statsmodels bases, by which it is recognised without importing statsmodels.
"""

import re
import warnings
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import Array

_LINKS = ("cloglog", "loglog", "probit", "logit")
_DISTRIBUTIONS = {
    "logistic": "logit",
    "norm": "probit",
    "gumbel_l": "cloglog",
    "gumbel_r": "loglog",
}


@fi.model_adapter(label="statsmodels", order=100)
def statsmodels(result: object) -> fi.Adapted | None:
    """Logit, Probit, binomial GLM or GEE with any link, MNLogit and OrderedModel.

    A result carries its training rows, so it needs no data. Weights, offsets, clusters and grouped
    outcomes come with it.
    Nothing is copied from its summary: every index is computed from its predictions.
    """
    if "LikelihoodModel" in _class_names(result):
        raise fi.InputError("The statsmodels model is not fitted. Pass the result of .fit().")
    model: Any = getattr(result, "model", None)
    kinds = _class_names(model)
    if not kinds:
        return None
    binomial = "GLM" in kinds and "Binomial" in _class_names(model.family)
    binomial = binomial and not kinds & {"NominalGEE", "OrdinalGEE"}
    if not binomial and not kinds & {"Logit", "Probit", "MNLogit", "OrderedModel"}:
        raise fi.InputError(
            f"A statsmodels {type(model).__name__} is not one that fitindex reads: Logit, Probit, "
            "binomial GLM or GEE, MNLogit or OrderedModel. Pass its predictions instead."
        )
    linear = partial(fi.Linear, **_parameters(result, kinds), **_labels(model))
    response = _response(model, kinds)
    offset = getattr(model, "offset", None)
    if getattr(model, "exposure", None) is not None:  # The model stores the exposure's logarithm.
        offset = model.exposure + (0 if offset is None else offset)
    constants = _constants(model) if _formula_spec(model) is None else {}
    table, features = _training_table(model, constants)
    intercepts = [
        features[position] for position, value in constants.items() if features and value == 1
    ]
    clusters = _clusters(result, kinds)
    correlation = type(model.cov_struct).__name__ if "GEE" in kinds else "Independence"
    estimation = "" if correlation == "Independence" else f"a GEE with {correlation} correlation"
    return fi.Adapted(
        predict=partial(_predict, model, linear, constants, offset is not None),
        classes=response.classes,
        features=features,
        optional=intercepts,
        by_position=features is None and _formula_spec(model) is None,
        no_tests=_why_no_tests(result),
        outcome=response.name,
        ordered="OrderedModel" in kinds,
        penalty=_penalty(result, kinds),
        estimation=estimation,
        training=fi.Training(
            linear=linear(design=model.exog, offset=offset),
            outcome=response.values,
            labels=model.data.row_labels,
            table=table,
            trials=response.trials,
            weights=response.weights,
            clusters=clusters,
        ),
    )


def _class_names(instance: object) -> set[str]:
    """The names of the statsmodels classes that an object is an instance of."""
    bases = type(instance).__mro__
    return {base.__name__ for base in bases if base.__module__.startswith("statsmodels.")}


class _StatsmodelsLink(fi.Link):
    """A GLM link that fitindex has no formulas for."""

    def __init__(self, link: Any, eta: Array) -> None:
        self.link = link
        self.name = f"{type(link).__name__.lower()} {getattr(link, 'power', '')}".strip()
        self.rising = bool(np.median(link.inverse_deriv(eta)) > 0)

    def p(self, score: Array) -> Any:
        return self.link.inverse(score)

    def slope(self, score: Array) -> Any:
        return self.link.inverse_deriv(score)


def _parameters(result: Any, kinds: set[str]) -> dict[str, Any]:
    """The arguments of `fi.Linear` that give a result's family, link and coefficients."""
    model = result.model
    params = np.asarray(result.params, float)
    if model.exog is None or model.endog is None:
        raise fi.InputError(
            "The model has no predictors, or its data was removed. Pass its predictions."
        )
    if "MNLogit" in kinds:  # Its first class has no coefficients, and gets a row of zeros.
        return {"family": "multinomial", "coefficients": np.pad(params.T, ((1, 0), (0, 0)))}
    if "OrderedModel" in kinds:
        if model.distr.name not in _DISTRIBUTIONS or model.offset is not None:
            raise fi.InputError(
                "The model's distribution or offset is not supported. Pass its predictions."
            )
        return {
            "family": "ordinal",
            "link": _DISTRIBUTIONS[model.distr.name],
            "coefficients": params[: model.exog.shape[1]],
            "thresholds": model.transform_threshold_params(params)[1:-1],
        }
    if "GLM" not in kinds:
        return {"coefficients": params, "link": "logit" if "Logit" in kinds else "probit"}
    link = model.family.link
    # Most of statsmodels' links derive from Logit, so only the class's own name says which it is.
    name = type(link).__name__.lower()
    if name in _LINKS:
        return {"coefficients": params, "link": name}
    return {"coefficients": params, "link": _StatsmodelsLink(link, model.exog @ params)}


def _formula_spec(model: Any) -> Any:
    """What patsy or formulaic remembers of a formula's right side, or None without a formula."""
    return getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)


def _labels(model: Any) -> dict[str, Any]:
    """The arguments of `fi.Linear` that name the columns and, for a formula, their terms."""
    # An ordered model lists its thresholds after the names of its columns.
    names = list(model.exog_names)[: model.exog.shape[1]]
    names = ["Intercept" if name == "const" else name for name in names]
    spec = _formula_spec(model)
    if spec is None:
        return {"names": names}
    term_of_column: dict[str, str] = {}
    references = {}
    factors = {}
    for term, column_slice in spec.term_slices.items():
        label = _formula_label(term)
        columns = list(spec.column_names)[column_slice]
        term_of_column |= dict.fromkeys(columns, label)
        factors[label] = [_formula_label(factor) for factor in term.factors]
        only_factor = term.factors[0] if len(term.factors) == 1 else None
        if hasattr(spec, "factor_infos"):  # patsy
            levels = getattr(spec.factor_infos.get(only_factor), "categories", None)
        else:  # formulaic
            levels = getattr(spec.factor_contrasts.get(only_factor), "levels", None)
        # The reference is the one level without a treatment-coded column.
        uncoded = [level for level in levels or () if f"{label}[T.{level}]" not in columns]
        if len(uncoded) == 1:
            references[label] = str(uncoded[0])
    terms = [name if name == "Intercept" else term_of_column.get(name, name) for name in names]
    return {"names": names, "terms": terms, "references": references, "factors": factors}


def _formula_label(term_or_factor: object) -> str:
    """The text of a term or factor. patsy gives it by `name()`, and formulaic by `str`."""
    label: str = term_or_factor.name() if hasattr(term_or_factor, "name") else str(term_or_factor)
    return label


class _Response(NamedTuple):
    """A model's outcome on its training rows."""

    name: str | None
    classes: list[Hashable] | None
    values: Array
    """Each row's class number or, with `trials`, its number of events."""
    trials: Array | None = None
    weights: Array | None = None


def _response(model: Any, kinds: set[str]) -> _Response:
    """Recover the outcome that the caller gave from the form in which the model keeps it."""
    endog = np.asarray(model.endog, float)
    original = model.data.orig_endog
    column_names = list(getattr(original, "columns", [getattr(original, "name", None)]))
    # A formula turns a categorical outcome into dummy columns, named as in "y[level]".
    matches = [re.fullmatch(r"(?P<name>.+?)\[(?P<level>.*)\]", str(c)) for c in column_names]
    are_dummies = len(column_names) > 1 and all(matches)
    dummies = [match for match in matches if match] if are_dummies else []
    dummy_levels: list[Hashable] = [dummy["level"] for dummy in dummies]
    name = None
    if dummies:
        name = dummies[0]["name"]
    elif len(column_names) == 1 and isinstance(column_names[0], str):
        name = column_names[0]
    is_one_column = np.ndim(original) == 1 or np.shape(original)[1] == 1

    if "OrderedModel" in kinds:
        return _Response(name, np.asarray(model.labels).tolist(), endog)
    if "MNLogit" in kinds:
        if is_one_column:
            column = original.squeeze() if hasattr(original, "iloc") else np.ravel(original)
            return _Response(name, pd.Categorical(column).categories.tolist(), endog)
        if dummies:
            return _Response(name, dummy_levels, endog)
        return _Response(name, column_names if len(column_names) > 1 else None, endog)

    weights = np.asarray(getattr(model, "freq_weights", 1.0), float) * np.ones(len(endog))
    if "GEE" in kinds and model.weights is not None:
        weights = weights * np.asarray(model.weights, float)
    trials = np.asarray(getattr(model, "n_trials", 1.0) * getattr(model, "var_weights", 1.0), float)
    trials = trials * np.ones(len(endog))
    if np.isin(endog, (0, 1)).all() and (dummies or is_one_column):
        # A two-column outcome made from a factor models its first level.
        classes: list[Hashable] = [dummy_levels[1], dummy_levels[0]] if dummies else [0, 1]
        return _Response(name, classes, endog, weights=_unless_all_one(weights * trials))
    # Grouped rows are kept as the share of their trials that are events.
    events = np.nan_to_num(endog) * trials
    if not np.allclose([events, trials], np.round([events, trials]), rtol=0, atol=1e-6):
        raise fi.InputError(
            "The model's outcome is a proportion that is not whole events out of whole trials. "
            "Give the trials as var_weights."
        )
    return _Response(None, None, events.round(), trials.round(), _unless_all_one(weights))


def _unless_all_one(weights: Array) -> Array | None:
    return None if (weights == 1).all() else weights


def _penalty(result: Any, kinds: set[str]) -> str:
    """Why a result is no plain maximum-likelihood fit. Empty if it is one."""
    # statsmodels returns most results in a wrapper, which keeps the real one in `_results`.
    result_kinds = _class_names(getattr(result, "_results", result))
    if (
        any(name.startswith(("L1", "Regularized")) for name in result_kinds)
        or "PenalizedMixin" in kinds
        or getattr(result, "regularized", False)
    ):
        return "it was fitted with regularisation"
    constrained = hasattr(result, "constraints") or getattr(result.model, "constraint", None)
    return "it was fitted with constraints" if constrained else ""


def _clusters(result: Any, kinds: set[str]) -> Array | None:
    """The groups of a GEE or of a one-way cluster covariance."""
    if "GEE" in kinds:
        return np.asarray(result.model.groups)
    if str(getattr(result, "cov_type", "")).lower() != "cluster":
        return None
    groups = np.squeeze(np.asarray(result.cov_kwds["groups"]))
    return groups if groups.shape == result.model.exog.shape[:1] else None


def _why_no_tests(result: Any) -> str:
    """Why a result gets point estimates only. Empty if it can be tested.

    A robust covariance or a fitted scale says that the model's own variances are not trusted.
    """
    kind = getattr(result, "cov_type", "nonrobust")
    if "GEE" in _class_names(result.model):
        return fi.Note(
            "needs_independence",
            "The model is a GEE whose clusters are not those of the other rows or models here, so "
            "it gets point estimates only.",
            "Name the clusters with cluster=.",
        )
    model_based = kind in ("nonrobust", None)
    if model_based and getattr(result, "scale", 1) == 1:
        return ""
    setting = "a fitted scale" if model_based else f"a covariance of the type {kind!r}"
    return fi.Note(
        "needs_independence",
        f"The model has {setting}, which fitindex's tests would ignore, so it gets point "
        "estimates only.",
    )


def _training_table(
    model: Any, constants: dict[int, float]
) -> tuple[pd.DataFrame | None, list[Hashable] | None]:
    """The training rows that a model keeps, and the names of the columns that it predicts from.

    Either is None if the model does not know it.
    """
    frame = getattr(model.data, "frame", None)
    spec = _formula_spec(model)
    if spec is None:
        exog = pd.DataFrame(model.data.orig_exog)
        if hasattr(model.data.orig_exog, "columns"):
            return exog, list(exog.columns)
        varying = [position for position in range(exog.shape[1]) if position not in constants]
        return exog.iloc[:, varying].set_axis(range(len(varying)), axis=1), None
    if not isinstance(frame, pd.DataFrame):
        return None, None
    factors = [factor for term in spec.term_slices for factor in term.factors]
    right_side = " ".join(
        factor.name() if hasattr(factor, "name") else factor.expr for factor in factors
    )
    # A column is used if its name is a whole word that is not a call, an attribute or a keyword.
    used = [
        column
        for column in frame
        if re.search(rf"(?<![\w.]){re.escape(str(column))}(?![\w(]|=[^=])", right_side)
    ]
    fitted_rows = model.data.row_labels
    if not frame.index.equals(fitted_rows):
        if not frame.index.is_unique:
            return None, used
        frame = frame.reindex(fitted_rows)
    return (frame if frame.columns.is_unique else None), used


def _constants(model: Any) -> dict[int, float]:
    """The position and value of the design's constant column, which other rows need not bring."""
    position = model.data.const_idx
    return {} if position is None else {int(position): float(model.exog[0, position])}


def _predict(
    model: Any,
    linear: Callable[..., fi.Linear],
    constants: dict[int, float],
    has_offset: bool,
    features: Any,
) -> fi.Linear:
    """Build the model's design on other rows. `linear` is `fi.Linear` with all else filled in."""
    if has_offset:
        raise fi.InputError(
            "The model has an offset, which is unknown for other rows. Use fi.Formula."
        )
    spec = _formula_spec(model)
    width = model.exog.shape[1]
    if spec is not None:
        with warnings.catch_warnings():
            # formulaic only warns of a new level.
            warnings.filterwarnings("error", "Data has categories")
            if hasattr(spec, "get_model_matrix"):
                frame = spec.get_model_matrix(features)
            else:
                frame = _patsy_design(spec, features)
        names = list(model.exog_names)[:width]
        # Incomplete rows were dropped, and reindexing brings them back as NaN.
        return linear(design=pd.DataFrame(frame)[names].reindex(features.index))
    design = np.asarray(features, float)
    if design.shape[1] + len(constants) == width:
        for position, value in constants.items():
            design = np.insert(design, position, value, axis=1)
    if design.shape[1] != width:
        raise fi.InputError(
            f"The model was fitted on {width} columns without names, but the data has "
            f"{design.shape[1]}."
        )
    return linear(design=design)


def _patsy_design(spec: object, features: pd.DataFrame) -> Any:
    import patsy

    # patsy refuses a categorical whose levels are not exactly those that it was fitted on.
    plain = features.astype(dict.fromkeys(features.select_dtypes("category"), object))
    return patsy.dmatrix(spec, plain, return_type="dataframe")
