"""The rows that are used, as weighted observations: an outcome, and the subjects who share it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from fitindex.arrays import ALL, Array, Rows, class_totals, take
from fitindex.bundle.checks import check_total
from fitindex.bundle.follow_up import NOT_FOLLOWED
from fitindex.bundle.others import Others
from fitindex.caching import cached
from fitindex.data.censoring import Censoring, CensoringModel
from fitindex.data.column import Levels
from fitindex.data.design import SamplingDesign
from fitindex.data.follow_up import CENSORED, FOLLOWED
from fitindex.data.linearised import Units
from fitindex.data.outcome import Outcome
from fitindex.data.source import Missing, Source, merged
from fitindex.data.stacked import Stacked
from fitindex.data.table import DataTable
from fitindex.errors import InputError, counted
from fitindex.notes import Note
from fitindex.phrases import phrase


@dataclass(frozen=True, eq=False)
class Sample:
    """The observations that models are fitted on or scored on, with their sampling design.

    A row is one observation. A row of events out of trials is one for each outcome that it has.
    """

    source: Source
    outcome: Outcome
    rows: Rows
    """Each observation's row in the source."""
    y: Array
    """Each observation's class number."""
    design: SamplingDesign
    kept: Array | None
    """A mask of the source's rows that are usable, or None if all are."""
    dropped: Mapping[str, int]
    """The number of rows that were dropped, by cause."""
    observations: Rows = field(default_factory=lambda: ALL)
    """For a part of a sample, such as a fold: the positions of its observations in the whole."""
    n_subjects_with_censored: int = 0
    """For a sample whose censored observations were removed: the subjects that it had with them."""
    other_clusters: Levels | None = None
    """The cluster of each of the source's rows, if not the source's own."""

    @property
    def is_whole(self) -> bool:
        """Whether this is a whole sample, and not a part of one."""
        return isinstance(self.observations, slice)

    @property
    def subjects(self) -> Array | None:
        """The subjects that each observation stands for, or None if that is always one."""
        return self.design.subjects

    @property
    def sampling(self) -> Array | None:
        """Each observation's sampling weight, if there are any."""
        return self.design.weights

    @property
    def clusters(self) -> Array | None:
        """Each observation's cluster number, if there are any."""
        return self.design.clusters

    def mean_of(self, values: Array, rows: Rows) -> tuple[float, float, float]:
        """The weighted mean of some observations' `values`, with its standard error and df."""
        if not len(values):
            return math.nan, math.nan, math.nan
        design = self.design.take(rows)
        counts = take(self.counts, rows)
        mean = float(np.average(values, weights=counts))
        if design.why_no_inference or design.n_units < 2:
            return mean, math.nan, design.df
        deviations = Units(design, counts).deviations(values - mean)
        df = design.n_units - design.n_strata
        return mean, math.sqrt(deviations @ deviations), df

    @cached
    def others(self) -> Others:
        """The table's other columns, for these observations."""
        return self.source.others().take(self.rows)

    @property
    def weights(self) -> Array | None:
        """Each observation's subjects times its sampling weight, or None if it has neither."""
        if self.sampling is None:
            return self.subjects
        if self.subjects is None:
            return self.sampling
        weights: Array = self.sampling * self.subjects
        return weights

    @cached
    def counts(self) -> Array | None:
        """What each observation counts for: its weight, scaled to add up to the subjects."""
        weights = self.weights
        if weights is None or self.sampling is None:
            return weights
        return scaled_to(self.n_subjects_with_censored or self.n_subjects, weights)

    @cached
    def censoring(self) -> Censoring | None:
        """The censoring weights, if any outcome is censored.

        They come from these observations alone, and so are new in each subgroup, fold and resample.
        """
        return self.censoring_under(self.source.censoring_model) if self.design.censored else None

    @property
    def is_followed(self) -> Array:
        """A mask of the observations that were followed to the horizon without the event."""
        assert self.source.times is not None
        mask: Array = self.source.times.endpoint[self.rows] == FOLLOWED
        return mask

    @cached
    def n_ever_censored(self) -> float:
        """The subjects who were censored, before the horizon or after it."""
        assert self.source.times is not None
        is_censored = self.source.times.ever_censored[self.rows]
        return float(is_censored.sum() if self.subjects is None else self.subjects @ is_censored)

    def censoring_under(self, model: CensoringModel) -> Censoring:
        """The censoring weights that a model of censoring gives these observations."""
        assert self.source.times is not None
        return Censoring(model, self.source.times, self.rows, self.counts, self.n_ever_censored)

    @property
    def uncensored(self) -> "Sample":
        """The observations whose outcome is known, weighted to stand for the censored ones too."""
        return self._without_censored if self.design.censored else self

    @cached
    def _without_censored(self) -> "Sample":
        assert self.censoring is not None
        if not self.censoring.identified:
            raise InputError(NOT_FOLLOWED)
        part = self.part(self.censoring.uncensored)
        sampling_weights = 1 if part.sampling is None else part.sampling
        weights = self.censoring.weights * sampling_weights
        design = replace(part.design, weights=weights, censored=False)
        return replace(part, design=design, n_subjects_with_censored=self.n_subjects)

    @property
    def uncensored_observations(self) -> Rows:
        """The positions of the observations of `uncensored` among this sample's."""
        return ALL if self.censoring is None else self.censoring.uncensored

    @property
    def prevalence(self) -> float | None:
        """The prevalence that a case-control sample is weighted to. Any other sample has none."""
        case_control = self.design.case_control
        return None if case_control is None else case_control.prevalence

    @property
    def as_drawn(self) -> "Sample":
        """The observations without the weights and strata that a stated prevalence gave them."""
        return self if self.design.case_control is None else self._without_prevalence

    @cached
    def _without_prevalence(self) -> "Sample":
        assert self.design.case_control is not None and self.sampling is not None
        _, class_weights, design = self.design.case_control
        # A resample may have multiplied the weights by factors, and those remain.
        factors = self.sampling / class_weights[self.y]
        if (factors != 1).any():
            design = replace(design, weights=factors)
        return replace(self, design=design)

    @cached
    def class_subjects(self) -> Array:
        """The subjects in each class, whatever their sampling weights."""
        return class_totals(self.y, self.subjects, len(self.outcome.classes))

    @property
    def n_subjects(self) -> int:
        return len(self.y) if self.subjects is None else int(self.subjects.sum())

    @property
    def n_rows(self) -> int:
        """The number of usable rows in the source. A part has the same number as its whole."""
        return self.source.n_rows if self.kept is None else int(np.count_nonzero(self.kept))

    @cached
    def table(self) -> DataTable:
        """The caller's table, with a row for each observation."""
        return self.source.require_table("This model").take(self.rows)

    def part(self, observations: Array, subjects: Array | None = None) -> "Sample":
        """The observations at some positions, with new numbers of subjects if given."""
        return replace(
            self,
            rows=_select(self.rows, observations),
            observations=_select(self.observations, observations),
            y=self.y[observations],
            design=self.design.take(observations, subjects),
            n_subjects_with_censored=0,
        )

    def clustered(self, cluster: object) -> "Sample":
        """The same observations, in the clusters that a column or an array gives."""
        clusters = self.source.levels(cluster, "cluster")
        design = _design_of(self.source, self.rows, self.subjects, self.sampling, clusters)
        return replace(self, design=design, other_clusters=clusters)

    def of_named_sample(self, number: int) -> tuple["Sample", Array] | None:
        """One named test sample with a design of its own, and its positions in this sample.

        Returns None if that test sample has no observation here.
        """
        assert isinstance(self.source.table, Stacked)
        span = self.source.table.span(number)
        rows = np.arange(self.source.n_rows) if isinstance(self.rows, slice) else self.rows
        start, stop = rows.searchsorted([span.start, span.stop])
        observations = np.arange(start, stop)
        if not len(observations):
            return None
        part = self.part(observations)
        design = _design_of(
            self.source,
            rows[observations],
            part.subjects,
            part.sampling,
            self.other_clusters or self.source.clusters,
            span,
        )
        return replace(part, design=design), observations

    @property
    def n_dropped(self) -> int:
        """The number of selected rows that are not usable."""
        return self.source.n_selected - self.n_rows

    def describe(self, row_noun: str = "row") -> str:
        """Count the events or classes, the subjects, and the rows that were used and dropped."""
        size = describe_size(self.outcome, self.class_subjects, self.n_rows, row_noun)
        return Note.of(size, describe_dropped(self.n_dropped, self.dropped), between="; ")


