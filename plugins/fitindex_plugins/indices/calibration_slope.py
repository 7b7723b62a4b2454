import fitindex as fi
from fitindex_plugins.shared.concordance import concordance
from fitindex_plugins.shared.recalibration import recalibrate, refuse_training_fit


@fi.fit_index(
    label="Calibration slope",
    headline=True,
    in_text="calibration slope",
    subsample=True,
    group="calibration",
    order=1,
    target=1,
    needs=["probabilities", "both_classes"],
    references=["Cox (1958)"],
    by_centre=True,
)
def calibration_slope(bundle: fi.Bundle) -> fi.Result:
    """b in the logistic regression y ~ a + b logit(p). Under 1, predictions are too extreme.

    It is undefined on a fit's own rows, where it is 1 by construction. A prediction of exactly 0
    or 1 adds nothing if it is right, and leaves the slope undefined if it is wrong. The interval is
    Wald's with the sandwich variance, which holds when the risks are wrong in other ways too.
    """
    refuse_training_fit(bundle)
    counts = concordance(bundle)
    if not counts.concordant or not counts.discordant:
        finding = (
            "The calibration slope has no finite estimate: the predictions are constant, or "
            "separate the outcomes perfectly."
        )
        raise fi.Undefined(fi.Note("no_finite_estimate", finding))
    return recalibrate(bundle, slope=True)
