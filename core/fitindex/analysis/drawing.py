"""Run a plot plugin on a panel for each subgroup, and add the titles, legends and caption."""

import textwrap
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from fitindex import limits
from fitindex.analysis.analysis import Analysis
from fitindex.analysis.panel import LEADERS, Panel, SharedAnswers, add_legends, divided, new_axes
from fitindex.analysis.values import map_bundles
from fitindex.analysis.view import Reporter
from fitindex.caveats import FEW_CLUSTERS
from fitindex.engine.info import PlotInfo
from fitindex.engine.measures import unsupported
from fitindex.engine.plugin import Plugin
from fitindex.errors import InputError, PluginError, Undefined, counted, listing, sentences
from fitindex.notes import Note, worded
from fitindex.results.labels import Labels
from fitindex.results.parts import Remark

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_IN_REPORT = 8
"""With more subgroups than this, a report draws all their rows in one panel."""


def draw_panels(
    plugin: Plugin[PlotInfo],
    analysis: Analysis,
    report: Reporter,
    axes: "Axes | None",
    caller_options: Mapping[str, object],
    labels: Labels,
    featured: Callable[[], list[str]],
    *,
    window: bool,
    alone: bool,
) -> "Axes":
    """Draw a plot with a panel for each subgroup, and return the first panel's axes.

    Args:
        axes: The caller's axes, or None for a new figure.
        featured: A function that returns the models to draw in colour.
        window: Whether a new figure is made through pyplot, which can show it in a window.
        alone: Whether the figure is outside any report, and so has room for many panels.
    """
    info = plugin.info
    runner = analysis.plan.runner
    options = runner.options_for(plugin, caller_options)
    if refusal := unsupported("plot", info, analysis.features):
        raise Undefined(refusal)

    groups: list[Hashable] = [None] if info.joint else list(analysis.overview.groups)
    merging_note = ""
    if len(groups) > _MOST_IN_REPORT and not alone:
        training = analysis.overview.training_groups
        merging_note = f"The {len(groups) - len(training):,} subgroups are drawn together"
        merging_note += ", without the training data." if training else "."
        analysis = analysis.ungrouped
        groups = [None]
    if len(groups) > limits.PANELS:
        raise InputError(
            f"The plot would need a panel for each of {len(groups):,} subgroups, and the limit is "
            f"{limits.PANELS}. Merge some subgroups."
        )

    is_new_figure = axes is None
    first_axes = new_axes(window=window) if axes is None else axes
    first_axes.spines[["top", "right"]].set_visible(False)
    all_axes = divided(first_axes, len(groups), resize=is_new_figure)
    shared = SharedAnswers({}, {})
    drawn = []
    reasons = []
    for group, panel_axes in zip(groups, all_axes, strict=True):
        panel = Panel(panel_axes, labels, featured(), shared, analysis, report, info, group=group)
        if group is None:
            panel_axes.set_title(info.label)
        else:
            _add_heading(panel, labels.subgroup(str(panel.by), group), analysis)
        failure = runner.attempt(plugin, _draw, plugin, panel, options, given=caller_options)
        if isinstance(failure, PluginError):
            raise failure
        if failure is None:
            drawn.append(panel)
        else:
            reasons.append(failure.note)
            _show_reason(panel_axes, failure.note, labels)

    figure: Figure = panel.axes.figure  # All the panels are in one figure.
    if not drawn:
        if is_new_figure and window:
            import matplotlib.pyplot

            matplotlib.pyplot.close(figure)
        raise Undefined(
            Note.of(f"The plot {info.key!r} cannot be drawn for any model.", reasons[0])
        )
    if is_new_figure:
        _title_and_resize(figure, info.label, drawn[0], has_subgroups=groups != [None])
    add_legends(drawn, own_figure=is_new_figure)
    if is_new_figure and not window:
        # A report reads the caption from the figure's label.
        figure.set_label(_caption(drawn, labels, merging_note, analysis))
    return first_axes


