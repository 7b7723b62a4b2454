"""Read the tables that a call gives as the names of files."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fitindex.api.hints import check_no_model_in
from fitindex.api.pairs import is_pair
from fitindex.data.files.identifiers import identifiers_in
from fitindex.data.files.read import read
from fitindex.engine.registry import Registry


def tables_of(
    plugins: Iterable[object] | Registry, data: object, test: object = None, **arguments: object
) -> tuple[object, object]:
    """Return `data` and `test`, with each file's name replaced by its table.

    A file that is named twice gives one object, by which a test sample is recognised as the
    training rows. The call's `arguments`, such as `id` and `cluster`, say which columns keep the
    spelling that they have in the file.
    """
    check_no_model_in(data)
    table_by_path: dict[Path, object] = {}

    def as_table(table_or_path: object) -> object:
        if not isinstance(table_or_path, str | os.PathLike):
            return table_or_path
        path = Path(table_or_path).expanduser().resolve()
        if path not in table_by_path:
            identifiers = identifiers_in(arguments)
            table_by_path[path] = read(table_or_path, identifiers=identifiers, plugins=plugins)
        return table_by_path[path]

    def as_sample(sample: Any) -> object:
        return (as_table(sample[0]), sample[1]) if is_pair(sample) else as_table(sample)

    if isinstance(test, Mapping) and any(
        isinstance(sample, str | os.PathLike) or is_pair(sample) for sample in test.values()
    ):
        return as_table(data), {name: as_sample(sample) for name, sample in test.items()}
    return as_table(data), as_sample(test)
