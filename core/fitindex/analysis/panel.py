"""The axes that a plot plugin draws on, with one colour for each model."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from numpy.typing import ArrayLike

from fitindex.analysis.analysis import Analysis
from fitindex.analysis.view import Reporter, View
from fitindex.bundle.bundle import Bundle
from fitindex.engine.info import BundleInfo
from fitindex.errors import import_extra, printable
from fitindex.models.study import Cell
from fitindex.resampling.optimism import CurveOptimism
from fitindex.results.labels import Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

T = TypeVar("T")
Keywords: TypeAlias = dict[str, Any]
"""Keyword arguments for matplotlib."""

_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv"
_BACKGROUND = {"color": "0.78", "linestyle": "-", "zorder": 0.5}
_MOST_BANDS = 4
_SIZE = (5.6, 4.8)
MOST_IN_COLOUR = 10
"""With more models than this, the best `LEADERS` are in colour and the others in grey."""
LEADERS = 5


class SharedAnswers(NamedTuple):
    """The answers of two methods of `Panel`, by function, which the panels of one figure share."""

    everywhere: dict[Callable[[Bundle], object], list[Any]]
    optimism: dict[Hashable, dict[Cell, CurveOptimism]]


class _LegendItem(NamedTuple):
    """One line of a legend."""

    label: str
    style: Keywords


class Panel(View):
    """A view of one subgroup, with matplotlib `axes`. The core adds the title and the legend."""

    colours = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
    """Okabe and Ito's palette, without its pale yellow. The models take these in turn."""

    def __init__(
        self,
        axes: Any,
        labels: Labels,
        featured: Sequence[str],
        shared: SharedAnswers,
        analysis: Analysis,
        report: Reporter,
        info: BundleInfo,
        *,
        models: Sequence[str] | None = None,
        group: Hashable = None,
    ) -> None:
        super().__init__(analysis, report, info, models=models, group=group)
        self.axes = axes
        self._labels = labels
        self._shared = shared
        self._optimism_cache = shared.optimism
        self.featured = list(featured)
        """The models that are drawn in colour: all of them, or the best few of many."""
        self.banded = self.featured if len(self.models) <= _MOST_BANDS else []
        """The models whose bands of uncertainty can be told apart."""
        self.guide: Keywords = {"color": "0.6", "linewidth": 0.8, "zorder": 0}
        """The style of reference lines."""
        self.legend: Keywords = {"frameon": False, "fontsize": "small"}
        """Keywords for the legend, such as its `loc`."""
        self._size: tuple[float, float] | None = None
        self._divided = False
        self.caption = ""
        """The text that a report prints under the figure."""
        self.has_intervals: dict[str, bool] = {}
        """Whether each model got its band or bars. If only some did, the caption names the rest."""
        self._model_items: dict[str, _LegendItem] = {}
        self._reference_styles: dict[str, Keywords] = {}

    def everywhere(self, f: Callable[[Bundle], T]) -> list[T]:
        """`f(bundle)` for every model in every subgroup, so that the panels can share their axes.

        The list is computed once for the figure, provided that each panel passes the same function.
        """
        if f not in self._shared.everywhere:
            # `each` records why models were left out, but other subgroups' reasons must not stay.
            reasons = dict(self.reasons)
            self._shared.everywhere[f] = [
                answer for group in self.groups for answer in self.each(f, group=group).values()
            ]
            self.reasons = reasons
        return self._shared.everywhere[f]

    def apparent(self) -> "Panel":
        """After the optimism method: a panel of the models on their training rows.

        It has the same axes. Use this panel, and not that one, for styles and the caption.
        """
        return Panel(
            self.axes,
            self._labels,
            self.featured,
            self._shared,
            self._training,
            self._report,
            self._info,
            models=self.models,
            group=self.group,
        )

    def style(self, model: str, *, markers: bool = False, aside: str = "") -> Keywords:
        """Keywords for the line of `model`, the same in every plot. Asking puts it in the legend.

        `markers` adds a marker, and `aside` is an annotation after the model's name in the legend.
        """
        style: Keywords
        if model in self.featured:
            rank = self.featured.index(model)
            style = {
                "color": self.colours[rank % len(self.colours)],
                "linestyle": _DASHES[rank % len(_DASHES)],
            }
            marker = _MARKERS[rank % len(_MARKERS)]
        else:
            style = dict(_BACKGROUND)
            marker = _MARKERS[0]
        if markers:
            style |= {"marker": marker, "markersize": 4}
        label = f"{self.text(model)} {aside}".strip()
        if aside or model not in self._model_items:
            self._model_items[model] = _LegendItem(label, style)
        return dict(style)

    def reference(self, label: str, **style: object) -> Keywords:
        """Keywords for a reference line with `label` in the legend. `style` overrides `guide`."""
        self._reference_styles[label] = self.guide | style
        return self.guide | style

    def band(self, model: str, x: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> None:
        """Shade from `lower` to `upper` along `x`, in the colour of `model`."""
        colour = self.style(model)["color"]
        self.axes.fill_between(x, lower, upper, color=colour, alpha=0.15, linewidth=0)

    def term(self, name: str) -> str:
        """The readable label of a column, term or coefficient `name`, made safe to draw."""
        return self.text(self._labels.term(name))

    def level_of(self, term: str, level: object) -> str:
        """The readable label of one `level` of a categorical `term`, made safe to draw."""
        return self.text(self._labels.level(term, level))

    @property
    def outcome(self) -> str:
        """The readable label of the outcome."""
        return self.term(self._analysis.overview.settings.get("outcome", ""))

    def class_of(self, label: object) -> str:
        """The readable form of the `label` of an outcome's class, made safe to draw."""
        return self.level_of(self._analysis.overview.settings.get("outcome", ""), label)

    def coefficient(self, name: str, reference: str = "") -> str:
        """The label of a coefficient's `name`, with any `reference` level, made safe to draw."""
        return self.text(self._labels.coefficient(name, reference))

    def beside(self, count: int) -> list[Any]:
        """The panel as `count` axes side by side, of which `axes` is the first."""
        self._divided = True
        return divided(self.axes, count, resize=False, across=count)

    def resize(self, width: float, height: float) -> None:
        """Ask for a figure `width` by `height` inches. The caller's own figure keeps its size."""
        self._size = width, height

    def number(self, value: float, places: int = 3) -> str:
        """A `value` with `places` decimals, unless the caller asked for others."""
        if self._labels.digits is not None:
            places = self._labels.digits
        return f"{value:z,.{places}f}"

    @staticmethod
    def text(name: object) -> str:
        """A `name` made safe to draw: of bounded length, with no sign that starts mathematics."""
        name = printable(str(name))
        if len(name) > 60:
            name = f"{name[:28]}...{name[-28:]}"
        return name.replace("$", r"\$")

    @property
    def _drawn_models(self) -> list[str]:
        """The models that have been drawn."""
        return list(self._model_items)

    @property
    def _legend(self) -> list[_LegendItem]:
        """The legend: the models in colour, one item for all those in grey, and reference lines."""
        items = [self._model_items[model] for model in self.featured if model in self._model_items]
        n_grey = len(self._model_items) - len(items)
        if n_grey:
            label = "1 other" if n_grey == 1 else f"{n_grey} others"
            items.append(_LegendItem(label, _BACKGROUND))
        items += [_LegendItem(label, style) for label, style in self._reference_styles.items()]
        return items


def add_legends(panels: Sequence[Panel], *, own_figure: bool) -> None:
    """Add one legend under the figure if it serves every panel, and otherwise one in each panel.

    `own_figure` is False if the figure is the caller's, to which no legend may be added.
    """
    make_line = import_extra("matplotlib.lines", "plot").Line2D
    first = panels[0]
    has_several_axes = len(panels) > 1 or first._divided
    is_shared = (
        own_figure and has_several_axes and all(panel._legend == first._legend for panel in panels)
    )
    for panel in [first] if is_shared else panels:
        handles = [make_line([], [], **item.style) for item in panel._legend]
        labels = [item.label for item in panel._legend]
        if not labels:
            continue
        if is_shared:
            figure = panel.axes.figure
            # Allow 11 characters to the inch, and 8 for each item's line and padding.
            n_columns = 11 * figure.get_figwidth() // (8 + max(map(len, labels)))
            position = {"loc": "outside lower center", "ncols": max(int(n_columns), 1)}
            figure.legend(handles, labels, frameon=False, **position)
        else:
            smaller_font = {"fontsize": "x-small"} if len(panels) > 1 else {}
            panel.axes.legend(handles, labels, **(panel.legend | smaller_font))


def new_axes(*, window: bool) -> "Axes":
    """Return axes on a new figure. Without a `window`, pyplot does not hold on to the figure."""
    import_extra("matplotlib", "plot")
    if window:
        make_figure = import_extra("matplotlib.pyplot", "plot").figure
    else:
        make_figure = import_extra("matplotlib.figure", "plot").Figure
    axes: Axes = make_figure(figsize=_SIZE, layout="constrained").add_subplot()
    return axes


def divided(axes: Any, count: int, *, resize: bool, across: int = 0) -> list["Axes"]:
    """Divide the space of `axes` into a grid of `count` axes, of which `axes` becomes the first.

    With `resize`, the figure grows to hold the grid. `across` sets the number of columns.
    """
    if count == 1:
        return [axes]
    n_columns = across or _columns_for(count)
    n_rows = math.ceil(count / n_columns)
    if resize:
        axes.figure.set_size_inches(3.7 * n_columns, 3.3 * n_rows + 0.7)
        grid = axes.figure.add_gridspec(n_rows, n_columns)
    else:
        grid = axes.get_subplotspec().subgridspec(n_rows, n_columns)
    axes.set_subplotspec(grid[0])
    added = [axes.figure.add_subplot(grid[position]) for position in range(1, count)]
    for added_axes in added:
        added_axes.spines[["top", "right"]].set_visible(False)
    return [axes, *added]


def _columns_for(n_panels: int) -> int:
    """Return the number of columns in a grid of panels."""
    if n_panels <= 3:
        return n_panels
    if n_panels == 4:
        return 2
    return 3 if n_panels <= 9 else 4
