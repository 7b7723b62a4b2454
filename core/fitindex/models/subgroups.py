"""The subgroups of a comparison: its test samples, crossed with the columns of `by`."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fitindex import limits
from fitindex.arrays import ALL, Array, Rows
from fitindex.data.column import Levels, as_levels, concatenated
from fitindex.data.cutting import QUANTILES, as_groups, quantiles
from fitindex.data.source import Source
from fitindex.data.stacked import Stacked
from fitindex.errors import InputError, listing

_QUANTILES = re.compile(r"quantiles\(\s*(?P<column>.+?)\s*(?:,\s*(?P<count>\d+)\s*)?\)")


class Subgroups(NamedTuple):
    """A division of one table's rows. All its imputations have the same `levels.labels`."""

    name: str
    levels: Levels
    training: tuple[Hashable, ...]
    """The subgroups whose rows the models were fitted on."""
    values: dict[Hashable, tuple[Hashable, ...]]
    """For each subgroup that has rows, usable or not: its sample, and its value in each column."""
    ordered: bool = False
    missing: tuple[Hashable, ...] = ()
    """The subgroups of the rows that lack a value in a column of `by`."""
    columns: Mapping[str, Array] = {}
    """The codes of the test sample and of each column of `by`, which were crossed, by name."""

    def split(self, rows: Rows) -> dict[Hashable, Array]:
        """Return each subgroup's positions among some of the source's rows, if it has any."""
        labels = self.levels.labels
        codes = self.levels.codes[rows].astype(np.int16)  # NumPy radix-sorts 16-bit integers.
        ends = np.bincount(codes, minlength=len(labels)).cumsum()
        parts = np.split(codes.argsort(kind="stable"), ends[:-1])
        return {label: part for label, part in zip(labels, parts, strict=True) if len(part)}

    def training_mask(self) -> Array:
        """Return a mask of the source's rows that are in a `training` subgroup."""
        is_training = np.array([label in self.training for label in self.levels.labels])
        mask: Array = is_training[self.levels.codes]
        return mask


class _SubgroupFactor(NamedTuple):
    """The test sample or one column of `by`, over the rows of all the imputations."""

    name: str
    levels: Levels
    missing_label: str | None = None


def by_columns(by: object, n_rows: int) -> list[object]:
    """Return `by` as a list of columns. A list of text with an item for every row is one column."""
    if by is None:
        return []
    if isinstance(by, list | tuple) and len(by) != n_rows and all(isinstance(x, str) for x in by):
        return list(dict.fromkeys(by))
    return [by]


def by_names(by: object, n_rows: int) -> list[str]:
    """Return the columns of `by` that were given by name."""
    return [column for column in by_columns(by, n_rows) if isinstance(column, str)]


def joined(labels: Iterable[Hashable]) -> str:
    """Name the subgroup that has these values in several columns."""
    return ", ".join(f'"{text}"' if ", " in text else text for text in map(str, labels))


def find_subgroups(sources: Sequence[Source], by: object) -> list[Subgroups | None]:
    """Find the subgroups of a table, or of each of its imputations.

    All the imputations are divided together, so that a range of a number is the same in each.
    """
    stacks = [source.table for source in sources if isinstance(source.table, Stacked)]
    factors = [_factor(sources, column) for column in by_columns(by, sources[0].n_rows)]
    if stacks:
        sample_codes = np.concatenate([stack.samples.codes for stack in stacks])
        samples = Levels(sample_codes, stacks[0].samples.labels, declared=True, ordered=True)
        factors.insert(0, _SubgroupFactor("sample", samples))
    if not factors:
        return [None] * len(sources)
    codes, combinations = _crossed(factors)
    if len(factors) == 1:
        labels = tuple(level for (level,) in combinations)
    else:
        labels = tuple(map(joined, combinations))
    name = ", ".join(factor.name for factor in factors)
    if len(set(labels)) < len(labels):
        raise InputError(f"Two subgroups by {name} would have one name: {listing(labels)}.")
    combination_of = dict(zip(labels, combinations, strict=True))
    training_samples = stacks[0].training if stacks else []
    # If there are test samples, the sample is the first value of each combination.
    training = tuple(
        label for label, combination in combination_of.items() if combination[0] in training_samples
    )
    missing = tuple(
        label for label, combination in combination_of.items() if _lacks_value(combination, factors)
    )
    ordered = len(factors) == 1 and factors[0].levels.ordered
    ends = np.cumsum([source.n_rows for source in sources])
    subgroups: list[Subgroups | None] = []
    for source, end in zip(sources, ends, strict=True):
        rows = slice(end - source.n_rows, end)
        source_codes = codes[rows]
        sizes = np.bincount(source_codes, source.selected, len(labels))
        values = {
            label: combination_of[label] for label, size in zip(labels, sizes, strict=True) if size
        }
        levels = Levels(source_codes, labels)
        columns = {factor.name: factor.levels.codes[rows] for factor in factors}
        subgroups.append(Subgroups(name, levels, training, values, ordered, missing, columns))
    return subgroups


