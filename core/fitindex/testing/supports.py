"""Check that a table, plot or warning allows for each option that it lists in `supports`.

The kit does not know what a plugin's columns mean. It recognises a standard error or a confidence
limit by its behaviour, since these approach their limits at the rate of one over root n.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from fitindex.api.result import Report
from fitindex.api.validate import validate
from fitindex.arrays import Array
from fitindex.engine.info import FEATURES
from fitindex.errors import PluginError, Undefined
from fitindex.notes import codes_of
from fitindex.testing.cases import UNDEFINED_ADVICE, PluginUnderTest, simulated

Numbers: TypeAlias = Mapping[str, Array]
"""The numbers that a plugin shows, by the name of their column or of their part of a figure."""
ReadNumbers: TypeAlias = Callable[[Report], Numbers]
Padded: TypeAlias = tuple[pd.DataFrame, dict[str, object]]
"""A table with added rows, and the arguments of `compare` that describe it."""

_MULTIPLES = (1, 4, 16)
_N_SUBJECTS = 200
_N_IMPUTATIONS = 3


def _copied_within_clusters(data: pd.DataFrame, multiple: int) -> Padded:
    """Make each row a cluster of `multiple` identical rows."""
    numbered = data.assign(cluster=range(len(data)))
    return pd.concat([numbered] * multiple, ignore_index=True), {"cluster": "cluster"}


def _padded_with_censored(data: pd.DataFrame, multiple: int) -> Padded:
    """Follow every row to its outcome, and add rows that are censored before any event."""
    followed = data.assign(time=np.where(data["y"] == 1, 1.0, 3.0))
    censored_at_once = [data.assign(time=0.1, y=0)] * (2 * multiple - 1)
    padded = pd.concat([followed, *censored_at_once], ignore_index=True)
    return padded, {"time": "time", "horizon": 2}


def _with_frequency_weights(data: pd.DataFrame, multiple: int) -> Padded:
    return data.assign(copies=multiple), {"weights": "copies"}


_UNINFORMATIVE_ROWS = {
    "design": (_copied_within_clusters, "each row is copied within its cluster"),
    "censoring": (_padded_with_censored, "subjects who are censored at once are added"),
}
"""For each option, a way to add rows that carry no information, and that way in words."""


def wrong_support(tested: PluginUnderTest, read: ReadNumbers) -> Iterator[str]:
    """The problems of a table or plot under the options that it claims to support."""
    declared = tested.info.supports
    try:
        model = _model_with_numbers(tested, read)
        for feature, (pad, change) in _UNINFORMATIVE_ROWS.items():
            if feature in declared and (names := _shrinking(tested, read, model, pad)):
                finding = f"its uncertainty ({', '.join(names)}) shrinks when {change}"
                yield _problem(feature, finding)
        if "imputations" in declared and (names := _blind_to_imputations(tested, read)):
            finding = f"its uncertainty ({', '.join(names)}) ignores how the imputations differ"
            yield _problem("imputations", finding)
        if "validation" in declared:
            _numbers_or_none(read, _cross_validated(tested, on_error="raise"))
    except PluginError as error:
        yield _failure(str(error))


def wrong_support_of_warning(tested: PluginUnderTest) -> Iterator[str]:
    """The declared options under which a warning fails, or takes chance for evidence."""
    data = simulated(400)
    clustered, cluster = _copied_within_clusters(data, 50)
    censored, follow_up = _padded_with_censored(data, 1)
    imputed = _imputations(data, shifts=np.linspace(-0.01, 0.01, _N_IMPUTATIONS))
    calls: dict[str, Callable[..., Report]] = {
        "design": partial(tested.compare, "p", clustered, **cluster),
        "censoring": partial(tested.compare, "p", censored, **follow_up),
        "imputations": partial(tested.compare, "p", imputed, imputation="m"),
        "validation": partial(_cross_validated, tested),
    }
    for feature in tested.info.supports:
        with_warning = calls[feature](exclude=[])
        without_warning = calls[feature](exclude=[tested.key])
        warnings = [text for text in _texts(with_warning) if text not in _texts(without_warning)]
        if any("plugin_failed" in codes_of(text) for text in warnings):
            yield _failure(warnings[0])
        elif warnings and feature != "censoring":  # A warning may be about the censoring itself.
            yield _problem(feature, f"there it warns of a true model ({warnings[0]})")


def _texts(result: Report) -> list[str]:
    return [result.verdict, *result.notes]


def _failure(message: str) -> str:
    return (
        f"Supports: the plugin fails under an option that it declares. {message} {UNDEFINED_ADVICE}"
    )


def _problem(feature: str, finding: str) -> str:
    return (
        f"Supports: the plugin declares that it supports {FEATURES[feature]}, but {finding}. Take "
        "uncertainty from view.results or view.estimate, leave it out if bundle.no_tests, or "
        f"remove {feature!r} from supports."
    )


def _numbers_or_none(read: ReadNumbers, result: Report) -> Numbers:
    try:
        return read(result)
    except Undefined:
        return {}


def _model_with_numbers(tested: PluginUnderTest, read: ReadNumbers) -> str:
    """Plain predictions if the plugin takes them, and otherwise a regression."""
    result = tested.compare({"m": "p"}, simulated(_N_SUBJECTS), on_error="raise")
    return "p" if _numbers_or_none(read, result) else "y ~ x"


def _cross_validated(tested: PluginUnderTest, **arguments: object) -> Report:
    data = tested.with_columns(simulated(400))
    settings: dict[str, Any] = tested.arguments | {"indices": "default"} | arguments
    return validate({"m": "y ~ x"}, data, folds=3, repeats=1, seed=1, workers=1, **settings)


def _shrinking(
    tested: PluginUnderTest,
    read: ReadNumbers,
    model: str,
    pad: Callable[[pd.DataFrame, int], Padded],
) -> list[str]:
    """The names of the numbers that behave as uncertainty does when `pad` multiplies the rows."""
    data = simulated(_N_SUBJECTS)
    by_size = []
    for multiple in _MULTIPLES:
        rows, arguments = pad(data, multiple)
        result = tested.compare({"m": model}, rows, on_error="raise", **arguments)
        by_size.append(_numbers_or_none(read, result))
    return [name for name, series in _comparable(by_size) if _shrinks(name, *series)]


def _comparable(runs: list[Numbers]) -> Iterator[tuple[str, list[Array]]]:
    """Each name with its numbers in every run, if they have one shape."""
    for name, first in runs[0].items():
        if all(name in run and run[name].shape == first.shape for run in runs):
            yield name, [run[name] for run in runs]


def _shrinks(name: str, small: Array, medium: Array, large: Array) -> bool:
    """Whether numbers from 1, 4 and 16 times the rows move as uncertainty or a p-value does."""
    with np.errstate(invalid="ignore", divide="ignore"):
        if name == "p_value" or name.endswith("_p"):
            return bool(np.any((large < medium / 2) & (medium < small / 1.2)))
        first_step = small - medium
        second_step = medium - large
        has_moved = np.abs(second_step) > 1e-3 * np.abs(large) + 1e-9
        # Four times the rows halve a standard error, and so halve each step towards the limit.
        ratios = (first_step / second_step)[has_moved]
    return len(ratios) > 0 and bool(np.mean((ratios > 1.5) & (ratios < 2.7)) > 0.5)


def _imputations(data: pd.DataFrame, shifts: Array) -> pd.DataFrame:
    """A copy of the data for each row of `shifts`, which is added to the log odds."""
    log_odds = special.logit(data["p"])
    copies = [
        data.assign(m=number, p=special.expit(log_odds + shift))
        for number, shift in enumerate(shifts, start=1)
    ]
    return pd.concat(copies, ignore_index=True)


def _blind_to_imputations(tested: PluginUnderTest, read: ReadNumbers) -> list[str]:
    """The names of the standard errors and limits that lack the variance between imputations.

    Two sets of imputations hold the same predictions once they are stacked. In one, each imputation
    has its own shift. In the other the shifts are dealt evenly, so that the imputations agree.
    """
    data = simulated(_N_SUBJECTS)
    shifts = np.linspace(-1, 1, _N_IMPUTATIONS)
    turns = np.add.outer(range(_N_IMPUTATIONS), range(len(data))) % _N_IMPUTATIONS
    differing = _imputations(data, shifts)
    agreeing = _imputations(data, shifts[turns])

    def numbers(rows: pd.DataFrame, **arguments: str) -> Numbers:
        result = tested.compare({"m": "p"}, rows, on_error="raise", **arguments)
        return _numbers_or_none(read, result)

    pooled = [numbers(rows, imputation="m") for rows in (differing, agreeing)]
    alone = [numbers(rows) for _, rows in differing.groupby("m")]
    varying = {
        name
        for name, (first, *_, last) in _comparable(alone)
        if not np.allclose(first, last, equal_nan=True)
    }
    uncertain = _shrinking(tested, read, "p", _with_frequency_weights)
    return [
        name
        for name, (first, second) in _comparable(pooled)
        if name in varying and name in uncertain and np.isfinite(first).any()
        if np.allclose(first, second, equal_nan=True)
    ]
