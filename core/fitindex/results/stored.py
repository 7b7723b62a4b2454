"""A result as JSON, and back. `shape.FORMAT` is its schema, and docs/reports.md describes it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from fitindex.engine.info import IndexInfo, MeasureInfo, TableInfo
from fitindex.engine.registry import Registry
from fitindex.engine.result import NUMBERS, Result
from fitindex.methods import Method, references_of
from fitindex.notes import Note
from fitindex.results.checks import STATUSES, Check, checks_frame
from fitindex.results.parts import (
    Matrix,
    MatrixKey,
    Overview,
    PairResult,
    Remark,
    TableResult,
    pairs_frame,
)
from fitindex.results.records import Json, frame_of, nested, number, records
from fitindex.results.results import Results, Scope
from fitindex.results.shape import (
    CHECK_LAYOUTS,
    CHECKS,
    FORMAT,
    NOTE,
    TERMS,
    check_records,
    check_shape,
    damaged,
)
from fitindex.results.verdict import Verdict

FORMAT_VERSION = 4
_INDEX_FIELDS = (
    *("key", "label", "aliases", "group", "better", "target", "kind", "penalised", "at_cutoff"),
    *("references", "headline", "in_text", "shown", "sets"),
)
COMPANIONS: tuple[Scope, ...] = ("overall", "training")


class _TextRecorder:
    """Records the structure of the notes and methods that are written, under their plain text.

    JSON holds them as strings, so their codes, advice and references are stored apart.
    """

    def __init__(self) -> None:
        self.notes: dict[str, dict[str, object]] = {}
        self.references: dict[str, Sequence[str]] = {}

    def text(self, text: str) -> str:
        """Record a text if it is a note or cites something, and return it."""
        if isinstance(text, Note) and text:
            self.notes[text] = _parts_of(text)
        elif cited := references_of(text):
            self.references[text] = cited
        return text

    def texts(self, texts: Iterable[str]) -> list[str]:
        return [self.text(text) for text in texts]

    def remarks(self, remarks: Iterable[Remark]) -> list[dict[str, str | None]]:
        return [{"model": model, "note": self.text(note)} for model, note in remarks]

    def corrected_test(self, result: Result) -> dict[str, object] | None:
        """Return a result's corrected test as stored, and record the result's note and method."""
        self.text(result.note)
        self.text(result.method)
        test = result.remedy
        if test is None:
            return None
        return {
            "value": test.value,
            "df": test.df,
            "p_value": test.p_value,
            "status": test.status,
            "note": "",
            "method": self.text(test.method),
        }


def _parts_of(note: Note) -> dict[str, object]:
    """Return a note, with any notes inside it, as a JSON object."""
    names = {
        placeholder: _parts_of(filler) if isinstance(filler, Note) else filler
        for placeholder, filler in note.names.items()
    }
    return {"code": note.code, "finding": note.finding, "advice": note.advice, "names": names}


def _note_of(parts: Json) -> Note:
    """Rebuild a note from what `_parts_of` wrote."""
    check_shape(parts, NOTE, "a note")
    names = {
        placeholder: filler if isinstance(filler, str) else _note_of(filler)
        for placeholder, filler in parts["names"].items()
    }
    return Note(parts["code"], parts["finding"], parts["advice"], **names)


def to_json(kind: str, results: Results, printed: Mapping[str, object]) -> dict[str, object]:
    """Return results as a JSON object, with some lines as they are `printed`.

    The tables stand at the top level, for other programs. What only fitindex needs is in "layout".
    """
    overview = results.overview
    matrix = results.matrix()
    verdict = results.verdict
    pairs = results.pairs if results.has_pairs else None
    tables = {info.key: results.table(info.key) for info in results.tables()}
    recorder = _TextRecorder()
    layout = {
        "models": overview.models,
        "formulas": overview.formulas,
        "lines": recorder.texts(overview.lines),
        "remarks": recorder.remarks(overview.notes),
        "methods": recorder.texts(overview.methods),
        "marks": overview.marks,
        "by": overview.by,
        "groups": overview.groups,
        "training_groups": overview.training_groups,
        "level": overview.level,
        "cutoffs": overview.cutoff_text,
        "titles": overview.titles,
        "labels": overview.labels,
        "terms": overview.terms,
        **_matrix_layout(matrix, recorder),
        "companions": {
            scope: _matrix_layout(companion, recorder) | {"records": records(companion.frame())}
            for scope in COMPANIONS
            if (companion := results.part_of_matrix(scope)) is not None
        },
        "shows_pairs": results.shows_pairs,
        "n_pairs": results.n_pairs,
        "pairs": [_pair_layout(pair, recorder) for pair in pairs or ()],
        "unscored": results.unscored,
        "disqualified": verdict.disqualified,
        "ranking": recorder.text(verdict.ranking),
        "warnings": recorder.remarks(verdict.saved_warnings),
        "checks": None if verdict.checks is None else _checks_layout(verdict.checks, recorder),
        "tables": {key: _table_layout(table, recorder) for key, table in tables.items()},
    }
    head = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "verdict": verdict.text,
        "best": verdict.best,
        **printed,
        "settings": overview.settings,
        "versions": overview.versions,
    }
    frames = {"matrix": matrix.frame()}
    if pairs is not None:
        frames["pairs"] = pairs_frame(pairs, overview)
    if verdict.checks is not None:
        frames["checks"] = checks_frame(verdict.checks)
    for key, table in tables.items():
        frames[key] = table.frame
        recorder.texts(table.frame.get("note", ()))
    layout["notes"] = recorder.notes
    layout["references"] = recorder.references

    document = {key: nested(value) for key, value in head.items()}
    document |= {key: records(frame) for key, frame in frames.items()}
    document["layout"] = nested(layout)
    return document


def _matrix_layout(matrix: Matrix, recorder: _TextRecorder) -> dict[str, object]:
    """Return what is stored of a matrix, beyond its records."""
    return {
        "indices": [{name: getattr(info, name) for name in _INDEX_FIELDS} for info in matrix.infos],
        "named": matrix.named,
        "cells": [_cell_layout(matrix, matrix_key, recorder) for matrix_key in matrix.cells],
    }


def _checks_layout(checks: Sequence[Check], recorder: _TextRecorder) -> dict[str, object]:
    """Return what is stored of each warning plugin, beyond the records in "checks"."""
    recorder.texts(check.why for check in checks)
    return {
        check.key: {"label": check.label, "disqualifies": check.disqualifies} for check in checks
    }


def _cell_layout(
    matrix: Matrix, matrix_key: MatrixKey, recorder: _TextRecorder
) -> dict[str, object]:
    """Return what is stored of a result of the matrix, beyond its record."""
    group, key, model = matrix_key
    result = matrix.cells[matrix_key]
    value_note = matrix.value_notes.get(matrix_key)
    return {
        "group": group,
        "index": key,
        "model": model,
        "aside": result.aside,
        "details": result.details,
        "remedy": recorder.corrected_test(result),
        "usual": result.usual,
        "value_note": None if value_note is None else recorder.text(value_note),
    }


def _pair_layout(pair: PairResult, recorder: _TextRecorder) -> dict[str, object]:
    """Return what is stored of a row of the table of pairs, beyond its record in "pairs"."""
    return {
        "group": pair.group,
        "test": pair.info.key,
        "model": pair.model,
        "reference": pair.reference,
        "label": pair.info.label,
        "kind": pair.info.kind,
        "usual": pair.shown_by_default,
        "corrected": pair.result.corrected,
        "remedy": recorder.corrected_test(pair.result),
    }


def _table_layout(table: TableResult, recorder: _TextRecorder) -> dict[str, object]:
    """Return what is stored of a plugin's table, beyond its rows."""
    return {
        "label": table.info.label,
        "joint": table.info.joint,
        "verdict": table.info.verdict,
        "usual": table.shown_by_default,
        "columns": list(table.frame.columns),
        "floats": [name for name, column in table.frame.items() if column.dtype.kind == "f"],
        "remarks": recorder.remarks(table.notes),
        "errors": recorder.remarks(table.errors),
        "methods": recorder.texts(table.methods),
    }


