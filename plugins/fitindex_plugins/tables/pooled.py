"""The table `pooled`: a random-effects meta-analysis of each index over the centres."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import pandas as pd

import fitindex as fi
from fitindex_plugins.shared.pooling import (
    SMALL,
    UNKNOWN_CENTRE,
    Pooled,
    are_small,
    centres_of,
    pool,
)
from fitindex_plugins.shared.pooling_methods import BINOMIAL, INVERSE_VARIANCE, PoolingMethod
from fitindex_plugins.shared.records import Record
from fitindex_plugins.shared.subgroups import (
    APPARENT,
    DEFAULT_ESTIMATES,
    ByGroup,
    Reasons,
    by_group,
    default_estimates,
    estimates_named,
    with_centres,
)
from fitindex_plugins.shared.wording import joined, note_column

_MODIFIED = fi.Method("the modified Hartung-Knapp standard error", "Knapp and Hartung (2003)")
_LEGEND = fi.Note(
    "legend",
    '"New centre" is the prediction interval for the true value in another centre like these. Tau '
    "is the standard deviation between centres, on the scale of pooling, such as AUC's logit.",
)
_ON_INDEX_SCALE = ["value", "lower", "upper", "prediction_lower", "prediction_upper"]


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, str]]:
    lines = []
    for row in table.to_dict("records"):
        places = style.places(row[name] for name in _ON_INDEX_SCALE)
        section = style.model(row["model"])
        if row["reference"]:
            section += f" against {style.model(row['reference'])}"
        centres = f"{row['centres']:,}"
        if row["left_out"]:
            centres += f" of {row['centres'] + row['left_out']:,}"
        prediction = style.interval(row["prediction_lower"], row["prediction_upper"], places)
        lines.append(
            {
                "": style.index(row["index"]),
                "Centres": centres,
                "Mean": style.number(row["value"], places) or "-",
                style.interval_heading: style.interval(row["lower"], row["upper"], places),
                "p": style.p_value(row["p_value"]),
                "New centre": prediction,
                "Tau": style.number(row["tau"], style.places([row["tau"]])),
                "I\N{SUPERSCRIPT TWO}": style.percent(row["i2"], 0),
                "section": section,
                "note": row["note"],
            }
        )
    return lines


@fi.report_table(
    label="Pooled over centres",
    order=35,
    joint=True,
    multiclass=True,
    default=False,
    display=_display,
    references=dict.fromkeys(
        [*INVERSE_VARIANCE.description.references, *BINOMIAL.description.references]
    ),
    supports=["design", "censoring", "imputations", "validation"],
)
def pooled(
    view: fi.View, *, indices: str | Sequence[str] | None = None, modified: bool = False
) -> fi.Table:
    """A random-effects meta-analysis of each estimate, and of each difference between models.

    The centres are the subgroups or test samples, without any training rows, or after validation
    the clusters that were held out in turn. `indices` are by default the estimates in the matrix.
    Rows that lack a value of `by` are not pooled.

    `method` says how each is pooled. A proportion has the binomial-normal model, in which centres
    at 0% or 100% take part, and O/E the Poisson-normal. "Scaled" marks fitindex's own division of
    the counts by a design effect. Any other estimate is weighted by inverse variance on the scale
    that it declares, and a difference from `reference` as it is, with REML and Hartung and Knapp's
    interval. There `modified` keeps the standard error from falling below the one that the weights
    give. The prediction interval is on k - 2 df. A centre that cannot be used is counted in
    `left_out`, and named in `note`.
    """
    if not isinstance(modified, bool):
        raise fi.InputError(f"modified must be true or false, not {modified!r}.")
    pairs = view.pairs
    view = with_centres(view)
    centres = centres_of(view)
    if indices is None:
        in_matrix = [info for info in view.indices if info.kind == "estimate"]
        infos = in_matrix or default_estimates(view, DEFAULT_ESTIMATES)
    else:
        infos = estimates_named(view, indices)
    rows: list[Record] = []
    labels_by_method: dict[PoolingMethod, list[str]] = {}
    for info in infos:
        requested = indices is not None or info.key in view.named
        analyses = _analyses(view, info, pairs, requested=requested, modified=modified)
        for model, reference, analysis in analyses:
            rows.append(_row(model, reference, info, analysis))
            if analysis.method is not None:
                label = "differences" if reference else info.label
                labels_by_method.setdefault(analysis.method, []).append(label)
    if not rows:
        raise fi.Undefined(fi.Note("needs_estimate", "No estimate has a value in any centre."))
    # Each model's own values come first, and then the differences between models.
    sections = [*((model, "") for model in view.models), *pairs]
    position_of = {section: position for position, section in enumerate(sections)}
    rows.sort(key=lambda row: position_of[row["model"], row["reference"]])
    table = pd.DataFrame(rows).assign(note=note_column(row["note"] for row in rows))

    notes = [_LEGEND, _methods_note(labels_by_method)]
    if INVERSE_VARIANCE in labels_by_method and are_small(view, centres):
        notes.append(SMALL)
    if view.seen:
        notes.append(APPARENT)
    if view.training_groups:
        notes.append(fi.Note("training_rows", "The training data are not among the centres."))
    if view.missing_groups:
        notes.append(UNKNOWN_CENTRE)
    methods = [method.description for method in labels_by_method]
    if modified and INVERSE_VARIANCE in labels_by_method:
        methods.append(_MODIFIED)
    return fi.Table(table, fi.Note.of(*notes), methods=methods)


def _methods_note(labels_by_method: Mapping[PoolingMethod, list[str]]) -> fi.Note:
    """Say which method pooled what. A printed column of methods would make the table too wide."""
    if not labels_by_method:
        return fi.Note.of()
    clauses = []
    for method, labels in labels_by_method.items():
        distinct_labels = list(dict.fromkeys(labels))
        clauses.append(f"{method.name} for {joined(distinct_labels)}")
    return fi.Note("legend", f"The method is {'; '.join(clauses)}.")


def _analyses(
    view: fi.View,
    info: fi.IndexInfo,
    pairs: list[tuple[str, str]],
    *,
    requested: bool,
    modified: bool,
) -> Iterator[tuple[str, str, Pooled]]:
    """Yield the model, any reference and the pooled index, for each model and then each pair.

    Unless the index was `requested` by name, it is passed over where no centre has a value of it.
    """
    results, reasons = by_group(view, info.key, jackknife=requested and not info.noise_inflated)
    models = [
        model
        for model in view.models
        if requested or any(model in by_model for by_model in results.values())
    ]
    for model in models:
        yield model, "", pool(view, info, model, results, reasons, modified=modified)
    for model, reference in pairs:
        if model not in models or reference not in models:
            continue
        differences, why_absent = _differences(view, info, model, reference, reasons)
        analysis = pool(
            view, info, model, differences, why_absent, difference=True, modified=modified
        )
        if requested or analysis.n_centres:
            yield model, reference, analysis


def _differences(
    view: fi.View, info: fi.IndexInfo, model: str, reference: str, reasons: Reasons
) -> tuple[ByGroup, Reasons]:
    """Return each subgroup's differences from `reference`, and why that of `model` may be absent.

    `reasons` says why the two models' own values are absent.
    """
    differences: dict[Hashable, Mapping[str, fi.Result]] = {group: {} for group in view.groups}
    why_absent = {
        (group, model): reasons.get((group, model)) or reasons.get((group, reference), "")
        for group in view.groups
    }
    if info.noise_inflated:  # Such an index is never pooled.
        return differences, why_absent
    try:
        differences = {
            group: view.differences(info.key, reference, group=group) for group in view.groups
        }
    except fi.Undefined as reason:
        why_absent = dict.fromkeys(why_absent, reason.note)
    return differences, why_absent


def _row(model: str, reference: str, info: fi.IndexInfo, analysis: Pooled) -> Record:
    row: dict[Hashable, object] = {"model": model, "reference": reference, "index": info.key}
    row.update(analysis.numbers._asdict().items())
    row["scale"] = "identity" if reference else analysis.scale or info.scale
    row["method"] = "" if analysis.method is None else analysis.method.name
    row["centres"] = analysis.n_centres
    row["left_out"] = len(analysis.left_out)
    row["note"] = analysis.note
    return row
