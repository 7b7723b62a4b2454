"""Hosmer-Lemeshow's groups. Each rule gives the highest score of every group but the last."""

import numpy as np

import fitindex as fi
from fitindex.numerics import Array


def sas(bundle: fi.Bundle, groups: int) -> Array:
    """Fill each group towards a target. A tie joins if at least about half of it fits."""
    n = int(bundle.n)
    target = (2 * n + groups) // (2 * groups)
    step, start = max(target, 1), 0
    ends: list[int] = []
    while len(ends) < groups - 1 and start + step <= n:
        # Without ties each group ends on its target, so one look-up serves all that are left.
        ranks = np.arange(start + step, n + 1, step)[: groups - 1 - len(ends)]
        _, belows, throughs = bundle.locate(ranks)
        for rank, below, through in zip(
            ranks.tolist(), belows.tolist(), throughs.tolist(), strict=True
        ):
            held = below - start
            start = int(through if not held or held + (through - below) // 2 <= target else below)
            ends.append(start)
            if start != rank:
                break
    ends = [end for end in ends if end < n]
    if ends and n - ends[-1] < target / 2:
        ends.pop()
    return bundle.locate(ends).score if ends else np.empty(0)


def stata(bundle: fi.Bundle, groups: int) -> Array:
    """Group j ends with the tie that reaches jN/g."""
    n = int(bundle.n)
    return np.unique(bundle.locate([-(-j * n // groups) for j in range(1, groups)]).score)


def r(bundle: fi.Bundle, groups: int) -> Array:
    """Cut at interpolated quantiles. One that falls between two scores acts as the lower."""
    whole, part = np.divmod(np.arange(1, groups) * (int(bundle.n) - 1), groups)
    score, below, through = bundle.locate(whole + 1)
    at_minimum = (below == 0) & (whole + 1 + (part > 0) <= through)  # It repeats the first break.
    return np.unique(score[~at_minimum])


RULES = {"sas": sas, "stata": stata, "r": r}
