"""A fit by the rows of the caller's table.

A grouped row is two adjacent observations of the fit: its events and its non-events.
"""

import numpy as np

import fitindex as fi
from fitindex.numerics import Array


class CallerRows:
    """Turns arrays with a value for each observation into arrays with one for each row."""

    def __init__(self, fit: fi.Regression) -> None:
        self.positions = fit.positions
        continues_row = self.positions[1:] == self.positions[:-1]
        # Each row's first observation, or None if no row has more than one.
        self._starts: Array | None = None
        if continues_row.any():
            self._starts = np.flatnonzero(np.append(True, ~continues_row))

    def first(self, values: Array) -> Array:
        """The value of each row's first observation, for what its observations have in common."""
        return values if self._starts is None else values[self._starts]

    def total(self, values: Array) -> Array:
        """The sum over each row's observations."""
        return values if self._starts is None else np.add.reduceat(values, self._starts)

    def observations_of(self, row: int) -> Array:
        """A mask of one row's observations."""
        mask: Array = self.positions == self.first(self.positions)[row]
        return mask


def row_name(fit: fi.Regression, in_row: Array) -> fi.Note:
    """Words for the row whose observations are in the mask `in_row`.

    Without an id they give the case number too, since a table's labels often count from 0.
    """
    label = fi.Note.of(str(fit.rows[in_row][0]))
    if fit.id:
        return fi.Note("", "the row where {id} is {label}", id=fit.id, label=label)
    case = int(fit.positions[in_row][0]) + 1
    return fi.Note("", f"row {{label}} (case {case:,}, if the first is 1)", label=label)


def row_legend(fit: fi.Regression) -> fi.Note:
    """The sentence under a table or plot that says how its rows are named."""
    if fit.id:
        return fi.Note("legend", "Rows are named by {id}.", id=fit.id)
    if np.array_equal(fit.rows, fit.positions):
        finding = "Rows are counted from 0, so row 0 is the first case."
    else:
        finding = "Rows are named by the table's index."
    return fi.Note("legend", finding, "To name them by a column, give id=.")
