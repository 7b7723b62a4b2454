"""The table `odds_ratios`: each term's crude and adjusted odds ratios, with counts."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex.numerics import Array
from fitindex_plugins.shared.alignment import keys_of
from fitindex_plugins.shared.decimals import ratio_places, ratio_texts
from fitindex_plugins.shared.inference import Inference, infer
from fitindex_plugins.shared.likelihood import p_text
from fitindex_plugins.shared.records import Record
from fitindex_plugins.shared.wording import CONDITIONAL, legend, note_column
from fitindex_plugins.tables.terms import dropping_tests

_Row = dict[str, Any]
"""Some of a row's values, by column. `_BLANK` supplies the rest."""

_ADJUSTED = ("odds_ratio", "lower", "upper", "p_value")
_CRUDE = tuple(f"crude_{name}" for name in _ADJUSTED)
COLUMNS = ["term", "name", "level", "reference", "subjects", "events", *_CRUDE, *_ADJUSTED]
COLUMNS += ["per", "note", "term_key", "key"]
_BLANK = dict.fromkeys(COLUMNS, math.nan) | {
    "level": "",
    "reference": False,
    "per": 1.0,
    "note": "",
}
_LARGEST_LOG = 700
"""Beyond this, an odds ratio is infinite or 0 as a float."""
_CURVE = fi.Note(
    "curve",
    "A spline or polynomial has no single odds ratio. The p-value is from the likelihood-ratio "
    "test of the whole term.",
)


def _cell(row: Record, columns: tuple[str, ...], places: int, style: fi.Style) -> tuple[str, ...]:
    """Print the crude or the adjusted odds ratio, with its interval, its step and its p-value."""
    value, lower, upper, p_value = (row[name] for name in columns)
    if row["reference"]:
        return ("1 (reference)",)
    ratio, limits = ratio_texts(value, lower, upper, places, style)
    per = row.get("per", 1)  # Older stored tables have none.
    step = f"per {per:g}" if ratio and per != 1 else ""
    test = "" if math.isnan(p_value) else p_text(p_value)
    return ratio or "-", limits, step, test


def _display(table: pd.DataFrame, style: fi.Style) -> list[dict[str, object]]:
    """Print a row for each coefficient, and a column for each model."""
    if "key" not in table:  # It was saved by an earlier release.
        table = table.assign(term_key=table["term"], key=table["name"])
    # Models on the same rows share their counts and crude odds ratios, which are printed once.
    by_line = table.groupby(["term_key", "key"])[["subjects", "crude_odds_ratio"]]
    crude_differs = (by_line.max() - by_line.min() > 1e-6 * by_line.max()).any(axis=None)
    count_heading = "Events / subjects" if table["events"].notna().any() else "Subjects"
    has_several_models = table["model"].nunique() > 1
    crude = table[["crude_odds_ratio", "crude_lower", "crude_upper"]]
    adjusted = table[["odds_ratio", "lower", "upper"]]
    places = ratio_places(np.vstack([crude, adjusted]), style)

    blank: dict[str, object] = {"": ""}
    lines_by_term: dict[str, dict[str, dict[str, object]]] = {}
    section_of_term: dict[str, str] = {}
    for row in table.to_dict("records"):
        term = row["term"]
        level = row["level"]
        model_suffix = f": {style.model(row['model'])}"
        crude_suffix = model_suffix if crude_differs else ""
        adjusted_suffix = model_suffix if has_several_models else ""
        counts = [style.number(row[name], 0) for name in ("events", "subjects")]
        cells: dict[str, object] = {
            count_heading + crude_suffix: " / ".join(filter(None, counts)),
            "Crude" + crude_suffix: _cell(row, _CRUDE, places, style),
            "Adjusted" + adjusted_suffix: _cell(row, _ADJUSTED, places, style),
        }
        blank |= dict.fromkeys(cells, "")
        line = lines_by_term.setdefault(row["term_key"], {}).setdefault(row["key"], {"note": ""})
        # The first model names the line, but a later one may know its level.
        if level and not line.get("section"):
            line["section"] = section_of_term.setdefault(row["term_key"], style.term(term))
            line[""] = style.level_of(term, level)
        elif "" not in line:
            line["section"] = ""
            line[""] = style.term(row["name"])
        line |= cells
        line["note"] = line["note"] or row["note"]
    return [blank | line for lines in lines_by_term.values() for line in lines.values()]


