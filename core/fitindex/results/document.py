"""A report as plain text in grids, ready for any format to lay out and escape."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice, product
from string import ascii_lowercase
from typing import Any, NamedTuple

import pandas as pd

from fitindex.caveats import FEW_CLUSTERS, caveats_in
from fitindex.engine.info import IndexInfo, WriterInfo
from fitindex.notes import Note, parts_of, worded
from fitindex.results.labels import Labels
from fitindex.results.numbers import Style
from fitindex.results.parts import Overview, Remark
from fitindex.results.verdict import Verdict

_LONGEST_HEADING = 22


class Cell(NamedTuple):
    """A value, the details that go beside it, and the letter of its footnote."""

    value: str = ""
    """The number or the words."""
    details: Sequence[str] = ()
    """What goes beside it, such as an interval and a test."""
    best: bool = False
    """Whether it is the best model's value of the criterion, which a format may set in bold."""
    mark: str = ""
    """The letter of its footnote, if any."""
    flush: bool = False
    """Whether its row is under no heading, in a table where others are."""
    interval: str = ""
    """The one of its details that is an interval."""
    spans: bool = False
    """Whether it stands for all the columns of its group. The others are then empty."""
    indented: bool = False
    """Whether its row gives a detail, such as the interval, of a row above it."""
    starts_block: bool = False
    """Whether its row starts a block of related rows, which a format may set apart."""

    def text(self) -> str:
        """The whole cell on one line."""
        pieces = [self.value, *self.details]
        if self.mark:
            pieces.append(f"({self.mark})")
        return " ".join(pieces)


class Figure(NamedTuple):
    """A matplotlib figure, with the words that go under it."""

    title: str
    """Its title."""
    caption: str
    """The words under it."""
    figure: Any
    """The matplotlib figure."""


@dataclass
class Grid:
    """One table of a report, as text."""

    title: str
    """Its title."""
    header: list[str]
    """The heading of each column."""
    rows: list[list[Cell] | str] = field(default_factory=list)
    """Lists of cells. A row that is one string is a heading."""
    labels: int = 1
    """How many of the first columns name the row."""
    _legend: list[str] = field(default_factory=list)
    _notes: list[Remark] = field(default_factory=list)
    stacked: bool = False
    """Whether details go under their values, to save width."""
    tiers: list[tuple[str, str]] = field(default_factory=list)
    """If columns are grouped: for each, its group's heading and its own. `header` joins the two."""
    is_matrix: bool = False
    """Whether it is the comparison matrix or its table of subgroups, with one value in a cell."""

    @property
    def names(self) -> list[str]:
        """Each column's own heading, without its group's."""
        return [name for _, name in self.tiers] or self.header

    @property
    def groups(self) -> list[tuple[str, list[int]]]:
        """Each group's heading and its columns. A column in no group stands alone."""
        headings = [heading for heading, _ in self.tiers] or [""] * len(self.header)
        groups: list[tuple[str, list[int]]] = []
        columns: list[int] = []
        for column, heading in enumerate(headings):
            continues_group = heading and column > 0 and heading == headings[column - 1]
            if not continues_group:
                columns = []
                groups.append((heading, columns))
            columns.append(column)
        return groups

    @property
    def foot(self) -> int | None:
        """The row, or its heading, at which cells begin to span their groups."""
        for position, row in enumerate(self.rows):
            if not isinstance(row, str) and any(cell.spans for cell in row):
                is_under_heading = position > 0 and isinstance(self.rows[position - 1], str)
                return position - 1 if is_under_heading else position
        return None

    @property
    def body(self) -> list[list[Cell]]:
        """The rows that are not headings."""
        return [row for row in self.rows if not isinstance(row, str)]

    @property
    def detailed(self) -> bool:
        """Whether any cell has details, other than one that spans its group."""
        return any(cell.details and not cell.spans for row in self.body for cell in row)

    def split(self, widths: Sequence[float], room: float) -> list["Grid"]:
        """As many grids as it takes for columns of `widths` to fit `room`. Each names the rows.

        A group of columns is cut only if it is too wide by itself.
        """
        label_columns = list(range(self.labels))

        def fits(columns: list[int]) -> bool:
            return sum(widths[column] for column in [*label_columns, *columns]) <= room

        chunks: list[list[int]] = [[]]
        for _, group in self.groups[self.labels :]:
            unbroken_runs = [group] if fits(group) else [[column] for column in group]
            for columns in unbroken_runs:
                if chunks[-1] and not fits(chunks[-1] + columns):
                    chunks.append([])
                chunks[-1] += columns
        if self.is_matrix and not self.tiers:  # A last part with one or two models looks lost.
            size = math.ceil(sum(map(len, chunks)) / len(chunks))
            starts = range(self.labels, len(self.header), max(size, 1))
            even = [list(range(len(self.header))[start : start + size]) for start in starts]
            chunks = even if even and all(map(fits, even)) else chunks
        return [self.only([*label_columns, *chunk]) for chunk in chunks]

    def only(self, columns: list[int]) -> "Grid":
        """The grid with only these `columns`, which are positions."""
        rows = [
            row if isinstance(row, str) else [row[column] for column in columns]
            for row in self.rows
        ]
        header = [self.header[column] for column in columns]
        tiers = [self.tiers[column] for column in columns] if self.tiers else []
        return replace(self, header=header, rows=rows, tiers=tiers)


