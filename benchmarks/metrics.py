"""Each function beside the fastest peer: python benchmarks/metrics.py [ROWS...]

Every ratio is the peer's time over ours. A peer is timed only if it gives the same value.
"""

import sys
from functools import partial

import numpy as np
import rapidstats.metrics as rapid
import scors
from sklearn import metrics as sk

import fitindex as fi
from timing import best_of, machine, predictions


def peers(y, p, labels, weights):
    """By measure: our call, the usual libraries' calls, and the call of scors if it has one."""
    weighted = {"sample_weight": weights}
    outcome_bytes = y.astype(np.uint8)  # scors takes no wider type, and is spared the conversion.

    def of_table(name):
        return lambda: getattr(rapid.confusion_matrix(y, labels, **weighted), name)

    def calls(ours, theirs, predicted, rapid_call, scors_function=None):
        usual = {"scikit-learn": partial(theirs, y, predicted, **weighted)}
        if rapid_call is not None:
            usual["rapidstats"] = rapid_call
        in_rust = scors_function and partial(scors_function, outcome_bytes, p, weights=weights)
        return partial(ours, y, predicted, **weighted), usual, in_rust

    ours = fi.metrics
    auc = partial(rapid.roc_auc, y, p, **weighted)
    precision = partial(rapid.average_precision, y, p, **weighted)
    brier = partial(rapid.brier_loss, y, p) if weights is None else None
    return {
        "AUC": calls(ours.auc, sk.roc_auc_score, p, auc, scors.roc_auc),
        "Average precision": calls(
            ours.average_precision,
            sk.average_precision_score,
            p,
            precision,
            scors.average_precision,
        ),
        "Brier score": calls(ours.brier, sk.brier_score_loss, p, brier),
        "Log loss": calls(ours.log_loss, sk.log_loss, p, None),
        "F1": calls(ours.f1, sk.f1_score, labels, of_table("fbeta")),
        "Accuracy": calls(ours.accuracy, sk.accuracy_score, labels, of_table("acc")),
    }


def main(sizes):
    print(machine())
    print("| Measure | Rows | Weights | fitindex | Faster usual library | Ratio | Ratio to scors |")
    print("|---|--:|---|--:|---|--:|--:|")
    for n in sizes:
        y, by_model = predictions(n, 1)
        p = by_model["m0"]
        for weights in (None, np.random.default_rng(1).exponential(size=n)):
            for name, (ours, usual, in_rust) in peers(y, p, (p >= 0.5) * 1, weights).items():
                others = [*usual.values(), *filter(None, [in_rust])]
                np.testing.assert_allclose([call() for call in others], ours(), rtol=1e-6)
                our_time, *times = best_of(ours, *others, rounds=3, least=0.05)
                peer_time, peer = min(zip(times, usual, strict=False))
                to_scors = f"{times[-1] / our_time:.1f}x" if in_rust else ""
                cells = [name, f"{n:,}", "no" if weights is None else "yes"]
                cells += [
                    f"{1000 * our_time:.3g} ms",
                    peer,
                    f"{peer_time / our_time:.1f}x",
                    to_scors,
                ]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [500, 20_000, 1_000_000])
