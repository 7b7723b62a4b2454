"""The table of pairs: the tests between two models, and the differences in their indices."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from fitindex.analysis.analysis import Analysis
from fitindex.analysis.variance.protocol import ByContrast, Effort, differences
from fitindex.engine.info import MeasureInfo
from fitindex.engine.plugin import Index, Pairwise
from fitindex.results.pairs import Pairs, adjusted
from fitindex.results.parts import PairResult


def pair_rows(analysis: Analysis) -> list[PairResult]:
    """Return the rows for every pair of models that the call compares."""
    plan = analysis.plan
    pairs = analysis.pairs
    named = plan.selection.named
    if analysis.validation is None:
        return _rows(analysis, pairs, plan.indices, named, plan.selection.tests)
    # No pairwise test allows for validation's refits, so the indices' differences are tested.
    metrics = plan.ranking.metrics_for_new_data
    indices = {index.info.key: index for index in (*plan.indices, *metrics)}
    printed = {index.info.key for index in (*metrics, *named)}
    rows = _difference_rows(analysis, pairs, list(indices.values()), Effort.FULL)
    return [row._replace(shown_by_default=row.info.key in printed) for row in rows]


def rows_for_gate(analysis: Analysis, index: Index, pair: tuple[str, str]) -> list[PairResult]:
    """Return the rows for one pair of models, as if the call had named only this index."""
    if analysis.validation is not None:
        return _difference_rows(analysis, [pair], [index], Effort.FULL)
    tests = [test for test in analysis.plan.selection.tests if test.info.index == index.info.key]
    rows = _rows(analysis, [pair], [index], [index], tests)
    if analysis.before_bootstrap is not None:  # The last row's interval is the one that counts.
        rows += _difference_rows(analysis, [pair], [index], Effort.DEFAULT)
    return rows


def _rows(
    analysis: Analysis,
    pairs: Pairs,
    indices: Sequence[Index],
    named: Sequence[Index],
    tests: Sequence[Pairwise],
) -> list[PairResult]:
    """Return the rows of an analysis without validation, sorted by subgroup.

    The pairwise `tests` come first. Then come the differences in the `named` indices that no test
    covers, and then any other differences in `indices` that have an interval by default.
    """
    is_bootstrapped = analysis.before_bootstrap is not None
    results = analysis.variance.of_tests(tests, differences(analysis.overview.groups, pairs))
    rows = [row for test in tests for row in _with_holm(test.info, results[test.info.key])]
    if not is_bootstrapped and not analysis.in_sample:
        tested = {test.info.index for test in tests}
        untested = [
            index
            for index in named
            if index.info.kind == "estimate" and index.info.key not in tested
        ]
        rows += _difference_rows(analysis, pairs, untested, Effort.NAMED)
    by_key = {_row_key(row): row for row in rows}
    for row in _difference_rows(analysis, pairs, indices, Effort.DEFAULT):
        # A test such as "brier" has the key of its index, and the two share one row.
        earlier = by_key.get(_row_key(row))
        if earlier is None or earlier.result.status != "ok":
            by_key[_row_key(row)] = row._replace(p_holm=math.nan, shown_by_default=is_bootstrapped)
    positions = {group: position for position, group in enumerate(analysis.overview.groups)}
    return sorted(by_key.values(), key=lambda row: positions[row.group])


def _difference_rows(
    analysis: Analysis, pairs: Pairs, indices: Sequence[Index], effort: Effort
) -> list[PairResult]:
    """Return a row for the difference in each index, for each pair of models in each subgroup."""
    contrasts = differences(analysis.overview.groups, pairs)
    results = analysis.variance.of(indices, contrasts, effort) if indices and contrasts else {}
    rows = []
    for index in indices:
        by_contrast = results.get(index.info.key)
        if by_contrast:
            label = f"{analysis.overview.worded(index.info).label} difference"
            rows += _with_holm(replace(index.info, label=label), by_contrast)
    return rows


def _with_holm(info: MeasureInfo, results: ByContrast) -> list[PairResult]:
    """Return one test's results as rows, with Holm's adjustment within each subgroup."""
    by_pair = {(contrast.group, *contrast.models): result for contrast, result in results.items()}
    return adjusted(info, by_pair)


def _row_key(row: PairResult) -> tuple[Hashable, str, str, str]:
    return row.group, row.info.key, row.model, row.reference
