"""Regroup a model's predictions by range of score, so that ranks are exact and ties stay whole."""

import copy
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fitindex.arrays import Array
from fitindex.bundle.columns import Block
from fitindex.bundle.ranking import Ranking, rank
from fitindex.errors import import_extra
from fitindex.fitting.links import SCALES
from fitindex.partitioned.partition import Reader, Survey

_ROWS_A_RANGE = 3_000_000
_BLOCK = 15_000
"""Dask's workers return every large freed array to the system, so small blocks are faster there."""


@dataclass(frozen=True)
class Range:
    """The sorted entries of one range, with its non-events and events."""

    ranking: Ranking
    totals: tuple[float, float]

    def blocks(self) -> Iterator[Block]:
        return self.ranking.blocks()

    def placed(self, before: tuple[float, float], through: float) -> "Range":
        ranking = copy.copy(self.ranking)
        ranking.before, ranking.through, ranking.block = before, through, _BLOCK
        return Range(ranking, self.totals)

    def __sizeof__(self) -> int:
        """Dask reads this to decide what to move to disk."""
        return sum(getattr(value, "nbytes", 0) for value in vars(self.ranking).values())


def choose_cuts(surveys: Sequence[Survey], name: str) -> Array:
    """Scores that divide the rows about evenly. Any cuts would give the same answers."""
    held = [(survey.scores[name], survey.used) for survey in surveys if survey.scores]
    count = max(-(-sum(used for _, used in held) // _ROWS_A_RANGE), min(len(held), 4))
    scores = np.concatenate([scores for scores, _ in held]).astype(float)
    weights = np.concatenate([np.full(len(scores), used) for scores, used in held])
    shares = np.arange(1, count) / count
    return np.unique(np.quantile(scores, shares, weights=weights, method="inverted_cdf"))


def sort_into_ranges(frame: Any, reader: Reader, name: str, cuts: Array) -> list[Any]:
    """A delayed `Range`, or None, for each range. Dask shuffles the pieces, a row each."""
    dask = import_extra("dask", "dask")
    with dask.config.set({"dataframe.convert-string": False}):
        meta = pd.DataFrame({"range": np.empty(0, np.int64), "piece": pd.Series([], dtype=object)})
        pieces = frame.map_partitions(
            _Splitter(reader, name, cuts), meta=meta, enforce_metadata=False
        )
        divisions = [*range(len(cuts) + 1), len(cuts) + 1]
        shuffled = pieces.set_index("range", divisions=divisions).to_delayed()
    return [dask.delayed(_merge)(part, reader.models[name].scale) for part in shuffled]


@dataclass(frozen=True)
class _Splitter:
    reader: Reader
    name: str
    cuts: Array

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Collapse a partition's ties, and cut what is left into a piece for each range."""
        entries, pieces = self.reader.entries(frame).get(self.name), {}
        if entries is not None:
            tally = entries.ranking.whole()
            scores, table = tally["score"], tally.table()
            if table.dtype.kind == "i":
                table = table.astype(np.min_scalar_type(table.max()))
            edges = [0, *scores.searchsorted(self.cuts, "right").tolist(), len(scores)]
            for at, span in enumerate(map(slice, edges, edges[1:])):
                if span.stop > span.start:
                    pieces[at] = pickle.dumps((scores[span], table[:, span]), 5)
        return pd.DataFrame(
            {
                "range": np.array(list(pieces), np.int64),
                "piece": pd.Series(list(pieces.values()), dtype=object),
            }
        )


def _merge(pieces: pd.DataFrame, scale: str) -> Range | None:
    if not len(pieces):
        return None
    scores, tables = zip(*map(pickle.loads, pieces["piece"]), strict=True)
    score, table = np.concatenate(scores), np.concatenate(tables, axis=1)
    del scores, tables
    non_events, events = table.sum(axis=1, dtype=float).tolist()
    counts = None
    if table.max() == 1 and table.dtype.kind != "f" and non_events + events == len(score):
        y = table[1]
    else:
        y, at = table.nonzero()
        score, counts = score[at], table[y, at]
        if table.dtype.kind != "f" and non_events + events < 2 * len(score):  # Few ties: pack them.
            y, score, counts = y.repeat(counts), score.repeat(counts), None
    return Range(rank(y, score, counts, SCALES[scale]), (non_events, events))
