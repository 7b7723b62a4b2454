"""Every index as a plain function, such as `auc(y, p)`, which returns a float.

There is one for each key and alias of the installed indices. `dir(fitindex.metrics)` lists them.
"""

import functools

from fitindex.engine.registry import Registry
from fitindex.errors import unknown
from fitindex.functions.metric import Metric
from fitindex.functions.value import UndefinedWarning

__all__ = ["Metric", "UndefinedWarning", "get"]


def get(index: object) -> Metric:
    """Return an index as a function.

    Args:
        index: A plugin, or the name of an installed index. A name may carry options, as in
            "top_k(k=5)".
    """
    return _installed(index) if isinstance(index, str) else Metric(index)


@functools.cache
def _installed(name: str) -> Metric:
    return Metric(name)


@functools.cache
def _names() -> list[str]:
    """Return each installed index's key and aliases."""
    infos = [plugin.info for plugin in Registry().plugins("index") if not plugin.problem]
    return sorted({name for info in infos for name in (info.key, *info.aliases)})


@functools.cache
def _keys() -> frozenset[str]:
    """Return the installed indices' keys, which are known without importing any."""
    return frozenset(Registry().keys("index"))


def __getattr__(name: str) -> Metric:
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name not in _keys() and name not in _names():
        # scikit-learn's names mostly add one of these endings to ours.
        stem = name.removesuffix("_score").removesuffix("_loss")
        raise AttributeError(unknown("metric", name, [stem] if stem in _names() else _names()))
    return _installed(name)


def __dir__() -> list[str]:
    return [*__all__, *_names()]
