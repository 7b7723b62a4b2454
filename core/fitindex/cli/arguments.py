"""Turn the command line's words into the arguments of the Python functions."""

import importlib
import inspect
import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from fitindex.api.validate import FOLDS
from fitindex.cli.files import Files
from fitindex.cli.output import ReportOutput
from fitindex.errors import InputError, check_choice
from fitindex.models.chosen_cutoff import TARGETS, Cutoff
from fitindex.models.cutoffs import Cutoffs
from fitindex.provenance import remember


def prepare(
    arguments: dict[str, Any], is_wanted: Callable[[str], bool], *files: str
) -> tuple[ReportOutput, Files]:
    """Parse the options that the commands share, and check them before any work is done.

    `arguments` is changed in place. The options on reading and output are removed from it, and
    make up the two results. `is_wanted` says which of the files' columns to read.
    """
    for file in files:
        if file:
            remember(Path(file))
    if "columns" in arguments:
        arguments["columns"] = columns_from(arguments["columns"])
    arguments["options"] = options_from(arguments["options"])
    arguments["cutoff"] = cutoff_from(arguments["cutoff"])
    read = Files(arguments, is_wanted, files)
    output = ReportOutput(arguments)
    arguments["indices"] = output.with_required(arguments["indices"], arguments["exclude"])
    return output, read


def references_from(words: Sequence[str]) -> dict[str, str]:
    """The reference level of each column, from words of the form COLUMN=LEVEL."""
    levels = {}
    for word in words:
        column, _, level = word.partition("=")
        if not column or not level or column in levels:
            raise InputError(
                "--reference-level takes COLUMN=LEVEL, once for each column, as in educ=College."
            )
        levels[column] = level
    return levels


def cutoff_from(words: Sequence[str]) -> Cutoffs:
    """One cutoff for all models, or one for each that is named.

    A word is [MODEL=]NUMBER, [MODEL=]youden or [MODEL=]TARGET=NUMBER.
    """
    cutoffs: dict[str, float | Cutoff] = {}
    for word in words:
        name, _, value = word.rpartition("=")
        if value == "youden":
            cutoffs[name] = Cutoff("youden")
            continue
        try:
            number = float(value)
        except ValueError:
            raise InputError(
                "--cutoff takes a number, or a rule such as youden or specificity=0.9, "
                f"not {word!r}. Put NAME= before either to set one model's cutoff."
            ) from None
        model, _, target = name.rpartition("=")
        target = target.replace("-", "_")
        if target in TARGETS:
            cutoffs[model] = Cutoff(None, **{target: number})
        else:
            cutoffs[name] = number
    if len(cutoffs) < len(words) or ("" in cutoffs and len(words) > 1):
        raise InputError("Give --cutoff once for all models, or as NAME=VALUE once for each.")
    if "" in cutoffs:
        return cutoffs[""]
    return cutoffs or None


def columns_from(words: Iterable[str]) -> dict[str, str]:
    """The file's column for each name that a plugin uses, from words of the form NAME=COLUMN."""
    columns = {}
    for word in words:
        name, _, column = word.partition("=")
        if not name or not column:
            raise InputError("--column takes NAME=COLUMN, such as exposure=ead.")
        columns[name] = column
    return columns


def samples_from(words: Sequence[str]) -> dict[str, str]:
    """The test files by name. One file that is given no name is under the empty one."""
    samples = {}
    for word in words:
        name, equals, path = word.partition("=")
        # A path may itself hold "=", as the folder `year=2026` does.
        if not (equals and name) or Path(word).expanduser().exists():
            path = word
            name = Path(word).name.partition(".")[0] if len(words) > 1 else ""
        if name in samples:
            raise InputError(f"Two test files are named {name!r}. Name them: --test NAME=FILE.")
        samples[name] = path
    return samples


def splitter_from(name: str, folds: int | None, seed: int | None) -> object:
    """A splitter of scikit-learn by its name, with the number of folds if it takes one."""
    try:
        module = importlib.import_module("sklearn.model_selection")
    except ImportError as error:
        raise InputError("--cv needs scikit-learn. Run: pip install scikit-learn") from error
    splitter_names = [
        key for key, member in vars(module).items() if hasattr(member, "split") and callable(member)
    ]
    check_choice("splitter", name, splitter_names)
    splitter = getattr(module, name)
    parameters = inspect.signature(splitter).parameters
    if folds is not None and "n_splits" not in parameters:
        raise InputError(
            f"--folds cannot be used with --cv {name}, which sets its own number of folds."
        )
    settings: dict[str, int | None] = {}
    if "n_splits" in parameters:
        settings["n_splits"] = FOLDS if folds is None else folds
    # A splitter with `shuffle` does not shuffle by default, and then refuses a seed.
    if "random_state" in parameters and "shuffle" not in parameters:
        settings["random_state"] = seed
    try:
        return splitter(**settings)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"--cv {name} needs arguments that can only be given in Python: {error}"
        ) from error


def options_from(words: Iterable[str]) -> dict[str, dict[str, object]]:
    """Each plugin's options by its key, from words of the form KEY.NAME=VALUE."""
    options: dict[str, dict[str, object]] = {}
    for word in words:
        match = re.fullmatch(r"(\w+)\.(\w+)=(.*)", word)
        if not match:
            raise InputError(
                f"--option takes KEY.NAME=VALUE, such as hosmer_lemeshow.groups=8, not {word!r}."
            )
        key, name, text = match.groups()
        options.setdefault(key, {})[name] = option_value(text)
    return options


def option_value(text: str) -> object:
    """Read a value as numbers with commas between them, or as JSON, or else keep it as text."""
    if re.fullmatch(r"-?\d*\.?\d+(, ?-?\d*\.?\d+)+", text):
        return [float(number) if "." in number else int(number) for number in text.split(",")]
    try:
        return json.loads({"True": "true", "False": "false"}.get(text, text))
    except ValueError:
        return text
