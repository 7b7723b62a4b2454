import re

import docx
import numpy as np
import openpyxl
import pytest
import statsmodels.formula.api as smf
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import fitindex as fi
from support import WITH_SEX, flat, simulated, unpenalised

DATA = simulated(300).assign(site=np.arange(300) % 5)


@pytest.mark.slow
def test_optimism_against_rms(titanic):
    keys = ["somers_d", "brier", "calibration_slope"]
    result = fi.validate(
        WITH_SEX, titanic, method="optimism", replicates=2000, seed=1, indices=keys
    )
    table = result.to_frame().set_index("index").loc[keys]
    assert list(table["apparent"]) == pytest.approx([0.650, 0.163, 1], abs=5e-4)
    # Three standard errors of the difference between two such runs, and the rounding.
    assert (abs(table["corrected"] - [0.642, 0.165, 0.982]) < [0.003, 0.0012, 0.007]).all()
    assert f"Somers' D (Gini) 0.650 {table['corrected']['somers_d']:.3f}" in flat(result)
    assert "(0.650 - 0.00" in result.render(show="intervals")


def test_grouped_folds_against_scikit_learn():
    estimator, features = KNeighborsClassifier(15), DATA[["x", "z"]]
    result = fi.validate(
        {"m": estimator}, DATA[["x", "z", "y", "site"]], y="y", cluster="site", folds=5, repeats=1
    )
    expected = cross_val_score(
        estimator,
        features,
        DATA["y"],
        groups=DATA["site"],
        cv=LeaveOneGroupOut(),
        scoring="roc_auc",
    )
    assert result["auc", "m"].value == pytest.approx(expected.mean())
    assert not hasattr(estimator, "classes_")


def test_knots_are_learnt_from_the_training_folds_alone():
    formula = "y ~ cr(x, df=4, constraints='center')"
    folds = [(DATA[DATA["site"] != site], DATA[DATA["site"] == site]) for site in range(5)]
    expected = [
        brier_score_loss(test["y"], smf.logit(formula, train).fit(disp=0).predict(test))
        for train, test in folds
    ]
    assert fi.validate({"m": formula}, DATA, cluster="site", folds=5, repeats=1)[
        "brier", "m"
    ].value == pytest.approx(np.mean(expected))


class Recorder(ClassifierMixin, BaseEstimator):
    fitted, scored = [], []

    def fit(self, x, y):
        self.classes_ = np.unique(y)
        self.fitted.append((len(y), y.sum()))
        return self

    def predict_proba(self, x):
        self.scored.append(list(x["row"]))
        return np.full((len(x), 2), 0.5)


@pytest.mark.parametrize("weight", [None, 3])
def test_folds_are_stratified_and_cover_every_subject(weight):
    Recorder.fitted.clear(), Recorder.scored.clear()
    data, weights = (
        {"row": np.arange(100), "y": (np.arange(100) < 20) * 1},
        weight and [weight] * 100,
    )
    fi.validate(Recorder(), data, y="y", weights=weights, folds=4, repeats=1, seed=1, workers=1)
    assert Recorder.fitted[-4:] == [(75 * (weight or 1), 15 * (weight or 1))] * 4
    held = np.concatenate(Recorder.scored[-4:])
    assert set(held) == set(range(100)) and (weight or len(held) == 100)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["cv", "optimism"])
def test_an_estimator_and_its_formula_agree_on_any_number_of_workers(method):
    data = DATA.assign(x=DATA["x"].mask(DATA.index < 5))
    fitted = unpenalised().fit(DATA[["x", "z"]][5:], DATA["y"][5:])
    before = fitted.coef_.copy()
    first, second = (
        fi.validate(
            {"a": "y ~ x + z", "b": fitted},
            data,
            method=method,
            **({"repeats": 1} if method == "cv" else {"replicates": 20}),
            seed=2,
            workers=workers,
        )
        for workers in (1, 2)
    )
    np.testing.assert_allclose(first.matrix["a"], first.matrix["b"], atol=1e-7)
    assert first.matrix.equals(second.matrix) and (fitted.coef_ == before).all()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["cv", "optimism"])
def test_noise_is_seen_through(method):
    data = {
        f"x{at}": column
        for at, column in enumerate(np.random.default_rng(1).normal(size=(15, 300)))
    } | {"y": DATA["y"]}
    row = fi.validate("y ~ .", data, method=method, seed=1, indices="mcfadden").to_frame().iloc[0]
    assert row["apparent"] > 0.02 > -0.01 > row["corrected"]


@pytest.mark.slow
def test_a_fold_that_cannot_be_scored_is_reported():
    data = DATA.assign(k=np.where(DATA.index > 0, DATA.index % 2, 2))  # Three knots need that 2.
    assert "5 of 50 resamples failed, and were left out for all models" in flat(
        fi.validate("y ~ x + rcs(k, 3)", data, seed=1)
    )


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        ("p", {"y": "y"}, "cannot be refitted"),
        (smf.logit("y ~ x", DATA).fit(disp=0), {}, "cannot be refitted"),
        ("y ~ I(x / x.std())", {}, "depends on the other rows"),
        ("y ~ x", {"folds": 301}, "301 folds.*there are 300"),
        ("y ~ x", {"indices": "aic"}, "cannot be validated"),
        ("y ~ x", {"method": "boot"}, "'cv', 'optimism'"),
    ],
)
def test_refusals(model, arguments, message):
    with pytest.raises(fi.FitIndexError, match=message):
        fi.validate(model, DATA, **arguments)


