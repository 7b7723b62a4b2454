"""The sample and the models, in the words of a Methods section."""

from collections.abc import Mapping, Sequence

from fitindex.bundle.fit import RegressionFit
from fitindex.data.outcome import Outcome
from fitindex.data.sample import Sample, missing_column, only_missing_column
from fitindex.errors import counted
from fitindex.methods import Method, references_of
from fitindex.models.censoring_text import describe_censoring
from fitindex.models.regression_text import describe_regressions
from fitindex.models.request import Request
from fitindex.models.scored import Scored
from fitindex.models.study import Study
from fitindex.models.wrapped import WrappedFit
from fitindex.notes import Note
from fitindex.phrases import labelled, models_named, phrase, sentence_case, spelt_out

_PRIOR_CORRECTION = Method(
    "Logistic regressions were fitted and tested without those weights, and the intercept was "
    "adjusted by prior correction",
    "King and Zeng (2001)",
)
_KNOWN_WEIGHTS = "Tests of coefficients treated the censoring weights as known sampling weights"


def describe_methods(study: Study, request: Request, learnt: Sequence[str] = ()) -> list[str]:
    """Write the Methods sentences on the outcome, the data, the models and the design.

    The sentences have no full stops, since citations may yet be added. `learnt` holds those from
    `describe_learnt`.
    """
    in_sample = [name for name, scored in study.scored.items() if scored.provenance.in_sample]
    sentences = [describe_outcome(study.outcome)]
    if isinstance(request.where, str):
        sentences.append(f"The analysis was restricted to the rows where {request.where}")
    models = [*_describe_models(study, request), *learnt]
    assessed = {name: scored.sample for name, scored in study.scored.items()}
    if study.training:
        shows_training = study.by is not None and study.by.training
        test_data = "The training and test data together" if shows_training else "The test data"
        sentences += _describe_data("The training data", study.training)
        sentences += [*models, *_describe_data(test_data, assessed)]
    else:
        data = "The data" if in_sample or request.refitting else "The test data"
        sentences += [*_describe_data(data, assessed), *models]
    if in_sample and not request.refitting:
        whose = "" if len(in_sample) == len(study.scored) else f" of {models_named(in_sample)}"
        sentences.append(
            f"We report the apparent performance{whose} in the training data, which is optimistic"
        )
    return sentences + _describe_design(study)


def models_by_sample(samples: Mapping[str, Sample]) -> dict[Sample, list[str]]:
    """Group the models' names by the sample that they share."""
    names: dict[Sample, list[str]] = {}
    for name, sample in samples.items():
        names.setdefault(sample, []).append(name)
    return names


def _describe_data(data: str, samples: Mapping[str, Sample]) -> list[str]:
    """Give the size and the exclusions of each distinct sample, which is called `data`."""
    names_by_sample = models_by_sample(samples)
    sentences: list[str] = []
    for sample, names in names_by_sample.items():
        whose = f" for {models_named(names)}" if len(names_by_sample) > 1 else ""
        size = counted(sample.n_subjects, "subject")
        if len(sample.outcome.classes) == 2:
            size += f" with {counted(sample.class_subjects[1], 'event')}"
        exclusions = describe_exclusions(sample.n_dropped, sample.dropped)
        sentences.append(phrase("{} comprised {}, {}", data + whose, size, exclusions))
    return sentences


def describe_exclusions(n_dropped: int, causes: Mapping[str, int]) -> str:
    """Write the end of a sentence on a sample's size: the rows that were excluded, and why."""
    if not n_dropped:
        return "and none was excluded for missing data"
    start = f"after we excluded {counted(n_dropped, 'row')}"
    if column := only_missing_column(causes):
        return phrase("{} with missing {}", start, column)
    counts = []
    for cause, count in causes.items():
        column = missing_column(cause)
        reason = phrase("missing {}", column) if column else cause
        counts.append(phrase("{}: {}", reason, f"{count:,}"))
    return phrase("{} ({})", start, Note.of(*counts, between="; "))


def describe_sampling(sample: Sample) -> str:
    """Write the Methods sentence on clusters, strata and sampling weights."""
    design = sample.design
    features = []
    if design.clusters is not None or design.strata is not None:
        features.append(f"the sampling design ({design.describe()})")
    if design.weights is not None:
        features.append("the sampling weights")
    return Note("design", f"The analysis accounted for {' and '.join(features)}")


def _describe_design(study: Study) -> list[str]:
    """Describe the sampling design, any censoring, and any subgroups."""
    sample = study.samples[0]
    sentences = [describe_sampling(sample.as_drawn)] if sample.as_drawn.design.complex else []
    if sample.prevalence is not None:
        sentences += _describe_case_control(study, sample.prevalence)
    censoring = describe_censoring(study)
    has_weighted_fit = any(
        scored.base_provenance.fit and study.training.get(name, scored.sample).design.censored
        for name, scored in study.scored.items()
    )
    if has_weighted_fit:
        censoring.append(_KNOWN_WEIGHTS)
    sentences += [phrase("{}", sentence, code="censoring") for sentence in censoring]
    if study.by is not None:
        sentences.append(phrase("Results are reported by {}", labelled(study.by.name)))
    return sentences


def percent(proportion: float) -> str:
    """Write a proportion that the caller gave as a percentage, with all its digits."""
    return f"{100 * proportion:.10g}%"


