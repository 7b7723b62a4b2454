"""Give a plugin's function the columns that it names, after checking that it is elementwise.

A function such as `(p - p.mean())**2` would be right on one block and silently wrong on many. So
each is first tried on a probe of made-up rows, whole and in pieces, and must give the same answers.
"""

import inspect
from collections.abc import Callable, Collection, Hashable, Mapping
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from fitindex.arrays import Array, constant
from fitindex.bundle.columns import (
    RANK_COLUMNS,
    Block,
    ColumnName,
    Groups,
    PairBlock,
    PlacementBlock,
    ScoreBlock,
    Tally,
)
from fitindex.bundle.others import OtherName
from fitindex.errors import PluginError, unknown
from fitindex.links import PROBABILITY

Function = Callable[..., Any]
"""A plugin's function of arrays. The names of its parameters choose the columns."""


class DeclaredColumn(NamedTuple):
    """One of the table's columns that a function may name, with a few of its values."""

    name: OtherName
    examples: tuple[Hashable, ...]


Declared = Mapping[str, DeclaredColumn]
"""The table's columns that a plugin declared, by the name of the parameter that receives each."""

_checked_parameters: dict[object, tuple[str, ...]] = {}
"""The parameters of each function that has passed the check, so that it is probed only once."""
_COLUMNS_OF: dict[object, frozenset[str]] = {
    kind: frozenset(kind.names) for kind in (Block, PlacementBlock, PairBlock, Groups, Tally)
}
_FLAG_TYPES = (bool, str)
_PROBE_ROWS = 7
_OUTCOME_NAMES = {
    "outcome",
    "observed",
    "obs",
    "actual",
    "truth",
    "label",
    "labels",
    "target",
    "event",
}
_PREDICTION_PREFIXES = ("pred", "prob", "p_", "phat", "yhat", "y_", "risk", "forecast", "fitted")


def arguments(
    f: Function,
    kind: type[ScoreBlock],
    n_classes: int = 2,
    declared: Declared | None = None,
    spare: Collection[Hashable] = (),
) -> tuple[ColumnName, ...]:
    """The columns that `f` asks for from a `kind` of block. Refuses an `f` that is not elementwise.

    `spare` has the names by which `f` might mean a column of the table that was not `declared`.
    """
    identity = _identity(f)
    key = (identity, kind, n_classes, *(declared or ()))
    parameters = _checked_parameters.get(key)
    if parameters is None:
        parameters = _parameters(f)
        names = _columns_named(parameters, kind, declared or {}, spare)
        _check_elementwise(f, _probe(kind, names, n_classes, declared or {}))
        if identity is not None:
            _checked_parameters[key] = parameters
    if not declared and _COLUMNS_OF[kind].issuperset(parameters):
        return parameters
    return _columns_named(parameters, kind, declared or {}, spare)


def outputs(result: Any, length: int) -> list[Array]:
    """What a function returned, as arrays with a first axis of `length`. A scalar is repeated."""
    arrays = []
    for output in result if isinstance(result, tuple) else (result,):
        if not isinstance(output, np.ndarray) or not output.ndim:
            output = constant(float(output), length)
        if len(output) != length:
            raise ValueError(f"it returned {len(output)} values for {length} entries")
        arrays.append(output)
    return arrays


def _identity(f: Function) -> object:
    """What decides the path that `f` takes: its code, and the functions and flags it captures.

    Of any other captured value only the type counts, so a new threshold needs no new check. The
    identity is None for a callable that is not a plain function.
    """
    if type(f) is not FunctionType:
        return None
    captured = [cell.cell_contents for cell in f.__closure__ or ()]
    captured += f.__defaults__ or ()
    traits = [
        value if isinstance(value, _FLAG_TYPES) else getattr(value, "__code__", type(value))
        for value in captured
    ]
    return f.__code__, *traits


def _parameters(f: Function) -> tuple[str, ...]:
    """The names of the parameters that `f` requires. A function of `*args` gets y and p."""
    parameters = inspect.signature(f).parameters.values()
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return ("y", "p")
    return tuple(
        parameter.name
        for parameter in parameters
        if parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
    )


