"""The tables `effects` and `risks`, and the plot `effect`. See also `test_survey_margins.py`."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special

import fitindex as fi
from support import flat, load, simulated

BIRTHS = load("birthwt.csv")
BIRTHS["size"] = pd.cut(BIRTHS["bwt"], [0, 2500, 3000, 3500, 9999], labels=False)
BOTH = ["estimate", "std_error"]


def table(key, model, data=BIRTHS, options=None, **arguments):
    result = fi.compare({"m": model}, data, on_error="raise", **arguments)
    return result.table(key, **(options or {}))


def effects(model, data=BIRTHS, contrast="difference", **arguments):
    return table("effects", model, data, {"contrast": contrast}, **arguments).set_index("term")


def codes(rows):
    return {term: getattr(note, "codes", ()) for term, note in rows["note"].items()}


def by_differences(f, fit):
    """f of a statsmodels fit's parameters, and its standard error."""
    b, covariance = np.asarray(fit.params), np.asarray(fit.cov_params())
    steps = np.diag(1e-4 * covariance.diagonal() ** 0.5)
    gradient = np.array([(f(b + h) - f(b - h)) / (2 * h.sum()) for h in steps])
    return f(b), (gradient @ covariance @ gradient) ** 0.5


def test_logit_agrees_with_statsmodels():
    formula = "low ~ age + lwt + smoke + ht"
    fit = smf.logit(formula, BIRTHS).fit(disp=0)
    want = fit.get_margeff(dummy=True).summary_frame().iloc[:, [0, 1, 3, 4, 5]]
    assert_allclose(effects(formula)[[*BOTH, "p_value", "lower", "upper"]], want, rtol=1e-6)


def test_multinomial_agrees_with_statsmodels():
    want = smf.mnlogit("size ~ age + lwt", BIRTHS).fit(disp=0).get_margeff()
    got = effects(fi.Formula("size ~ age + lwt", family="multinomial"))
    assert got["class"].tolist() == [0, 1, 2, 3] * 2
    assert_allclose(got[BOTH].T, [want.margeff.ravel(), want.margeff_se.ravel()], rtol=1e-6)


def test_a_multinomial_level_agrees_with_statsmodels_predictions():
    fit = smf.mnlogit("size ~ age * smoke", BIRTHS).fit(disp=0)
    rows = [np.column_stack([np.ones(189), BIRTHS.age, [s] * 189, s * BIRTHS.age]) for s in (0, 1)]
    fit = type(
        "Flat", (), {"params": fit.params.T.to_numpy().ravel(), "cov_params": fit.cov_params}
    )

    def change(b, at):
        risks = [special.softmax(np.pad(x @ b.reshape(3, 4).T, ((0, 0), (1, 0))), 1) for x in rows]
        return (risks[1] - risks[0])[:, at].mean()

    want = [by_differences(lambda b, at=at: change(b, at), fit) for at in range(4)]
    got = effects(fi.Formula("size ~ age * smoke", family="multinomial")).loc["smoke", BOTH]
    assert_allclose(got, want, rtol=1e-6)


def test_ordinal_agrees_with_r():
    """MASS::polr, with the delta method by differences."""
    want = [
        [-0.0024176184, -0.0003781920, 0.0006824981, 0.0021133122],
        [0.1546957246, 0.0195500929, -0.0497450043, -0.1245008133],
        [0.0008595899, 0.0001795664, 0.0002875343, 0.0007470379],
        [0.0586947593, 0.0110083971, 0.0224010035, 0.0451558428],
    ]
    got = effects(fi.Formula("size ~ lwt + smoke", family="ordinal"))
    assert_allclose(got[BOTH].T, np.reshape(want, (2, 8)), rtol=1e-5)


