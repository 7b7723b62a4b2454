"""Uniform shrinkage of a fit's slopes, by van Houwelingen and le Cessie's heuristic factor."""

from dataclasses import replace

import numpy as np

from fitindex.data.design import SamplingDesign
from fitindex.errors import InputError, Undefined
from fitindex.notes import Note
from fitindex.regression.fitting.fit import Fit, fit_null
from fitindex.regression.fitting.held_out import tempered
from fitindex.regression.fitting.problem import INTERCEPT
from fitindex.regression.likelihood_tests import likelihood_ratio

SHRUNKEN = Note(
    "shrunken",
    "The model's coefficients were shrunk, so they have no standard errors or likelihood-ratio "
    "tests.",
    "For those, fit the model without shrink=True.",
)
NO_SLOPES = Note(
    "no_slopes",
    "the likelihood-ratio chi-square did not exceed its degrees of freedom, so the predictors' "
    "coefficients were shrunk to 0",
)


def shrunken(unshrunken: Fit, sampling: SamplingDesign | None) -> Fit:
    """Multiply a fit's slopes by max((G - df) / G, 0), and estimate the intercept again.

    G is the likelihood-ratio statistic against the intercept and any offset, and under a sampling
    design it is Rao and Scott's. The coefficients of levels that separate, as they may in a fold,
    are first made finite by pseudo-counts.
    """
    if not unshrunken.converged:
        raise InputError("The fit did not converge, so it cannot be shrunk.")
    problem = unshrunken.problem
    factor = 1.0
    if unshrunken.n_params > 1:
        try:
            null = fit_null(problem, intercept=True)
            statistic, df, _ = likelihood_ratio(unshrunken, null, sampling)
        except Undefined as reason:
            raise InputError(
                f"shrink=True needs the model's likelihood-ratio test. {reason}"
            ) from reason
        factor = 1 - df / max(statistic, df)
    predictor = problem.predictor
    intercept = predictor.terms.index(INTERCEPT)
    theta = factor * tempered(unshrunken)
    # With the shrunken linear predictor as an offset, the null model corrects the intercept.
    as_offset = replace(predictor, offset=predictor.predict(theta))
    correction = fit_null(replace(problem, predictor=as_offset), intercept=True)
    theta[intercept] += correction.theta[0]
    none_unbounded = np.zeros(len(theta), bool)
    return Fit(
        problem,
        unshrunken.basis,
        theta,
        predictor.predict(theta),
        correction.converged,
        none_unbounded,
        shrunken=(factor, unshrunken),
    )
