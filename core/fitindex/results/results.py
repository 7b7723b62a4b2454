"""A result as data: its overview, matrix, pairs, tables and verdict."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any, Literal, NoReturn, get_args

from fitindex.engine.info import IndexInfo, TableInfo
from fitindex.engine.registry import Registry
from fitindex.engine.result import Result, undefined
from fitindex.errors import InputError, listing
from fitindex.notes import Note
from fitindex.results.labels import Labels
from fitindex.results.parts import Matrix, PairResult, TableResult
from fitindex.results.verdict import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Scope = Literal["scored", "overall", "training"]
"""The rows of a matrix: those that were scored, all subgroups together, or the training rows."""
PartKey = Literal["matrix", "intervals", "pairs", "checks", "details", "plots", "methods", "all"]
OWN_PARTS = get_args(PartKey)
"""The parts of a report that the core makes, as opposed to plugins' tables and plots."""
RESERVED_TABLES = {
    *OWN_PARTS,
    *("steps", "format_version", "kind", "verdict", "best", "about"),
    *("notes", "layout", "settings", "versions"),
}
"""The keys that no table plugin may have, since they stand beside the tables in saved JSON."""
_OTHER_ROWS = Note("different_rows", "The saved result does not show that the rows are the same.")


class Results:
    """Results that are complete as they stand, such as those loaded from a file.

    The subclass `LiveResults` still has its rows, and computes each part on first use.
    """

    def __init__(
        self,
        registry: Registry,
        matrix: Matrix,
        verdict: Verdict,
        n_pairs: int,
        pairs: Sequence[PairResult] | None,
        tables: Mapping[str, TableResult],
        unscored: Mapping[str, Mapping[str, int]] | None = None,
        companions: Mapping[Scope, Matrix] | None = None,
        *,
        shows_pairs: bool = False,
    ) -> None:
        """`pairs` is None if they were not saved. `n_pairs` counts each pair once per subgroup.

        `companions` are the matrices that are printed beside `matrix`, by their scope.
        """
        self.shows_pairs = shows_pairs
        """Whether the call asked for tests between models, so that every report prints them."""
        self._companions = companions or {}
        self._unscored = unscored or {}
        self.registry = registry
        self.overview = matrix.overview
        self.n_pairs = n_pairs
        self._matrix = matrix
        self._verdict = verdict
        self._pairs = pairs
        self._tables = dict(tables)

    def matrix(self, *, uncertainty: bool = True) -> Matrix:
        """Return the whole matrix. A live result computes it far sooner without `uncertainty`."""
        return self._matrix

    def part_of_matrix(
        self,
        scope: Scope,
        keys: Collection[str] | None = None,
        uncertain: Collection[str] = (),
    ) -> Matrix | None:
        """Return the matrix of a scope, or None if this result has no such rows.

        With `keys` it has only those indices, and only the `uncertain` have intervals and tests.
        """
        matrix = self._matrix if scope == "scored" else self._companions.get(scope)
        return matrix if matrix is None or keys is None else matrix.only(keys, uncertain)

    @property
    def indices(self) -> Sequence[IndexInfo]:
        """The metadata of the indices in the matrix."""
        return self._matrix.infos

    @property
    def named(self) -> Sequence[str]:
        """The names by which the call chose the indices."""
        return self._matrix.named

    def index(self, key: str) -> Mapping[tuple[Hashable, str], Result]:
        """Return one index by subgroup and model, whether or not it is in the matrix."""
        by_cell = {
            (group, model): result
            for (group, index_key, model), result in self.matrix().cells.items()
            if index_key == key
        }
        if by_cell:
            return by_cell
        not_saved = undefined(_not_saved(f"The index {key}"))
        return dict.fromkeys(product(self.overview.groups, self.overview.models), not_saved)

    def difference(self, key: str, model: str, reference: str) -> dict[Hashable, Result]:
        """Return by subgroup one model's index minus another's, as the table of pairs gives it.

        Where that table has no row, the difference comes without an interval.
        """
        if reason := self._why_apart(model, reference):
            return dict.fromkeys(self.overview.groups, undefined(reason))
        differences = self._differences_in_pairs(key, model, reference)
        untested_groups = [group for group in self.overview.groups if group not in differences]
        if not untested_groups:
            return differences
        by_cell = self.index(key)
        note = self._why_no_pair(key)
        for group in untested_groups:
            of_model = by_cell.get((group, model))
            of_reference = by_cell.get((group, reference))
            if of_model is None or of_reference is None:
                continue
            if of_model.status != "ok":
                differences[group] = of_model
            elif of_reference.status != "ok":
                differences[group] = of_reference
            else:
                differences[group] = Result(of_model.value - of_reference.value, note=note)
        return differences

    def _differences_in_pairs(self, key: str, model: str, reference: str) -> dict[Hashable, Result]:
        """Return by subgroup the differences in an index that the table of pairs holds."""
        index_of_test = {
            test.info.key: test.info.index for test in self.registry.plugins("pairwise")
        }
        rows = self._pairs_on(key, model, reference)
        differences: dict[Hashable, Result] = {}
        # Beside a test of the difference there may be a row for the index, with its own interval.
        # That row is sorted last, so that its interval wins, and it borrows the test's p-value.
        for row in sorted(rows, key=lambda row: row.info.key == key):
            if index_of_test.get(row.info.key, row.info.key) != key or row.result.status != "ok":
                continue
            difference = row.result if row.model == model else _reversed(row.result)
            if math.isnan(difference.p_value) and row.group in differences:
                difference = replace(difference, p_value=differences[row.group].p_value)
            differences[row.group] = difference
        return differences

    @property
    def unscored(self) -> Mapping[str, Mapping[str, int]]:
        """By model and reference, how many rows with an outcome only the reference scores."""
        return self._unscored

    def _why_apart(self, model: str, reference: str) -> str:
        """Return a note if two models may be scored on different rows, and otherwise "".

        A saved result does not record this. But on different rows the models are not ranked and no
        pair is tested, so a ranking or a test shows that the rows are shared.
        """
        overview = self.overview
        all_pairs_tested = self.n_pairs == math.comb(len(overview.models), 2) * len(overview.groups)
        if all_pairs_tested or overview.marks != "none" or self._pairs_on("", model, reference):
            return ""
        return _OTHER_ROWS

    def _pairs_on(self, key: str, model: str, reference: str) -> Sequence[PairResult]:
        """Return the rows for two models, in either order, including any for the index `key`."""
        return [
            pair for pair in self._pairs or () if {pair.model, pair.reference} == {model, reference}
        ]

    def _why_no_pair(self, key: str) -> str:
        """Return the note for a difference in an index that has no row in the table of pairs."""
        return _not_saved(f"An interval for this difference in {key}")

    def index_info(self, key: str) -> IndexInfo:
        """Return an index's metadata: as in the matrix, or else as installed, or else only its key.

        The display of its details is code, which is never stored, and so comes from the installed
        plugin.
        """
        installed: IndexInfo
        if key in self.registry.keys("index"):
            installed = self.registry.find("index", key).info
        else:
            installed = IndexInfo(key=key, label=key)
        for info in self.indices:
            if info.key == key:
                source = info if info.display or info.details_in else installed
                return replace(info, display=source.display, details_in=source.details_in)
        return installed

    @property
    def verdict(self) -> Verdict:
        return self._verdict

    @property
    def best(self) -> Sequence[str]:
        return self.verdict.best

    @property
    def has_pairs(self) -> bool:
        """Whether the table of pairs is available. A saved result may lack it."""
        return self._pairs is not None

    @property
    def pairs(self) -> Sequence[PairResult]:
        if self._pairs is None and self.n_pairs:
            needs_rows("The table of pairs")
        return self._pairs or ()

    @property
    def versions(self) -> Mapping[str, str]:
        return self.overview.versions

    def tables(self, *, usual: bool = False) -> list[TableInfo]:
        """Return the metadata of every table or, with `usual`, of those shown by default."""
        return [table.info for table in self._tables.values()]

    @property
    def ranking_key(self) -> str | None:
        """The key of the table that gives the verdict, if there is one."""
        return next((info.key for info in self.tables() if info.verdict), None)

    def plots(self, *, usual: bool = False) -> list[str]:
        """Return the keys and aliases of every plot or, with `usual`, the default plots' keys."""
        return []

    def keeps(self, table: TableResult) -> bool:
        """Whether a table is stored even though a report leaves it out."""
        return True

    def table(self, key: str, options: Mapping[str, object] | None = None) -> TableResult:
        """Return a table. A stored result refuses one that was not saved, and any `options`."""
        if options or key not in self._tables:
            subject = f"The table {key!r}"
            if key in self._tables:
                subject += " with other options"
            contents = f" It holds {listing(self._tables)}." if self._tables else ""
            needs_rows(subject, contents)
        return self._tables[key]

    def draw(
        self,
        key: str,
        axes: "Axes | None",
        caller_options: Mapping[str, object],
        labels: Labels,
        *,
        window: bool = True,
        alone: bool = False,
    ) -> Any:
        """Draw a plot and return its first axes. A stored result has no rows, and so refuses."""
        needs_rows("A plot")

    def part_named(self, name: str) -> str:
        """Return the key of the table or plot that a name stands for, and refuse any other name."""
        return self.table(name).info.key


def _not_saved(what: str) -> Note:
    advice = "Run the analysis again, and name the index in indices=."
    return Note("not_saved", f"{what} is not in the saved result.", advice)


def _reversed(difference: Result) -> Result:
    """Return a difference with its sign changed. `0 - x` is used, since `-x` can give -0.0."""
    return replace(
        difference,
        value=0 - difference.value,
        lower=0 - difference.upper,
        upper=0 - difference.lower,
    )


def needs_rows(what: str, more: str = "") -> NoReturn:
    """Refuse a request that a stored result cannot meet."""
    raise InputError(
        f"{what} needs the rows, and a stored result has none.{more} Run the analysis again."
    )
