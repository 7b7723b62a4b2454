"""Observed against predicted in bins of any value, with the error of their difference."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
from scipy import special

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.wilson import wilson

MOST_LEVELS = 40


class Bins(NamedTuple):
    """A way to put observations in bins, which can be applied to any resample of them."""

    values: Callable[[fi.Bundle], Array]
    """Gives the value by which each observation is binned. One with NaN is in no bin."""
    cuts: Array
    """The highest value of each bin but the last."""
    labels: list[Hashable] | None = None
    """The bins' names, if they are categories."""

    def totals(self, bundle: fi.Bundle, y: Array, p: Array) -> Array:
        """Return five rows by bin: its subjects, and its means of the value, y, p and p (1 - p)."""
        x = self.values(bundle)
        has_value = ~np.isnan(x)
        bin_numbers = self.cuts.searchsorted(x[has_value])
        counts = bundle.counts[has_value]
        subjects, *sums = (
            np.bincount(bin_numbers, counts * quantity[has_value], len(self.cuts) + 1)
            for quantity in (np.ones(len(x)), x, y, p, p * (1 - p))
        )
        means = [total / subjects for total in sums]
        return np.array([subjects, *means])


def equal_bins(
    bundle: fi.Bundle, values: Callable[[fi.Bundle], Array], count: int, *, by_total: bool = False
) -> Bins:
    """Return `count` bins of about equal size or, with `by_total`, about equal total value.

    Ties stay together. If there are few distinct values, each gets a bin.
    """
    x = values(bundle)
    has_value = ~np.isnan(x)
    x = x[has_value]
    counts = bundle.counts[has_value]
    distinct, codes = np.unique(x, return_inverse=True)
    if len(distinct) <= count:
        return Bins(values, distinct[:-1])
    cumulative = np.bincount(codes, counts * x if by_total else counts).cumsum()
    # The targets are lowered a little, so that rounding error cannot make a bin just miss one.
    targets = cumulative[-1] * np.arange(1, count) / count * (1 - 1e-12)
    ends = np.unique(cumulative.searchsorted(targets))
    return Bins(values, distinct[ends[ends < len(distinct) - 1]])


def column_bins(bundle: fi.Bundle, column: Hashable, count: int) -> Bins:
    """Return bins along a column of the table: its levels, or `count` ranges of its numbers."""
    values = bundle.column(column)
    if values.dtype.kind == "f":
        if not np.isfinite(values).any():
            text = "'{column}' has no value in these rows."
            raise fi.Undefined(fi.Note("missing_values", text, column=str(column)))
        return equal_bins(bundle, lambda sample: _finite_or_nan(sample.column(column)), count)

    levels = bundle.levels(column)
    if len(levels) > MOST_LEVELS:
        text = f"'{{column}}' has {len(levels):,} levels, and a plot can show {MOST_LEVELS}."
        raise fi.Undefined(
            fi.Note("too_many_levels", text, "Merge some of them.", column=str(column))
        )
    if np.equal(values, None).any():  # type: ignore[call-overload]
        levels.append(None)
    missing_label = "(no value)" if "(missing)" in levels else "(missing)"
    code_of_level = {level: float(code) for code, level in enumerate(levels)}

    def level_codes(sample: fi.Bundle) -> Array:
        return np.fromiter(map(code_of_level.__getitem__, sample.column(column)), float)

    labels = [missing_label if level is None else level for level in levels]
    return Bins(level_codes, np.arange(len(levels) - 1), labels)


def _finite_or_nan(values: Array) -> Array:
    return np.where(np.isfinite(values), values, np.nan)


class Binned(NamedTuple):
    """For each bin that has subjects: means, and an interval for the observed share."""

    x: Array
    """The mean of the value by which the observations were binned."""
    observed: Array
    predicted: Array
    lower: Array
    upper: Array
    chance: Array
    """How far observed may be from predicted by chance."""


Outcome = Callable[[fi.Bundle], tuple[Array, Array]]
"""Gives each observation's outcome, as 0 or 1, and the predicted probability of a 1."""


def event(bundle: fi.Bundle) -> tuple[Array, Array]:
    """The `Outcome` of a model of two classes."""
    return bundle.each(lambda y: y), bundle.each(lambda p: p)


def binned(panel: fi.Panel, bins: dict[str, Bins], outcome: Outcome = event) -> dict[str, Binned]:
    """Summarise each model in its `bins`. Under a sampling design, intervals are the design's."""

    def totals(bundle: fi.Bundle) -> Array:
        if bundle.model not in bins:
            raise fi.Undefined(panel.reasons.get(bundle.model, ""))
        return bins[bundle.model].totals(bundle, *outcome(bundle))

    return with_intervals(panel, totals)


def with_intervals(panel: fi.Panel, totals: Callable[[fi.Bundle], Array]) -> dict[str, Binned]:
    """Summarise each model as `binned` does, from a function that gives rows like `Bins.totals`.

    The intervals are Wilson's. With a sampling design or imputations, they take a bin's effective
    sample size in the place of its subjects.
    """

    def shares_and_residuals(bundle: fi.Bundle) -> Array:
        _, _, observed, predicted, _ = totals(bundle)
        return np.array([observed, observed - predicted])

    totals_by_model = panel.each(totals)
    design_based = any(panel.each(lambda bundle: bundle.design_based).values())
    resampled = panel.estimate(shares_and_residuals) if design_based or panel.pooled else {}
    z = special.ndtri((1 + panel.level) / 2)
    summaries = {}
    for model, (subjects, x, observed, predicted, variance) in totals_by_model.items():
        effective_size = subjects
        chance = z * np.sqrt(variance / subjects)
        if model in resampled:
            half_widths = resampled[model].upper - resampled[model].value
            share_half_width, residual_half_width = np.reshape(half_widths, (2, -1))
            # The number of independent subjects that would give an interval of that width.
            numerator = np.where(share_half_width == 0, np.nan, z * z * observed * (1 - observed))
            effective_size = numerator / share_half_width**2
            if design_based:
                chance = residual_half_width
            else:  # Imputed subjects never count for more than observed ones.
                effective_size = np.fmin(effective_size, subjects)
        lower, upper = wilson(observed, effective_size, z)
        fields = np.array([x, observed, predicted, lower, upper, chance])
        summaries[model] = Binned(*fields[:, subjects > 0])
    return summaries


def intervals_on_new_data(panel: fi.Panel, summaries: dict[str, Binned]) -> dict[str, Binned]:
    """Blank the intervals that should not be drawn, and tell the panel which models have any.

    A model keeps them if it is scored on new data, allows intervals, and is one of few enough
    models for their bars to be told apart.
    """
    keeps_intervals = panel.each(
        lambda bundle: bundle.new_data and bundle.tested, models=panel.banded
    )
    to_draw = {}
    for model, summary in summaries.items():
        if keeps_intervals.get(model):
            to_draw[model] = summary
        else:
            to_draw[model] = summary._replace(lower=summary.x * np.nan, upper=summary.x * np.nan)
        has_bars = bool(np.isfinite(to_draw[model].lower).any())
        panel.has_intervals[model] = has_bars or panel.has_intervals.get(model, False)
    return to_draw
