"""The plot `subgroups`: a forest plot of indices by subgroup, with their pooled values."""

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared import pooling
from fitindex_plugins.shared.curves import plain_log
from fitindex_plugins.shared.pooling_methods import INVERSE_VARIANCE
from fitindex_plugins.shared.subgroups import (
    APPARENT,
    ByGroup,
    Reasons,
    by_group,
    counted_names,
    default_estimates,
    estimates_named,
    in_sequence,
    with_centres,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 60
_MOST_MODELS = 4
_MOST_INDICES = 3
_FEWEST_POOLED = 5
_UNNAMED_ROWS = 20
"""Subgroups that are too many to name share the space of this many rows."""
_ABSENT = fi.Result(math.nan)


class _Layout(NamedTuple):
    """The vertical layout that the plots of all the indices share. It is in rows, from the top."""

    labels: list[str]
    """The subgroups' names, or none if there are too many."""
    n_rows: int
    diamond_rows: Array
    """Where each model's pooled value goes."""
    has_pooled_rows: bool


@fi.report_plot(
    label="Subgroups",
    aliases=["subgroup_forest"],
    order=7,
    joint=True,
    multiclass=True,
    default_if=lambda view: len(view.groups) > 1 and not in_sequence(view),
    supports=["design", "censoring", "imputations", "validation"],
)
def subgroups(
    panel: fi.Panel, *, index: str | Sequence[str] | None = None, pool: bool | None = None
) -> None:
    """A forest plot of the subgroups, or of centres held out in turn, for up to 4 models.

    `index` names up to 3 estimates. By default they are two of those that the call named, or else
    AUC and O/E. From 5 centres, or as `pool` says, a diamond and a line show the mean and the
    prediction interval of the table `pooled`. Over 60 subgroups are sorted by value, without names.
    """
    if not isinstance(pool, bool | None):
        raise fi.InputError(f"pool must be true or false, not {pool!r}.")
    view = with_centres(panel)
    infos = _default_indices(view) if index is None else estimates_named(view, index)
    if len(infos) > _MOST_INDICES:
        raise fi.InputError(f"index may name at most {_MOST_INDICES} estimates, not {len(infos)}.")
    featured = panel.featured[:_MOST_MODELS]
    indices = _indices_with_values(view, infos, featured, jackknife=index is not None)
    models = [
        model for model in featured if any(_has_value(results, model) for _, results in indices)
    ]
    centres, why_not_pooled = _centres(view, pool)
    labels: list[str] = []
    counts_caption = ""
    if len(view.groups) <= _MOST_NAMED:
        labels, counts_caption = counted_names(panel, view)
    layout = _layout(labels, len(models), has_pooled_rows=bool(centres))

    pooled_captions = []
    refusals = [why_not_pooled]
    methods_used = set()
    for axes, (info, results) in zip(panel.beside(len(indices)), indices, strict=True):
        pooled_by_model = {}
        if centres:
            attempts = {model: pooling.pool(view, info, model, results, {}) for model in models}
            pooled_by_model = {m: pooled for m, pooled in attempts.items() if pooled.n_centres}
            methods_used |= {pooled.method for pooled in pooled_by_model.values()}
            refusals += _refusals(info, attempts)
        series = {model: _series(results, model, sort=not labels) for model in models}
        _draw_index(panel, axes, info, series, pooled_by_model, layout)
        axes.set_title(f"{panel.text(info.label)} by {panel.term(str(view.by))}")
        if pooled_by_model:
            pooled_captions.append(_pooled_caption(panel, info, pooled_by_model))
    _label_rows(panel, layout, len(view.groups))
    _resize(panel, layout, len(models), len(indices))

    sentences = []
    if any(panel.has_intervals.values()):
        sentences.append(
            f"Bars are {100 * panel.level:g}% confidence intervals, and may run past the axis."
        )
    sentences.append(counts_caption)
    if pooled_captions:
        sentences.append(
            "A diamond is the random-effects mean with its confidence interval, and its line is "
            "the prediction interval for a new centre."
        )
        sentences += pooled_captions
        if view.training_groups:
            sentences.append("The training data are not pooled.")
        if view.missing_groups:
            sentences.append(pooling.UNKNOWN_CENTRE)
        if INVERSE_VARIANCE in methods_used and pooling.are_small(view, centres):
            sentences.append(pooling.SMALL.finding)
    sentences += refusals
    if view.seen:
        sentences.append(APPARENT)
    if len(panel.models) > _MOST_MODELS:
        sentences.append(f"The plot shows {len(models)} of the {len(panel.models)} models.")
    panel.caption = " ".join(filter(None, sentences))


def _default_indices(view: fi.View) -> list[fi.IndexInfo]:
    """Return the two indices that are shown by default."""
    preferred = ("auc", "oe_ratio" if view.n_classes == 2 else "accuracy")
    candidates = default_estimates(view, preferred)
    return sorted(candidates, key=lambda info: info.key not in preferred)[:2]


def _indices_with_values(
    view: fi.View, infos: list[fi.IndexInfo], models: list[str], *, jackknife: bool
) -> list[tuple[fi.IndexInfo, ByGroup]]:
    """Return each index that some of the `models` has a value of, with its results."""
    indices = []
    reasons: Reasons = {}
    for info in infos:
        results, reasons = by_group(view, info.key, jackknife=jackknife)
        if any(_has_value(results, model) for model in models):
            indices.append((info, results))
    if not indices:
        unexplained = fi.Note("no_rows", "No model has a value in any subgroup.")
        raise fi.Undefined(next(filter(None, reasons.values()), unexplained))
    return indices


def _has_value(results: ByGroup, model: str) -> bool:
    return any(model in by_model for by_model in results.values())


def _centres(view: fi.View, pool: bool | None) -> tuple[list[Hashable], str]:
    """Return the subgroups to pool, and the reason if they should be pooled and cannot."""
    if pool is None:
        pool = len(pooling.candidate_centres(view)) >= _FEWEST_POOLED
    if not pool:
        return [], ""
    try:
        return pooling.centres_of(view), ""
    except fi.Undefined as reason:
        return [], reason.note


def _refusals(info: fi.IndexInfo, attempts: dict[str, pooling.Pooled]) -> list[str]:
    """Return a sentence for each model whose index could not be pooled, with the reason."""
    sentences = []
    for model, pooled in attempts.items():
        if not pooled.n_centres:
            sentences.append(
                f'{info.label} is not pooled for model "{model}". {_findings(pooled.note)}'
            )
    return sentences


def _findings(text: str) -> str:
    """Return the words of a note and of the notes inside it, without advice, for a caption."""
    note = fi.Note.of(text)
    inner_findings = {name: _findings(inner) for name, inner in note.names.items()}
    return str(fi.Note("", note.finding, **inner_findings))


def _layout(labels: list[str], n_models: int, *, has_pooled_rows: bool) -> _Layout:
    if labels:
        n_rows = len(labels)
        diamond_rows = n_rows + 0.5 + np.arange(n_models) * 0.8
    else:
        n_rows = _UNNAMED_ROWS
        diamond_rows = n_rows + 1.5 + np.arange(n_models) * 1.2
    return _Layout(labels, n_rows, diamond_rows, has_pooled_rows)


def _series(results: ByGroup, model: str, *, sort: bool) -> Array:
    """Return a model's values, lower limits and upper limits, as three rows by subgroup.

    With `sort` the subgroups are in order of value, without those that have none.
    """
    of_model = [by_model.get(model, _ABSENT) for by_model in results.values()]
    series: Array = np.array([(result.value, result.lower, result.upper) for result in of_model]).T
    if not sort:
        return series
    values = series[0]
    n_values = np.count_nonzero(~np.isnan(values))
    return series[:, values.argsort()[:n_values]]  # NaN is sorted last.


def _draw_index(
    panel: fi.Panel,
    axes: "Axes",
    info: fi.IndexInfo,
    series_by_model: dict[str, Array],
    pooled_by_model: dict[str, pooling.Pooled],
    layout: _Layout,
) -> None:
    """Draw one index's forest plot."""
    pooled_ends = []
    for pooled in pooled_by_model.values():
        numbers = pooled.numbers
        pooled_ends += [numbers.value, numbers.lower, numbers.upper]
        pooled_ends += [numbers.prediction_lower, numbers.prediction_upper]
    _set_up_x_axis(panel, axes, info, np.hstack(list(series_by_model.values())), pooled_ends)

    for position, (model, series) in enumerate(series_by_model.items()):
        _, lower, _ = series
        has_bars = bool(np.isfinite(lower).any())
        panel.has_intervals[model] = has_bars or panel.has_intervals.get(model, False)
        y: Array
        if layout.labels:
            shift = 0.7 * ((position + 0.5) / len(series_by_model) - 0.5)
            y = np.arange(layout.n_rows) + shift
        else:
            y = np.linspace(0, layout.n_rows, len(lower))
        _draw_points(axes, series, y, panel.style(model, markers=True), thin=not layout.labels)
        if model in pooled_by_model:
            colour = panel.style(model)["color"]
            _draw_diamond(axes, pooled_by_model[model], layout.diamond_rows[position], colour)

    for row in range(0, len(layout.labels), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.955", linewidth=0, zorder=-1)
    if layout.has_pooled_rows:
        bottom = layout.diamond_rows[-1] + 0.7
    elif layout.labels:
        bottom = layout.n_rows - 0.5
    else:
        bottom = layout.n_rows
    axes.set(ylim=(bottom, -0.5), yticks=[])
    is_tall = len(layout.labels) > 20
    axes.tick_params(top=is_tall, labeltop=is_tall)


def _set_up_x_axis(
    panel: fi.Panel, axes: "Axes", info: fi.IndexInfo, series: Array, pooled_ends: list[float]
) -> None:
    """Scale the axis to hold every value, the pooled numbers, and all but the widest intervals."""
    log = info.scale == "log" and info.range[0] == 0 and bool((series[0] > 0).any())

    def finite_on_axis(numbers: Array) -> Array:
        scaled: Array = np.log(numbers) if log else numbers
        return scaled[np.isfinite(scaled)]

    values, lower, upper = map(finite_on_axis, series)
    targets = [] if info.target is None else [info.target]
    to_hold = [values, finite_on_axis(np.array([*pooled_ends, *targets], float))]
    share_cut_off = 0.05 if series.shape[1] > 20 else 0.0
    if len(lower):
        to_hold.append(np.quantile(lower, [share_cut_off]))
    if len(upper):
        to_hold.append(np.quantile(upper, [1 - share_cut_off]))
    numbers = np.hstack(to_hold)
    low, high = (numbers.min(), numbers.max()) if len(numbers) else (0, 1)
    padding = 0.05 * (high - low) or 0.05
    limits = np.exp([low - padding, high + padding]) if log else (low - padding, high + padding)

    label = panel.text(info.label)
    axes.set(xscale="log" if log else "linear", xlim=limits)
    axes.set_xlabel(f"{label} (log scale)" if log else label)
    axes.grid(axis="x", color="0.88", linewidth=0.5)
    axes.set_axisbelow(True)
    if log:
        plain_log(axes.xaxis, *limits)
    if info.target is not None:
        axes.axvline(info.target, **(panel.guide | {"zorder": 1}))


def _draw_points(
    axes: "Axes", series: Array, y: Array, style: dict[str, Any], *, thin: bool
) -> None:
    """Draw values with their intervals. One off the axis, as 0 is on a log axis, is an arrow."""
    low, high = axes.get_xlim()
    values = series[0]
    x, lower, upper = series.clip(low, high)
    style["linestyle"] = "none"
    if thin:
        style["markersize"] = 1.5
        axes.hlines(y, lower, upper, color=style["color"], linewidth=0.4, alpha=0.25)
    else:
        axes.hlines(y, lower, upper, color=style["color"], linewidth=0.9)
    axes.plot(np.where(x == values, x, np.nan), y, **style)
    for is_beyond, arrow in ((values < low, "<"), (values > high, ">")):
        if is_beyond.any():
            style["marker"] = arrow
            axes.plot(x[is_beyond], y[is_beyond], clip_on=False, **style)


def _draw_diamond(axes: "Axes", pooled: pooling.Pooled, y: float, colour: str) -> None:
    """Draw the pooled mean's interval as a diamond, on a line for the prediction interval."""
    numbers = pooled.numbers
    axes.plot(
        [numbers.prediction_lower, numbers.prediction_upper], [y, y], color=colour, marker="|"
    )
    corners_x = [numbers.lower, numbers.value, numbers.upper, numbers.value]
    corners_y = y + np.array([0, 0.35, 0, -0.35])
    axes.fill(corners_x, corners_y, color=colour, zorder=3)


def _label_rows(panel: fi.Panel, layout: _Layout, n_groups: int) -> None:
    """Name the rows, on the first of the plots."""
    positions: list[float] = list(range(len(layout.labels)))
    labels = list(layout.labels)
    if layout.has_pooled_rows:
        positions.append(layout.diamond_rows.mean())
        labels.append("Pooled")
    panel.axes.set_yticks(positions, labels, fontsize="small")
    panel.axes.tick_params(axis="y", length=0)
    panel.axes.set_ylabel("" if layout.labels else f"{n_groups:,} subgroups, in order of value")


def _resize(panel: fi.Panel, layout: _Layout, n_models: int, n_indices: int) -> None:
    inches_per_row = 0.2
    if layout.labels:
        inches_per_row = (0.3 if layout.n_rows <= 12 else 0.11) + 0.05 * n_models
    n_rows = layout.diamond_rows[-1] + 1 if layout.has_pooled_rows else layout.n_rows
    label_width = 0.07 * max(map(len, layout.labels), default=8)
    plots_width = 9 if n_indices > 1 else 4.8
    panel.resize(label_width + plots_width, 1.7 + inches_per_row * n_rows)


def _pooled_caption(
    panel: fi.Panel, info: fi.IndexInfo, pooled_by_model: dict[str, pooling.Pooled]
) -> str:
    """Return a sentence with each model's pooled value of one index."""
    clauses = []
    for model, pooled in pooled_by_model.items():
        numbers = pooled.numbers
        clause = f"{model} {panel.number(numbers.value)}"
        if not math.isnan(numbers.lower):
            clause += f" ({panel.number(numbers.lower)} to {panel.number(numbers.upper)})"
        if pooling.NARROW.code in fi.Note.of(pooled.note).codes:
            clause += ", which may be too narrow"
        if not math.isnan(numbers.i2):
            clause += f", I\N{SUPERSCRIPT TWO} {numbers.i2:.0%}"
        if pooled.method is not None:
            clause += f", {pooled.method.name}"
        if pooled.left_out:
            clause += f", omitting {len(pooled.left_out):,} with no value or standard error"
        clauses.append(clause)
    return f"{info.label}: {'; '.join(clauses)}."
