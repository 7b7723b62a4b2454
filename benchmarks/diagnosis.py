"""What the checks say of true and faulty models: python benchmarks/diagnosis.py [SAMPLES]

With "time" in place of a number, it times the diagnostics of 1M rows and 20 predictors instead.
"""

import sys
import time

import numpy as np
import pandas as pd

import fitindex as fi

ALARMS = {
    "Row": "influential_row",
    "Curve": "not_linear",
    "Categories": "coded_categories",
    "Missing code": "missing_code",
    "Matched": "matched_sets",
    "Interaction": "missing_interaction",
    "Link": "wrong_link",
    "No cause": "misfit",
    "Odds": "non_proportional",
    "Separation": "separation",
}
FEW_EVENTS = {"small_sample", "few_events"}


def predictors(rng, n, count=3, draw="normal"):
    data = pd.DataFrame(getattr(rng, draw)(size=(n, count))).add_prefix("x")
    return data.assign(g=rng.choice(["a", "b", "c"], n))


def linear(data):
    return 0.5 * data.x0 + 0.5 * data.x1 - 0.3 * data.x2 + 0.4 * (data.g == "b")


def binary(n, truth=linear, count=3, draw="normal", noise="logistic", **call):
    def case(rng):
        data = predictors(rng, n, count, draw)
        data["y"] = (-getattr(rng, noise)(size=n) > -truth(data)) * 1
        return "y ~ .", data, call

    return case


def typo(n, factor, harmful=True):
    """An age is multiplied. It does harm in a non-event, since risk rises with age."""

    def case(rng):
        model, data, call = binary(n)(rng)
        data["x0"] = 50 + 10 * data.x0
        row = rng.choice(data.index[data.y == 0] if harmful else data.index)
        data.loc[row, "x0"] *= factor
        return model, data.rename(index={row: "typo"}), call

    return case


def ordinal(n, cuts=(-0.7, 0.9), gap=0.0, count=3, square=0.0):
    """`gap` is how much the slope of x0 changes between the first threshold and the last."""

    def case(rng):
        data = predictors(rng, n, count)
        latent = linear(data) + square * data.x0**2 + rng.logistic(size=n)
        shifts = np.linspace(-gap / 2, gap / 2, len(cuts))
        data["y"] = sum(latent + s * data.x0 > cut for cut, s in zip(cuts, shifts, strict=True))
        return fi.Formula("y ~ .", family="ordinal"), data, {}

    return case


def multinomial(rng):
    data = predictors(rng, 600)
    utilities = np.array([0 * data.x0, linear(data), 0.6 * data.x2]) + rng.gumbel(size=(3, 600))
    return fi.Formula("y ~ .", family="multinomial"), data.assign(y=utilities.argmax(axis=0)), {}


def clustered(case, clusters):
    """Each subject is recorded five times, which the usual tests would take for evidence."""

    def repeated(rng):
        model, data, _ = case(rng)
        data = data.assign(site=np.arange(len(data)) % clusters)
        return model, data.loc[data.index.repeat(5)], {"cluster": "site"}

    return repeated


def weighted(case):
    def with_weights(rng):
        model, data, _ = case(rng)
        return model, data.assign(w=rng.lognormal(size=len(data))), {"sampling_weights": "w"}

    return with_weights


def grouped(rng):
    data = pd.DataFrame({"dose": np.arange(8.0), "trials": 60})
    data["y"] = rng.binomial(60, 1 / (1 + np.exp(1 - 0.25 * data.dose)))
    return "y ~ dose", data, {"trials": "trials"}


def counted(rng):
    data = binary(2000)(rng)[1].round().value_counts().reset_index()
    return "y ~ x0 + x1 + x2 + g", data, {"weights": "count"}


def whole(n, draw, effect=lambda k: 0.2 * k, code=None):
    """A predictor of whole numbers. In 4% of rows it may be a `code` for a missing value."""

    def case(rng):
        data = predictors(rng, n).assign(k=draw(rng, n))
        shift = effect(data.k.to_numpy())
        data["y"] = (linear(data) + shift - shift.mean() + rng.logistic(size=n) > 0) * 1
        if code is not None:
            data.loc[rng.random(n) < 0.04, "k"] = code
        return "y ~ .", data, {}

    return case


def between(low, high):
    return lambda rng, n: rng.integers(low, high + 1, n)


def counts(rng, n):
    return rng.poisson(2, n)


def long_tail(rng, n):
    return rng.negative_binomial(0.5, 0.4, n)


def ages(rng, n):
    return rng.normal(60, 14, n).clip(18).round()


def regions(*effects):
    return whole(1000, between(1, len(effects)), lambda k: np.array(effects)[k - 1])


