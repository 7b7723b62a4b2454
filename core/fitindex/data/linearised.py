"""The linearised jackknife: deviations from an influence function, with no replicates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fitindex.arrays import Array
from fitindex.data.design import SamplingDesign
from fitindex.methods import Method

DELTA = Method(
    "the standard error from the influence function, with the t distribution", "Hampel (1974)"
)
LINEARISED = Method(
    "the linearised standard error, with design-based degrees of freedom", "Binder (1983)"
)
WITH_SHARES = Method(
    "the linearised jackknife, with design-based degrees of freedom",
    "Binder (1983)",
    "Wolter (2007)",
)


class _Layout(NamedTuple):
    """The list of clusters, or else of observations, that deviations are computed for."""

    stratum_sizes: Array
    strata: Array
    """The stratum of each member of the list."""
    multiplicity: Array
    """How many units each member stands for. An observation stands for each of its subjects."""
    unit_of_observation: Array | None
    """Each observation's position in the list, or None if the list is the observations."""


def _layout_of(design: SamplingDesign) -> _Layout:
    """The layout of a design.

    A small subgroup lists only its own clusters and strata, so that memory follows its rows.
    """
    n_clusters = len(design.cluster_names)
    if design.clusters is not None and n_clusters > design.n_observations:
        present_clusters, renumbered = np.unique(design.clusters, return_inverse=True)
        unit_of_observation: Array | None = renumbered
        sizes = np.array([n_clusters]) if design.stratum_sizes is None else design.stratum_sizes
        multiplicity = None
        if design.cluster_strata is None:
            strata: Array = np.zeros(len(present_clusters), np.intp)
        else:
            strata = design.cluster_strata[present_clusters]
    else:
        unit_of_observation = design.clusters
        sizes, strata, multiplicity = design.units
    if len(sizes) > len(strata):
        present_strata, strata = np.unique(strata, return_inverse=True)
        sizes = sizes[present_strata]
    if multiplicity is None:
        multiplicity = np.ones(len(strata))
    return _Layout(sizes, strata, multiplicity, unit_of_observation)


def _joined(designs: Sequence[SamplingDesign]) -> SamplingDesign:
    """The design of several subgroups of one sample together."""

    def join(arrays: list[Array | None]) -> Array | None:
        present = [array for array in arrays if array is not None]
        return np.concatenate(present) if present else None

    return replace(
        designs[0],
        n_observations=sum(design.n_observations for design in designs),
        subjects=join([design.subjects for design in designs]),
        weights=join([design.weights for design in designs]),
        clusters=join([design.clusters for design in designs]),
        strata=join([design.strata for design in designs]),
    )


class Units:
    """The independent units of a sample, whose observations have the weights `counts`.

    Leaving out a unit moves a mean by its total influence, over the share of the weight that is
    left. So for a mean, `deviations` are exactly those of the delete-one jackknife, within any
    strata. With `plain_sandwich` the shares are ignored, as in R's survey.
    """

    def __init__(
        self, design: SamplingDesign, counts: Array | None, layout: _Layout | None = None
    ) -> None:
        layout = layout or _layout_of(design)
        self._layout = layout
        self.df = design.df
        self.method = LINEARISED if design.plain_sandwich else WITH_SHARES
        self._stratum_sizes = np.maximum(layout.stratum_sizes, 2) * 1.0
        if counts is None:
            counts = np.ones(design.n_observations)
        self._weight_shares = counts / counts.sum()
        # A subgroup has no row in some units. The arrays below end with one more element for each
        # stratum, which stands for those absent units.
        n_present = np.bincount(layout.strata, layout.multiplicity, len(layout.stratum_sizes))
        n_absent = np.maximum(layout.stratum_sizes - n_present, 0)
        multiplicity = np.append(layout.multiplicity, n_absent)
        stratum_correction = self._stratum_sizes / (self._stratum_sizes - 1)
        correction = np.append(stratum_correction[layout.strata], stratum_correction)
        self._factors = np.sqrt(correction * multiplicity)
        if not design.plain_sandwich:
            share_remaining = 1 - correction * self._centred_totals(self._weight_shares)
            self._factors /= share_remaining

    @classmethod
    def aligned(cls, parts: Sequence[tuple[SamplingDesign, Array | None]]) -> list["Units"]:
        """The units of several subgroups, in one layout, so that their deviations line up.

        Each subgroup is given as its design and its counts.
        """
        designs = [design for design, _ in parts]
        layout = _layout_of(_joined(designs))
        lengths = [design.n_observations for design in designs]
        units = layout.unit_of_observation
        if units is None:
            units = np.arange(sum(lengths))
        units_by_subgroup = np.split(units, np.cumsum(lengths)[:-1])
        return [
            cls(design, counts, layout._replace(unit_of_observation=subgroup_units))
            for (design, counts), subgroup_units in zip(parts, units_by_subgroup, strict=True)
        ]

    def deviations(self, influence: Array) -> Array:
        """Turn each observation's influence on a statistic into the units' scaled deviations.

        Their squares add up to the variance, and those of a difference are their difference.
        """
        deviations: Array = self._centred_totals(influence * self._weight_shares) * self._factors
        return deviations

    def _centred_totals(self, values: Array) -> Array:
        """Each unit's total less its stratum's mean, ending with each stratum's absent units."""
        _, strata, multiplicity, unit_of_observation = self._layout
        totals = values
        if unit_of_observation is not None:
            totals = np.bincount(unit_of_observation, values, len(strata))
        n_strata = len(self._stratum_sizes)
        if n_strata == 1:
            means = totals.sum() / self._stratum_sizes
            return np.append(totals / multiplicity - means, -means)
        means = np.bincount(strata, totals, n_strata) / self._stratum_sizes
        return np.append(totals / multiplicity - means[strata], -means)
