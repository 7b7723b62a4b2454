import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from statsmodels.stats.proportion import proportion_confint

import fitindex as fi
from support import load, simulated


def axes_of(key, models, data, call=None, **options):
    return fi.compare(models, data, **(call or {})).figure(key, **options).axes[0]


def test_observed_along_a_column_that_is_not_in_the_model():
    data = simulated(1000)
    axes = axes_of("observed", "p", data, {"y": "y"}, column="z", bins=5)
    expected = data.groupby(pd.qcut(data["z"], 5), observed=True)[["z", "p", "y"]].mean()
    predicted, observed = axes.lines
    assert predicted.get_xydata() == approx(expected[["z", "p"]].to_numpy())
    assert observed.get_xydata() == approx(expected[["z", "y"]].to_numpy())
    ends = np.array(axes.collections[0].get_segments())[:, :, 1].T
    assert ends == approx(np.array(proportion_confint(200 * expected["y"], 200, method="wilson")))


def test_observed_by_level_keeps_the_rows_that_have_none():
    data = simulated(300).assign(g=lambda d: d["g"].where(d.index > 20))
    axes = axes_of("observed", "y ~ x", data, column="g")
    assert [text.get_text() for text in axes.get_xticklabels()] == ["a", "b", "c", "(missing)"]
    expected = data.groupby("g", dropna=False)["y"].mean().to_numpy()
    assert axes.lines[1].get_xydata()[:, 1] == approx(expected)


def test_intervals_allow_for_clusters():
    def width(data, call):
        bars = axes_of("observed", "p", data, {"y": "y", **call}, column="g").collections[0]
        return np.diff(np.array(bars.get_segments())[:, :, 1]).mean()

    data = simulated(400).assign(person=lambda d: d.index)
    repeated = data.loc[data.index.repeat(9)]
    assert width(repeated, {"cluster": "person"}) == approx(width(data, {}), rel=0.15)


@pytest.mark.parametrize(
    ("column", "reason"), [(None, "Name the column"), ("xx", "Unknown column")]
)
def test_observed_needs_a_column(column, reason):
    with pytest.raises(fi.Undefined, match=reason):
        axes_of("observed", "y ~ x", simulated(100), column=column)


def test_binned_residuals():
    data = simulated(400)
    axes = axes_of("binned_residuals", "p", data, {"y": "y"})
    bins = data.assign(left=data["y"] - data["p"]).groupby(pd.qcut(data["p"], 20), observed=True)
    assert axes.lines[-1].get_xydata() == approx(bins[["p", "left"]].mean().to_numpy())


def test_influence_names_the_rows_with_the_largest_cooks_distances():
    model = "low ~ age + lwt + race + smoke + ptl + ht + ui + ftv"
    axes = axes_of("influence", model, load("birthwt.csv"))
    assert [text.get_text() for text in axes.texts] == ["93", "12", "146"]  # As in R.


@pytest.mark.slow
def test_calibration_has_a_plot_for_each_class():
    data = load("housing.csv")
    parts = axes_of("calibration", fi.Formula("Sat ~ Infl", family="multinomial"), data).child_axes
    shares = pd.crosstab(data["Infl"], data["Sat"], normalize="index")
    assert len(parts) == 3
    for axes in parts:
        expected = np.sort(shares[axes.get_title().removeprefix("Class ")])
        points = axes.lines[1].get_xydata()
        points = points[~np.isnan(points).all(axis=1)]  # A row of NaN breaks the line at a gap.
        assert points == approx(np.column_stack([expected, expected]))
