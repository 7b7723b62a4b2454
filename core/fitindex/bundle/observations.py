"""Predictions in memory, as weighted observations.

An observation is an outcome and a score that one or more subjects share.
"""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from fitindex.arrays import BLOCK, Array, Rows, blocks, class_totals, locked, take
from fitindex.bundle.columns import Block, ColumnName, PlacementBlock
from fitindex.bundle.order import Order, placements
from fitindex.bundle.others import NONE, Others, Summary
from fitindex.bundle.queries import Query
from fitindex.bundle.ranking import Ranking, Tallied, rank
from fitindex.caching import cached
from fitindex.links import SOFTMAX, Link, log_totals


class Observations:
    """One model's outcomes and scores. It is the `Store` of a bundle whose data are in memory.

    Args:
        y: Class numbers.
        score: A vector for two classes. For more it has the axes (observation, class).
        counts: Positive weights, or None if all are 1.
        link: Turns a score into a probability.
        others: The table's other columns, for the same observations.
    """

    def __init__(
        self, y: Array, score: Array, counts: Array | None, link: Link, others: Others = NONE
    ) -> None:
        self.y = locked(y)
        self.score = locked(score)
        self.counts = None if counts is None else locked(counts)
        self.link = link
        self.others = others
        self.spare = others.spare
        self.n_classes = 2 if score.ndim == 1 else score.shape[1]
        self.spans = blocks(len(y), BLOCK if score.ndim == 1 else BLOCK // self.n_classes)
        self._summaries: dict[Hashable, Summary] = {}

    @cached
    def class_counts(self) -> tuple[float, ...]:
        return tuple(class_totals(self.y, self.counts, self.n_classes).tolist())

    def block(self, rows: slice) -> Block:
        """The block for one of `spans`."""
        return self._single_block if len(self.spans) == 1 else self._new_block(rows)

    def _new_block(self, rows: slice) -> Block:
        counts = take(self.counts, rows)
        totals = self._log_totals[rows] if self.link is SOFTMAX else None
        return Block(self.link, self.y[rows], self.score[rows], counts, self.others, rows, totals)

    @cached
    def _single_block(self) -> Block:
        """Data that fit in one block keep that block, so that indices share its columns."""
        return self._new_block(self.spans[0])

    def blocks(self) -> Iterator[Block]:
        return map(self.block, self.spans)

    @cached
    def ranking(self) -> Ranking:
        return rank(self.y, self.score, self.counts, self.link)

    @cached
    def order(self) -> Order:
        return Order(self.y, self.score)

    @cached
    def placements(self) -> Array:
        """The share of the other class that each observation is ranked correctly against."""
        return locked(placements(self.y, self.score, self.counts, self.class_counts))

    @cached
    def tied(self) -> Array:
        """For each observation, the share of the other class that has the same score."""
        # With the table's two rows swapped, an observation's cell holds the other class.
        shares = self.order.table(self.counts)[::-1] / np.array(self.class_counts[::-1])[:, None]
        return locked(shares.ravel().take(self.order.cell_of_observation))

    def block_with_placements(self, rows: slice) -> PlacementBlock:
        """The block for one of `spans`, which also offers `placement` and `tied`."""

        def rank_column(name: ColumnName) -> Array:
            return self.tied[rows] if name == "tied" else self.placements[rows]

        return PlacementBlock(self.block(rows), rank_column)

    def probabilities(self, number: int) -> Array:
        """With more than two classes: each observation's probability of the class `number`."""
        score = self.score[:, number].astype(float)
        return np.exp(score - self._log_totals) if self.link is SOFTMAX else score

    @cached
    def _log_totals(self) -> Array:
        return np.concatenate([log_totals(self.score[rows]) for rows in self.spans])

    def take(self, rows: Rows) -> "Observations":
        counts = take(self.counts, rows)
        others = self.others.take(rows)
        return Observations(self.y[rows], self.score[rows], counts, self.link, others)

    def summary(self, column: Hashable) -> Summary:
        if column not in self._summaries:
            self._summaries[column] = self.others[column].summary()
        return self._summaries[column]

    def reduce(self, query: Query) -> Any:
        return query.run(self)


class Reweighting:
    """One resample of some observations: the positions drawn, or else new counts for them all."""

    def __init__(self, y: Array, n_classes: int, draws: Array | None, counts: Array | None) -> None:
        self.draws = draws
        self.counts = counts
        drawn_y = y if draws is None else y.take(draws)
        self.class_counts = tuple(class_totals(drawn_y, counts, n_classes).tolist())
        self._length = len(y)

    @cached
    def rows_and_counts(self) -> tuple[Array, Array]:
        """The positions of the observations that were drawn at all, and their counts."""
        counts = self.counts if self.draws is None else np.bincount(self.draws, None, self._length)
        assert counts is not None
        rows = (counts > 0).nonzero()[0]
        return rows, counts[rows].astype(float)


class Resampled:
    """The `Store` of a resample. Its ranking reuses the sorted order of the `source`."""

    def __init__(self, source: Observations, draw: Reweighting) -> None:
        self.source = source
        self.draw = draw
        self.link = source.link
        self.class_counts = draw.class_counts
        self.spare = source.spare

    @cached
    def observations(self) -> Observations:
        """The observations that were drawn at all, with their new counts."""
        rows, counts = self.draw.rows_and_counts
        source = self.source
        others = source.others.take(rows)
        return Observations(source.y[rows], source.score[rows], counts, self.link, others)

    def summary(self, column: Hashable) -> Summary:
        return self.source.summary(column)

    def blocks(self) -> Iterator[Block]:
        return self.observations.blocks()

    @cached
    def ranking(self) -> Ranking:
        order = self.source.order
        draws = self.draw.draws
        table = order.table(self.draw.counts) if draws is None else order.table_of_draws(draws)
        return Tallied.of(order.scores, table, self.link)

    def reduce(self, query: Query) -> Any:
        return query.run(self)
