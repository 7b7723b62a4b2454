"""Where each entry falls among the distinct scores, for weights, resamples and paired tests."""

import numpy as np

from fitindex.arrays import Array, blocks
from fitindex.caching import cached


class Order:
    """A table has a row of non-events and a row of events, with a column for each of `scores`."""

    def __init__(self, y: Array, score: Array) -> None:
        self._order, self.scores = _sorted(score)
        rises = self.scores[1:] != self.scores[:-1]
        self._cells = np.zeros(len(y), np.intp)  # The place in a table of each entry, in order.
        self._cells[1:] = rises
        self._cells.cumsum(out=self._cells)
        if not rises.all():
            self.scores = self.scores[np.append(True, rises)]
        for rows in blocks(len(y)):
            self._cells[rows] += y.take(self._order[rows]) * np.intp(len(self.scores))

    def table(self, counts: Array | None) -> Array:
        """Whole counts come as integers, which accumulate ten times faster than floats."""
        if counts is None:
            return self._count(self._cells)
        spans = blocks(len(counts))
        whole = all((counts[rows] == counts[rows].round()).all() for rows in spans)
        kind = float if not whole else np.int32 if counts.sum() < 2**30 else np.int64
        table = np.zeros(2 * len(self.scores), kind)
        for rows in spans:
            np.add.at(table, self._cells[rows], counts.take(self._order[rows]).astype(kind))
        return table.reshape(2, -1)

    def table_of_draws(self, draws: Array) -> Array:
        return self._count(self._cell_of_entry.take(draws))

    def placements(self, counts: Array | None) -> Array:
        """For each entry, the share of the other class that it is ranked correctly against."""
        shares = np.empty((2, len(self.scores)))
        for out, counted in zip(shares, self.table(counts)[::-1], strict=True):
            through = counted.cumsum()
            for rows in blocks(len(out)):
                out[rows] = (2 * through[rows] - counted[rows]) * (0.5 / through[-1])
        np.subtract(1, shares[0], out=shares[0])  # A non-event is right against the events above.
        placements = np.empty(len(self._order))
        for rows in blocks(len(placements)):
            placements[self._order[rows]] = shares.take(self._cells[rows])
        return placements

    @cached
    def _cell_of_entry(self) -> Array:
        cells = np.empty_like(self._cells)
        cells[self._order] = self._cells
        return cells

    def _count(self, cells: Array) -> Array:
        return np.bincount(cells, None, 2 * len(self.scores)).reshape(2, -1)


def _sorted(score: Array) -> tuple[Array, Array]:
    """The order of the scores, and the scores in that order.

    An argsort of millions spends its time waiting for memory. Instead each position is packed under
    its score's leading bits for a plain sort, and the few that those bits misplace are put right.
    """
    score = score.astype(float, copy=False)
    if len(score) < 200_000:
        order = score.argsort()
        return order, score.take(order)
    mask, order = (1 << len(score).bit_length()) - 1, np.empty(len(score), np.int64)
    for rows in blocks(len(score)):
        bits = score[rows].view(np.int64)
        order[rows] = (bits ^ ((bits >> 63) & (2**63 - 1))) & ~mask | np.arange(
            rows.start, rows.stop
        )
    order.sort()
    alike = np.concatenate(
        [(order[1:][rows] ^ order[rows]).view(np.uint64) <= mask for rows in blocks(len(score) - 1)]
    )
    order &= mask
    ordered = score.take(order)
    if (ordered[1:] < ordered[:-1]).any():
        doubtful = np.flatnonzero(np.append(alike, False) | np.append(False, alike))
        right = doubtful[ordered[doubtful].argsort()]
        order[doubtful], ordered[doubtful] = order[right], ordered[right]
    return order, ordered
