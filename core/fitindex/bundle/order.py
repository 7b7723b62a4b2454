"""Where each observation falls among the distinct scores, for weights, resamples and pairs."""

from collections.abc import Iterator, Sequence

import numpy as np

from fitindex.arrays import Array, blocks
from fitindex.caching import cached

_BLOCK = 32_768
_FIRST_FEW = 64
"""A fraction among this many counts saves looking at the others."""
_FEWEST_TO_PACK = 8_000
"""Fewer scores than this are sorted by a plain argsort."""


class Order:
    """The observations sorted once by score, so that any weights can then be tallied by score.

    A table has a row of non-events and a row of events, with a column for each of the distinct
    `scores`. An observation's cell is its position in the flattened table.
    """

    def __init__(self, y: Array, score: Array) -> None:
        self._order = np.empty(len(y), np.intp)
        self._cells = np.zeros(len(y), np.intp)  # The cell of each observation, in sorted order.
        distinct_scores = []
        n_done = 0
        for positions, starts in _ascending(score):
            rows = slice(n_done, n_done + len(positions))
            n_done = rows.stop
            self._order[rows] = positions
            self._cells[rows] = starts
            distinct_scores.append(score.take(positions if starts.all() else positions[starts]))
        self.scores = np.concatenate(distinct_scores, dtype=float)
        # Counting the starts after the first gives each observation's column.
        self._cells[:1] = 0
        self._cells.cumsum(out=self._cells)
        # Then the events move to the second row.
        for rows in blocks(len(y)):
            self._cells[rows] += y.take(self._order[rows]) * np.intp(len(self.scores))

    def table(self, counts: Array | None) -> Array:
        """The table of the observations' `counts`."""
        if counts is None:
            return self._count(self._cells)
        dtype = _type_of(counts)
        table: Array = np.zeros(2 * len(self.scores), dtype)
        for rows in blocks(len(counts)):
            np.add.at(table, self._cells[rows], counts.take(self._order[rows]).astype(dtype))
        return table.reshape(2, -1)

    def table_of_draws(self, draws: Array) -> Array:
        """The table of a resample, given the positions of the observations that were drawn."""
        return self._count(self.cell_of_observation.take(draws))

    @cached
    def cell_of_observation(self) -> Array:
        """Each observation's cell, in the original order of the observations."""
        cells = np.empty_like(self._cells)
        cells[self._order] = self._cells
        return cells

    def _count(self, cells: Array) -> Array:
        return np.bincount(cells, None, 2 * len(self.scores)).reshape(2, -1)


def _type_of(counts: Array) -> type:
    """The type to tally counts in. Whole ones become integers, which accumulate far faster."""
    spans = [slice(_FIRST_FEW), *blocks(len(counts))]
    if all((counts[rows] == counts[rows].round()).all() for rows in spans):
        return np.int32 if counts.sum() < 2**30 else np.int64
    return float


def tally_once(y: Array, score: Array, counts: Array) -> tuple[Array, Array]:
    """The table of one set of counts, and for each of its columns a position that has that score.

    This is far quicker than building an `Order`. Each count carries its outcome as its sign, so
    that one gather from memory fetches both.
    """
    signed: Array = np.empty(len(y), _type_of(counts))
    for rows in blocks(len(y), _BLOCK):
        signs = 2 * y[rows].astype(np.int8) - 1
        np.multiply(counts[rows], signs, out=signed[rows], casting="unsafe")
    table = np.empty((2, len(y)), signed.dtype)
    representatives = np.empty(len(y), np.intp)
    n_columns = 0
    for positions, starts in _ascending(score):
        in_order = signed.take(positions)
        columns = slice(n_columns, n_columns + len(positions))
        non_events, events = block_table = table[:, columns]
        np.maximum(in_order, 0, out=events)
        np.subtract(events, in_order, out=non_events)
        if not starts.all():
            first_of_ties = np.flatnonzero(starts)
            positions = positions[first_of_ties]
            columns = slice(n_columns, n_columns + len(positions))
            table[:, columns] = np.add.reduceat(block_table, first_of_ties, axis=1)
        representatives[columns] = positions
        n_columns = columns.stop
    if 2 * n_columns < len(y):  # A copy frees the room that the ties did not need.
        return table[:, :n_columns].copy(), representatives[:n_columns].copy()
    return table[:, :n_columns], representatives[:n_columns]