@pytest.mark.slow
def test_imputations_agree_with_r():
    """glm on each imputation, and mice::pool.scalar."""
    data = load("pima_imputed.csv")
    result = fi.compare("type ~ glu + bmi * bp + skin", data, imputation="imputation")
    got = pd.concat([result.table("effects")[2:], result.table("risks", at={"skin": 40})])
    want = [
        [5.318190276e-04, 2.238121150e-03, 227.7382192],
        [-4.416731133e-04, 2.873467265e-03, 267.5802212],
        [0.34929549568, 0.03554172326, 281.0982870],
    ]
    assert_allclose(got[[*BOTH, "df"]], want, rtol=1e-6)
    assert len(result.table("risks")) == 12 and result.figure("effect", column="skin", by="bmi")


@pytest.mark.slow
@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "loglog"])
def test_transforms_interactions_links_and_the_offset_are_followed(link):
    links = {"logit": "Logit", "probit": "Probit", "cloglog": "CLogLog", "loglog": "LogLog"}
    family = sm.families.Binomial(getattr(sm.families.links, links[link])())
    formula = "low ~ np.log(lwt) * smoke + age + I(age ** 2)"
    fit = smf.glm(formula, BIRTHS, family=family, offset=-np.log(BIRTHS.lwt + 50)).fit(tol=1e-13)

    def risk(b, lwt=BIRTHS.lwt, smoke=BIRTHS.smoke, age=BIRTHS.age):
        eta = b[0] + b[1] * np.log(lwt) + (b[2] + b[3] * np.log(lwt)) * smoke
        return family.link.inverse(eta + b[4] * age + b[5] * age**2 - np.log(lwt + 50)).mean()

    def slope(b, name):
        return (
            risk(b, **{name: BIRTHS[name] + 0.01}) - risk(b, **{name: BIRTHS[name] - 0.01})
        ) * 50

    model = fi.Formula(formula, link=link, offset="-log(lwt + 50)")
    each = [lambda b: slope(b, "lwt"), lambda b: risk(b, smoke=1) - risk(b, smoke=0)]
    want = [by_differences(f, fit) for f in (*each, lambda b: slope(b, "age"))]
    assert_allclose(effects(model)[BOTH], want, rtol=1e-4)
    log, error = by_differences(lambda b: slope(b, "lwt") / risk(b), fit)
    ratio = effects(model, contrast="ratio").loc["lwt", ["estimate", "upper"]].astype(float)
    assert_allclose(np.log(ratio), [log, log + 1.959964 * error], rtol=1e-4)


@pytest.mark.parametrize(
    "curve", ["rcs(x, 4)", "bs(x, df=4)", "poly(x, 3)", "log(x)", "abs(x - 1)"]
)
def test_curves_in_a_skewed_number_have_the_slope_of_their_predictions(curve):
    data = simulated(400).assign(x=lambda rows: np.exp((3 if curve == "log(x)" else 1) * rows.x))
    result = fi.compare({"m": f"y ~ {curve} * g"}, data)
    up, down = (result.predict(data.assign(x=data.x * (1 + h))).m for h in (1e-6, -1e-6))
    assert_allclose(result.table("effects").estimate[0], ((up - down) / 2e-6 / data.x).mean(), 1e-5)


def test_risks_at_the_means_are_those_of_the_mean_row():
    fit = smf.logit("low ~ race + smoke * lwt + I(lwt ** 2) + ht", BIRTHS).fit(disp=0)
    means, lwt = fit.model.exog.mean(axis=0), BIRTHS.lwt.mean()
    row = np.array([*means[:3], 1, lwt, lwt, lwt**2, means[-1]])
    eta, error = row @ fit.params, (row @ fit.cov_params() @ row) ** 0.5
    got = table("risks", fit.model.formula, options={"at": {"smoke": 1}, "others": "means"})
    want = special.expit(eta + 1.959964 * error * np.array([0, -1, 1]))
    assert_allclose(got[["estimate", "lower", "upper"]], [want], rtol=1e-6)


