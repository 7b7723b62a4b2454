"""Every check says of every model whether it was flagged, passed or not run."""

import json

import pytest

import fitindex as fi
from support import DATA as FILES
from support import flat, simulated

DATA = simulated(600).assign(site=lambda rows: rows.index % 30)
DATA = DATA.assign(sure=DATA["p"].round(), back=1 - DATA["p"])


def outcomes(result, check):
    rows = result.checks[result.checks["check"] == check]
    return dict(zip(rows["model"], rows["status"], strict=True))


def checked_by(function, **declared):
    plugin = fi.report_warning(key="mine", label="Oddity", **declared)(function)
    return fi.compare({"a": "p", "b": "rough"}, DATA, y="y", plugins=[plugin])


@pytest.mark.slow
def test_adding_models_changes_no_other_models_checks(titanic):
    models = {"age": "survived ~ sex + age", "class": "survived ~ sex + age + C(pclass)"}
    better = {f"m{k}": f"survived ~ sex * C(pclass) + rcs(age, {k})" for k in (3, 4, 5)}
    few = fi.compare(models, titanic).checks
    many = fi.compare(models | better, titanic)
    assert "flagged" in set(few["status"])
    assert many.checks[: len(few)].equals(few)
    assert set(many.checks.groupby("model").size()) == {len(fi.Registry().keys("warning"))}
    assert is_among_findings(str(many), "age")


def is_among_findings(text, model):
    return f'"{model}"' in text.partition("\nChecked for:")[2]


def test_a_plugin_can_flag_pass_or_decline():
    result = checked_by(lambda view: {"a": "Something is odd.", "b": fi.Undefined("No idea.")})
    assert outcomes(result, "mine") == {"a": "flagged", "b": "not run"}
    assert list(result.checks.query("check == 'mine'")["why"]) == ["Something is odd.", "No idea."]
    assert "- a: Something is odd." in str(result)
    assert 'oddity in "b"' in flat(result).partition("Not checked:")[2]
    assert 'Caution: "a" is flagged below for oddity.' in flat(result)
    assert outcomes(checked_by(lambda view: {}), "mine") == {"a": "passed", "b": "passed"}


def test_a_model_that_the_view_leaves_out_has_not_passed():
    def separated(view):
        return {name: "Odd." for name, fit in view.each(lambda b: b.fit).items() if fit.separated}

    result = checked_by(separated)
    assert outcomes(result, "mine") == {"a": "not run", "b": "not run"}
    assert "Not checked: oddity," in flat(result)


def test_a_check_that_fails_is_excluded_or_is_unsupported_is_not_run():
    broken = checked_by(lambda view: 1 / 0)
    quiet = fi.report_warning(key="mine")(lambda view: {})
    unsupported = fi.compare("p", DATA, y="y", cluster="site", plugins=[quiet])
    excluded = fi.compare("p", DATA, y="y", plugins=[quiet], exclude="mine")
    codes = [
        set(result.checks.query("check == 'mine' and status == 'not run'")["code"])
        for result in (broken, unsupported, excluded)
    ]
    assert codes == [{"plugin_failed"}, {"not_supported"}, {"excluded"}]
    assert "ZeroDivisionError" in str(broken)
    assert "Not checked: mine," in flat(excluded)


def test_calibration_is_not_passed_on_training_data_or_with_an_undefined_slope():
    assert outcomes(fi.compare({"m": "y ~ x"}, DATA), "miscalibrated") == {"m": "not run"}
    result = fi.compare(["p", fi.Predictions("sure", scale="probability")], DATA, y="y")
    assert outcomes(result, "miscalibrated") == {"p": "passed", "sure": "flagged"}
    assert "certain_and_wrong" in " ".join(result.checks["code"])


def test_checks_that_rest_on_tests_are_not_run_under_separation():
    result = fi.compare({"m": "y ~ x + leak"}, DATA.assign(leak=DATA["y"] * (DATA["z"] > 0)))
    assert outcomes(result, "separation") == {"m": "flagged"}
    assert outcomes(result, "wrong_form") == outcomes(result, "influential_row") == {"m": "not run"}


def test_a_finding_on_the_data_is_flagged_for_every_model_and_printed_once():
    rare = DATA[(DATA["y"] == 0) | (DATA["y"].cumsum() == 1)]
    result = fi.compare(["p", "rough"], rare, y="y")
    assert outcomes(result, "few_events") == {"p": "flagged", "rough": "flagged"}
    assert flat(result).count("only 1 event,") == 1


def test_a_model_that_is_ruled_out_is_named_in_the_answer_with_the_reason_below():
    result = fi.compare(["p", "rough", "back"], DATA, y="y")
    answer, _, rest = str(result).partition("\n\n")
    assert '"back" is ruled out' in flat(answer)
    assert 'Model "back" ranks subjects the wrong way round' in flat(rest)
    assert "reversed_ranking" in result.verdict.codes


def test_the_report_names_what_no_check_can_see():
    assert "Not checked: leakage, selection bias" in flat(fi.compare("p", DATA, y="y"))


@pytest.mark.slow
def test_a_search_checks_its_final_model():
    result = fi.stepwise("y", [["x", "z", "g"]], DATA, method="forward")
    assert outcomes(result, "separation") == {"step 1": "not run", "step 2": "passed"}
    assert 'No check was run on "step 1".' in flat(result)


def test_checks_are_saved_in_any_order_and_a_missing_one_is_damage(tmp_path):
    result = fi.compare(["p", "sure"], DATA, y="y")
    document = json.loads(result.render("json"))
    path = tmp_path / "saved.json"
    path.write_text(json.dumps(document | {"checks": document["checks"][::-1]}))
    assert fi.load(path).checks.equals(result.checks)
    assert fi.load(path).verdict.codes == result.verdict.codes
    path.write_text(json.dumps(document | {"checks": document["checks"][1:]}))
    with pytest.raises(fi.InputError, match="damaged"):
        fi.load(path)


@pytest.mark.parametrize("path", sorted((FILES / "stored").glob("*.json")), ids=lambda p: p.stem)
def test_an_older_result_says_that_it_has_no_record_of_checks(path, tmp_path):
    fi.load(path).save(tmp_path / "again.json")
    for result in (fi.load(path), fi.load(tmp_path / "again.json")):
        assert "without a record of which checks were run" in flat(result)
        assert json.loads(path.read_text("utf-8")).get("verdict", "") == result.verdict
        with pytest.raises(fi.InputError, match="without a record"):
            _ = result.checks
