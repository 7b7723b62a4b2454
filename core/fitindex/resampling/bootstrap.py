"""The bootstrap: draw units with replacement, as they were sampled."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from fitindex.arrays import Array
from fitindex.data.design import SamplingDesign
from fitindex.data.sample import Sample
from fitindex.engine.info import IndexInfo
from fitindex.errors import InputError
from fitindex.methods import Method
from fitindex.models.study import Cell, Study
from fitindex.resampling.intervals import Interval, Uncertainty, t_interval
from fitindex.resampling.scheme import (
    Counts,
    Draw,
    IndexValues,
    ResampledEstimate,
    Run,
    Sampler,
    Scheme,
    default_draws_per_piece,
    finite_replicates,
)
from fitindex.resampling.workers import Progress

BIAS_CORRECTED = Method("the bias-corrected percentile bootstrap", "Efron and Tibshirani (1993)")
BOOTSTRAP_T = Method("design-based bootstrap standard errors", "Rao and Wu (1988)")
WIDENED = Method(
    "bootstrap standard errors with a margin of four times the bootstrap bias (fitindex's own "
    "method)"
)

# The least that a subsample holds. benchmarks/subsample.py shows that these keep the coverage.
_FEWEST_SUBJECTS = 10_000
_FEWEST_EVENTS = 1_000
_FEWEST_EVENTS_PER_PARAMETER = 50


@dataclass(frozen=True)
class Bootstrap(Scheme):
    """The nonparametric bootstrap, or with `size`, the m-out-of-n bootstrap."""

    count: int
    seed: int = 0
    workers: int | None = None
    progress: Progress = None
    size: int | None = None
    """The subjects in each resample, if fewer than the sample has, for indices that allow that."""
    subjects: float = 0
    """With `size`, the number of subjects that the replicates are rescaled to."""
    in_full: bool = True
    """Whether full resamples can be had for the indices that allow no subsample."""
    title = "Bootstrap"

    def sampler(self, sample: Sample, study: Study) -> Sampler:
        design = sample.design
        if self.size is None:
            check_resamplable(design)
            return partial(_draw, partial(resample, design))
        cumulative_subjects = None if design.subjects is None else design.subjects.cumsum()
        return partial(_draw, partial(_subsample, design.n_units, cumulative_subjects, self.size))

    def draws_per_piece(self, study: Study) -> int:
        if self.size is None:
            return super().draws_per_piece(study)
        return default_draws_per_piece(self.size)

    def variant_for(self, index: IndexInfo) -> Scheme | None:
        if index.subsample:
            return self
        return replace(self, size=None) if self.in_full else None

    def estimates(
        self, run: Run, cell: Cell, values: Array, measure: IndexValues
    ) -> list[ResampledEstimate]:
        estimates = super().estimates(run, cell, values, measure)
        if self.size is None:
            return estimates
        return [_rescaled(estimate, self.size / self.subjects) for estimate in estimates]

    def uncertainty(self, estimate: ResampledEstimate, sample: Sample, level: float) -> Uncertainty:
        """Bias-corrected percentile limits for a simple random sample, and else a t interval."""
        replicates, note = finite_replicates(estimate.series)
        if len(replicates) < max(len(estimate.series) / 2, 2):
            return Uncertainty(math.nan, note=note)
        std_error = float(replicates.std(ddof=1))
        if not sample.design.simple:  # Percentiles take no account of there being few clusters.
            return Uncertainty(std_error, sample.design.df, BOOTSTRAP_T, note)
        limits = _bias_corrected_limits(estimate.value, replicates, level)
        return Uncertainty(std_error, method=BIAS_CORRECTED, note=note, limits=limits)

    def widened(
        self, uncertainty: Uncertainty, level: float, *estimates: ResampledEstimate
    ) -> Uncertainty:
        """A t interval that is extended by four times the bootstrap's estimate of the bias.

        No published interval holds for an error that is 0 in a true model, such as ECE. Resamples
        start from a value that is already raised, and so show as little as a quarter of what noise
        adds.
        """
        first = estimates[0]
        # A single index is treated as its difference from a constant 0.
        second = estimates[1] if len(estimates) > 1 else ResampledEstimate(0.0, np.zeros(1))
        lower, upper = t_interval(first.value - second.value, uncertainty, level)
        limits = (lower - _bias_allowance(first), upper + _bias_allowance(second))
        return uncertainty._replace(limits=limits, method=WIDENED)


def _bias_corrected_limits(value: float, replicates: Array, level: float) -> Interval:
    """The bias-corrected (BC) percentile interval."""
    # Replicates that equal the value count half, and the share is kept off 0 and 1.
    share_below = (np.mean(replicates < value) + np.mean(replicates <= value)) / 2
    half_a_replicate = 0.5 / len(replicates)
    z0 = special.ndtri(np.clip(share_below, half_a_replicate, 1 - half_a_replicate))
    z_of_limits = special.ndtri([(1 - level) / 2, (1 + level) / 2])
    probabilities = special.ndtr(2 * z0 + z_of_limits)
    lower, upper = np.quantile(replicates, probabilities, method="weibull").tolist()
    return lower, upper


def _bias_allowance(estimate: ResampledEstimate) -> float:
    """Four times the bootstrap's estimate of the bias, if that is positive."""
    replicates, _ = finite_replicates(estimate.series)
    if not len(replicates):
        return 0.0
    return 4 * max(float(replicates.mean() - estimate.value), 0.0)


