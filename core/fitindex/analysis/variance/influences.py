"""The standard errors of indices that state their influence function, without replicates."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial

import numpy as np

from fitindex.analysis.values import Values
from fitindex.analysis.variance.protocol import Contrast
from fitindex.arrays import Array
from fitindex.bundle.bundle import Bundle
from fitindex.bundle.estimate import Term
from fitindex.bundle.influence import Terms, at_observations, variance
from fitindex.bundle.pair import Pair
from fitindex.data.linearised import DELTA, Units
from fitindex.data.sample import Sample
from fitindex.engine.plugin import Index
from fitindex.engine.result import Result
from fitindex.engine.runner import Runner
from fitindex.errors import PluginError, Undefined
from fitindex.methods import combined
from fitindex.models.study import Backend, Cell, Study
from fitindex.notes import Note
from fitindex.resampling.intervals import Uncertainty

FEW_EVENTS = Note("few_events", "The standard error needs at least 5 events and 5 non-events.")
_FEWEST_EVENTS = 5
_MOST_CACHED_NUMBERS = 16_000_000
"""The most deviations that are cached, for use again in the differences between models."""

_Tasks = dict[str, Callable[[], None]]


def _terms_of(result: Result) -> Terms | None:
    """Return the terms of a result's influence function, or None if it states none."""
    if result.influence is None or not result.influence._terms:
        return None
    return result.influence._terms


