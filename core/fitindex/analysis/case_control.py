"""Choose, for each measure, how the rows of a case-control sample are read.

Most measures read the rows weighted to the prevalence. Two kinds read them as they were drawn:

- A measure that conditions on the outcome, such as sensitivity, has the same value either way. On
  the unweighted rows it keeps its own interval.
- The tests and totals of models on their training rows describe the fit, which is unweighted. They
  are valid under case-control sampling (Prentice and Pyke 1979).
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Literal, TypeVar, cast

from fitindex.analysis.values import ByCell, computed
from fitindex.bundle.bundle import Bundle
from fitindex.engine.info import IndexInfo
from fitindex.engine.plugin import Index, Pairwise
from fitindex.engine.runner import Runner
from fitindex.models.baseline import nulls_differ
from fitindex.models.case_control import shifted
from fitindex.models.scored import Scored
from fitindex.models.study import Backend, Study

Reading = Literal["weighted", "given_outcome", "fit"]
Measure = TypeVar("Measure", Index, Pairwise)


def computed_by_reading(
    backend: Backend,
    runner: Runner,
    indices: Sequence[Index],
    optional: Collection[str] = (),
    inspect: Callable[[Bundle], None] | None = None,
) -> dict[str, ByCell]:
    """As `computed`, but each index reads any case-control sample in the way that suits it."""
    if not (isinstance(backend, Study) and backend.is_case_control):
        return computed(backend, runner, indices, optional, inspect)
    results: dict[str, ByCell] = {}
    for reading, group in by_reading(backend, indices, runner).items():
        results |= computed(read_as(backend, reading), runner, group, optional, inspect)
    return results


def by_reading(
    study: Study, measures: Iterable[Measure], runner: Runner
) -> dict[Reading, list[Measure]]:
    """Sort some indices, or some pairwise tests, by how they read the rows."""
    if not study.is_case_control:
        return {"weighted": list(measures)}
    of_tests: Reading = "fit" if _describes_fits(study) else "weighted"
    grouped: dict[Reading, list[Measure]] = {}
    for measure in measures:
        index = _index_of(measure, runner)
        if index is None or index.info.kind in ("test", "total"):
            reading = of_tests
        else:
            reading = "given_outcome" if _is_given_outcome(index, runner) else "weighted"
        grouped.setdefault(reading, []).append(measure)
    return grouped


def _index_of(measure: Index | Pairwise, runner: Runner) -> Index | None:
    """The index itself, or the index whose difference a pairwise test is of, if there is one."""
    info = measure.info
    if isinstance(info, IndexInfo):
        return cast(Index, measure)
    return runner.registry.find("index", info.index) if info.index else None


def _is_given_outcome(index: Index, runner: Runner) -> bool:
    declared = index.info.given_outcome
    return declared(runner.options_for(index)) if callable(declared) else declared


def _describes_fits(study: Study) -> bool:
    """Whether every model was fitted to these rows as they were drawn, and not recalibrated."""
    provenances = study.provenances.values()
    return all(provenance.in_sample and provenance.as_drawn for provenance in provenances)


def read_as(study: Study, reading: Reading) -> Study:
    """Return the study that the measures with this reading are computed on."""
    if reading == "weighted":
        return study
    models = {name: _as_drawn(scored, reading) for name, scored in study.scored.items()}
    settings = study.settings._replace(plain_baseline=nulls_differ(models.values()))
    return replace(study, scored=models, settings=settings, digests=None)


def _as_drawn(scored: Scored, reading: Reading) -> Scored:
    provenance = scored.provenance
    scores = scored.scores
    if drawn := provenance.as_drawn:
        provenance = replace(
            provenance,
            n_params=drawn.n_params,
            reason=drawn.reason,
            model_design=drawn.model_design,
        )
        # A cutoff applies to the population's risks, so only the fit's measures undo the shift.
        if reading == "fit":
            scores = shifted(scores, drawn.offset)
    return replace(scored, sample=scored.sample.as_drawn, scores=scores, provenance=provenance)
