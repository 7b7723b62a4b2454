"""Follow-up and censoring weights in words, for the head of a report and its Methods paragraph."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fitindex.data.sample import Sample
from fitindex.errors import counted
from fitindex.methods import Method
from fitindex.models.study import Study
from fitindex.notes import Note
from fitindex.phrases import labelled, phrase, series
from fitindex.results.numbers import probability

_MOST_NAMED = 6
_GROUPINGS_OF_DESIGN = ("sample", "stratum", "cluster")
"""The groupings that may stratify the weights, and are not columns."""
_WEIGHTING = Method(
    "We used inverse probability of censoring weights from {}, assuming non-informative "
    "censoring{}",
    "Gerds and Schumacher (2006)",
    "Blanche, Dartigues and Jacqmin-Gadda (2013)",
)
_COX_MODEL = Method(
    "The Cox model was fitted to all follow-up, with Breslow's method for ties and a "
    "product-limit baseline",
    "Cox (1972)",
    "Kalbfleisch and Prentice (2002)",
)
_COMPETING = (
    "Subjects with a competing event ({}) were counted as non-events, so risks are cumulative "
    "incidences"
)


class _EndpointCounts(NamedTuple):
    """The subjects by how their follow-up ended, in the order of the endpoints' codes."""

    events: float
    competing: float
    censored: float
    followed: float


def describe_follow_up(study: Study) -> str:
    """Write a line on censoring and competing events, or nothing if the outcome has no time."""
    sample = study.samples[0]
    if sample.source.times is None:
        return ""
    endpoints = _count_endpoints(sample)
    sentences: list[str] = ["No subject was censored before the horizon."]
    if endpoints.censored:
        sentences = [f"Censored before the horizon: {_censored_share(sample)}."]
    if endpoints.competing:
        sentences.append(f"Competing events: {endpoints.competing:,.0f}.")
    if _censored_samples(study):
        sentences.append(phrase("Censoring weights: {}.", _sources_of_weights(study)))
    return phrase("{}", Note.of(*sentences), code="censoring")


def describe_censoring(study: Study) -> list[str]:
    """Write the Methods sentences on censoring, its weights and competing events."""
    sentences: list[str] = []
    if censored := _censored_samples(study):
        counts = {data: _censored_share(sample) for data, sample in censored.items()}
        sentences.append(phrase("Follow-up was censored before the horizon for {}", _each(counts)))
        is_conditional = any(map(_has_conditional_weights, censored.values()))
        condition = " given those variables" if is_conditional else ""
        sentences.append(phrase(_WEIGHTING, _sources_of_weights(study), condition))
    for data, sample in censored.items():
        if (p_value := sample.source.censoring_model.p_value) is not None:
            sentences.append(_describe_test(sample, p_value, data))
    if any(sample.source.censoring_model.covariates is not None for sample in censored.values()):
        sentences.append(_COX_MODEL)
    if n_competing := _count_endpoints(study.samples[0]).competing:
        sentences.append(_COMPETING.format(f"n = {n_competing:,.0f}"))
    return sentences


def _censored_samples(study: Study) -> dict[str, Sample]:
    """Return the samples with censoring, by name. Without training data, the one name is empty."""
    samples = {"": study.samples[0]}
    if study.training:
        training = next(iter(study.training.values()))
        samples = {"training data": training, "test data": study.samples[0]}
    return {data: sample for data, sample in samples.items() if sample.design.censored}


def _each(phrases: Mapping[str, str]) -> Note:
    """Join phrases, each followed by the name of the data that it is about, if those have one."""
    return series(
        phrase("{} in the {}", text, data) if data else text for data, text in phrases.items()
    )


def _sources_of_weights(study: Study) -> str:
    """Name the model behind the weights, once if the training and the test data have the same."""
    sources = {data: _source_of_weights(rows) for data, rows in _censored_samples(study).items()}
    if len(sources) == 2 and len(set(sources.values())) == 1:
        return phrase("{}, in the training and the test data", sources["test data"])
    return _each(sources)


def _source_of_weights(sample: Sample) -> str:
    """Name the model behind a censored sample's weights, such as "a Cox model on age"."""
    assert sample.censoring is not None
    model = sample.source.censoring_model
    source = "the Kaplan-Meier estimator"
    if model.covariates is not None:
        source = phrase("a Cox model on {}", _abridged(model.names))
    if not sample.censoring.stratified_by:
        return source
    groups = [
        name if name in _GROUPINGS_OF_DESIGN else phrase("subgroup of {}", labelled(name))
        for name in sample.censoring.stratified_by
    ]
    return phrase("{} within each {}", source, series(groups))


def _has_conditional_weights(sample: Sample) -> bool:
    assert sample.censoring is not None
    is_cox = sample.source.censoring_model.covariates is not None
    return is_cox or bool(sample.censoring.stratified_by)


def _describe_test(sample: Sample, p_value: float, data: str) -> str:
    """Report the score test that chose between the Kaplan-Meier estimator and a Cox model."""
    model = sample.source.censoring_model
    digits = probability(p_value)
    p_text = f"p = {digits}" if digits.startswith(".") else f"p {digits[0]} {digits[1:]}"
    where = f" in the {data}" if data else ""
    if model.covariates is not None:
        return (
            f"A Cox model was chosen{where} because its score test was significant at the 5% "
            f"level ({p_text})"
        )
    template = "Censoring{} was not significantly associated with {} (Cox score test, {})"
    return phrase(template, where, _abridged(model.names, "or"), p_text)


def _count_endpoints(sample: Sample) -> _EndpointCounts:
    """Count the subjects at each endpoint. All are 0 if the outcome has no time."""
    times = sample.source.times
    if times is None:
        return _EndpointCounts(0, 0, 0, 0)
    return _EndpointCounts(*np.bincount(times.endpoint[sample.rows], sample.subjects, 4))


def _censored_share(sample: Sample) -> str:
    n_censored = _count_endpoints(sample).censored
    return f"{counted(n_censored, 'subject')} ({n_censored / sample.n_subjects:.0%})"


def _abridged(names: Sequence[str], conjunction: str = "and") -> str:
    """List some columns in words. Of many, the first few and the last are kept."""
    columns: list[str] = [labelled(name) for name in names]
    if len(columns) > _MOST_NAMED:
        columns[_MOST_NAMED - 2 : -1] = [counted(len(names) - _MOST_NAMED + 1, "other column")]
    return series(columns, conjunction)
