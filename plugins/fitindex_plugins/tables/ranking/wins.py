"""In how many subgroups each model beats the leader."""

from collections.abc import Hashable
from typing import NamedTuple

import fitindex as fi
from fitindex_plugins.shared.subgroups import new_groups


class Wins(NamedTuple):
    """How one rival fares against the leader, subgroup by subgroup."""

    model: str
    won: list[Hashable]
    """The subgroups in which the rival has the better value."""
    clearly_won: list[Hashable]
    """Those of them in which its lead is statistically significant."""
    n_lost: int
    n_compared: int
    """The number of subgroups in which both models have a value."""

    @property
    def wins_most(self) -> bool:
        return 2 * len(self.won) > self.n_compared


def wins_against(view: fi.View, key: str, leader: str, rivals: list[str]) -> list[Wins]:
    """Return how each rival fares against the leader in the subgroups, the most successful first.

    Significance allows for the numbers of subgroups and rivals, by Bonferroni's bound.
    """
    groups = [group for group in new_groups(view) if group not in view.missing_groups]
    if len(groups) < 2:
        return []
    info = view.info(key)
    merits_by_group = {}
    for group in groups:
        results = view.results(key, group=group, uncertainty=False)
        merits_by_group[group] = {
            model: info.merit(result.value) or 0.0 for model, result in results.items()
        }

    winners = []
    for rival in rivals:
        leads = {
            group: merits[rival] - merits[leader]
            for group, merits in merits_by_group.items()
            if rival in merits and leader in merits
        }
        won = [group for group, lead in leads.items() if lead > 0]
        if len(leads) < 2:
            continue
        alpha = (1 - view.level) / len(leads) / len(rivals)
        clearly_won = []
        for group in won:
            test = view.differences(key, leader, group=group).get(rival)
            # For an index with a target, a difference does not show which value is nearer to it.
            if test is not None and test.p_value < alpha and info.better:
                clearly_won.append(group)
        n_lost = sum(lead < 0 for lead in leads.values())
        winners.append(Wins(rival, won, clearly_won, n_lost, len(leads)))
    return sorted(
        winners,
        key=lambda wins: (not wins.wins_most, not wins.clearly_won, -len(wins.won), wins.n_lost),
    )
