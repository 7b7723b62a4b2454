"""Imports go one way, and plugins use only what is public."""

import ast
import graphlib
import re
import subprocess
import sys

import pytest

from fitindex.analysis.analysis import Analysis
from support import ROOT

FOR_PLUGINS = ("numerics", "writing", "reading")
LAYERS = [
    ("bundle",),
    ("engine",),
    ("results",),
    ("data",),
    ("models", "functions"),
    ("resampling",),
    ("analysis",),
    ("regression", "partitioned"),
    FOR_PLUGINS,
    ("api", "metrics"),
    ("__init__",),
    ("testing", "cli"),
    ("__main__",),
]
"""From the bottom. Below them all are the other modules at the top level of the core."""
HEIGHTS = {name: height for height, names in enumerate(LAYERS, 1) for name in names}

PATHS = {
    ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in (ROOT / "core", ROOT / "plugins", ROOT / "app")
    for path in sorted(folder.rglob("*.py"))
}
NODES = {name: list(ast.walk(ast.parse(path.read_text("utf-8")))) for name, path in PATHS.items()}
CORE = [name for name in PATHS if name.partition(".")[0] == "fitindex"]
PLUGINS = [name for name in PATHS if name.partition(".")[0] == "fitindex_plugins"]
APP = [name for name in PATHS if name.partition(".")[0] == "fitindex_app"]


def imported(module):
    """The full name of all that it imports, in functions and under TYPE_CHECKING too."""
    for node in NODES[module]:
        if isinstance(node, ast.Import):
            yield from (own.name for own in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import."
            yield from (f"{node.module}.{own.name}" for own in node.names)


IMPORTS = {
    module: {own if own in PATHS else own.rpartition(".")[0] for own in imported(module)}
    & PATHS.keys()
    for module in PATHS
}


def layer(module):
    return (module + ".__init__").split(".")[1]


def test_every_package_has_a_layer():
    assert {layer(module) for module in CORE if module.count(".") > 1} <= HEIGHTS.keys()


def test_imports_go_down():
    def allowed(own, other):
        return own == other or HEIGHTS.get(other, 0) < HEIGHTS.get(own, 1)

    pairs = [(module, other) for module in CORE for other in IMPORTS[module]]
    assert [pair for pair in pairs if not allowed(*map(layer, pair))] == []


def test_there_is_no_import_cycle():
    graphlib.TopologicalSorter(IMPORTS).prepare()


def test_no_layer_below_the_api_imports_regression():
    users = {layer(m) for m in CORE if "regression" in map(layer, IMPORTS[m])} - {"regression"}
    assert {own for own in users if HEIGHTS.get(own, 0) < HEIGHTS["api"]} == set()


def test_the_core_never_names_the_built_in_plugins():
    assert [m for m in CORE if "fitindex_plugins" in PATHS[m].read_text("utf-8")] == []


def offered(module):
    """A module's `__all__`."""
    (names,) = (
        node.value
        for node in NODES[module]
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
    )
    return ast.literal_eval(names)


PUBLIC_MODULES = ["fitindex", *(m for m in CORE if layer(m) in FOR_PLUGINS)]


def test_built_in_plugins_and_the_app_use_only_the_public_names():
    public = {"fitindex", *(f"{m}.{name}" for m in PUBLIC_MODULES for name in offered(m))}
    for module in PLUGINS + APP:
        used = {own for own in imported(module) if own.partition(".")[0] == "fitindex"}
        used |= {
            f"fitindex.{node.attr}"
            for node in NODES[module]
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("fi", "fitindex")
        }
        assert used - public == set(), module


def test_the_app_stands_apart():
    """It finds plugins in the registry, and nothing else needs it installed."""
    assert APP
    assert [m for m in APP if IMPORTS[m] & set(PLUGINS)] == []
    assert [m for m in CORE + PLUGINS if IMPORTS[m] & set(APP)] == []


def private_names(modules, *, of_self):
    """The names with a leading underscore that these modules read from an object."""
    return {
        node.attr
        for module in modules
        for node in NODES[module]
        if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr, re.I)
        if of_self or ast.unparse(node.value) != "self"
    }


def test_plugins_and_the_app_read_no_private_member_of_the_core():
    """A leading underscore means "not for users or plugins". The core may read its own."""
    of_named_tuples = {"_asdict", "_fields", "_make", "_replace"}
    private = private_names(CORE, of_self=True) - of_named_tuples
    read = {m: private_names([m], of_self=False) & private for m in PLUGINS + APP}
    assert {m: own for m, own in read.items() if own} == {}


def test_nothing_outside_the_engine_reads_a_private_member_of_the_evaluator():
    of_evaluator = private_names(["fitindex.engine.evaluator"], of_self=True)
    outside = [module for module in CORE if layer(module) != "engine"]
    reads = [
        f"{module}: {ast.unparse(node)}"
        for module in outside
        for node in NODES[module]
        if isinstance(node, ast.Attribute) and node.attr in of_evaluator
        if "evaluator" in ast.unparse(node.value).lower()
    ]
    assert reads == []


def test_an_analysis_is_never_subclassed_or_altered():
    assert Analysis.__subclasses__() == []
    assert Analysis.__dataclass_params__.frozen
    for module in CORE:
        if layer(module) == "analysis" or module == "fitindex.regression.pooled":
            assert not re.search(r"copy\.copy|__getattr__", PATHS[module].read_text("utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        "import fitindex as fi; print(fi.compare(['p', 'q'], 'scores.csv', y='y'))",
        "from fitindex.cli.main import cli; "
        "cli('compare scores.csv p q --y y'.split(), standalone_mode=False)",
    ],
)
def test_plain_predictions_import_nothing_from_regression(call, tmp_path):
    rows = "".join(f"{k % 3 % 2},{k / 40},{(k % 7 + 1) / 9}\n" for k in range(1, 40))
    (tmp_path / "scores.csv").write_text("y,p,q\n" + rows)
    code = f"{call}; import sys; print([m for m in sys.modules if 'fitindex.regression' in m])"
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "AUC" in run.stdout
    assert run.stdout.endswith("[]\n")
