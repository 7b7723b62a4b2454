"""The plot `binned_residuals`: mean residuals in bins, with the band that chance allows."""

from collections.abc import Hashable

import numpy as np

import fitindex as fi
from fitindex.numerics import check_bins
from fitindex_plugins.shared.binning import Bins, binned, column_bins, equal_bins
from fitindex_plugins.shared.plot_intervals import stacked_imputations


@fi.report_plot(
    label="Binned residuals",
    order=21,
    needs=["probabilities"],
    default=False,
    supports=["design", "censoring", "imputations", "validation"],
)
def binned_residuals(panel: fi.Panel, *, column: Hashable = None, bins: int | None = None) -> None:
    """The mean of y - p in bins of the prediction, or of a numeric `column`.

    Under a true model about 95% of the points lie in the band (or the comparison's `level`). The
    number of bins is by default the root of the number of subjects, and at most 40.
    """
    if bins is not None:
        check_bins("bins", bins, 2)

    def choose_bins(bundle: fi.Bundle) -> Bins:
        count = bins or min(max(round(bundle.n**0.5), 2), 40)
        if column is None:
            return equal_bins(bundle, lambda sample: sample.each(lambda p: p), count)
        along_column = column_bins(bundle, column, count)
        if along_column.labels is not None:
            finding = "'{column}' is not numeric."
            advice = 'Use result.plot("observed") instead.'
            raise fi.Undefined(fi.Note("not_numeric", finding, advice, column=str(column)))
        return along_column

    axes = panel.axes
    axes.axhline(0, **panel.guide)
    for model, summary in binned(panel, panel.each(choose_bins)).items():
        style = panel.style(model, markers=True) | {"linestyle": "none"}
        chance = summary.chance
        axes.fill_between(summary.x, -chance, chance, color=style["color"], alpha=0.12, lw=0)
        axes.plot(summary.x, summary.observed - summary.predicted, **style)
        panel.has_intervals[model] = bool(np.isfinite(chance).any())
    axes.set_xlabel("Predicted probability" if column is None else panel.term(str(column)))
    if any(panel.has_intervals.values()):
        axes.set_ylabel(f"Observed minus predicted, with {100 * panel.level:g}% band")
        panel.caption = (
            "A run of points on one side of 0, or many outside the band, suggests misfit."
        )
    else:
        axes.set_ylabel("Observed minus predicted")
        panel.caption = "A run of points on one side of 0 suggests misfit."
    panel.caption += stacked_imputations(panel)
