"""`fi.Calibrated`: a model whose predictions are recalibrated on data."""

from dataclasses import dataclass
from typing import Any, Literal

from fitindex.bundle.provenance import Provenance
from fitindex.data.sample import Sample
from fitindex.errors import InputError, check_choice
from fitindex.links import LOGIT
from fitindex.models.model import Scores
from fitindex.models.recalibration import METHODS
from fitindex.models.tally import without_censored
from fitindex.models.wrapped import FittedStep

Calibration = Literal["logistic", "isotonic", "temperature"]


@dataclass(frozen=True, eq=False)
class Calibrated:
    """A model with its predictions recalibrated on `data`.

    Assess the result on `test`, or with `validate`, which recalibrates in every resample.

    Args:
        model: Any model that `compare` takes.
        method: "logistic" fits a + b logit(p), or a + b points. "isotonic" fits a non-decreasing
            curve. "temperature" divides the logits by one number, and is the only method for more
            than two classes.
    """

    model: Any
    method: Calibration = "logistic"

    def __post_init__(self) -> None:
        check_choice("calibration method", self.method, METHODS)
        if isinstance(self.model, Calibrated):
            raise InputError("The model is already wrapped in fi.Calibrated. Choose one method.")

    def _check(self, scores: Scores, provenance: Provenance) -> None:
        """Refuse a model that the method cannot recalibrate, or would leave unchanged."""
        if scores.values.ndim > 1 and self.method != "temperature":
            raise InputError(
                f'Calibration by "{self.method}" is for two classes. With more, use "temperature".'
            )
        if scores.link.points and self.method == "temperature":
            raise InputError('Points have no logits for "temperature" to scale. Use "logistic".')
        model_design = provenance.model_design
        if (
            provenance.maximum_likelihood_fit is None
            or model_design is None
            or self.method == "isotonic"
        ):
            return
        # The score equations of such a fit are also those of its recalibration.
        canonical = model_design.link is LOGIT and model_design.family != "ordinal"
        if canonical and model_design.has_intercept and model_design.offset is None:
            raise InputError(
                f'Calibration by "{self.method}" would change nothing: on its training data, a '
                "logistic regression has a calibration slope of 1 and an intercept of 0. "
                "Recalibrate the model's predictions on other data."
            )

    def _learn(self, sample: Sample, scores: Scores) -> FittedStep:
        return METHODS[self.method](*without_censored(sample, scores))
