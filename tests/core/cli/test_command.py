import io
import json
import re
import shlex
import sys

import click
import pandas as pd
import pytest

import fitindex as fi
from fitindex.cli.main import cli
from support import BASE, DATA, NUMBERS, WITH_SEX, assert_same, flat, load, python, simulated


@pytest.fixture(autouse=True)
def files(tmp_path):
    fi.titanic().to_csv(tmp_path / "titanic.csv", index=False)
    simulated(300).assign(w=2).to_csv(tmp_path / "train.csv", index=False)
    simulated(200, 1).assign(w=3).to_parquet(tmp_path / "test.parquet")


def table(ran):
    assert ran.code == 0, ran.err
    return pd.read_csv(io.StringIO(ran.out)).astype(dict.fromkeys(NUMBERS, float))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "models", "arguments"),
    [
        (
            "'a=y ~ x' rough --weights w --test test.parquet",
            ["y ~ x", "rough"],
            {"weights": "w", "test": simulated(200, 1).assign(w=3)},
        ),
        (
            "p --y y --event 0 --cutoff .3 --level .9 --indices all",
            "p",
            {"event": 0, "cutoff": 0.3, "level": 0.9, "indices": "all"},
        ),
        (
            "'a=y~x' 'b=y~x' --link b=probit --offset z",
            [fi.Formula("y~x", link=k, offset="z") for k in ("logit", "probit")],
            {},
        ),
        (
            "x --y y --scale logit --n-params 2 --exclude ranking,se",
            fi.Predictions("x", scale="logit", n_params=2),
            {"exclude": ["ranking", "se"]},
        ),
        (
            "'y ~ I(x >= 0) + z' --option hosmer_lemeshow.groups=5",
            "y ~ I(x >= 0) + z",
            {"options": {"hosmer_lemeshow": {"groups": 5}}},
        ),
        (
            "'y ~ x' --trials w --sampling-weights p",
            "y ~ x",
            {"trials": "w", "sampling_weights": "p"},
        ),
        (
            "'g ~ x' --family ordinal --classes c,a,b",
            fi.Formula("g ~ x", family="ordinal", classes=list("cab")),
            {"y": "g"},
        ),
    ],
)
def test_it_reaches_what_compare_can_do(command, words, models, arguments):
    expected = fi.compare(models, simulated(300).assign(w=2), **{"y": "y", **arguments})
    assert_same(
        table(command("compare", "train.csv", *shlex.split(words), "--format", "csv")), expected
    )


def test_results_go_to_standard_output_and_all_else_to_standard_error(command):
    ran = command(
        "compare",
        "-",
        "a",
        "b",
        "--y",
        "outcome",
        "--show",
        "pairs",
        "--format",
        "csv",
        stdin=(DATA / "pima.csv").read_bytes(),
    )
    assert_same(table(ran), fi.compare(["a", "b"], load("pima.csv"), y="outcome").pairs)
    events = load("pima.csv")["outcome"].sum()
    assert ran.err.startswith(f"Outcome: outcome = 1 ({events} events in 332 test rows)")


