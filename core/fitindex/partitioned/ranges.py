"""Regroup a model's predictions by range of score, so that ranks are exact and ties stay whole.

This is a sample sort. Each partition is sorted, and gives some of its scores to choose cut points
from. Each is then cut at those points, and the pieces of each range are merged.

Sorted scores take one of two forms. Packed ones are integers that hold a probability above a bit
for the outcome, as in `Packed`. The rest are a `_ScoreCounts`.
"""

import copy
import ctypes
import os
import platform
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from fitindex.arrays import Array, blocks
from fitindex.bundle.columns import Block
from fitindex.bundle.ranking import Packed, Ranking, rank
from fitindex.errors import import_extra
from fitindex.links import PROBABILITY, SCALES
from fitindex.partitioned.partition import PartitionReader
from fitindex.partitioned.unchanged import CheckedTable, ColumnNames, check_same, fingerprint

if TYPE_CHECKING:
    from dask.delayed import Delayed

_PACKED_SCORES_PER_RANGE = 8_000_000
_COUNTED_SCORES_PER_RANGE = 3_000_000
"""Scores with counts take more memory to merge than packed scores do."""

_N_LANDMARKS = 128
_BLOCK = 65_536
_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
# The numbers of two parameters of glibc's `mallopt`.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_KIB = 1024
_MIB = 1024 * _KIB


@contextmanager
def reused_memory() -> Iterator[None]:
    """Have the C library reuse the temporary arrays of one block for the next.

    Dask sets its workers to give freed memory back to the system at once, so each block would
    fault its pages in anew. That setting is lifted for the while.
    """
    dask_threshold = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    if _LIBC is None or not dask_threshold.isdigit():
        yield
        return
    _LIBC.mallopt(_TRIM_THRESHOLD, 64 * _MIB)
    _LIBC.mallopt(_MMAP_THRESHOLD, 16 * _MIB)
    try:
        yield
    finally:
        _LIBC.mallopt(_TRIM_THRESHOLD, int(dask_threshold))
        _LIBC.mallopt(_MMAP_THRESHOLD, int(os.environ.get("MALLOC_MMAP_THRESHOLD_", 128 * _KIB)))


@dataclass(frozen=True)
class ScoreRange:
    """The sorted observations whose scores lie between two cut points."""

    ranking: Ranking
    totals: tuple[float, float]
    """The range's non-events and events."""

    def blocks(self) -> Iterator[Block]:
        return self.ranking.blocks()

    def positioned(self, before: tuple[float, float], through: float) -> "ScoreRange":
        """A copy that knows the non-events and events below it, and its own last rank."""
        ranking = copy.copy(self.ranking)
        ranking.before = before
        ranking.through = through
        ranking.block = _BLOCK
        return ScoreRange(ranking, self.totals)

    def __sizeof__(self) -> int:
        """The bytes of the ranking's arrays. Dask reads this to decide what to move to disk."""
        attributes = vars(self.ranking).values()  # Each kind of ranking has different arrays.
        return sum(getattr(attribute, "nbytes", 0) for attribute in attributes)


def sort_into_ranges(
    rows: CheckedTable, columns: ColumnNames, reader: PartitionReader, model: str
) -> list["Delayed"]:
    """Sort a model's scores into ranges, which stay on the workers.

    Each range is a delayed `ScoreRange`, or None if it is empty. Nothing else outlives this call,
    so Dask frees each sorted partition once it is cut.
    """
    dask = import_extra("dask", "dask")
    sort = dask.delayed(partial(_sort, reader, model))
    partitions = dask.persist(*map(sort, rows.partitions(columns)))
    all_outlines = dask.compute(*[dask.delayed(getattr)(part, "outline") for part in partitions])
    rows.check(columns, (outline.fingerprint for outline in all_outlines))
    outlines = {number: outline for number, outline in enumerate(all_outlines) if outline.length}

    # Enough tasks to share out. With fewer, Dask also takes no care over where they run.
    n_processes = len({outline.process for outline in outlines.values()})
    fewest_tasks = min(len(outlines), 4 * max(n_processes, 2))
    cuts = _choose_cuts(list(outlines.values()), fewest_tasks)
    cut = dask.delayed(partial(_cut, cuts))
    cut_batches = []
    for numbers in _batches(outlines, fewest_tasks):
        expected = tuple(outlines[number].fingerprint for number in numbers)
        cut_batches.append(cut(expected, *[partitions[number] for number in numbers]))

    n_ranges = len(cuts) + 1
    with dask.annotate(priority=1):  # Until a batch is taken apart, none of its pieces is freed.
        pieces_by_range = [[batch[number] for batch in cut_batches] for number in range(n_ranges)]
    merge = dask.delayed(_merge)
    scale = reader.models[model]._link.name
    return list(dask.persist(*[merge(scale, *pieces) for pieces in pieces_by_range]))


