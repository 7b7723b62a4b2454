import math

import fitindex as fi
from fitindex_plugins.shared.checking import Outcomes, in_quotes, not_applicable, require_new_data

_LOWEST_TOLERATED = 0.8
_HIGHEST_TOLERATED = 1.25


@fi.report_warning(
    label="Over- or underconfidence",
    order=21,
    multiclass=True,
    requires=["overconfidence", "accuracy"],
    supports=["design", "censoring", "imputations", "validation"],
)
def overconfident(view: fi.View) -> Outcomes:
    """With many classes, the likeliest is right or wrong far more often than its probability says.

    That is, observed over expected is outside 0.8 to 1.25 for either, on new data and by over
    three standard errors.
    """
    if view.n_classes <= 2:
        raise not_applicable("With two classes, miscalibration is checked instead.")
    findings = require_new_data(view)
    accuracies = view.results("accuracy", uncertainty=False)
    for model, gap in view.results("overconfidence").items():
        if math.isnan(gap.std_error):
            findings.setdefault(model, fi.Undefined(gap.note))
        is_clear = gap.std_error > 0 and abs(gap.value) > 3 * gap.std_error
        if model in view.seen or not is_clear:
            continue
        accuracy = accuracies[model].value
        confidence = accuracy + gap.value
        if _is_tolerated(accuracy, confidence) and _is_tolerated(1 - accuracy, 1 - confidence):
            continue
        fault = "overconfident" if gap.value > 0 else "underconfident"
        findings[model] = fi.Note(
            fault,
            f"Model {{name}} is {fault}: it gives its most probable class {confidence:.1%} on "
            f"average, and is right for {accuracy:.1%} of the subjects.",
            'Try fi.Calibrated(model, "temperature").',
            name=in_quotes(model),
        )
    return findings


def _is_tolerated(observed: float, expected: float) -> bool:
    return _LOWEST_TOLERATED * expected <= observed <= _HIGHEST_TOLERATED * expected
