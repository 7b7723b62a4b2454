"""Regressions and their predictors, in the words of a Methods section."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from fitindex.bundle.fit import RegressionFit
from fitindex.errors import counted
from fitindex.methods import Method
from fitindex.notes import Note
from fitindex.phrases import labelled, models_named, phrase, series, spelt_out
from fitindex.results.labels import TIMES

_MOST_MODELS = 12
_MOST_TERMS = 40
_LINKS = {"logit": "logistic", "cloglog": "complementary log-log", "loglog": "log-log"}
_FEWEST_TERMS_CITED = 4
"""Naming a model takes fewer words than listing this many of its terms."""
_FIRST_RESTRICTED_SPLINE = Method("a {} of {} ({}; Harrell 2015)", "Harrell (2015)")
_CURVES = {
    "rcs": "restricted cubic spline",
    "bs": "B-spline",
    "cr": "natural cubic spline",
    "cs": "natural cubic spline",
    "cc": "cyclic cubic spline",
    "poly": "polynomial",
}
_CALL = re.compile(r"(?P<function>\w+)\((?P<argument>`[^`]+`|[\w.]+(\([^()]*\))?)(?P<rest>,.*)?\)")
"""A call such as rcs(age, 4), whose first argument is a column or one call on columns."""
_DEGREE = re.compile(r",\s*(?:degree\s*=\s*)?(\d+)")


class _EncodedFactor(Protocol):
    text: str
    state: Mapping[str, Mapping[str, Any]]
    """What each transform in the factor estimated from the training data, such as its knots."""


class _Encoder(Protocol):
    factors: Mapping[Hashable, _EncodedFactor]


class _FormulaDetails(Protocol):
    encoder: _Encoder


@runtime_checkable
class _FormulaFit(Protocol):
    """What this module reads of a fit from the package `regression`, which it may not import."""

    formula_details: _FormulaDetails | None


class _Factor(NamedTuple):
    """A factor of a term, with the columns that it reads and the knots of any spline in it."""

    text: str
    columns: tuple[str, ...]
    knots: tuple[float, ...]


class _Term(NamedTuple):
    """A term's factors, in the order of the formula."""

    factors: tuple[_Factor, ...]

    @property
    def identity(self) -> frozenset[_Factor]:
        """What makes a:b the same term as b:a."""
        return frozenset(self.factors)


def describe_regressions(
    fits_by_estimation: Mapping[str, Mapping[str, RegressionFit]], *, pooled: bool
) -> list[str]:
    """Write a sentence for each kind of regression, which lists the predictors of each model.

    The fits are grouped by how they were estimated, and then named. With `pooled`, they are those
    of the first of several imputations.
    """
    writer = _TermWriter(pooled=pooled)
    sentences: list[str] = []
    for estimation, fits in fits_by_estimation.items():
        fits_by_kind: dict[str, dict[str, RegressionFit]] = {}
        for name, fit in fits.items():
            fits_by_kind.setdefault(_kind_of(fit), {})[name] = fit
        for kind, alike in fits_by_kind.items():
            sentences += _describe_alike(kind, estimation, alike, writer)
    return sentences


def _kind_of(fit: RegressionFit) -> str:
    """Name a regression as a paper would, such as "logistic regression"."""
    if fit.family == "multinomial":
        return "multinomial logistic regression"
    link = _LINKS.get(fit.link.name, fit.link.name)
    if fit.family == "ordinal":
        link = f"proportional-odds {link}" if fit.link.name == "logit" else f"cumulative {link}"
    return f"{link} regression"


