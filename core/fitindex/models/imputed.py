"""The studies of several imputations as one backend, whose bundles stack them all.

With M imputations, each subject counts for 1 / M in each. So a count in a table is its mean over
the imputations, and nothing depends on which imputation comes first.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fitindex.arrays import Array
from fitindex.bundle.bundle import Bundle
from fitindex.bundle.follow_up import FollowUp
from fitindex.bundle.observations import Observations
from fitindex.bundle.others import stacked_others
from fitindex.bundle.pair import Pair
from fitindex.bundle.provenance import Provenance
from fitindex.caching import cached
from fitindex.errors import InputError, Undefined, in_quotes
from fitindex.models.left_out import LeftOut
from fitindex.models.predict import Averaged
from fitindex.models.scored import Scored
from fitindex.models.scoring import Scoring
from fitindex.models.study import Study
from fitindex.models.tasks import Answers, Cell, PairCell, Tasks, run_tasks
from fitindex.notes import Note


class Imputations:
    """The `Backend` over one study for each imputation. That protocol describes the members."""

    def __init__(self, studies: Sequence[Study]) -> None:
        self.studies = studies
        self.settings = studies[0].settings
        self.provenances = {name: _pooled_provenance(name, studies) for name in studies[0].scored}
        self._dfs: dict[Cell, float] = {}

    @property
    def n_subjects(self) -> float:
        return float(np.mean([study.n_subjects for study in self.studies]))

    @property
    def n_classes(self) -> int:
        return self.studies[0].n_classes

    @property
    def features(self) -> frozenset[str]:
        return frozenset({"imputations"}).union(*(study.features for study in self.studies))

    @property
    def group_labels(self) -> Sequence[Hashable]:
        """Every subgroup that an imputation could have, in order."""
        by = self.studies[0].by
        return [None] if by is None else by.levels.labels

    @cached
    def group_values(self) -> Mapping[Hashable, tuple[Hashable, ...]]:
        values: dict[Hashable, tuple[Hashable, ...]] = {}
        for study in self.studies:
            values.update(study.group_values)
        return values

    @property
    def models(self) -> Mapping[str, Scored]:
        """The models, each of which predicts the mean of its imputations' probabilities."""
        models = {}
        for name, scored in self.studies[0].scored.items():
            fits = [study.scored[name].fitted for study in self.studies]
            models[name] = replace(scored, fitted=Averaged(fits))
        return models

    def over_models(
        self, tasks: Callable[[Bundle], Tasks], cells: Sequence[Cell] | None = None
    ) -> dict[Cell, Answers]:
        for study in self.studies:
            study.check_unchanged()
        if cells is None:
            cells = [(group, model) for model in self.provenances for group in self.group_labels]
        bundles = ((cell, self._bundle(*cell)) for cell in cells)
        return {cell: run_tasks(tasks(bundle)) for cell, bundle in bundles if bundle is not None}

    def over_pairs(
        self, pairs: Sequence[tuple[str, str]], tasks: Callable[[Pair], Tasks]
    ) -> dict[PairCell, Answers]:
        raise Undefined(_differs_by_imputation("A pair of models"))

    def suspect(self, model: str) -> None:
        raise NotImplementedError("Each imputation is inspected before they are pooled.")

    def whole(self, purpose: str) -> Study:
        raise Undefined(_differs_by_imputation(purpose))

    def sample(self, columns: Sequence[str]) -> Study:
        raise Undefined(_differs_by_imputation("A sample of the rows"))

    def ungrouped(self) -> "Imputations":
        return Imputations([study.ungrouped() for study in self.studies])

    def same_rows(self, first: str, second: str) -> bool:
        return all(study.same_rows(first, second) for study in self.studies)

    def df(self, group: Hashable, model: str) -> float:
        """Return the complete-data degrees of freedom of the imputation that has the fewest."""
        if (group, model) not in self._dfs:
            self._dfs[group, model] = min(study.df(group, model) for study in self.studies)
        return self._dfs[group, model]

    def share_units(self, model: str, group: Hashable, other: Hashable) -> bool:
        return any(study.share_units(model, group, other) for study in self.studies)

    @property
    def share_clusters(self) -> bool:
        return any(study.share_clusters for study in self.studies)

    def on_own_rows(self, model: str) -> "Imputations":
        studies = [study.on_own_rows(model) for study in self.studies]
        if all(new is old for new, old in zip(studies, self.studies, strict=True)):
            return self
        return Imputations(
            [replace(study, scored={model: study.scored[model]}, digests=None) for study in studies]
        )

    def left_out(self, group: Hashable, model: str) -> LeftOut:
        unscored, others = np.mean([study.left_out(group, model) for study in self.studies], axis=0)
        return LeftOut(tuple(unscored.tolist()), tuple(others.tolist()))

    def scoring(self, group: Hashable, model: str, *, predict_again: bool) -> Scoring:
        scorings = [
            study.scoring(group, model, predict_again=predict_again) for study in self.studies
        ]
        bundles = [scoring.bundle for scoring in scorings if scoring.bundle is not None]
        return Scoring(
            _stacked(bundles, len(scorings), Provenance()) if bundles else None,
            float(np.mean([scoring.unscored for scoring in scorings])),
            float(np.mean([scoring.uncounted for scoring in scorings])),
        )

    def count_unscored(self) -> Array:
        return np.asarray(np.max([study.count_unscored() for study in self.studies], axis=0))

    def _bundle(self, group: Hashable, model: str) -> Bundle | None:
        """Stack a cell's bundles, or return None if no imputation has rows in the cell."""
        bundles = [
            study.bundle(group, model) for study in self.studies if study.has_rows(group, model)
        ]
        if not bundles:
            return None
        provenance = replace(
            bundles[0]._provenance, fit=self.provenances[model].fit, model_design=None
        )
        return _stacked(bundles, len(self.studies), provenance)


