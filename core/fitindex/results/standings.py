"""The ranking of the models, as the top rows of the printed matrix show it."""

from collections.abc import Sequence
from typing import NamedTuple

from fitindex.results.parts import TableResult

_COLUMNS = {"model", "index", "value", "gap", "p_value", "note"}


class Standing(NamedTuple):
    """A model's value of the criterion, its difference from the best, and the adjusted p-value."""

    value: float
    gap: float
    p_value: float
    note: str


class Standings(NamedTuple):
    """The key of the one criterion, and each model's standing by it. The best model is first."""

    criterion: str
    by_model: dict[str, Standing]

    @classmethod
    def of(cls, table: TableResult) -> "Standings | None":
        """Read a ranking table. Returns None unless it ranks several models by one criterion."""
        frame = table.frame
        if not _COLUMNS.issubset(frame.columns) or len(frame) < 2:
            return None
        criterion, *other_criteria = dict.fromkeys(frame["index"])
        if other_criteria or not criterion:
            return None
        by_model = {
            row["model"]: Standing(row["value"], row["gap"], row["p_value"], row["note"])
            for row in frame.to_dict("records")
        }
        return cls(criterion, by_model)

    @property
    def leader(self) -> str:
        """The top-ranked model."""
        return next(iter(self.by_model))

    def in_order(self, models: Sequence[str]) -> list[str]:
        """Return the models with the best first, and any that were not ranked last."""
        return list(dict.fromkeys([*self.by_model, *models]))
