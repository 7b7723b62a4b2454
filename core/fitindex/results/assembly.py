"""Choose the parts of a report, and put them into a Document."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from fitindex.caching import cached
from fitindex.engine.info import IndexInfo, TableInfo, WriterInfo
from fitindex.engine.result import Result
from fitindex.errors import FitIndexError, InputError, Undefined
from fitindex.notes import Note, advice_spelled, codes_of, worded
from fitindex.results import tables
from fitindex.results.checks import Check, checks_frame
from fitindex.results.document import Document, Figure
from fitindex.results.full_matrix import add_full_matrix
from fitindex.results.labels import Labels, RecordingMapping
from fitindex.results.matrix import add_matrix
from fitindex.results.methods import methods_section
from fitindex.results.parts import MOST_COLUMNS, Matrix, Overview, PairResult, Remark, pairs_frame
from fitindex.results.records import records
from fitindex.results.results import OWN_PARTS, Results
from fitindex.results.selection import PrintedMatrix, printed_matrix
from fitindex.results.standings import Standings
from fitindex.results.stored import COMPANIONS, to_json
from fitindex.results.verdict import NO_RECORD_OF_CHECKS, Verdict

_MORE = Note(
    "more",
    "",
    'For more, use result.render(show="all"), result.checks or result.save("report.html").',
)
_MOST_PAIRS_SHOWN = 15
_MANY_PAIRS = Note(
    "many_pairs",
    "There are too many pairs to print.",
    "See result.pairs, or name one model as reference=.",
)
SUMMARY = WriterInfo(key="summary")
EVERYTHING = WriterInfo(key="everything", holds="everything")


def _not_shown(finding: str, error: FitIndexError) -> Remark:
    """Return a remark that something is missing from the report, with the error as its reason."""
    return Remark(None, Note("not_shown", finding, error.note))


def _cells_of(matrix: Matrix, infos: Sequence[IndexInfo]) -> list[tuple[IndexInfo, Result]]:
    """Return the results of some of a matrix's indices, each with its index."""
    by_key = {info.key: info for info in infos}
    return [(by_key[key], result) for (_, key, _), result in matrix.cells.items() if key in by_key]


