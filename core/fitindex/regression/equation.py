"""Published equations, which are computed and never fitted."""

import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from fitindex.arrays import Array
from fitindex.bundle.provenance import Provenance
from fitindex.data.column import Levels
from fitindex.data.outcome import Claim, Outcome
from fitindex.data.sample import Sample
from fitindex.data.source import Missing, Source
from fitindex.data.table import DataTable
from fitindex.errors import InputError, about_model, check_choice, counted, in_quotes, listing
from fitindex.links import LINKS, LinkName
from fitindex.models.features import complete
from fitindex.models.model import Candidate, Fitted, Scores, Specification
from fitindex.notes import Note
from fitindex.regression.formulas.expression import Expression
from fitindex.regression.formulas.structure import Factor

NOTHING_FITTED = Note(
    "needs_fit",
    "The measure needs a maximum-likelihood fit to these data, but the model estimates no "
    "parameters.",
)
_STATED_LINK = re.compile(r"\s*(\w+)\s*\(\s*p\s*\)\s*=(?!=)")
_LONGEST_SUM = 50
"""More addends than this go in brackets, as Python parses a long sum by recursion."""


def split_link(text: str) -> tuple[str | None, str]:
    """Split text such as "probit(p) = ..." into its link, if it states one, and its right side."""
    match = _STATED_LINK.match(text)
    if not match:
        return None, text
    link = match[1]
    check_choice("link", link, LINKS)
    return link, text[match.end() :].strip()


def sum_of(addends: Iterable[tuple[float, str]]) -> str:
    """Write (coefficient, expression) pairs as a sum. An empty expression stands for 1."""
    products = []
    for coefficient, expression in addends:
        number = repr(float(coefficient)).removesuffix(".0")
        products.append(f"{number} * {expression}" if expression else number)
    if not products:
        return "0"
    if len(products) <= _LONGEST_SUM:
        return _join_signed(products)
    starts = range(0, len(products), _LONGEST_SUM)
    return " + ".join(f"({_join_signed(products[i : i + _LONGEST_SUM])})" for i in starts)


def _join_signed(products: list[str]) -> str:
    """Join addends with +, but write "a - b" for "a + -b"."""
    first, *rest = products
    signed = [f" - {text[1:]}" if text.startswith("-") else f" + {text}" for text in rest]
    return first + "".join(signed)


@dataclass(frozen=True, eq=False)
class Equation(Specification):
    """A published linear predictor, such as "-9.8 + 0.03 * glucose + 0.8 * (smoker == 'yes')".

    Nothing is fitted, so every row counts as new data.

    Args:
        text: The linear predictor of the event, as a Python expression over the table's columns.
            It may begin with its link, as in "probit(p) = -1 + 0.5 * x".
        link: "logit", "probit", "cloglog" or "loglog". The default is the link that `text` states,
            or the logit if it states none.
    """

    text: str
    _: KW_ONLY
    link: Literal[LinkName, ""] = ""

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) or not self.text.strip():
            raise InputError(f'An equation is text, such as "-2 + 0.5 * x", not {self.text!r}.')
        stated_link, _ = split_link(self.text)
        object.__setattr__(self, "link", self.link or stated_link or "logit")
        check_choice("link", self.link, LINKS)
        if stated_link not in (None, self.link):
            raise InputError(
                f"The equation states the {stated_link} link, but link={self.link!r} was given."
            )

    def __str__(self) -> str:
        text = " ".join(self.text.split())
        stated_link, _ = split_link(self.text)
        if self.link not in ("logit", stated_link):
            text += f" ({self.link})"
        return text

    def _candidate(self, name: str, training: Source, source: Source) -> Candidate:
        return EquationModel(name, self, source)