def _describe_alike(
    kind: str, estimation: str, fits: Mapping[str, RegressionFit], writer: "_TermWriter"
) -> list[str]:
    """Describe regressions of one kind, from the smallest, each by what it adds to another."""
    terms = {name: _terms_of(fit) for name, fit in fits.items()}
    names = sorted(fits, key=lambda name: len(terms[name]))[:_MOST_MODELS]
    clauses: list[str] = []
    for position, name in enumerate(names):
        earlier = {other: terms[other] for other in names[:position]}
        clauses.append(_describe_predictors(fits[name], terms[name], earlier, writer))
    if len(fits) == 1:
        model = f"a {kind} model" if "~" in names[0] else f'a {kind} model ("{names[0]}")'
        return [phrase("We fitted {} by {}, with {}", model, estimation, clauses[0])]
    models = f"{spelt_out(len(fits))} {kind} models"
    clauses = [
        # A model that was given no name is called by its formula, which the words replace.
        phrase("{} with {}", "one" if "~" in name else f'"{name}",', clause)
        for name, clause in zip(names, clauses, strict=True)
    ]
    if len(fits) > len(names):
        clauses.append(counted(len(fits) - len(names), "larger model"))
    return [phrase("We fitted {} by {}: {}", models, estimation, series(clauses, separator="; "))]


def _describe_predictors(
    fit: RegressionFit,
    terms: Sequence[_Term],
    earlier: Mapping[str, Sequence[_Term]],
    writer: "_TermWriter",
) -> str:
    """List a model's terms, or only those that it adds to one of the `earlier` models."""
    base = _largest_nested(terms, earlier)
    inherited = set() if base is None else {term.identity for term in earlier[base]}
    added = [term for term in terms if term.identity not in inherited]
    phrases = [writer.term(term) for term in added[:_MOST_TERMS]]
    if len(added) > _MOST_TERMS:
        phrases.append(counted(len(added) - _MOST_TERMS, "other term"))
    has_intercept = fit.predictor.intercept is not None or fit.family == "ordinal"
    has_offset = fit.predictor.offset_varies if has_intercept else fit.predictor.offset is not None
    if not terms:
        phrases.append("an intercept" if has_offset else "only an intercept")
    if has_offset:
        phrases.append("an offset")
    if fit.predictor.factors and not has_intercept:
        phrases.append("no intercept")
    if base is None:
        return series(phrases)
    is_previous = base == list(earlier)[-1]
    start = "those predictors" if is_previous else f"the predictors of {models_named([base])}"
    return phrase("{} plus {}", start, series(phrases))


def _largest_nested(terms: Sequence[_Term], earlier: Mapping[str, Sequence[_Term]]) -> str | None:
    """Return the largest earlier model whose terms are among these, if citing it saves words."""
    identities = {term.identity for term in terms}
    for position, (name, others) in enumerate(reversed(list(earlier.items()))):
        if position == 0:
            saves_words = len(others) > 1
        else:
            saves_words = len(others) >= _FEWEST_TERMS_CITED and "~" not in name
        if saves_words and {term.identity for term in others} < identities:
            return name
    return None


def _terms_of(fit: RegressionFit) -> list[_Term]:
    """Return a regression's terms but for the intercept, with the main effects first."""
    predictor = fit.predictor
    knots = _knots_of(fit)
    terms = []
    for label in dict.fromkeys(predictor.terms):
        if label == predictor.intercept:
            continue
        factors = [
            _Factor(text, tuple(map(str, predictor.sources.get(text, ()))), knots.get(text, ()))
            for text in predictor.factors.get(label) or (label,)
        ]
        terms.append(_Term(tuple(factors)))
    return sorted(terms, key=lambda term: len(term.factors))


def _knots_of(fit: RegressionFit) -> dict[str, tuple[float, ...]]:
    """Return the distinct knots of each factor that has a spline, if fitindex placed them."""
    if not isinstance(fit, _FormulaFit) or fit.formula_details is None:
        return {}
    knots: dict[str, tuple[float, ...]] = {}
    for factor in fit.formula_details.encoder.factors.values():
        for state in factor.state.values():
            if "knots" in state:
                distinct = np.unique(np.array(state["knots"], float)).tolist()
                knots[factor.text] = (*knots.get(factor.text, ()), *distinct)
    return knots


