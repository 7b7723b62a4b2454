from typing import NamedTuple

import numpy as np

import fitindex as fi
from fitindex_plugins.indices.proportional_odds import brant
from fitindex_plugins.shared.checking import Outcomes, each_regression, in_quotes, require_tests
from fitindex_plugins.shared.codes import missing_codes
from fitindex_plugins.shared.deletion import find_influential_row
from fitindex_plugins.shared.likelihood import p_text
from fitindex_plugins.shared.widening import adding, misfit_matters
from fitindex_plugins.warnings.wrong_form.categories import few_whole_numbers, sign_of_categories
from fitindex_plugins.warnings.wrong_form.screening import Cause, screen

_LEVEL_BY_KIND = {
    "curve": 0.016,
    "codes": 0.002,
    "interaction": 0.01,
    "offset": 0.005,
    "link": 0.005,
}
"""The level of the test for each kind of cause, which its candidates share."""
_LEVEL_TO_NAME = 0.02
"""Once misfit is established, a cause is named if it is significant at this laxer level."""
_FIT_TEST_LEVEL = 0.003
_FIT_TESTS = {
    "stukel": "Stukel's",
    "hosmer_lemeshow": "the Hosmer-Lemeshow",
    "pearson": "Pearson's",
}


class _FailedTest(NamedTuple):
    """A goodness-of-fit test that a model fails, with its name as a sentence gives it."""

    name: str
    result: fi.Result


class _Diagnosis(NamedTuple):
    """A cause of misfit, with the p-value of the refit that confirmed it."""

    cause: Cause
    p_value: float


@fi.report_warning(
    label="Misspecification",
    order=30,
    multiclass=True,
    supports=["design", "censoring", "validation"],
)
def wrong_form(view: fi.View) -> Outcomes:
    """An exploratory test finds a nonlinear effect, an interaction or other sizeable misfit."""
    regressions = list(view.each(lambda bundle: bundle.fit))
    failed_tests = _worst_failed_tests(view) if view.seen and regressions else {}
    return each_regression(
        view, lambda bundle: _wrong_form_note(bundle, failed_tests.get(bundle.model))
    )


def _worst_failed_tests(view: fi.View) -> dict[str, _FailedTest]:
    """Of the matrix's goodness-of-fit tests, the one that each model fails worst, if any."""
    worst: dict[str, _FailedTest] = {}
    for key in [info.key for info in view.indices if info.key in _FIT_TESTS]:
        for model, result in view.results(key, uncertainty=False).items():
            name = f"{_FIT_TESTS[key]} test"
            if result.remedy:
                name += " on merged groups"
                result = result.remedy
            p_to_beat = worst[model].result.p_value if model in worst else _FIT_TEST_LEVEL
            if result.p_value < p_to_beat:
                worst[model] = _FailedTest(name, result)
    return worst


def _wrong_form_note(bundle: fi.Bundle, failed_test: _FailedTest | None) -> str:
    fit = bundle.fit
    require_tests(fit)
    model = in_quotes(bundle.model)
    if failed_test is not None and not _shows_wrong_form(bundle, failed_test.result):
        failed_test = None
    diagnosis = _diagnose(fit, misfit_is_established=failed_test is not None)
    if diagnosis is None and failed_test is None:
        return ""

    # Wrong values look like a curve. Only what remains without them is a fault of form.
    cleaned_fit = _without_wrong_values(bundle)
    if cleaned_fit is not None:
        require_tests(cleaned_fit)
        fit = cleaned_fit
        diagnosis = _diagnose(fit, misfit_is_established=False)
        failed_test = None

    if diagnosis is not None:
        if _slopes_are_unequal(fit, diagnosis.p_value):
            return ""
        return _cause_note(model, fit, diagnosis)
    if failed_test is None:
        return ""
    return fi.Note(
        "misfit",
        f"Model {{model}} fails {failed_test.name} ({p_text(failed_test.result.p_value)}), and no "
        "single nonlinear term or interaction was found to explain that.",
        'See result.plot("binned_residuals").',
        model=model,
    )


def _shows_wrong_form(bundle: fi.Bundle, failed_test: fi.Result) -> bool:
    """Whether a failed goodness-of-fit test points to misfit of form that is worth a warning."""
    # In an ordinal model, unequal slopes also fail the test.
    if bundle.n_params_as_drawn is None or bundle.fit.family == "ordinal":
        return False
    return misfit_matters(failed_test.value, failed_test.df, bundle.fit)


def _without_wrong_values(bundle: fi.Bundle) -> fi.Regression | None:
    """The fit without codes for a missing value, or else without an influential row, if any."""
    if coded_columns := missing_codes(bundle.fit):
        is_coded = np.logical_or.reduce([coded.is_coded for coded in coded_columns])
        return bundle.fit.taking(np.flatnonzero(~is_coded))
    row = find_influential_row(bundle)
    return None if row is None else row.fit_without