def test_small_folds_do_not_bias_the_calibration_slope():
    data = simulated(100).assign(site=np.arange(100) % 10)
    held = cross_val_predict(
        unpenalised(),
        data[["x", "z"]],
        data["y"],
        groups=data["site"],
        cv=LeaveOneGroupOut(),
        method="decision_function",
    )
    expected = smf.logit("y ~ held", data.assign(held=held)).fit(disp=0).params["held"]
    result = fi.validate({"m": "y ~ x + z"}, data, cluster="site", repeats=1)
    assert (
        result["calibration_slope", "m"].value == pytest.approx(expected, rel=1e-5) and expected < 1
    )


@pytest.mark.slow
def test_grouped_weighted_and_many_class_data():
    grouped = (
        simulated(600, decimals=0).groupby(["x", "z"])["y"].agg(y="sum", n="size").reset_index()
    )
    rows = fi.validate("y ~ x + z", simulated(600, decimals=0), seed=1).matrix
    np.testing.assert_allclose(
        fi.validate("y ~ x + z", grouped, trials="n", seed=1).matrix, rows, atol=0.02
    )
    for model, arguments in [
        (fi.Formula("y ~ 0 + x", offset="z"), {"sampling_weights": "p"}),
        (fi.Formula("g ~ x", family="multinomial"), {}),
    ]:
        table = (
            fi.validate(model, DATA, repeats=1, seed=1, on_error="raise", **arguments)
            .to_frame()
            .set_index("index")
        )
        assert 0 < table["corrected"]["brier"] - table["apparent"]["brier"] < 0.02


def bold_text(path):
    if path.suffix == ".docx":
        rows = [row for table in docx.Document(path).tables for row in table.rows]
        paragraphs = [part for row in rows for cell in row.cells for part in cell.paragraphs]
        return [run.text for part in paragraphs for run in part.runs if run.bold]
    if path.suffix == ".xlsx":
        cells = [cell for row in openpyxl.load_workbook(path)["report"] for cell in row]
        return [cell.value for cell in cells if cell.font.bold]
    bold = {".md": r"\*\*(.*?)\*\*", ".tex": r"\\textbf\{(.*?)\}", ".html": "<b>(.*?)</b>"}
    return re.findall(bold[path.suffix], path.read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["cv", "optimism"])
@pytest.mark.parametrize("ending", ["md", "tex", "xlsx", "docx", "html"])
def test_every_format_marks_the_best_value(method, ending, tmp_path):
    effort = {"repeats": 1} if method == "cv" else {"replicates": 5}
    result = fi.validate(["y ~ 1", "y ~ x"], DATA, method=method, indices="auc", seed=1, **effort)
    result.save(path := tmp_path / f"report.{ending}", show="matrix")
    assert f"{result['auc', 'y ~ x'].value:.3f}" in bold_text(path)


def test_a_corrected_value_stays_in_its_range():
    @fi.fit_index(better="higher", range=(0, 1))
    def gain(bundle):
        return max(1 - bundle.log_likelihood / bundle.null_log_likelihood, 0.0)

    useless = {"y": [0, 0, 1, 1] * 25, "x": [0, 1, 0, 1] * 25}  # Any resample flatters it.
    result = fi.validate("y ~ x", useless, method="optimism", indices="gain", plugins=gain, seed=1)
    assert result.matrix.iloc[0, 0] == 0


@pytest.mark.parametrize("method", ["cv", "optimism"])
def test_the_verdict_warns_of_a_missing_interaction(method, titanic):
    """The likelihood-ratio chi-square for sex by class is 50 on 2 df."""
    effort = {"repeats": 1} if method == "cv" else {"replicates": 20}
    models = ["survived ~ sex", "survived ~ sex + age + C(pclass)"]
    assert "sex:C(pclass)" in fi.validate(models, titanic, method=method, seed=1, **effort).verdict


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"repeats": 1}, {"method": "optimism", "replicates": 20}])
@pytest.mark.parametrize(
    ("outcomes", "words"), [([1, 0, 0], "had only one outcome"), ([1], "was absent")]
)
def test_refits_that_treat_a_rare_level_specially_say_so(outcomes, words, settings):
    data = DATA.copy()
    data.loc[: len(outcomes) - 1, "g"], data.loc[: len(outcomes) - 1, "y"] = "rare", outcomes
    models = {"with": "y ~ x + g", "without": "y ~ x"}
    result = fi.validate(models, data, indices="brier", seed=1, workers=1, **settings)
    (note,) = (note for note in result.notes if words in note)
    assert note.codes == ("rare_level",)
    assert note.startswith("with: ") and words in flat(result) and words in result.methods
    if "repeats" in settings:  # One fold holds the level's only event.
        assert "In 1 of 10 refits" in note
    assert "refits a" not in flat(fi.validate(models, DATA, seed=1, workers=1, **settings))
