import pandas as pd
from scipy import special

import fitindex as fi
from fitindex_plugins.shared.checking import Outcomes, in_quotes, not_applicable


@fi.report_warning(
    label="Uneven calibration",
    order=25,
    supports=["design", "censoring", "imputations", "validation"],
)
def uneven_folds(view: fi.View) -> Outcomes:
    """In cross-validation, O/E differs between the folds by a factor of 1.5, and significantly."""
    if view.method != "cv" or view.n_classes > 2:
        raise not_applicable("The check is for the cross-validation of two classes.")
    folds = view.folds()
    if "oe_ratio" not in folds or "events" not in folds:
        advice = 'Add "oe_ratio" to indices=.'
        raise fi.Undefined(fi.Note("not_validated", "O/E was not validated.", advice))
    # Later rounds hold out the same subjects again, so they are no new evidence.
    in_first_round = folds["round"] == folds["round"].iloc[0]
    folds = folds[in_first_round & (folds["oe_ratio"] > 0)]
    findings: Outcomes = {}
    for model, design_effect in view.each(_weighting_effect).items():
        model_folds = folds[folds["model"] == model]
        if _are_uneven(model_folds, design_effect):
            ratios = model_folds["oe_ratio"]
            findings[model] = fi.Note(
                "uneven_folds",
                "The calibration of model {model} differs between the held-out groups: the ratio "
                f"of observed to expected events runs from {ratios.min():.1f} to "
                f"{ratios.max():.1f}.",
                model=in_quotes(model),
            )
    return findings


def _are_uneven(folds: pd.DataFrame, design_effect: float) -> bool:
    """Whether one model's O/E varies widely over its folds, and Pearson's test rejects O = E."""
    ratios = folds["oe_ratio"]
    observed = folds["events"]
    expected = observed / ratios
    if not (len(folds) > 1 and expected.median() >= 5 and ratios.max() > 1.5 * ratios.min()):
        return False
    statistic = ((observed - expected) ** 2 / expected).sum() / design_effect
    return bool(special.chdtrc(len(folds), statistic) < 0.001)


def _weighting_effect(bundle: fi.Bundle) -> float:
    """How many times unequal sampling weights raise the variance of the events, after Kish."""
    if not bundle.sampling_weighted:
        return 1.0
    event_weights = bundle.counts * bundle.each(lambda y: y)
    squared_weights = event_weights @ (event_weights / bundle.subjects)
    sampled_events = bundle.class_subjects[1]
    return float(squared_weights * sampled_events / bundle.n_events**2)
