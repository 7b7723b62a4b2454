"""The likelihood-ratio test, and the notes and wording that likelihood-based plugins share."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

import fitindex as fi
from fitindex.numerics import chi_square

TOO_MANY_PARAMETERS = fi.Note(
    "many_parameters", "No p-value: there are too many parameters for so few events."
)
_LEAST_DEVIANCE_PER_PARAMETER = 5
_OPTIMISTIC_P = fi.Note(
    "optimistic_p", "With so few events per parameter, the p-value may be too small."
)
_CHI_SQUARE = fi.Method("the likelihood-ratio chi-square test", "Wilks (1938)")


class RegressionTest(Protocol):
    """A test as the methods of `fi.Regression` return it."""

    @property
    def statistic(self) -> float: ...
    @property
    def df(self) -> float: ...
    @property
    def p_value(self) -> float: ...
    @property
    def method(self) -> str: ...
    @property
    def referred(self) -> str:
        """The test that the p-value belongs to, where that is not chi-square on `df`."""


def with_infinity_note(bundle: fi.Bundle, value: fi.Estimate | float) -> fi.Result:
    """A function of the log-likelihood as a result, with a note if that is infinite."""
    return fi.Result.of(value, note=bundle.shared(_infinity_note))


def _infinity_note(bundle: fi.Bundle) -> str:
    """A note on the subjects whose outcome was given probability 0, if there are any."""
    if math.isfinite(bundle.log_likelihood):
        return ""
    count = bundle.sum(lambda log_lik: np.isinf(log_lik))
    return fi.Note(
        "infinite",
        f"The observed outcome was given probability 0 in {count:,.0f} of the rows.",
    )


def for_apparent_value(method: str) -> fi.Method:
    """A method, with its references, reworded to say that it was used on training rows."""
    return fi.Method(f"{method}, for the apparent value", *getattr(method, "references", ()))


def likelihood_ratio_test(
    statistic: float,
    df: float,
    smaller_params: float,
    smaller_deviance: float,
    bartlett_test: Callable[[], RegressionTest],
) -> fi.Result:
    """The textbook likelihood-ratio test, given the parameters and deviance of the smaller model.

    The statistic runs high by a share of about (both models' parameters) / (that deviance). Where
    that could matter, `bartlett_test` is called for Bartlett's corrected test. With very few events
    per parameter even that fails, and there is no p-value.
    """
    result = replace(chi_square(statistic, df), method=_CHI_SQUARE)
    bias_is_negligible = (2 * smaller_params + df) * math.sqrt(df) <= 0.3 * smaller_deviance
    if bias_is_negligible:
        return result
    if _too_many_parameters(smaller_deviance, smaller_params + df):
        return fi.Result(statistic, df=df, note=TOO_MANY_PARAMETERS)
    try:
        corrected = as_result(bartlett_test())
    except fi.Undefined:
        return replace(result, note=_OPTIMISTIC_P)
    note = fi.Note.of(_OPTIMISTIC_P, f"With Bartlett's correction: {chi_square_text(corrected)}.")
    return replace(result, note=note, remedy=corrected)


def nested_test(
    larger: fi.Regression, test: RegressionTest, smaller: Callable[[], fi.Regression]
) -> fi.Result:
    """The result of the likelihood-ratio `test` of a fit against a smaller one.

    `smaller` gives that fit, and is called only if Bartlett's correction is needed.
    """
    if larger.design_based or larger.penalty or larger.pooled:
        return as_result(test, larger.caveat)
    result = likelihood_ratio_test(
        test.statistic,
        test.df,
        smaller_params=larger.n_params - test.df,
        smaller_deviance=test.statistic - 2 * larger.log_likelihood,
        bartlett_test=lambda: larger.bartlett_against(smaller()),
    )
    return replace(result, note=fi.Note.of(result.note, larger.caveat))


def p_text(p: float) -> str:
    """A p-value as a sentence gives it, such as "p = .074" or "p < .001"."""
    if p < 0.001:
        return "p < .001"
    if p > 0.999:
        return "p > .999"
    return f"p = {p:.3f}".replace("0.", ".")


def chi_square_text(test: fi.Result) -> str:
    """A test as a sentence gives it, such as "chi2 5.21, df 2, p = .074"."""
    statistic = test.statistic or f"chi2 {test.value:,.2f}, df {test.df:g}"
    return f"{statistic}, {p_text(test.p_value)}"


def has_too_many_parameters(bundle: fi.Bundle) -> bool:
    """Whether a fit has so many parameters for its deviance that no large-sample test holds."""
    return bundle.is_fit and _too_many_parameters(-2 * bundle.log_likelihood, bundle.n_params)


def _too_many_parameters(deviance: float, n_params: float) -> bool:
    return deviance < _LEAST_DEVIANCE_PER_PARAMETER * n_params


def omnibus_df(bundle: fi.Bundle) -> int:
    """The number of parameters that the model has beyond the null model's."""
    df = bundle.n_params - bundle.null_params
    if df <= 0:
        raise fi.Undefined(fi.Note("no_predictors", "The model has no predictors to test."))
    return df


def as_result(test: RegressionTest, note: str = "") -> fi.Result:
    """A test of `fi.Regression` as a result."""
    return fi.Result(
        test.statistic,
        df=test.df,
        p_value=test.p_value,
        note=note,
        method=test.method,
        statistic=test.referred,
    )
