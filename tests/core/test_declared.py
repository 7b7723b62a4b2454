"""What the caller or a plugin declares is stated, or checked."""

import pandas as pd
import pytest

import fitindex as fi
from fitindex import testing
from support import flat, simulated

DATA = simulated(300).assign(site=lambda rows: rows.index % 2)


def mean_risk(bundle):
    return {"risk": bundle.fit.mean_risk().value[0, 1:]}


def test_an_option_is_stated():
    ask = {"indices": "ece", "options": {"ece": {"bins": 7}}}
    for result in (fi.compare("p", DATA, y="y", **ask), fi.validate("y ~ x", DATA, **ask)):
        assert "calibration error with bins=7." in flat(result) and "bins=7" in result.methods


@pytest.mark.slow
def test_a_table_of_the_fit_is_made_once():
    table = fi.report_table(of_fit=True)(mean_risk)
    found = fi.compare("y ~ x", DATA, by="site", plugins=[table]).table("mean_risk")
    assert found.risk.tolist() == pytest.approx([DATA.y.mean()])
    testing.check_table(table)
    with pytest.raises(AssertionError, match="every subgroup the same numbers"):
        testing.check_table(fi.report_table(mean_risk))


@pytest.mark.slow
def test_the_kit_checks_the_index_that_a_test_declares():
    @fi.pairwise_test(index="brier")
    def gain(pair):
        return (
            pair.sum(lambda y, p, reference_p: (y - reference_p) ** 2 - (y - p) ** 2) / pair.model.n
        )

    with pytest.raises(AssertionError, match="is not the model's brier minus"):
        testing.check_pairwise_test(gain)


def test_each_refuses_a_tuple():
    with pytest.raises(ValueError, match="not a tuple"):
        fi.Bundle([0, 1], [0.2, 0.6]).each(lambda y, p: (y, p))


def test_validation_prints_the_difference_in_a_named_index():
    result = fi.validate(["y ~ x", "y ~ x + z"], DATA, indices=["tjur"], repeats=1, seed=1)
    assert "Tjur R2 difference" in flat(result.render(show="pairs"))


@pytest.mark.parametrize("missing", [["AGE=9", "word=b"], {"age": 9, "word": ["b"]}])
def test_a_missing_code_for_one_column(tmp_path, missing):
    rows = pd.DataFrame({"age": [9, 30, 40], "income": [9, 9, 5], "word": list("abc")})
    rows.to_csv(path := tmp_path / "a.csv", index=False)
    found = fi.read(path, missing=missing)
    assert found.isna().sum().to_dict() == {"age": 1, "income": 0, "word": 1}
    assert fi.read(path, missing=missing, columns=["income"]).income.tolist() == [9, 9, 5]
    with pytest.raises(fi.InputError, match="column in missing"):
        fi.read(path, missing={"agee": 9})


def test_a_missing_code_of_a_labelled_column():
    path = __file__.rpartition("tests")[0] + "examples/data/arrests.sav"
    found = fi.read(path, missing=["race=1", "employed=No"])
    assert found[["race", "employed", "sex"]].isna().sum().tolist() == [1288, 1115, 0]


def test_thresholds_that_miss_a_model_are_pointed_out():
    result = fi.compare("p", DATA, y="y", options={"cutoffs": {"thresholds": {"typo": [0.3]}}})
    assert "No thresholds were given for this model" in flat(result.render(show="cutoffs"))
