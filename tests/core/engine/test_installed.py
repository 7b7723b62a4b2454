"""Packages that pip really installs, in environments that hold only the dependencies."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from support import ROOT, flat, run

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("installed")]

INDEX = "import fitindex as fi\n@fi.fit_index\ndef {0}(bundle):\n    return {1}\n"
MISSPELT = """
import fitindex as fi
class Plugin:
    @fi.hookimpl
    def index_info(self): return fi.Info(key="misspelt")
    @fi.hookimpl
    def compute_indx(self, bundle): return 1.0
"""
FAULTY = {
    "crashes": ("crash", "crash", "raise ImportError('no module named gizmo')"),
    "first": ("twin", "twin", INDEX.format("twin", 1.0)),
    "second": ("twin", "twin", INDEX.format("twin", 2.0)),
    "usurper": ("brier", "brier", INDEX.format("brier", 9.0)),
    "spelling": ("misspelt", "Plugin", MISSPELT),
    "sound": ("sound", "sound", INDEX.format("sound", 3.0)),
}
COMPARE = """
import json, sys, fitindex as fi
try:
    result = fi.compare({"m": [.2, .6, .4, .9]}, y=[0, 0, 1, 1], **json.loads(sys.argv[1]))
    cells = {row["index"]: row for row in result.to_frame().to_dict("records")}
    found = {"cells": cells, "text": str(result), "versions": result.versions}
    print(json.dumps({**found, "modules": list(sys.modules)}))
except fi.FitIndexError as error:
    print(json.dumps({"error": str(error)}))
"""


def pip(*words):
    done = run(
        sys.executable, "-m", "pip", *words, "--no-deps", "--no-build-isolation", "--no-index", "-q"
    )
    assert done.returncode == 0, done.stderr


class Environment:
    """A new environment. It borrows the dependencies as links, without fitindex or any plugin."""

    def __init__(self, folder, *packages):
        venv.create(folder, symlinks=os.name != "nt")
        paths = sysconfig.get_paths("venv", vars={"base": folder, "platbase": folder})
        self.folder, self.bin, self.site = folder, Path(paths["scripts"]), Path(paths["purelib"])
        for item in Path(sysconfig.get_path("purelib")).iterdir():
            if "fitindex" not in item.name and item.name != "__pycache__":
                (self.site / item.name).symlink_to(item)
        self.install(*packages)

    def install(self, *packages):
        pip("--python", self.bin / "python", "install", *packages)

    def run(self, program, *words, **options):
        done = run(self.bin / program, *words, cwd=self.folder, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def compare(self, env=None, **arguments):
        return json.loads(self.run("python", "-c", COMPARE, json.dumps(arguments), env=env))


@pytest.fixture(scope="module", autouse=True)
def without_the_checkout():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", ROOT, "-w", folder)
    (built,) = folder.iterdir()
    return built


@pytest.fixture(scope="module")
def faulty(tmp_path_factory, wheel):
    folder = tmp_path_factory.mktemp("faulty")
    for name, (key, attribute, code) in FAULTY.items():
        (folder / name).mkdir()
        (folder / name / f"{name}.py").write_text(code)
        (folder / name / "pyproject.toml").write_text(
            '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
            f'[project]\nname = "{name}"\nversion = "2.0"\n'
            f'[project.entry-points.fitindex]\n{key} = "{name}:{attribute}"\n'
            f'[tool.hatch.build]\ninclude = ["{name}.py"]\n'
        )
    return Environment(folder / "env", wheel, *(folder / name for name in FAULTY))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_outside_the_checkout(tmp_path, wheel, source):
    clone = tmp_path / "clone"
    if source == "git":
        files = ("pyproject.toml", "README.md", "LICENSE", ".gitignore")
        for name in ("core", "plugins", "app", *files):
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, clone / name)
        for words in (
            "init",
            "add .",
            "-c user.name=test -c user.email=test@example.org commit -m all",
        ):
            subprocess.run(["git", *words.split()], cwd=clone, check=True, capture_output=True)
    environment = Environment(
        tmp_path / "env", wheel if source == "wheel" else f"git+{clone.as_uri()}"
    )
    demo = environment.run("fitindex", "demo")
    assert demo.startswith('Best fit: "interaction" has the lowest AIC')
    code = (
        "from importlib.util import find_spec as f; print(f('core'), f('plugins'), "
        "f('fitindex').origin)"
    )
    assert environment.run("python", "-c", code).startswith(f"None None {environment.site}")


def test_the_example_package(tmp_path, wheel):
    example = ROOT / "examples" / "fitindex-extras"
    environment = Environment(tmp_path / "env", wheel, example)
    assert "mae Mean absolute error scores lower on fitindex-extras 1.0.0" in flat(
        environment.run("fitindex", "plugins")
    )
    found = environment.compare()
    assert found["cells"]["mae"]["value"] == pytest.approx(0.375)
    assert found["versions"]["fitindex-extras"] == "1.0.0"
    environment.run("python", "-m", "pytest", "-p", "no:cacheprovider", example / "tests")
    data, page = tmp_path / "loans.csv", tmp_path / "report.html"
    data.write_text("y,p,ead\n" + "0,0.2,10\n1,0.6,30\n0,0.5,20\n" * 20)
    words = ["compare", data, "p", "--y", "y", "--column", "exposure=ead", "-o", page]
    environment.run("fitindex", *words)
    for part in (
        "Loss over expected loss</td><td>1.000",
        "Subjects on each side",
        "Events captured",
    ):
        assert part in page.read_text()
    code = """
