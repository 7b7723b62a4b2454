"""A log with a row for each id and model, rearranged to have a row for each id."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from fitindex import limits
from fitindex.arrays import Array
from fitindex.data.column import Levels, as_levels, sort_key
from fitindex.data.table import NOTES, DataTable
from fitindex.errors import InputError, counted, listing

_ABSENT = -1


class Log:
    """Finds the row of each id and model. Both are sorted, so the order of rows does not matter.

    Attributes:
        models: The models' names, which are the values of the model column.
    """

    def __init__(self, data: object, role: str, id_column: str, model_column: str) -> None:
        self._data = data
        self.table = DataTable(data, role)
        if not self.table.n_rows:
            raise InputError(f"There are no rows in {role}.")
        self._ids = self._keys(id_column, "id")
        model_levels = self._keys(model_column, "model_column")
        self.models = [str(label) for label in model_levels.labels]
        if len(self.models) > limits.MODELS:
            raise InputError(
                f"model_column={model_column!r} has {len(self.models):,} values, and the limit is "
                f"{limits.MODELS:,} models."
            )
        if len(set(self.models)) < len(self.models):
            raise InputError(
                f"Two values of model_column={model_column!r} read alike: "
                f"{listing(model_levels.labels)}."
            )
        self._model_codes = model_levels.codes
        self._row_by_model_and_id = np.full((len(self.models), len(self._ids.labels)), _ABSENT)
        self._row_by_model_and_id[self._model_codes, self._ids.codes] = np.arange(self.table.n_rows)
        self._refuse_repeats()
        # Any of an id's rows can stand for it, in the columns in which they all agree.
        self._row_by_id: Array = self._row_by_model_and_id.max(axis=0)

    def _keys(self, name: str, argument: str) -> Levels:
        """The column of ids or of models, in which every row must have a value."""
        levels = as_levels(self.table.identifiers(name)).observed()
        if n_missing := np.count_nonzero(levels.codes < 0):
            raise InputError(
                f"{argument}={name!r} is missing in {counted(n_missing, 'row')} of "
                f"{self.table.role}. Every row of a log needs an id and a model."
            )
        if levels.ordered or not levels.declared:
            return levels
        # Unordered categories may be listed as they first appear, as Arrow's are.
        labels = tuple(sorted(levels.labels, key=sort_key))
        position_of = {label: position for position, label in enumerate(labels)}
        return levels.recoded([position_of[label] for label in levels.labels], labels)

    def _refuse_repeats(self) -> None:
        recorded_rows = self._row_by_model_and_id[self._model_codes, self._ids.codes]
        overwritten = np.flatnonzero(recorded_rows != np.arange(self.table.n_rows))
        if not len(overwritten):
            return
        row = self._with_lowest_id(overwritten)
        raise InputError(
            f"An id and model are repeated in {counted(len(overwritten), 'row')} of "
            f"{self.table.role}, such as the id {self._id_in(row)!r} of the model "
            f"{self._model_in(row)!r}. Keep one row for each id and model."
        )

    def check_agreement(self, name: Hashable, use: str) -> None:
        """Refuse a column in which the rows of an id differ. `use` says what it is used for."""
        differing = self._differing_rows(name)
        if not len(differing):
            return
        row = self._with_lowest_id(differing)
        rows = [row, self._row_by_id[self._ids.codes[row]]]
        rows.sort(key=self._model_codes.__getitem__)
        values = as_levels(self.table.identifiers(name)[np.array(rows)]).values()
        first, second = (
            f"{'no value' if value is None else repr(value)} for {self._model_in(position)!r}"
            for value, position in zip(values, rows, strict=True)
        )
        n_ids = len(np.unique(self._ids.codes[differing]))
        raise InputError(
            f"The column {name!r} ({use}) differs between models for {counted(n_ids, 'id')} of "
            f"{self.table.role}. For example, the id {self._id_in(row)!r} has {first} and "
            f"{second}. All the rows of an id must agree in it."
        )

    def _differing_rows(self, name: Hashable) -> Array:
        """The rows whose value is not that of the row that stands for their id."""
        column = self.table.identifiers(name)
        values = column.codes if isinstance(column, Levels) else column
        expected = values[self._row_by_id][self._ids.codes]
        both_missing = pd.isna(values) & pd.isna(expected)
        return np.flatnonzero((values != expected) & ~both_missing)

    def _describes_ids(self, name: Hashable) -> bool:
        """Whether a column has one value for each id."""
        try:
            return not len(self._differing_rows(name))
        except InputError:  # It holds lists or records, or shares its name with another.
            return False

    def by_id(self, new_names: Mapping[str, Mapping[Hashable, str]]) -> pd.DataFrame:
        """A table with a row for each id, and each column that has one value for each id.

        `new_names` gives, for each model, the name that each column of predictions gets. Those
        columns are missing for the ids that the model lacks.
        """
        predictions = {name: self._predictions(name) for name in new_names[self.models[0]]}
        shared = list(filter(self._describes_ids, self.table.other_than(predictions)))
        if isinstance(self._data, pd.DataFrame):  # It may keep numbers as its file spells them.
            of_ids = self._data.loc[:, shared].iloc[self._row_by_id].reset_index(drop=True)
        else:
            of_ids = self.table.take(self._row_by_id).features(shared)
        of_models = {}
        notes = dict(self.table.notes)
        for model, rows in zip(self.models, self._row_by_model_and_id, strict=True):
            for name, new_name in new_names[model].items():
                of_models[new_name] = predictions[name].reindex(rows).reset_index(drop=True)
                if name in notes:
                    notes[new_name] = notes[name]
        frame = pd.concat([of_ids, pd.DataFrame(of_models)], axis=1)
        frame.attrs = {**of_ids.attrs, NOTES: notes}
        return frame

    def _predictions(self, name: Hashable) -> pd.Series:
        """A column of predictions, with positions for labels."""
        if self.table.holds_lists(name):
            return pd.Series(list(self.table.matrix(name)))
        return self.table.series(name)

    def _with_lowest_id(self, rows: Array) -> int:
        """The one of these rows that comes first by id and then by model, to be an example."""
        order = np.lexsort([self._model_codes[rows], self._ids.codes[rows]])
        return int(rows[order[0]])

    def _id_in(self, row: int) -> object:
        return self._ids.labels[self._ids.codes[row]]

    def _model_in(self, row: int) -> str:
        return self.models[int(self._model_codes[row])]
