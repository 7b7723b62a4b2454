"""Every built-in passes the conformance kit, and the kit catches each kind of fault."""

import itertools

import numpy as np
import pytest

import fitindex as fi
from fitindex import testing
from fitindex.testing import check_index

pytestmark = pytest.mark.slow

NEED_MORE = {"folds", "selection", "observed"}
"""Defined only for a validation, or for a kind of data that the kit does not make."""
CALLS = itertools.count()


@pytest.mark.parametrize(
    "key", [plugin.info.key for plugin in fi.Registry(autoload=False).plugins()]
)
def test_built_in(key):
    check_index(key)


@fi.fit_index
def by_position(bundle):
    return float(np.abs(np.diff(bundle.p)).sum())


@fi.fit_index
def splits_ties(bundle):
    return float(bundle.y[np.argsort(bundle.p, kind="stable")][: len(bundle.y) // 3].sum())


@fi.fit_index
def ignores_weights(bundle):
    return float(bundle.each(lambda p: p).mean())


@fi.fit_index
def needs_events(bundle):
    return bundle.sum(lambda y, p: y * p) / bundle.n_events


@fi.fit_index
def zero_times_infinity(bundle):
    return bundle.mean(lambda y, p: -y * np.log(p))


@fi.fit_index(range=(0, 0.5))
def too_narrow(bundle):
    return bundle.mean(lambda y, p: abs(y - p))


@fi.fit_index(better="higher")
def backwards(bundle):
    return bundle.mean(lambda y, p: abs(y - p))


@fi.fit_index
def drifting(bundle):
    return float(next(CALLS))


@fi.fit_index
def fixed_cut(bundle):
    return bundle.ranked(lambda size: size, cuts=[0.5])[1]


@fi.fit_index
def never(bundle):
    raise fi.Undefined("Never.")


@pytest.mark.parametrize(
    ("index", "advice"),
    [
        (by_position, "Row order"),
        (splits_ties, "Ties"),
        (ignores_weights, "Layout"),
        (needs_events, "non-events only.*ZeroDivisionError.*raise fi.Undefined"),
        (zero_times_infinity, "0 and 1 the index returns NaN"),
        (too_narrow, "Correct the value or the range"),
        (backwards, "Direction"),
        (fixed_cut, "Scale"),
        (drifting, "Determinism"),
        (fi.fit_index(key="local")(lambda bundle: 1.0), "Pickling"),
        (never, "undefined on every"),
    ],
)
def test_broken(index, advice):
    with pytest.raises(AssertionError, match=advice) as caught:
        check_index(index)
    assert str(caught.value).count("\n- ") == 1


class Declared:
    """A function as an index with any declarations, in a form that pickles."""

    def __init__(self, function, **declared):
        self.function, self.declared = function, declared

    @fi.hookimpl
    def index_info(self):
        return fi.Info(key="declared", **self.declared)

    @fi.hookimpl
    def compute_index(self, bundle, options):
        if not all(bundle.class_counts):
            raise fi.Undefined("A class is absent.")
        return self.function(bundle)


def area(bundle):
    pairs = bundle.ranked(lambda events, non_events_below: events * non_events_below)
    return pairs / bundle.n_events / bundle.n_non_events


def last_class_area(bundle):
    if bundle.n_classes > 2:
        bundle = bundle.derive(bundle.each(lambda y: y[:, -1]), bundle.each(lambda p: p[:, -1]))
    return area(bundle)


def absolute_error(bundle):
    return bundle.mean(lambda y, p: abs(y - p))


def excess(bundle):
    return bundle.sum(lambda y, p: y - p)


def mean_excess(bundle):
    return excess(bundle) / bundle.n


def gap(bundle):
    return abs(mean_excess(bundle))


def z(bundle):
    return excess(bundle) / bundle.n**0.5


def error_over_n(bundle):
    """The standard error of a mean, with n in place of its root."""
    mean, square = bundle.mean(lambda y, p: (y - p, (y - p) ** 2))
    return fi.Result(mean, std_error=max(square - mean**2, 0) ** 0.5 / bundle.n)


def forgets_the_events_vary(bundle):
    if not bundle.n_events:
        raise fi.Undefined("There are no events.")
    return bundle.estimate(lambda y, p: y * p) / (bundle.n_events / bundle.n)


def one_error_wide(bundle):
    found = error_over_n(bundle)
    error = found.std_error * bundle.n**0.5
    ends = {"lower": found.value - error / 2, "upper": found.value + error / 2}
    return fi.Result(found.value, std_error=error, **ends)


def over_classes(bundle):
    return bundle.mean(lambda y, p: abs(y - p).sum(axis=1))


@pytest.mark.parametrize(
    ("function", "wrong", "advice", "right"),
    [
        (area, {}, "Declare by_rank=True", {"by_rank": True}),
        (absolute_error, {"by_rank": True}, "Remove by_rank", {}),
        (
            last_class_area,
            {"multiclass": True},
            "Declare by_fold=True",
            {"multiclass": True, "by_fold": True},
        ),
        (gap, {}, "Declare noise_inflated=True", {"noise_inflated": True}),
        (absolute_error, {"noise_inflated": True}, "Remove noise_inflated", None),
        (mean_excess, {"noise_inflated": True}, "Remove noise_inflated", {}),
        (z, {}, 'kind="test"', {"kind": "test"}),
        (excess, {}, 'kind="total"', {"kind": "total"}),
        (absolute_error, {"requires": "breir"}, "'breir'.*requires=", {"requires": "brier"}),
        (error_over_n, {}, "standard error is too narrow", None),
        (forgets_the_events_vary, {}, "Influence", None),
        (one_error_wide, {}, "interval is too narrow", None),
        (
            over_classes,
            {"multiclass": True},
            "breaks on two",
            {"multiclass": True, "needs": "ordered"},
        ),
        (absolute_error, {"multiclass": True}, "breaks on three", None),
    ],
)
def test_a_wrong_declaration_or_interval(function, wrong, advice, right):
    with pytest.raises(AssertionError, match=advice) as caught:
        check_index(Declared(function, **wrong))
    assert str(caught.value).count("\n- ") == 1
    if right is not None:
        check_index(Declared(function, **right))


def test_a_value_out_of_range_has_its_own_code():
    cell = fi.Evaluator(fi.Registry([too_narrow]), indices="too_narrow").evaluate(
        fi.Bundle([0, 1], [0.9, 0.1])
    )["too_narrow"]
    assert cell.codes == ("plugin_failed", "out_of_range")


@pytest.mark.parametrize(
    ("check", "key"),
    [
        (check, plugin.info.key)
        for kind, check in [
            ("pairwise", testing.check_pairwise_test),
            ("table", testing.check_table),
            ("plot", testing.check_plot),
            ("warning", testing.check_warning),
        ]
        for plugin in fi.Registry(autoload=False).plugins(kind)
        if plugin.info.key not in NEED_MORE
    ],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_other_built_ins(check, key):
    check(key)


def test_a_text_column():
    @fi.report_table(columns=["sex"])
    def by_sex(bundle):
        groups = bundle.levels("sex")
        return {"sex": groups, "events": bundle.sum_by(lambda sex, y: (sex, y), groups)[1]}

    testing.check_table(by_sex, columns={"sex": ["f", "m"]})


@pytest.mark.parametrize(
    ("check", "declare", "function", "advice"),
    [
        ("table", fi.report_table, lambda b: {"first": b.p[:1]}, "Row order"),
        ("table", fi.report_table, lambda b: {"rate": [1 / b.n_events]}, "non-events only"),
        ("table", fi.report_table, lambda b: [1, 2], "mapping of columns"),
        ("plot", fi.report_plot, lambda p: p.axes.set_xlabel(p.models[0]), "panel.text"),
        ("warning", fi.report_warning, lambda v: dict.fromkeys(v.models, "Bad."), "true model"),
        (
            "pairwise_test",
            fi.pairwise_test,
            lambda pair: fi.Result(0, p_value=pair.sum(lambda p: p) / pair.model.n / 2),
            "swap places",
        ),
        (
            "pairwise_test",
            fi.pairwise_test,
            lambda pair: pair.sum(lambda p, reference_p: abs(p - reference_p)),
            'kind="test"',
        ),
        (
            "pairwise_test",
            fi.pairwise_test,
            lambda pair: fi.Result(gap(pair.model) - gap(pair.reference), std_error=1e-4),
            "standard error is too narrow",
        ),
    ],
)
def test_other_broken_plugins(check, declare, function, advice):
    with pytest.raises(AssertionError, match=advice):
        getattr(testing, f"check_{check}")(declare(key="broken")(function))


def test_a_broken_display():
    table = fi.report_table(key="broken", display=lambda frame, style: frame["absent"])
    with pytest.raises(AssertionError, match="display.*absent"):
        testing.check_table(table(lambda bundle: {"subjects": [bundle.n]}))


def test_a_broken_adapter():
    @fi.model_adapter
    def centred(model):
        return fi.Adapted(features=["fare"], predict=lambda t: t["fare"].rank(pct=True))

    with pytest.raises(AssertionError, match=r"(?s)Return None.*changes with the other rows"):
        testing.check_adapter(centred, {}, fi.titanic().dropna(), y="survived")


def flagged(bundle):
    cutoff = bundle.cutoff
    return bundle.estimate(lambda p: p >= cutoff)


def test_a_cutoff_must_be_declared():
    with pytest.raises(AssertionError, match="at_cutoff=True"):
        check_index(Declared(flagged))
    check_index(Declared(flagged, at_cutoff=True))


def test_a_pairwise_test_must_declare_its_cutoff():
    def more_flagged(pair):
        return flagged(pair.model).value - flagged(pair.reference).value

    with pytest.raises(AssertionError, match="at_cutoff=True"):
        testing.check_pairwise_test(fi.pairwise_test(more_flagged))


def improper(bundle):
    return bundle.estimate(lambda y, p: abs(y - p), proper=True)


def spherical(bundle):
    return bundle.estimate(lambda y, p: abs(1 - y - p) / np.hypot(p, 1 - p), proper=True)


def test_a_score_must_be_as_proper_as_it_says():
    with pytest.raises(AssertionError, match="not a proper scoring rule"):
        check_index(Declared(improper, better="lower"))
    check_index(Declared(spherical, better="higher"))


def mean_risk(bundle):
    mean, square = bundle.mean(lambda p: (p, p**2))
    return mean, (max(square - mean**2, 0) / bundle.n) ** 0.5


def naive_table(bundle):
    mean, error = mean_risk(bundle)
    return {"mean": [mean], "from": [mean - 2 * error], "to": [mean + 2 * error]}


def careful_table(bundle):
    mean, error = mean_risk(bundle)
    return {"mean": [mean], "std_error": [np.nan if bundle.no_tests else error]}


def naive_plot(panel):
    for model, (mean, error) in panel.each(mean_risk).items():
        panel.band(model, [0, 1], mean - 2 * error, mean + 2 * error)


@pytest.mark.parametrize("feature", ["design", "censoring", "imputations"])
def test_a_table_or_plot_must_support_what_it_declares(feature):
    table, plot = (kind(supports=[feature]) for kind in (fi.report_table, fi.report_plot))
    with pytest.raises(AssertionError, match=f"remove '{feature}' from supports"):
        testing.check_table(table(naive_table))
    with pytest.raises(AssertionError, match=f"remove '{feature}' from supports"):
        testing.check_plot(plot(naive_plot))
    testing.check_table(table(careful_table))


def test_a_warning_must_support_what_it_declares():
    def biased(view):
        def z(bundle):
            excess, variance = bundle.sum(lambda y, p: (y - p, p * (1 - p)))
            return excess / (variance + 1) ** 0.5

        return {model: "It is biased." for model, z in view.each(z).items() if abs(z) > 3}

    testing.check_warning(fi.report_warning(biased))
    with pytest.raises(AssertionError, match="remove 'design' from supports"):
        testing.check_warning(fi.report_warning(supports=["design"])(biased))
