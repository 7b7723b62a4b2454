import math

import fitindex as fi
from fitindex.numerics import chi_square
from fitindex_plugins.shared.likelihood import omnibus_df


@fi.fit_index(
    label="Wald chi2",
    in_text="Wald test",
    group="likelihood",
    order=6,
    range=(0, math.inf),
    kind="test",
    needs=["fit"],
    default=False,
    references=["Wald (1943)"],
    method="the global Wald test",
)
def wald(bundle: fi.Bundle) -> fi.Result:
    """The global Wald test, b'V^-1 b over the slopes, on k - 1 df.

    V comes from the expected information. It is withheld under separation.
    """
    patterns = bundle.patterns()
    if bundle.separated:
        raise fi.Undefined(
            fi.Note(
                "separation",
                "The test is not valid under separation, where some coefficients are infinite.",
            )
        )
    # b'V^-1 b is the information-weighted sum of squares of Xb about its mean.
    weights = patterns.size * patterns.link.information(patterns.eta)
    xb = patterns.eta - patterns.offset
    if bundle.null_params:  # Without an intercept, Xb is not centred.
        xb = xb - weights @ xb / weights.sum()
    return chi_square(weights @ xb**2, omnibus_df(bundle))
