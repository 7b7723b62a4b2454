"""Where a model's predictions came from, which decides which tests are valid."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

from fitindex.arrays import Rows
from fitindex.bundle.fit import ModelDesign, RegressionFit
from fitindex.notes import Note

NOT_A_FIT = Note("needs_fit", "The measure needs a maximum-likelihood fit to these data.")
NO_VALID_FORM = Note(
    "needs_independence",
    "The method assumes independent, equally weighted rows, so it is not valid for these data.",
)
NOT_WITH_CENSORING = Note("needs_independence", "The method is not valid with censored outcomes.")
CUTOFF_IN_SAMPLE = Note(
    "cutoff_seen",
    "The cutoff was chosen on these data, so values at the cutoff are optimistic and are not "
    "tested.",
    "To correct for that, use fi.validate().",
)
_SUBGROUP = Note("needs_fit", "The model was fitted on all the rows, not on this subgroup alone.")


class AsDrawn(NamedTuple):
    """What a `Provenance` says of a case-control sample before it is weighted to a prevalence."""

    n_params: int | None
    reason: str
    model_design: ModelDesign | None
    offset: float
    """How much higher the model's log odds are for the sample than for the population."""


@dataclass(frozen=True)
class Provenance:
    """The one record of whether a model was fitted on the rows that it is scored on."""

    in_sample: bool | None = False
    """Whether these are training rows. If nobody can tell it is None, and they count as new."""
    n_params: int | None = None
    """Set only for a converged, unpenalised maximum-likelihood fit to exactly these rows."""
    reason: str = NOT_A_FIT
    """Why `n_params` is not set."""
    model_design: ModelDesign | None = None
    """The model's design on these rows."""
    fit: RegressionFit | None = None
    """The model's coefficients, whichever rows they were fitted on."""
    no_tests: str = ""
    """Why standard errors and tests from these rows would mislead, or empty text."""
    training_groups: tuple[Hashable, ...] = ()
    """The subgroups that hold the training rows, which are shown beside test samples."""
    suspected: bool = False
    """Whether the rows are said to be new, but the predictions look fitted to them."""
    cutoff_learnt: bool = False
    """Whether the cutoff was chosen by a rule, on whichever rows."""
    cutoff_in_sample: bool = False
    """Whether the cutoff was chosen on these rows."""
    as_drawn: AsDrawn | None = None
    """Set if the rows are weighted to a prevalence, but the model learnt without the weights."""

    def chose_cutoff_on(self, group: Hashable) -> bool:
        """Whether the model's cutoff was chosen on the rows of this subgroup."""
        return self.cutoff_in_sample or (self.cutoff_learnt and group in self.training_groups)

    @property
    def maximum_likelihood_fit(self) -> RegressionFit | None:
        """`fit`, if it is a maximum-likelihood fit to exactly these rows."""
        return None if self.n_params is None else self.fit

    @property
    def caveat(self) -> str:
        """Why tests of the fit on these rows hold only roughly, or empty text."""
        return self.fit.caveat if self.in_sample and self.fit is not None else ""

    @property
    def is_regression(self) -> bool:
        """Whether the model is known to be a regression, and so to be of limited flexibility."""
        return any(known is not None for known in (self.fit, self.model_design, self.n_params))

    def nested_with(self, other: "Provenance") -> bool | None:
        """Whether one fit's predictors span the other's, or None unless both designs are known."""
        first = self.maximum_likelihood_fit
        second = other.maximum_likelihood_fit
        if first is None or second is None:
            return None
        return first.spans(second) or second.spans(first)

    def part(self, rows: Rows, group: Hashable = None) -> "Provenance":
        """The provenance of some of the rows, within which the fit's tests do not hold."""
        in_sample = True if group in self.training_groups else self.in_sample
        model_design = None if self.model_design is None else self.model_design.take(rows)
        return replace(
            self,
            in_sample=in_sample,
            cutoff_in_sample=self.chose_cutoff_on(group),
            n_params=None,
            as_drawn=None,
            model_design=model_design,
            reason=_SUBGROUP if in_sample else self.reason,
        )
