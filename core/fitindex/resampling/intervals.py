"""Turn a value and its standard error into a confidence interval and a test."""

import math
from dataclasses import replace
from typing import NamedTuple

from scipy import special

from fitindex.caveats import with_caveats
from fitindex.engine.info import IndexInfo
from fitindex.engine.result import Result
from fitindex.methods import ON_SCALE, WITH_TEST, combined
from fitindex.notes import Note

Interval = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)
INFLATED = Note(
    "noise_inflated",
    "No interval: the measure is biased upwards, and only the bootstrap corrects for that.",
)
_CONSTANT = Note("no_variance", "No interval: the estimated standard error is zero.")


class Uncertainty(NamedTuple):
    """A standard error with its degrees of freedom. If the error is NaN, `note` says why."""

    std_error: float
    df: float = math.inf
    method: str = ""
    note: str = ""
    limits: Interval | None = None
    """The confidence limits, if they are not those of a t interval."""
    no_interval: str = ""
    """A reason to give the standard error alone."""
    caveat: str = ""
    """Why the interval, if there is one, holds only roughly."""


def scale_of(info: IndexInfo | None) -> Interval:
    """The bounds that the scale declared in an index's `info` sends to infinity.

    Both are finite for the logit scale, the lower one for the log scale, and neither otherwise.
    """
    if info is None or info.scale == "identity":
        return UNBOUNDED
    return info.range if info.scale == "logit" else (info.range[0], math.inf)


def to_line(value: float, bounds: Interval) -> tuple[float, float]:
    """Map a `value` within `bounds` to the real line, by the logit, the log or the identity.

    Returns the transformed value, and the transformation's derivative there, for the delta method.
    """
    low, high = bounds
    if math.isinf(low):
        return value, 1.0
    transformed = math.log(value - low)
    derivative = 1 / (value - low)
    if math.isfinite(high):
        transformed -= math.log(high - value)
        derivative += 1 / (high - value)
    return transformed, derivative


def from_line(line: float, bounds: Interval) -> float:
    """The value within `bounds` that `to_line` maps to `line`, a point on the real line."""
    low, high = bounds
    if math.isfinite(high):
        return low + (high - low) * float(special.expit(line))
    if math.isfinite(low):
        return low + math.exp(min(line, 700))  # A little past 700, exp overflows.
    return line


def t_interval(
    value: float, uncertainty: Uncertainty, level: float, bounds: Interval = UNBOUNDED
) -> Interval:
    """A t interval, built on a scale that keeps it within the bounds."""
    critical_t = float(special.stdtrit(uncertainty.df, (1 + level) / 2))
    half_width = critical_t * uncertainty.std_error
    low, high = bounds
    if not low < value < high:  # A value at a bound has no finite transform.
        return value - half_width, value + half_width
    centre, derivative = to_line(value, bounds)
    half_width *= derivative
    return from_line(centre - half_width, bounds), from_line(centre + half_width, bounds)


def t_test(value: float, uncertainty: Uncertainty) -> float:
    """The two-sided p-value against 0."""
    if not uncertainty.std_error > 0:
        return math.nan
    return float(2 * special.stdtr(uncertainty.df, -abs(value) / uncertainty.std_error))


def with_test(difference: float, uncertainty: Uncertainty, level: float) -> Result:
    """A difference with its t interval, and its test against 0."""
    if uncertainty.std_error < 1e-9 and abs(difference) < 1e-9:  # Equal, but for rounding.
        difference = 0.0
        uncertainty = uncertainty._replace(std_error=0.0)
    result = Result(difference, p_value=t_test(difference, uncertainty))
    return with_interval(result, uncertainty._replace(limits=None), level, None)


def with_interval(
    result: Result, uncertainty: Uncertainty, level: float, info: IndexInfo | None
) -> Result:
    """The result with a standard error and an interval. `info` is None for a difference.

    Any p-value stays, with its own method.
    """
    value = result.value
    uncertainty = _with_reasons_to_withhold(uncertainty, result, info)
    note = Note.of(result.note, uncertainty.note)
    test_method = "" if math.isnan(result.p_value) else result.method
    result = replace(
        result, std_error=math.nan, lower=math.nan, upper=math.nan, note=note, method=test_method
    )
    if math.isnan(uncertainty.std_error) or not math.isfinite(value):
        return result
    if uncertainty.std_error <= 1e-12 * max(abs(value), 1):
        return replace(result, std_error=0.0, note=Note.of(note, _CONSTANT))
    method = _describe_method(uncertainty, info, test_method)
    result = replace(result, std_error=uncertainty.std_error, method=method)
    if uncertainty.no_interval:
        return replace(result, note=Note.of(note, uncertainty.no_interval))
    lower, upper = uncertainty.limits or t_interval(value, uncertainty, level, scale_of(info))
    lowest, highest = UNBOUNDED if info is None else info.range
    qualified = with_caveats(note, uncertainty.caveat)
    return replace(result, lower=max(lower, lowest), upper=min(upper, highest), note=qualified)


def _with_reasons_to_withhold(
    uncertainty: Uncertainty, result: Result, info: IndexInfo | None
) -> Uncertainty:
    """Add any reason that the index or its result has for giving no interval."""
    if info is not None and info.no_interval:
        uncertainty = Uncertainty(math.nan, note=info.no_interval)
    elif info is not None and info.noise_inflated and uncertainty.limits is None:
        uncertainty = uncertainty._replace(no_interval=uncertainty.no_interval or INFLATED)
    return uncertainty._replace(no_interval=uncertainty.no_interval or result.no_interval)


def _describe_method(uncertainty: Uncertainty, info: IndexInfo | None, test_method: str) -> str:
    """Name the interval's method and scale, and the p-value's method if that is another."""
    method = uncertainty.method
    is_t_interval = not (uncertainty.limits or uncertainty.no_interval)
    if info is not None and info.scale != "identity" and is_t_interval:
        method = combined(ON_SCALE, method, info.scale)
    if test_method not in ("", method):
        method = combined(WITH_TEST, method, test_method)
    return method