@fi.report_table(
    label="Odds ratios",
    order=9,
    multiclass=True,
    by_group=False,
    of_coefficients=True,
    default=False,
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def odds_ratios(bundle: fi.Bundle, *, profile: bool = False) -> fi.Table:
    """Each term's crude odds ratio beside its adjusted one, with counts and reference levels.

    A crude odds ratio is from a model with that term alone, on the same rows. With `profile`, and
    for a Firth fit, intervals and p-values come from the profile likelihood. A number's odds ratio
    is for a step of `per`. That is 1, unless the ratio would be beyond the range of a float.
    """
    fit = bundle.fit
    if fit.link.name != "logit" or fit.predictor.intercept is None:
        raise fi.Undefined(
            fi.Note(
                "needs_link",
                "Odds ratios need a logistic regression (the logit link) with an intercept.",
            )
        )
    inference = infer(fit, bundle.level, profile=profile)
    rows = list(_rows(fit, inference, bundle.level, profile=profile))
    _add_keys(fit, rows)
    table = pd.DataFrame([_BLANK | row for row in rows], columns=COLUMNS)
    table["note"] = note_column(fi.Note.of(row.get("note", ""), fit.caveat) for row in rows)
    methods = [inference.method] if inference.method else []
    return fi.Table(table, _legend(bundle, inference.remark), methods=methods)


def _rows(
    fit: fi.Regression, inference: Inference, interval_level: float, *, profile: bool
) -> Iterator[_Row]:
    """Yield a row for each coefficient but the intercept, each reference level, and each curve."""
    predictor = fit.predictor
    term_of_column = np.array(predictor.terms, object)
    is_intercept = term_of_column == predictor.intercept
    column_of_parameter = fit.by_parameter(np.arange(len(term_of_column)), -1).astype(int)
    adjusted = _log_odds_ratios(fit, inference)

    # For a column of 0 and 1, these count the subjects who have the 1.
    subjects = predictor.design.tdot(fit.subjects)
    events = predictor.design.tdot(fit.subjects * (fit.y > 0))
    all_subjects = fit.subjects.sum()
    all_events = fit.subjects @ (fit.y > 0)
    has_events = len(fit.classes) == 2

    for term in dict.fromkeys(predictor.terms):
        if term == predictor.intercept:
            continue
        in_term = term_of_column == term
        is_main_effect = len(predictor.factors.get(term, ())) < 2
        crude_fit = fit.keeping(in_term | is_intercept) if is_main_effect else None
        if term in predictor.bases:
            yield _curve_row(fit, crude_fit, term)
            continue
        crude = {}
        if crude_fit is not None:
            crude = _log_odds_ratios(crude_fit, infer(crude_fit, interval_level, profile=profile))

        has_counts = is_main_effect and _are_indicators(fit, in_term)
        is_plain_column = predictor.sources.get(term) == (term,)
        is_plain_number = is_plain_column and predictor.levels[in_term.argmax()] == (None,)
        has_reference = is_plain_number or term in predictor.references
        shows_levels = has_counts and has_reference and fit.family != "multinomial"
        if shows_levels:
            level = predictor.references.get(term, "0")  # A flag's reference is its 0.
            yield {
                "term": term,
                "name": f"{term}[{level}]",
                "level": level,
                "reference": True,
                "subjects": all_subjects - subjects[in_term].sum(),
                "events": all_events - events[in_term].sum() if has_events else math.nan,
                "crude_odds_ratio": 1.0,
                "odds_ratio": 1.0,
            }

        parameters = np.flatnonzero((column_of_parameter >= 0) & in_term[column_of_parameter])
        for parameter in parameters.tolist():
            name = fit.names[parameter]
            column = column_of_parameter[parameter]
            row: _Row = {"term": term, "name": name, "note": _note(fit, parameter, term)}
            may_be_number = not predictor.levels or None in predictor.levels[column]
            logs = np.array([adjusted[name], crude.get(name, np.full(4, np.nan))])
            row |= _exponentiated(logs, numeric=may_be_number and not has_counts)
            if has_counts:
                row["subjects"] = subjects[column]
                row["events"] = events[column] if has_events else math.nan
            row["level"] = _level(fit, column) if shows_levels else ""
            yield row


def _level(fit: fi.Regression, column: int) -> str:
    """Return the level that a column of a term with a reference marks. A flag marks its 1."""
    predictor = fit.predictor
    if predictor.levels:
        return predictor.levels[column][0] or "1"
    # A model of another library gives its levels only in its names, such as g[T.north].
    level = predictor.names[column].removeprefix(predictor.terms[column])
    return level.removeprefix("[T.").removesuffix("]")


def _add_keys(fit: fi.Regression, rows: list[_Row]) -> None:
    """Give each row the keys that line it up with other models' rows.

    A level has one line, whatever the reference, since each model's column marks its own.
    """
    keys = keys_of(fit)
    for row in rows:
        term_key = keys.terms[row["term"]]
        row["term_key"] = term_key
        if row.get("level"):
            row["key"] = f"{term_key} = {row['level']}"
        else:
            row["key"] = keys.parameters.get(row["name"], term_key)


def _curve_row(fit: fi.Regression, crude_fit: fi.Regression | None, term: str) -> _Row:
    """Return a spline's row, with the tests that the table `terms` gives it."""
    test = dropping_tests(fit, [term])[term]
    crude_p = math.nan if crude_fit is None else dropping_tests(crude_fit, [term])[term].p_value
    return {
        "term": term,
        "name": term,
        "note": fi.Note.of(_CURVE, test.note if test.status == "ok" else ""),
        "p_value": test.p_value,
        "crude_p_value": crude_p,
    }


def _log_odds_ratios(fit: fi.Regression, inference: Inference) -> dict[str, Array]:
    """Return each coefficient with its two limits and its p-value, by name."""
    columns = [fit.coefficients, inference.lower, inference.upper, inference.p_value]
    return dict(zip(fit.names, np.column_stack(columns), strict=True))


def _exponentiated(logs: Array, *, numeric: bool) -> dict[str, float]:
    """Turn a coefficient's adjusted and crude rows of `_log_odds_ratios` into the table's columns.

    If a `numeric` predictor's odds ratio would overflow, it is given `per` a smaller step.
    """
    largest = np.abs(logs[np.isfinite(logs)]).max(initial=0)
    per = 10.0 ** -math.floor(math.log10(largest)) if numeric and largest > _LARGEST_LOG else 1.0
    estimates_and_limits = logs[:, :3]
    p_values = logs[:, 3]
    ratios = np.column_stack([np.exp(per * estimates_and_limits), p_values])
    return dict(zip((*_ADJUSTED, *_CRUDE), ratios.ravel(), strict=True), per=per)


def _are_indicators(fit: fi.Regression, columns: Array) -> bool:
    """Whether these design columns hold only 0 and 1, with at most one 1 in a row."""
    design = fit.predictor.design.select(columns)
    gram = design.gram(np.ones(len(fit.y)))
    row_sums = design.dot(np.ones(design.width))
    return bool(np.array_equal(gram, np.diag(gram.diagonal())) and np.isin(row_sums, (0, 1)).all())


def _note(fit: fi.Regression, parameter: int, term: str) -> str:
    """Return any caution about reading one parameter's odds ratio."""
    predictor = fit.predictor
    if fit.aliased[parameter]:
        return fi.Note("aliased", "The coefficient is aliased: it is collinear with other terms.")
    if fit.unbounded[parameter]:
        return fi.Note(
            "separation", "The coefficient has no finite estimate, because of separation."
        )
    if predictor.interactions_of(term):
        return CONDITIONAL
    if len(predictor.factors.get(term, ())) == 1 and term not in predictor.references:
        # `levels` is empty for a model of another library, so the lengths may differ.
        columns = zip(predictor.terms, predictor.levels, strict=False)
        if any(levels[0] for column_term, levels in columns if column_term == term):
            text = "The odds ratio is for a contrast, and not for one level against another."
            return fi.Note("contrast", text)
    return ""


def _legend(bundle: fi.Bundle, method_remark: str) -> str:
    fit = bundle.fit
    sentences: list[str] = []
    if fit.no_tests:
        sentences.append(fi.Note.of("No intervals or tests are reported.", fit.no_tests))
    else:
        default_remark = (
            f"The intervals are {'design-based' if fit.design_based else 'from the Wald method'}."
        )
        in_brackets = f"Brackets hold {100 * bundle.level:g}% confidence intervals."
        sentences.append(fi.Note.of(in_brackets, method_remark or default_remark))
    sentences.append("A crude odds ratio is from that term alone, on the same rows.")
    sentences.append("For a numeric predictor, the odds ratio is per unit.")
    if fit.family == "ordinal":
        sentences.append("Each odds ratio is for a higher class against the lower ones.")
    if fit.family == "multinomial":
        sentences.append(f"Each class is compared with {fit.classes[0]}.")
    if bundle.sampling_weighted:
        sentences.append("Odds ratios are weighted, and counts are not.")
    if bundle.follow_up is not None:
        sentences.append("The counts omit censored subjects.")
    if bundle.new_data:
        sentences.append("All estimates are from the training data.")
    return legend(*sentences)
