"""The plot `classification`: the predictions of the events and of the non-events."""

import numpy as np

import fitindex as fi
from fitindex_plugins.shared.curves import Scale, histogram, plain_log, risk_axis

_BINS = 20


@fi.report_plot(
    label="Predictions by outcome",
    order=4,
    needs=["probabilities"],
    supports=["design", "censoring", "imputations", "validation"],
)
def classification(panel: fi.Panel, *, scale: Scale = "auto") -> None:
    """The histogram of predictions, with events upwards and non-events downwards.

    Each outcome adds up to 100%, so that rare events can be seen. `scale` is as for `calibration`.
    """
    axes = panel.axes
    low, high, log = risk_axis(panel, scale)
    spaced = np.geomspace if log else np.linspace
    edges = spaced(low, high, _BINS + 1)
    counts_and_cutoffs = panel.each(lambda bundle: (histogram(bundle, edges), bundle.cutoff))
    deepest = 0.0
    tallest = 0.0
    for model, (counts_by_outcome, _) in counts_and_cutoffs.items():
        style = panel.style(model)
        non_events, events = (counts / (counts.sum() or 1) for counts in counts_by_outcome)
        deepest = max(deepest, non_events.max())
        tallest = max(tallest, events.max())
        if model in panel.banded:
            axes.stairs(
                events, edges, baseline=-non_events, fill=True, alpha=0.12, color=style["color"]
            )
        axes.stairs(events, edges, linewidth=1.4, **style)
        axes.stairs(-non_events, edges, linewidth=1.4, **style)
    cutoffs = {cutoff for _, cutoff in counts_and_cutoffs.values() if low < cutoff < high}
    for cutoff in cutoffs:
        axes.axvline(cutoff, **panel.guide)

    axes.set_ylim(-1.05 * deepest if deepest else -0.1, 1.05 * tallest if tallest else 0.1)
    axes.axhline(0, color="0.3", linewidth=0.8)
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * abs(share):.4g}%")
    axes.set(xscale="log" if log else "linear", xlim=(low, high))
    axes.set_xlabel("Predicted probability (log scale)" if log else "Predicted probability")
    axes.set_ylabel("Non-events (down) and events (up)")
    if log:
        plain_log(axes.xaxis, low, high)
    panel.legend |= {"loc": "upper center", "bbox_to_anchor": (0.5, -0.13), "ncols": 2}
    panel.caption = (
        "The histograms show the distribution of predicted risk among events and among non-events."
    )
    if cutoffs:
        panel.caption += " A vertical line marks the cutoff."