def _select(rows: Rows, positions: Array) -> Array:
    """The members of `rows` at some positions, where a slice stands for all the rows."""
    return positions if isinstance(rows, slice) else rows[positions]


def scaled_to(n_subjects: float, weights: Array) -> Array:
    """Scale sampling weights to add up to the number of subjects."""
    scaled: Array = weights * (n_subjects / weights.sum())
    return scaled


def describe_size(outcome: Outcome, class_subjects: Array, n_rows: int, row_noun: str) -> str:
    """Count the events or classes and the rows, and the subjects if those are not the rows."""
    n_subjects = class_subjects.sum()
    rows = counted(n_rows, row_noun)
    if len(outcome.classes) == 2:
        contents = counted(class_subjects[1], "event")
    else:
        contents = f"{len(outcome.classes):,} classes"
    if n_subjects == n_rows:
        return f"{contents} in {rows}"
    return f"{contents} among {counted(n_subjects, 'subject')} in {rows}"


def describe_dropped(n_dropped: int, causes: Mapping[str, int]) -> str:
    """Say how many rows were dropped and why, or nothing if none was."""
    if not n_dropped:
        return ""
    if column := only_missing_column(causes):
        verb = "was" if n_dropped == 1 else "were"
        return phrase("{} with missing {} {} dropped", counted(n_dropped, "row"), column, verb)
    return phrase("{} dropped: {}", f"{n_dropped:,}", describe_causes(causes))


