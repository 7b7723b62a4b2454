"""The variance for rows with clusters, strata, sampling weights or censoring."""

from collections.abc import Mapping, Sequence

from fitindex.analysis.plan import Plan
from fitindex.analysis.values import Values
from fitindex.analysis.variance.contrasts import bare_differences, cutoff_in_sample
from fitindex.analysis.variance.curves import jackknifed_curves
from fitindex.analysis.variance.influences import Influences
from fitindex.analysis.variance.pairwise import PairwiseTests
from fitindex.analysis.variance.protocol import ByContrast, Contrast, Curve, Effort
from fitindex.analysis.variance.resampled import contrast_results
from fitindex.analysis.variance.resampler import Resampler
from fitindex.arrays import Array
from fitindex.bundle.provenance import CUTOFF_IN_SAMPLE
from fitindex.bundle.reductions import BINARY_ONLY
from fitindex.engine.plugin import Index, Pairwise
from fitindex.errors import Undefined
from fitindex.models.study import Cell, Study
from fitindex.notes import Note
from fitindex.resampling.intervals import Uncertainty
from fitindex.resampling.jackknife import Jackknife


class ByDesign:
    """Design-based variance: by linearisation given an influence function, or by the jackknife."""

    def __init__(self, study: Study, plan: Plan, values: Values) -> None:
        self._study = study
        self._plan = plan
        self._values = values
        self._tests = PairwiseTests(study, plan.runner)
        scheme = Jackknife.of(study)
        linearised = None
        if not scheme.is_needed(study):
            linearised = Influences(study, study, plan.runner, values)
        # Each run of the jackknife refits the models, so one run serves all the likely indices.
        likely = [*plan.indices, *plan.ranking.metrics_for_new_data]
        self._resampler = Resampler(scheme, study, plan.runner, values, likely, linearised)

    def of(
        self, indices: Sequence[Index], contrasts: Sequence[Contrast], effort: Effort
    ) -> dict[str, ByContrast]:
        tested = effort is not Effort.DEFAULT
        between = [contrast for contrast in contrasts if contrast.is_difference]
        why_untested = {}
        if tested and between:
            why_untested = {index.info.key: self._why_untested(index, between) for index in indices}
        if effort is Effort.FULL and any(why_untested.values()):
            raise Undefined(next(filter(None, why_untested.values())))
        results = contrast_results(self._resampler, indices, contrasts, tested=tested)
        if (
            between and effort is Effort.NAMED
        ):  # A named index shows its differences, even untested.
            for index in indices:
                key = index.info.key
                if why_untested[key] or results[key].keys().isdisjoint(between):
                    results[key] |= bare_differences(
                        self._values, index, between, why_untested[key]
                    )
        return results

    def of_tests(
        self, tests: Sequence[Pairwise], contrasts: Sequence[Contrast]
    ) -> dict[str, ByContrast]:
        """A test of an index's difference that assumes independence gives way to the design's."""
        results = self._tests.run(tests, contrasts)
        if not contrasts:  # With one model, a jackknife would run for nothing.
            return results
        for test in tests:
            if not test.info.index or test.info.design_based:
                continue
            index = self._plan.registry.find("index", test.info.index)
            if cutoff_in_sample(self._study.provenances, index, contrasts):
                continue
            by_design = self.of([index], contrasts, Effort.FULL)[index.info.key]
            for contrast, result in results[test.info.key].items():
                if result.status == "ok" or BINARY_ONLY.code in result.codes:
                    results[test.info.key][contrast] = by_design.get(contrast, result)
        return results

    def of_curve(self, curve: Curve, values: Mapping[Cell, Array]) -> dict[Cell, list[Uncertainty]]:
        return jackknifed_curves(self._study, curve, values)

    def _why_untested(self, index: Index, contrasts: Sequence[Contrast]) -> str:
        """Return the reason why an index's differences get no test, or "" if they do get one."""
        if cutoff_in_sample(self._study.provenances, index, contrasts):
            return CUTOFF_IN_SAMPLE
        if index.info.kind != "estimate":
            text = f"{index.info.label} is not an estimate, so its difference cannot be tested."
            return Note("needs_estimate", text)
        return ""
