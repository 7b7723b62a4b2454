"""The contents of a result that still has its rows: it runs table, plot and warning plugins."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from fitindex.analysis.analysis import Analysis
from fitindex.analysis.between import pair_rows, rows_for_gate
from fitindex.analysis.checks import excluded_checks, run_checks
from fitindex.analysis.drawing import draw_panels
from fitindex.analysis.panel import LEADERS, MOST_IN_COLOUR
from fitindex.analysis.values import map_bundles
from fitindex.analysis.view import View, backend_for
from fitindex.bundle.bundle import Bundle
from fitindex.caching import cached
from fitindex.engine.info import IndexInfo, PlotInfo, TableInfo
from fitindex.engine.measures import admitted, unsupported
from fitindex.engine.plugin import Plugin
from fitindex.engine.result import Result, Table
from fitindex.errors import DataChanged, InputError, PluginError, Undefined, check_choice
from fitindex.models.study import one_call
from fitindex.notes import Note
from fitindex.results.checks import Check
from fitindex.results.labels import Labels
from fitindex.results.parts import Matrix, PairResult, Remark, TableResult
from fitindex.results.results import OWN_PARTS, RESERVED_TABLES, Results, Scope
from fitindex.results.verdict import Verdict
from fitindex.version import __version__

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TableAnswer: TypeAlias = Table | Undefined | PluginError | DataChanged
"""What one run of a table plugin gives: a table, or the reason why there is none."""

_NOT_FINAL = Note("not_final", "Only the final model of a search is checked.")
_OTHER_ROWS = Note("different_rows", "The two models are scored on different rows.")
_NO_INTERVAL_ON_TRAINING = Note(
    "needs_new_data",
    "On training data this difference has no interval.",
    "Give test data as test=, or use fi.validate().",
)


class LiveResults(Results):
    """Results that are computed from an analysis when they are first asked for.

    `ready_tables` are tables that the call itself made, such as the steps of a search. After a
    search that selects terms, `search_verdict` takes the place of the ranking table's.
    """

    def __init__(
        self,
        analysis: Analysis,
        ready_tables: Sequence[TableResult] = (),
        search_verdict: str = "",
    ) -> None:
        self.analysis = analysis
        self.overview = analysis.overview
        self.registry = analysis.plan.registry
        self.n_pairs = len(analysis.pairs) * len(self.overview.groups)
        self._plan = analysis.plan
        self._search_verdict = search_verdict
        self._tables = {table.info.key: table for table in ready_tables}
        self._ready_infos = [table.info for table in ready_tables]
        self._matrices: dict[bool, Matrix] = {}
        self.shows_pairs = (
            analysis.reference is not None
            or analysis.before_bootstrap is not None
            or list(self._plan.selection.requested_tests) != ["default"]
        )

    def matrix(self, *, uncertainty: bool = True) -> Matrix:
        if uncertainty not in self._matrices:
            uncertain = None if uncertainty else ()
            self._matrices[uncertainty] = self.analysis.matrix(self._plan.indices, uncertain)
        return self._matrices[uncertainty]

    def part_of_matrix(
        self,
        scope: Scope,
        keys: Collection[str] | None = None,
        uncertain: Collection[str] = (),
    ) -> Matrix | None:
        analysis = self.analysis
        if scope == "training":
            return None if analysis.validation is None else analysis.validation.uncorrected()
        if scope == "overall":
            if self.overview.by is None:
                return None
            analysis = analysis.ungrouped
        if keys is None:
            return analysis.matrix(self._plan.indices)
        indices = [index for index in self._plan.indices if index.info.key in keys]
        return analysis.matrix(indices, uncertain).only(keys, uncertain)

    @property
    def named(self) -> Sequence[str]:
        return self._plan.selection.requested

    @property
    def indices(self) -> Sequence[IndexInfo]:
        return [self.overview.worded(plugin.info) for plugin in self._plan.indices]

    def index(self, key: str) -> Mapping[tuple[Hashable, str], Result]:
        index = self.registry.find("index", key)
        return self.analysis.results([index])[index.info.key]

    @cached
    def unscored(self) -> Mapping[str, Mapping[str, int]]:
        counts = self.analysis.rows.count_unscored()
        models = self.overview.models
        unscored: dict[str, dict[str, int]] = {}
        for row, column in zip(*counts.nonzero(), strict=True):
            model = models[row]
            reference = models[column]
            if self.analysis.same_rows(model, reference):  # Otherwise they are never compared.
                unscored.setdefault(model, {})[reference] = int(counts[row, column])
        return unscored

    def _why_apart(self, model: str, reference: str) -> str:
        return "" if self.analysis.same_rows(model, reference) else _OTHER_ROWS

    def _pairs_on(self, key: str, model: str, reference: str) -> Sequence[PairResult]:
        return rows_for_gate(self.analysis, self.registry.find("index", key), (model, reference))

    def _why_no_pair(self, key: str) -> str:
        info: IndexInfo = self.registry.find("index", key).info
        if info.kind != "estimate":
            return Note(
                "needs_estimate", f"{info.label} is not an estimate, so it has no interval."
            )
        if info.no_interval:
            return info.no_interval
        return _NO_INTERVAL_ON_TRAINING if self.analysis.in_sample else ""

    @property
    def has_pairs(self) -> bool:
        return True

    @cached
    def pairs(self) -> Sequence[PairResult]:
        return pair_rows(self.analysis)

    @property
    def versions(self) -> Mapping[str, str]:
        return {"fitindex": __version__, **self.overview.versions, **self._plan.runner.versions}

    def _infos(self, kind: str, *, defaults_only: bool) -> list[Any]:
        """Return the metadata of the plugins of a kind: all, or those that are shown by default."""
        excluded = self._plan.selection.excluded if defaults_only else []
        infos = [plugin.info for plugin in self.registry.plugins(kind, without=excluded)]
        if not defaults_only:
            return infos
        return [info for info in infos if info.key not in excluded and self._is_default(info)]

    def _is_default(self, info: TableInfo | PlotInfo) -> bool:
        """Whether a table or plot is shown for these models without being asked for."""
        takes_the_outcome = info.multiclass or self.analysis.rows.n_classes == 2
        if not (info.default and takes_the_outcome):
            return False
        return info.default_if is None or info.default_if(View(self.analysis, self, info))

    def tables(self, *, usual: bool = False) -> list[TableInfo]:
        return [*self._ready_infos, *self._infos("table", defaults_only=usual)]

    @property
    def ranking_key(self) -> str | None:
        ranking_table = self._plan.ranking.table
        return None if ranking_table is None else ranking_table.info.key

    def plots(self, *, usual: bool = False) -> list[str]:
        infos = self._infos("plot", defaults_only=usual)
        if usual:
            return [info.key for info in infos]
        return [name for info in infos for name in (info.key, *info.aliases)]

    def keeps(self, table: TableResult) -> bool:
        return bool(table.info.verdict)

    def part_named(self, name: str) -> str:
        tables = self.tables()
        known = [*OWN_PARTS, *(table.key for table in tables), *self.plots()]
        if name in known:
            return name
        if not any(table._answers_to(name) for table in tables):
            if any(index.info._answers_to(name) for index in self.registry.plugins("index")):
                raise InputError(
                    f"{name!r} is an index, and not a table. Name it in indices=, and "
                    'show "matrix", or "details" for any table that it has.'
                )
            check_choice("table", name, known)
        key: str = self.registry.find("table", name).info.key
        return key

    # Tables

    def table(self, key: str, options: Mapping[str, object] | None = None) -> TableResult:
        if options:
            return self._table(self.registry.find("table", key), options)
        if key not in self._tables:
            self._tables[key] = self._table(self.registry.find("table", key), {})
        return self._tables[key]

    def frame(self, key: str, options: Mapping[str, object]) -> pd.DataFrame:
        """Return the rows of a table, or raise the reason why no model has any."""
        return self.table(key, options).checked()

    @one_call()
    def _table(
        self, plugin: Plugin[TableInfo], caller_options: Mapping[str, object]
    ) -> TableResult:
        """Run a table plugin: once if it is joint, and otherwise once for each cell."""
        info = plugin.info
        analysis = self._analysis_for(info)
        options = self._plan.runner.options_for(plugin, caller_options)
        if info.key in RESERVED_TABLES:
            plugin = replace(
                plugin, problem=f"A table cannot have the key {info.key!r}. Rename it."
            )

        @np.errstate(all="ignore")
        def make(subject: Bundle | View) -> Table:
            if isinstance(subject, Bundle):
                subject = admitted(info, subject)
            return _as_table(plugin._call(subject=subject, options=options), joint=info.joint)

        def attempt(subject: Bundle | View) -> _TableAnswer:
            return self._plan.runner.attempt(plugin, make, subject, given=caller_options)

        # An answer that is about all the models together has neither a subgroup nor a model.
        answers: dict[tuple[Hashable, str | None], _TableAnswer]
        try:
            if refusal := unsupported("table", info, self.analysis.features):
                raise Undefined(refusal)
            if info.joint:
                answers = {(None, None): attempt(View(analysis, self, info))}
            else:
                by_cell = map_bundles(backend_for(analysis, info), attempt)
                answers = dict(by_cell.items())
        except (Undefined, DataChanged) as reason:
            answers = {(None, None): reason}
        return _stacked_table(info, answers)

    def _analysis_for(self, info: TableInfo | PlotInfo) -> Analysis:
        """Return the analysis that a table or plot is made from."""
        analysis = self.analysis
        if isinstance(info, TableInfo) and info.verdict:
            analysis = self._before_bootstrap
        if isinstance(info, TableInfo) and info.of_fit:
            # The optimism method holds nothing out, so a fit's tables use the training rows.
            return analysis.ungrouped.training or analysis.ungrouped
        return analysis if info.by_group else analysis.ungrouped

    @property
    def _before_bootstrap(self) -> Analysis:
        """The analysis behind the verdict and its warnings, which the bootstrap does not alter."""
        return self.analysis.before_bootstrap or self.analysis

    # Plots

    @one_call()
    def draw(
        self,
        key: str,
        axes: "Axes | None",
        caller_options: Mapping[str, object],
        labels: Labels,
        *,
        window: bool = True,
        alone: bool = False,
    ) -> Any:
        """Draw a plot, with a panel for each subgroup, and return its first axes."""
        plugin = self.registry.find("plot", key)
        analysis = self._analysis_for(plugin.info)
        return draw_panels(
            plugin,
            analysis,
            self,
            axes,
            caller_options,
            labels,
            lambda: self._featured,
            window=window,
            alone=alone,
        )

    @cached
    def _featured(self) -> list[str]:
        """The models that plots draw in colour: all of them, or the best few of many."""
        models = list(self.overview.models)
        if len(models) <= MOST_IN_COLOUR:
            return models
        ranking_table = self._plan.ranking.table
        ranked: list[str] = []
        if ranking_table is not None:
            ranked = list(self.table(ranking_table.info.key).frame.get("model", []))
        return list(dict.fromkeys([*ranked, *models]))[:LEADERS]

    # The verdict

    @cached
    def _disqualifying_checks(self) -> list[Check]:
        """These come before the ranking, which leaves out the models that they flag."""
        return run_checks(self._before_bootstrap, self, self._checked_models, disqualifying=True)

    @property
    def _checked_models(self) -> Sequence[str]:
        return self.overview.models[-1:] if self._search_verdict else self.overview.models

    @cached
    def disqualified(self) -> dict[str, str]:
        """The models that must not be called best, each with the reason."""
        reasons: dict[str, str] = {}
        for check in self._disqualifying_checks:
            if check.status == "flagged":
                reasons[check.model] = Note.of(reasons.get(check.model, ""), check.why)
        return reasons

    @cached
    def best(self) -> list[str]:
        ranking_table = self._plan.ranking.table
        if ranking_table is None or self._search_verdict:
            return []
        frame = self.table(ranking_table.info.key).frame
        return list(frame["model"][frame["best"]]) if "best" in frame else []

    @cached
    @one_call()
    def verdict(self) -> Verdict:
        """The ranking table's summary, and the outcome of every check."""
        ranking = self._search_verdict
        ranking_table = self._plan.ranking.table
        if ranking_table is not None and not ranking:
            table = self.table(ranking_table.info.key)
            ranking = Note.of(*(note.text for note in [*table.notes, *table.errors]))
        models = self.overview.models
        return Verdict(models, ranking, self.best, list(self.disqualified), self._checks())

    def _checks(self) -> list[Check]:
        """Return every check of every model, in the order of the models."""
        analysis = self._before_bootstrap
        best_first = list(dict.fromkeys([*self.best, *self._checked_models]))
        checks = [
            *self._disqualifying_checks,
            *run_checks(analysis, self, best_first, disqualifying=False),
            *excluded_checks(analysis, best_first),
        ]
        by_model: dict[str, list[Check]] = {}
        for check in checks:
            by_model.setdefault(check.model, []).append(check)
        not_run = [
            check._replace(status="not run", why=_NOT_FINAL)
            for check in by_model.get(best_first[0], [])
        ]
        return [
            check._replace(model=model)
            for model in self.overview.models
            for check in by_model.get(model, not_run)
        ]


