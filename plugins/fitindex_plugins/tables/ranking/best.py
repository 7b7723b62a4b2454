"""The two ways of deciding which models cannot be told from the best."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

import fitindex as fi

TUKEY = fi.Method("Tukey's adjustment for multiple comparisons", "Tukey (1949)")
BONFERRONI = fi.Method("Bonferroni's adjustment for multiple comparisons", "Dunn (1961)")
_NOT_NESTED = fi.Note(
    "not_nested",
    "The model is not nested with the best one, so it gets Vuong's test, which has less power.",
)


class Standing(NamedTuple):
    """A model's value, how much worse that is than the leader's, and the test of that gap."""

    model: str
    key: str
    """The key of the index by which the model is ranked."""
    value: float
    gap: float
    std_error: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    p_value: float = math.nan
    """It is adjusted for the number of models, and is NaN where no valid test exists."""
    test: fi.Result | None = None
    """The test against the leader, before any allowance for the number of models."""
    nested: bool = False
    """Whether `test` is the likelihood-ratio test of nested models."""
    extends_leader: bool = False
    """Whether the leader is nested in this model. The test can then only speak for this model."""
    note: str = ""

    def is_worse(self, level: float) -> bool:
        """Whether the model is significantly worse than the leader, at a confidence `level`."""
        return self.p_value < 1 - level and not self.extends_leader


def on_new_data(view: fi.View, key: str, values: dict[str, float]) -> list[Standing]:
    """Order the models by an index, and test each one's gap to the leader.

    A gap is referred to the range of so many equally good models.
    """
    info = view.info(key)
    merits = {model: info.merit(value) or 0.0 for model, value in values.items()}
    leader, *rivals = sorted(values, key=lambda model: -merits[model])
    differences = view.differences(key, leader) if rivals else {}
    standings = [Standing(leader, key, values[leader], 0.0)]
    for model in rivals:
        standing = Standing(model, key, values[model], merits[leader] - merits[model])
        difference = differences.get(model)
        # On opposite sides of a target, the difference says nothing of which value is nearer.
        side = _worse_side(info, values[model])
        if difference is not None and side == _worse_side(info, values[leader], on_target=side):
            lower, upper = sorted([side * difference.lower, side * difference.upper])
            gap = side * difference.value
            p_value = _range_p_value(difference.p_value, len(values))
            if gap < 0 and p_value < 1:  # The tested difference favours this model. NaN stays NaN.
                p_value = 1.0
            standing = standing._replace(
                gap=gap,
                std_error=difference.std_error,
                lower=lower,
                upper=upper,
                p_value=p_value,
                test=difference,
                note=difference.caveat,
            )
        standings.append(standing)
    return standings


def _worse_side(info: fi.IndexInfo, value: float, on_target: int = 1) -> int:
    """Return 1 if a higher value than this is worse, and -1 if a lower one is.

    At the index's target both are worse, and the answer is `on_target`.
    """
    if info.target is None:
        return 1 if info.better == "lower" else -1
    if value == info.target:
        return on_target
    return 1 if value > info.target else -1


def on_training_rows(view: fi.View, key: str, values: dict[str, float]) -> list[Standing]:
    """Order the models by an information criterion, and test each one against the leader.

    Nested models get the likelihood-ratio test, and others get Vuong's test.
    """
    n_params = view.each(lambda bundle: bundle.n_params_as_drawn or 0)
    order = sorted(values, key=lambda model: values[model])
    leader = _pooled_leader(view, values, n_params) if view.pooled else order[0]
    rivals = [model for model in order if model != leader]
    nested_tests = _pairwise_tests(view, "lr", leader) if rivals else {}
    all_are_nested = all(model in nested_tests for model in rivals)
    vuong_tests = {} if all_are_nested else _vuong_tests(view, leader)

    standings = [Standing(leader, key, values[leader], 0.0)]
    for model in rivals:
        standing = Standing(model, key, values[model], values[model] - values[leader])
        if model in nested_tests:
            test = nested_tests[model]
            n_pairs = math.comb(len(values), 2)
            standing = standing._replace(
                p_value=min(corrected(test).p_value * n_pairs, 1.0),
                test=test,
                nested=True,
                extends_leader=n_params[leader] <= n_params[model],
                note=test.caveat,
            )
        elif model in vuong_tests:
            test = vuong_tests[model]
            p_value = 1.0 if test.value > 0 else _range_p_value(test.p_value, len(values))
            # Beside likelihood-ratio tests, this far weaker test would seem to be out of line.
            note = fi.Note.of(_NOT_NESTED if nested_tests else "", test.caveat)
            standing = standing._replace(p_value=p_value, test=test, note=note)
        standings.append(standing)
    return standings


def corrected(test: fi.Result) -> fi.Result:
    """Return the corrected form of a test, such as Bartlett's, or else the test itself."""
    return test.remedy or test


def _vuong_tests(view: fi.View, leader: str) -> dict[str, fi.Result]:
    """Return each rival's Vuong z, with the AIC's correction. Negative values favour the leader."""
    return _pairwise_tests(view, "vuong", leader, correction="aic", nested=True)


def _pairwise_tests(
    view: fi.View, key: str, leader: str, **options: object
) -> dict[str, fi.Result]:
    """Return a test of each rival against the leader, or none if that test is disabled."""
    return view.tests(key, leader, **options) if view.has(key, "pairwise") else {}


def _pooled_leader(view: fi.View, values: dict[str, float], n_params: dict[str, int]) -> str:
    """Choose the leader over imputations, working from the smallest model up.

    Imputed noise lowers the mean AIC. So a larger model must lead in the pooled likelihood-ratio
    test, if there is one.
    """
    leader, *larger_models = sorted(values, key=lambda model: n_params[model])
    for challenger in larger_models:
        test = _pairwise_tests(view, "lr", leader).get(challenger)
        if test is None:
            leader = min(leader, challenger, key=lambda model: values[model])
        elif test.p_value < special.chdtrc(test.df, 2 * test.df):
            # The AIC prefers the larger model when the statistic is over twice its df.
            leader = challenger
    return leader


def _range_p_value(p_value: float, n_models: int) -> float:
    """Return the chance of so large a gap between any two of `n_models` equally good models.

    This is Tukey's range test on infinite df, for a gap that has this two-sided `p_value` alone.
    """
    bonferroni_bound = p_value * n_models * (n_models - 1) / 2
    # The bound is exact for two models, and close in the far tail.
    if n_models == 2 or not bonferroni_bound > 1e-6:
        return bonferroni_bound
    width = -math.sqrt(2) * special.ndtri(p_value / 2)
    # Integrate over the largest value z. All the others must lie within `width` below it.
    z = np.linspace(-9, 9, 1801)
    others_within = (special.ndtr(z) - special.ndtr(z - width)) ** (n_models - 1)
    integral = np.trapezoid(np.exp(-z * z / 2) * others_within, z)
    chance_of_narrower_range = n_models * integral / math.sqrt(2 * math.pi)
    return float(np.clip(1 - chance_of_narrower_range, p_value, 1))
