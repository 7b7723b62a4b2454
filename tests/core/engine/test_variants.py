"""An index that is named with its options, and the indices that are on only for some models."""

import re

import pytest
from sklearn.metrics import log_loss

import fitindex as fi
from support import simulated

DATA = simulated(300)


def test_each_is_a_row_keyed_as_written(tmp_path):
    keys = ["ece(bins=20)", "ece(bins = 5)"]
    result = fi.compare(["p", "rough"], DATA, y="y", indices=[*keys, "ece"], best_by=keys[1])
    assert list(result.matrix.index) == ["ece", *keys]
    for key, bins in zip(keys, (20, 5), strict=True):
        plain = fi.compare("p", DATA, y="y", indices="ece", options={"ece": {"bins": bins}})
        assert result[key, "p"].value == plain["ece", "p"].value != result["ece", "p"].value
    assert "has the lower expected calibration error (bins=5)" in result.verdict
    result.save(tmp_path / "a.json")
    assert str(fi.load(tmp_path / "a.json")) == str(result)


def test_the_calls_options_fill_in_the_rest():
    key, options = "hl(groups=6)", {"hosmer_lemeshow": {"groups": 8, "rule": "r"}}
    found = fi.compare("p", DATA, y="y", indices=[key], options=options)[key, "p"]
    assert found.df == 6 and "as in R" in found.method


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("ece(5)", "looks like"),
        ("ece(bins=print(1))", "looks like"),
        ("ece(bins=5", "looks like"),
        ("ece(bin=5)", "bins"),
        ("ece(bins=0)", "at least 1"),
        ("f1(average=mean)", "macro"),
    ],
)
def test_a_mistake_is_named(key, message):
    with pytest.raises(fi.InputError, match=message):
        fi.compare("p", DATA, y="y", indices=[key])


def test_defaults_suit_the_data():
    def keys(*call, **more):
        return set(fi.compare(*call, **more).matrix.index) & {"log_loss", "average_precision"}

    rare = DATA.assign(y=DATA.y * (DATA.index % 8 == 0))
    assert keys("y ~ x", rare) == set()
    assert keys("p", DATA, y="y") == {"log_loss"}
    assert keys("p", rare, y="y") == {"log_loss", "average_precision"}
    assert "average_precision" in fi.validate("y ~ x", rare, repeats=1, seed=1).matrix.index
    assert "average precision" in fi.compare(["p", "rough"], DATA, y="y", best_by="auprc").verdict


def test_a_row_that_adds_little_is_printed_only_by_name():
    result = fi.compare("p", DATA, y="y")
    assert "Cox-Snell" not in str(result) and result.matrix.loc["cox_snell", "p"] > 0
    assert "Cox-Snell" in str(fi.compare("p", DATA, y="y", indices=["default", "cox_snell"]))


def test_a_statistic_without_a_test_says_so():
    untested = r"Pearson chi2 .*\((\w)\).*\n\(\1\) Descriptive only"
    assert re.search(untested, str(fi.compare("p", DATA, y="y")), re.DOTALL)
    text = str(fi.compare("y ~ g + I(x > 0)", DATA))
    assert "Pearson" in text and "Descriptive only" not in text


def test_a_report_of_many_models_opens_with_their_ranking():
    text = str(fi.compare({f"m{at}": DATA.p ** (2 - at / 5) for at in range(6)}, DATA, y="y"))
    heading, _, first = text.split("\n\n")[2].splitlines()[:3]
    losses = {f"m{at}": log_loss(DATA.y, DATA.p ** (2 - at / 5)) for at in range(6)}
    assert heading.split() == sorted(losses, key=losses.get) and first.startswith("Log loss")
    assert text.index("Multiplicity-adjusted p") < text.index("Deviance")


def test_a_plugin_in_the_call_takes_the_place_of_an_optional_built_in():
    @fi.fit_index
    def kappa(bundle):
        return bundle.n

    assert fi.compare("p", DATA, y="y", plugins=[kappa])["kappa", "p"].value == 300
