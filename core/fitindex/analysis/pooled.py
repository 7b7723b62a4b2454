"""Build one analysis from those of several imputations."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fitindex.analysis.analysis import Analysis
from fitindex.analysis.values import Values
from fitindex.analysis.variance.rubin import Rubin, pooled_values
from fitindex.methods import RUBIN, combined
from fitindex.models.imputed import Imputations
from fitindex.notes import Note
from fitindex.phrases import phrase
from fitindex.results.parts import Overview, Remark

POOLED = Note(
    "pooled",
    "Estimates, coefficients, effects and predicted risks are pooled by Rubin's rules. Test "
    "statistics are means over the imputations, with pooled p-values. Other tables and curves use "
    "the stacked imputations, so their counts are means.",
)


def pooled(analyses: Sequence[Analysis]) -> Analysis:
    """Return one analysis that pools those of several imputations by Rubin's rules."""
    imputations = Imputations([analysis.backend.whole("Pooling") for analysis in analyses])
    plan = analyses[0].plan
    for analysis in analyses[1:]:  # An optional index is on if it suits any imputation.
        keys = {index.info.key for index in plan.indices}
        for index in analysis.plan.indices:
            if index.info.key not in keys:
                plan = plan.showing(index)
    bases = [analysis.before_bootstrap for analysis in analyses if analysis.before_bootstrap]
    return Analysis(
        _pooled_overview([analysis.overview for analysis in analyses], imputations),
        plan,
        analyses[0].reference,
        imputations,
        Values(partial(pooled_values, imputations, [analysis.values for analysis in analyses])),
        Rubin(imputations, [analysis.variance for analysis in analyses]),
        lambda: pooled([analysis.ungrouped for analysis in analyses]),
        imputations=analyses,
        before_bootstrap=pooled(bases) if bases else None,
    )


def _pooled_overview(overviews: Sequence[Overview], imputations: Imputations) -> Overview:
    """Return the pooled overview. The imputations share one call, so it builds on the first's."""
    first = overviews[0]
    count = len(overviews)
    fewest, *_, most = sorted(study.samples[0].n_rows for study in imputations.studies)
    sizes = "these rows" if fewest == most else f"{fewest:,} to {most:,} rows"
    shrinkage = [
        f'The mean shrinkage factor of model "{name}" was {provenance.fit.shrinkage:.3f}'
        for name, provenance in imputations.provenances.items()
        if provenance.fit is not None and provenance.fit.shrinkage is not None
    ]
    head, *lines = first.lines
    lines += [Note("learnt", f"{sentence}.") for sentence in shrinkage]
    by_rubin = combined("Results from {} imputations were pooled by {}", f"{count:,}", RUBIN)
    pooling = [by_rubin, *shrinkage]
    groups = {group for overview in overviews for group in overview.groups}
    notes = dict.fromkeys(note for overview in overviews for note in overview.notes)
    return replace(
        first,
        lines=[head, f"Pooled over {count:,} imputations of {sizes}.", *lines],
        groups=[group for group in imputations.group_labels if group in groups],
        notes=[*notes, Remark(None, POOLED)],
        methods=[*first.methods, *(phrase("{}", text, code="pooled") for text in pooling)],
    )
