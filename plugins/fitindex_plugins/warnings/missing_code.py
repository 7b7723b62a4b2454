import fitindex as fi
from fitindex_plugins.shared.checking import Outcomes, each_regression
from fitindex_plugins.shared.codes import CodedColumn, missing_codes
from fitindex_plugins.shared.wording import joined

_MOST_NAMED = 3


@fi.report_warning(
    label="Missing-value codes",
    order=8,
    multiclass=True,
    supports=["design", "censoring", "imputations", "validation"],
)
def missing_code(view: fi.View) -> Outcomes:
    """A value such as 99, 999 or -9 lies far from a predictor's others, and is fitted as one."""
    return each_regression(view, _missing_code_note)


def _missing_code_note(bundle: fi.Bundle) -> str:
    fit = bundle.fit
    coded_columns = missing_codes(fit)
    if not coded_columns:
        return ""
    phrases = [_phrase(fit, coded) for coded in coded_columns[:_MOST_NAMED]]
    n_more = len(coded_columns) - _MOST_NAMED
    if n_more > 0:
        noun = "columns" if n_more > 1 else "column"
        phrases.append(f"likewise in {n_more} more {noun}")
    option_value = ",".join(
        f"{coded.column}={_code_text(code)}" for coded in coded_columns for code in coded.codes
    )
    return fi.Note(
        "missing_code",
        "A code for a missing value seems to be fitted as a number: {places}, far from the other "
        "values.",
        'If so, read it as missing, with fi.read(..., missing="{codes}").',
        places=joined(phrases),
        codes=fi.Note.of(option_value),
    )


def _phrase(fit: fi.Regression, coded: CodedColumn) -> str:
    """Words for one column's codes, such as "age is 98 or 99 for 12 subjects"."""
    count = fit.subjects[coded.is_coded].sum()
    noun = "subject" if count == 1 else "subjects"
    codes = " or ".join(map(_code_text, coded.codes))
    return fi.Note("", f"{{column}} is {codes} for {count:,.0f} {noun}", column=coded.column)


def _code_text(code: float) -> str:
    return f"{round(code, 4):.10g}"