def _columns_named(
    parameters: tuple[str, ...],
    kind: type[ScoreBlock],
    declared: Declared,
    spare: Collection[Hashable],
) -> tuple[ColumnName, ...]:
    """The column that each parameter stands for. An unknown name is refused."""
    unknown_names = [name for name in parameters if name not in kind.names and name not in declared]
    if not unknown_names:
        return tuple(declared[name].name if name in declared else name for name in parameters)
    if kind in (Block, PlacementBlock) and not declared and _means_y_and_p(parameters, spare):
        return ("y", "p")
    message = unknown("column", unknown_names[-1], [*kind.names, *declared])
    if issubclass(kind, Block):
        message += " To read a column of the table, declare it with columns=[...]."
    raise PluginError(message)


def _means_y_and_p(names: tuple[str, ...], spare: Collection[Hashable]) -> bool:
    """Whether these are y and p under other names, none of which could mean another column."""
    if len(names) != 2:
        return False
    first, second = names
    if first == "y":
        return second.startswith(_PREDICTION_PREFIXES) and second not in spare
    if second == "p":
        return (first in _OUTCOME_NAMES or first.startswith("y")) and first not in spare
    taken = {*Block.names, *Tally.names, "eta", "x", "w", "weight", "weights", "offset", "n"}
    return not any(name in taken or name in spare or name.startswith("log") for name in names)


def _probe(
    kind: type[ScoreBlock], names: tuple[ColumnName, ...], n_classes: int, declared: Declared
) -> list[Array]:
    """Made-up values for the columns `names`. They must vary, but need not be consistent."""
    p = np.array([0.62, 0.004, 0.35, 0.997, 0.5, 0.08, 0.91])
    events = np.array([1, 0, 2, 1, 0, 1, 5.0])
    non_events = np.array([0, 1, 3, 0, 4, 1, 2.0])
    columns: dict[ColumnName, Array] = {
        "events": events,
        "non_events": non_events,
        "size": events + non_events,
        "events_below": 3 * p.argsort() + 0.0,
        "non_events_below": 2 * p.argsort() + 1.0,
    }
    if kind is PlacementBlock:
        columns |= dict.fromkeys(RANK_COLUMNS, events / 6)
    for name, examples in declared.values():
        is_numeric = all(isinstance(example, float) for example in examples)
        values = np.fromiter(examples, float if is_numeric else object)
        columns[name] = np.resize(values, _PROBE_ROWS)
    y = np.array([1, 0, 2, 1, 0, 3, 4]) % n_classes
    if n_classes > 2:
        p = p[:, None] ** (np.arange(n_classes) % 11)
        p /= p.sum(axis=1, keepdims=True)
    block = Block(PROBABILITY, y, p, None)
    if kind is PairBlock:
        reference = Block(PROBABILITY, y, p[::-1], None)
        block = PairBlock(block, reference, lambda side: events / (5 + side))
    return [columns[name] if name in columns else block[name] for name in names]


def _check_elementwise(f: Function, probe: list[Array]) -> None:
    """Refuse a function that fails on pieces of the probe, or whose answers change there."""
    problem = "its value for an entry changes with the other entries"
    try:
        with np.errstate(all="ignore"):
            if _pieces_match_whole(f, probe):
                return
    except (ValueError, IndexError) as error:
        if "read-only" in str(error):  # Writing to a column is a different mistake.
            raise
        problem = str(error)
    raise PluginError(
        f"The function given to the bundle is not elementwise: {problem}. The function sees the "
        "data in blocks, so take a mean or total first, with bundle.mean or bundle.sum, and use "
        "that."
    )


def _pieces_match_whole(f: Function, probe: list[Array]) -> bool:
    """Whether `f` gives each row the same value in a piece of the probe as in all of it."""
    on_whole = outputs(f(*probe), _PROBE_ROWS)
    for rows in (np.array([0]), np.array([5, 1]), np.array([6, 2, 3, 4])):
        on_piece = outputs(f(*(column[rows] for column in probe)), len(rows))
        for expected, actual in zip(on_whole, on_piece, strict=True):
            if not _alike(expected[rows], actual):
                return False
    return True


def _alike(first: Array, second: Array) -> bool:
    """Whether labels are equal, or numbers are equal but for rounding."""
    if first.dtype.kind in "OU":
        return np.array_equal(first, second)
    return np.allclose(first, second, rtol=1e-9, atol=0, equal_nan=True)