class Document:
    """A report for a writer to lay out. Its text may come from the data, so escape it."""

    def __init__(
        self,
        overview: Overview,
        format: WriterInfo | None = None,
        labels: Labels | None = None,
        indices: Callable[[str], IndexInfo] = lambda key: IndexInfo(key=key, label=key),
    ) -> None:
        """`indices` gives the metadata of each index, by key."""
        self.grids: list[Grid] = []
        """The tables."""
        self.figures: list[Figure] = []
        """The plots, if the format takes them."""
        self.methods: list[str] = []
        """The Methods paragraph, and then its references, if the report has them."""
        self.more = ""
        """A line on where to find what a short report leaves out, or else empty text."""
        self._overview = overview
        self._verdict = Verdict(overview.models)
        self._check_lines: list[str] = []
        self._labels = labels or Labels()
        self._format = format or WriterInfo(key="text")
        self._short_names = short_names(overview.models)
        symbols = self._format.symbols
        self._style = Style(overview, self._short_names, self._labels, indices, symbols=symbols)
        self._remarks: list[Remark] = []
        self._caveats: dict[Remark, None] = {}
        """The caveats on the numbers that are printed, as an ordered set."""
        self._footnotes: dict[str, str] = {}
        """The letter of each footnote, by its text."""
        # `Assembly` replaces these three. As functions, they compute only what a writer uses.
        self._versions: Callable[[], Mapping[str, str]] = dict
        self._frames: Callable[[], dict[str, pd.DataFrame]] = dict
        self._stored: Callable[[], dict[str, object]] = dict

    @property
    def summary(self) -> str:
        """The answer: which model is best, and whether a check speaks against trusting it."""
        return self._with_short_names(self._worded(self._verdict.answer))

    @property
    def checks(self) -> list[str]:
        """The lines on the checks: which were run, then each finding, then what went unchecked."""
        return [self._with_short_names(self._worded(line)) for line in self._check_lines]

    @property
    def about(self) -> list[str]:
        """The lines on the outcome and the rows."""
        return [
            worded(line, self._labels.term, advice=not self._format.manuscript)
            for line in self._overview.lines
        ]

    @property
    def models(self) -> list[str]:
        """A line for each model that has a formula, or goes by a shorter name."""
        return self._model_lines(only_renamed=False)

    @property
    def renamed_models(self) -> list[str]:
        """Those of `models` that a reader cannot do without, since they explain a shorter name."""
        return self._model_lines(only_renamed=True)

    def _model_lines(self, *, only_renamed: bool) -> list[str]:
        lines = []
        formulas = self._overview.formulas
        for name, short in self._short_names.items():
            formula = formulas.get(name, name)
            # An unnamed model goes by its formula, to which a family or a link may be added.
            unnamed = formula == name or formula.startswith(f"{name} (")
            if short == formula or (short == name and only_renamed):
                continue
            if self._format.manuscript and name in formulas:
                formula = self._labels.formula(formula)
            if unnamed and formula.startswith(f"{short} ("):
                lines.append(formula)
            elif unnamed or short == name:
                lines.append(f"{short}: {formula}")
            else:
                lines.append(f"{short}: {name}: {formula}")
        return lines

    @property
    def main_grids(self) -> list[Grid]:
        """The tables that come before the checks: those up to the matrix, or else all of them."""
        positions = [position for position, grid in enumerate(self.grids) if grid.is_matrix]
        return self.grids[: positions[-1] + 1] if positions else self.grids

    @property
    def other_grids(self) -> list[Grid]:
        """The tables that come after the checks."""
        return self.grids[len(self.main_grids) :]

    def head(self) -> list[str]:
        """The lines above the tables."""
        return [*self.about, *self.models]

    def notes(self) -> list[str]:
        """All the lines below the tables: the legend, the footnotes, remarks and the checks."""
        sentences = dict.fromkeys(sentence for grid in self.grids for sentence in grid._legend)
        legend = self._worded(Note.of(*sentences))
        lines = [legend] if legend else []
        lines += [f"({mark}) {text}" for text, mark in self._footnotes.items()]
        for grid in self.grids:
            prefix = f"{grid.title}: " if grid.title else ""
            lines += [prefix + line for line in self._lines(grid._notes, every="")]
        return lines + self.general_notes()

    def notes_under(self, grid: Grid) -> list[tuple[str, str]]:
        """The lines that belong to one `grid`, each after its footnote's letter or an empty one."""
        marks = {cell.mark for row in grid.body for cell in row}
        lines = [self._worded(Note.of(*grid._legend)), *self._lines(grid._notes, every="")]
        footnotes = [(mark, text) for text, mark in self._footnotes.items() if mark in marks]
        return [*(("", line) for line in lines if line), *footnotes]

    def general_notes(self) -> list[str]:
        """The lines that belong to no one table: the `remarks`, and then the `checks`."""
        return [*self.remarks(), *self.checks]

    def remarks(self) -> list[str]:
        """The notes on the models and the data."""
        notes = [*self._caveats, *self._overview.notes, *self._remarks, *self._verdict.failures]
        return self._lines(notes, every="All models" if len(self._short_names) > 2 else None)

    def versions(self) -> str:
        """The software's versions, on one line."""
        return ", ".join(f"{name} {version}" for name, version in self._versions().items())

    def frames(self) -> dict[str, pd.DataFrame]:
        """The numbers behind each part, at full precision."""
        return self._frames()

    def stored(self) -> dict[str, Any]:
        """The result as plain data, in the form that `fi.load` reads."""
        return self._stored()

    def _worded(self, note: str) -> str:
        """Put a note into words. A manuscript gets labels for terms, and no advice."""
        if self._format.manuscript:
            return worded(note, self._labels.term, advice=False)
        return worded(note)

    def _with_short_names(self, text: str) -> str:
        """Call the models that a sentence quotes as the columns of the matrix call them."""
        for name, short in self._short_names.items():
            if short != name:
                text = text.replace(f'"{name}"', short)
        return text

    def _finding(self, note: str) -> str:
        """Return a note as a short footnote gives it: without its advice or any general caveat."""
        label = self._labels.term if self._format.manuscript else str
        return worded(self._without_general_caveats(note), label, advice=False)

    def _mark(self, note: str) -> str:
        """Return the letter of a footnote, which is added if it is new. An empty note has none.

        A general caveat would put its letter on row after row, so it becomes a remark instead.
        """
        self._add_caveats(None, note)
        return self._footnote(self._worded(self._without_general_caveats(note)))

    def _without_general_caveats(self, note: str) -> str:
        general = self._general_caveats(note)
        return Note.of(*(part for part in parts_of(note) if part not in general))

    def _footnote(self, text: str) -> str:
        """Return the letter of a footnote that is already in words. Empty text has none."""
        if text and text not in self._footnotes:
            self._footnotes[text] = _footnote_letter(len(self._footnotes))
        return self._footnotes.get(text, "")

    def _add_caveats(self, model: str | None, note: str) -> None:
        """Add any caveats in the note on a model's number to the remarks, which print each once."""
        for caveat in self._general_caveats(note):
            is_of_design = caveat == FEW_CLUSTERS
            self._caveats[Remark(None if is_of_design else model, caveat)] = None

    def _general_caveats(self, note: str) -> list[Note]:
        """Return the caveats in a note that are true of a whole model, or of the whole sample."""
        caveats = caveats_in(note)
        if Remark(None, FEW_CLUSTERS) in self._overview.notes:
            return caveats
        # Only some numbers rest on few clusters, as in a small subgroup, so they need their mark.
        return [caveat for caveat in caveats if caveat != FEW_CLUSTERS]

    def _lines(self, notes: Iterable[Remark], *, every: str | None) -> list[str]:
        """Return each distinct note once, after the names of the models that it is about.

        If a note is about all the models, `every` replaces their names, unless it is None.
        """
        models_by_text: dict[str, dict[str, None]] = {}  # The inner keys are an ordered set.
        for model, note in notes:
            names = models_by_text.setdefault(self._worded(note), {})
            if model is not None and f'"{model}"' not in note:
                names[self._short_names[model]] = None
        lines = []
        for text, names in models_by_text.items():
            if not text:
                continue
            if every is not None and len(names) == len(self._short_names):
                subject = every
            else:
                subject = ", ".join(names)
            lines.append(self._with_short_names(f"{subject}: {text}" if subject else text))
        return lines


def _footnote_letter(position: int) -> str:
    """Return the mark of a footnote, counted from 0, in the series a to z, aa, ab and so on."""
    marks = (
        "".join(letters) for size in count(1) for letters in product(ascii_lowercase, repeat=size)
    )
    return next(islice(marks, position, None))


def short_names(models: Sequence[str]) -> dict[str, str]:
    """Map each model to its name, or all to M1, M2 and so on if any is too long for a heading."""
    if any(len(name) > _LONGEST_HEADING for name in models):
        return {name: f"M{number}" for number, name in enumerate(models, 1)}
    return {name: name for name in models}
