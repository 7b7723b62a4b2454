"""Find a model's training rows among the rows being compared.

Throughout, `positions` has an element for each row of a source: the position of that row among the
model's training rows, or -1 if the model was not fitted on it.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fitindex.arrays import Array
from fitindex.data.column import Levels, as_column, as_levels
from fitindex.data.outcome import Outcome
from fitindex.data.source import Source
from fitindex.data.table import DataTable
from fitindex.errors import InputError, counted, in_quotes
from fitindex.models.adapted import Adapted, Training
from fitindex.models.model import Candidate, different_rows
from fitindex.notes import codes_of

_MOST_ROWS_COMPARED = 100_000
"""Longer columns are compared at evenly spaced rows."""
_MOST_ROWS_CHECKED_FOR_VARIATION = 1000


def training_source(model: Adapted, name: str, table: DataTable | None = None) -> Source:
    """Make a source of a model's training rows, aligned with the rows of `table` if it is given."""
    training = model.training
    assert training is not None
    if table is None:
        source = Source(None, len(training.outcome), training.labels, known_columns=training.table)
    else:
        source = Source(table, table.n_rows, table.labels)
    positions = _training_positions(training, source)
    if (
        positions is None
        or np.count_nonzero(positions >= 0) < len(training.outcome)
        or (table is not None and not _same_subjects(model, source, positions))
    ):
        raise InputError(
            f"The rows of data are not the training data of model {in_quotes(name)}. Name the "
            "outcome with y=."
        )
    outcome = _aligned(training.outcome, positions)
    outcome_name = model.outcome or "y"
    if training.trials is None:
        classes = (0, 1) if model.classes is None else tuple(model.classes)
        codes = np.nan_to_num(outcome, nan=-1).astype(int)
        source.set_outcome(Levels(codes, classes), outcome_name, None)
    else:
        source.set_outcome(outcome, outcome_name, _aligned(training.trials, positions))
    _take_weights(source, training, positions)
    if positions.min() < 0:
        # The rows outside the fit only seem to lack an outcome, so report the true cause.
        source.missing = {
            cause: mask
            for cause, mask in source.missing.items()
            if "missing" not in codes_of(cause)
        }
        source.missing[f"not in the fit of {in_quotes(name)}"] = positions < 0
    return source


