"""The table `gains`: bands of subjects from the riskiest down, with their events and lift."""

from collections.abc import Hashable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import Array, check_bins
from fitindex_plugins.shared.bands import (
    NO_BASE,
    Bands,
    base_groups,
    cuts_at,
    fixed_bands,
    not_counted,
)
from fitindex_plugins.shared.records import Record
from fitindex_plugins.shared.scorecard import count, rate_places, score_places
from fitindex_plugins.shared.wording import WEIGHTED, named, note_column

Columns = dict[str, Array]
"""Arrays by name, with an element for each band."""

_DEFAULT_GROUPS = 10
_BOUNDS = ("cut_low", "cut_high", "lowest", "highest")


class _Banded(NamedTuple):
    """One model's bands in one subgroup."""

    columns: Columns
    weighted: bool


_NO_BANDS = _Banded(dict.fromkeys((*_BOUNDS, "subjects", "events", "expected"), np.empty(0)), False)


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, str]]:
    places = score_places(table, ["lowest", "highest"], style)
    percent_places = rate_places(table["events"].sum() / (table["subjects"].sum() or 1))
    lines = []
    for row in table.to_dict("records"):
        line = {"Band": "Missing" if row.get("missing") else str(row["band"])}
        if "cut_low" in row:
            line["Scores"] = _range_text(row)
        line |= {
            "Lowest": style.number(row["lowest"], places[row["model"]]),
            "Highest": style.number(row["highest"], places[row["model"]]),
            "Subjects": count(row["subjects"], style),
            "Events": count(row["events"], style),
            "Event rate": style.percent(row["event_rate"], percent_places),
            "Predicted": style.percent(row["mean_p"], percent_places),
            "Subjects so far": style.percent(row["cumulative_subjects"]),
            "Events so far": style.percent(row["cumulative_events"]),
            "Lift": style.number(row["lift"], 2),
            "Lift so far": style.number(row["cumulative_lift"], 2),
            "section": style.section(row),
            "note": row.get("note", ""),
        }
        lines.append(line)
    return lines


def _range_text(row: Record) -> str:
    """Put a band's cut points into words, if they are fixed."""
    low = row["cut_low"]
    high = row["cut_high"]
    if np.isnan(low):
        return ""
    if np.isinf(low):
        return f"under {high:,.10g}"
    if np.isinf(high):
        return f"from {low:,.10g}"
    return f"{low:,.10g} to under {high:,.10g}"


