"""Observations in ascending order of score, read as blocks of distinct scores.

A tie is all the subjects who have one score, even if that is a single subject.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import partial

import numpy as np

from fitindex.arrays import BLOCK, Array, Rows, blocks
from fitindex.bundle.columns import Block, Tally, UntiedTally
from fitindex.bundle.order import tally_once
from fitindex.caching import cached
from fitindex.links import PROBABILITY, Link

_MAGNITUDE_BITS = np.int64(2**63 - 1)


class Ranking(ABC):
    """Sorted observations. On partitioned data they are one range of scores among many."""

    link: Link
    before: tuple[float, float] = (0.0, 0.0)
    """The non-events and the events in the ranges below this one."""
    through = math.inf
    """The last rank that this range holds."""
    block = BLOCK
    """The length of a block."""

    @abstractmethod
    def _spans(self) -> list[slice]:
        """Blocks that split no tie."""

    @abstractmethod
    def _tally(self, span: slice, before: tuple[float, float]) -> Tally:
        """The distinct scores in a block, given the non-events and events `before` the block."""

    @abstractmethod
    def whole(self) -> Tally:
        """Every distinct score in one block."""

    @abstractmethod
    def locate(self, ranks: Array) -> tuple[Array, Array, Array]:
        """For the tie that holds each rank: its score, and the subjects below and up to it."""

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """The observations, a block at a time."""

    @cached
    def _single_tally(self) -> Tally:
        """Data that fit in one block keep their tally, so that indices share its columns."""
        return self.whole()

    def tallies(self) -> Iterator[Tally]:
        """The distinct scores in ascending order, a block at a time."""
        spans = self._spans()
        if len(spans) == 1 and self.before == (0, 0):
            yield self._single_tally
            return
        non_events_before, events_before = self.before
        for span in spans:
            tally = self._tally(span, (non_events_before, events_before))
            yield tally
            non_events, events = tally.totals()
            non_events_before = non_events_before + non_events
            events_before = events_before + events


class Packed(Ranking):
    """Unweighted observations, each an integer that holds the score above a bit for the outcome.

    One vectorised sort orders them, several times faster than an argsort. A float below 2 in
    magnitude has a spare bit, so signed scores are first multiplied by `scale`, a power of two.
    Probabilities need no scaling, and their `scale` is None.
    """

    def __init__(self, y: Array, score: Array, link: Link, scale: float | None) -> None:
        self.link = link
        self.scale = scale
        self.packed = np.empty(len(y), np.int64)
        for rows in blocks(len(y)):
            bits = self.packed[rows]
            np.multiply(score[rows], scale or 1.0, out=bits.view(float), dtype=float)
            if scale is not None:  # A float's sign and magnitude become a signed integer.
                bits[:] = np.sign(bits) * (bits & _MAGNITUDE_BITS)
            bits <<= 1  # This also drops the sign of -0.0.
            bits |= y[rows]
        self.packed.sort()
        self._untied_spans: set[tuple[int | None, int | None]] = set()

    def _spans(self) -> list[slice]:
        spans = []
        start = 0
        while start + self.block < len(self.packed):
            # With its outcome bit set, a key is the highest that its tie can hold.
            top_of_tie = self.packed[start + self.block] | 1
            stop = int(self.packed.searchsorted(top_of_tie, "right"))
            spans.append(slice(start, stop))
            start = stop
        if start < len(self.packed):
            spans.append(slice(start, len(self.packed)))
        return spans

    def _tally(self, span: slice, before: tuple[float, float]) -> Tally:
        packed = self.packed[span]
        if packed[0] >> 1 == packed[-1] >> 1:  # One tie, which may be of any length.
            size = np.array([len(packed)])
            events = size - packed.searchsorted(packed[0] | 1)
            score = partial(_decode, packed[:1], self.scale)
            return Tally(self.link, score, before, events=events, size=size)
        events = packed & 1
        bounds = (span.start, span.stop)
        if bounds not in self._untied_spans:
            rises = _rises(packed)
            if not rises.all():
                tie_ends = np.append(np.flatnonzero(rises), len(packed) - 1)
                size = _increments(tie_ends + 1)
                events = _increments(events.cumsum()[tie_ends])
                score = partial(_decode, packed[tie_ends], self.scale)
                return Tally(self.link, score, before, events=events, size=size)
            self._untied_spans.add(bounds)
        return UntiedTally(self.link, partial(_decode, packed, self.scale), before, events=events)

    def whole(self) -> Tally:
        return self._tally(slice(None), self.before)

    def locate(self, ranks: Array) -> tuple[Array, Array, Array]:
        keys = self.packed[np.ceil(ranks).astype(np.int64) - 1]
        # Clearing and setting the outcome bit gives the two ends of each key's tie.
        below = self.packed.searchsorted(keys & ~1)
        through = self.packed.searchsorted(keys | 1, "right")
        return _decode(keys, self.scale), below.astype(float), through.astype(float)

    def blocks(self) -> Iterator[Block]:
        for rows in blocks(len(self.packed), self.block):
            packed = self.packed[rows]
            yield Block(self.link, packed & 1, _decode(packed, self.scale), None)


class Tallied(Ranking):
    """Distinct scores with their counts, for weighted observations and for resamples."""

    def __init__(self, score: Array, table: Array, link: Link, occupied: Array | None) -> None:
        """`table` has a row of non-events and a row of events, and no empty column.

        `occupied` has the position in `score` of each column, unless those are 0, 1, 2 and so on.
        """
        self.link = link
        self._score = score
        self._occupied = occupied
        self.non_events, self.events = table

    @classmethod
    def of(cls, score: Array, table: Array, link: Link) -> "Tallied":
        """The ranking of a table with a column for each `score`. Empty scores are left out."""
        is_occupied = table[0] + table[1] > 0
        if np.count_nonzero(is_occupied) == len(score):
            return cls(score, table, link, None)
        occupied = is_occupied.nonzero()[0]
        return cls(score, table.take(occupied, 1), link, occupied)

    def _spans(self) -> list[slice]:
        return blocks(len(self.events), self.block)

    def _tally(self, span: slice, before: tuple[float, float]) -> Tally:
        score = partial(_occupied_scores, self._score, self._occupied, span)
        return Tally(
            self.link, score, before, events=self.events[span], non_events=self.non_events[span]
        )

    def whole(self) -> Tally:
        return self._tally(slice(None), self.before)

    @cached
    def _cumulative(self) -> Array:
        """A 0, and then the subjects up to and including each score."""
        cumulative = np.zeros(len(self.events) + 1, self.events.dtype)
        np.add(self.non_events, self.events, out=cumulative[1:])
        return cumulative.cumsum(out=cumulative)

    def locate(self, ranks: Array) -> tuple[Array, Array, Array]:
        cumulative = self._cumulative
        if cumulative.dtype != float:  # A search for floats would convert the whole array.
            ranks = np.ceil(ranks).astype(cumulative.dtype)
        ends = cumulative.searchsorted(ranks).clip(1, len(self.events))
        score = _occupied_scores(self._score, self._occupied, ends - 1)
        return score, cumulative[ends - 1] * 1.0, cumulative[ends] * 1.0

    def blocks(self) -> Iterator[Block]:
        for span in self._spans():
            for y, counts in enumerate((self.non_events[span], self.events[span])):
                rows = np.flatnonzero(counts)
                score = _occupied_scores(self._score, self._occupied, span)[rows]
                yield Block(self.link, np.full(len(rows), y), score, counts[rows].astype(float))


def rank(y: Array, score: Array, counts: Array | None, link: Link) -> Ranking:
    """Sort observations in the fastest way that loses no bit of a score."""
    if counts is None:
        if link is PROBABILITY:
            return Packed(y, score, link, None)
        largest = max(float(score.max()), -float(score.min()), 1.0)
        if largest < 1e300:
            _, exponent = math.frexp(largest)
            try:
                with np.errstate(under="raise"):
                    return Packed(y, score, link, 2.0**-exponent)
            except FloatingPointError:  # Scaling would lose bits of the smallest scores.
                pass
        counts = np.ones(len(y))
    table, representatives = tally_once(y, score, counts)
    return Tallied(score, table, link, representatives)


# A ranking keeps its tally. These are not methods, so that the tally does not keep the ranking too.


def _rises(packed: Array) -> Array:
    """Whether each observation after the first has a higher score than the one before."""
    rises: Array = (packed[1:] ^ packed[:-1]).view(np.uint64) > 1
    return rises


def _decode(packed: Array, scale: float | None) -> Array:
    """The scores that packed integers hold."""
    keys = packed >> 1
    if scale is None:
        return keys.view(float)
    scores: Array = np.copysign(np.abs(keys).view(float), keys) / scale
    return scores


def _occupied_scores(score: Array, occupied: Array | None, rows: Rows) -> Array:
    """Some `rows` of the scores that have subjects."""
    return score[rows if occupied is None else occupied[rows]].astype(float, copy=False)


def _increments(running_total: Array) -> Array:
    """The inverse of a cumulative sum."""
    increments = running_total.copy()
    increments[1:] -= running_total[:-1]
    return increments
