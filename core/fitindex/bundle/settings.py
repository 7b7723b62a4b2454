"""What a bundle knows besides its data: the call's settings, and how the rows were sampled."""

from collections.abc import Hashable
from typing import NamedTuple, Protocol

from fitindex.arrays import Array, Rows
from fitindex.bundle.decision import Decision
from fitindex.bundle.follow_up import FollowUp
from fitindex.bundle.provenance import NO_VALID_FORM, NOT_WITH_CENSORING
from fitindex.notes import Note

DEFAULT_CUTOFF = 0.5
"""The default cutoff on a probability."""
_IMPUTED = Note(
    "pooled",
    "The method treats imputed values as observed, so it is not valid with multiple imputations.",
)


class Settings(NamedTuple):
    """What the call says about a bundle. `Bundle` explains the fields that it shares by name."""

    cutoff: float = DEFAULT_CUTOFF
    level: float = 0.95
    sampling_weighted: bool = False
    ordered: bool = False
    values_only: bool = False
    classes: tuple[Hashable, ...] = (0, 1)
    design_based: bool = False
    model: str = ""
    group: Hashable = None
    follow_up: FollowUp | None = None
    plain_baseline: bool = False
    """Whether a pseudo-R2 compares with an intercept alone, because the models' nulls differ."""
    pooled: bool = False
    """Whether the observations are those of several imputations, stacked."""
    imputations_differ: bool = False
    """Whether the imputations differ, so that a test that takes them as observed would not hold."""
    subjects: tuple[float, ...] | None = None
    """Under sampling weights, the subjects that were sampled from each class."""
    decision: Decision | None = None
    """The model's own way of classifying, unless the call set its cutoff."""

    @property
    def why_not_independent(self) -> str:
        """Why standard errors and tests for independent rows do not hold here, or empty text."""
        if self.design_based:
            return NO_VALID_FORM if self.follow_up is None else NOT_WITH_CENSORING
        return _IMPUTED if self.imputations_differ else ""

    def deciding_by(self, decision: Decision | None) -> "Settings":
        """These settings with a model's own decision and its cutoff, if there is one."""
        if decision is None:
            return self
        return self._replace(cutoff=decision.cutoff, decision=decision)


class Sampled(Protocol):
    """The sampling design of some observations, as far as a bundle needs it."""

    @property
    def subjects(self) -> Array | None:
        """The subjects that each observation stands for, or None if that is always 1."""

    @property
    def clusters(self) -> Array | None:
        """A number for each observation's cluster, or None if there are no clusters."""

    def mean_of(self, values: Array, rows: Rows) -> tuple[float, float, float]:
        """The mean of `values`, which belong to `rows`, with its standard error and its df."""
