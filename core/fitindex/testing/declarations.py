"""Whether an index or a test behaves as it is declared to, and whether its interval is credible."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import special

from fitindex.arrays import Array
from fitindex.engine.info import IndexInfo, MeasureInfo
from fitindex.engine.result import Result
from fitindex.models.given import Predictions
from fitindex.testing.cases import simulated

Measure = Callable[..., Result]
"""The plugin's result on a table, which may come with `weights=` or `cutoff=`."""
Score = Callable[[object, pd.DataFrame], float]
"""The index's value for a model on a table."""

_N_SAMPLES = 60
"""Enough samples to give a value's standard deviation to within about 10%."""
_LEAST_SHARE = 0.6
"""A standard error is too small if it is under this share of that standard deviation."""


def wrong_kind(info: MeasureInfo, measure: Measure) -> Iterator[str]:
    """Find a test statistic, count or total that is declared as an estimate.

    An estimate settles as the subjects multiply, where even a z doubles with four times as many.
    """
    if info.kind != "estimate":
        return
    data = simulated(300)
    miscalibrated = data.assign(p=special.expit(0.8 * data["x"] + 0.7))
    magnitudes = [
        abs(measure(miscalibrated.assign(copies=copies), weights="copies").value)
        for copies in (1, 4, 16)
    ]
    if all(larger > 1.7 * smaller > 1e-9 for smaller, larger in pairwise(magnitudes)):
        yield (
            "Kind: the value grows with the number of subjects, so it estimates nothing. Declare "
            'kind="test" for a test statistic, kind="count" for a count, or kind="total" for a '
            "sum."
        )


def undeclared_cutoff(info: MeasureInfo, measure: Measure) -> Iterator[str]:
    """Find a value that depends on the cutoff, but does not declare `at_cutoff`."""
    if info.at_cutoff:
        return
    data = simulated(300)
    at_low_cutoff = measure(data, cutoff=0.25).value
    at_high_cutoff = measure(data, cutoff=0.7).value
    if not np.isclose(at_low_cutoff, at_high_cutoff, equal_nan=True):
        yield (
            "Cutoff: the value changes with the cutoff. Declare at_cutoff=True, so that reports "
            "name the cutoff, and a cutoff that was chosen on the same rows gets no test."
        )


