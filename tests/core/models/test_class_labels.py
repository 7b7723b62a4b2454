"""Predictions that are class labels, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.tree import DecisionTreeClassifier

import fitindex as fi

REFERENCES = {
    "accuracy": metrics.accuracy_score,
    "mcc": metrics.matthews_corrcoef,
    "kappa": metrics.cohen_kappa_score,
}
NAMES = np.array(["cat", "dog", "eel"])


def draw(n_classes=2, n=120):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n)
    guess = np.where(rng.random(n) < 0.6, y, rng.integers(n_classes, size=n))
    return pd.DataFrame({"y": y, "guess": guess, "p": rng.random(n), "half": np.arange(n) % 2})


DATA = draw()
THREE = draw(3)


def value(key, model, data=DATA, **arguments):
    bundle = fi.bundles({"m": model}, data, y="y", **arguments)["m"]
    return fi.Evaluator(indices=[key]).evaluate(bundle)[key]


def is_labels(model, data=DATA, **arguments):
    return fi.bundles({"m": model}, data, y="y", **arguments)["m"].link.labels


@pytest.mark.parametrize(
    "model",
    [
        "guess",
        DATA.guess.to_numpy(),
        DATA.guess.tolist(),
        DATA.guess.astype(bool),
        DATA.guess.astype("boolean"),
        DATA.guess.astype("float32"),
        DATA.guess.astype("category"),
        DATA.guess[::-1],
        DATA[["guess"]],
        DATA.guess.map({0: "No", 1: "Yes"}),
        DATA.guess.map({0: "no", 1: "yes"}).tolist(),
    ],
)
def test_forms_of_two_labels(model):
    assert value("f1", model).value == pytest.approx(metrics.f1_score(DATA.y, DATA.guess))
    assert "gives class labels" in value("log_loss", model).note


@pytest.mark.parametrize("key", REFERENCES)
@pytest.mark.parametrize("coding", [np.arange(3), np.array([7, 3, 5]), NAMES])
def test_three_classes(key, coding):
    data = pd.DataFrame({"y": coding[THREE.y], "guess": coding[THREE.guess]})
    assert value(key, "guess", data).value == pytest.approx(REFERENCES[key](data.y, data.guess))
    assert "gives class labels" in value("brier", data.guess.to_numpy(), data).note


@pytest.mark.parametrize(("coding", "event"), [(NAMES, "cat"), (np.array([1, 2]), 1)])
def test_labels_follow_the_event(coding, event):
    data = pd.DataFrame({"y": coding[DATA.y], "guess": coding[DATA.guess]})
    expected = pytest.approx(metrics.recall_score(data.y, data.guess, pos_label=event))
    assert value("sensitivity", "guess", data, event=event).value == expected
    assert value("sensitivity", (data.guess == event) * 1, data, event=event).value == expected


def test_a_one_that_could_mean_either_class_must_be_declared():
    with pytest.raises(fi.InputError, match="could mean the class 1 or the event"):
        value("accuracy", "guess", event=0)
    declared = value("sensitivity", fi.Predictions("guess", scale="labels"), event=0)
    assert declared.value == pytest.approx(metrics.recall_score(DATA.y, DATA.guess, pos_label=0))


def test_declared_and_fitted_probabilities_stay_so():
    assert value("log_loss", fi.Predictions("guess", scale="probability")).value == np.inf
    assert not is_labels(DecisionTreeClassifier().fit(DATA[["p"]], DATA.y))
    assert not is_labels(np.eye(2)[DATA.guess])


def test_the_whole_column_decides():
    data = DATA.assign(mixed=DATA.p.where(DATA.half == 1, DATA.guess))
    assert not is_labels("mixed", data, where="half == 0")
    samples = {"hard": data[data.half == 0], "soft": data[data.half == 1]}
    for arguments in ({"data": data, "by": "half"}, {"test": samples}):
        assert "class labels" not in str(fi.compare("mixed", y="y", indices="brier", **arguments))
    with pytest.raises(fi.InputError, match="only some imputations"):
        fi.compare("mixed", data.assign(draw=data.half + 1), y="y", imputation="draw")


def test_missing_labels_and_rows_left_out():
    data = THREE.assign(y=NAMES[THREE.y], guess=pd.Series(NAMES[THREE.guess]).mask(THREE.p < 0.2))
    kept = data.dropna()
    assert value("accuracy", "guess", data).value == pytest.approx((kept.y == kept.guess).mean())
    data.loc[data.half == 1, "guess"] = "fox"
    kept = kept[kept.half == 0]
    selected = value("accuracy", "guess", data, where="half == 0")
    assert selected.value == pytest.approx((kept.y == kept.guess).mean())


def test_a_class_that_no_row_has_must_be_listed():
    data = pd.DataFrame({"y": NAMES[DATA.y], "guess": NAMES[THREE.guess]})
    with pytest.raises(fi.InputError, match=r"hold 'eel'.*classes="):
        value("accuracy", "guess", data, event="cat")
    listed = value("accuracy", fi.Predictions("guess", classes=list(NAMES)), data)
    assert listed.value == pytest.approx((data.y == data.guess).mean())


def test_points_are_not_taken_for_labels():
    with pytest.raises(fi.InputError, match=r'run from 0 to 2.*scale="score"'):
        value("auc", THREE.guess)
    with pytest.raises(fi.InputError, match='scale="score"'):
        value("auc", THREE.guess, DATA.assign(t=1 + DATA.p), time="t", horizon=1.5)


def test_a_cutoff_is_for_the_other_models():
    expected = pytest.approx(metrics.accuracy_score(DATA.y, DATA.guess))
    assert value("accuracy", "guess", cutoff=0.9).value == expected
    with pytest.raises(fi.InputError, match="cutoff=0 does not apply"):
        value("accuracy", "guess", cutoff=0)
    with pytest.raises(fi.InputError, match="taken as class labels"):
        value("accuracy", "guess", cutoff=fi.Cutoff("youden"))
    with pytest.raises(fi.InputError, match="taken as class labels"):
        value("accuracy", fi.Calibrated("guess", "isotonic"))


def test_new_rows_are_read_as_the_first_were():
    result = fi.compare("guess", DATA.assign(y=DATA.y + 1), y="y", event=2, indices="accuracy")
    assert result.predict(pd.DataFrame({"guess": [1, 1]})).guess.tolist() == [1, 1]


def test_the_report_says_how_they_were_read():
    report = " ".join(str(fi.compare(["guess", "p"], DATA, y="y")).split())
    assert "taken as class labels, with 1 for the event" in report
    assert 'scale="probability"' in report
    assert "infinite" not in report


@pytest.mark.slow
def test_dask_decides_on_the_whole_column_too():
    dd = pytest.importorskip("dask.dataframe")
    data = DATA.assign(mixed=DATA.p.where(DATA.index >= 60, DATA.guess))
    table = dd.from_pandas(data, npartitions=4)
    for model in ("guess", fi.Predictions("guess", scale="labels")):
        with pytest.raises(fi.InputError, match="class labels, which are not available on Dask"):
            fi.compare(model, table, y="y")
    report = str(fi.compare("mixed", table, y="y", indices=["brier", "auc"]))
    assert f"{metrics.brier_score_loss(data.y, data.mixed):.3f}" in report


def test_three_labels_have_no_likelihood():
    assert "gives class labels" in value("log_loss", "guess", THREE).note


@pytest.mark.parametrize("arguments", [{}, {"fold": "half"}])
def test_labels_beside_probabilities_are_ranked_by_accuracy(arguments):
    result = fi.compare(["guess", "p"], DATA, y="y", **arguments)
    assert set(result.table("ranking")["index"]) == {"accuracy"}
    assert "class labels have no log loss" in " ".join(str(result).split())
    chosen = fi.compare(["guess", "p"], DATA, y="y", best_by="auc", **arguments)
    assert set(chosen.table("ranking")["index"]) == {"auc"}


def test_labels_alone_show_their_accuracy():
    assert "Accuracy" in str(fi.compare("guess", DATA, y="y"))
