"""Each function that scikit-learn also has gives its value, over seeded random inputs."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics as sk

import fitindex as fi

OF_SCORES = {"auc": sk.roc_auc_score, "average_precision": sk.average_precision_score}
OF_PROBABILITIES = {
    "brier": partial(sk.brier_score_loss, labels=[0, 1]),
    "log_loss": partial(sk.log_loss, labels=[0, 1]),
    "rmse": sk.root_mean_squared_error,
}
OF_LABELS = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "mcc": sk.matthews_corrcoef,
    "kappa": sk.cohen_kappa_score,
}
AVERAGED = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}
N_CASES = 40

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def draw_weights(rng, n):
    kind = rng.integers(4)
    if kind == 0:
        return None
    weights = [rng.integers(1, 5, n), rng.exponential(size=n), rng.integers(0, 3, n) * 0.7][
        kind - 1
    ]
    weights[0] = 1
    return weights


def draw_two_classes(seed):
    """Small samples lack a class, and rounding makes ties and probabilities of 0 and 1."""
    rng = np.random.default_rng(seed)
    n = rng.choice([2, 3, 5, 12, 300])
    p = rng.beta(0.7, rng.choice([0.7, 4]), n).round(rng.choice([0, 1, 2, 15]))
    y = rng.random(n) < 0.1 + 0.8 * p
    y = y.astype(rng.choice(["bool", "int8", "uint8", "int64", "float32", "float64"]))
    return y, p.astype(rng.choice(["float32", "float64"])), draw_weights(rng, n)


def draw_classes(seed):
    rng = np.random.default_rng(seed)
    n, n_classes = rng.choice([4, 9, 300]), rng.integers(3, 7)
    p = special.softmax(rng.normal(size=(n, n_classes)).round(rng.choice([0, 9])), axis=1)
    y = (p * rng.exponential(size=p.shape)).argmax(axis=1)
    return y, p, draw_weights(rng, n)


def assert_same(ours, theirs, seed, rtol=1e-9):
    assert type(ours) is float
    np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=1e-12, err_msg=f"seed {seed}")


def with_weight(weights, *arrays):
    """The rows that count. scikit-learn finds its classes among the others too."""
    kept = slice(None) if weights is None else weights > 0
    return [array[kept] for array in arrays], None if weights is None else weights[kept]


@pytest.mark.parametrize("key", [*OF_SCORES, *OF_PROBABILITIES])
def test_probabilities(key):
    peer = (OF_SCORES | OF_PROBABILITIES)[key]
    for seed in range(3 * N_CASES):
        y, p, weights = draw_two_classes(seed)
        (kept_y, kept_p), kept_weights = with_weight(weights, y.astype(int), p)
        expected = peer(kept_y, kept_p, sample_weight=kept_weights)
        rtol = 1e-5 if p.dtype == np.float32 else 1e-9  # scikit-learn computes in that precision.
        for predictions in (p, np.column_stack([1 - p, p])):
            ours = getattr(fi.metrics, key)(y, predictions, sample_weight=weights)
            assert_same(ours, expected, seed, rtol)


@pytest.mark.parametrize("key", OF_SCORES)
@pytest.mark.parametrize("n", [400, 5_000, 300_000])
def test_any_real_scores(key, n):
    rng = np.random.default_rng(n)
    normal = rng.normal(size=n)
    y = rng.random(n) < special.expit(normal)
    nearly_tied = np.round(normal, 1) + 1e-14 * rng.integers(9, size=n)
    for score in (
        normal,
        normal.round(1),
        nearly_tied,
        (9 * normal).astype(int),
        np.exp(40 * normal),
    ):
        for weights in (None, rng.exponential(size=n)):
            expected = OF_SCORES[key](y, score, sample_weight=weights)
            assert_same(getattr(fi.metrics, key)(y, score, sample_weight=weights), expected, n)


@pytest.mark.parametrize("key", [*OF_LABELS, *AVERAGED])
def test_two_classes_at_a_cutoff_and_as_labels(key):
    ours, peer = getattr(fi.metrics, key), (OF_LABELS | AVERAGED)[key]
    for seed in range(2 * N_CASES):
        y, p, weights = draw_two_classes(seed)
        predicted = p >= 0.25
        kept, kept_weights = with_weight(weights, y.astype(int), predicted.astype(int))
        expected = peer(*kept, sample_weight=kept_weights)
        assert_same(ours(y, p, cutoff=0.25, sample_weight=weights), expected, seed)
        assert_same(ours(y, 8 * p - 2, cutoff=0, sample_weight=weights), expected, seed)
        for labels in (predicted, predicted.astype(y.dtype), predicted.astype(float)):
            assert_same(ours(y, labels, sample_weight=weights), expected, seed)
        for names in (np.array(["ham", "spam"]), np.array([7, 2]), np.array([1, 0])):
            named = names[y.astype(int)], names[predicted.astype(int)]
            assert_same(ours(*named, pos_label=names[1], sample_weight=weights), expected, seed)


@pytest.mark.parametrize("key", [*OF_LABELS, *AVERAGED])
def test_many_classes_by_the_most_probable_and_as_labels(key):
    ours, peer = getattr(fi.metrics, key), (OF_LABELS | AVERAGED)[key]
    letters = np.array(list("abcdefg"))
    for seed in range(N_CASES):
        y, p, weights = draw_classes(seed)
        predicted = p.argmax(axis=1)
        kept, kept_weights = with_weight(weights, y, predicted)
        averages = ("macro", "micro", "weighted") if key in AVERAGED else ()
        for options in [{"average": average} for average in averages] or [{}]:
            expected = peer(*kept, sample_weight=kept_weights, **options)
            options["sample_weight"] = weights
            assert_same(ours(y, p, labels=range(p.shape[1]), **options), expected, seed)
            assert_same(ours(y, predicted, **options), expected, seed)
            assert_same(ours(letters[y], letters[predicted], **options), expected, seed)


def test_class_probabilities():
    for seed in range(N_CASES):
        y, p, weights = draw_classes(seed)
        options = {"labels": list(range(p.shape[1])), "sample_weight": weights}
        assert_same(fi.metrics.log_loss(y, p, **options), sk.log_loss(y, p, **options), seed)
        assert_same(fi.metrics.brier(y, p, **options), sk.brier_score_loss(y, p, **options), seed)
        expected = sk.top_k_accuracy_score(y, p, k=2, **options)
        assert_same(fi.metrics.top_k(y, p, k=2, **options), expected, seed)
        if len(set(y)) == p.shape[1]:  # Otherwise scikit-learn has no value.
            assert_same(fi.metrics.auc(y, p), sk.roc_auc_score(y, p, multi_class="ovo"), seed)
            for average in ("macro", "micro", "weighted"):
                expected = sk.average_precision_score(y, p, average=average)
                assert_same(fi.metrics.average_precision(y, p, average=average), expected, seed)


def test_columns_match_by_label():
    y, p, _ = draw_classes(3)
    names = np.array(list("dcbafe"))[: p.shape[1]]
    expected = sk.log_loss(y, p, labels=range(p.shape[1]))
    assert_same(fi.metrics.log_loss(names[y], pd.DataFrame(p, columns=names)), expected, 3)
    assert_same(fi.metrics.log_loss(names[y], p, labels=names), expected, 3)


def test_a_value_comes_with_a_warning_exactly_where_scikit_learn_calls_it_ill_defined():
    def warned(function, *arguments):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            function(*arguments)
        return bool(caught)

    for seed in range(2 * N_CASES):
        y, p, _ = draw_two_classes(seed)
        for key, peer in AVERAGED.items():
            arguments = y.astype(int), (p > 0.5).astype(int)
            assert warned(getattr(fi.metrics, key), *arguments) == warned(peer, *arguments), seed
