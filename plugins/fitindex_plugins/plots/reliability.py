"""The plot `reliability`: how often predictions come true, in bins of equal width."""

import numpy as np

import fitindex as fi
from fitindex.numerics import Array, check_bins
from fitindex_plugins.shared.binning import Binned, intervals_on_new_data, with_intervals
from fitindex_plugins.shared.calibration_axes import (
    bars_caption,
    draw_bins,
    draw_distribution,
    rows_caption,
    set_up_axes,
)
from fitindex_plugins.shared.classes import has_many
from fitindex_plugins.shared.confidence import confidence_bins

_ZOOMS = np.array([1, 2, 5, 10, 20, 50, 100])
_FEWEST = 5


@fi.report_plot(
    label="Reliability",
    order=2.5,
    needs=["probabilities"],
    multiclass=True,
    default_if=has_many,
    references=["Guo, Pleiss, Sun and Weinberger (2017)"],
    supports=["design", "censoring", "imputations", "validation"],
)
def reliability(panel: fi.Panel, *, bins: int = 10) -> None:
    """How often the likeliest class is right, against its probability, in bins of equal width.

    With two classes it is the event and its probability, as for `ece`. The bins span 0 to 1, or
    less if every probability is small. On new data, bars are Wilson's intervals, which allow for
    any sampling design. A bin with under 5 subjects and under 1% of them has no point.
    """
    check_bins("bins", bins, 1)
    zoom = min(panel.everywhere(_zoom), default=1)

    def bin_means(bundle: fi.Bundle) -> Array:
        """Return the rows that `Bins.totals` would, but for p (1 - p), which is not needed."""
        # Of `bins * zoom` bins from 0 to 1, only the first `bins` are on the axis.
        subjects, predicted, came_true = (
            row[:bins] for row in confidence_bins(bundle, bins * zoom)
        )
        mean_p = predicted / subjects
        observed = (came_true / subjects).clip(0, 1)
        return np.array([subjects, mean_p, observed, mean_p, subjects * np.nan])

    subjects_by_model = panel.each(lambda bundle: bin_means(bundle)[0])
    drawn = []
    for model, summary in intervals_on_new_data(panel, with_intervals(panel, bin_means)).items():
        subjects = subjects_by_model[model]
        empty_bins_below = np.cumsum(subjects == 0)[subjects > 0]
        subjects = subjects[subjects > 0]  # A summary has only the bins with subjects.
        is_shown = subjects >= min(_FEWEST, subjects.sum() / 100, subjects.max())
        shown = Binned(*(field[is_shown] for field in summary))
        skips_empty_bin = np.diff(empty_bins_below[is_shown]) > 0
        draw_bins(panel.axes, shown, skips_empty_bin, **panel.style(model, markers=True))
        drawn.append(shown)

    high = 1 / zoom
    y_high = min(max([high, *(1.1 * shown.observed.max() for shown in drawn)]), 1.0)
    panel.axes.plot([0, high], [0, high], **panel.guide)
    set_up_axes(panel.axes, 0, high, y_high, log=False)
    shares = {
        model: subjects / subjects.sum()
        for model, subjects in subjects_by_model.items()
        if model in panel.featured
    }
    draw_distribution(panel, shares, np.linspace(0, high, bins + 1))
    panel.legend["loc"] = "upper left"
    panel.caption = (
        "Points show the observed proportion with the event against the predicted probability."
    )
    if has_many(panel):
        panel.axes.set(xlabel="Probability of the predicted class", ylabel="Proportion correct")
        panel.caption = "Below the diagonal a model is overconfident, and above it underconfident."
    panel.caption += bars_caption(panel, *drawn)
    panel.caption += f" The histogram shows the probabilities.{rows_caption(panel)}"


def _zoom(bundle: fi.Bundle) -> int:
    """Return a round number of times that the range of the probabilities fits between 0 and 1."""
    subjects_by_percent, *_ = confidence_bins(bundle, 100)
    highest_percent = np.flatnonzero(subjects_by_percent)[-1] + 1
    return int(_ZOOMS[highest_percent * _ZOOMS <= 100].max())
