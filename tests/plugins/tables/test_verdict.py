"""Which model is called best, and when none is."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_predict, cross_val_score

import fitindex as fi
from support import flat, pair, simulated, unpenalised

DATA = simulated(1500)
P = DATA["p"]


def noise(n, columns, seed=0):
    rng = np.random.default_rng(seed)
    return (
        pd.DataFrame(rng.normal(size=(n, columns))).add_prefix("v").assign(y=rng.integers(0, 2, n))
    )


def in_bold(result):
    """The label and the model of each cell that the matrix marks as best."""
    lines = [line for line in result.render("markdown").splitlines() if line.startswith("|")]
    heads, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [
        (row[0], heads[at]) for row in rows for at, cell in enumerate(row) if at and "**" in cell
    ]


def test_new_data_is_judged_by_log_loss():
    models = {"flat": P * 0 + 0.45, "near": P**1.01, "true": P, "rough": DATA["rough"]}
    result = fi.compare(models, y=DATA["y"])
    table = result.table("ranking").set_index("model")
    losses = pd.Series({name: metrics.log_loss(DATA["y"], p) for name, p in models.items()})
    assert list(table.index) == list(losses.sort_values().index) and set(result.best) == {
        "near",
        "true",
    }
    np.testing.assert_allclose(table["gap"], (losses - losses.min())[table.index], atol=1e-12)
    assert (
        flat(result).startswith(result.verdict)
        and '"rough" and "flat" are significantly worse' in result.verdict
    )


def test_many_models_are_allowed_for_by_the_studentised_range():
    models = {f"m{at}": P ** (1 + at / 12) for at in range(5)}
    result = fi.compare(models, y=DATA["y"])
    leader, last = result.best[0], result.table("ranking").iloc[3]
    plain = pair(fi.compare(models, y=DATA["y"], reference=leader), "log_loss", last["model"])
    expected = stats.studentized_range.sf(stats.norm.isf(plain.p_value / 2) * 2**0.5, 5, np.inf)
    assert 1e-6 < expected < 0.9 and last["p_value"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("other", "arguments", "index"),
    [
        (fi.Predictions(P.round(), scale="probability"), {}, "brier"),
        (fi.Predictions("z", scale="score"), {}, "auc"),
        ("rough", {"best_by": "ks"}, "ks"),
        ("rough", {"indices": ["auc"]}, "auc"),
        ("rough", {"indices": ["auc", "brier"]}, "brier"),
    ],
)
def test_other_criteria(other, arguments, index):
    result = fi.compare({"other": other, "true": "p"}, DATA, y="y", **arguments)
    assert set(result.table("ranking")["index"]) == {index} and result.best[0] == "true"
    assert result.table("ranking")["p_value"][1] < 0.2
    assert index in result.matrix.index and "other_criterion" in result.verdict.codes


@pytest.mark.parametrize(
    ("call", "models", "arguments", "index"),
    [
        (fi.compare, ["p", "rough"], {}, "log_loss"),
        (fi.compare, ["p", "rough"], {"indices": ["n", "entropy"]}, "log_loss"),
        (fi.compare, ["p", "rough"], {"indices": "auc", "best_by": "brier"}, "brier"),
        (fi.compare, ["y ~ x", "y ~ z"], {"indices": "auc"}, "aic"),
        (fi.compare, ["y ~ x", "y ~ z"], {"test": simulated(200, 1)}, "log_loss"),
        (fi.validate, ["y ~ x", "y ~ z"], {"repeats": 1, "seed": 1}, "log_loss"),
    ],
)
def test_the_deciding_index_is_in_the_matrix(call, models, arguments, index):
    result = call(models, DATA[:300], y="y", **arguments)
    table = result.table("ranking")
    assert set(table["index"]) == {index}
    assert list(result.matrix.loc[index, table["model"]]) == pytest.approx(list(table["value"]))


def test_an_index_that_decides_nothing_is_not_added():
    result = fi.compare(["p", "y ~ x"], DATA, indices="sensitivity")
    assert result.best == [] and list(result.matrix.index) == ["sensitivity"]


@pytest.mark.parametrize(
    ("added", "index"),
    [
        (fi.Predictions(P.round(), scale="probability"), "brier"),
        (P.where(P > 0.2, 0), "brier"),
        (fi.Predictions(P, scale="score"), "auc"),
        (fi.Predictions(DATA["z"], scale="score"), "auc"),
    ],
    ids=["zeros and ones", "some zeros", "good points", "poor points"],
)
def test_a_model_without_a_log_loss_changes_the_criterion_for_all_and_says_so(added, index):
    """The bold model wins by Brier score and AUC, and the timid one by log loss."""
    y = DATA["y"]
    models = {"bold": P.where(P > 0.2, P * 1e-9), "timid": expit(0.6 * DATA["x"] - 0.3)}
    bold, timid = models.values()
    assert metrics.brier_score_loss(y, bold) < metrics.brier_score_loss(y, timid)
    assert metrics.roc_auc_score(y, bold) > metrics.roc_auc_score(y, timid)
    assert metrics.log_loss(y, bold) > metrics.log_loss(y, timid)
    assert fi.compare(models, y=y).best == ["timid"]
    for own in (models | {"added": added}, {"added": added} | models):
        result = fi.compare(own, y=y)
        table = result.table("ranking")
        order = list(table["model"])
        assert set(order) == set(own) and order.index("bold") < order.index("timid")
        assert set(table["index"]) == {index}
        assert 'The log loss is not used, as it has no finite value for "added".' in flat(result)


def p_text(p):
    return "p < .001" if p < 0.001 else f"p = {p:.3f}".replace("0.", ".")


def likelihood_ratio_p(data, smaller, larger):
    small, large = (smf.logit(formula, data).fit(disp=0) for formula in (smaller, larger))
    return stats.chi2.sf(2 * (large.llf - small.llf), large.df_model - small.df_model)


@pytest.mark.parametrize(
    ("n", "term", "wording", "code"),
    [
        (1500, "z", 'fits significantly better than "small"', "fits_better"),
        (250, "z", 'fits significantly better than "small"', "fits_better"),
        (1500, "g", 'Adding g in "large" does not significantly improve the fit', "within_chance"),
    ],
)
def test_the_verdict_on_nested_fits_quotes_its_test(n, term, wording, code):
    data, models = simulated(n), {"small": "y ~ x", "large": f"y ~ x + {term}"}
    p = likelihood_ratio_p(data, *models.values())
    result = fi.compare(models, data)
    assert f"{wording} ({p_text(p)})" in result.verdict
    assert result.table("ranking")["p_value"][1] == pytest.approx(p, rel=1e-6, abs=0)
    assert {"fits_better", "within_chance", "best"} & set(result.verdict.codes) == {code}


def test_a_model_that_extends_the_leader_has_an_adjusted_p():
    data, models = simulated(250), {"null": "y ~ 1", "small": "y ~ x", "large": "y ~ x + z"}
    result = fi.compare(models, data, best_by="bic")
    adjusted = 3 * likelihood_ratio_p(data, models["small"], models["large"])
    table = result.table("ranking").set_index("model")
    assert adjusted < 1 and table["p_value"]["large"] == pytest.approx(adjusted)
    assert result.best == ["small", "large"]


def test_a_model_that_fits_significantly_better_than_the_leader_stays_among_the_best():
    data, models = simulated(250), {"small": "y ~ x", "large": "y ~ x + z"}
    p = likelihood_ratio_p(data, *models.values())
    result = fi.compare(models, data, best_by="bic")
    assert p < 0.05 and result.best == ["small", "large"]
    assert f'"large" fits significantly better ({p_text(p)})' in result.verdict


def test_the_verdict_on_other_fits_quotes_vuongs_test():
    models = {"x": "y ~ x", "z": "y ~ z"}
    first, second = (smf.logit(formula, DATA).fit(disp=0) for formula in models.values())
    gains = first.model.loglikeobs(first.params) - second.model.loglikeobs(second.params)
    p = 2 * stats.norm.sf(gains.mean() / stats.sem(gains))
    result = fi.compare(models, DATA)
    assert f'fits significantly better than "z" ({p_text(p)})' in result.verdict
    assert result.table("ranking")["p_value"][1] == pytest.approx(p, rel=1e-4)


@pytest.mark.parametrize(
    ("other", "wording"),
    [
        (DATA["rough"], 'and is significantly better than "other"'),
        (P**1.01, 'but is not significantly better than "true"'),
    ],
)
def test_the_verdict_on_new_data_quotes_its_test(other, wording):
    losses = (-stats.bernoulli.logpmf(DATA["y"], p) for p in (P, other))
    p = stats.ttest_rel(*losses).pvalue
    result = fi.compare({"true": P, "other": other}, y=DATA["y"])
    assert f"the lower log loss on test data, {wording} ({p_text(p)})" in result.verdict
    assert "compared using the paired t test" in flat(result.render(show="methods"))


def test_a_clear_lead_is_said_to_be_over_every_model():
    models = {"true": P, "rough": DATA["rough"], "even": P * 0 + 0.5}
    verdict = fi.compare(models, y=DATA["y"]).verdict
    assert "significantly better than every other model (adjusted p < .001)" in verdict
    fewer = DATA[:400].assign(even=0.5)
    losses = (-stats.bernoulli.logpmf(fewer["y"], fewer[name]) for name in ("p", "rough"))
    z = stats.norm.isf(stats.ttest_rel(*losses).pvalue / 2)
    p = stats.studentized_range.sf(z * 2**0.5, 3, np.inf)
    verdict = fi.compare(["p", "rough", "even"], fewer, y="y").verdict
    assert f'every other model (adjusted {p_text(p)} against "rough")' in verdict


def test_training_rows_go_by_aic_and_a_valid_test():
    data = DATA[["y", "x", "z"]].join(noise(1500, 5, 1).drop(columns="y"))
    result = fi.compare(
        {"padded": "y ~ .", "short": "y ~ x", "true": "y ~ x + z", "z": "y ~ z"}, data
    )
    assert result.best == ["true", "padded"]
    assert in_bold(result) == [("AIC (lower is better)", "true")]


def test_no_winner_without_grounds(titanic):
    data = noise(200, 4)
    forest = RandomForestClassifier(10, random_state=0).fit(data.drop(columns="y"), data["y"])
    result = fi.compare({"logit": "y ~ v0", "forest": forest}, data)
    assert result.best == [] and not in_bold(result)
    assert result.verdict.codes == ("no_best", "training_rows")
    each = fi.compare(["survived ~ sex", "survived ~ age"], titanic, rows="each")
    assert each.best == [] and "different_rows" in each.verdict.codes
    fitted = {
        f: smf.logit(f, data).fit(disp=0).predict() for f in ("y ~ v0", "y ~ v0 + v1 + v2 + v3")
    }
    columns = fi.compare(fitted, y=data["y"])
    assert columns.best == [] and not in_bold(columns)


def test_the_event_rate_is_a_fair_baseline():
    assert fi.compare({"rate": P * 0 + DATA["y"].mean(), "true": P}, y=DATA["y"]).best == ["true"]


def test_a_model_that_ranks_the_wrong_way_is_never_best():
    models = {"card": fi.Predictions(-P, scale="score"), "rough": DATA["rough"]}
    result = fi.compare(models, y=DATA["y"], indices=["ks", "auc"], best_by="ks")
    assert result.best == ["rough"] and '"card" is ruled out' in result.verdict
    assert "card" not in [model for _, model in in_bold(result)]


@pytest.mark.parametrize(
    ("model", "rows", "code", "way"),
    [
        (P / 2, 1500, "miscalibrated_level", "underestimates risk"),
        (expit(2.5 * np.log(P / (1 - P))), 1500, "miscalibrated_slope", "too extreme"),
        (P[:30], 30, "few_events", ""),
        ("y ~ x + sure", 1500, "separation", ""),
    ],
)
def test_what_speaks_against_a_model(model, rows, code, way):
    data = DATA[:rows].assign(sure=DATA["y"] * DATA["z"] > 1)
    verdict = fi.compare({"m": model}, data, y="y").verdict
    assert code in verdict.codes and way in verdict


def test_a_true_model_gets_no_warning_and_a_plugin_can_add_one():
    assert fi.compare({"m": P}, y=DATA["y"]).verdict.codes == ("only_model",)
    mine = fi.report_warning(key="mine")(lambda view: dict.fromkeys(view.models, "It is old."))
    broken = fi.report_warning(key="broken")(lambda view: 1 / 0)
    result = fi.compare({"m": P}, y=DATA["y"], plugins=[mine, broken])
    assert result.verdict.endswith("It is old.") and "'broken' (given in the call) failed" in flat(
        result
    )


@pytest.mark.slow
def test_the_optimism_of_a_forest_is_withheld():
    models = {"forest": RandomForestClassifier(10), "logit": "y ~ v0"}
    result = fi.validate(models, noise(200, 4), method="optimism", replicates=10, seed=1)
    assert "memorises" in result["auc", "forest"].codes and result["auc", "logit"].value < 0.6
    assert np.isnan(result["auc", "forest"].value) and result.best == []


@pytest.mark.parametrize("settings", [{}, {"folds": 100, "repeats": 1}])
def test_no_predictors_give_no_signal(settings):
    keys = ["ks", "tau_a", "ici", "calibration_slope", "discrimination"]
    result = fi.validate("y ~ 1", {"y": [1] * 15 + [0] * 85}, seed=1, indices=keys, **settings)
    assert not (result.matrix.abs() > 1e-9).any(axis=None)


def test_one_predictor_ranks_as_well_held_out(titanic):
    """Every refit puts women above men, so pooling the folds must neither add nor lose."""
    indices = ["ks", "tau_a", "average_precision", "partial_auc"]
    result = fi.validate("survived ~ sex", titanic, seed=1, indices=indices).to_frame()
    np.testing.assert_allclose(result["corrected"], result["apparent"])


def test_centres_are_held_out_in_turn_and_not_pooled():
    rng, centre = np.random.default_rng(3), np.repeat(range(6), 1000)
    x = rng.normal(size=6000)
    y = (rng.logistic(size=6000) < centre / 2 - 3 + 0.4 * x) * 1
    data = pd.DataFrame({"centre": np.array(list("abcdef"))[centre], "x": x, "y": y})
    result = fi.validate({"m": "y ~ x"}, data, cluster="centre")
    expected = {}
    for name, own in data.groupby("centre"):
        p = smf.logit("y ~ x", data[data["centre"] != name]).fit(disp=0).predict(own)
        expected[name] = own["y"].sum() / p.sum()
    assert result.table("folds").set_index("fold")["oe_ratio"].to_dict() == pytest.approx(expected)
    assert (
        0.8 < result["calibration_slope", "m"].value < 1.3
        and f"runs from {expected['a']:.1f} to {expected['f']:.1f}" in result.verdict
    )


def test_splitters_against_scikit_learn():
    x, y = DATA[["x", "z"]], DATA["y"]
    result = fi.validate({"m": "y ~ x + z"}, DATA, cv=TimeSeriesSplit(5))
    expected = cross_val_score(unpenalised(), x, y, cv=TimeSeriesSplit(5), scoring="roc_auc")
    np.testing.assert_allclose(result.table("folds")["auc"], expected)
    held = cross_val_predict(unpenalised(), x, y, cv=KFold(4), method="predict_proba")[:, 1]
    result = fi.validate({"m": "y ~ x + z"}, DATA, cv=KFold(4))
    assert result["brier", "m"].value == pytest.approx(metrics.brier_score_loss(y, held))
    with pytest.raises(fi.FitIndexError, match="both the training and the test data"):
        fi.validate("y ~ x", DATA, cv=[(np.arange(900), np.arange(800, 1500))])


def test_differences_have_nadeau_and_bengios_error():
    result = fi.validate({"a": "y ~ x", "b": "y ~ x + z"}, DATA, seed=1, repeats=2)
    folds = result.table("folds").pivot(index=["round", "fold"], columns="model", values="auc")
    gaps = folds["b"] - folds["a"]
    assert pair(result, "auc").value == pytest.approx(gaps.mean())
    assert pair(result, "auc").std_error == pytest.approx(gaps.std() * (1 / 20 + 1 / 9) ** 0.5)
    assert result.best == ["b"] and result.to_frame()["lower"].notna().all()


def test_a_resample_that_one_model_fails_is_left_out_for_all():
    class Fussy(type(unpenalised())):
        def fit(self, x, y):
            if x["x"].max() < DATA["x"].max():
                raise ValueError("It needs the largest x.")
            return super().fit(x, y)

    fussy = Fussy(**unpenalised().get_params())
    result = fi.validate({"a": "y ~ x", "b": fussy}, DATA[["x", "y"]], repeats=1, seed=1, workers=1)
    np.testing.assert_allclose(result.matrix["a"], result.matrix["b"], atol=1e-6)
    assert "1 of 10 resamples failed, and were left out for all models" in flat(result)


def test_a_caution_names_the_leader_when_another_model_is_ruled_out():
    models = {"fare": "survived ~ fare", "backwards": "backwards"}
    data = fi.titanic().dropna(subset="fare")
    data["backwards"] = data["pclass"] / 4
    verdict = fi.compare(models, data, y="survived", test=data.iloc[::2]).verdict
    assert (
        '"backwards" is ruled out' in verdict and 'In model "fare", the effect of fare' in verdict
    )


def test_values_in_folds_are_not_headed_as_differences():
    models = {"sex": "survived ~ sex", "class": "survived ~ sex + pclass"}
    result = fi.validate(models, fi.titanic(), indices="auc", folds=3, repeats=1, seed=1)
    folds = result.render(show=["pairs", "folds"]).partition("Held out")[2]
    assert "Log loss" in folds and "difference" not in folds