@dataclass
class SourceFinder:
    """The sources that models are scored on. There are several only under rows="each"."""

    first: Source
    separate_rows: bool
    """Whether each model may keep its own rows, as rows="each" allows."""
    adopts_model_weights: bool
    """Whether `first` may adopt a model's weights: the caller gave none, and no formula is fitted.

    Only the first model whose training rows are found there may lend its weights."""
    others: list[Source] = field(default_factory=list)
    _with_borrowed_clusters: set[Source] = field(default_factory=set)
    """The sources whose clusters came from a model, and not from the caller."""

    def take_clusters(self, training: Training, source: Source, positions: Array | None) -> bool:
        """Make a fit's clusters those of its source, for all models, unless it already has some.

        Returns whether the comparison allows for clusters: either the fit's, or the caller's.
        """
        if training.clusters is None:
            return False
        clusters = as_levels(as_column(training.clusters, "A model's clusters"))
        if positions is not None:
            # A position of -1 picks the appended code, which stands for a missing value.
            codes = np.pad(clusters.codes, (0, 1), constant_values=-1)
            clusters = replace(clusters, codes=codes[positions])
        has_cluster = clusters.codes >= 0
        if source.clusters is None:
            if self.separate_rows and not has_cluster.all():
                return False  # Another model may keep rows whose clusters are unknown.
            source.set_clusters(clusters)
            self._with_borrowed_clusters.add(source)
        if source not in self._with_borrowed_clusters:
            return True
        assert source.clusters is not None
        # Numbered by first appearance, equal partitions have equal codes whatever their labels.
        model_codes, _ = pd.factorize(clusters.codes[has_cluster])
        source_codes, _ = pd.factorize(source.clusters.codes[has_cluster])
        return np.array_equal(model_codes, source_codes)

    def find(
        self, candidate: Candidate, model: Adapted, outcome: Outcome
    ) -> tuple[Source, Array | None] | None:
        """Return the source that holds a model's training rows, and their positions.

        The positions are None if the source is exactly the training rows. The whole result is None
        if the rows compared are new to the model.
        """
        training = model.training
        assert training is not None
        difference = ""
        for source in (self.first, *self.others):
            positions = _training_positions(training, source)
            if positions is None or not _same_subjects(model, source, positions):
                continue
            if source.times is not None:
                # The model may have been fitted to any coding of the status, so outcomes cannot
                # be compared, and only matching predictors identify the rows.
                return (source, positions) if training.table is not None else None
            if not _same_outcomes(model, candidate.name, source, positions, outcome):
                continue
            if source is self.first and self.adopts_model_weights:
                self.adopts_model_weights = False
                if source.weights is None:
                    _take_weights(source, training, positions)
            n_absent = len(training.outcome) - np.count_nonzero(positions >= 0)
            if n_absent:
                difference = difference or (
                    f"the data lack {counted(n_absent, 'row')} that the model was fitted on"
                )
            elif not _same_weights(training, source, positions):
                difference = difference or "its weights differ from those in the data"
            elif np.array_equal(positions, np.arange(len(positions))):
                return source, None
            else:
                return source, positions
        if self.first.table is not None and not difference:
            return None
        if not self.separate_rows:
            raise different_rows(
                candidate.name,
                difference or "its outcomes or predictors differ from those in the data",
            )
        self._check_nothing_ignored(candidate.name, training)
        new_source = training_source(model, candidate.name)
        self.others.append(new_source)
        return new_source, None

    def _check_nothing_ignored(self, name: str, training: Training) -> None:
        """Refuse arguments about the caller's rows that cannot reach a model with its own rows."""
        first = self.first
        caller_clustered = first.clusters is not None and first not in self._with_borrowed_clusters
        would_be_ignored = {
            "where": first.selected is not None,
            "cluster": caller_clustered and training.clusters is None,
            "strata": first.strata is not None,
        }
        for argument, is_ignored in would_be_ignored.items():
            if is_ignored:
                raise InputError(
                    f'With rows="each", model {in_quotes(name)} is scored on the rows that it was '
                    f"fitted on, so {argument}= cannot apply to it. Refit the model on the rows "
                    "compared."
                )


def _training_positions(training: Training, source: Source) -> Array | None:
    """Match the source's selected rows to training rows, by label or else by order.

    Returns None if no row matches.
    """
    training_labels = training.labels
    source_labels = pd.RangeIndex(source.n_rows) if source.labels is None else source.labels
    same_length = len(training.outcome) == source.n_rows
    unlabelled = training_labels is None or source.labels is None
    if same_length and (unlabelled or training_labels.equals(source.labels)):
        positions: Array = np.arange(source.n_rows)
    elif training_labels is not None and training_labels.is_unique and source_labels.is_unique:
        positions = training_labels.get_indexer(source_labels)
    else:
        return None
    if source.selected is not None:
        positions = np.where(source.selected, positions, -1)
    return positions if positions.max() >= 0 else None


def _aligned(training_values: Array, positions: Array) -> Array:
    """Lay a training column over a source's rows. A position of -1 picks the appended NaN."""
    return np.append(np.asarray(training_values, float), np.nan)[positions]


def _take_weights(source: Source, training: Training, positions: Array) -> None:
    """Give a source the fit's weights: frequencies if all are whole, and else sampling weights."""
    if training.weights is None:
        return
    fractional = bool((np.asarray(training.weights) % 1).any())
    weights = np.nan_to_num(_aligned(training.weights, positions), nan=1)
    source.set_weights(weights, sampling=fractional)


