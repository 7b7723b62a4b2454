"""The interface of a resampling scheme, and the records that schemes and their loop exchange.

A scheme says which draws to take, and how their values become an estimate and its uncertainty.
The one loop in `loop.py` runs any scheme.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitindex import limits
from fitindex.arrays import Array
from fitindex.bundle.bundle import Bundle
from fitindex.data.design import SamplingDesign
from fitindex.data.sample import Sample
from fitindex.engine.info import IndexInfo
from fitindex.engine.plugin import Index
from fitindex.engine.runner import Runner
from fitindex.errors import InputError
from fitindex.models.model import Fitted, Scores
from fitindex.models.study import Cell, Study
from fitindex.notes import Note
from fitindex.resampling.intervals import Uncertainty
from fitindex.resampling.workers import Progress


class Counts(NamedTuple):
    """How much each observation of a sample counts in a resample, stated in one of three ways."""

    positions: Array | None = None
    """The positions of the observations that were drawn, with repeats."""
    subjects: Array | None = None
    """Each observation's new number of subjects."""
    factors: Array | None = None
    """A factor on each observation's weight."""
    is_subsample: bool = False
    """Whether `positions` are far fewer than the observations, and stand for one subject each."""

    def subjects_in(self, sample: Sample) -> Array:
        """The number of subjects of each observation, before any factors are applied."""
        if self.positions is not None:
            return np.bincount(self.positions, minlength=len(sample.y))
        if self.subjects is not None:
            return self.subjects
        return np.ones(len(sample.y)) if sample.subjects is None else sample.subjects

    def applied_to(self, sample: Sample) -> Sample:
        """The resample as a `Sample`, without the observations that count for nothing."""
        if self.is_subsample and self.positions is not None:
            design = SamplingDesign(len(self.positions))
            return replace(sample.part(self.positions), design=design)
        subjects = self.subjects_in(sample)
        present = np.flatnonzero(subjects if self.factors is None else self.factors)
        if sample.subjects is None and subjects.max() == 1:
            resample = sample.part(present)
        else:
            resample = sample.part(present, subjects[present] * 1.0)
        if self.factors is None:
            return resample
        sampling_weights = 1 if resample.sampling is None else resample.sampling
        weights = self.factors[present] * sampling_weights
        return replace(resample, design=replace(resample.design, weights=weights))


class Draw(NamedTuple):
    """One resample or fold: the counts that models are fitted on, and those they are scored on."""

    training: Counts
    tests: tuple[Counts | None, ...]
    """The test sets, where None stands for the whole sample."""
    round: int = 0
    """In cross-validation, the round that the fold belongs to."""
    fold_name: Hashable = None


Sampler = Callable[[np.random.Generator, int], Draw]
"""A function from a random stream and a draw's number to that draw."""


class RefitRecord(NamedTuple):
    """What happened when one model was refitted in one draw."""

    selected: Sequence[str] = ()
    """The terms that a search kept."""
    remarks: Sequence[str] = ()
    details: object = None
    """What `Scheme.refit_details` returned."""
    failure: str = ""
    """The error message, if the model could not be fitted or scored."""


@dataclass(frozen=True)
class Run:
    """The values that a scheme's draws gave."""

    study: Study
    cells: Sequence[Cell]
    values: Array
    """The axes are draw, test set, cell and measured value."""
    refit_records: Sequence[dict[str, RefitRecord]]
    """For each draw, the record of each refitted model, by the model's name."""
    lost: str = ""
    """A note on the draws that were left out."""

    def complete(self) -> "Run":
        """The run without the draws in which any model could not be fitted or scored."""
        failures = [_first_failure(records) for records in self.refit_records]
        if not any(failures):
            return self
        succeeded = [number for number, failure in enumerate(failures) if not failure]
        failed_share = f"{len(failures) - len(succeeded):,} of {len(failures):,} resamples"
        example = next(failure for failure in failures if failure)
        if 2 * len(succeeded) < len(failures):
            raise InputError(f"Validation failed in {failed_share}. {example}")
        note = Note(
            "failed_draws", f"{failed_share} failed, and were left out for all models. {example}"
        )
        refit_records = [self.refit_records[number] for number in succeeded]
        return Run(self.study, self.cells, self.values[succeeded], refit_records, note)


def _first_failure(records: dict[str, RefitRecord]) -> str:
    return next((record.failure for record in records.values() if record.failure), "")


class ResampledEstimate(NamedTuple):
    """One index of one model, with a `series` that its scheme can turn into an uncertainty.

    The series has a number for each draw: a replicate or a scaled deviation, as the scheme chooses.
    Series line up across models, so the series of a difference is the difference of the series.
    """

    value: float
    series: Array
    note: str = ""
    draws: Array | None = None
    """A mask of the draws that the series covers, if a subgroup may be absent from some."""

    def minus(self, other: "ResampledEstimate") -> "ResampledEstimate":
        """The difference between two estimates from the same draws."""
        with np.errstate(invalid="ignore"):
            difference = float(self.value) - float(other.value)
            if self.draws is None or other.draws is None:
                return ResampledEstimate(difference, self.series - other.series)
            # A draw that lacks one of the subgroups adds nothing to that subgroup's deviations.
            series = np.zeros(len(self.draws))
            series[self.draws] += self.series
            series[other.draws] -= other.series
            return ResampledEstimate(difference, series[self.draws | other.draws])


@dataclass(frozen=True)
class IndexValues:
    """A measure that evaluates some indices on a bundle, and returns their values in order."""

    runner: Runner
    indices: Sequence[Index]

    def __call__(self, bundle: Bundle) -> list[float]:
        return [result.value for result in self.runner.evaluate(self.indices, bundle).values()]


