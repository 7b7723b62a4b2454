"""One scheme, run on one study: the estimate and the uncertainty of any contrast of an index."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from fitindex.analysis.values import Values
from fitindex.analysis.variance.influences import Influences
from fitindex.analysis.variance.protocol import Contrast
from fitindex.bundle.influence import Terms
from fitindex.bundle.provenance import CUTOFF_IN_SAMPLE
from fitindex.caching import cached
from fitindex.caveats import APPARENT, with_caveats
from fitindex.data.sample import Sample
from fitindex.engine.plugin import Index
from fitindex.engine.runner import Runner
from fitindex.methods import ON_TRAINING_DATA, combined
from fitindex.models.study import Cell, Study
from fitindex.notes import Note
from fitindex.resampling.bootstrap import Bootstrap
from fitindex.resampling.intervals import Uncertainty
from fitindex.resampling.loop import run
from fitindex.resampling.scheme import IndexValues, ResampledEstimate, Run, Scheme

NOT_REFITTED = Note(
    "not_refitted",
    "No interval: these are the model's training data, and the model cannot be refitted.",
    "Give the model as a formula, or assess it on test data.",
)
FLEXIBLE = Note(
    "training_rows",
    "No interval: these are the model's training data, and a flexible model may overfit them.",
    "Use fi.validate().",
)
SKEWED = Note(
    "training_rows",
    "No interval: under a sampling design, a difference on training data has an interval only if "
    "the two regressions are not nested.",
    "Use fi.validate().",
)


class Resampler:
    """Runs a resampling scheme on a study, and caches the replicates of each index.

    `values` are the indices on the whole sample. The `likely` indices join the first run, which
    saves another later. An index needs no replicates where `influences` can replace the scheme.
    """

    def __init__(
        self,
        scheme: Scheme,
        study: Study,
        runner: Runner,
        values: Values,
        likely: Sequence[Index] = (),
        influences: Influences | None = None,
    ) -> None:
        self.scheme = scheme
        self.study = study
        self.values = values
        self._runner = runner
        self._likely = likely
        self._influences = influences
        self._linearised: dict[str, bool] = {}
        self._samples: dict[Cell, Sample] = {}
        self.estimates: dict[str, dict[Cell, ResampledEstimate]] = {}
        """The estimates of each resampled index, by key and cell, in the order of the run."""
        self.validation_run: Run | None = None

    def prepare(self, indices: Sequence[Index], contrasts: Sequence[Contrast] = ()) -> None:
        """Do together the work that `uncertainty` needs for some contrasts of some indices."""
        # Validation refits every model, and so is run only once.
        if self._pending(indices) and self.validation_run is None:
            by_scheme: dict[Scheme, list[Index]] = {}
            for index, scheme in self._pending([*indices, *self._likely]).values():
                by_scheme.setdefault(scheme, []).append(index)
            for scheme, served in by_scheme.items():
                self._run(scheme, served)
        if self._influences is not None:
            linearised = [index for index in indices if self._is_linearised(index)]
            self._influences.prepare(list(product(linearised, contrasts)))

    def estimate(self, index: Index, contrast: Contrast) -> float:
        """Return the value of a contrast, which must be one that has an `uncertainty`."""
        return _contrast_of(self._estimates_of(index, contrast)).value

    def uncertainty(self, index: Index, contrast: Contrast) -> Uncertainty | None:
        """Return a contrast's uncertainty, or None if it has no value or was not resampled.

        Call `prepare` first.
        """
        linearised = None
        if self._influences is not None and self._is_linearised(index):
            linearised = self._influences.uncertainty(index, contrast)
            if linearised is None:
                return None
        estimates = self._estimates_of(index, contrast)
        if len(estimates) < len(contrast.cells):
            return None
        estimate = _contrast_of(estimates)
        if math.isnan(estimate.value):
            return None
        if contrast.minus is not None and math.isinf(estimate.value):
            return Uncertainty(math.nan)
        sample = self._sample_of(contrast)
        level = self.study.settings.level
        why_no_inference = self._why_no_inference(index, contrast, sample)
        if why_no_inference is not None:
            return Uncertainty(math.nan, note=why_no_inference)
        uncertainty = linearised or self.scheme.uncertainty(estimate, sample, level)
        reasons = [self.values.at(index, cell).no_std_error for cell in contrast.cells]
        if any(reasons) and uncertainty.limits is None:
            return Uncertainty(math.nan, note=Note.of("No interval.", next(filter(None, reasons))))
        if not self.scheme.validates:  # Such a scheme has a variance, and caveats, of its own.
            uncertainty = uncertainty._replace(caveat=sample.design.caveat)
        if contrast.is_change:
            return uncertainty
        return self._qualified(uncertainty, index, contrast, estimates)

    def is_between_rival_fits(self, contrast: Contrast) -> bool:
        """Whether a difference is between two fits to these rows that are known not to be nested.

        Only then is it about normal on training rows. Between nested fits it is skewed.
        """
        model, reference = (self.study.provenances[name] for name in contrast.models)
        return contrast.group is None and model.nested_with(reference) is False

    def _pending(self, indices: Sequence[Index]) -> dict[str, tuple[Index, Scheme]]:
        """Return by key the indices that still need replicates, each with the scheme to use."""
        not_resampled = [
            index
            for index in indices
            if index.info.kind == "estimate" and index.info.key not in self.estimates
        ]
        self.values.prepare(not_resampled)
        pending = {}
        for index in not_resampled:
            has_value = any(result.status == "ok" for result in self.values.of(index).values())
            if self._is_linearised(index) or not (has_value or self.scheme.validates):
                continue
            scheme = self.scheme.variant_for(index.info)
            if scheme is not None:
                pending[index.info.key] = index, scheme
        return pending

    def _is_linearised(self, index: Index) -> bool:
        """Whether the index's influence function can stand in for the scheme in every cell."""
        if self._influences is not None and index.info.key not in self._linearised:
            self._linearised[index.info.key] = not index.info.noise_inflated and all(
                terms is not None and self._is_unmoved_by_refit(model, terms)
                for (_, model), terms in self._influences.terms(index).items()
            )
        return self._linearised.get(index.info.key, False)

    def _is_unmoved_by_refit(self, model: str, terms: Terms) -> bool:
        """Whether a refit of the model leaves an index with these terms unchanged, to first order.

        That holds for a model that is not refitted. It also holds for a proper scoring rule at the
        maximum of the likelihood.
        """
        if self._in_sample.get(model, NOT_REFITTED) is NOT_REFITTED:
            return True
        provenance = self.study.scored[model].provenance
        is_plain_fit = provenance.maximum_likelihood_fit is not None and not (
            provenance.no_tests or provenance.caveat
        )
        return is_plain_fit and all(term.proper for term in terms)

    def _run(self, scheme: Scheme, indices: Sequence[Index]) -> None:
        """Draw the replicates of some indices, and store their estimates in every cell."""
        measure = IndexValues(self._runner, indices)
        cells = self.study.cells
        if scheme.validates:  # One run serves the subgroups and all the rows.
            cells = list(dict.fromkeys([*self.study.ungrouped().cells, *cells]))
        finished = run(scheme, self.study, cells, measure, len(indices))
        if scheme.validates:
            finished = finished.complete()
            self.validation_run = finished
        for cell in finished.cells:
            values = np.array([self.values.at(index, cell).value for index in indices])
            estimates = scheme.estimates(finished, cell, values, measure)
            for index, estimate in zip(indices, estimates, strict=True):
                self.estimates.setdefault(index.info.key, {})[cell] = estimate

    def _estimates_of(self, index: Index, contrast: Contrast) -> list[ResampledEstimate]:
        """Return the estimate in each of the contrast's cells that has one."""
        if self._is_linearised(index):
            return [
                ResampledEstimate(self.values.at(index, cell).value, np.empty(0))
                for cell in contrast.cells
            ]
        by_cell = self.estimates.get(index.info.key, {})
        return [by_cell[cell] for cell in contrast.cells if cell in by_cell]

    def _sample_of(self, contrast: Contrast) -> Sample:
        """Return the rows whose design gives the degrees of freedom. A change uses all rows."""
        group, model = contrast.cell
        cell = (None if contrast.is_change else group, model)
        if cell not in self._samples:
            self._samples[cell] = self.study.sample_at(*cell)
        return self._samples[cell]

    def _why_no_inference(self, index: Index, contrast: Contrast, sample: Sample) -> str | None:
        """Return why a contrast's standard error is withheld, or None if it is not withheld.

        The reason is empty where the value's own note already gives it.
        """
        if self.scheme.validates:
            return None
        choosers = self._chose_cutoff(index, contrast)
        # A cutoff moves in jumps, which only the bootstrap can follow, by choosing it again.
        chosen_again = isinstance(self.scheme, Bootstrap) and all(
            self.study.scored[model].provenance.cutoff_in_sample for model in choosers
        )
        if choosers and not chosen_again:
            return "" if contrast.minus is None else CUTOFF_IN_SAMPLE
        if any(self._in_sample.get(model) is NOT_REFITTED for model in contrast.models):
            return NOT_REFITTED
        return sample.design.why_no_inference or None

    def _chose_cutoff(self, index: Index, contrast: Contrast) -> list[str]:
        """Return the contrast's models that chose the index's cutoff on the rows being scored."""
        if not index.info.at_cutoff or self.scheme.validates:
            return []
        scored = self.study.scored
        return [
            model
            for group, model in contrast.cells
            if scored[model].provenance.chose_cutoff_on(group)
        ]

    def _qualified(
        self,
        uncertainty: Uncertainty,
        index: Index,
        contrast: Contrast,
        estimates: list[ResampledEstimate],
    ) -> Uncertainty:
        """Return the uncertainty with any caveats for training rows or for a noisy index."""
        reasons = [self._in_sample[model] for model in contrast.models if model in self._in_sample]
        is_apparent = bool(reasons or self._chose_cutoff(index, contrast))
        if is_apparent:
            uncertainty = uncertainty._replace(
                method=combined(ON_TRAINING_DATA, uncertainty.method),
                no_interval=next(filter(None, reasons), uncertainty.no_interval),
                caveat=with_caveats(APPARENT, uncertainty.caveat),
            )
        if index.info.noise_inflated:
            uncertainty = self.scheme.widened(uncertainty, self.study.settings.level, *estimates)
        under_design = not self._sample_of(contrast).design.simple
        may_be_skewed = is_apparent and contrast.is_difference and under_design
        if may_be_skewed and not uncertainty.note and not self.is_between_rival_fits(contrast):
            uncertainty = uncertainty._replace(no_interval=SKEWED)
        return uncertainty

    @cached
    def _in_sample(self) -> dict[str, str]:
        """The models that are scored on their training rows, each with why it gets no interval.

        The reason is empty for a model that does get one.
        """
        reasons: dict[str, str] = {}
        if not self.scheme.refits or self.scheme.validates:
            return reasons
        for name, scored in self.study.scored.items():
            if not scored.provenance.in_sample:
                continue
            if scored.fitted.refit() is None:
                reasons[name] = NOT_REFITTED
            elif scored.provenance.is_regression or isinstance(self.scheme, Bootstrap):
                reasons[name] = ""  # The bootstrap is run only if the caller asks for intervals.
            else:
                reasons[name] = FLEXIBLE
        return reasons


def _contrast_of(estimates: Sequence[ResampledEstimate]) -> ResampledEstimate:
    """Return the only estimate, or the first of two minus the second."""
    first, *others = estimates
    return first.minus(others[0]) if others else first
