"""One table's rows, with the outcome and weights that go with them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fitindex.arrays import ALL, Array, Rows
from fitindex.bundle.checks import check_counts, check_integers, check_weights
from fitindex.bundle.others import Other, Others, no_column
from fitindex.data.censoring import CensoringModel
from fitindex.data.column import Column, Levels, as_column, as_levels, missing_in
from fitindex.data.follow_up import EVENT, Statuses, Times, read_times
from fitindex.data.table import DataTable
from fitindex.errors import InputError, Undefined, listing
from fitindex.notes import Note

Missing = dict[str, Array]
"""Masks of rows that cannot be used, by cause."""


def lacking(column: object) -> Note:
    """The cause of dropping the rows that have no value in a column."""
    return Note("missing", "{column} missing", column=str(column))


def merged(*masks_by_cause: Missing) -> Missing:
    """Combine several sets of causes.

    Causes that read alike, as two models' offsets do, become one that rules out the rows of both.
    """
    combined: Missing = {}
    for missing in masks_by_cause:
        for cause, mask in missing.items():
            combined[cause] = combined[cause] | mask if cause in combined else mask
    return combined


@dataclass(eq=False)
class Source:
    """The caller's rows, before any are dropped.

    Every other input is paired with them: by index label if both have labels, and else by position.
    In the methods, `name_or_array` is a column as the caller gave it, and `what` names its role in
    an error.
    """

    table: DataTable | None
    n_rows: int
    labels: pd.Index | None
    outcome: Column = field(init=False)
    """The outcome's levels or, with `trials`, each row's number of events."""
    outcome_name: str = "y"
    trials: Array | None = None
    weights: Array | None = None
    sampling: bool = False
    """Whether `weights` are sampling weights, and not frequencies."""
    clusters: Levels | None = None
    strata: Levels | None = None
    plain_sandwich: bool = False
    times: Times | None = None
    censoring_model: CensoringModel = field(default_factory=CensoringModel)
    selected: Array | None = None
    """A mask of the rows that `where` chose. The others count only in the sampling design."""
    id: str = ""
    """The column that names the rows, if any."""
    renamed: Mapping[str, Any] = field(default_factory=dict)
    """For a column that a plugin asks for: the table's name for it, or the column itself."""
    known_columns: pd.DataFrame | None = None
    """Without a table: what the model that brought these rows knows of them."""
    other_table: DataTable | None = None
    """If these are test rows: `data`, which an array might have been meant for."""
    missing: Missing = field(default_factory=dict)
    outcome_causes: set[str] = field(default_factory=set)
    """The causes in `missing` that leave only the outcome unknown. Such a row may have a score."""
    remarks: list[str] = field(default_factory=list)
    """Notes on how the rows were selected, for the report."""
    used: set[Hashable] = field(default_factory=set)
    """The columns that were read, for their notes."""
    roles: set[Hashable] = field(default_factory=set)
    """The columns that are outcome, weights or subgroups, and so are no model's features."""
    _missing_by_column: dict[Hashable, Array | None] = field(default_factory=dict)
    _index_of_inputs: pd.Index | None = None
    """If these rows have no labels: the index that all the inputs with labels must share."""

    def require_table(self, wanted: str) -> DataTable:
        """The table, or an error that says what `wanted` it."""
        if self.table is None:
            raise InputError(f"{wanted} needs a table: fi.compare(models, data, ...).")
        return self.table

    def column(self, name_or_array: object, what: str) -> Column:
        """A column of the table by name, or an array paired with its rows."""
        if isinstance(name_or_array, Levels):
            return name_or_array
        if isinstance(name_or_array, str):
            table = self.require_table(f"{what} ({name_or_array!r})")
            self.used.add(table.find(name_or_array))
            return table.column(name_or_array)
        column = as_column(name_or_array, what)
        return column[self.pairing(name_or_array, len(column), what)]

    def _refuse_if_of_data(self, name_or_array: object, length: int, what: str) -> None:
        """Refuse an array for the test rows that would fit the rows of `data` just as well."""
        data = self.other_table
        if data is None or length != data.n_rows:
            return
        index = _index_of(name_or_array)
        if index is not None and data.labels is not None and not index.isin(data.labels).all():
            return
        if length == self.n_rows:
            cause = (
                "could belong to the training data or to the test data, which have the same "
                "number of rows"
            )
        else:
            cause = (
                f"has the {length:,} rows of the training data, but the {self.n_rows:,} rows of "
                "the test data are scored"
            )
        advice = "Put it in the table as a column, and give its name."
        if what == "y":
            advice += " Or give each table its own outcomes, with test=(X_test, y_test)."
        raise InputError(f"The array for {what} {cause}. {advice}")

    def identifiers(self, name_or_array: object, what: str) -> Column:
        """A column that names rows or groups, with its numbers spelt as in its file."""
        column = self.column(name_or_array, what)
        if isinstance(name_or_array, str):
            return self.require_table(what).identifiers(name_or_array)
        return column

    def numbers(self, name_or_array: object, what: str) -> Array:
        """A column that must hold numbers, with NaN where one is missing."""
        column = self.column(name_or_array, what)
        if not isinstance(column, Levels):
            return column
        texts = [label for label in column.labels if not isinstance(label, int | float)]
        if texts:
            # The best examples are texts that do not even spell a number, and so parse as NaN.
            parsed = zip(texts, pd.to_numeric(texts, "coerce"), strict=True)
            examples = [text for text, number in parsed if number != number] or texts
            name = f" ({name_or_array!r})" if isinstance(name_or_array, str) else ""
            raise InputError(f"{what}{name} must be numbers, but holds {listing(examples, 3)}.")
        check_integers(np.array(column.labels, object), f"The values of {what}")
        return np.array([*column.labels, np.nan], float)[column.codes]

    def pairing(self, name_or_array: object, length: int, what: str) -> Rows:
        """For each of these rows, its position in an input of `length` rows."""
        self._refuse_if_of_data(name_or_array, length, what)
        index = _index_of(name_or_array)
        if index is None or self.labels is None:
            if length != self.n_rows:
                raise InputError(f"{what} has {length:,} rows, but {self.n_rows:,} are needed.")
            if index is not None:
                self._check_shared_index(index, what)
            return ALL
        if index.equals(self.labels):
            return ALL
        if index.is_unique and self.labels.is_unique:
            positions: Array = index.get_indexer(self.labels)
            if length == self.n_rows and positions.min(initial=0) >= 0:
                return positions
            unmatched = listing(self.labels.symmetric_difference(index, sort=False), 3)
            cause = f"{length:,} rows against {self.n_rows:,}; unmatched labels: {unmatched}"
        else:
            cause = "labels are repeated, and not in the same order"
        raise InputError(
            f"The index of {what} does not match the other inputs' ({cause}). Use .reindex(...) "
            "to pair by label, or .to_numpy() to pair by position."
        )

    def _check_shared_index(self, index: pd.Index, what: str) -> None:
        """Refuse to pair by position two inputs whose labels say that their rows differ."""
        if self._index_of_inputs is not None and not index.equals(self._index_of_inputs):
            raise InputError(
                f"The index of {what} differs from another input's, and the outcome has "
                "none to pair them by. Give y as a Series, or give plain arrays."
            )
        self._index_of_inputs = index

    def set_outcome(self, outcome: Column, name: str, trials: object) -> None:
        """Set the outcome, which holds classes or, if `trials` is given, counts of events."""
        self.outcome_name = name
        self.note_missing(name, outcome)
        self.outcome_causes.add(lacking(name))
        if trials is None:
            self.outcome = as_levels(outcome)
            return
        if isinstance(outcome, Levels):
            raise InputError(f"With trials=, {name!r} must count events, but it holds text.")
        events = outcome.astype(float)
        self.outcome = events
        self.trials = self._counts(trials, "trials")
        advice = "With trials=, give the number of events, not their share."
        check_counts(events, f"The events in {name!r}", whole=True, remedy=advice)
        check_counts(self.trials, "trials", whole=True)
        has_too_many = events > self.trials
        if has_too_many.any():
            row = has_too_many.argmax()
            raise InputError(
                f"A row has {events[row]:g} events in {self.trials[row]:g} trials. trials= is the "
                "total of events and non-events."
            )

    def select(self, values: Array) -> None:
        """Choose the rows whose value is true. The outcome's classes are then theirs alone."""
        is_missing = values != values  # Only NaN is unequal to itself.
        if not ((values == 0) | (values == 1) | is_missing).all():
            raise InputError("where= must be true or false in each row.")
        self.selected = values == 1
        if not self.selected.any():
            raise InputError(f"where= selects none of the {self.n_rows:,} rows.")
        if isinstance(self.outcome, Levels):
            codes = np.where(self.selected, self.outcome.codes, -1)
            self.outcome = replace(self.outcome, codes=codes)

    def set_times(self, time: Array, name: str, horizon: float, statuses: Statuses) -> None:
        """Turn the outcome, which so far is a status, into the event by the horizon."""
        status = self.outcome
        assert isinstance(status, Levels)
        self.note_missing(name, time)
        self.outcome_causes.add(lacking(name))
        self.times = read_times(status, time, name, horizon, statuses)
        codes = np.where(status.codes < 0, -1, self.times.endpoint == EVENT)
        self.outcome = Levels(codes.astype(np.int8), (statuses.non_event, statuses.event))

    @property
    def subjects(self) -> Array | None:
        """The subjects in each row, or None if that is always one."""
        frequencies = None if self.sampling else self.weights
        if self.trials is None:
            return frequencies
        return self.trials if frequencies is None else self.trials * frequencies

    @property
    def n_selected(self) -> int:
        return self.n_rows if self.selected is None else int(np.count_nonzero(self.selected))

    def set_weights(self, weights: object, *, sampling: bool) -> None:
        self.weights = self._counts(weights, "sampling_weights" if sampling else "weights")
        self.sampling = sampling
        check_weights(self.weights, sampling=sampling)

    def set_clusters(self, cluster: object) -> None:
        self.clusters = self.levels(cluster, "cluster")

    def levels(self, name_or_array: object, what: str) -> Levels:
        """A column as categories, copied so that later changes to the table do not reach it."""
        levels = as_levels(self.identifiers(name_or_array, what))
        return replace(levels, codes=levels.codes.copy())

    def others(self) -> Others:
        """The columns and row labels that plugins may read."""
        names = () if self.table is None else self.table.other_than(self.roles)
        spare = {*names, *self.renamed}
        positions = partial(np.arange, self.n_rows)
        return Others(self._other, self._row_labels, spare, positions, names, self.id)

    def _other(self, name: Any) -> Other:
        """The column that a plugin asks for by `name`."""
        column = self.renamed.get(name, name)
        value_labels: Sequence[tuple[Hashable, str]] = ()
        if not isinstance(column, np.ndarray | Levels):
            name_in_table = column
            if self.table is None or not self.table.has(name_in_table):
                known_names = [] if self.table is None else self.table.known_names()
                raise no_column(name_in_table, known_names)
            value_labels = self.table.value_labels.get(self.table.find(name_in_table), ())
            try:
                column = self.table.column(name_in_table)
            except (InputError, TypeError) as error:  # Some test samples lack it, or it has dicts.
                raise Undefined(Note("needs_column", str(error))) from error
        if isinstance(column, Levels):
            return Other(column.codes, column.labels, value_labels)
        return Other(column, None, value_labels)

    def _row_labels(self) -> Array:
        if self.id:
            return self.levels(self.id, "id").values()
        return np.arange(self.n_rows) if self.labels is None else self.labels.to_numpy()

    def _counts(self, name_or_array: object, what: str) -> Array:
        """Read trials or weights, and rule out the rows where they are missing or 0."""
        values = self.numbers(name_or_array, what).astype(float)
        self.note_missing(name_or_array if isinstance(name_or_array, str) else what, values)
        if not values.all():
            self.missing[f"{what} of 0"] = values == 0
        return values

    def missing_in(self, name: Hashable) -> Array | None:
        """A mask of the rows that lack a value in one of the table's columns, or None."""
        if name not in self._missing_by_column:
            column = self.require_table(f"Column {name!r}").column(name)
            self._missing_by_column[name] = missing_in(column)
            self.used.add(name)
        return self._missing_by_column[name]

    def note_missing(self, name: str, column: Column) -> None:
        """Rule out the rows in which a column has no value."""
        mask = missing_in(column)
        if mask is not None:
            self.missing = merged(self.missing, {lacking(name): mask})


def _index_of(values: object) -> pd.Index | None:
    """The row labels of a pandas object. Nothing else has any."""
    return values.index if isinstance(values, pd.Series | pd.DataFrame) else None


def rows_of(table: DataTable | None, y: object, other_table: DataTable | None = None) -> Source:
    """The source of a table's rows. The outcome `y` gives the rows or labels that it lacks."""
    labels = _index_of(y)
    if table is None:
        source = Source(None, len(as_column(y, "y")), labels)
    elif table.labels is None and labels is not None and len(labels) == table.n_rows:
        source = Source(table, table.n_rows, labels)
    else:
        source = Source(table, table.n_rows, table.labels)
    if not source.n_rows:
        raise InputError(f"There are no rows in {'y' if table is None else table.role}.")
    source.other_table = other_table
    return source
