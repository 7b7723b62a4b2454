"""Weight a case-control sample to the prevalence of the outcome in its population."""

from dataclasses import replace
from numbers import Real

import numpy as np

from fitindex.arrays import ALL, Array
from fitindex.data.column import Levels
from fitindex.data.design import CaseControl, SamplingDesign
from fitindex.data.sample import Sample
from fitindex.errors import InputError, counted

_GROUPS = ("controls", "cases")


def check_prevalence(prevalence: object) -> None:
    """Refuse a prevalence that is not a proportion."""
    if not isinstance(prevalence, Real) or not 0 < float(prevalence) < 1:
        raise InputError(
            f"prevalence= must be a proportion between 0 and 1, such as 0.05, not {prevalence!r}."
        )


def at_prevalence(sample: Sample, prevalence: float) -> Sample:
    """The sample with the outcome as strata, weighted so that its event rate is `prevalence`."""
    _check_sample(sample)
    drawn = sample.design
    population_shares = np.array([1 - prevalence, prevalence])
    class_weights = population_shares / (sample.class_subjects / sample.n_subjects)
    clusters = None if drawn.clusters is None else Levels(drawn.clusters, drawn.cluster_names)
    design = SamplingDesign.of(
        len(sample.y), ALL, drawn.subjects, class_weights[sample.y], clusters, _strata(sample)
    )
    case_control = CaseControl(prevalence, class_weights, drawn)
    return replace(sample, design=replace(design, case_control=case_control))


def clustered(sample: Sample, cluster: object) -> Sample:
    """The same observations in the clusters that `cluster` gives, at any prevalence they had."""
    in_clusters = sample.as_drawn.clustered(cluster)
    if sample.prevalence is None:
        return in_clusters
    return at_prevalence(in_clusters, sample.prevalence)


def _strata(sample: Sample) -> Levels:
    """The cases and the controls, within any strata that the sample has."""
    is_case = sample.y.astype(np.intp)
    if sample.source.strata is None or sample.design.strata is None:
        return Levels(is_case, _GROUPS)
    names = tuple(f"{name} ({group})" for name in sample.source.strata.labels for group in _GROUPS)
    return Levels(2 * sample.design.strata + is_case, names)


def _check_sample(sample: Sample) -> None:
    n_classes = len(sample.outcome.classes)
    if n_classes > 2:
        raise InputError(f"prevalence= needs an outcome with two classes, not {n_classes}.")
    if sample.sampling is not None:
        raise InputError("prevalence= cannot be combined with a model's own sampling weights.")
    n_controls, n_cases = sample.class_subjects
    if min(n_controls, n_cases) < 2:
        raise InputError(
            "prevalence= needs at least two cases and two controls, but the sample has "
            f"{counted(n_cases, 'case')} and {counted(n_controls, 'control')}."
        )
    if sample.clusters is not None and (n_mixed := _count_mixed(sample.clusters, sample.y)):
        raise InputError(
            "prevalence= with cluster= needs clusters that were sampled as cases or as controls, "
            f"but both are found in {counted(n_mixed, 'cluster')}. Give sampling_weights= instead."
        )


def _count_mixed(clusters: Array, y: Array) -> int:
    """The number of clusters that hold both cases and controls."""
    return len(np.intersect1d(clusters[y == 0], clusters[y == 1]))
