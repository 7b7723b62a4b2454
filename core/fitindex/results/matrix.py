"""Lay out the comparison matrix: a row for each index, and a column for each model."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from fitindex.caveats import APPARENT
from fitindex.engine.info import IndexInfo
from fitindex.engine.result import Result
from fitindex.errors import in_words
from fitindex.notes import Note, parts_of
from fitindex.results import matrix_rows
from fitindex.results.document import Cell, Document, Grid
from fitindex.results.matrix_rows import NOT_AVAILABLE, Row
from fitindex.results.numbers import number, probability
from fitindex.results.parts import MOST_COLUMNS, Matrix, Remark
from fitindex.results.selection import PrintedMatrix
from fitindex.results.standings import Standing, Standings
from fitindex.results.subgroup_rows import add_subgroup_rows

MOST_MODELS = 12
"""An abridged report prints the matrix of only this many models, which are the best."""
_MOST_WIDE_COLUMNS = 5
"""With more columns than this, intervals are printed in a shorter form."""
_FEWEST_ROWS_IN_BLOCK = 5
_MOST_REASONS = 3
_MOST_NAMED = 3
_VALIDATED_HEADINGS = {"cv": "CV", "optimism": "Corrected"}


class _Column(NamedTuple):
    """One column of the matrix: a model, on some rows."""

    tier: str
    """The heading over its group of columns, if it is in one."""
    name: str
    model: str
    results: Mapping[str, Result]
    """By the index's key. The cell of any other index is blank."""
    is_ranked: bool = False
    """Whether the ranking of the models rests on these results."""


def add_matrix(document: Document, printed: PrintedMatrix, *, abridged: bool) -> None:
    """Add the matrix to a document. If `abridged`, only the first of very many models are in it."""
    models = list(printed.scored.overview.models)
    if printed.standings is not None:
        models = printed.standings.in_order(models)
    if printed.side_by_side or printed.overall is not None:
        shown_models = models[:MOST_MODELS] if abridged else models
        grid = _MatrixLayout(document, printed, shown_models).grid()
        if len(shown_models) < len(models):
            which = "first" if printed.standings is None else "best"
            text = f"The matrix shows the {which} {MOST_MODELS} of {len(models):,} models."
            grid._legend.append(Note("abridged", text, "See result.to_frame() for all of them."))
        document.grids.append(grid)
    if not printed.side_by_side:
        add_subgroup_rows(document, printed, models, abridged=abridged)


def _results_in(matrix: Matrix | None, group: Hashable, model: str) -> dict[str, Result]:
    if matrix is None:
        return {}
    return {
        info.key: matrix.cells.get((group, info.key, model), matrix_rows.ABSENT)
        for info in matrix.infos
    }


