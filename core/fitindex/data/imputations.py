"""Tables in which several imputations of one data set are stacked."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fitindex import limits
from fitindex.arrays import Array
from fitindex.data.column import Column, Levels, as_levels
from fitindex.data.source import Source
from fitindex.data.stacked import Stacked, holds_tables
from fitindex.data.table import DataTable, folded
from fitindex.errors import InputError, listing, plain

IMPUTATION_COLUMN_NAMES = (
    "imputation_",
    "_imputation_",
    "imputation",
    ".imp",
    "_imp",
    "_mi_m",
    "_mj",
)
"""What SPSS, SAS, mice and Stata call the column of imputation numbers."""
NOT_VALIDATED = (
    "Imputed data cannot be validated, because the imputations used the held-out outcomes. Give "
    "the original data, and formulas with impute= or a pipeline with an imputer."
)
_BOOKKEEPING = (".id", "_id", "_mi_id", "_mi_miss", "_mi")
"""Columns that imputation software adds, and that are no part of the data."""


def split_imputations(data: object, column: str) -> list[pd.DataFrame]:
    """A table for each imputation. Number 0 is the original data, and is left out."""
    table = DataTable(data)
    levels = as_levels(table.column(column)).observed()
    if levels.codes.min(initial=0) < 0:
        raise InputError(f"The imputation number, {column!r}, is missing in some rows.")
    is_original = [_is_original(label) for label in levels.labels]
    _check_sizes(column, np.bincount(levels.codes, minlength=len(levels.labels)), is_original)
    frame = data if isinstance(data, pd.DataFrame) else table.features(table.names)
    frame = frame.drop(columns=[name for name in table.names if folded(name) in _BOOKKEEPING])
    imputed_codes = [code for code, original in enumerate(is_original) if not original]
    imputations = [frame[levels.codes == code] for code in imputed_codes]
    if 0 in levels.labels:
        numbered_zero = frame[levels.codes == levels.labels.index(0)]
        if _is_another_imputation(numbered_zero, imputations[0]):
            raise InputError(
                f"Number 0 in {column!r} stands for the original data, but it has no more missing "
                "values than the imputations. Number the imputations from 1, or drop the rows "
                "numbered 0."
            )
    return imputations


def _check_sizes(column: str, sizes: Array, is_original: list[bool]) -> None:
    """Refuse too few or too many imputations, and any that is not a whole data set.

    `sizes` and `is_original` have a value for each of the column's labels.
    """
    count = is_original.count(False)
    if not 2 <= count <= limits.IMPUTATIONS:
        raise InputError(
            f"Pooling takes from 2 to {limits.IMPUTATIONS:,} imputations, and {column!r} has "
            f"{count:,}. Number 0 is taken as the original data."
        )
    # Selecting rows by an imputed column leaves sizes that differ a little.
    imputed_sizes = sizes[~np.array(is_original)]
    original_size = sizes[is_original].max(initial=0)
    if imputed_sizes.min() < max(original_size, imputed_sizes.max() / 2):
        raise InputError(
            f"Each imputation must be a whole data set, but those in {column!r} have "
            f"{listing(dict.fromkeys(sizes))} rows. In Stata, run: mi convert flong."
        )


def _is_another_imputation(table: pd.DataFrame, imputed: pd.DataFrame) -> bool:
    """Whether a table is as complete as an imputation, and differs in more than its number."""
    if len(table) != len(imputed) or table.count().sum() < imputed.count().sum():
        return False
    table = table.reset_index(drop=True)
    imputed = imputed.reset_index(drop=True)
    n_columns_differing = sum(not table[name].equals(imputed[name]) for name in table)
    return n_columns_differing > 1


def _is_original(label: object) -> bool:
    return folded(label) in ("0", "original data", "original")


def imputed_tables(data: object, test: Any, column: Hashable) -> list[tuple[Any, Any]]:
    """Each imputation's `data` and `test`. A table without the column serves them all."""
    if not isinstance(column, str):
        raise InputError("Give imputation= as the name of a column.")
    has_named_samples = holds_tables(test)
    if has_named_samples:
        tests = {f"test sample {name!r}": table for name, table in test.items()}
    else:
        tests = {"test": test}
    tables = {"data": data} | tests
    stacks = {
        role: split_imputations(table, column)
        for role, table in tables.items()
        if table is not None and DataTable(table, role).has(column)
    }
    if not stacks:  # This raises the error that says what is wrong with the column.
        stacks = {"data": split_imputations(data, column)}
    counts = {len(stack) for stack in stacks.values()}
    if len(counts) > 1:
        by_role = ", and ".join(f"{role} has {len(stack)}" for role, stack in stacks.items())
        raise InputError(f"The numbers of imputations differ: {by_role}.")
    pairs = []
    for number in range(counts.pop()):
        imputed = tables | {role: stack[number] for role, stack in stacks.items()}
        imputed_test: object
        if has_named_samples:
            imputed_test = {name: imputed[role] for name, role in zip(test, tests, strict=True)}
        else:
            imputed_test = imputed["test"]
        pairs.append((imputed["data"], imputed_test))
    return pairs


