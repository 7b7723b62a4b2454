"""Pipelines, boosters and functions get their own columns, threshold and origin."""

import pickle

import joblib
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import statsmodels.api as sm
import statsmodels.formula.api as smf
import xgboost
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_resampler
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn import ensemble, metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_score,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import fitindex as fi
from support import assert_values, flat, one, pair, simulated, unpenalised

pytestmark = pytest.mark.slow

TRAIN, TEST = simulated(300), simulated(300, 1)
X = ["x", "z"]
LIGHT = {"verbose": -1, "n_jobs": 1}


def assert_predicts(model, data, p, **arguments):
    expected = metrics.brier_score_loss(TEST["y"], np.asarray(p, float))
    assert one(model, data, **{"y": "y", **arguments})["brier"].value == pytest.approx(expected)


def forest(**settings):
    return ensemble.RandomForestClassifier(10, random_state=0, **settings)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(SelectKBest(k=1), unpenalised()),
        make_pipeline(LinearDiscriminantAnalysis(), unpenalised()),
        make_pipeline(SelectFromModel(forest()), unpenalised()),
        make_pipeline(make_pipeline(StandardScaler(), SelectKBest(k=1)), unpenalised()),
        make_pipeline(make_column_transformer((SelectKBest(k=1), X)), unpenalised()),
        make_pipeline(make_column_transformer((TargetEncoder(), ["g"])), unpenalised()),
        GridSearchCV(make_pipeline(PCA(), unpenalised()), {"pca__n_components": [1, 2]}),
        with_resampler(SMOTE(random_state=0), unpenalised()),
    ],
)
def test_steps_that_learn_from_the_outcome(model):
    columns = ["g"] if "TargetEncoder" in str(model) else X
    found = one(model.fit(TRAIN[columns], TRAIN["y"]), TRAIN, y="y")
    assert all("may have used the outcome" in found[key].note for key in ("lr", "aic", "wald"))
    assert_predicts(model, TEST, model.predict_proba(TEST[columns])[:, 1])


@pytest.mark.parametrize("steps", [["passthrough"], [StandardScaler(), "passthrough", PCA()]])
def test_other_steps_leave_a_verified_fit(steps):
    model = make_pipeline(*steps, unpenalised()).fit(TRAIN[X], TRAIN["y"])
    expected = smf.logit("y ~ x + z", TRAIN).fit(disp=0).llr
    assert one(model, TRAIN, y="y")["lr"].value == pytest.approx(expected)
    assert_predicts(model, TEST, model.predict_proba(TEST[X])[:, 1])


def test_only_lightgbm_confuses_spaces_and_underscores():
    train, test = (data.rename(columns={"x": "a b", "z": "a_b"}) for data in (TRAIN, TEST))
    light = lightgbm.LGBMClassifier(n_estimators=3, **LIGHT).fit(train[["a b"]], train["y"])
    with pytest.raises(fi.InputError, match="'a b', 'a_b'"):
        fi.compare(light, test, y="y")
    other = LogisticRegression().fit(train[["a_b"]], train["y"])
    assert_predicts(other, test, other.predict_proba(test[["a_b"]])[:, 1])
    with pytest.raises(fi.InputError, match="'a_b'"):
        fi.compare(other, test.drop(columns="a_b"), y="y")


def test_a_statsmodels_feature_that_was_constant_in_training():
    train, test = TRAIN.assign(one=1.0, five=5.0), TEST.assign(one=TEST["z"], five=TEST["z"])
    for constant in ("one", "five"):
        fit = sm.Logit(train["y"], train[[constant, "x"]]).fit(disp=0)
        assert_predicts(fit, test, fit.predict(test[[constant, "x"]]))
    with pytest.raises(fi.InputError, match="'five'"):
        fi.compare(fit, TEST, y="y")


def test_a_tilde_inside_a_statsmodels_formula():
    train, test = (data.assign(flag=data["z"] > 0) for data in (TRAIN, TEST))
    fit = smf.logit("y ~ x + I(~flag)", train).fit(disp=0)
    assert_predicts(fit, test, fit.predict(test))