def describe_causes(causes: Mapping[str, int]) -> Note:
    """List the causes of dropped rows with their counts, as "missing age 263, fare 1"."""
    missing = []
    others = []
    for cause, count in causes.items():
        if column := missing_column(cause):
            missing.append(phrase("{} {}", column, f"{count:,}"))
        else:
            others.append(phrase("{} ({})", cause, f"{count:,}"))
    columns = phrase("missing {}", Note.of(*missing, between=", ")) if missing else ""
    return Note.of(columns, *others, between="; ")


def missing_column(cause: str) -> str:
    """The column whose missing values are this cause of dropping rows, or "" for another cause."""
    if isinstance(cause, Note) and cause.code == "missing":
        return Note("missing", "{column}", **cause.names)
    return ""


def only_missing_column(causes: Mapping[str, int]) -> str:
    """The column whose missing values are the only cause of dropping rows, or "" if none is."""
    return missing_column(*causes) if len(causes) == 1 else ""


def unlabelled(source: Source, outcome: Outcome, missing: Missing) -> Sample:
    """The usable rows of a table that need have no outcome, for a model to predict."""
    is_usable = usable(source, missing)
    count = source.n_rows if is_usable is None else int(np.count_nonzero(is_usable))
    rows: Rows = ALL if is_usable is None else np.flatnonzero(is_usable)
    placeholder_y = np.zeros(count, np.uint8)
    return Sample(source, outcome, rows, placeholder_y, SamplingDesign(count), is_usable, {})


def usable(source: Source, missing: Missing) -> Array | None:
    """A mask of the rows that no cause rules out, or None if there is no cause."""
    ruled_out = [*source.missing.values(), *missing.values()]
    if source.selected is not None:
        ruled_out.append(~source.selected)
    return ~np.logical_or.reduce(ruled_out) if ruled_out else None


def count_dropped(source: Source, missing: Missing) -> dict[str, int]:
    """How many selected rows each cause rules out. A row may count under several causes."""
    selected = ALL if source.selected is None else source.selected
    causes = merged(source.missing, missing)
    counts = {cause: int(mask[selected].sum()) for cause, mask in causes.items()}
    return {cause: count for cause, count in counts.items() if count}


