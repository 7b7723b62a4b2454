"""What a plugin can see of all the subjects, when the follow-up of some was censored."""

from typing import NamedTuple

from fitindex.arrays import Array
from fitindex.notes import Note

NOT_FOLLOWED = Note(
    "not_followed",
    "Nobody in these rows was followed to the horizon, so the risk by that time is unknown.",
    "Choose an earlier horizon.",
)


class FollowUp(NamedTuple):
    """Every subject, censored or not. Each array has a value for each row."""

    time: Array
    """A time index. It keeps only the order of times up to the horizon, against censoring times."""
    censored: Array
    """A mask of the rows that were censored."""
    followed: Array
    """A mask of the rows that were followed to the horizon."""
    score: Array
    """The model's scores."""
    counts: Array
    """The rows' weights, without any censoring weights."""
    sampling_weighted: bool
    """Whether `counts` includes sampling weights."""
    identified: bool
    """False if nobody was followed to the horizon, so that the risk by then is unknown."""
    weights: Array
    """The censoring weights: the inverse of the chance of being uncensored, or 0 if censored."""
    expected: Array
    """The cumulative hazard of censoring over each row's follow-up, as the weights model it."""
