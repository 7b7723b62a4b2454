"""What is said when predictions or outcomes are missing, or predictions are misdeclared."""

import numpy as np
import pytest

import fitindex as fi
from support import flat, simulated

DATA = simulated(1000)


def test_a_model_that_leaves_gaps_is_named():
    gappy = DATA.assign(p=DATA.p.mask(DATA.index % 5 < 3), x=DATA.x.mask(DATA.index % 5 < 3))
    assert "no prediction for 60% of the subjects" in fi.compare("p", gappy, y="y").verdict
    assert "missing_predictions" not in fi.compare("y ~ x", gappy).verdict.codes
    assert "missing_predictions" not in fi.compare("p", DATA, y="y").verdict.codes


def test_late_outcomes_are_not_taken_for_drift():
    late = DATA.assign(y=DATA.y.where(DATA.p > 0.4))
    drift = fi.compare("p", y="y", test={"before": DATA, "after": late}).table("drift")
    assert drift.psi.item() == 0


def test_a_validated_formula_lacks_no_predictions(titanic):
    result = fi.validate(["survived ~ age", "survived ~ age + sex"], titanic, repeats=1, seed=1)
    codes = {*result.verdict.codes, *(code for note in result.notes for code in note.codes)}
    assert "missing_predictions" not in codes


def test_classes_in_the_wrong_order_get_one_warning_and_no_error():
    y = np.arange(300) % 3
    shifted = np.where(np.arange(3) == (y[:, None] + 1) % 3, 0.8, 0.1)
    result = fi.compare({"m": shifted}, y=y, on_error="raise")
    assert "misordered_classes" in result.verdict.codes
    assert "reversed_ranking" not in result.verdict.codes


def test_probabilities_are_not_taken_for_logits():
    p = np.random.default_rng(0).dirichlet([1, 1, 1], 50)
    with pytest.raises(fi.InputError, match="declared as logits"):
        fi.compare({"m": fi.Predictions(p, scale="logit")}, y=np.arange(50) % 3)


def test_a_ranking_says_why_it_is_not_by_log_loss():
    certain = DATA.p.mask(DATA.index == DATA.y.idxmax(), 0)
    models = {"certain": certain, "flat": DATA.p * 0 + 0.5, "worse": DATA.p * 0 + 0.9}
    said = flat(fi.compare(models, y=DATA.y).render(show="ranking"))
    assert '"certain" has the lowest Brier score' in said
    assert 'The log loss is not used, as it has no finite value for "certain".' in said


def test_a_rule_does_not_change_the_verdict(command):
    DATA.to_csv("a.csv", index=False)
    words = ["compare", "a.csv", "p", "rough", "--y", "y", "--indices", "auc"]
    plain, gated = command(*words), command(*words, "--require", "log_loss<5")
    assert plain.out.split("\n\n")[0] == gated.out.split("\n\n")[0]
    assert "in 1,000 test rows" in command(*words, "--require", "auc>0", "-o", "a.txt").err
