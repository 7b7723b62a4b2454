"""The object that a pairwise test receives."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NoReturn, Protocol

import numpy as np

from fitindex.arrays import Array, thread_map
from fitindex.bundle.bundle import Bundle
from fitindex.bundle.columns import Block, PairBlock
from fitindex.bundle.elementwise import Function
from fitindex.bundle.observations import Observations
from fitindex.bundle.queries import Query, Sum, Totals, unwrap
from fitindex.bundle.reductions import BINARY_ONLY
from fitindex.caching import cached
from fitindex.errors import Undefined
from fitindex.notes import Note

IN_MEMORY_ONLY = Note(
    "in_memory_only",
    "The test needs the ranks of both models, so the predictions must be in memory.",
)


class PairStore(Protocol):
    """Where the rows of two models are read side by side."""

    def reduce(self, query: Query) -> Any: ...


@dataclass(frozen=True)
class PairedObservations:
    """Two models' observations of the same subjects, in memory."""

    model: Observations
    reference: Observations
    partial: bool = False
    """Whether they are one partition of many, from which no placement can be worked out."""

    def block(self, rows: slice) -> Block:
        """Both models' columns for one of their spans."""

        def placement(side: int) -> Array:
            if self.model.n_classes > 2:
                raise Undefined(BINARY_ONLY)
            if self.partial:
                raise Undefined(IN_MEMORY_ONLY)
            return self._placements[side][rows]

        return PairBlock(self.model.block(rows), self.reference.block(rows), placement)

    def blocks(self) -> Iterator[Block]:
        return map(self.block, self.model.spans)

    @cached
    def _placements(self) -> list[Array]:
        """The placements under the model, and those under the reference."""
        sides = [self.model, self.reference]
        is_large = len(self.model.spans) > 1
        return thread_map(lambda observations: observations.placements, sides, worthwhile=is_large)

    @property
    def ranking(self) -> NoReturn:
        raise Undefined(Note("no_ranking", "A pair of models has no single ranking."))

    def reduce(self, query: Query) -> Any:
        """Add up a sum over the blocks, on several threads if there are many."""
        assert isinstance(query, Sum)

        def totals(rows: slice) -> Totals:
            with np.errstate(all="ignore"):
                return query.totals(self.block(rows))

        # The first block runs alone, so that any placements that it needs are worked out once.
        first_span, *later_spans = self.model.spans
        answers = [totals(first_span)]
        answers += thread_map(totals, later_spans, worthwhile=len(later_spans) > 3)
        with np.errstate(all="ignore"):
            return reduce(query.merge, answers)


@dataclass(frozen=True)
class Pair:
    """Two models scored on the same rows. Differences are `model` minus `reference`."""

    model: Bundle
    """The bundle of the model that is tested."""
    reference: Bundle
    """The bundle of the model that it is tested against."""
    _store: PairStore

    def sum(self, f: Function) -> Any:
        """As `Bundle.sum(f)`, with the reference's columns too: `reference_p` and so on.

        `placement` is the share of the other class that a subject is ranked correctly against.
        """
        return unwrap(self._store.reduce(Sum(f, self.model._arguments_of(f, PairBlock))))

    def with_columns(self, **columns: Hashable) -> "Pair":
        """As `Bundle.with_columns(**columns)`, for both models."""
        model = self.model.with_columns(**columns)
        reference = self.reference.with_columns(**columns)
        return Pair(model, reference, self._store)

    @cached
    def columns_nested(self) -> bool | None:
        """Whether one fit's predictors span the other's, or None unless both designs are known."""
        return self.model._provenance.nested_with(self.reference._provenance)

    @property
    def nested(self) -> bool | None:
        """Whether `columns_nested` holds, and the models also have the same family and link."""
        first = self.model._provenance.model_design
        second = self.reference._provenance.model_design
        if not self.columns_nested or first is None or second is None:
            return self.columns_nested
        return (first.family, first.link.name) == (second.family, second.link.name)
