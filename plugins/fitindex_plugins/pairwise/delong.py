from dataclasses import replace

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.likelihood import for_apparent_value
from fitindex_plugins.shared.paired import DELONG, ClassSums, class_terms, two_sample_test

_NESTED = fi.Note(
    "nested",
    "DeLong's test is not valid for nested models on their training data.",
    "See the likelihood-ratio test instead.",
)
_MAY_BE_NESTED = fi.Note(
    "training_rows", "DeLong's test is not valid on training data, as these models may be nested."
)
_NOT_FITS = fi.Note(
    "training_rows",
    "DeLong's test needs test data, or maximum-likelihood fits compared on all their training "
    "data.",
)


@fi.pairwise_test(
    label="AUC difference",
    order=3,
    range=(-1, 1),
    needs=["both_classes"],
    references=[DELONG, "Demler, Pencina and D'Agostino (2012)"],
    index="auc",
)
def delong(pair: fi.Pair) -> fi.Result:
    """The difference in AUC, with DeLong's paired standard error, interval and two-sided test.

    The test is not valid for nested models on their training rows. There, and wherever a model
    has seen the rows and nesting cannot be ruled out, only the difference is given. For other fits
    on their training rows it tests the apparent values, which favour the fit with more parameters.
    With under 30 of the rarer outcome it is referred to Satterthwaite's t.
    """

    def terms(y: Array, placement: Array, reference_placement: Array) -> tuple[Array, ...]:
        return class_terms(y, placement - reference_placement)

    model = pair.model
    sums = ClassSums(*pair.sum(terms))
    difference = sums.event_total / model.n_events  # An AUC is the events' mean placement.
    is_new_data = model.new_data and pair.reference.new_data
    # Within a subgroup of its training data, no model counts as a fit.
    if not is_new_data and not (model.is_fit and pair.reference.is_fit):
        return fi.Result(difference, note=_NOT_FITS)
    # `columns_nested` is None where nesting cannot be checked.
    if not is_new_data and pair.columns_nested is not False:
        return fi.Result(difference, note=_NESTED if pair.nested else _MAY_BE_NESTED)
    method = fi.Method("DeLong's test", DELONG)
    if not model.new_data:
        method = for_apparent_value(method)
    result = two_sample_test(difference, sums, model, method, "DeLong's test")
    return replace(result, lower=max(result.lower, -1.0), upper=min(result.upper, 1.0))