class Scheme:
    """A way to resample. A subclass defines at least `sampler` and `uncertainty`."""

    count: int
    """The number of draws."""
    seed: int = 0
    workers: int | None = 1
    progress: Progress = False
    title = ""
    """The title of the progress bar."""
    refits = True
    """Whether a model that is scored in-sample is fitted again in each draw."""
    validates = False
    """Whether every model is refitted and scored as on new data, and its values are corrected."""
    n_test_sets = 1
    """How many sets of counts each draw is scored on."""

    def sampler(self, sample: Sample, study: Study) -> Sampler:
        """The function that makes this scheme's draws from one of the study's samples."""
        raise NotImplementedError

    def draws_per_piece(self, study: Study) -> int:
        """The draws in a piece of work, which has its own random stream and may run elsewhere."""
        return default_draws_per_piece(max(len(sample.y) for sample in study.samples))

    def variant_for(self, index: IndexInfo) -> "Scheme | None":
        """The variant of this scheme that suits an index, or None if none does."""
        return self

    def refit_details(
        self, draw: Draw, fitted: Fitted, samples: Sequence[Sample], scores: Sequence[Scores]
    ) -> object:
        """Whatever the scheme needs to know of a refit, besides the measured values.

        `samples` are the training sample and then the test sets. `scores` are for the test sets.
        """
        return None

    def estimates(
        self, run: Run, cell: Cell, values: Array, measure: IndexValues
    ) -> list[ResampledEstimate]:
        """The estimates of some indices in a cell, given their `values` on the whole sample."""
        replicates_by_index = run.values[:, 0, run.cells.index(cell)].T
        return [
            ResampledEstimate(value, replicates)
            for value, replicates in zip(values, replicates_by_index, strict=True)
        ]

    def uncertainty(self, estimate: ResampledEstimate, sample: Sample, level: float) -> Uncertainty:
        """The standard error of an estimate, with any confidence limits at `level`."""
        raise NotImplementedError

    def widened(
        self, uncertainty: Uncertainty, level: float, *estimates: ResampledEstimate
    ) -> Uncertainty:
        """The uncertainty of an index that noise biases upwards, allowing for that bias.

        `estimates` are the index's estimate, or the two estimates of a difference.
        """
        return uncertainty


def default_draws_per_piece(n_observations: int) -> int:
    """How many draws of this size make one piece of work."""
    return 20 if n_observations <= 50_000 else 1


def finite_replicates(series: Array) -> tuple[Array, str]:
    """The replicates that can be used, and a note on the rest."""
    usable = series[np.abs(series) < 1e100]  # The bound keeps sums of squares finite.
    n_unusable = len(series) - len(usable)
    if not n_unusable:
        return usable, ""
    text = f"The measure was undefined or infinite in {n_unusable:,} of {len(series):,} resamples."
    return usable, Note("undefined_draws", text)


def mean_where_defined(values: Array, weights: Array | None = None) -> tuple[float, str]:
    """The mean over the resamples in which a value is defined, and a note on the rest.

    The mean is NaN if the value is undefined in more than half of them.
    """
    is_defined = ~np.isnan(values)
    n_undefined = len(values) - np.count_nonzero(is_defined)
    note = ""
    if n_undefined:
        text = f"The measure was undefined in {n_undefined:,} of {len(values):,} resamples."
        note = Note("undefined_draws", text)
    if 2 * n_undefined > len(values):
        return math.nan, note
    defined_weights = None if weights is None else weights[is_defined]
    with np.errstate(invalid="ignore"):
        mean = float(np.average(values[is_defined], weights=defined_weights))
    if not math.isfinite(mean):
        text = "A refitted model gave probability 0 to an outcome that occurred."
        note = Note.of(note, Note("infinite", text))
    return mean, note


def scaled_deviations(values: Array, variance_factor: float, weights: Array | None = None) -> Array:
    """Deviations whose squares add up to `variance_factor` times the variance of the values.

    With weights they are linearised, as for a weighted mean.
    """
    is_finite = np.isfinite(values)
    if np.count_nonzero(is_finite) < 2:
        return np.full(len(values), np.nan)
    weights = np.ones(len(values)) if weights is None else weights / weights[is_finite].mean()
    mean = np.average(values[is_finite], weights=weights[is_finite])
    deviations = weights * (values - mean)
    scaled: Array = deviations * math.sqrt(variance_factor / (len(values) - 1))
    return scaled


def uncertainty_from_deviations(deviations: Array, df: float, method: str) -> Uncertainty:
    """The uncertainty whose variance is the sum of the squared deviations.

    An undefined deviation counts as the mean square of the others, provided that most are defined.
    """
    usable, _ = finite_replicates(deviations)
    if len(usable) < max(len(deviations) / 2, 2) or not df >= 1:  # The df may be NaN.
        return Uncertainty(math.nan)
    variance = usable @ usable / len(usable) * len(deviations)
    return Uncertainty(math.sqrt(variance), df, method)


def check_count(resamples: int) -> None:
    """Refuse more resamples than the limit, before any is drawn."""
    if resamples > limits.REFITS:
        raise InputError(
            f"The call needs {resamples:,} resamples, and the limit is {limits.REFITS:,}."
        )


def choose_seed(seed: int | None) -> int:
    """The caller's seed, or else a fresh one that can be reported."""
    if seed is None:
        return int(np.random.default_rng().integers(10**9))
    if isinstance(seed, bool) or not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number, not {seed!r}.")
    return int(seed)


def random_stream(seed: int, number: int) -> np.random.Generator:
    """One of a seed's independent, numbered random streams.

    Each piece of work has its own, so results do not depend on which process does it, or when.
    """
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=(number,))))
