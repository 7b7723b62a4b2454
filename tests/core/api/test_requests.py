"""What a call asks for is obeyed, or refused by name."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from pytest import approx  # noqa: PT013
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

import fitindex as fi
from support import simulated

DATA = simulated(400)
QUICK = {"seed": 1, "workers": 1}


def test_training_rows_are_ranked_by_the_criterion_that_is_named():
    data = DATA.assign(noise=np.random.default_rng(9).normal(size=400) + 0.35 * DATA.y)
    models = {"small": "y ~ x + z", "large": "y ~ x + z + noise"}
    fits = {name: smf.logit(text, data).fit(disp=0) for name, text in models.items()}
    leaders = {key: min(fits, key=lambda name: getattr(fits[name], key)) for key in ("aic", "bic")}
    assert leaders == {"aic": "large", "bic": "small"}
    for key, leader in leaders.items():
        result = fi.compare(models, data, best_by=key)
        assert result.best[0] == leader and f"lower {key.upper()}" in result.verdict
        assert result.table("ranking").value[0] == approx(getattr(fits[leader], key))


@pytest.mark.parametrize(
    ("models", "best_by", "words"),
    [
        (["y ~ x", "y ~ z"], "auc", "needs test data"),
        (["p", "rough"], "bic", "their training data"),
    ],
)
def test_a_criterion_that_cannot_judge_these_rows_is_refused(models, best_by, words):
    with pytest.raises(fi.InputError, match=f"best_by='{best_by}'.*{words}"):
        fi.compare(models, DATA, y="y", best_by=best_by)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"indices": ["auc", "hosmer_lemeshow"]}, "'hosmer_lemeshow' cannot be validated"),
        ({"indices": ["auc", "delong"]}, "'delong' cannot be validated"),
        ({"options": {"hosmer_lemeshow": {"groups": 5}}}, "'hosmer_lemeshow' cannot be validated"),
        ({"best_by": "bic"}, "'bic' cannot be validated"),
        ({"replicates": 200}, "replicates= does not go"),
        ({"method": "optimism", "folds": 10}, "folds= does not go"),
        ({"method": "optimism", "repeats": 2}, "repeats= does not go"),
        ({"cv": 5, "folds": 3}, "folds= does not go"),
        ({"cv": KFold(3), "repeats": 2}, "repeats= does not go"),
    ],
)
def test_validation_drops_no_request(arguments, words):
    with pytest.raises(fi.InputError, match=words):
        fi.validate("y ~ x", DATA, **arguments)


def test_too_many_replicates_are_refused_at_once():
    with pytest.raises(fi.InputError, match="limit is 100,000"):
        fi.compare("p", DATA, y="y").bootstrap(10**10)


@pytest.mark.parametrize("how", [{"repeats": 1}, {"method": "optimism", "replicates": 10}])
def test_an_equation_has_no_optimism(how):
    models = {"published": fi.Equation("x + z"), "fitted": "y ~ x + z"}
    rows = fi.validate(models, DATA, indices=["auc", "ece"], **how, **QUICK).to_frame()
    published = rows[rows.model == "published"].set_index("index")
    assert (published.optimism == 0).all() and rows[rows.model == "fitted"].optimism.all()
    assert published.corrected["auc"] == approx(roc_auc_score(DATA.y, DATA.x + DATA.z))


def test_the_optimism_method_sets_subgroups_against_the_largest():
    data = DATA.assign(g=["a"] * 60 + ["b"] * 340)
    result = fi.validate("y ~ x", data, by="g", method="optimism", replicates=10, **QUICK)
    first = result.table("subgroups").iloc[0]
    assert (first.against, first.subjects, first.events) == ("b", 60, DATA.y[:60].sum())


def test_rounding_error_gets_no_p_value():
    data, line = simulated(1600).assign(centre=np.arange(1600) % 4), "-1 + x + 0.5 * z"
    models = {"published": fi.Equation(line), "updated": fi.Formula("y ~ 1", offset=line)}
    result = fi.validate(models, data, cluster="centre", indices="calibration_slope", **QUICK)
    slopes = result.pairs.query("test == 'calibration_slope'")
    assert slopes.value.item() == 0 and slopes.p_value.isna().all()


def test_models_that_differ_only_by_rounding_get_no_p_value():
    models = {"raw": "y ~ x + z", "scaled": "y ~ scale(x) + I(z / 3)"}
    pairs = fi.compare(models, DATA, test=simulated(400, 1), tests="all").pairs
    assert not (pairs.p_value < 0.999).any()


@pytest.mark.parametrize("role", ["y", "weights", "cluster", "by", "model"])
def test_an_array_that_fits_both_tables_is_refused(role):
    test = simulated(400, 1)
    model = LogisticRegression().fit(DATA[["x"]], DATA.y)
    array = (DATA.p if role == "model" else DATA.y + (role != "y")).to_numpy()
    arguments = {"model": model, "y": "y", role: array}
    with pytest.raises(
        fi.InputError, match="could belong to the training data or to the test data"
    ):
        fi.compare({"m": arguments.pop("model")}, DATA, test=test, **arguments)


def test_an_array_that_fits_only_the_test_rows_describes_them():
    model = LogisticRegression().fit(DATA[["x"]], DATA.y)
    for training, test in ((DATA[:200], DATA[200:]), (DATA[:300], DATA[300:])):
        result = fi.compare({"m": model}, training[["x"]], y=test.y, test=test[["x"]])
        assert result["auc", "m"].value == approx(roc_auc_score(test.y, test.x))