def test_categories_are_set_against_the_models_reference():
    data = BIRTHS.assign(visits=BIRTHS.ftv.clip(0, 2), ui=BIRTHS.ui > 0)
    got = effects("low ~ C(visits, Treatment(2)) + C(race, Sum) + ui", data)
    assert got["level"].tolist() == ["0", "1", "other", "white", "True"]
    assert got["reference"].tolist() == ["2", "2", "black", "black", "False"]
    rates = data.groupby("visits").low.mean()
    assert_allclose(effects("low ~ C(visits)", data)["estimate"], rates[1:] - rates[0])


def test_a_wide_factor_that_is_held_sparse():
    data = simulated(9000).assign(g=lambda rows: rows.index % 30)
    result = fi.compare({"m": "y ~ z + C(g) * x"}, data)
    risk = [result.predict(data.assign(**own)).m.mean() for own in ({"g": 0}, {"g": 29})]
    up, down = (result.predict(data.assign(x=data.x + h)).m.mean() for h in (1e-4, -1e-4))
    assert_allclose(result.table("effects").estimate[-2:], [risk[1] - risk[0], (up - down) / 2e-4])


@pytest.mark.parametrize("key", ["effects", "risks"])
def test_layout_subgroups_and_a_test_set_change_nothing(key):
    data, formula = BIRTHS.assign(n=1 + BIRTHS.ftv), "low ~ rcs(lwt, 3) + race + smoke"
    long = data.loc[data.index.repeat(data.n)]
    want = table(key, formula, long)[BOTH]
    assert_allclose(table(key, formula, data, weights="n")[BOTH], want, rtol=1e-6)
    grouped = data.assign(low=data.low * data.n)
    assert_allclose(table(key, formula, grouped, trials="n")[BOTH], want, rtol=1e-6)
    assert_allclose(table(key, formula, long, by="ht")[BOTH], want)
    assert_allclose(table(key, formula, long, test=data[:50])[BOTH], want)
    gaps = pd.concat([data.assign(lwt=np.nan), long, data.assign(age=99)], ignore_index=True)
    assert_allclose(table(key, formula, gaps, where="age < 99")[BOTH], want)


def test_what_aliasing_leaves_unknown_has_no_number():
    data = BIRTHS.assign(kg=BIRTHS.lwt * 0.4536)
    got = effects("low ~ lwt + kg + age + I(2 * age)", data)
    assert codes(got) == {"lwt": ("aliased",), "kg": ("aliased",), "age": ()}
    assert got["estimate"][:2].isna().all()
    assert_allclose(got[BOTH][2:], effects("low ~ lwt + age")[BOTH][1:], rtol=1e-6)
    empty = BIRTHS.query("not (race == 'other' and smoke == 1)")
    got = effects("low ~ race * smoke", empty)
    assert got["estimate"].isna().tolist() == [True, False, True]


def test_what_separation_leaves_unknown_has_no_number():
    data = load("endometrial.csv")
    got, rest = effects("HG ~ NV + PI + EH", data), data.query("NV == 0")
    assert codes(got)["NV"] == ("separation",) and np.isnan(got["estimate"]["NV"])
    want = smf.logit("HG ~ PI + EH", rest).fit(disp=0).get_margeff().summary_frame().iloc[:, :2]
    assert_allclose(got[BOTH][1:], want * len(rest) / len(data), rtol=1e-5)
    risks = table("risks", "HG ~ NV + PI + EH", data, {"at": "NV"})
    assert risks["estimate"].isna().tolist() == [False, True]
    whole = simulated(60).assign(y=lambda rows: (rows.x > 0) * 1)
    assert effects("y ~ x + z + g", whole)["estimate"].isna().all()
    assert table("risks", "y ~ x + z + g", whole)["estimate"].isna().all()
    assert effects(fi.Formula("HG ~ NV + PI + EH", penalty="firth"), data)["lower"].notna().all()