@fi.report_table(
    label="Gains",
    order=30,
    joint=True,
    default=False,
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def gains(
    view: fi.View, *, groups: int | None = None, bands: Bands = None, base: object = None
) -> fi.Table:
    """Bands from the riskiest down, with the share of the events that they capture.

    They are `groups` of equal size, in each sample or subgroup or else in the period `base`. A band
    ends with the tie that reaches its share of the subjects, so ties may leave fewer bands.
    `bands` fixes the cut points instead, in a list or in a list for each model by name. Those,
    `lowest` and `highest` are probabilities, or points as they were given. Subjects without a
    score are a last band, where `missing` is true. `lift` is the band's event rate over the whole
    sample's. A model keeps the rows that only other models lack.
    """
    fixed = fixed_bands(view, bands, groups=groups is not None, base=base is not None)
    if groups is None:
        groups = _DEFAULT_GROUPS
    check_bins("groups", groups, 1)
    base_of = {} if base is None else base_groups(view, base)

    @cache
    def cuts_in(base_group: Hashable) -> dict[str, Array]:
        if base_group is None:
            return {}
        return view.each(partial(_equal_cuts, groups=groups), group=base_group, own_rows=True)

    frames_by_model: dict[str, list[pd.DataFrame]] = {model: [] for model in view.models}
    weighted = False
    reasons = []
    for group in view.groups:
        base_cuts = cuts_in(base_of[group]) if base_of else None
        divide = partial(_bands_or_reason, fixed=fixed, base_cuts=base_cuts, groups=groups)
        bands_by_model = view.each(divide, group=group, own_rows=True)
        for model, left_out in view.left_out(group=group, own_rows=True).items():
            banded = bands_by_model.get(model, _NO_BANDS)
            if isinstance(banded, str):
                note = banded
                reasons.append(note)
                frame = pd.DataFrame({"band": [1], "missing": False})
            else:
                note = not_counted(left_out.others)
                frame = _rows(banded.columns, left_out.unscored)
                weighted |= banded.weighted
            if len(frame):
                frames_by_model[model].append(_labelled(frame, view, group, model, note))

    frames = [frame for model_frames in frames_by_model.values() for frame in model_frames]
    has_a_band = any("lowest" in frame and not frame["missing"].all() for frame in frames)
    if not has_a_band:
        reasons += view.reasons.values()
        raise fi.Undefined(reasons[0])
    # A frame that only gives a reason lacks most columns, so a full one sets their order.
    widest = max(frames, key=lambda frame: len(frame.columns))
    table = pd.concat(frames, ignore_index=True)[list(widest)]
    if not fixed:
        table = table.drop(columns=["cut_low", "cut_high"])
    if not any(table["note"]):
        table = table.drop(columns="note")

    notes = [
        fi.Note(
            "legend",
            "Band 1 has the highest risk. Lift is a band's event rate divided by the overall rate.",
        )
    ]
    if base_of:
        which = "Bands that are not fixed" if fixed else "The bands"
        notes.append(fi.Note("legend", f"{which} are those of {{base}}.", base=named(str(base))))
    if weighted:
        notes.append(WEIGHTED)
    return fi.Table(table, fi.Note.of(*notes))


def _labelled(
    frame: pd.DataFrame, view: fi.View, group: Hashable, model: str, note: str
) -> pd.DataFrame:
    """Put any subgroup and the model before a frame's columns, and the note after them."""
    cell = {"model": model} if view.by is None else {"group": group, "model": model}
    labels = pd.DataFrame({name: [label] * len(frame) for name, label in cell.items()})
    return pd.concat([labels, frame.assign(note=note_column([note] * len(frame)))], axis=1)


def _bands_or_reason(
    bundle: fi.Bundle, *, fixed: dict[str, Array], base_cuts: dict[str, Array] | None, groups: int
) -> _Banded | str:
    """Divide a model's subjects into bands, or say why that cannot be done.

    The bands are those of its `fixed` cut points if it has any, or else those of the base period
    if there is one, or else `groups` of equal size.
    """
    try:
        if bundle.model in fixed:
            columns = _fixed_bands(bundle, fixed[bundle.model])
        elif base_cuts is None:
            columns = _bands(bundle, _equal_cuts(bundle, groups))
        elif bundle.model in base_cuts:
            columns = _bands(bundle, base_cuts[bundle.model])
        else:
            return NO_BASE
    except fi.Undefined as reason:
        return reason.note
    return _Banded(columns, bundle.sampling_weighted)


def _nudge(bundle: fi.Bundle, groups: int = 1) -> float:
    """Return a step in rank that passes a boundary between subjects, and never passes a subject."""
    has_fractional_counts = bundle.sampling_weighted or bundle.pooled
    return 1e-12 * bundle.n if has_fractional_counts else 0.25 / groups


def _equal_cuts(bundle: fi.Bundle, groups: int) -> Array:
    """Return cuts just below the lowest score of each equal group but the first."""
    first_ranks = bundle.n * np.arange(groups) / groups + _nudge(bundle, groups)
    lowest_scores = np.unique(bundle.locate(first_ranks).score)
    cuts: Array = np.nextafter(lowest_scores[1:], -np.inf)
    return cuts


def _fixed_bands(bundle: fi.Bundle, points: Array) -> Columns:
    """Return the bands between the caller's ascending cut points, from the riskiest down."""
    low = np.append(-np.inf, points)
    high = np.append(points, np.inf)
    higher_is_safer = bundle.link.as_given(1) < 0
    if not higher_is_safer:
        low = low[::-1]
        high = high[::-1]
    return _bands(bundle, cuts_at(bundle, points)) | {"cut_low": low, "cut_high": high}


def _bands(bundle: fi.Bundle, cuts: Array) -> Columns:
    """Return the bands between cuts of the scores, from the riskiest down, even the empty ones."""
    link = bundle.link
    nudge = _nudge(bundle)
    subjects, events = bundle.ranked(lambda size, events: (size, events), cuts=cuts)
    unknown = np.full(len(subjects), np.nan)

    last_ranks = subjects.cumsum()
    first_scores = bundle.locate(last_ranks - subjects + nudge).score
    last_scores = bundle.locate(last_ranks - nudge).score
    as_reported = link.as_given if link.points else link.p
    # Points where higher is safer are stored negated, so a band's ends may change places.
    ends = np.sort([as_reported(first_scores), as_reported(last_scores)], axis=0)
    lowest, highest = np.where(subjects > 0, ends, np.nan)

    expected = unknown if link.points else bundle.ranked(lambda size, p: size * p, cuts=cuts)
    from_the_safest = {
        "cut_low": unknown,
        "cut_high": unknown,
        "lowest": lowest,
        "highest": highest,
        "subjects": subjects,
        "events": events,
        "expected": expected,
    }
    return {name: column[::-1] for name, column in from_the_safest.items()}


def _rows(bands: Columns, unscored: tuple[float, ...]) -> pd.DataFrame:
    """Return the table's rows. Any `unscored` non-events and events make a last band."""
    n_scored_bands = len(bands["subjects"])
    if any(unscored):
        last = {"subjects": sum(unscored), "events": unscored[1]}
        bands = {name: np.append(column, last.get(name, np.nan)) for name, column in bands.items()}
    subjects = bands["subjects"]
    events = bands["events"]
    cumulative_subjects = subjects.cumsum() / subjects.sum()
    cumulative_events = events.cumsum() / events.sum()
    columns = {
        "band": np.arange(1, len(subjects) + 1),
        **{name: bands[name] for name in _BOUNDS},
        "subjects": subjects,
        "events": events,
        "event_rate": events / subjects,
        "mean_p": bands["expected"] / subjects,
        "cumulative_subjects": cumulative_subjects,
        "cumulative_events": cumulative_events,
        "lift": events / subjects * subjects.sum() / events.sum(),
        "cumulative_lift": cumulative_events / cumulative_subjects,
        "missing": np.arange(len(subjects)) >= n_scored_bands,
    }
    return pd.DataFrame(columns)
