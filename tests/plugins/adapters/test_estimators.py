import lightgbm
import numpy as np
import polars as pl
import pytest
import xgboost
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import fitindex as fi
from support import assert_same, assert_values, d8, flat, load, one, python, simulated, unpenalised

TRAIN, TEST = simulated(400), simulated(200, 1)
FEATURES = ["x", "z"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        make_pipeline(StandardScaler(), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"fit_intercept": [True, False]}, cv=2),
        RandomForestClassifier(10, min_samples_leaf=20, random_state=0),
        xgboost.XGBClassifier(n_estimators=5, n_jobs=1),
        lightgbm.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_features_match_by_name(estimator):
    with pytest.raises(fi.FitIndexError, match="not fitted"):
        fi.compare(estimator, TEST, y="y")
    p = estimator.fit(TRAIN[FEATURES], TRAIN["y"]).predict_proba(TEST[FEATURES])[:, 1].astype(float)
    expected = {
        "auc": metrics.roc_auc_score(TEST["y"], p),
        "brier": metrics.brier_score_loss(TEST["y"], p),
    }
    for data in (TEST[["z", "g", "x", "y"]], pl.from_pandas(TEST)):
        assert_values(one(estimator, data, y="y"), expected, 1e-12)
    assumption = "assumed to have been trained on other data"
    assert assumption in flat(fi.compare(estimator, TEST, y="y"))
    assert assumption not in flat(fi.compare(estimator, test=TEST, y="y"))
    with pytest.raises(fi.FitIndexError, match="'z'"):
        fi.compare(estimator, TEST[["x", "y"]], y="y")


def test_an_unpenalised_fit_is_verified_and_gives_the_formulas_matrix():
    columns = make_column_transformer((StandardScaler(), FEATURES), (OneHotEncoder(), ["g"]))
    pipeline = make_pipeline(columns, unpenalised(solver="newton-cg")).fit(
        TRAIN[[*FEATURES, "g"]], TRAIN["y"]
    )
    for model, formula in [
        (unpenalised().fit(TRAIN[FEATURES], TRAIN["y"]), "y ~ x + z"),
        (pipeline, "y ~ x + z + g"),
    ]:
        assert_same(
            fi.compare(model, TRAIN, y="y", indices="all"),
            fi.compare(formula, TRAIN, indices="all"),
        )
        assert "do not maximise" in one(model, TEST, y="y")["aic"].note


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
@pytest.mark.parametrize("settings", [{}, {"C": 1e9}, {"C": np.inf, "class_weight": "balanced"}])
def test_a_penalty_is_read_from_the_settings(settings):
    found = one(LogisticRegression(**settings).fit(d8()[["x"]], d8()["y"]), d8(), y="y")
    assert all("penalised" in found[key].note for key in ("lr", "wald", "aic", "bic"))
    assert found["auc"].value == 0.75 and found["brier"].status == "ok"


@pytest.mark.parametrize("estimator", [unpenalised(), RandomForestClassifier(5, random_state=0)])
def test_class_columns_follow_the_event(estimator):
    data = TRAIN.assign(y=TRAIN["y"].map({1: "bad", 0: "good"}))
    p = estimator.fit(data[FEATURES], data["y"]).predict_proba(data[FEATURES])[:, 0]
    assert_values(
        one(estimator, data, y="y", event="bad"),
        {"sensitivity": (p >= 0.5)[TRAIN["y"] == 1].mean()},
        1e-12,
    )
    with pytest.raises(fi.FitIndexError, match="matched by label"):
        fi.compare(estimator, TRAIN, y="y")


def test_missing_features_cost_rows_only_where_they_must():
    data = TEST.assign(x=TEST["x"].mask(TEST.index < 7), p=TEST["p"].mask(TEST.index > 150))
    tolerant = HistGradientBoostingClassifier(max_iter=3).fit(TRAIN[FEATURES], TRAIN["y"])
    assert one(tolerant, data, y="y")["n"].value == 200
    strict = make_pipeline(
        make_column_transformer((StandardScaler(), FEATURES)), LogisticRegression()
    )
    strict.fit(TRAIN[[*FEATURES, "p"]], TRAIN["y"])
    assert one(strict, data, y="y")["n"].value == 193


def test_features_without_names():
    model = LogisticRegression().fit(TRAIN[FEATURES].to_numpy(), TRAIN["y"])
    on_array = fi.compare(model, TEST[FEATURES].to_numpy(), y=TEST["y"].to_numpy())
    on_table = fi.compare(model, TEST[["y", *FEATURES]], y="y")
    assert_same(on_array, on_table)
    assert "'x', 'z', in that order" in flat(on_table)
    with pytest.raises(fi.FitIndexError, match="2 features without names"):
        fi.compare(model, TEST, y="y")


def test_many_classes():
    data = load("housing.csv").assign(
        low=lambda d: d["Infl"] == "Low", tower=lambda d: d["Type"] == "Tower"
    )
    model = unpenalised().fit(data[["low", "tower"]], data["Sat"])
    assert_same(
        fi.compare(model, data, y="Sat"),
        fi.compare(fi.Formula("Sat ~ low + tower", family="multinomial"), data),
    )
    forest = RandomForestClassifier(3, random_state=0).fit(data[["low", "tower"]], data["Sat"])
    expected = metrics.log_loss(data["Sat"], forest.predict_proba(data[["low", "tower"]]))
    assert one(forest, data, y="Sat")["log_loss"].value == pytest.approx(expected)


def test_a_classifier_without_probabilities_is_refused():
    with pytest.raises(fi.FitIndexError, match='SVC.*scale="score"'):
        fi.compare(SVC().fit(TRAIN[FEATURES], TRAIN["y"]), TRAIN, y="y")


@pytest.mark.slow
def test_recognising_a_model_imports_neither_library():
    code = """
import sys, numpy as np, fitindex as fi
class Own:
    def predict_proba(self, x):
        return np.column_stack([1 - x["p"], x["p"]])
result = fi.compare(Own(), {"y": [0, 0, 1, 1], "p": [.2, .6, .4, .9]}, y="y")
heavy = {"sklearn", "statsmodels", "matplotlib", "dask"}
print(result["auc", "Own"].value, heavy & set(sys.modules))
"""
    assert python(code) == "0.75 set()\n"


def test_a_test_set_is_read_in_the_order_of_the_data():
    model = LogisticRegression().fit(TRAIN[FEATURES].to_numpy(), TRAIN["y"])
    swapped = fi.compare(model, TRAIN[["y", "x", "z"]], test=TEST[["z", "y", "x"]], y="y")
    assert_same(swapped, fi.compare(model, test=TEST[["y", "x", "z"]], y="y"))


def test_lightgbm_names_with_spaces():
    data = TRAIN.rename(columns={"x": "my x"})
    model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(
        data[["my x"]], data["y"]
    )
    expected = metrics.log_loss(data["y"], model.predict_proba(data[["my x"]]))
    assert one(model, data, y="y")["log_loss"].value == pytest.approx(expected)


def test_a_sparse_design():
    data = simulated(3000).assign(site=lambda d: d.index % 30)
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first"), ["site"]), ("passthrough", ["x"])
    )
    model = make_pipeline(encoder, unpenalised()).fit(data[["site", "x"]], data["y"])
    theirs, ours = fi.compare(model, data, y="y"), fi.compare("y ~ C(site) + x", data)
    assert_same(theirs, ours)
    for column in ("std_error", "vif"):
        np.testing.assert_allclose(
            theirs.coefficients[column], ours.coefficients[column], rtol=1e-6
        )
