"""What a call asks for: its indices and tests, their options, and how to rank the models."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from fitindex.engine.discovery import BUILT_IN
from fitindex.engine.info import IndexInfo, TableInfo
from fitindex.engine.plugin import Index, Plugin
from fitindex.engine.registry import Names, Registry, Required, registry_of
from fitindex.engine.runner import OnError, Options, Runner
from fitindex.engine.selection import Selection
from fitindex.errors import InputError
from fitindex.models.study import Backend, Study


class RankingRule(NamedTuple):
    """The ranking table that names the best models, and the selection metrics that it may use."""

    table: Plugin[TableInfo] | None = None
    chosen_metric: Index | None = None
    """The selection metric that the call asked for, if any."""
    metrics_for_new_data: Sequence[Index] = ()
    """The metrics for out-of-sample predictions. The preferred one comes first."""
    metrics_for_training_rows: Sequence[Index] = ()
    """The metrics for in-sample predictions, which must charge for parameters."""

    def metrics(self, *, in_sample: bool) -> Sequence[Index]:
        """Return the selection metrics for in-sample or for out-of-sample predictions."""
        return self.metrics_for_training_rows if in_sample else self.metrics_for_new_data


class Plan(NamedTuple):
    """The plugins that one call selected, the runner that calls them, and the ranking rule."""

    selection: Selection
    runner: Runner
    ranking: RankingRule

    @property
    def registry(self) -> Registry:
        return self.selection.registry

    @property
    def indices(self) -> Sequence[Index]:
        return self.selection.indices

    def keeping(self, indices: Iterable[Index]) -> "Plan":
        """Return the plan with only these indices in its matrix."""
        return self._replace(selection=self.selection.keeping(indices))

    def showing(self, index: Index) -> "Plan":
        """Return the plan with this index in its matrix too."""
        return self._replace(selection=self.selection.showing(index))

    def suiting_labels(self, backend: Backend) -> "Plan":
        """Return the plan with the indices and the selection metric that class labels can have.

        What the call chose for itself stays as it is, and so does a plan for models without labels.
        """
        table = self.ranking.table
        models = backend.scored.values() if isinstance(backend, Study) else ()
        if table is None or not any(scored.scores.link.labels for scored in models):
            return self
        keys = [key for key in table.info.for_labels if key in self.registry.keys("index")]
        if not keys:
            return self
        indices = [self.registry.find("index", key) for key in keys]
        plan = self
        if "default" in self.selection.requested:
            for index in indices:
                plan = plan.showing(index)
            # The matrix prints an index that was named, with its interval.
            requested = [*plan.selection.requested, keys[0]]
            plan = plan._replace(selection=replace(plan.selection, requested=requested))
        metrics = self.ranking.metrics_for_new_data
        is_chosen = self.ranking.chosen_metric is not None or (
            bool(metrics) and _asked_for(self.selection) == [metrics[0].info.key]
        )
        if is_chosen:
            return plan
        others = [metric for metric in metrics if metric.info.key != keys[0]]
        ranking = self.ranking._replace(metrics_for_new_data=[indices[0], *others])
        return plan._replace(ranking=ranking)

    def describe_options(self) -> str:
        """Return a sentence on the options that the call set for its indices and tests, if any."""
        if not self.runner.options:
            return ""
        phrases = []
        for plugin in (*self.indices, *self.selection.tests):
            options = self.runner.options.get(plugin.info.key)
            if options:
                assignments = ", ".join(f"{name}={value!r}" for name, value in options.items())
                name = plugin.info.in_text if isinstance(plugin.info, IndexInfo) else ""
                phrases.append(f"{name or plugin.info.label} with {assignments}")
        return f"We used {'; and '.join(phrases)}" if phrases else ""

    def not_estimates(self) -> list[str]:
        """Return the keys of the tests, counts and totals that the call named or configured."""
        index_keys = self.registry.keys("index")
        options = self.runner.options
        named = [index for index in self.indices if index.info.key in _asked_for(self.selection)]
        named += [self.registry.find("index", key) for key in options if key in index_keys]
        if self.ranking.chosen_metric is not None:
            named.append(self.ranking.chosen_metric)
        keys = [index.info.key for index in named if index.info.kind != "estimate"]
        test_keys = set(self.registry.keys("pairwise")) - set(index_keys)
        keys += [key for key in (*self.selection.requested_tests, *options) if key in test_keys]
        return list(dict.fromkeys(keys))


def make_plan(
    plugins: Iterable[object] | Registry,
    indices: Names,
    exclude: Names,
    options: Options | None,
    on_error: OnError,
    tests: Names = None,
    best_by: str | None = None,
) -> Plan:
    """Build the plan of a call. The arguments are those of `fi.compare`."""
    selection = Selection.of(registry_of(plugins), indices, exclude, tests)
    runner = Runner(selection, options, on_error)
    table = _ranking_table(selection.registry)
    if best_by is not None:
        info = selection.registry.find("index", best_by).info
        if not info.direction:
            raise InputError(f"{best_by} has no better or worse, so models cannot be ranked by it.")
        if table is not None:
            # `best_by` is short for the ranking table's option "index".
            table_options = {**runner.options.get(table.info.key, {}), "index": info.key}
            runner = Runner(selection, {**runner.options, table.info.key: table_options}, on_error)
    if table is None:
        return Plan(selection, runner, RankingRule())
    return Plan(selection, runner, _ranking_rule(table, runner.options_for(table), selection))


def _ranking_table(registry: Registry) -> Plugin[TableInfo] | None:
    """Return the table that gives the verdict. A third party's displaces the built-in one."""
    tables = [table for table in registry.plugins("table") if table.info.verdict]
    return min(tables, key=lambda table: table.distribution == BUILT_IN, default=None)


def _asked_for(selection: Selection) -> list[str]:
    """Return the names in the call's `indices`, without those that only a gate's rule added."""
    return [name for name in selection.requested if not isinstance(name, Required)]


def _ranking_rule(
    table: Plugin[TableInfo], options: Mapping[str, str | None], selection: Selection
) -> RankingRule:
    """Choose the selection metrics of a ranking table that has these options."""
    registry = selection.registry
    for_training_rows = []
    if table.info.training_verdict in registry.keys("index"):
        for_training_rows.append(registry.find("index", table.info.training_verdict))
    chosen_key = options.get("index")
    if chosen_key is None:
        return RankingRule(table, None, _default_metrics(table.info, selection), for_training_rows)
    chosen = registry.find("index", chosen_key)
    if chosen.info.penalised:
        for_training_rows = [chosen]
    return RankingRule(table, chosen, [chosen], for_training_rows)


def _default_metrics(table: TableInfo, selection: Selection) -> list[Index]:
    """Return the selection metrics for new data, in order of preference, if the call chose none.

    If the call named just one index, and that can rank models, it comes before the table's own.
    """
    registry = selection.registry
    available = registry.keys("index")
    names = _asked_for(selection)
    only_for_gate = set(selection.requested) - set(names)
    shown = {
        index.info.key: index.info
        for index in selection.indices
        if index.info.key not in only_for_gate
    }
    keys = [key for key in table.verdict if key in available]
    if "default" not in names:  # Prefer a metric that the matrix shows.
        keys.sort(key=lambda key: key not in shown)
    sole_index = shown.get(names[0]) if len(names) == 1 else None
    if sole_index is not None and sole_index.kind == "estimate" and sole_index.direction:
        keys.insert(0, sole_index.key)
    return [registry.find("index", key) for key in dict.fromkeys(keys)]
