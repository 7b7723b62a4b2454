"""The table `regression`: several models' coefficients side by side, with their fit below.

The column `part` says what each row is. A parameter is a "coefficient", a "constant", a "threshold"
or the "reference" level of a term. An index is of "fit", on "new_data" or after "validation". A
likelihood-ratio test is against the "null" model or the "previous" one, or is of a "curve".
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex_plugins.shared.alignment import keys_of
from fitindex_plugins.shared.chosen import term_names
from fitindex_plugins.shared.inference import Inference, infer
from fitindex_plugins.shared.wording import CONDITIONAL, joined, legend, note_column
from fitindex_plugins.tables.coefficients import NO_FIT, by_parameter
from fitindex_plugins.tables.regression.choice import adjustment_text, choose
from fitindex_plugins.tables.regression.side_by_side import display
from fitindex_plugins.tables.terms import dropping_tests, methods_in

_Row = dict[str, Any]
"""Some of a row's values, by column. `_BLANK` supplies the rest."""

_NUMBERS = [
    *("estimate", "std_error", "estimate_lower", "estimate_upper"),
    *("odds_ratio", "lower", "upper", "df", "p_value"),
]
_BLANK: _Row = {
    **dict.fromkeys(("model", "part", "class", "base", "term", "name", "level", "reference"), ""),
    **dict.fromkeys(_NUMBERS, math.nan),
    **dict.fromkeys(("statistic", "aside", "note", "term_key", "key"), ""),
}
_DEFAULT_INDICES = ("n", "deviance", "cox_snell", "nagelkerke", "aic", "bic")
_STAR_LIMITS = (0.05, 0.01, 0.001)
_IS_SMALLER = fi.Note(
    "legend",
    "The model is smaller than the previous one, so the test is of the terms that it omits.",
)
_ORDINAL = "A positive B favours higher classes, and is subtracted from each threshold."


class _Model(NamedTuple):
    """What the table takes from one model's fit."""

    rows: list[_Row]
    """A row for each parameter, for each reference level, and for the test of each curve."""
    methods: list[str]
    legend: list[str]
    subjects: float
    """The subjects that it was fitted on."""
    n_params: int
    weighted: bool
    censored: bool
    matched_names: set[Hashable]
    """The names in the option `terms` that the model has."""


class _FitResult(NamedTuple):
    """An index or a test that goes below a model's coefficients."""

    model: str
    part: str
    key: str
    """The index's key. It is empty for a likelihood-ratio test of the whole model."""
    result: fi.Result


@fi.report_table(
    label="Regression models",
    order=8,
    multiclass=True,
    joint=True,
    by_group=False,
    of_coefficients=True,
    default=False,
    display=display,
    supports=["design", "censoring", "imputations", "validation"],
)
def regression(
    view: fi.View,
    *,
    stars: bool = False,
    profile: bool = False,
    indices: str | Sequence[str] | None = None,
    terms: object = None,
) -> fi.Table:
    """The models side by side: B, its SE, the odds ratio and its interval, and the fit.

    Below the fit are the likelihood-ratio tests against the null model, against the previous model
    if the two are nested, and of each spline. `stars` prints stars in the place of p-values.
    `indices` names the rows of fit. `profile` is as for `coefficients`. `terms` chooses and
    orders the rows, by terms or by columns, and the legend then names the other terms.
    """
    names = [] if terms is None else term_names(terms)
    models = view.each(lambda bundle: _model(bundle, profile, names))
    if not models:
        raise fi.Undefined(NO_FIT)
    for wanted in names:
        if not any(wanted in model.matched_names for model in models.values()):
            raise fi.InputError(
                f"terms names {wanted!r}, which is no term or predictor of any model."
            )
    if view.method:
        index_part = "validation"
    elif set(models) <= set(view.seen):
        index_part = "fit"
    else:
        index_part = "new_data"

    rows = [row | {"model": name} for name, model in models.items() for row in model.rows]
    weighted = any(model.weighted for model in models.values())
    fit_results = list(_indices(view, _index_keys(view, indices, weighted=weighted), index_part))
    if index_part == "fit":
        fit_results += _model_tests(view, models)
    else:  # The indices are of other rows, so the number of subjects fitted is shown apart.
        rows += [_subjects_row(name, model) for name, model in models.items()]
    for name, part, key, result in fit_results:
        rows.append(_result_row(result) | {"model": name, "part": part, "term": key})
    rows.sort(key=lambda row: view.models.index(row["model"]))

    table = pd.DataFrame([_BLANK | row for row in rows]).astype(dict.fromkeys(_NUMBERS, float))
    table["note"] = note_column(row.get("note", "") for row in rows)
    if stars:
        table["stars"] = [_stars(p_value) for p_value in table["p_value"]]
    methods = [method for model in models.values() for method in model.methods]
    results = [fit_result.result for fit_result in fit_results]
    methods += methods_in([result for result in results if not math.isnan(result.p_value)])
    return fi.Table(table, _legend(view, models, table), methods=methods)


