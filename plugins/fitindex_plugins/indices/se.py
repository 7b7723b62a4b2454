import math
from dataclasses import replace
from typing import Literal

import fitindex as fi
from fitindex.numerics import chi_square, solve
from fitindex_plugins.shared.patterns import (
    SATURATED,
    pattern_df,
    pattern_sums,
    why_no_p_value,
)


@fi.fit_index(
    label="Standard error of estimate",
    in_text="standard error of estimate",
    group="goodness_of_fit",
    order=5,
    range=(0, math.inf),
    kind="test",
    needs=["probabilities"],
    references=["Udomboso, Chukwu, Enang and Nja (2011)"],
)
def se(
    bundle: fi.Bundle, *, test: Literal["satterthwaite", "published"] = "satterthwaite"
) -> fi.Result:
    """Se = sqrt(S / (J - k)), where S sums (o/m - p)^2 over covariate patterns. `df` is J - k.

    The p-value refers S to its large-sample law. If C is the covariance of the gaps o/m - p, then
    S tr(C) / tr(C^2) is taken as chi-square on tr(C)^2 / tr(C^2) df. It needs Pearson's
    conditions and, for a fit, the design. On new data k is 0.

    `test="published"` refers Se itself to chi-square on J - k df, as its authors did. That test
    almost never rejects, however bad the fit.
    """
    df = pattern_df(bundle)
    squares = pattern_sums(bundle).squared_gaps
    if math.isnan(df):
        raise fi.Undefined(
            fi.Note(
                "needs_fit",
                "The standard error of estimate needs test data, or a maximum-likelihood fit to "
                "exactly these rows.",
            )
        )
    if df <= 0:
        raise fi.Undefined(SATURATED)
    value = math.sqrt(squares / df)
    if test == "published":
        note = fi.Note(
            "low_power", "The published test of Se has almost no power to detect misfit."
        )
        return replace(
            chi_square(value, df, note=note), method="the published chi-square test of Se"
        )
    if reason := why_no_p_value(bundle):
        return fi.Result(value, df=df, note=reason)
    try:
        trace, trace_of_square = _traces(bundle)
    except fi.Undefined as error:
        return fi.Result(value, df=df, note=fi.Note.of("No p-value.", error.note))
    scale = trace / trace_of_square
    scaled_test = chi_square(squares * scale, trace * scale)
    return fi.Result(
        value,
        df=df,
        p_value=scaled_test.p_value,
        statistic=f"chi2({scaled_test.df:.2f}) = {scaled_test.value:,.2f}",
        method=fi.Method("Satterthwaite's chi-square approximation", "Satterthwaite (1946)"),
    )


def _traces(bundle: fi.Bundle) -> tuple[float, float]:
    """tr(C) and tr(C^2) for the covariance C of the gaps, without forming a J x J matrix.

    C = D - A I^-1 A'. D is diagonal, with the binomial variances p q / m. The second term is what
    fitting takes from it: A holds the derivatives of p in the coefficients, and I is the
    information.
    """
    trace_d, trace_d_squared = bundle.by_pattern(
        lambda size, p, q: (p * q / size, (p * q / size) ** 2)
    )
    if not bundle.is_fit:
        return trace_d, trace_d_squared
    patterns = bundle.patterns()
    design = patterns.design
    information = design.gram(patterns.size * patterns.link.information(patterns.eta))
    squared_slope = patterns.link.slope(patterns.eta) ** 2
    # A trace is unchanged by rotating a product, so I^-1 A'A and I^-1 A'DA serve, which are k x k.
    plain = solve(information, design.gram(squared_slope))
    weighted = solve(
        information, design.gram(squared_slope * patterns.p * patterns.q / patterns.size)
    )
    trace = trace_d - plain.trace()
    trace_of_square = trace_d_squared - 2 * weighted.trace() + (plain * plain.T).sum()
    return trace, trace_of_square
