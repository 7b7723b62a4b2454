"""Open the JSON of fitindex 0.1.0, which has tables and printed lines but no format version."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from fitindex.engine.hookspecs import KINDS
from fitindex.engine.info import TableInfo
from fitindex.engine.registry import Registry
from fitindex.engine.result import Result, undefined
from fitindex.results.parts import (
    Matrix,
    MatrixKey,
    Overview,
    PairResult,
    Remark,
    TableResult,
)
from fitindex.results.records import Json, Scalar, frame_of, number
from fitindex.results.results import Results
from fitindex.results.shape import FIRST_FORMAT, check_records, check_shape
from fitindex.results.stored import apparent_in, matrix_key_of, result_of
from fitindex.results.verdict import Verdict


def from_first_format(document: Json, registry: Registry) -> tuple[str, Results]:
    """Return the kind of result and its contents.

    Labels come from the plugins that are installed. The level and the cutoff were not saved.
    """
    check_shape(document, FIRST_FORMAT)
    saved_tables = {key: rows for key, rows in document.items() if key not in FIRST_FORMAT}
    for key, rows in saved_tables.items():
        check_records(rows, key)
    overview = _overview(document, saved_tables, registry)
    installed = {
        kind: {plugin.info.key: plugin.info for plugin in registry.plugins(kind)}
        for kind in ("index", "pairwise", "table")
    }

    def info_of(key: str, *kinds: str) -> Any:
        """Return the metadata of an installed plugin of these kinds, or else only the key."""
        placeholder = KINDS[kinds[0]].info(key=key)
        for kind in kinds:
            if key in installed[kind]:
                return installed[kind][key]
        return placeholder

    cells = _cells(document)
    infos = [info_of(key, "index") for key in dict.fromkeys(key for _, key, _ in cells)]
    pairs = [
        PairResult(
            row.get("group"),
            info_of(row["test"], "pairwise", "index"),
            row["model"],
            row["reference"],
            result_of(row),
            number(row["p_holm"]),
        )
        for row in document.get("pairs", ())
    ]
    tables = {
        key: _table(info_of(key, "table"), rows)
        for key, rows in saved_tables.items()
        if key not in ("matrix", "pairs", "details")
    }
    apparent = apparent_in(document.get("matrix", []))
    if "steps" in tables:
        kind = "search"
    elif apparent is None:
        kind = "comparison"
    else:
        kind = "validation"
    n_saved_pairs = len({(pair.group, pair.model, pair.reference) for pair in pairs})
    return kind, Results(
        registry,
        Matrix(overview, infos, cells, (), apparent),
        Verdict(overview.models, checks=None),
        n_saved_pairs or len(overview.models) - 1,
        pairs if "pairs" in document else None,
        tables,
    )


def _overview(
    document: Json, saved_tables: Mapping[str, Sequence[Json]], registry: Registry
) -> Overview:
    """Recover the overview from the saved records and the printed lines."""
    all_rows = [row for rows in saved_tables.values() for row in rows]
    # Without the matrix, a model may occur only as the reference of a pair.
    references = [row["reference"] for row in document.get("pairs", ())]
    names = [] if document.get("matrix") else references
    names += [row["model"] for row in all_rows if "model" in row]
    models = list(dict.fromkeys(names))
    check_shape(models, [str], "model")
    groups = list(dict.fromkeys(row["group"] for row in all_rows if "group" in row))
    about = list(document["about"])
    formulas = _take_formulas(about, models)
    if formulas.keys() == set(models):
        models = list(formulas)
    # Only the printed words tell whether the models can be ranked.
    text = " ".join([*about, *document["notes"]])
    same_rows = "use different rows" not in text
    in_sample = "that the models were fitted on" in text or "its own training rows" in text
    return Overview(
        models=models,
        lines=about,
        notes=[Remark(None, note) for note in document["notes"]],
        formulas=formulas,
        marks="none" if in_sample or not same_rows else "all",
        by="group" if groups else None,
        groups=groups or (None,),
        level=None,
        titles=registry.titles,
        versions=document["versions"],
    )


def _cells(document: Json) -> dict[MatrixKey, Result]:
    """Return the results of the matrix, each with the table behind it if that was saved."""
    details: dict[MatrixKey, dict[str, list[Scalar]]] = {}
    for row in sorted(document.get("details", ()), key=lambda row: row["row"]):
        columns = details.setdefault(matrix_key_of(row), {})
        columns.setdefault(row["column"], []).append(row["value"])
    cells = {}
    for row in document.get("matrix", []):
        matrix_key = matrix_key_of(row)
        cells[matrix_key] = replace(result_of(row), details=details.get(matrix_key))
    for matrix_key, columns in details.items():
        if matrix_key not in cells:
            cells[matrix_key] = replace(undefined("The value was not saved."), details=columns)
    return cells


def _take_formulas(about: list[str], models: list[str]) -> dict[str, str]:
    """Take the lines that name each model out of `about`, since a report writes them itself.

    They give the models' order, which the records may have lost.
    """
    formulas: dict[str, str] = {}
    for line in about[1:]:
        # The line may start with a short name, such as "M2: ".
        readings = line, line.removeprefix(f"M{len(formulas) + 1}: ")
        for name, reading in product(sorted(models, key=len, reverse=True), readings):
            if reading == name or reading.startswith(f"{name}: "):
                formulas[name] = reading.removeprefix(f"{name}: ")
                about.remove(line)
                break
    return formulas


def _table(info: TableInfo, rows: Sequence[Json]) -> TableResult:
    """Rebuild a plugin's table. The types of its columns were not saved, and so are inferred."""
    columns = list(rows[0]) if rows else ["model"]

    def is_stored_float(value: Scalar) -> bool:
        return isinstance(value, float | None) or value in ("Infinity", "-Infinity")

    floats = [name for name in columns if all(is_stored_float(row[name]) for row in rows)]
    return TableResult(info, frame_of(rows, columns, floats))
