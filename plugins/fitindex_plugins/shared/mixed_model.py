"""A random-effects meta-analysis of counts, by maximum likelihood, as in metafor's `rma.glmm`."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

import fitindex as fi
from fitindex.numerics import Array, chi_square
from fitindex_plugins.shared.count_models import CountModel
from fitindex_plugins.shared.random_effects import MetaAnalysis, summarise

_NODES, _WEIGHTS = hermegauss(41)
"""Gauss-Hermite quadrature, for integrals against exp(-z^2 / 2)."""
_MOST_STEPS = 100
_NOT_CONVERGED = fi.Note(
    "not_converged", "The random-effects model of the centres' counts did not converge."
)


class _Peak(NamedTuple):
    """A local maximum of the likelihood."""

    log_likelihood: float
    mean: float
    std_error: float
    tau: float


@np.errstate(over="ignore", invalid="ignore")  # A trial step may overflow, and is then halved.
def combine_counts(model: CountModel, level: float) -> MetaAnalysis:
    """Pool the counts of k > 1 centres, not all at an edge. The answer is on the scale of eta.

    The interval is t on k - 1 df, and the prediction interval is on k - 2. Raises Undefined if the
    fit does not converge.
    """
    etas, variances = model.empirical()
    common_eta = model.to_eta(model.numerators.sum() / model.denominators.sum())
    expected, count_variances = model.moments(np.array(common_eta))
    best = _Peak(
        log_likelihood=float(model.log_likelihood(np.array(common_eta)).sum()),
        mean=common_eta,
        std_error=count_variances.sum() ** -0.5,
        tau=0.0,
    )
    # Where the centres differ much in size, the likelihood may have several peaks.
    spread = etas.std()
    for start in ([etas.mean(), spread], [common_eta, spread / 10]):
        peak = _climb(model, np.array(start))
        if peak.log_likelihood > best.log_likelihood + _rounding_in(best.log_likelihood):
            best = peak
    if not best.std_error > 0:
        raise fi.Undefined(_NOT_CONVERGED)

    pearson = float(((model.numerators - expected) ** 2 / count_variances).sum())
    heterogeneity_p = chi_square(pearson, len(etas) - 1).p_value
    return summarise(best.mean, best.std_error, best.tau**2, variances, heterogeneity_p, level)


def _rounding_in(log_likelihood: float) -> float:
    """Return a change in a log-likelihood that is too small to be told from rounding error."""
    return 1e-10 + 1e-14 * abs(log_likelihood)


def _climb(model: CountModel, parameters: Array) -> _Peak:
    """Find a peak by Newton's method, from the `parameters` (mean, tau).

    The likelihood is even in tau, so tau needs no bound, and 0 is an ordinary point.
    """
    for _ in range(_MOST_STEPS):
        log_likelihood, gradient, information = _derivatives(model, parameters)
        # Absolute curvatures make the step go uphill where the likelihood is not concave.
        curvatures, axes = np.linalg.eigh(information)
        step = axes @ (axes.T @ gradient / np.abs(curvatures))
        rounding = _rounding_in(log_likelihood)
        if gradient @ step < rounding:
            mean, tau = parameters + step
            variance = (axes[0] ** 2 / curvatures).sum()
            std_error = math.sqrt(variance) if variance > 0 else math.nan
            return _Peak(log_likelihood, float(mean), std_error, abs(float(tau)))
        step /= max(1, np.abs(step).max())  # A flat stretch would send it out of all range.
        for _ in range(_MOST_STEPS):
            (trial,) = _log_likelihood(model, (parameters + step)[None])
            if trial >= log_likelihood - 10 * rounding:
                break
            step /= 2
        parameters = parameters + step
    raise fi.Undefined(_NOT_CONVERGED)


def _derivatives(model: CountModel, parameters: Array) -> tuple[float, Array, Array]:
    """Return the log-likelihood at (mean, tau), its gradient, and the observed information.

    They are central differences, as the exact information is lost to rounding in huge centres.
    """
    _, variances = model.empirical()
    rough_std_error = np.sum(1 / (variances + parameters[1] ** 2)) ** -0.5
    h = 0.003 * rough_std_error
    offsets = np.array([(i, j) for i in (-h, 0, h) for j in (-h, 0, h)])
    grid = _log_likelihood(model, parameters + offsets).reshape(3, 3)
    along_mean = grid[:, 1]
    along_tau = grid[1]
    gradient = np.array([along_mean[2] - along_mean[0], along_tau[2] - along_tau[0]]) / (2 * h)
    cross = (grid[2, 2] - grid[2, 0] - grid[0, 2] + grid[0, 0]) / 4
    second_differences = np.array(
        [[np.diff(along_mean, 2)[0], cross], [cross, np.diff(along_tau, 2)[0]]]
    )
    return float(grid[1, 1]), gradient, -second_differences / h**2


def _log_likelihood(model: CountModel, points: Array) -> Array:
    """Return the log-likelihood at each row (mean, tau) of `points`.

    A centre has eta = mean + tau z, and its standard normal z is integrated out. The quadrature is
    adaptive: its nodes are centred and scaled to suit each centre's integrand.
    """
    mean = points[:, :1]
    tau = points[:, 1:]
    mode, width = _modes(model, mean, tau)
    nodes = _NODES[:, None, None]
    z = mode + width * nodes  # The axes are (node, point, centre).
    log_integrand = model.log_likelihood(mean + tau * z) - z**2 / 2
    log_terms = log_integrand + nodes**2 / 2 + np.log(_WEIGHTS)[:, None, None]
    by_centre = np.log(width / math.sqrt(2 * math.pi)) + special.logsumexp(log_terms, axis=0)
    total: Array = by_centre.sum(axis=1)
    return total


def _modes(model: CountModel, mean: Array, tau: Array) -> tuple[Array, Array]:
    """Return each centre's likeliest z, and the standard deviation that the curvature implies."""
    etas, variances = model.empirical()
    z = tau * (etas - mean) / (tau**2 + variances)
    for _ in range(_MOST_STEPS):
        expected, count_variances = model.moments(mean + tau * z)
        curvature = tau**2 * count_variances + 1
        step = (tau * (model.numerators - expected) - z) / curvature
        z = z + step / (1 + np.abs(tau * step))  # So damped, Newton's step cannot overshoot.
        if np.abs(step).max() < 1e-10:
            break
    return z, curvature**-0.5