def result_of(row: Json, texts: Mapping[str, str] | None = None) -> Result:
    """Rebuild a result from a record of the matrix or of the pairs.

    `texts` gives the note or method behind each plain text.
    """
    words = {name: row.get(name, "") for name in ("note", "method", "statistic")}
    check_shape(words, {...: str}, "a record")
    if row["status"] not in ("ok", "undefined", "error"):
        raise damaged("a record has no proper status")
    if "value" not in row:  # After validation, "corrected" holds the value.
        row = {**row, "value": row["corrected"], "corrected": None}
    fields: dict[str, Any] = {name: number(row.get(name)) for name in (*NUMBERS, "corrected")}
    fields |= {name: (texts or {}).get(text, text) for name, text in words.items()}
    return Result(**fields, status=row["status"])


def matrix_key_of(row: Json) -> MatrixKey:
    """Return the subgroup, index and model of a record."""
    return row.get("group"), row["index"], row["model"]


def apparent_in(rows: Sequence[Json]) -> dict[MatrixKey, float] | None:
    """Return the apparent values in the matrix's records, or None if it was not validated."""
    if not rows or "apparent" not in rows[0]:
        return None
    return {matrix_key_of(row): number(row["apparent"]) for row in rows}


def from_json(document: Json, registry: Registry) -> Results:
    """Rebuild results from a JSON object of the current format, or refuse it as damaged."""
    check_shape(document, FORMAT)
    layout = document["layout"]
    for key in document.keys() & {"matrix", "pairs", *layout["tables"]}:
        check_records(document[key], key)
    check_shape(layout["terms"], TERMS if layout["terms"] else dict, "layout.terms")

    reader = _StoredReader(document)
    overview = reader.overview()
    matrix = reader.matrix(overview, document["matrix"], layout)
    all_rows = replace(overview, by=None, groups=(None,))
    companions = {
        scope: reader.matrix(all_rows, stored["records"], stored)
        for scope in COMPANIONS
        if (stored := layout["companions"].get(scope)) is not None
    }
    pairs = reader.pairs()
    tables = {key: reader.table(key) for key in layout["tables"]}
    return Results(
        registry,
        matrix,
        reader.verdict(),
        layout["n_pairs"],
        pairs if "pairs" in document else None,
        tables,
        layout["unscored"],
        companions,
        shows_pairs=layout["shows_pairs"],
    )


