"""The number that a function or a scorer gives for an index's result."""

import math
import warnings

from fitindex.bundle.bundle import Bundle
from fitindex.bundle.reductions import BINARY_ONLY
from fitindex.engine.info import IndexInfo
from fitindex.engine.result import Result
from fitindex.notes import worded

_CODES_OF_PARTLY_UNDEFINED = {"zero_division", "absent_class"}


class UndefinedWarning(UserWarning):
    """An index is undefined for these rows. The message gives the reason and the value returned."""


def cannot_apply(result: Result) -> bool:
    """Whether an index is undefined because of the kind of input, and not for these rows alone."""
    return any(code.startswith("needs_") or code == BINARY_ONLY.code for code in result.codes)


def stand_in(info: IndexInfo, bundle: Bundle) -> float:
    """Return the value that an index declares for where it is undefined, which may be NaN."""
    declared = info.if_undefined
    return float(declared(bundle) if callable(declared) else declared)


def warn_if_undefined(name: str, result: Result, value: float, stacklevel: int) -> None:
    """Give the reason if `value` stands in for the result, or rests on a class that has none."""
    reason = worded(result.note, advice=False)
    if result.status != "ok":
        shown = "NaN" if math.isnan(value) else f"{value:g}"
        message = f"{name} is undefined, and is given as {shown}. {reason}"
    elif _CODES_OF_PARTLY_UNDEFINED.intersection(result.codes):
        message = f"{name} is undefined for some classes. {reason}"
    else:
        return
    warnings.warn(message, UndefinedWarning, stacklevel=stacklevel + 1)
