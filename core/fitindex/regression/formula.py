"""A formula as the caller gives it, and what it needs of a table before it is fitted."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from fitindex import limits
from fitindex.arrays import Array
from fitindex.caching import cached
from fitindex.data.column import Column, Levels, as_column, missing_in
from fitindex.data.outcome import Claim, Outcome
from fitindex.data.sample import Sample
from fitindex.data.source import Missing, Source, lacking, merged
from fitindex.data.table import DataTable
from fitindex.errors import InputError, check_choice, in_quotes
from fitindex.links import LINKS, LinkName
from fitindex.models.model import Candidate, Fitted, OutcomeColumn, Specification
from fitindex.regression.equation import Equation, split_link
from fitindex.regression.fitted_formula import FittedFormula, offset_factor
from fitindex.regression.fitting.families import FAMILIES, FamilyName, family_for
from fitindex.regression.formulas.expression import Expression
from fitindex.regression.formulas.imputer import Transformer, check_imputer
from fitindex.regression.formulas.parse import parse
from fitindex.regression.formulas.plan import BlockPlan, Direction
from fitindex.regression.formulas.references import check_references, find_level
from fitindex.regression.formulas.structure import Factor, Parsed, Term, formula_text

Penalty = Literal["firth"]


@dataclass(frozen=True, eq=False)
class Formula(Specification):
    """A regression for fitindex to fit, such as "survived ~ age + sex".

    Args:
        formula: The outcome and the terms, in formulaic's syntax. A dot stands for the columns that
            have no other role.
        link: "logit", "probit", "cloglog" or "loglog". The multinomial family has only the logit.
        family: "binomial", "multinomial" or "ordinal".
        classes: The order of the outcome's classes, for the multinomial and ordinal families.
        offset: A part of the linear predictor that is not estimated: a column, an expression such
            as "log(years)", an `Equation`, or an array. Only the binomial family takes one.
        select: "forward" or "backward", to choose among the terms as `stepwise` does. The search is
            repeated in every resample.
        penalty: "firth" applies Firth's penalty, which gives finite estimates under separation. It
            needs the binomial family, and cannot be combined with `select`.
        shrink: If True, the slopes are multiplied by a shrinkage factor that allows for
            overfitting. It needs the binomial family, and cannot be combined with `select` or
            `penalty`.
        reference: The reference level of each of some columns, by code or value label, as in
            {"educ": "College"}. Those columns are treated as categorical.
        base: The class that a multinomial model compares the other classes with, by code or value
            label. It cannot be combined with `classes`, whose first class is the base.
        impute: "median" or a scikit-learn imputer, to fill in missing predictors instead of
            dropping their rows. The imputation is learnt from each training set. A categorical
            predictor gets its commonest level.
    """

    _trains = True

    formula: str
    _: KW_ONLY
    link: LinkName = "logit"
    family: FamilyName = "binomial"
    classes: Sequence[Hashable] | None = None
    offset: object = None
    select: Direction | None = None
    penalty: Penalty | None = None
    shrink: bool = False
    reference: Mapping[Any, Hashable] | None = None
    base: Hashable = None
    impute: Literal["median"] | Transformer | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.formula, str):
            raise InputError(f'A formula is text, such as "y ~ x", not {self.formula!r}.')
        self._check_family()
        self._check_selection_and_penalty()
        self._normalise_offset()
        self._check_other_options()

    def _check_family(self) -> None:
        check_choice("link", self.link, LINKS)
        check_choice("family", self.family, FAMILIES)
        if self.family == "multinomial" and self.link != "logit":
            raise InputError("The multinomial family has only the logit link.")
        if self.family != "binomial" and self.offset is not None:
            raise InputError("Only the binomial family takes an offset.")
        if self.family == "binomial" and self.classes is not None:
            raise InputError(
                'classes= needs family="ordinal" or "multinomial". Otherwise use event=.'
            )

    def _check_selection_and_penalty(self) -> None:
        if self.select is not None:
            check_choice("select method", self.select, get_args(Direction))
        if self.penalty is not None:
            check_choice("penalty", self.penalty, get_args(Penalty))
            if self.family != "binomial" or self.select is not None:
                raise InputError(
                    "Firth's penalty needs the binomial family, and cannot be combined with "
                    "select=."
                )

    def _normalise_offset(self) -> None:
        """Reduce an offset that is an equation, or that states its link, to its right side."""
        if isinstance(self.offset, Equation):
            object.__setattr__(self, "offset", self.offset.text)
        if isinstance(self.offset, str):
            stated_link, text = split_link(self.offset)
            if stated_link not in (None, self.link):
                raise InputError(
                    f"The offset states the {stated_link} link, but link={self.link!r} was given."
                )
            object.__setattr__(self, "offset", text)

    def _check_other_options(self) -> None:
        if not isinstance(self.shrink, bool | np.bool_):
            raise InputError(f"shrink= must be True or False, not {self.shrink!r}.")
        if self.shrink and (self.family != "binomial" or self.select or self.penalty):
            raise InputError(
                "shrink=True needs the binomial family, and cannot be combined with select= or "
                "penalty=."
            )
        if self.reference is not None and (
            not isinstance(self.reference, Mapping)
            or any(level is None for level in self.reference.values())
        ):
            raise InputError('reference= maps columns to levels, as in {"educ": "College"}.')
        if self.impute is not None:
            check_imputer(self.impute)
        if self.base is not None and (self.family != "multinomial" or self.classes is not None):
            raise InputError(
                'base= needs family="multinomial". With classes=, leave out base=: the first '
                "class is the base."
            )

    def _structure(self, others: Sequence[Hashable], find: Callable[[str], Hashable]) -> Parsed:
        """Parse the formula. A dot stands for `others`, and `find` looks a name up in the table."""
        return parse(self.formula, others, find)

    def _search(self, parsed: Parsed) -> BlockPlan | None:
        """The plan by which terms are selected, or None if they all stay."""
        if not self.select:
            return None
        all_but_intercept = tuple(term for term in parsed.terms if term)
        return BlockPlan((all_but_intercept,), (self.select,))

    def _outcome(self, table: DataTable | None) -> OutcomeColumn | None:
        factor = self._structure((), str if table is None else table.find).outcome
        return None if factor is None else _FormulaOutcome(factor)

    def _candidate(self, name: str, training: Source, source: Source) -> Candidate:
        return FormulaModel(name, self, training, source)

    def __str__(self) -> str:
        settings: list[str] = []
        if self.family != "binomial":
            settings.append(self.family)
        if self.link != "logit":
            settings.append(self.link)
        if self.offset is not None:
            settings.append(f"offset {self.offset}" if isinstance(self.offset, str) else "offset")
        if self.select:
            settings.append(f"{self.select} selection")
        if self.penalty:
            settings.append("Firth")
        if self.shrink:
            settings.append("shrunken")
        if self.base is not None:
            settings.append(f"base {self.base}")
        for column, level in (self.reference or {}).items():
            settings.append(f"{column} against {level}")
        if self.impute is not None:
            method = self.impute if isinstance(self.impute, str) else type(self.impute).__name__
            settings.append(f"imputed by {method}")
        return f"{self.formula} ({', '.join(settings)})" if settings else self.formula


@dataclass(frozen=True, eq=False, kw_only=True)
class ParsedFormula(Formula):
    """A formula that fitindex put together. Its text is for show, and is never parsed.

    Rows must also be complete for the factors in `also`, as every step of a search shares its rows.
    """

    parsed: Parsed
    plan: BlockPlan | None = None
    also: tuple[Factor, ...] = ()

    @classmethod
    def of(cls, outcome: Factor, terms: Sequence[Term], **settings: Any) -> "ParsedFormula":
        """The model with an intercept and these terms."""
        text = formula_text(outcome, [(), *terms])
        return cls(text, parsed=Parsed.of(outcome, [(), *terms]), **settings)

    def _structure(self, others: Sequence[Hashable], find: Callable[[str], Hashable]) -> Parsed:
        return self.parsed

    def _search(self, parsed: Parsed) -> BlockPlan | None:
        return self.plan

    def __str__(self) -> str:
        text = super().__str__()
        return text if self.plan is None else f"{text} (stepwise)"


class FormulaModel(Candidate):
    """A `Formula` that has been read against its tables, and is ready to be fitted.

    It is fitted on `training` and scored on `source`, which are the same without a test set.
    """

    training_missing: Missing
    population: Sample | None = None
    """If the training sample is case-control: that sample, weighted to the prevalence."""

    def __init__(self, name: str, model: Formula, training: Source, source: Source) -> None:
        self.name = name
        self.model = model
        self.training = training
        self.source = source
        self.text = str(model)
        table = training.require_table(f"The formula {model.formula!r}")
        not_in_dot: set[Hashable] = set(training.roles)
        if isinstance(model.offset, str):
            not_in_dot.update(Expression(offset_factor(model.offset, table), table).columns)
        self.parsed = model._structure(table.other_than(not_in_dot), table.find)
        # The empty term is the intercept, which holds an ordinal model's first threshold.
        if model.family == "ordinal" and () not in self.parsed.terms:
            self.parsed = self.parsed._replace(terms=((), *self.parsed.terms))
        self.plan = model._search(self.parsed)
        factors = list(self.parsed.factors)
        if isinstance(model, ParsedFormula):
            factors += model.also
        if model.reference:
            check_references(model.reference, factors, table)
        if model.shrink and (self.plan or () not in self.parsed.terms):
            raise InputError(
                f"Model {in_quotes(name)} cannot use shrink=True, which needs an intercept and no "
                "stepwise selection."
            )
        self.training_missing, self.training_offset = self.read(training, factors)
        self.missing = self.training_missing
        self.offset = self.training_offset
        if source is not training:
            self.missing, self.offset = self.read(source, factors)

    def read(self, source: Source, factors: Iterable[Factor]) -> tuple[Missing, Array | None]:
        """The rows of a source that lack a predictor or the offset, and the offset's values."""
        table = source.require_table("A formula")
        missing: Missing = {}
        for factor in factors:
            if factor == self.parsed.outcome:
                raise InputError(
                    f"Model {in_quotes(self.name)} has its outcome {factor.text!r} as a predictor."
                )
            # This runs even with an imputer, as it refuses a factor that cannot be read.
            missing_for_factor = Expression(factor, table).missing(source)
            if self.model.impute is None:
                missing |= missing_for_factor
        offset_argument = self.model.offset
        if offset_argument is None:
            return missing, None
        if not isinstance(offset_argument, str) and self.source is not self.training:
            raise InputError("With test=, give the offset as a column name.")
        if isinstance(offset_argument, str):
            offset_argument = evaluate_column(offset_factor(offset_argument, table), source)
        offset = source.numbers(offset_argument, "offset").astype(float)
        if np.isinf(offset).any():
            raise InputError(
                f"The offset of model {in_quotes(self.name)} is infinite in some rows."
            )
        if (mask := missing_in(offset)) is not None:
            missing = merged(missing, {lacking("offset"): mask})
        return missing, offset

    def predictors(self) -> Mapping[Hashable, bool]:
        table = self.training.require_table("A formula")
        expressions = [Expression(factor, table) for factor in self.parsed.factors]
        categorical = {table.find(name) for name in self.model.reference or ()}
        categorical.update(*(expression.categorical_columns for expression in expressions))
        names = [name for expression in expressions for name in expression.columns]
        return {name: name in categorical for name in names}

    def adopt_prevalence(self, training: Sample) -> float:
        """Fit with the offset of the sampling, which shifts only the intercept."""
        assert training.design.case_control is not None
        if self.family.link.name != "logit":
            raise InputError(
                f"prevalence= needs the logit link, not {self.family.link.name}. With another "
                "link, case-control sampling changes the slopes, so give sampling_weights=."
            )
        self.population = training
        return training.design.case_control.offset

    def claim(self) -> Claim:
        model = self.model
        classes = model.classes if model.base is None else self._classes_from_base
        return Claim(classes, model.family != "binomial", True, model.family == "ordinal")

    @cached
    def _classes_from_base(self) -> list[Hashable]:
        """The outcome's classes, with the base first."""
        source = self.training
        classes = source.outcome.observed().labels if isinstance(source.outcome, Levels) else ()
        if len(classes) < 3:
            raise InputError("base= needs three or more classes. With two, use event=.")
        value_labels = source.require_table("base").value_labels.get(source.outcome_name, ())
        base = find_level(self.model.base, classes, value_labels, source.outcome_name, "base")
        return [classes[base], *classes[:base], *classes[base + 1 :]]

    def prepare(self, outcome: Outcome) -> None:
        """Choose the family, once all the models have agreed on the outcome's classes."""
        if len(outcome.classes) > limits.FITTED_CLASSES:
            raise InputError(
                f"The outcome {outcome.name!r} has {len(outcome.classes):,} values, and the limit "
                f"for a formula is {limits.FITTED_CLASSES} classes."
            )
        if self.model.base is not None and outcome.positions(self._classes_from_base[:1]) != [0]:
            raise InputError(
                f"Model {in_quotes(self.name)} cannot set its base class beside an ordinal model, "
                "as the models share one order of the classes. Leave out base=, which changes no "
                "prediction."
            )
        self.family = family_for(self.model.family, LINKS[self.model.link], len(outcome.classes))

    def fit(self, sample: Sample) -> Fitted:
        # A fold or resample reuses the design that was encoded for the whole sample.
        if not sample.is_whole:
            return self._whole_fit.procedure.fit(sample)
        self._whole_fit: FittedFormula = FittedFormula(self, sample)
        return self._whole_fit


@dataclass(frozen=True)
class _FormulaOutcome:
    """The left side of a formula, as an `OutcomeColumn`."""

    factor: Factor

    @property
    def text(self) -> str:
        return self.factor.text

    def columns(self, table: DataTable) -> Sequence[Hashable]:
        return list(Expression(self.factor, table).columns)

    def values(self, source: Source) -> Column | str:
        return evaluate_column(self.factor, source)


def evaluate_column(factor: Factor, source: Source) -> Column | str:
    """An outcome or offset on every row of a source, missing wherever one of its columns is.

    A factor that only names a column is returned as that name, for the source to read.
    """
    table = source.require_table(repr(factor.text))
    if factor.is_name:
        return factor.text
    expression = Expression(factor, table)
    value = expression.evaluate(table, {})
    if isinstance(value, tuple):  # C() returns a named tuple around its values.
        value = getattr(value, "values", value)
    column = as_column(value, factor.text)
    masks = [mask for name in expression.columns if (mask := source.missing_in(name)) is not None]
    if not masks:
        return column
    is_missing = np.logical_or.reduce(masks)
    if isinstance(column, Levels):
        return replace(column, codes=np.where(is_missing, -1, column.codes))
    return np.where(is_missing, np.nan, column)
