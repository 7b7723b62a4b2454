"""The jackknife: leave out each cluster in turn or, if there are many units, each group of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitindex.arrays import Array
from fitindex.caching import cached
from fitindex.data.design import SamplingDesign
from fitindex.data.sample import Sample
from fitindex.methods import Method, combined
from fitindex.models.study import Study
from fitindex.models.subgroups import Subgroups
from fitindex.notes import Note
from fitindex.resampling.intervals import Uncertainty
from fitindex.resampling.scheme import (
    Counts,
    Draw,
    ResampledEstimate,
    Sampler,
    Scheme,
    finite_replicates,
    random_stream,
)

JACKKNIFE = Method("jackknife standard errors", "Wolter (2007)")
GROUPED_JACKKNIFE = Method("delete-a-group jackknife standard errors", "Kott (2001)")

_LARGE_SHARE = 0.05
"""A cluster with more than this share of the sample is too large to linearise."""
_MOST_DEALT = 10_000_000
"""The most subjects of weighted rows that are dealt into groups one by one."""
_ROWS_BUDGET = 8_000_000
"""Rows times groups. Small samples get more groups, for steadier standard errors."""
_FEWEST_AFFORDABLE_GROUPS = 40
"""So many groups are allowed whatever the budget."""


@dataclass(frozen=True)
class Jackknife(Scheme):
    """The delete-one jackknife, or the delete-a-group one if `count` is below the number of units.

    It draws nothing from the caller's seed, so the same data always gives the same numbers.
    """

    count: int
    refits: bool = True
    wording: str = "{}"
    """A template for the method's description, where {} stands for the jackknife's own name."""

    @classmethod
    def of(
        cls, study: Study, *, most: int = 400, refits: bool = True, wording: str = "{}"
    ) -> "Jackknife":
        """The jackknife with as many groups as a study's size allows, up to `most`."""
        n_rows = max(len(sample.y) for sample in study.samples)
        designs = [sample.design for sample in study.samples]
        n_units = min(len(design.cluster_names) or design.n_units for design in designs)
        affordable_groups = max(_ROWS_BUDGET // n_rows, _FEWEST_AFFORDABLE_GROUPS)
        n_groups = min(n_units, most, affordable_groups)
        return cls(max(n_groups, 2), refits, wording)

    def is_needed(self, study: Study) -> bool:
        """Whether each cluster is left out in turn, and some cluster is too large to linearise."""
        for sample in study.samples:
            design = sample.design
            if design.clusters is None or design.plain_sandwich or self.count < design.n_units:
                continue
            largest_cluster = np.bincount(design.clusters, sample.counts).max()
            if largest_cluster > _LARGE_SHARE * sample.n_subjects:
                return True
        return False

    def sampler(self, sample: Sample, study: Study) -> Sampler:
        scores = [
            scored.scores.score for scored in study.scored.values() if scored.sample is sample
        ]
        order = _order_by_content(sample, scores, study.by)
        return _JackknifeGroups.of(sample.design, order, self.count).draw_without

    def uncertainty(self, estimate: ResampledEstimate, sample: Sample, level: float) -> Uncertainty:
        """The jackknife's standard error, which needs every replicate to be defined."""
        replicates, note = finite_replicates(estimate.series)
        if len(replicates) < self.count:
            return Uncertainty(math.nan, note=Note.of("No interval.", note))
        design = sample.design
        std_error = math.sqrt((self.count - 1) * replicates.var())
        method = JACKKNIFE if self.count >= design.n_units else GROUPED_JACKKNIFE
        # A standard error on d degrees of freedom has a relative error of about 1 / sqrt(2 d).
        relative_error = (2 * self.count - 2) ** -0.5
        if method is GROUPED_JACKKNIFE and relative_error > 0.05:
            text = (
                f"The standard error rests on {self.count} jackknife groups, and is uncertain by "
            )
            note = Note("few_groups", f"{text}{relative_error:.0%}.")
        df = min(design.df, self.count - 1)
        return Uncertainty(std_error, df, combined(self.wording, method), note)


def _order_by_content(sample: Sample, scores: Sequence[Array], by: Subgroups | None) -> Array:
    """The units in an order that depends on what they hold, and on no label or order of rows."""
    design = sample.design
    ones = np.ones(len(sample.y))
    counts = ones if sample.counts is None else sample.counts
    # `np.lexsort` sorts by its last key first, so the first model's scores come last.
    score_keys = [score.reshape(len(counts), -1)[:, 0].clip(-1e6, 1e6) for score in scores[::-1]]
    # Subjects that are otherwise alike may differ in their stratum or subgroup. Those are told
    # apart by what they hold, since their labels must not matter.
    contents = counts * (1 + sample.y + score_keys[-1])
    subgroups = None if by is None else by.levels.codes[sample.rows]
    keys: list[Array] = []
    for codes in (design.strata, subgroups):
        if codes is not None:
            keys.append(np.bincount(codes, contents)[codes])
    times = sample.source.times
    if times is not None and design.censored:
        keys += [times.time_index[sample.rows], times.endpoint[sample.rows]]
    if design.clusters is None:
        sampling_weights = ones if sample.sampling is None else sample.sampling
        keys += [sampling_weights, sample.y, *score_keys]
    else:
        keys += [counts, sample.y, *score_keys]
        n_clusters = len(design.cluster_names)
        keys = [np.bincount(design.clusters, key * counts, n_clusters) for key in keys]
    # Single precision hides the rounding error of a total, which depends on the order of rows.
    return np.lexsort([np.asarray(key, np.float32) for key in keys])


@dataclass(frozen=True)
class _JackknifeGroups:
    """The sampling units, dealt into the groups that are left out in turn."""

    design: SamplingDesign
    n_groups: int
    units: Array
    """Each unit's cluster or observation, in the order of dealing.

    An observation comes once for each of its subjects, if those are dealt.
    """
    is_dealt: bool
    """False if the subjects are too many to deal. Each group then draws its own at random."""

    @classmethod
    def of(cls, design: SamplingDesign, order: Array, n_groups: int) -> "_JackknifeGroups":
        """Deal the units, by a fixed shuffle of the clusters or observations in `order`."""
        stratum_sizes, strata, subjects = design.units
        if subjects is not None and subjects.sum() > _MOST_DEALT:
            return cls(design, n_groups, order, is_dealt=False)
        units = order if subjects is None else order.repeat(subjects[order].astype(np.intp))
        shuffled = units[random_stream(0, 0).permutation(len(units))]
        # Each stratum is dealt in turn, so that it spreads evenly over the groups. Strata come in
        # order of first appearance, which does not depend on their labels.
        first_appearance = np.full(len(stratum_sizes), len(units))
        np.minimum.at(first_appearance, strata[shuffled], np.arange(len(units)))
        by_stratum = first_appearance[strata[shuffled]].argsort(kind="stable")
        return cls(design, n_groups, shuffled[by_stratum], is_dealt=True)

    @cached
    def _perturbation_scales(self) -> Array:
        """For each stratum, how far a group's weights must move to make the variance unbiased."""
        n = np.maximum(self.design.units.stratum_sizes, 2)
        k = self.n_groups
        # A stratum's n units fall into k groups, of `smaller_size` units or of one more.
        smaller_size, n_larger = np.divmod(n, k)
        squared_sizes = (k - n_larger) * smaller_size**2 + n_larger * (smaller_size + 1) ** 2
        return np.asarray(np.sqrt(n / (n - squared_sizes / n) * k / (k - 1)))

    def draw_without(self, rng: np.random.Generator, group: int) -> Draw:
        """The draw that leaves out one group. The groups are fixed, so `rng` is not used."""
        share_left_out = self._share_left_out(group)
        if self.design.strata is None:
            counts = Counts(subjects=self._remaining_subjects(share_left_out))
        else:
            counts = Counts(factors=self._stratified_factors(share_left_out))
        return Draw(counts, (counts,))

    def _remaining_subjects(self, share_left_out: Array) -> Array:
        """Each observation's subjects, once a group is deleted."""
        design = self.design
        if design.clusters is not None:
            share_left_out = share_left_out[design.clusters]
        share_remaining = 1 - share_left_out
        if design.subjects is None:
            return share_remaining
        remaining: Array = (share_remaining * design.subjects).round()
        return remaining

    def _stratified_factors(self, share_left_out: Array) -> Array:
        """The factors on the weights that move a group's weight to the rest of each stratum."""
        stratum_sizes, strata, subjects = self.design.units
        units_left_out = share_left_out if subjects is None else share_left_out * subjects
        left_out_by_stratum = np.bincount(strata, units_left_out, len(stratum_sizes))
        stratum_shares = left_out_by_stratum / np.maximum(stratum_sizes, 1)
        centred_shares = share_left_out - stratum_shares[strata]
        factors: Array = 1 - self._perturbation_scales[strata] * centred_shares
        factors[factors < 1e-9] = 0
        return factors if self.design.clusters is None else factors[self.design.clusters]

    def _share_left_out(self, group: int) -> Array:
        """For each cluster or observation, the share of it that is in one group."""
        _, strata, subjects = self.design.units
        if self.is_dealt:
            members = self.units[group :: self.n_groups]
            left_out = np.bincount(members, minlength=len(strata)) * 1.0
        else:
            assert subjects is not None
            sizes = subjects[self.units].astype(np.int64)
            left_out = np.empty(len(strata))
            left_out[self.units] = random_stream(1, group).binomial(sizes, 1 / self.n_groups)
        return left_out if subjects is None else left_out / subjects
