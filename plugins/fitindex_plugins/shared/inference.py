"""Intervals and p-values for coefficients."""

from typing import NamedTuple

import numpy as np
from scipy import special

import fitindex as fi
from fitindex.numerics import Array

FEWEST_UNITS = 10
FEW_UNITS = fi.Note(
    "few_clusters",
    f"The estimate rests on the equivalent of fewer than {FEWEST_UNITS} clusters or subjects, so "
    "its interval may be too narrow.",
)


class Inference(NamedTuple):
    """The interval and the p-value of each of a fit's parameters."""

    lower: Array
    upper: Array
    p_value: Array
    method: str
    """The method, for the Methods paragraph. It is empty if the fit allows no tests."""
    remark: str = ""
    """A note that names the method, unless that is Wald's and no other was asked for."""


def infer(fit: fi.Regression, level: float, *, profile: bool) -> Inference:
    """Return Wald's inference or, with `profile` and for a Firth fit, the profile likelihood's."""
    estimate = fit.coefficients
    std_error = np.sqrt(fit.covariance.diagonal())
    half_width = special.stdtrit(fit.df, (1 + level) / 2) * std_error
    p_value = 2 * special.stdtr(fit.df, -np.abs(estimate / std_error))
    method = "" if fit.no_tests else fit.method
    wald = Inference(estimate - half_width, estimate + half_width, p_value, method)
    if fit.no_tests or not (profile or fit.penalty):
        return wald
    try:
        profiled = [_profiled(fit, parameter, level) for parameter in range(len(estimate))]
    except fi.Undefined as reason:
        fallback = fi.Note("legend", "Intervals and p-values are from the Wald method.")
        return wald._replace(remark=fi.Note.of(fallback, reason.note))
    lower, upper, p_value = np.reshape(profiled, (-1, 3)).T
    remark = fi.Note("legend", f"Intervals and p-values are from {fit.profile_method}.")
    return Inference(lower, upper, p_value, fit.profile_method, remark)


def rests_on_few_units(fit: fi.Regression) -> Array:
    """Return a mask of the parameters that few clusters carry, in a design that has enough."""
    if FEW_UNITS.code in fi.Note.of(fit.caveat).codes:  # The caveat says so of them all.
        return np.zeros(len(fit.coefficients), bool)
    return fit.effective_units < FEWEST_UNITS


def _profiled(fit: fi.Regression, parameter: int, level: float) -> tuple[float, float, float]:
    """Return one parameter's profile-likelihood limits, and its p-value or else NaN."""
    lower, upper = fit.profile_interval(parameter, level)
    try:
        return lower, upper, fit.profile_test(parameter).p_value
    except fi.Undefined:
        return lower, upper, np.nan
