"""The checks of an index."""

import math
import pickle
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from fitindex.arrays import Array
from fitindex.bundle.influence import at_observations
from fitindex.engine.evaluator import Evaluator
from fitindex.engine.result import NUMBERS, Result
from fitindex.errors import FitIndexError
from fitindex.functions.metric import Metric
from fitindex.functions.predictions import Call
from fitindex.functions.value import UndefinedWarning
from fitindex.models.given import Predictions
from fitindex.regression.formula import Formula
from fitindex.testing import declarations
from fitindex.testing.cases import (
    UNDEFINED_ADVICE,
    Columns,
    Options,
    PluginUnderTest,
    hard_cases,
    neutral_changes,
    simulated,
)


def check_index(index: object, *, options: Options = None, columns: Columns | None = None) -> None:
    """Try row order, layouts, ties, hard cases, logits, pickling, its function and declarations.

    Args:
        index: A decorated function, a class or object with hooks, or the key of an installed
            plugin.
        options: The options to try it with.
        columns: Values to try for each column that it declares. They are needed only for text.
    """
    trial = _IndexTrial(index, options, columns)
    trial.report(_classes(trial))
    for case, models, data in hard_cases():
        trial.run(case, models["a"], data)
    problems = [*_invariance(trial), *_direction(trial), *_pickling(trial)]
    problems = [*trial.failures.values(), *problems]  # Those checks may have added failures.
    if not trial.ever_defined and not problems:
        problems.append("The plugin is undefined on every kind of input that was tried.")
    trial.report(problems)
    trial.report(_declarations(trial))  # These mean something only if its values are sound.
    trial.report(_as_function(trial))


class _IndexTrial(PluginUnderTest):
    """Runs an index, and keeps the first case of each kind of failure, by its notes' codes."""

    def __init__(self, index: object, options: Options, columns: Columns | None) -> None:
        super().__init__("index", index, options, columns)
        self.failures: dict[tuple[str, ...], str] = {}
        self.ever_defined = False
        self._evaluator = Evaluator(self.registry, indices=self.key, options=self.options)

    def run(self, case: str, model: object, data: pd.DataFrame, **layout: object) -> Result:
        """The index's result in a comparison. A failure is recorded, with the words `case`."""
        result = self.compare({"m": model}, data, indices=self.key, **layout)[self.key, "m"]
        self.ever_defined |= result.status == "ok"
        if result.status == "error":
            advice = UNDEFINED_ADVICE
            if "out_of_range" in result.codes:
                advice = "Correct the value or the range."
            self.failures.setdefault(result.codes, f"On {case}: {result.note} {advice}")
        elif "nan" in result.codes:
            self.failures.setdefault(
                result.codes,
                f"On {case} the index returns NaN. Raise fi.Undefined with the reason.",
            )
        return result

    def measure(self, model: object, data: pd.DataFrame, **layout: object) -> Result:
        """The plugin's own result, without the cost of a comparison."""
        return self._evaluator.evaluate(self.bundle(model, data, **layout))[self.key]


def _same(first: Result, second: Result) -> bool:
    """Whether two results have the same numbers but for rounding, with NaN equal to NaN."""
    for name in NUMBERS:
        a = getattr(first, name)
        b = getattr(second, name)
        both_nan = math.isnan(a) and math.isnan(b)
        if not both_nan and not math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-9):
            return False
    return True


def _classes(trial: _IndexTrial) -> Iterator[str]:
    """Find an index that declares `multiclass`, but works on only two classes or only three."""
    if not trial.info.multiclass:
        return
    data = simulated(300)
    two = _measure_fit(trial, "y", data)
    three = _measure_fit(trial, "k", data)
    if three.status == "ok" and _broke(two):
        yield (
            "Two classes: the index declares multiclass, and breaks on two. There y and p are the "
            "event's alone, in one dimension. Test bundle.n_classes, or declare "
            f'needs=["ordered"] if it is only for three or more ordered classes. {two.note}'
        )
    elif two.status == "ok" and _broke(three):
        yield (
            "Three classes: the index declares multiclass, and breaks on three. There y and p "
            f"have a column for each class. Allow for that, or remove multiclass. {three.note}"
        )


def _broke(result: Result) -> bool:
    return result.status == "error" or "nan" in result.codes