ARMS = pd.DataFrame({"arm": np.repeat(["a", "b", "c"], [60, 50, 50]), "site": np.arange(160) % 20})
ARMS["y"] = np.repeat([0, 1, 0, 1, 0], [60, 6, 44, 20, 30])
ARMS["k"] = np.repeat([0, 1, 2, 0, 1, 2, 0], [60, 2, 4, 44, 12, 8, 30])
ARMS["x"] = 2000 + np.random.default_rng(0).normal(size=160)


@pytest.mark.parametrize("reference", "abc")
def test_a_risk_does_not_depend_on_the_reference_level(reference):
    """Arm a has no events. Each of the others has its own share, with the binomial error."""
    risks = table("risks", fi.Formula("y ~ arm", reference={"arm": reference}), ARMS)
    shares = np.array([np.nan, 0.12, 0.4])
    assert_allclose(risks[BOTH].T, [shares, np.sqrt(shares * (1 - shares) / 50)], rtol=1e-6)
    model = fi.Formula("k ~ arm", family="multinomial", reference={"arm": reference})
    shares = np.array([*[np.nan] * 3, 44, 2, 4, 30, 12, 8]) / 50
    risks = table("risks", model, ARMS)
    assert_allclose(risks[BOTH].T, [shares, np.sqrt(shares * (1 - shares) / 50)], rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "design", [{}, {"cluster": "site"}, {"cluster": "site", "variance": "sandwich"}]
)
@pytest.mark.parametrize("family", ["binomial", "ordinal", "multinomial"])
def test_a_separated_reference_level_changes_no_risk_or_slope(family, design):
    formula = f"{'y' if family == 'binomial' else 'k'} ~ arm + x"
    numbers = []
    for reference in "ab":
        model = fi.Formula(formula, family=family, reference={"arm": reference})
        risks = table("risks", model, ARMS, **design)
        slopes = effects(model, ARMS, **design).loc[["x"]]
        assert risks["std_error"].isna().equals(risks["level"] == "a")
        numbers.append(np.vstack([risks[BOTH], slopes[BOTH]]))
    assert_allclose(*numbers, rtol=1e-3, atol=1e-7)


def test_the_effect_plot_with_a_separated_reference_level():
    figure = fi.compare("y ~ arm", ARMS).figure("effect", column="arm")
    assert_allclose(figure.axes[0].lines[0].get_ydata().astype(float), [np.nan, 0.12, 0.4])


def test_separation_of_one_class_leaves_the_other_columns_their_effects():
    data = BIRTHS.assign(flag=(BIRTHS["size"] == 3) & (BIRTHS.index % 3 == 0))
    rest = smf.mnlogit("size ~ lwt", data[~data.flag]).fit(disp=0).get_margeff()
    got = effects(fi.Formula("size ~ flag + lwt", family="multinomial"), data)
    assert got.loc["flag", "estimate"].isna().all()
    want = np.vstack([rest.margeff, rest.margeff_se]).T * (~data.flag).mean()
    assert_allclose(got.loc["lwt", BOTH], want, rtol=1e-4)


@pytest.mark.parametrize(
    ("term", "code"),
    [
        ("I(x > 0)", "no_slope"),
        ("x + I(x > 0)", "no_slope"),
        ("np.floor(100 * x)", "no_slope"),
        ("I((x > 1) * x)", "no_slope"),
        ("I(x - x.mean())", "outside_model"),
        ("sqrt(x + 3)", "outside_model"),
        ("x.fillna(0)", "missing_values"),
    ],
)
def test_a_number_without_a_slope_says_why(term, code):
    data = simulated(300).assign(x=lambda rows: rows.x.clip(-2.5))
    data.loc[0, "x"] = np.nan if code == "missing_values" else -3
    got = effects(f"y ~ {term} + z", data)
    assert codes(got) == {"x": (code,), "z": ()}
    assert got["estimate"].isna().tolist() == [True, False]


