"""The plot `roc`: the receiver operating characteristic curve."""

import math

import numpy as np

import fitindex as fi
from fitindex_plugins.shared.curves import from_the_top
from fitindex_plugins.shared.plot_intervals import stacked_imputations


@fi.report_plot(
    label="ROC curve",
    order=1,
    needs=["both_classes"],
    supports=["design", "censoring", "imputations", "validation"],
)
def roc(panel: fi.Panel) -> None:
    """Sensitivity against 1 - specificity, at up to 2,000 thresholds, with the AUC."""
    axes = panel.axes
    counts_by_model = panel.each(from_the_top)
    axes.set(xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity")
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
    axes.plot([0, 1], [0, 1], **panel.guide)
    try:
        areas = panel.results("auc") if counts_by_model else {}
    except fi.InputError:  # The index is disabled.
        areas = {}
    for model, (hits, false_alarms) in counts_by_model.items():
        annotation = f"(AUC {_area_text(panel, areas[model])})" if model in areas else ""
        false_alarm_rate = np.append(0, false_alarms / false_alarms[-1])
        sensitivity = np.append(0, hits / hits[-1])
        axes.plot(false_alarm_rate, sensitivity, **panel.style(model, aside=annotation))
    panel.legend["loc"] = "lower right"
    panel.has_intervals = {model: not math.isnan(area.lower) for model, area in areas.items()}
    if any(panel.has_intervals.values()):
        level = f"{100 * panel.level:g}%"
        panel.caption = (
            f"The legend gives each area under the curve (AUC) with its {level} confidence "
            "interval."
        )
    if panel.seen:
        panel.caption += " An AUC from training data is likely to be optimistic."
    if panel.method:
        panel.caption += (
            " The curves use out-of-fold predictions from the first repeat of cross-validation."
        )
    panel.caption += stacked_imputations(panel)


def _area_text(panel: fi.Panel, area: fi.Result) -> str:
    """Print an AUC, with its interval if it has one."""
    text = panel.number(area.value)
    if not math.isnan(area.lower):
        text += f", {panel.number(area.lower)}\N{EN DASH}{panel.number(area.upper)}"
    return text
