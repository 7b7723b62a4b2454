"""`where` selects rows, and `id` names them."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013

import fitindex as fi
from support import assert_same, flat, load, simulated

SMALL = pd.DataFrame(
    {
        "age": [20, 55, 60, np.nan, np.nan, 70],
        "sex": ["f", "m", "f", "f", "m", None],
        "in care": [1, 0, 1, 0, 0, 1],
        "y": [0, 1, 0, 1, 0, 1],
        "p": 0.5,
    }
)


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("age >= 55", [1, 2, 5]),
        ("not age >= 55", [0]),
        ("sex != 'f'", [1, 4]),
        ("age >= 55 and sex == 'f'", [2]),
        ("age >= 55 & sex == 'f'", [2]),
        ("age >= 55 | sex == 'f'", [0, 1, 2, 3, 5]),
        ("~(age >= 55 & sex == 'f')", [0, 1, 4]),
        ("20 < age <= 60", [1, 2]),
        ("sex not in ['m', 'a & b']", [0, 2, 3]),
        ("age in (20, 70)", [0, 5]),
        ("age.isna()", [3, 4]),
        ("`in care` == 0", [1, 3, 4]),
        ("in care", [0, 2, 5]),
        ("`in care` and age.notna()", [0, 2, 5]),
        ("55 <= age", [1, 2, 5]),
        ("age / 10 + y > 6", [1, 5]),
        ("y / y != 1 or age == 20", [0]),
        ("y < `in care`", [0, 2]),
        ("sex > 'f'", [1, 4]),
        (SMALL.age[::-1] > 55, [2, 5]),
    ],
)
def test_a_missing_value_makes_a_comparison_neither_true_nor_false(where, rows):
    assert list(fi.bundles("p", SMALL, y="y", where=where)["p"].rows) == rows


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("sex = 'f'", "does not parse"),
        ("age", "true or false"),
        ("age > 99", "none of the 6 rows"),
        ("sex != 'F'", "holds 'f', 'm'"),
        ("sex == 1", "holds text"),
        ("agee > 1", "Did you mean 'age'"),
        *[
            (text, "does not understand")
            for text in [
                "y == 0 | 1",
                "sex == 'f' or 'm'",
                "True",
                "1 < 2",
                "age != None",
                "age is not None",
                "age not in range(30)",
                "age not in []",
                "'f' in sex",
                "age > age.mean()",
                "sex.str.startswith('f')",
                "__import__('os').getcwd() != ''",
            ]
        ],
        ("sex != age", "cannot compare"),
        ("sex + 1 > 0", "must be numbers"),
    ],
)
def test_a_slip_is_named(where, words):
    with pytest.raises(fi.InputError, match=words):
        fi.compare("p", SMALL, y="y", where=where)


DAYS = pd.Series(pd.to_datetime(["2024-01-28", "2024-02-15", "2024-03-01"] * 2))


@pytest.mark.parametrize(
    "day",
    [DAYS, DAYS.dt.date, DAYS.dt.tz_localize("Asia/Tokyo")]
    + [DAYS.dt.strftime(form) for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y")],
)
@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("day not in ['2024-02-15']", [0, 2, 3, 5]),
        ("day in ['2024-02-15', '2024-03-01']", [1, 2, 4, 5]),
        ("day < '2024-02-15'", [0, 3]),
        ("day >= '2024-03'", [2, 5]),
    ],
)
def test_dates_compare_as_dates_however_they_are_stored(day, where, rows):
    assert list(fi.bundles("p", SMALL.assign(day=day), y="y", where=where)["p"].rows) == rows


@pytest.mark.parametrize(
    ("day", "where", "words"),
    [
        (DAYS, "day != '02/01/2024'", "year first"),
        (DAYS, "day > 2024", "holds dates"),
        (DAYS + pd.Timedelta("9h"), "day != '2024-02-15'", "ambiguous"),
        (["01/02/2024", "02/01/2024"] * 3, "day > '2024-01-15'", "day or the month first"),
    ],
)
def test_an_ambiguous_date_is_refused(day, where, words):
    with pytest.raises(fi.InputError, match=words):
        fi.compare("p", SMALL.assign(day=day), y="y", where=where)


def test_ordered_categories_compare_in_their_order():
    grade = pd.Categorical(["low", "mid", "high"] * 2, ["low", "mid", "high"], ordered=True)
    chosen = fi.bundles("p", SMALL.assign(grade=grade), y="y", where="grade >= 'mid'")
    assert list(chosen["p"].rows) == [1, 2, 4, 5]
    with pytest.raises(fi.InputError, match="cannot tell the order"):
        fi.compare("p", SMALL.assign(grade=grade.as_unordered()), y="y", where="grade >= 'mid'")


def test_a_level_that_no_row_has_is_noted():
    result = fi.compare("p", SMALL, y="y", where="sex != 'female'")
    assert "absent_level" in result.notes[0].codes and "'female'" in result.notes[0]


def test_rows_that_share_an_id_need_clusters():
    data = simulated(200).assign(patient=np.arange(200) // 2, visit=np.arange(200) % 2)
    for call in (fi.compare, fi.validate):
        with pytest.raises(fi.InputError, match="100 values in more than one row"):
            call("y ~ x", data, id="patient")
    assert fi.compare("y ~ x", data, id="patient", cluster="patient")["n", "y ~ x"].value == 200
    assert fi.compare("p", data, y="y", id="patient", where="visit == 0")["n", "p"].value == 100
    samples = dict(list(data.groupby("visit")))
    assert fi.compare("p", y="y", id="patient", test=samples)["n", "p", 1].value == 100


@pytest.mark.slow
def test_it_equals_filtering_on_independent_rows():
    data = simulated(600).assign(
        y=lambda d: d.y.mask(d.g == "c", 9), z=lambda d: d.z.mask(d.index < 30)
    )
    data["site"] = data.index % 40
    kept, models = data[data.g != "c"], ["y ~ rcs(x, 3) + z + g", "p"]
    for more in ({}, {"by": "g"}, {"by": "x"}, {"cluster": "site"}):
        assert_same(
            fi.compare(models, data, where="g != 'c'", **more), fi.compare(models, kept, **more)
        )
    said = flat(fi.compare(models, data, where="g != 'c'"))
    lost = kept.z.isna().sum()
    assert f"Selected: {len(kept)} of 600 rows" in said
    assert f"in {len(kept) - lost} rows; {lost} rows with missing z were dropped" in said
    both = (
        fi.validate(models[0], data, where="g != 'c'", seed=1),
        fi.validate(models[0], kept, seed=1),
    )
    pd.testing.assert_frame_equal(*(own.matrix for own in both))
    steps = fi.stepwise("y", ["x + z"], data, where="g != 'c'"), fi.stepwise("y", ["x + z"], kept)
    pd.testing.assert_frame_equal(*(own.steps for own in steps))
    assert_same(
        fi.compare(models, data[:300], test=data[300:], where="g != 'c'"),
        fi.compare(models, kept.loc[:299], test=kept.loc[300:]),
    )


@pytest.mark.parametrize(
    ("design", "error"),
    [
        ({"cluster": "psu", "strata": "stratum"}, 0.1473869176),
        ({"strata": "stratum"}, 0.1464581482),
        ({}, 0.1466983614),
        ({"cluster": "unit"}, 0.1954077041),
    ],
)
def test_part_of_a_survey_agrees_with_r(design, error):
    """svyglm(high ~ age, subset(design, race == "r4"), family = quasibinomial)."""
    data = load("nhanes.csv").eval("unit = 10 * stratum + psu")
    result = fi.compare(
        "high ~ age", data, where="race == 'r4'", sampling_weights="weight", **design
    )
    age = result.coefficients.iloc[1]
    assert (age.estimate, age.std_error) == approx((0.5241370025, error), rel=1e-6)


def test_the_bootstrap_of_part_of_a_survey_agrees_with_the_linearised_error():
    ask = {"where": "race == 'r4'", "sampling_weights": "weight", "strata": "stratum"}
    result = fi.compare("p_a", load("nhanes.csv"), y="high", indices="brier", **ask)
    drawn = result.bootstrap(300, seed=1)
    assert drawn["brier", "p_a"].std_error == approx(result["brier", "p_a"].std_error, rel=0.12)


def test_rows_are_named(command):
    data = simulated(150).assign(patient=lambda d: [f"P{at + 1}" for at in d.index])
    data.loc[4, ["x", "y"]] = 60, 0
    assert "row 4 (case 5, if the first is 1)" in flat(fi.compare("y ~ x", data))
    result = fi.compare("y ~ x", data, id="patient", where="patient != 'P1'")
    assert "the row where patient is P5" in flat(result)
    assert result.table("diagnostics").nlargest(1, "cooks").row.item() == "P5"
    assert list(result.predict(data[:2]).index) == ["P1", "P2"]
    data[["patient", "y", "x"]].to_csv("a.csv", index=False)
    ran = command("compare", "a.csv", "m=y ~ .", "--id", "patient", "--predictions", "p.csv")
    assert "patient is P5" in flat(ran.out)
    assert pd.read_csv("p.csv").patient.equals(data.patient)
    ran = command(
        "compare", "a.csv", "y ~ x", "--where", "patient != 'P5'", "--show", "diagnostics"
    )
    assert "Selected: 149 of 150 rows" in ran.out and "row 0 is the first case" in flat(ran.out)
