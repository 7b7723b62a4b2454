import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx  # noqa: PT013
from sklearn import metrics

import fitindex as fi
from fitindex import testing
from fitindex_plugins.plots.subgroups import subgroups
from support import simulated

DATA = simulated(1300)


def in_groups(count, data=DATA, **arguments):
    data = data.assign(site=[f"s{at % count:02d}" for at in range(len(data))])
    return fi.compare("p", data, y="y", by="site", **arguments), data


def diamonds(axes):
    return [own.get_xy()[:3, 0] for own in axes.patches if own.get_zorder() == 3]


def test_the_forest_has_counts_values_and_the_pooled_table():
    result, data = in_groups(6)
    (axes,) = result.figure("subgroups", index="auc").axes
    parts = list(data.groupby("site"))
    assert [own.get_text() for own in axes.get_yticklabels()] == [
        *(f"{name}  ({rows['y'].sum()} / {len(rows)})" for name, rows in parts),
        "Pooled",
    ]
    areas = [metrics.roc_auc_score(rows["y"], rows["p"]) for _, rows in parts]
    assert list(axes.lines[0].get_xdata()) == approx(areas)
    row = result.table("pooled", indices="auc").iloc[0]
    assert list(diamonds(axes)[0]) == approx(list(row[["lower", "value", "upper"]]))
    assert list(axes.lines[1].get_xdata()) == approx([row.prediction_lower, row.prediction_upper])


def test_it_pools_only_enough_independent_centres():
    few, _ = in_groups(3)
    assert not diamonds(few.figure("subgroups").axes[0])
    assert diamonds(few.plot("subgroups", Figure().add_subplot(), pool=True))
    shared = in_groups(6, cluster=DATA.index % 25)[0].figure("subgroups")
    assert not diamonds(shared.axes[0]) and "share clusters" in shared.get_label()


def test_no_events_is_an_arrow_on_the_log_axis():
    result, _ = in_groups(6, DATA.assign(y=DATA["y"] * (DATA.index % 6 > 0)))
    figure = result.figure("subgroups", index="oe_ratio")
    assert figure.axes[0].get_xscale() == "log"
    assert "<" in [line.get_marker() for line in figure.axes[0].lines]
    # That centre has a count to pool, but no AUC.
    assert "Poisson-normal." in figure.get_label() and "omitting" not in figure.get_label()
    assert "omitting 1 " in result.figure("subgroups", index="auc").get_label()


def test_the_caption_says_why_an_index_is_not_pooled():
    result, _ = in_groups(6, cluster=DATA.index % 6)
    caption = result.figure("subgroups", index="sensitivity").get_label()
    reason = "Fewer than two centres have a standard error."
    assert f'Sensitivity (recall) is not pooled for model "p". {reason}' in caption
    assert "{" not in caption


def test_very_many_subgroups_are_sorted_and_unnamed():
    (axes,) = in_groups(65, indices="auc")[0].figure("subgroups").axes
    values = axes.lines[0].get_xdata()
    assert len(values) == 65 and (np.diff(values) >= 0).all() and len(axes.get_yticks()) == 1


def test_a_report_draws_many_subgroups_together():
    result, _ = in_groups(9, indices="auc")
    assert "The 9 subgroups are drawn together." in result.render("html", show="roc")
    panels = result.figure("roc").axes
    events = DATA["y"][::9].sum()
    assert len(panels) == 9 and panels[0].texts[0].get_text() == f"145 subjects, {events} events"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("by", "title"), [("g", "Subgroups"), ("code", "Subgroups"), ("x", "AUC by x")]
)
def test_a_report_has_the_plot_that_suits_its_subgroups(by, title):
    others = ["roc", "calibration", "classification", "decision"]
    result = fi.compare("p", DATA.assign(code=DATA.index % 3), y="y", by=by, exclude=others)
    page = result.render("html", show="plots")
    assert page.count("<figure") == 1 and title in page


def test_trend_joins_only_what_has_an_order():
    def lines(by):
        axes = fi.compare("p", DATA, y="y", by=by).figure("trend").axes[0]
        return [(len(own.get_xdata()), own.get_linestyle()) for own in axes.lines]

    assert lines("g") == [(3, "None")]
    assert lines(pd.Series(DATA["x"]).mask(DATA.index < 99)) == [(4, "-"), (1, "None")]


def test_a_small_group_has_a_few_unjoined_points_of_calibration():
    data = DATA[:60].assign(y=[1] * 3 + [0] * 57)
    points = fi.compare("p", data, y="y").figure("calibration").axes[0].lines[1]
    thirds = data.sort_values("p")["y"].to_numpy().reshape(3, 20).mean(axis=1)
    assert points.get_linestyle() == "None" and list(points.get_ydata()) == approx(list(thirds))


@pytest.mark.slow
def test_it_conforms():
    testing.check_plot(subgroups)
