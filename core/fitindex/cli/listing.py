"""The text of `fitindex plugins`."""

from tabulate import tabulate

from fitindex.engine.hookspecs import KINDS
from fitindex.engine.registry import Registry
from fitindex.errors import printable


def plugin_listing(registry: Registry) -> str:
    """A table for each kind of plugin, followed by what is wrong with any that are broken."""
    tables = []
    problems = []
    for kind in KINDS:
        handles_files = kind in ("reader", "writer")
        header = [KINDS[kind].title, "Label"]
        if kind == "index":
            header += ["Group", "Better"]
        elif handles_files:
            header.append("Extensions")
        header += ["Default", "From"]

        rows = []
        for plugin in registry.plugins(kind):
            info = plugin.info
            row = [info.key, printable(info.label)]
            if kind == "index":
                row += [info.group, info.direction]
            elif handles_files:
                row.append(" ".join(info.endings))
            if plugin.problem:
                state = "BROKEN"
                problems.append(printable(plugin.problem))
            else:
                state = "on" if info.default else "off"
            rows.append([*row, state, plugin._owner])
        tables.append(tabulate(rows, header, disable_numparse=True))
    return "\n\n".join([*tables, *problems])