def _draw(
    draw_counts: Callable[[np.random.Generator], Counts], rng: np.random.Generator, number: int
) -> Draw:
    """A draw whose models are scored on the resample that they are fitted on."""
    counts = draw_counts(rng)
    return Draw(counts, (counts,))


def check_resamplable(design: SamplingDesign) -> None:
    """Refuse a design with fewer than two independent units."""
    if design.n_units < 2:
        raise InputError("Resampling needs at least two subjects or clusters.")


def resample(design: SamplingDesign, rng: np.random.Generator) -> Counts:
    """One bootstrap resample of a design's units, which are its clusters or else its subjects."""
    if design.strata is not None:
        return Counts(factors=_rao_wu_factors(design, rng))
    if design.clusters is not None:
        n_clusters = len(design.cluster_names)
        drawn_clusters = _random_positions(rng, n_clusters)
        times_drawn = np.bincount(drawn_clusters, minlength=n_clusters)[design.clusters]
        if design.subjects is None:
            return Counts(subjects=times_drawn)
        return Counts(subjects=times_drawn * design.subjects)
    if design.subjects is None:
        return Counts(positions=_random_positions(rng, design.n_observations))
    return Counts(subjects=rng.multinomial(design.n_units, design.subjects / design.n_units))


def _rao_wu_factors(design: SamplingDesign, rng: np.random.Generator) -> Array:
    """Each observation's weight factor in Rao and Wu's bootstrap.

    From a stratum of n units it draws n - 1, and scales their weights by n / (n - 1).
    """
    stratum_sizes, strata, multiplicity = design.units
    if multiplicity is None:
        multiplicity = np.ones(len(strata))
    stratum_ends = np.bincount(strata, minlength=len(stratum_sizes)).cumsum()
    members_by_stratum = np.split(strata.argsort(kind="stable"), stratum_ends[:-1])
    factors = np.ones(len(strata))
    for n, members in zip(stratum_sizes.astype(int).tolist(), members_by_stratum, strict=True):
        if n > 1:
            # NumPy gives the last category whatever probability is left. That category stands for
            # any units outside the rows selected.
            probabilities = np.append(multiplicity[members] / n, 0)
            times_drawn = rng.multinomial(n - 1, probabilities)[:-1]
            factors[members] = times_drawn / multiplicity[members] * n / (n - 1)
    return factors if design.clusters is None else factors[design.clusters]


def _subsample(
    n_subjects: int, cumulative_subjects: Array | None, size: int, rng: np.random.Generator
) -> Counts:
    """Draw `size` subjects with replacement, at a cost that does not grow with the sample.

    `cumulative_subjects` is the running total over the observations, unless each is one subject.
    """
    positions: Array = np.sort(rng.random(size)) * n_subjects  # Sorted positions read faster.
    if cumulative_subjects is not None:
        positions = cumulative_subjects.searchsorted(positions, "right")
    return Counts(positions.astype(np.intp), is_subsample=True)


def _random_positions(rng: np.random.Generator, count: int) -> Array:
    """Draw `count` integers below `count`, with replacement.

    Scaling 32 random bits is quicker than `rng.integers`. Up to a count of 100,000, it is uniform
    to 1 part in 40,000.
    """
    if count > 100_000:
        return rng.integers(count, size=count)
    words = rng.bit_generator.random_raw((count + 1) // 2)  # Each has 64 bits, for two positions.
    positions = words.view(np.uint32)[:count].astype(np.int64)
    positions *= count
    positions >>= 32
    return positions


def subsample_size(study: Study) -> int | None:
    """Enough subjects for a subsample to stand in for a full resample, or None if none would do."""
    sample = study.samples[0]
    if len(study.samples) > 1 or study.by is not None or not sample.design.simple:
        return None
    class_sizes = sample.class_subjects
    selects_in_sample = any(
        scored.fitted.candidates or scored.provenance.cutoff_in_sample
        for scored in study.scored.values()
    )
    if not class_sizes.all() or selects_in_sample:
        return None
    parameter_counts = [
        provenance.fit.n_params
        for provenance in study.provenances.values()
        if provenance.in_sample and provenance.fit is not None
    ]
    most_parameters = max(parameter_counts, default=0)
    needed_of_rarest = max(_FEWEST_EVENTS, _FEWEST_EVENTS_PER_PARAMETER * most_parameters)
    needed = math.ceil(needed_of_rarest * class_sizes.sum() / class_sizes.min())
    return max(_FEWEST_SUBJECTS, needed)


def _rescaled(estimate: ResampledEstimate, share: float) -> ResampledEstimate:
    """Turn the replicates of a `share` of the subjects into those of all the subjects.

    Their spread shrinks with the square root of the size, and their bias with the size itself.
    """
    value = estimate.value
    replicates = estimate.series
    finite = replicates[np.isfinite(replicates)]
    mean = finite.mean() if len(finite) else value
    with np.errstate(invalid="ignore"):
        bias = (mean - value) * share
        deviations = (replicates - mean) * math.sqrt(share)
        return ResampledEstimate(value, value + bias + deviations)
