"""The ways in which a plugin reads a bundle's data."""

import copy
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from fitindex import limits
from fitindex.arrays import Array, locked
from fitindex.bundle.columns import (
    RANK_COLUMNS,
    Block,
    ColumnName,
    PlacementBlock,
    ScoreBlock,
    Tally,
)
from fitindex.bundle.elementwise import Declared, DeclaredColumn, Function, arguments, outputs
from fitindex.bundle.estimate import Estimate, Term, with_frozen_closure
from fitindex.bundle.observations import Observations, Resampled
from fitindex.bundle.others import OtherName
from fitindex.bundle.queries import Locate, Ranked, Store, Sum, SumBy, unwrap
from fitindex.caching import cached
from fitindex.errors import PluginError, Undefined, counted
from fitindex.notes import Note

T = TypeVar("T")

BINARY_ONLY = Note("two_classes_only", "The measure is defined for two classes only.")
_PARTITIONED = Note(
    "in_memory_only",
    "The measure needs the predictions in memory, but they are partitioned on Dask.",
)


class Ties(NamedTuple):
    """For each of some ranks, the group of subjects with equal scores that holds the rank."""

    score: Array
    """The score at the rank."""
    below: Array
    """The subjects with a lower score."""
    through: Array
    """The subjects with that score or a lower one."""


