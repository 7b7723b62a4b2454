"""What an estimator is given when it is refitted, and which cannot be."""

from typing import ClassVar

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fitindex as fi
from support import simulated, unpenalised

DATA = simulated(120)[["x", "z", "y"]].assign(w=np.arange(120) % 4 + 1, site=np.arange(120) % 3)
X = DATA[["x", "z"]]
FOREST = RandomForestClassifier(3, random_state=0).fit(X, DATA["y"])
QUICK = {"y": "y", "folds": 3, "repeats": 1, "seed": 1, "workers": 1, "indices": ["brier", "auc"]}
REDRAWN = QUICK | {"method": "optimism", "replicates": 5, "folds": None, "repeats": None}


@pytest.mark.parametrize(
    "model",
    [
        FrozenEstimator(FOREST),
        CalibratedClassifierCV(FrozenEstimator(FOREST)),
        make_pipeline(StandardScaler(), CalibratedClassifierCV(FrozenEstimator(FOREST))),
        GridSearchCV(CalibratedClassifierCV(), {"estimator": [FrozenEstimator(FOREST)]}),
        StackingClassifier([("forest", FOREST)], cv="prefit"),
        make_pipeline(SelectFromModel(FOREST, prefit=True), LogisticRegression()),
        make_pipeline(FunctionTransformer(FOREST.predict_proba), LogisticRegression()),
        make_pipeline(FunctionTransformer(lambda x: FOREST.predict_proba(x)), LogisticRegression()),
        CalibratedClassifierCV(FOREST, cv=list(KFold(2).split(X[:50]))),
        RandomForestClassifier(3, warm_start=True).fit(X, DATA["y"]),
    ],
)
def test_what_cannot_be_refitted_is_refused(model):
    with pytest.raises(fi.InputError, match="cannot be refitted: "):
        fi.validate(model, DATA[["x", "z", "y"]], **QUICK)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["weights", "sampling_weights"])
@pytest.mark.parametrize(
    "model",
    [
        unpenalised(),
        make_pipeline(StandardScaler(), "passthrough", unpenalised()),
        GridSearchCV(make_pipeline(StandardScaler(), unpenalised()), {}, cv=2),
    ],
)
def test_weights_reach_an_estimator_as_they_do_a_formula(model, kind):
    models = {"estimator": model, "formula": "y ~ x + z"}
    matrix = fi.validate(models, DATA.drop(columns="site"), **{kind: "w"}, **QUICK).matrix
    np.testing.assert_allclose(matrix["estimator"], matrix["formula"], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(9),
        DecisionTreeClassifier(max_depth=2),
        DecisionTreeClassifier(min_samples_leaf=25),
        DecisionTreeClassifier(min_samples_split=60),
        DecisionTreeClassifier(max_depth=3, class_weight="balanced"),
        RandomForestClassifier(3, max_depth=2),
        HistGradientBoostingClassifier(max_iter=3, early_stopping=True),
        GridSearchCV(DecisionTreeClassifier(), {"min_samples_leaf": [5, 40]}, cv=2),
    ],
)
def test_frequency_weights_are_subjects_to_a_model_that_counts_rows(model):
    repeated = DATA.loc[DATA.index.repeat(DATA["w"])].drop(columns="w")
    np.testing.assert_allclose(
        fi.validate(model, DATA, weights="w", cluster="site", **QUICK).matrix,
        fi.validate(model, repeated, cluster="site", **QUICK).matrix,
    )


def test_sampling_weights_are_never_ignored():
    with pytest.raises(fi.InputError, match="takes no sample_weight"):
        fi.validate(KNeighborsClassifier(), DATA, sampling_weights="w", **QUICK)


class Spy(ClassifierMixin, BaseEstimator):
    """Counts the rows that a search scores it on, and those of them that it was fitted on."""

    met: ClassVar = []

    def fit(self, x, y):
        self.classes_, self.rows_ = np.unique(y), np.asarray(x)[:, 0]
        return self

    def score(self, x, y):
        self.met.append(np.isin(np.asarray(x)[:, 0], self.rows_).sum())
        return 0.5

    def predict_proba(self, x):
        return np.full((len(x), 2), 0.5)


