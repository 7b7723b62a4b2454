import math

import fitindex as fi
from fitindex.numerics import chi_square, solve
from fitindex_plugins.shared.likelihood import omnibus_df


@fi.fit_index(
    label="Score chi2",
    in_text="score test",
    group="likelihood",
    order=5,
    range=(0, math.inf),
    kind="test",
    needs=["fit"],
    default=False,
    references=["Rao (1948)"],
    method="the global score test",
)
def score(bundle: fi.Bundle) -> fi.Result:
    """The global score test, U'I^-1 U at the null model, on k - 1 df.

    I is the expected information. The test stays valid under separation.
    """
    patterns = bundle.patterns()
    link = patterns.link
    eta = patterns.null_eta
    weight = link.information(eta)
    residuals = patterns.events - patterns.size * link.p(eta)
    gradient = patterns.design.tdot(residuals * weight / link.slope(eta))
    information = patterns.design.gram(patterns.size * weight)
    statistic = gradient @ solve(information, gradient)
    return chi_square(float(statistic), omnibus_df(bundle))
