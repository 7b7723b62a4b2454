"""Choose, once and on the whole sample, what the censoring weights depend on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from fitindex.arrays import Array
from fitindex.data.censoring import Censoring, CensoringModel, all_have_weights
from fitindex.data.follow_up import EVENT
from fitindex.data.linearised import Units
from fitindex.data.sample import Sample
from fitindex.errors import InputError, listing
from fitindex.models.censoring_covariates import (
    FEWEST_PER_PARAMETER,
    default_covariates,
    named_covariates,
)
from fitindex.models.model import Candidate
from fitindex.models.subgroups import Subgroups
from fitindex.newton import solve
from fitindex.notes import Note

_LEVEL = 0.05
"""The level of the score test."""
_MOST_WEIGHT_ERROR = 0.2
"""How far the mean weight may be from 1, before a Cox model is taken to have failed."""
_NOT_TESTED = Note(
    "censoring_not_tested",
    "There are too many predictors for a Cox model of censoring. The censoring weights assume, "
    "without a test, that censoring does not depend on the predictors.",
    "Name any columns that censoring may depend on with censoring=.",
)


class CensoredTable(NamedTuple):
    """What a model of censoring is chosen on, for one table."""

    sample: Sample
    """The whole sample. Under rows="each" it is the largest of the models' samples."""
    samples: Mapping[Candidate, Sample]
    """The models that use the table, each with its sample."""
    groupings: Mapping[str, Array]
    """The columns that divide the table's rows into subgroups, centres and strata."""


def censored_table(
    samples: Mapping[Candidate, Sample], by: Subgroups | None, most_centres: int
) -> CensoredTable | None:
    """Gather the table of these samples, or return None if nobody in them is censored.

    Clusters count as centres, with weights of their own, if they are at most `most_centres`.
    """
    censored_samples = [sample for sample in samples.values() if sample.design.censored]
    if not censored_samples:
        return None
    largest = max(censored_samples, key=lambda sample: sample.n_subjects)
    source = largest.source
    groupings = {} if by is None else dict(by.columns)
    # A row that is not used may have no stratum or cluster, and so the code -1.
    if source.strata is not None:
        groupings.setdefault("stratum", source.strata.codes.astype(np.intp) + 1)
    if source.clusters is not None and largest.design.n_units <= most_centres:
        groupings.setdefault("cluster", source.clusters.codes.astype(np.intp) + 1)
    of_table = {model: sample for model, sample in samples.items() if sample.source is source}
    return CensoredTable(largest, of_table, groupings)


def choose_censoring_models(
    imputations: Sequence[CensoredTable], named: Sequence[str] | None
) -> list[CensoringModel]:
    """The model of censoring for a table, or for each of its imputations, which share one choice.

    It is a Cox model on the columns that are `named`. If that is None, it is one on the default
    covariates if their score test rejects. Otherwise it is the Kaplan-Meier estimate.
    """
    samples = [table.sample for table in imputations]
    kaplan_meier = [_stratified(table) for table in imputations]
    if named is None:
        covariates = [default_covariates(table.sample, table.samples) for table in imputations]
    else:
        covariates = [named_covariates(sample, named) for sample in samples]
    if any(chosen.is_unaffordable for chosen in covariates):
        return [replace(model, notes=(*model.notes, _NOT_TESTED)) for model in kaplan_meier]
    if not all(chosen.matrix.size for chosen in covariates):
        return kaplan_meier
    unfitted = [
        replace(model, covariates=chosen.matrix, names=chosen.names)
        for model, chosen in zip(kaplan_meier, covariates, strict=True)
    ]
    censorings = [
        sample.censoring_under(model) for sample, model in zip(samples, unfitted, strict=True)
    ]
    if not any(censoring.cox.n_parameters for censoring in censorings):
        return kaplan_meier  # The covariates are constant within the groups.
    names = unfitted[0].names

    p_value = None
    if named is None:
        # Over imputations this is the median p-value (Eekhout, van de Wiel and Heymans 2017).
        p_value = float(np.median(list(map(_score_test, samples, censorings))))
        if not p_value < _LEVEL:
            return [replace(model, names=names, p_value=p_value) for model in kaplan_meier]

    failure = next(filter(None, map(_failure, censorings)), "")
    if failure and named is not None:
        raise InputError(
            f"The Cox model of censoring on {listing(named)} {failure}. Name other columns, or "
            "choose an earlier horizon."
        )
    if failure:
        note = _failure_note(failure)
        return [replace(model, notes=(*model.notes, note)) for model in kaplan_meier]
    return [
        _fitted(replace(model, p_value=p_value), censoring)
        for model, censoring in zip(unfitted, censorings, strict=True)
    ]


