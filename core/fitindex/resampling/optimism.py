"""Harrell's optimism: how much better a bootstrap fit does on its own rows than on the sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from fitindex.arrays import Array
from fitindex.data.design import SamplingDesign
from fitindex.data.sample import Sample
from fitindex.engine.info import IndexInfo
from fitindex.methods import Method
from fitindex.models.model import Fitted, Scores
from fitindex.models.study import Cell, Study
from fitindex.notes import Note
from fitindex.resampling.bootstrap import check_resamplable, resample
from fitindex.resampling.intervals import Uncertainty
from fitindex.resampling.scheme import (
    Draw,
    IndexValues,
    ResampledEstimate,
    Run,
    Sampler,
    Scheme,
    mean_where_defined,
    scaled_deviations,
    uncertainty_from_deviations,
)
from fitindex.resampling.workers import Progress

METHOD = Method("the bootstrap standard deviation of the optimism (fitindex's own method)")
_INFINITE_IN_RESAMPLE = Note(
    "undefined_draws",
    "The measure was infinite in some resamples, so its optimism cannot be estimated.",
    'Use method="cv".',
)
MEMORISES = Note(
    "memorises",
    "The bootstrap cannot correct the optimism of a model that fits its training data this "
    "closely, since every resample contains most of those data.",
    'Use method="cv".',
)

# How far the squared error on rows left out of a resample may exceed the corrected one, as a share
# of the outcome's variance. For a regression the excess is about k / N.
_EXCESS_ALLOWED_FOR_REGRESSION = 0.2
_EXCESS_ALLOWED_FOR_OTHERS = 0.04


class _MeanSquaredErrors(NamedTuple):
    """The mean squared errors of one bootstrap fit."""

    on_resample: float
    on_sample: float
    out_of_bag: float


@dataclass(frozen=True)
class Optimism(Scheme):
    """The scheme that scores each bootstrap fit twice: on its resample, and on the whole sample."""

    count: int
    seed: int = 0
    workers: int | None = None
    progress: Progress = None
    title = "Validation"
    validates = True
    n_test_sets = 2

    def sampler(self, sample: Sample, study: Study) -> Sampler:
        check_resamplable(sample.design)
        return partial(_draw, sample.design)

    def draws_per_piece(self, study: Study) -> int:
        return 1

    def refit_details(
        self, draw: Draw, fitted: Fitted, samples: Sequence[Sample], scores: Sequence[Scores]
    ) -> _MeanSquaredErrors:
        """The errors that show whether a model memorises its training rows."""
        resampled, _, whole = samples
        if resampled.censoring is not None and not resampled.censoring.identified:
            return _MeanSquaredErrors(math.nan, math.nan, math.nan)
        sample_counts = _counts_in_whole(whole, len(whole.y))
        resample_counts = _counts_in_whole(resampled, len(whole.y))
        out_of_bag_counts = sample_counts * (resample_counts == 0)
        squared_errors = _squared_errors(whole.y, scores[-1])
        return _MeanSquaredErrors(
            on_resample=squared_errors @ resample_counts / resample_counts.sum(),
            on_sample=squared_errors @ sample_counts / sample_counts.sum(),
            out_of_bag=squared_errors @ out_of_bag_counts / out_of_bag_counts.sum(),
        )

    def estimates(
        self, run: Run, cell: Cell, values: Array, measure: IndexValues
    ) -> list[ResampledEstimate]:
        """The apparent `values` of some indices, each less its mean optimism."""
        _, model = cell
        scored = run.study.scored[model]
        if _memorises(run, model):
            undefined = ResampledEstimate(math.nan, np.full(len(run.values), np.nan), MEMORISES)
            return [undefined] * len(values)
        optimism_by_index = _optimism_by_value(run, cell)
        estimates = []
        for index, apparent, optimism in zip(
            measure.indices, values, optimism_by_index, strict=True
        ):
            if scored.learns_nothing_for(index.info):
                mean_optimism = 0.0
                note = ""
            else:
                mean_optimism, note = mean_where_defined(optimism)
            if math.isinf(mean_optimism) and not _is_worst(-mean_optimism, index.info):
                mean_optimism, note = math.nan, _INFINITE_IN_RESAMPLE
            deviations = scaled_deviations(optimism, 1)
            estimates.append(ResampledEstimate(apparent - mean_optimism, deviations, note))
        return estimates

    def uncertainty(self, estimate: ResampledEstimate, sample: Sample, level: float) -> Uncertainty:
        uncertainty = uncertainty_from_deviations(estimate.series, sample.design.df, METHOD)
        return uncertainty._replace(caveat=sample.design.caveat)


def _is_worst(value: float, index: IndexInfo) -> bool:
    """Whether a value is the worst that an index can have, as an infinite log loss is."""
    lowest, highest = index.range
    return value == (highest if index.better == "lower" else lowest) or index.target is not None


class CurveOptimism(NamedTuple):
    """The mean optimism of each point of a curve, or else why the curve cannot be corrected."""

    mean: Array
    why_not: str = ""


def curve_optimism(run: Run, cell: Cell) -> CurveOptimism:
    """The mean optimism of each value that a run of the scheme measured in a cell."""
    _, model = cell
    optimism_by_point = _optimism_by_value(run, cell)
    if _memorises(run, model):
        return CurveOptimism(np.empty(0), MEMORISES)
    if run.study.scored[model].model.scores_ignore_training:  # The draws differ only by noise.
        return CurveOptimism(np.zeros(len(optimism_by_point)))
    means, notes = zip(*map(mean_where_defined, optimism_by_point), strict=True)
    return CurveOptimism(np.array(means), notes[0] if np.isnan(means).all() else "")


def _optimism_by_value(run: Run, cell: Cell) -> Array:
    """Each value on a resample less that on the sample, with the axes (measured value, draw)."""
    cell_number = run.cells.index(cell)
    on_resample = run.values[:, 0, cell_number]
    on_sample = run.values[:, 1, cell_number]
    with np.errstate(invalid="ignore"):
        return np.transpose(on_resample - on_sample)


def _draw(design: SamplingDesign, rng: np.random.Generator, number: int) -> Draw:
    """A draw whose test sets are the resample itself, and then the whole sample."""
    counts = resample(design, rng)
    return Draw(counts, (counts, None))


def _counts_in_whole(part: Sample, n_observations: int) -> Array:
    """What each observation of the whole sample counts for in a part. A censored one counts 0."""
    uncensored = part.uncensored
    counts = np.zeros(n_observations)
    counts[uncensored.observations] = 1 if uncensored.counts is None else uncensored.counts
    return counts


def _squared_errors(y: Array, scores: Scores) -> Array:
    """Each observation's term of the Brier score, or NaN if the scores are points.

    With more than two classes the sum over classes is halved, to be on the scale of two.
    """
    if scores.link.points:
        return np.full(len(y), np.nan)
    with np.errstate(over="ignore"):
        p = scores.link.p(scores.score)
    if p.ndim == 1:
        return np.asarray((y - p) ** 2)
    p_of_outcome = p[np.arange(len(y)), y]
    return np.asarray(((p**2).sum(1) - 2 * p_of_outcome + 1) / 2)


def _memorises(run: Run, model: str) -> bool:
    """Whether a model's out-of-bag error is far above its optimism-corrected error."""
    scored = run.study.scored[model]
    # Each row is the `_MeanSquaredErrors` of one draw.
    errors = np.array([records[model].details for records in run.refit_records])
    sample = scored.sample
    scores = scored.scores
    if scores.link.points:
        # Points have no squared error, so nothing shows that a refitted model does not memorise.
        return not scored.model.fixed
    is_regression = scores.model_design is not None
    errors = errors[~np.isnan(errors).any(axis=1)]
    if not len(errors):
        return False
    if sample.subjects is not None and is_regression:
        return False  # With grouped rows, those left out are not a fair sample.
    on_resample, on_sample, out_of_bag = errors.mean(axis=0)
    counts = _counts_in_whole(sample, len(sample.y))
    apparent = np.average(_squared_errors(sample.y, scores), weights=counts)
    corrected = apparent + on_sample - on_resample
    class_counts = np.bincount(sample.y, counts)
    class_shares = class_counts / class_counts.sum()
    outcome_variance = (1 - class_shares @ class_shares) / 2
    allowed = _EXCESS_ALLOWED_FOR_REGRESSION if is_regression else _EXCESS_ALLOWED_FOR_OTHERS
    return bool(out_of_bag - corrected > allowed * outcome_variance)