class Influences:
    """Standard errors by linearisation (the delta method), with the predictions taken as fixed.

    `study_with_design` is the study if its rows are not independent, and otherwise None.
    `wording` is a template for the Methods paragraph, in which "{}" stands for the method's name.
    """

    def __init__(
        self,
        backend: Backend,
        study_with_design: Study | None,
        runner: Runner,
        values: Values,
        wording: str = "{}",
    ) -> None:
        self._backend = backend
        self._study = study_with_design
        self._runner = runner
        self._values = values
        self._wording = wording
        self._terms: dict[str, dict[Cell, Terms | None]] = {}
        self._uncertainties: dict[tuple[str, Contrast], Uncertainty] = {}
        self._designs: dict[tuple[Hashable, Sample], tuple[Sample, Units]] = {}
        self._deviations: dict[tuple[Cell, Term], Array] = {}
        self._n_cached_numbers = 0

    def terms(self, index: Index) -> dict[Cell, Terms | None]:
        """Return the index's influence function, or None, in each cell where it has a value."""
        if index.info.key not in self._terms:
            results = self._values.of(index) if index.info.kind == "estimate" else {}
            self._terms[index.info.key] = {
                cell: _terms_of(result) for cell, result in results.items() if result.status == "ok"
            }
        return self._terms[index.info.key]

    def is_stated(self, index: Index) -> bool:
        """Whether the index states an influence function wherever it has a value."""
        return all(self.terms(index).values())

    def uncertainty(self, index: Index, contrast: Contrast) -> Uncertainty | None:
        """Return what `prepare` computed, or None if the index has no influence function there."""
        return self._uncertainties.get((index.info.key, contrast))

    def prepare(self, wanted: Sequence[tuple[Index, Contrast]]) -> None:
        """Compute the uncertainty of some contrasts together, so that each bundle is built once."""
        pending: dict[Contrast, list[Index]] = {}
        for index, contrast in wanted:
            terms = self.terms(index)
            is_stated = all(terms.get(cell) is not None for cell in contrast.cells)
            if is_stated and (index.info.key, contrast) not in self._uncertainties:
                pending.setdefault(contrast, []).append(index)

        def tasks(*bundles: Bundle, pair: Pair | None = None) -> _Tasks:
            contrast = Contrast(*[(bundle.group, bundle.model) for bundle in bundles])
            return {
                index.info.key: partial(self._compute_and_cache, index, contrast, bundles, pair)
                for index in pending.get(contrast, ())
            }

        cells = [contrast.cell for contrast in pending if contrast.minus is None]
        if cells:
            self._backend.over_models(tasks, cells)
        pairs = list(
            dict.fromkeys(contrast.models for contrast in pending if contrast.is_difference)
        )
        if pairs:
            self._backend.over_pairs(
                pairs, lambda pair: tasks(pair.model, pair.reference, pair=pair)
            )
        for change in (contrast for contrast in pending if contrast.is_change):
            study = self._backend.whole("A change between subgroups")
            for task in tasks(*[study.bundle(*cell) for cell in change.cells]).values():
                task()

    def _compute_and_cache(
        self, index: Index, contrast: Contrast, bundles: Sequence[Bundle], pair: Pair | None
    ) -> None:
        """Cache the uncertainty of one contrast, or a note on why it could not be computed."""
        answer = self._runner.attempt(index, self._compute, index, contrast, bundles, pair)
        if isinstance(answer, Undefined | PluginError):
            answer = Uncertainty(math.nan, note=Note.of("No interval.", answer.note))
        self._uncertainties[index.info.key, contrast] = answer

    @np.errstate(all="ignore")
    def _compute(
        self, index: Index, contrast: Contrast, bundles: Sequence[Bundle], pair: Pair | None
    ) -> Uncertainty:
        """Compute the uncertainty of one contrast from the bundles of its cells."""
        for cell, bundle in zip(contrast.cells, bundles, strict=True):
            outside_largest_class = sum(bundle.class_subjects) - max(bundle.class_subjects)
            if outside_largest_class < _FEWEST_EVENTS:
                raise Undefined(FEW_EVENTS)
            if reason := self._values.at(index, cell).no_std_error:
                raise Undefined(reason)
        terms = [self.terms(index)[cell] or {} for cell in contrast.cells]
        if self._study is None:
            std_error = math.sqrt(variance(pair or bundles[0], *terms))
            return Uncertainty(std_error, bundles[0].n - 1, combined(self._wording, DELTA))
        designs = self._designs_of(self._study, contrast)
        # The second cell, if there is one, is subtracted. The sum's norm is the standard error.
        total: Array | float = 0.0
        for sign, bundle, influence, design in zip((1, -1), bundles, terms, designs, strict=False):
            for term, slope in influence.items():
                deviations = self._deviations_of(bundle, term, *design, keep=not contrast.is_change)
                total = total + sign * slope * deviations
        sample, units = designs[0]
        if contrast.is_change:
            sample = self._study.scored[contrast.model].sample
        method = combined(self._wording, units.method)
        return Uncertainty(float(np.linalg.norm(total)), sample.design.df, method)

    def _designs_of(self, study: Study, contrast: Contrast) -> list[tuple[Sample, Units]]:
        """Return each cell's sample and sampling units. The units of the two cells line up."""
        if contrast.is_change:
            samples = [study.sample_at(*cell) for cell in contrast.cells]
            units = Units.aligned([(sample.design, sample.counts) for sample in samples])
            return list(zip(samples, units, strict=True))
        group, model = contrast.cell
        key = group, study.scored[model].sample
        if key not in self._designs:
            sample = study.sample_at(group, model)
            self._designs[key] = sample, Units(sample.design, sample.counts)
        return [self._designs[key]] * len(contrast.cells)

    def _deviations_of(
        self, bundle: Bundle, term: Term, sample: Sample, units: Units, *, keep: bool
    ) -> Array:
        """Return one term's deviations, whose sum of squares is its design-based variance.

        With `keep`, they are read from the cache or, if there is room, added to it.
        """
        key = (bundle.group, bundle.model), term
        if keep and key in self._deviations:
            return self._deviations[key]
        influence = term.f(bundle) if term.of_everyone else at_observations(bundle, term)
        if sample.censoring is not None and not term.of_everyone:
            influence = sample.censoring.influence(influence)
        deviations = units.deviations(influence)
        if keep and self._n_cached_numbers + len(deviations) <= _MOST_CACHED_NUMBERS:
            self._n_cached_numbers += len(deviations)
            self._deviations[key] = deviations
        return deviations
