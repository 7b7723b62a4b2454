"""The keywords that each decorator takes, so that a type checker finds a wrong one.

Each class mirrors a class of `info`, which explains the fields and gives their defaults. `doc`,
`options` and `choices` are absent, because a decorator reads them from the function.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from fitindex.engine.info import Feature, IndexKind, IndexScale, IndexShown, Need

if TYPE_CHECKING:
    from fitindex.bundle.bundle import Bundle


class PluginKeywords(TypedDict, total=False):
    """The keywords of every decorator."""

    key: str
    label: str
    aliases: Iterable[str]
    order: float
    default: bool
    references: Iterable[str]
    requires: Iterable[str]


class BundleKeywords(PluginKeywords, total=False):
    """The keywords of every plugin that reads predictions."""

    needs: Need | Iterable[Need]
    multiclass: bool
    columns: Iterable[str]
    optional_columns: Iterable[str]


class MeasureKeywords(BundleKeywords, total=False):
    """The keywords that indices and pairwise tests share."""

    group: str
    better: Literal["higher", "lower"] | None
    target: float | None
    range: tuple[float, float]
    kind: IndexKind
    penalised: bool
    at_cutoff: bool
    design_based: bool
    method: str


class IndexKeywords(MeasureKeywords, total=False):
    """The keywords of `fit_index`."""

    in_text: str
    label_with_time: str
    shown: IndexShown
    sets: Iterable[str]
    headline: bool
    default_if: Callable[["Bundle"], bool] | None
    by_fold: bool
    by_centre: bool
    by_rank: bool
    given_outcome: bool | Callable[[Mapping[str, object]], bool]
    noise_inflated: bool
    scale: IndexScale
    subsample: bool
    clipped: bool
    if_undefined: float | Callable[["Bundle"], float]
    function_options: Mapping[str, object]
    no_interval: str
    display: Callable[..., object] | None
    details_in: str


class PairwiseKeywords(MeasureKeywords, total=False):
    """The keywords of `pairwise_test`."""

    index: str


class OutputKeywords(BundleKeywords, total=False):
    """The keywords that tables, plots and warnings share."""

    supports: Feature | Iterable[Feature]


class PlotKeywords(OutputKeywords, total=False):
    """The keywords of `report_plot`."""

    default_if: Callable[[Any], bool] | None  # It takes a `View`, which the engine may not import.
    joint: bool
    by_group: bool
    of_coefficients: bool


class TableKeywords(PlotKeywords, total=False):
    """The keywords of `report_table`."""

    all_columns: bool
    of_fit: bool
    display: Callable[..., object] | None
    verdict: Iterable[str]
    training_verdict: str
    for_labels: Iterable[str]


class WarningKeywords(OutputKeywords, total=False):
    """The keywords of `report_warning`."""

    disqualifies: bool
    prediction_only: Iterable[str]


class FileKeywords(PluginKeywords, total=False):
    """The keywords that readers and writers share."""

    endings: Iterable[str]
    extra: Iterable[str]


class ReaderKeywords(FileKeywords, total=False):
    """The keywords of `file_reader`."""

    partitions: Callable[..., object] | None


class WriterKeywords(FileKeywords, total=False):
    """The keywords of `report_writer`."""

    binary: bool
    holds: Literal["table", "summary", "everything"]
    data_only: bool
    figures: bool
    roomy: bool
    manuscript: bool
    symbols: bool
