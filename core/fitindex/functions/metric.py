"""One index as a function of outcomes and predictions."""

import inspect
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace

from fitindex.bundle.bundle import Bundle
from fitindex.engine.info import IndexInfo
from fitindex.engine.plugin import Index, plugins_in
from fitindex.engine.registry import Registry
from fitindex.engine.result import Result
from fitindex.engine.runner import Runner
from fitindex.engine.selection import Selection
from fitindex.engine.variants import check_option
from fitindex.errors import InputError, PluginError, unknown
from fitindex.functions import classes
from fitindex.functions.arrays import TAKES_PREDICTIONS, as_array
from fitindex.functions.predictions import Call, ambiguous_event_text, bundles_of
from fitindex.functions.value import cannot_apply, stand_in, warn_if_undefined
from fitindex.notes import worded

_ARGUMENTS = """\
Args:
    y: Each subject's observed class.
    p: The probability of the event, or a column of probabilities for each class. An index of ranks
        takes any scores, and an index at a cutoff also takes predicted classes.
    sample_weight: Each row's weight. Whole numbers count subjects.
    pos_label: The class that is the event, and that a vector `p` is about. It is needed unless
        the classes are 0 and 1, -1 and 1, no and yes, or false and true.
    cutoff: An event is predicted from this value of `p` up. For probabilities it is 0.5 by default.
    labels: Every class, in the order of the columns of `p`. By default those of `y`, sorted.

Returns:
    A float. An undefined value comes with a warning that gives the reason."""
_ADVICE_BY_CODE = {
    "needs_probabilities": (
        "p has values outside 0 to 1. Turn logits into probabilities with scipy.special.expit."
    ),
    "needs_cutoff": "p has values outside 0 to 1, so give cutoff=, such as 0 for logits.",
    "needs_column": "Use fi.compare() with a table that has the column.",
}


class Metric:
    """An index as a function: `metric(y, p, *, sample_weight, pos_label, cutoff, **options)`.

    Attributes:
        greater_is_better: True or False, or None if the index has a target or no direction.
        info: The index's metadata.
    """

    def __init__(self, index: object) -> None:
        """`index` is a plugin, or the key or alias of an installed one."""
        self._source = index
        if isinstance(index, str):
            registry = Registry()
            plugin: Index = registry.find("index", index)
            self.__name__ = index if index.isidentifier() else plugin.base
        else:
            key = _key_of(index)
            registry = Registry([index])
            plugin = registry.find("index", key)
            self.__name__ = key
        if plugin.problem:
            raise PluginError(plugin.problem)
        self.info: IndexInfo = plugin.info
        self.greater_is_better = None if self.info.better is None else self.info.better == "higher"
        self._plugin = replace(plugin, fixed={**self.info.function_options, **plugin.fixed})
        self._runner = Runner(Selection(registry, [plugin], [], [], []), None, "raise")
        self.__qualname__ = self.__name__
        self.__signature__ = _signature(self.info, self._plugin.fixed)
        self.__doc__ = _docstring(self.info)

    def __call__(
        self,
        y: object,
        p: object,
        *misplaced: object,
        sample_weight: object = None,
        pos_label: Hashable | None = None,
        cutoff: float | None = None,
        labels: Iterable[Hashable] | None = None,
        **options: object,
    ) -> float:
        if misplaced:  # A search calls its scoring with (model, X, y).
            raise TypeError(
                f"{self.__name__}() takes two positional arguments. {TAKES_PREDICTIONS}"
            )
        info = self.info
        if "fit" in info.needs:
            raise InputError(
                f"{self.__name__} needs a fitted model, and not only its predictions. Use "
                f'fi.compare(model, data, indices="{info.key}").'
            )
        plugin = self._with_options(options) if options else self._plugin
        call = Call(y, p, sample_weight, pos_label, cutoff, labels)
        for name in info.options.keys() & Call._field_defaults.keys():
            if getattr(call, name) is not None and name not in plugin.fixed:
                raise InputError(
                    f"{name}= is ambiguous, since {self.__name__} has an option of that name. Set "
                    f'the option as in fi.metrics.get("{info.key}({name}=...)").'
                )
        bundles = bundles_of(call, info, averages=plugin.fixed.get("average", "auto") != "auto")
        result, value = self._evaluate(plugin, bundles[-1])
        if len(bundles) > 1:  # Either class may be the event if the value is the same for both.
            _, other_value = self._evaluate(plugin, bundles[0])
            if not (math.isclose(value, other_value, abs_tol=1e-7) or math.isnan(value)):
                raise InputError(ambiguous_event_text(classes.outcomes(as_array(y, "y")).labels))
        if result.note:
            warn_if_undefined(self.__name__, result, value, stacklevel=2)
        return value

    def _with_options(self, options: Mapping[str, object]) -> Index:
        for name, value in options.items():
            if name not in self.info.options:
                known = self.__signature__.parameters
                raise InputError(unknown(f"argument of {self.__name__}", name, known))
            check_option([self.info], name, value)
        return replace(self._plugin, fixed={**self._plugin.fixed, **options})

    def _evaluate(self, plugin: Index, bundle: Bundle) -> tuple[Result, float]:
        """Run the index, and return its result with the number that stands for it."""
        (result,) = self._runner.evaluate([plugin], bundle).values()
        if result.status == "ok":
            return result, result.value
        if cannot_apply(result):
            advice = [_ADVICE_BY_CODE[code] for code in result.codes if code in _ADVICE_BY_CODE]
            reason = " ".join(advice) or worded(result.note, advice=False)
            raise InputError(f"{self.__name__} cannot be computed. {reason}")
        return result, stand_in(self.info, bundle)

    def __repr__(self) -> str:
        if isinstance(self._source, str) and self._source.isidentifier():
            return f"fi.metrics.{self._source}"
        return f"fi.metrics.get({self.info.key!r})"

    def __reduce__(self) -> tuple[Callable[[object], "Metric"], tuple[object]]:
        return Metric, (self._source,)


def _key_of(source: object) -> str:
    """Return the key of the one index that a decorated function or a class declares."""
    keys: list[str] = [plugin.info.key for plugin in plugins_in(source) if plugin.kind == "index"]
    if len(keys) != 1:
        raise InputError(f"A function is made from one index, and {source!r} holds {len(keys)}.")
    return keys[0]


def _signature(info: IndexInfo, fixed_options: Mapping[str, object]) -> inspect.Signature:
    """Return the arguments that all functions share, followed by the index's own options."""
    first = inspect.Parameter.POSITIONAL_OR_KEYWORD
    keyword = inspect.Parameter.KEYWORD_ONLY
    defaults = {**Call._field_defaults, **info.options, **fixed_options}
    parameters = [inspect.Parameter(name, first) for name in ("y", "p")]
    parameters += [
        inspect.Parameter(name, keyword, default=default) for name, default in defaults.items()
    ]
    return inspect.Signature(parameters, return_annotation=float)


def _docstring(info: IndexInfo) -> str:
    if info.better is not None:
        direction = f" {info.better.capitalize()} is better."
    else:
        direction = "" if info.target is None else f" The ideal value is {info.target:g}."
    paragraphs = [f"{info.label}.{direction}", info.doc, _ARGUMENTS]
    return "\n\n".join(filter(None, paragraphs))