def _measure_fit(trial: _IndexTrial, outcome: str, data: pd.DataFrame, **layout: object) -> Result:
    """The index of a regression of the binary outcome "y", or of the ordered outcome "k"."""
    model = Formula("y ~ x", family="binomial" if outcome == "y" else "ordinal")
    return trial.measure(model, data.assign(y=data[outcome]), **layout)


def _declarations(trial: _IndexTrial) -> Iterator[str]:
    """Check what the index declares, on the first kind of model that it is defined for."""

    def score(model: object, data: pd.DataFrame) -> float:
        return trial.measure(model, data).value

    of_predictions = partial(trial.measure, "p")
    of_binary_fit = partial(_measure_fit, trial, "y")
    of_ordinal_fit = partial(_measure_fit, trial, "k")
    measures: list[declarations.Measure] = [of_predictions, of_binary_fit, of_ordinal_fit]
    data = simulated(300)
    defined = (measure for measure in measures if measure(data).status == "ok")
    measure = next(defined, of_predictions)
    if problems := list(declarations.wrong_kind(trial.info, measure)):
        yield from problems
        return
    if measure is not of_ordinal_fit:  # An outcome of three classes has no cutoff.
        yield from declarations.undeclared_cutoff(trial.info, measure)
    yield from declarations.wrong_pooling(trial.info, score)
    yield from declarations.wrong_inflation(trial.info, score)
    if problems := list(_influence(trial)):
        yield from problems
        return
    if _claims_to_be_proper(trial.measure("p", data)) and declarations.is_improper(score):
        yield (
            "Proper: the index says proper=True, but it is not a proper scoring rule, since "
            "predictions near the true risks can beat them. Its interval on training data would "
            "ignore the fitting. Remove proper=True."
        )
    yield from declarations.too_narrow(measure)


def _claims_to_be_proper(result: Result) -> bool:
    return result.influence is not None and all(term.proper for term in result.influence._terms)


def _influence(trial: _IndexTrial) -> Iterator[str]:
    """Find an influence function that does not match the effect of leaving subjects out.

    Leaving out a subject moves the value by its influence, over the number of the others.
    """
    data = simulated(1000)
    is_binary = trial.measure("p", data).status == "ok"
    if not is_binary:
        data = data.assign(y=pd.Categorical(data["k"], ordered=True))

    def predict(rows: pd.DataFrame) -> Predictions:
        x = rows["x"].to_numpy()
        return Predictions(x - 0.2, scale="logit") if is_binary else declarations.three_classes(x)

    def matches_deletion(rows: pd.DataFrame, groups: list[Array]) -> bool:
        """Whether leaving out each group of rows moves the value by the influence stated."""
        whole = trial.measure(predict(rows), rows)
        if whole.influence is None:
            return True
        bundle = trial.bundle(predict(rows), rows)
        terms = whole.influence._terms.items()
        influences = np.asarray(sum(slope * at_observations(bundle, term) for term, slope in terms))
        stated = [influences[group].sum() / (len(rows) - len(group)) for group in groups]
        observed = []
        for group in groups:
            others = rows.drop(group)
            observed.append(whole.value - trial.measure(predict(others), others).value)
        error = np.linalg.norm(np.subtract(stated, observed))
        return bool(error <= 0.05 * np.linalg.norm(observed) + 1e-12)

    matches = matches_deletion(data, [np.array([row]) for row in range(25)])
    if not matches and is_binary and trial.info.by_rank:
        matches = matches_deletion(*_evenly_spread())
    if not matches:
        yield (
            "Influence: the influence function does not match how the value moves when a subject "
            "is left out. Take every quantity that depends on the rows from bundle.estimate, even "
            "the share of events, or correct the function that gives the influence."
        )


def _evenly_spread(n: int = 100_000) -> tuple[pd.DataFrame, list[Array]]:
    """Rows without sampling noise, and a few from each outcome and range of scores to leave out.

    An index at a quantile moves in steps, which show its influence only over many subjects.
    """
    rows = np.arange(n)
    x = special.ndtri((rows + 0.5) / n)
    quintile = rows * 5 // n
    # An event falls wherever the expected number of events so far rounds to the next integer.
    expected_events = special.expit(1.5 * x - 1).cumsum()
    y = np.diff(expected_events.round(), prepend=0).astype(int)
    groups = [
        rows[(y == outcome) & (quintile == number)][25::50]
        for outcome in (0, 1)
        for number in range(5)
    ]
    return simulated(n).assign(x=x, y=y), groups


