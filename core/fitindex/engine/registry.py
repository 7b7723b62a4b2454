"""The plugins available to a comparison, and the choice among them."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from fitindex.caching import cached
from fitindex.engine import discovery
from fitindex.engine.discovery import BUILT_IN, EntryPoint, normalise
from fitindex.engine.info import RESERVED, PluginInfo
from fitindex.engine.plugin import Index, Plugin, plugins_in
from fitindex.engine.variants import has_options, split, variant
from fitindex.errors import InputError, PluginError, check_choice, listing, unknown

Names = str | Iterable[str] | None
PluginT = TypeVar("PluginT", bound=Plugin[PluginInfo])


class Required(str):
    """The key of an index that a rule checks. It is computed, but is not the selection metric."""


def as_names(names: Names) -> list[str]:
    """One name, several or None, as a list. A function of `fi.metrics` stands for its key."""
    given = [names] if isinstance(names, str) or callable(names) else list(names or ())
    listed = [name.info.key if hasattr(name, "info") else name for name in given]
    for name in listed:
        if not isinstance(name, str):
            raise InputError(f"Indices are chosen by name, not as {name!r}. Add one with plugins=.")
    return listed


class Registry:
    """The built-in plugins, the installed ones, and any that are passed here.

    A `kind` is "index", "pairwise", "adapter", "table", "plot", "warning", "reader" or "writer".

    Args:
        plugins: Decorated functions, and classes or objects with hooks.
        disable: Entry points or distributions that are never imported. The environment variable
            FITINDEX_DISABLE names more, separated by commas.
        autoload: False leaves out every installed plugin but the built-in ones. If it is not
            given, the environment variable FITINDEX_AUTOLOAD=0 does the same.
    """

    def __init__(
        self, plugins: Iterable[object] = (), *, disable: Names = None, autoload: bool | None = None
    ) -> None:
        if autoload is None:
            setting = os.environ.get("FITINDEX_AUTOLOAD", "").lower()
            autoload = setting not in ("0", "false", "no", "off")
        disabled = [*as_names(disable), *os.environ.get("FITINDEX_DISABLE", "").split(",")]
        self._disabled = {name.strip() for name in disabled}
        disabled_distributions = {normalise(name) for name in self._disabled}
        self._entry_points = [
            point
            for point in discovery.entry_points()
            if (autoload or point.distribution == BUILT_IN)
            and point.name not in self._disabled
            and point.distribution not in disabled_distributions
        ]
        self._added: list[Plugin[PluginInfo]] = []
        sources = plugins if isinstance(plugins, Iterable) else [plugins]
        for source in sources:
            self._register(source)

    def _register(self, source: object) -> None:
        """Add a decorated function, or a class or object with hook implementations."""
        for plugin in plugins_in(source):
            self._claim_key(plugin)
            self._added.append(plugin)

    def _claim_key(self, plugin: Plugin[PluginInfo]) -> None:
        """Refuse a plugin whose key is taken, unless by a built-in one that is off by default."""
        key = plugin.info.key
        rivals = list(self._added)
        for point in self._points_named([key]):
            rivals += discovery.load(point)
        for rival in rivals:
            if (rival.kind, rival.info.key) != (plugin.kind, key) or rival.source is plugin.source:
                continue
            if rival.distribution != BUILT_IN or rival.info.default:
                raise PluginError(f"The key {key!r} is taken, by {rival._owner}. Rename yours.")
            # The built-in gives way, so that an optional plugin in a later release breaks nobody.
            self._entry_points = [
                point
                for point in self._entry_points
                if (point.kind, point.name) != (rival.kind, key)
            ]

    def _points_named(self, names: Sequence[str]) -> list[EntryPoint]:
        return [point for point in self._entry_points if point.name in names]

    def plugins(self, kind: str = "index", *, without: Names = None) -> list[Plugin[Any]]:
        """Every plugin of a `kind`, broken ones included, except the entry points in `without`."""
        skipped = as_names(without)
        points = [point for point in self._entry_points if point.name not in skipped]
        return self._load(kind, points)

    def keys(self, kind: str) -> list[str]:
        """The keys of a `kind`, as far as they are known without importing anything."""
        installed = [point.name for point in self._entry_points if point.kind == kind]
        added = [plugin.info.key for plugin in self._added if plugin.kind == kind]
        return installed + added

    def find(self, kind: str, key: str) -> Plugin[Any]:
        """The plugin with this `key` or alias. If possible, no other plugin is imported."""
        if kind == "index" and has_options(key):
            base, options = split(key)
            return variant(self.find(kind, base), key, options)
        candidates = self._load(kind, self._points_named([key]))
        if all(plugin.info.key != key for plugin in candidates):
            candidates = self.plugins(kind)
        by_key = {plugin.info.key: plugin for plugin in candidates}
        if key not in by_key:
            key = _key_among(candidates, key)
        check_choice(kind, key, by_key)
        return by_key[key]

    def _resolve(self, names: Names, *, without: Names = None) -> list[str]:
        """The same names, with each alias of an index or a test replaced by its key."""
        not_aliases = {*RESERVED, *self.titles, *self._disabled}
        not_aliases |= {point.name for point in self._entry_points}
        not_aliases |= {plugin.info.key for plugin in self._added}
        names = as_names(names)
        not_aliases |= set(filter(has_options, names))
        if not_aliases.issuperset(names):  # No plugin has to be imported.
            return names
        measures = [*self.plugins(without=without), *self.plugins("pairwise", without=without)]
        for measure in measures:
            not_aliases |= {measure.info.key, measure.info.group}
        return [name if name in not_aliases else _key_among(measures, name) for name in names]

    @cached
    def titles(self) -> dict[str, str]:
        """The headings of the groups of indices, in the order of the matrix."""
        points = [point for point in self._entry_points if point.kind == "groups"]
        points.sort(key=lambda point: point.distribution != BUILT_IN)  # Built-in groups come first.
        titles: dict[str, str] = {}
        for point in points:
            titles.update(discovery.load_titles(point))
        return titles

    def _select(self, indices: Names = None, exclude: Names = None) -> list[Index]:
        """The indices named by key, group or set, or by "default" or "all", less those excluded."""
        wanted = as_names("default" if indices is None else indices)
        unwanted = as_names(exclude)
        variants = [self.find("index", name) for name in dict.fromkeys(wanted) if has_options(name)]
        valid_names = {*self.keys("index"), *(plugin.info.key for plugin in variants)}
        if valid_names.issuperset([*wanted, *unwanted]):  # All are keys, so import only those.
            plugins = self._load("index", self._points_named(wanted))
        else:
            plugins = self.plugins("index", without=unwanted)
        valid_names |= set(RESERVED)
        for plugin in plugins:
            valid_names |= {plugin.info.key, plugin.info.group, *plugin.info.sets}
        self._check_names(wanted, unwanted, valid_names)
        if variants:
            plugins = self._in_order([*plugins, *variants])
        chosen = [
            plugin
            for plugin in plugins
            if _is_named(plugin, wanted) and not _is_named(plugin, unwanted)
        ]
        for plugin in chosen:
            if plugin.problem and plugin.info.key in wanted:
                raise PluginError(plugin.problem)
        if not chosen:
            raise InputError("No index is left to compute. Check indices and exclude.")
        return chosen

    def _check_names(self, wanted: list[str], unwanted: list[str], valid_names: set[str]) -> None:
        """Refuse a name that is no index or group. A disabled index may only be excluded."""
        for name in [*wanted, *unwanted]:
            if name in valid_names:
                continue
            if name not in self._disabled:
                raise InputError(unknown("index or group", name, sorted(valid_names)))
            if name in wanted:
                raise InputError(f"The index {name!r} is disabled. See FITINDEX_DISABLE.")

    def _load(self, kind: str, points: list[EntryPoint]) -> list[Plugin[Any]]:
        """The plugins of a `kind` in these entry points or passed to the registry, in order."""
        installed: list[Plugin[PluginInfo]] = []
        for point in points:
            if point.kind == kind:
                installed += discovery.load(point)
        rivals_by_key: dict[str, list[Plugin[PluginInfo]]] = {}
        for plugin in [*installed, *self._added]:
            if plugin.kind != kind or plugin.info.key in self._disabled:
                continue
            rivals = rivals_by_key.setdefault(plugin.info.key, [])
            # One source may arrive by several routes, and is no rival to itself.
            if plugin.source is None or not any(rival.source is plugin.source for rival in rivals):
                rivals.append(plugin)
        return self._in_order(
            plugin for rivals in rivals_by_key.values() for plugin in _settle_clash(rivals)
        )

    def _in_order(self, plugins: Iterable[PluginT]) -> list[PluginT]:
        """The plugins in the order of a report: by group, then by `order`, then by key."""
        group_positions = {group: position for position, group in enumerate(self.titles)}

        def sort_key(plugin: PluginT) -> tuple[int, str, float, str]:
            group = getattr(plugin.info, "group", "")
            group_position = group_positions.get(group, len(group_positions))
            return group_position, group, plugin.info.order, plugin.base or plugin.info.key

        return sorted(plugins, key=sort_key)

    def _for_ending(self, kind: str, ending: str) -> Plugin[Any] | None:
        """The reader or writer of an ending: one passed here, else a built-in, else any installed.

        A reader whose entry point is named for the ending is found with no other imported.
        """
        ending = ending.lower()
        searches = [self._entry_points]
        if kind == "reader":
            searches.insert(0, self._points_named([ending.removeprefix(".")]))
        for points in searches:
            matching = [
                plugin for plugin in self._load(kind, points) if ending in plugin.info.endings
            ]
            if matching:
                return min(matching, key=_precedence)
        return None


def registry_of(plugins: Iterable[object] | Registry) -> Registry:
    """The registry that a call's argument `plugins` stands for."""
    return plugins if isinstance(plugins, Registry) else Registry(plugins)