class Reductions:
    """The part of `Bundle` that knows only the outcomes, the scores and the other columns."""

    n: float
    """The number of subjects. Sampling weights are scaled to add up to this number."""
    n_classes: int
    """The number of classes."""
    sampling_weighted: bool
    """Whether the rows have sampling weights."""
    values_only: bool
    """True when only the value will be used, so that work on a standard error can be skipped."""
    _needs_no_influence: bool
    """True if no standard error will be worked out from an influence function."""
    _store: Store
    _declared: Declared
    _shared: dict[Hashable, Any]

    def sum(self, f: Function) -> Any:
        """The total over subjects of an elementwise `f`, which may return a tuple.

        `f` names what it needs among y, class_number, p, q, log_p, log_q, logit, log_lik and
        score, and the table's columns that the plugin declared.
        """
        return unwrap(self._store.reduce(Sum(f, self._arguments_of(f))))

    def mean(self, f: Function) -> Any:
        """`sum(f)` divided by the number of subjects."""
        total = self.sum(f)
        if isinstance(total, tuple):
            return tuple(output_total / self.n for output_total in total)
        return total / self.n

    def estimate(self, f: Function, *, value: Any = None, proper: bool = False) -> Any:
        """`mean(f)` as an `Estimate`, which gets its uncertainty under any sampling design.

        With a `value`, the estimate has that value, and each subject's influence on it is `f` less
        the mean of `f`. Then `f` may also name `placement` and `tied`.

        `proper` says that the true risks optimise the value, as they do a proper scoring rule. The
        influence function then also holds on the rows that a regression was fitted on.
        """
        is_mean = value is None
        if is_mean:
            value = self.mean(f)
        if self._needs_no_influence and type(value) is float:  # The commonest case, kept quick.
            return Estimate._of(value, {})
        numbers = value if isinstance(value, tuple) else (value,)
        if any(isinstance(number, np.ndarray) and number.ndim for number in numbers):
            raise PluginError("The function of an estimate must give one number for each subject.")
        if self._needs_no_influence:
            estimates = [Estimate._of(number, {}) for number in numbers]
        else:
            estimates = self._with_influence(f, numbers, proper=proper, are_means=is_mean)
        return tuple(estimates) if isinstance(value, tuple) else estimates[0]

    def _with_influence(
        self, f: Function, values: tuple[float, ...], *, proper: bool, are_means: bool
    ) -> list[Estimate]:
        """An estimate for each of the `values`, whose influence is the matching output of `f`."""
        names = self._arguments_of(f, PlacementBlock)
        if not RANK_COLUMNS.isdisjoint(names):
            self._need_two_classes()
        # A function that reads no prediction cannot depend on how the model was fitted.
        proper |= all(
            name in ("y", "class_number") or isinstance(name, OtherName) for name in names
        )
        f = with_frozen_closure(f)
        estimates = []
        for output, value in enumerate(values):
            term = Term(f, names, output, proper, mean=value if are_means else None)
            estimates.append(Estimate._of(value, {term: 1.0}))
        return estimates

    def sum_by(self, f: Function, groups: int | Iterable[Hashable]) -> tuple[Array, ...]:
        """Each group's subjects and totals, where `f` returns a group and then values.

        `groups` is the count of group numbers, which start at 0, or a list of the groups' labels.
        """
        count_or_labels = tuple(groups) if isinstance(groups, Iterable) else int(groups)
        return tuple(self._store.reduce(SumBy(f, self._arguments_of(f), count_or_labels)))

    def ranked(self, f: Function, *, cuts: ArrayLike | None = None, largest: bool = False) -> Any:
        """The total, or the `largest` value, of an elementwise `f` over the distinct scores.

        `f` names what it needs among events, non_events, size, events_below, non_events_below,
        score, p, q, log_p, log_q and logit. With ascending `cuts`, totals are arrays over the
        groups of scores (-inf, cuts[0]], (cuts[0], cuts[1]], and so on up to infinity.
        """
        self._need_two_classes()
        cuts = None if cuts is None else np.asarray(cuts, float)
        if cuts is not None and not (cuts[1:] >= cuts[:-1]).all():
            raise ValueError("cuts must be in ascending order.")
        return unwrap(self._store.reduce(Ranked(f, arguments(f, Tally), largest, cuts)))

    def locate(self, ranks: ArrayLike) -> Ties:
        """The ties that hold these `ranks`, which run from 1 to `n` in ascending order of score."""
        self._need_two_classes()
        # A part holds the ranks in (below, through], so a rank of 0 must be raised a little.
        ranks = np.minimum(np.maximum(np.array(ranks, float, ndmin=1), 1e-300), self.n)
        return Ties(*self._store.reduce(Locate(ranks)))

    def shared(self, compute: Callable[..., T], *args: Hashable) -> T:
        """`compute(bundle, *args)`, worked out once for this model whichever index asks first."""
        key = (compute, args)
        if key not in self._shared:
            self._shared[key] = compute(self, *args)
        result: T = self._shared[key]
        return result

    # The table's other columns

    def with_columns(self, **columns: Hashable) -> Self:
        """A bundle whose functions may also name `columns` of the table, as in `x="age"`.

        Raises Undefined if a column is absent, or lacks a value in one of these rows.
        """
        declared = dict(self._declared)
        for name, column in columns.items():
            summary = self._store.summary(column)
            if summary.missing:
                raise Undefined(
                    Note(
                        "missing_values",
                        f"'{{column}}' is missing in {counted(summary.missing, 'row')}.",
                        column=str(column),
                    )
                )
            declared[name] = DeclaredColumn(OtherName(column), summary.examples)
        bundle = copy.copy(self)
        # A bundle refuses assignment, so the copy's attributes are set through its dictionary.
        bundle.__dict__.update(_declared=declared, _shared={})
        return bundle

    @property
    def other_columns(self) -> list[Hashable]:
        """The table's columns, except the outcome, predictions, weights, design and subgroups."""
        return list(self._observations.others.free)

    def has_column(self, column: Hashable) -> bool:
        """Whether the table has this `column`, under its own name or through `columns=`."""
        try:
            self._store.summary(column)
        except Undefined:
            return False
        return True

    def levels(self, column: Hashable) -> list[Any]:
        """The values that a `column` has in these rows, in order, to use as `sum_by`'s groups."""
        column = self._source_of(column)
        labels = self._store.summary(column).labels
        if labels is not None:
            return list(labels)
        values = np.unique(self.column(column))
        return list(values[~np.isnan(values)].tolist())

    def _arguments_of(self, f: Function, kind: type[ScoreBlock] = Block) -> tuple[ColumnName, ...]:
        """The columns that a function names, once it is known to be elementwise."""
        return arguments(f, kind, self.n_classes, self._declared, self._store.spare)

    # Whole arrays, which exist only in memory

    @cached
    def y(self) -> Array:
        """Each subject's outcome: 1 for the event and 0 otherwise, or the class number."""
        return self._subjects(self._observations.y.astype(float if self.n_classes == 2 else int))

    @cached
    def p(self) -> Array:
        """Each subject's probability of the event, or a row of class probabilities."""
        return self._subjects(self.each(lambda p: p))

    def each(self, f: Function) -> Any:
        """An elementwise `f` for every observation, which stands for `counts` subjects."""
        names = self._arguments_of(f)
        with np.errstate(all="ignore"):
            pieces = [
                outputs(f(*[block[name] for name in names]), block.length)
                for block in self._observations.blocks()
            ]
        if len(pieces[0]) != 1:
            raise ValueError("bundle.each takes a function that returns one array, not a tuple")
        return np.concatenate([output for (output,) in pieces])

    @property
    def counts(self) -> Array:
        """Each observation's weight in a sum."""
        observations = self._observations
        return np.ones(len(observations.y)) if observations.counts is None else observations.counts

    @property
    def rows(self) -> Array:
        """Each observation's row label in the caller's table. A grouped row is two observations."""
        return self._observations.others.row_labels()

    def column(self, name: Hashable) -> Array:
        """The table's column `name` for every observation: floats with NaN, or labels with None."""
        return self._observations.others[self._source_of(name)].at()

    def tally(self, f: Function) -> Any:
        """An `f` as for `ranked`, but not added up: arrays over all distinct scores, ascending."""
        self._need_two_classes()
        whole = self._observations.ranking.whole()
        with np.errstate(all="ignore"):
            return f(*[whole[name] for name in arguments(f, Tally)])

    @property
    def _observations(self) -> Observations:
        """The data in memory. Raises Undefined if they are partitioned."""
        store = self._store.observations if isinstance(self._store, Resampled) else self._store
        if not isinstance(store, Observations):
            raise Undefined(_PARTITIONED)
        return store

    def _source_of(self, name: Hashable) -> Hashable:
        """The table's column that a name stands for, which `with_columns` may have declared."""
        if isinstance(name, str) and name in self._declared:
            return self._declared[name].name.column
        return name

    def _subjects(self, values: Array) -> Array:
        """Repeat each observation's value once for each subject that it stands for."""
        counts = self._observations.counts
        if self.sampling_weighted:
            raise Undefined(
                Note(
                    "needs_subjects",
                    "The measure reads one row for each subject, which would ignore the sampling "
                    "weights.",
                )
            )
        if counts is None:
            return locked(values)
        if self.n > limits.EXPANDED_SUBJECTS:
            limit = f"{limits.EXPANDED_SUBJECTS:,}"
            text = (
                f"The measure reads one row for each subject, and there are over {limit} subjects."
            )
            raise Undefined(Note("needs_subjects", text))
        return locked(np.repeat(values, counts.astype(np.intp), axis=0))

    def _need_two_classes(self) -> None:
        if self.n_classes > 2:
            raise Undefined(BINARY_ONLY)
