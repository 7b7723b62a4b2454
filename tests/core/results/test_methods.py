"""Each interval and test names its method, and its printed numbers belong together."""

import functools
import html
import re
import tomllib
from importlib import resources

import docx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.genmod.families import Binomial

import fitindex as fi
from support import ROOT, flat, printed_test, simulated

DATA = simulated(300).assign(
    site=np.arange(300) // 15,
    area=np.arange(300) // 75,
    w=lambda d: 1 + d["rough"],
    k=lambda d: d["y"] + (d["z"] + np.sin(d.index) > 0.5),
)
STACK = pd.concat(
    DATA.assign(m=m, z=DATA["z"].where(DATA.index % 4 > 0, simulated(300, m)["z"]))
    for m in (1, 2, 3)
)
PATTERNS = simulated(2000).assign(x=lambda d: d["x"].round().clip(-1, 1), z=lambda d: d["z"] > 0)
FITS = {"a": "y ~ x", "b": "y ~ x + z + g", "c": "y ~ z + g"}
ORDINAL = {
    name: fi.Formula(text.replace("y", "k"), family="ordinal") for name, text in FITS.items()
}
SURVEY = {"cluster": "site", "strata": "area", "sampling_weights": "w"}
SOME = ["lr", "auc", "ks", "ece", "mcfadden", "proportional_odds"]
ALL = {"indices": "all", "tests": "all"}
CALLS = {
    "fits": lambda: fi.compare(FITS, DATA, **ALL),
    "few rows": lambda: fi.compare(FITS, DATA[:30], **ALL),
    "patterns": lambda: fi.compare(["y ~ x", "y ~ x + z"], PATTERNS, **ALL),
    "columns": lambda: fi.compare(["p", "rough"], DATA, y="y", **ALL),
    "ordinal": lambda: fi.compare(ORDINAL, DATA, **ALL),
    "clusters": lambda: fi.compare(FITS, DATA, cluster="site", indices=SOME),
    "ordinal clusters": lambda: fi.compare(ORDINAL["b"], DATA, cluster="site", indices=SOME),
    "survey": lambda: fi.compare(FITS, DATA, indices=SOME, **SURVEY),
    "survey columns": lambda: fi.compare(["p", "rough"], DATA, y="y", **SURVEY),
    "imputations": lambda: fi.compare(FITS, STACK, imputation="m", **ALL),
    "imputed clusters": lambda: fi.compare(
        FITS, STACK, imputation="m", cluster="site", indices="lr"
    ),
    "bootstrap": lambda: fi.compare(["p", "rough"], DATA, y="y", indices=SOME).bootstrap(
        40, seed=1, workers=1
    ),
    "folds": lambda: fi.validate(FITS, DATA, repeats=1, seed=1, workers=1),
    "optimism": lambda: fi.validate(
        FITS, DATA, method="optimism", replicates=10, seed=1, workers=1
    ),
}
WORKS = tomllib.loads((resources.files("fitindex") / "results" / "works.toml").read_text("utf-8"))


@functools.cache
def result_of(name):
    return CALLS[name]()


def p_values_of(statistic):
    """The least and the most p that a printed test can have, as it is rounded."""
    letter, (value, *dfs) = printed_test(statistic.replace("noncentrality ", ""))
    law = {"F": stats.f, "t": stats.t, "chi2": stats.chi2}[letter]
    if "noncentrality" in statistic:
        law = functools.partial(stats.ncx2, nc=dfs.pop())
    ends = [
        law(*(df + own for df in dfs)).sf(max(abs(value) + step, 0)) * (2 if letter == "t" else 1)
        for step in (-0.005, 0.005)
        for own in np.array([-1, 1]) * (0.05 if letter == "t" else 0.005)
    ]
    return min(ends), max(ends)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CALLS if name not in ("folds", "optimism")])