class _MatrixLayout:
    """Builds the grid of some models, in the order given."""

    def __init__(self, document: Document, printed: PrintedMatrix, models: list[str]) -> None:
        self._document = document
        self._style = document._style
        self._printed = printed
        self._models = models
        self._overview = printed.scored.overview
        # The results on all the rows decide which indices there are, unless none were saved.
        self._main = printed.overall or printed.scored
        self._has_subgroups = self._overview.by is not None and printed.side_by_side
        self._has_training_columns = (
            self._main.apparent is not None
            and not self._has_subgroups
            and 2 * len(models) <= MOST_COLUMNS
        )
        self._without_interval: list[str] = []
        """The indices whose interval would be printed, but which have none and do not say why."""
        self._columns = self._subgroup_columns() if self._has_subgroups else self._model_columns()

    # Columns

    def _model_columns(self) -> list[_Column]:
        """Return a column for each model or, after validation, one before it for training data."""
        columns = []
        for model in self._models:
            name = self._style.model(model)
            results = _results_in(self._main, None, model)
            on_training = _results_in(self._printed.training, None, model)
            if not self._has_training_columns:
                columns.append(_Column("", name, model, results | on_training, is_ranked=True))
                continue
            assert self._main.apparent is not None
            for key in results:
                apparent = self._main.apparent[None, key, model]
                if not math.isnan(apparent):
                    on_training[key] = Result(apparent)
            heading = _VALIDATED_HEADINGS.get(
                self._overview.settings.get("method", ""), "Validated"
            )
            columns.append(_Column(name, "Training", model, on_training))
            columns.append(_Column(name, heading, model, results, is_ranked=True))
        return columns

    def _subgroup_columns(self) -> list[_Column]:
        """Return the models on all the rows, and then on each subgroup."""
        style = self._style
        printed = self._printed

        def headings(rows: str, model: str) -> tuple[str, str]:
            return ("", rows) if len(self._models) == 1 else (rows, style.model(model))

        columns = []
        if printed.overall is not None:
            for model in self._models:
                results = _results_in(printed.overall, None, model)
                results |= _results_in(printed.training, None, model)
                tier, name = headings("All", model)
                columns.append(_Column(tier, name, model, results, is_ranked=True))
        for group in self._overview.groups:
            for model in self._models:
                tier, name = headings(style.subgroup(group), model)
                columns.append(
                    _Column(tier, name, model, _results_in(printed.scored, group, model))
                )
        return columns

    # Rows

    def grid(self) -> Grid:
        """Return the grid, with its legend and footnotes."""
        tiers = [("", ""), *((column.tier, column.name) for column in self._columns)]
        header = [f"{tier}: {name}" if tier else name for tier, name in tiers]
        grid = Grid("", header, is_matrix=True)
        grid.tiers = tiers if any(tier for tier, _ in tiers) else []

        standings = self._printed.standings
        infos = self._shown(self._main, grid)
        counts = [info for info in infos if info.kind == "count"]
        grid.rows += self._block([row for info in counts for row in self._rows_of(info)])
        if standings is not None:
            grid.rows += self._criterion_block(standings)
        criterion = None if standings is None else standings.criterion
        others = [info for info in infos if info not in counts and info.key != criterion]
        grid.rows += self._blocks(others)
        if self._printed.training is not None:
            on_training = self._blocks(self._shown(self._printed.training, grid))
            if on_training and not self._has_training_columns:
                grid.rows.append("On the training data, not validated")
            grid.rows += on_training
        if self._without_interval:
            names = self._without_interval
            which = in_words(names) if len(names) <= _MOST_NAMED else f"{len(names)} of the indices"
            grid._legend.append(f"This analysis gives no confidence interval for {which}.")
        if self._overview.cutoff_text and any(info.at_cutoff for info in infos):
            grid._legend.insert(0, self._overview.cutoff_text)
        return grid

    def _shown(self, matrix: Matrix, grid: Grid) -> list[IndexInfo]:
        """Return the indices that have a row. Except in a manuscript, say why others do not."""
        shown = matrix.printed()
        if self._document._format.manuscript:
            return shown
        labels_by_reason: dict[str, list[str]] = {}
        for info in matrix.infos:
            if info not in shown and info.shown != "if_named":
                notes = (cell.note for (_, key, _), cell in matrix.cells.items() if key == info.key)
                findings = dict.fromkeys(map(self._document._finding, notes))
                reason = " ".join(list(findings)[:_MOST_REASONS])
                label = self._style.typeset(info.in_text or info.label)
                labels_by_reason.setdefault(reason, []).append(label)
        for reason, labels in labels_by_reason.items():
            text = f"Not shown: {in_words(labels)}. {reason}"
            grid._notes.append(Remark(None, Note("not_shown", text)))
        return shown

    def _blocks(self, infos: Sequence[IndexInfo]) -> list[list[Cell]]:
        """Return the rows of some indices. Once a block is full, the next group starts one."""
        cells: list[list[Cell]] = []
        block: list[Row] = []
        previous = None
        for info in infos:
            if previous and info.group != previous.group and len(block) >= _FEWEST_ROWS_IN_BLOCK:
                cells += self._block(block)
                block = []
            block += self._rows_of(info, previous)
            previous = info
        return cells + self._block(block)

    def _results_of(self, info: IndexInfo) -> list[Result | None]:
        return [column.results.get(info.key) for column in self._columns]

    def _rows_of(self, info: IndexInfo, previous: IndexInfo | None = None) -> list[Row]:
        """Return the row of an index's values, and the rows under it."""
        results = self._results_of(info)
        places = matrix_rows.places_for(self._style, info, results)
        value_row = matrix_rows.value_row(self._style, info, results, places)
        if info.kind == "count":
            return [value_row, *matrix_rows.count_rows(results)]
        if info.kind == "test":
            df_above = matrix_rows.df_of(self._results_of(previous)) if previous else []
            return matrix_rows.test_rows(value_row, results, df_above)
        return [value_row, *self._detail_rows(info, results, places)]

    def _detail_rows(self, info: IndexInfo, results: matrix_rows.Results, places: int) -> list[Row]:
        """Return the intervals and asides, for an index that is printed with its interval."""
        if info.key not in self._printed.with_interval:
            return []
        narrow = len(self._columns) > _MOST_WIDE_COLUMNS
        rows = matrix_rows.uncertainty_rows(self._style, results, places, narrow=narrow)
        values = [result for result in results if result is not None and result.status == "ok"]
        is_explained = any(self._document._finding(result.note) for result in values)
        if info.kind == "estimate" and values and not (rows or is_explained):
            self._without_interval.append(self._style.typeset(info.in_text or info.label))
        return rows + matrix_rows.aside_rows(results)

    def _criterion_block(self, standings: Standings) -> list[list[Cell]]:
        """Return the criterion's rows, with each model's difference from the best and its test."""
        style = self._style
        info = style._indices(standings.criterion)
        ranked = [
            standings.by_model.get(column.model) if column.is_ranked else None
            for column in self._columns
        ]
        # The call may have left the criterion out of the matrix.
        results = [
            result or (None if standing is None else Result(standing.value))
            for result, standing in zip(self._results_of(info), ranked, strict=True)
        ]
        # Up to two more decimals than the values need are spent on the runner-up's difference.
        value_places = matrix_rows.places_for(style, info, results)
        runner_up = list(standings.by_model.values())[1]
        gap_places = value_places
        while gap_places < value_places + 2 and 0 < abs(runner_up.gap) < 10.0**-gap_places:
            gap_places += 1
        rivals = [
            None if column.model == standings.leader else standing
            for column, standing in zip(self._columns, ranked, strict=True)
        ]
        rows = [
            matrix_rows.value_row(style, info, results, gap_places, is_criterion=True),
            *self._detail_rows(info, results, value_places),
            *_standing_rows(rivals, gap_places, n_models=len(standings.by_model)),
        ]
        block = self._block(rows)
        for position, column in enumerate(self._columns, 1):
            if column.is_ranked and column.model == standings.leader:
                block[0][position] = block[0][position]._replace(best=True)
        return block

    # Cells

    def _block(self, rows: Sequence[Row]) -> list[list[Cell]]:
        block = [self._cells(row) for row in rows]
        if block:
            block[0][0] = block[0][0]._replace(starts_block=True)
        return block

    def _cells(self, row: Row) -> list[Cell]:
        """Return a row's cells. The label takes the mark of a note that most of them share."""
        document = self._document
        # The lines on the data already say that values on training rows are optimistic.
        notes = [_without(APPARENT, note) for note in row.notes] or [""] * len(row.texts)
        for column, note in zip(self._columns, notes, strict=True):
            document._add_caveats(column.model, note)
        findings = [document._finding(note) for note in notes]
        by_cell = list(zip(row.texts, findings, strict=True))
        shared = _shared_note(by_cell)
        cells = [Cell(row.label, mark=document._footnote(shared), indented=row.indented)]
        for text, finding in by_cell:
            cells.append(Cell(text, mark="" if finding == shared else document._footnote(finding)))
        return cells


