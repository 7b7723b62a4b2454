"""`fi.metrics`: what the functions take, refuse and say, and the libraries that call them."""

import inspect
import math
import pickle
import pydoc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx  # noqa: PT013
from scipy import special
from sklearn import metrics as sk
from sklearn import model_selection
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

import fitindex as fi
from fitindex import testing
from fitindex.metrics import UndefinedWarning, auc, brier, f1
from support import simulated

DATA = simulated(300)
Y, P = DATA["y"].to_numpy(), DATA["p"].to_numpy()
FEATURES = DATA[["x", "z"]]
WORDS = np.where(Y, "bad", "good")
THREE = special.softmax(DATA[["x", "z", "p"]].to_numpy(), axis=1)
CLASSES = np.arange(300) % 3
INDICES = [plugin.info for plugin in fi.Registry().plugins("index")]


@fi.fit_index(label="Mean power error", better="lower")
def power_error(bundle, *, power=1):
    """The mean of |y - p| to a power."""
    return bundle.mean(lambda y, p: abs(y - p) ** power)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        pd.Series,
        pl.Series,
        pa.array,
        pd.DataFrame,
        lambda values: pa.chunked_array([values[:9], values[9:]]),
        lambda values: pd.Series(values).convert_dtypes(),
        lambda values: pd.Series(values).convert_dtypes(dtype_backend="pyarrow"),
        lambda values: pd.Series(values, dtype="category"),
        lambda values: values[:, None],
        lambda values: values.astype(object),
        lambda values: np.repeat(values, 2)[::2],
    ],
)
def test_any_container(convert):
    weights = 1 + DATA["z"].abs().to_numpy()
    expected = sk.roc_auc_score(Y, P, sample_weight=weights)
    assert auc(convert(Y), convert(P), sample_weight=convert(weights)) == approx(expected)
    assert auc(convert(WORDS), convert(P), pos_label="bad") == approx(sk.roc_auc_score(Y, P))
    predicted = np.where(P > 0.5, "bad", "good")
    assert f1(convert(WORDS), convert(predicted), pos_label="bad") == approx(
        sk.f1_score(Y, P > 0.5)
    )
    assert f1(convert(Y), convert(1 * (P > 0.5))) == approx(sk.f1_score(Y, P > 0.5))


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_any_table_of_class_probabilities(table):
    columns = {"2": THREE[:, 2], "0": THREE[:, 0], "1": THREE[:, 1]}
    assert fi.metrics.log_loss(CLASSES, table(columns)) == approx(sk.log_loss(CLASSES, THREE))


def test_the_inputs_are_not_changed():
    arrays = [Y.copy(), P.copy(), P + 0.5]
    for function in (auc, brier, fi.metrics.log_loss, f1):
        function(arrays[0], arrays[1], sample_weight=arrays[2])
    assert all(map(np.array_equal, arrays, [Y, P, P + 0.5]))
    assert all(array.flags.writeable for array in arrays)


@pytest.mark.slow
@pytest.mark.parametrize("info", INDICES, ids=lambda info: info.key)
def test_every_index_gives_the_value_of_the_matrix_or_says_what_it_needs(info):
    result = fi.compare({"m": "p"}, DATA, y="y", indices=info.key)[info.key, "m"]
    for name in (info.key, *info.aliases):
        function = getattr(fi.metrics, name)
        assert name in dir(fi.metrics) and function.__name__ == name
        if result.status == "ok":
            assert function(Y, P) == approx(result.value)
        else:
            with pytest.raises(fi.InputError, match=name):
                function(Y, P)


def test_the_event_is_plain_or_is_named():
    expected = sk.roc_auc_score(Y, P)
    for y in (Y > 0, 2 * Y - 1, np.where(Y, "Yes", "No"), np.where(Y, "true", "false")):
        assert auc(y, P) == approx(expected)
    assert auc(Y, 1 - P, pos_label=0) == approx(expected)
    for y in (WORDS, Y + 1):
        with pytest.raises(fi.InputError, match="pos_label="):
            auc(y, P)
    # Two columns, or labels, need no event where the value is the same for both.
    assert brier(WORDS, np.column_stack([P, 1 - P])) == approx(sk.brier_score_loss(Y, P))
    assert fi.metrics.accuracy(WORDS, np.where(P > 0.5, "bad", "good")) == np.mean((P > 0.5) == Y)
    with pytest.raises(fi.InputError, match="pos_label="):
        f1(WORDS, np.where(P > 0.5, "bad", "good"))


