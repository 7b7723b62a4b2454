"""The plot `effect`: the mean predicted risk along one column, by the values of another."""

from collections.abc import Hashable, Iterable
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared import margins

_Style = dict[str, Any]
"""Keywords for matplotlib."""
_Legend = dict[str, dict[Hashable, str]]
"""For each aspect in which lines differ ("model", "class" or "by"): the label of each value."""

_POINTS = 41
_DASHES = ("-", "--", ":", "-.", (0, (8, 2)), (0, (5, 1, 1, 1, 1, 1)), (0, (1, 4)))
_MARKERS = "os^DvPX"
_UNJOINED: _Style = {"linestyle": "none", "markersize": 4}
_MOST_BANDS = 6
_MOST_LEVELS = 60


class _Curves(NamedTuple):
    """One model's predicted risks, and the sentences that the caption needs for them."""

    x: list[Hashable]
    """The values of the column along the axis."""
    categorical: bool
    by_values: list[Hashable]
    """The values of the column `by`, or only None if there is no such column."""
    classes: list[Hashable]
    risk: Array
    """Its axes run through `by_values`, `x` and `classes`, as do those of its limits."""
    lower: Array
    upper: Array
    remarks: list[str]
    cautions: list[str]
    intervals_text: str


class _Line(NamedTuple):
    """One model's risks of one class, at one value of the column `by`."""

    curves: _Curves
    risk: Array
    lower: Array
    upper: Array
    aspects: dict[str, Hashable]
    """Its "model", its "class" and its value of "by"."""


@fi.report_plot(
    label="Predicted risk",
    order=23,
    multiclass=True,
    by_group=False,
    default=False,
    of_coefficients=True,
    supports=["design", "censoring", "imputations", "validation"],
)
def effect(
    panel: fi.Panel,
    *,
    column: Hashable = None,
    by: Hashable = None,
    values: object = None,
    model: object = None,
    others: Literal["observed", "means"] = "observed",
) -> None:
    """The mean predicted risk along a column, with a line for each value of another, `by`.

    The column is by default the first number in the models. `by` takes its levels or its
    quartiles, unless `values` lists others. `model` draws one model alone. The `others` keep their
    observed values, or are put at their means.
    """
    if model is not None and str(model) not in panel.models:
        raise fi.InputError(f"There is no model {model!r}. Choose from {', '.join(panel.models)}.")
    if values is not None and by is None:
        raise fi.InputError(
            "The option values lists values of the column named by the option by. Give by too."
        )
    models = panel.models if model is None else [str(model)]
    variables_by_model = panel.each(_numeric_by_variable, models=models)
    if not variables_by_model:
        raise fi.Undefined(panel.reasons[models[0]])
    if column is None:
        column = _default_column(variables_by_model.values(), by)

    def as_spelled_in_table(bundle: fi.Bundle) -> tuple[Hashable, Hashable]:
        fit = bundle.fit
        return fit.variable(column).name, None if by is None else fit.variable(by).name

    first_model = next(iter(variables_by_model))
    column, by = panel.each(as_spelled_in_table, models=[first_model])[first_model]
    if by == column:
        raise fi.InputError("by must differ from the column on the horizontal axis.")
    curves_by_model = panel.each(
        lambda bundle: _curves(bundle, column, by, values, others), models=variables_by_model
    )
    if not curves_by_model:
        raise fi.Undefined(panel.reasons[first_model])
    shows_intervals = _draw(panel, curves_by_model, str(column), str(by))

    sentences = [] if model is None else [f'The model is "{model}".']
    for name, curves in curves_by_model.items():
        sentences += curves.remarks
        # A caution that holds for only some of the models names each of them.
        if all(other.cautions == curves.cautions for other in curves_by_model.values()):
            sentences += curves.cautions
        elif curves.cautions:
            sentences.append(f'For "{name}": {" ".join(curves.cautions)}')
        panel.has_intervals[name] = shows_intervals and bool(np.isfinite(curves.lower).any())
        if panel.has_intervals[name]:
            sentences.append(curves.intervals_text)
    if not shows_intervals:
        sentences.append("Confidence intervals are not drawn.")
    panel.caption = " ".join(filter(None, dict.fromkeys(sentences)))


