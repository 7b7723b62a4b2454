"""The population stability index (PSI) of the table `drift`: its bins, its value and its test."""

import math
from typing import NamedTuple

import numpy as np

import fitindex as fi
from fitindex.numerics import Array, chi_square
from fitindex_plugins.shared.bands import cuts_at
from fitindex_plugins.shared.curves import distinct_scores

PSI_TEST = fi.Method(
    "the chi-square test of the population stability index", "Yurdakul and Naranjo (2020)"
)
_ROUNDING = float(np.finfo(np.float32).eps)
_FEWEST = 5
"""Cochran's least expected count. A score that so many subjects share also counts as a grade."""


class Counts(NamedTuple):
    """One model's subjects in one subgroup."""

    bins: Array
    """The subjects in each bin."""
    missing: float
    """The subjects without a score."""
    no_tests: str = ""
    """Why inference is withheld, if it is."""
    why_not: str = ""
    """Why the subjects cannot be put in the bins, if they cannot."""

    @property
    def missing_share(self) -> float:
        total = self.missing + self.bins.sum()
        return math.nan if self.why_not or not total else float(self.missing / total)


class Binning(NamedTuple):
    """The bins of one model's scores, which are the same in the base and in later samples."""

    cuts: Array
    """The highest score of each bin but the last or, if `fixed`, the caller's cut points."""
    fixed: bool

    @classmethod
    def of(cls, base: fi.Bundle, bins: int, cut_points: Array | None) -> "Binning":
        """Take any `cut_points`, or a bin for each of a few grades, or the base's quantiles."""
        if cut_points is not None:
            return cls(cut_points, fixed=True)
        n_distinct_scores = base.ranked(lambda: 1)
        if n_distinct_scores <= bins:
            return cls(np.unique(_cuts_around(distinct_scores(base))), fixed=False)
        return cls(_quantile_cuts(base, bins), fixed=False)

    def counts_of(self, scoring: fi.Scoring) -> Counts:
        """Count a sample's subjects in these bins."""
        bundle = scoring.bundle
        empty_bins = np.zeros(len(self.cuts) + 1)
        if bundle is None:
            return Counts(empty_bins, scoring.unscored)
        try:
            cuts = cuts_at(bundle, self.cuts) if self.fixed else self.cuts
        except fi.Undefined as reason:
            return Counts(empty_bins, scoring.unscored, why_not=reason.note)
        sizes = bundle.ranked(lambda size: size, cuts=cuts)
        return Counts(sizes, scoring.unscored, bundle.no_tests)


def _cuts_around(grades: Array) -> Array:
    """Return a row of cuts just below the grades, and a row just above them.

    They are far enough apart to hold a grade that was stored in single precision.
    """
    margins = np.where(np.isfinite(grades), _ROUNDING * np.abs(grades), 0)
    return np.array([np.nextafter(grades - margins, -np.inf), grades + margins])


def _quantile_cuts(base: fi.Bundle, bins: int) -> Array:
    """Cut at the base's quantiles, with a bin for each wide tie and one beyond each end grade."""
    ties = base.locate(base.n * np.arange(1, bins) / bins * (1 - 1e-12))
    cuts = list(ties.score)
    # A tie that would fill a bin by itself is cut from the score below it, too.
    is_wide = (ties.through - ties.below >= base.n / bins) & (ties.below > 0)
    if is_wide.any():
        cuts += list(base.locate(ties.below[is_wide] * (1 - 1e-12)).score)

    ends = base.locate(base.n * np.array([1e-12, 1 - 1e-12]))
    lowest, highest = ends.score
    subjects_at_lowest, subjects_at_highest = ends.through - ends.below
    cuts = [cut for cut in cuts if cut < highest]
    # Beyond the end of a continuous score a few subjects are expected, and they join the end bin.
    if subjects_at_lowest >= _FEWEST:
        below_lowest, _ = _cuts_around(lowest)
        cuts.append(below_lowest)
    if subjects_at_highest >= _FEWEST:
        _, above_highest = _cuts_around(highest)
        cuts.append(above_highest)
    return np.unique(cuts)


class Stability(NamedTuple):
    """A PSI with its chi-square test. The note says why any of the numbers is absent."""

    psi: float = math.nan
    chi2: float = math.nan
    df: float = math.nan
    p_value: float = math.nan
    note: str = ""

    def numbers(self) -> dict[str, object]:
        return {"psi": self.psi, "chi2": self.chi2, "df": self.df, "p_value": self.p_value}


def stability(binning: Binning, old: Counts, new: Counts) -> Stability:
    """Return the PSI from the base to a later sample, with its test where that holds."""
    if old.why_not:
        return Stability(note=old.why_not)
    if not (new.bins.any() or new.missing):
        return Stability(note=fi.Note("no_rows", "The model has no usable rows in this sample."))
    if np.count_nonzero(old.bins + new.bins) < 2:
        alike = "All scores are in one band." if binning.fixed else "All the scores are equal."
        return Stability(note=fi.Note("few_values", alike))

    # `counts` has a row for each sample. The subjects without a score are its last column.
    counts = np.array([[*old.bins, old.missing], [*new.bins, new.missing]])
    # A few missing scores, or a few in a grade that the base lacks, should not cost the test.
    is_new_grade = (old.bins == 0) & (not binning.fixed)
    is_optional = np.append(is_new_grade, True)
    occupied = counts.any(axis=0)
    counts = counts[:, occupied]
    is_optional = is_optional[occupied]
    notes: list[str] = []
    if not counts.all():
        notes.append(fi.Note("empty_bin", "An empty bin is counted as half a subject."))
    psi = _psi(counts)

    expected_in_smaller_sample = counts.sum(axis=1).min() * counts.sum(axis=0) / counts.sum()
    left_out = is_optional & (expected_in_smaller_sample < _FEWEST)
    tested = counts[:, ~left_out]
    sample_sizes = tested.sum(axis=1)
    base_size, _ = sample_sizes
    base_counts, _ = counts
    least_expected = sample_sizes.min() * base_counts[~is_optional].min() / base_size
    n_bins_tested = tested.shape[1]
    why_no_test = new.no_tests or old.no_tests
    if not why_no_test and (least_expected < _FEWEST or n_bins_tested < 2):
        why_no_test = fi.Note("small_counts", "Some expected counts are below 5.")
    if why_no_test:
        return Stability(psi, note=fi.Note.of(*notes, "The PSI is not tested.", why_no_test))
    if left_out.any():
        text = "The test omits the missing or new scores, whose expected counts are below 5."
        notes.append(fi.Note("small_counts", text))
    test = chi_square(_psi(tested) / (1 / sample_sizes).sum(), n_bins_tested - 1)
    return Stability(psi, test.value, test.df, test.p_value, fi.Note.of(*notes))


def _psi(counts: Array) -> float:
    """Return the PSI of two rows of counts. An empty bin counts as half a subject."""
    old, new = np.where(counts > 0, counts, 0.5) / counts.sum(axis=1, keepdims=True)
    return float((new - old) @ np.log(new / old))
