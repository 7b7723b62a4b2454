"""The checks made before a plugin sees a bundle, and the checks of the number that it returns."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import repeat
from numbers import Real
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from fitindex.bundle.bundle import Bundle
from fitindex.bundle.estimate import Estimate
from fitindex.bundle.follow_up import NOT_FOLLOWED
from fitindex.bundle.pair import Pair
from fitindex.bundle.provenance import CUTOFF_IN_SAMPLE, NO_VALID_FORM, NOT_WITH_CENSORING
from fitindex.bundle.reductions import BINARY_ONLY
from fitindex.caveats import APPARENT, with_caveats
from fitindex.engine.info import FEATURES, BundleInfo, MeasureInfo, OutputInfo
from fitindex.engine.result import NUMBERS, Counts, Result
from fitindex.errors import PluginError, Undefined
from fitindex.notes import Note

Subject = TypeVar("Subject", Bundle, Pair)
"""What a plugin is run on: one model's bundle, or a pair of them."""
BARE_NAN = Note("nan", "The measure is undefined (NaN) for these data.")
_RANGE_TOLERANCE = 1e-9
"""Rounding may take a value this far outside its declared range."""
_numbers_of = attrgetter(*NUMBERS)
_texts_of = attrgetter("note", "aside", "method", "statistic")


def admitted(info: BundleInfo, subject: Subject) -> Subject:
    """The subject with the columns that a plugin declared. Raises Undefined for an unmet need."""
    bundles = (subject.reference, subject.model) if isinstance(subject, Pair) else (subject,)
    for bundle in bundles:
        _check_needs(info, bundle)
    if not info.columns:
        return subject
    return subject.with_columns(**{column: column for column in info.columns})


def unsupported(kind: str, info: OutputInfo, features: Collection[str]) -> str:
    """Why a table, plot or warning is not run on an analysis with these features, or empty text."""
    lacking = [name for name in FEATURES if name in features and name not in info.supports]
    if not lacking:
        return ""
    words = ", or ".join(FEATURES[name] for name in lacking)
    return Note(
        "not_supported", f"The {kind} {info.key!r} was not run, as it does not support {words}."
    )


def why_no_inference(info: MeasureInfo, bundle: Bundle) -> str:
    """Why a plugin's own standard errors and tests do not hold for this bundle, or empty text."""
    if info.at_cutoff and bundle._provenance.cutoff_in_sample:
        return CUTOFF_IN_SAMPLE
    # A design-based plugin allows for the sampling itself, so only the model can rule it out.
    return bundle._provenance.no_tests if info.design_based else bundle.no_tests


def without_invalid_inference(result: Result, info: MeasureInfo, subject: Bundle | Pair) -> Result:
    """A plugin's result, without inference that is invalid here, or with the caveat on it."""
    bundles = (subject.model, subject.reference) if isinstance(subject, Pair) else (subject,)
    reasons = [why_no_inference(info, bundle) for bundle in bundles]
    if any(reason is CUTOFF_IN_SAMPLE for reason in reasons):
        return replace(result._bare(), influence=None, note=Note.of(result.note, CUTOFF_IN_SAMPLE))
    if not any(reasons):
        return _with_caveat(result, info, bundles)
    if isinstance(subject, Pair) and not math.isnan(result.p_value):
        first_reason = next(reason for reason in reasons if reason)
        explanation = Note.of("No p-value is reported.", first_reason)
        result = replace(result, note=Note.of(result.note, explanation))
    return result._bare()


def _with_caveat(result: Result, info: MeasureInfo, bundles: Sequence[Bundle]) -> Result:
    """A result with the caveat, if any, that training rows put on its interval or test."""
    has_interval = not math.isnan(result.lower)
    is_tested = not math.isnan(result.p_value)
    if not (has_interval or is_tested) or all(bundle.new_data for bundle in bundles):
        return result
    caveats = [bundle.caveat for bundle in bundles]
    if has_interval and info.kind == "estimate":
        caveats = [APPARENT]  # Overfitting includes whatever a selection of terms adds to it.
    return replace(result, note=with_caveats(result.note, *caveats))