def _same_outcomes(
    model: Adapted, name: str, source: Source, positions: Array, outcome: Outcome
) -> bool:
    """Whether the matched rows have the outcomes, and any trials, that the model was fitted on."""
    training = model.training
    assert training is not None
    matched = positions >= 0
    training_y = np.asarray(training.outcome)[positions[matched]]
    trials = 1 if training.trials is None else np.asarray(training.trials)[positions[matched]]
    if not isinstance(source.outcome, Levels):  # The source counts events out of trials.
        assert source.trials is not None
        same_events = np.array_equal(training_y, source.outcome[matched])
        return same_events and bool((source.trials[matched] == trials).all())
    if training.trials is not None:
        return False
    if model.classes is not None:
        class_numbers = np.argsort(outcome.columns(model.classes, len(model.classes), name))
        training_y = class_numbers[training_y.astype(int)]
    return np.array_equal(training_y, outcome.code(source.outcome)[matched])


def _same_subjects(model: Adapted, source: Source, positions: Array) -> bool:
    """Whether the predictors of the matched rows agree with those that the model was fitted on.

    Labels and outcomes are not enough, since they may agree by design, as in two case-control sets.
    A table must hold the very values that the model was fitted on. Another model's rows need only
    agree in half of the columns that the two share, since a predictor may have been rescaled.
    """
    assert model.training is not None
    training_columns = model.training.table
    if training_columns is None:
        return True
    source_columns = _comparable_columns(model, source)
    table = source.table
    unnamed = table is not None and not table.names
    if unnamed and training_columns.shape[1] != source_columns.shape[1]:
        return True  # The columns cannot be paired, so nothing speaks against the match.
    rows = _thinned(np.flatnonzero(positions >= 0))
    shared = [
        name for name in training_columns if name in source_columns and name != source.outcome_name
    ]
    if table is None:  # A constant column, such as an intercept, would agree with any rows.
        shared = [name for name in shared if _varies(training_columns[name])]
    agreements = [
        _equal(training_columns[name].iloc[positions[rows]], source_columns[name].iloc[rows])
        for name in shared
    ]
    return all(agreements) if table is not None else 2 * sum(agreements) >= len(agreements)


def _comparable_columns(model: Adapted, source: Source) -> pd.DataFrame:
    """Return the columns of a source that the model's training table may also have."""
    table = source.table
    if table is None:
        return pd.DataFrame() if source.known_columns is None else source.known_columns
    if not table.names:
        return pd.DataFrame(table.features(()))
    names = [name for name in model.features or () if name in table.names]
    columns: pd.DataFrame = table.features(names)
    return columns


def _thinned(rows: Array) -> Array:
    step = 1 + len(rows) // _MOST_ROWS_COMPARED
    return rows[::step]


def _varies(column: "pd.Series[Any]") -> bool:
    step = 1 + len(column) // _MOST_ROWS_CHECKED_FOR_VARIATION
    return column.iloc[::step].astype(str).nunique() > 1


def _equal(first: "pd.Series[Any]", second: "pd.Series[Any]") -> bool:
    """Compare two columns by position: numbers to about single precision, and the rest as text."""
    if first.dtype.kind in "biuf" and second.dtype.kind in "biuf":
        first_numbers = first.to_numpy(float, na_value=np.nan)
        second_numbers = second.to_numpy(float, na_value=np.nan)
        return np.allclose(first_numbers, second_numbers, rtol=1e-6, atol=0, equal_nan=True)
    first_text = first.astype(str).reset_index(drop=True)
    second_text = second.astype(str).reset_index(drop=True)
    return first_text.equals(second_text)


def _same_weights(training: Training, source: Source, positions: Array) -> bool:
    """Whether the matched rows have the weights that the model was fitted with."""
    matched = positions >= 0
    fit_weights = (
        1.0 if training.weights is None else np.asarray(training.weights)[positions[matched]]
    )
    source_weights = 1.0 if source.weights is None else source.weights[matched]
    return bool(np.allclose(fit_weights, source_weights, rtol=1e-12, atol=0))
