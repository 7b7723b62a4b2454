"""`fi.validate`: what each index would be on new subjects."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, get_args

from fitindex.analysis.live import LiveResults
from fitindex.analysis.plan import make_plan
from fitindex.analysis.validation import validated
from fitindex.api.comparison import Validation
from fitindex.api.files import tables_of
from fitindex.api.hints import check_order, with_keyword_hints
from fitindex.api.naming import study_of
from fitindex.api.pairs import joined
from fitindex.bundle.checks import check_whole
from fitindex.data.imputations import NOT_VALIDATED
from fitindex.data.sample import Sample
from fitindex.engine.registry import Names, Registry
from fitindex.engine.runner import OnError, Options
from fitindex.errors import InputError, check_choice
from fitindex.methods import Method
from fitindex.models.cutoffs import Cutoffs
from fitindex.models.overview import describe_study
from fitindex.models.request import Request, Variance
from fitindex.resampling.cross_validation import CrossValidation
from fitindex.resampling.folds import EachLabel, Folds, GivenFolds, RandomFolds
from fitindex.resampling.optimism import Optimism
from fitindex.resampling.scheme import Scheme, check_count, choose_seed
from fitindex.resampling.workers import Progress
from fitindex.seeding import seeded

Correction = Literal["cv", "optimism"]
FOLDS = 10
REPEATS = 5
REPLICATES = 200


@with_keyword_hints
def validate(
    models: object,
    data: object,
    y: object = None,
    *,
    method: Correction = "cv",
    folds: int | None = None,
    repeats: int | None = None,
    cv: object = None,
    replicates: int | None = None,
    seed: int | None = None,
    cluster: object = None,
    strata: object = None,
    variance: Variance = "auto",
    imputation: str | None = None,
    columns: Mapping[str, object] | None = None,
    workers: int | None = None,
    progress: Progress = None,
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
    indices: Names = None,
    exclude: Names = None,
    options: Options | None = None,
    plugins: Iterable[object] | Registry = (),
    cutoff: Cutoffs = None,
    level: float = 0.95,
    by: object = None,
    best_by: str | None = None,
    on_error: OnError = "record",
) -> Validation:
    """Estimate each index for new subjects, by refitting formulas and estimators on resamples.

    The arguments that are not listed here are those of [`compare`][fitindex.compare].

    Args:
        models: As in `compare`. Estimators are cloned, and need not be fitted.
        method: "cv" is cross-validation, which scores held-out subjects. "optimism" is Harrell's
            bootstrap correction for optimism.
        folds: The number of stratified folds, by default 10.
        repeats: How many times the folds are drawn, by default 5.
        cv: A scikit-learn splitter, whose splits take the place of those folds. A whole number is
            taken for `folds`.
        replicates: The number of bootstrap resamples for "optimism", by default 200.
        seed: Fixes the folds or resamples. Without it, one is drawn and reported.
        cluster: A column of clusters, whose rows stay together. If there are no more clusters than
            folds, each cluster is held out in turn.
        imputation: Refused. Validate on the original data, with `Formula(impute=...)`.
        workers: The number of processes, which changes no result. By default a long run uses every
            core.
        progress: Whether to show a progress bar. By default it shows on a terminal or in a
            notebook. A function is called instead, with the pieces done and their total.
    """
    check_order(models, data, y)
    check_choice("method", method, get_args(Correction))
    if imputation is not None:
        raise InputError(f"The rows are imputations. {NOT_VALIDATED}")
    if method == "optimism":
        _refuse_beside('method="optimism"', cv=cv, folds=folds, repeats=repeats)
    else:
        _refuse_beside('method="cv"', replicates=replicates)
    if isinstance(cv, int):
        _refuse_beside("a number as cv", folds=folds)
        folds = cv
        cv = None
    elif cv is not None:
        _refuse_beside("a splitter as cv, which makes the folds", folds=folds, repeats=repeats)
    folds = FOLDS if folds is None else folds
    repeats = REPEATS if repeats is None else repeats
    replicates = REPLICATES if replicates is None else replicates
    check_whole("folds", folds, 2)
    check_whole("repeats", repeats, 1)
    check_whole("replicates", replicates, 2)
    seed = choose_seed(seed)
    plan = make_plan(plugins, indices, exclude, options, on_error, best_by=best_by)
    data, _ = tables_of(plan.registry, data, id=id, cluster=cluster, strata=strata, by=by)
    data, y, _ = joined(models, data, y)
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
        columns=columns,
        cutoff=cutoff,
        level=level,
        by=by,
        refitting=True,
        most_centres=folds if method == "cv" and cv is None else 0,
    )
    if method == "cv" and cv is None:
        check_count(folds * repeats)
    study = study_of(models, data, request, plan.registry)
    scheme: Scheme
    if method == "optimism":
        scheme = Optimism(replicates, seed, workers, progress)
        how = f"{replicates:,} bootstrap resamples (seed {seed})"
        line = f"Values are corrected for optimism, with {how}."
        methods_sentence = Method(
            f"We corrected performance for optimism with {how}", "Harrell, Lee and Mark (1996)"
        )
    else:
        splits = _choose_folds(study.samples[0], cv, folds, repeats, seed)
        scheme = CrossValidation(splits, workers, progress, study.by)
        line = splits.heading
        methods_sentence = Method(f"We estimated performance by {splits.description}")
    check_count(scheme.count)
    overview = describe_study(study, request)
    overview = replace(
        overview,
        lines=[*overview.lines, line],
        methods=[*overview.methods, methods_sentence],
        settings={**overview.settings, "method": method, "seed": seed},
    )
    return Validation(LiveResults(validated(study, overview, plan, scheme)))


def _choose_folds(sample: Sample, splitter: object, folds: int, repeats: int, seed: int) -> Folds:
    """Use the caller's splitter, or hold out each of a few clusters, or else draw random folds."""
    if splitter is not None:
        if getattr(splitter, "random_state", 0) is None:
            splitter = seeded(splitter, seed % 2**32)  # scikit-learn takes seeds of 32 bits.
        return GivenFolds(sample, splitter)
    if sample.design.clusters is not None and sample.design.n_units <= folds:
        return EachLabel.of_clusters(sample)
    return RandomFolds(sample, folds, repeats, seed)


def _refuse_beside(choice: str, **options: object) -> None:
    """Refuse any of the `options` that was given, since it does not go with `choice`."""
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{name}= does not go with {choice}.")
