"""Searches choose what refitting every model would choose, and are repeated in every resample."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special, stats

import fitindex as fi
from fitindex.api.naming import study_of
from fitindex.models.request import Request
from support import assert_same, flat, load, one, simulated

BIRTH = "age + lwt + race + smoke + ptl + ht + ui + ftv"
LINKS = {"logit": sm.families.links.Logit(), "probit": sm.families.links.Probit()}


def awkward(seed):
    """Few rows, correlated and heavy-tailed columns, a rare flag and a factor."""
    rng = np.random.default_rng(seed)
    n = rng.integers(60, 250)
    x = rng.standard_t(3, (n, 5)) + rng.normal(size=(n, 1))
    data = pd.DataFrame(x, columns=list("abcde"))
    data = data.assign(r=(np.arange(n) < 4) * 1.0, g=rng.choice(list("uvw"), n))
    return data.assign(y=(rng.logistic(size=n) < x @ rng.normal(0, 0.25, 5) - 0.7) * 1)


def removals(terms, data, link):
    """Backward elimination in statsmodels, fitting every smaller model."""

    def fit(kept):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            family = sm.families.Binomial(LINKS[link])
            return smf.glm(f"y ~ {' + '.join(['1', *kept])}", data, family=family).fit(tol=1e-12)

    gone = []
    while terms:
        whole, p_values = fit(terms), {}
        for term in terms:
            if not any(set(term.split(":")) < set(other.split(":")) for other in terms):
                less = fit([other for other in terms if other != term])
                df = whole.df_model - less.df_model
                p_values[term] = stats.chi2.sf(less.deviance - whole.deviance, df)
        worst = max(p_values, key=p_values.get)
        if p_values[worst] <= 0.1:
            break
        gone, terms = [*gone, worst], [term for term in terms if term != worst]
    return gone


@pytest.mark.slow
@pytest.mark.parametrize(("link", "seeds"), [("logit", range(10)), ("probit", range(10, 13))])
def test_backward_takes_the_path_of_exact_tests(link, seeds):
    terms = [*"abcderg", "a:g"]
    for seed in seeds:
        data = awkward(seed)
        steps = fi.stepwise("y", [terms], data, method="backward", link=link, indices="aic").steps
        assert list(steps["term"][1:]) == removals(terms, data, link), seed
        assert (steps["step_p"][1:] > 0.1).all()


def test_backward_against_r():
    result = fi.compare({"m": fi.Formula(f"low ~ {BIRTH}", select="backward")}, load("birthwt.csv"))
    assert result["deviance", "m"].value == pytest.approx(204.216619882231)  # drop1
    assert "kept 5 of 8 terms" in flat(result) and "no penalty for the selection" in flat(result)
    final = smf.logit("low ~ lwt + race + smoke + ht + ui", load("birthwt.csv")).fit(disp=0)
    assert result["lr", "m"].p_value == pytest.approx(final.llr_pvalue)
    assert result["lr", "m"].codes == ("selected",)
    for table in (result.coefficients, result.terms):
        assert table["p_value"].notna().all()
        assert all("selected" in note.codes for note in table["note"])


@pytest.mark.parametrize("method", ["forward", "backward"])
def test_a_selecting_formula_is_a_stepwise_search(method):
    data, test = load("birthwt.csv"), load("birthwt.csv")[::2]
    chosen = fi.stepwise("low", [BIRTH], data, method=method)
    expected = fi.compare(chosen.formula, data, test=test)
    for model in (fi.Formula(f"low ~ {BIRTH}", select=method), chosen):
        selected_fit = fi.compare(model, data, test=test)
        assert_same(selected_fit, expected)
        assert all("selected" in note.codes for note in selected_fit.coefficients["note"])


def test_terms_whose_coding_depends_on_each_other():
    data = simulated(600).assign(h=lambda d: np.where(d.index % 2, "odd", "even"))
    found = one(fi.Formula("y ~ x:g + x:h + z", select="backward"), data, indices="aic")["aic"]
    gone = removals(["x:g", "x:h", "z"], data, "logit")
    kept = " + ".join(term for term in ["x:g", "x:h", "z"] if term not in gone)
    assert gone and found.value == pytest.approx(smf.logit(f"y ~ {kept}", data).fit(disp=0).aic)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
@pytest.mark.parametrize("method", ["forward", "backward"])
def test_selection_with_three_classes(family, method):
    data = simulated(500)
    data["y"] = pd.qcut(data["x"] + np.random.default_rng(5).logistic(size=500), 3, labels=False)
    found = fi.compare(fi.Formula("y ~ g + x + z", family=family, select=method), data)
    expected = fi.compare(fi.Formula("y ~ x", family=family), data)
    assert found.matrix.loc["deviance"].item() == pytest.approx(
        expected.matrix.loc["deviance"].item()
    )


def test_a_dot_in_stepwise_leaves_out_the_weights():
    data = simulated(200)[["y", "x"]].assign(w=lambda d: 1 + d["y"])
    assert fi.stepwise("y", ".", data, weights="w").formula == "y ~ x"


def refit(model, data, entries):
    """The model fitted on some entries, and what gives its linear predictor for others."""
    scored = study_of({"m": model}, data, Request(), None).scored["m"]
    fitted = scored.model.fit(scored.sample.part(entries))
    return fitted, lambda rows: fitted.predict(scored.sample.part(np.array(rows))).score


@pytest.mark.slow
@pytest.mark.parametrize("right", ["x + z + g + rough", "rcs(x, 4) + z * g"])
def test_a_resample_repeats_the_blocks_and_thresholds(right):
    data = simulated(300)
    settings = {"method": ["enter", "backward"], "remove": 0.02}
    chosen, seen = fi.stepwise("y", ["p", right], data, **settings), set()
    terms = study_of({"m": chosen}, data, Request(), None).scored["m"].fitted.candidates
    for seed in range(6):
        entries = np.sort(np.random.default_rng(seed).choice(300, 150, replace=False))
        trained, predict = refit(chosen, data, entries)
        own = fi.stepwise("y", ["p", right], data.iloc[entries], **settings)
        assert set(trained.selected) == set(own.formula[4:].split(" + ")) <= set(terms)
        expected = fi.bundles({"m": own.formula}, data.iloc[entries], test=data)["m"].p
        assert special.expit(predict(range(300))) == pytest.approx(expected)
        seen.add(trained.selected)
    assert len(seen) > 1


def test_selection_on_noise_validates_as_noise():
    rng = np.random.default_rng(2)
    data = (
        pd.DataFrame(rng.normal(size=(200, 30))).add_prefix("v").assign(y=rng.integers(0, 2, 200))
    )
    chosen = fi.stepwise("y", ["."], data)
    checked = fi.validate(
        {"search": chosen, "fixed": chosen.formula}, data, repeats=2, seed=1, indices=["auc"]
    )
    search, fixed = checked.to_frame()["corrected"]
    assert search < 0.59 < fixed


@pytest.mark.parametrize("absent", ["a", "c"])
@pytest.mark.parametrize("right", ["x + g", "x * g", "0 + g + scale(x)", "x + C(g, Sum)"])
def test_a_level_absent_from_a_resample_is_the_mean_of_the_others(absent, right):
    data = simulated(300)
    rest, held = data[data["g"] != absent], data[data["g"] == absent]
    fit = smf.logit("y ~ x * g" if "*" in right else "y ~ x + g", rest).fit(disp=0)
    expected = sum(
        share * special.logit(fit.predict(held.assign(g=level)))
        for level, share in rest["g"].value_counts(normalize=True).items()
    )
    predict = refit(f"y ~ {right}", data, rest.index.to_numpy())[1]
    assert predict(held.index) == pytest.approx(expected.to_numpy())
    with pytest.raises(fi.FitIndexError, match="but not in the training data"):
        fi.compare(f"y ~ {right}", rest, test=held)


@pytest.mark.parametrize("rare", ["a", "z"])
def test_a_separating_level_gets_one_more_subject_for_held_out_rows(rare):
    data = pd.DataFrame({"g": [*"m" * 20, *rare * 4], "y": [1] * 5 + [0] * 18 + [1]})
    predict = refit("y ~ g", data, np.arange(1, 23))[1]
    found = special.expit(predict([0, 23]))
    assert found == pytest.approx([4 / 19, (0 + 4 / 22) / (3 + 1)])


@pytest.mark.slow
def test_one_row_sites_change_nothing():
    data = simulated(200).assign(site=[*"abcdefghijkl", *["main"] * 188])
    checked = fi.validate(["y ~ x", "y ~ x + site"], data, seed=1, indices=["auc"])
    plain, with_site = checked.to_frame()["corrected"]
    assert with_site == pytest.approx(plain, abs=0.005) and "left out," not in flat(checked)


@pytest.mark.parametrize("method", ["forward", "backward"])
def test_a_search_allows_for_clusters(method):
    """Twenty copies of each subject carry no more evidence than one."""
    single = simulated(150)[["y", "x"]].assign(noise=simulated(150, 3)["z"])
    data = single.loc[single.index.repeat(20)].rename_axis("id").reset_index()
    assert "noise" in fi.stepwise("y", "x + noise", data, method=method).formula
    chosen = fi.stepwise("y", ".", data, method=method, cluster="id")
    assert chosen.formula == fi.stepwise("y", ".", single, method=method).formula == "y ~ x"
    assert chosen.steps["model_chi2"].iloc[-1] == pytest.approx(
        smf.logit("y ~ x", single).fit(disp=0).llr, rel=0.25
    )


def test_the_chosen_formula_is_only_a_formula():
    chosen = fi.stepwise("y", "x + g", simulated(200), link="probit")
    assert chosen.formula == "y ~ x" and "Link: probit." in str(chosen)


def test_score_tests_beside_a_badly_scaled_column():
    data = simulated(400).assign(square=lambda d: (2000 + d["x"].round(1)) ** 2)
    blocks, settings = ["square", "x + z"], {"method": ["enter", "forward"], "enter": 1}
    found, expected = (
        fi.stepwise("y", blocks, own, **settings).steps["score"]
        for own in (data, data.assign(square=(data["square"] - 4e6) / 4000))
    )
    assert list(found) == pytest.approx(list(expected), rel=1e-7)
