"""Where features meet, a table says what the index or the other tables say."""

import numpy as np
import pandas as pd
import pytest

import fitindex as fi
from support import load

AT = {"time": "days", "horizon": 1500}


def test_classes_expects_events_of_the_censored_too():
    data = load("gbsg.csv")
    data["p"] = 0.1 + 0.8 * data.days.rank(pct=True)
    result = fi.compare({"p": "p"}, data, y="status", indices=["oe_ratio"], **AT)
    risk, mean = 0.4486387155, data.p.mean()  # From survfit.
    expected = [(1 - risk) / (1 - mean), risk / mean]
    assert result.table("classes")["oe_ratio"].tolist() == pytest.approx(expected)


def test_regression_says_that_its_count_of_the_fit_lacks_the_censored():
    data = load("gbsg.csv")
    train = data[:400]
    table = fi.compare("status ~ age", train, test=data[400:], **AT).table("regression")
    row = table[(table["part"] == "fit") & (table["term"] == "n")].iloc[0]
    assert row["estimate"] == ((train.status == 1) | (train.days >= 1500)).sum()
    assert row["aside"] == "(excluding censored)"


def test_odds_ratios_withholds_the_test_of_a_curve_in_a_crowded_fit():
    random = np.random.default_rng(1)
    data = pd.DataFrame(random.normal(size=(40, 2)), columns=["x", "u"]).assign(y=[0, 1] * 20)
    result = fi.compare("y ~ rcs(x, 6) + rcs(u, 6) + x:u", data)
    table = result.table("odds_ratios")[:2]
    assert table["p_value"].isna().all()
    assert all("many_parameters" in note.codes for note in table["note"])
