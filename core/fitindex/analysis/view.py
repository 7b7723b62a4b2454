"""The object through which a plugin sees several models at once."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fitindex.analysis import validation
from fitindex.analysis.analysis import Analysis, Band
from fitindex.analysis.optimism import optimism_of
from fitindex.analysis.values import EMPTY, NO_ROWS, ByCell, map_bundles
from fitindex.analysis.variance.protocol import ByContrast, Contrast, Effort, Variance, differences
from fitindex.arrays import Array
from fitindex.bundle.bundle import Bundle
from fitindex.engine.info import BundleInfo, IndexInfo, PlotInfo, TableInfo
from fitindex.engine.measures import admitted
from fitindex.engine.plugin import Index
from fitindex.engine.result import Result
from fitindex.errors import Undefined
from fitindex.models.learnt import learnt_parameters
from fitindex.models.left_out import LeftOut
from fitindex.models.scoring import Scoring
from fitindex.models.study import Backend, Cell, Study
from fitindex.notes import Note
from fitindex.resampling.optimism import CurveOptimism

T = TypeVar("T")

_NOT_BY_OPTIMISM = Note("needs_folds", "The models were not validated by the optimism method.")


def backend_for(analysis: Analysis, info: BundleInfo) -> Backend:
    """Return the bundles that a plugin reads.

    The optimism method holds out no predictions. Coefficients need none, since they are those of
    the fit to all the rows.
    """
    is_of_coefficients = isinstance(info, TableInfo | PlotInfo) and info.of_coefficients
    return analysis.rows if is_of_coefficients else analysis.backend


class Reporter(Protocol):
    """What a view can ask of the report that it is part of."""

    def frame(self, key: str, options: Mapping[str, object]) -> pd.DataFrame:
        """Return the rows of a table plugin, run with these options."""

    @property
    def disqualified(self) -> Mapping[str, str]:
        """The models that must not be called best, each with the reason."""


class View:
    """The models of one comparison, as a warning or a joint table receives them.

    Methods answer by model, and leave out a model for which the answer is undefined. They are for
    the subgroup `group`, unless another is named. If that is None they are for all the rows. A
    `key` names an index, unless the method is for another kind of plugin, and a `reference` names a
    model.

    Attributes:
        by: What the subgroups are of, or None without any.
        groups: The subgroups.
        group: The one that this view is of, or None for all the rows.
        level: The level of intervals.
        seen: The models that are, or look to be, scored on rows that they were fitted on.
    """

    def __init__(
        self,
        analysis: Analysis,
        report: Reporter,
        info: BundleInfo,
        *,
        models: Sequence[str] | None = None,
        group: Hashable = None,
    ) -> None:
        overview = analysis.overview
        self._analysis = analysis
        self._report = report
        self._info = info
        self._index_cache: dict[str, Index] = {}
        self._comparison_cache: dict[Hashable, dict[Hashable, dict[str, Result]]] = {}
        self._optimism_cache: dict[Hashable, dict[Cell, CurveOptimism]] = {}
        self.models = list(overview.models if models is None else models)
        """The models' names."""
        self.by = overview.by
        self.groups: list[Any] = list(overview.groups)
        self.group = group
        self.ordered_groups = overview.ordered_groups
        """Whether the subgroups have an order, as months and ranges of a number do."""
        self.training_groups = list(overview.training_groups)
        """The subgroups that are the training rows, shown beside test samples."""
        self.missing_groups = [group for group in self.groups if group in overview.missing_groups]
        """The subgroups of the rows that lack a value in a column of `by`. They follow no order."""
        self.level = analysis.level
        self.seen = analysis.in_sample
        self.same_rows = all(
            analysis.same_rows(overview.models[0], model) for model in overview.models
        )
        """Whether all the models are scored on the same rows."""
        self.indices = [overview.worded(plugin.info) for plugin in analysis.plan.indices]
        """The metadata of the indices in the matrix."""
        self.named = list(analysis.plan.selection.requested)
        """The names by which the call chose those indices."""
        self.n_classes = analysis.rows.n_classes
        """The number of classes."""
        self.pooled = bool(analysis.imputations)
        """Whether the results are pooled over imputations."""
        self.method: str = overview.settings.get("method", "")
        """How the values were validated ("cv" or "optimism"), if they were."""
        self.missing_outcomes = overview.missing_outcomes
        """The share of rows dropped for lack of an outcome, if outcomes have no follow-up time."""
        self.formulas = dict(overview.formulas)
        """The text of each model that is a formula or an equation."""
        self.refitted = analysis.refitted
        """The models that validation fitted again."""
        self.reasons: dict[str, str] = {}
        """Why each model was left out of an answer."""

    def values_of(self, group: Hashable) -> tuple[Any, ...]:
        """What makes a subgroup: the name of any test sample, then a value for each `by` column."""
        return self._analysis.rows.group_values.get(group, (group,))

    def df(self, *, group: Hashable = None) -> float:
        """The degrees of freedom that the sampling design leaves. Infinite for independent rows."""
        return self._analysis_for(group).rows.df(self._group_or_default(group), self.models[0])

    def each(
        self,
        f: Callable[[Bundle], T],
        *,
        group: Hashable = None,
        models: Iterable[str] | None = None,
        own_rows: bool = False,
    ) -> dict[str, T]:
        """`f(bundle)` for each model, or each of `models`, that has what the plugin needs.

        With `own_rows`, a bundle also has the rows that were dropped for another model's sake.
        """

        def attempt(bundle: Bundle) -> T | Undefined:
            try:
                return f(admitted(self._info, bundle))
            except Undefined as reason:
                return reason.with_traceback(None)  # Or it would keep the bundle alive.

        group = self._group_or_default(group)
        models = list(self.models if models is None else models)
        by_cell: dict[Cell, T | Undefined] = {}
        if own_rows:
            for model in models:
                by_cell |= map_bundles(self._on_own_rows(group, model), attempt, [(group, model)])
        else:
            cells = [(group, model) for model in models]
            by_cell = map_bundles(self._backend_for(group), attempt, cells)

        with_rows = {model for _, model in by_cell}
        self.reasons |= {model: NO_ROWS for model in models if model not in with_rows}
        answers: dict[str, T] = {}
        for (_, model), answer in by_cell.items():
            if isinstance(answer, Undefined):
                self.reasons[model] = answer.note
            else:
                answers[model] = answer
        return answers

    def left_out(self, *, group: Hashable = None, own_rows: bool = False) -> dict[str, LeftOut]:
        """The subjects with an outcome that the bundles of `each(f, own_rows)` lack, by model."""
        group = self._group_or_default(group)
        shared_rows = self._backend_for(group)
        left_out = {}
        for model in self.models:
            backend = self._on_own_rows(group, model) if own_rows else shared_rows
            left_out[model] = backend.left_out(group, model)
        return left_out

    def scoring(self, *, group: Hashable = None) -> dict[str, Scoring]:
        """Every subject that each model can score, whatever their outcome or follow-up."""
        group = self._group_or_default(group)
        backend = self._backend_for(group)
        # Held-out predictions exist only for the rows that the models share.
        return {
            model: backend.scoring(group, model, predict_again=not self.method)
            for model in self.models
        }

    def _on_own_rows(self, group: Hashable, model: str) -> Backend:
        """Return a backend that has the model on all the rows that it can score.

        After validation those are the shared rows, since no others have held-out predictions.
        """
        backend = self._backend_for(group)
        return backend if self.method else backend.on_own_rows(model)

    def estimate(
        self, f: Callable[[Bundle], ArrayLike], *, group: Hashable = None
    ) -> dict[str, Band]:
        """As `each`, for an `f` that gives an array, with intervals from the sampling design.

        `f` is called again on about 50 resamples, and must give the same quantities each time.
        """
        group = self._group_or_default(group)
        curves = self.each(f, group=group)
        # Multiplying by 1.0 turns whole numbers into floats.
        values = {(group, model): np.ravel(curve) * 1.0 for model, curve in curves.items()}
        if not values:
            return {}
        bands = self._analysis_for(group).bands(
            lambda bundle: f(admitted(self._info, bundle)), values
        )
        return {model: band for (_, model), band in bands.items()}

    @property
    def criteria(self) -> list[str]:
        """The keys of the selection metrics that suit these rows, the preferred one first."""
        metrics = self._analysis.plan.ranking.metrics(in_sample=bool(self.seen))
        return [index.info.key for index in metrics]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each model and its reference, as the table of pairs has them."""
        return [pair for pair in self._analysis.pairs if set(pair) <= set(self.models)]

    @property
    def share_clusters(self) -> bool:
        """Whether a cluster has rows in several subgroups, which are then not independent."""
        return self._analysis.rows.share_clusters

    def has(self, key: str, kind: str = "index") -> bool:
        """Whether an index, or a plugin of another `kind`, is available."""
        return key in self._analysis.plan.registry.keys(kind)

    def info(self, key: str) -> IndexInfo:
        """The metadata of an index."""
        return self._analysis.overview.worded(self._index(key).info)

    def is_proportion(self, key: str) -> bool:
        """Whether an index declares itself a proportion here, for any model in any subgroup.

        It answers after validation too, whose results have no numerator or denominator.
        """
        analysis = self._analysis
        values = (
            analysis.values if analysis.validation is None else analysis.validation.refits.values
        )
        return any(result.proportion is not None for result in values.of(self._index(key)).values())

    def results(
        self, key: str, *, group: Hashable = None, uncertainty: bool = True
    ) -> dict[str, Result]:
        """An index as the matrix would show it, whether or not it was asked for.

        `uncertainty=False` saves the work of any resampling for its interval.
        """
        index = self._index(key)
        analysis = self._analysis_for(group)
        if uncertainty:
            return self._defined_in(analysis.results([index])[index.info.key], group)
        return self._defined_in(analysis.values.of(index), group)

    def estimates(self, key: str, *, group: Hashable = None) -> dict[str, Result]:
        """As `results`, with the jackknife's interval for an estimate that has none of its own."""
        index = self._index(key)
        return self._defined_in(
            self._analysis_for(group).results([index], Effort.FULL)[index.info.key], group
        )

    def _index(self, key: str) -> Index:
        if key not in self._index_cache:
            self._index_cache[key] = self._analysis.plan.registry.find("index", key)
        return self._index_cache[key]

    def _defined_in(self, results: ByCell, group: Hashable) -> dict[str, Result]:
        """Return one subgroup's defined results by model, and record why the others are not."""
        defined = {}
        for model in self.models:
            result = results.get((self._group_or_default(group), model), EMPTY)
            if result.status == "ok":
                defined[model] = result
            else:
                self.reasons[model] = result.note
        return defined

    def differences(self, key: str, reference: str, *, group: Hashable = None) -> dict[str, Result]:
        """Each other model's index less the reference's, with a standard error and a test."""
        index = self._index(key)

        def work(variance: Variance, contrasts: list[Contrast]) -> ByContrast:
            return variance.of([index], contrasts, Effort.FULL)[index.info.key]

        return self._against(reference, work, group, "differences", key)

    def changes(self, key: str, before: Hashable, *, group: Hashable = None) -> dict[str, Result]:
        """Each model's index less that in the subgroup `before`, with an interval and a test."""
        changes = self._analysis.changes(self._index(key), self._group_or_default(group), before)
        return {model: changes[model] for model in self.models if model in changes}

    def tests(
        self, key: str, reference: str, *, group: Hashable = None, **options: object
    ) -> dict[str, Result]:
        """A pairwise test of each other model against the reference, with its `options`."""
        test = self._analysis.plan.registry.find("pairwise", key)._with_options(options)

        def work(variance: Variance, contrasts: list[Contrast]) -> ByContrast:
            return variance.of_tests([test], contrasts)[test.info.key]

        return self._against(reference, work, group, "tests", test.info.key)

    def table(self, key: str, **options: object) -> pd.DataFrame:
        """Another plugin's table with its `options`, for all models and subgroups."""
        return self._report.frame(key, options)

    @property
    def disqualified(self) -> Mapping[str, str]:
        """The models that must not be called best, each with the reason."""
        return self._report.disqualified

    def folds(self) -> pd.DataFrame:
        """After cross-validation: a row for each model and fold, and a column for each index."""
        return validation.fold_values(self._analysis)

    def centres(self) -> "View":
        """After holding out each cluster in turn: a view that has those as its subgroups."""
        return _Centres(
            validation.by_centre(self._analysis), self._report, self._info, models=self.models
        )

    def apparent(self) -> "View":
        """After the optimism method: a view of the models on their training rows."""
        return View(self._training, self._report, self._info, models=self.models, group=self.group)

    def optimism(
        self, f: Callable[[Bundle], ArrayLike], *, group: Hashable = None
    ) -> dict[str, Array]:
        """After the optimism method: what to subtract from `apparent().each(f)` to correct it.

        That is the mean of `f` on a resample less `f` on the original rows, for the model as
        refitted to that resample. The resamples are those of the indices, and the refits are made
        again. `f` must always give the same number of values, or raise `Undefined`. A value is NaN
        if it is undefined in most resamples.
        """
        group = self._group_or_default(group)
        apparent = self.apparent()
        values = apparent.each(f, group=group)
        self.reasons |= apparent.reasons
        if not values:
            return {}
        # One run serves every subgroup.
        question = (f, group is None)
        if question not in self._optimism_cache:
            width = np.size(next(iter(values.values())))
            analysis = self._analysis_for(group)
            self._optimism_cache[question] = optimism_of(analysis, self._info, f, width)
        answers = {}
        for model in values:
            optimism = self._optimism_cache[question][group, model]
            if optimism.why_not:
                self.reasons[model] = optimism.why_not
            else:
                answers[model] = optimism.mean.copy()
        return answers

    @property
    def _training(self) -> Analysis:
        """The analysis of the models on their training rows, after the optimism method."""
        if self._analysis.training is None:
            raise Undefined(_NOT_BY_OPTIMISM)
        return self._analysis.training

    def selections(self) -> dict[str, dict[str, float]]:
        """After validating a search: the share of resamples in which each term was chosen."""
        return validation.selections(self._analysis)

    def learnt(self) -> dict[str, dict[str, float]]:
        """The numbers that each model's shrinkage, recalibration and cutoff rule estimated.

        After validation they are those of the fit to all the rows. A model whose numbers differ
        between imputations is left out.
        """
        analyses = self._analysis.imputations or [self._analysis]
        studies = [analysis.rows for analysis in analyses if isinstance(analysis.rows, Study)]
        learnt = {}
        for model in self.models:
            fits = [study.scored[model] for study in studies]
            try:
                # On Dask there are no fits, as every model is given as predictions.
                learnt[model] = learnt_parameters(fits) if fits else {}
            except Undefined as reason:
                self.reasons[model] = reason.note
        return learnt

    def _group_or_default(self, group: Hashable) -> Hashable:
        """Return the subgroup that a method was given, or else the view's own."""
        return self.group if group is None else group

    def _pairs(self, reference: str) -> list[tuple[str, str]]:
        """Pair the reference with each other model that is scored on the same rows."""
        return [
            (model, reference)
            for model in self.models
            if model != reference and self._analysis.same_rows(reference, model)
        ]

    def _analysis_for(self, group: Hashable) -> Analysis:
        """Return the analysis that holds this subgroup, or the one of all the rows together."""
        return self._analysis.ungrouped if self._group_or_default(group) is None else self._analysis

    def _backend_for(self, group: Hashable) -> Backend:
        """Return the bundles that the plugin reads in this subgroup."""
        return backend_for(self._analysis_for(group), self._info)

    def _against(
        self,
        reference: str,
        work: Callable[[Variance, list[Contrast]], ByContrast],
        group: Hashable,
        *cache_key: str,
    ) -> dict[str, Result]:
        """Compare each other model with the reference in one subgroup, by calling `work`.

        All the subgroups are computed at once, and cached under `cache_key`.
        """
        analysis = self._analysis_for(group)
        question = (analysis, reference, *cache_key)
        if question not in self._comparison_cache:
            contrasts = differences(analysis.overview.groups, self._pairs(reference))
            by_group: dict[Hashable, dict[str, Result]] = {}
            for contrast, result in work(analysis.variance, contrasts).items():
                if result.status == "ok":
                    by_group.setdefault(contrast.group, {})[contrast.model] = result
            self._comparison_cache[question] = by_group
        return dict(self._comparison_cache[question].get(self._group_or_default(group), {}))


class _Centres(View):
    """A view whose subgroups are the clusters that validation held out in turn."""

    def left_out(self, *, group: Hashable = None, own_rows: bool = False) -> dict[str, LeftOut]:
        if group is not None:
            raise Undefined(Note("no_rows", "Rows that were never held out are in no centre."))
        return super().left_out(own_rows=own_rows)
