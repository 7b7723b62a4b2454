import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.confidence import (
    confidence_and_outcome,
    confidence_bins,
    is_new_multiclass_data,
)


@fi.fit_index(
    label="Confidence minus accuracy",
    in_text="confidence minus accuracy",
    subsample=True,
    group="calibration",
    order=7.5,
    target=0,
    range=(-1, 1),
    multiclass=True,
    headline=True,
    default_if=is_new_multiclass_data,
    references=["Guo, Pleiss, Sun and Weinberger (2017)"],
    by_centre=True,
)
def overconfidence(bundle: fi.Bundle) -> fi.Estimate:
    """The mean probability of the likeliest class, less the share of subjects who are in it.

    Over 0 a model is overconfident, and under 0 underconfident. It is for more than two classes.
    """
    if bundle.n_classes == 2:
        advice = 'Use the calibration slope instead: indices="calibration_slope".'
        raise fi.Undefined(
            fi.Note("needs_classes", "Confidence minus accuracy needs more than 2 classes.", advice)
        )
    _, confidence_by_bin, correct_by_bin = confidence_bins(bundle)  # The ECE needs these sums too.
    value = float((confidence_by_bin - correct_by_bin).sum() / bundle.n)
    estimate: fi.Estimate = bundle.estimate(_confidence_less_correct, value=value)
    return estimate


def _confidence_less_correct(class_number: Array, p: Array) -> Array:
    confidence, correct = confidence_and_outcome(class_number, p)
    return confidence - correct