def _diagnose(fit: fi.Regression, *, misfit_is_established: bool) -> _Diagnosis | None:
    """The likeliest cause that a refit confirms.

    Unless misfit is already established, some cause must first pass the strict level of its kind.
    """
    causes = screen(fit)
    p_value_by_kind: dict[str, float] = {}  # The screen gives at most one cause of each kind.

    def is_confirmed(cause: Cause, level: float) -> bool:
        # The screen ignores the sampling design, so under one it rules out less.
        if cause.p_value > level * (5 if fit.design_based else 1.5):
            return False
        if cause.kind not in p_value_by_kind:
            p_value_by_kind[cause.kind] = _refit_p_value(fit, cause)
        return p_value_by_kind[cause.kind] < level

    share_of_level = 1.0
    if fit.family == "ordinal":  # These fits have one check more, of proportional odds.
        share_of_level *= 0.5
    if fit.design_based:  # Design-based tests reject too often in the far tail.
        share_of_level *= 0.4
    if not misfit_is_established and not any(
        is_confirmed(cause, share_of_level * _LEVEL_BY_KIND[cause.kind] / cause.n_of_kind)
        for cause in causes
    ):
        return None
    for cause in causes:
        if is_confirmed(cause, _LEVEL_TO_NAME):
            return _Diagnosis(cause, p_value_by_kind[cause.kind])
    return None


def _refit_p_value(fit: fi.Regression, cause: Cause) -> float:
    """The p-value for adding a cause's columns, or 1 if there is no test or the gain is trivial."""
    try:
        test = adding(fit, cause.columns(fit))
        test = test.remedy or test
        return test.p_value if misfit_matters(test.value, test.df, fit) else 1.0
    except fi.Undefined:
        return 1.0


def _slopes_are_unequal(fit: fi.Regression, p_value: float) -> bool:
    """Whether non-proportional odds, which can pass for a curve, are the likelier fault."""
    try:
        return brant(fit).p_value < p_value
    except fi.Undefined:
        return False


def _cause_note(model: str, fit: fi.Regression, diagnosis: _Diagnosis) -> str:
    """A note that names the cause, and says what to try."""
    cause = diagnosis.cause
    p = p_text(diagnosis.p_value)
    if cause.kind == "link":
        other_links = "cloglog or loglog" if fit.link.name in ("logit", "probit") else "logit"
        return fi.Note(
            "wrong_link",
            f"The {fit.link.name} link may not suit model {{model}} ({p}).",
            f"Try {other_links}, or more interactions.",
            model=model,
        )
    if cause.kind == "offset":
        return fi.Note(
            "wrong_offset",
            f"The offset of model {{model}} may not have a coefficient of 1 ({p}).",
            "Try it as a predictor.",
            model=model,
        )
    if cause.kind == "interaction":
        first, second = cause.terms
        finding = f"Model {{model}} may need an interaction of {{one}} and {{other}} ({p})."
        advice = "Try {one}:{other}."
        return fi.Note("missing_interaction", finding, advice, model=model, one=first, other=second)
    (term,) = cause.terms
    return _not_linear_note(model, fit, term, p)


def _not_linear_note(model: str, fit: fi.Regression, term: str, p: str) -> str:
    """A note on a term whose effect is curved, or whose numbers may stand for categories."""
    values = few_whole_numbers(fit, term)
    names = _names_for_note(fit, term) | {"model": model}
    if values is not None and (sign := sign_of_categories(fit, term, values)):
        finding = (
            f"Model {{model}} fits {{term}} as a number, but {sign} ({p}), so its values may be "
            "codes for categories."
        )
        return fi.Note("coded_categories", finding, "Try C({written}).", **names)
    if values is None:
        advice = "Try rcs({written}, 4)."
    elif len(values) > 4:
        advice = "Try rcs({written}, 4), or C({written}) if it numbers categories."
    else:
        advice = "Try C({written})."
    finding = f"In model {{model}}, the effect of {{term}} may be nonlinear ({p})."
    return fi.Note("not_linear", finding, advice, **names)


def _names_for_note(fit: fi.Regression, term: str) -> dict[str, str]:
    """What a note calls a term: "term" in its finding, and "written" in a formula to type."""
    all_sources = fit.predictor.sources
    sources = all_sources.get(term, ())
    n_terms_reading_them = list(all_sources.values()).count(sources)
    name = term
    if len(sources) == 1 and n_terms_reading_them > 1:  # Such as age and I(age**2).
        name = str(sources[0])
    needs_quotes = sources == (name,) and not name.isidentifier()
    return {"term": name, "written": fi.Note.of(f"`{name}`" if needs_quotes else name)}