def _describe_case_control(study: Study, prevalence: float) -> list[str]:
    sentences: list[str] = [
        f"Cases and controls were weighted to a prevalence of {percent(prevalence)} for measures "
        "that depend on it, with the outcome as strata"
    ]
    fits_as_drawn = [scored.base_provenance.as_drawn for scored in study.scored.values()]
    if any(fit and fit.offset for fit in fits_as_drawn):
        sentences.append(_PRIOR_CORRECTION)
    return sentences


def _describe_models(study: Study, request: Request) -> list[str]:
    """Give a sentence to each kind of model, and list the predictors of the regressions."""
    fits_by_estimation: dict[str, dict[str, RegressionFit]] = {}
    equations = []
    scorecards = []
    classifiers = []
    others = []
    for name, scored in study.scored.items():
        fit = scored.base_provenance.fit
        if fit is not None and fit.n_params:
            estimation = _estimation(fit, scored, study.training.get(name, scored.sample))
            fits_by_estimation.setdefault(estimation, {})[name] = fit
        elif scored.model.text:
            ending = "" if scored.model.text == name else f": {scored.model.text}"
            equations.append(f'Model "{name}" was an equation with given coefficients{ending}')
        elif scored.scores.link.labels:
            classifiers.append(name)
        elif _gives_points(scored):
            scorecards.append(name)
        else:
            others.append(name)
    sentences = describe_regressions(fits_by_estimation, pooled=request.imputation is not None)
    sentences += equations
    if scorecards:
        kind = "was a points score" if len(scorecards) == 1 else "were points scores"
        sentences.append(f"{sentence_case(models_named(scorecards))} {kind}")
    if classifiers:
        sentences.append(f"We evaluated the classes predicted by {models_named(classifiers)}")
    if others:
        sentences.append(f"We evaluated the predictions of {models_named(others)}")
    return sentences


def _estimation(fit: RegressionFit, scored: Scored, training: Sample) -> str:
    """Name the way in which a regression was fitted, to follow "by"."""
    if fit.penalty:
        return Method("Firth's penalised likelihood", "Firth (1993)")
    is_weighted = training.as_drawn.uncensored.sampling is not None
    estimation = "weighted maximum likelihood" if is_weighted else "maximum likelihood"
    if scored.fitted.candidates:
        estimation += ", after stepwise selection by likelihood-ratio tests"
    return estimation


def describe_learnt(study: Study, relearnt_in: str) -> list[str]:
    """Describe each model's shrinkage, filled predictors, recalibration and learnt cutoff.

    `relearnt_in` is "resample" or "imputation" if these are learnt afresh in each of those, so that
    no one value holds. Otherwise it is empty.
    """
    sentences: list[str] = []
    for name, scored in study.scored.items():
        fit = scored.base_provenance.fit
        if fit is not None and fit.shrinkage is not None:
            design = study.training.get(name, scored.sample).as_drawn.uncensored.design
            design_based = fit.design_based and not design.why_no_inference
            sentences.append(_describe_shrinkage(name, fit, relearnt_in, design_based))
        if filling := scored.fitted.imputed(scored.sample):
            text = f'Missing predictors of model "{name}" were imputed from the training data'
            text += f", by {filling}"
            if relearnt_in:
                text += f". The imputation was repeated in each {relearnt_in}"
            sentences.append(text)
        if isinstance(scored.fitted, WrappedFit):
            sentences += _describe_steps(name, scored.fitted, name in study.training, relearnt_in)
    return sentences


def _describe_steps(
    name: str, fitted: WrappedFit, has_training_set: bool, relearnt_in: str
) -> list[str]:
    """Give a sentence to a model's recalibration, and one to its learnt cutoff."""
    data = "the training data" if has_training_set else "the data used to assess it"
    sentences: list[str] = []
    for step in fitted.fitted_steps:
        if relearnt_in == "resample":
            ending = "separately in each resample"
        elif relearnt_in:
            ending = f"on {data}, separately in each {relearnt_in}"
        else:
            subjects = counted(fitted.sample.n_subjects, "subject")
            ending = f"on {data} ({subjects}), which gave {step.estimate}"
        text = f'Model "{name}" {step.method}, {ending}'
        sentences.append(Method(text, *references_of(step.method)))
    return sentences


def _describe_shrinkage(name: str, fit: RegressionFit, relearnt_in: str, design_based: bool) -> str:
    """Describe the heuristic shrinkage factor of a regression's slopes."""
    factor = "a shrinkage factor"
    if relearnt_in != "imputation":
        factor += f" of {fit.shrinkage:.3f}"
    statistic = "likelihood-ratio statistic"
    if design_based:
        statistic = f"design-based (Rao-Scott) {statistic}"
    repeated = f". The factor was re-estimated in each {relearnt_in}" if relearnt_in else ""
    return Method(
        f'The coefficients of model "{name}" were multiplied by {factor}, which is (G - df) / G '
        f"for its {statistic} G, and its intercept was re-estimated{repeated}",
        "van Houwelingen and le Cessie (1990)",
    )


def _gives_points(scored: Scored) -> bool:
    """Whether the model's scores were points before any recalibration."""
    link = scored.fitted.base_link if isinstance(scored.fitted, WrappedFit) else scored.scores.link
    return link.points


def describe_outcome(outcome: Outcome) -> str:
    """Write the Methods sentence on the outcome and its event."""
    if outcome.grouped:
        return phrase("The outcome was the number of events ({})", outcome.in_words())
    if len(outcome.classes) == 2:
        return phrase("We modelled the probability that {}", outcome.in_words())
    classes = f"{spelt_out(len(outcome.classes))} {'ordered ' if outcome.ordered else ''}classes"
    return phrase("The outcome had {} ({})", classes, outcome.in_words())
