"""The tables and plots of classes, against scikit-learn, statsmodels and direct computation."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

import fitindex as fi
from support import approx, flat


def drawn(count, n=600):
    random = np.random.default_rng(count)
    logits = 2 * random.normal(size=(n, count))
    return (logits + random.gumbel(size=logits.shape)).argmax(axis=1), special.softmax(logits, 1)


def compared(y, p, **more):
    return fi.compare({"m": p}, y=y, indices=["log_loss"], **more)


@pytest.mark.parametrize("count", [2, 4])
def test_each_class_agrees_with_scikit_learn_under_weights(count):
    y, p = drawn(count)
    weights, guess = np.arange(len(y)) % 3 + 1, p.argmax(axis=1)
    result, each = compared(y, p, weights=weights), np.eye(count)[y]
    table = result.table("classes")
    expected = metrics.precision_recall_fscore_support(y, guess, sample_weight=weights)
    assert table[["ppv", "sensitivity", "f1", "subjects"]].T.to_numpy() == approx(
        np.array(expected)
    )
    areas = metrics.roc_auc_score(each, p, average=None, sample_weight=weights)
    assert table["auc"].to_numpy() == approx(areas)
    assert table["oe_ratio"].to_numpy() == approx(weights @ each / (weights @ p))
    cells = metrics.confusion_matrix(y, guess, sample_weight=weights)
    assert result.table("confusion")["subjects"].to_numpy() == approx(cells.ravel())
    assert result.table("confusion")["share"].to_numpy() == approx(
        (cells.T / cells.sum(1)).T.ravel()
    )
    (rejections, alarms), (misses, hits) = metrics.multilabel_confusion_matrix(
        y, guess, sample_weight=weights
    ).transpose(1, 2, 0)
    for key, part, rest in [
        ("sensitivity", hits, misses),
        ("ppv", hits, alarms),
        ("specificity", rejections, alarms),
        ("f1", hits, misses + alarms),
    ]:
        ends = np.array(proportion_confint(part, part + rest, method="wilson"))
        ends = 2 * ends / (1 + ends) if key == "f1" else ends
        assert table[[f"{key}_lower", f"{key}_upper"]].T.to_numpy() == approx(ends)
    alone = fi.compare({"m": p[:, 0]}, y=y == 0, weights=weights, indices=["auc", "oe_ratio"])
    for key in ("auc", "oe_ratio"):
        ends = alone[key, "m"].lower, alone[key, "m"].upper
        assert tuple(table.loc[0, [f"{key}_lower", f"{key}_upper"]]) == approx(ends)


def test_intervals_are_withheld_under_a_design_and_on_training_rows():
    y, p = drawn(3)
    seen = compared(y, fi.Predictions(p, n_params=4))
    for result in (compared(y, p, cluster=np.arange(len(y)) // 10), seen):
        assert result.table("classes").filter(regex="lower|upper").isna().all(axis=None)
        assert "No intervals" in flat(result.render("text", show="classes"))
    assert "intervals" not in seen.figure("reliability").get_label()


def test_a_report_of_many_classes_leads_with_the_worst():
    y, p = drawn(30, 1500)
    names = np.array([f"kind{at:02}" for at in range(30)])
    result = compared(names[y], p)
    text = result.render("text", show="classes").partition("Subjects")[2]
    worst = metrics.f1_score(y, p.argmax(axis=1), average=None).argmin()
    assert text.count("kind") == 10 and text[text.index("kind") :].startswith(names[worst])
    assert 'result.table("classes")' in text and len(result.table("classes")) == 30
    assert result.table("confusion")["subjects"].sum() == 1500
    cells = metrics.confusion_matrix(y, p.argmax(axis=1))
    axes = result.figure("confusion", classes=["kind07", "kind02"]).axes[0].child_axes[0]
    assert "% of the row" in axes.get_xlabel()
    shares = cells[[7, 2]][:, [7, 2]] / cells[[7, 2]].sum(axis=1, keepdims=True)
    shades = np.asarray(axes.images[0].get_array()) ** 2 / 100
    assert shades == approx(np.column_stack([shares, 1 - shares.sum(axis=1)]))
    with pytest.raises(fi.InputError, match="not a class"):
        result.figure("calibration", classes=["other"])
    middle = (special.expit(-1) < p) & (p <= 0.5)
    point = p[middle].mean(), np.eye(30)[y][middle].mean()
    assert approx(point) in map(tuple, result.figure("calibration").axes[0].lines[1].get_xydata())


def test_ordered_classes_stay_in_order():
    y, p = drawn(25)
    names = [f"kind{at:02}" for at in range(25)]
    result = compared(pd.Categorical.from_codes(y, names, ordered=True), p)
    text = result.render("text", show="classes").partition("Subjects")[2]
    shown = [word for word in text.split() if word in names]
    assert len(shown) == 10 and shown == sorted(shown)


def test_labels_name_the_classes_and_survive_saving(tmp_path):
    y, p = drawn(3)
    result, labels = compared(pd.Series(y, name="y"), p), {"y[0]": "note", "y[1]": "Mild"}
    result.save(tmp_path / "saved.json", labels=labels)
    text = fi.load(tmp_path / "saved.json").render("text", show=["classes", "confusion"])
    assert text.count("  note") == text.count("Mild") == 3  # A class, a row and a column.
    axes = result.figure("confusion", labels=labels).axes[0].child_axes[0]
    assert [own.get_text() for own in axes.get_yticklabels()] == ["note", "Mild", "2"]


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 3])
def test_they_are_in_the_report_of_more_than_two_classes_only(count):
    result = compared(*drawn(count, 100))
    page = result.render("html")
    for part in (
        ">Classes</h2>",
        ">Classification table</h2>",
        'alt="Confusion"',
        'alt="Reliability"',
    ):
        assert (part in page) == (count > 2)
    y, p = drawn(count, 100)
    page = fi.compare({"m": fi.Predictions(p)}, y=y, indices=["accuracy"]).render("html")
    assert (">Accuracy: table</h2>" in page) == (count == 2)
    assert "Classification table" not in str(result)


def test_reliability_has_each_bin_with_its_interval():
    y, p = drawn(3)
    rows = pd.DataFrame({"said": p.max(axis=1), "right": p.argmax(axis=1) == y})
    bins = rows.groupby(np.ceil(10 * rows["said"]))
    line, _, (bars,) = compared(y, p).figure("reliability").axes[0].containers[0]
    assert np.asarray(line.get_xydata(), float) == approx(bins.mean().to_numpy())
    ends = proportion_confint(bins["right"].sum(), bins.size(), method="wilson")
    assert np.array(bars.get_segments())[:, :, 1] == approx(np.transpose(ends))


def test_dask_gives_all_but_the_auc():
    dask = pytest.importorskip("dask.dataframe")
    y, p = drawn(3)
    data = pd.DataFrame(p).add_prefix("p_").assign(y=y)
    here, there = (
        fi.compare(
            {"m": fi.Predictions(["p_0", "p_1", "p_2"], classes=[0, 1, 2])},
            own,
            y="y",
            indices=["log_loss"],
        )
        for own in (data, dask.from_pandas(data, npartitions=2))
    )
    pd.testing.assert_frame_equal(there.table("confusion"), here.table("confusion"))
    table, expected = there.table("classes"), here.table("classes")
    pd.testing.assert_frame_equal(
        table, expected.assign(auc=np.nan, auc_lower=np.nan, auc_upper=np.nan)
    )
    assert "The AUC is not reported" in flat(there.render("text", show="classes"))
    assert "all 3 classes" in there.figure("calibration").get_label()
    assert "Bars" in there.figure("reliability").get_label()
    assert there.figure("confusion").axes[0].child_axes
