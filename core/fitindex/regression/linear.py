"""A regression from another library, rebuilt from its design and coefficients.

The coefficients are rearranged to predict the event, or the order of classes, of the comparison.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fitindex import limits
from fitindex.arrays import ALL, Array, Rows, constant
from fitindex.bundle.provenance import Provenance
from fitindex.data.outcome import Outcome
from fitindex.data.sample import Sample
from fitindex.errors import InputError, check_choice, in_quotes
from fitindex.links import LINKS, Distribution, Link, LinkName
from fitindex.models.model import Fitted, Model, Scores
from fitindex.models.output import Described, ModelOutput
from fitindex.notes import Note
from fitindex.regression.coefficients import Coefficients
from fitindex.regression.diagnose import diagnose
from fitindex.regression.fitting.design import Design
from fitindex.regression.fitting.families import FAMILIES, Family, FamilyName, family_for
from fitindex.regression.fitting.fit import Fit, verify
from fitindex.regression.fitting.problem import INTERCEPT, Predictor, Problem
from fitindex.regression.refit import DesignModel, in_sample_provenance, scores_of

_MIRRORED = Note(
    "mirrored",
    "The model was fitted for the other outcome, with an asymmetric link. The coefficients shown "
    "are that fit's with their signs reversed, and differ from those of the same link fitted for "
    "the event.",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Linear(Described):
    """A model's predictions as a design matrix and coefficients, so that its fit can be verified.

    Args:
        design: A DataFrame, an array or a sparse matrix. A row with NaN has no prediction.
        coefficients: One for each column of the design. A positive coefficient favours the second
            class. For the multinomial family they are a matrix, with a row for every class.
        intercept: The intercept, if the design lacks it. A constant column is then added.
        thresholds: What the ordinal family has in place of an intercept:
            `P(class <= j) = F(thresholds[j] - design @ coefficients)`.
        offset: A value for each row, which is added to the linear predictor.
        link: "logit", "probit", "cloglog", "loglog" or a `Link`.
        family: "binomial", "multinomial" or "ordinal".
        names: The name of each column. By default the design's own names are used.
        terms: The term that each column belongs to. By default each column is a term.
        references: The reference level of each term that has one.
        factors: The factors of each term that is an interaction. Any other term is its own only
            factor.
    """

    design: Any
    coefficients: ArrayLike
    intercept: ArrayLike | None = None
    thresholds: ArrayLike | None = None
    offset: ArrayLike | None = None
    link: LinkName | Link = "logit"
    family: FamilyName = "binomial"
    names: Sequence[str] | None = None
    terms: Sequence[str] | None = None
    references: Mapping[str, str] = field(default_factory=dict)
    factors: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def _output(
        self, classes: Sequence[Hashable] | None, outcome: Outcome, name: str
    ) -> ModelOutput:
        predictor, theta = as_predictor(self, classes, outcome, name)
        stated_link = getattr(self.link, "name", self.link)
        mirrored = self.family == "binomial" and predictor.family.link.name != stated_link
        return _LinearOutput(predictor, theta, mirrored)


class _LinearOutput(ModelOutput):
    """The predictions of a `Linear`, which are computed for the rows that are asked for."""

    def __init__(self, predictor: Predictor, theta: Array, mirrored: bool) -> None:
        self._predictor = predictor
        self._theta = theta
        self.notes = (_MIRRORED,) if mirrored else ()
        self.n_rows = predictor.design.n_rows
        self.absent = incomplete(predictor)

    def at(self, rows: Rows) -> Scores:
        predictor = self._predictor if rows is ALL else self._predictor.take(rows)
        prediction = predictor.predict(self._theta)
        link = predictor.family.link
        # A link that is no distribution function, such as the log, can leave the unit interval.
        if not isinstance(link, Distribution) and not (abs(link.p(prediction) - 0.5) <= 0.5).all():
            raise InputError(f"A model's {link.name} link gives probabilities outside [0, 1] here.")
        return scores_of(predictor, prediction)

    def verified(self, rows: Rows, sample: Sample, no_tests: str) -> Fitted | float | None:
        if len(self._theta) > limits.PARAMETERS:
            return None
        predictor = self._predictor if rows is ALL else self._predictor.take(rows)
        verification = verify(Problem(predictor, sample.y, sample.counts), self._theta)
        return (
            _Verified(verification, sample, no_tests)
            if isinstance(verification, Fit)
            else verification
        )


class _Verified(Fitted):
    """Another library's coefficients, which prove to maximise the likelihood of a sample."""

    def __init__(self, fit: Fit, sample: Sample, no_tests: str) -> None:
        self._fit = fit
        self._no_tests = no_tests
        self.notes = diagnose(fit, sample)

    def predict(self, sample: Sample) -> Scores:
        return scores_of(self._fit.problem.predictor, self._fit.prediction)

    def provenance(self, sample: Sample, scores: Scores) -> Provenance:
        provenance = in_sample_provenance(
            Coefficients.of(self._fit, sample, self._no_tests), scores
        )
        return replace(provenance, no_tests=self._no_tests)

    def refit(self) -> Model | None:
        return DesignModel.of(self._fit) if self._fit.converged else None


