"""`fi.Cutoff`: a rule by which a cutoff is learnt from data."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np

from fitindex.arrays import Array
from fitindex.bundle.decision import Decision, chosen_cutoff_text, cutoff_text
from fitindex.bundle.provenance import Provenance
from fitindex.data.sample import Sample
from fitindex.errors import InputError, check_choice
from fitindex.links import PROBABILITY, Link
from fitindex.methods import Method
from fitindex.models.model import Scores
from fitindex.models.tally import ranking_scores, tally_by_score, without_censored
from fitindex.models.wrapped import FittedStep

CutoffRule = Literal["youden"]
TARGETS = ("specificity", "sensitivity", "share", "miss_cost")
_ROUNDING = 1e-12
"""Sums of weights that differ by less than this share of their total are equal."""


@dataclass(frozen=True, repr=False)
class Cutoff:
    """A rule for learning a cutoff on `data`, from among the model's predictions for those rows.

    Give exactly one argument. Of cutoffs that are equally good, the one that flags the fewest
    subjects is taken.

    Args:
        rule: "youden" maximises sensitivity plus specificity.
        specificity: Take the lowest cutoff that reaches this specificity.
        sensitivity: Take the highest cutoff that reaches this sensitivity.
        share: Flag as many subjects as possible, up to this share.
        miss_cost: Minimise the cost, if a missed event costs this many false alarms.
    """

    rule: CutoffRule | None = None
    _: KW_ONLY
    specificity: float | None = None
    sensitivity: float | None = None
    share: float | None = None
    miss_cost: float | None = None

    def __post_init__(self) -> None:
        if sum(getattr(self, name) is not None for name in ("rule", *TARGETS)) != 1:
            raise InputError(
                'A Cutoff takes one of "youden", specificity=, sensitivity=, share= and miss_cost=.'
            )
        if self.rule is not None:
            check_choice("cutoff rule", self.rule, get_args(CutoffRule))
            return
        name, target = self._target
        if name == "miss_cost":
            highest = math.inf
            allowed = "above 0"
        else:
            highest = 1
            allowed = "above 0, and up to 1"
        is_number = isinstance(target, Real) and not isinstance(target, bool)
        if not (is_number and math.isfinite(target) and 0 < target <= highest):
            raise InputError(f"A Cutoff's {name} must be a number {allowed}, not {target!r}.")

    @property
    def _target(self) -> tuple[str, float]:
        """The name and value of the argument that was given. Youden's rule has no value."""
        for name in TARGETS:
            target = getattr(self, name)
            if target is not None:
                return name, target
        return "youden", math.nan

    def __repr__(self) -> str:
        if self.rule:
            return f"Cutoff({self.rule!r})"
        name, target = self._target
        return f"Cutoff({name}={target:g})"

    def _check(self, scores: Scores, provenance: Provenance) -> None:
        """Accept the model, since a cutoff suits every model of two classes."""

    def _learn(self, sample: Sample, scores: Scores) -> FittedStep:
        if self.share is None:  # A share needs no outcomes, so it counts the censored too.
            sample, scores = without_censored(sample, scores)
        distinct, events, non_events = tally_by_score(sample, ranking_scores(scores), "A cutoff")
        true_positives = np.append(0, events[::-1].cumsum())
        false_positives = np.append(0, non_events[::-1].cumsum())
        n_flagged = self._n_scores_flagged(true_positives, false_positives)
        if n_flagged:
            descending = np.append(distinct[::-1], -math.inf)
            lowest_flagged = float(descending[n_flagged - 1])
            highest_unflagged = float(descending[n_flagged])
            decision = _decision_at(scores.link, lowest_flagged, highest_unflagged)
            parameters = _cutoff_by_name(scores.link, lowest_flagged, highest_unflagged)
        else:
            decision = Decision(math.inf, text=cutoff_text(math.inf, scores.link))
            parameters = {"cutoff": scores.link.as_given(math.inf)}
        estimate = f"a cutoff of {decision.text}"
        return FittedStep(self._method(), estimate, parameters, decision=decision)

    def _method(self) -> Method:
        """Describe the rule for the Methods paragraph."""
        name, target = self._target
        if name == "youden":
            return Method("had its cutoff chosen to maximise Youden's index", "Youden (1950)")
        aims = {
            "specificity": f"for a specificity of at least {target:g}",
            "sensitivity": f"for a sensitivity of at least {target:g}",
            "share": f"to flag at most {100 * target:g}% of subjects",
            "miss_cost": f"to minimise cost, if a missed event costs {target:g} false positives",
        }
        return Method(f"had its cutoff chosen {aims[name]}")

    def _n_scores_flagged(self, true_positives: Array, false_positives: Array) -> int:
        """Return how many of the distinct scores the rule flags, counted from the highest.

        Element k of each array is the weighted count when the k highest scores are flagged.
        """
        name, target = self._target
        sensitivity = true_positives / true_positives[-1]
        false_positive_rate = false_positives / false_positives[-1]
        if name == "sensitivity":
            return int(sensitivity.searchsorted(target - _ROUNDING))
        if name == "specificity":
            return int(false_positive_rate.searchsorted(1 - target + _ROUNDING)) - 1
        total = true_positives[-1] + false_positives[-1]
        if name == "share":
            share_flagged = (true_positives + false_positives) / total
            return int(share_flagged.searchsorted(target + _ROUNDING)) - 1
        if name == "youden":
            gain = sensitivity - false_positive_rate
        else:  # The cost that is saved for each subject, against flagging nobody.
            gain = (target * true_positives - false_positives) / total
        # argmax finds the first of the best cutoffs, which flags the fewest subjects.
        return int((gain >= gain.max() - _ROUNDING).argmax())


@np.errstate(over="ignore")
def _cutoff_by_name(link: Link, score: float, score_below: float) -> dict[str, float]:
    """Return the cutoff at `score` on the scale that the report prints it on, with its name."""
    if link.points:
        return {"cutoff": link.as_given(score)}
    p, p_below = link.p(np.array([score, score_below])).tolist()
    if p > p_below or score_below == -math.inf:
        return {"cutoff": p}
    # No probability divides the two scores. Another name keeps this from being taken for one.
    return {f"{link.name}_cutoff": score}


def _decision_at(link: Link, score: float, score_below: float) -> Decision:
    """Return the decision that predicts an event from `score` up, given the next score below."""
    number_text = chosen_cutoff_text(link, score, score_below)
    if link.points or link is PROBABILITY:
        return Decision(score, text=cutoff_text(score, link, number_text))
    with np.errstate(over="ignore"):
        probability = float(link.p(np.array([score]))[0])
    return Decision(probability, lowest_score=score, text=number_text)
