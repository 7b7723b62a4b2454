"""The outcome of every check for every model, and the lines in which a report sums them up."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import pandas as pd

from fitindex.bundle.reductions import BINARY_ONLY
from fitindex.errors import in_words
from fitindex.notes import Note, codes_of, parts_of
from fitindex.results.parts import Remark

Status: TypeAlias = Literal["flagged", "passed", "not run"]
STATUSES = get_args(Status)

_IRRELEVANT_CODES = {"not_applicable", BINARY_ONLY.code}
"""A check that was not run for one of these reasons had nothing to look at."""
_FAILURE_CODES = {"plugin_failed", "not_supported"}
_NEVER_CHECKED = ["leakage", "selection bias", "undeclared clustering"]
"""Faults of a study that leave no trace in its predictions."""
_MOST_FINDINGS = 3
_MOST_MODELS_NAMED = 3


class Check(NamedTuple):
    """The outcome of one warning plugin for one model."""

    model: str
    key: str
    label: str
    status: Status
    why: str = ""
    """What was found, or why the check was not run."""
    disqualifies: bool = False

    @property
    def topic(self) -> str:
        """The label as it is written inside a sentence. An acronym keeps its capitals."""
        if self.label[1:2].isupper():
            return self.label
        return self.label[:1].lower() + self.label[1:]


class Finding(NamedTuple):
    """One thing that a check found, with all the models that it was found in."""

    text: str
    topic: str
    models: list[str]
    disqualifies: bool


def checks_frame(checks: Iterable[Check]) -> pd.DataFrame:
    """Return the checks as a DataFrame, with a row for each model and check."""
    rows = [
        (check.model, check.key, check.status, str(check.why), " ".join(codes_of(check.why)))
        for check in checks
    ]
    return pd.DataFrame(rows, columns=["model", "check", "status", "why", "code"])


def findings_of(checks: Iterable[Check], best: Sequence[str]) -> list[Finding]:
    """Return what the checks flagged, each thing once, starting with the `best` models."""
    ranks = {model: rank for rank, model in enumerate(best)}
    flagged = [check for check in checks if check.status == "flagged"]
    flagged.sort(key=lambda check: (not check.disqualifies, ranks.get(check.model, len(ranks))))
    findings: dict[str, Finding] = {}
    for check in flagged:
        for text in _separate_findings(check.why):
            new = Finding(text, check.topic, [], check.disqualifies)
            findings.setdefault(text, new).models.append(check.model)
    return list(findings.values())


def _separate_findings(text: str) -> Sequence[str]:
    """Split a text that joins several coded notes, so that models can share each of them."""
    parts = parts_of(text)
    return parts if all(part.code for part in parts) else [text]


def failures_of(checks: Iterable[Check]) -> list[Remark]:
    """Return a remark for each plugin that failed, or that does not support the call's options."""
    reasons = (check.why for check in checks if check.status == "not run")
    failures = [reason for reason in reasons if _FAILURE_CODES.intersection(codes_of(reason))]
    return [Remark(None, reason) for reason in dict.fromkeys(failures)]


def without_codes(checks: Iterable[Check], codes: Collection[str]) -> list[Check]:
    """Return the checks without the findings that have these codes.

    A check that found nothing else is left out altogether, since it did not pass.
    """
    kept = []
    for check in checks:
        why = Note.of(*(part for part in parts_of(check.why) if part.code not in codes))
        if why or not check.why:
            kept.append(check._replace(why=why))
    return kept


def caution(findings: Sequence[Finding], best: Sequence[str], models: Sequence[str]) -> str:
    """Return the sentence of the answer that points to the first finding on the `best` models."""
    contenders = best or models
    relevant = [
        finding
        for finding in findings
        if finding.disqualifies or not set(contenders).isdisjoint(finding.models)
    ]
    if not relevant:
        return ""
    topic = relevant[0].topic
    flagged = _models_in([finding for finding in relevant if finding.topic == topic])
    verb = "is" if len(flagged) == 1 else "are"
    more = ", among other findings" if any(other.topic != topic for other in relevant) else ""
    subject = _named(flagged, models)
    text = f"Caution: {subject} {verb} flagged below for {topic}{more}"
    # Between models that perform alike, the checks may decide.
    unflagged = [model for model in best if model not in _models_in(relevant)]
    if unflagged and best[0] not in unflagged:
        text += f", and {_named(unflagged, models)} {'is' if len(unflagged) == 1 else 'are'} not"
    return Note("caution", f"{text}.")


