"""The command gives advice in its own flags, and the library writes it once, for Python."""

import ast
import json
import pickle
import re

import pytest
import statsmodels.formula.api as smf

import fitindex as fi
from fitindex.cli.main import cli
from fitindex.cli.spelling import Spelling
from fitindex.notes import advice_spelled, worded
from support import ROOT, flat, simulated

spell = Spelling(cli)

ONLY_IN_PYTHON = ["fi.Evaluator", "fi.bundles", "fi.scorer", "plugins=", "on_error="]
"""What advice may name although the command cannot do it."""


@pytest.mark.parametrize(
    ("python", "flags"),
    [
        ("test=", "--test"),
        ("time= and horizon=", "--time and --horizon"),
        ("sampling_weights=, by= (or strata=)", "--sampling-weights, --by (or --strata)"),
        ('rows="common"', "--rows common"),
        ('indices="stukel"', "--indices stukel"),
        ('indices=["default", "top_k(k=5)"]', '--indices "default,top_k(k=5)"'),
        ('by=["sex", "site"]', "--by sex --by site"),
        ("censoring=[]", "--censoring none"),
        ('decimal=","', '--decimal ","'),
        ("level=0.9", "--level 0.9"),
        ("event=-1", "--event -1"),
        ("event='a b'", "--event 'a b'"),
        ('where="age > 50"', '--where "age > 50"'),
        ("unweighted=True", "--unweighted"),
        ('columns={"grade": NAME}', "--column grade=NAME"),
        ("cutoff={'card': 600}", "--cutoff card=600"),
        ('options={"gains": {"bands": 5}}', "--option gains.bands=5"),
        ('reference="old"', "--reference old"),
        ('fi.Formula(..., reference={"educ": "College"})', "--reference-level educ=College"),
        ('column="age"', "--option PLOT.column=age"),
        ("fi.validate", "fitindex validate"),
        ("fi.validate() with cluster=", "fitindex validate with --cluster"),
        ('fi.validate(models, data, method="cv")', "fitindex validate --method cv"),
        ("fi.Predictions(..., n_params=K)", "--n-params K"),
        ("fi.Predictions(values, classes=[...])", "--classes A,B,C"),
        ("fi.Formula(..., classes=[lowest, ..., highest])", "--classes lowest,...,highest"),
        ('fi.read(..., missing="age=99")', "--missing age=99"),
        ('fi.Calibrated(model, "temperature")', "--calibrate temperature"),
        ("fi.Cutoff and fi.Calibrated", "--cutoff and --calibrate logistic"),
        ("cutoff=fi.Cutoff(specificity=0.9)", "--cutoff specificity=0.9"),
        ('result.plot("calibration")', "--plot calibration=calibration.png"),
        ('result.plot("pr", bins=5)', "--plot pr=pr.png --option pr.bins=5"),
        ('result.table("drift")', "--show drift --format csv"),
        ("result.to_frame()", "--format csv"),
        ("result.pairs | result.checks", "--show pairs | --show checks"),
        ("result.bootstrap()", "--bootstrap 1000"),
        ("result.bootstrap(200, seed=1)", "--bootstrap 200 --seed 1"),
        ('result.render(show="all")', "--show all"),
        ('result.render("latex")', "--format latex"),
        ('result.save("report.html")', "--output report.html"),
    ],
)
def test_python_becomes_flags(python, flags):
    assert spell(f"Use {python}.") == f"Use {flags}."
    assert spell(flags) == flags


@pytest.mark.parametrize(
    "text",
    [
        "Add one with plugins=.",
        'Use fi.validate(on_error="raise").',
        "Use fi.scorer('auc', event=1).",
        "Use fi.Formula.",
        "Use shrink=False.",
        "Unknown column 'test=' or 'use fi.validate()'.",
        "Unknown column 'the driver's by= value'.",
        'Model "a by=1" has the term C(x, base=1), and P(y=1) is high where y==1.',
        "Cannot write result.json, result.pairs.csv, time=2/a.csv or runs/test=1.",
        "Give --column time=DAYS.",
        "Use fi.validate(not python!) or by=[).",
    ],
)
def test_what_has_no_flag_and_the_users_own_text_stay(text):
    assert spell(text) == text


