"""The command's data files, and the options that go to their readers."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fitindex.data.files.identifiers import identifiers_in
from fitindex.data.files.read import read, reader_for
from fitindex.data.imputations import may_be_stack
from fitindex.engine.registry import Registry
from fitindex.errors import InputError

_TEXT_OPTIONS = ("encoding", "decimal")
"""Among files of several kinds, these go to the ones whose readers take them."""
_READ_ARGUMENTS = ("path", "columns", "identifiers", "unweighted", "plugins")
"""The arguments of `fi.read` itself, which --option must not set."""


class Files:
    """Reads the command's files, each with the options that its reader takes.

    The options on reading are removed from `arguments`. `is_wanted` says which columns to read,
    and None means all of them.
    """

    def __init__(
        self,
        arguments: dict[str, Any],
        is_wanted: Callable[[str], bool] | None,
        files: Sequence[str],
    ) -> None:
        self._is_wanted = is_wanted
        self._unweighted = arguments.pop("unweighted")
        self._identifiers = identifiers_in(arguments)
        self._repeats_are_declared = any(
            arguments.get(name) for name in ("imputation", "cluster", "model_column")
        )
        common = {name: arguments.pop(name) for name in ("sheet", "missing", *_TEXT_OPTIONS)}
        common = {name: value for name, value in common.items() if value is not None}
        readers = {
            file: reader_for(file, Registry()).info
            for file in files
            if file == "-" or Path(file).expanduser().exists()  # Reading reports the others.
        }
        reader_keys = {reader.key for reader in readers.values()}
        by_reader = {key: arguments["options"].pop(key, {}) for key in reader_keys}
        # An option that no reader takes is still passed on, so that it is refused by name.
        taken_by_some = {
            name for reader in readers.values() for name in _TEXT_OPTIONS if name in reader.options
        }
        self.options: dict[str, dict[str, Any]] = {file: {} for file in files}
        for file, reader in readers.items():
            of_file = {
                name: value
                for name, value in common.items()
                if name in reader.options or name not in taken_by_some
            }
            clashes = by_reader[reader.key].keys() & {*of_file, *_READ_ARGUMENTS}
            if clashes:
                name = next(iter(clashes))
                raise InputError(
                    f"Remove --option {reader.key}.{name}: the command already sets {name!r}."
                )
            self.options[file] = of_file | by_reader[reader.key]

    def __call__(self, file: str, **overrides: str | None) -> pd.DataFrame:
        """Read the columns that are wanted, or all if one of the others may number imputations."""
        options: dict[str, Any] = self.options[file] | overrides
        options |= {"identifiers": self._identifiers, "unweighted": self._unweighted}
        frame = read(file, columns=self._is_wanted, **options)
        if self._is_wanted is None or self._repeats_are_declared or not may_be_stack(frame):
            return frame
        if file == "-":
            raise InputError(
                "The rows repeat in blocks, so they may be stacked imputations. Give a file "
                "instead of standard input, so that the other columns can be checked."
            )
        return read(file, **options)