@pytest.mark.parametrize("event", [1, 0])
@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.2),
        FixedThresholdClassifier(forest(), threshold=0.3, pos_label=0),
        FixedThresholdClassifier(unpenalised(), threshold=-1, response_method="decision_function"),
        TunedThresholdClassifierCV(LogisticRegression()),
        TunedThresholdClassifierCV(
            LogisticRegression(), scoring=metrics.make_scorer(metrics.f1_score, pos_label=0)
        ),
        make_pipeline(StandardScaler(), FixedThresholdClassifier(forest(), threshold=0.2)),
    ],
)
def test_a_classifier_is_judged_at_its_own_threshold(model, event):
    called = model.fit(TRAIN[X], TRAIN["y"]).predict(TEST[X])
    expected = metrics.recall_score(TEST["y"], called, pos_label=event)
    assert_values(one(model, TEST, y="y", event=event), {"sensitivity": expected}, 1e-12)
    assert one(model, TEST, y="y", event=event, cutoff=0)["sensitivity"].value == 1


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["c", "a", "b"])], ids=str)
def test_xgboost_with_polars_categories(kind):
    train, test = (
        pl.from_pandas(data).with_columns(pl.col("g").cast(kind))
        for data in (TRAIN.assign(y=TRAIN["y"] | (TRAIN["g"] == "c")), TEST)
    )
    model = xgboost.XGBClassifier(n_estimators=3, enable_categorical=True, n_jobs=1)
    try:
        model.fit(train["x", "g"], train["y"])
    except ValueError as error:
        if "does not support `polars.Categorical`" not in str(error):
            raise
        pytest.skip("This XGBoost takes only Enum.")
    p = model.predict_proba(test["x", "g"])[:, 1]
    for given in (model, model.get_booster()):
        assert_predicts(given, test, p)
        assert_predicts(given, TEST, p)
    assert fi.validate({"m": model}, train, y="y", repeats=1, seed=1)["auc", "m"].value > 0.8


@pytest.mark.parametrize(("labels", "event"), [(("no", "yes"), None), (("good", "bad"), "bad")])
def test_xgboost_is_refitted_on_an_outcome_in_words(labels, event):
    model = xgboost.XGBClassifier(n_estimators=3, n_jobs=1, scale_pos_weight=3)
    data, given = TRAIN[[*X, "y"]], {"y": "y", "folds": 3, "repeats": 1, "seed": 1, "workers": 1}
    words = data.assign(y=np.array(labels)[data["y"]])
    expected = fi.validate(model, data, **given).matrix
    assert fi.validate(model, words, event=event, **given).matrix.equals(expected)
    model.fit(data[X], data["y"])
    assert fi.validate(model, words, event=event, **given).matrix.equals(expected)


def test_native_boosters():
    light = lightgbm.train(
        {"objective": "binary", **LIGHT}, lightgbm.Dataset(TRAIN[X], TRAIN["y"]), 3
    )
    matrix, new = xgboost.DMatrix(TRAIN[X], TRAIN["y"]), xgboost.DMatrix(TEST[X])
    logistic, raw, squared = (
        xgboost.train({"objective": objective, "nthread": 1}, matrix, 3)
        for objective in ("binary:logistic", "binary:logitraw", "reg:squarederror")
    )
    words = TEST.assign(y=TEST["y"].map({0: "paid", 1: "default"}))
    for model, p in [
        (light, light.predict(TEST[X])),
        (logistic, logistic.predict(new)),
        (raw, expit(raw.predict(new))),
    ]:
        assert_predicts(model, TEST[["z", "y", "g", "x"]], p)
        assert_predicts(model, words, p, event="default")
        assert_predicts(model, TEST, p, event=0)
        assert "records a training set" in flat(fi.compare(model, TRAIN, y="y"))
    with pytest.raises(fi.InputError, match="reg:squarederror"):
        fi.compare(squared, TEST, y="y")


