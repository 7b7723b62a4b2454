"""Every built-in passes the conformance kit, and the kit catches each kind of fault."""

import itertools

import numpy as np
import pytest

import fitindex as fi
from fitindex.testing import check_index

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
        (zero_times_infinity, "0 and 1 it returns NaN"),
        (too_narrow, "outside its range"),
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
