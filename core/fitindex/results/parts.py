"""The plain results of a comparison, which every table and file is made from."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

import pandas as pd

from fitindex.engine.info import IndexInfo, MeasureInfo, TableInfo
from fitindex.engine.result import FIELDS, Result
from fitindex.errors import PluginError, Undefined
from fitindex.notes import Note

_COLUMNS = (*FIELDS, "code")
_VALIDATED_COLUMNS = (
    *("index", "model", "apparent", "optimism", "corrected"),
    *("std_error", "lower", "upper", "status", "note", "method", "code"),
)
MOST_COLUMNS = 8
"""The most columns of values that one table of the printed matrix can hold."""
MatrixKey: TypeAlias = tuple[Hashable, str, str]
"""A subgroup, an index's key and a model."""
Cells: TypeAlias = Mapping[MatrixKey, Result]


class Remark(NamedTuple):
    """A note on one model, or on the whole comparison if `model` is None."""

    model: str | None
    text: str

    @property
    def line(self) -> Note:
        """The note as it is printed: after the name of its model, unless it gives that itself."""
        if self.model is None or f'"{self.model}"' in self.text:
            return Note.of(self.text)
        return Note.of(f"{self.model}:", self.text)


@dataclass(frozen=True)
class Overview:
    """What was compared, on what: the lines above a table and the notes below it."""

    models: Sequence[str]
    lines: Sequence[str]
    """The header's lines, on the outcome and the rows."""
    notes: Sequence[Remark] = ()
    formulas: Mapping[str, str] = field(default_factory=dict)
    marks: Literal["all", "penalised", "none"] = "all"
    """The indices by which the models may be ranked."""
    by: str | None = None
    """What the subgroups are of, or None without any."""
    groups: Sequence[Hashable] = (None,)
    """The subgroups' labels. Without subgroups the only one is None, which stands for all rows."""
    training_groups: Sequence[Hashable] = ()
    """The subgroups that are the training rows, shown beside test samples."""
    missing_groups: Sequence[Hashable] = ()
    """The subgroups of the rows that lack a value in a column of `by`."""
    ordered_groups: bool = False
    missing_outcomes: float = 0.0
    """The share of the rows that lack an outcome, if outcomes have no follow-up time."""
    level: float | None = 0.95
    """The confidence level, or None if a stored report does not give it."""
    cutoff_text: str = ""
    """A sentence that gives every model's cutoff."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What else it takes to repeat the call, such as its weights and seed."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """The heading of each group of indices."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Readable names of columns, from the file or from the caller."""
    terms: Mapping[str, Any] = field(default_factory=dict)
    """What the models' terms and coefficients are made of, for labelling them."""
    versions: Mapping[str, str] = field(default_factory=dict)
    methods: Sequence[str] = ()
    """Sentences on the sample, the models and any resampling, without their full stops."""

    def prints(self, info: IndexInfo, named: Sequence[str]) -> bool:
        """Whether to print an index. Among many subgroups, only headline and `named` ones are."""
        if len(self.groups) <= MOST_COLUMNS or "default" not in named:
            return True
        return info.headline or info._is_among(named)

    def worded(self, info: IndexInfo) -> IndexInfo:
        """Return an index's metadata, with the label that it has for this kind of outcome."""
        if not (info.label_with_time and "time" in self.settings):
            return info
        label = info.label_with_time
        return replace(info, label=label, in_text=label[0].lower() + label[1:])

    def stating(self, sentence: str) -> "Overview":
        """Add a sentence, given without its full stop, to the header and the methods of a copy."""
        if not sentence:
            return self
        return replace(self, lines=[*self.lines, f"{sentence}."], methods=[*self.methods, sentence])