def test_a_booster_of_many_classes_fitted_on_an_array():
    rows = lightgbm.Dataset(TRAIN[X].to_numpy(), pd.factorize(TRAIN["g"], sort=True)[0])
    model = lightgbm.train({"objective": "multiclass", "num_class": 3, **LIGHT}, rows, 3)
    expected = metrics.log_loss(TEST["g"], model.predict(TEST[X].to_numpy()))
    assert one(model, TEST[[*X, "g"]], y="g")["log_loss"].value == pytest.approx(expected)


def test_functions():
    def shuffled(table):
        return table.sort_values("x")["p"]

    data = TEST.set_axis(TEST.index[::-1])
    for model in (
        shuffled,
        lambda table: np.column_stack([1 - table["p"], table["p"]]),
        lambda table: pd.DataFrame({1: table["p"], 0: 1 - table["p"]}),
        lambda table: fi.Predictions(np.log(table["p"] / (1 - table["p"])), scale="logit"),
    ):
        assert_predicts(model, data, TEST["p"])
    samples = {"a": TEST, "b": TEST[["p", "x", "y"]]}
    first, second = fi.compare(shuffled, test=samples, y="y", indices="auc").to_frame()["value"]
    assert first == second == pytest.approx(metrics.roc_auc_score(TEST["y"], TEST["p"]))
    matrix = fi.compare([shuffled, "p"], data, y="y").matrix
    assert matrix["shuffled"].equals(matrix["p"])
    for model, message in [(lambda table: table["y"], "KeyError"), (lambda table: 0.5, "shape")]:
        with pytest.raises(fi.InputError, match=message):
            fi.compare(model, data, y="y")