def test_a_statistic_its_df_and_its_p_value_belong_together(name):
    result = result_of(name)
    tables = [result.to_frame(), result.pairs, result.table("terms")]
    tests = pd.concat(tables, ignore_index=True).dropna(subset="p_value")
    tests = tests[tests["std_error"].isna() & tests["lower"].isna()]
    assert len(tests) or name in ("survey columns", "bootstrap")
    text = flat(result.render(show=["intervals", "pairs", "terms"]))
    for row in tests.to_dict("records"):
        if row["statistic"]:
            least, most = p_values_of(row["statistic"])
            assert least <= row["p_value"] <= most and row["statistic"] in text, row
        elif np.isnan(row["df"]):
            assert row["p_value"] == pytest.approx(2 * stats.norm.sf(abs(row["value"]))), row
        else:
            assert row["p_value"] == pytest.approx(stats.chi2.sf(row["value"], row["df"])), row
    # The verdict and the notes quote tests too.
    for value, df, p in re.findall(r"chi2 ([\d.]+), df (\d+), p ?= ?(\.\d+)", text):
        assert float(p) == pytest.approx(stats.chi2.sf(float(value), int(df)), abs=0.003)
    for statistic, p in re.findall(r"(F\([^)]*\) = [\d.]+), p ?= ?(\.\d+)", text):
        least, most = p_values_of(statistic)
        assert least - 0.0005 <= float(p) <= most + 0.0005
    table = result.coefficients.dropna(subset="p_value")
    expected = 2 * stats.t.sf(abs(table["z"].astype(float)), table["df"].astype(float))
    assert list(table["p_value"]) == pytest.approx(list(expected))


@pytest.mark.slow
@pytest.mark.parametrize("name", CALLS)
def test_every_interval_and_p_value_has_a_method_in_the_paragraph(name):
    result = result_of(name)
    table = pd.concat([result.to_frame(), result.pairs], ignore_index=True)
    table = table.dropna(subset=["lower", "p_value"], how="all")
    assert len(table) and table[table["method"].fillna("") == ""].empty
    paragraph, works = result.methods.split("\n\n")
    # A qualifier that many measures share is stated once, apart from their methods.
    methods = {method.replace(", for the apparent value", "") for method in table["method"]}
    qualifiers = r", pooled by |, and for the p-value |, on the (?=\w+ scale)"
    parts = {part for method in methods for part in re.split(qualifiers, method)}
    scales = re.search(r"Intervals were computed on [^.]*", paragraph)
    for part in parts:
        if re.fullmatch(r"\w+ scale", part):
            assert part in paragraph or (scales and part.split()[0] in scales[0].split())
        else:
            assert part in paragraph
    for work in works.splitlines():
        assert work in WORKS.values() and work.split()[0] in paragraph


def test_models_are_described_in_words_with_labels_and_knots(tmp_path):
    models = {"big": "y ~ rcs(x, 3) + z * g", "small": "y ~ rcs(x, 3) + z"}
    gappy = DATA.assign(z=DATA["z"].where(DATA.index >= 7))
    result = fi.compare(models, gappy, indices=["n", "auc"], labels={"x": "dose", "z": "weight"})
    knots = [f"{knot:.6g}" for knot in np.quantile(DATA["x"][7:], [0.1, 0.5, 0.9])]
    assert (
        "after we excluded 7 rows with missing weight. We fitted two logistic regression models by "
        'maximum likelihood: "small", with a restricted cubic spline of dose (knots at '
        f'{knots[0]}, {knots[1]} and {knots[2]}; Harrell 2015) and weight; and "big", with those '
        "predictors plus g and the weight \N{MULTIPLICATION SIGN} g interaction."
    ) in result.methods
    assert WORKS["Harrell (2015)"] in result.methods and "Subjects" not in result.methods
    result.save(tmp_path / "a.json")
    assert fi.load(tmp_path / "a.json").methods == result.methods


def test_each_kind_of_regression_has_its_name():
    models = {
        "ordinal": fi.Formula("k ~ x", family="ordinal"),
        "probit": fi.Formula("k ~ x", family="ordinal", link="probit"),
        "nominal": fi.Formula("k ~ x", family="multinomial"),
    }
    result = fi.compare(models, DATA, indices="brier")
    for kind in ("proportional-odds logistic", "cumulative probit", "multinomial logistic"):
        assert f"We fitted a {kind} regression model" in result.methods
    assert result.about[0] == "Outcome: k = 0 < 1 < 2 (3 classes in 300 rows)."