def _stratified(table: CensoredTable) -> CensoringModel:
    """The Kaplan-Meier model within the table's groupings, with a note on any that is unusable."""
    sample = table.sample
    assert sample.source.times is not None
    endpoint = sample.source.times.endpoint[sample.rows]
    groupings = {}
    notes = []
    for name, groups in table.groupings.items():
        if _depends_on_status(groups[sample.rows], sample):
            notes.append(_status_note(name))
            continue
        groupings[name] = groups
        if not all_have_weights(groups[sample.rows], endpoint):
            notes.append(_unfollowed_note(name))
    return CensoringModel(groupings, notes=tuple(notes))


def _depends_on_status(groups: Array, sample: Sample) -> bool:
    """Whether the observations' groups were made from the status, as in a case-cohort sample."""
    times = sample.source.times
    assert times is not None
    has_censored = np.bincount(groups, times.ever_censored[sample.rows]) > 0
    has_events = np.bincount(groups, times.endpoint[sample.rows] == EVENT) > 0
    if not (has_censored & has_events).any():
        return len(np.unique(groups)) > 1
    # A group in which nobody was ever censored may be a centre with complete follow-up. It is the
    # cases outside a subcohort if it was sampled more heavily than the others.
    is_among_cases = ~has_censored[groups]
    if sample.sampling is None or not is_among_cases.any():
        return False
    weight_of_cases = sample.sampling[is_among_cases].max()
    return bool(weight_of_cases < sample.sampling[~is_among_cases].max())


def _score_test(sample: Sample, censoring: Censoring) -> float:
    """The p-value of the score test that censoring depends on none of the covariates."""
    cox = censoring.cox
    if not cox.n_parameters:
        return 1.0
    null = np.zeros(cox.n_parameters)
    _, gradient, information = cox.objective(null)
    statistic = gradient @ solve(information, gradient)
    if sample.design.complex and sample.design.df > 0:
        # Rao and Scott's first-order correction divides by the mean design effect.
        units = Units(sample.design, sample.counts)
        deviations = np.array([units.deviations(column) for column in cox.score_residuals(null).T])
        variance = deviations @ deviations.T * sample.n_subjects**2
        statistic /= np.trace(solve(information, variance)) / cox.n_parameters
    return float(special.chdtrc(cox.n_parameters, statistic))


def _failure(censoring: Censoring) -> str:
    """Say how a Cox model of the whole sample failed, or nothing if it did not."""
    if censoring.parameters is None:
        return "did not converge"
    with np.errstate(over="ignore"):
        mean_weight = censoring.mean_weight
    # That is the usual sign that some subjects have no chance of being followed to the horizon.
    if not abs(mean_weight - 1) <= _MOST_WEIGHT_ERROR:
        return f"gave weights whose mean is {mean_weight:.2g}, where it should be 1"
    return ""


def _fitted(model: CensoringModel, censoring: Censoring) -> CensoringModel:
    """The model with the whole sample's coefficients, which its parts start from or keep."""
    assert censoring.parameters is not None
    enough_censored = FEWEST_PER_PARAMETER * censoring.cox.n_parameters
    return replace(
        model,
        coefficients=censoring.cox.coefficients(censoring.parameters),
        fewest_to_refit=min(enough_censored, censoring.n_ever_censored),
    )


def _failure_note(failure: str) -> Note:
    return Note(
        "censoring_model_failed",
        "Censoring appears to depend on the predictors or the predicted risk, but the Cox model "
        f"of censoring {failure}. Kaplan-Meier weights were used instead, and may bias every "
        "estimate.",
        "Choose an earlier horizon, or name the Cox model's columns with censoring=.",
    )


def _status_note(name: str) -> Note:
    return Note(
        "censoring_not_stratified",
        "The event status seems to determine the {column}, as in a case-cohort sample, so the "
        "censoring weights for fits and overall values are not stratified by {column}.",
        column=name,
    )


def _unfollowed_note(name: str) -> Note:
    return Note(
        "censoring_not_stratified",
        "In at least one {column}, nobody was followed to the horizon, so the censoring weights "
        "for fits and overall values are not stratified by {column}. The estimates are biased if "
        "that group's risk differs.",
        "Choose an earlier horizon, or leave the group out.",
        column=name,
    )
