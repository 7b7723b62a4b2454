"""The default report fits a screen, and every number in it is the right model's."""

import re

import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from sklearn import metrics

import fitindex as fi
from fitindex.analysis import live
from support import flat, simulated

FIVE = {
    "sex": "survived ~ sex",
    "age": "survived ~ sex + age",
    "class": "survived ~ sex + C(pclass) + age",
    "crossed": "survived ~ sex * C(pclass) + age",
    "family": "survived ~ sex * C(pclass) + age + sibsp + parch",
}
THREE = dict(list(FIVE.items())[2:])
CORE_MEASURES = [
    *("deviance", "likelihood", "hosmer", "pearson", "error of estimate", "mcfadden"),
    *("nagelkerke", "auc", "somers", "gamma", "tau", "entropy"),
]
DATA = simulated(900).assign(site=lambda rows: rows.index % 30, k=lambda rows: rows.index % 3)
DATA = DATA.assign(sure=DATA["p"].round(), w=1 + DATA.index % 4, t=1 + DATA.index % 7)
SURE = fi.Predictions("sure", scale="probability")
CALLS = {
    "one formula": lambda: fi.compare(FIVE["class"], fi.titanic()),
    "five formulas": lambda: fi.compare(FIVE, fi.titanic()),
    "predictions": lambda: fi.compare({"p": "p", "rough": "rough", "sure": SURE}, DATA, y="y"),
    "subgroups": lambda: fi.compare(["p", "rough"], DATA, y="y", by="g"),
    "survey": lambda: fi.compare(
        ["y ~ x", "y ~ x + z"], DATA, cluster="site", sampling_weights="w"
    ),
    "censoring": lambda: fi.compare(["p", "rough"], DATA, y="y", time="t", horizon=5),
    "classes": lambda: fi.compare(fi.Formula("k ~ x", family="multinomial"), DATA),
    "validation": lambda: fi.validate(THREE, fi.titanic(), repeats=1, seed=1, workers=1),
    "folds": lambda: fi.compare(["p", "rough"], DATA, y="y", fold="k"),
}


def row(text, label, under=None):
    """The cells of the first row that has this label, after the row `under` if one is given."""
    lines = str(text).splitlines()
    if under:
        lines = lines[next(i for i, line in enumerate(lines) if line.startswith(under)) :]
    line = next(line for line in lines if line.strip().startswith(label))
    return re.split(r"\s{2,}", line.strip(), maxsplit=1)[1].split()


def headings(text):
    lines = str(text).splitlines()
    return lines[next(i for i, line in enumerate(lines) if line.startswith("---")) - 1].split()


@pytest.mark.slow
@pytest.mark.parametrize("call", CALLS)
def test_it_fits_a_screen_has_every_core_measure_and_survives_saving(call, tmp_path):
    result = CALLS[call]()
    text = str(result)
    assert len(text.splitlines()) <= 42
    assert max(map(len, text.splitlines())) <= 100
    assert not re.search(r"\d\*", text)
    answer, _, rest = text.partition("\n\n")
    assert len(answer.splitlines()) <= 3
    assert not [number for number in re.findall(r"\d*\.\d+", answer) if number not in rest]
    matrix_and_notes = flat(rest.partition("\nChecked for:")[0]).lower()
    assert not [name for name in CORE_MEASURES if name not in matrix_and_notes]
    result.save(tmp_path / "saved.json")
    assert str(fi.load(tmp_path / "saved.json")) == text


def test_the_columns_are_in_order_of_merit_and_hold_their_own_models_values(titanic):
    rows = titanic.dropna(subset="age")
    fits = {name: smf.logit(formula, rows).fit(disp=0) for name, formula in FIVE.items()}
    order = sorted(fits, key=lambda name: fits[name].aic)
    text = str(fi.compare(FIVE, titanic))
    assert headings(text) == order
    assert row(text, "AIC") == [f"{fits[name].aic:,.1f}" for name in order]
    assert row(text, "Likelihood ratio") == [f"{fits[name].llr:.2f}" for name in order]
    assert row(text, "df", "Likelihood ratio") == [f"{fits[name].df_model:.0f}" for name in order]
    aucs = [metrics.roc_auc_score(rows["survived"], fits[name].predict()) for name in order]
    assert row(text, "AUC") == [f"{auc:.3f}" for auc in aucs]
    gaps = [fits[name].aic - fits[order[0]].aic for name in order[1:]]
    assert row(text, "Difference from best") == [f"{gap:.1f}" for gap in gaps]
    bonferroni = 10 * stats.chi2.sf(2 * (fits["family"].llf - fits["crossed"].llf), 2)
    assert row(text, "Multiplicity")[0] == f"{bonferroni:.3f}".lstrip("0")


def test_a_useless_extra_term_gets_its_own_p_value(titanic):
    models = {"small": FIVE["class"], "large": FIVE["class"] + " + parch"}
    small, large = (smf.logit(formula, titanic).fit(disp=0) for formula in models.values())
    p_value = f"{stats.chi2.sf(2 * (large.llf - small.llf), 1):.3f}".lstrip("0")
    result = fi.compare(models, titanic)
    assert result.best == ["small", "large"]
    assert f'Adding parch in "large" does not significantly improve the fit (p = {p_value})' in (
        result.verdict
    )
    assert row(result, "p vs best") == [p_value]


