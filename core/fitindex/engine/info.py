"""The metadata that each kind of plugin declares, which can be read without computing anything.

A new field also needs a line in `keywords`, which types the decorators' keywords.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, get_args

from fitindex.errors import PluginError, unknown

if TYPE_CHECKING:
    from fitindex.bundle.bundle import Bundle

Need = Literal["both_classes", "probabilities", "fit", "counts", "ordered"]
NEEDS = {
    "both_classes": "Every class occurs among the rows.",
    "probabilities": "The model gives probabilities, not only a ranking.",
    "fit": "The model is a converged, unpenalised maximum-likelihood fit to these rows.",
    "counts": "Rows stand for counted subjects: there are no sampling weights.",
    "ordered": "The classes are ordered.",
}
"""The conditions that a plugin may require of a bundle, each with its meaning."""
Feature = Literal["design", "censoring", "imputations", "validation"]
FEATURES: dict[str, str] = {
    "design": "clusters, strata or sampling weights",
    "censoring": "censored outcomes",
    "imputations": "multiple imputations",
    "validation": "validation",
}
"""The features of a call that a table, plot or warning may support, as messages word them."""
RESERVED = ("all", "default")
"""Names that select several plugins, and so cannot be a plugin's key."""
IndexKind = Literal["estimate", "test", "count", "total"]
IndexScale = Literal["identity", "log", "logit"]
IndexShown = Literal["interval", "value", "if_named"]
KINDS = get_args(IndexKind)
SCALES = get_args(IndexScale)
FOLDER = "folder"
"""Among a reader's endings, this word stands for any folder."""


@dataclass(frozen=True, kw_only=True)
class PluginInfo:
    """The metadata of every plugin."""

    key: str
    """The plugin's name in code."""
    label: str = ""
    """The plugin's name in reports. By default it is the key."""
    aliases: Sequence[str] = ()
    """Other names by which a call may choose the plugin."""
    order: float = 100
    """The plugin's position among those of its kind, or in its group. The lowest comes first."""
    default: bool = True
    """Whether the plugin runs unless it is excluded."""
    references: Sequence[str] = ()
    """Citations of the works that describe the method."""
    requires: Sequence[str] = ()
    """The keys of the indices that the plugin uses. Without one of them its result is undefined."""
    doc: str = ""
    """The plugin's description."""
    options: Mapping[str, object] = field(default_factory=dict)
    """The default of each option."""
    choices: Mapping[str, tuple[object, ...]] = field(default_factory=dict)
    """The allowed values of each option that has a fixed set of them."""

    def __post_init__(self) -> None:
        for info_field in fields(self):
            lists_names = info_field.default == ()
            if lists_names:  # One name may be declared bare, and several in any iterable.
                declared = getattr(self, info_field.name)
                names = (declared,) if isinstance(declared, str) else tuple(declared)
                object.__setattr__(self, info_field.name, names)
        object.__setattr__(self, "label", str(self.label or self.key))
        if problems := self._problems():
            raise PluginError(f"Plugin {self.key!r} is declared wrongly. {' '.join(problems)}")

    def _problems(self) -> list[str]:
        """Return a sentence for each mistake in the declaration."""
        problems = []
        # A key may carry options, as in "top_k(k=5)".
        name = self.key.partition("(")[0].strip() if isinstance(self.key, str) else ""
        if not name.isidentifier() or name in RESERVED:
            problems.append("The key must be a Python name, and not 'all' or 'default'.")
        if not isinstance(self.order, int | float):
            problems.append("The order must be a number.")
        return problems

    def _answers_to(self, name: object) -> bool:
        """Whether `name` is the plugin's key or one of its aliases, in any letter case."""
        spellings = [str(spelling).casefold() for spelling in (self.key, *self.aliases)]
        return str(name).casefold() in spellings


