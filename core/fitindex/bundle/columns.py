"""The columns that a plugin's function can ask for, each computed when it is first named.

A block is a run of rows short enough to stay in the processor's cache. Each class here is one kind
of block, and its `names` lists the columns that it offers.
"""

from collections.abc import Callable
from typing import ClassVar, TypeAlias

import numpy as np

from fitindex.arrays import ALL, Array, Rows, constant, layout
from fitindex.bundle.others import NONE, OtherName, Others
from fitindex.links import Link

ColumnName: TypeAlias = str | OtherName
"""One of a block's `names`, or a column of the caller's table."""


class ScoreBlock:
    """A block of scores. Subclasses add what is known about the subjects at each score."""

    names: ClassVar[tuple[str, ...]] = ("score", "p", "q", "log_p", "log_q", "logit")

    counts: Array | None = None
    """What each row of the block is multiplied by in a sum. None stands for all 1."""

    def __init__(self, link: Link, score: Callable[[], Array], **stored: Array) -> None:
        """`score` computes the scores if they are needed. `stored` has at least one column."""
        self.link = link
        self._compute_score = score
        self._computed: dict[ColumnName, Array] = {}
        self._stored = stored
        self.length = len(next(iter(stored.values())))

    def __getitem__(self, name: ColumnName) -> Array:
        if name not in self._computed:
            column = self._compute(name)
            column.setflags(write=False)  # Every plugin that names the column shares this array.
            self._computed[name] = column
        return self._computed[name]

    def _compute(self, name: ColumnName) -> Array:
        assert isinstance(name, str), "Only a block of observations has the table's columns."
        if name == "score":
            return self._compute_score()
        if name in self._stored:
            return self._stored[name].astype(float, copy=False)
        link_function: Callable[[Array], Array] = getattr(self.link, name)
        return link_function(self["score"])


class Block(ScoreBlock):
    """A block of observations. Each has an outcome and a score, and stands for `counts` subjects.

    With more than two classes, `score`, `p` and `y` have the axes (observation, class).
    """

    names = ("y", *ScoreBlock.names, "log_lik", "class_number")

    def __init__(
        self,
        link: Link,
        y: Array,
        score: Array,
        counts: Array | None,
        others: Others = NONE,
        rows: Rows = ALL,
        log_totals: Array | None = None,
    ) -> None:
        """`y` holds class numbers, and `rows` says where the block lies among `others`.

        For a matrix of logits, `log_totals` is the log-sum-exp of each row.
        """
        # The view can be made read-only without locking the array that it shows.
        super().__init__(link, lambda: score.astype(float, layout(score), copy=False).view(), y=y)
        self.others = others
        self.rows = rows
        self.codes = y
        self.counts = counts
        self.n_classes = 2 if score.ndim == 1 else score.shape[1]
        self._raw_score = score
        self._log_totals = log_totals

    def _compute(self, name: ColumnName) -> Array:
        if type(name) is OtherName:
            return self.others[name.column].at(self.rows)
        if name == "log_lik":
            return self._log_likelihoods()
        if name in ("p", "log_p") and self._log_totals is not None:
            log_p: Array = self["score"] - self._log_totals[:, None]
            if name == "p":
                np.exp(log_p, out=log_p)
            return log_p
        if name == "class_number":
            return self.codes.astype(np.intp)
        if name == "y" and self.n_classes > 2:
            one_hot: Array = (self.codes[:, None] == np.arange(self.n_classes)) * 1.0
            return one_hot
        return super()._compute(name)

    def _log_likelihoods(self) -> Array:
        """The log-probability of each observation's observed class."""
        if self.n_classes == 2:
            return self.link.log_lik(self["y"], self["score"])
        of_observed_class = self._raw_score[np.arange(self.length), self.codes].astype(float)
        if self._log_totals is None:  # Probabilities, or labels, whose link raises Undefined.
            return self.link.log_p(of_observed_class)
        log_lik: Array = of_observed_class - self._log_totals
        return log_lik


RANK_COLUMNS = frozenset({"placement", "tied"})
"""The columns that depend on all the scores, and not on one observation alone."""


