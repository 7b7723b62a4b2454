"""Build the analysis that `bootstrap()` returns."""

from dataclasses import replace

from fitindex.analysis.analysis import Analysis, all_rows
from fitindex.analysis.choose import analysis_of
from fitindex.analysis.pooled import pooled
from fitindex.analysis.values import Values
from fitindex.analysis.variance.bootstrapped import Bootstrapped
from fitindex.analysis.variance.named_samples import for_each_sample
from fitindex.analysis.variance.partitioned import in_memory
from fitindex.analysis.variance.protocol import Variance
from fitindex.analysis.variance.resampler import Resampler
from fitindex.errors import InputError
from fitindex.methods import Method
from fitindex.models.described import describe_sampling
from fitindex.models.overview import describe_design
from fitindex.models.study import Study
from fitindex.notes import Note, codes_of
from fitindex.phrases import phrase
from fitindex.resampling.bootstrap import Bootstrap, subsample_size
from fitindex.results.parts import Overview, Remark

REFITTED = Note("apparent", "The model was refitted in each bootstrap resample.")
DIFFERENCES = Note(
    "training_rows",
    "On training data, the interval of a difference does not test whether added terms matter.",
    "For nested models, use the likelihood-ratio test.",
)


def bootstrapped(analysis: Analysis, scheme: Bootstrap, cluster: object, *, full: bool) -> Analysis:
    """Return the analysis with bootstrap intervals. Those of the matrix are computed at once.

    `cluster` gives the clusters to resample, if any. `full` forbids resamples that are smaller than
    the sample.
    """
    if analysis.validation is not None:
        raise InputError("The bootstrap cannot be used with fold=, as it cannot repeat the fits.")
    if analysis.imputations:
        return pooled(
            [
                bootstrapped(imputation, scheme, cluster, full=full)
                for imputation in analysis.imputations
            ]
        )
    base = analysis.before_bootstrap or analysis
    if cluster is not None:
        base = _clustered(base, cluster)
    study = in_memory(base.backend, base.plan)
    scheme = _sized(scheme, base, study, full=full)
    with_intervals = _with_bootstrap(base, study, scheme, _describe(base, study, scheme))
    with_intervals.results(with_intervals.plan.indices)
    return with_intervals


def _with_bootstrap(
    base: Analysis, study: Study, scheme: Bootstrap, overview: Overview
) -> Analysis:
    """Return an analysis with the values of `base`, and intervals from resampling `study`."""
    plan = base.plan

    def build(rows: Study, values: Values) -> Variance:
        return Bootstrapped(
            Resampler(scheme, rows, plan.runner, values), base.variance, plan.indices
        )

    def without_subgroups() -> Analysis:
        return _with_bootstrap(base.ungrouped, study.ungrouped(), scheme, all_rows(overview))

    return Analysis(
        overview,
        plan,
        base.reference,
        base.predictions,
        base.values,
        for_each_sample(study, base.values, build),
        without_subgroups,
        before_bootstrap=base,
    )


def _sized(scheme: Bootstrap, base: Analysis, study: Study, *, full: bool) -> Bootstrap:
    """Return the scheme as an m-out-of-n bootstrap, if the sample is large enough for one."""
    n_subjects = base.backend.n_subjects
    # On Dask, `study` may hold only a random sample of the subjects.
    holds_only_a_sample = study.n_subjects < n_subjects
    if holds_only_a_sample and full:
        raise InputError("A full bootstrap needs the data in memory. Call .compute() on it.")
    scheme = replace(scheme, in_full=not holds_only_a_sample)
    size = subsample_size(study)
    if size is None or full:
        return scheme
    serves_some_index = any(index.info.subsample for index in base.plan.indices)
    is_quicker = serves_some_index and len(study.samples[0].y) >= 5 * size
    if not (is_quicker or holds_only_a_sample):
        return scheme
    return replace(scheme, size=min(size, int(study.n_subjects)), subjects=n_subjects)


def _describe(base: Analysis, study: Study, scheme: Bootstrap) -> Overview:
    """Return the overview with the bootstrap's header line, notes, method and settings."""
    overview = base.overview
    design = study.samples[0].design
    units = "subjects" if design.simple else design.describe()
    if scheme.size:
        units = f"{scheme.size:,} of the {scheme.subjects:,} subjects, rescaled to the full sample"
    resamples = f"{scheme.count:,} bootstrap resamples of {units} (seed {scheme.seed})"
    line = f"Intervals are from {resamples}."
    estimates = [index.info for index in base.plan.indices if index.info.kind == "estimate"]
    need_full_resamples = ", ".join(info.key for info in estimates if not info.subsample)
    if scheme.size and need_full_resamples:
        treatment = "Full-size resamples were used for"
        if not scheme.in_full:
            treatment = "On Dask, there is no interval for"
        line += f" {treatment} {need_full_resamples}."
    in_sample = {
        name: provenance for name, provenance in study.provenances.items() if provenance.in_sample
    }
    notes = [
        Remark(name, REFITTED)
        for name, provenance in in_sample.items()
        if provenance.fit is not None
    ]
    method = f"We drew {resamples}"
    if notes:
        method += ", and refitted the regressions in each"
    if in_sample and base.pairs:
        notes.append(Remark(None, DIFFERENCES))
    references = ["Bickel, Götze and van Zwet (1997)"] if scheme.size else []
    settings = {"replicates": scheme.count, "seed": scheme.seed, "resample_size": scheme.size}
    return replace(
        overview,
        lines=[*overview.lines, line],
        notes=[*overview.notes, *notes],
        methods=[*overview.methods, phrase(Method("{}", *references), method, code="intervals")],
        settings={**overview.settings, **settings},
    )


def _clustered(analysis: Analysis, cluster: object) -> Analysis:
    """Return the same analysis with its rows grouped into these clusters."""
    if not isinstance(analysis.backend, Study):
        raise InputError("A bootstrap of clusters needs the data in memory. Call .compute() on it.")
    analysis.backend.check_unchanged()
    study = analysis.backend.clustered(cluster)
    overview = analysis.overview
    lines = [line for line in overview.lines if "design" not in codes_of(line)]
    settings = {**overview.settings, "cluster": cluster if isinstance(cluster, str) else "array"}
    methods = [sentence for sentence in overview.methods if "design" not in codes_of(sentence)]
    overview = replace(
        overview,
        lines=[*lines, describe_design(study)],
        methods=[*methods, describe_sampling(study.samples[0])],
        settings=settings,
    )
    return analysis_of(study, overview, analysis.plan, analysis.reference)