def test_all_rows_stand_before_the_subgroups():
    text = str(fi.compare(["rough", "p"], DATA, y="y", by="g"))
    parts = [DATA, *(rows for _, rows in DATA.groupby("g"))]
    scores = [
        metrics.brier_score_loss(part["y"], part[m]) for part in parts for m in ("p", "rough")
    ]
    assert row(text, "Brier") == [f"{score:.3f}" for score in scores]
    assert row(text, "Events")[::2] == [str(part["y"].sum()) for part in parts]


@pytest.mark.slow
def test_validation_sets_training_values_beside_the_validated_ones(titanic):
    result = fi.validate({"m": FIVE["class"]}, titanic, repeats=1, seed=1, workers=1)
    fit = smf.logit(FIVE["class"], titanic).fit(disp=0)
    assert headings(result) == ["Training", "CV"]
    assert row(result, "McFadden") == [
        f"{fit.prsquared:.3f}",
        f"{result['mcfadden', 'm'].value:.3f}",
    ]
    assert row(result, "Deviance") == [f"{-2 * fit.llf:.1f}"]


@pytest.mark.slow
def test_five_validated_models_fit_one_table_and_name_the_training_rows(titanic):
    text = str(fi.validate(FIVE, titanic, repeats=1, seed=1, workers=1))
    assert text.count("\n-----") == 1
    assert text.index("\nAUC") < text.index("On the training data") < text.index("\nDeviance")


@pytest.mark.slow
def test_many_models_and_many_subgroups_fit_two_screens_and_say_what_is_left_out():
    noise = np.random.default_rng(0).normal(size=len(DATA))
    models = {f"m{k}": fi.Predictions(DATA["x"] + k * noise / 9, scale="logit") for k in range(40)}
    many_models = fi.compare(models, y=DATA["y"])
    many_groups = fi.compare(["p", "rough"], DATA, y="y", by="site")
    assert "the best 12 of 40 models" in flat(many_models)
    assert "the first 20 of 30 subgroups" in flat(many_groups)
    for result in (many_models, many_groups):
        assert len(str(result).splitlines()) <= 90
        assert max(map(len, str(result).splitlines())) <= 100
    assert re.search(r"\bm39\b", many_models.render(show="matrix"))
    assert re.search(r"^29 +rough", many_groups.render(show="matrix"), re.M)


def test_long_names_wrap_and_formulas_go_by_the_names_of_their_columns(titanic):
    names = [f"GradientBoosting_{k}" for k in range(5)]
    text = str(
        fi.compare({name: DATA["p"] ** (1 + k / 9) for k, name in enumerate(names)}, y=DATA["y"])
    )
    assert text.count("\n-----") == 1
    assert max(map(len, text.splitlines())) <= 100
    unnamed = str(fi.compare(list(THREE.values()), titanic))
    assert unnamed.startswith("Best fit: M3 has")
    assert f"M3: {FIVE['family']}" in unnamed


def test_intervals_are_for_the_criterion_the_auc_and_what_is_named():
    def with_intervals(**options):
        lines = str(fi.compare(["p", "rough"], DATA, y="y", **options)).splitlines()
        return [lines[i - 1].split()[0] for i, line in enumerate(lines) if "95% CI" in line]

    assert with_intervals() == ["Log", "AUC"]
    assert with_intervals(indices=["default", "accuracy"]) == ["Log", "AUC", "Accuracy"]
    assert with_intervals(indices="ml") == ["Log", "AUC"]


def test_a_named_index_that_has_no_interval_says_so(titanic):
    text = flat(fi.compare(FIVE["class"], titanic, indices="brier"))
    assert "no confidence interval for Brier score" in text


def test_a_third_partys_index_adds_its_row_and_may_join_a_set():
    @fi.fit_index(label="Mean absolute error", better="lower", sets=["ml"])
    def mae(bundle):
        return bundle.mean(lambda y, p: abs(y - p))

    expected = [f"{metrics.mean_absolute_error(DATA['y'], DATA['p']):.3f}"]
    for indices in (None, "ml"):
        result = fi.compare("p", DATA, y="y", plugins=[mae], indices=indices)
        assert row(result, "Mean absolute error") == expected
    usual = {"log_loss", "brier", "auc", "average_precision", "accuracy", "ppv", "sensitivity"}
    assert set(result.matrix.index) == {*usual, "f1", "ece", "mae"}


def test_pairs_are_computed_only_when_they_are_asked_for(monkeypatch):
    calls = []
    pair_rows = live.pair_rows
    monkeypatch.setattr(live, "pair_rows", lambda study: calls.append(1) or pair_rows(study))
    result = fi.compare(["p", "rough"], DATA, y="y")
    assert "Between models" not in str(result)
    assert not calls
    assert "Between models" in result.render(show="all")
    assert "Between models" in str(fi.compare(["p", "rough"], DATA, y="y", reference="p"))


@pytest.mark.slow
def test_everything_is_one_step_away(titanic):
    text = fi.compare(FIVE, titanic).render(show="all")
    parts = ["Cox-Snell", "Stukel", "Accuracy", "Every check", "Between models", "Coefficients"]
    assert not [part for part in [*parts, FIVE["family"], "We fitted"] if part not in flat(text)]
    with pytest.raises(fi.InputError, match="one table"):
        fi.compare(FIVE, titanic).render("csv", show="all")
