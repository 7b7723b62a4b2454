"""Links: how a score becomes a probability, accurately in both tails."""

import math
from typing import Any, Literal, SupportsIndex

import numpy as np
from scipy import special

from fitindex.arrays import Array, layout
from fitindex.errors import Undefined
from fitindex.notes import Note

LinkName = Literal["logit", "probit", "cloglog", "loglog"]
ScaleName = Literal["probability", "logit", "score"]


class Link:
    """Turns scores into probabilities. Subclass it, and give `p` and `slope`, for a new link.

    The methods take an array `score`, and some also take `y`, the outcomes as 0 or 1.
    """

    name = "probability"
    """The link's name in reports."""
    rising = True
    """Whether the probability rises with the score."""
    variance = math.nan
    """The variance of the latent error, for links that have one."""
    points = False
    """True for a score that only ranks, and has no probability."""
    labels = False
    """True for predicted classes. They count as points: 1 for the class predicted, and else 0."""

    def as_given(self, score: Any) -> Any:
        """A `score` as the caller wrote it. Points where higher is safer are stored negated."""
        return score

    def p(self, score: Array) -> Array:
        """The probability of the event."""
        return score

    def slope(self, score: Array) -> Array:
        """The derivative of `p`."""
        return np.ones_like(score)

    def q(self, score: Array) -> Array:
        """The probability of the non-event, 1 - p."""
        return 1 - self.p(score)

    def log_p(self, score: Array) -> Array:
        """The log of `p`."""
        return np.log(self.p(score))

    def log_q(self, score: Array) -> Array:
        """The log of `q`."""
        return np.log1p(-self.p(score))

    def logit(self, score: Array) -> Array:
        """The log odds."""
        return np.log(self.p(score) / self.q(score))

    def log_lik(self, y: Array, score: Array) -> Array:
        """The log-probability of the observed outcome."""
        # |y - 1 + p| is p if y is 1, and q if y is 0.
        log_lik: Array = np.log(np.abs(y - 1 + self.p(score)))
        return log_lik

    def information(self, score: Array) -> Array:
        """The expected information that one subject holds about its score."""
        information: Array = self.slope(score) ** 2 / (self.p(score) * self.q(score))
        return np.nan_to_num(information, posinf=0)

    def derivatives(self, y: Array, score: Array) -> tuple[Array, Array, Array]:
        """Each subject's log-likelihood, its gradient, and its weight in a Newton step."""
        log_lik = self.log_lik(y, score)
        gradient = (2 * y - 1) * self.slope(score) / np.exp(log_lik)
        return log_lik, gradient, self.information(score)

    def quantile(self, p: float) -> float:
        """The score at which the probability is `p`."""
        from scipy.optimize import brentq

        def gap(score: float) -> float:
            return float(self.p(np.array([score]))[0]) - p

        # The root is bracketed by the last step of a wide grid where the probability crosses `p`
        # in the link's own direction.
        grid = np.concatenate([-np.geomspace(1e9, 1e-9, 400), np.geomspace(1e-9, 1e9, 400)])
        with np.errstate(all="ignore"):
            above = self.p(grid) > p
            crosses = (above[1:] != above[:-1]) & (above[1:] == self.rising)
            left = np.flatnonzero(crosses)[-1]
            return float(brentq(gap, grid[left], grid[left + 1], xtol=1e-15))

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        """Built-in links are told apart by identity, which must survive the trip to a worker."""
        if _NAMED.get(self.name) is self:
            return _named, (self.name,)
        return super().__reduce_ex__(protocol)

    def _mirrored(self) -> "Link":
        """The link that gives the other class's probability from the negated score."""
        return _Mirrored(self)


class _Mirrored(Link):
    """The mirror image of any link: its p at a score is that link's q at the negated score."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.name = f"mirrored {link.name}"
        self.rising = link.rising

    def p(self, score: Array) -> Array:
        return self.link.q(-score)

    def slope(self, score: Array) -> Array:
        return self.link.slope(-score)


class _Points(Link):
    """A score that only ranks the subjects, such as the points of a scorecard."""

    name = "score"
    points = True

    def p(self, score: Array) -> Array:
        raise Undefined(
            Note(
                "needs_probabilities",
                "The measure needs probabilities, but a points score only ranks the subjects.",
            )
        )


class _SaferPoints(_Points):
    """Points where a higher number means a lower risk. They are stored negated."""

    def as_given(self, score: Any) -> Any:
        return 0 - score  # Unlike negation, this never gives -0.0.


class _Labels(_Points):
    """Predicted classes: 1 for the event or, with more classes, in the predicted class's column."""

    name = "labels"
    labels = True

    def p(self, score: Array) -> Array:
        raise Undefined(
            Note(
                "needs_probabilities",
                "The measure needs probabilities, but the model gives class labels.",
            )
        )


class _Softmax(Link):
    """The link for several classes, whose scores are logits with the axes (subject, class)."""

    name = "softmax"

    def p(self, score: Array) -> Array:
        # Subtracting each row's maximum keeps the exponentials from overflowing.
        powers = np.exp(score - score.max(axis=1, keepdims=True).astype(float))
        p: Array = np.divide(powers, powers.sum(axis=1, keepdims=True), out=powers)
        return p

    def log_p(self, score: Array) -> Array:
        return score - log_totals(score)[:, None]


def log_totals(logits: Array) -> Array:
    """The log-sum-exp of each row of logits. Subtracting it leaves the logs of probabilities."""
    shifted = logits.astype(float, layout(logits))
    highest = shifted.max(axis=1)
    shifted -= highest[:, None]
    totals: Array = highest + np.log(np.exp(shifted, out=shifted).sum(axis=1))
    return totals


