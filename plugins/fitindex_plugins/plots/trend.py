"""The plot `trend`: an index over the subgroups or test samples."""

import numpy as np

import fitindex as fi
from fitindex_plugins.shared.subgroups import counted_names, in_sequence

_MOST_TICKS = 24
_ABSENT = fi.Result(np.nan)


@fi.report_plot(
    label="Trend",
    order=7,
    joint=True,
    multiclass=True,
    default_if=lambda view: in_sequence(view) and view.has("auc"),
    supports=["design", "censoring", "imputations", "validation"],
)
def trend(panel: fi.Panel, *, index: str = "auc") -> None:
    """Any index over the subgroups or test samples, with intervals.

    Lines join only subgroups that have an order. An estimate that has no interval of its own
    gets the jackknife's. Without subgroups, as after validation, the models stand side by side.
    """
    axes = panel.axes
    info = panel.info(index)
    by_group = [panel.estimates(info.key, group=group) for group in panel.groups]
    models = [model for model in panel.models if any(model in by_model for by_model in by_group)]
    if not models:
        unexplained = fi.Note("no_rows", f"No model has a value of {info.in_text or info.label}.")
        raise fi.Undefined(next(iter(panel.reasons.values()), unexplained))
    has_bars = False
    for model in models:
        results = [by_model.get(model, _ABSENT) for by_model in by_group]
        has_bars |= _draw_model(panel, model, models, results)

    by = None if panel.by is None else panel.term(panel.by)
    if by:
        labels, counts_caption = counted_names(panel, panel)
    else:
        labels = [panel.text(model) for model in models]
        counts_caption = ""
    _label_ticks(panel, labels)
    axes.set(xlim=(-0.5, len(labels) - 0.5), xlabel=by or "", ylabel=panel.text(info.label))
    axes.set_title(f"{panel.text(info.label)} by {by or 'model'}")
    panel.legend |= {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    if info.target is not None:
        axes.axhline(info.target, **panel.guide)
    bars_caption = f"Bars are {100 * panel.level:g}% confidence intervals." if has_bars else ""
    panel.caption = f"{bars_caption} {counts_caption}".strip()


def _draw_model(panel: fi.Panel, model: str, models: list[str], results: list[fi.Result]) -> bool:
    """Draw the result in each subgroup of one of the `models`, and return whether it has bars."""
    value, lower, upper = np.array([(r.value, r.lower, r.upper) for r in results]).T
    bar_lengths = np.abs([value - lower, upper - value])
    style = panel.style(model, markers=True) | {"elinewidth": 0.9}
    featured = [other for other in models if other in panel.featured]
    x = np.arange(len(results), dtype=float)
    if panel.by is None:
        x += models.index(model)
    elif model in featured:
        x += 0.25 * ((featured.index(model) + 0.5) / len(featured) - 0.5)
    else:  # A model in the background has no bars, and has markers only if it has no line.
        bar_lengths = bar_lengths * np.nan
        style["marker"] = "" if panel.ordered_groups else "."

    # The subgroups of missing values come last, and follow no order.
    n_joined = len(x) - len(panel.missing_groups) if panel.ordered_groups else 0
    joined = slice(n_joined)
    unjoined = slice(n_joined, None)
    for part, part_style in ((joined, style), (unjoined, style | {"linestyle": "none"})):
        if len(x[part]):
            panel.axes.errorbar(x[part], value[part], bar_lengths[:, part], **part_style)
    return bool(np.isfinite(bar_lengths).any())


def _label_ticks(panel: fi.Panel, labels: list[str]) -> None:
    """Label the horizontal axis. Long labels are slanted, and of very many only some are shown."""
    step = 1 + (len(labels) - 1) // _MOST_TICKS
    longest = max(map(len, labels))
    slant = {}
    if len(labels) * longest > 48:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        panel.resize(8.5, 4 + 0.05 * longest)
    panel.axes.set_xticks(range(0, len(labels), step), labels[::step], **slant)