def test_an_apostrophe_opens_no_quotation():
    assert spell("The model's rows need by=, as the others' do, for 'y='.") == (
        "The model's rows need --by, as the others' do, for 'y='."
    )


def test_only_advice_is_translated():
    inner = fi.Note("inner", "It has test= too.", "Give by=.")
    advice = 'Use fi.read(..., missing="{codes}") or id={name}.'
    note = fi.Note("outer", "{name} has test=. {inner}", advice, name="y=", codes="9", inner=inner)
    with spell.in_advice():
        assert worded(note) == (
            'y= has test=. It has test= too. Give --by. Use --missing "9" or --id y=.'
        )
        assert worded(note, advice=False) == "y= has test=. It has test= too."
        assert worded("Give by=.") == "Give by=."
    assert worded(note) == note


def test_a_note_keeps_pythons_spelling_in_any_context():
    with advice_spelled(str.upper):
        note = fi.Note.of("First.", fi.Note("code", "Found.", "Give test=."))
        assert note == pickle.loads(pickle.dumps(note)) == "First. Found. Give test=."
        assert worded(note) == "First. Found. GIVE TEST=."


def test_the_spelling_is_restored_after_an_error():
    with pytest.raises(fi.InputError), advice_spelled(str.upper):
        raise fi.InputError
    assert worded(fi.Note("code", "Found.", "Give test=.")) == "Found. Give test=."


def test_an_error_is_in_flags_but_for_the_users_text(command):
    simulated(50).to_csv("a.csv", index=False)
    assert "--event 'by=' is not" in command("compare", "a.csv", "y ~ x", "--event", "by=").err


def test_the_command_prints_flags_and_saves_python(command, tmp_path):
    data = simulated(300)
    data["p"] = smf.logit("y ~ x", data).fit(disp=0).predict()  # It gets advice on n_params.
    data.to_csv("a.csv", index=False)
    words = ["compare", "a.csv", "p", "--y", "y", "--indices", "auc"]
    printed = flat(command(*words, "--format", "csv").err)
    assert "--n-params K" in printed and "n_params=" not in printed

    command(*words, "-o", "a.json")
    saved = json.loads((tmp_path / "a.json").read_text())
    result = fi.compare("p", "a.csv", y="y", indices=["auc"])
    assert saved == json.loads(result.render("json")) and "n_params=K" in str(saved)


def strings_in(node, definitions):
    """Each string that an expression may give, by way of its module's variables and functions."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "X" for part in node.values)
    elif isinstance(node, ast.Name):
        others = {name: nodes for name, nodes in definitions.items() if name != node.id}
        for definition in definitions.get(node.id, ()):
            yield from strings_in(definition, others)
    else:
        for child in ast.iter_child_nodes(node):
            yield from strings_in(child, definitions)


def advice_in(path):
    """The third argument of each `Note` in a module."""
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    definitions = {}
    for node in nodes:
        if isinstance(node, ast.Assign):
            definitions.setdefault(ast.unparse(node.targets[0]), []).append(node.value)
        elif isinstance(node, ast.FunctionDef):
            definitions[node.name] = [
                inner for inner in ast.walk(node) if isinstance(inner, ast.Return)
            ]
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("Note", "fi.Note"):
            for advice in node.args[2:3]:
                yield from strings_in(advice, definitions)


def python_left_in(advice):
    without_values = re.sub(r'(--[a-z-]+) ("[^"]*"|(?!fi\.|result\.)\S+=\S+)', r"\1", spell(advice))
    python_spellings = re.findall(r"\bfi\.\w+|\bresult\.\w+|\b[a-z_]+=(?!=)", without_values)
    return [spelling for spelling in python_spellings if spelling not in ONLY_IN_PYTHON]


def test_the_scan_finds_what_is_left():
    advice = 'Use result.nothing(), fi.Formula, test=, nothing= or fi.read(..., missing="age=9").'
    assert python_left_in(advice) == ["result.nothing", "fi.Formula", "nothing="]


@pytest.mark.slow
def test_the_command_translates_all_the_advice_in_the_source():
    paths = [path for folder in ("core", "plugins") for path in (ROOT / folder).rglob("*.py")]
    advice = {text for path in paths for text in advice_in(path)}
    assert sum(spell(text) != text for text in advice) > 20
    assert {text: python_left_in(text) for text in advice if python_left_in(text)} == {}
