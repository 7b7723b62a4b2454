"""The plot `observed`: event rates and mean predictions along any column."""

from collections.abc import Hashable

import numpy as np

import fitindex as fi
from fitindex.numerics import check_bins
from fitindex_plugins.shared.binning import binned, column_bins
from fitindex_plugins.shared.plot_intervals import stacked_imputations


@fi.report_plot(
    label="Observed and predicted",
    order=22,
    needs=["probabilities"],
    default=False,
    supports=["design", "censoring", "imputations", "validation"],
)
def observed(panel: fi.Panel, *, column: Hashable = None, bins: int = 10) -> None:
    """The event rate and each model's mean prediction along a column, in the model or not.

    Numbers are cut into `bins` groups of about equal size. Rows with no number are left out.
    """
    check_bins("bins", bins, 2)
    if column is None:
        raise fi.Undefined(
            fi.Note(
                "needs_column",
                "The plot needs a column for its horizontal axis.",
                'Name the column to plot along, as in column="age".',
            )
        )
    axes = panel.axes
    bins_by_model = panel.each(lambda bundle: column_bins(bundle, column, bins))
    summaries = binned(panel, bins_by_model)
    # Models on different rows may have different levels, and the axis has them all.
    every_label = (label for binning in bins_by_model.values() for label in binning.labels or ())
    labels = list(dict.fromkeys(every_label))
    for position, (model, summary) in enumerate(summaries.items()):
        style = panel.style(model, markers=True)
        levels = bins_by_model[model].labels
        if levels is None:
            observed_x = predicted_x = summary.x
        else:  # A bin's x is then the number of its level.
            observed_x = np.array([labels.index(levels[round(code)]) for code in summary.x])
            predicted_x = observed_x + 0.3 * (position + 1) / (len(summaries) + 1)
            style["linestyle"] = "none"
        axes.plot(predicted_x, summary.predicted, **style)
        panel.has_intervals[model] = bool(np.isfinite(summary.lower).any())
        if position == 0 or not panel.same_rows:  # Models on the same rows share their rates.
            rates = summary.observed
            bar_lengths = np.abs([rates - summary.lower, summary.upper - rates])
            colour = "0.25" if panel.same_rows else style["color"]
            look = {"color": colour, "markerfacecolor": "white", "markersize": 5, "elinewidth": 0.9}
            axes.errorbar(observed_x, rates, bar_lengths, fmt="o", **look)

    texts = [panel.level_of(str(column), label) for label in labels]
    slant = {"rotation": 45, "ha": "right"} if sum(map(len, texts)) > 40 else {}
    if labels:
        axes.set_xticks(range(len(labels)), texts, **slant)
        axes.set_xlim(-0.5, len(labels) - 0.3)
    axes.set(xlabel=panel.term(str(column)), ylabel="Proportion with the event")
    panel.reference("Observed", marker="o", linestyle="none", color="0.25", markerfacecolor="white")
    bars = (
        f", with {100 * panel.level:g}% confidence intervals"
        if any(panel.has_intervals.values())
        else ""
    )
    panel.caption = (
        f"Open circles are the observed proportions{bars}. The other points are each model's mean "
        f"prediction for the same subjects.{stacked_imputations(panel)}"
    )
