"""Evaluate an estimate's influence function: at every observation, or reduced to its variance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from fitindex.arrays import ALL, Array, Rows
from fitindex.bundle.bundle import Bundle
from fitindex.bundle.columns import (
    RANK_COLUMNS,
    Block,
    ColumnName,
    PlacementBlock,
    ScoreBlock,
    UntiedTally,
)
from fitindex.bundle.elementwise import outputs
from fitindex.bundle.estimate import Term
from fitindex.bundle.others import OtherName
from fitindex.bundle.pair import Pair
from fitindex.bundle.queries import Ranked, Sum
from fitindex.errors import PluginError

Terms = Mapping[Term, float]
"""Each term of an influence function, with its coefficient."""

_Moments: TypeAlias = tuple[Array, Array]
"""The weighted total of each term, and the matrix of the weighted totals of their products."""


class _Addend(NamedTuple):
    """One term of a linear combination, with the bundle on which the term is evaluated."""

    bundle: Bundle
    term: Term
    coefficient: float


def at_observations(bundle: Bundle, term: Term) -> Array:
    """A term's influence at every observation. Its mean over the subjects is 0."""
    observations = bundle._observations
    if term.names is None:
        values = np.array(term.f(bundle), float)
        if values.shape != observations.y.shape:
            raise PluginError("An influence function must give one number for each observation.")
    else:
        values = np.empty(len(observations.y))
        for rows in observations.spans:
            values[rows] = _evaluate((term,), observations.block_with_placements(rows))[0]
    mean = values.mean() if observations.counts is None else observations.counts @ values / bundle.n
    _check_mean(term, mean)
    values -= mean
    return values


def variance(subject: Bundle | Pair, terms: Terms, reference: Terms | None = None) -> float:
    """The variance of an estimate, or of its difference from a `reference`, on independent rows.

    This is the sample variance of the influence function, divided by the number of subjects.
    """
    bundle = subject.model if isinstance(subject, Pair) else subject
    addends = [_Addend(bundle, term, coefficient) for term, coefficient in terms.items()]
    if isinstance(subject, Pair) and reference:
        for term, coefficient in reference.items():
            addends.append(_Addend(subject.reference, term, -coefficient))
    all_terms = [addend.term for addend in addends]
    coefficients = np.array([addend.coefficient for addend in addends])

    if not _reducible(all_terms, one_model=subject is bundle):
        table = np.array([at_observations(addend.bundle, addend.term) for addend in addends])
        totals, products = _moments(table, bundle._observations.counts)
    elif isinstance(subject, Pair):
        paired_terms = (*terms, *map(_on_reference, reference or ()))
        query = _MomentSum(partial(_evaluate, paired_terms), _column_names(paired_terms))
        totals, products = subject._store.reduce(query)
    else:
        totals, products = _cached_moments(subject, tuple(terms))

    n = bundle.n
    for term, total in zip(all_terms, totals, strict=True):
        _check_mean(term, total / n)
    sum_of_squares = coefficients @ products @ coefficients - (coefficients @ totals) ** 2 / n
    if not math.isfinite(sum_of_squares) or n < 2:
        return math.nan
    # Where the terms cancel, as for two equal models, only rounding error is left.
    rounding = 1e-13 * (np.abs(coefficients) @ np.sqrt(products.diagonal())) ** 2
    return float(sum_of_squares / n / (n - 1)) if sum_of_squares > rounding else 0.0


def _check_mean(term: Term, excess: float) -> None:
    """Refuse a term whose mean has moved, by `excess`, from the mean that was recorded for it."""
    if term.mean is not None and abs(excess) > 1e-7 * (abs(term.mean) + 1):
        raise PluginError(
            "The function given to bundle.estimate now returns different values. fitindex calls "
            "the function again later, so the values that it captures must not change."
        )


def _reducible(terms: Sequence[Term], *, one_model: bool) -> bool:
    """Whether the terms' moments can be added up a block at a time.

    Placements can be read from one model's sorted scores. But sorting loses the rows' order, and
    with it the match to a second model or to the table's other columns.
    """
    if any(term.names is None for term in terms):
        return False
    names = _column_names(terms)
    sorted_scores_suffice = one_model and not any(isinstance(name, OtherName) for name in names)
    return sorted_scores_suffice or RANK_COLUMNS.isdisjoint(names)


def _cached_moments(bundle: Bundle, terms: tuple[Term, ...]) -> _Moments:
    """The terms' moments, taken from an earlier pass over the data if that included them all."""
    cache = bundle.shared(_new_moment_cache)
    superset = terms
    for cached_terms in list(cache):  # A copy, as another thread may add to the cache.
        if set(terms) <= set(cached_terms):
            superset = cached_terms
            break
    if superset not in cache:
        cache[superset] = _reduce_moments(bundle, superset)
    totals, products = cache[superset]
    positions = [superset.index(term) for term in terms]
    return totals[positions], products[np.ix_(positions, positions)]