def summary_lines(
    checks: Sequence[Check], best: Sequence[str], models: Sequence[str], *, abridged: bool
) -> list[str]:
    """Return the lines that say which checks were run, what they found, and what went unchecked.

    If `abridged`, findings past the first few are only named, unless they are on the best model.
    """
    topics_run = list(dict.fromkeys(check.topic for check in checks if check.status != "not run"))
    findings = findings_of(checks, best)
    lines: list[str] = []
    if topics_run:
        outcome = "" if findings else " Nothing was flagged."
        lines.append(Note("checked", f"Checked for: {', '.join(topics_run)}.{outcome}"))
    # The line that names the others takes the place of a finding.
    n_in_full = len(findings)
    if abridged and n_in_full > _MOST_FINDINGS:
        n_in_full = _MOST_FINDINGS - 1
    named_only: dict[str, list[Finding]] = {}
    for position, finding in enumerate(findings):
        is_essential = finding.disqualifies or not set(best[:1]).isdisjoint(finding.models)
        if is_essential or position < n_in_full:
            lines.append(_finding_line(finding, models))
        else:
            named_only.setdefault(finding.topic, []).append(finding)
    if named_only:
        phrases = [
            f"{_named(_models_in(on_topic), models)} for {topic}"
            for topic, on_topic in named_only.items()
        ]
        text = f"Also flagged: {'; '.join(phrases)}."
        lines.append(Note("also_flagged", text, "See result.checks."))
    return [*lines, _not_checked_line(checks, models)]


def _finding_line(finding: Finding, models: Sequence[str]) -> str:
    """Return a finding, after the names of its models unless it is on all or names its own."""
    if len(finding.models) == len(models):
        return finding.text
    if len(finding.models) == 1:
        return Remark(finding.models[0], finding.text).line
    return Note.of(f"{_named(finding.models, models)}:", finding.text)


def _not_checked_line(checks: Sequence[Check], models: Sequence[str]) -> str:
    """Name the checks that were skipped for some or all models, and what is never checked."""
    keys_run = {check.key for check in checks if check.status != "not run"}
    checked_models = {check.model for check in checks if check.status != "not run"}
    unchecked = [model for model in models if checked_models and model not in checked_models]
    skipped_by_topic: dict[str, list[str]] = {}
    for check in checks:
        is_relevant = check.key in keys_run or _IRRELEVANT_CODES.isdisjoint(codes_of(check.why))
        if check.status == "not run" and is_relevant and check.model not in unchecked:
            skipped_by_topic.setdefault(check.topic, []).append(check.model)
    topics_by_models: dict[tuple[str, ...], list[str]] = {}
    for topic, skipped in skipped_by_topic.items():
        topics_by_models.setdefault(tuple(skipped), []).append(topic)
    for_all = topics_by_models.pop(tuple(model for model in models if model not in unchecked), [])
    phrases = [", ".join([*for_all, *_NEVER_CHECKED])]
    for skipped_models, topics in topics_by_models.items():
        phrases.append(f"{in_words(topics)} in {_named(skipped_models, models)}")
    text = f"Not checked: {'; '.join(phrases)}."
    if unchecked:
        text += f" No check was run on {_named(unchecked, models)}."
    return Note("not_checked", text)


def _models_in(findings: Iterable[Finding]) -> list[str]:
    return list(dict.fromkeys(model for finding in findings for model in finding.models))


def _named(some: Sequence[str], models: Sequence[str]) -> str:
    """Name some of the `models` in a sentence. Of many, the first few stand for the rest."""
    if len(some) == len(models) > 2:
        return f"all {len(models):,} models"
    names = [f'"{model}"' for model in some]
    if len(names) > _MOST_MODELS_NAMED + 1:
        names = [*names[:_MOST_MODELS_NAMED], f"{len(names) - _MOST_MODELS_NAMED:,} others"]
    return in_words(names)