@dataclass(frozen=True, kw_only=True)
class BundleInfo(PluginInfo):
    """The metadata of every plugin that reads predictions."""

    needs: Sequence[str] = ()
    """The conditions to meet, of "both_classes", "probabilities", "fit", "counts" and "ordered"."""
    multiclass: bool = False
    """Whether the plugin takes more than two classes, as well as two."""
    columns: Sequence[str] = ()
    """The table's columns that the plugin needs, besides the outcome and the predictions."""
    optional_columns: Sequence[str] = ()
    """The table's columns that the plugin reads if they exist."""

    def _problems(self) -> list[str]:
        from fitindex.bundle.columns import PairBlock  # Reading a file must not wait for SciPy.

        problems = [unknown("need", need, NEEDS) for need in self.needs if need not in NEEDS]
        problems += [
            f"The column {name!r} must be a Python name, and not one of the bundle's own."
            for name in self.columns
            if not str(name).isidentifier() or name in PairBlock.names
        ]
        return super()._problems() + problems


@dataclass(frozen=True, kw_only=True)
class MeasureInfo(BundleInfo):
    """The metadata of indices and pairwise tests, which give one number with its uncertainty."""

    group: str = "other"
    """The section of the matrix that shows the measure."""
    better: Literal["higher", "lower"] | None = None
    """Which direction is better, if either is."""
    target: float | None = None
    """The ideal value, in place of `better`."""
    range: tuple[float, float] = (-math.inf, math.inf)
    """The lowest and the highest possible value. A value outside them is an error."""
    kind: IndexKind = "estimate"
    """Either "estimate" or, for a value that grows with the sample, "test", "count" or "total"."""
    penalised: bool = False
    """Whether the value has a complexity penalty, and so can rank models on training data."""
    at_cutoff: bool = False
    """Whether the value depends on the cutoff."""
    design_based: bool = False
    """Whether the plugin itself allows for clusters and sampling weights."""
    method: str = ""
    """The method of each interval or test whose result names none."""

    def _problems(self) -> list[str]:
        problems = super()._problems()
        if self.better not in ("higher", "lower", None):
            problems.append(unknown("direction", self.better, ("higher", "lower")))
        if self.better is not None and self.target is not None:
            problems.append("Give better or target, not both.")
        if self.kind not in KINDS:
            problems.append(unknown("kind", self.kind, KINDS))
        has_two_numbers = [isinstance(end, Real) for end in self.range] == [True, True]
        if not has_two_numbers or self.range[0] >= self.range[1]:
            problems.append("The range must be (lowest, highest), with math.inf for no bound.")
        if not isinstance(self.group, str):
            problems.append("The group must be text.")
        return problems

    @property
    def direction(self) -> str:
        """What a good value is: "higher", "lower", words such as "near 1", or empty text."""
        if self.better:
            return self.better
        return "" if self.target is None else f"near {self.target:g}"

    def merit(self, value: float) -> float | None:
        """A number that is larger for a better `value`, or None if "best" has no meaning."""
        if self.target is not None:
            return -abs(value - self.target)
        if self.better is None:
            return None
        return value if self.better == "higher" else -value


