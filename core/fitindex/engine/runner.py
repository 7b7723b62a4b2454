"""Run one plugin at a time with its options, so that a fault costs only its own answer."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, Literal, TypeVar, get_args

import numpy as np

from fitindex.bundle.bundle import Bundle
from fitindex.bundle.pair import Pair
from fitindex.engine.hookspecs import KINDS
from fitindex.engine.info import PluginInfo
from fitindex.engine.measures import admitted, checked, without_invalid_inference
from fitindex.engine.plugin import Index, Pairwise, Plugin
from fitindex.engine.result import Result, undefined
from fitindex.engine.selection import Selection
from fitindex.engine.variants import check_option, has_options
from fitindex.errors import (
    DataChanged,
    FitIndexError,
    InputError,
    PluginError,
    Undefined,
    check_choice,
    describe,
    unknown,
)
from fitindex.notes import Note

T = TypeVar("T")
Options = Mapping[str, Mapping[str, object]]
"""The values of options, by the key of their plugin and then by name."""
OnError = Literal["record", "raise"]

NOT_BY_DEFAULT = Note("not_by_default", "The measure is not computed by default for this model.")


class Runner:
    """Runs plugins with a call's options, and turns their faults into answers that say why."""

    def __init__(self, selection: Selection, options: Options | None, on_error: OnError) -> None:
        check_choice("on_error", on_error, get_args(OnError))
        self.registry = selection.registry
        self._on_error = on_error
        self.options = _checked_options({} if options is None else options, selection)
        """The options that the call set, by the key of their plugin."""
        self.versions: dict[str, str] = {}
        """The version of each distribution whose plugins have been run."""

    def evaluate(
        self, indices: Sequence[Index], bundle: Bundle, optional: Collection[str] = ()
    ) -> dict[str, Result]:
        """Each index's result by key. An `optional` one runs only if its `default_if` holds."""
        with np.errstate(all="ignore"):
            return {index.info.key: self._run(index, bundle, optional) for index in indices}

    def tasks(
        self,
        plugins: Sequence[Index] | Sequence[Pairwise],
        subject: Bundle | Pair,
        optional: Collection[str] = (),
    ) -> dict[str, Callable[[], Result]]:
        """For each index or test, by key: a function that will run it on the bundle or pair."""
        return {
            plugin.info.key: partial(self._run, plugin, subject, optional) for plugin in plugins
        }

    def attempt(
        self,
        plugin: Plugin[PluginInfo],
        work: Callable[..., T],
        *arguments: object,
        given: object = None,
    ) -> T | Undefined | PluginError:
        """Return `work(*arguments)`, or else the exception that says why there is no answer.

        If the plugin refuses its input and the caller set any of its options, the refusal is raised
        as the caller's mistake. `given` holds any options that were set for this one run.
        """
        key = plugin.info.key
        if plugin.distribution:
            self.versions[plugin.distribution] = plugin.version
        try:
            if plugin.problem:
                raise PluginError(plugin.problem)
            for needed in plugin.info.requires:
                if needed not in self.registry.keys("index"):
                    raise Undefined(
                        Note(
                            "needs_plugin",
                            f"The plugin needs the index {needed}, which is not available.",
                        )
                    )
            return work(*arguments)
        except Undefined as reason:
            return reason.with_traceback(None)  # A traceback would keep the bundle alive.
        except DataChanged:
            raise
        except (Exception, SystemExit) as error:
            has_caller_options = given or plugin.fixed or self.options.get(plugin.base or key)
            if isinstance(error, InputError) and has_caller_options:
                raise InputError(f"Options of {key!r}: {error}") from error
            failure = _failure(plugin, error)
            if self._on_error == "raise":
                raise failure from error
            failure.__cause__ = error
            return failure

    def options_for(
        self, plugin: Plugin[PluginInfo], more: Mapping[str, object] | None = None
    ) -> dict[str, Any]:
        """A plugin's defaults, overridden by the call's options and then by `more`."""
        options = dict(plugin.info.options)
        if call_options := self.options.get(plugin.base or plugin.info.key):
            # A plugin of another kind may share the key, and own some of these options.
            options |= {name: value for name, value in call_options.items() if name in options}
        for name, value in (more or {}).items():
            check_option([plugin.info], name, value)
            options[name] = value
        return options | dict(plugin.fixed)

    def _run(
        self, plugin: Index | Pairwise, subject: Bundle | Pair, optional: Collection[str]
    ) -> Result:
        """Run an index or a test. A fault becomes a result whose status and note explain it."""
        answer = self.attempt(plugin, self._measure, plugin, subject, plugin.info.key in optional)
        if isinstance(answer, Result):
            return answer
        if isinstance(answer, Undefined):
            return undefined(answer.note or Note("no_reason", "The plugin gave no reason."))
        return Result(math.nan, status="error", note=answer.note)

    def _measure(self, plugin: Plugin[Any], subject: Bundle | Pair, is_optional: bool) -> Result:
        """Check an index's or a test's needs, call it, and check its answer."""
        info = plugin.info
        options = self.options_for(plugin)
        if isinstance(subject, Pair):
            answer = plugin._call(pair=admitted(info, subject), options=options)
        elif is_optional and not info.default_if(subject):
            advice = f'To compute it, use indices="{info.key}".'
            raise Undefined(Note(NOT_BY_DEFAULT.code, NOT_BY_DEFAULT.finding, advice))
        else:
            answer = plugin._call(bundle=admitted(info, subject), options=options)
        return without_invalid_inference(checked(answer, info), info, subject)


def _failure(plugin: Plugin[PluginInfo], error: BaseException) -> PluginError:
    """The error to report for a plugin's exception, which names the plugin and its owner."""
    cause = error.note if isinstance(error, FitIndexError) else describe(error)
    # The text of a `problem` already says which plugin it is about.
    prefix = "" if plugin.problem else f"Plugin {plugin.info.key!r} ({plugin._owner}) failed: "
    return PluginError(Note("plugin_failed", prefix + "{cause}", cause=Note.of(cause)))


def _checked_options(options: Options, selection: Selection) -> Options:
    """The options with each alias replaced by its key. An unknown option is refused."""
    if not isinstance(options, Mapping):
        raise InputError('options must look like {"KEY": {"NAME": VALUE}}.')
    keys = selection.registry._resolve(map(str, options), without=selection.excluded)
    by_key = dict(zip(keys, options.values(), strict=True))
    for key, plugin_options in by_key.items():
        if key in selection.excluded:
            continue
        if has_options(key):
            raise InputError(f"In options=, name the index alone, and not as {key!r}.")
        if not isinstance(plugin_options, Mapping):
            raise InputError(f"The options of {key!r} must be a mapping of names to values.")
        infos: list[PluginInfo] = [
            index.info for index in selection.indices if index.info.key == key
        ]
        # The other plugins are imported only if a chosen index does not have all these options.
        if not infos or any(name not in infos[0].options for name in plugin_options):
            infos = _plugins_with_key(key, selection)
        for name, value in plugin_options.items():
            check_option(infos, name, value)
    return by_key


def _plugins_with_key(key: str, selection: Selection) -> list[PluginInfo]:
    """The metadata of every plugin with this key, of whichever kind. There must be one."""
    all_infos = [
        plugin.info
        for kind in KINDS
        if kind not in ("reader", "writer")  # A comparison passes no options to these.
        for plugin in selection.registry.plugins(kind, without=selection.excluded)
    ]
    infos = [info for info in all_infos if info.key == key]
    if not infos:
        raise InputError(unknown("index in options", key, [info.key for info in all_infos]))
    return infos