def _stars(p_value: float) -> str:
    n_stars = sum(p_value < limit for limit in _STAR_LIMITS)
    return "*" * n_stars


def _model(bundle: fi.Bundle, profile: bool, names: Sequence[Hashable]) -> _Model:
    fit = bundle.fit
    predictor = fit.predictor
    inference = infer(fit, bundle.level, profile=profile)
    curves = [term for term in dict.fromkeys(predictor.terms) if term in predictor.bases]
    choice = choose(fit, names)
    if names:
        curves = [term for term in curves if term in choice.positions]
    curve_tests = dropping_tests(fit, curves)
    rows = list(_parameter_rows(fit, by_parameter(fit, inference)))
    sentences = _model_legend(fit, inference)
    if names:
        rows = _chosen_rows(fit, rows, choice.positions)
        sentences.append(adjustment_text(fit, choice.positions))
    for term, test in curve_tests.items():
        rows.append(_result_row(test) | {"part": "curve", "term": term})
    keys = keys_of(fit)
    for row in rows:
        row["term_key"] = keys.terms.get(row.get("term", ""), "")
        row["key"] = keys.columns.get(row.get("name", ""), "")
    methods = [inference.method] if inference.method else []
    methods += methods_in(list(curve_tests.values()))
    return _Model(
        rows=rows,
        methods=methods,
        legend=sentences,
        subjects=float(fit.subjects.sum()),
        n_params=fit.n_params,
        weighted=bundle.sampling_weighted,
        censored=bundle.follow_up is not None,
        matched_names=choice.matched_names,
    )


def _chosen_rows(fit: fi.Regression, rows: list[_Row], positions: Mapping[str, int]) -> list[_Row]:
    """Return the rows of the terms that have `positions`, in that order within each class."""
    chosen = []
    for row in rows:
        term = fit.predictor.intercept if row["part"] == "threshold" else row["term"]
        if term is not None and term in positions:
            chosen.append(row | {"position": positions[term]})
    classes = [str(label) for label in fit.classes]

    def place(row: _Row) -> tuple[int, int]:
        return classes.index(row["class"]) if "base" in row else 0, row["position"]

    return sorted(chosen, key=place)


def _model_legend(fit: fi.Regression, inference: Inference) -> list[str]:
    """Return the sentences that a reader needs about one model's coefficients."""
    sentences = []
    if fit.link.name != "logit":
        sentences.append(f"B is on the {fit.link.name} scale, and has no odds ratio.")
    if fit.family == "ordinal":
        sentences.append(_ORDINAL)
    if fit.penalty == "firth":
        sentences.append("Estimates are by Firth's method.")
    if fit.design_based and not fit.no_tests:
        sentences.append("Standard errors allow for the sampling design.")
    if fit.pooled:
        sentences.append("Coefficients and indices are pooled over the imputations.")
    if inference.remark:
        sentences.append(inference.remark)
    if fit.no_tests:
        sentences.append(fi.Note.of(fit.no_tests))
    return sentences