def test_the_lines_on_the_data_count_subjects_events_and_dropped_rows():
    test = DATA[:100].assign(x=DATA["x"].where(DATA.index > 0))
    result = fi.compare({"m": "y ~ x"}, DATA[100:], test=test, indices="auc")
    assert result.about[:2] == [
        f"Outcome: y = 1 ({DATA['y'][1:100].sum()} events in 99 test rows; "
        "1 row with missing x was dropped).",
        f"The model was fitted on 200 training rows ({DATA['y'][100:].sum()} events).",
    ]
    doubled = fi.compare("p", DATA.assign(two=2), y="y", weights="two", indices="auc")
    assert doubled.about == ["Outcome: y = 1 (260 events among 600 subjects in 300 test rows)."]


def test_a_third_partys_methods():
    mine = fi.Method("Doe's exact interval", "Doe (2020)")
    plugins = [
        fi.fit_index(key="given")(lambda bundle: fi.Result(1, lower=0, upper=2, method=mine)),
        fi.fit_index(key="declared", method="Roe's test")(lambda b: fi.Result(1, p_value=0.3)),
        fi.fit_index(key="silent")(lambda bundle: fi.Result(1, lower=0, upper=2)),
        fi.fit_index(key="bare")(lambda bundle: float(bundle.p.mean())),
        fi.pairwise_test(key="duel")(lambda pair: fi.Result(1, p_value=0.3)),
        fi.report_table(key="own")(lambda b: fi.Table({"a": [1]}, methods=["Poe's bands"])),
    ]
    result = fi.compare(["p", "rough"], DATA, y="y", plugins=plugins)
    assert (result["given", "p"].method, result["declared", "p"].method) == (mine, "Roe's test")
    assert result["silent", "p"].method and not result["bare", "p"].method
    assert result.pairs.set_index("test")["method"]["duel"]
    for words in ("Doe's exact interval (Doe 2020)", "Roe's test", "Poe's bands"):
        assert words in result.methods
    assert "percentile" in result.bootstrap(20, seed=1, workers=1)["bare", "p"].method


USED = {
    "Vuong": {"fits"},
    "paired t": {"columns"},
    "Mancl": {"clusters"},
    "Rao and Scott": {"clusters", "survey"},
    "jackknife": {"clusters", "survey"},
    "influence function": {"columns", "folds"},
    "Korn": {"columns"},
    "Nadeau": {"folds"},
    "Rubin": set(),
    "Bartlett": set(),
    "Newcombe": set(),
    "bootstrap": set(),
}


@pytest.mark.slow
def test_the_paragraph_names_only_the_methods_used():
    names = ["fits", "columns", "clusters", "survey", "folds"]
    assert {word: {n for n in names if word in result_of(n).methods} for word in USED} == USED
    assert "Rubin's rules" in result_of("imputations").methods
    assert "Bartlett" in result_of("few rows").methods
    alone = fi.compare("p", DATA, y="y", indices="brier").methods
    assert "300 subjects with 130 events" in alone
    assert alone.split("\n\n")[1].split("\n") == [WORKS["Brier (1950)"], WORKS["Hampel (1974)"]]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["few rows", "survey", "imputations", "bootstrap", "folds"])
def test_the_paragraph_survives_json(name, tmp_path):
    result = result_of(name)
    result.save(tmp_path / "a.json")
    loaded = fi.load(tmp_path / "a.json")
    assert loaded.methods == result.methods
    assert flat(result.methods) in flat(loaded.render(show="methods"))
    assert list(loaded.pairs["method"]) == list(result.pairs["method"])


def test_html_and_word_end_with_the_methods(tmp_path):
    result = fi.compare(["p", "rough"], DATA, y="y", indices=["auc", "brier"])
    result.save(tmp_path / "a.docx", show=["matrix", "pairs"])
    word = " ".join(own.text for own in docx.Document(tmp_path / "a.docx").paragraphs)
    page = html.unescape(re.sub("<[^>]*>", " ", result.render("html", show=["matrix", "pairs"])))
    for text in (word, page.rpartition("Computed with")[0]):
        assert flat(text).endswith(f"Methods {flat(result.methods)}")