def _numeric_by_variable(bundle: fi.Bundle) -> dict[Hashable, bool]:
    """Say of each column that the model reads whether it is a number, and has no levels."""
    return {name: not bundle.fit.variable(name).levels for name in bundle.fit.variables}


def _default_column(variables_of_models: Iterable[dict[Hashable, bool]], by: Hashable) -> Hashable:
    """Return the first number in the models other than `by`, or else their first other column."""
    candidates = [
        (name, is_numeric)
        for variables in variables_of_models
        for name, is_numeric in variables.items()
        if str(name) != str(by)
    ]
    if not candidates:
        raise fi.Undefined(fi.Note("no_predictors", "There is no predictor to plot along."))
    first_name, _ = candidates[0]
    return next((name for name, is_numeric in candidates if is_numeric), first_name)


def _curves(
    bundle: fi.Bundle, column: Hashable, by: Hashable, values: object, others: str
) -> _Curves:
    """Estimate one model's risks along `column`, at each of the `values` of `by`."""
    fit = bundle.fit
    variable = fit.variable(column)
    categorical = bool(variable.levels)
    x: list[Hashable]
    if categorical:
        x = list(variable.levels)
    else:
        low, high = variable.quantiles([0.01, 0.99])
        x = list(np.linspace(low, high, _POINTS))
    by_values: list[Hashable] = [None] if by is None else margins.chosen_values(fit, by, values)
    classes = list(margins.classes_of(fit))
    n_colours = len(fi.Panel.colours)
    if max(len(by_values), len(classes)) > n_colours or len(x) > _MOST_LEVELS:
        raise fi.Undefined(
            fi.Note(
                "too_many_levels",
                f"The plot can show at most {n_colours} classes, {n_colours} values of a second "
                f"column and {_MOST_LEVELS} levels along the axis.",
                'List fewer in the option values, or use result.table("risks").',
            )
        )

    points = []
    for by_value, x_value in product(by_values, x):
        setting = {column: x_value} if by is None else {column: x_value, by: by_value}
        points.append(margins.risk_at(fit, setting, others, bundle.level))
    shape = len(by_values), len(x), len(classes)
    risk = np.reshape([point.estimate for point in points], shape)
    if np.isnan(risk).all():
        raise fi.Undefined(points[0].note)

    population = margins.population_text(bundle)
    if others == "means":
        remarks = [f"The other predictors are at their means over {population}."]
    else:
        remarks = [
            f"Each point is the mean risk of {population}, if they all had those values and kept "
            "their other predictors."
        ]
    if not categorical:
        remarks.append("The axis runs from the 1st to the 99th percentile.")
    if np.isnan(risk).any():
        remarks.append("Gaps are where the model gives no risk.")
    return _Curves(
        x=x,
        categorical=categorical,
        by_values=by_values,
        classes=classes,
        risk=risk,
        lower=np.reshape([point.lower for point in points], shape),
        upper=np.reshape([point.upper for point in points], shape),
        remarks=remarks,
        cautions=[
            fi.Note.of(text).finding for text in (*margins.cautions(fit), fit.caveat) if text
        ],
        intervals_text=margins.intervals_text(fit, bundle.level, "logit", others),
    )