@pytest.mark.parametrize(
    "model",
    [
        forest(),
        forest(min_samples_leaf=5),
        ensemble.ExtraTreesClassifier(5, random_state=0),
        DecisionTreeClassifier(max_depth=3),
        ensemble.GradientBoostingClassifier(n_estimators=10, subsample=0.8, random_state=0),
        ensemble.HistGradientBoostingClassifier(max_iter=3),
        ensemble.VotingClassifier([("a", forest()), ("b", LogisticRegression())], voting="soft"),
        KNeighborsClassifier(),
        GaussianNB(),
        CalibratedClassifierCV(SVC(), ensemble=False),
        BalancedRandomForestClassifier(10, random_state=0),
        BalancedRandomForestClassifier(5, bootstrap=True, replacement=False, random_state=0),
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_pipeline(PCA(), forest()),
        GridSearchCV(forest(), {"max_depth": [8, 9]}, cv=2),
        CalibratedClassifierCV(forest(), cv=3),
        lightgbm.LGBMClassifier(n_estimators=3, **LIGHT),
        lightgbm.LGBMClassifier(n_estimators=3, subsample=0.8, subsample_freq=1, **LIGHT),
        xgboost.XGBClassifier(n_estimators=3, n_jobs=1),
        xgboost.XGBClassifier(n_estimators=3, n_jobs=1, subsample=0.8, scale_pos_weight=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_estimator_is_recognised_on_its_own_rows_and_on_no_others(model):
    model.fit(TRAIN[X], TRAIN["y"])
    unlabelled = TEST[:9].assign(y=np.nan)
    own = pd.concat([TRAIN, unlabelled]).sample(frac=1, random_state=0)
    for data, seen in [(TRAIN, True), (own, True), (TEST, False), (TEST[:200], False)]:
        result = fi.compare({"m": model}, data, y="y", indices="auc")
        assert np.isnan(result["auc", "m"].p_value) == seen
        assert ("records a training set" in flat(result)) == seen
    assert one(model, test=TRAIN, y="y")["oe_ratio"].lower > 0


def test_an_estimator_beside_a_fit_to_the_same_rows():
    models = {"logit": "y ~ x", "m": forest().fit(TRAIN[X][:250], TRAIN["y"][:250])}
    result = fi.compare(models, TRAIN)
    assert np.isnan(result["auc", "m"].p_value)
    assert "m: The model is compared with one that was fitted on these data" in flat(result)
    assert result.pairs["p_value"].isna().all()
    assert pair(fi.compare(models, TRAIN, test=TEST), "brier").p_value > 0


@pytest.mark.parametrize(
    ("key", "scoring"),
    [("auc", "roc_auc"), ("brier", "neg_brier_score"), ("log_loss", "neg_log_loss"), ("f1", "f1")],
)
def test_a_scorer_has_the_sign_of_scikit_learn(key, scoring):
    ours, theirs = (
        cross_val_score(LogisticRegression(), TRAIN[X], TRAIN["y"], scoring=s, error_score="raise")
        for s in (pickle.loads(pickle.dumps(fi.scorer(key))), scoring)
    )
    assert ours == pytest.approx(theirs)


def test_scorers_of_points_words_weights_and_targets():
    y, weights = TRAIN["y"].map({1: "bad", 0: "good"}), np.linspace(0.5, 2, 300)
    points, model = LinearSVC().fit(TRAIN[X], y), LogisticRegression().fit(TRAIN[X], y)
    score, p = points.decision_function(TRAIN[X]), model.predict_proba(TRAIN[X])[:, 0]
    expected = ks_2samp(score[y == "bad"], score[y == "good"]).statistic
    assert fi.scorer("ks")(points, TRAIN[X], y) == pytest.approx(expected)
    expected = -metrics.brier_score_loss(TRAIN["y"], p, sample_weight=weights)
    assert fi.scorer("brier")(model, TRAIN[X], y, weights) == pytest.approx(expected)
    slope = sm.Logit(TRAIN["y"], sm.add_constant(np.log(p / (1 - p)))).fit(disp=0).params["x1"]
    found = fi.scorer("calibration_slope", event="bad")(model, TRAIN[X], y)
    assert found == pytest.approx(-abs(slope - 1), abs=1e-6)
    with pytest.raises(fi.InputError, match="event='good'"):
        fi.scorer("sensitivity")(model, TRAIN[X], y)
    for key in ("aic", "entropy", "ranking", "kss"):
        with pytest.raises(fi.InputError, match=key):
            fi.scorer(key)


def test_weights_reach_a_scorer_in_a_dict_with_or_without_routing():
    weights = 1 + 4 * TRAIN["y"]
    scoring = {"ours": fi.scorer("brier"), "theirs": metrics.get_scorer("neg_brier_score")}
    search = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, refit="ours", cv=2)
    found = search.fit(TRAIN[X], TRAIN["y"], sample_weight=weights).cv_results_
    assert found["mean_test_ours"] == pytest.approx(found["mean_test_theirs"])
    with sklearn.config_context(enable_metadata_routing=True):
        model = LogisticRegression().set_fit_request(sample_weight=False)
        rows = {"X": TRAIN[X], "y": TRAIN["y"], "cv": 2, "error_score": "raise"}
        with pytest.raises(ValueError, match="not explicitly set"):
            cross_validate(
                model, **rows, scoring=scoring["ours"], params={"sample_weight": weights}
            )
        asking = {k: s.set_score_request(sample_weight="w") for k, s in scoring.items()}
        asking = pickle.loads(pickle.dumps(asking))
        found = cross_validate(model, **rows, scoring=asking, params={"w": weights})
    assert found["test_ours"] == pytest.approx(found["test_theirs"])


def test_resampling_under_the_multiprocessing_backend():
    def run(workers):
        given = {"seed": 1, "workers": workers}
        checked = fi.validate("y ~ x", TRAIN, repeats=1, indices="auc", **given)
        drawn = fi.compare("y ~ x", TRAIN, indices="auc").bootstrap(200, **given)
        return checked.to_frame(), drawn.to_frame()

    with joblib.parallel_config(backend="multiprocessing"):
        found = run(2)
    for ours, alone in zip(found, run(1), strict=True):
        pd.testing.assert_frame_equal(ours, alone)