def find_stack(source: Source) -> Any:
    """The column that shows a table, or one of its samples, to be a stack of imputations."""
    if source.table is None:
        return None
    outcomes = _as_numbers(source.outcome)
    tables = source.table.parts if isinstance(source.table, Stacked) else [source.table]
    start = 0
    for table in tables:
        table_outcomes = outcomes[start : start + table.n_rows]
        start += table.n_rows
        for name in table.names:
            if folded(name) in IMPUTATION_COLUMN_NAMES and _is_numbering(table.column(name)):
                return name
        if source.clusters is not None:
            continue
        # Without a telling name, the outcome must repeat exactly from one block to the next.
        for n_copies in _possible_copies(table_outcomes):
            for name in table.other_than(source.roles):
                if not table.holds_lists(name) and _numbers_blocks(table.column(name), n_copies):
                    return name
    return None


def _as_numbers(column: Column) -> Array:
    return column.codes if isinstance(column, Levels) else column


def _numbers_blocks(column: Column, n_blocks: int) -> bool:
    """Whether a column numbers so many equal blocks of rows, counting from 0 or from 1."""
    if isinstance(column, Levels) or column[0] not in (0, 1):
        return False
    block_numbers = column[0] + np.arange(n_blocks)[:, None]
    return bool((column.reshape(n_blocks, -1) == block_numbers).all())


def may_be_stack(frame: pd.DataFrame) -> bool:
    """Whether a column repeats in blocks, which a column that was not read could number."""
    table = DataTable(frame)
    has_unread_columns = len(table.known_names()) > len(table.names)
    if not has_unread_columns:
        return False
    columns = (table.column(name) for name in table.names if not table.holds_lists(name))
    return any(_possible_copies(_as_numbers(column)) for column in columns)


def stack_refusal(column: Hashable, *, refitting: bool = False) -> InputError:
    """The refusal of stacked imputations, which as one sample would count subjects many times."""
    if refitting:
        advice = NOT_VALIDATED
    else:
        advice = (
            f"Pool them with imputation={column!r} in fi.compare(). If they are not imputations, "
            "drop or rename that column."
        )
    return InputError(
        f"The rows are several imputations of one data set, numbered in {column!r}. {advice}"
    )


def are_imputation_numbers(sizes: Mapping[Hashable, int]) -> bool:
    """Whether some labels run from 1, and mark data sets of about one size.

    `sizes` gives the number of rows that have each label.
    """
    imputed = {str(plain(label)): size for label, size in sizes.items() if not _is_original(label)}
    expected_labels = {str(number) for number in range(1, len(imputed) + 1)}
    if len(imputed) < 2 or imputed.keys() != expected_labels:
        return False
    smallest = min(imputed.values())
    return smallest >= 2 and smallest >= max(imputed.values()) / 2


def _is_numbering(column: Column) -> bool:
    """Whether a column's values could be the numbers of imputations."""
    levels = as_levels(column).observed()
    # The first bin takes the missing rows, whose code is -1.
    sizes = np.bincount(levels.codes + 1, minlength=len(levels.labels) + 1)[1:]
    return are_imputation_numbers(dict(zip(levels.labels, sizes, strict=True)))


def _possible_copies(values: Array) -> list[int]:
    """Each number of times, from 3 to 101, that the values repeat one block of 20 or more."""
    possible = []
    for n_copies in range(3, min(len(values) // 20, 101) + 1):
        size, remainder = divmod(len(values), n_copies)
        # The starts of two blocks rule out most sizes cheaply. As bytes, NaN equals NaN.
        if remainder or values[:20].tobytes() != values[size : size + 20].tobytes():
            continue
        # A regular pattern, such as 0, 1, 0, 1, repeats without being a copy of anything.
        run_lengths = np.diff(np.flatnonzero(np.diff(values[:size])))
        is_irregular = len(np.unique(run_lengths)) > 3
        if is_irregular and np.array_equal(values[size:], values[:-size], equal_nan=True):
            possible.append(n_copies)
    return possible
