import fitindex as fi
from fitindex_plugins.shared.recalibration import recalibrate


@fi.fit_index(
    label="Calibration intercept",
    shown="if_named",
    in_text="calibration intercept",
    subsample=True,
    aliases=["citl"],
    group="calibration",
    order=2,
    target=0,
    needs=["probabilities", "both_classes"],
    references=["Cox (1958)"],
    by_centre=True,
)
def calibration_in_the_large(bundle: fi.Bundle) -> fi.Result:
    """a in the logistic regression y ~ a + offset(logit p). Over 0, risks are underestimated.

    It is the intercept with the slope held at 1, and is undefined on a fit's own rows. The
    interval is Wald's with the sandwich variance.
    """
    return recalibrate(bundle, slope=False)