@dataclass(frozen=True, kw_only=True)
class IndexInfo(MeasureInfo):
    """The metadata of an index, which includes what resampling needs to know about the index."""

    in_text: str = ""
    """The index's name inside a sentence, if that differs from its label."""
    label_with_time: str = ""
    """The index's label when the outcome is an event by a horizon, if it differs there."""
    shown: IndexShown = "value"
    """What the matrix prints unasked: the "interval" too, the "value", or nothing ("if_named")."""
    sets: Sequence[str] = ()
    """The sets of indices, such as "ml", that a call may choose the index by."""
    headline: bool = False
    """Whether the index is printed by default when there are many subgroups."""
    default_if: Callable[["Bundle"], bool] | None = None
    """A function of the bundle. If it is false for every model, the index runs only if named."""
    by_fold: bool = False
    """Whether the index is a mean over ranked pairs, and so is averaged over any folds."""
    by_centre: bool = False
    """Whether cross-validation averages the index over folds that are centres, and not pools it."""
    by_rank: bool = False
    """Whether the index depends only on the order of the scores."""
    given_outcome: bool | Callable[[Mapping[str, object]], bool] = False
    """Whether it conditions on the outcome, so that the prevalence does not affect it.

    If that depends on its options, this is a function of them."""
    noise_inflated: bool = False
    """Whether noise raises the index from a true 0. Only the bootstrap then gives an interval."""
    scale: IndexScale = "identity"
    """The scale, within `range`, on which t intervals are built and imputations are pooled."""
    subsample: bool = False
    """Whether the standard error falls as the root of N, so that small resamples will do."""
    clipped: bool = False
    """Whether its function and scorer keep probabilities from 0 and 1, for a finite value."""
    if_undefined: float | Callable[["Bundle"], float] = math.nan
    """What its function and scorer give where it is undefined: a number, or a function for one."""
    function_options: Mapping[str, object] = field(default_factory=dict)
    """The options whose defaults differ when the index is called as a function."""
    no_interval: str = ""
    """If not empty, the reason why resampling can give the index no interval."""
    display: Callable[..., Any] | None = None
    """A function from one result's `table` and a `Style` to printed rows."""
    details_in: str = ""
    """The key of a table plugin that prints the same as the index's details."""

    def _problems(self) -> list[str]:
        if problems := super()._problems():
            return problems
        if self.scale not in SCALES:
            return [unknown("scale", self.scale, SCALES)]
        if self.shown not in get_args(IndexShown):
            return [unknown("value of shown", self.shown, get_args(IndexShown))]
        lowest, highest = self.range
        lacks_lowest = self.scale in ("log", "logit") and not math.isfinite(lowest)
        lacks_highest = self.scale == "logit" and not math.isfinite(highest)
        if lacks_lowest or lacks_highest:
            return ["A log scale needs a lowest value in range, and a logit scale both ends."]
        if self.by_fold + self.by_centre + self.by_rank > 1:
            return ["Give only one of by_fold, by_centre and by_rank."]
        return []

    def _is_among(self, names: Iterable[str]) -> bool:
        """Whether `names` has the index's key, its group, one of its sets, or "all"."""
        return not {self.key, self.group, *self.sets, "all"}.isdisjoint(names)


@dataclass(frozen=True, kw_only=True)
class PairwiseInfo(MeasureInfo):
    """The metadata of a pairwise test."""

    index: str = ""
    """If the value is the difference between the two models in an index, that index's key."""


@dataclass(frozen=True, kw_only=True)
class AdapterInfo(PluginInfo):
    """The metadata of a model adapter."""


@dataclass(frozen=True, kw_only=True)
class OutputInfo(BundleInfo):
    """The metadata that tables, plots and warnings share."""

    supports: Sequence[Feature] = ()
    """The features that the plugin allows for. With another it is not run, as the report says."""

    def _problems(self) -> list[str]:
        problems = [
            unknown("feature", name, FEATURES) for name in self.supports if name not in FEATURES
        ]
        return super()._problems() + problems


@dataclass(frozen=True, kw_only=True)
class PlotInfo(OutputInfo):
    """The metadata of a plot."""

    default_if: Callable[[Any], bool] | None = None
    """A function of the view. Where it is false, the plot is drawn only if named."""
    joint: bool = False
    """Whether the plugin is called once for all subgroups, and not for each on its own axes."""
    by_group: bool = True
    """False draws the plot on all rows, even with subgroups."""
    of_coefficients: bool = False
    """Whether the plot is of a regression's coefficients or effects, and not of prediction."""


