from collections.abc import Iterator

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.checking import Outcomes, each_regression

_FEWEST_SETS = 15
_MOST_CONTROLS = 10
_LEAST_SHARE_MATCHED = 0.9
"""It is under 1 because missing values take the event, or the only control, from some sets."""


@fi.report_warning(
    label="Matched sets",
    order=6,
    supports=["design", "censoring", "imputations", "validation"],
)
def matched_sets(view: fi.View) -> Outcomes:
    """Nearly every cluster, stratum or level of a term holds one event and a few controls."""
    return each_regression(view, _matched_sets_note)


def _matched_sets_note(bundle: fi.Bundle) -> str:
    fit = bundle.fit
    for description, groups in _groupings(fit):
        sizes = np.bincount(groups, fit.subjects)
        events = np.bincount(groups, fit.subjects * fit.y)
        occupied = sizes > 0
        sizes = sizes[occupied]
        events = events[occupied]
        # Periods at risk also end in one event, but their number varies widely, from 1 up.
        largest_set = max(np.median(sizes), _MOST_CONTROLS + 1)
        n_matched = np.count_nonzero((events == 1) & (sizes > 1) & (sizes <= largest_set))
        if n_matched >= max(_FEWEST_SETS, _LEAST_SHARE_MATCHED * len(sizes)):
            return fi.Note(
                "matched_sets",
                f"The data look like matched sets: {n_matched:,} of {len(sizes):,} {{what}} hold "
                "one event and its controls. Ordinary logistic regression then gives biased odds "
                "ratios and meaningless risks.",
                "Use conditional logistic regression, which fitindex does not fit.",
                what=description,
            )
    return ""


def _groupings(fit: fi.Regression) -> Iterator[tuple[str, Array]]:
    """Each grouping that could be matched sets: words for it, and each observation's group."""
    for description, groups in (("clusters", fit.clusters), ("strata", fit.strata)):
        if groups is not None:
            yield fi.Note.of(description), groups
    predictor = fit.predictor
    for term, sources in predictor.sources.items():
        # A term has a design column for each of its levels but the reference.
        if len(sources) == 1 and predictor.terms.count(term) >= _FEWEST_SETS - 1:
            (column,) = sources
            groups, _ = pd.factorize(fit.column(column), use_na_sentinel=False)
            yield fi.Note("", "values of {column}", column=str(column)), groups
