import math
from dataclasses import replace
from typing import Literal

import numpy as np

import fitindex as fi
from fitindex_plugins.indices.auc.class_ranks import hand_till
from fitindex_plugins.shared.area import area
from fitindex_plugins.shared.concordance import auc_estimate
from fitindex_plugins.shared.wording import classes_text

_OF_LABELS = fi.Note(
    "class_labels", "Class labels rank subjects only coarsely, so their AUC tends to be low."
)


@fi.fit_index(
    label="AUC",
    given_outcome=True,
    sets=["ml"],
    shown="interval",
    label_with_time="Time-dependent AUC",
    headline=True,
    subsample=True,
    aliases=["c", "c_statistic", "c_index", "auroc", "roc_auc"],
    group="ranking",
    order=1,
    better="higher",
    range=(0, 1),
    by_fold=True,
    multiclass=True,
    references=["Hanley and McNeil (1982)"],
    scale="logit",
)
def auc(
    bundle: fi.Bundle,
    *,
    method: Literal["delong", "hanley"] = "delong",
    interval: Literal["auto", "logit", "score", "wald"] = "auto",
) -> fi.Result:
    """The area under the ROC curve, or c statistic: (C + T/2) / (n1 n0).

    C and T count the concordant and tied pairs of an event and a non-event. `method` chooses the
    standard error. A value under 0.5 is never flipped. With more classes it is Hand and Till's
    mean over the pairs of classes that occur. With follow-up it is the cumulative/dynamic
    time-dependent AUC at the horizon, and not Harrell's or Uno's concordance index.

    The "logit" interval is formed on the logit scale, with t on Satterthwaite's df. Where the
    events or the non-events show no variance it is the "score" interval, which is Newcombe's. On
    training rows only a regression gets either, with the caveat that its value is apparent.
    "wald" is the value plus or minus z standard errors, as in pROC and SPSS. "auto" is "logit", or
    "wald" with `method="hanley"`.

    It is tested against 0.5 on new data only. On training rows `lr` is the test.
    """
    if bundle.n_classes > 2:
        return _multiclass_auc(bundle)
    if not all(bundle.class_counts):
        absent = "non-events" if bundle.n_events else "events"
        raise fi.Undefined(fi.Note("absent_class", f"There are no {absent} among these rows."))
    if interval == "auto":
        interval = "wald" if method == "hanley" else "logit"
    result = bundle.shared(area, method, interval)
    if bundle.values_only:
        return result
    reversed_note = ""
    if result.value < 0.5 - 1e-9 and not bundle.is_fit:  # A fit follows the coding of the event.
        finding = "The AUC is below 0.5, so the coding of the event may be reversed."
        reversed_note = fi.Note("reversed_ranking", finding)
    return replace(
        result,
        aside="" if math.isnan(result.p_value) else "vs 0.5",
        note=fi.Note.of(_OF_LABELS if bundle.link.labels else "", reversed_note, result.note),
        influence=auc_estimate(bundle),
    )


def _multiclass_auc(bundle: fi.Bundle) -> fi.Result:
    """Hand and Till's AUC, with a note on any classes that do not occur."""
    present_classes = np.flatnonzero(bundle.class_counts).tolist()
    if len(present_classes) < 2:
        raise fi.Undefined(fi.Note("absent_class", "Only one class occurs among these rows."))
    is_absent = [not count for count in bundle.class_counts]
    note = ""
    if any(is_absent):
        names = classes_text(bundle, is_absent)
        note = fi.Note(
            "absent_class", f"The average omits {names}, as no subject here has that outcome."
        )
    if bundle.link.labels:
        note = fi.Note.of(_OF_LABELS, note)
    method = fi.Method("the Hand-Till multiclass AUC", "Hand and Till (2001)")
    return fi.Result.of(hand_till(bundle, present_classes), note=note, method=method)