import fitindex as fi
from fitindex_extras.equation import Equation
data = {"y": [0, 0, 1, 1, 1], "x": [-1, -2, 1, 2, -3]}
result = fi.compare({"up": Equation(0, {"x": 1}), "flat": Equation(-1, {"x": 0})}, data, y="y")
print(result["accuracy", "up"].value, result.pairs.set_index("test")["value"]["switches"])
"""
    assert environment.run("python", "-c", code) == "0.8 2.0\n"


def test_the_tutorial(tmp_path, wheel):
    """Its files and commands, as written there."""
    from manual import blocks

    environment = Environment(tmp_path / "env", wheel)
    path = {"PATH": f"{environment.bin}{os.pathsep}{os.environ['PATH']}"}
    for block in blocks(ROOT / "docs" / "writing-a-plugin.md"):
        if block.file:
            (tmp_path / block.file).write_text(block.code)
        elif block.code.startswith("pip install ."):
            environment.install(tmp_path)
        elif block.language == "console":
            for words, expected in block.session():
                done = run("sh", "-c", words, cwd=tmp_path, env=path)
                assert done.returncode == 0 and all(
                    flat(line) in flat(done.stdout) for line in expected
                ), done
    assert "mae" in environment.compare()["cells"]


def test_faults_are_named_and_the_rest_runs(faulty):
    found = faulty.compare()
    cells, text = found["cells"], flat(found["text"])
    assert [cells[key]["value"] for key in ("auc", "brier", "sound")] == pytest.approx(
        [0.75, 0.1925, 3]
    )
    assert [cells[key]["status"] for key in ("crash", "twin", "misspelt")] == ["error"] * 3
    for output in (text, flat(faulty.run("fitindex", "plugins"))):
        assert "'crash' of crashes 2.0 failed to load: ImportError: no module named gizmo" in output
        assert "'twin' is claimed by first 2.0 and second 2.0" in output
        assert "and usurper 2.0" in output
        assert "Unknown hook 'compute_indx'. Did you mean 'compute_index'?" in output


@pytest.mark.parametrize(
    ("key", "culprit"), [("crash", "crashes"), ("twin", "second"), ("misspelt", "spelling")]
)
def test_asking_for_a_broken_index_is_an_error(faulty, key, culprit):
    assert culprit in faulty.compare(indices=["auc", key])["error"]


def test_a_distribution_seen_twice_loads_once(faulty, tmp_path):
    for item in faulty.site.glob("sound*"):
        (shutil.copytree if item.is_dir() else shutil.copy)(item, tmp_path / item.name)
    assert faulty.compare({"PYTHONPATH": str(tmp_path)})["cells"]["sound"]["value"] == 3


@pytest.mark.parametrize(
    ("env", "arguments"),
    [
        ({}, {"exclude": ["sound"]}),
        ({}, {"indices": ["auc"]}),
        ({"FITINDEX_DISABLE": "sound"}, {}),
        ({"FITINDEX_AUTOLOAD": "0"}, {}),
    ],
)
def test_a_disabled_plugin_is_never_imported(faulty, env, arguments):
    found = faulty.compare(env, **arguments)
    assert "auc" in found["cells"] and "sound" not in [
        *found["cells"],
        *found["modules"],
        *found["versions"],
    ]


def test_disabling_one_owner_settles_a_clash(faulty):
    assert faulty.compare({"FITINDEX_DISABLE": "first"})["cells"]["twin"]["value"] == 2