def subgroups_of_training(training: Source, by: object) -> Subgroups | None:
    """Divide the training rows by those columns of `by` that their table has too."""
    table = training.require_table("A training set")
    names = [name for name in by_names(by, training.n_rows) if table.has(name)]
    (subgroups,) = find_subgroups([training], names)
    return subgroups


def _crossed(factors: Sequence[_SubgroupFactor]) -> tuple[Array, list[tuple[Hashable, ...]]]:
    """Cross the factors. Return each row's position in the list of combinations, and that list."""
    codes = factors[0].levels.codes
    combinations: list[tuple[Hashable, ...]] = [(label,) for label in factors[0].levels.labels]
    for factor in factors[1:]:
        labels = factor.levels.labels
        crossed = as_levels(codes.astype(np.int32) * len(labels) + factor.levels.codes)
        occurring = [divmod(code, len(labels)) for code in crossed.labels]
        combinations = [(*combinations[earlier], labels[level]) for earlier, level in occurring]
        codes = _within_limit(crossed).codes
    return codes, combinations


def _lacks_value(combination: Sequence[Hashable], factors: Sequence[_SubgroupFactor]) -> bool:
    return any(
        value == factor.missing_label for value, factor in zip(combination, factors, strict=True)
    )


def _factor(sources: Sequence[Source], by: object) -> _SubgroupFactor:
    """Read one column of `by`. Rows with no value stay in the fit, as a subgroup of their own."""
    table = sources[0].table
    name = by if isinstance(by, str) else "group"
    rows: Rows = ALL
    selections = [source.selected for source in sources if source.selected is not None]
    if selections:
        rows = np.concatenate(selections)
    subjects_by_source = [source.subjects for source in sources]
    counts = [subjects for subjects in subjects_by_source if subjects is not None]
    subjects = np.concatenate(counts)[rows] if counts else None
    quantiles_call = _QUANTILES.fullmatch(name)
    if quantiles_call and table is not None and not table.has(name):
        name = quantiles_call["column"].strip("`")
        count = int(quantiles_call["count"] or QUANTILES)
        if not 2 <= count <= limits.SUBGROUPS:
            raise InputError(f"by= takes from 2 to {limits.SUBGROUPS:,} quantiles, not {count:,}.")
        numbers = np.concatenate([source.numbers(name, "by") for source in sources])
        levels = quantiles(numbers[rows], count, subjects)
        for source in sources:
            source.roles.add(name)
    else:
        column = concatenated([source.column(by, "by") for source in sources])
        as_written = concatenated([source.identifiers(by, "by") for source in sources])
        levels = _within_limit(as_groups(column[rows], subjects, name, as_written[rows]))
    codes = np.zeros(sum(source.n_rows for source in sources), np.int16)
    codes[rows] = np.where(levels.codes < 0, len(levels.labels), levels.codes.astype(np.int16))
    # Codes that have value labels name categories, so their order means nothing.
    coded = table is not None and table.find(name) in table.value_labels and not levels.declared
    missing_label = _missing_label(levels.labels)
    labels = (*levels.labels, missing_label)
    ordered = levels.ordered and not coded
    return _SubgroupFactor(name, Levels(codes, labels, ordered=ordered), missing_label)


def _missing_label(labels: Sequence[Hashable]) -> str:
    """Choose a label for the rows with no value, which differs from every label in use."""
    label = "(no value)" if "(missing)" in labels else "(missing)"
    while label in labels:
        label = f"({label})"
    return label


def _within_limit(levels: Levels) -> Levels:
    """Return the levels, unless they are too many to be subgroups."""
    if len(levels.labels) > limits.SUBGROUPS:
        raise InputError(
            f"by= gives {len(levels.labels):,} subgroups, and the limit is {limits.SUBGROUPS:,}. "
            "Merge some values."
        )
    return levels
