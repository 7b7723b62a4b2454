"""Clusters, strata, sampling weights and imputations. test_r_values.py has R's numbers for them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import linalg, stats
from scipy.special import expit, logit, ndtr

import fitindex as fi
from support import assert_same, at_most, flat, load, pair, simulated

DATA = simulated(200).assign(id=np.arange(200), w=lambda d: 1 + 3 * d["p"])
REPEATED = pd.concat([DATA] * 4, ignore_index=True)
STACK = load("pima_imputed.csv")


@fi.fit_index(label="Mean gap")
def gap(bundle):
    return float(np.mean(bundle.y - bundle.p))


def test_copies_of_a_subject_add_nothing():
    models, keys = ["p", "rough"], ["auc", "brier", "gap"]
    result = fi.compare(models, REPEATED, y="y", cluster="id", indices=keys, plugins=[gap])
    single = fi.compare(models, DATA, y="y")
    assert result["gap", "p"].std_error == pytest.approx(stats.sem(DATA["y"] - DATA["p"]))
    assert result["auc", "p"].std_error == pytest.approx(single["auc", "p"].std_error, rel=0.02)
    y, event = DATA["y"].to_numpy(), DATA["y"].to_numpy() == 1
    p, rough = (DATA[model].to_numpy() for model in models)
    wins = [np.sign(own[event, None] - own[~event]) / 2 for own in (p, rough)]
    delong = np.hypot(*(stats.sem((wins[1] - wins[0]).mean(axis)) for axis in (0, 1)))
    assert pair(result, "delong").std_error == pytest.approx(delong, rel=0.02)
    assert pair(result, "brier").std_error == pytest.approx(
        stats.sem((y - rough) ** 2 - (y - p) ** 2)
    )


def test_a_stratified_weighted_mean_has_the_textbook_variance():
    data = DATA.assign(w=DATA["g"].map({"a": 1.0, "b": 3.0, "c": 9.0}), loss=(DATA.y - DATA.p) ** 2)
    by = data.groupby("g").agg(w=("w", "sum"), n=("w", "size"), variance=("loss", "var"))
    expected = np.sqrt(((by["w"] / by["w"].sum()) ** 2 * by["variance"] / by["n"]).sum())
    result = fi.compare("p", data, y="y", strata="g", sampling_weights="w", indices="brier")
    assert result["brier", "p"].std_error == pytest.approx(expected, rel=1e-6)
    assert result.bootstrap(1000, seed=1)["brier", "p"].std_error == pytest.approx(
        expected, rel=0.08
    )


def test_many_clusters_are_left_out_in_groups():
    data = simulated(6000).assign(id=np.arange(6000) // 2)
    expected = stats.sem(((data["y"] - data["p"]) ** 2).groupby(data["id"]).mean())
    result = fi.compare("p", data, y="y", cluster="id", indices="brier", exclude="ranking")
    assert result["brier", "p"].std_error == pytest.approx(expected, rel=0.1)


def test_the_order_of_weighted_rows_does_not_matter():
    data = simulated(450).assign(w=lambda d: 1 + d["rough"])
    first, second = (
        fi.compare("p", own, y="y", sampling_weights="w", indices="auc")
        for own in (data, data.sample(frac=1, random_state=0))
    )
    assert_same(first, second)


def test_grouped_rows_with_sampling_weights_count_their_subjects():
    rows = simulated(900, decimals=0).assign(w=lambda d: 2 + d["x"].abs())
    grouped = rows.groupby(["x", "z", "w"])["y"].agg(y="sum", n="size").reset_index()
    first = fi.compare("y ~ x + z", rows, sampling_weights="w", indices="brier")
    second = fi.compare("y ~ x + z", grouped, trials="n", sampling_weights="w", indices="brier")
    np.testing.assert_allclose(first.coefficients["std_error"], second.coefficients["std_error"])
    assert first.to_frame()["std_error"][0] == pytest.approx(
        second.to_frame()["std_error"][0], rel=0.15
    )


def mancl_derouen(risks, theta, y, clusters):
    """Their standard errors, with each cluster's whole matrices D, V and H written out."""
    p, steps = risks(theta), 1e-6 * np.eye(len(theta))
    slopes = np.stack([(risks(theta + h) - risks(theta - h)) / 2e-6 for h in steps], axis=-1)
    parts = []
    for cluster in np.unique(clusters):
        own = np.asarray(clusters == cluster)
        d = slopes[own].reshape(-1, len(theta))
        v = linalg.block_diag(*(np.diag(row) - np.outer(row, row) for row in p[own]))
        parts.append((d, d.T @ np.linalg.inv(v), (y - p)[own].ravel()))
    bread = np.linalg.inv(sum(dv @ d for d, dv, _ in parts))
    moves = [
        bread @ dv @ np.linalg.solve(np.eye(len(d)) - d @ bread @ dv, residuals)
        for d, dv, residuals in parts
    ]
    return np.linalg.norm(moves, axis=0)


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_the_sandwich_for_three_classes(family):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    data = DATA.assign(k=np.digitize(DATA["x"] + 2 * DATA["z"], [-1, 1]), site=DATA["id"] // 5)
    if family == "ordinal":
        fit = OrderedModel(data["k"], data[["x"]], distr="logit").fit(method="newton", disp=0)
    else:
        fit = sm.MNLogit(data["k"], sm.add_constant(data[["x"]])).fit(disp=0)
    params = np.asarray(fit.params).ravel("F")
    totals = pd.DataFrame(fit.model.score_obs(params)).groupby(data["site"]).sum().to_numpy()
    bread = np.linalg.inv(fit.model.hessian(params))
    expected = np.sqrt(np.diag(bread @ totals.T @ totals @ bread) * 40 / 39)
    model, count = fi.Formula("k ~ x", family=family), 1 if family == "ordinal" else 4
    found = fi.compare(model, data, cluster="site", variance="sandwich").coefficients
    np.testing.assert_allclose(found["std_error"][:count], expected[:count], rtol=1e-4)

    def risks(theta):
        return fit.model.predict(theta.reshape(fit.params.shape, order="F"))[:, 1:]

    expected = mancl_derouen(risks, params, np.eye(3)[data["k"], 1:], data["site"])
    found = fi.compare(model, data, cluster="site").coefficients
    np.testing.assert_allclose(found["std_error"][:count], expected[:count], rtol=1e-5)
    assert (found["df"] == 39).all()


def test_subgroups_and_test_sets_take_the_design():
    result = fi.compare("p", REPEATED, y="y", cluster="id", by="g", indices="brier")
    own = DATA[DATA["g"] == "a"]
    expected = stats.sem((own["y"] - own["p"]) ** 2)
    assert result["brier", "p", "a"].std_error == pytest.approx(expected, rel=0.02)
    tested = fi.compare({"m": "y ~ x"}, DATA, test=REPEATED, cluster="id", indices="brier")
    errors = (smf.logit("y ~ x", DATA).fit(disp=0).predict() - DATA["y"]) ** 2
    assert tested["brier", "m"].std_error == pytest.approx(stats.sem(errors))


@pytest.mark.slow
def test_tests_without_a_valid_form_are_withheld():
    result = fi.compare({"a": "y ~ x", "b": "y ~ z"}, REPEATED, cluster="id", indices="all")
    for key in ("hosmer_lemeshow", "pearson", "wald", "stukel", "bic", "aicc"):
        assert "needs_independence" in result[key, "a"].codes
    assert pair(result, "vuong").status == "undefined"
    assert pair(result, "delong").code == "apparent"  # The fits are not nested.
    assert result.best == ["a", "b"] and "no_valid_test" in result.verdict.codes


def test_few_clusters_have_their_caveat_with_or_without_the_bootstrap():
    result = fi.compare("y ~ x", DATA, cluster="g")
    for each_result in (result, fi.compare("y ~ x", DATA).bootstrap(20, seed=1, cluster="g")):
        inferred = each_result.to_frame().dropna(subset=["lower", "p_value"], how="all")
        assert "auc" in set(inferred["index"])
        assert inferred["code"].str.contains("few_clusters").all()
        assert (each_result.coefficients["df"] == 2).all()
        assert flat(each_result).count("so few clusters") == 1


def test_a_single_cluster_and_lonely_strata_are_named():
    result = fi.compare("y ~ x", DATA.assign(c=1), cluster="c")
    assert result.to_frame()[["lower", "p_value"]].isna().all(axis=None)
    assert result.coefficients[
        "std_error"
    ].isna().all() and "too few clusters for intervals or tests (1" in flat(result)
    lonely = DATA.assign(s=np.where(DATA["id"] < 5, "north", "south"), c=DATA["id"] // 5)
    with pytest.raises(fi.FitIndexError, match="stratum 'north' has only one cluster"):
        fi.compare("y ~ x", lonely, cluster="c", strata="s")
    with pytest.raises(fi.FitIndexError, match="cluster is missing in 1 row"):
        fi.compare("y ~ x", DATA.assign(id=DATA["id"].mask(DATA["id"] == 3)), cluster="id")


def test_values_alone_need_no_replicates():
    calls = []
    counted = fi.fit_index(key="counted")(lambda bundle: calls.append(1) or 0.5)
    fi.compare("p", REPEATED, y="y", cluster="id", plugins=[counted]).matrix  # noqa: B018
    assert len(calls) == 1


def test_sorting_the_table_later_does_not_move_the_clusters():
    data = REPEATED.copy()
    result = fi.compare("p", data, y="y", indices="auc")
    before = result.bootstrap(50, seed=1, cluster="id")
    data.sort_values("x", inplace=True)
    assert_same(result.bootstrap(50, seed=1, cluster="id"), before)


def test_the_bootstrap_keeps_the_paired_tests():
    plain = fi.compare(["p", "rough"], DATA, y="y")
    result = plain.bootstrap(50, seed=1)
    for test in ("delong", "brier", "log_loss"):
        assert pair(result, test).p_value == pair(plain, test).p_value


@pytest.mark.slow
def test_intervals_of_indices_that_chance_inflates():
    rng, ks, ece = np.random.default_rng(0), [], []
    for _ in range(40):
        y = np.repeat([1, 0], [50, 950])
        result = fi.compare({"m": expit(rng.normal(size=1000) + y)}, y=y, indices="ks")
        own = result.bootstrap(100, seed=1, workers=1)["ks", "m"]
        ks.append(own.lower <= 2 * ndtr(0.5) - 1 <= own.upper)
        p = expit(rng.normal(-1, 1.2, 500))
        result = fi.compare({"m": p}, y=rng.random(500) < p, indices="ece")
        own = result.bootstrap(100, seed=1, workers=1)["ece", "m"]
        ece.append(own.lower == 0 < own.value < own.upper)
    # Bias-corrected percentiles were chosen for covering KS 89% of the time.
    assert at_most(~np.array(ks), 0.11) and np.mean(ece) >= 0.9


def test_the_bootstrap_of_training_rows_corrects_nothing():
    plain = fi.compare({"m": "y ~ x + z"}, DATA, indices="mcfadden")
    result = plain.bootstrap(100, seed=1, workers=1)
    own = result["mcfadden", "m"]
    assert own.value == pytest.approx(smf.logit("y ~ x + z", DATA).fit(disp=0).prsquared)
    assert own.lower < own.value < own.upper and np.isnan(own.corrected)
    assert "apparent" in own.method


def test_pooled_tests_agree_with_mice():
    """The p-values are those of mice::D2(use = "likelihood")."""
    models = {"a": "type ~ glu + bmi", "b": "type ~ glu + bmi + skin + bp"}
    result = fi.compare(models, STACK, imputation="imputation")
    assert pair(result, "lr").p_value == pytest.approx(0.9618286, rel=1e-4)
    assert result.terms.set_index(["model", "term"])["p_value"]["b", "bmi"] == pytest.approx(
        0.004374582, rel=1e-4
    )


def test_identical_imputations_give_the_plain_results():
    stack = pd.concat([DATA.assign(m=at) for at in range(4)])
    pooled = fi.compare(["p", "rough", "y ~ x"], stack, imputation="m")
    plain = fi.compare(["p", "rough", "y ~ x"], DATA)
    pd.testing.assert_frame_equal(pooled.matrix, plain.matrix)
    for table in ("coefficients", "matrix", "pairs"):
        np.testing.assert_allclose(
            pooled.table(table)["std_error"], plain.table(table)["std_error"]
        )


def test_a_pooled_subgroup_has_the_df_of_its_own_clusters():
    data = DATA.assign(site=DATA["id"] // 4, part=np.where(DATA["id"] < 40, "few", "many"))
    stack = pd.concat([data.assign(m=at) for at in (1, 2, 3)])
    result = fi.compare(
        ["p", "rough"],
        stack,
        y="y",
        imputation="m",
        cluster="site",
        by="part",
        indices=["auc", "brier"],
    )
    pairs = result.pairs.query("group == 'few' and test == 'brier'")
    cell, df = result["auc", "p", "few"], 9 * 10 / 12  # Barnard and Rubin's, for 10 clusters.
    width = logit(cell.upper) - logit(cell.lower)
    errors = [width * cell.value * (1 - cell.value) / cell.std_error]
    errors += list((pairs["upper"] - pairs["lower"]) / pairs["std_error"])
    assert errors == pytest.approx([2 * stats.t.ppf(0.975, df)] * 2, rel=1e-3)


def test_a_subgroup_that_some_imputations_lack_is_drawn_without_a_band():
    parts = [np.where(DATA["id"] < size, "rare", "usual") for size in (60, 0)]
    stack = pd.concat([DATA.assign(m=at, part=part) for at, part in enumerate(parts, 1)])
    result = fi.compare("p", stack, y="y", imputation="m", by="part")
    rare, usual = result.figure("decision").axes
    assert "rare" in rare.get_title() and rare.lines and usual.lines


def test_imputing_widens_the_intervals_of_any_index():
    noisy = [DATA.assign(m=at, p=DATA["p"] * (0.7 + 0.1 * at)) for at in (1, 2, 3)]
    result = fi.compare("p", pd.concat(noisy), y="y", imputation="m", indices="gap", plugins=[gap])
    gaps = [own["y"] - own["p"] for own in noisy]
    within, between = np.mean([stats.sem(g) ** 2 for g in gaps]), np.var(np.mean(gaps, 1), ddof=1)
    found = result.bootstrap(400, seed=1)["gap", "p"].std_error
    assert found == pytest.approx(np.sqrt(within + 4 / 3 * between), rel=0.05)


@pytest.mark.parametrize("name", ["imputation", "Imputation_", ".imp", "_mi_m", "copy"])
def test_a_stack_is_not_taken_for_more_subjects(name):
    data = STACK.rename(columns={"imputation": name})
    with pytest.raises(fi.FitIndexError, match="several imputations.*Pool them"):
        fi.compare("type ~ glu", data)
    with pytest.raises(fi.FitIndexError, match="formulas with impute="):
        fi.validate("type ~ glu", data)


def test_a_stack_of_only_the_incomplete_rows_is_refused():
    short = STACK[(STACK["imputation"] == 0) | (STACK.index % 300 < 50)]
    with pytest.raises(fi.FitIndexError, match="must be a whole data set.*flong"):
        fi.compare("type ~ glu", short, imputation="imputation")


@pytest.mark.slow
def test_the_command_takes_designs_and_imputations(command):
    STACK.to_csv("stack.csv", index=False)
    assert "several imputations" in command("compare", "stack.csv", "type ~ glu").err
    assert (
        "Pooled over 5"
        in command("compare", "stack.csv", "type ~ glu", "--imputation", "imputation").out
    )
    load("nhanes.csv").to_csv("survey.csv", index=False)
    design = ["--cluster", "psu", "--strata", "stratum", "--sampling-weights", "weight"]
    assert "31 clusters in 15 strata" in command("compare", "survey.csv", "high ~ age", *design).out


def test_a_test_of_a_factor_does_not_depend_on_its_reference_level():
    data = simulated(600).assign(id=lambda d: (24 * (d.index / 600) ** 2).astype(int))
    found = [
        fi.compare(f"y ~ x + C(id % 4, Treatment({level}))", data, cluster="id").terms["p_value"][1]
        for level in range(4)
    ]
    assert 0 < found[0] < 1 and found == pytest.approx([found[0]] * 4)


def test_imputations_numbered_from_0_are_refused():
    data = simulated(100)
    stack = pd.concat([data.assign(x=data["x"] + at / 9, i=at) for at in range(3)])
    with pytest.raises(fi.InputError, match="Number the imputations from 1"):
        fi.compare("y ~ x", stack, imputation="i")