class _ScoreCounts(NamedTuple):
    """Scores, with the subjects of each class that have them."""

    scores: Array
    table: Array
    """A row of non-events and a row of events, with a column for each score."""


_Piece: TypeAlias = Array | _ScoreCounts
"""Some of one range's scores, packed or with counts."""


class _Outline(NamedTuple):
    """What the client knows of a sorted partition."""

    fingerprint: int
    process: tuple[str, int]
    """The host and the process id of the worker that holds it."""
    length: int
    is_packed: bool
    landmarks: Array
    """Scores at evenly spaced positions."""


@dataclass(frozen=True)
class _SortedPartition:
    """A partition's sorted scores. They are packed, or else have the `table` of `_ScoreCounts`."""

    fingerprint: int
    scores: Array
    table: Array | None = None

    def __sizeof__(self) -> int:
        return self.scores.nbytes + (0 if self.table is None else self.table.nbytes)

    @property
    def outline(self) -> _Outline:
        length = len(self.scores)
        is_packed = self.table is None
        count = min(length, _N_LANDMARKS)
        # The middle of each of `count` equal stretches.
        middles = (2 * np.arange(count) + 1) * length // max(2 * count, 1)
        landmarks = self.scores[middles]
        if is_packed and count:
            landmarks = _ranking_of(landmarks).whole()["score"]
        process = (platform.node(), os.getpid())
        return _Outline(self.fingerprint, process, length, is_packed, landmarks)


def _sort(reader: PartitionReader, model: str, frame: pd.DataFrame) -> _SortedPartition:
    """Sort one partition. Unweighted probabilities stay packed, unless most of them are tied."""
    with reused_memory():
        checksum = fingerprint(frame)
        observations = reader.observations(frame).get(model)
        if observations is None:
            return _SortedPartition(checksum, np.empty(0))
        ranking = observations.ranking
        if isinstance(ranking, Packed) and ranking.scale is None and not _many_ties(ranking.packed):
            return _SortedPartition(checksum, ranking.packed)
        scores, table = _count_scores(ranking)
        return _SortedPartition(checksum, scores, table)


def _scores_per_range(is_packed: bool) -> int:
    return _PACKED_SCORES_PER_RANGE if is_packed else _COUNTED_SCORES_PER_RANGE