def build_sample(source: Source, outcome: Outcome, missing: Missing) -> Sample:
    """The sample of all a source's usable rows. `missing` marks those that the models lack."""
    is_usable = usable(source, missing)
    dropped = count_dropped(source, missing)
    if is_usable is not None and not is_usable.any():
        raise InputError(f"No rows are left: {describe_dropped(source.n_selected, dropped)}.")
    rows: Rows = ALL if is_usable is None else np.flatnonzero(is_usable)
    subjects = None
    if isinstance(source.outcome, Levels):
        y = outcome.code(source.outcome)[rows]
    else:
        # Events out of trials: a row gives an observation for each class that it has subjects in.
        assert source.trials is not None
        subjects_by_class = np.column_stack([source.trials - source.outcome, source.outcome])[rows]
        positions, classes = subjects_by_class.nonzero()
        rows = _select(rows, positions)
        y = classes.astype(np.uint8)
        subjects = subjects_by_class[positions, classes]
    weights = take(source.weights, rows)
    sampling_weights = weights if source.sampling else None
    if weights is not None and not source.sampling:  # Frequency weights count subjects.
        subjects = weights if subjects is None else subjects * weights
        check_total(subjects, "The weights times the trials")
    design = _design_of(source, rows, subjects, sampling_weights, source.clusters)
    return Sample(source, outcome, rows, y, design, is_usable, dropped)


def _design_of(
    source: Source,
    rows: Rows,
    subjects: Array | None,
    sampling_weights: Array | None,
    clusters: Levels | None,
    span: slice = ALL,
) -> SamplingDesign:
    """The design of some rows. `span` is the part of the table that was sampled with them."""
    count = source.n_rows if isinstance(rows, slice) else len(rows)
    if span is ALL:
        strata = _strata_of_samples(source, clusters)
        rows_in_span = rows
    else:
        strata = source.strata
        rows_in_span = np.asarray(rows) - span.start
    design = SamplingDesign.of(
        count,
        rows_in_span,
        subjects,
        sampling_weights,
        None if clusters is None else clusters[span],
        None if strata is None else strata[span],
        _subjects_outside(source, span),
    )
    if source.times is not None and (source.times.endpoint[rows] == CENSORED).any():
        design = replace(design, censored=True)
    return replace(design, plain_sandwich=True) if source.plain_sandwich else design


def _subjects_outside(source: Source, span: slice) -> Array | None:
    """For each row of a survey, the subjects that `where` left out.

    A subpopulation keeps the design of the whole survey, so those subjects still count.
    """
    is_survey = source.sampling or source.strata is not None
    if source.selected is None or not is_survey:
        return None
    trials = 1.0 if source.trials is None else source.trials[span]
    outside = ~source.selected[span] * trials
    if source.weights is not None:
        weights = source.weights[span]
        # A sampling weight says only that the row was sampled, but a frequency counts subjects.
        frequencies = weights > 0 if source.sampling else weights
        outside = outside * frequencies
    return np.nan_to_num(outside)


def _strata_of_samples(source: Source, clusters: Levels | None) -> Levels | None:
    """The source's strata, crossed with its named test samples if it has any.

    Each named sample was drawn within strata of its own, unless the samples share clusters.
    """
    strata = source.strata
    if strata is None or not isinstance(source.table, Stacked):
        return strata
    samples = source.table.samples
    if clusters is not None and _share_clusters(samples, clusters, strata):
        return strata
    crossed = samples.codes.astype(np.int64) * len(strata.labels) + strata.codes
    labels = tuple(f"{sample}: {stratum}" for sample in samples.labels for stratum in strata.labels)
    return Levels(np.where(strata.codes < 0, -1, crossed), labels)


def _share_clusters(samples: Levels, clusters: Levels, strata: Levels) -> bool:
    """Whether some cluster of some stratum has rows in more than one named sample."""
    has_both = (clusters.codes >= 0) & (strata.codes >= 0)
    units = (clusters.codes.astype(np.int64) * len(strata.labels) + strata.codes)[has_both]
    units_by_sample = units * len(samples.labels) + samples.codes[has_both]
    return len(np.unique(units_by_sample)) > len(np.unique(units))
