"""A formula that has been fitted: its predictions, their provenance, and how to refit it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np

from fitindex.arrays import Array, take
from fitindex.bundle.provenance import Provenance
from fitindex.caching import cached
from fitindex.caveats import IMPUTED_ONCE, SELECTED
from fitindex.data.sample import Sample
from fitindex.data.source import Missing, Source
from fitindex.data.table import DataTable
from fitindex.errors import InputError, counted, listing
from fitindex.models.fitted import ON_TEST
from fitindex.models.model import Fitted, Model, Scores
from fitindex.notes import Note
from fitindex.regression.coefficients import Coefficients
from fitindex.regression.diagnose import diagnose
from fitindex.regression.equation import NOTHING_FITTED
from fitindex.regression.fitting.families import Family
from fitindex.regression.fitting.fit import Fit, predict
from fitindex.regression.fitting.problem import Predictor
from fitindex.regression.formulas.encoder import Encoder
from fitindex.regression.formulas.imputer import ImputeMethod
from fitindex.regression.formulas.plan import BlockPlan
from fitindex.regression.formulas.structure import Factor, Parsed
from fitindex.regression.population import Population
from fitindex.regression.refit import (
    DesignModel,
    fit_sample,
    in_sample_provenance,
    in_sample_scores,
    sampling_design_for_tests,
    scores_of,
    search,
)
from fitindex.regression.shrinkage import NO_SLOPES, shrunken
from fitindex.regression.written import FormulaDetails

_NO_SLOPES = Note(NO_SLOPES.code, f"In the training data, {NO_SLOPES}.")
_DIVERGED = Note(
    "diverged",
    "The model's coefficients diverge, so its test predictions depend on where the fit was "
    "stopped.",
)


class _FitSettings(Protocol):
    """The fields of a `Formula` that its fit reads."""

    @property
    def offset(self) -> object: ...
    @property
    def penalty(self) -> str | None: ...
    @property
    def shrink(self) -> bool: ...
    @property
    def reference(self) -> Mapping[Hashable, Hashable] | None: ...
    @property
    def impute(self) -> ImputeMethod | None: ...


class _PreparedFormula(Protocol):
    """What a fit needs of a `FormulaModel`, whose module imports this one."""

    parsed: Parsed
    plan: BlockPlan | None
    family: Family
    training: Source
    source: Source
    training_offset: Array | None
    offset: Array | None
    population: Sample | None

    @property
    def model(self) -> _FitSettings: ...

    def read(self, source: Source, factors: Iterable[Factor]) -> tuple[Missing, Array | None]: ...


class FittedFormula(Fitted):
    """A formula fitted to the whole training sample, after any search and with any shrinkage.

    The "full" encoder and predictor have every term of the formula. The plain ones have the terms
    that a search selected, and are the same objects if there is no search.
    """

    def __init__(self, model: _PreparedFormula, training: Sample) -> None:
        self._model = model
        self._settings = model.model
        self._training = training
        offset = self._offset_for(model.training_offset, training)
        self._full_encoder = Encoder(
            model.parsed,
            training.table,
            training.subjects,
            separable=model.plan is not None,
            reference=self._settings.reference,
            impute=self._settings.impute,
        )
        self._full_predictor = self._full_encoder.predictor(model.family, offset)
        self._encoder: Encoder = self._full_encoder
        self._predictor: Predictor = self._full_predictor
        notes = []
        if model.plan is not None:
            self._select_terms(model.plan, offset)
            notes.append(_selection_note(self.selected, model.plan))
        self._fit = fit_sample(self._predictor, training, self._settings.penalty)
        notes += diagnose(self._fit, training, self._encoder.cells)
        if self._settings.shrink:
            self._fit = _shrunken(self._fit, training)
            if self._fit.shrunken:
                shrinkage_factor, _ = self._fit.shrunken
                if not shrinkage_factor:
                    notes.append(_NO_SLOPES)
        if self._fit.separated and model.source is not model.training:
            notes.append(_DIVERGED)
        self.notes = notes

    @property
    def _sampling_offset(self) -> float:
        """The log odds that case-control sampling adds.

        With them as an offset, the coefficients are the population's (King and Zeng 2001).
        """
        population = self._model.population
        case_control = None if population is None else population.design.case_control
        return 0.0 if case_control is None else case_control.offset

    def _offset_for(self, by_row: Array | None, sample: Sample) -> Array | None:
        """Each observation's offset: the formula's own, plus that of case-control sampling."""
        offset = take(by_row, sample.rows)
        if not self._sampling_offset:
            return offset
        return (np.zeros(len(sample.y)) if offset is None else offset) + self._sampling_offset

    def _select_terms(self, plan: BlockPlan, offset: Array | None) -> None:
        """Run the search, and narrow the encoder and predictor to the intercept and its choice."""
        full = self._full_encoder
        finished_search = search(plan, full, self._full_predictor, self._training)
        chosen = {plan.terms[number] for number in finished_search.terms}
        self._encoder = full.restricted_to(
            term for term in full.terms if not term or term in chosen
        )
        self.candidates = tuple(map(full.labels.of, plan.terms))
        self.selected = [full.labels.of(term) for term in self._encoder.terms if term]
        self._predictor = self._encoder.predictor(self._model.family, offset)

    def predict(self, sample: Sample) -> Scores:
        model = self._model
        if sample is self._training:
            return in_sample_scores(self._fit, self._predictor, sample)
        self._encoder.check_rowwise()
        offset = model.offset
        if sample.source is not model.source:
            _, offset = self._read(sample.source)
        predictor = self._encoder.predictor(
            model.family, self._offset_for(offset, sample), sample.table
        )
        return scores_of(predictor, predict(self._fit, predictor))

    def provenance(self, sample: Sample, scores: Scores) -> Provenance:
        caveat = ""
        if self.candidates:
            caveat = SELECTED
        elif self._encoder.imputes:
            caveat = IMPUTED_ONCE
        offset = take(self._model.training_offset, self._training.rows)
        weighted = self._model.population or self._training
        population = Population(self._encoder, weighted, offset, self._details.offset)
        coefficients = Coefficients.of(
            self._fit, self._training, population=population, caveat=caveat
        )
        coefficients.formula_details = self._details
        design = scores.model_design
        if sample is not self._training:
            return Provenance(reason=ON_TEST, model_design=design, fit=coefficients)
        if not self._fit.n_params and not self.candidates:
            return Provenance(reason=NOTHING_FITTED, model_design=design, fit=coefficients)
        return in_sample_provenance(coefficients, scores)

    def imputed(self, sample: Sample) -> str:
        imputer = self._encoder.imputer
        if imputer is None:
            return ""
        test_table = None if sample is self._training else sample.table
        return imputer.describe(self._encoder.columns, self._training.table, test_table)

    @cached
    def _details(self) -> FormulaDetails:
        training = self._training
        table = training.table
        offset = self._settings.offset
        factor = offset_factor(offset, table) if isinstance(offset, str) else None
        return FormulaDetails(
            self._encoder,
            factor,
            training.outcome,
            training.uncensored_observations,
            offset is not None and factor is None,
            self._sampling_offset,
        )

    def missing_in(self, source: Source) -> Missing:
        missing, _ = self._read(source)
        return missing

    def _read(self, source: Source) -> tuple[Missing, Array | None]:
        """The rows of another table that cannot be predicted, and that table's offset."""
        if not isinstance(self._settings.offset, str | None):
            raise InputError("To predict, give the offset as a column name.")
        return self._model.read(source, self._encoder.factors)

    def refit(self) -> Model:
        """An ordinary maximum-likelihood fit keeps its design. Any other repeats its procedure."""
        fitted = self._fit
        is_ordinary = fitted.converged and not (
            self.candidates or fitted.penalty or fitted.shrunken or self._encoder.imputes
        )
        return DesignModel(self._predictor, fitted) if is_ordinary else self.procedure

    @cached
    def procedure(self) -> DesignModel:
        """The model that learns everything again on other rows, from knots to selected terms."""
        encoder = self._full_encoder
        plan = self._model.plan
        encoder.check_rowwise()
        unshrunken = self._fit
        if self._fit.shrunken is not None:
            _, unshrunken = self._fit.shrunken
        # Refits start from the fit of all the terms, where they will fit that same design.
        full_fit = None
        if plan is None:
            full_fit = unshrunken
        elif plan.methods[-1] != "forward" and not encoder.learns:
            full_fit = fit_sample(self._full_predictor, self._training, None)
        return DesignModel(
            self._full_predictor,
            full_fit,
            encoder,
            plan,
            penalty=unshrunken.penalty,
            whole_sample=self._training,
            shrink=self._fit.shrunken is not None,
        )


def _shrunken(fitted: Fit, sample: Sample) -> Fit:
    if fitted.separated:
        raise InputError(
            "shrink=True needs finite coefficients, but some outcomes are predicted perfectly "
            '(separation). Use penalty="firth" instead.'
        )
    return shrunken(fitted, sampling_design_for_tests(sample))


def _selection_note(selected: Sequence[str], plan: BlockPlan) -> str:
    terms = f": {listing(selected, 20)}" if selected else ""
    return Note(
        "search",
        f"Stepwise selection kept {len(selected):,} of {counted(len(plan.terms), 'term')}{terms}. "
        "AIC and BIC count only the terms kept, with no penalty for the selection.",
    )


def offset_factor(text: str, table: DataTable) -> Factor:
    """An offset's text as a factor: a column's name if it can be one, or else an expression."""
    return Factor(text, text.isidentifier() or table.has(text))