@pytest.mark.slow
def test_files_are_written(command, tmp_path):
    ran = command(
        "compare",
        "titanic.csv",
        BASE,
        WITH_SEX,
        "-o",
        "out.json",
        "--plot",
        "roc=roc.png",
        "--by",
        "pclass",
    )
    assert (ran.code, ran.out, ran.err) == (0, "", "Wrote out.json\nWrote roc.png\n")
    assert {row["group"] for row in json.loads((tmp_path / "out.json").read_text())["matrix"]} == {
        1,
        2,
        3,
    }
    assert (tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_resampling_and_stepwise(command, titanic):
    ran = command(
        "compare",
        "titanic.csv",
        BASE,
        *["--bootstrap", 30, "--seed", 4, "--cluster", "fare", "--format", "csv"],
    )
    assert_same(table(ran), fi.compare(BASE, titanic, cluster="fare").bootstrap(30, seed=4))
    # Stukel's test is a default only for independent rows, and a result keeps the rows that it had.
    later = fi.compare(BASE, titanic, exclude="stukel").bootstrap(30, seed=4, cluster="fare")
    assert_same(table(ran), later)
    ran = command("validate", "titanic.csv", BASE, "--folds", 3, "--repeats", 1, "--seed", 4)
    validated = fi.validate(BASE, titanic, folds=3, repeats=1, seed=4)
    # The last line says how to get more, in flags or in Python.
    assert ran.out.splitlines()[:-1] == str(validated).splitlines()[:-1]
    ran = command(
        "stepwise",
        "titanic.csv",
        "fare + age + sibsp + parch",
        "sex",
        "--y",
        "survived",
        "--method",
        "enter,forward",
    )
    assert "step 2: enter sex 269.384" in flat(ran.out)


def test_a_parquet_folder_goes_through_dask(command, tmp_path):
    data = simulated(300)
    data.to_parquet(tmp_path / "scores", partition_cols=["g"])
    for models in (["p", "rough"], ["p", "y ~ x"]):
        ran = command("compare", "scores", *models, "--y", "y", "--format", "csv")
        assert_same(table(ran), fi.compare(models, data, y="y"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("titanic.cvs 'y ~ x'", "no such file"),
        ("titanik.csv 'y ~ x'", "Did you mean 'titanic.csv'"),
        ("titanic.csv 'survived ~ agee'", "Did you mean 'age'"),
        ("titanic.csv 'survived ~ age +'", "does not parse"),
        ("titanic.csv 'sex ~ age'", "--event 'male'"),
        ("titanic.csv age --y survived", "--scale logit"),
        ("titanic.csv lifeboat", "with --y"),
        ("titanic.csv 'survived ~ age' -o titanic.csv", "never overwritten"),
        ("titanic.csv 'survived ~ age' -o report.doc", "file ending '.doc'"),
        ("titanic.csv 'survived ~ age' -o nowhere/a.txt", "folder"),
        ("titanic.csv 'survived ~ age' --format xlsx", "needs a file"),
        ("titanic.csv 'survived ~ age' --option groups=3", "KEY.NAME=VALUE"),
        ("titanic.csv 'survived ~ age' --link z=probit", "model 'z'"),
        ("titanic.csv 'survived ~ age' --show coefs", "table 'coefs'"),
        ("titanic.csv 'survived ~ age' --bootstrap 0", "at least 2"),
        ("titanic.csv 'survived ~ age' --encoding klingon", "klingon"),
        ("titanic.csv survived '~' age", "in quotes"),
        ("titanic.csv 'survived = age + fare'", "with ~"),
        ("titanic.csv 'survived ~ age' --test titanic.csv", "--test-sheet"),
        ("titanic.csv 'survived ~ age' --format csv -o a.xlsx", "cannot hold"),
        ("titanic.csv 'survived ~ age' --plot roc=a.png --plot pr=a.png", "same file name"),
        ("titanic.csv 'survived ~ age' --cutoff high", "takes a number"),
    ],
)
def test_a_mistake_gets_one_message(command, words, message):
    ran = command("compare", *shlex.split(words))
    assert (ran.code, ran.out, ran.err.count("Error:")) == (2, "", 1) and message in ran.err


@pytest.mark.parametrize("words", [["--help"], ["compare", "--help"]])
def test_help_imports_nothing_heavy(words):
    code = f"""
import sys
from fitindex.cli.main import cli
cli.main({words}, standalone_mode=False)
print({{"pandas", "numpy", "fitindex_plugins"}} & set(sys.modules))
"""
    output = python(code)
    assert "fitindex compare trial." in output and output.endswith("set()\n")


def test_help_lists_the_common_options_first(command):
    _, common, *others = re.split(r"^(?=\w[\w -]+:$)", command("compare", "-h").out, flags=re.M)
    assert common.startswith("Common options:")
    flags = re.findall(r"^  (?:-\w, )?--([\w-]+)", common, re.M)
    assert flags == ["y", "event", "test", "by", "indices", "bootstrap", "show", "output", "help"]
    (follow_up,) = (section for section in others if section.startswith("Follow-up"))
    assert "--horizon T" in follow_up


@pytest.mark.parametrize("name", cli.commands)
def test_help_lists_every_option_once(command, name):
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", command(name, "--help").out, re.M)
    options = [own for own in cli.commands[name].params if isinstance(own, click.Option)]
    assert sorted(listed) == sorted(["--help", *(option.opts[-1] for option in options)])
    assert all(option.help and option.heading for option in options)


def test_missing_codes_apply_to_a_folder_too(command, tmp_path):
    data = simulated(100)
    data.assign(x=[-99, -98, *data["x"][2:]]).to_parquet(tmp_path / "scores", partition_cols=["g"])
    ran = command("compare", "scores", "x", "--y", "y", "--scale", "score", "--missing", "-99,-98")
    assert "in 98 test rows; 2 rows with missing x were dropped" in flat(ran.out)


def test_the_test_set_may_be_another_sheet(command, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, rows in [("old", 90), ("new", 40)]:
            simulated(rows).to_excel(book, sheet_name=name)
    ran = command(
        "compare", "a.xlsx", "y ~ x", "--sheet", "old", "--test", "a.xlsx", "--test-sheet", "new"
    )
    assert "in 40 test rows" in ran.out and "fitted on 90 training rows" in ran.out


def test_class_probabilities_are_columns_joined_by_commas(command):
    content = b"y,pc,pb,pa\nc,.8,.1,.1\nb,.2,.7,.1\na,.1,.3,.6\n"
    words = [
        "pc,pb,pa",
        "--y",
        "y",
        "--classes",
        "c,b,a",
        "--indices",
        "log_loss",
        "--format",
        "csv",
    ]
    assert table(command("compare", "-", *words, stdin=content))["value"][0] == pytest.approx(
        0.3635, abs=5e-5
    )


@pytest.mark.parametrize(
    "words", ["--by sex --by pclass", "-o a.txt -o b.txt", "--level .9 --level .8"]
)
def test_an_option_given_twice_is_never_half_used(command, words):
    ran = command("compare", "titanic.csv", "survived ~ age", *words.split())
    assert "only once" in ran.err or "female, 1" in ran.out


def test_a_terminal_gets_no_escape_codes(command, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    ran = command("compare", "train.csv", "\x1b[2J=p", "--y", "y", "--format", "csv")
    assert "[2J" in ran.out and "\x1b" not in ran.out


def test_a_splitter_by_name(command):
    ran = command("validate", "train.csv", "y ~ x", "--cv", "TimeSeriesSplit", "--folds", 3)
    assert "Cross-validation (CV): TimeSeriesSplit" in ran.out and "Training CV" in flat(ran.out)


def test_variables_are_listed(command):
    rows = {"n": [1, 2, -99, 1], "word": ["b", None, "a", "b"], "x": [[1.0]] * 4}
    pd.DataFrame(rows).to_parquet("a.parquet")
    pd.DataFrame(rows).to_csv("a.csv", index=False)
    said = " ".join(command("variables", "a.csv", "--missing", "-99").out.split())
    assert "4 rows." in said and "n a number 1 1 (2); 2 (1)" in said
    assert "word categories 1 a (1); b (2)" in said
    assert "x lists" in " ".join(command("variables", "a.parquet").out.split())