def _check_needs(info: BundleInfo, bundle: Bundle) -> None:
    """Raise Undefined, with the reason, unless the plugin applies to this bundle."""
    needs = info.needs
    measure = info if isinstance(info, MeasureInfo) else None
    kind = measure.kind if measure else ""
    if bundle.follow_up and not bundle.follow_up.identified and kind != "count":
        raise Undefined(NOT_FOLLOWED)
    if bundle.n_classes > 2 and not info.multiclass:
        raise Undefined(BINARY_ONLY)
    if "ordered" in needs and not bundle.ordered:
        raise Undefined(Note("needs_order", "The measure needs three or more ordered classes."))
    if measure and kind == "test" and (reason := why_no_inference(measure, bundle)):
        raise Undefined(reason)
    if "counts" in needs:
        penalised_under_design = bundle.design_based and measure and measure.penalised
        if bundle.sampling_weighted or penalised_under_design:
            raise Undefined(NO_VALID_FORM if bundle.follow_up is None else NOT_WITH_CENSORING)
    if "probabilities" in needs and bundle.link.points:
        bundle.link.p(np.empty(0))  # The link raises Undefined, with its own reason.
    if "fit" in needs:
        _ = bundle.n_params  # This raises Undefined, with the reason, unless the model is a fit.
    if "both_classes" in needs and not all(bundle.class_counts):
        if bundle.n_classes != 2:
            absent = "subjects in one of the classes"
        else:
            absent = "non-events" if bundle.n_events else "events"
        raise Undefined(Note("absent_class", f"There are no {absent} among these rows."))


def checked(result: object, info: MeasureInfo) -> Result:
    """A plugin's answer as a sound result, which names the method of any interval or test."""
    if isinstance(result, Estimate):
        result = Result(result.value, influence=result)
    elif not isinstance(result, Result):
        result = Result(
            _as_float(result, "The plugin must return a number, an Estimate or a fi.Result")
        )
    elif result.status == "undefined":
        raise Undefined(result.note)
    elif result.status != "ok":
        raise PluginError(result.note or f"The plugin returned the status {result.status!r}.")
    else:
        result = _with_plain_floats(result)
        _check_fields(result)
        if not result.method and _has_test_or_interval(result):
            result = replace(result, method=info.method or f"the plugin {info.key}'s own method")
    if math.isnan(result.value):
        raise Undefined(result.note or BARE_NAN)
    low, high = info.range
    if not low - _RANGE_TOLERANCE <= result.value <= high + _RANGE_TOLERANCE:
        text = f"The plugin returned {result.value}, outside its range of {low} to {high}."
        raise PluginError(Note("out_of_range", text))
    return result


def _has_test_or_interval(result: Result) -> bool:
    return not math.isnan(result.p_value) or not math.isnan(result.lower)


def _with_plain_floats(result: Result) -> Result:
    """The result with each of its numbers as a Python float."""
    numbers = _numbers_of(result)
    if set(map(type, numbers)) == {float}:
        return result
    floats: dict[str, Any] = {
        name: _as_float(number, f"The result's {name} must be a number")
        for name, number in zip(NUMBERS, numbers, strict=True)
    }
    return replace(result, **floats)


def _check_fields(result: Result) -> None:
    """Refuse a result whose fields have the wrong types or impossible values."""
    if not all(map(isinstance, _texts_of(result), repeat(str))):
        raise PluginError("The result's note, aside, method and statistic must be text.")
    if result.influence is not None and not isinstance(result.influence, Estimate):
        raise PluginError("The result's influence must be an Estimate.")
    if result.details and len({len(column) for column in result.details.values()}) > 1:
        raise PluginError("The columns of the result's details must have one length.")
    if result.lower > result.upper:
        raise PluginError("The lower end of the result's interval is above the upper end.")
    if result.p_value < 0 or result.p_value > 1:
        raise PluginError(f"The plugin returned a p-value of {result.p_value}.")
    if result.proportion is not None:
        _check_counts("proportion", result.proportion, result.value)
        if result.observed_expected is not None:
            raise PluginError("Give proportion or observed_expected, not both.")
        if result.value > 1 + _RANGE_TOLERANCE:
            raise PluginError("The numerator of the result's proportion is above the denominator.")
    if result.observed_expected is not None:
        _check_counts("observed_expected", result.observed_expected, result.value)


def _check_counts(name: str, counts: Counts, value: float) -> None:
    """Refuse a numerator and a denominator that are not counts, or do not give the `value`."""
    rule = f"The result's {name} must be a tuple of two numbers"
    if not isinstance(counts, tuple) or len(counts) != 2:
        raise PluginError(f"{rule}: the numerator and the denominator.")
    numerator = _as_float(counts[0], rule)
    denominator = _as_float(counts[1], rule)
    if math.isnan(value):  # The result is undefined, as it would be without counts.
        return
    if not (numerator >= 0 and 0 < denominator < math.inf):
        raise PluginError(
            f"The result's {name} needs a numerator of at least 0 and a denominator above 0."
        )
    if not math.isclose(numerator / denominator, value, rel_tol=1e-6, abs_tol=_RANGE_TOLERANCE):
        raise PluginError(
            f"The result's {name} is {numerator:g} / {denominator:g}, but its value is {value:g}."
        )


def _as_float(value: object, rule: str) -> float:
    """A real number as a float. Anything else is refused, in a message that starts with `rule`."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, float | Real):
        advice = " Use fi.Result.of(estimate, ...)." if isinstance(value, Estimate) else ""
        raise PluginError(f"{rule}, not {type(value).__name__}.{advice}")
    return float(value)
