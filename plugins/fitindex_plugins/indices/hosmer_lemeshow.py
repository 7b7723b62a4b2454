import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import fitindex as fi
from fitindex.numerics import chi_square
from fitindex_plugins.shared.deciles import RiskGroups, is_ordinal, risk_groups, run_test

_SOFTWARE = {"sas": "SAS", "stata": "Stata", "r": "R"}


@fi.fit_index(
    label="Hosmer-Lemeshow chi2",
    in_text="Hosmer-Lemeshow test",
    aliases=["hl"],
    group="goodness_of_fit",
    order=1,
    range=(0, math.inf),
    kind="test",
    needs=["probabilities"],
    multiclass=True,
    references=["Hosmer and Lemeshow (1980)"],
)
def hosmer_lemeshow(
    bundle: fi.Bundle, *, rule: Literal["sas", "stata", "r"] = "sas", groups: int = 10
) -> fi.Result:
    """Observed against expected counts in groups of rising risk: the sum of (O - E)^2 / E.

    With g groups formed it has g - 2 df, or g on new data, and is undefined under 3. Ties are
    never split. `rule` says whose grouping to follow:

    - "sas" fills each group towards T = floor(N/g + 0.5). With s subjects in the open group, a
      tie of f joins if s < T and s + floor(f/2) <= T. Group g takes all that is left, and a last
      group under T/2 joins the one before.
    - "stata" ends group j with the tie that reaches jN/g.
    - "r" cuts at the interpolated quantiles of p, with repeats dropped.

    With K classes the groups are on 1 - P(first class), with (g - 2)(K - 1) df. For ordinal
    models they are on the expected class number, with K - 2 df more. New data has g(K - 1) df.
    The result's `table` holds the groups.

    If a group expects under 1 subject of some class, a note also gives the test with neighbouring
    groups joined until each expects 5, and warnings go by that.
    """
    table = risk_groups(bundle, rule, groups)
    method = _method(bundle, rule, n_groups=table.observed.shape[1])

    def test(table: RiskGroups) -> fi.Result:
        return replace(chi_square(table.statistic, table.df), method=method)

    result = run_test(bundle, table, test)
    note = result.note
    over_a_fifth_are_small = 5 * (table.expected < 5).sum() > table.expected.size
    if not note and over_a_fifth_are_small:
        note = fi.Note("small_counts", "Expected counts are small, so the p-value is approximate.")
    if bundle.n > 25_000 and not math.isnan(result.p_value):
        finding = "In so large a sample, even trivial misfit is statistically significant."
        note = fi.Note.of(
            note,
            fi.Note(
                "large_sample",
                finding,
                'Use the large-sample test instead: indices="hosmer_lemeshow_large".',
            ),
        )
    return replace(result, note=note, details=_table_columns(bundle, table))


def _method(bundle: fi.Bundle, rule: str, n_groups: int) -> fi.Method:
    """The test in words, with the source of its extension to more than two classes."""
    name = f"the Hosmer-Lemeshow test with {n_groups} groups, formed as in {_SOFTWARE[rule]}"
    if bundle.n_classes == 2:
        return fi.Method(name)
    if is_ordinal(bundle):
        return fi.Method(name, "Fagerland and Hosmer (2013)")
    return fi.Method(name, "Fagerland, Hosmer and Bofin (2008)")


def _table_columns(bundle: fi.Bundle, table: RiskGroups) -> dict[str, Sequence[float]]:
    """The observed and expected subjects of each class, with a row for each group."""
    class_names = ("non-events", "events") if bundle.n_classes == 2 else bundle.classes
    sizes = table.observed.sum(axis=0).tolist()
    columns: dict[str, Sequence[float]] = {"group": list(range(1, len(sizes) + 1)), "size": sizes}
    for name, observed, expected in zip(class_names, table.observed, table.expected, strict=True):
        columns[f"observed {name}"] = observed.tolist()
        columns[f"expected {name}"] = expected.tolist()
    return columns
