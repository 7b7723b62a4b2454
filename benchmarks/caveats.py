"""How well the numbers that carry a caveat hold: python benchmarks/caveats.py [part] [runs]

The parts are auc, delong, imputation, selection and clusters. Each figure is a share of the seeded
samples in which the number was given. Intervals are 95%, and tests are at 5%.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

import fitindex as fi

RUNS = 400
LIMITS = ["estimate_lower", "estimate_upper"]
WARNINGS_OF_FORM = {
    "coded_categories",
    "influential_row",
    "misfit",
    "missing_interaction",
    "not_linear",
    "wrong_link",
}


def covers(lower, upper, truth):
    return np.nan if np.isnan(lower) else float(lower <= truth <= upper)


def rejects(p_value):
    return np.nan if np.isnan(p_value) else float(p_value < 0.05)


def pair(result, test):
    return result.pairs.set_index("test").loc[test]


def flagged_codes(result):
    flagged = result.checks.query("status == 'flagged'")
    return " ".join(flagged["code"]).split()


def is_warned_of_form(result):
    return float(not WARNINGS_OF_FORM.isdisjoint(flagged_codes(result)))


def false_alarms(result):
    """Whether a model of the right form is warned of, and whether a slice of it is reported."""
    has_slice = len(result.table("slices")) > 0
    return {"warned": is_warned_of_form(result), "slice found": float(has_slice)}


def binormal(rng, subjects, events, shifts):
    """Independent normal predictors x0, x1 and so on, which are `shifts` higher in the events.

    The true model is then logistic, and its slopes are the shifts.
    """
    y = (np.arange(subjects) < events).astype(int)
    x = rng.normal(size=(subjects, len(shifts))) + np.outer(y, shifts)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def true_auc(slopes, shifts):
    """The AUC that a linear score has among new subjects from `binormal`."""
    return special.ndtr(np.dot(slopes, shifts) / (np.sqrt(2) * np.linalg.norm(slopes)))


def apparent_auc(rng, subjects, events, shifts):
    result = fi.compare({"m": "y ~ ."}, binormal(rng, subjects, events, shifts), indices="auc")
    auc = result["auc", "m"]
    slopes = result.coefficients["estimate"].to_numpy()[1:]
    best_auc = true_auc(shifts, shifts) if any(shifts) else 0.5
    return {
        "covers the true model's": covers(auc.lower, auc.upper, best_auc),
        "covers the fit's on new data": covers(auc.lower, auc.upper, true_auc(slopes, shifts)),
        "warned of the sample size": float("small_sample" in flagged_codes(result)),
    }


def delong(rng, subjects, events, shifts, first, second, clusters=None):
    """The two formulas have the same AUC at their true coefficients."""
    data = binormal(rng, subjects, events, shifts)
    design = {}
    if clusters:
        data["unit"] = rng.integers(clusters, size=subjects)
        design = {"cluster": "unit"}
    models = {"first": f"y ~ {first}", "second": f"y ~ {second}"}
    result = fi.compare(models, data, indices="auc", tests="delong", **design)
    return {"rejects": rejects(pair(result, "delong")["p_value"])}


def imputation(rng, subjects, missing, correlation, by_outcome=False):
    """x has a slope of 0.8 and some missing values. z has no effect, but is correlated with x."""
    x, noise = rng.normal(size=(2, subjects))
    z = correlation * x + np.sqrt(1 - correlation**2) * noise
    y = (rng.random(subjects) < special.expit(0.8 * x - 1)).astype(int)
    chances = 1.0 + 2 * y if by_outcome else np.ones(subjects)
    x[rng.choice(subjects, missing, replace=False, p=chances / chances.sum())] = np.nan
    data = pd.DataFrame({"y": y, "x": x, "z": z})
    result = fi.compare(fi.Formula("y ~ x + z", impute="median"), data)
    table = result.coefficients.set_index("term")
    return {
        "covers x": covers(*table.loc["x", LIMITS], 0.8),
        "rejects z": rejects(table.at["z", "p_value"]),
        **false_alarms(result),
    }


def selection(rng, subjects, events, shifts):
    data = binormal(rng, subjects, events, shifts)
    result = fi.compare({"m": fi.Formula("y ~ .", select="backward")}, data)
    truth = {f"x{position}": shift for position, shift in enumerate(shifts)}
    kept = result.coefficients.set_index("term").drop("Intercept")
    kept["truth"] = kept.index.map(truth).astype(float)
    is_covered = kept["truth"].between(kept["estimate_lower"], kept["estimate_upper"])
    return {
        "covers a real term": is_covered[kept["truth"] != 0].mean(),
        "covers a useless term": is_covered[kept["truth"] == 0].mean(),
        "lr rejects": float(result["lr", "m"].p_value < 0.05),
        **false_alarms(result),
    }


def clustered(rng, sizes):
    """A probit model with a random intercept, whose marginal model is therefore probit too.

    x has an effect. z varies within clusters and w between them, and neither has one. p and q are
    equally good predictions.
    """
    unit = np.repeat(np.arange(len(sizes)), sizes)
    x, z, error, p_error, q_error = rng.normal(size=(5, len(unit)))
    w, intercept = rng.normal(size=(2, len(sizes)))[:, unit]
    latent = 0.6 * x - 0.4 + np.sqrt(0.1) * intercept + np.sqrt(0.9) * error
    data = pd.DataFrame({"y": (latent > 0).astype(int), "x": x, "z": z, "w": w, "unit": unit})
    data["p"] = special.ndtr(0.5 * (x + 0.5 * p_error) - 0.4)
    data["q"] = special.ndtr(0.5 * (x + 0.5 * q_error) - 0.4)
    return data


def population_auc():
    """The AUC of p, from the ranks of a million subjects in clusters of their own."""
    data = clustered(np.random.default_rng(0), np.ones(1_000_000, int))
    event_ranks = data["p"].rank()[data["y"] == 1]
    events = len(event_ranks)
    return (event_ranks.mean() - (events + 1) / 2) / (len(data) - events)


def clusters(rng, sizes, auc_of_p, strata=None):
    data = clustered(rng, sizes)
    design = {"cluster": "unit"}
    if strata:
        data["stratum"] = data["unit"] % strata
        design["strata"] = "stratum"
    formulas = {"small": "y ~ x", "large": "y ~ x + z"}
    models = {name: fi.Formula(text, link="probit") for name, text in formulas.items()}
    fits = fi.compare(models, data, indices="aic", tests="lr", **design)
    slope = fits.coefficients.set_index(["model", "term"]).loc["small", "x"]
    with_w = fi.compare(fi.Formula("y ~ x + w", link="probit"), data, indices="aic", **design)
    alone = fi.compare(models["large"], data, indices="aic", **design)
    new = fi.compare(["p", "q"], data, y="y", indices=["auc", "log_loss"], **design)
    auc = new["auc", "p"]
    return {
        "covers x": covers(*slope[LIMITS], 0.6),
        "rejects w": rejects(with_w.coefficients.set_index("term").at["w", "p_value"]),
        "lr rejects z": rejects(pair(fits, "lr")["p_value"]),
        "covers AUC": covers(auc.lower, auc.upper, auc_of_p),
        "delong rejects": rejects(pair(new, "delong")["p_value"]),
        "verdict drops": float(len(new.best) < 2),
        "warned": is_warned_of_form(alone),
    }


def auc_cases():
    three = [0.6, 0.5, 0.4]
    shapes = {
        "400 rows, 100 events, 3 slopes": (400, 100, three),
        "1,000 rows, 250 events, 8 slopes": (1000, 250, three + [0] * 5),
        "400 rows, 100 events, 8 slopes": (400, 100, three + [0] * 5),
        "150 rows, 30 events, 8 slopes": (150, 30, three + [0] * 5),
        "100 rows, 20 events, 15 slopes": (100, 20, three + [0] * 12),
        "400 rows, 100 events, 5 useless slopes": (400, 100, [0] * 5),
    }
    return {name: (apparent_auc, shape) for name, shape in shapes.items()}


def delong_cases():
    shifts = [0.7, 0.7] + [0] * 7
    padded = "x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8"
    shapes = {
        "2 slopes each, 100 events": (400, 100, shifts, "x0 + x2", "x1 + x3"),
        "2 slopes each, 15 events": (100, 15, shifts, "x0 + x2", "x1 + x3"),
        "2 slopes each, 20 clusters": (400, 100, shifts, "x0 + x2", "x1 + x3", 20),
        "Differing only in a useless term": (400, 100, shifts, "x0 + x2", "x0 + x3"),
        "1 slope against 8, 100 events": (400, 100, shifts, "x0", padded),
        "1 slope against 8, 20 events": (100, 20, shifts, "x0", padded),
        "1 against 6, all useless": (400, 100, shifts, "x2", "x3 + x4 + x5 + x6 + x7 + x8"),
        "1 against 12, all useless": (200, 100, [0] * 13, "x0", ". - x0"),
    }
    return {name: (delong, shape) for name, shape in shapes.items()}


def imputation_cases():
    shapes = {
        "None of 800": (800, 0, 0.5),
        "1 of 800": (800, 1, 0.5),
        "5% at random": (800, 40, 0.5),
        "30% at random, uncorrelated": (800, 240, 0.0),
        "30% at random": (800, 240, 0.5),
        "30%, more among events": (800, 240, 0.5, True),
    }
    return {name: (imputation, shape) for name, shape in shapes.items()}


def selection_cases():
    shapes = {
        "3 strong of 8, 100 events": (400, 100, [0.6, 0.5, 0.4] + [0] * 5),
        "3 weak of 8, 40 events": (200, 40, [0.2] * 3 + [0] * 5),
        "8 useless, 100 events": (400, 100, [0] * 8),
    }
    return {name: (selection, shape) for name, shape in shapes.items()}


def cluster_cases():
    auc_of_p = population_auc()
    shapes = {
        "2 of 200": ([200] * 2, auc_of_p),
        "3 of 130": ([130] * 3, auc_of_p),
        "5 of 80": ([80] * 5, auc_of_p),
        "8 of 50": ([50] * 8, auc_of_p),
        "8 of 10 to 200": ([10, 10, 15, 20, 30, 45, 70, 200], auc_of_p),
        "8 of 50 in 4 strata": ([50] * 8, auc_of_p, 4),
        "12 of 35, no caveat": ([35] * 12, auc_of_p),
    }
    return {name: (clusters, shape) for name, shape in shapes.items()}


PARTS = {
    "auc": auc_cases,
    "delong": delong_cases,
    "imputation": imputation_cases,
    "selection": selection_cases,
    "clusters": cluster_cases,
}


def shares(study, shape, runs):
    samples = [study(np.random.default_rng(seed), *shape) for seed in range(runs)]
    return pd.DataFrame(samples).mean()


def main(part=None, runs=RUNS):
    for name in [part] if part else PARTS:
        rows = {case: shares(*how, int(runs)) for case, how in PARTS[name]().items()}
        table = pd.DataFrame(rows).T.to_string(float_format="{:.0%}".format, na_rep="-")
        print(f"{name}, {runs} samples each\n{table}\n", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
