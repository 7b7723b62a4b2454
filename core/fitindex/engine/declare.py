"""Decorators that make a plain function a plugin.

Each may be used bare, as `@fit_index`, or with keywords, as `@fit_index(label="AUC")`. It marks the
function with its metadata and returns the same function, which therefore still pickles and runs.
"""

import inspect
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Literal, TypeVar, Unpack, get_args, get_origin, overload

from fitindex.engine.hookspecs import KINDS, hookimpl
from fitindex.engine.info import Info, PluginInfo
from fitindex.engine.keywords import (
    IndexKeywords,
    PairwiseKeywords,
    PlotKeywords,
    PluginKeywords,
    ReaderKeywords,
    TableKeywords,
    WarningKeywords,
    WriterKeywords,
)
from fitindex.errors import PluginError

F = TypeVar("F", bound=Callable[..., object])

MARK = "__fitindex__"
"""The attribute in which a decorated function keeps its kind and its metadata."""


@overload
def fit_index(function: F, /) -> F: ...
@overload
def fit_index(**metadata: Unpack[IndexKeywords]) -> Callable[[F], F]: ...
def fit_index(
    function: F | None = None, /, **metadata: Unpack[IndexKeywords]
) -> F | Callable[[F], F]:
    """Declare `f(bundle, *, options)` as an index.

    The `function` returns a number, an `Estimate` or a `Result`, or raises `Undefined`.
    `metadata` is any of the fields of [`IndexInfo`][fitindex.IndexInfo] except `doc`, `options` and
    `choices`, which are read from the function.
    """
    return _declare("index", function, metadata)


@overload
def pairwise_test(function: F, /) -> F: ...
@overload
def pairwise_test(**metadata: Unpack[PairwiseKeywords]) -> Callable[[F], F]: ...
def pairwise_test(
    function: F | None = None, /, **metadata: Unpack[PairwiseKeywords]
) -> F | Callable[[F], F]:
    """Declare `f(pair, *, options)` as a test between two models.

    The `function` returns what an index returns. `metadata` is listed in
    [plugin-api.md][a-pairwise-test].
    """
    return _declare("pairwise", function, metadata)


@overload
def model_adapter(function: F, /) -> F: ...
@overload
def model_adapter(**metadata: Unpack[PluginKeywords]) -> Callable[[F], F]: ...
def model_adapter(
    function: F | None = None, /, **metadata: Unpack[PluginKeywords]
) -> F | Callable[[F], F]:
    """Declare `f(model)` as an adapter for fitted models.

    The `function` returns an `Adapted`, or None for a model of another kind. `metadata` is
    listed in [plugin-api.md][metadata]. Adapters are asked in ascending `order`.
    """
    return _declare("adapter", function, metadata)


@overload
def report_table(function: F, /) -> F: ...
@overload
def report_table(**metadata: Unpack[TableKeywords]) -> Callable[[F], F]: ...
def report_table(
    function: F | None = None, /, **metadata: Unpack[TableKeywords]
) -> F | Callable[[F], F]:
    """Declare `f(bundle, *, options)` as a table of the report.

    The `function` returns columns, or a `Table`. `metadata` is listed in
    [plugin-reports.md][a-table].
    """
    return _declare("table", function, metadata)


@overload
def report_plot(function: F, /) -> F: ...
@overload
def report_plot(**metadata: Unpack[PlotKeywords]) -> Callable[[F], F]: ...
def report_plot(
    function: F | None = None, /, **metadata: Unpack[PlotKeywords]
) -> F | Callable[[F], F]:
    """Declare `f(panel, *, options)` as a figure of the report.

    The `function` draws on `panel.axes`. `metadata` is listed in [plugin-reports.md][a-plot].
    """
    return _declare("plot", function, metadata)


