import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.paired import ClassSums, class_terms, two_sample_test


@fi.pairwise_test(
    label="Integrated discrimination improvement",
    order=6,
    range=(-2, 2),
    needs=["both_classes", "probabilities"],
    default=False,
    references=["Pencina, D'Agostino, D'Agostino and Vasan (2008)", "Kerr et al. (2011)"],
    index="tjur",
)
def idi(pair: fi.Pair) -> fi.Result:
    """The IDI: the difference in Tjur's R2, which is also called the discrimination slope.

    It has an interval and a two-sided test on new data. A model can gain
    on it merely by being overconfident, so read it beside the calibration.
    """

    def terms(y: Array, p: Array, reference_p: Array) -> tuple[Array, ...]:
        return class_terms(y, p - reference_p)

    model = pair.model
    sums = ClassSums(*pair.sum(terms))
    difference = sums.event_total / model.n_events - sums.non_event_total / model.n_non_events
    if not (model.new_data and pair.reference.new_data):
        note = fi.Note(
            "training_rows",
            "The difference is not tested, because the test is not valid on training data.",
        )
        return fi.Result(difference, note=note)
    method = fi.Method(
        "the z test of the integrated discrimination improvement",
        "Pencina, D'Agostino, D'Agostino and Vasan (2008)",
    )
    return two_sample_test(difference, sums, model, method, "The test of the IDI")