class PlacementBlock(Block):
    """A block of observations that also offers the `RANK_COLUMNS`.

    `placement` is the share of the other class that an observation is ranked correctly against,
    and `tied` is the share that has the same score.
    """

    names = (*Block.names, *sorted(RANK_COLUMNS))

    def __init__(self, block: Block, rank_column: Callable[[ColumnName], Array]) -> None:
        self._block = block
        self._rank_column = rank_column
        self.counts = block.counts
        self.length = block.length

    def __getitem__(self, name: ColumnName) -> Array:
        return self._rank_column(name) if name in RANK_COLUMNS else self._block[name]


class PairBlock(Block):
    """The same observations under two models. The second's columns start with `reference_`."""

    names = tuple(
        prefix + name for prefix in ("", "reference_") for name in (*Block.names, "placement")
    )

    def __init__(self, model: Block, reference: Block, placement: Callable[[int], Array]) -> None:
        """`placement(side)` gives the placements under the model (0) or the reference (1)."""
        self._sides = (model, reference)
        self._placement = placement
        self.counts = model.counts
        self.length = model.length

    def __getitem__(self, name: ColumnName) -> Array:
        if isinstance(name, OtherName):
            return self._sides[0][name]
        side = 1 if name.startswith("reference_") else 0
        name = name.removeprefix("reference_")
        return self._placement(side) if name == "placement" else self._sides[side][name]


class Groups(ScoreBlock):
    """Groups of subjects who share a prediction. It stores `events`, and `size` or `non_events`."""

    names = (*ScoreBlock.names, "events", "non_events", "size")

    def _compute(self, name: ColumnName) -> Array:
        if name == "size" and name not in self._stored:
            return self["events"] + self["non_events"]
        if name == "non_events" and name not in self._stored:
            return self["size"] - self["events"]
        return super()._compute(name)


class Tally(Groups):
    """Distinct scores in ascending order, with the events and non-events at and below each."""

    names = (*Groups.names, "events_below", "non_events_below")

    def __init__(
        self, link: Link, score: Callable[[], Array], before: tuple[float, float], **stored: Array
    ) -> None:
        """`before` counts the non-events and the events below the block's first score."""
        super().__init__(link, score, **stored)
        self.before = before

    def _counts(self, name: str) -> Array:
        """Events or non-events, in their stored type: integers accumulate ten times faster."""
        if name in self._stored:
            return self._stored[name]
        return self._stored["size"] - self._stored["events"]

    def table(self) -> Array:
        """A row of non-events and a row of events, with a column for each score."""
        return np.stack([self._counts("non_events"), self._counts("events")])

    def totals(self) -> tuple[float, float]:
        """The numbers of non-events and of events in the whole block."""
        return self._counts("non_events").sum(), self._counts("events").sum()

    def _compute(self, name: ColumnName) -> Array:
        non_events_before, events_before = self.before
        if name == "events_below":
            return _running_total(self._counts("events"), events_before)
        if name == "non_events_below":
            return _running_total(self._counts("non_events"), non_events_before)
        return super()._compute(name)


def _running_total(counts: Array, start: float) -> Array:
    """For each position, `start` plus the counts that come strictly before it, as floats."""
    below = np.empty(len(counts), counts.dtype)
    below[:1] = 0
    counts[:-1].cumsum(out=below[1:])
    return below + float(start) if start else below.astype(float, copy=False)


class UntiedTally(Tally):
    """A tally with one subject at each score. That common case needs less work."""

    def _counts(self, name: str) -> Array:
        events = self._stored["events"]
        return events if name == "events" else 1 - events

    def totals(self) -> tuple[float, float]:
        events = self._stored["events"].sum()
        return self.length - events, events

    def _compute(self, name: ColumnName) -> Array:
        if name == "size":
            return constant(1.0, self.length)
        if name == "non_events_below":
            start = sum(self.before)
            subjects_below: Array = np.arange(start, start + self.length, dtype=float)
            return subjects_below - self["events_below"]
        return super()._compute(name)
