import math

import fitindex as fi
from fitindex.numerics import Array, chi_square
from fitindex_plugins.shared.patterns import logit_patterns, runs_stukel, unless_too_many_parameters


@fi.fit_index(
    label="Stukel chi2",
    shown="if_named",
    in_text="Stukel test",
    group="goodness_of_fit",
    order=8,
    range=(0, math.inf),
    kind="test",
    needs=["fit"],
    default_if=runs_stukel,
    references=["Stukel (1988)"],
    method="Stukel's score test",
)
def stukel(bundle: fi.Bundle) -> fi.Result:
    """A test of the logit link: the score test for adding eta^2/2 on each side of eta = 0.

    Its df is the rank that the two columns add, usually 2. It is for a logistic fit on its own
    rows. By default it is run where Pearson's test has no p-value, on up to 25,000 subjects.
    """
    patterns = logit_patterns(bundle)
    eta = patterns.eta
    weights = patterns.size * patterns.p * patterns.q
    # By Gram-Schmidt, each added column is made orthogonal to the design and to the one before, and
    # is scaled to variance 1. The statistic is then the sum of their squared scores.
    added_columns: list[Array] = []
    for on_this_side in (eta > 1e-9, eta < -1e-9):
        column = on_this_side * eta**2
        unexplained = patterns.residuals(column, weights, patterns.information)
        projection = sum((weights * unexplained) @ earlier * earlier for earlier in added_columns)
        unexplained = unexplained - projection
        variance = weights @ unexplained**2
        if variance > 1e-14 * (weights @ column**2):
            added_columns.append(unexplained / math.sqrt(variance))
    if not added_columns:
        raise fi.Undefined(
            fi.Note(
                "aliased",
                "Stukel's test is undefined: its added terms are collinear with the model's.",
            )
        )
    residuals = patterns.events - patterns.size * patterns.p
    statistic = sum((residuals @ column) ** 2 for column in added_columns)
    return unless_too_many_parameters(bundle, chi_square(statistic, len(added_columns)))