class _JoinedRecord(NamedTuple):
    """A record of a top-level table, its counterpart in "layout", and the result that they make."""

    record: Json
    layout: Json
    result: Result


class _StoredReader:
    """Rebuilds each part of the results from a JSON object whose shape has been checked."""

    def __init__(self, document: Json) -> None:
        layout = document["layout"]
        self._document = document
        self._layout = layout
        # The note or the method behind each plain text, as `_TextRecorder` recorded them.
        self._texts: dict[str, str] = {
            text: _note_of(parts) for text, parts in layout["notes"].items()
        }
        self._texts |= {text: Method(text, *cited) for text, cited in layout["references"].items()}

    def overview(self) -> Overview:
        layout = self._layout
        return Overview(
            models=layout["models"],
            lines=self._restored_all(layout["lines"]),
            notes=self._remarks(layout["remarks"]),
            formulas=layout["formulas"],
            marks=layout["marks"],
            by=layout["by"],
            groups=layout["groups"],
            training_groups=layout["training_groups"],
            level=layout["level"],
            cutoff_text=layout["cutoffs"],
            settings=self._document["settings"],
            titles=layout["titles"],
            labels=layout["labels"],
            terms=layout["terms"],
            versions=self._document["versions"],
            methods=self._restored_all(layout["methods"]),
        )

    def matrix(self, overview: Overview, saved: Sequence[Json], layout: Json) -> Matrix:
        """Rebuild a matrix from its `saved` records and the `layout` that goes with them."""
        joined = self._joined("matrix", saved, layout["cells"], ("group", "index", "model"))
        cells = {
            matrix_key_of(cell): replace(
                result, aside=cell["aside"], details=cell["details"], usual=cell["usual"]
            )
            for _, cell, result in joined
        }
        value_notes = {
            matrix_key_of(cell): self._restored(cell["value_note"])
            for cell in layout["cells"]
            if cell["value_note"] is not None
        }
        infos = [
            IndexInfo(**{name: info[name] for name in _INDEX_FIELDS}) for info in layout["indices"]
        ]
        return Matrix(overview, infos, cells, layout["named"], apparent_in(saved), value_notes)

    def pairs(self) -> list[PairResult]:
        key_fields = ("group", "test", "model", "reference")
        saved = self._document.get("pairs", ())
        joined = self._joined("pairs", saved, self._layout["pairs"], key_fields)
        return [
            PairResult(
                layout["group"],
                MeasureInfo(key=layout["test"], label=layout["label"], kind=layout["kind"]),
                layout["model"],
                layout["reference"],
                replace(result, corrected=number(layout["corrected"])),
                number(record["p_holm"]),
                layout["usual"],
            )
            for record, layout, result in joined
        ]

    def table(self, key: str) -> TableResult:
        layout = self._layout["tables"][key]
        info = TableInfo(
            key=key, label=layout["label"], joint=layout["joint"], verdict=layout["verdict"]
        )
        frame = frame_of(self._document[key], layout["columns"], layout["floats"])
        if "note" in frame:
            frame["note"] = pd.Series(self._restored_all(frame["note"]), dtype=object)
        return TableResult(
            info,
            frame,
            self._remarks(layout["remarks"]),
            self._remarks(layout["errors"]),
            layout["usual"],
            self._restored_all(layout["methods"]),
        )

    def verdict(self) -> Verdict:
        return Verdict(
            self._layout["models"],
            self._restored(self._layout["ranking"]),
            self._document["best"],
            self._layout["disqualified"],
            self._checks(),
            self._remarks(self._layout["warnings"]),
        )

    def _checks(self) -> list[Check] | None:
        layouts = self._layout["checks"]
        if layouts is None:
            return None
        check_shape(layouts, CHECK_LAYOUTS, "layout.checks")
        check_shape(self._document, {"checks": CHECKS})
        saved = self._document["checks"]
        by_key = {(record["model"], record["check"]): record for record in saved}
        # They are put back in order, since another program may have sorted the records.
        in_order = list(product(self._layout["models"], layouts))
        if len(saved) != len(in_order) or by_key.keys() != set(in_order):
            raise damaged("checks holds a record twice, or lacks one")
        checks = []
        for model, key in in_order:
            record = by_key[model, key]
            if record["status"] not in STATUSES:
                raise damaged("a check has no proper status")
            why = self._restored(record["why"])
            label = layouts[key]["label"]
            disqualifies = layouts[key]["disqualifies"]
            checks.append(Check(model, key, label, record["status"], why, disqualifies))
        return checks

    def _restored(self, text: str) -> str:
        """Return the note or method that a text was written from, or else the plain text."""
        return self._texts.get(text, text)

    def _restored_all(self, texts: Iterable[str]) -> list[str]:
        return [self._restored(text) for text in texts]

    def _remarks(self, remarks: Iterable[Json]) -> list[Remark]:
        return [Remark(remark["model"], self._restored(remark["note"])) for remark in remarks]

    def _joined(
        self, name: str, saved: Sequence[Json], layouts: Sequence[Json], key_fields: Sequence[str]
    ) -> list[_JoinedRecord]:
        """Join the `saved` records of the table `name` to their counterparts in "layout".

        They are matched by their `key_fields`, since another program may have sorted the records.
        """

        def key_of(record: Json) -> tuple[object, ...]:
            return tuple(record.get(field) for field in key_fields)

        by_key = {key_of(record): record for record in saved}
        if not len(by_key) == len(saved) == len(layouts):
            raise damaged(f"{name} holds a record twice, or lacks one")
        in_order = [by_key[key_of(layout)] for layout in layouts]
        corrected_tests = [
            result_of(layout["remedy"], self._texts) if layout["remedy"] else None
            for layout in layouts
        ]
        return [
            _JoinedRecord(record, layout, replace(result_of(record, self._texts), remedy=test))
            for record, layout, test in zip(in_order, layouts, corrected_tests, strict=True)
        ]
