"""The inputs that every kind of plugin is tried on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fitindex.api.compare import bundles, compare
from fitindex.api.comparison import Comparison
from fitindex.bundle.bundle import Bundle
from fitindex.engine.info import BundleInfo
from fitindex.engine.plugin import plugins_in
from fitindex.engine.registry import Registry
from fitindex.errors import unknown

Columns = Mapping[str, Sequence[object]]
"""Values to try for each column that a plugin declares."""
Options = Mapping[str, object] | None

_EDGE_CASES: dict[str, tuple[list[int], list[float]]] = {
    "events only": ([1, 1, 1], [0.2, 0.6, 0.9]),
    "non-events only": ([0, 0, 0], [0.2, 0.6, 0.9]),
    "one row": ([1], [0.7]),
    "equal predictions": ([0, 0, 1, 1, 0], [0.3] * 5),
    "right predictions of 0 and 1": ([0, 1, 0, 1, 1, 0], [0, 1, 0.4, 0.3, 0.8, 0.6]),
    "wrong predictions of 0 and 1": ([1, 0, 0, 1, 1, 0], [0, 1, 0.4, 0.3, 0.8, 0.6]),
    "perfect predictions": ([0, 1, 0, 1], [0, 1, 0, 1]),
    "reversed predictions": ([0, 0, 1, 1], [0.9, 0.8, 0.2, 0.1]),
}
"""The outcomes and the predictions of each case."""
_SEPARATED = {"y": [0, 0, 1, 0, 1, 1], "x": [0, 1, 2, 2, 3, 4]}
UNDEFINED_ADVICE = "If the plugin has no value there, raise fi.Undefined."


class PluginUnderTest:
    """The plugin being checked, with a registry that holds it."""

    def __init__(
        self, kind: str, plugin: object, options: Options, columns: Columns | None
    ) -> None:
        if isinstance(plugin, str):
            self.registry = Registry()
            key = plugin
        else:
            declared = plugins_in(plugin)[0]
            if declared.kind != kind:
                raise AssertionError(
                    f"The check is for the kind {kind!r}, but the plugin's kind is "
                    f"{declared.kind!r}."
                )
            # The installed plugins are loaded only if this one needs some of their results.
            self.registry = Registry([plugin], autoload=bool(declared.info.requires))
            key = declared.info.key
        self.plugin = self.registry.find(kind, key)
        self.info = self.plugin.info
        self.key = self.info.key
        self.options = {self.key: options or {}}
        installed_indices = self.registry.keys("index")
        self.report(
            f"Requires: {unknown('index', required, installed_indices)} Declare in requires= only "
            "the keys of installed indices."
            for required in self.info.requires
            if required not in installed_indices
        )
        column_names = self.info.columns if isinstance(self.info, BundleInfo) else ()
        self.columns = dict.fromkeys(column_names, (0.5, 1.0, 2.0, 7.0)) | dict(columns or {})

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments of `compare` that every trial of this plugin starts from."""
        return {"y": "y", "indices": "n", "options": self.options, "plugins": self.registry}

    def compare(self, models: object, data: pd.DataFrame, **arguments: object) -> Comparison:
        """Call `compare` with the plugin, its options and its columns."""
        settings: dict[str, Any] = self.arguments | arguments
        return compare(models, self.with_columns(data), **settings)

    def bundle(self, model: object, data: pd.DataFrame, **layout: Any) -> Bundle:
        """One model's bundle, with the plugin's columns."""
        return bundles({"m": model}, self.with_columns(data), y="y", **layout)["m"]

    def with_columns(self, data: pd.DataFrame) -> pd.DataFrame:
        """The data with the columns that the plugin declares.

        Their values follow from the prediction, so that equal rows can still be grouped.
        """
        prediction = data["p" if "p" in data else "x"].to_numpy()
        hashes = (prediction * 9973).astype(int)
        added = {
            name: np.array(values)[hashes % len(values)] for name, values in self.columns.items()
        }
        return data.assign(**added)

    def report(self, problems: Iterable[str]) -> None:
        """Raise an AssertionError that lists the distinct problems, if there are any."""
        lines = "\n".join(f"- {problem}" for problem in dict.fromkeys(problems))
        if lines:
            raise AssertionError(
                f"The {self.plugin.kind} plugin {self.key!r} needs fixing:\n{lines}"
            )


def simulated(n: int, distinct: int | None = None, seed: int = 1) -> pd.DataFrame:
    """`n` rows from a logistic model in `x`, which has only `distinct` values if that is given.

    `p` is the true probability of `y`, `k` is an outcome of three ordered classes, and `noise` is
    unrelated to both outcomes.
    """
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, n))
    if distinct is not None:
        x = rng.choice(np.linspace(-1.5, 1.4, distinct), n)
    latent = 1.5 * x + rng.logistic(size=n)
    y = (latent > 0).astype(int)
    p = 1 / (1 + np.exp(-1.5 * x))
    return pd.DataFrame({"y": y, "p": p, "x": x, "noise": noise, "k": np.digitize(latent, [-1, 1])})


class NeutralChange(NamedTuple):
    """Two tables of the same subjects, for which a plugin must give the same numbers."""

    problem: str
    """What to report if the numbers differ."""
    before: pd.DataFrame
    after: pd.DataFrame
    layout: dict[str, str]
    """The arguments of `compare` that describe `after`."""


def neutral_changes(outcome: str) -> Iterator[NeutralChange]:
    """Repeat, reorder, weight and group simulated rows, whose `y` is the column `outcome`."""

    def sample(n: int, distinct: int | None) -> pd.DataFrame:
        data = simulated(n, distinct)
        return data.assign(y=data[outcome])

    untied = sample(300, None)
    tied = sample(600, 12)
    heavily_tied = sample(401, 5)

    problem = "Determinism: the same input gave two values. Keep no state, and fix any random seed."
    yield NeutralChange(problem, untied, untied, {})

    problem = "Row order changes the value. Use sums over subjects, or bundle.ranked."
    yield NeutralChange(problem, untied, untied.sample(frac=1, random_state=0), {})

    problem = "Ties: the order of equal predictions changes the value. Use bundle.ranked."
    for data in (tied, heavily_tied):
        ascending = data.sort_values("y")
        yield NeutralChange(problem, ascending, data.sort_values("y", ascending=False), {})

    problem = (
        "Layout: weighted or grouped rows change the value. Arrays from bundle.each and "
        "bundle.tally need weighting; bundle.y, bundle.p and bundle.sum do not."
    )
    data = tied[["y", "p", "x"]]
    weighted = data.value_counts(["y", "p", "x"]).reset_index()
    yield NeutralChange(problem, data, weighted, {"weights": "count"})
    if outcome == "y":
        grouped = data.groupby(["p", "x"])["y"].agg(y="sum", count="size").reset_index()
        yield NeutralChange(problem, data, grouped, {"trials": "count"})


def hard_cases() -> Iterator[tuple[str, dict[str, object], pd.DataFrame]]:
    """For each degenerate input: a description, two models named "a" and "b", and their data."""
    for case, (y, p) in _EDGE_CASES.items():
        yield case, {"a": "p", "b": np.square(p)}, pd.DataFrame({"y": y, "p": p})
    yield "a separated fit", {"a": "y ~ x", "b": "y ~ 1"}, pd.DataFrame(_SEPARATED)


def same_frames(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    """Whether two tables are equal but for rounding and their columns' types."""
    try:
        pd.testing.assert_frame_equal(first, second, check_dtype=False, rtol=1e-6, atol=1e-9)
    except AssertionError:
        return False
    return True