def _choose_cuts(outlines: Sequence[_Outline], fewest_ranges: int) -> Array:
    """Scores that divide the observations about evenly. Any cuts would give the same answers."""
    range_size = _scores_per_range(all(outline.is_packed for outline in outlines))
    n_scores = sum(outline.length for outline in outlines)
    n_ranges = max(-(-n_scores // range_size), fewest_ranges)  # The division rounds up.
    landmarks = np.concatenate([outline.landmarks for outline in outlines])
    # Each landmark stands for an equal share of its partition.
    weights = [
        np.full(len(outline.landmarks), outline.length / len(outline.landmarks))
        for outline in outlines
    ]
    shares = np.arange(1, n_ranges) / n_ranges
    cuts = np.quantile(landmarks, shares, weights=np.concatenate(weights), method="inverted_cdf")
    return np.unique(cuts)


def _batches(outlines: Mapping[int, _Outline], fewest_batches: int) -> list[list[int]]:
    """The partitions' numbers, in batches that can be cut together without being moved.

    The partitions of a batch are on one worker, and are all packed or all not.
    """
    even_share = sum(outline.length for outline in outlines.values()) / fewest_batches
    batches: dict[object, list[int]] = defaultdict(list)
    scores_so_far: Counter[object] = Counter()
    for number, outline in outlines.items():
        kind = (outline.process, outline.is_packed)
        batch_size = min(2 * _scores_per_range(outline.is_packed), even_share)
        batch_number = scores_so_far[kind] // batch_size
        batches[kind, batch_number].append(number)
        scores_so_far[kind] += outline.length
    return list(batches.values())


def _cut(cuts: Array, expected: tuple[int, ...], *batch: _SortedPartition) -> list[_Piece | None]:
    """For each range, a copy of a batch's scores in that range, or None if it has none."""
    # Dask reads a lost partition anew, so the fingerprints are checked again.
    check_same(tuple(partition.fingerprint for partition in batch), expected)
    if batch[0].table is None:
        # Cuts are packed as events, so that both outcomes of a tied score fall on one side.
        cuts = Packed(np.ones(len(cuts), np.int8), cuts, PROBABILITY, None).packed
    packed_by_range: dict[int, list[Array]] = defaultdict(list)
    counted_by_range: dict[int, list[_ScoreCounts]] = defaultdict(list)
    for partition in batch:
        ends = partition.scores.searchsorted(cuts, "right").tolist()
        for number, (start, stop) in enumerate(pairwise([0, *ends, len(partition.scores)])):
            if stop <= start:
                continue
            scores = partition.scores[start:stop]
            if partition.table is None:
                packed_by_range[number].append(scores)
            else:
                table = partition.table[:, start:stop]
                counted_by_range[number].append(_ScoreCounts(scores, table))
    pieces: list[_Piece | None] = [None] * (len(cuts) + 1)
    for number, packed in packed_by_range.items():
        pieces[number] = np.concatenate(packed)
    for number, counted in counted_by_range.items():
        pieces[number] = _joined(counted)
    return pieces


def _joined(pieces: Iterable[_ScoreCounts]) -> _ScoreCounts:
    """Several pieces end to end. The result is not sorted, and may repeat a score."""
    scores, tables = zip(*pieces, strict=True)
    return _ScoreCounts(np.concatenate(scores), np.concatenate(tables, axis=1))


def _count_scores(ranking: Ranking) -> _ScoreCounts:
    """The distinct scores with their counts, in the smallest type that holds whole ones."""
    tally = ranking.whole()
    table = tally.table()
    if table.dtype.kind == "i":
        table = table.astype(np.min_scalar_type(table.max()))
    return _ScoreCounts(tally["score"], table)


def _many_ties(packed: Array) -> bool:
    """Whether most scores equal the next, going by every 101st pair of neighbours."""
    scores = packed[:-1:101] >> 1  # The shift drops the outcome's bit.
    next_scores = packed[1::101] >> 1
    return bool(2 * np.count_nonzero(scores == next_scores) > len(scores))


def _ranking_of(packed: Array) -> Packed:
    """The ranking of probabilities that are already packed and sorted."""
    ranking = Packed(np.empty(0, np.int8), np.empty(0), PROBABILITY, None)
    ranking.packed = packed
    return ranking


def _merge(scale: str, *batch_pieces: _Piece | None) -> ScoreRange | None:
    """Merge every batch's piece of one range. Returns None if the range is empty."""
    # Earlier ranges' pieces have left gaps in the heap, which Dask would count as memory in use.
    if _LIBC is not None:
        _LIBC.malloc_trim(0)
    pieces = [piece for piece in batch_pieces if piece is not None]
    if not pieces:
        return None
    packed_pieces = [piece for piece in pieces if isinstance(piece, np.ndarray)]
    if len(packed_pieces) == len(pieces):
        return _merge_packed(packed_pieces)
    return _merge_counted(scale, pieces)


def _merge_packed(pieces: Sequence[Array]) -> ScoreRange:
    packed = np.concatenate(pieces)
    packed.sort()
    n_events = 0
    for rows in blocks(len(packed)):
        outcomes = packed[rows].astype(np.uint8) & 1
        n_events += int(np.count_nonzero(outcomes))
    return ScoreRange(_ranking_of(packed), (float(len(packed) - n_events), float(n_events)))


def _merge_counted(scale: str, pieces: Sequence[_Piece]) -> ScoreRange:
    """Merge pieces of which some have counts, by ranking them as observations."""
    score, table = _joined(
        _count_scores(_ranking_of(piece)) if isinstance(piece, np.ndarray) else piece
        for piece in pieces
    )
    non_events, events = table.sum(axis=1, dtype=float).tolist()
    n_subjects = non_events + events
    counts_are_whole = table.dtype.kind != "f"
    counts = None
    if table.max() == 1 and counts_are_whole and n_subjects == len(score):
        y = table[1]  # Each score has one subject, so the row of events is the outcome.
    else:
        y, positions = table.nonzero()
        score = score[positions]
        counts = table[y, positions]
        if counts_are_whole and n_subjects < 2 * len(score):
            # With few ties, each subject becomes an observation, so that they can be packed.
            y = y.repeat(counts)
            score = score.repeat(counts)
            counts = None
    return ScoreRange(rank(y, score, counts, SCALES[scale]), (non_events, events))
