"""Find installed plugins without importing them, and import each by itself."""

import functools
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from fitindex.engine.hookspecs import ENTRY_POINT_GROUPS, KINDS
from fitindex.engine.info import PluginInfo
from fitindex.engine.plugin import Plugin, plugins_in
from fitindex.errors import PluginError, describe

BUILT_IN = "fitindex"
"""The distribution of the built-in plugins."""


@dataclass(frozen=True)
class EntryPoint:
    """An installed entry point, not yet imported."""

    kind: str
    """A key of `ENTRY_POINT_GROUPS`."""
    name: str
    target: str
    """The object to import, as "module" or "module:attribute"."""
    distribution: str
    version: str

    def import_target(self) -> Any:
        return metadata.EntryPoint(self.name, self.target, ENTRY_POINT_GROUPS[self.kind]).load()


def normalise(distribution: str) -> str:
    """A distribution's name in lower case, with a hyphen for each run of separators."""
    return re.sub(r"[-_.]+", "-", distribution).lower()


def entry_points() -> tuple[EntryPoint, ...]:
    """Every installed entry point. The search is made once for each import path."""
    return _search(tuple(sys.path))


@functools.lru_cache(maxsize=4)
def _search(path: tuple[str, ...]) -> tuple[EntryPoint, ...]:
    """The entry points, sorted by distribution. `path` serves only as the key of the cache."""
    kind_of_group = {group: kind for kind, group in ENTRY_POINT_GROUPS.items()}
    by_distribution: dict[str, list[EntryPoint]] = {}
    for distribution in metadata.distributions():
        points = [point for point in distribution.entry_points if point.group in kind_of_group]
        if not points:
            continue
        headers = distribution.metadata
        name = normalise(headers["Name"])
        version = headers["Version"]
        # Of a distribution installed twice, the first on the path is the one that Python imports.
        if name not in by_distribution:
            by_distribution[name] = [
                EntryPoint(kind_of_group[point.group], point.name, point.value, name, version)
                for point in points
            ]
    return tuple(point for name in sorted(by_distribution) for point in by_distribution[name])


@functools.cache
def load(point: EntryPoint) -> tuple[Plugin[PluginInfo], ...]:
    """Import an entry point. A failure becomes a plugin that has a `problem`."""
    group = ENTRY_POINT_GROUPS[point.kind]
    try:
        plugins = plugins_in(point.import_target(), point.distribution, point.version)
        of_right_kind = tuple(plugin for plugin in plugins if plugin.kind == point.kind)
        if not of_right_kind:
            right_group = ENTRY_POINT_GROUPS[plugins[0].kind]
            raise PluginError(
                f"The plugin belongs in the entry-point group {right_group!r}, not {group!r}."
            )
        return of_right_kind
    except (Exception, SystemExit) as error:
        return (_broken_plugin(point, error),)


def _broken_plugin(point: EntryPoint, error: BaseException) -> Plugin[PluginInfo]:
    """A stand-in for a plugin that failed to load, which keeps the failure for the report."""
    # An entry point may have any name, but a key must be a Python name that is not reserved.
    key = re.sub(r"\W|^(?=\d|all$|default$)", "_", point.name)
    cause = str(error) if isinstance(error, PluginError) else describe(error)
    problem = (
        f"Plugin {point.name!r} of {point.distribution} {point.version} failed to load: {cause}"
    )
    info = KINDS[point.kind].info(key=key)
    return Plugin(point.kind, info, None, point.distribution, point.version, problem)


@functools.cache
def load_titles(point: EntryPoint) -> Mapping[str, str]:
    """Import a mapping from groups of indices to their headings in the matrix, in order."""
    try:
        return dict(point.import_target())
    except Exception:  # The groups then get plain headings, and lose nothing else.
        return {}
