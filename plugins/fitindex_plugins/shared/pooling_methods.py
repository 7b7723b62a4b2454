"""The ways of pooling over centres, as the table, the plot and the Methods paragraph name them."""

from typing import NamedTuple

import fitindex as fi

_PREDICTION = "Higgins, Thompson and Spiegelhalter (2009)"
_STIJNEN = "Stijnen, Hamza and Özdemir (2010)"
_T_INTERVALS = "with t-based confidence and prediction intervals"


class PoolingMethod(NamedTuple):
    """A method's short name, and its description with references."""

    name: str
    description: fi.Method


INVERSE_VARIANCE = PoolingMethod(
    "inverse variance",
    fi.Method(
        "random-effects meta-analysis (REML), with a Hartung-Knapp confidence interval and a "
        "t-based prediction interval",
        "Hartung and Knapp (2001)",
        _PREDICTION,
        "Debray et al. (2017)",
    ),
)
BINOMIAL = PoolingMethod(
    "binomial-normal",
    fi.Method(
        f"binomial-normal random-effects meta-analysis, {_T_INTERVALS}",
        _STIJNEN,
        _PREDICTION,
    ),
)
SCALED_BINOMIAL = PoolingMethod(
    "scaled binomial-normal",
    fi.Method(
        "binomial-normal random-effects meta-analysis of counts divided by a common design effect "
        f"(fitindex's own scaling), {_T_INTERVALS}",
        _STIJNEN,
        _PREDICTION,
    ),
)
SCALED_POISSON = PoolingMethod(
    "scaled Poisson-normal",
    fi.Method(
        "Poisson-normal random-effects meta-analysis of counts divided by a common design effect "
        f"(fitindex's own scaling), {_T_INTERVALS}",
        _STIJNEN,
        "Debray et al. (2019)",
        _PREDICTION,
    ),
)