@dataclass(frozen=True)
class Matrix:
    """Every index for every model. `named` are the keys that were asked for by name."""

    overview: Overview
    infos: Sequence[IndexInfo]
    cells: Cells
    named: Sequence[str] = ()
    apparent: Mapping[MatrixKey, float] | None = None
    """After validation, the values on the training rows. `cells` then holds corrected ones."""
    value_notes: Mapping[MatrixKey, str] = field(default_factory=dict)
    """The note on the value alone, for each cell whose own note also covers its interval."""

    def printed(self) -> list[IndexInfo]:
        """Return the indices that were named, or are defined and shown by default for a model."""
        informative = {
            key
            for (_, key, _), result in self.cells.items()
            if result.status != "undefined" and result.usual
        }
        return [info for info in self.infos if info.key in informative or info.key in self.named]

    def defined(self) -> list[IndexInfo]:
        """Return the indices that were named, or are defined for a model."""
        keys = {key for (_, key, _), result in self.cells.items() if result.status != "undefined"}
        return [info for info in self.infos if info.key in keys or info.key in self.named]

    def only(self, keys: Collection[str], uncertain: Collection[str]) -> "Matrix":
        """Return the matrix of some indices. Only the `uncertain` ones keep intervals and tests."""
        cells = {}
        for matrix_key, result in self.cells.items():
            _, key, _ = matrix_key
            if key in keys and key in uncertain:
                cells[matrix_key] = result
            elif key in keys:
                note = self.value_notes.get(matrix_key, result.note)
                cells[matrix_key] = replace(result._bare(), note=note)
        return replace(self, infos=[info for info in self.infos if info.key in keys], cells=cells)

    def frame(self) -> pd.DataFrame:
        """Return the matrix in long form, with a row for each subgroup, index and model."""
        rows = [(*matrix_key, *fields_of(result)) for matrix_key, result in self.cells.items()]
        frame = grouped_frame(rows, ["index", "model", *_COLUMNS], self.overview)
        if self.apparent is None:
            corrected = pd.Series([result.corrected for result in self.cells.values()], dtype=float)
            return frame.assign(corrected=corrected) if corrected.notna().any() else frame
        apparent = pd.Series([self.apparent[matrix_key] for matrix_key in self.cells], dtype=float)
        frame = frame.assign(apparent=apparent, optimism=apparent - frame["value"])
        columns = list(_VALIDATED_COLUMNS)
        if "group" in frame:
            columns.insert(0, "group")
        return frame.rename(columns={"value": "corrected"})[columns]

    def values(self) -> pd.DataFrame:
        """Return the point estimates, with subgroups and indices as rows and models as columns."""
        overview = self.overview
        keys = [info.key for info in self.infos]
        row_labels = [(group, key) for group in overview.groups for key in keys]
        values = [
            [float(self.cells.get((group, key, model), math.nan)) for model in overview.models]
            for group, key in row_labels
        ]
        index = (
            pd.Index(keys, name="index")
            if overview.by is None
            else pd.MultiIndex.from_tuples(row_labels, names=["group", "index"])
        )
        return pd.DataFrame(values, index, pd.Index(overview.models, name="model"))

    def details(self) -> Iterable[tuple[IndexInfo, Hashable, str, pd.DataFrame]]:
        """Yield the small tables behind the indices, each after its index, subgroup and model."""
        infos = {info.key: info for info in self.infos}
        for (group, key, model), result in self.cells.items():
            if (table := result.table) is not None:
                yield infos[key], group, model, table

    def details_frame(self) -> pd.DataFrame:
        """Return the tables behind the indices in long form, with a row for each table cell."""
        rows = [
            (group, info.key, model, row_number, name, value)
            for info, group, model, table in self.details()
            for row_number, record in enumerate(table.to_dict("records"), 1)
            for name, value in record.items()
        ]
        return grouped_frame(rows, ["index", "model", "row", "column", "value"], self.overview)


class PairResult(NamedTuple):
    """One row of the table of pairs: a test of a model against a reference, in one subgroup."""

    group: Hashable
    info: MeasureInfo
    model: str
    reference: str
    result: Result
    p_holm: float
    """The p-value after Holm's adjustment, among this test's pairs in this subgroup."""
    shown_by_default: bool = True


class TableResult(NamedTuple):
    """A table plugin's output: the rows of all the models, with the plugin's notes and errors."""

    info: TableInfo
    frame: pd.DataFrame
    notes: Sequence[Remark] = ()
    errors: Sequence[Remark] = ()
    shown_by_default: bool = True
    methods: Sequence[str] = ()

    def checked(self) -> pd.DataFrame:
        """Return a copy of the rows, with the notes in its `attrs`, or raise why there are none."""
        remarks = [*self.errors, *self.notes]
        if self.frame.columns.empty:
            refusal = PluginError if self.errors else Undefined
            reason = remarks[0].text if remarks else ""
            raise refusal(Note.of(f"No model has the table {self.info.key!r}.", reason))
        frame = self.frame.copy()
        frame.attrs["notes"] = [remark.line for remark in remarks]
        return frame


def pairs_frame(pairs: Iterable[PairResult], overview: Overview) -> pd.DataFrame:
    """Return the table of pairs as a DataFrame."""
    rows = [
        (
            pair.group,
            pair.info.key,
            pair.model,
            pair.reference,
            *fields_of(pair.result),
            pair.p_holm,
        )
        for pair in pairs
    ]
    return grouped_frame(rows, ["test", "model", "reference", *_COLUMNS, "p_holm"], overview)


def fields_of(result: Result) -> list[object]:
    """Return a result's fields in the order of `_COLUMNS`."""
    return [*(getattr(result, name) for name in FIELDS), " ".join(result.codes)]


def grouped_frame(
    rows: Sequence[tuple[object, ...]], columns: list[str], overview: Overview
) -> pd.DataFrame:
    """Return a DataFrame of rows that start with their subgroup, which is dropped if none exist."""
    if overview.by is None:
        return pd.DataFrame([row[1:] for row in rows], columns=columns)
    return pd.DataFrame(rows, columns=["group", *columns])
