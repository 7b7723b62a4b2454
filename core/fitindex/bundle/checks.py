"""Turn the caller's scores and weights into arrays, refusing values that cannot be right."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fitindex import limits
from fitindex.arrays import BLOCK, Array, blocks
from fitindex.bundle.observations import Observations
from fitindex.errors import InputError, plain, sentences
from fitindex.links import PROBABILITY, Link


def numbers(values: Any, what: str) -> Array:
    """The `values` as floats, with NaN for missing ones. `what` names them in any refusal.

    Single-precision floats, and matrices of half-precision ones, keep their type. They are widened
    later, a block at a time.
    """
    try:
        if np.ma.isMaskedArray(values):
            values = np.ma.filled(values.astype(float), np.nan)
        elif hasattr(values, "iloc") and not _held_by_numpy(values):
            check_integers(values, what)
            values = values.to_numpy(float, na_value=np.nan)
        array = np.asarray(values)
        is_half_precision_matrix = array.dtype == np.float16 and array.ndim > 1
        if array.dtype in (np.float32, np.float64) or is_half_precision_matrix:
            return array
        if array.dtype.kind == "V" and np.can_cast(array.dtype, np.float32):  # Such as bfloat16.
            return array.astype(np.float32)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"they are of type {array.dtype}")
        check_integers(array, what)
        return array.astype(float)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be numbers, but {error}.") from error


def _held_by_numpy(values: Any) -> bool:
    """Whether a Series has a NumPy type, or a DataFrame has only NumPy's floats."""
    if values.ndim == 1:
        return isinstance(values.dtype, np.dtype)
    return all(isinstance(dtype, np.dtype) and dtype.kind == "f" for dtype in values.dtypes)


def check_integers(values: Any, what: str) -> None:
    """Refuse whole numbers so large that different ones would become the same float."""
    if values.ndim != 1 or values.dtype.kind not in "iuO":
        return
    present = values.dropna() if hasattr(values, "dropna") else values
    floats = np.asarray(present, float)
    huge = np.abs(floats) >= 2**53  # Past this, a float cannot hold every whole number.
    if huge.any():
        exact = np.asarray(present, object)[huge]
        if len(set(exact)) > len(set(floats[huge])):
            raise InputError(
                f"{what} are whole numbers as large as {max(exact, key=abs):,}, too large to tell "
                "apart as floats. Subtract a constant from them, or give their ranks."
            )


def check_scores(score: Array, link: Link, what: str) -> bool:
    """Refuse impossible probabilities, and say whether any score is missing."""
    if not score.size:
        return False
    if score.ndim == 2 and score.shape[1] > limits.CLASSES:
        raise InputError(
            f"{what} have {score.shape[1]:,} classes; the limit is {limits.CLASSES:,}."
        )
    minima, lows, highs = np.array([_extremes(block) for block in wide_blocks(score)]).T
    low = np.fmin.reduce(lows)
    high = np.fmax.reduce(highs)
    if link is PROBABILITY and (low < 0 or high > 1):
        raise InputError(
            f"{what} run from {plain(low)} to {plain(high)}, but probabilities lie in [0, 1]. "
            "Divide percentages by 100, or declare the scale: fi.Predictions(values, "
            'scale="logit") or scale="score".'
        )
    class_logits = score.ndim == 2 and link is not PROBABILITY
    if class_logits and 0 <= low < high <= 1 and _add_up_to_one(score[:1000]):
        raise InputError(
            f"{what} are declared as logits, but each row lies in [0, 1] and adds up to 1. "
            'Declare that model\'s predictions as scale="probability".'
        )
    if class_logits and np.isinf([low, high]).any() and np.isinf(score.max(axis=1)).any():
        raise InputError(f"{what} are logits, so the largest in each row must be finite.")
    return bool(np.isnan(minima).any())


def _add_up_to_one(rows: Array) -> bool:
    """Whether there are more than five complete rows, and each adds up to about 1."""
    totals = rows.sum(axis=1, dtype=float)
    totals = totals[~np.isnan(totals)]
    return len(totals) > 5 and bool((abs(totals - 1) < 0.02).all())


