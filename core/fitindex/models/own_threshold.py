"""Make a classifier's predicted classes those of its own `predict`.

An adapter declares the classifier's threshold. The declaration is checked against `predict`, since
a subclass, a wrapper or rounding may move the threshold.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fitindex.arrays import ALL, Array, Rows
from fitindex.bundle.bundle import DEFAULT_CUTOFF
from fitindex.bundle.decision import Decision, exact_text, rounded_cutoff
from fitindex.data.outcome import Outcome
from fitindex.data.table import take_rows
from fitindex.errors import describe
from fitindex.models.adapted import Adapted
from fitindex.models.model import Scores
from fitindex.notes import Note

_ROWS_CHECKED = 1_000
_ROUNDING = 1e-6
"""A bound on how far rounding to single precision moves a probability."""
_COMPLEMENT_ERROR = 1e-12
"""A bound on how far the probabilities of two classes miss a total of 1, in double precision."""

PREDICT_DIFFERS = Note(
    "predict_differs",
    "The model's predicted classes do not always follow from its probabilities, so classification "
    "measures use the probabilities.",
)
_DIFFERS_IN_REFIT = Note(
    "predict_differs",
    "some predicted classes did not follow from the probabilities, so the probabilities were used",
)
_READ_FROM_PREDICT = Note(
    "threshold_from_predict",
    "The model's cutoff was inferred from the classes that it predicts for these data.",
)

ClassPredictor = Callable[[Rows], Array]
"""A function from some rows to the outcome's number for the class predicted in each."""


def declared_decision(model: Adapted, outcome: Outcome, name: str) -> Decision | None:
    """Return the decision that the adapter declares, or None if the model does not classify."""
    classes = model.classes if model.classify is not None else None
    if len(outcome.classes) > 2:
        if classes is None:
            return None
        return Decision(tie_order=tuple(_class_numbers(model, outcome, name).tolist()))
    if model.threshold is not None:
        label, threshold = model.threshold
    elif classes is not None:
        # The likelier class is predicted, and the first class wins a tie.
        label = classes[0]
        threshold = DEFAULT_CUTOFF
    else:
        return None
    if math.isnan(threshold):
        return Decision()
    if outcome.positions([label]) == [1]:
        # Without `classify` nothing can be checked, so the threshold acts as a plain cutoff does.
        return Decision(threshold, None if classes is None else threshold)
    # The threshold is for the non-event, which is therefore predicted on the threshold itself.
    # So events begin just above its complement, of which only 1 - 0.5 is sure to be exact.
    cutoff = round(1 - threshold, 15)
    if threshold == DEFAULT_CUTOFF:
        return Decision(cutoff, lowest_probability=math.nextafter(cutoff, 1))
    return Decision(cutoff, lowest_probability=cutoff + _COMPLEMENT_ERROR)


def checked_decision(
    model: Adapted, outcome: Outcome, name: str, features: object, scores: Scores
) -> Decision | None:
    """Return the decision that gives the model's own classes for these features and scores."""
    declared = declared_decision(model, outcome, name)
    classify = model.classify
    if declared is None or classify is None or model.classes is None:
        return declared
    class_numbers = _class_numbers(model, outcome, name)

    def predict_classes(rows: Rows) -> Array:
        try:
            positions = np.ravel(classify(take_rows(features, rows)))
            return np.asarray(class_numbers[positions])
        except Exception as error:
            raise _CannotClassify(describe(error)) from error

    try:
        if declared.tie_order is not None:
            return _check_likeliest(declared, scores.score, predict_classes)
        if scores.link.points:
            return declared
        with np.errstate(over="ignore"):
            p = scores.link.p(scores.score.astype(float))
        return _check_threshold(declared, p, predict_classes)
    except _CannotClassify as error:
        finding = "The model's predicted classes could not be checked. {cause}"
        note = Note("predict_failed", finding, cause=Note.of(str(error)))
        return replace(declared, notes=(note,))


def refit_remarks(decision: Decision | None) -> tuple[str, ...]:
    """Return a remark for the validation if a refit's classes differed from its `predict`."""
    differs = decision is not None and PREDICT_DIFFERS in decision.notes
    return (_DIFFERS_IN_REFIT,) if differs else ()


class _CannotClassify(Exception):
    """The model's `predict` failed, though its probabilities can still be scored."""


def _class_numbers(model: Adapted, outcome: Outcome, name: str) -> Array:
    """Return the outcome's number for each of the model's classes."""
    assert model.classes is not None
    return np.argsort(outcome.columns(model.classes, len(model.classes), name))


def _spread_rows(n_rows: int) -> Array:
    """Return evenly spaced rows, no more than _ROWS_CHECKED of them."""
    return np.arange(0, n_rows, 1 + n_rows // _ROWS_CHECKED)


def _check_likeliest(
    declared: Decision, scores: Array, predict_classes: ClassPredictor
) -> Decision:
    """With more than two classes, check on some rows that the model predicts the likeliest."""
    rows = _spread_rows(len(scores))
    tie_order = np.array(declared.tie_order)
    likeliest = tie_order[scores[rows][:, tie_order].argmax(axis=1)]
    if np.array_equal(likeliest, predict_classes(rows)):
        return declared
    return replace(declared, notes=(PREDICT_DIFFERS,))


def _check_threshold(declared: Decision, p: Array, predict_classes: ClassPredictor) -> Decision:
    """Check a declared threshold on the rows nearest to it, and on some evenly spaced rows.

    Asking for every row's class would double the time, so that is done only after a disagreement.
    """
    lowest = math.nan if declared.lowest_probability is None else declared.lowest_probability
    n_nearest = min(_ROWS_CHECKED, len(p))
    nearest = np.argpartition(np.abs(p - lowest), n_nearest - 1)[:n_nearest]
    rows = np.union1d(nearest, _spread_rows(len(p)))
    decision = declared
    if math.isnan(lowest) or not np.array_equal(p[rows] >= lowest, predict_classes(rows)):
        decision = _read_threshold(declared, p, predict_classes(ALL) == 1)
    if decision.lowest_probability is None:
        return decision
    excluded = (p >= decision.cutoff) & (p < decision.lowest_probability)
    return replace(decision, excludes_ties=bool(excluded.any()))


def _read_threshold(declared: Decision, p: Array, is_event: Array) -> Decision:
    """Find a threshold between the predicted non-events and events, if their probabilities allow.

    The declared cutoff is kept if it lies there, to within rounding.
    """
    highest_non_event = float(p[~is_event].max(initial=-math.inf))
    lowest_event = float(p[is_event].min(initial=math.nextafter(1, 2)))
    if highest_non_event >= lowest_event:
        has_cutoff = not math.isnan(declared.cutoff)
        return replace(declared, notes=(PREDICT_DIFFERS,)) if has_cutoff else declared
    if highest_non_event - _ROUNDING <= declared.cutoff <= lowest_event + _ROUNDING:
        just_above = math.nextafter(highest_non_event, math.inf)
        lowest = min(max(declared.cutoff, just_above), lowest_event)
        return Decision(declared.cutoff, lowest)
    cutoff = rounded_cutoff(lowest_event, highest_non_event, digits=1)
    lowest = min(cutoff, lowest_event)
    return Decision(cutoff, lowest, text=exact_text(cutoff), notes=(_READ_FROM_PREDICT,))
