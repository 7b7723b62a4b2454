"""Every public name is a promise. So each is in a stored list, and the manual shows it."""

import inspect
import re

import pytest

import fitindex as fi
from fitindex import numerics, reading, testing, writing
from fitindex.analysis.analysis import Band
from fitindex.bundle import fit
from fitindex.bundle.reductions import Ties
from fitindex.bundle.sample_size import SampleSize
from fitindex.engine.hookspecs import KINDS
from fitindex.engine.plugin import Plugin
from fitindex.models.left_out import LeftOut
from support import ROOT, members

PUBLIC_MODULES = [fi, fi.metrics, numerics, reading, testing, writing]
STORED_LIST = ROOT / "tests" / "public_names.txt"


def test_every_public_name_exists():
    assert all(getattr(fi, name) for name in fi.__all__)


def shown(*places):
    """The words set as code in each "page#Heading" of the manual, or else in all of it."""
    texts = []
    for place in places or [page.stem for page in (ROOT / "docs").glob("*.md")]:
        page, _, heading = place.partition("#")
        if page == "architecture":  # That page is for contributors, and not for users.
            continue
        text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
        part = re.search(rf"^#+ {heading}\n(.*?)(?=^##|\Z)", text, re.M | re.S) if heading else None
        texts += re.findall(r"```.*?```|`[^`\n]+`", part[1] if heading else text, re.S)
    return set(re.findall(r"\w+", " ".join(texts)))


def api(*headings):
    return [f"plugin-api#{heading}" for heading in headings]


def reports(*headings):
    return [f"plugin-reports#{heading}" for heading in headings]


EVERY = api("Metadata")
MEASURES = EVERY + api("Fields of indices and tests")
BUNDLE = api("The bundle", "Other columns", "The fit")
SHOWN_IN = {
    **{kind: [] for name in fi.__all__ if inspect.isclass(kind := getattr(fi, name))},
    **{kind.info: [] for kind in KINDS.values()},
    KINDS["index"].info: MEASURES + api("Fields of indices"),
    KINDS["pairwise"].info: MEASURES + api("A pairwise test"),
    KINDS["adapter"].info: EVERY,
    KINDS["table"].info: EVERY + reports("Supported options", "A table"),
    KINDS["plot"].info: EVERY + reports("Supported options", "A plot"),
    KINDS["warning"].info: EVERY + reports("Supported options", "A warning"),
    **dict.fromkeys([fi.Bundle, Ties, SampleSize], BUNDLE),
    **dict.fromkeys([fi.Regression, fit.Test, fit.InfluenceDiagnostics], api("The fit")),
    **dict.fromkeys([fit.Mean, fit.Variable], api("Changed rows")),
    **dict.fromkeys([fit.Terms, fit.DesignMatrix, fit.Patterns], api("Designs and patterns")),
    **dict.fromkeys([fi.Adapted, fi.Linear, fi.Training], api("An adapter")),
    **dict.fromkeys([fi.Registry, fi.Evaluator, Plugin], api("The registry")),
    **dict.fromkeys([fi.Table, fi.Style], reports("A table")),
    **dict.fromkeys([fi.View, Band, LeftOut], reports("The view")),
    fi.Panel: reports("A plot", "The view"),
    fi.Result: api("An index"),
    fi.Method: api("An index"),
    fi.Note: api("Notes"),
    fi.Link: api("Links"),
    fi.Pair: api("A pairwise test"),
}
"""Each class that a user or a plugin can reach, and where to look. Nowhere means anywhere."""


@pytest.mark.slow
@pytest.mark.parametrize("kind", SHOWN_IN, ids=lambda kind: kind.__name__)
def test_the_manual_shows_every_public_member(kind):
    assert members(kind) - shown(*SHOWN_IN[kind]) == set(), "Document it, or make it private."


def test_the_manual_shows_every_public_name():
    assert {name for module in PUBLIC_MODULES for name in module.__all__} - shown() == set()
    assert set(numerics.__all__) - shown(*api("Numerical tools")) == set()
    assert set(testing.__all__) - shown(*api("The conformance kit")) == set()


def test_a_bundle_has_only_the_members_of_its_class():
    """It fills its own dictionary, which `members` cannot see."""
    bundle = fi.Bundle([0, 1], [0.2, 0.7])
    assert {name for name in dir(bundle) if name[0] != "_"} <= members(fi.Bundle)


def public_names():
    """Each name that a public module exports, and each public member of a class within reach."""
    exported = {f"{module.__name__}.{name}" for module in PUBLIC_MODULES for name in module.__all__}
    return exported | {f"{kind.__name__}.{name}" for kind in SHOWN_IN for name in members(kind)}


@pytest.mark.slow
def test_the_public_names_are_those_of_the_stored_list():
    stored = set(STORED_LIST.read_text("utf-8").split())
    assert public_names() - stored == set(), "Make these private, or add them to public_names.txt."
    assert stored - public_names() == set(), "Removing a public name needs a step in CHANGELOG.md."


@pytest.mark.slow
def test_the_provisional_members_exist():
    page = (ROOT / "docs" / "reference-plugins.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)` \| (.*) \|$", page, re.M)
    provisional = {f"{kind}.{name}" for kind, cell in rows for name in re.findall(r"\w+", cell)}
    assert provisional
    assert provisional <= public_names()