class _TermWriter:
    """Puts terms into words, and gives the details of a factor only when they are new."""

    def __init__(self, *, pooled: bool) -> None:
        self._pooled = pooled
        self._has_cited_splines = False
        self._last_splines: dict[str, _Factor] = {}
        """The spline that was last described, by its argument."""

    def term(self, term: _Term) -> str:
        if len(term.factors) == 1:
            return self._factor(term.factors[0], alone=True)
        factors = [self._factor(factor, alone=False) for factor in term.factors]
        if any(_curve_in(factor) for factor in term.factors):
            return phrase("the interaction of {}", Note.of(*factors, between=" with "))
        return phrase("the {} interaction", Note.of(*factors, between=TIMES))

    def _factor(self, factor: _Factor, *, alone: bool) -> str:
        call = _CALL.fullmatch(factor.text)
        if call and factor.columns and call["function"] == "C":
            column = _expression(call["argument"], factor.columns)
            return phrase("{} (categorical)", column) if alone else column
        if call := _curve_in(factor):
            return self._curve(factor, call)
        # Only a term of its own can be looked up whole, under a label that the caller gave it.
        is_plain = alone and not factor.text.startswith("I(")
        words = labelled(factor.text) if is_plain else _expression(factor.text, factor.columns)
        return phrase("{} (spline {})", words, self._knots(factor)) if factor.knots else words

    def _curve(self, factor: _Factor, call: re.Match[str]) -> str:
        argument = _expression(call["argument"], factor.columns)
        curve = _CURVES[call["function"]]
        if not factor.knots:
            degree = _DEGREE.match(call["rest"] or "") if call["function"] == "poly" else None
            details = f" (degree {degree[1]})" if degree else ""
            return phrase("a {} of {}{}", curve, argument, details)
        if self._last_splines.get(call["argument"]) == factor:
            return phrase("the same spline of {}", argument)
        self._last_splines[call["argument"]] = factor
        template = "a {} of {} ({})"
        if call["function"] == "rcs" and not self._has_cited_splines:
            self._has_cited_splines = True
            template = _FIRST_RESTRICTED_SPLINE
        return phrase(template, curve, argument, self._knots(factor))

    def _knots(self, factor: _Factor) -> str:
        locations = series(_knot_text(knot, factor.knots) for knot in factor.knots)
        return f"knots at {locations}{' in the first imputation' if self._pooled else ''}"


def _curve_in(factor: _Factor) -> re.Match[str] | None:
    """Return the factor as a call, if it is a spline or a polynomial."""
    call = _CALL.fullmatch(factor.text)
    return call if call and factor.columns and call["function"] in _CURVES else None


def _knot_text(knot: float, knots: Sequence[float]) -> str:
    """Print a knot to six significant digits, or in full if that would merge two of the `knots`."""
    digits = 6 if len({f"{other:.6g}" for other in knots}) == len(set(knots)) else None
    return np.format_float_positional(knot, digits, fractional=False, trim="-")


def _expression(text: str, columns: Sequence[str]) -> str:
    """Return a column, or an expression in columns, in which each column can get its label."""
    if not columns or text in columns:
        return labelled(text)
    if text.startswith("I(") and text.endswith(")") and text.count("(") == 1:
        text = text.removeprefix("I(").removesuffix(")")
    any_column = "|".join(map(re.escape, sorted(columns, key=len, reverse=True)))
    # The names fall at the odd positions. One that is called or in quotes is no column.
    pieces = re.split(rf"(?<![\w'\"])`?({any_column})`?(?![\w('\"])", text)
    parts = [labelled(piece) if position % 2 else piece for position, piece in enumerate(pieces)]
    template = "".join(
        "{}" if isinstance(part, Note) else part.replace("{", "{{").replace("}", "}}")
        for part in parts
    )
    return phrase(template, *(part for part in parts if isinstance(part, Note)))