class Assembly:
    """Builds the report of some results. `kind` is "comparison", "validation" or "search".

    A part of a report is named by one of `OWN_PARTS`, or by the key of a table or a plot.
    """

    def __init__(self, kind: str, results: Results) -> None:
        self.kind = kind
        self.results = results

    def default_parts(self, format: WriterInfo) -> list[str]:
        """Return the parts that a format shows when the caller names none."""
        results = self.results
        is_search = self.kind == "search"
        if format.holds == "table":
            return ["steps" if is_search else "matrix"]
        holds_everything = format.holds == "everything"
        parts = ["steps", "matrix"] if is_search else ["matrix"]
        size = max(len(results.overview.models), len(results.overview.groups))
        if holds_everything and not format.data_only and size <= MOST_COLUMNS:
            parts.append("intervals")
        wants_pairs = (holds_everything or results.shows_pairs) and not is_search
        if wants_pairs and results.has_pairs and 0 < results.n_pairs <= _MOST_PAIRS_SHOWN:
            parts.append("pairs")
        for info in results.tables(usual=True):
            if info.key not in parts and self._belongs(info, holds_everything=holds_everything):
                table = results.table(info.key)
                if table.shown_by_default or (format.data_only and results.keeps(table)):
                    parts.append(info.key)
        if format.roomy:
            parts.append("details")
        if format.figures and not is_search:
            parts.append("plots")
        return parts

    def _belongs(self, info: TableInfo, *, holds_everything: bool) -> bool:
        """Whether a default table is in a short report, or in one that `holds_everything`."""
        if not info.joint:
            return holds_everything
        if not self._is_ranked:
            return False
        is_in_matrix = bool(info.verdict) and self._standings is not None
        return holds_everything or not is_in_matrix

    @property
    def _is_ranked(self) -> bool:
        """After a search that selects terms, a ranking of its steps would claim too much."""
        return self.kind != "search" or self.results.overview.marks != "none"

    @cached
    def _standings(self) -> Standings | None:
        """The ranking, if it can stand in the top rows of the matrix."""
        key = self.results.ranking_key
        if key is None or not self._is_ranked:
            return None
        try:
            return Standings.of(self.results.table(key))
        except InputError:  # The report says why it has no verdict.
            return None

    @cached
    def _printed(self) -> PrintedMatrix:
        return printed_matrix(self.results, self._standings)

    def _all_parts(self, format: WriterInfo) -> list[str]:
        """Return every part that a short report leaves out, after those that it has."""
        parts = self.default_parts(replace(format, holds="everything", roomy=True))
        position = parts.index("matrix") + 1
        unlimited = ["checks"] if self.results.verdict.checks else []
        if not format.data_only:
            unlimited.append("intervals")
        if self.results.has_pairs and self.results.n_pairs and self.kind != "search":
            unlimited.append("pairs")
        return list(dict.fromkeys([*parts[:position], *unlimited, *parts[position:], "methods"]))

    def parts(self, format: WriterInfo, show: str | Sequence[str] | None) -> list[str]:
        """Return the parts that `show` names, if the format can hold them, or the default ones."""
        if show is None:
            return self.default_parts(format)
        parts = self.named_parts(show)
        if "all" in parts:
            if format.holds == "table":
                raise InputError('This format holds one table, so it cannot show "all".')
            others = [part for part in parts if part != "all"]
            parts = list(dict.fromkeys([*self._all_parts(format), *others]))
        for part in parts:
            if not format.figures and (part == "plots" or self._is_plot(part)):
                raise InputError(
                    f"Plots go in an HTML or Word report, or in files of their own, and {part!r} "
                    "is not a table. The command `fitindex plugins` lists the tables."
                )
            if part == "methods" and format.holds == "table":
                raise InputError("The methods are a paragraph, and this format holds a table.")
        # A search keeps its steps, unless there is room for one table, or only words are wanted.
        needs_steps = self.kind == "search" and format.holds != "table" and parts != ["methods"]
        if needs_steps and "steps" not in parts:
            return ["steps", *parts]
        return parts

    def named_parts(self, show: str | Sequence[str]) -> list[str]:
        """Return the parts that `show` names, with each alias of a table replaced by its key."""
        names = [show] if isinstance(show, str) else show
        return [name if name in OWN_PARTS else self.results.part_named(name) for name in names]

    def _is_plot(self, part: str) -> bool:
        return part not in OWN_PARTS and all(info.key != part for info in self.results.tables())

    def document(
        self, format: WriterInfo, show: str | Sequence[str] | None, labels: Labels
    ) -> Document:
        """Build the document that a writer lays out."""
        parts = self.parts(format, show)
        results = self.results
        document = Document(results.overview, format, labels, results.index_info)
        document._versions = lambda: results.versions
        document._frames = partial(self._frames, parts, strict=format.holds == "table")
        document._stored = partial(self._stored, parts, labels)
        is_short = show is None and format.holds == "summary"
        named = [] if show is None else self.named_parts(show)
        if "all" in named:
            named += ["matrix", "pairs"]
        if is_short and not format.manuscript:
            document.more = worded(_MORE)
        if not format.data_only:
            self._lay_out(document, parts, named, abridged=is_short)
        typeset = document._style.typeset
        if parts == ["methods"]:
            document.methods = self.methods(typeset=typeset, label_of=labels.term)
        elif not format.data_only and ("methods" in parts or format.figures):
            document.methods = self.methods(
                parts, all_pairs="pairs" in named, typeset=typeset, label_of=labels.term
            )
        return document

    def _lay_out(
        self, document: Document, parts: Sequence[str], named: Sequence[str], *, abridged: bool
    ) -> None:
        """Add the verdict and the parts to a document. An `abridged` report fits a screen or two.

        A part that cannot be made is an error if the caller `named` it, or else gets a remark.
        """
        try:
            document._verdict = self._verdict_beside(parts)
            document._check_lines = document._verdict.check_lines(abridged=abridged)
        except InputError as error:
            document._remarks.append(_not_shown("There is no verdict.", error))
        wants_pairs = self.results.shows_pairs or document._format.holds == "everything"
        has_many_pairs = self.results.n_pairs > _MOST_PAIRS_SHOWN
        if wants_pairs and has_many_pairs and not (named or document._format.manuscript):
            document._remarks.append(Remark(None, _MANY_PAIRS))
        for part in parts:
            try:
                self._add_part(document, part, parts, named=part in named, abridged=abridged)
            except InputError as error:
                if part in named:
                    raise
                document._remarks.append(_not_shown(f"Not shown: {part}.", error))

    def _verdict_beside(self, parts: Sequence[str]) -> Verdict:
        """Return the verdict, less any warnings on prediction if the parts report none."""
        results = self.results
        shown = [part for part in parts if part != "methods"]
        # The sentence on a lone model only quotes the matrix.
        codes = [] if "matrix" in parts else ["only_model"]
        if shown and all(map(self._is_of_coefficients, shown)):
            warnings = results.registry.plugins("warning")
            codes += [code for warning in warnings for code in warning.info.prediction_only]
        return results.verdict.without(codes) if codes else results.verdict

    def _is_of_coefficients(self, part: str) -> bool:
        if part in OWN_PARTS:
            return False
        if self._is_plot(part):
            return bool(self.results.registry.find("plot", part).info.of_coefficients)
        return any(info.of_coefficients for info in self.results.tables() if info.key == part)

    def _add_part(
        self, document: Document, part: str, parts: Sequence[str], *, named: bool, abridged: bool
    ) -> None:
        """Add one of the `parts` to a document. Nothing that another of them holds is repeated."""
        results = self.results
        if part == "matrix":
            # A manuscript is no screen, and its reader cannot ask for the rest.
            add_matrix(
                document, self._printed, abridged=abridged and not document._format.manuscript
            )
        elif part == "intervals":
            add_full_matrix(document, results.matrix(), results.part_of_matrix("overall"))
        elif part == "checks":
            tables.add_checks(document, self._checks())
        elif part == "pairs":
            tables.add_pairs(document, self._pairs_to_show(named=named))
        elif part == "details":
            source = results.matrix() if named or "intervals" in parts else self._printed.scored
            tables.add_details(document, source, results.index_info, parts)
        elif part == "plots":
            for key in results.plots(usual=True):
                if key not in parts or not self._is_plot(key):
                    self._add_figure(document, key, named=False)
        elif self._is_plot(part):
            self._add_figure(document, part, named=True)
        elif part != "methods":
            tables.add_table(document, results.table(part), named=named)

    def _checks(self) -> Sequence[Check]:
        checks = self.results.verdict.checks
        if checks is None:
            raise InputError(f"{NO_RECORD_OF_CHECKS} Run the analysis again.")
        return checks

    def _pairs_to_show(self, *, named: bool) -> list[PairResult]:
        """Return all the rows of the table of pairs if it was `named`, or else the default ones."""
        return [pair for pair in self.results.pairs if pair.shown_by_default or named]

    def _add_figure(self, document: Document, key: str, *, named: bool) -> None:
        """Draw a plot and add it to a document, or else add a remark on why it is left out."""
        try:
            figure = self.results.draw(key, None, {}, document._labels, window=False).figure
        except Undefined as reason:
            if named or "not_supported" in codes_of(reason.note):
                document._remarks.append(Remark(None, reason.note))
        except FitIndexError as error:
            if named and isinstance(error, InputError):
                raise
            document._remarks.append(_not_shown("A plot is left out.", error))
        else:
            title = figure.get_suptitle() or figure.axes[0].get_title()
            document.figures.append(Figure(title, figure.get_label(), figure))

    def methods(
        self,
        parts: Sequence[str] | None = None,
        *,
        all_pairs: bool = False,
        typeset: Callable[[str], str] = str,
        label_of: Callable[[str], str] = str,
    ) -> list[str]:
        """Return the Methods paragraph and then its references.

        The paragraph covers the verdict and the `parts`, by default those of a full report.
        """
        results = self.results
        if parts is None:
            parts = self.default_parts(EVERYTHING)
        cells: list[tuple[IndexInfo, Result]] = []
        if "intervals" in parts:
            cells += _cells_of(results.matrix(), results.matrix().defined())
        if "matrix" in parts:
            for matrix in self._printed.matrices:
                cells += _cells_of(matrix, matrix.printed())
        shows_pairs = "pairs" in parts and results.has_pairs
        pairs = self._pairs_to_show(named=all_pairs) if shows_pairs else []
        keys = [
            info.key
            for info in results.tables()
            if info.key in parts or (info.verdict and self._is_ranked)
        ]
        tables_used = [results.table(key) for key in keys]
        return methods_section(
            results.overview, cells, pairs, tables_used, results.versions, typeset, label_of
        )

    def frame(self, part: str, *, strict: bool = True) -> pd.DataFrame:
        """Return the numbers of one part. If `strict`, a table that no model has is an error."""
        if part == "pairs":
            return pairs_frame(self.results.pairs, self.results.overview)
        if part in ("matrix", "intervals"):
            return self.results.matrix().frame()
        if part == "checks":
            return checks_frame(self._checks())
        if part == "details":
            return self.results.matrix().details_frame()
        table = self.results.table(part)
        return table.checked() if strict else table.frame

    def _frames(self, parts: Sequence[str], *, strict: bool) -> dict[str, pd.DataFrame]:
        """Return the numbers of each of the parts that is a table and has columns."""
        wanted = [
            part for part in parts if part not in ("plots", "methods") and not self._is_plot(part)
        ]
        if "matrix" in wanted and "intervals" in wanted:  # The two have the same numbers.
            wanted.remove("intervals")
        frames = {part: self.frame(part, strict=strict) for part in wanted}
        return {part: frame for part, frame in frames.items() if len(frame.columns)}

    def _stored(self, parts: Sequence[str], labels: Labels) -> dict[str, object]:
        """Return the JSON object that stores these parts, and all that printing a summary needs.

        No other table is stored, since one may name clusters.
        """
        results = self.results
        only_if_asked = [info.key for info in results.tables() if info.joint and not info.verdict]
        summary_parts = [part for part in self.default_parts(SUMMARY) if part not in only_if_asked]
        stored_parts = [*parts, *summary_parts]
        if self._standings is not None and results.ranking_key is not None:
            stored_parts.append(results.ranking_key)
        all_tables = {part: results.table(part) for part in stored_parts if part not in OWN_PARTS}
        stored_tables = {
            key: table
            for key, table in all_tables.items()
            if len(table.frame.columns) or table.errors
        }
        pairs = results.pairs if "pairs" in stored_parts and results.has_pairs else None
        whole_matrix = results.matrix()
        verdict = results.verdict
        companions = {scope: results.part_of_matrix(scope) for scope in COMPANIONS}

        def to_store(overview: Overview) -> Results:
            return Results(
                results.registry,
                replace(whole_matrix, overview=overview),
                verdict,
                results.n_pairs,
                pairs,
                stored_tables,
                results.unscored,
                {scope: matrix for scope, matrix in companions.items() if matrix is not None},
                shows_pairs=results.shows_pairs,
            )

        # Labels and levels that the report does not print may be people's names, so they go.
        printed_parts = ["matrix", "intervals", "details"]
        if verdict.checks:
            printed_parts.append("checks")
        if pairs:
            printed_parts.append("pairs")
        printed_parts.extend(stored_tables)
        trial = Assembly(self.kind, to_store(whole_matrix.overview))
        used = trial._labels_used(printed_parts, labels)
        overview = replace(
            results.overview, labels=used.by_name, terms=used.terms, versions=results.versions
        )
        stored_results = to_store(overview)

        plain = Document(overview, labels=Labels(used.by_name))
        with advice_spelled(str):  # The file is the same from any interface.
            printed = {"about": plain.head(), "notes": plain.notes()}
        printed["methods"] = Assembly(self.kind, stored_results).methods()
        stored = to_json(self.kind, stored_results, printed)
        if "details" in parts:
            stored["details"] = records(self.frame("details"))
        return stored

    def _labels_used(self, parts: Sequence[str], labels: Labels) -> Labels:
        """Return only those labels and parts of terms that a report of these parts looks up."""
        by_name = RecordingMapping(labels.by_name)
        term_parts = RecordingMapping(labels.terms.get("parts", {}))
        recording = Labels(by_name, {**labels.terms, "parts": term_parts})
        # A manuscript has labels wherever another format does, and in its formulas and notes too.
        manuscript = WriterInfo(key="manuscript", manuscript=True)
        document = self.document(manuscript, parts, recording)
        _ = document.summary, document.head(), document.notes()  # Wording these reads labels too.
        terms = {**labels.terms, "parts": term_parts.read} if labels.terms else labels.terms
        return Labels(by_name.read, terms)
