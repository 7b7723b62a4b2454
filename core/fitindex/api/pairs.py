"""Turn features and outcomes that come apart, as in test=(X_test, y_test), into tables."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from fitindex.data.labelled import with_outcome
from fitindex.data.multilabel import check_one_outcome
from fitindex.data.stacked import holds_tables, is_table
from fitindex.data.table import DataTable
from fitindex.errors import InputError
from fitindex.models.calibrated import Calibrated
from fitindex.models.model import Specification

_PAIR = "a pair (X_test, y_test) of a table or a matrix, and an array of its outcomes"


class Tables(NamedTuple):
    """A call's `data`, `y` and `test`, with no pair among them."""

    data: object
    y: object
    test: object


def is_pair(sample: object) -> bool:
    """Whether a value is (X, y). In a mapping, any other tuple is a column of a table."""
    if not isinstance(sample, tuple) or len(sample) != 2:
        return False
    features, y = sample
    is_file = isinstance(features, str | os.PathLike)
    has_features = is_file or is_table(features) or getattr(features, "ndim", 0) == 2
    return has_features and (pd.api.types.is_list_like(y) or hasattr(y, "__array__"))


def samples_in(test: object) -> dict[str, Any]:
    """The test samples, by what an error calls them."""
    if isinstance(test, Mapping) and (holds_tables(test) or any(map(is_pair, test.values()))):
        return {f"test sample {name!r}": sample for name, sample in test.items()}
    return {} if test is None else {"test": test}


def with_samples(test: Any, samples: Mapping[str, object]) -> object:
    """`test` with other tables in the place of those that `samples_in` found."""
    if test is None or "test" in samples:
        return samples.get("test")
    return dict(zip(test, samples.values(), strict=True))


def joined(
    models: object, data: object, y: object, test: object = None, *, needs_column: bool = False
) -> Tables:
    """Give each table its outcome as a column, and return the name of that column as `y`.

    Beside a pair, an array `y` belongs to `data`. Without one it stays an array, unless a formula
    reads it or `needs_column` is set.
    """
    samples = samples_in(test)
    pairs = {role: sample for role, sample in samples.items() if is_pair(sample)}
    for role, sample in samples.items():
        if isinstance(sample, list | tuple) and role not in pairs:
            raise InputError(f"{role} must be a pandas, Polars or Arrow table, or {_PAIR}.")
    y_is_array = not isinstance(y, str | None)
    if y_is_array:
        check_one_outcome(y, data if pairs or not samples else next(iter(samples.values())))
    for role, (features, outcomes) in pairs.items():
        check_one_outcome(outcomes, features, f"The y of {role}")

    formula_outcome = _outcome_of_formulas(models)
    if not pairs:
        y_is_of_data = y_is_array and data is not None and test is None
        is_wanted = y_is_of_data and (needs_column or _lacks(data, formula_outcome))
        if not is_wanted:
            return Tables(data, y, test)
    if y_is_array and data is None:
        raise InputError(
            "test= has its own outcomes, so y= belongs to the training data. Give that too, as in "
            "fi.compare(models, X, y, test=(X_test, y_test)), or leave out y=."
        )

    apart = {"data": (data, y)} | pairs if y_is_array else pairs
    name = y if isinstance(y, str) else formula_outcome or _name_for(apart)
    tables = {
        role: with_outcome(features, outcomes, name, role)
        for role, (features, outcomes) in apart.items()
    }
    joined_data = tables.get("data", data)
    for role, sample in samples.items():
        # The training rows are recognised among the samples by being the same object.
        is_data = sample is data or (role in pairs and sample[0] is data and sample[1] is y)
        samples[role] = joined_data if is_data else tables.get(role, sample)
    return Tables(joined_data, name, with_samples(test, samples))


def _lacks(data: object, name: str | None) -> bool:
    """Whether `name` is given, and is no column of a table in memory."""
    if name is None or type(data).__module__.startswith("dask"):
        return False
    return not DataTable(data).has(name)


def _outcome_of_formulas(models: object) -> str | None:
    """The left side of the first formula in which that is a plain name."""
    if isinstance(models, Mapping):
        models = list(models.values())
    for model in models if isinstance(models, list | tuple) else [models]:
        bare = model.model if isinstance(model, Calibrated) else model
        text = getattr(bare, "formula", None) if isinstance(bare, Specification) else bare
        if isinstance(text, str) and "~" in text:
            left_side = text.partition("~")[0].strip()
            if left_side.isidentifier():
                return left_side
    return None


def _name_for(pairs: Mapping[str, tuple[object, object]]) -> str:
    """The name of the first y if it has one, and else a name that no feature has."""
    _, first_y = next(iter(pairs.values()))
    name = getattr(first_y, "name", None)
    if isinstance(name, str) and name:
        return name
    tables = [DataTable(features, role) for role, (features, _) in pairs.items()]
    name = "y"
    while any(table.has(name) for table in tables):
        name += "_"
    return name
