"""Subgroups in the verdict and in validation, and folds that were made elsewhere."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pytest import approx  # noqa: PT013
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.model_selection import PredefinedSplit, cross_val_predict

import fitindex as fi
from support import flat, pair, simulated, unpenalised


@pytest.fixture(scope="module")
def held_out():
    data = simulated(900).assign(fold=np.arange(900) % 5)
    for name, columns in {"small": ["x"], "large": ["x", "z"]}.items():
        data[name] = cross_val_predict(
            unpenalised(),
            data[columns],
            data.y,
            cv=PredefinedSplit(data.fold),
            method="predict_proba",
        )[:, 1]
    return data


def codes(result):
    return {code for note in (result.verdict, *result.notes) for code in note.codes}


@pytest.mark.parametrize("design", [{}, {"cluster": np.arange(9000) % 200}])
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda p: p / 1.5, 'Where g is b, model "p" underestimates risk'),
        (
            lambda p: expit(2.5 * logit(p) + 0.4),
            'Where g is b, model "p" gives risks that are too extreme',
        ),
    ],
)
def test_a_miscalibrated_subgroup_is_named(fault, words, design):
    data = simulated(9000)
    assert "weak_subgroup" not in codes(fi.compare("p", data, y="y", by="g", **design))
    data["p"] = data.p.where(data.g != "b", fault(data.p))
    assert words in fi.compare("p", data, y="y", by="g", **design).verdict


def test_a_subgroup_that_points_rank_badly_is_named():
    data = simulated(3000)
    points = fi.Predictions(data.x.where(data.g != "c", data.x.to_numpy()[::-1]), scale="score")
    assert (
        'Where g is c, model "x" discriminates worse'
        in fi.compare(points, data, y="y", by="g").verdict
    )


def test_a_formula_that_lacks_the_subgroup_is_caught_on_its_training_rows():
    data = simulated(3000)
    data["y"] = data.y.where((data.g != "a") | (data.index % 2 == 0), 0)
    assert "Where g is a" in str(fi.compare("y ~ x + z", data, by="g")).replace("\n", " ")
    assert "weak_subgroup" not in codes(fi.compare("y ~ x + z + g", data, by="g"))


def test_a_fault_of_all_the_rows_is_not_put_on_a_subgroup():
    found = codes(fi.compare("p", simulated(9000).eval("p = p / 2"), y="y", by="g"))
    assert "miscalibrated_level" in found and "weak_subgroup" not in found


def test_a_model_that_wins_in_most_subgroups_stays_among_the_best():
    data = simulated(24_000).assign(site=np.minimum(np.arange(24_000) // 1000, 7))
    models = {
        "a": data.p.where(data.site == 7, data.rough),
        "b": data.p.where(data.site < 7, data.rough),
    }
    assert fi.compare(models, data, y="y").best == ["a"]
    result = fi.compare(models, data, y="y", by="site")
    assert result.best == ["a", "b"]
    assert '"b" has the better log loss in 7 of 8 subgroups' in result.verdict
    assert "significantly worse" not in result.verdict


@pytest.mark.slow
def test_many_subgroups_print_counts_and_intervals_and_keep_every_index(tmp_path):
    data = simulated(1200).assign(site=np.arange(1200) % 12)
    result, first = fi.compare("p", data, y="y", by="site"), data[data.site == 0]
    auc = metrics.roc_auc_score(first.y, first.p)
    subgroups, cell = flat(result).split("By site")[1], result["auc", "p", 0]
    interval = f"{cell.lower:.2f}-{cell.upper:.2f}".replace("0.", ".")
    assert f" 0 100 {first.y.sum()} {auc:.3f} {interval} " in subgroups
    assert "Nagelkerke" not in subgroups
    assert result["brier", "p", 0].value == approx(metrics.brier_score_loss(first.y, first.p))
    result.save(tmp_path / "r.json")
    assert str(fi.load(tmp_path / "r.json")) == str(result)


def test_validation_by_subgroup_scores_the_held_out_predictions(held_out, tmp_path):
    models, splits = {"small": "y ~ x", "large": "y ~ x + z"}, PredefinedSplit(held_out.fold)
    result = fi.validate(models, held_out, cv=splits, by="g")
    for group, rows in held_out.groupby("g"):
        squares, found = (rows.y - rows.large) ** 2, result["brier", "large", group]
        assert (found.value, found.std_error) == approx((squares.mean(), stats.sem(squares)))
        auc = metrics.roc_auc_score(rows.y, rows.large)
        assert result["auc", "large", group].value == approx(auc, abs=0.005)
    assert result.verdict.startswith(fi.validate(models, held_out, cv=splits).verdict)
    result.save(tmp_path / "r.json")
    pd.testing.assert_frame_equal(fi.load(tmp_path / "r.json").matrix, result.matrix)
    assert set(result.pairs.group) == {"a", "b", "c"}


def test_noise_is_not_flattered_within_small_subgroups():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(600, 40))).add_prefix("v")
    data = data.assign(y=rng.integers(2, size=600), site=np.arange(600) % 20)
    frame = fi.validate("y ~ .", data, by="site", indices="auc", repeats=1, seed=1).to_frame()
    assert frame.apparent.mean() > 0.6 and frame.corrected.mean() == approx(0.5, abs=0.05)


def test_the_optimism_of_subgroups_adds_up_to_that_of_all(held_out):
    ask = {"method": "optimism", "replicates": 40, "seed": 1, "indices": "brier"}
    parts, whole = (
        fi.validate("y ~ x + z", held_out, by=by, **ask).to_frame() for by in ("g", None)
    )
    sizes = held_out.g.value_counts().sort_index()
    assert np.average(parts.corrected, weights=sizes) == approx(whole.corrected[0], abs=2e-4)


def test_given_folds_get_nadeau_and_bengios_test(held_out):
    result = fi.compare(["small", "large"], held_out, y="y", fold="fold")
    folds = [rows for _, rows in held_out.groupby("fold")]
    gaps = [metrics.log_loss(f.y, f.large) - metrics.log_loss(f.y, f.small) for f in folds]
    found = pair(result, "log_loss")
    assert found.value == approx(np.mean(gaps))
    assert found.std_error == approx(np.std(gaps, ddof=1) * np.sqrt(1 / 5 + 1 / 4))
    areas = [metrics.roc_auc_score(f.y, f.small) for f in folds]
    assert result["auc", "small"].value == approx(np.mean(areas))
    assert "in cross-validation" in result.verdict and "apparent" not in str(result)


@pytest.mark.slow
def test_a_formula_is_refitted_in_the_given_folds(held_out, command):
    matrix = fi.compare({"given": "large", "fitted": "y ~ x + z"}, held_out, fold="fold").matrix
    assert_allclose(*matrix.loc[["auc", "brier", "oe_ratio"]].T.to_numpy(), rtol=1e-6)
    held_out.to_csv("a.csv", index=False)
    ran = command("compare", "a.csv", "small", "large", "--y", "y", "--fold", "fold", "--by", "g")
    result = fi.compare(["small", "large"], held_out, y="y", fold="fold", by="g")
    # The last line says how to get more, in flags or in Python.
    assert ran.out.splitlines()[:-1] == str(result).splitlines()[:-1]


def test_reversed_out_of_fold_predictions_are_ruled_out(held_out):
    result = fi.compare({"m": 1 - held_out.large}, held_out, y="y", fold="fold")
    assert "reversed_ranking" in result.verdict.codes


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"test": simulated(50)}, "fold= cannot be combined with test="),
        ({"imputation": "g"}, "fold= cannot be combined with imputation="),
        ({"rows": "each"}, "fold= cannot be combined with rows="),
        ({"tests": ["delong"]}, "fold= cannot be combined with tests="),
        ({"cluster": np.arange(900) // 10}, "A cluster has rows in several folds"),
        ({"fold": np.zeros(900)}, "fold takes from 2"),
        ({"fold": np.where(np.arange(900) < 2, np.nan, 1)}, "fold is missing in 2 rows"),
    ],
)
def test_what_does_not_go_with_given_folds_is_refused(held_out, arguments, words):
    with pytest.raises(fi.InputError, match=words):
        fi.compare("small", held_out, y="y", **{"fold": "fold", **arguments})


def test_given_folds_are_not_bootstrapped(held_out):
    with pytest.raises(fi.InputError, match="cannot be used with fold"):
        fi.compare("small", held_out, y="y", fold="fold").bootstrap(10)


def test_subgroups_that_are_the_held_out_centres_are_pooled_as_those(held_out):
    ask = {"cluster": "fold", "indices": "auc"}
    by, plain = (fi.validate("y ~ x", held_out, by=own, **ask) for own in ("fold", None))
    pd.testing.assert_frame_equal(by.table("pooled"), plain.table("pooled"))
    areas = [metrics.roc_auc_score(f.y, f.x) for _, f in held_out.groupby("fold")]
    assert_allclose(by.table("subgroups").value, areas)
    assert by.table("subgroups").lower.notna().all()


def test_a_subgroup_may_be_named_missing():
    data = simulated(90).assign(g=["(missing)", None, "b"] * 30)
    counts = fi.compare("p", data, y="y", by="g", indices="n").matrix["p"].droplevel("index")
    assert counts.to_dict() == {"(missing)": 30, "b": 30, "(no value)": 30}


@pytest.mark.parametrize("by", ["x", "quantiles(x, 3)"])
def test_imputations_share_their_ranges(by):
    data, rng = simulated(300), np.random.default_rng(0)
    gaps = data.index % 5 == 0
    stack = pd.concat([data.assign(m=m, x=data.x.mask(gaps, rng.normal(size=300))) for m in (1, 2)])
    result = fi.compare("p", stack, y="y", imputation="m", by=by, indices="n")
    ranges = pd.qcut(stack.x, 4 if by == "x" else 3)
    assert result.matrix["p"].tolist() == (ranges.value_counts(sort=False) / 2).tolist()
    assert (
        len(fi.compare("p", stack, y="y", imputation="m", by=by, indices="auc").matrix.dropna())
        == ranges.nunique()
    )


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["28/01/2024", "15/02/2024", "01/03/2024"], ["2024-01-28", "2024-02-15", "2024-03-01"]),
        (["12/28/23", "2/15/24", "3/1/24"], ["2023-12-28", "2024-02-15", "2024-03-01"]),
        (["28.12.2023", "15.02.2024", "01.03.2024"], ["2023-12-28", "2024-02-15", "2024-03-01"]),
        (["Dec 2023", "Feb 2024", "Apr 2024"], ["2023-12", "2024-02", "2024-04"]),
        (["Dec-23", "Feb-24", "Apr-24"], ["2023-12", "2024-02", "2024-04"]),
        (["12/2023", "02/2024", "10/2024"], ["2023-12", "2024-02", "2024-10"]),
        (["01/12/2023", "01/02/2024", "01/03/2024"], ["01/12/2023", "01/02/2024", "01/03/2024"]),
        (["1.2.10", "1.3.11", "2.1.10"], ["1.2.10", "1.3.11", "2.1.10"]),
    ],
)
def test_dates_written_as_text_are_in_order_of_time(texts, expected):
    result = fi.compare("p", simulated(90).assign(day=texts * 30), y="y", by="day", indices="n")
    assert list(result.matrix.index.unique("group")) == expected


def test_dates_whose_order_is_unknown_are_refused():
    data = simulated(90).assign(day=["01/02/2024", "02/01/2024"] * 45)
    with pytest.raises(fi.InputError, match="day or the month first"):
        fi.compare("p", data, y="y", by="day")
