"""The reductions, each as work on one part of the data and a way to merge the parts' answers.

Data in memory is one part, and partitioned data is many, so each reduction is written once.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from fitindex.arrays import Array, weighted_total
from fitindex.bundle.columns import Block, ColumnName, ScoreBlock
from fitindex.bundle.elementwise import Function, outputs
from fitindex.bundle.others import OtherName, Summary
from fitindex.bundle.ranking import Ranking
from fitindex.links import Link

Total: TypeAlias = Array | np.float64
Totals: TypeAlias = tuple[Total, ...] | list[Total]
"""A total for each output of a function: a tuple if it returned one, and else a list of one."""


class Part(Protocol):
    """Some of the data, as the reductions read it."""

    def blocks(self) -> Iterator[Block]: ...

    @property
    def ranking(self) -> Ranking: ...


class Query:
    """A reduction. By default its answers are sequences, which merge by adding item to item."""

    def partials(self, part: Part) -> Iterator[object]:
        """The answers for the pieces of one part, such as its blocks."""
        raise NotImplementedError

    def merge(self, first: Any, second: Any) -> Any:
        """The answer for two pieces of the data together."""
        return type(first)(left + right for left, right in zip(first, second, strict=True))

    def touches(self, below: float, through: float) -> bool:
        """Whether a part that holds the ranks in (below, through] has anything to add."""
        return True

    def other_columns(self) -> list[Any]:
        """The table's columns that the reduction reads, besides the outcome and the predictions."""
        return []

    def run(self, part: Part) -> Any:
        """The answer for one whole part."""
        with np.errstate(all="ignore"):
            return reduce(self.merge, self.partials(part))


@dataclass(frozen=True)
class Sum(Query):
    """The weighted total of `f`, whose arguments are the columns `names`."""

    f: Function
    names: tuple[ColumnName, ...]

    def other_columns(self) -> list[Hashable]:
        return [name.column for name in self.names if isinstance(name, OtherName)]

    def _evaluate(self, columns: ScoreBlock) -> tuple[bool, list[Array]]:
        """Call `f` on a block. Return whether it gave a tuple, and its outputs as arrays."""
        returned = self.f(*[columns[name] for name in self.names])
        return isinstance(returned, tuple), outputs(returned, columns.length)

    def totals(self, columns: ScoreBlock) -> Totals:
        """The answer for one block."""
        is_tuple, arrays = self._evaluate(columns)
        counts = columns.counts
        totals = [
            _total(array) if counts is None else weighted_total(counts, array) for array in arrays
        ]
        return tuple(totals) if is_tuple else totals

    def partials(self, part: Part) -> Iterator[Totals]:
        return (self.totals(block) for block in part.blocks())


@dataclass(frozen=True)
class SumBy(Sum):
    """Totals in groups. `f` returns each observation's group, and then the values to add.

    The answer has each group's subjects first, and then each value's totals.
    """

    groups: int | tuple[Hashable, ...]
    """How many group numbers there are, or else the labels that `f` returns in their place."""

    def partials(self, part: Part) -> Iterator[Totals]:
        """Give one answer for all the blocks, since the totals may be larger than a block is."""
        n_groups = len(self.groups) if isinstance(self.groups, tuple) else self.groups
        totals: list[Array] = []
        for block in part.blocks():
            _, (labels, *addends) = self._evaluate(block)
            group = self._group_numbers(labels, n_groups)
            if not totals:
                totals = [np.zeros((n_groups, *array.shape[1:])) for array in (group, *addends)]
            totals[0] += np.bincount(group, block.counts, n_groups)
            for total, addend in zip(totals[1:], addends, strict=True):
                if block.counts is not None:
                    addend = (addend.T * block.counts).T
                _add_by_group(total, group, addend)
        yield tuple(totals)

    def _group_numbers(self, group: Array, n_groups: int) -> Array:
        """The groups that `f` returned, as numbers from 0. An unknown group is refused."""
        if isinstance(self.groups, tuple):
            group = pd.Index(self.groups, dtype=object).get_indexer(pd.Index(group))
        group = group.astype(np.intp, copy=False)
        if group.min(initial=0) < 0 or group.max(initial=0) >= n_groups:
            raise ValueError(
                f"Groups must be numbered from 0 to {n_groups - 1}, or be among those listed."
            )
        return group


def _add_by_group(total: Array, group: Array, addend: Array) -> None:
    """Add each row of `addend` to its group's row of `total`, in place."""
    if addend.ndim == 1:
        total += np.bincount(group, addend, len(total))
    else:
        width = addend.shape[1]
        cells = group[:, None] * width + np.arange(width)
        np.add.at(total.ravel(), cells.ravel(), np.asarray(addend, float).ravel())


