import math

import fitindex as fi
from fitindex_plugins.shared.checking import Outcomes, in_quotes, not_applicable

_WRONG_EVENT = "Check which outcome is the event."


@fi.report_warning(
    label="Reversed ranking",
    order=1,
    disqualifies=True,
    requires=["auc"],
    supports=["design", "censoring", "imputations", "validation"],
)
def reversed_ranking(view: fi.View) -> Outcomes:
    """A model whose AUC is under 0.5 by more than three standard errors is never called best."""
    if view.n_classes > 2:
        raise not_applicable("With more than two classes, their order is checked instead.")
    no_direction = not_applicable("A refitted model has no fixed direction that could be wrong.")
    findings: Outcomes = dict.fromkeys(view.refitted, no_direction)
    suspects = [
        model
        for model, auc in view.results("auc", uncertainty=False).items()
        if auc.value < 0.5 and model not in view.refitted
    ]
    if not suspects:  # Standard errors may take resampling, so they wait until one is needed.
        return findings
    aucs = view.results("auc")
    advice = view.each(_advice, models=suspects)
    for model in suspects:
        auc = aucs[model]
        is_steady = math.isfinite(auc.std_error) and "few_clusters" not in auc.codes
        allowance = 3 * auc.std_error if is_steady else 0.1
        if auc.value + allowance < 0.5:
            finding = f"Model {{model}} ranks subjects the wrong way round (AUC {auc.value:.2f})."
            hint = advice.get(model, _WRONG_EVENT)
            findings[model] = fi.Note("reversed_ranking", finding, hint, model=in_quotes(model))
    return findings


def _advice(bundle: fi.Bundle) -> str:
    """What to check first, which depends on the kind of model."""
    # A fit follows the coding of the event, so the event cannot be the fault.
    if bundle.n_params_as_drawn is not None:
        return "Look for an extreme value or a nonlinear effect."
    if bundle.link.points:
        return 'If more points are safer, say so with higher="safer".'
    return _WRONG_EVENT