def _parameter_rows(fit: fi.Regression, coefficients: pd.DataFrame) -> Iterator[_Row]:
    """Yield a row for each parameter, and one for the reference before a categorical term's rows.

    `coefficients` has a row for each parameter, in the fit's order.
    """
    predictor = fit.predictor
    n_columns = len(predictor.names)
    # An ordinal model's later thresholds have no design column, and get -1.
    columns = fit.by_parameter(np.arange(n_columns), -1).astype(int)
    class_names = [str(label) for label in fit.classes]
    classes_below_thresholds = iter(class_names)
    previous_term = None
    records = coefficients.to_dict("records")
    for parameter, (column, record) in enumerate(zip(columns, records, strict=True)):
        row = {name: record[name] for name in _NUMBERS}
        # A reason that holds for every coefficient is in the legend.
        row["note"] = "" if record["note"] == fit.no_tests else record["note"]
        term = predictor.terms[column] if column >= 0 else predictor.intercept
        is_intercept = term == predictor.intercept
        if fit.family == "ordinal" and is_intercept:
            highest_class = next(classes_below_thresholds)
            yield row | {"part": "threshold", "name": record["term"], "class": highest_class}
            continue

        assert term is not None
        of_term: _Row = {"term": term, "reference": predictor.references.get(term, "")}
        if fit.family == "multinomial":  # Each class but the first has a run of parameters.
            of_term["class"] = class_names[1 + parameter // n_columns]
            of_term["base"] = class_names[0]
        if term in predictor.references and predictor.levels:
            if term != previous_term:
                yield of_term | {
                    "part": "reference",
                    "level": predictor.references[term],
                    "estimate": 0.0,
                    "odds_ratio": 1.0 if fit.link.name == "logit" else math.nan,
                }
            row["level"] = predictor.levels[column][0] or ""
        if not is_intercept and predictor.interactions_of(term):
            row["note"] = fi.Note.of(row["note"], CONDITIONAL)
        row["part"] = "constant" if is_intercept else "coefficient"
        row["name"] = predictor.names[column]
        yield of_term | row
        is_last_of_class = (parameter + 1) % n_columns == 0
        previous_term = None if is_last_of_class else term


def _index_keys(
    view: fi.View, requested: str | Sequence[str] | None, *, weighted: bool
) -> list[str]:
    """Return the keys of the indices that the option `indices` names, or else the defaults."""
    if requested is None:
        keys = [key for key in _DEFAULT_INDICES if view.has(key)]
        # With sampling weights the deviance depends on how those are scaled.
        return [key for key in keys if not (weighted and key == "deviance")]
    names = [requested] if isinstance(requested, str) else requested
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise fi.InputError(f'indices must be a list such as ["n", "aic"], not {requested!r}.')
    return list(dict.fromkeys(view.info(name).key for name in names))


def _indices(view: fi.View, keys: Sequence[str], part: str) -> Iterator[_FitResult]:
    """Yield each index for each model. Only a test keeps its df, its p-value and its note."""
    for key in keys:
        is_test = view.info(key).kind == "test"
        for model, result in view.results(key, uncertainty=is_test or bool(view.method)).items():
            shown = result if is_test else fi.Result(result.value, aside=result.aside)
            yield _FitResult(model, part, key, shown)


def _model_tests(view: fi.View, models: Mapping[str, _Model]) -> Iterator[_FitResult]:
    """Yield the likelihood-ratio tests against the null model, and against each previous model."""
    if view.has("lr"):
        for name, test in view.results("lr").items():
            yield _FitResult(name, "null", "", test)
    if not view.has("lr", "pairwise"):
        return
    for previous, name in pairwise(view.models):
        test_against_previous = view.tests("lr", previous).get(name)
        if test_against_previous is None:
            continue
        both_are_fits = name in models and previous in models
        is_smaller = both_are_fits and models[name].n_params < models[previous].n_params
        note = fi.Note.of(_IS_SMALLER if is_smaller else "", test_against_previous.note)
        yield _FitResult(name, "previous", "", replace(test_against_previous, note=note))


def _subjects_row(name: str, model: _Model) -> _Row:
    return {
        "model": name,
        "part": "fit",
        "term": "n",
        "estimate": model.subjects,
        "aside": "(excluding censored)" if model.censored else "",
    }


def _result_row(result: fi.Result) -> _Row:
    return {
        "estimate": result.value,
        "df": result.df,
        "p_value": result.p_value,
        "statistic": result.statistic,
        "aside": result.aside,
        "note": result.note,
    }


def _legend(view: fi.View, models: Mapping[str, _Model], table: pd.DataFrame) -> str:
    """Return the words under the table. A sentence that holds for only some models names them."""
    sentences = ["B is the coefficient, and SE its standard error."]
    if table["odds_ratio"].notna().any():
        sentences.append("OR is the odds ratio.")

    models_by_sentence: dict[str, list[str]] = {}
    for name in view.models:
        model_legend = models[name].legend if name in models else ["No coefficients are known."]
        for sentence in model_legend:
            models_by_sentence.setdefault(sentence, []).append(name)
    for sentence, names in models_by_sentence.items():
        quoted = joined([f'"{name}"' for name in names])
        prefix = f"For {quoted}:" if len(names) < len(view.models) else ""
        sentences.append(fi.Note.of(prefix, sentence))

    if 0 < (table["part"] == "previous").sum() < len(view.models) - 1:
        sentences.append("A model is tested against the previous one only if they are nested fits.")
    if "stars" in table:
        meanings = []
        for n_stars, limit in enumerate(_STAR_LIMITS, 1):
            meanings.append(f"{'*' * n_stars} p<{str(limit).removeprefix('0')}")
        sentences.append(f"{', '.join(meanings)}.")
    return legend(*sentences)
