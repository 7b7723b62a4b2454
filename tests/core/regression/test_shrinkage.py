"""`shrink=True`, against the same steps in statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

import fitindex as fi
from support import load

BIRTHS = load("birthwt.csv")
COLUMNS = ["age", "lwt", "smoke", "ht", "ftv"]
TEXT = f"low ~ {' + '.join(COLUMNS)}"
SHRUNKEN = fi.Formula(TEXT, shrink=True)


def by_hand(data, link=None, offset=0):
    """The factor, and the coefficients with the intercept first."""
    family, ones = sm.families.Binomial(link), np.ones(len(data))

    def fit(columns, offset):
        return sm.GLM(data.low, columns, family, offset=offset * ones).fit(tol=1e-12)

    full = fit(sm.add_constant(data[COLUMNS]), offset)
    gain = 2 * (full.llf - fit(ones, offset).llf)
    factor = (gain - len(COLUMNS)) / gain
    slopes = factor * full.params[1:]
    return factor, np.append(fit(ones, offset + data[COLUMNS] @ slopes).params, slopes)


def fitted(model=SHRUNKEN, data=BIRTHS, **arguments):
    return fi.compare({"m": model}, data, on_error="raise", **arguments)


def test_the_slopes_are_shrunken_and_the_intercept_is_fitted_again():
    factor, wanted = by_hand(BIRTHS)
    result = fitted()
    table = result.coefficients
    assert_allclose(table.estimate, wanted, rtol=1e-6)
    assert table[["std_error", "p_value", "lower"]].isna().all(axis=None)
    assert "shrunken" in table.note[0].codes
    assert result.terms.p_value.isna().all()
    assert all("needs_fit" in result[key, "m"].codes for key in ("aic", "lr"))
    assert f"factor of {factor:.3f}" in " ".join(result.about)
    assert f"factor of {factor:.3f}" in result.methods
    assert "Predictive value of statistical models" in result.methods
    plain, own = (fi.bundles({"m": m}, BIRTHS)["m"].fit for m in (TEXT, SHRUNKEN))
    assert (plain.shrinkage, own.shrinkage) == (None, pytest.approx(factor))
    assert own.sample_size == plain.sample_size


def test_an_offset_is_not_shrunken():
    result = fitted(fi.Formula(TEXT, shrink=True, link="probit", offset="ui"))
    wanted = by_hand(BIRTHS, sm.families.links.Probit(), BIRTHS.ui)[1]
    assert_allclose(result.coefficients.estimate, wanted, rtol=1e-5)


def test_weights_count_as_rows():
    data = BIRTHS.assign(n=1 + BIRTHS.index % 3)
    wanted = by_hand(data.loc[data.index.repeat(data.n)].reset_index())[1]
    assert_allclose(fitted(data=data, weights="n").coefficients.estimate, wanted, rtol=1e-6)


def test_each_fold_learns_its_own_factor():
    splitter, risks = StratifiedKFold(4), np.empty(len(BIRTHS))
    for train, test in splitter.split(BIRTHS, BIRTHS.low):
        b = by_hand(BIRTHS.iloc[train])[1]
        risks[test] = 1 / (1 + np.exp(-b[0] - BIRTHS[COLUMNS].iloc[test] @ b[1:]))
    result = fi.validate({"m": SHRUNKEN}, BIRTHS, cv=splitter, indices=["log_loss"], workers=1)
    assert result["log_loss", "m"].value == pytest.approx(log_loss(BIRTHS.low, risks))
    assert "factor was re-estimated in each resample" in result.methods


@pytest.mark.slow
def test_a_design_uses_its_own_statistic():
    """Rows that are repeated within clusters are worth no more than one of each."""
    data, design = pd.concat([BIRTHS] * 4).reset_index(), {"cluster": "index"}
    test, result = fitted(TEXT, data, **design)["lr", "m"], fitted(data=data, **design)
    factor = fi.bundles({"m": SHRUNKEN}, data, **design)["m"].fit.shrinkage
    assert factor == pytest.approx(1 - test.df / test.value)
    assert factor == pytest.approx(by_hand(BIRTHS)[0], abs=0.06)
    assert "Rao-Scott" in result.methods
    assert "Rao-Scott" in fitted(data=BIRTHS.assign(c=BIRTHS.index % 5), cluster="c").methods
    one_cluster = BIRTHS.assign(c=1)
    plain = fi.bundles({"m": SHRUNKEN}, one_cluster, cluster="c")["m"].fit.shrinkage
    assert plain == pytest.approx(by_hand(BIRTHS)[0])
    assert "Rao-Scott" not in fitted(data=one_cluster, cluster="c").methods


def test_each_imputation_has_its_own_factor():
    each = [BIRTHS.assign(age=np.roll(BIRTHS.age, i), i=i + 1) for i in range(3)]
    factors, coefficients = zip(*map(by_hand, each), strict=True)
    result = fitted(data=pd.concat(each), imputation="i")
    assert_allclose(result.coefficients.estimate, np.mean(coefficients, axis=0), rtol=1e-6)
    assert f'mean shrinkage factor of model "m" was {np.mean(factors):.3f}' in result.methods


def test_slopes_that_gain_nothing_become_zero():
    model = fi.Formula("low ~ ftv", shrink=True)
    result = fitted(model)
    assert_allclose(result.predict(BIRTHS).m, BIRTHS.low.mean())
    assert any("no_slopes" in note.codes for note in result.notes)
    result = fi.validate(model, BIRTHS, folds=3, repeats=1, seed=1, workers=1, indices=["brier"])
    assert any("no_slopes" in note.codes and "refits" in note for note in result.notes)


def test_a_level_that_separates_in_a_fold_is_still_predicted():
    rare = BIRTHS.index.isin([BIRTHS.low.idxmin(), BIRTHS.low.idxmax()])
    model, data = fi.Formula(f"{TEXT} + rare", shrink=True), BIRTHS.assign(rare=rare)
    result = fi.validate({"m": model}, data, repeats=1, seed=1, workers=1, indices=["log_loss"])
    assert result["log_loss", "m"].value < 0.65
    assert any("rare_level" in note.codes for note in result.notes)


@pytest.mark.parametrize(
    ("text", "settings", "reason"),
    [
        (TEXT, {"select": "forward"}, "cannot be combined with select="),
        (TEXT, {"penalty": "firth"}, "penalty"),
        ("race ~ age", {"family": "ordinal"}, "binomial"),
        ("low ~ 0 + age", {}, "intercept"),
        ("low ~ I(lwt > 200)", {}, "finite coefficients"),
    ],
)
def test_refusals(text, settings, reason):
    with pytest.raises(fi.InputError, match=reason):
        fitted(fi.Formula(text, shrink=True, **settings))
