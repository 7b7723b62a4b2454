"""The designs of one model in several imputations, as one design with all their rows."""

from collections.abc import Sequence

import numpy as np

from fitindex.arrays import Array
from fitindex.bundle.fit import DesignMatrix, Terms


def stacked(arrays: Sequence[Array | None]) -> Array | None:
    """Join the imputations' arrays end to end, or return None if they have none."""
    present = [array for array in arrays if array is not None]
    return np.concatenate(present) if present else None


class StackedMatrix:
    """Design matrices one above another, as a `DesignMatrix` (see `bundle/fit.py`)."""

    def __init__(self, parts: Sequence[DesignMatrix]) -> None:
        self._parts = parts
        self.width = parts[0].width
        self.is_dense: Array = np.logical_and.reduce([part.is_dense for part in parts])

    def column(self, at: int) -> Array:
        return np.concatenate([part.column(at) for part in self._parts])

    def select(self, wanted: Array) -> DesignMatrix:
        return StackedMatrix([part.select(wanted) for part in self._parts])

    def dot(self, coefficients: Array) -> Array:
        return np.concatenate([part.dot(coefficients) for part in self._parts])

    def tdot(self, values: Array) -> Array:
        pieces = zip(self._parts, self._split(values), strict=True)
        return np.asarray(np.sum([part.tdot(piece) for part, piece in pieces], axis=0))

    def gram(self, weights: Array | None = None) -> Array:
        if weights is None:
            return np.asarray(np.sum([part.gram() for part in self._parts], axis=0))
        pieces = zip(self._parts, self._split(weights), strict=True)
        return np.asarray(np.sum([part.gram(piece) for part, piece in pieces], axis=0))

    def _split(self, values: Array) -> list[Array]:
        """Split a value for each stacked row into an array for each imputation."""
        # A DesignMatrix does not give its number of rows, but the length of a product does.
        n_rows = [len(part.dot(np.zeros(self.width))) for part in self._parts]
        return np.split(values, np.cumsum(n_rows)[:-1])


class StackedTerms:
    """The imputations' predictors as one `Terms` (see `bundle/fit.py`). They share their terms."""

    def __init__(self, parts: Sequence[Terms]) -> None:
        first = parts[0]
        self.design = StackedMatrix([part.design for part in parts])
        self.offset = stacked([part.offset for part in parts])
        self.offset_varies = any(part.offset_varies for part in parts)
        self.names = first.names
        self.terms = first.terms
        self.levels = first.levels
        self.intercept = first.intercept
        self.references = first.references
        self.factors = first.factors
        self.sources = first.sources
        self.bases = first.bases
        self.nonlinear = first.nonlinear
        self.interactions_of = first.interactions_of
