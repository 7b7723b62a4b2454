"""`fi.validate`: what each index would be on new subjects."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitindex.arrays import ALL, Array
from fitindex.bundle.checks import check_whole
from fitindex.comparing import make_evaluator
from fitindex.errors import InputError, UnknownKeyError, check_choice
from fitindex.evaluator import Options
from fitindex.findings import Context, Findings, Note
from fitindex.registry.plugin import versions
from fitindex.registry.registry import Names, Registry
from fitindex.report.document import Document
from fitindex.report.reportable import Reportable
from fitindex.resampling.draws import Units, entropy_of
from fitindex.resampling.honest import Refitting, as_new_data
from fitindex.resampling.values import is_estimate, restricted
from fitindex.resampling.workers import run_pieces
from fitindex.result import Result, sentences, undefined
from fitindex.scoring.build import build_study
from fitindex.scoring.context import describe_study
from fitindex.scoring.request import Request


class Validation(Reportable):
    """Apparent values, their optimism, and the corrected values."""

    TABLES = ("matrix",)

    def __init__(self, findings: Findings, apparent: Mapping[tuple[Any, str, str], float]) -> None:
        self._findings, self._apparent = findings, apparent

    @property
    def _context(self) -> Context:
        return self._findings.context

    @property
    def matrix(self) -> pd.DataFrame:
        """The corrected values: a row an index, and a column a model."""
        return self._findings.matrix()

    def __getitem__(self, place: tuple[str, str]) -> Result:
        """`result[index, model]` is the corrected value."""
        if not isinstance(place, tuple) or (None, *place) not in self._findings.cells:
            raise UnknownKeyError(f"There is no result for {place!r}. See result.matrix.")
        return self._findings.cells[None, *place]

    def to_frame(self) -> pd.DataFrame:
        """index, model, apparent, optimism, corrected, status and note."""
        frame = self._findings.frame().rename(columns={"value": "corrected"})
        frame["apparent"] = list(self._apparent.values())
        frame["optimism"] = frame["apparent"] - frame["corrected"]
        return frame[["index", "model", "apparent", "optimism", "corrected", "status", "note"]]

    def _frames(self, tables: Sequence[str]) -> Mapping[str, pd.DataFrame]:
        return {"matrix": self.to_frame()}

    def _document(self, tables: Sequence[str]) -> Document:
        from fitindex.report.matrix import add_matrix

        document = Document(self._context)
        add_matrix(document, self._findings, self._apparent)
        return document


def validate(
    models: Any,
    data: Any,
    *,
    method: str = "cv",
    folds: int = 10,
    repeats: int = 5,
    replicates: int = 200,
    seed: int | None = None,
    cluster: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    y: Any = None,
    event: Any = None,
    trials: Any = None,
    weights: Any = None,
    sampling_weights: Any = None,
    indices: Names = None,
    exclude: Names = None,
    options: Options | None = None,
    plugins: Iterable[object] | Registry = (),
    cutoff: float = 0.5,
    on_error: str = "record",
) -> Validation:
    """Refit formulas and scikit-learn estimators on resamples, to take the flattery out of indices.

    `method="cv"` averages each index over `repeats` rounds of `folds` stratified folds.
    `method="optimism"` is Harrell's correction, from `replicates` bootstrap resamples. `cluster`
    is a column whose rows stay together. Estimators are cloned, and need not be fitted. The other
    arguments are those of `compare` and `Comparison.bootstrap`.
    """
    check_choice("method", method, ("cv", "optimism"))
    for name, value, least in (
        ("folds", folds, 2),
        ("repeats", repeats, 1),
        ("replicates", replicates, 2),
    ):
        check_whole(name, value, least)
    seed, evaluator = entropy_of(seed), make_evaluator(plugins, indices, exclude, options, on_error)
    request = Request(
        y=y,
        event=event,
        trials=trials,
        weights=weights,
        sampling_weights=sampling_weights,
        cluster=cluster,
        cutoff=cutoff,
        refitting=True,
    )
    study = build_study(models, data, request, evaluator.registry)
    refits = []
    for name, scored in study.scored.items():
        if scored.refit is None:
            raise InputError(
                f"Model {name!r} cannot be refitted. Give a formula or a scikit-learn estimator."
            )
        refits.append(scored.refit())
    sample, cv = study.samples[0], method == "cv"
    units = Units(sample, cluster)
    if cv and folds > units.count:
        raise InputError(
            f"{folds} folds need as many subjects or clusters, and there are {units.count}."
        )

    everyone = np.arange(len(sample.y))
    bundles = [
        as_new_data(refit(everyone, sample)(ALL), sample, study.settings) for refit in refits
    ]
    apparent = [evaluator.evaluate(bundle) for bundle in bundles]
    infos = [
        p.info for p in evaluator.plugins if is_estimate(p.info, [a[p.info.key] for a in apparent])
    ]
    if not infos:
        raise InputError(
            "Tests, counts and totals cannot be validated. Choose estimates, such as auc."
        )
    fewer = restricted(evaluator, [info.key for info in infos])
    work = Refitting(sample, units, refits, fewer, study.settings, seed, folds if cv else None)
    count = folds * repeats if cv else replicates
    pieces = run_pieces(work, count, workers=workers, progress=progress, title="Validation")
    values, sizes = (
        np.array([piece[0] for piece in pieces]),
        np.array([piece[1] for piece in pieces]),
    )

    context = describe_study(study, None)
    notes = [Note(name, text) for name, scored in study.scored.items() for text in scored.notes]
    notes += [note for note in context.notes if note.model is None]
    for at, name in enumerate(context.models):
        if failures := [piece[2][at] for piece in pieces if at in piece[2]]:
            notes.append(
                Note(name, f"Left out of {len(failures):,} of {count:,} resamples. {failures[0]}")
            )
    cells, first = {}, {}
    for i, info in enumerate(infos):
        for at, name in enumerate(context.models):
            whole = apparent[at][info.key]
            first[None, info.key, name] = whole.value
            cells[None, info.key, name] = _corrected(whole, values[:, at, i], sizes, cv)
    how = (
        f"Corrected by {folds}-fold cross-validation, "
        f"{'once' if repeats == 1 else f'repeated {repeats} times'}"
        if cv
        else f"Corrected for the optimism in {replicates:,} bootstrap resamples"
    )
    lines = [context.lines[0], f"{how}{'' if cluster is None else ', by cluster'} (seed {seed})."]
    context = replace(
        context, lines=lines, notes=notes, versions=versions(fewer.plugins + study.adapters)
    )
    return Validation(Findings(context, infos, cells, evaluator.requested), first)


def _corrected(apparent: Result, values: Array, sizes: Array, cv: bool) -> Result:
    if apparent.status == "error" or (apparent.status != "ok" and not cv):
        return apparent
    good = ~np.isnan(values)
    lost = len(values) - np.count_nonzero(good)
    note = f"Undefined in {lost:,} of {len(values):,} resamples." if lost else ""
    if 2 * lost > len(values):
        return undefined(apparent.note if apparent.status != "ok" else note)
    with np.errstate(invalid="ignore"):
        mean = float(np.average(values[good], weights=sizes[good]))
    value = mean if cv else apparent.value - mean
    if not math.isfinite(value):
        note = sentences(note, "A refitted model gave probability 0 to an outcome that occurred.")
    return undefined(note) if math.isnan(value) else Result(value, note=note)