def _stacked_table(
    info: TableInfo, answers: Mapping[tuple[Hashable, str | None], _TableAnswer]
) -> TableResult:
    """Stack a plugin's answers for each subgroup and model into one table."""
    frames = []
    notes = []
    errors = []
    methods: list[str] = []
    shown_by_default = True
    for (group, model), answer in answers.items():
        if isinstance(answer, Table):
            frame = _with_cell_columns(answer.columns, info.key, group, model)
            frames.append(frame)
            shown_by_default &= answer.usual
            if len(frame):
                methods.extend(answer.methods)
            if answer.summary:
                notes.append(Remark(model, answer.summary))
        elif answer.note and isinstance(answer, Undefined):
            notes.append(Remark(model, answer.note))
        elif answer.note:
            errors.append(Remark(model, answer.note))
    # If no frame has rows, the first still gives the table its columns.
    filled = [frame for frame in frames if len(frame)] or frames[:1]
    return TableResult(
        info,
        pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(),
        list(dict.fromkeys(notes)),
        list(dict.fromkeys(errors)),
        shown_by_default,
        list(dict.fromkeys(methods)),
    )


def _with_cell_columns(
    frame: pd.DataFrame, key: str, group: Hashable, model: str | None
) -> pd.DataFrame:
    """Put the columns "group" and "model" in front of the rows that the table `key` gave."""
    cell: dict[str, Any] = {}
    if group is not None:
        cell["group"] = group
        if "group" in frame:  # The plugin's own column makes way.
            frame = frame.rename(columns={"group": f"{key}_group"})
    if model is not None:
        cell["model"] = model
    frame = frame.assign(**{name: [label] * len(frame) for name, label in cell.items()})
    return frame[[*cell, *(name for name in frame if name not in cell)]]


def _as_table(answer: object, *, joint: bool) -> Table:
    """Check a table plugin's answer, and return it with its columns as a DataFrame."""
    table = answer if isinstance(answer, Table) else Table(answer)
    if not isinstance(table.columns, Mapping | pd.DataFrame):
        raise PluginError(f"A table must return a mapping of columns, not {type(answer).__name__}.")
    frame = pd.DataFrame(table.columns).rename(columns=str).reset_index(drop=True)
    notes = table.columns.get("note") if isinstance(table.columns, Mapping) else None
    if isinstance(notes, list):
        frame["note"] = pd.Series(notes, dtype=object)  # As text they would keep only their words.
    if not frame.columns.is_unique or joint != ("model" in frame):
        raise PluginError(
            "A table's columns must have distinct names, and include 'model' only if it is joint."
        )
    return replace(table, columns=frame)