@overload
def report_warning(function: F, /) -> F: ...
@overload
def report_warning(**metadata: Unpack[WarningKeywords]) -> Callable[[F], F]: ...
def report_warning(
    function: F | None = None, /, **metadata: Unpack[WarningKeywords]
) -> F | Callable[[F], F]:
    """Declare `f(view, *, options)` as a check for the verdict.

    The `function` returns a sentence for each model that fails, by the model's name. `metadata` is
    listed in [plugin-reports.md][a-warning].
    """
    return _declare("warning", function, metadata)


@overload
def file_reader(function: F, /) -> F: ...
@overload
def file_reader(**metadata: Unpack[ReaderKeywords]) -> Callable[[F], F]: ...
def file_reader(
    function: F | None = None, /, **metadata: Unpack[ReaderKeywords]
) -> F | Callable[[F], F]:
    """Declare `f(path, *, options)` as a reader of data files.

    The `function` returns a table. `metadata`, such as the files' `endings`, is listed in
    [plugin-files.md][readers-and-writers].
    """
    return _declare("reader", function, metadata)


@overload
def report_writer(function: F, /) -> F: ...
@overload
def report_writer(**metadata: Unpack[WriterKeywords]) -> Callable[[F], F]: ...
def report_writer(
    function: F | None = None, /, **metadata: Unpack[WriterKeywords]
) -> F | Callable[[F], F]:
    """Declare `f(document, *, options)` as a format for reports.

    The `function` returns text or bytes. `metadata`, such as the files' `endings`, is listed in
    [plugin-files.md][writers].
    """
    return _declare("writer", function, metadata)


def _declare(kind: str, function: F | None, metadata: Mapping[str, object]) -> F | Callable[[F], F]:
    """Mark `function` as a plugin. Without a function, return the decorator that will mark one."""

    def mark(function: F) -> F:
        setattr(function, MARK, (kind, _describe(kind, function, metadata)))
        return function

    return mark if function is None else mark(function)


def _describe(kind: str, function: object, metadata: Mapping[str, object]) -> PluginInfo:
    """Build a plugin's metadata from the decorator's keywords and from the function itself."""
    if not inspect.isfunction(function):
        raise PluginError(f"The decorator takes a function and keywords, not {function!r}.")
    parameters = list(inspect.signature(function).parameters.values())
    options = parameters[1:]
    if not parameters or not all(map(_is_keyword_with_default, options)):
        raise PluginError(
            f"{function.__name__} must take one argument, and then only options that are "
            f"keyword-only and have defaults: def {function.__name__}(bundle, *, bins=10)."
        )
    literal_options = [option for option in options if get_origin(option.annotation) is Literal]
    from_function = {
        "doc": inspect.getdoc(function) or "",
        "options": {option.name: option.default for option in options},
        "choices": {option.name: get_args(option.annotation) for option in literal_options},
    }
    for name in from_function:
        if name in metadata:
            raise PluginError(
                f"The decorator takes no {name}=, because that is read from the function."
            )
    declared = {"key": function.__name__, **metadata, **from_function}
    return Info(**declared)._of_kind(KINDS[kind].info)


def _is_keyword_with_default(parameter: inspect.Parameter) -> bool:
    return parameter.kind is parameter.KEYWORD_ONLY and parameter.default is not parameter.empty


def as_hooks(function: Callable[..., object]) -> object:
    """Wrap a decorated function in an object that implements the two hooks of its kind."""
    kind, info = getattr(function, MARK)
    # pluggy matches arguments by name, so each wrapper spells them as its specification does.
    wrappers: dict[str, Callable[..., object]] = {
        "index": lambda bundle, options: function(bundle, **options),
        "pairwise": lambda pair, options: function(pair, **options),
        "adapter": lambda model: function(model),
        "table": lambda subject, options: function(subject, **options),
        "plot": lambda panel, options: function(panel, **options),
        "warning": lambda view, options: function(view, **options),
        "reader": lambda path, options: function(path, **options),
        "writer": lambda document, options: function(document, **options),
    }
    hooks = {
        KINDS[kind].info_hook: hookimpl(lambda: info),
        KINDS[kind].work_hook: hookimpl(wrappers[kind]),
    }
    return SimpleNamespace(**hooks)