@dataclass(frozen=True)
class Ranked(Sum):
    """The total, or the largest value, of `f` over the distinct scores."""

    largest: bool = False
    cuts: Array | None = None
    """Ascending scores. If given, there is an answer for each interval that they mark off."""

    def partials(self, part: Part) -> Iterator[Totals]:
        return (self.totals(tally) for tally in part.ranking.tallies())

    def totals(self, columns: ScoreBlock) -> Totals:
        if self.cuts is None and not self.largest:
            return super().totals(columns)
        is_tuple, arrays = self._evaluate(columns)
        totals: list[Total]
        if self.cuts is None:
            totals = [array.max() for array in arrays]
        else:
            totals = list(self._by_interval(arrays, columns["score"], self.cuts))
        return tuple(totals) if is_tuple else totals

    def _by_interval(self, arrays: list[Array], score: Array, cuts: Array) -> Array:
        """The totals or maxima between the `cuts`, with the axes (output of `f`, interval)."""
        ends = score.searchsorted(cuts, "right")
        edges = np.concatenate([[0], ends, [len(score)]])
        # reduceat would give an empty interval the value at its edge, so those are skipped.
        is_occupied = edges[1:] > edges[:-1]
        starts = edges[:-1][is_occupied]
        table = np.full((len(arrays), len(is_occupied)), -np.inf if self.largest else 0.0)
        combine = np.maximum if self.largest else np.add
        for row, array in zip(table, arrays, strict=True):
            row[is_occupied] = combine.reduceat(array, starts, dtype=float)
        return table

    def merge(self, first: Totals, second: Totals) -> Any:
        if self.largest:
            return type(first)(map(np.maximum, first, second))
        return super().merge(first, second)


@dataclass(frozen=True)
class Locate(Query):
    """For the tie that holds each rank: its score, the subjects below it, and those up to it.

    A part answers with zeros for the ranks that it does not hold, so that answers can be added.
    """

    ranks: Array

    def _in_range(self, below: float, through: float) -> Array:
        return (self.ranks > below) & (self.ranks <= through)

    def touches(self, below: float, through: float) -> bool:
        return bool(self._in_range(below, through).any())

    def partials(self, part: Part) -> Iterator[tuple[Array, ...]]:
        ranking = part.ranking
        n_before = sum(ranking.before)
        in_part = self._in_range(n_before, ranking.through)
        score, below, through = ranking.locate(self.ranks[in_part] - n_before)
        answer = np.zeros((3, len(self.ranks)))
        answer[:, in_part] = score, below + n_before, through + n_before
        yield tuple(answer)


@dataclass(frozen=True)
class Describe(Query):
    """The `Summary` of one of the table's other columns."""

    column: Hashable

    def partials(self, part: Any) -> Iterator[Summary]:
        yield part.summary(self.column)

    def merge(self, first: Summary, second: Summary) -> Summary:
        if first.labels is not None and second.labels is not None:
            labels: tuple[Hashable, ...] | None
            labels = tuple(sorted({*first.labels, *second.labels}, key=str))
        else:
            labels = first.labels if second.labels is None else second.labels
        return Summary(first.missing + second.missing, first.examples or second.examples, labels)

    def other_columns(self) -> list[Hashable]:
        return [self.column]


class Store(Protocol):
    """Where a bundle's data lives: in memory, in a resample, or in partitions."""

    @property
    def link(self) -> Link: ...

    @property
    def class_counts(self) -> tuple[float, ...]: ...

    @property
    def spare(self) -> Collection[Hashable]:
        """The names by which a plugin might mean one of the table's other columns."""

    def summary(self, column: Hashable) -> Summary:
        """Describe one of the table's other columns. Raises Undefined if it is absent."""

    def reduce(self, query: Query) -> Any:
        """The answer to `query` for all the data."""


def unwrap(answer: Iterable[Total]) -> Any:
    """An answer in the shape that the function returned, with Python floats for scalars."""
    totals = tuple([total if total.ndim else float(total) for total in answer])
    return totals if isinstance(answer, tuple) else totals[0]


def _total(values: Array) -> Total:
    """The unweighted sum along the first axis, in double precision."""
    if values.dtype == bool and values.ndim == 1:
        return np.float64(np.count_nonzero(values))
    if not values.strides[0]:  # A constant.
        return np.float64(values[0]) * len(values)
    total: Total = np.add.reduce(values, 0, float)
    return total
