"""One validated plugin, built from the function, class, object or module that declared it."""

import functools
import inspect
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import Any, Generic, TypeAlias, TypeVar

import pluggy

from fitindex.engine.declare import MARK, as_hooks
from fitindex.engine.hookspecs import KINDS, Kind
from fitindex.engine.info import IndexInfo, Info, PairwiseInfo, PluginInfo
from fitindex.errors import PluginError, unknown
from fitindex.version import __version__

Metadata = TypeVar("Metadata", bound=PluginInfo, covariant=True)


@dataclass(frozen=True)
class Plugin(Generic[Metadata]):
    """A plugin with its metadata, its provenance and the hook that does its work."""

    kind: str
    """A key of `KINDS`, such as "index"."""
    info: Metadata
    source: object = None
    """The decorated function, or the object with hooks. It is None if loading failed."""
    distribution: str = ""
    """The distribution that installed the plugin. It is empty for one passed in the call."""
    version: str = ""
    """The version of that distribution."""
    problem: str = ""
    """Why the plugin cannot run, if it failed to load or another plugin claims its key."""
    base: str = ""
    """For a plugin that was named with options, as in "top_k(k=5)": the plain key."""
    fixed: Mapping[str, object] = field(default_factory=dict)
    """Options that the call's own options do not override."""
    _hook: pluggy.HookImpl | None = field(default=None, compare=False, repr=False)

    @property
    def _owner(self) -> str:
        """Where the plugin comes from, in words for a message."""
        return f"{self.distribution} {self.version}".strip() or "given in the call"

    def _call(self, **arguments: object) -> Any:
        """Call this plugin alone: pluggy's own call would end at another plugin's exception."""
        if self.problem:
            raise PluginError(self.problem)
        assert self._hook is not None
        return self._hook.function(*[arguments[name] for name in self._hook.argnames])

    def _with_options(self, options: Mapping[str, object]) -> "Plugin[Metadata]":
        """The same plugin under another key, with options that a call does not override."""
        info = replace(self.info, key=f"{self.info.key}({sorted(options.items())})")
        return replace(self, info=info, fixed=options) if options else self

    def __getstate__(self) -> dict[str, object]:
        """Leave out the hook, which may wrap a lambda. Unpickling finds it again in `source`."""
        return {**self.__dict__, "_hook": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update(state)  # The class is frozen, so plain assignment would fail.
        if self.source is not None:
            self.__dict__["_hook"] = _implementations(self.source)[KINDS[self.kind].work_hook]


Index: TypeAlias = Plugin[IndexInfo]
Pairwise: TypeAlias = Plugin[PairwiseInfo]


def versions(plugins: Iterable[Plugin[PluginInfo]]) -> dict[str, str]:
    """The version of fitindex, and of each distribution that these plugins come from."""
    installed = {plugin.distribution: plugin.version for plugin in plugins if plugin.distribution}
    return {"fitindex": __version__} | installed


def plugins_in(source: object, distribution: str = "", version: str = "") -> list[Plugin[Any]]:
    """The plugins in a decorated function, a class or object with hooks, or a module of either."""
    plugins: list[Plugin[PluginInfo]] = []
    if inspect.ismodule(source) and (functions := _decorated_functions(source)):
        for function in functions:
            plugins += plugins_in(function, distribution, version)
        return plugins
    if inspect.isclass(source):
        source = source()
    hooks = _implementations(source)
    for kind_name, kind in KINDS.items():
        if kind.info_hook in hooks and kind.work_hook in hooks:
            info = _declared_info(hooks[kind.info_hook], kind)
            work = hooks[kind.work_hook]
            plugins.append(Plugin(kind_name, info, source, distribution, version, _hook=work))
        elif kind.info_hook in hooks or kind.work_hook in hooks:
            raise PluginError(
                f"The plugin must implement both {kind.info_hook} and {kind.work_hook}, with "
                "@fi.hookimpl."
            )
    if not plugins:
        raise PluginError(
            f"{getattr(source, '__name__', source)!r} is not a plugin. Decorate a function with "
            "@fi.fit_index, or a class's methods with @fi.hookimpl."
        )
    return plugins


def _decorated_functions(module: ModuleType) -> list[object]:
    """A module's decorated functions, without those that it imports from another package."""
    package = module.__name__.partition(".")[0]
    return [
        member
        for member in module.__dict__.values()
        if inspect.isfunction(member)
        and hasattr(member, MARK)
        and member.__module__.partition(".")[0] == package
    ]


def _declared_info(info_hook: pluggy.HookImpl, kind: Kind) -> PluginInfo:
    """Call the hook that describes a plugin, and check the metadata that it returns."""
    info = info_hook.function()
    if isinstance(info, Info):
        info = info._of_kind(kind.info)
    if not isinstance(info, kind.info):
        raise PluginError(f"{kind.info_hook} must return a fi.Info, not {info!r}.")
    return info


@functools.cache
def _validator() -> pluggy.PluginManager:
    """The manager that holds the specifications, and each plugin only while it is checked."""
    manager = pluggy.PluginManager("fitindex")
    for kind in KINDS.values():
        manager.add_hookspecs(kind.specification)
    return manager


_validating = threading.Lock()


def _implementations(source: Any) -> dict[str, pluggy.HookImpl]:
    """The hooks of `source` by name, once pluggy has checked them against the specifications."""
    manager = _validator()
    candidate = as_hooks(source) if hasattr(source, MARK) else source
    with _validating:
        try:
            manager.register(candidate, "candidate")
            callers = manager.get_hookcallers(candidate) or ()
            implemented = [(caller, caller.get_hookimpls()[0]) for caller in callers]
        except pluggy.PluginValidationError as error:
            raise PluginError(" ".join(str(error).split())) from error
        finally:
            manager.unregister(name="candidate")
    hooks = {}
    for caller, hook in implemented:
        if not caller.has_spec():
            names = [name for kind in KINDS.values() for name in (kind.info_hook, kind.work_hook)]
            raise PluginError(unknown("hook", caller.name, names))
        hooks[caller.name] = hook
        if hook.kwargnames:
            raise PluginError(
                f"{caller.name} must not give {hook.kwargnames[0]!r} a default. "
                "Declare options in fi.Info, and read them from the `options` argument."
            )
    return hooks