def test_a_column_that_is_only_in_the_offset_is_not_tested():
    result = fi.compare({"m": fi.Formula("low ~ age", offset="ht")}, BIRTHS)
    row = result.table("effects").iloc[1]
    risk = [result.predict(BIRTHS.assign(ht=own)).m.mean() for own in (0, 1)]
    assert_allclose(row["estimate"], risk[1] - risk[0])
    assert row["note"].codes == ("only_in_offset",) and np.isnan(row["p_value"])


def test_nearly_collinear_columns_lose_no_accuracy():
    got = effects("low ~ year + I(year ** 2) + I(year ** 3)", BIRTHS.assign(year=BIRTHS.age + 1990))
    assert_allclose(got[BOTH], effects("low ~ poly(age, 3)")[BOTH], rtol=1e-4)


def test_a_named_reference_and_a_shrunken_fit_are_followed():
    data = BIRTHS.assign(visits=BIRTHS.ftv.clip(0, 2))
    model = fi.Formula(
        "low ~ visits + race + lwt", reference={"visits": 1, "race": "white"}, shrink=True
    )
    result = fi.compare({"m": model}, data)
    got = result.table("effects")
    assert got["reference"].tolist() == ["1", "1", "white", "white", ""]
    risk = [result.predict(data.assign(visits=own)).m.mean() for own in (0, 1)]
    assert_allclose(got["estimate"][0], risk[0] - risk[1])
    assert got["lower"].isna().all()


def test_a_selected_model_has_the_intervals_of_its_final_fit_and_a_caveat():
    got = effects(fi.Formula("low ~ lwt + ftv + ht", select="backward"))
    final = smf.logit("low ~ lwt + ht", BIRTHS).fit(disp=0).get_margeff(dummy=True)
    want = final.summary_frame().iloc[:, [0, 1, 3, 4, 5]]
    assert_allclose(got[[*BOTH, "p_value", "lower", "upper"]], want, rtol=1e-6)
    assert codes(got) == {"lwt": ("selected",), "ht": ("selected",)}


def test_few_clusters_are_noted():
    data = simulated(600).assign(site=lambda rows: rows.index % 30)
    data = data.assign(one=(data.site == 0) * 1, two=data.site.isin([1, 2]) * 1)
    thin, lone = (effects(f"y ~ x + {own}", data, cluster="site") for own in ("two", "one"))
    assert codes(thin) == {"x": (), "two": ("few_clusters",)} and thin["lower"].notna().all()
    assert set(codes(lone).values()) == {("few_clusters",)} and lone["lower"].isna().all()


def test_other_models_are_refused_by_name():
    models = {"sm": smf.logit("low ~ age", BIRTHS).fit(disp=0), "own": "low ~ age"}
    result = fi.compare(models | {"given": BIRTHS.age / 100}, BIRTHS)
    got = result.table("effects")
    assert got["model"].tolist() == ["own"]
    assert {"needs_formula", "needs_fit"} <= {c for note in got.attrs["notes"] for c in note.codes}
    assert "does not apply to 'sm', 'given'" in result.figure("effect").get_label()


@pytest.mark.parametrize(
    ("at", "message"),
    [
        ({"rcae": None}, "Did you mean 'race'"),
        ({"race": "green"}, "no level 'green'"),
        ({"smoke": 2}, "no level 2"),
        ({"age": "old"}, "holds numbers"),
        ({"age": np.inf}, "holds numbers"),
        ({"age": []}, "No values"),
        ({"age": range(200), "lwt": range(200)}, "the limit is 10,000"),
        ("{age: 3}", "at must be"),
    ],
)
def test_bad_values_are_refused(at, message):
    with pytest.raises(fi.InputError, match=message):
        fi.compare("low ~ age + race + smoke", BIRTHS).table("risks", at=at)


