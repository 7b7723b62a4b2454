import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.metrics import log_loss
from statsmodels.genmod.families import Binomial
from statsmodels.miscmodels.ordinal_model import OrderedModel

import fitindex as fi
from support import (
    BASE,
    D8_VALUES,
    WITH_SEX,
    assert_same,
    assert_values,
    d8,
    load,
    one,
    pair,
    simulated,
)

FORMULA = "y ~ x + g"
ROWS = simulated(500, decimals=0)[["y", "x", "g"]]
COUNTED = ROWS.value_counts().reset_index()
GROUPED = ROWS.groupby(["x", "g"])["y"].agg(y="sum", n="size").reset_index()
X = sm.add_constant(pd.get_dummies(ROWS[["x", "g"]], drop_first=True, dtype=float))
WORDS = ROWS.assign(y=ROWS["y"].map({0: "no", 1: "yes"}))

FITS = {
    "Logit": (lambda: smf.logit(FORMULA, ROWS).fit(disp=0), ROWS),
    "Logit on frames": (lambda: sm.Logit(ROWS["y"], X).fit(disp=0), ROWS),
    "Logit on arrays": (lambda: sm.Logit(ROWS["y"].to_numpy(), X.to_numpy()).fit(disp=0), ROWS),
    "GLM": (lambda: smf.glm(FORMULA, ROWS, family=Binomial()).fit(), ROWS),
    "GLM of no against yes": (lambda: smf.glm(FORMULA, WORDS, family=Binomial()).fit(), WORDS),
    "GLM of booleans": (
        lambda: smf.glm(FORMULA, ROWS.astype({"y": bool}), family=Binomial()).fit(),
        ROWS,
    ),
    "frequency weights": (
        lambda: smf.glm(FORMULA, COUNTED, family=Binomial(), freq_weights=COUNTED["count"]).fit(),
        COUNTED,
    ),
    "two columns": (
        lambda: smf.glm("y + I(n - y) ~ x + g", GROUPED, family=Binomial()).fit(),
        GROUPED,
    ),
    "shares": (
        lambda: smf.glm(
            "I(y / n) ~ x + g", GROUPED, family=Binomial(), var_weights=GROUPED["n"]
        ).fit(),
        GROUPED,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", FITS)
def test_one_fit_gives_one_matrix(kind):
    fit, data = FITS[kind]
    expected = fi.compare(FORMULA, ROWS, indices="all")
    for result in (fi.compare(fit(), indices="all"), fi.compare(fit(), data, indices="all")):
        assert_same(result, expected, rtol=1e-6)
        for column in ("estimate", "std_error"):
            assert sorted(result.coefficients[column]) == pytest.approx(
                sorted(expected.coefficients[column])
            )


def test_all_layouts_in_one_call():
    matrix = fi.compare(
        {"own": FORMULA} | {kind: fit() for kind, (fit, _) in FITS.items()}, ROWS, rows="each"
    ).matrix
    for kind in FITS:
        np.testing.assert_allclose(matrix[kind], matrix["own"], rtol=1e-6)


def test_d8():
    for fit in (
        smf.logit("y ~ x", d8()).fit(disp=0),
        smf.glm("y ~ x", d8(), family=Binomial()).fit(),
    ):
        assert_values(one(fit), D8_VALUES)


@pytest.mark.slow
@pytest.mark.parametrize("link", ["Probit", "CLogLog", "LogLog", "Cauchy", "Log", "Identity"])
@pytest.mark.parametrize("event", [1, 0])
@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")
def test_any_link_with_an_offset(link, event):
    data = simulated(600).assign(x=lambda d: d["x"].clip(-1, 1))
    family = Binomial(getattr(sm.families.links, link)())
    fit, null = (
        smf.glm(f, data, family=family, offset=data["z"] / 50).fit(tol=1e-13)
        for f in ("y ~ x", "y ~ 1")
    )
    result = fi.compare({"m": fit}, event=event, indices="all", on_error="raise")
    assert (result["aic", "m"].value, result["lr", "m"].value) == pytest.approx(
        (fit.aic, 2 * (fit.llf - null.llf))
    )
    assert list(result.coefficients["z"]) == pytest.approx(
        list(fit.tvalues * (2 * event - 1)), rel=1e-5
    )


def test_probit_terms_and_references(titanic):
    text = "survived ~ age + C(pclass)"
    theirs, ours = (
        fi.compare(smf.probit(text, titanic).fit(disp=0)),
        fi.compare(fi.Formula(text, link="probit"), titanic),
    )
    assert_same(theirs, ours)
    assert sorted(theirs.terms["value"]) == pytest.approx(sorted(ours.terms["value"]))
    assert sorted(theirs.coefficients["reference"]) == ["", "", "1", "1"]


def test_rows_pair_by_label(titanic):
    fit = smf.logit(BASE, titanic.sample(frac=1, random_state=0)).fit(disp=0)
    for result in (
        fi.compare([fit, WITH_SEX], titanic),
        fi.compare([fit, smf.logit(WITH_SEX, titanic).fit(disp=0)]),
    ):
        assert pair(result, "lr").value == pytest.approx(269.383987)


def test_fits_on_different_rows_are_refused(titanic):
    small, large = (
        smf.logit(f, titanic).fit(disp=0) for f in ("survived ~ sex", "survived ~ sex + age")
    )
    for models, data in [
        ([small, large], None),
        ([large, small], None),
        ([small, large], titanic),
        ([small, BASE], titanic),
    ]:
        with pytest.raises(fi.FitIndexError, match='different rows.*rows="each"'):
            fi.compare(models, data)
    result = fi.compare([large, small], rows="each")
    assert list(result.matrix.loc["n"]) == [1046, 1309] and result.pairs.empty
    with pytest.raises(fi.FitIndexError, match="weights differ"):
        fi.compare([FITS["frequency weights"][0](), FORMULA], COUNTED)


def test_new_rows():
    test = simulated(200, 1, decimals=0)[["y", "x", "g"]]
    fit = FITS["Logit"][0]()
    dummies = pd.get_dummies(test, columns=["g"], drop_first=True, dtype=float)
    results = [
        one(fit, test=test),
        one(fit, test),
        one(FITS["Logit on frames"][0](), test=dummies[dummies.columns[::-1]]),
        one(FITS["Logit on arrays"][0](), test=dummies, y="y"),
    ]
    for found in results:
        assert found["log_loss"].value == pytest.approx(log_loss(test["y"], fit.predict(test)))
        assert (found["aic"].status, found["calibration_slope"].status) == ("undefined", "ok")
    with pytest.raises(fi.FitIndexError, match="unheard"):
        fi.compare(fit, test=test.assign(g="unheard"))


@pytest.mark.parametrize(
    ("fit", "reason"),
    [
        (lambda: smf.logit(FORMULA, ROWS).fit_regularized(alpha=1e-6, disp=0), "penalised"),
        (
            lambda: smf.glm(FORMULA, ROWS, family=Binomial()).fit_regularized(alpha=1e-6, L1_wt=0),
            "penalised",
        ),
        (
            lambda: smf.glm(FORMULA, ROWS, family=Binomial()).fit_regularized(
                alpha=0.02, refit=True
            ),
            "penalised",
        ),
        (lambda: smf.logit(FORMULA, ROWS).fit(maxiter=1, disp=0), "refit the model with a tighter"),
    ],
)
def test_only_maximum_likelihood_fits_get_likelihood_tests(fit, reason):
    with warnings.catch_warnings(action="ignore"):
        found = one(fit())
    assert reason in found["aic"].note and found["auc"].status == "ok"
    assert np.isnan(found["hosmer_lemeshow"].p_value) and np.isnan(found["auc"].p_value)


def test_separation_is_seen():
    with warnings.catch_warnings(action="ignore"):
        fit = smf.glm("y ~ x", d8(y=[1, 1, 0, 0, 0, 0, 0, 0]), family=Binomial()).fit()
    assert "separation by 'x'" in str(fi.compare(fit))


def test_many_classes():
    order, data = ["Low", "Medium", "High"], load("housing.csv")
    data["Sat"] = pd.Categorical(data["Sat"], order, ordered=True)
    x = pd.get_dummies(data[["Infl", "Cont"]], drop_first=True, dtype=float)
    fits = [
        ("multinomial", sm.MNLogit(data["Sat"], sm.add_constant(x)).fit(disp=0)),
        ("multinomial", sm.MNLogit(data["Sat"].astype(str), sm.add_constant(x)).fit(disp=0)),
        ("ordinal", OrderedModel(data["Sat"], x, distr="logit").fit(method="newton", disp=0)),
    ]
    for family, fit in fits:
        expected = fi.compare(fi.Formula("Sat ~ Infl + Cont", family=family), data)
        assert_same(fi.compare(fit, data), expected, rtol=1e-5)
        assert one(fit)["aic"].value == pytest.approx(fit.aic)


@pytest.mark.parametrize(
    ("model", "message"),
    [(smf.logit(FORMULA, ROWS), "not fitted"), (smf.ols(FORMULA, ROWS).fit(), "OLS")],
)
def test_refusals(model, message):
    with pytest.raises(fi.FitIndexError, match=message):
        fi.compare(model)


@pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.DomainWarning")
def test_a_link_that_leaves_the_unit_interval_is_refused():
    fit = smf.glm("y ~ x", d8(), family=Binomial(sm.families.links.Identity())).fit()
    with pytest.raises(fi.FitIndexError, match="outside"):
        fi.compare(fit, test=d8(x=5))


def test_a_grouped_fit_takes_no_event():
    with pytest.raises(fi.FitIndexError, match="leave out event"):
        fi.compare(FITS["two columns"][0](), event=0)


def test_other_subjects_with_the_same_labels_and_outcomes():
    first, second = (
        simulated(900, seed).groupby("y").head(100).sort_values("y", ignore_index=True)
        for seed in (0, 1)
    )
    arrays = [sm.add_constant(data[["x"]].to_numpy()) for data in (first, second)]
    fits = [
        smf.logit("y ~ x", first),
        sm.Logit(first["y"], sm.add_constant(first[["x"]])),
        sm.Logit(first["y"].to_numpy(), arrays[0]),
    ]
    fits = [model.fit(disp=0) for model in fits]
    expected = log_loss(second["y"], fits[0].predict(second))
    for fit, data in zip(fits, [second, second, second[["x"]].to_numpy()], strict=True):
        assert one(fit, data, y=second["y"])["log_loss"].value == pytest.approx(expected)
    with pytest.raises(fi.FitIndexError, match="different rows"):
        fi.compare([fits[0], smf.logit("y ~ z", second).fit(disp=0)])
    rescaled = smf.logit("y ~ x + z", first.assign(x=first["x"] * 2)).fit(disp=0)
    assert pair(fi.compare([fits[0], rescaled]), "lr").df == 1


def test_a_fit_that_distrusts_its_variances_gets_no_tests():
    robust = smf.logit("y ~ x", ROWS).fit(disp=0, cov_type="HC0")
    for fit in (robust, smf.glm("y ~ x", ROWS, family=Binomial()).fit(scale="X2")):
        result = fi.compare({"m": fit, "other": FORMULA}, ROWS)
        assert (
            result["aic", "m"].value == pytest.approx(robust.aic)
            and "needs_independence" in result.notes[0].codes
        )
        for table in (result.to_frame(), result.coefficients, result.terms):
            assert table.query("model == 'm'")["p_value"].isna().all()
        assert result.pairs["p_value"].isna().all()


def test_an_asymmetric_link_for_the_other_outcome_is_noted():
    fit = smf.glm(FORMULA, WORDS, family=Binomial(sm.families.links.CLogLog())).fit()
    assert "mirrored" in fi.compare(fit).notes[0].codes and not fi.compare(fit, event="no").notes


def test_a_test_set_whose_categorical_lacks_a_level():
    fit = smf.logit(FORMULA, ROWS.astype({"g": "category"})).fit(disp=0)
    test = ROWS.query("g != 'b'")
    found = one(fit, test=test.astype({"g": "category"}))
    assert found["log_loss"].value == pytest.approx(log_loss(test["y"], fit.predict(test)))


def test_training_outcomes_are_not_lent_to_other_rows():
    fit, other = FITS["two columns"][0](), GROUPED.assign(x=-GROUPED["x"], y=0)
    with pytest.raises(fi.FitIndexError, match="not the training data of model.*y="):
        fi.compare(fit, other)
    assert one(fit, other, y="y", trials="n")["brier"].value == pytest.approx(
        np.average(fit.predict(other) ** 2, weights=other["n"])
    )


SITES = (
    simulated(480).assign(site=lambda d: (d["z"].rank() - 1) // 12).sample(frac=1, random_state=0)
)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["cluster", "gee"])
def test_a_fit_brings_its_clusters(kind):
    gee = smf.gee("y ~ x", "site", SITES, family=Binomial()).fit()
    robust = smf.logit("y ~ x", SITES).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": SITES["site"]}
    )
    fit, data = {"cluster": robust, "gee": gee}[kind], SITES.sort_index()
    expected = fi.compare({"m": "y ~ x", "p": "p"}, data, cluster="site")
    errors = smf.gee("y ~ x", "site", SITES, family=Binomial()).fit(cov_type="bias_reduced").bse
    more = pd.concat([data, data[:5].set_axis(range(500, 505))])
    for result in (
        fi.compare({"m": fit, "p": SITES["p"]}),
        fi.compare({"m": fit, "p": "p"}, data),
        fi.compare({"m": fit, "p": "p"}, more),
        fi.compare({"m": fit, "p": "p"}, data, cluster="site"),
    ):
        assert "40 clusters" in str(result)
        assert_same(result, expected, rtol=1e-5)
        assert list(result.coefficients["std_error"]) == pytest.approx(list(errors), rel=1e-5)
    # GEE's sandwich lacks only the factor G / (G - 1).
    plain = fi.compare(fit, variance="sandwich").coefficients["std_error"]
    assert list(plain) == pytest.approx(list(gee.bse * np.sqrt(40 / 39)), rel=1e-5)


def test_fits_with_other_clusters_or_a_working_correlation():
    first = smf.gee("y ~ x", "site", SITES, family=Binomial()).fit()
    second = smf.gee("y ~ x + z", np.arange(480) // 8, SITES, family=Binomial()).fit()
    result = fi.compare({"first": first, "second": second})
    assert result["lr", "first"].p_value > 0 and result["lr", "second"].status == "undefined"
    working = sm.cov_struct.Exchangeable()
    fit = smf.gee("y ~ x", "site", SITES, family=Binomial(), cov_struct=working).fit()
    found = one(fit)
    assert found["log_loss"].value == pytest.approx(log_loss(SITES["y"], fit.fittedvalues))
    assert "GEE with Exchangeable" in found["aic"].note
