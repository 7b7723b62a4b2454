"""Each public name, argument and field is described, and the types list the real choices."""

import ast
import inspect
import re
import sys
from itertools import pairwise
from typing import get_args

import pytest

import fitindex as fi
from fitindex import links, numerics, reading, testing, writing
from fitindex.api import result
from fitindex.models import calibrated, recalibration
from fitindex.regression.fitting import families
from fitindex.results.assembly import OWN_PARTS
from support import ROOT, members

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (fi, numerics, reading, writing, testing)
    for name in module.__all__
}
HANDED_OVER = (fi.Comparison, fi.Validation, fi.Stepwise, fi.View, fi.Panel, fi.Style, fi.Document)
"""Only fitindex calls their constructors."""


def with_docstrings(source):
    """The names that are assigned or annotated, and then followed by a string."""
    return {
        ast.unparse(target).removeprefix("self.")
        for node in ast.walk(ast.parse(inspect.getsource(source)))
        if isinstance(getattr(node, "body", None), list)
        for one, then in pairwise(node.body)
        if isinstance(then, ast.Expr) and isinstance(then.value, ast.Constant)
        for target in getattr(one, "targets", [getattr(one, "target", None)])
        if target
    }


def docstring(thing):
    """Its own, and not the signature that a dataclass or a named tuple is given for one."""
    text = inspect.cleandoc(thing.__doc__ or "")
    return "" if text.startswith(f"{getattr(thing, '__name__', '')}(") else text


def described(text):
    """The names in a list of arguments or set as code, here and in any function that it links."""
    texts = [text]
    texts += [
        own.__doc__
        for name in re.findall(r"\]\[([\w.]+)\]", text)
        if inspect.isfunction(own := PUBLIC.get(name))
    ]
    found = re.findall(r"^ +\**(\w+): \S|`([^`]+)`", "\n".join(texts), re.M)
    return {word for listed, code in found for word in re.findall(r"\w+", listed or code)}


def arguments(function):
    return {name for name in inspect.signature(function).parameters if name[0] != "_"} - {
        "self",
        "cls",
    }


def undescribed(kind):
    """What all its methods share may be described once, in the docstring of the class."""
    own = [base for base in kind.__mro__ if base.__module__.startswith("fitindex")]
    shared = described("\n".join(map(docstring, own)))
    fields = shared.union(*map(with_docstrings, own))
    for name in sorted(members(kind)):
        member = inspect.getattr_static(kind, name, None)
        if isinstance(member, property) or hasattr(member, "compute"):
            yield from [name] * (not member.__doc__)
        elif inspect.isroutine(member) and not inspect.isdatadescriptor(member):
            text = docstring(method := getattr(kind, name))
            yield from [name] * (not text)
            yield from (f"{name}({x})" for x in arguments(method) - described(text) - shared)
        elif name not in fields:
            yield name
    if kind not in (*HANDED_OVER, fi.Regression, numerics.Patterns):
        for constructor in filter(inspect.isfunction, (kind.__init__, kind.__new__)):
            yield from arguments(constructor) - fields


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLIC)
def test_it_is_described(name):
    thing = PUBLIC[name]
    if isinstance(thing, type) and thing.__module__.startswith("fitindex"):
        assert docstring(thing) and list(undescribed(thing)) == []
    elif inspect.isfunction(thing):
        assert docstring(thing) and arguments(thing) - described(docstring(thing)) == set()
    elif inspect.ismodule(thing):
        assert thing.__doc__
    elif isinstance(thing, type(fi.fit_index)):
        assert thing.__doc__.startswith("Declare")
    else:
        short = name.rpartition(".")[2]
        homes = [m for key, m in sys.modules.items() if key.startswith("fitindex.")]
        assert any(short in with_docstrings(m) for m in homes if vars(m).get(short) is thing)


def test_the_reference_has_every_public_name():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("reference*.md"))
    shown = set(re.findall(r"^::: ([\w.]+)", pages, re.M))
    assert [name for name in PUBLIC if not {name, name.rpartition(".")[0]} & shown] == []


def built_in(kind):
    return fi.Registry(autoload=False).keys(kind)


CHOICES = {
    "part": (result.PartKey, OWN_PARTS),
    "link": (links.LinkName, links.LINKS),
    "scale": (links.ScaleName, links.SCALES),
    "family": (families.FamilyName, families.FAMILIES),
    "calibration": (calibrated.Calibration, recalibration.METHODS),
}


@pytest.mark.parametrize("what", CHOICES)
def test_a_literal_lists_what_there_is(what):
    literal, known = CHOICES[what]
    assert set(get_args(literal)) == set(known)
