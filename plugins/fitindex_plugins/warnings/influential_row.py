import math

import fitindex as fi
from fitindex_plugins.shared.checking import Outcomes, each_regression, in_quotes, require_tests
from fitindex_plugins.shared.deletion import find_influential_row, significant
from fitindex_plugins.shared.widening import curve_parameters


@fi.report_warning(
    label="Influential rows",
    order=15,
    multiclass=True,
    supports=["design", "censoring", "validation"],
)
def influential_row(view: fi.View) -> Outcomes:
    """Refitting without one row changes the size or the significance of an effect."""
    return each_regression(view, _influential_row_note)


def _influential_row_note(bundle: fi.Bundle) -> str:
    fit = bundle.fit
    require_tests(fit)
    row = find_influential_row(bundle)
    if row is None:
        return ""
    parameter = row.parameter
    before = fit.coefficients[parameter]
    after = row.fit_without.coefficients[parameter]
    effect = "coefficient"
    has_odds_ratio = fit.link.name == "logit" and not curve_parameters(fit)[parameter]
    if has_odds_ratio and max(abs(before), abs(after)) < 9:  # Beyond that it is hard to read.
        effect = "odds ratio"
        before = math.exp(before)
        after = math.exp(after)

    significant_before = significant(fit, bundle.level)[parameter]
    significant_after = significant(row.fit_without, bundle.level)[parameter]
    if significant_before == significant_after:
        significance = ""
    elif significant_after:
        significance = " and becomes significant"
    else:
        significance = " and is no longer significant"

    decimals = max(2, 1 - math.floor(math.log10(abs(after - before))))  # Two digits of the change.
    return fi.Note(
        "influential_row",
        f"In model {{model}}, the {effect} for {{term}} depends on {{row}}: without that row it "
        f"goes from {before:z,.{decimals}f} to {after:z,.{decimals}f}{significance}.",
        "Check the row for an error.",
        model=in_quotes(bundle.model),
        term=fit.names[parameter],
        row=fi.Note.of(row.name, "of the training set" if bundle.new_data else ""),
    )
