"""How the rows were sampled: with what weights, in which clusters, and within which strata."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fitindex.arrays import Array, Rows, take
from fitindex.caching import cached
from fitindex.caveats import FEW_CLUSTERS
from fitindex.data.column import Levels
from fitindex.errors import InputError, counted, listing
from fitindex.notes import Note

FEWEST_STEADY_DF = 9
"""With fewer degrees of freedom, standard errors are unsteady enough to need a caveat."""


class SamplingUnits(NamedTuple):
    """The independent units of a design, listed by cluster or, with no clusters, by observation."""

    stratum_sizes: Array
    """The number of units in each stratum. A design without strata has one stratum."""
    strata: Array
    """The stratum of each cluster or observation."""
    multiplicity: Array | None
    """How many units each observation stands for, or None if each is one, as a cluster is."""


class CaseControl(NamedTuple):
    """How a case-control sample was weighted to the prevalence in its population."""

    prevalence: float
    class_weights: Array
    """The weight of a control, and that of a case."""
    drawn: "SamplingDesign"
    """The design without those weights, and without the outcome as strata."""

    @property
    def offset(self) -> float:
        """How much higher the log odds of the event are in the sample than in the population."""
        control_weight, case_weight = self.class_weights
        return math.log(control_weight / case_weight)


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """The design of a sample, whose independent units are its clusters, or else its subjects.

    `subjects`, `weights` (sampling weights), `clusters` and `strata` have a value for each
    observation. Clusters and strata are numbered from 0. A subgroup keeps the numbering and the
    sizes of the whole, so that clusters with no row in it still count, with a total of 0.
    """

    n_observations: int
    subjects: Array | None = None
    weights: Array | None = None
    clusters: Array | None = None
    strata: Array | None = None
    cluster_names: tuple[Hashable, ...] = ()
    cluster_strata: Array | None = None
    """The stratum of each cluster."""
    stratum_sizes: Array | None = None
    """The number of units in each stratum."""
    plain_sandwich: bool = False
    """Whether the caller asked for the uncorrected sandwich, even with clusters alone."""
    censored: bool = False
    """Whether some outcomes are cut short by follow-up, so that the others are weighted."""
    case_control: CaseControl | None = None
    """Set if the weights and strata come from a stated prevalence."""

    @classmethod
    def of(
        cls,
        n_observations: int,
        rows: Rows,
        subjects: Array | None,
        weights: Array | None,
        clusters: Levels | None,
        strata: Levels | None,
        outside: Array | None = None,
    ) -> "SamplingDesign":
        """The design of some `rows` of a table, whose columns are `clusters` and `strata`.

        `outside` gives for each of the table's rows the subjects that were sampled but are not
        analysed.
        """
        design = cls(n_observations, subjects, weights)
        _refuse_missing("cluster", clusters, rows)
        _refuse_missing("strata", strata, rows)
        if strata is not None:
            return design._stratified(rows, clusters, strata, outside)
        if clusters is not None:
            # If some rows are outside the analysis, their clusters still count.
            sampled = clusters[rows].observed() if outside is None else clusters.observed()[rows]
            codes = sampled.codes.astype(np.intp)
            return replace(design, clusters=codes, cluster_names=sampled.labels)
        if outside is not None:
            return replace(design, stratum_sizes=np.array([design.n_units + outside.sum()]))
        return design

    def _stratified(
        self, rows: Rows, clusters: Levels | None, strata: Levels, outside: Array | None
    ) -> "SamplingDesign":
        """This design with strata, and with any clusters within them."""
        n_strata = len(strata.labels)
        design = replace(self, strata=strata.codes[rows].astype(np.intp))
        if clusters is None:
            sizes = np.bincount(strata.codes[rows], self.subjects, n_strata)
            if outside is not None:
                # The first bin takes the rows with no stratum, whose code is -1.
                sizes = sizes + np.bincount(strata.codes + 1, outside, len(sizes) + 1)[1:]
        else:
            # Labels are nested: cluster 1 of one stratum is not cluster 1 of another.
            n_labels = len(clusters.labels)
            has_both = (clusters.codes >= 0) & (strata.codes >= 0)
            keys = strata.codes.astype(np.int64) * n_labels + clusters.codes
            distinct_keys = np.unique(keys[has_both])
            cluster_strata, cluster_codes = np.divmod(distinct_keys, n_labels)
            names = [
                f"{strata.labels[stratum]}: {clusters.labels[cluster]}"
                for stratum, cluster in zip(cluster_strata, cluster_codes, strict=True)
            ]
            sizes = np.bincount(cluster_strata, minlength=n_strata)
            design = replace(
                design,
                clusters=distinct_keys.searchsorted(keys[rows]),
                cluster_names=tuple(names),
                cluster_strata=cluster_strata,
            )
        has_rows = np.bincount(strata.codes[rows], minlength=len(sizes)) > 0
        singletons = [strata.labels[code] for code in np.flatnonzero(has_rows & (sizes == 1))]
        if singletons:
            raise InputError(
                f"The stratum {listing(singletons)} has only one {design.unit}, so its variance "
                "cannot be estimated. Merge it with a similar stratum."
            )
        return replace(design, stratum_sizes=sizes)

    @cached
    def simple(self) -> bool:
        """Whether the subjects are independent and equally weighted, as classical tests assume."""
        return not (self.complex or self.censored)

    @property
    def complex(self) -> bool:
        """Whether there are sampling weights, clusters or strata."""
        return self.weights is not None or self.clusters is not None or self.strata is not None

    @property
    def corrects_leverage(self) -> bool:
        """Whether coefficients get Mancl and DeRouen's correction, as with clusters alone."""
        clusters_alone = self.clusters is not None and self.weights is None and self.strata is None
        return clusters_alone and not self.plain_sandwich

    @property
    def unit(self) -> str:
        """The word for an independent unit."""
        return "subject" if self.clusters is None else "cluster"

    @cached
    def n_units(self) -> int:
        """The number of units that have an observation here."""
        if self.clusters is not None:
            return _count_distinct(self.clusters)
        return self.n_observations if self.subjects is None else int(self.subjects.sum())

    @cached
    def n_strata(self) -> int:
        return 1 if self.strata is None else _count_distinct(self.strata)

    @property
    def df(self) -> float:
        """The degrees of freedom of a standard error: units less strata, or infinite if simple."""
        return math.inf if self.simple else self.n_units - self.n_strata

    @property
    def why_no_inference(self) -> str:
        """Why no standard error can be had from this design, or an empty string if one can."""
        if self.df > 0:
            return ""
        return Note(
            "few_clusters",
            f"There are too few {self.unit}s for intervals or tests ({self.describe()}). "
            f"At least {self.n_strata + 1} are needed.",
        )

    @property
    def caveat(self) -> str:
        """Why this design's standard errors are rough, or an empty string if they are not."""
        return FEW_CLUSTERS if 0 < self.df < FEWEST_STEADY_DF else ""

    def describe(self) -> str:
        """The design's size in words, such as "30 clusters in 4 strata"."""
        within = "" if self.strata is None else f" in {self.n_strata:,} strata"
        return counted(self.n_units, self.unit) + within

    def take(self, rows: Rows, subjects: Array | None = None) -> "SamplingDesign":
        """The design of some observations, with new numbers of subjects if given."""
        count = len(range(self.n_observations)[rows]) if isinstance(rows, slice) else len(rows)
        if subjects is None:
            subjects = take(self.subjects, rows)
        if self.simple:
            return SamplingDesign(count, subjects)
        case_control = self.case_control
        if case_control is not None:
            case_control = case_control._replace(drawn=case_control.drawn.take(rows, subjects))
        return replace(
            self,
            case_control=case_control,
            n_observations=count,
            subjects=subjects,
            weights=take(self.weights, rows),
            clusters=take(self.clusters, rows),
            strata=take(self.strata, rows),
        )

    @cached
    def units(self) -> SamplingUnits:
        """The independent units, in one layout for designs with and without clusters or strata."""
        if self.clusters is None:
            strata = self.strata
            multiplicity = self.subjects
            n_listed = self.n_observations
            n_sampled = self.n_units
        else:
            strata = self.cluster_strata
            multiplicity = None
            n_listed = n_sampled = len(self.cluster_names)
        if strata is None:
            strata = np.zeros(n_listed, np.intp)
        sizes = np.array([n_sampled]) if self.stratum_sizes is None else self.stratum_sizes
        return SamplingUnits(sizes, strata, multiplicity)


def _refuse_missing(argument: str, levels: Levels | None, rows: Rows) -> None:
    """Refuse a column of clusters or strata that has no value in some of these rows."""
    if levels is None:
        return
    if n_missing := np.count_nonzero(levels.codes[rows] < 0):
        raise InputError(
            f"{argument} is missing in {counted(n_missing, 'row')}. Fill it in, or drop those rows."
        )


def _count_distinct(codes: Array) -> int:
    """The number of distinct codes."""
    # A subgroup may have few of the whole's codes. Sorting those is quicker than a full tally.
    if len(codes) < codes.max(initial=0):
        return len(np.unique(codes))
    return int(np.count_nonzero(np.bincount(codes)))