def _differs_by_imputation(purpose: str) -> Note:
    return Note(
        "pooled",
        f"{purpose} is not available with multiple imputations.",
        "Analyse one imputation at a time.",
    )


def _pooled_provenance(name: str, studies: Sequence[Study]) -> Provenance:
    """Combine a model's provenances, and pool its regression fits, which must share their terms."""
    provenances = [study.scored[name].provenance for study in studies]
    fits = [provenance.fit for provenance in provenances if provenance.fit is not None]
    if fits and (len(fits) < len(studies) or any(fit.names != fits[0].names for fit in fits)):
        raise InputError(
            f"Model {in_quotes(name)} has different terms or levels in some imputations, so it "
            "cannot be pooled. Prespecify its terms, or merge its rare levels."
        )
    return replace(
        provenances[0],
        fit=fits[0].pooled_with(fits[1:]) if fits else None,
        model_design=None,
        suspected=any(provenance.suspected for provenance in provenances),
    )


def _stacked(bundles: Sequence[Bundle], n_imputations: int, provenance: Provenance) -> Bundle:
    """Join the observations of several imputations in one bundle, each with 1 / M of its count."""
    parts = [bundle._observations for bundle in bundles]
    counts = [_counts(part) for part in parts]
    observations = Observations(
        np.concatenate([part.y for part in parts]),
        np.concatenate([part.score for part in parts]),
        np.concatenate(counts) / n_imputations,
        parts[0].link,
        stacked_others([part.others for part in parts]),
    )
    subjects = np.sum([bundle.class_subjects for bundle in bundles], axis=0) / n_imputations
    settings = bundles[0]._settings._replace(
        pooled=True,
        imputations_differ=len(bundles) < n_imputations or not _alike(parts),
        subjects=tuple(subjects.tolist()),
        design_based=any(bundle.design_based for bundle in bundles),
        follow_up=_stacked_follow_up(bundles, n_imputations),
    )
    # A cutoff that each imputation has learnt for itself does not apply to the others' scores.
    # They are compared as text, since a cutoff of NaN does not equal itself.
    decisions = {repr((bundle._settings.cutoff, bundle._settings.decision)) for bundle in bundles}
    if len(decisions) > 1:
        settings = settings._replace(cutoff=math.nan, decision=None)
    return Bundle._over(observations, provenance, settings)


def _counts(observations: Observations) -> Array:
    return np.ones(len(observations.y)) if observations.counts is None else observations.counts


def _alike(parts: Sequence[Observations]) -> bool:
    """Whether the imputations agree in every outcome, score and count, in whatever order."""

    def in_order(observations: Observations) -> Array:
        table = np.column_stack([observations.y, observations.score, _counts(observations)])
        return table[np.lexsort(table.T)]

    first = in_order(parts[0])
    return all(np.array_equal(first, in_order(part)) for part in parts[1:])


def _stacked_follow_up(bundles: Sequence[Bundle], n_imputations: int) -> FollowUp | None:
    """Join the follow-up of several imputations, if the outcome has a time."""
    follow_ups = [bundle.follow_up for bundle in bundles if bundle.follow_up is not None]
    if not follow_ups:
        return None
    return FollowUp(
        time=np.concatenate([follow_up.time for follow_up in follow_ups]),
        censored=np.concatenate([follow_up.censored for follow_up in follow_ups]),
        followed=np.concatenate([follow_up.followed for follow_up in follow_ups]),
        score=np.concatenate([follow_up.score for follow_up in follow_ups]),
        counts=np.concatenate([follow_up.counts for follow_up in follow_ups]) / n_imputations,
        sampling_weighted=follow_ups[0].sampling_weighted,
        identified=all(follow_up.identified for follow_up in follow_ups),
        weights=np.concatenate([follow_up.weights for follow_up in follow_ups]),
        expected=np.concatenate([follow_up.expected for follow_up in follow_ups]),
    )
