"""The difference between two independent estimates, from their own intervals (MOVER).

MOVER is the method of variance estimates recovery. A Wald test from the two standard errors rejects
far too often where a small subgroup's AUC or share is near the end of its range.
"""

import math
from dataclasses import replace

from scipy import special

from fitindex.caveats import with_caveats
from fitindex.engine.info import IndexInfo
from fitindex.engine.result import Result
from fitindex.methods import Method
from fitindex.resampling.intervals import Uncertainty, scale_of, to_line, with_test

_INTERVAL = "the method of variance estimates recovery (MOVER)"
_ON_SCALE = Method(
    f"{_INTERVAL} with a z test on each measure's transformed scale",
    "Zou and Donner (2008)",
    "Altman and Bland (2003)",
)
_AT_EDGE = Method(
    f"{_INTERVAL} with a z test from the recovered variances",
    "Zou and Donner (2008)",
)


_UNPAIRED = "the unpaired Wald test"


def independent_change(
    new: Result, old: Result, info: IndexInfo, level: float, df: float
) -> Result:
    """Return one subgroup's estimate minus another's, by MOVER or else with a Wald test."""
    change = new.value - old.value
    if math.isfinite(change + new.lower + new.upper + old.lower + old.upper):
        by_mover = _from_intervals(new, old, info, level)
        return replace(by_mover, note=with_caveats(new.caveat, old.caveat))
    if new.std_error > 0 and old.std_error > 0:
        std_error = math.hypot(new.std_error, old.std_error)
        return with_test(change, Uncertainty(std_error, df, _UNPAIRED), level)
    return Result(change)


def _from_intervals(first: Result, second: Result, info: IndexInfo, level: float) -> Result:
    """Return the first estimate minus the second by MOVER. Both have intervals at this level."""
    difference = first.value - second.value
    margin_below = math.hypot(first.value - first.lower, second.upper - second.value)
    margin_above = math.hypot(first.upper - first.value, second.value - second.lower)

    # The test sets a distance from zero against a margin of error, which is z standard errors.
    bounds = scale_of(info)
    points = (first.value, first.lower, first.upper, second.value, second.lower, second.upper)
    if all(bounds[0] < point < bounds[1] for point in points):
        first_value, first_width = _on_unbounded_scale(first, bounds)
        second_value, second_width = _on_unbounded_scale(second, bounds)
        distance = first_value - second_value
        margin = math.hypot(first_width, second_width) / 2
        method = _ON_SCALE
    else:
        distance = difference
        margin = margin_below if difference > 0 else margin_above
        method = _AT_EDGE
    z = special.ndtri((1 + level) / 2)
    p_value = float(2 * special.ndtr(-abs(z * distance / margin))) if margin > 0 else math.nan
    return Result(
        difference,
        std_error=math.hypot(first.std_error, second.std_error),
        lower=difference - margin_below,
        upper=difference + margin_above,
        p_value=p_value,
        method=method,
    )


def _on_unbounded_scale(result: Result, bounds: tuple[float, float]) -> tuple[float, float]:
    """Return a value and the width of its interval, on the scale that removes these bounds."""
    value, _ = to_line(result.value, bounds)
    lower, _ = to_line(result.lower, bounds)
    upper, _ = to_line(result.upper, bounds)
    return value, upper - lower
