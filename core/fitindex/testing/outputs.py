"""The checks of a table, a plot and a warning."""

import io
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fitindex.api.comparison import Comparison
from fitindex.api.load import restore
from fitindex.api.result import Report
from fitindex.arrays import Array
from fitindex.engine.info import WriterInfo
from fitindex.errors import FitIndexError, PluginError, Undefined
from fitindex.models.calibrated import Calibrated
from fitindex.notes import codes_of
from fitindex.testing.cases import (
    UNDEFINED_ADVICE,
    Columns,
    Options,
    PluginUnderTest,
    hard_cases,
    neutral_changes,
    same_frames,
    simulated,
)
from fitindex.testing.supports import Numbers, wrong_support, wrong_support_of_warning

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def check_table(table: object, *, options: Options = None, columns: Columns | None = None) -> None:
    """Try hard cases, subgroups, row order, layouts, `supports`, printing and saving.

    `table`, `options` and `columns` are as for [`check_index`][fitindex.testing.check_index].
    """
    tested = PluginUnderTest("table", table, options, columns)

    def print_and_restore(result: Comparison) -> None:
        result.table(tested.key)
        result.render(show=tested.key)
        document = result._assembly.document(WriterInfo(key="kit"), tested.key, result._labels())
        for remark in document._remarks:
            if "plugin_failed" in codes_of(remark.text):
                raise PluginError(remark.text)
        restore(result.render("json", show=tested.key)).table(tested.key)

    def numbers(result: Report) -> Numbers:
        columns = result.table(tested.key).select_dtypes(float)
        return {str(name): column.to_numpy() for name, column in columns.items()}

    tested.report(
        [*_failures(tested, print_and_restore), *_table_changes(tested), *_ignores_groups(tested)]
    )
    tested.report(wrong_support(tested, numbers))


def check_plot(plot: object, *, options: Options = None, columns: Columns | None = None) -> None:
    """Try hard cases, subgroups and `supports`, and that the figure can be saved.

    `plot`, `options` and `columns` are as for [`check_index`][fitindex.testing.check_index].
    """
    tested = PluginUnderTest("plot", plot, options, columns)

    def save(result: Comparison) -> None:
        try:
            result.figure(tested.key).savefig(io.BytesIO(), format="svg")
        except ValueError as error:
            if isinstance(error, FitIndexError):
                raise
            raise PluginError(
                f"The plot cannot be saved. Pass names through panel.text. {error}"
            ) from error

    tested.report(_failures(tested, save))
    tested.report(wrong_support(tested, lambda result: _drawn(result.figure(tested.key))))


def _drawn(figure: "Figure") -> Numbers:
    """The y coordinates of a figure's lines, bands and error bars."""
    y_values: dict[str, Array] = {}
    for axes in figure.axes:
        for line in axes.lines:
            y_values[f"line {len(y_values) + 1}"] = np.asarray(line.get_xydata())[:, 1]
        for collection in axes.collections:
            if paths := collection.get_paths():
                vertices = np.concatenate([path.vertices for path in paths])
                y_values[f"band or bars {len(y_values) + 1}"] = vertices[:, 1]
    return y_values


def check_warning(
    warning: object, *, options: Options = None, columns: Columns | None = None
) -> None:
    """Try hard cases, subgroups and `supports`, and that it has nothing to say of a true model.

    `warning`, `options` and `columns` are as for [`check_index`][fitindex.testing.check_index].
    """
    tested = PluginUnderTest("warning", warning, options, columns)
    problems = list(_failures(tested, lambda result: result.verdict))
    data = simulated(2000)
    for model in ("p", "y ~ x"):
        checks = tested.compare(model, data, exclude=[]).checks
        is_flagged = (checks["check"] == tested.key) & (checks["status"] == "flagged")
        problems += [
            f"The plugin warns of a true model: {why}" for why in checks["why"][is_flagged]
        ]
    tested.report(problems)
    tested.report(wrong_support_of_warning(tested))


def _failures(tested: PluginUnderTest, use: Callable[[Comparison], object]) -> Iterator[str]:
    """Find the first case on which `use` makes the plugin fail, or that it is never defined."""
    # The names with dollar signs would break matplotlib, if a plot passed them on as they are.
    plain = simulated(300).assign(g=["first", "$\\second$"] * 150)
    weighted = plain.assign(w=1 + plain["p"])
    cases: list[tuple[str, dict[str, object], pd.DataFrame, dict[str, str]]] = [
        ("predictions", {"$\\a$": "p", "b": plain["p"] ** 1.5}, plain, {}),
        ("fits", {"a": "y ~ x", "b": "y ~ x + g"}, plain, {}),
        ("subgroups", {"a": "p", "b": "y ~ x"}, plain, {"by": "g"}),
        ("a recalibration", {"a": Calibrated("p", "logistic")}, plain, {}),
        ("sampling weights", {"a": "y ~ x"}, weighted, {"sampling_weights": "w"}),
    ]
    cases += [(case, models, data, {}) for case, models, data in hard_cases()]
    ever_defined = False
    why_undefined = {}
    for case, models, data, arguments in cases:
        try:
            use(tested.compare(models, data, on_error="raise", **arguments))
            ever_defined = True
        except Undefined as reason:
            why_undefined[case] = f'On {case}: "{reason}"'
        except PluginError as error:
            yield f"On {case}: {error} {UNDEFINED_ADVICE}"
            return
    if not ever_defined:
        yield (
            'The plugin is undefined on every kind of input that was tried. The fits are "y ~ x" '
            f'and "y ~ x + g". {why_undefined["fits"]}'
        )


def _ignores_groups(tested: PluginUnderTest) -> Iterator[str]:
    """Find a table that gives two subgroups the same numbers."""
    data = simulated(300).assign(g=["first", "second"] * 150)
    try:
        table = tested.compare({"m": "y ~ x"}, data, by="g").table(tested.key)
    except (Undefined, PluginError):
        return
    if "group" not in table:
        return
    by_group = [
        rows.select_dtypes(float).reset_index(drop=True) for _, rows in table.groupby("group")
    ]
    if len(by_group) != 2:
        return
    first, second = by_group
    # Whole numbers may rightly be equal, since the subgroups have the same size.
    has_fractions = (first % 1 > 0).any(axis=None)
    if has_fractions and same_frames(first, second):
        yield (
            "The table gives every subgroup the same numbers. If it describes the fit to all the "
            "rows, declare of_fit=True or by_group=False."
        )


def _table_changes(tested: PluginUnderTest) -> Iterator[str]:
    """Find the first neutral change that alters a table."""

    def table_of(model: str, data: pd.DataFrame, **layout: str) -> pd.DataFrame:
        try:
            return tested.compare({"m": model}, data, **layout).table(tested.key)
        except (Undefined, PluginError):
            return pd.DataFrame()

    for model in ("p", "y ~ x"):
        for change in neutral_changes("y"):
            before = table_of(model, change.before)
            if "row" in before:  # A table of the caller's rows follows their order and layout.
                return
            if not same_frames(before, table_of(model, change.after, **change.layout)):
                yield change.problem
                return