def as_predictor(
    linear: Linear, classes: Sequence[Hashable] | None, outcome: Outcome, model: str
) -> tuple[Predictor, Array]:
    """A `Linear` as the fitter's predictor and parameters, with the classes in the outcome's order.

    `classes` are the classes in the model's own order, if it knows them, and `model` is its name.
    """
    check_choice("family", linear.family, FAMILIES)
    if isinstance(linear.link, str):
        check_choice("link", linear.link, LINKS)
    link = LINKS[linear.link] if isinstance(linear.link, str) else linear.link
    parts, default_names = _design_parts(linear.design)
    n_rows = linear.design.shape[0]
    names = [str(name) for name in (default_names if linear.names is None else linear.names)]
    terms = names if linear.terms is None else list(linear.terms)
    theta = np.array(linear.coefficients, float)
    offset = None if linear.offset is None else np.asarray(linear.offset, float)
    if theta.shape[-1] != len(names):
        raise InputError(
            f"Model {in_quotes(model)} has {theta.shape[-1]} coefficients for {len(names)} columns."
        )

    # The fitter fixes an ordinal model's first threshold at 0, and has an intercept in its place.
    thresholds = np.array([0.0] if linear.thresholds is None else linear.thresholds, float)
    intercept = -thresholds[0] if linear.family == "ordinal" else linear.intercept
    if intercept is not None:
        theta = np.concatenate([np.reshape(intercept, (*theta.shape[:-1], 1)), theta], axis=-1)
        parts = [constant(1.0, n_rows), *parts]
        names = [INTERCEPT, *names]
        terms = [INTERCEPT, *terms]

    has_row_per_class = theta.ndim == 2
    n_classes = len(theta) if has_row_per_class else len(thresholds) + 1
    if classes is None and n_classes == 2:
        order = [0, 1]
    else:
        order = outcome.columns(classes, n_classes, model)
    family = family_for(linear.family, link, n_classes)
    if has_row_per_class:  # The fitter sets each class against the first.
        theta = (theta[order[1:]] - theta[order[0]]).ravel()
    elif n_classes > 2:
        theta = np.append(theta, thresholds[1:] - thresholds[0])
    elif order != [0, 1]:  # The model predicts the non-event.
        family = Family(family.link._mirrored())
        theta = -theta
        offset = None if offset is None else -offset
    predictor = Predictor(
        Design(parts, n_rows),
        family,
        offset,
        tuple(names),
        tuple(terms),
        linear.references,
        {term: tuple(factors) for term, factors in linear.factors.items()},
    )
    return predictor, theta


def incomplete(predictor: Predictor) -> Array | None:
    """A mask of the rows with a missing value, or None if there is no such row."""
    design = predictor.design
    offset = predictor.offset
    columns = design.dense if offset is None else [*design.dense, offset]
    # The minimum is NaN if any value is, so a complete column needs no mask.
    masks = [np.isnan(column) for column in columns if np.isnan(column.min())]
    return np.logical_or.reduce(masks) if masks else None


def _design_parts(design: Any) -> tuple[list[Any], list[Hashable]]:
    """A matrix as the parts of a `Design` (float columns or a sparse block), and its names."""
    if isinstance(design, pd.DataFrame):
        columns = [column.to_numpy(float, na_value=np.nan) for _, column in design.items()]
        return [np.ascontiguousarray(column) for column in columns], list(design.columns)
    names: list[Hashable] = [f"x{position}" for position in range(design.shape[1])]
    if hasattr(design, "tocsr"):
        from scipy.sparse import csr_array

        return [csr_array(design, dtype=float)], names
    return list(np.ascontiguousarray(np.asarray(design).T, float)), names
