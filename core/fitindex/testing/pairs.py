"""The checks of a pairwise test and of an adapter."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fitindex.api.compare import bundles
from fitindex.engine.result import NUMBERS, Result
from fitindex.errors import FitIndexError, describe
from fitindex.models.adapted import Adapted
from fitindex.testing import declarations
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

_MODEL_PAIRS: dict[str, Callable[[pd.DataFrame], dict[str, object]]] = {
    "predictions": lambda data: {"a": "p", "b": data["p"] ** 1.5},
    "nested fits": lambda data: {"a": "y ~ 1", "b": "y ~ x"},
    "other fits": lambda data: {"a": "y ~ I(x**3)", "b": "y ~ x"},
}


def check_pairwise_test(
    test: object, *, options: Options = None, columns: Columns | None = None
) -> None:
    """Try hard cases, row order, layouts, swapped and equal models, its kind and its interval.

    `test`, `options` and `columns` are as for [`check_index`][fitindex.testing.check_index].
    """
    tested = PluginUnderTest("pairwise", test, options, columns)
    tested.report(_test_problems(tested))

    def measure(data: pd.DataFrame, **layout: object) -> Result:
        models = {"a": special.expit(0.5 * data["x"] + data["noise"]), "b": "p"}
        row = tested.compare(models, data, tests=tested.key, **layout).pairs.iloc[0]
        return Result(**{name: row[name] for name in NUMBERS})

    tested.report(
        [
            *declarations.wrong_kind(tested.info, measure),
            *declarations.undeclared_cutoff(tested.info, measure),
            *declarations.too_narrow(measure),
        ]
    )


def _pairs(
    tested: PluginUnderTest, models: Mapping[str, object], data: pd.DataFrame, **layout: str
) -> pd.DataFrame:
    """The table of the test between two models, which has one row."""
    return tested.compare(models, data, tests=tested.key, **layout).pairs


def _test_problems(tested: PluginUnderTest) -> Iterator[str]:
    """Try a pairwise test on hard cases, on each kind of pair, and on a model against itself."""
    for case, models, data in hard_cases():
        row = _pairs(tested, models, data).iloc[0]
        if row["status"] == "error":
            yield f"On {case}: {row['note']} {UNDEFINED_ADVICE}"
            break

    data = simulated(300)
    ever_defined = False
    for case, models_for in _MODEL_PAIRS.items():
        models = models_for(data)
        row = _pairs(tested, models, data).iloc[0]
        ever_defined |= row["status"] == "ok"
        if row["status"] == "error":
            yield f"On {case}: {row['note']}"
        p_value = row["p_value"]
        swapped_p = _pairs(tested, dict(reversed(models.items())), data).iloc[0]["p_value"]
        if not math.isnan(p_value) and not math.isclose(p_value, swapped_p, rel_tol=1e-6):
            yield "The p-value changes when the two models swap places. Make the test two-sided."
        for change in neutral_changes("y"):
            before = _pairs(tested, models_for(change.before), change.before)
            after = _pairs(tested, models_for(change.after), change.after, **change.layout)
            if not same_frames(before[list(NUMBERS)], after[list(NUMBERS)]):
                yield change.problem
                break

    if _pairs(tested, {"a": "p", "b": "p"}, data).iloc[0]["p_value"] < 0.5:
        yield "The test finds a difference between a model and itself."
    yield from _wrong_index(tested, data)
    if not ever_defined:
        yield "The plugin is undefined on every kind of input that was tried."


def _wrong_index(tested: PluginUnderTest, data: pd.DataFrame) -> Iterator[str]:
    """Find a test whose value is not the difference in the index that it declares."""
    key = tested.info.index
    if not key:
        return
    models = {"a": "p", "b": special.expit(data["noise"])}
    row = _pairs(tested, models, data).iloc[0]
    values = tested.compare(models, data, indices=key).matrix.loc[key]
    difference = values["b"] - values["a"]
    if row["status"] == "ok" and not math.isclose(row["value"], difference, rel_tol=1e-6):
        yield (
            f"The test declares index={key!r}, but its value is not the model's {key} minus the "
            "reference's. Make it so, or leave out index."
        )


def check_adapter(adapter: object, model: object, data: pd.DataFrame, **arguments: object) -> None:
    """Try `adapter` on a `model` of its kind, with `data` and `arguments` of `compare`.

    It must pass over other objects, leave the data as it is, and predict each row by itself.
    """
    tested = PluginUnderTest("adapter", adapter, None, None)
    tested.report(_adapter_problems(tested, model, data, arguments))


def _adapter_problems(
    tested: PluginUnderTest, model: object, data: pd.DataFrame, arguments: Mapping[str, Any]
) -> Iterator[str]:
    """Try an adapter on objects that are not its models, and then on `model`."""
    for non_model in (object(), None, 1.5, int):
        try:
            if tested.plugin._call(model=non_model) is not None:
                yield (
                    f"The adapter takes {non_model!r} for a model. Return None for what is not "
                    "yours."
                )
        except Exception as error:
            yield (
                f"On {non_model!r} the adapter raises {describe(error)}. Return None for what is "
                "not yours."
            )
    if not isinstance(tested.plugin._call(model=model), Adapted):
        yield "The adapter does not return a fi.Adapted for the model that was given."
        return

    def scores(rows: pd.DataFrame) -> pd.DataFrame:
        bundle = bundles({"m": model}, test=rows, plugins=tested.registry, **arguments)["m"]
        return pd.DataFrame(bundle.each(lambda score: score), bundle.rows)

    data = data.reset_index(drop=True)
    untouched = data.copy()
    try:
        of_all_rows = scores(data)
        of_subset = scores(data.iloc[::-2])  # Every other row, in reverse order.
    except FitIndexError as error:
        yield f"The adapter cannot score the data: {error}"
        return
    if not data.equals(untouched):
        yield "The adapter changes the caller's data."
    # A grouped row is two observations, which share a label and a score.
    by_row = of_all_rows.groupby(level=0).first()
    if not np.allclose(by_row.loc[of_subset.index], of_subset, rtol=1e-6):
        yield "A row's prediction changes with the other rows, or with their order."
