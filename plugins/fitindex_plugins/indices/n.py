import math

import fitindex as fi


@fi.fit_index(
    label="Subjects",
    shown="if_named",
    in_text="number of subjects",
    group="sample",
    headline=True,
    kind="count",
    range=(0, math.inf),
    multiclass=True,
)
def n(bundle: fi.Bundle) -> fi.Result:
    """The number of subjects, N, shown with the number of events.

    Frequency weights and trials count as subjects. Sampling weights do not change it.
    """
    return fi.Result(float(round(bundle.n)), aside=_events_text(bundle))


def _events_text(bundle: fi.Bundle) -> str:
    """The count of events to print beside N, or "" where there is no plain count to give."""
    if bundle.follow_up is not None:
        if not bundle.follow_up.identified:
            return ""
        events = bundle.class_subjects[1]
        censored = bundle.n - sum(bundle.class_subjects)
        return f"({events:,.0f} events, {censored:z,.0f} censored)"
    if bundle.n_classes > 2 or bundle.sampling_weighted:
        return ""
    noun = "event" if bundle.n_events == 1 else "events"
    return f"({bundle.n_events:,.0f} {noun})"
