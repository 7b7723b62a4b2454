"""What plugins return: a `Result` for one cell of the comparison matrix, or a `Table`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isnan, nan
from typing import TYPE_CHECKING, Any, Literal

from fitindex.bundle.estimate import Estimate
from fitindex.caveats import caveats_in
from fitindex.notes import Note, codes_of

if TYPE_CHECKING:
    import pandas as pd

NUMBERS = ("value", "std_error", "lower", "upper", "df", "p_value")
"""The numeric fields of a result that are reported."""
FIELDS = (*NUMBERS, "status", "note", "method", "statistic")
Counts = tuple[float, float]
"""The numerator and the denominator of a value."""


@dataclass(frozen=True, slots=True)
class Result:
    """The value of an index or a test, with its uncertainty. Numbers that do not apply are NaN.

    Args:
        value: The number itself.
        std_error: The standard error of the value.
        lower: The lower end of the value's interval.
        upper: The upper end of that interval.
        df: The degrees of freedom of the test.
        p_value: The p-value of that test.
        corrected: The value less its optimism, if the plugin works that out.
        status: "ok", "undefined" (`note` says why) or "error" (the plugin failed).
        note: A remark, or the reason why there is no value. It may be a `Note`.
        method: The method of the interval and the p-value. It may be a `Method`, with references.
        statistic: The test statistic behind the p-value, such as "F(2, 14) = 3.10", where that is
            not `value` on `df` degrees of freedom.
        remedy: A corrected test, to rely on where this test is unreliable.
        aside: An annotation that is printed beside the value, such as "427 events".
        no_interval: A reason to report no interval. The value still gets a standard error, from
            its influence function or from resamples.
        usual: Whether the value is shown by default. If this is False for every model, a printed
            report leaves out the row, unless the index was named.
        details: The columns of a small table, which `table` gives as a DataFrame.
        influence: An `Estimate` whose influence function gives the uncertainty of the value,
            wherever the plugin's own standard error does not hold.
        no_std_error: A reason why no standard error holds on these rows, whether from an influence
            function or from resamples.
        proportion: Declares the value to be a share of subjects, by its numerator and denominator.
            Each subject adds its weight to the denominator, or nothing.
        observed_expected: Declares the value to be a count of subjects over the count that was
            expected, by those two numbers.
    """

    value: float
    std_error: float = field(default=nan, kw_only=True)
    lower: float = field(default=nan, kw_only=True)
    upper: float = field(default=nan, kw_only=True)
    df: float = field(default=nan, kw_only=True)
    p_value: float = field(default=nan, kw_only=True)
    corrected: float = field(default=nan, kw_only=True, repr=False)
    status: Literal["ok", "undefined", "error"] = field(default="ok", kw_only=True)
    note: str = field(default="", kw_only=True)
    method: str = field(default="", kw_only=True)
    statistic: str = field(default="", kw_only=True)
    remedy: "Result | None" = field(default=None, kw_only=True, repr=False)
    aside: str = field(default="", kw_only=True)
    no_interval: str = field(default="", kw_only=True, repr=False)
    usual: bool = field(default=True, kw_only=True, repr=False)
    details: Mapping[str, Sequence[Any]] | None = field(default=None, kw_only=True, repr=False)
    influence: Estimate | None = field(default=None, kw_only=True, repr=False, compare=False)
    no_std_error: str = field(default="", kw_only=True, repr=False, compare=False)
    proportion: Counts | None = field(default=None, kw_only=True, repr=False, compare=False)
    observed_expected: Counts | None = field(default=None, kw_only=True, repr=False, compare=False)

    def __float__(self) -> float:
        return float(self.value)

    @property
    def codes(self) -> tuple[str, ...]:
        """The codes of the note, by which a program can tell why a number is absent."""
        return codes_of(self.note)

    @property
    def caveat(self) -> str:
        """The part of the note that says why the interval or test holds only roughly, if any."""
        return Note.of(*caveats_in(self.note))

    @classmethod
    def of(cls, estimate: Estimate | float, **others: Any) -> "Result":
        """The result that has the value and influence of `estimate`, and any `others` as fields."""
        if isinstance(estimate, Estimate):
            return cls(estimate.value, influence=estimate, **others)
        return cls(estimate, **others)

    def _bare(self) -> "Result":
        """The value without its standard error, interval or test."""
        numbers = (self.std_error, self.lower, self.upper, self.df, self.p_value)
        if all(map(isnan, numbers)) and not (self.method or self.statistic or self.remedy):
            return self  # A copy would take longer than many an index does.
        return replace(
            self,
            std_error=nan,
            lower=nan,
            upper=nan,
            df=nan,
            p_value=nan,
            method="",
            statistic="",
            remedy=None,
        )

    @property
    def table(self) -> "pd.DataFrame | None":
        """The table behind the value, such as Hosmer-Lemeshow's groups, if there is one."""
        import pandas as pd

        return None if self.details is None else pd.DataFrame(dict(self.details))


def undefined(reason: str) -> Result:
    """The result of an index that has no value here."""
    return Result(nan, status="undefined", note=reason)


@dataclass(frozen=True)
class Table:
    """What a table plugin returns when it has notes as well as columns."""

    columns: Any
    """A DataFrame, or a mapping of names to columns."""
    summary: str = ""
    """A remark to print with the table."""
    usual: bool = True
    """Whether the table is shown by default. If not, a report has it only when it is named."""
    methods: Sequence[str] = ()
    """The methods of the table's intervals and tests."""
