"""Open stored JSON of any format version."""

import json

from fitindex.engine.registry import Registry
from fitindex.errors import InputError
from fitindex.results.first_format import from_first_format
from fitindex.results.results import Results
from fitindex.results.second_format import upgraded
from fitindex.results.shape import damaged
from fitindex.results.stored import COMPANIONS, FORMAT_VERSION, from_json
from fitindex.results.tables import STEPS
from fitindex.results.third_format import from_third_format


def open_results(text: str | bytes, registry: Registry) -> tuple[str, Results]:
    """Parse saved JSON, and return the kind of result and its contents."""
    document = json.loads(text)
    version = document.get("format_version", 1)
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"The file has format version {version}, which needs a newer fitindex.")
    if version == 2:
        installed = [
            plugin.info for kind in ("index", "pairwise") for plugin in registry.plugins(kind)
        ]
        document = upgraded(document, installed)
    if version in (2, 3):
        document = from_third_format(document, [index.info for index in registry.plugins("index")])
    if version == 1:
        kind, results = from_first_format(document, registry)
    else:
        results = from_json(document, registry)
        kind = document["kind"]
    _check(results)
    # How a table is displayed is code, which is never stored. Installed plugins supply it.
    infos = {STEPS.key: STEPS}
    infos |= {plugin.info.key: plugin.info for plugin in registry.plugins("table")}
    for key, table in results._tables.items():
        results._tables[key] = table._replace(info=infos.get(key, table.info))
    return kind, results


def _check(results: Results) -> None:
    """Refuse parts that do not belong together."""
    matrix = results.matrix()
    tables = [results.table(info.key) for info in results.tables()]
    notes = [*results.overview.notes, *results.verdict.notes]
    notes += [note for table in tables for note in (*table.notes, *table.errors)]
    mentioned_models = {*results.best, *(note.model for note in notes)}
    if not mentioned_models <= {None, *results.overview.models}:
        raise damaged("it speaks of a model that it does not hold")
    for part in (matrix, *filter(None, map(results.part_of_matrix, COMPANIONS))):
        if {info.key for info in part.infos} != {key for _, key, _ in part.cells}:
            raise damaged("an index has no records")
    # These calls are made only to raise: if the details make no table, or a target is no float.
    list(matrix.details())
    for info in matrix.infos:
        info.merit(0.0)
