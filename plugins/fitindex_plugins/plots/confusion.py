"""The plot `confusion`: a heat map of observed against predicted classes."""

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.classes import has_many, numbers_of, shortened
from fitindex_plugins.shared.confusion import class_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 20
_MOST_CONFUSED = 12
_MOST_MODELS = 4
_MOST_GROUPS = 12
_POINTS_PER_INCH = 72
_TITLE = 0.3
"""Inches above each matrix."""


@fi.report_plot(
    label="Confusion",
    order=3.5,
    multiclass=True,
    joint=True,
    default_if=has_many,
    supports=["design", "censoring", "imputations", "validation"],
)
def confusion(panel: fi.Panel, *, classes: Sequence[Hashable] | None = None) -> None:
    """The percentage of each observed class that is predicted to be in each, for up to 4 models.

    Of more than 20 classes it shows the 12 in the commonest confusions, or all if they are ordered.
    `classes` names up to 20 to show instead.
    """
    if len(panel.groups) > _MOST_GROUPS:
        text = f"There are {len(panel.groups):,} subgroups, and the plot can show {_MOST_GROUPS}."
        raise fi.Undefined(fi.Note("too_many_levels", text, "Merge some of them."))
    models = panel.featured[:_MOST_MODELS]
    tables: dict[tuple[Hashable, str], Array] = {}
    bundles = []
    for group in panel.groups:
        by_model = panel.each(_with_class_table, group=group, models=models)
        for model, (bundle, table) in by_model.items():
            tables[group, model] = table
            bundles.append(bundle)
    if not tables:
        raise fi.Undefined(next(iter(panel.reasons.values())))
    for _, model in tables:
        panel.reasons.pop(model, None)  # A model that is drawn at all only lacks a subgroup.

    bundle = bundles[0]
    shown = list(range(bundle.n_classes))
    panel.caption = (
        "Each row gives the percentage of an observed class that is predicted to be in each class."
    )
    if classes is not None:
        shown = numbers_of(bundle, classes, _MOST_NAMED)
    elif bundle.n_classes > _MOST_NAMED and not bundle.ordered:
        shown = _most_confused(np.asarray(sum(tables.values())))
        panel.caption += f" Of {bundle.n_classes:,} classes, those most often confused are shown."
    if len(models) < len(panel.models):
        panel.caption += f" The plot shows {len(models)} of the {len(panel.models)} models."
    names = shortened([panel.class_of(bundle.classes[number]) for number in shown], 26)
    _draw(panel, {cell: _percentages(table, shown) for cell, table in tables.items()}, names)


def _with_class_table(bundle: fi.Bundle) -> tuple[fi.Bundle, Array]:
    return bundle, class_table(bundle)


def _most_confused(table: Array) -> list[int]:
    """Return the classes of the commonest confusions, each beside the one it is confused with."""
    confusions = np.triu(table + table.T, 1)
    pairs = np.transpose(np.nonzero(confusions))
    commonest_first = np.argsort(-confusions[confusions > 0], kind="stable")
    confused = pairs[commonest_first[: _MOST_CONFUSED**2]].ravel().tolist()
    # If too few classes are confused, the first of the others fill the plot.
    candidates = dict.fromkeys([*confused, *range(len(table))])
    return list(candidates)[:_MOST_CONFUSED]


def _percentages(table: Array, shown: list[int]) -> Array:
    """Return the row percentages of the classes that are shown, with a column for any others."""
    percentages = 100 * table[shown] / table[shown].sum(axis=1, keepdims=True)
    columns = [percentages[:, shown]]
    if len(shown) < len(table):
        columns.append(np.delete(percentages, shown, axis=1).sum(axis=1))
    return np.column_stack(columns)


def _grid_columns(n_matrices: int, n_models: int) -> int:
    """Return the columns of the grid. Several models in several subgroups get a column each."""
    if n_matrices > n_models > 1:
        return n_models
    return 2 if n_matrices == 4 else min(n_matrices, 3)


def _draw(panel: fi.Panel, matrices: dict[tuple[Hashable, str], Array], names: list[str]) -> None:
    """Draw a grid with a matrix for each subgroup and model. Only the outer ones name classes."""
    n_columns = _grid_columns(len(matrices), len({model for _, model in matrices}))
    n_rows = math.ceil(len(matrices) / n_columns)

    # These sizes are in inches.
    name_width = min(0.07 * max(map(len, names)), 3) + 0.6
    side = float(np.clip(0.3 * len(names), 2.4 if len(matrices) > 1 else 3.6, 4.5))
    side = min(side, (11.5 - name_width) / n_columns)
    title_height = 1.5 * _TITLE if panel.by else _TITLE
    width = max(n_columns * side + name_width, 5.6)
    panel.resize(width, n_rows * (side + title_height) + 0.7 * name_width + 0.5)

    step = math.ceil(len(names) / _MOST_NAMED)
    ticks = range(0, len(names), step)
    font_size = min(9.0, 0.45 * _POINTS_PER_INCH * side / len(ticks))
    points_per_tick = _POINTS_PER_INCH * side / (len(ticks) + 1)
    host = panel.axes
    host.set_axis_off()  # The panel's own axes keep only the title.
    for position, ((group, model), matrix) in enumerate(matrices.items()):
        row, column = divmod(position, n_columns)
        left = column / n_columns
        bottom = 1 - (row + 1) / n_rows
        share_of_height = side / (side + title_height) / n_rows
        axes = host.inset_axes([left, bottom, 0.96 / n_columns, share_of_height])
        _draw_heat_map(axes, matrix)
        if step == 1:
            _write_percentages(axes, matrix, font_size)

        is_lowest_in_column = position + n_columns >= len(matrices)
        if is_lowest_in_column:
            has_others = matrix.shape[1] > len(names)
            headings = [*names, "(others)"] if has_others else names
            fits_upright = max(map(len, headings)) * font_size * 0.6 < points_per_tick
            slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
            axes.set_xticks(range(0, len(headings), step))
            axes.set_xticklabels(headings[::step], **({} if fits_upright else slant))
            axes.set_xlabel("Predicted (% of the row)")
        else:
            axes.set_xticks([])
        if column == 0:
            axes.set_yticks(ticks)
            axes.set(yticklabels=names[::step], ylabel="Observed")
        else:
            axes.set_yticks([])
        axes.tick_params(labelsize=min(font_size + 1, 9), length=0)

        title_lines = [panel.text(model)]
        if group is not None:
            by = str(panel.by)
            title_lines.append(f"{panel.term(by)} = {panel.level_of(by, group)}")
        axes.set_title("\n".join(shortened(title_lines, int(13 * side))), fontsize="small", pad=3)


def _draw_heat_map(axes: "Axes", matrix: Array) -> None:
    """Shade each cell by the square root of its percentage, so that small confusions show."""
    shades = np.sqrt(matrix)
    axes.imshow(shades, cmap="Blues", vmin=0, vmax=10, aspect="auto", interpolation="nearest")
    axes.spines[:].set_color("0.8")


def _write_percentages(axes: "Axes", matrix: Array, font_size: float) -> None:
    for row, column in np.argwhere(matrix > 0):
        percentage = matrix[row, column]
        axes.text(
            column,
            row,
            f"{percentage:.0f}" if percentage >= 1 else "<1",
            ha="center",
            va="center",
            color="white" if percentage > 40 else "0.1",
            fontsize=font_size,
            in_layout=False,
        )