def _shared_note(texts_and_notes: Sequence[tuple[str, str]]) -> str:
    """Return the note that most of a row's cells have, unless it could be misread for a value.

    A value with no note of its own would seem to have it, but not the reason for an absent value.
    """
    notes = [note for text, note in texts_and_notes if text]
    note, count = Counter(notes).most_common(1)[0] if notes else ("", 0)
    on_values = {note for text, note in texts_and_notes if text not in ("", NOT_AVAILABLE)}
    could_mislead = note in on_values and "" in on_values
    return note if 2 * count > len(notes) and not could_mislead else ""


def _standing_rows(rivals: Sequence[Standing | None], places: int, n_models: int) -> list[Row]:
    """Return the rows of the differences from the best model, and of their p-values."""
    gaps = ["" if rival is None else number(rival.gap, places) for rival in rivals]
    p_values = [
        "" if rival is None else probability(rival.p_value) or NOT_AVAILABLE for rival in rivals
    ]
    notes = ["" if rival is None else rival.note for rival in rivals]
    p_label = "Multiplicity-adjusted p" if n_models > 2 else "p vs best"
    rows = [Row("Difference from best", gaps), Row(p_label, p_values, notes)]
    return [row for row in rows if any(row.texts)]


def _without(unwanted: Note, note: str) -> str:
    return Note.of(*(part for part in parts_of(note) if part != unwanted))
