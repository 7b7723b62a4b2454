"""A classifier's classes are those of its `predict`."""

import json

import numpy as np
import pytest
from sklearn import metrics
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import fitindex as fi
from support import approx, flat, simulated

TRAIN, TEST = simulated(300), simulated(300, 1)
X = ["x", "z"]
PEERS = {
    "accuracy": metrics.accuracy_score,
    "kappa": metrics.cohen_kappa_score,
    "mcc": metrics.matthews_corrcoef,
    "balanced_accuracy": metrics.balanced_accuracy_score,
}


class Cautious(RandomForestClassifier):
    def predict(self, x):
        return self.classes_[(self.predict_proba(x)[:, 1] >= 0.3) * 1]


class Contrary(LogisticRegression):
    def predict(self, x):
        return self.classes_[(np.asarray(x)[:, 1] > 0) * 1]


class Broken(LogisticRegression):
    def predict(self, x):
        raise NotImplementedError("no classes")


@fi.fit_index(label="Share flagged", at_cutoff=True, better="lower")
def share_flagged(bundle):
    cutoff = bundle.cutoff
    return bundle.mean(lambda p: p >= cutoff)


FOREST = RandomForestClassifier(10, random_state=0)
CLASSIFIERS = [
    KNeighborsClassifier(2),
    make_pipeline(StandardScaler(), FOREST),
    XGBClassifier(n_estimators=1, base_score=0.5, min_child_weight=1000, n_jobs=1),
    FixedThresholdClassifier(FOREST, threshold=0.5),
    FixedThresholdClassifier(FOREST, threshold=0.7, pos_label=0),
    Cautious(10, random_state=0),
    StackingClassifier(
        [("linear", LogisticRegression())],
        FixedThresholdClassifier(LogisticRegression(), threshold=0.2),
        cv=2,
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize("event", [1, 0])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: type(model).__name__)
def test_two_classes(model, event):
    fitted = clone(model).fit(TRAIN[X], TRAIN["y"])
    predicted = fitted.predict(TEST[X])
    expected = {
        "f1": metrics.f1_score(TEST["y"], predicted, pos_label=event),
        "accuracy": metrics.accuracy_score(TEST["y"], predicted),
        "share_flagged": np.mean(predicted == event),
    }
    call = {"y": "y", "event": event, "indices": list(expected), "plugins": [share_flagged]}
    result = fi.compare({"m": fitted}, test=TEST, **call)
    assert result.matrix["m"].to_dict() == approx(expected)
    assert approx(expected["share_flagged"]) in result.table("cutoffs")["flagged"].tolist() or (
        expected["share_flagged"] == 0
    )
    assert fi.scorer("f1", event=event)(fitted, TEST[X], TEST["y"]) == approx(expected["f1"])

    held_out = cross_val_predict(model, TRAIN[X], TRAIN["y"], cv=KFold(3))
    checked = fi.validate({"m": fitted}, TRAIN[[*X, "y"]], cv=KFold(3), workers=1, **call)
    assert checked["accuracy", "m"].value == approx(np.mean(held_out == TRAIN["y"]))
    assert checked["share_flagged", "m"].value == approx(np.mean(held_out == event))


def test_a_plain_probability_on_the_cutoff_is_an_event():
    model = KNeighborsClassifier(2).fit(TRAIN[X], TRAIN["y"])
    p = model.predict_proba(TEST[X])[:, 1]
    inclusive, strict = (np.mean(calls == TEST["y"]) for calls in (p >= 0.5, p > 0.5))
    call = {"y": "y", "indices": "accuracy", "tests": "mcnemar"}
    result = fi.compare({"knn": model, "plain": "p"}, test=TEST.assign(p=p), **call)
    assert result.matrix.loc["accuracy"].tolist() == approx([strict, inclusive])
    assert abs(result.pairs["value"].item()) == approx(abs(strict - inclusive))
    stated = 'The cutoff is 0.5. A probability equal to the cutoff is a non-event for "knn".'
    assert stated in flat(result)
    assert json.loads(result.render("json"))["settings"]["cutoff"] == {"knn": 0.5, "plain": 0.5}
    given = fi.compare({"knn": model}, test=TEST, cutoff=0.5, **call)
    assert given["accuracy", "knn"].value == approx(inclusive)
    assert fi.scorer("accuracy", cutoff=0.5)(model, TEST[X], TEST["y"]) == approx(inclusive)


def test_without_a_tie_a_plugin_sees_the_threshold_itself():
    model = LogisticRegression().fit(TRAIN[X], TRAIN["y"])
    assert fi.bundles({"m": model}, TEST, y="y")["m"].cutoff == 0.5


def test_a_threshold_is_found_among_more_rows_than_are_checked():
    test, model = simulated(5000, 2), Cautious(10, random_state=0).fit(TRAIN[X], TRAIN["y"])
    result = fi.compare({"m": model}, test=test, y="y", indices="accuracy")
    assert result["accuracy", "m"].value == approx(model.score(test[X], test["y"]))
    assert "The cutoff is 0.3." in flat(result)
    assert [note.codes for note in result.notes] == [("threshold_from_predict",)]


@pytest.mark.slow
@pytest.mark.parametrize("order", ["abc", "cab"])
def test_many_classes(order):
    model = KNeighborsClassifier(2).fit(TRAIN[X], TRAIN["g"])
    predicted, data = model.predict(TEST[X]), TEST[[*X, "g"]]
    data = data.assign(g=data["g"].astype("category").cat.set_categories(list(order), ordered=True))
    expected = {key: peer(TEST["g"], predicted) for key, peer in PEERS.items()}
    expected["f1"] = metrics.f1_score(TEST["g"], predicted, average="macro")
    result = fi.compare({"m": model}, test=data, y="g", indices=list(expected))
    assert result.matrix["m"].to_dict() == approx(expected)
    counts = metrics.confusion_matrix(TEST["g"], predicted, labels=list(order))
    assert result.table("confusion")["subjects"].tolist() == counts.ravel().tolist()
    assert {key: fi.scorer(key)(model, TEST[X], TEST["g"]) for key in expected} == approx(expected)

    held_out = cross_val_predict(model, TEST[X], TEST["g"], cv=KFold(3))
    checked = fi.validate({"m": clone(model)}, data, y="g", cv=KFold(3), indices="kappa", workers=1)
    assert checked["kappa", "m"].value == approx(metrics.cohen_kappa_score(TEST["g"], held_out))


@pytest.mark.slow
@pytest.mark.parametrize("outcome", ["y", "g"])
@pytest.mark.parametrize(
    "model", [Contrary(), DummyClassifier(strategy="uniform", random_state=0), LinearSVC()], ids=str
)
def test_classes_that_no_probability_explains(model, outcome):
    model = clone(model).fit(TRAIN[X], TRAIN[outcome])
    for key, peer in PEERS.items():
        expected = peer(TEST[outcome], model.predict(TEST[X]))
        assert fi.scorer(key)(model, TEST[X], TEST[outcome]) == approx(expected)
    if outcome == "y":
        expected = metrics.recall_score(TEST["y"], model.predict(TEST[X]), pos_label=0)
        assert fi.scorer("recall", event=0)(model, TEST[X], TEST["y"]) == approx(expected)
    if hasattr(model, "predict_proba"):
        result = fi.compare({"m": model}, test=TEST, y=outcome, indices="accuracy")
        assert ("predict_differs",) in [note.codes for note in result.notes]


def test_a_predict_that_fails_costs_only_a_note():
    model = Broken().fit(TRAIN[X], TRAIN["y"])
    result = fi.compare({"m": model}, test=TEST, y="y", indices="accuracy")
    expected = np.mean(model.predict_proba(TEST[X]).argmax(axis=1) == TEST["y"])
    assert result["accuracy", "m"].value == approx(expected)
    assert [note.codes for note in result.notes] == [("predict_failed",)]


@pytest.mark.parametrize("named", [True, False])
def test_a_wrapper_that_was_never_fitted_knows_its_features(named):
    train, test = (data[X] if named else data[X].to_numpy() for data in (TRAIN, TEST))
    inner = make_pipeline(StandardScaler(), LogisticRegression()).fit(train, TRAIN["y"])
    model = FixedThresholdClassifier(FrozenEstimator(inner), threshold=0.2)
    data = TEST[["z", "p", "y", "x"] if named else [*X, "y"]]
    result = fi.compare({"m": model}, test=data, y="y", indices="accuracy")
    assert result["accuracy", "m"].value == approx(np.mean(model.predict(test) == TEST["y"]))


def test_a_validation_counts_the_refits_whose_classes_differ():
    call = {"y": "y", "cv": KFold(3), "indices": "accuracy", "workers": 1}
    assert "In 3 of 3 refits some" in flat(fi.validate(Contrary(), TRAIN[[*X, "y"]], **call))
    assert "not follow" not in flat(fi.validate(Contrary(), TRAIN[[*X, "y"]], cutoff=0.5, **call))