def _show_reason(axes: "Axes", reason: str, labels: Labels) -> None:
    """Replace a panel that cannot be drawn by the reason why."""
    axes.set_axis_off()
    text = textwrap.fill(worded(reason, labels.term, advice=False), 36)
    text = text.replace("$", r"\$")  # In matplotlib a dollar sign starts mathematics.
    axes.text(0.5, 0.5, text, ha="center", color="0.4", transform=axes.transAxes)


def _title_and_resize(figure: "Figure", title: str, first: Panel, *, has_subgroups: bool) -> None:
    """Put a title over a figure of several axes, and give a lone panel the size it asked for."""
    if has_subgroups or (first._divided and len(figure.axes) > 1):
        figure.suptitle(title)
    if not has_subgroups and first._size is not None:
        figure.set_size_inches(first._size)


def _caption(panels: list[Panel], labels: Labels, merging_note: str, analysis: Analysis) -> str:
    """Return the figure's caption: the longest that a panel gave, and then the core's remarks."""
    with_intervals = [panel for panel in panels if any(panel.has_intervals.values())]
    plugin_caption = max((panel.caption for panel in with_intervals or panels), key=len)
    lacking = _without_intervals(panels, labels) if with_intervals else ""
    # A figure may be used without its report, and so repeats the caveat on the design.
    is_rough = with_intervals and Remark(None, FEW_CLUSTERS) in analysis.overview.notes
    caveat = FEW_CLUSTERS if is_rough and FEW_CLUSTERS not in plugin_caption else ""
    return sentences(plugin_caption, caveat, lacking, merging_note, *_remarks_on_models(panels[0]))


def _add_heading(panel: Panel, name: str, analysis: Analysis) -> None:
    """Head a panel with its subgroup's name, and with its counts if all models share their rows."""
    panel.axes.set_title(panel.text(name), size="medium", pad=16)
    if not panel.same_rows:
        return
    cell = panel.group, panel.models[0]
    counts = map_bundles(analysis.rows, lambda bundle: (bundle.n, bundle.class_subjects), [cell])
    n_subjects, class_subjects = counts[cell] if counts else (0, [0])
    phrases = [counted(round(n_subjects), "subject")]
    if len(class_subjects) == 2:
        phrases.append(counted(round(class_subjects[1]), "event"))
    style = {"textcoords": "offset points", "ha": "center", "size": "small", "color": "0.35"}
    panel.axes.annotate(", ".join(phrases), (0.5, 1), (0, 4), xycoords="axes fraction", **style)


@np.errstate(all="ignore")
def _draw(plugin: Plugin[PlotInfo], panel: Panel, options: Mapping[str, object]) -> None:
    """Call a plot plugin. Raises Undefined if it drew no model, and each has a reason why not."""
    plugin._call(panel=panel, options=options)
    if panel.reasons and panel.reasons.keys() >= set(panel.models) and not panel._drawn_models:
        raise Undefined(next(iter(panel.reasons.values())))


def _without_intervals(panels: list[Panel], labels: Labels) -> str:
    """Return a sentence on which models lack intervals, and where if not in every panel."""
    lacking = []
    for model in panels[0].models:
        drawn = [panel for panel in panels if model in panel.has_intervals]
        groups = [panel.group for panel in drawn if not panel.has_intervals[model]]
        if groups and len(groups) == len(drawn):
            lacking.append(f'"{model}"')
        elif groups:
            names = ", ".join(labels.subgroup(str(panels[0].by), group) for group in groups)
            lacking.append(f'"{model}" ({names})')
    return f"There are no intervals for {', '.join(lacking)}." if lacking else ""


def _remarks_on_models(panel: Panel) -> list[str]:
    """Return sentences on the models that are drawn in grey, or are not drawn at all."""
    remarks = []
    if len(panel.featured) < len(panel.models):
        remarks.append(f"Of {len(panel.models)} models, the {LEADERS} top-ranked are in colour.")
    left_out = [model for model in panel.reasons if model not in panel._drawn_models]
    if left_out:
        remarks.append(f"The plot does not apply to {listing(left_out, 4)}.")
    return remarks