class Distribution(Link):
    """A link that is the distribution function of a log-concave law on the whole line."""

    def log_slope(self, score: Array) -> Array:
        """The log of the density, which is the derivative of `p`."""
        raise NotImplementedError

    def bend(self, score: Array) -> Array:
        """The derivative of `log_slope`."""
        raise NotImplementedError

    def slope(self, score: Array) -> Array:
        return np.exp(self.log_slope(score))

    def logit(self, score: Array) -> Array:
        return self.log_p(score) - self.log_q(score)

    def log_lik(self, y: Array, score: Array) -> Array:
        return np.where(y > 0, self.log_p(score), self.log_q(score))

    def derivatives(self, y: Array, score: Array) -> tuple[Array, Array, Array]:
        # The observed information, so that Newton's method converges quadratically.
        log_lik = self.log_lik(y, score)
        gradient = (2 * y - 1) * np.exp(self.log_slope(score) - log_lik)
        return log_lik, gradient, np.fmax(gradient * (gradient - self.bend(score)), 0)


class _Symmetric(Distribution):
    """A distribution that is symmetric about 0, so that q(score) is p(-score)."""

    def q(self, score: Array) -> Array:
        return self.p(-score)

    def log_q(self, score: Array) -> Array:
        return self.log_p(-score)

    def log_lik(self, y: Array, score: Array) -> Array:
        return self.log_p((2 * y - 1) * score)

    def _mirrored(self) -> Link:
        return self


class _Logit(_Symmetric):
    """The distribution function of the standard logistic law."""

    name = "logit"
    variance = math.pi**2 / 3

    def p(self, score: Array) -> Array:
        p: Array = 1 / (1 + np.exp(-score))
        return p

    def log_p(self, score: Array) -> Array:
        # This form takes no exponential of a positive number, and so cannot overflow.
        return np.minimum(score, 0) - np.log1p(np.exp(-np.abs(score)))

    def logit(self, score: Array) -> Array:
        return score

    def log_slope(self, score: Array) -> Array:
        return self.log_p(score) + self.log_q(score)

    def bend(self, score: Array) -> Array:
        return -np.tanh(score / 2)

    def information(self, score: Array) -> Array:
        return self.p(score) * self.q(score)

    def derivatives(self, y: Array, score: Array) -> tuple[Array, Array, Array]:
        sign = 2 * y - 1
        log_lik = self.log_p(sign * score)
        p_other_class = -np.expm1(log_lik)
        return log_lik, sign * p_other_class, p_other_class * np.exp(log_lik)

    def quantile(self, p: float) -> float:
        return math.log(p / (1 - p))


class _Probit(_Symmetric):
    """The distribution function of the standard normal law."""

    name = "probit"
    variance = 1.0

    def p(self, score: Array) -> Array:
        return special.ndtr(score)

    def log_p(self, score: Array) -> Array:
        return special.log_ndtr(score)

    def log_slope(self, score: Array) -> Array:
        log_density: Array = -(score * score + math.log(2 * math.pi)) / 2
        return log_density

    def bend(self, score: Array) -> Array:
        return -score

    def quantile(self, p: float) -> float:
        return float(special.ndtri(p))


class _Gumbel(Distribution):
    """The complementary log-log link (sign 1) and its mirror image, the log-log (sign -1)."""

    variance = math.pi**2 / 6

    def __init__(self, name: str, sign: int) -> None:
        self.name = name
        self.sign = sign

    def _log_tail(self, score: Array, upper: bool) -> Array:
        """The log of exp(-exp(x)) if `upper`, or else of 1 less that, where x is sign * score."""
        score = self.sign * score
        if upper:
            return -np.exp(score)
        # Far to the left the log equals x to double precision, and exp(x) would underflow.
        return np.where(score < -40, score, np.log(-np.expm1(-np.exp(score))))

    def log_p(self, score: Array) -> Array:
        return self._log_tail(score, upper=self.sign < 0)

    def log_q(self, score: Array) -> Array:
        return self._log_tail(score, upper=self.sign > 0)

    def p(self, score: Array) -> Array:
        return np.exp(self.log_p(score))

    def q(self, score: Array) -> Array:
        return np.exp(self.log_q(score))

    def log_slope(self, score: Array) -> Array:
        log_density: Array = self.sign * score - np.exp(self.sign * score)
        return log_density

    def bend(self, score: Array) -> Array:
        derivative: Array = -self.sign * np.expm1(self.sign * score)
        return derivative

    def quantile(self, p: float) -> float:
        return self.sign * math.log(-math.log(1 - p if self.sign > 0 else p))

    def _mirrored(self) -> Link:
        return LINKS["loglog" if self.sign > 0 else "cloglog"]


PROBABILITY = Link()
POINTS = _Points()
SAFER_POINTS = _SaferPoints()
LABELS = _Labels()
SOFTMAX = _Softmax()
LOGIT = _Logit()
"""The logit [`Link`][fitindex.Link]."""
LINKS: dict[str, Link] = {
    link.name: link for link in (LOGIT, _Probit(), _Gumbel("cloglog", 1), _Gumbel("loglog", -1))
}
SCALES: dict[str, Link] = {link.name: link for link in (PROBABILITY, LOGIT, POINTS)}
_NAMED = LINKS | SCALES | {link.name: link for link in (LABELS, SOFTMAX)}


def _named(name: str) -> Link:
    """The built-in link with this name, for unpickling."""
    return _NAMED[name]