def _draw(panel: fi.Panel, curves_by_model: dict[str, _Curves], column: str, by: str) -> bool:
    """Draw every line, and return whether they are drawn with their intervals."""
    axes = panel.axes
    classes = next(iter(curves_by_model.values())).classes
    all_categorical = all(curves.categorical for curves in curves_by_model.values())
    levels = list(dict.fromkeys(x for curves in curves_by_model.values() for x in curves.x))
    legend = _legend(panel, curves_by_model, classes, by)
    styles = _styles(panel, legend, as_points=all_categorical)
    lines = _lines(curves_by_model, classes)
    shows_intervals = all_categorical or len(lines) <= _MOST_BANDS or len(curves_by_model) == 1

    for position, (curves, risk, lower, upper, aspects) in enumerate(lines):
        style: _Style = {}
        for aspect, style_by_value in styles.items():
            style |= style_by_value[aspects[aspect]]
        if curves.categorical:
            x: Array | list[Hashable]
            if all_categorical:
                shift = 0.5 * ((position + 0.5) / len(lines) - 0.5)
                x = np.array([levels.index(level) for level in curves.x]) + shift
            else:  # Another model takes this column's codes as numbers, and so does the axis.
                x = curves.x
            bar_lengths = np.abs([risk - lower, upper - risk]) if shows_intervals else None
            style = {"marker": "o"} | style | _UNJOINED
            axes.errorbar(x, risk, bar_lengths, elinewidth=0.9, **style)
        else:
            axes.plot(curves.x, risk, **style)
            if shows_intervals:
                axes.fill_between(curves.x, lower, upper, color=style["color"], alpha=0.13, lw=0)

    if all_categorical:
        texts = [panel.level_of(column, level) for level in levels]
        slant = {"rotation": 45, "ha": "right"} if sum(map(len, texts)) > 40 else {}
        axes.set_xticks(range(len(levels)), texts, **slant)
        axes.set_xlim(-0.5, len(levels) - 0.5)
    _, y_high = axes.get_ylim()
    axes.set_ylim(0, min(y_high, 1.01))
    outcome = panel.outcome
    if len(classes) == 1:
        outcome += f" = {panel.class_of(classes[0])}"
    axes.set(xlabel=panel.term(column), ylabel=f"Probability of {outcome}")
    longest_label = max(len(label) for labels in legend.values() for label in labels.values())
    panel.resize(5.6 + 0.075 * longest_label, 4.4)
    panel.legend |= {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    return shows_intervals


def _lines(curves_by_model: dict[str, _Curves], classes: list[Hashable]) -> list[_Line]:
    """Return a line for each model, class and value of the column `by`."""
    lines = []
    for model, curves in curves_by_model.items():
        for k, label in enumerate(classes):
            for i, by_value in enumerate(curves.by_values):
                along_x = i, slice(None), k
                line = _Line(
                    curves,
                    risk=curves.risk[along_x],
                    lower=curves.lower[along_x],
                    upper=curves.upper[along_x],
                    aspects={"model": model, "class": label, "by": by_value},
                )
                lines.append(line)
    return lines


def _legend(
    panel: fi.Panel, curves_by_model: dict[str, _Curves], classes: list[Hashable], by: str
) -> _Legend:
    """Label the aspects in which the lines differ. A single line is labelled with its model."""
    model_labels: dict[Hashable, str] = {model: panel.text(model) for model in curves_by_model}
    by_labels: dict[Hashable, str] = {
        value: f"{panel.term(by)} = {panel.level_of(by, value)}"
        for curves in curves_by_model.values()
        for value in curves.by_values
        if value is not None
    }
    legend: _Legend = {}
    if len(model_labels) > 1:
        legend["model"] = model_labels
    if len(classes) > 1:
        legend["class"] = {label: f"Class: {panel.class_of(label)}" for label in classes}
    if by_labels:
        legend["by"] = by_labels
    return legend or {"model": model_labels}


def _styles(
    panel: fi.Panel, legend: _Legend, *, as_points: bool
) -> dict[str, dict[Hashable, _Style]]:
    """Give each value of each aspect its part of a line's style, and put it in the panel's legend.

    The first aspect has the colours, and the last has the dashes or the markers.
    """
    aspects = list(legend)
    if aspects == ["model"]:  # The models then look as they do in every other plot.
        models = legend["model"]
        return {"model": {model: panel.style(str(model), markers=as_points) for model in models}}
    if len(aspects) > 2 or max(map(len, legend.values())) > len(fi.Panel.colours):
        raise fi.Undefined(
            fi.Note(
                "too_many_levels",
                "The lines of so many models, classes and values cannot be told apart.",
                "Name one model in the option model.",
            )
        )
    neutral: _Style = {"color": "0.25", "linewidth": 1.5}
    if as_points:
        neutral |= {"marker": "o", **_UNJOINED}
    styles: dict[str, dict[Hashable, _Style]] = {aspect: {} for aspect in aspects}
    for aspect, labels in legend.items():
        for position, (value, label) in enumerate(labels.items()):
            style: _Style = {}
            if aspect == aspects[0]:
                style["color"] = fi.Panel.colours[position]
            if aspect == aspects[-1]:
                if as_points:
                    style["marker"] = _MARKERS[position]
                else:
                    style["linestyle"] = _DASHES[position]
            styles[aspect][value] = style
            panel.reference(label, **(neutral | style))
    return styles
