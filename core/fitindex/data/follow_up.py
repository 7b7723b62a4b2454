"""An outcome with a time: the event by a horizon, unless follow-up ended first."""

import math
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import NamedTuple, cast

import numpy as np

from fitindex.arrays import Array
from fitindex.data.coding import TRUTH, Coding, find_label, spelling
from fitindex.data.column import Levels
from fitindex.data.table import folded
from fitindex.errors import InputError, counted, listing
from fitindex.precision import as_typed

EVENT, COMPETING, CENSORED, FOLLOWED = range(4)
"""The endpoints of follow-up. FOLLOWED means that the horizon was reached with no event."""


class Times(NamedTuple):
    """A table's follow-up, with a value for each row.

    `endpoint` says what came first: the event, a competing one, censoring or the horizon.
    `time_index` counts the distinct times at which anyone was censored, before the row's own time
    or the horizon. `ever_censored` and `full_time_index` are the same for all of follow-up, as if
    there were no horizon.
    """

    endpoint: Array
    time_index: Array
    ever_censored: Array
    full_time_index: Array


class Statuses(NamedTuple):
    """The status that is the event, and the one that means censored, if anybody has that."""

    event: Hashable
    censored: Hashable | None
    non_event: Hashable
    """The status that names the class of all who do not have the event by the horizon."""


def find_statuses(coding: Coding, event: Hashable | None, censored: Hashable | None) -> Statuses:
    """Settle the meaning of each status once, for every table."""
    statuses = list(coding.values.values())
    _refuse_near_twins(coding.name, statuses)
    wanted_event = coding.event(event)
    event_position = find_label(1 if wanted_event is None else wanted_event, statuses)
    if event_position is None:
        cause = "none is 1" if event is None else f"event={event!r} is not among them"
        raise InputError(
            f"The status has the values {listing(statuses)}, and {cause}. Say which is the event, "
            "with event=."
        )
    censored_position = find_label(coding.as_stored(0 if censored is None else censored), statuses)
    if censored_position == event_position:
        raise InputError("event= and censored= must be different values of the status.")
    if censored_position is not None:
        return Statuses(
            statuses[event_position], statuses[censored_position], statuses[censored_position]
        )
    if censored is None or TRUTH.get(spelling(censored)) != 0:
        cause = "none is 0" if censored is None else f"censored={censored!r} is not among them"
        raise InputError(
            f"The status has the values {listing(statuses)}, and {cause}. Say which value means "
            "censored, with censored=. If nobody was censored, give censored=0."
        )
    # The caller has confirmed that nobody was censored.
    event_status = statuses.pop(event_position)
    non_event = statuses[0] if statuses else coding.as_stored(censored)
    return Statuses(event_status, None, non_event)


def _refuse_near_twins(name: str, statuses: Sequence[Hashable]) -> None:
    """Refuse two spellings of one status, since one would silently become a competing event."""
    first_spelling: dict[object, Hashable] = {}
    for status in statuses:
        meaning = TRUTH.get(spelling(status), folded(status))
        twin = first_spelling.setdefault(meaning, status)
        if twin != status:
            raise InputError(
                f"The status {name!r} has both {twin!r} and {status!r}, so one of them would count "
                "as a competing event. Recode them to one value, or to names that differ."
            )


def checked_horizon(horizon: object) -> float:
    """The horizon as the number that was typed."""
    is_number = isinstance(horizon, Real) and not isinstance(horizon, bool)
    if not (is_number and 0 < float(cast(float, horizon)) < math.inf):
        raise InputError(
            f"horizon must be a number above 0, in the units of time, not {horizon!r}."
        )
    return float(as_typed(np.array([horizon], float))[0])


def read_times(
    status: Levels, time: Array, column: str, horizon: float, statuses: Statuses
) -> Times:
    """One table's follow-up. Rows that lack a status or a time get an arbitrary endpoint."""
    time = as_typed(time)
    is_complete = (status.codes >= 0) & ~np.isnan(time)
    if n_negative := np.count_nonzero(time[is_complete] < 0):
        raise InputError(f"The time {column!r} is negative in {counted(n_negative, 'row')}.")
    if (longest := time[is_complete].max(initial=0)) < horizon:
        raise InputError(
            f"The horizon, {horizon:,.10g}, is beyond all follow-up: the longest {column!r} is "
            f"{longest:,.10g}. Choose an earlier horizon, in the same units."
        )
    endpoint_by_spelling = {spelling(statuses.event): EVENT}
    if statuses.censored is not None:
        endpoint_by_spelling[spelling(statuses.censored)] = CENSORED
    label_endpoints = [
        endpoint_by_spelling.get(spelling(label), COMPETING) for label in status.labels
    ]
    endpoint = np.array([*label_endpoints, FOLLOWED], np.int8)[status.codes]
    ever_censored = (endpoint == CENSORED) & is_complete
    # At a tie, events come first. So whoever is censored at the horizon has reached it.
    reached_horizon = (time > horizon) | ((time == horizon) & (endpoint == CENSORED))
    endpoint[reached_horizon | ~is_complete] = FOLLOWED
    censoring_times = np.unique(time[ever_censored])
    full_time_index = censoring_times.searchsorted(time)
    time_index = np.minimum(full_time_index, censoring_times.searchsorted(horizon))
    return Times(endpoint, time_index, ever_censored, full_time_index)
