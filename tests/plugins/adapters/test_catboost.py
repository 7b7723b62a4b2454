"""CatBoost is scored and refitted as it predicts and fits by itself."""

import numpy as np
import pytest
from catboost import CatBoostClassifier
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fitindex as fi
from support import approx, flat, simulated

TRAIN, TEST = (simulated(240, seed).assign(k=np.arange(240) % 4) for seed in (0, 1))
X = ["x", "z"]
WRAPPERS = {
    "alone": lambda model: model,
    "pipeline": make_pipeline,
    "passthrough": lambda model: make_pipeline("passthrough", model),
    "search": lambda model: GridSearchCV(model, {"depth": [2, 3]}, cv=2),
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
    "threshold": lambda model: FixedThresholdClassifier(model, threshold=0.3),
    "voting": lambda model: VotingClassifier([("cat", model)], voting="soft"),
    "one against rest": OneVsRestClassifier,
}


def catboost(**settings):
    quiet = {"verbose": 0, "allow_writing_files": False}
    return CatBoostClassifier(iterations=4, thread_count=1, **quiet, **settings)


def assert_scored_as_it_predicts(model, data, features, event=1):
    p = model.predict_proba(features)[:, list(model.classes_).index(event)]
    expected = {
        "brier": metrics.brier_score_loss(data["y"] == event, p),
        "sensitivity": metrics.recall_score(data["y"] == event, model.predict(features) == event),
    }
    result = fi.compare({"m": model}, test=data, y="y", event=event, indices=list(expected))
    assert result.matrix["m"].to_dict() == approx(expected)
    assert not [note for note in result.notes if "predict" in note.codes[0]]


def assert_validated(model, fit, data, columns, event=1, **more):
    """`fit` takes the training rows, and fits what `model` stands for."""
    p, predicted = np.empty(len(data)), np.empty(len(data), bool)
    for training, held_out in KFold(2).split(data):
        fitted, features = fit(data.iloc[training]), data.iloc[held_out][columns]
        p[held_out] = fitted.predict_proba(features)[:, list(fitted.classes_).index(event)]
        predicted[held_out] = fitted.predict(features) == event
    y, weights = data["y"] == event, data.get("w")
    expected = {
        "brier": metrics.brier_score_loss(y, p, sample_weight=weights),
        "accuracy": metrics.accuracy_score(y, predicted, sample_weight=weights),
    }
    call = {"y": "y", "event": event, "cv": KFold(2), "workers": 1, "indices": list(expected)}
    assert fi.validate({"m": model}, data, **call, **more).matrix["m"].to_dict() == approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_features_match_by_name(wrapper):
    def fit(rows):
        return WRAPPERS[wrapper](catboost()).fit(rows[X], rows["y"])

    assert_scored_as_it_predicts(fit(TRAIN), TEST[["z", "p", "y", "x"]], TEST[X])
    with pytest.raises(fi.InputError, match="'x'"):
        fi.compare(fit(TRAIN), TEST[["z", "p", "y"]], y="y")
    assert_validated(fit(TRAIN), fit, TRAIN[["z", "p", "y", "x"]], X)
    assert_validated(WRAPPERS[wrapper](catboost()), fit, TRAIN[[*X, "y"]], X)


def test_a_model_that_was_frozen_or_loaded(tmp_path):
    model = catboost().fit(TRAIN[X], TRAIN["y"])
    model.set_probability_threshold(0.3)
    model.save_model(tmp_path / "model.cbm")
    loaded = CatBoostClassifier().load_model(str(tmp_path / "model.cbm"))
    for given in (loaded, FrozenEstimator(model)):
        assert_scored_as_it_predicts(given, TEST[["z", "p", "y", "x"]], TEST[X])


@pytest.mark.parametrize("wrapper", ["alone", "pipeline", "search"])
def test_a_model_that_was_fitted_on_an_array(wrapper):
    model = WRAPPERS[wrapper](catboost()).fit(TRAIN[X].to_numpy(), TRAIN["y"])
    assert_scored_as_it_predicts(model, TEST[["y", *X]], TEST[X].to_numpy())
    assert "'x', 'z', in that order" in flat(fi.compare(model, TEST[["y", *X]], y="y"))
    with pytest.raises(fi.InputError, match="2 features without names"):
        fi.compare(model, TEST, y="y")


