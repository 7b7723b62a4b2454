"""The covariates of a Cox model of censoring: the models' predictors and their predictions."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

import numpy as np

from fitindex import limits
from fitindex.arrays import Array
from fitindex.data.column import Column, Levels, as_levels
from fitindex.data.sample import Sample
from fitindex.errors import InputError
from fitindex.models.model import Candidate, Scores

FEWEST_PER_PARAMETER = 5
"""The censored subjects that each parameter needs (Vittinghoff and McCulloch 2007)."""
PREDICTIONS = "the predictions"


class Covariates(NamedTuple):
    """A standardised matrix with a row for each of a source's rows, and what it was made from."""

    names: tuple[str, ...]
    matrix: Array
    is_unaffordable: bool = False
    """Whether there are predictors, but too many of them to fit and no predictions instead."""


def named_covariates(sample: Sample, names: Sequence[str]) -> Covariates:
    """The columns that the caller named. Numbers enter as they are, and categories as dummies."""
    columns = [_dates_as_days(sample.source.column(name, "censoring")) for name in names]
    n_parameters = sum(map(_width, columns))
    if n_parameters > limits.CENSORING_PARAMETERS:
        raise InputError(
            f"The Cox model of censoring would need {n_parameters:,} parameters, and the limit is "
            f"{limits.CENSORING_PARAMETERS}. Name fewer columns, or merge their levels."
        )
    return Covariates(tuple(names), _matrix(columns, sample))


def default_covariates(sample: Sample, samples: Mapping[Candidate, Sample]) -> Covariates:
    """The predictors and the predictions, or as many of them as the censored subjects can bear.

    That is both, or else the predictions, or else their mean. `samples` has each model's sample.
    """
    affordable = sample.n_ever_censored // FEWEST_PER_PARAMETER
    most_parameters = min(affordable, limits.CENSORING_PARAMETERS)
    all_predictors = _predictors(sample, samples)
    predictors = {
        name: _with_followed_levels(column, sample)
        for name, column in all_predictors.items()
        if _width(column) <= most_parameters
    }
    predictions = []
    for candidate, model_sample in samples.items():
        if (scores := candidate.fixed_scores(model_sample)) is not None:
            predictions.append(_linear_predictor(scores, model_sample))
    names = (*map(str, predictors), PREDICTIONS) if predictions else tuple(map(str, predictors))
    columns = [*predictors.values(), *predictions]
    if sum(map(_width, columns)) > most_parameters:
        names = (PREDICTIONS,)
        columns = [*predictions]
    is_unaffordable = bool(most_parameters and all_predictors and not columns)
    matrix = _matrix(columns if most_parameters else [], sample)
    if matrix.shape[1] > most_parameters:
        matrix = matrix.mean(axis=1, keepdims=True)
    return Covariates(names, matrix, is_unaffordable)


def _predictors(sample: Sample, candidates: Iterable[Candidate]) -> Mapping[Hashable, Column]:
    """The columns that any model reads, as categories if any model takes them so."""
    table = sample.source.table
    if table is None:
        return {}
    if not table.names:  # This is a bare matrix, all of which an estimator reads.
        matrix = table.features(())
        is_numeric = isinstance(matrix, np.ndarray) and matrix.dtype.kind in "biuf"
        features = matrix.T if is_numeric else ()
        return {f"column {position}": values for position, values in enumerate(features)}
    is_categorical: dict[Hashable, bool] = {}
    for candidate in candidates:
        for name, as_categories in candidate.predictors().items():
            is_categorical[name] = as_categories or is_categorical.get(name, False)
    columns: dict[Hashable, Column] = {}
    for name, as_categories in is_categorical.items():
        if table.has(name) and not table.holds_lists(name):
            column = table.column(name)
            columns[name] = as_levels(column) if as_categories else _dates_as_days(column)
    return columns


def _dates_as_days(column: Column) -> Column:
    """A column of dates as numbers, and any other as it is."""
    if not isinstance(column, Levels) or not all(isinstance(day, date) for day in column.labels):
        return column
    days: Array = np.array([*(day.toordinal() for day in column.labels), np.nan])[column.codes]
    return days


def _with_followed_levels(column: Column, sample: Sample) -> Column:
    """Merge any level in which nobody reaches the horizon with the level that has most who do.

    With a hazard of its own, such a level would have nobody to stand for its censored subjects.
    """
    if not isinstance(column, Levels):
        numbers = column[sample.rows]
        has_two_values = np.isin(numbers, [numbers.min(), numbers.max()]).all()
        if not has_two_values:
            return column
        column = as_levels(column)
    # Missing values, whose code is -1, become the first level.
    codes = column.codes.astype(np.intp) + 1
    n_followed = np.bincount(codes[sample.rows], sample.is_followed, len(column.labels) + 1)
    merged_codes = np.where(n_followed[codes] > 0, codes, n_followed.argmax())
    return Levels(merged_codes, tuple(range(len(n_followed)))).observed()


def _linear_predictor(scores: Scores, sample: Sample) -> Array:
    """Predictions as a proportional hazards model's linear predictor, or points as they are.

    That is the complementary log-log of the risk. The source's other rows get NaN.
    """
    score = scores.score.astype(float)
    with np.errstate(divide="ignore"):
        linear = score if scores.link.points else np.log(-scores.link.log_q(score))
    finite = linear[np.isfinite(linear)]
    # A prediction of 0 or 1 is put just beyond all the others.
    low, high = (finite.min() - 1, finite.max() + 1) if len(finite) else (-1, 1)
    by_row = np.full(sample.source.n_rows, np.nan)
    by_row[sample.rows] = linear.clip(low, high)
    return by_row


def _width(column: Column) -> int:
    """The number of parameters that a column takes."""
    return len(column.observed().labels) - 1 if isinstance(column, Levels) else 1


def _matrix(columns: Iterable[Column], sample: Sample) -> Array:
    """Code the columns as numbers with a mean of 0 and a variance of 1 in the sample.

    A missing number takes the mean. A column that does not vary is left out.
    """
    standardised = []
    for column in columns:
        for values in _as_numbers(column):
            in_sample = values[sample.rows]
            in_sample = in_sample[np.isfinite(in_sample)]
            if len(in_sample) and in_sample.min() < in_sample.max():
                scaled = (values - in_sample.mean()) / in_sample.std()
                standardised.append(np.where(np.isfinite(scaled), scaled, 0))
    return np.reshape(standardised, (-1, sample.source.n_rows)).T


def _as_numbers(column: Column) -> list[Array]:
    """A column of numbers as it is, or a dummy for each level but the first."""
    if not isinstance(column, Levels):
        return [column.astype(float)]
    levels = column.observed()
    return [(levels.codes == code).astype(float) for code in range(1, len(levels.labels))]
