"""`fi.compare`: from models and data to bundles, through the evaluator, to a Comparison."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from fitindex.analysis.analysis import Analysis
from fitindex.analysis.choose import analyse
from fitindex.analysis.live import LiveResults
from fitindex.analysis.plan import make_plan
from fitindex.analysis.pooled import pooled
from fitindex.analysis.validation import on_given_folds
from fitindex.api.comparison import Comparison
from fitindex.api.files import tables_of
from fitindex.api.hints import check_order, with_keyword_hints
from fitindex.api.logs import widened
from fitindex.api.naming import name_models, studies_of, study_of
from fitindex.api.pairs import joined
from fitindex.bundle.bundle import Bundle
from fitindex.data.imputations import imputed_tables
from fitindex.engine.registry import Names, Registry
from fitindex.engine.runner import OnError, Options
from fitindex.errors import InputError
from fitindex.models.calibrated import Calibrated
from fitindex.models.cutoffs import Cutoffs, rules_of
from fitindex.models.overview import describe_study
from fitindex.models.request import Adapters, Request, RowsKept, Variance
from fitindex.models.study import Backend
from fitindex.results.labels import checked_labels
from fitindex.results.parts import Overview


@with_keyword_hints
def compare(
    models: object,
    data: object = None,
    y: object = None,
    *,
    event: Hashable | None = None,
    trials: object = None,
    weights: object = None,
    sampling_weights: object = None,
    prevalence: float | None = None,
    time: object = None,
    horizon: float | None = None,
    censored: Hashable | None = None,
    censoring: Sequence[str] | str | None = None,
    where: object = None,
    id: str | None = None,
    model_column: str | None = None,
    cluster: object = None,
    strata: object = None,
    variance: Variance = "auto",
    imputation: str | None = None,
    columns: Mapping[str, object] | None = None,
    test: object = None,
    rows: RowsKept = "common",
    indices: Names = None,
    exclude: Names = None,
    tests: Names = None,
    best_by: str | None = None,
    options: Options | None = None,
    plugins: Iterable[object] | Registry = (),
    cutoff: Cutoffs = None,
    level: float = 0.95,
    by: object = None,
    fold: object = None,
    reference: str | None = None,
    labels: Mapping[Any, str] | None = None,
    on_error: OnError = "record",
) -> Comparison:
    """Compute every enabled index for every model, on the same rows.

    Args:
        models: A mapping of names to models, a list of models, or one model. A model is a formula,
            a column or array of probabilities, a `Formula`, an `Equation`, a `Predictions` or a
            fitted model. `Calibrated` recalibrates any of them on `data`.
        data: A pandas, Polars, Arrow or Dask table, a mapping of columns, or a file's name. For
            estimators it may be a matrix of features.
        y: The outcome, as a column name or an array. A formula or a fitted model may supply it.
        event: The outcome value that counts as the event. Inferred for 0/1, yes/no and true/false.
        trials: For grouped data, the totals that the outcome counts events out of.
        weights: Frequency weights: how many subjects each row stands for.
        sampling_weights: Survey weights: the inverse of each row's chance of being sampled.
        prevalence: For a case-control sample, the event rate in its population. Predictive values,
            calibration and net benefit are then the population's. A formula keeps its odds ratios,
            and its intercept is corrected. Other models are taken as they are.
        time: Each subject's time to the event or to the end of follow-up. `y` is then a status,
            and the outcome is the event by `horizon`. Any other status is a competing event,
            unless it is the `censored` one.
        horizon: The time by which the models predict the event.
        censored: The status of those whose follow-up ended with no event, if it is not 0.
        censoring: The columns of a Cox model of censoring, or [] for the Kaplan-Meier estimate. By
            default a Cox model is used if censoring depends on the predictors or the predictions.
        where: The rows to analyse, as text such as "age >= 50 and sex == 'f'", or as booleans. A
            survey keeps its whole design.
        id: A column that names the rows, in warnings, diagnostics and predictions.
        model_column: In a log with a row for each `id` and model, the column that names the
            model. `models` is then the column of predictions, and each value becomes a model.
        cluster: A column whose values mark rows that are not independent, such as one patient's.
        strata: A column of the strata within which clusters or subjects were sampled.
        variance: With clusters alone, "auto" applies Mancl and DeRouen's correction to the
            variance of coefficients. "sandwich" gives the plain sandwich estimator of Stata and of
            R's survey package, which surveys always get.
        imputation: In a stack of imputed tables, the column that numbers them. Results are pooled.
        columns: For a column that a plugin reads, the table's name for it: {"exposure": "ead"}.
        test: A table, a file or a pair (X_test, y_test) to score every model on. Formulas are
            still fitted on `data`. A mapping of names to these gives a subgroup for each, and
            `data` may be one of them.
        rows: "common" drops a row for all models if any model cannot score it. "each" scores each
            model on all the rows that it can.
        indices: Keys or groups to compute, with "default" and "all" for those sets.
        exclude: Keys or groups to leave out, of indices or of any other plugin.
        tests: The pairwise tests to run, in place of the default ones.
        best_by: The index by which the verdict selects the best model. On training rows it must be
            an information criterion, such as "bic".
        options: Options by index or test, such as {"hosmer_lemeshow": {"groups": 8}}.
        plugins: Extra plugins for this call, or a `Registry` to use instead of the default one.
        cutoff: An event is predicted where its probability is at least this. By default it is
            0.5, but a classifier follows its own `predict`. A mapping gives one for each model by
            name, in points for a points score. A `Cutoff` is learnt on `data`.
        level: The level of every interval.
        by: A column of subgroups, or a list of columns. Each subgroup gets its own matrix.
        fold: For out-of-fold predictions made elsewhere, the column of each row's fold. They get
            the intervals and verdict of cross-validation. Formulas are refitted in those folds.
        reference: The model that the others are tested against. By default, all pairs are
            tested.
        labels: Readable names for columns, in printed tables and plots: {"bili": "Bilirubin"}.
        on_error: "record" puts a plugin's failure in its cell. "raise" raises it.
    """
    check_order(models, data, y, test)
    plan = make_plan(plugins, indices, exclude, options, on_error, tests, best_by)
    identifiers = {"id": id, "cluster": cluster, "strata": strata, "by": by, "fold": fold}
    data, test = tables_of(plan.registry, data, test, model_column=model_column, **identifiers)
    data, y, test = joined(models, data, y, test, needs_column=model_column is not None)
    request = Request(
        y=y,
        event=event,
        trials=trials,
        weights=weights,
        sampling_weights=sampling_weights,
        prevalence=prevalence,
        time=time,
        horizon=horizon,
        censored=censored,
        censoring=censoring,
        where=where,
        id=id,
        cluster=cluster,
        strata=strata,
        variance=variance,
        imputation=imputation,
        columns=columns,
        test=test,
        rows=rows,
        by=by,
        fold=fold,
        refitting=fold is not None,
        cutoff=cutoff,
        level=level,
    )
    if fold is not None and tests is not None:
        raise InputError(
            "fold= cannot be combined with tests=. With folds, the difference in each index is "
            "tested."
        )
    if model_column is not None:
        models, data, request = widened(models, data, request, model_column, plan)
        test = request.test

    def analyse_backend(backend: Backend, overview: Overview) -> Analysis:
        overview = replace(overview, labels={**overview.labels, **checked_labels(labels)})
        if fold is not None:
            return on_given_folds(backend.whole(""), overview, plan, fold, reference)
        return analyse(backend, overview, plan, reference)

    if type(data).__module__.startswith("dask"):
        return Comparison(LiveResults(_on_dask(models, data, request, analyse_backend)))
    tables = [(data, test)] if imputation is None else imputed_tables(data, test, imputation)
    calls = [(table, replace(request, test=test_table)) for table, test_table in tables]
    analyses = [
        analyse_backend(study, describe_study(study, request))
        for study in studies_of(models, calls, plan.registry)
    ]
    analysis = analyses[0] if imputation is None else pooled(analyses)
    return Comparison(LiveResults(analysis))


def _on_dask(
    models: object,
    data: object,
    request: Request,
    analyse_backend: Callable[[Backend, Overview], Analysis],
) -> Analysis:
    """Analyse a Dask table, whose rows stay in their partitions."""
    from fitindex.partitioned.backend import open_partitioned, with_outcome_line

    named = name_models(models, Adapters(None))
    recalibrates = any(isinstance(model, Calibrated) for model in named.values())
    if recalibrates or rules_of(request.cutoff, named):
        raise InputError(
            "fi.Cutoff and fi.Calibrated are not available on Dask. Call .compute() on the data, "
            "or on a sample of it."
        )
    study, overview = open_partitioned(named, data, request)
    analysis = analyse_backend(study, overview)
    return replace(analysis, overview=with_outcome_line(study, analysis.overview))


def bundles(models: object, data: object = None, **arguments: Any) -> dict[str, Bundle]:
    """Return each model's [`Bundle`][fitindex.Bundle] by name, to pass to an `Evaluator`.

    This suits a loop, since a formula is parsed only the first time that it is used.

    Args:
        models: As in [`compare`][fitindex.compare].
        data: The table, as in `compare`.
        **arguments: Those of `compare` from `y` to `rows`, except `imputation` and
            `model_column`. Also `cutoff`, `level` and `plugins`.
    """
    for name in arguments.keys() & {"by", "imputation", "fold", "model_column"}:
        raise InputError(f"fi.bundles() takes no {name}=. Split the data, or use fi.compare().")
    plugins = arguments.pop("plugins", ())
    for name in arguments.keys() - {field.name for field in fields(Request)}:
        raise InputError(
            f"fi.bundles() takes no {name}=. Give that to an Evaluator, or use fi.compare()."
        )
    registry = None  # The default registry is built only if a file or a model needs it.
    if isinstance(plugins, Registry):
        registry = plugins
    elif plugins:
        registry = Registry(plugins)
    data, test = tables_of(registry or (), data, **arguments)
    data, arguments["y"], arguments["test"] = joined(models, data, arguments.get("y"), test)
    study = study_of(models, data, Request(**arguments), registry)
    return {name: study.bundle(None, name) for name in study.scored}