@dataclass(frozen=True, kw_only=True)
class TableInfo(OutputInfo):
    """The metadata of a table."""

    default_if: Callable[[Any], bool] | None = None
    """A function of the view. Where it is false, the table is shown only if named."""
    joint: bool = False
    """Whether the plugin receives a view of all the models, in place of one model's bundle."""
    by_group: bool = True
    """False makes the table on all rows, even with subgroups."""
    all_columns: bool = False
    """Whether the plugin reads columns that nobody named, so that a whole file must be loaded."""
    of_fit: bool = False
    """Whether the plugin reads only `bundle.fit`, and so runs once, whatever the subgroups."""
    of_coefficients: bool = False
    """Whether the table is of a regression's coefficients or effects, and not of prediction."""
    display: Callable[..., Any] | None = None
    """A function from the stacked DataFrame and a `Style` to printed rows."""
    verdict: Sequence[str] = ()
    """For a ranking table, which gives the verdict: the keys of its selection metrics."""
    training_verdict: str = ""
    """For a ranking table: the key of its selection metric on training rows."""
    for_labels: Sequence[str] = ()
    """For a ranking table: the indices to add if a model gives class labels. The first ranks."""


@dataclass(frozen=True, kw_only=True)
class WarningInfo(OutputInfo):
    """The metadata of a warning."""

    disqualifies: bool = False
    """Whether a model that is flagged is never called best."""
    prediction_only: Sequence[str] = ()
    """The codes of its notes that a report leaves out if it shows only coefficients."""


@dataclass(frozen=True, kw_only=True)
class FileInfo(PluginInfo):
    """The metadata that readers and writers share."""

    endings: Sequence[str] = ()
    """The endings of the files' names, in lower case, such as ".csv"."""
    extra: Sequence[str] = ()
    """A module that the plugin needs, and then the extra of fitindex that installs the module."""

    def _problems(self) -> list[str]:
        return super()._problems() + [
            f"The ending {ending!r} must be one dot and lower-case text, such as '.csv'."
            for ending in self.endings
            if ending != FOLDER and not re.fullmatch(r"\.[^.A-Z]+", str(ending))
        ]


@dataclass(frozen=True, kw_only=True)
class ReaderInfo(FileInfo):
    """The metadata of a reader."""

    partitions: Callable[..., Any] | None = None
    """For Dask: a function from a path and its wanted columns to the file's `Partitions`."""


@dataclass(frozen=True, kw_only=True)
class WriterInfo(FileInfo):
    """The metadata of a writer, which says what its format can hold."""

    binary: bool = False
    """Whether the writer returns bytes, which can be saved but not printed."""
    holds: Literal["table", "summary", "everything"] = "summary"
    """One table, the printed report, or that report and every other table shown by default."""
    data_only: bool = False
    """Whether the writer uses only `frames()` or `stored()`, so that no grid is laid out."""
    figures: bool = False
    """Whether the format takes plots. It then always gets the Methods paragraph too."""
    roomy: bool = False
    """Whether there is room for intervals in wide tables, and for the tables behind indices."""
    manuscript: bool = False
    """Whether notes use labels, and give no advice on running fitindex."""
    symbols: bool = False
    """Whether labels have symbols such as χ² and R²."""


class Info:
    """The metadata that a plugin's class declares. The hook that returns it decides its kind.

    `declared` has a `key`, any keywords that the decorator of that kind takes, and any of `doc`,
    `options` and `choices`.
    """

    def __init__(self, **declared: object) -> None:
        self._declared: Mapping[str, Any] = declared

    def _of_kind(self, kind: type[PluginInfo]) -> PluginInfo:
        """Check the declared fields against one kind of metadata, and build that metadata."""
        field_names = [info_field.name for info_field in fields(kind)]
        for name in self._declared:
            if name not in field_names:
                raise PluginError(unknown(f"setting of a {kind.__name__}", name, field_names))
        if "key" not in self._declared:
            raise PluginError("The plugin's fi.Info has no key.")
        return kind(**self._declared)
