"""Read the tables that a call gives as the names of files."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from fitindex.data.files.identifiers import identifiers_in
from fitindex.data.files.read import read
from fitindex.engine.registry import Registry
from fitindex.errors import InputError
from fitindex.models.calibrated import Calibrated
from fitindex.models.model import Specification

_FORMULA = re.compile(r"[^~/\\]+~(?!\d+[./\\]|$)")
"""An outcome and a tilde, unlike the file names ~/data.csv, DATA~1.CSV and data.csv~."""


def tables_of(
    plugins: Iterable[object] | Registry, data: object, test: object = None, **arguments: object
) -> tuple[object, object]:
    """Return `data` and `test`, with each file's name replaced by its table.

    A file that is named twice gives one object, by which a test sample is recognised as the
    training rows. The call's `arguments`, such as `id` and `cluster`, say which columns keep the
    spelling that they have in the file.
    """
    if _holds_models(data):
        raise InputError(
            "Models come first, as in fi.compare(models, data). A model was given in the place of "
            "the data."
        )
    table_by_path: dict[Path, object] = {}

    def as_table(table_or_path: object) -> object:
        if not isinstance(table_or_path, str | os.PathLike):
            return table_or_path
        path = Path(table_or_path).expanduser().resolve()
        if path not in table_by_path:
            identifiers = identifiers_in(arguments)
            table_by_path[path] = read(table_or_path, identifiers=identifiers, plugins=plugins)
        return table_by_path[path]

    if isinstance(test, Mapping) and any(
        isinstance(sample, str | os.PathLike) for sample in test.values()
    ):
        return as_table(data), {name: as_table(sample) for name, sample in test.items()}
    return as_table(data), as_table(test)


def _holds_models(data: object) -> bool:
    """Whether `data` is a model, or a list or mapping of models, as when arguments are swapped."""
    if isinstance(data, Mapping):
        return any(map(_is_model, data.values()))
    if isinstance(data, list | tuple):
        return any(map(_is_model, data))
    return _is_model(data)


def _is_model(value: object) -> bool:
    if isinstance(value, str):
        return bool(_FORMULA.match(value)) and not os.path.exists(value)
    is_estimator = callable(getattr(value, "predict", None))
    return is_estimator or isinstance(value, Specification | Calibrated)
