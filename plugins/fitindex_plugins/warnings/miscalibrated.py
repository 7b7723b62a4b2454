import math

import fitindex as fi
from fitindex_plugins.shared.checking import Outcomes, in_quotes, not_applicable, require_new_data

_LOWEST_TOLERATED = 0.8
_HIGHEST_TOLERATED = 1.25
_ADVICE = "Try fi.Calibrated()."
_NO_TEST = fi.Note("no_valid_test", "The calibration slope or O/E has no interval here.")


@fi.report_warning(
    label="Miscalibration",
    order=20,
    requires=["calibration_slope", "oe_ratio"],
    supports=["design", "censoring", "imputations", "validation"],
)
def miscalibrated(view: fi.View) -> Outcomes:
    """On test data, O/E or the calibration slope is outside 0.8 to 1.25, and significantly so.

    A model that gave probability 0 to an outcome that occurred has no slope, and is flagged too.
    """
    if view.n_classes > 2:
        raise not_applicable("With more than two classes, overconfidence is checked instead.")
    outcomes = require_new_data(view)
    ratios = view.results("oe_ratio")
    slopes = view.results("calibration_slope")
    for model in [model for model in view.models if model not in outcomes]:
        reason = fi.Note.of(view.reasons.get(model, ""))
        finding = fi.Note.of(
            _level_note(model, ratios[model]) if model in ratios else "",
            _slope_note(model, slopes[model]) if model in slopes else "",
            _certainty_note(model) if "infinite" in reason.codes else "",
        )
        is_testable = all(
            model in results and not math.isnan(results[model].lower)
            for results in (ratios, slopes)
        )
        outcomes[model] = finding if finding or is_testable else fi.Undefined(reason or _NO_TEST)
    return outcomes


def _level_note(model: str, ratio: fi.Result) -> str:
    if not _is_far_from_one(ratio):
        return ""
    fault = "underestimates" if ratio.value > 1 else "overestimates"
    return fi.Note(
        "miscalibrated_level",
        f"Model {{model}} {fault} risk: observed events are {ratio.value:.0%} of those predicted.",
        _ADVICE,
        model=in_quotes(model),
    )


def _slope_note(model: str, slope: fi.Result) -> str:
    if not _is_far_from_one(slope):
        return ""
    fault = "too extreme" if slope.value < 1 else "too moderate"
    if slope.value <= 0:
        fault = "not higher for the events"
    return fi.Note(
        "miscalibrated_slope",
        f"The risks from model {{model}} are {fault} (calibration slope {slope.value:.2f}).",
        _ADVICE,
        model=in_quotes(model),
    )


def _certainty_note(model: str) -> str:
    finding = "Model {model} gave probability 0 to an outcome that occurred."
    return fi.Note("certain_and_wrong", finding, _ADVICE, model=in_quotes(model))


def _is_far_from_one(result: fi.Result) -> bool:
    """Whether a value is both far from 1 and clearly so.

    Clearly means that 1 is over 1.2 times as far from the value as the interval's limit is.
    """
    limit_towards_one = result.lower if result.value > 1 else result.upper
    is_clear = abs(result.value - 1) > 1.2 * abs(result.value - limit_towards_one)
    return is_clear and not _LOWEST_TOLERATED <= result.value <= _HIGHEST_TOLERATED