@pytest.mark.slow
def test_copies_of_a_row_stay_on_one_side_of_an_inner_split():
    Spy.met.clear()
    search = GridSearchCV(Spy(), {}, cv=KFold(3, shuffle=True, random_state=0))
    redrawn = REDRAWN | {"replicates": 10}
    fi.validate(make_pipeline(StandardScaler(), search), DATA, weights="w", **redrawn)
    fi.validate(search, DATA, **redrawn)
    # The first two searches are of the whole table, where each of a row's copies is a subject.
    assert len(Spy.met) > 60 and not any(Spy.met[6:])
    with pytest.raises(fi.InputError, match="copies of them would leak"):
        fi.validate(CalibratedClassifierCV(search), DATA, **redrawn)


@pytest.mark.parametrize("method", ["cv", "optimism"])
def test_clusters_reach_an_inner_splitter_that_asks_for_groups(method):
    Spy.met.clear()
    data, search = DATA.assign(site=np.arange(120) % 20), GridSearchCV(Spy(), {}, cv=GroupKFold(2))
    data, given = data.assign(x=data["site"] * 1.0), QUICK if method == "cv" else REDRAWN
    fi.validate(make_pipeline(StandardScaler(), search), data, cluster="site", **given)
    assert Spy.met and not any(Spy.met)
    with pytest.raises(fi.InputError, match="GroupKFold needs groups"):
        fi.validate(search, data, **given)
    with pytest.raises(fi.InputError, match="cannot be passed to the model's GridSearchCV"):
        fi.validate(CalibratedClassifierCV(search), data, cluster="site", **given)


def assert_is_the_model_validated(model, data=DATA, weights=None, /, **arguments):
    found = fi.validate({"m": model}, data, **QUICK, **arguments).to_frame().set_index("index")
    expected = brier_score_loss(DATA["y"], model.predict_proba(X)[:, 1], sample_weight=weights)
    assert found["apparent"]["brier"] == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(C=0.01),
        RandomForestClassifier(5, min_samples_leaf=9, random_state=3),
        DecisionTreeClassifier(min_samples_leaf=25),
    ],
)
def test_weights_given_to_fit_are_declared_or_refused(model):
    data = DATA.assign(w=1 + 4 * DATA["y"])
    weighted = clone(model).fit(X, data["y"], sample_weight=data["w"])
    with pytest.raises(fi.InputError, match="predicts differently.*sampling_weights="):
        fi.validate(weighted, data, **QUICK)
    for kind in ("weights", "sampling_weights"):
        assert_is_the_model_validated(weighted, data, data["w"], **{kind: "w"})
    with pytest.raises(fi.InputError, match="predicts differently"):
        fi.validate(clone(model).fit(X, data["y"]), data, weights="w", **QUICK)


@pytest.mark.slow
def test_a_model_that_was_fitted_on_other_rows_is_refused():
    with pytest.raises(fi.InputError, match=r"other rows.*clone\(model\)"):
        fi.validate(LogisticRegression().fit(X[:60], DATA["y"][:60]), DATA, **QUICK)


@pytest.mark.slow
def test_a_model_may_have_had_more_rows_or_another_order_or_groups():
    model = LogisticRegression().fit(X[::-1], DATA["y"][::-1])
    gaps = DATA.assign(site=DATA["site"].where(DATA.index > 20))
    assert fi.validate({"m": model, "f": "y ~ site"}, gaps, **QUICK)["auc", "m"].value > 0.5
    search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}, cv=GroupKFold(2))
    assert_is_the_model_validated(search.fit(X, DATA["y"], groups=DATA["site"]), cluster="site")


@pytest.mark.slow
def test_a_forest_without_a_seed_may_differ_as_much_as_seeds_do():
    def forest():  # A generator is used up by the fit, so it is as good as no seed.
        return RandomForestClassifier(8, max_depth=3, random_state=np.random.RandomState(77))

    assert fi.validate({"m": forest().fit(X, DATA["y"])}, DATA, **QUICK)["auc", "m"].value > 0.5
    with pytest.raises(fi.InputError, match="predicts differently"):
        fi.validate(forest().fit(X, DATA["y"], sample_weight=1 + 4 * DATA["y"]), DATA, **QUICK)
