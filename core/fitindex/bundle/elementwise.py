"""Give a plugin's function the columns it names, once sure that it works entry by entry.

A function such as `(p - p.mean())**2` would be right on one block and silently wrong on many.
So each is first tried on made-up entries, whole and in pieces, and must give the same answers.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from fitindex.arrays import Array, constant
from fitindex.bundle.columns import Block, Columns, PairBlock, Tally
from fitindex.errors import PluginError, unknown
from fitindex.fitting.links import PROBABILITY

Function = Callable[..., Any]

_checked: dict[object, tuple[str, ...]] = {}


def arguments(f: Function, kind: type[Columns], n_classes: int = 2) -> tuple[str, ...]:
    """The columns that `f` asks for. Refuses an `f` that is not elementwise."""
    key = (_identity(f), kind, n_classes)
    names = _checked.get(key)
    if names is None:
        names = _names(f, kind)
        _check(f, _probe(kind, names, n_classes))
        if key[0] is not None:
            _checked[key] = names
    return names


def outputs(result: Any, length: int) -> list[Array]:
    """What a function returned, as arrays with a first axis of `length`."""
    arrays = []
    for value in result if isinstance(result, tuple) else (result,):
        if not isinstance(value, np.ndarray) or not value.ndim:
            value = constant(float(value), length)
        if len(value) != length:
            raise ValueError(f"it returned {len(value)} values for {length} entries")
        arrays.append(value)
    return arrays


def _identity(f: Function) -> object:
    """What decides the path that `f` takes: its code, and the functions and flags it captures."""
    if not inspect.isfunction(f):
        return None
    captured = [cell.cell_contents for cell in f.__closure__ or ()] + list(f.__defaults__ or ())
    return (
        f.__code__,
        *[v if isinstance(v, bool | str) else getattr(v, "__code__", type(v)) for v in captured],
    )


def _names(f: Function, kind: type[Columns]) -> tuple[str, ...]:
    parameters = inspect.signature(f).parameters.values()
    if any(p.kind is p.VAR_POSITIONAL for p in parameters):
        return ("y", "p")
    given = [p.name for p in parameters if p.default is p.empty and p.kind is not p.VAR_KEYWORD]
    for name in given:
        if name not in kind.names and not (kind is Block and _is_plain_pair(given)):
            raise PluginError(unknown("column", name, kind.names))
    return tuple(given) if set(given) <= set(kind.names) else ("y", "p")


def _is_plain_pair(names: list[str]) -> bool:
    """f(y, p) may call its arguments anything that does not suggest another column."""
    taken = {*Block.names, *Tally.names, "eta", "x", "w", "weight", "weights", "offset", "n"}
    return len(names) == 2 and all(
        name == usual or not (name in taken or name.startswith("log"))
        for name, usual in zip(names, "yp", strict=True)
    )


def _probe(kind: type[Columns], names: tuple[str, ...], n_classes: int) -> list[Array]:
    p = np.array([0.62, 0.004, 0.35, 0.997, 0.5, 0.08, 0.91])
    events = np.array([1, 0, 2, 1, 0, 1, 5.0])
    non_events = np.array([0, 1, 3, 0, 4, 1, 2.0])
    made = {"events": events, "non_events": non_events, "size": events + non_events}
    made |= {"events_below": 3 * p.argsort() + 0.0, "non_events_below": 2 * p.argsort() + 1.0}
    y = np.array([1, 0, 2, 1, 0, 3, 4]) % n_classes
    if n_classes > 2:
        p = p[:, None] ** np.arange(n_classes)
        p /= p.sum(axis=1, keepdims=True)
    block = Block(PROBABILITY, y, p, None)
    if kind is PairBlock:
        block = PairBlock(
            block, Block(PROBABILITY, y, p[::-1], None), lambda side: events / (5 + side)
        )
    return [made[name] if name in made else block[name] for name in names]


def _check(f: Function, columns: list[Array]) -> None:
    problem = "its value for an entry changes with the other entries"
    try:
        with np.errstate(all="ignore"):
            whole = outputs(f(*columns), 7)
            for rows in (np.array([0]), np.array([5, 1]), np.array([6, 2, 3, 4])):
                piece = outputs(f(*(column[rows] for column in columns)), len(rows))
                if not all(
                    np.allclose(a[rows], b, rtol=1e-9, atol=0, equal_nan=True)
                    for a, b in zip(whole, piece, strict=True)
                ):
                    break
            else:
                return
    except (ValueError, IndexError) as error:
        if "read-only" in str(error):
            raise
        problem = str(error)
    raise PluginError(
        f"The function given to the bundle is not elementwise: {problem}. It sees the data in "
        "blocks, so take a mean or total first, with bundle.mean or bundle.sum, and use that."
    )
