"""A formula's imputer, against scikit-learn's pipelines and tables that were filled first."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fitindex as fi
from support import flat

TERMS = "y ~ rcs(x, 3) + z + kind + flag + C(code)"


@pytest.fixture
def data():
    rng = np.random.default_rng(3)
    x, z = rng.gamma(2, size=400), rng.normal(size=400)
    whole = pd.DataFrame({"x": x, "z": z + x / 2, "flag": pd.array(z > -0.3, "boolean")})
    whole["kind"] = rng.choice(["a", "b", "c"], 400, p=[0.2, 0.5, 0.3])
    whole["code"] = rng.choice([1, 2, 9], 400, p=[0.25, 0.3, 0.45])
    y = rng.random(400) < 1 / (1 + np.exp(2 - x - z))
    return whole.mask(rng.random(whole.shape) < 0.15).assign(y=y.astype(int))


def filled(rows, training):
    medians = training[["x", "z"]].median().to_dict()
    return rows.fillna({**medians, "kind": "b", "flag": True, "code": 9})


def test_the_median_and_the_commonest_level_come_from_the_training_rows(data):
    training, new = data[:250], data[250:].assign(x=data.x + 1)
    result = fi.compare({"m": fi.Formula(TERMS, impute="median")}, training, test=new)
    wanted = fi.compare({"m": TERMS}, filled(training, training), test=filled(new, training))
    pd.testing.assert_frame_equal(result.matrix, wanted.matrix)
    assert result["auc", "m"].std_error == approx(wanted["auc", "m"].std_error)
    pd.testing.assert_frame_equal(result.predict(new), wanted.predict(filled(new, training)))
    nothing = pd.DataFrame({name: [None] for name in ("x", "z", "kind", "flag", "code")})
    known = filled(new.assign(x=np.nan, z=np.nan, kind="b", flag=True, code=9), training)
    assert result.predict(nothing).m.item() == approx(wanted.predict(known).m.iloc[0])
    counts = f"{training.x.isna().sum()} training rows and {new.x.isna().sum()} test rows"
    assert f"x in {counts} (as {training.x.median():.6g})" in flat(result)
    assert counts in result.methods
    lacking = fi.compare(fi.Formula(TERMS, impute="median"), data.dropna(), test=new.assign(z=None))
    assert "z in all 150 test rows" in flat(lacking)


@pytest.mark.slow
@pytest.mark.parametrize("imputer", ["median", KNNImputer()])
def test_each_fold_learns_its_own_imputer(data, imputer):
    first = SimpleImputer(strategy="median") if imputer == "median" else imputer
    models = {
        "formula": fi.Formula("y ~ x + z", impute=imputer),
        "pipeline": make_pipeline(first, LogisticRegression(C=np.inf, tol=1e-10)),
    }
    folds = fi.validate(models, data[["x", "z", "y"]], cv=KFold(4)).table("folds")
    assert folds.brier[:4].tolist() == approx(folds.brier[4:].tolist(), 1e-5)


@pytest.mark.slow
def test_tests_have_a_caveat_only_if_something_was_imputed(data):
    models = {"m": fi.Formula(TERMS, impute="median"), "s": fi.Formula("y ~ x", impute="median")}
    result = fi.compare(models, data)
    assert result["n", "m"].value == 400
    for table in (result.coefficients, result.terms, result.pairs.query("test == 'lr'")):
        assert table.p_value.notna().all() and table.note.str.contains("imputed once").all()
    assert np.isfinite(result["lr", "m"].p_value) and "imputation=" in result["lr", "m"].note
    tables = ["odds_ratios", "regression", "effects", "risks", "diagnostics", "linearity"]
    assert " ".join(result.render(show=[*tables, "equation"]).split()).count("imputed once") == 1
    assert not [note for note in result.notes if note.code == "plugin_failed"]
    assert fi.compare(models, data.dropna()).coefficients.note.eq("").all()


@pytest.mark.parametrize("imputer", ["median", SimpleImputer()])
def test_weights_count_as_rows(data, imputer):
    data, model = data.assign(w=1 + data.index % 3), {"m": fi.Formula(TERMS, impute=imputer)}
    weighted = fi.compare(model, data, weights="w").coefficients.estimate
    repeated = fi.compare(model, data.loc[data.index.repeat(data.w)]).coefficients.estimate
    assert weighted.tolist() == approx(repeated.tolist())


def test_a_search_is_validated_and_the_command_takes_it(data, command):
    model = fi.Formula(TERMS, impute="median", select="backward")
    found = fi.validate({"m": model}, data, method="optimism", replicates=10, seed=1)
    assert 0.75 < found["auc", "m"].value < fi.compare({"m": model}, data)["auc", "m"].value
    data.to_csv("a.csv", index=False)
    ran = command("compare", "a.csv", "y ~ x + kind", "--impute", "median")
    assert "events in 400 rows)" in ran.out


@pytest.mark.parametrize(
    ("text", "imputer", "words"),
    [
        ("y ~ x", "mean", "or a scikit-learn imputer"),
        ("y ~ x", SimpleImputer, "or a scikit-learn imputer"),
        ("y ~ x + x.isna()", "median", "handles missing values itself"),
        ("y ~ x + empty", "median", "'empty' has no value"),
        ("y ~ x", SimpleImputer(add_indicator=True), "as they are"),
        ("y ~ x", make_pipeline(StandardScaler(), SimpleImputer()), "as they are"),
    ],
)
def test_refusals(data, text, imputer, words):
    with pytest.raises(fi.InputError, match=words):
        fi.compare(fi.Formula(text, impute=imputer), data.assign(empty=np.nan))
