"""Bring a document of format 3 up to the current format."""

from collections.abc import Iterable

from fitindex.engine.info import IndexInfo
from fitindex.results.records import Json
from fitindex.results.shape import check_shape


def from_third_format(document: Json, installed: Iterable[IndexInfo]) -> Json:
    """Return the document in format 4. `installed` are the indices that are known here.

    Format 3 recorded no checks, and no results on all rows beside the subgroups. Its verdict holds
    the leading model's warnings.
    """
    check_shape(document, {"verdict": str, "layout": {"indices": [dict], "cells": [dict]}})
    old = document["layout"]
    shown_by_key = {info.key: info.shown for info in installed}
    layout = {
        "unscored": {},
        **old,
        "indices": [
            {**info, "in_text": "", "sets": [], "shown": shown_by_key.get(info.get("key"), "value")}
            for info in old["indices"]
        ],
        "cells": [{**cell, "value_note": None} for cell in old["cells"]],
        "ranking": document["verdict"],
        "checks": None,
        "shows_pairs": False,
        "companions": {},
    }
    return {**document, "layout": layout}
