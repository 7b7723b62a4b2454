"""The table `terms`: the likelihood-ratio test and the Wald test of each term of a regression."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

import fitindex as fi
from fitindex_plugins.shared.likelihood import as_result, nested_test
from fitindex_plugins.shared.records import PrintedRow
from fitindex_plugins.shared.wording import note_column
from fitindex_plugins.tables.coefficients import NO_FIT

FIELDS = ("value", "std_error", "lower", "upper", "df", "p_value", "status", "note", "statistic")
_WALD = {"wald": "value", "wald_df": "df", "wald_p": "p_value", "wald_statistic": "statistic"}
"""The columns of the Wald test, each with the field of the result that it holds."""
_MOST_EXCESS = 0.05
"""Pooled under a design, F runs high by a share of (its df - 1) / (the design's df)."""
_IN_INTERACTION = fi.Note(
    "in_interaction",
    "The Wald test applies where the other variable is 0 or at its reference level.",
)


def display_tests(table: pd.DataFrame, style: fi.Style) -> list[PrintedRow]:
    """Print likelihood-ratio tests by term. Any column `test` says what each one is of."""
    lines = []
    for row in table.to_dict("records"):
        line: PrintedRow = {"": style.term(row["term"])}
        if "test" in row:
            line["Test of"] = row["test"]
        line |= {
            style.typeset("LR chi2"): style.number(row["value"], 2) or "-",
            "df": "" if row.get("statistic") else style.df(row["df"]),
            "Test": row.get("statistic", ""),
            "p": style.p_value(row["p_value"]),
            "section": style.section(row),
            "note": row["note"],
        }
        lines.append(line)
    return lines


def _display(table: pd.DataFrame, style: fi.Style) -> list[PrintedRow]:
    """Print a group of columns for each of the two tests."""
    if "wald" not in table:  # It was stored by a release that had no such test.
        return display_tests(table, style)
    columns_by_test = {"Likelihood ratio": list(_WALD.values()), "Wald": list(_WALD)}
    chi2_heading = style.typeset(" chi2").strip()  # It becomes a symbol only after a space.
    lines = []
    for row in table.to_dict("records"):
        line: PrintedRow = {"": style.term(row["term"])}
        for test, columns in columns_by_test.items():
            value, df, p_value, statistic = (row[name] for name in columns)
            line[test, chi2_heading] = style.number(value, 2) or "-"
            line[test, "df"] = "" if statistic else style.df(df)
            line[test, "Test"] = statistic
            line[test, "p"] = style.p_value(p_value)
        line["section"] = style.section(row)
        line["note"] = row["note"]
        lines.append(line)
    return lines


@fi.report_table(
    label="Tests of each term",
    order=11,
    multiclass=True,
    by_group=False,
    of_coefficients=True,
    default=False,
    display=_display,
    supports=["design", "censoring", "imputations", "validation"],
)
def terms(bundle: fi.Bundle) -> fi.Table:
    """The likelihood-ratio test for dropping each term, and the Wald test of its coefficients.

    A term that is part of an interaction cannot be dropped. Its Wald test is of its effect where
    the other variable is 0 or at its reference, and so depends on the coding.
    """
    try:
        fit = bundle.fit
    except fi.Undefined:
        return fi.Table({name: [] for name in ("term", *FIELDS, *_WALD)}, NO_FIT)
    names = [term for term in dict.fromkeys(fit.predictor.terms) if term != fit.predictor.intercept]
    ratio_tests = list(dropping_tests(fit, names).values())
    wald_tests = [_wald_test(fit, term) for term in names]
    columns: dict[str, object] = {"term": names}
    for field in FIELDS:
        columns[field] = [getattr(test, field) for test in ratio_tests]
    for column, field in _WALD.items():
        columns[column] = [getattr(test, field) for test in wald_tests]
    columns["note"] = note_column(map(partial(_both_notes, fit), ratio_tests, wald_tests))
    return fi.Table(columns, methods=methods_in([*ratio_tests, *wald_tests]))


def _both_notes(fit: fi.Regression, ratio_test: fi.Result, wald_test: fi.Result) -> str:
    """Join the notes of a term's two tests, without saying the same thing twice."""
    wald_note = "" if wald_test.note == ratio_test.note else wald_test.note
    # A term in an interaction has only Wald's test, which needs the fit's caveat too.
    caveat = "" if ratio_test.caveat else fit.caveat
    return fi.Note.of(ratio_test.note, wald_note, caveat)


def dropping_tests(fit: fi.Regression, names: Sequence[str]) -> dict[str, fi.Result]:
    """Return the likelihood-ratio test for dropping each of these terms.

    By the principle of marginality, a term that is part of an interaction has no such test.
    """
    term_of_column = np.array(fit.predictor.terms, object)
    interactions = {term: fit.predictor.interactions_of(term) for term in names}
    droppable = [term for term in interactions if not interactions[term]]
    masks = [term_of_column == term for term in droppable]
    tests = dict(zip(droppable, fit.tests_without(masks), strict=True)) if masks else {}
    results = {}
    for term in interactions:
        test_or_reason = tests.get(term) or fit.no_tests
        if not test_or_reason:
            text = "The term is part of {term}, which would have to be dropped first."
            test_or_reason = fi.Note("in_interaction", text, term=interactions[term][0])
        if isinstance(test_or_reason, str):
            results[term] = fi.Result(math.nan, status="undefined", note=test_or_reason)
        else:
            fit_without_term = partial(fit.keeping, term_of_column != term)
            results[term] = nested_test(fit, test_or_reason, fit_without_term)
    return results


def _wald_test(fit: fi.Regression, term: str) -> fi.Result:
    """Return the Wald test of all of a term's coefficients."""
    try:
        test = fit.wald_test(np.array(fit.predictor.terms, object) == term)
    except fi.Undefined as reason:
        return fi.Result(math.nan, status="undefined", note=reason.note)
    note = _IN_INTERACTION if fit.predictor.interactions_of(term) else ""
    if fit.pooled and fit.design_based and test.df - 1 > _MOST_EXCESS * np.nanmax(fit.df):
        caution = (
            "With so few clusters for the term's degrees of freedom, the Wald p-value may be too "
            "small."
        )
        note = fi.Note.of(note, fi.Note("optimistic_p", caution))
    return as_result(test, note)


def methods_in(results: Sequence[fi.Result]) -> list[str]:
    """Return the methods of these tests, and of any corrected tests that go with them."""
    methods = []
    for result in results:
        for test in (result, result.remedy):
            if test is not None and test.method:
                methods.append(test.method)
    return methods