def placements(y: Array, score: Array, counts: Array | None, totals: Sequence[float]) -> Array:
    """Each observation's placement value, as in DeLong's method.

    For an event it is the share of non-events with a lower score, and for a non-event the share
    of events with a higher one. A tie counts half. `totals` counts the non-events and the events.
    """
    shares = np.empty(len(y))
    in_earlier_blocks = np.zeros(2)
    for positions, starts in _ascending(score):
        event = y.take(positions)
        # Axes (class, observation): the subjects up to and including each observation.
        below = np.empty((2, len(event)))
        if counts is None:
            below[1] = event.cumsum(dtype=np.intp)
            np.subtract(np.arange(1.0, len(event) + 1), below[1], out=below[0])
        else:
            (counts.take(positions) * [1 - event, event]).cumsum(axis=1, out=below)
        in_this_block = below[:, -1].copy()
        if not starts.all():  # Half of a tie counts as below.
            ends = np.flatnonzero(np.append(starts[1:], True))
            through = below.take(ends, axis=1)
            middle = through - np.diff(through, axis=1, prepend=0) / 2
            below = middle.repeat(np.diff(ends, prepend=-1), axis=1)
        below += in_earlier_blocks[:, None]
        below /= np.array(totals)[:, None]
        # Products choose between the classes, since np.where is slow on outcomes in no order.
        below[0] *= event
        shares[positions] = below[0] + (1 - below[1]) * (1 - event)
        in_earlier_blocks += in_this_block
    return shares


def _ascending(score: Array) -> Iterator[tuple[Array, Array]]:
    """Blocks of positions in order of score, each with a mask of those that start a new score.

    No tie is split between blocks. An argsort of millions spends its time waiting for memory.
    Instead each position is packed under its score's leading bits for a plain sort, and the few
    that those bits misplace are put right.
    """
    if len(score) < _FEWEST_TO_PACK:
        order = score.argsort()
        yield order, _starts(score.take(order))
        return
    position_mask = np.uint64((1 << len(score).bit_length()) - 1)
    packed = _packed_with_positions(score, position_mask)
    packed.sort()
    stop = 0
    while stop < len(packed):
        start = stop
        # The block runs on to the last score that has the same leading bits as its nominal end.
        nominal_end = packed[min(start + _BLOCK, len(packed) - 1)]
        stop = int(packed.searchsorted(nominal_end | position_mask, "right"))
        positions = (packed[start:stop] & position_mask).view(np.int64)
        starts = _starts(packed[start:stop] | position_mask)
        if not starts.all():
            _sort_by_full_score(score, positions, starts)
        yield positions, starts


def _packed_with_positions(score: Array, position_mask: np.uint64) -> Array:
    """Integers that have a score's leading bits above, and its position under `position_mask`."""
    packed = np.empty(len(score), np.uint64)
    ends = np.array([score.min(), score.max()])
    has_negatives = ends[0] < 0
    lowest, highest = _sortable(ends, has_negatives=has_negatives).tolist()
    unused_bits = 64 - max(highest - lowest, 1).bit_length()  # Leading bits that no score needs.
    for rows in blocks(len(score), _BLOCK):
        keys = _sortable(score[rows], has_negatives=has_negatives)
        keys -= lowest
        leading_bits = keys.view(np.uint64)
        leading_bits <<= np.uint64(unused_bits)
        leading_bits &= ~position_mask
        positions = np.arange(rows.start, rows.stop, dtype=np.uint64)
        np.bitwise_or(leading_bits, positions, out=packed[rows])
    return packed


def _sort_by_full_score(score: Array, positions: Array, starts: Array) -> None:
    """Correct `positions` and `starts` in place, wherever neighbours share their leading bits."""
    doubtful = np.flatnonzero(~(starts & np.append(starts[1:], True)))
    scores = score.take(positions[doubtful])
    if (scores[1:] < scores[:-1]).any():
        order = scores.argsort()
        positions[doubtful] = positions[doubtful[order]]
        scores = scores[order]
    starts[doubtful] = _starts(scores)


def _sortable(score: Array, *, has_negatives: bool) -> Array:
    """Integers that sort in the same order as the scores."""
    bits: Array = np.add(score, 0.0, dtype=float).view(np.int64)  # Adding zero turns -0.0 into 0.0.
    if has_negatives:  # Those sort backwards as integers, so their magnitude bits are flipped.
        bits ^= (bits >> 63) & (2**63 - 1)
    return bits


def _starts(ordered: Array) -> Array:
    """A mask of the values that differ from the one before. The first value counts as one."""
    starts = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=starts[1:])
    return starts
