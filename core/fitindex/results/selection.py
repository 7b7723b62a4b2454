"""Choose the rows and columns of the printed matrix, before any of its intervals is computed."""

from collections.abc import Sequence
from typing import NamedTuple

from fitindex.engine.info import IndexInfo
from fitindex.results.parts import MOST_COLUMNS, Matrix
from fitindex.results.results import Results
from fitindex.results.standings import Standings


class PrintedMatrix(NamedTuple):
    """The results that the matrix of a report prints."""

    scored: Matrix
    """The indices on the rows that were scored, in each subgroup if there are any."""
    overall: Matrix | None
    """With subgroups, the indices on all the rows together."""
    training: Matrix | None
    """After validation, the tests and totals on the training rows."""
    standings: Standings | None
    with_interval: frozenset[str]
    """The keys of the indices whose intervals are printed."""
    side_by_side: bool
    """Whether any subgroups fit beside each other as columns. Otherwise they become rows."""

    @property
    def matrices(self) -> list[Matrix]:
        return [part for part in (self.overall, self.scored, self.training) if part is not None]


def printed_matrix(results: Results, standings: Standings | None) -> PrintedMatrix:
    """Gather what the matrix of a report prints."""
    overview = results.overview
    infos = results.indices
    names = results.named
    criteria = [] if standings is None else [standings.criterion]
    is_bootstrapped = "resample_size" in overview.settings
    # Most indices are for two classes, so with more there is room for the secondary ones.
    has_room = overview.settings.get("classes", 2) > 2

    def is_asked_for(info: IndexInfo) -> bool:
        return info.key in criteria or info._is_among(names)

    def has_interval(info: IndexInfo) -> bool:
        is_named = not {info.key, info.group, "all"}.isdisjoint(names)
        return is_named or is_bootstrapped or info.key in criteria or info.shown == "interval"

    def is_shown(info: IndexInfo) -> bool:
        return is_asked_for(info) or info.shown != "if_named" or (has_room and info.kind != "count")

    shown = [info for info in infos if is_shown(info)]
    with_interval = frozenset(info.key for info in shown if has_interval(info))
    # A test's p-value may come from the variance estimator, as an interval does.
    uncertain = with_interval | {info.key for info in infos if info.kind != "estimate"}

    n_columns = len(overview.models) * (len(overview.groups) + 1)
    side_by_side = overview.by is None or n_columns <= MOST_COLUMNS
    header_counts_events = "classes" in overview.settings  # In formats 1 to 3 it does not.
    if (overview.by is not None and side_by_side) or not header_counts_events:
        shown = [info for info in infos if info in shown or info.kind == "count"]
    by_subgroup = shown
    if not side_by_side:
        by_subgroup = [info for info in infos if info.headline or is_asked_for(info)]
    scored = results.part_of_matrix("scored", _keys(by_subgroup or shown or infos), uncertain)
    assert scored is not None
    overall = results.part_of_matrix("overall", _keys(shown or infos), uncertain)
    training = results.part_of_matrix("training")
    return PrintedMatrix(scored, overall, training, standings, with_interval, side_by_side)


def _keys(infos: Sequence[IndexInfo]) -> list[str]:
    return [info.key for info in infos]