SHUFFLED = pd.Series(Y).sample(frac=1, random_state=0)
REFUSALS = {
    "outcomes come first": lambda: auc(P, Y),
    "300 rows, but p has 299": lambda: auc(Y, P[1:]),
    "no rows": lambda: auc([], []),
    "p has missing": lambda: auc(Y, np.where(Y, P, np.nan)),
    "p has missing values": lambda: f1(Y, np.where(Y, 1, np.nan)),
    "y has missing": lambda: auc([1, 0, None], [0.1, 0.2, 0.3]),
    "y has missing values": lambda: auc(np.array([1, 0, np.nan]), [0.1, 0.2, 0.3]),
    "outside 0 to 1.*expit": lambda: brier(Y, 9 * P),
    "give cutoff=": lambda: f1(Y, 9 * P),
    "scores, give cutoff=": lambda: f1(Y, (9 * P).astype(int)),
    "holds class labels": lambda: auc(WORDS, WORDS, pos_label="bad"),
    "needs a fitted model": lambda: fi.metrics.aic(Y, P),
    "multi-label.*one label at a time": lambda: f1(THREE > 0.3, THREE > 0.2),
    "argmax": lambda: fi.metrics.log_loss(np.eye(3)[CLASSES], THREE),
    "a column of probabilities for each class": lambda: auc(CLASSES, P),
    "labels=": lambda: fi.metrics.log_loss(1 + CLASSES % 2, THREE),
    "add up to 1": lambda: fi.metrics.log_loss(CLASSES, THREE / 2),
    "two classes only": lambda: fi.metrics.somers_d(CLASSES, THREE),
    "cutoff= is for two classes": lambda: f1(CLASSES, THREE, cutoff=0.3),
    "pos_label is 'ugly'": lambda: auc(WORDS, P, pos_label="ugly"),
    "all numbers or all text": lambda: f1(WORDS, Y),
    "not negative": lambda: auc(Y, P, sample_weight=P - 0.5),
    "total above 0": lambda: auc(Y, P, sample_weight=0 * P),
    "sample_weight has missing": lambda: auc(Y, P, sample_weight=np.where(Y, 1, np.nan)),
    "300 values": lambda: auc(Y, P, sample_weight=P[1:]),
    "indexes of the arguments differ": lambda: auc(SHUFFLED, pd.Series(P)[::-1]),
    "Did you mean 'sample_weight'": lambda: auc(Y, P, sample_weights=P),
    "one of 'auto'": lambda: f1(Y, P, average="mean"),
    "k must be a whole number": lambda: fi.metrics.top_k(CLASSES, THREE, k=0),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_bad_input_is_refused_with_its_cause(cause):
    with pytest.raises(fi.InputError, match=cause):
        REFUSALS[cause]()


def test_an_undefined_value_comes_with_its_reason_at_the_callers_line():
    with pytest.warns(UndefinedWarning, match="given as NaN. There are no events") as caught:
        assert math.isnan(auc([0, 0], [0.1, 0.2]))
    assert caught[0].filename == __file__
    with pytest.warns(UndefinedWarning, match="given as 0. No prediction reaches"):
        assert fi.metrics.precision([0, 1], [0.1, 0.2]) == 0
    with pytest.warns(UndefinedWarning, match="for some classes"):
        assert fi.metrics.precision([0, 1, 2], [0, 1, 1]) == approx(0.5)


def test_a_third_partys_index_has_a_signature_a_docstring_and_a_direction_and_pickles():
    function = pickle.loads(pickle.dumps(fi.metrics.get(power_error)))
    assert function(Y, P) == approx(sk.mean_absolute_error(Y, P))
    assert function(Y, P, power=2) == approx(sk.brier_score_loss(Y, P))
    names = ["y", "p", "sample_weight", "pos_label", "cutoff", "labels", "power"]
    assert list(inspect.signature(function).parameters) == names
    assert "Lower is better" in function.__doc__ and "to a power" in function.__doc__
    directions = [f.greater_is_better for f in (auc, function, fi.metrics.calibration_slope)]
    assert directions == [True, False, None]
    assert "Higher is better" in pydoc.render_doc(auc)


def test_a_name_may_carry_options_and_an_unknown_one_gets_a_hint():
    function = pickle.loads(pickle.dumps(fi.metrics.get("top_k(k=1)")))
    assert function(CLASSES, THREE) == approx(sk.accuracy_score(CLASSES, THREE.argmax(axis=1)))
    for theirs, ours in [("roc_auc_score", "roc_auc"), ("brier_score_loss", "brier_score")]:
        with pytest.raises(AttributeError, match=f"Did you mean '{ours}'"):
            getattr(fi.metrics, theirs)


def test_an_option_with_the_name_of_an_argument_is_not_swallowed():
    @fi.fit_index
    def above(bundle, *, cutoff=0.9):
        return bundle.mean(lambda p: p > cutoff)

    assert fi.metrics.get(above)(Y, P) == np.mean(P > 0.9)
    with pytest.raises(fi.InputError, match="ambiguous"):
        fi.metrics.get(above)(Y, P, cutoff=0.2)


@fi.fit_index(better="lower")
def careless(bundle):
    return bundle.mean(lambda y, p: abs(y - p)) * (2 if bundle.values_only else 1)


@pytest.mark.slow
def test_the_kit_checks_an_index_as_a_function():
    with pytest.raises(AssertionError, match="As a function, on plain rows"):
        testing.check_index(careless)


@pytest.mark.slow
def test_scikit_learns_scorers_and_threshold_tuning():
    def scores(scoring, y):
        return model_selection.cross_val_score(LogisticRegression(), FEATURES, y, scoring=scoring)

    on_probabilities = {"response_method": "predict_proba"}
    assert scores(sk.make_scorer(auc, **on_probabilities), Y) == approx(scores("roc_auc", Y))
    on_margins = sk.make_scorer(auc, response_method="decision_function", pos_label="bad")
    assert scores(on_margins, WORDS) == approx(scores("roc_auc", WORDS))
    loss = fi.metrics.log_loss
    scorer = sk.make_scorer(loss, greater_is_better=loss.greater_is_better, **on_probabilities)
    assert scores(scorer, CLASSES) == approx(scores("neg_log_loss", CLASSES))
    searches = [
        model_selection.TunedThresholdClassifierCV(LogisticRegression(), scoring=sk.make_scorer(f))
        for f in (fi.metrics.mcc, sk.matthews_corrcoef)
    ]
    with pytest.warns(UndefinedWarning):  # The outermost thresholds classify everyone alike.
        ours, theirs = (search.fit(FEATURES, Y).best_threshold_ for search in searches)
    assert ours == approx(theirs)


def test_a_scorer_gives_zero_where_scikit_learn_does():
    constant = DummyClassifier().fit(FEATURES, Y)
    for key in ("precision", "mcc"):
        with pytest.warns(UndefinedWarning):
            assert fi.scorer(key)(constant, FEATURES, Y) == 0


@pytest.mark.slow
def test_xgboost_logs_a_function_under_its_name():
    from xgboost import XGBClassifier

    for y, peer in ((Y, sk.brier_score_loss), (CLASSES, sk.brier_score_loss)):
        booster = XGBClassifier(n_estimators=3, eval_metric=brier)
        booster.fit(FEATURES, y, eval_set=[(FEATURES, y)], verbose=False)
        logged = booster.evals_result()["validation_0"]["brier"][-1]
        assert logged == approx(peer(y, booster.predict_proba(FEATURES)), rel=1e-4)


def test_two_columns_predict_the_class_that_argmax_does():
    p = np.column_stack([1 - P.round(1), P.round(1)])
    assert (p[:, 0] == p[:, 1]).any()
    assert fi.metrics.accuracy(Y, p) == approx(sk.accuracy_score(Y, p.argmax(axis=1)))
    for event in (0, 1):
        expected = sk.f1_score(Y, p.argmax(axis=1), pos_label=event)
        assert f1(Y, p, pos_label=event) == approx(expected)


def test_no_threshold_gives_a_search_nan_for_a_rate():
    for key in ("npv", "specificity"):
        with pytest.warns(UndefinedWarning):
            assert getattr(fi.metrics, key)([1, 1], [1, 1]) == 0


def test_a_function_names_its_index_elsewhere():
    model = LogisticRegression().fit(FEATURES, CLASSES)
    expected = sk.f1_score(CLASSES, model.predict(FEATURES), average="weighted")
    assert fi.scorer(f1, average="weighted")(model, FEATURES, CLASSES) == approx(expected)
    for indices in (auc, [auc]):
        assert list(fi.compare(P, y=Y, indices=indices).matrix.index) == ["auc"]


def test_the_habits_of_scikit_learn_get_a_hint():
    model = LogisticRegression().fit(FEATURES, Y)
    with pytest.raises(TypeError, match="fi.scorer"):
        auc(model, FEATURES, Y)
    for hint, call in {
        "predict_proba": lambda: auc(Y, model),
        'average="macro"': lambda: fi.scorer("f1_macro"),
        "event=": lambda: fi.scorer("f1", pos_label=0),
        "in a dict": lambda: fi.compare([("linear", model)], FEATURES, Y),
    }.items():
        with pytest.raises(fi.InputError, match=hint):
            call()


def test_an_exact_tie_is_not_called_a_lead():
    verdict = fi.compare({"risks": P, "labels": 1 * (P > 0.5)}, y=Y).verdict
    assert '"risks" shares the highest accuracy' in verdict