COLUMNS = ["x", "g", "k"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "arguments"),
    [
        (lambda: catboost(cat_features=["g", "k"]), {}),
        (catboost, {"cat_features": ["g", "k"]}),
        (lambda: make_pipeline(catboost(cat_features=[1, 2])), {}),
        (lambda: WRAPPERS["search"](catboost()), {"cat_features": ["g", "k"]}),
    ],
)
def test_categorical_features(make, arguments):
    def fit(rows):
        return make().fit(rows[COLUMNS], rows["y"], **arguments)

    model = fit(TRAIN)
    assert_scored_as_it_predicts(model, TEST[["k", "y", "g", "x"]], TEST[COLUMNS])
    gaps = TEST.assign(k=TEST["k"].mask(TEST.index < 5))
    expected = metrics.log_loss(TEST["y"][5:], model.predict_proba(TEST[COLUMNS][5:]))
    assert fi.compare({"m": model}, test=gaps, y="y")["log_loss", "m"].value == approx(expected)
    assert_validated(model, fit, TRAIN, COLUMNS)
    if not arguments:
        assert_validated(make(), fit, TRAIN[[*COLUMNS, "y"]], COLUMNS)


@pytest.mark.slow
@pytest.mark.parametrize("event", ["bad", "good"])
@pytest.mark.parametrize("settings", [{}, {"class_weights": {"good": 1, "bad": 2}}], ids=str)
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_threshold_and_classes_in_words(event, settings, in_pipeline):
    def fit(rows):
        last = catboost(**settings)
        scaler = make_column_transformer((StandardScaler(), X))
        model = (make_pipeline(scaler, last) if in_pipeline else last).fit(rows[X], rows["y"])
        last.set_probability_threshold(0.35)
        return model

    train, test = (data.assign(y=np.where(data["y"], "bad", "good")) for data in (TRAIN, TEST))
    model = fit(train)
    assert_scored_as_it_predicts(model, test, test[X], event)
    assert_validated(model, fit, train, X, event)
    expected = metrics.f1_score(test["y"], model.predict(test[X]), pos_label=event)
    assert fi.scorer("f1", event=event)(model, test[X], test["y"]) == approx(expected)
    cutoff = 0.35 if event == model.classes_[1] else 0.65
    result = fi.compare(model, test, y="y", event=event, indices="accuracy")
    assert f"The cutoff is {cutoff}." in flat(result)


@pytest.mark.parametrize("event", [0, 1])
def test_a_threshold_on_one_of_its_predictions(event):
    model = catboost(depth=1).fit(TRAIN[X], TRAIN["y"])
    for threshold in np.unique(model.predict_proba(TEST[X])[:, 1]):
        model.set_probability_threshold(threshold)
        assert_scored_as_it_predicts(model, TEST, TEST[X], event)


def test_many_classes():
    model = catboost().fit(TRAIN[X], TRAIN["g"])
    result = fi.compare({"m": model}, test=TEST[["z", "g", "x"]], y="g")
    loss = metrics.log_loss(TEST["g"], model.predict_proba(TEST[X]))
    accuracy = metrics.accuracy_score(TEST["g"], model.predict(TEST[X]).ravel())
    assert result.matrix["m"][["log_loss", "accuracy"]].tolist() == approx([loss, accuracy])
    assert fi.scorer("accuracy")(model, TEST[X], TEST["g"]) == approx(accuracy)
    checked = fi.validate({"m": model}, TRAIN, y="g", cv=KFold(2), indices="log_loss", workers=1)
    assert checked["log_loss", "m"].value > 1  # The classes are noise.


def test_weights():
    data = TRAIN[[*X, "y"]].assign(w=np.tile([0.5, 1.5], 120))

    def fit(rows):
        return catboost().fit(rows[X], rows["y"], sample_weight=rows["w"])

    for model in (catboost(), fit(data)):
        assert_validated(model, fit, data, X, sampling_weights="w")
    with pytest.raises(fi.InputError, match="predicts differently"):
        fi.validate(fit(data), data, y="y")


def test_a_model_that_was_stopped_early_is_refused():
    model = catboost().fit(TRAIN[X], TRAIN["y"], eval_set=(TEST[X], 1 - TEST["y"]))
    with pytest.raises(fi.InputError, match="cannot be refitted"):
        fi.validate(model, TRAIN, y="y")


def test_its_training_rows_are_recognised():
    model = catboost().fit(TRAIN[X], TRAIN["y"])
    assert "records a training set" in flat(fi.compare(model, TRAIN, y="y"))
    assert "records a training set" not in flat(fi.compare(model, TEST, y="y"))


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"verbose": 1, "save_snapshot": True}], ids=str)
@pytest.mark.parametrize("wrapper", ["alone", "search"])
def test_refits_print_nothing_and_write_nothing(wrapper, settings, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    model = CatBoostClassifier(iterations=2, thread_count=1, **settings)
    before = model.get_params()
    call = {"y": "y", "folds": 2, "repeats": 1, "seed": 1, "workers": 1, "indices": "brier"}
    first, second = (fi.validate(WRAPPERS[wrapper](model), TRAIN[[*X, "y"]], **call) for _ in "12")
    assert first.matrix.equals(second.matrix)
    assert (list(tmp_path.iterdir()), *capfd.readouterr()) == ([], "", "")
    assert model.get_params() == before and not model.is_fitted()