@pytest.mark.parametrize("format", ["text", "markdown", "latex", "html"])
def test_the_verdict_keeps_its_test_in_every_format(format):
    """The verdict quotes the p-value, and the Methods paragraph names the test."""
    losses = [-stats.bernoulli.logpmf(DATA["y"], DATA[name]) for name in ("p", "rough")]
    small, large = (smf.logit(FITS[name], DATA).fit(disp=0) for name in "ab")
    ratio = stats.chi2.sf(2 * (large.llf - small.llf), large.df_model - small.df_model)
    for name, test, p_value in [
        ("columns", "the paired t test", stats.ttest_rel(*losses).pvalue),
        ("fits", "the likelihood-ratio chi-square test", 3 * ratio),  # Bonferroni, for 3 pairs.
    ]:
        result = result_of(name)
        words = f"p = {p_value:.3f}".replace("0.", ".")
        assert words in result.verdict and f"compared using {test}" in result.methods
        assert words in flat(result.render(format, show="matrix"))


def test_every_built_in_citation_has_its_reference():
    citation = re.compile(r"""["']([A-Z][^"\n()]* \((?:19|20)\d\d\))"[,)\]\n]""")
    sources = [path for folder in ("core", "plugins") for path in (ROOT / folder).rglob("*.py")]
    cited = {own for path in sources for own in citation.findall(path.read_text("utf-8"))}
    assert len(cited) > 40 and cited - WORKS.keys() == set()
    for short, full in WORKS.items():
        assert full.startswith(short.split()[0].rstrip(",")) and short[-6:] in full


WITH_VARIANCE = {
    "compare": lambda **given: fi.compare("y ~ x", DATA, **given),
    "test": lambda **given: fi.compare("y ~ x", DATA, test=DATA[:150], **given),
    "by": lambda **given: fi.compare("y ~ x", DATA, by="g", **given),
    "fitted": lambda **given: fi.compare(smf.logit("y ~ x", DATA).fit(disp=0), DATA, **given),
    "imputation": lambda **given: fi.compare("y ~ x", STACK, imputation="m", **given),
    "bootstrap": lambda **given: fi.compare("y ~ x", DATA, **given).bootstrap(5, seed=1, workers=1),
    "validate": lambda **given: fi.validate("y ~ x", DATA, repeats=1, seed=1, workers=1, **given),
    "stepwise": lambda **given: fi.stepwise("y", ["x"], DATA, **given),
}


@pytest.fixture(scope="module")
def errors():
    """Of the slope: GEE's sandwich lacks only the factor G / (G - 1)."""
    fit = smf.gee("y ~ x", "site", DATA, family=Binomial()).fit(cov_type="bias_reduced")
    plain = fit.standard_errors("robust")[1] * np.sqrt(20 / 19)
    return {"auto": fit.bse["x"], "sandwich": plain}


@pytest.mark.parametrize("name", WITH_VARIANCE)
def test_variance_works_or_is_refused(name, errors):
    call = functools.partial(WITH_VARIANCE[name], indices="brier")
    for variance, expected in errors.items():
        result = call(cluster="site", variance=variance)
        assert result.table("coefficients")["std_error"].iloc[-1] == pytest.approx(expected)
        assert ("Mancl" in result.methods) == (variance == "auto")
    with pytest.raises(fi.InputError, match="variance= applies only with cluster="):
        call(variance="sandwich")
    with pytest.raises(fi.InputError, match="variance.*'sandwich'"):
        call(cluster="site", variance="robust")


def test_variance_elsewhere(errors, command):
    import dask.dataframe as dd

    fit = fi.bundles({"m": "y ~ x"}, DATA, cluster="site", variance="sandwich")["m"].fit
    assert np.sqrt(fit.covariance[1, 1]) == pytest.approx(errors["sandwich"])
    DATA.to_csv("a.csv", index=False)
    words = "a.csv y~x --cluster site --variance sandwich --indices n -o a.json"
    assert command("compare", *words.split()).code == 0
    assert fi.load("a.json").coefficients["std_error"][1] == pytest.approx(errors["sandwich"])
    surveyed = fi.compare(FITS, DATA, variance="sandwich", indices="n", **SURVEY)
    pd.testing.assert_frame_equal(surveyed.coefficients, result_of("survey").coefficients)
    with pytest.raises(fi.InputError, match="variance"):
        fi.compare("p", dd.from_pandas(DATA, npartitions=2), y="y", variance="sandwich")