class EquationModel(Candidate, Fitted):
    """An `Equation` evaluated on a table. It learns nothing, so `fit` returns the model itself."""

    scores_ignore_training = True

    def __init__(self, name: str, model: Equation, source: Source) -> None:
        self.name = name
        self.model = model
        self.source = source
        self.text = str(model)
        self.notes: tuple[str, ...] = ()
        self.values, self.missing = self._compute(source)

    def claim(self) -> Claim:
        return Claim(None, many=False)

    def prepare(self, outcome: Outcome) -> None:
        pass

    def fixed_scores(self, sample: Sample) -> Scores | None:
        return self.predict(sample) if sample.source is self.source else None

    def fit(self, sample: Sample) -> Fitted:
        return self

    def predict(self, sample: Sample) -> Scores:
        values = self.values
        if sample.source is not self.source:
            values, _ = self._compute(sample.source)
        return Scores(values, LINKS[self.model.link], rows=sample.rows)

    def provenance(self, sample: Sample, scores: Scores) -> Provenance:
        return Provenance(reason=NOTHING_FITTED)

    def missing_in(self, source: Source) -> Missing:
        _, missing = self._compute(source)
        return missing

    def _compute(self, source: Source) -> tuple[Array, Missing]:
        """The linear predictor, with NaN in the rows that lack a value, and masks of those rows."""
        table = source.require_table(f"The equation {in_quotes(self.name)}")
        with about_model(self.name):
            _, right_side = split_link(self.model.text)
            expression = Expression(Factor(" ".join(right_side.splitlines()), False), table)
            missing = expression.missing(source)
            self._check_levels(expression, table)
            complete_rows = complete(missing)
            values = np.full(table.n_rows, np.nan)
            if complete_rows is None:  # Every row is complete.
                values = linear_predictor(expression, table)
            elif len(complete_rows):
                values[complete_rows] = linear_predictor(expression, table.take(complete_rows))
        return values, missing

    def _check_levels(self, expression: Expression, table: DataTable) -> None:
        """Check the levels that columns are compared with, as a misspelt one drops its term.

        A level is refused if it differs from a real one only in case or outer spaces, or if it is
        text where the column has none, or the reverse. Any other absent level gets a note.
        """
        for name, level in expression.compared_constants:
            column = table.column(name)
            labels = column.labels if isinstance(column, Levels) else ()
            is_numeric_comparison = not labels and not isinstance(level, str)
            if level in labels or is_numeric_comparison:
                continue
            nearly_matches = _folded(level) in {_folded(label) for label in labels}
            same_kind = any(isinstance(label, str) == isinstance(level, str) for label in labels)
            contents = f"{name!r} holds {listing(labels) if labels else 'numbers'}"
            if nearly_matches or not same_kind:
                raise InputError(f"The equation compares {name!r} with {level!r}, but {contents}.")
            if table is self.source.table:
                finding = f"No row has {name} = {level!r}."
                self.notes += (Note("absent_level", finding, f"Check the spelling: {contents}."),)


def _folded(level: object) -> str:
    return str(level).strip().casefold()


def linear_predictor(expression: Expression, table: DataTable) -> Array:
    """Evaluate an equation, which must give each row a finite number from that row alone."""

    def evaluate_on(rows: DataTable) -> Array:
        value = expression.evaluate(rows, {})
        try:
            return np.broadcast_to(np.asarray(value, float), rows.n_rows).copy()
        except (TypeError, ValueError) as error:
            raise InputError("An equation must give one number for each row.") from error

    values = evaluate_on(table)
    if n_undefined := np.count_nonzero(~np.isfinite(values)):
        raise InputError(f"The equation is infinite or undefined in {counted(n_undefined, 'row')}.")
    # An expression such as age - age.mean() gives other values on a subset of the rows.
    alternate_rows = np.arange(0, table.n_rows, 2)[:1000]
    last_rows = np.arange(table.n_rows)[-3:]
    for subset in (alternate_rows, last_rows):
        if not np.allclose(evaluate_on(table.take(subset)), values[subset], rtol=1e-9, atol=1e-12):
            raise InputError(
                "The equation's value in a row depends on the other rows. Write out the published "
                "means, scales and knots, as in (age - 55) / 10."
            )
    return values
