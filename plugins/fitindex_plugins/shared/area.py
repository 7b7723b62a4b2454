"""The uncertainty of the area under the ROC curve, which AUC and Somers' D share."""

import math
from dataclasses import replace

from scipy import special

import fitindex as fi
from fitindex.numerics import margin, two_sided
from fitindex_plugins.shared.concordance import concordance
from fitindex_plugins.shared.likelihood import for_apparent_value
from fitindex_plugins.shared.paired import DELONG, satterthwaite_df

_IN_SAMPLE = fi.Note(
    "training_rows",
    "No interval: on its training data, a flexible model's value may be very optimistic.",
    "Use fi.validate().",
)
_NO_VARIANCE = fi.Note(
    "no_variance", "The standard error is 0, so the interval understates the uncertainty."
)
_STD_ERROR_METHODS = {
    "delong": fi.Method("DeLong's standard error", DELONG),
    "hanley": fi.Method("the Hanley-McNeil standard error", "Hanley and McNeil (1982)"),
}
_NEWCOMBE = fi.Method("Newcombe's score interval", "Newcombe (2006)")


def area(bundle: fi.Bundle, method: str, interval: str) -> fi.Result:
    """The AUC of two classes with its standard error, interval and, on new data, test against 0.5.

    `method` is "delong" or "hanley", and `interval` is "logit", "score" or "wald".
    """
    counts = concordance(bundle)
    auc = counts.auc
    if bundle.values_only or min(bundle.class_counts) < 2 or bundle.no_tests:
        return fi.Result(auc)
    if counts.tied == counts.pairs:
        exact = "the exact value for constant predictions"
        return fi.Result(auc, std_error=0.0, lower=auc, upper=auc, method=exact)

    from_events, from_non_events = _delong_variances(bundle, auc)
    variance = (
        from_events + from_non_events if method == "delong" else _hanley_variance(bundle, auc)
    )
    rounding_error = 1e-14 / min(bundle.class_counts)
    std_error = math.sqrt(variance) if variance > rounding_error else 0.0
    std_error_method = _STD_ERROR_METHODS[method]

    if interval == "wald":
        result = _wald_interval(auc, std_error, bundle.level, std_error_method)
    elif interval == "score" or min(from_events, from_non_events) <= rounding_error:
        # The score interval needs no estimated variance, so it serves where a class shows none.
        result = replace(_newcombe_interval(bundle, auc), std_error=std_error)
    else:
        df = satterthwaite_df(from_events, from_non_events, bundle)
        result = _logit_interval(auc, std_error, df, bundle.level, std_error_method)
    if bundle.new_data:
        return result

    # On training rows the AUC is optimistic, so it is never tested. A regression's is seldom far
    # too high, but a forest's is near 1 whatever the truth. Wald's interval is there to reproduce
    # other programs, and so is always given.
    if not bundle.is_regression and interval != "wald":
        return fi.Result(auc, note=_IN_SAMPLE)
    return replace(result, p_value=math.nan, method=for_apparent_value(result.method))


def _wald_interval(
    auc: float, std_error: float, level: float, std_error_method: fi.Method
) -> fi.Result:
    """The AUC plus or minus z standard errors, kept within 0 to 1."""
    half_width = margin(std_error, level)
    return fi.Result(
        auc,
        std_error=std_error,
        lower=max(auc - half_width, 0.0),
        upper=min(auc + half_width, 1.0),
        p_value=two_sided((auc - 0.5) / std_error) if std_error else math.nan,
        note="" if std_error else _NO_VARIANCE,
        method=fi.Method(f"{std_error_method}, with a Wald interval", *std_error_method.references),
    )


def _logit_interval(
    auc: float, std_error: float, df: float, level: float, std_error_method: fi.Method
) -> fi.Result:
    """A t interval for logit(AUC), by the delta method, transformed back."""
    logit = float(special.logit(auc))
    logit_std_error = std_error / (auc * (1 - auc))
    half_width = float(special.stdtrit(df, (1 + level) / 2)) * logit_std_error
    name = f"{std_error_method}, with a logit-transformed t interval"
    return fi.Result(
        auc,
        std_error=std_error,
        lower=float(special.expit(logit - half_width)),
        upper=float(special.expit(logit + half_width)),
        p_value=float(2 * special.stdtr(df, -abs(logit) / logit_std_error)),
        method=fi.Method(name, *std_error_method.references, "Brunner and Munzel (2000)"),
    )


def _newcombe_interval(bundle: fi.Bundle, auc: float) -> fi.Result:
    """Newcombe's score interval: every true AUC, a, within z standard errors of the estimate.

    The standard error is the one that would hold at a.
    """
    from scipy.optimize import brentq

    pairs = concordance(bundle).pairs
    mean_size_less_one = bundle.n / 2 - 1  # Newcombe puts this for both n1 - 1 and n0 - 1.
    z = margin(1, bundle.level)

    def score_statistic(a: float) -> float:
        inflation = 1 + mean_size_less_one * ((1 - a) / (2 - a) + a / (1 + a))
        variance = a * (1 - a) * inflation / pairs
        return (auc - a) / math.sqrt(variance)

    def limit(sign: int) -> float:
        """The lower limit for a `sign` of 1, and the upper limit for -1."""
        # The variance is 0 at exactly 0 and 1, so the search stays just inside them.
        extreme = 0.5 - sign * (0.5 - 1e-15)
        estimate = min(max(auc, 1e-15), 1 - 1e-15)
        if sign * score_statistic(extreme) <= z:
            return round(extreme)
        return float(brentq(lambda a: sign * score_statistic(a) - z, extreme, estimate))

    p_value = two_sided(score_statistic(0.5))
    return fi.Result(auc, lower=limit(1), upper=limit(-1), p_value=p_value, method=_NEWCOMBE)


def _delong_variances(bundle: fi.Bundle, auc: float) -> tuple[float, float]:
    """The two parts of DeLong's variance: that from the events, and that from the non-events."""
    counts = concordance(bundle)
    n1 = bundle.n_events
    n0 = bundle.n_non_events
    from_events = (counts.event_squares / (n1 * n0**2) - auc**2) / (n1 - 1)
    from_non_events = (counts.non_event_squares / (n0 * n1**2) - auc**2) / (n0 - 1)
    return from_events, from_non_events


def _hanley_variance(bundle: fi.Bundle, auc: float) -> float:
    """Hanley and McNeil's variance, with their Q1 and Q2 estimated from the ranks."""
    counts = concordance(bundle)
    n1 = bundle.n_events
    n0 = bundle.n_non_events
    # For a subject that is ranked correctly against u of the other class and tied with e, the
    # method adds up u^2 + u e + e^2/3. That is the squared placement (u + e/2)^2, plus e^2/12.
    non_event_ties, event_ties = bundle.ranked(
        lambda events, non_events: (non_events * events**2, events * non_events**2)
    )
    q1 = (counts.non_event_squares + non_event_ties / 12) / (n0 * n1**2)
    q2 = (counts.event_squares + event_ties / 12) / (n1 * n0**2)
    return float(auc * (1 - auc) + (n1 - 1) * (q1 - auc**2) + (n0 - 1) * (q2 - auc**2)) / (n1 * n0)
