from collections.abc import Sequence

import pandas as pd

import fitindex as fi
from fitindex_plugins.shared.classification_table import (
    class_labels,
    class_names,
    classification_rows,
)
from fitindex_plugins.shared.confusion import class_table, share_correct, with_wilson
from fitindex_plugins.shared.records import PrintedRow

_MOST_CLASSES_IN_TABLE = 20


def _display(table: pd.DataFrame, style: fi.Style) -> list[PrintedRow]:
    """How the result's table is printed. Its counts follow the column of observed classes."""
    n_classes = len(table)
    counts = table.iloc[:, 1 : 1 + n_classes].to_numpy(float)
    return classification_rows(counts, class_names(table["observed"].tolist(), style), style)


@fi.fit_index(
    label="Accuracy",
    sets=["ml"],
    shown="if_named",
    in_text="accuracy",
    subsample=True,
    group="classification",
    order=1,
    better="higher",
    range=(0, 1),
    multiclass=True,
    at_cutoff=True,
    scale="logit",
    display=_display,
    details_in="confusion",
    by_centre=True,
)
def accuracy(bundle: fi.Bundle) -> fi.Result:
    """The share classified correctly, with an event predicted where p >= `cutoff`.

    With more classes the likeliest is predicted. Rare events inflate it, so the null model's
    value is shown beside it. The result's `table` is the classification table, with each
    class's percentage correct, for up to 20 classes. The table `confusion` has it for any number.
    """
    correct = share_correct(bundle)
    if bundle.values_only:
        return with_wilson(bundle, correct, bundle.n)
    details = _table_columns(bundle) if bundle.n_classes <= _MOST_CLASSES_IN_TABLE else None
    aside = f"(null {_null_accuracy(bundle):.3f})"
    return with_wilson(bundle, correct, bundle.n, aside=aside, details=details)


def _null_accuracy(bundle: fi.Bundle) -> float:
    """The accuracy of giving every subject the observed class shares as its prediction."""
    shares = [count / bundle.n for count in bundle.class_counts]
    if bundle.n_classes > 2 or bundle.link.points:
        return max(shares)
    non_event_rate, event_rate = shares
    return event_rate if event_rate >= bundle.cutoff else non_event_rate


def _table_columns(bundle: fi.Bundle) -> dict[str, Sequence[object]]:
    """The classification table, with a row for each observed class."""
    names = [str(label) for label in class_labels(bundle)]
    table = class_table(bundle)
    columns: dict[str, Sequence[object]] = {"observed": names}
    for name, counts in zip(names, table.T.tolist(), strict=True):
        columns[f"predicted {name}"] = counts
    hits_and_sizes = zip(table.diagonal().tolist(), table.sum(axis=1).tolist(), strict=True)
    columns["percent correct"] = [
        100 * hits / size if size else None for hits, size in hits_and_sizes
    ]
    return columns