def _new_moment_cache(bundle: Bundle) -> dict[tuple[Term, ...], _Moments]:
    return {}


def _reduce_moments(bundle: Bundle, terms: tuple[Term, ...]) -> _Moments:
    """Make one pass over a bundle's data for the terms' moments."""
    names = _column_names(terms)
    evaluate = partial(_evaluate, terms)
    query: Sum
    if RANK_COLUMNS.isdisjoint(names):
        query = _MomentSum(evaluate, names)
    else:
        query = _RankedMomentSum(evaluate, names, class_counts=bundle.class_counts)
    moments: _Moments = bundle._store.reduce(query)
    return moments


def _column_names(terms: Sequence[Term]) -> tuple[ColumnName, ...]:
    """The columns that any of the terms reads, each listed once."""
    return tuple(dict.fromkeys(name for term in terms for name in term.names or ()))


def _on_reference(term: Term) -> Term:
    """The same term, reading the reference model's columns of a pair."""
    names = [f"reference_{name}" if isinstance(name, str) else name for name in term.names or ()]
    return term._replace(names=tuple(names))


def _evaluate(terms: Sequence[Term], columns: ScoreBlock) -> Array:
    """The terms on one block, less any recorded means, with the axes (term, observation)."""
    # Several terms may be outputs of one function, which is then called only once.
    outputs_of: dict[object, list[Array]] = {}
    for term in terms:
        if (term.f, term.names) not in outputs_of:
            arguments = [columns[name] for name in term.names or ()]
            outputs_of[term.f, term.names] = outputs(term.f(*arguments), columns.length)
    table = np.empty((len(terms), columns.length))
    for row, term in zip(table, terms, strict=True):
        np.subtract(outputs_of[term.f, term.names][term.output], term.mean or 0.0, out=row)
    return table


def _moments(table: Array, counts: Array | None) -> _Moments:
    """The moments of a table with the axes (term, observation)."""
    weighted = table if counts is None else table * counts
    totals = weighted.sum(axis=1)
    products = np.array([[weighted_row @ row for row in table] for weighted_row in weighted])
    return totals, products


class _MomentSum(Sum):
    """The reduction to the moments of some terms. `f` evaluates the terms on a block."""

    def totals(self, columns: ScoreBlock) -> _Moments:
        return _moments(self.f(columns), columns.counts)


@dataclass(frozen=True)
class _RankedMomentSum(Ranked):
    """The same reduction over the distinct scores, for terms that read placements."""

    class_counts: tuple[float, ...] = ()

    def totals(self, columns: ScoreBlock) -> _Moments:
        if isinstance(columns, UntiedTally):
            return self._moments_at(columns, columns["events"], None, ALL)
        by_class = []
        for y, name in enumerate(("non_events", "events")):
            counts = columns[name]
            rows = np.flatnonzero(counts)
            by_class.append(self._moments_at(columns, np.full(len(rows), y), counts[rows], rows))
        moments: _Moments = self.merge(*by_class)
        return moments

    def _moments_at(
        self, tally: ScoreBlock, y: Array, counts: Array | None, rows: Rows
    ) -> _Moments:
        """The moments of the subjects with the outcomes `y`, at some `rows` of a tally.

        `counts` is None only if no scores are tied.
        """
        n_non_events, n_events = self.class_counts

        def tied() -> Array:
            shares: Array = (
                y * tally["non_events"][rows] / n_non_events
                + (1 - y) * tally["events"][rows] / n_events
            )
            return shares

        def rank_column(name: ColumnName) -> Array:
            if name == "tied":
                return tied()
            non_events_below = tally["non_events_below"][rows] / n_non_events
            events_below = tally["events_below"][rows] / n_events
            # This is `non_events_below` for an event, and `1 - events_below` for a non-event.
            placement: Array = y * (non_events_below + events_below - 1) + (1 - events_below)
            if counts is not None:  # So far a tie is wrong for an event, and right for a non-event.
                placement = placement + (y - 0.5) * tied()
            return placement

        # If no term reads the scores they are not decoded, and `y` only stands in for them.
        reads_scores = set(self.names) - RANK_COLUMNS - {"y", "class_number"}
        score = tally["score"][rows] if reads_scores else y
        block = PlacementBlock(Block(tally.link, y, score, counts), rank_column)
        return _moments(self.f(block), counts)
