"""Features and outcomes that come apart, and hints for those who expect another library."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from scipy import sparse
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_score

import fitindex as fi


def sample(seed, n=120):
    rng = np.random.default_rng(seed)
    features = pd.DataFrame(rng.normal(size=(n, 2)), rng.permutation(n), ["a", "b"])
    return features, (expit(features.a) > rng.random(n)).astype(int).rename("bad")


X, Y = sample(0)
X_TEST, Y_TEST = sample(1)
KINDS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.table(frame.to_dict("list")),
    "mapping": lambda frame: {name: frame[name].to_numpy() for name in frame},
    "numpy": lambda frame: frame.to_numpy(),
    "sparse": lambda frame: sparse.coo_matrix(frame.to_numpy()),
}
FITTED = LogisticRegression().fit(X.to_numpy(), Y)
P, P_TEST = (FITTED.predict_proba(frame.to_numpy())[:, 1] for frame in (X, X_TEST))
AUC, AUC_TEST = roc_auc_score(Y, P), roc_auc_score(Y_TEST, P_TEST)


def auc(model, *arguments, **options):
    return fi.compare({"m": model}, *arguments, indices="auc", **options)["auc", "m"].value


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize("outcome", [list, np.array, pd.Series, pl.Series])
def test_every_kind_of_x_and_y(kind, outcome):
    train, test = (kind(X), outcome(Y)), (kind(X_TEST), outcome(Y_TEST))
    assert auc(FITTED, *test) == pytest.approx(AUC_TEST)
    assert auc(FITTED, test=test) == pytest.approx(AUC_TEST)
    assert auc(FITTED, *train, test=test) == pytest.approx(AUC_TEST)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_named_pairs_know_the_training_rows(kind):
    train = kind(X), Y
    samples = {"train": train, "new": (kind(X_TEST), Y_TEST)}
    result = fi.compare({"m": FITTED}, *train, test=samples, indices="auc")
    assert result["auc", "m", "train"].value == pytest.approx(AUC)
    assert result["auc", "m", "new"].value == pytest.approx(AUC_TEST)
    assert "The training data are shown as 'train'" in " ".join(result.about)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_recalibration_learns_from_the_training_pair(kind):
    model = {"m": fi.Calibrated(FITTED, "isotonic")}
    result = fi.compare(model, kind(X), Y, test=(kind(X), 1 - Y), indices="brier")
    expected = brier_score_loss(1 - Y, IsotonicRegression().fit_transform(P, Y))
    assert result["brier", "m"].value == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("kind", ["pandas", "polars"])
@pytest.mark.parametrize("formula", ["bad ~ a + b", fi.Formula("bad ~ .")])
def test_a_formula_reads_y(kind, formula):
    fit = smf.logit("bad ~ a + b", X.assign(bad=Y)).fit(disp=0)
    train, test = (KINDS[kind](X), Y.to_numpy()), (KINDS[kind](X_TEST), Y_TEST.to_numpy())
    expected = roc_auc_score(Y_TEST, fit.predict(X_TEST))
    assert auc(formula, *train) == pytest.approx(roc_auc_score(Y, fit.predict(X)))
    assert auc(formula, *train, test=test) == pytest.approx(expected)
    assert auc(formula, X.assign(bad=Y), test=test) == pytest.approx(expected)
    assert list(X) == ["a", "b"]


def test_a_series_pairs_by_label():
    assert auc(FITTED, test=(X_TEST, Y_TEST.sort_index())) == pytest.approx(AUC_TEST)
    scores = pd.Series(P_TEST, Y_TEST.index).sort_index()
    assert auc(scores, test=(X_TEST.to_numpy(), Y_TEST)) == pytest.approx(AUC_TEST)
    with pytest.raises(fi.InputError, match="The index of the y of test does not match"):
        auc(FITTED, test=(X_TEST, Y_TEST.set_axis(Y_TEST.index + 1)))


def test_a_feature_may_be_called_y():
    features = X_TEST.set_axis(["x", "y"], axis=1)
    assert auc(FITTED, test=(features, Y_TEST.to_numpy())) == pytest.approx(AUC_TEST)


def test_a_pair_may_name_a_file(tmp_path):
    X_TEST.to_csv(tmp_path / "x.csv", index=False)
    assert auc(FITTED, test=(tmp_path / "x.csv", list(Y_TEST))) == pytest.approx(AUC_TEST)


def test_a_mapping_of_tuples_is_still_one_table():
    assert auc("p", y="y", test={"p": (0.2, 0.7), "y": (0, 1)}) == 1


@pytest.mark.slow
def test_validate_takes_x_and_y():
    model, folds = LogisticRegression(), KFold(3)
    result = fi.validate({"m": model}, X.to_numpy(), list(Y), cv=folds, indices="brier")
    expected = -cross_val_score(model, X, Y, cv=folds, scoring="neg_brier_score").mean()
    assert result.matrix.loc["brier", "m"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"test": (X_TEST, Y_TEST, Y_TEST)}, r"or a pair \(X_test, y_test\)"),
        ({"test": (Y_TEST, X_TEST)}, r"or a pair \(X_test, y_test\)"),
        ({"test": (X_TEST, [0, 1])}, "the y of test has 2 rows, but 120"),
        ({"test": (X_TEST.assign(bad=0), Y_TEST)}, "'bad' of test differs from the y"),
        ({"test": (X_TEST, Y_TEST), "y": Y}, "y= belongs to the training data"),
        ({"data": X, "y": Y, "test": X_TEST}, r"with test=\(X_test, y_test\)"),
        ({"test": {"a": (np.eye(2), [0, 1]), "b": (np.ones((2, 3)), [0, 1])}}, "is 2 in .*but 3"),
        ({"test": (X_TEST, np.eye(2)[Y_TEST])}, "The y of test .* one-hot"),
    ],
)
def test_bad_pairs(arguments, message):
    with pytest.raises(fi.InputError, match=message):
        fi.compare(FITTED, **arguments)


@pytest.mark.parametrize("call", [fi.compare, fi.validate])
class TestHints:
    @pytest.mark.parametrize(
        "arguments",
        [
            (X, Y),
            (Y, P),
            (list(Y), list(P)),
            (Y, np.c_[1 - P, P]),
            (X, Y, FITTED),
            (Y, X, FITTED),
            (FITTED, Y, X),
            (FITTED, (X, Y)),
            (FITTED, Y.to_frame(), X),
            (FITTED, pl.Series(Y), X),
        ],
    )
    def test_a_wrong_order_is_told_the_right_one(self, call, arguments):
        with pytest.raises(fi.InputError, match=r"The order is fi.compare\(models, X, y\)"):
            call(*arguments)

    @pytest.mark.parametrize(
        ("wrong", "right"),
        [("metrics", "indices"), ("scoring", "indices"), ("sample_weight", "sampling_weights")],
    )
    def test_a_wrong_keyword_is_told_the_right_one(self, call, wrong, right):
        with pytest.raises(fi.InputError, match=f"takes no {wrong}=.* {right}="):
            call(FITTED, X, Y, **{wrong: "auc"})
        parameters = inspect.signature(call).parameters
        assert right in parameters and wrong not in parameters
        assert all(each.kind is not each.VAR_KEYWORD for each in parameters.values())

    @pytest.mark.parametrize(
        "kind", [*sorted(KINDS.keys() - {"mapping"}), "lists", "cells", "names"]
    )
    @pytest.mark.parametrize(
        ("second", "message"), [(Y_TEST, "multi-label.*each label"), (1 - Y, "one-hot.*argmax")]
    )
    def test_several_columns_of_outcomes(self, call, kind, second, message):
        labels = pd.DataFrame({"u": Y, "v": second})
        others = {"lists": labels.to_numpy().tolist(), "names": ["u", "v"]}
        others["cells"] = pd.Series(others["lists"])
        y = others[kind] if kind in others else KINDS[kind](labels)
        with pytest.raises(fi.InputError, match=message):
            call(LogisticRegression(), X.join(labels), y)


def test_labels_that_are_also_names_of_columns_are_an_outcome():
    table = pd.DataFrame({"cat": [0.8, 0.3], "dog": [0.2, 0.7]})
    assert auc(fi.Predictions(["cat", "dog"]), table, ["cat", "dog"], event="dog") == 1


@pytest.mark.parametrize("container", [list, np.array])
def test_a_mapping_without_an_index_pairs_with_a_series_by_position(container):
    y = pd.Series([0, 0, 1, 1], index=[3, 2, 1, 0])
    result = fi.compare("p", {"p": container([0.1, 0.2, 0.8, 0.9])}, y, indices="auc")
    assert result["auc", "p"].value == 1


def test_imputations_are_named_by_a_column():
    with pytest.raises(fi.InputError, match="imputation= as the name of a column"):
        fi.compare("p", {"p": [0.1, 0.9], "y": [0, 1]}, "y", imputation=np.array([1, 1]))