def _precedence(plugin: Plugin[PluginInfo]) -> int:
    """0 for a plugin that was passed in the call, 1 for a built-in one, and 2 for any other."""
    if not plugin.distribution:
        return 0
    return 1 if plugin.distribution == BUILT_IN else 2


def _key_among(plugins: Sequence[Plugin[PluginInfo]], name: str) -> str:
    """The key that a name stands for, or else the name. A built-in keeps its aliases."""
    matching = [plugin for plugin in plugins if plugin.info._answers_to(name)]
    built_in = [plugin for plugin in matching if plugin.distribution == BUILT_IN]
    keys = {plugin.info.key for plugin in built_in or matching}
    if len(keys) > 1:
        raise InputError(f"{name!r} could mean any of {listing(sorted(keys))}. Give the key.")
    return keys.pop() if keys else name


def _is_named(index: Index, names: list[str]) -> bool:
    """Whether `names` includes the index, by its key, its group, a set, "all" or "default"."""
    info = index.info
    if info._is_among(names) or index.base in names:
        return True
    passed_in_call = not index.distribution
    return "default" in names and (info.default or passed_in_call)


def _settle_clash(rivals: list[Plugin[PluginInfo]]) -> list[Plugin[PluginInfo]]:
    """Settle which of the plugins with one key may run: a built-in one, or else none.

    A loser stays in the list with a `problem`, so that the report shows the clash.
    """
    if len(rivals) == 1:
        return rivals
    info = rivals[0].info
    owners = " and ".join(plugin._owner for plugin in rivals)
    problem = (
        f"The key {info.key!r} is claimed by {owners}. "
        "Uninstall one, or name its distribution in FITINDEX_DISABLE."
    )
    built_in = [plugin for plugin in rivals if plugin.distribution == BUILT_IN]
    if not built_in:
        return [replace(rivals[0], problem=problem)]
    loser = next(plugin for plugin in rivals if plugin.distribution != BUILT_IN)
    clash_info = type(info)(key=f"{info.key}_clash", label=f"{info.key} of {loser.distribution}")
    loser = replace(loser, info=clash_info, problem=f"{problem} The built-in one is used.")
    return [built_in[0], loser]