def wide_blocks(score: Array) -> Iterator[Array]:
    """Blocks of rows. Half precision is widened, as NumPy is slow with it."""
    wide = np.promote_types(score.dtype, np.float32)
    for rows in blocks(len(score), BLOCK // score[:1].size):
        yield score[rows].astype(wide, copy=False)


def _extremes(block: Array) -> tuple[float, float, float]:
    """The plain minimum, which is NaN if a value is missing, then the lowest and highest number."""
    minimum = block.min()
    if np.isnan(minimum):
        return minimum, np.fmin.reduce(block, None), np.fmax.reduce(block, None)
    return minimum, minimum, block.max()


def check_counts(values: Array, what: str, *, whole: bool, remedy: str = "") -> None:
    """Refuse negative, infinite and, where counts are meant, fractional values. NaN passes.

    `remedy` is advice to add to the refusal of a fraction.
    """
    for rows in blocks(len(values)):
        block = values[rows]
        impossible = (block < 0) | np.isinf(block)
        if impossible.any():
            raise InputError(
                f"{what} must be finite and not negative, but one is {block[impossible][0]:g}."
            )
        if not whole:
            continue
        fractional = np.floor(block) < block
        if fractional.any():
            cause = f"{what} must be whole numbers, but one is {plain(block[fractional][0])}."
            raise InputError(sentences(cause, remedy))
    if whole:
        check_total(values, what)


def check_total(subjects: Array, what: str) -> None:
    """Refuse a total past the limit, where counts of subjects would no longer be exact."""
    with np.errstate(over="ignore"):
        total = np.nansum(subjects, dtype=float)
    if total > limits.SUBJECTS:
        raise InputError(
            f"{what} add up to {total:.3g} subjects, and the limit is {limits.SUBJECTS:,}. "
            "Is one of them a code for a missing value?"
        )


def check_weights(values: Array, *, sampling: bool) -> None:
    """Refuse impossible frequency weights, or impossible or extreme `sampling` weights."""
    advice = "Frequency weights count subjects; for survey weights use sampling_weights=."
    what = "sampling_weights" if sampling else "weights"
    check_counts(values, what, whole=not sampling, remedy=advice)
    if not sampling:
        return
    largest = np.fmax.reduce(values, initial=0)
    if largest and not 1e-100 < largest < 1e100:
        raise InputError(f"The largest of the {what} is {largest:.3g}. Scale them to be near 1.")


def check_cutoff(cutoff: object, *, points: bool) -> None:
    """Refuse a cutoff that is not a probability or, for a score in `points`, a finite number."""
    if points and not (isinstance(cutoff, Real) and np.isfinite(float(cutoff))):
        raise InputError(f"cutoff must be a number of points, not {cutoff!r}.")
    if not points and not (isinstance(cutoff, Real) and 0 <= float(cutoff) <= 1):
        raise InputError(f"cutoff must be a probability, such as 0.5, not {cutoff!r}.")


def check_level(level: float) -> None:
    """Refuse a confidence level that is not strictly between 0 and 1."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def check_whole(name: str, value: object, least: int) -> None:
    """Refuse the `value` of the option `name`, unless it is a whole number from `least` up."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_bins(name: str, value: int, least: int) -> None:
    """As `check_whole(name, value, least)`, and also refuse more bins than the limit."""
    check_whole(name, value, least)
    if value > limits.BINS:
        raise InputError(f"{name} is {value:,}, and the limit is {limits.BINS:,}.")


def plain_observations(
    y: ArrayLike, p: ArrayLike, weights: ArrayLike | None, link: Link
) -> Observations:
    """Observations from vectors that need no aligning, recoding or dropping of missing values."""
    inputs: dict[str, Any] = {"y": y, "p": p}
    if weights is not None:
        inputs["weights"] = weights
    indexes = [values.index for values in inputs.values() if hasattr(values, "iloc")]
    arrays = {name: numbers(values, name) for name, values in inputs.items()}
    outcome = arrays["y"]
    score = arrays["p"]
    same_length = all(array.shape == (outcome.size,) for array in arrays.values())
    if not same_length or not all(indexes[0].equals(index) for index in indexes):
        raise InputError(
            "A Bundle takes vectors of one length and index. Use fi.bundles() to align them."
        )
    has_missing_scores = check_scores(score, link, "The predictions")
    if has_missing_scores or not ((outcome == 0) | (outcome == 1)).all():
        raise InputError(
            "A Bundle takes y of 0 and 1, and nothing missing. For other data, use fi.bundles()."
        )
    counts = None if weights is None else arrays["weights"].astype(float)
    observations = Observations(outcome.astype(np.uint8), score, counts, link)
    if counts is not None:
        # The check lets NaN pass, so a missing weight is shown to it as a negative one.
        check_weights(np.nan_to_num(counts, nan=-1, posinf=np.inf), sampling=False)
        observations = observations.take(counts > 0)
    if not len(observations.y):
        raise InputError("There are no rows.")
    return observations