def pairs(rng):
    model, data, _ = binary(200)(rng)
    return model, data.assign(pair=data.index // 2), {"cluster": "pair"}


def matched(rng):
    data = predictors(rng, 400).assign(set=np.arange(400) // 4)
    latent = linear(data) + rng.gumbel(size=400)
    data["y"] = (latent == latent.groupby(data.set).transform("max")) * 1
    return "y ~ .", data, {"cluster": "set"}


def square(data):
    return linear(data) + 0.3 * data.x0**2


TRUE = {
    "100 rows": binary(100),
    "500 rows": binary(500),
    "5,000 rows": binary(5000),
    "Pure noise": binary(500, lambda data: 0 * data.x0),
    "Strong effects": binary(300, lambda data: 4 * linear(data)),
    "About 30 events": binary(1000, lambda data: linear(data) - 3.9),
    "30 predictors": binary(1000, count=30),
    "Skewed predictors, 200 rows": binary(200, lambda data: linear(data) - 1, draw="lognormal"),
    "Skewed predictors, 1,000 rows": binary(1000, lambda data: linear(data) - 1, draw="lognormal"),
    "Grouped": grouped,
    "Frequency weights": counted,
    "30 clusters": clustered(binary(300), 30),
    "Sampling weights": weighted(binary(500)),
    "Ordinal": ordinal(500),
    "Ordinal, 5 classes, 150 rows": ordinal(150, (-2, -0.7, 0.7, 2.2)),
    "Ordinal, 15 predictors": ordinal(500, (-1.5, 0, 1.5), count=15),
    "Ordinal, 30 clusters": clustered(ordinal(300), 30),
    "Ordinal, sampling weights": weighted(ordinal(500)),
    "Multinomial": multinomial,
    "A count": whole(500, counts),
    "A count with a long tail": whole(200, long_tail),
    "A score from 1 to 4": whole(500, between(1, 4)),
    "A score from 0 to 9": whole(500, between(0, 9)),
    "Ages, some near 99": whole(500, ages, lambda k: 0.03 * k),
    "Pairs that are not matched": pairs,
}
FAULTY = {
    "Typo x 10, 500 rows": (typo(500, 10), "row typo"),
    "Typo x 100, 500 rows": (typo(500, 100), "row typo"),
    "Typo x 100, 5,000 rows": (typo(5000, 100), "row typo"),
    "Typo x 100 in any row": (typo(500, 100, harmful=False), "row typo"),
    "Square, 500 rows": (binary(500, square), "rcs(x0"),
    "Square, 1,000 rows": (binary(1000, square), "rcs(x0"),
    "Square, 30 predictors": (binary(1000, square, count=30), "rcs(x0"),
    "Square, 100 clusters": (clustered(binary(1000, square), 100), "rcs(x0"),
    "Square, ordinal": (ordinal(1000, square=0.3), "rcs(x0"),
    "Interaction": (binary(1000, lambda data: linear(data) + 0.4 * data.x0 * data.x1), "x0:x1"),
    "Link": (binary(5000, lambda data: 2 * linear(data), noise="gumbel"), "link may not suit"),
    "4 regions": (regions(0, 0.8, -0.3, 0.5), "codes for categories"),
    "7 regions": (regions(0, 0.8, -0.3, 0.5, 0.6, -0.4, 0.3), "codes for categories"),
    "Square in a count": (whole(1000, counts, lambda k: 0.2 * (k - 2) ** 2), "rcs(k"),
    "Square in a score": (whole(1000, between(1, 7), lambda k: 0.12 * (k - 4) ** 2), "rcs(k"),
    "A score that levels off": (whole(1000, between(1, 5), lambda k: 1.2 * (k > 1)), "C(k)"),
    "Age 99 for missing": (whole(500, between(18, 85), lambda k: 0.03 * k, 99), "k is 99"),
    "Score 9 for missing": (whole(500, between(1, 5), code=9), "k is 9"),
    "Count -9 for missing": (whole(500, counts, code=-9), "k is -9"),
    "Matched sets": (matched, "matched sets"),
    "Slopes 0.5 apart, 500 rows": (ordinal(500, gap=0.5), "proportional odds for x0"),
    "Slopes 0.5 apart, 1,000 rows": (ordinal(1000, gap=0.5), "proportional odds for x0"),
}


def findings(case, samples):
    """For each sample, the text and the codes of whatever the checks flagged."""
    rng = np.random.default_rng(1)
    for _ in range(samples):
        model, data, call = case(rng)
        # The pattern tests and AUC's jackknife take most of the time under a design.
        lean = {"indices": "n"} if call.keys() & {"cluster", "sampling_weights"} else {}
        result = fi.compare({"m": model}, data, on_error="raise", **call, **lean)
        flagged = result.checks.query("status == 'flagged'")
        yield " ".join(flagged["why"]), set(" ".join(flagged["code"]).split())


def shares(case, samples, wanted=None):
    texts, codes = zip(*findings(case, samples), strict=True)
    raised = pd.DataFrame(
        {name: [code in run_codes for run_codes in codes] for name, code in ALARMS.items()}
    )
    raised["Any"] = raised.any(axis=1)
    raised["Few events"] = [not FEW_EVENTS.isdisjoint(run_codes) for run_codes in codes]
    if wanted:
        raised.insert(0, "Named", [wanted in text for text in texts])
    return raised.mean().map("{:.1%}".format)


def timings():
    rng = np.random.default_rng(1)
    data = predictors(rng, 1_000_000, 20)
    data["y"] = rng.logistic(size=len(data)) < linear(data)
    data["site"] = pd.Categorical(rng.integers(200, size=len(data)))
    for formula in ("y ~ . - g - site", "y ~ . - g"):
        steps = {
            "fit": lambda _, f=formula: fi.bundles(f, data),
            "diagnostics": lambda result: result.table("diagnostics"),
            "verdict": lambda result: result.verdict,
        }
        for name, step in steps.items():
            seconds = []
            for _ in range(3):
                result = fi.compare(formula, data)
                start = time.process_time()
                step(result)
                seconds.append(time.process_time() - start)
            print(f"{formula}: {name} {min(seconds):.2f} CPU seconds")


if __name__ == "__main__":
    if sys.argv[1:] == ["time"]:
        timings()
    else:
        count = int(sys.argv[1]) if sys.argv[1:] else 400
        true = {name: shares(case, count) for name, case in TRUE.items()}
        print(pd.DataFrame(true).T.to_markdown(), end="\n\n", flush=True)
        faulty = {name: shares(case, count, words) for name, (case, words) in FAULTY.items()}
        print(pd.DataFrame(faulty).T.to_markdown())
