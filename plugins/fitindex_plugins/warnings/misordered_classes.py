import math

import numpy as np

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.checking import Outcomes, in_quotes, not_applicable
from fitindex_plugins.shared.scores import of_observed_class


@fi.report_warning(
    label="Misordered classes",
    order=2,
    multiclass=True,
    disqualifies=True,
    supports=["design", "censoring", "imputations", "validation"],
)
def misordered_classes(view: fi.View) -> Outcomes:
    """A model whose columns would match the classes far better in another order is never best.

    No order raises the mean probability that a calibrated model gives to the right class. The
    gain must be statistically significant, adjusted for the number of orders.
    """
    if view.n_classes <= 2:
        raise not_applicable("There are only two classes.")
    fitted = {*view.refitted, *view.seen}
    unfitted = [model for model in view.models if model not in fitted]
    outcomes: Outcomes = dict.fromkeys(fitted, not_applicable("The model labels its own columns."))
    return outcomes | view.each(_misordered_note, models=unfitted) if unfitted else outcomes


def _misordered_note(bundle: fi.Bundle) -> str:
    n_classes = bundle.n_classes
    # `totals` has a row for each observed class and a column for each column of probabilities.
    sizes, totals = bundle.sum_by(lambda class_number, p: (class_number, p), n_classes)
    present = np.flatnonzero(sizes)
    # Within a class, a column that is high for everyone says nothing.
    column_means = totals.sum(axis=0) / bundle.n
    excess = totals[present] - np.outer(sizes[present], column_means)
    if (excess.argmax(axis=1) == present).all():
        return ""

    from scipy.optimize import linear_sum_assignment

    best_column = np.arange(n_classes)
    _, assigned_columns = linear_sum_assignment(excess, maximize=True)
    best_column[present] = assigned_columns

    def gain_terms(class_number: Array, p: Array) -> tuple[Array, Array, Array]:
        """Each subject's class, and what the best order adds to its probability for that class."""
        centred = p - column_means
        gain = of_observed_class(best_column[class_number], centred) - of_observed_class(
            class_number, centred
        )
        return class_number, gain, gain * gain

    _, gain_by_class, squares = bundle.sum_by(gain_terms, n_classes)
    moved = np.flatnonzero(best_column != np.arange(n_classes))
    # The gain must exceed 3 standard errors, and more for being the best of many orders.
    critical_z_squared = 2 * len(moved) * math.log(n_classes) + 9
    if not len(moved) or gain_by_class.sum() <= math.sqrt(squares.sum() * critical_z_squared):
        return ""
    worst = moved[gain_by_class[moved].argmax()]
    return fi.Note(
        "misordered_classes",
        "The columns of model {model} seem to be in the wrong order: the one for "
        f"{bundle.classes[best_column[worst]]} predicts the class {bundle.classes[worst]}, and "
        f"{len(moved):,} classes in all match other columns better than their own.",
        "Label the columns, with fi.Predictions(values, classes=[...]).",
        model=in_quotes(bundle.model),
    )