def test_a_labelled_file_from_the_command_line(command, tmp_path):
    import pyreadstat

    data = BIRTHS.assign(race=BIRTHS.race.map({"white": 1, "black": 2, "other": 3}))
    labels = {"race": {1: "White", 2: "Black", 3: "Other"}, "smoke": {0: "No", 1: "Yes"}}
    path = tmp_path / "births.sav"
    with warnings.catch_warnings(action="ignore"):
        pyreadstat.write_sav(
            data, path, column_labels={"smoke": "Smokes"}, variable_value_labels=labels
        )
    option = 'risks.at={"smoke": ["No", 1], "race": [2, "Other"]}'
    words = ["low ~ C(race) * smoke", "--show", "effects,risks", "--option", option]
    printed = flat(command("compare", str(path), *words).out)
    rates = data.groupby(["smoke", "race"]).low.mean()
    assert f"Smokes = No race = Black {rates[0, 2]:.3f}" in printed
    assert f"race = Other {rates[1, 3]:.3f}" in printed
    assert "Smokes: Yes vs No" in printed and "race: Black vs White" in printed


def test_models_print_side_by_side_and_again_when_loaded(tmp_path):
    options = {"risks": {"at": {"race": None, "age": [20, 30.5]}}}
    models = {"a": "low ~ age", "note": "low ~ age + race"}
    result, show = fi.compare(models, BIRTHS, options=options), ["effects", "risks"]
    text = flat(result.render(show=show))
    assert "Risk difference: a Risk difference: note" in text and text.count("age, per unit") == 1
    assert "The model does not use race." in text and "age = 20 " in text
    result.save(tmp_path / "a.json", show=show)
    assert flat(fi.load(tmp_path / "a.json").render(show=show)) == text


def test_the_plot_draws_the_mean_predictions():
    result = fi.compare({"m": "low ~ smoke * rcs(lwt, 3) + race"}, BIRTHS)
    axes = result.figure("effect", by="smoke", labels={"smoke[1]": "yes"}).axes[0]
    assert axes.get_xlabel() == "lwt" and len(axes.collections) == 2
    assert [own.get_text() for own in axes.get_legend().get_texts()] == ["smoke = 0", "smoke = yes"]
    x, risk = axes.lines[1].get_xydata()[7]
    assert_allclose(risk, result.predict(BIRTHS.assign(smoke=1, lwt=x)).m.mean())
    with pytest.raises(fi.InputError, match="by must differ from the column"):
        result.figure("effect", column="lwt", by="lwt")


@pytest.mark.slow
def test_the_plot_refuses_lines_that_cannot_be_told_apart():
    models = {
        own: fi.Formula("size ~ lwt + smoke", family=own) for own in ("ordinal", "multinomial")
    }
    result = fi.compare(models, BIRTHS)
    with pytest.raises(fi.Undefined, match="Name one model"):
        result.figure("effect", by="smoke")
    assert len(result.figure("effect", by="smoke", model="ordinal").axes[0].lines) == 8


def test_the_gradient_is_in_the_coefficients_as_they_are_reported():
    fit = fi.bundles({"m": fi.Formula("size ~ lwt + smoke", family="ordinal")}, BIRTHS)["m"].fit
    risk = fit.mean_risk({"smoke": 1})
    (gradient,) = risk.gradient
    assert_allclose(fit.delta_method(*risk)[1], gradient @ fit.covariance @ gradient.T, atol=1e-15)


def test_the_outcome_goes_by_its_label_and_columns_may_be_listed_with_commas():
    result = fi.compare({"m": "survived ~ rcs(age, 3) + sex"}, fi.titanic())
    assert result.table("risks", at="sex,age").equals(result.table("risks", at=["sex", "age"]))
    labels = {"survived": "Rescue", "survived[1]": "Saved"}
    assert result.plot("effect", labels=labels).get_ylabel() == "Probability of Rescue = Saved"
    said = " ".join(result.render(show="methods", labels=labels).split())
    assert "the probability that Rescue = " in said and "a restricted cubic spline of age" in said
