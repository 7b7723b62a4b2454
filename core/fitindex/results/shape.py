"""The schema of a stored result, so that damage is found when it is opened.

A shape is a type, a list of one shape (any number of those), a tuple of shapes (a list of just
those), a dict of shapes by key, or `{...: shape}` for any keys. Other keys are let through.
"""

from typing import Any

from fitindex.errors import InputError

_VALUE = str | int | float | None
_RECORDS = [{...: _VALUE}]
_REMARKS = [{"model": str | None, "note": str}]
_TEXTS = [str]
_TEXT_BY_KEY = {...: str}
_CELL = {"group": _VALUE, "model": str}
FIRST_FORMAT = {"about": _TEXTS, "notes": _TEXTS, "versions": _TEXT_BY_KEY}
NOTE = {"code": str, "finding": str, "advice": str, "names": {...: str | dict}}
RESULT = {"model": str, "status": str, "note": str}
TERMS = {"parts": {...: [(str | None, str | None)]}, "sources": {...: _TEXTS}}

_MATRIX_LAYOUT = {
    "indices": [
        {
            **dict.fromkeys(("key", "label", "in_text", "group", "kind", "shown"), str),
            **dict.fromkeys(("penalised", "at_cutoff", "headline"), int),
            **dict.fromkeys(("aliases", "references", "sets"), _TEXTS),
            "better": str | None,
            "target": int | float | None,
        }
    ],
    "named": _TEXTS,
    "cells": [
        {**_CELL, "index": str, "aside": str, "usual": bool, "value_note": str | None}
        | {"details": dict | None, "remedy": dict | None}
    ],
}
CHECKS = [dict.fromkeys(("model", "check", "status", "why"), str)]
CHECK_LAYOUTS = {...: {"label": str, "disqualifies": bool}}
FORMAT = {
    "kind": str,
    "verdict": str,
    "best": _TEXTS,
    "settings": dict,
    "versions": _TEXT_BY_KEY,
    "matrix": [RESULT],
    "layout": {
        "models": _TEXTS,
        "formulas": _TEXT_BY_KEY,
        "lines": _TEXTS,
        "remarks": _REMARKS,
        "methods": _TEXTS,
        "marks": str,
        "by": str | None,
        "groups": [_VALUE],
        "training_groups": [_VALUE],
        "level": float | None,
        "cutoffs": str,
        "titles": _TEXT_BY_KEY,
        "labels": _TEXT_BY_KEY,
        "terms": dict,
        **_MATRIX_LAYOUT,
        "companions": {...: {**_MATRIX_LAYOUT, "records": _RECORDS}},
        "unscored": {...: {...: int}},
        "ranking": str,
        "checks": dict | None,
        "shows_pairs": bool,
        "n_pairs": int,
        "pairs": [
            {
                **_CELL,
                **dict.fromkeys(("test", "reference", "label", "kind"), str),
                "usual": bool,
                "corrected": _VALUE,
                "remedy": dict | None,
            }
        ],
        "disqualified": _TEXTS,
        "warnings": _REMARKS,
        "tables": {
            ...: {
                **dict.fromkeys(("columns", "floats", "verdict", "methods"), _TEXTS),
                **dict.fromkeys(("joint", "usual"), int),
                "label": str,
                "remarks": _REMARKS,
                "errors": _REMARKS,
            }
        },
        "notes": {...: NOTE},
        "references": {...: _TEXTS},
    },
}
"""The current format. `notes` and `references` give what lies behind a text, wherever it stands."""


def damaged(cause: str) -> InputError:
    """Return the error for a file that cannot be opened for this cause."""
    return InputError(f"The file is not a JSON report of fitindex, or it is damaged ({cause}).")


def check_records(value: object, where: str) -> None:
    """Refuse a value that is not a list of flat objects, as the rows of a table are."""
    check_shape(value, _RECORDS, where)


def check_shape(value: object, shape: Any, where: str = "") -> None:
    """Refuse a value that does not have the shape. `where` is its path in the file."""
    if isinstance(shape, dict):
        if not isinstance(value, dict):
            raise _wrong_kind(where)
        takes_any_keys = ... in shape
        for key in value if takes_any_keys else shape:
            path = f"{where}.{key}".removeprefix(".")
            if key not in value:
                raise damaged(f"{path} is missing")
            check_shape(value[key], shape[...] if takes_any_keys else shape[key], path)
    elif isinstance(shape, list | tuple):
        has_fixed_length = isinstance(shape, tuple)
        if not isinstance(value, list) or (has_fixed_length and len(value) != len(shape)):
            raise _wrong_kind(where)
        for position, member in enumerate(value):
            member_shape = shape[position] if has_fixed_length else shape[0]
            check_shape(member, member_shape, f"{where}[{position}]")
    elif not isinstance(value, shape):
        raise _wrong_kind(where)


def _wrong_kind(where: str) -> InputError:
    return damaged(f"{where or 'the file'} holds the wrong kind of value")