def _invariance(trial: _IndexTrial) -> Iterator[str]:
    """Find the first neutral change that alters the value. Later ones would only repeat it."""
    cases: list[tuple[str, str | Formula, str]] = [
        ("predictions", "p", "y"),
        ("a fit", "y ~ x", "y"),
    ]
    if trial.info.multiclass:
        cases.append(("three classes", Formula("y ~ x", family="ordinal"), "k"))
    for case, model, outcome in cases:
        for change in neutral_changes(outcome):
            before = trial.run(case, model, change.before)
            after = trial.run(case, model, change.after, **change.layout)
            if not _same(before, after):
                yield change.problem
                return
    yield from _scales(trial)


def _scales(trial: _IndexTrial) -> Iterator[str]:
    """Find an index that differs between logits and the same predictions as probabilities."""
    data = simulated(300)
    as_logits = trial.run("logits", Predictions(1.5 * data["x"], scale="logit"), data)
    as_probabilities = trial.run("predictions", "p", data)
    if as_probabilities.status == "ok" and not _same(as_logits, as_probabilities):
        yield (
            "Scale: logits and probabilities give two values. `score` and `cuts` are on the "
            "model's own scale, so use `p`, or take cuts from bundle.locate."
        )


def _direction(trial: _IndexTrial) -> Iterator[str]:
    """Find an index by which most useless models beat the true model."""
    data = simulated(2000)
    useless_models: list[object] = [
        1 / (1 + np.exp(shift - 1.5 * data["noise"])) for shift in (0, -2, 2)
    ]
    of_true_model = trial.run("predictions", "p", data)
    if of_true_model.status != "ok":
        of_true_model = trial.run("a fit", "y ~ x", data)
        useless_models = ["y ~ noise"]
    useless_merits = [
        trial.info.merit(trial.run("useless predictions", model, data).value)
        for model in useless_models
    ]
    true_merit = trial.info.merit(of_true_model.value)
    if true_merit is None:
        return
    wins_less_losses = sum(
        np.sign(true_merit - merit) for merit in useless_merits if merit is not None
    )
    if wins_less_losses < 0:
        yield (
            f"Direction: the index declares that {trial.info.direction} is better, but by that "
            "rule useless predictions beat the true model. Correct better= or target=."
        )


def _as_function(trial: _IndexTrial) -> Iterator[str]:
    """Find an index whose function in `fi.metrics` does not give the value of its matrix.

    A function asks for the value alone, so this also tries any shortcut under `values_only`.
    """
    info = trial.info
    if "fit" in info.needs or info.columns:  # A function has only outcomes and predictions.
        return
    function = Metric(trial.key if trial.plugin.distribution else trial.plugin.source)
    options: dict[str, Any] = {**info.options, **trial.options[trial.key]}
    options = {name: value for name, value in options.items() if name not in Call._fields}
    data = simulated(200)
    data = data.assign(count=1 + data.index % 3, fraction=0.5 + data.index % 3)
    for case, column, layout in [
        ("plain rows", None, {}),
        ("frequency weights", "count", {"weights": "count"}),
        ("sampling weights", "fraction", {"sampling_weights": "fraction"}),
    ]:
        expected = trial.run(case, "p", data, **layout)
        if expected.status != "ok":
            continue
        weights = None if column is None else data[column]
        try:
            with warnings.catch_warnings(action="ignore", category=UndefinedWarning):
                value = function(data["y"], data["p"], sample_weight=weights, **options)
        except FitIndexError as error:
            yield f"As a function, on {case}: {error}"
            continue
        if not math.isclose(value, expected.value, rel_tol=1e-7, abs_tol=1e-9):
            yield (
                f"As a function, on {case}, the index gives {value:.6g}, but in the matrix it "
                f"gives {expected.value:.6g}. The value must not depend on bundle.values_only."
            )


def _pickling(trial: _IndexTrial) -> Iterator[str]:
    """Find a plugin or a result that cannot be sent to another process."""
    result = trial.run("predictions", "p", simulated(50))
    try:
        pickle.loads(pickle.dumps((trial.plugin.source, result)))
    except (pickle.PickleError, AttributeError, TypeError) as error:
        yield (
            f"Pickling fails ({error}). Define the plugin at the top level of a module, so that "
            "workers can load it."
        )