def is_improper(score: Score) -> bool:
    """Whether the score has a slope at the true risks, where a proper one is stationary.

    The rows are exactly calibrated. Their log odds are moved a little each way. For a proper score
    both moves cost about the same, and for an improper one they have opposite signs.
    """
    levels = np.arange(1, 20) / 20
    # Low risks get more rows, so that no slope vanishes by symmetry.
    rows_per_level = 20 * (1 + np.arange(len(levels))[::-1] // 4)
    risks = np.repeat(levels, rows_per_level)
    # In each run of 20 rows, the first 20 * risk are events.
    is_event = np.arange(len(risks)) % 20 < 20 * risks - 0.5
    data = pd.DataFrame({"p": risks, "y": is_event.astype(int)})
    log_odds = special.logit(risks)
    at_truth = score(risks, data)
    for direction in (1, log_odds, log_odds**2 / 3):
        above = score(special.expit(log_odds + 0.02 * direction), data)
        below = score(special.expit(log_odds - 0.02 * direction), data)
        slope = abs(above - below)
        curvature = abs(above + below - 2 * at_truth)
        if slope > 3 * curvature + 1e-9:
            return True
    return False


def too_narrow(measure: Measure) -> Iterator[str]:
    """Find a standard error or 95% interval well under the value's spread over fresh samples."""
    first = measure(simulated(400))
    if math.isnan(first.std_error) and math.isnan(first.upper - first.lower):
        return
    rows = []
    for data in _samples(400, _N_SAMPLES):
        result = measure(data)
        implied_by_interval = (result.upper - result.lower) / 2 / 1.96
        rows.append((result.value, result.std_error, implied_by_interval))
    by_sample = pd.DataFrame(rows, columns=["value", "standard error", "interval"])
    by_sample = by_sample[np.isfinite(by_sample["value"])]
    spread = by_sample.pop("value").std()
    least_credible = _LEAST_SHARE * spread
    for name, claimed in by_sample.dropna(axis=1, how="all").median().items():
        if claimed < least_credible and least_credible > 1e-9:
            yield (
                f"Uncertainty: the {name} is too narrow. It implies a standard deviation of "
                f"{claimed:.2g}, but over {len(by_sample)} samples the value had {spread:.2g}. "
                f"Correct the {name}, or return only the value, which fitindex can then resample."
            )
            return


def wrong_pooling(info: IndexInfo, score: Score) -> Iterator[str]:
    """Find an index whose `by_rank` or `by_fold` does not match how it uses the scores.

    Pooled folds set different fits' scores against each other, which distorts any ranking.
    """
    if info.kind != "estimate" or info.by_fold:
        return
    data = simulated(300)
    # A mean over subjects, as top-k accuracy is, compares no subject's score with another's.
    pools_many_classes = info.multiclass and not (info.by_rank or info.by_centre)
    if pools_many_classes and _ranks_only(score, data.assign(y=data["k"]), three_classes):
        yield (
            "Folds: with three classes the index depends only on the order of the predictions, "
            "which pooling the folds of a cross-validation distorts. Declare by_fold=True or, if "
            "it is biased in samples as small as folds, by_rank=True."
        )
    elif _ranks_only(score, data, special.expit) != info.by_rank:
        if info.by_rank:
            yield (
                "Ranks: the index declares by_rank, but does not depend on the order of the "
                "scores alone. Remove by_rank."
            )
        else:
            yield (
                "Ranks: the index depends only on the order of the scores, which pooling the "
                "folds of a cross-validation distorts. Declare by_rank=True, or by_fold=True to "
                "average the folds."
            )


def _ranks_only(score: Score, data: pd.DataFrame, model: Callable[[Array], object]) -> bool:
    """Whether an index follows the order of the predictions, and nothing else about them.

    `model` turns a linear predictor into predictions.
    """
    x = data["x"].to_numpy()
    value = score(model(x), data)

    def gives_same_value(other: Array) -> bool:
        return math.isclose(score(model(other), data), value, rel_tol=1e-6, abs_tol=1e-9)

    # A shift would reorder the probabilities of a middle class.
    shifts = (0,) if data["y"].max() > 1 else (-3, 3)
    same_order = [0.3 * x, 2 * x + x**3 / 9, *(x + shift for shift in shifts)]
    other_order = [data["noise"].to_numpy(), -x]
    return all(map(gives_same_value, same_order)) and not all(map(gives_same_value, other_order))


def three_classes(x: Array) -> Predictions:
    """The predictions of a proportional-odds model with the linear predictor `x`."""
    lowest = special.expit(-1 - x)
    highest = special.expit(x - 1)
    return Predictions(np.column_stack([lowest, 1 - lowest - highest, highest]), classes=[0, 1, 2])


def wrong_inflation(info: IndexInfo, score: Score) -> Iterator[str]:
    """Find an index whose `noise_inflated` does not match its behaviour.

    Where such an index is truly 0 its value is all noise, and falls as the sample grows. For an
    error such as ECE that is in a true model. For a gap such as KS it is in a useless one.
    """
    if info.kind != "estimate":
        return
    in_small, in_large = _small_and_large_means(score, "x")
    data = simulated(5000)
    of_wrong_model = score(special.expit(0.6 * data["x"] + 1), data)
    if math.isnan(of_wrong_model):
        return
    if not info.noise_inflated:
        if 2 * in_large < min(in_small, of_wrong_model):
            yield (
                f"Noise: for a true model the index is positive, and falls from {in_small:.2g} on "
                f"150 rows to {in_large:.2g} on 5,000, so a usual interval would miss the truth. "
                "Declare noise_inflated=True."
            )
        return
    useless_in_small, useless_in_large = _small_and_large_means(score, "noise")
    if not (in_large < 0.8 * in_small or useless_in_large < 0.8 * useless_in_small):
        yield (
            "Noise: the index declares noise_inflated, but is not biased upwards in small "
            "samples, either for a true model or for a useless one. Remove noise_inflated."
        )


def _small_and_large_means(score: Score, predictor: str) -> tuple[float, float]:
    """An index's mean in small samples and in large ones, or NaN if it is ever negative."""

    def values(n: int, count: int) -> "pd.Series[float]":
        samples = _samples(n, count)
        return pd.Series([score(special.expit(1.5 * data[predictor]), data) for data in samples])

    in_small = values(150, 12)
    in_large = values(5000, 6)
    if (in_small < 0).any() or (in_large < 0).any():
        return math.nan, math.nan
    return in_small.mean(), in_large.mean()


def _samples(n: int, count: int) -> Iterator[pd.DataFrame]:
    """`count` independent samples of `n` rows each."""
    return (simulated(n, seed=seed) for seed in range(count))
