"""The table `grades`: a backtest of each rating grade's predicted risk."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.binomial import clopper_pearson, upper_tail
from fitindex_plugins.shared.curves import distinct_scores
from fitindex_plugins.shared.scorecard import count, rate_places
from fitindex_plugins.shared.wording import WEIGHTED

_MOST_VALUES = 30
_MOST_GRADES = 1000
_INTERVAL = fi.Method("the Clopper-Pearson interval", "Clopper and Pearson (1934)")
_TESTS = fi.Method("one-sided binomial and Jeffreys tests", "Brown, Cai and DasGupta (2001)")
_MEANING = fi.Note(
    "legend",
    "Intervals are Clopper-Pearson intervals. Both tests are one-sided and assume independent "
    "events. A small p-value suggests that the grade's risk is underestimated.",
)


class _Grades(NamedTuple):
    """The totals of each grade."""

    labels: Sequence[Hashable] | Array
    subjects: Array
    events: Array
    total_prediction: Array
    """The total of the probabilities, or of the scores if those are points."""


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, str]]:
    places = rate_places(table["events"].sum() / table["subjects"].sum())

    def rate(value: float) -> str:
        return style.percent(value, places)

    def interval(lower: float, upper: float) -> str:
        return "" if np.isnan(lower) else f"[{rate(lower)}, {rate(upper)}]"

    return [
        {
            "Grade": f"{row['grade']:g}" if isinstance(row["grade"], float) else str(row["grade"]),
            "Subjects": count(row["subjects"], style),
            "Events": count(row["events"], style),
            "Predicted": rate(row["mean_p"]),
            "Observed": rate(row["event_rate"]),
            style.interval_heading: interval(row["lower"], row["upper"]),
            "Binomial p": style.p_value(row["binomial_p"]),
            "Jeffreys p": style.p_value(row["jeffreys_p"]),
            "section": style.section(row),
        }
        for row in table.to_dict("records")
    ]


@fi.report_table(
    label="Grades",
    order=31,
    default=False,
    optional_columns=["grade"],
    display=_display,
    references=["Clopper and Pearson (1934)", "Brown, Cai and DasGupta (2001)"],
    supports=["design", "censoring", "imputations", "validation"],
)
def grades(bundle: fi.Bundle) -> fi.Table:
    """Each rating grade's observed event rate against its mean prediction, from the safest up.

    Grades come from the column `grade`, or else are the distinct predictions if there are at most
    30. With D events among N subjects, `binomial_p` is P(X >= D), and `jeffreys_p` is the
    distribution function of Beta(D + 1/2, N - D + 1/2) at the mean prediction.
    """
    by_grade = _by_column(bundle) if bundle.has_column("grade") else _by_value(bundle)
    labels, subjects, events, total_prediction = by_grade
    mean_prediction = total_prediction / subjects
    is_points = bundle.link.points
    mean_p = np.full(len(subjects), np.nan) if is_points else np.minimum(mean_prediction, 1)
    inference = _inference(events, subjects - events, mean_p, bundle.level)
    table = pd.DataFrame(
        {
            "grade": labels,
            "subjects": subjects,
            "events": events,
            "mean_p": mean_p,
            "event_rate": events / subjects,
            **(dict.fromkeys(inference, np.nan) if bundle.no_tests else inference),
        }
    )
    from_the_safest = table.iloc[np.argsort(mean_prediction, kind="stable")]

    methods: tuple[str, ...]
    if bundle.no_tests:
        summary = fi.Note.of("No intervals or tests are reported.", bundle.no_tests)
        methods = ()
    elif is_points:
        text = "The model gives points, not probabilities, so there is no predicted rate to test."
        summary = fi.Note("needs_probabilities", text)
        methods = (_INTERVAL,)
    else:
        summary = _MEANING
        methods = (_INTERVAL, _TESTS)
    summary = fi.Note.of(summary, WEIGHTED if bundle.sampling_weighted else "")
    return fi.Table(from_the_safest, summary, methods=methods)


def _inference(events: Array, non_events: Array, mean_p: Array, level: float) -> dict[str, Array]:
    """Return the columns of Clopper and Pearson's interval, and of the two tests of `mean_p`."""
    tail = (1 - level) / 2
    lower, upper = clopper_pearson(events, non_events, tail)
    return {
        "lower": lower,
        "upper": upper,
        "binomial_p": np.where(np.isnan(mean_p), np.nan, upper_tail(events, non_events, mean_p)),
        "jeffreys_p": special.betainc(events + 0.5, non_events + 0.5, mean_p),
    }


def _by_column(bundle: fi.Bundle) -> _Grades:
    """Total the subjects by the column `grade`."""
    graded = bundle.with_columns(grade="grade")
    labels = graded.levels("grade")
    if len(labels) > _MOST_GRADES:
        raise fi.Undefined(
            fi.Note(
                "too_many_levels",
                f"There are {len(labels):,} grades. The limit is {_MOST_GRADES:,}.",
            )
        )
    if bundle.link.points:
        totals = graded.sum_by(lambda grade, y, score: (grade, y, score), labels)
    else:
        totals = graded.sum_by(lambda grade, y, p: (grade, y, p), labels)
    whole = [int(label) for label in labels if isinstance(label, float) and label.is_integer()]
    return _Grades(whole if len(whole) == len(labels) else labels, *totals)


def _by_value(bundle: fi.Bundle) -> _Grades:
    """Take each distinct prediction as a grade."""
    n_distinct_scores = bundle.ranked(lambda: 1)
    if n_distinct_scores > _MOST_VALUES:
        raise fi.Undefined(
            fi.Note(
                "needs_column",
                f"The table needs a column of grades, or at most {_MOST_VALUES} distinct "
                "predictions.",
                'Name the column with columns={"grade": NAME}.',
            )
        )
    scores = distinct_scores(bundle)
    subjects, events = bundle.ranked(lambda size, events: (size, events), cuts=scores[:-1])
    link = bundle.link
    predictions = scores if link.points else link.p(scores)
    return _Grades(link.as_given(predictions), subjects, events, subjects * predictions)
