"""Which models are best, and what the checks found."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from fitindex.notes import Note, parts_of
from fitindex.results.checks import (
    Check,
    Finding,
    caution,
    failures_of,
    findings_of,
    summary_lines,
    without_codes,
)
from fitindex.results.parts import Remark

_MOST_WARNINGS_IN_TEXT = 2
NO_RECORD_OF_CHECKS = Note(
    "not_checked", "This result was saved without a record of which checks were run."
)


@dataclass(frozen=True)
class Verdict:
    """The best models, in words and by name, and the outcome of every check."""

    models: Sequence[str]
    ranking: str = ""
    """The sentences on which model is best."""
    best: Sequence[str] = ()
    disqualified: Sequence[str] = ()
    checks: Sequence[Check] | None = ()
    """Results that were saved in formats 1 to 3 have None."""
    saved_warnings: Sequence[Remark] = ()
    """Of such a result, the warnings that are not in its `ranking`."""

    @property
    def answer(self) -> Note:
        """The opening of a report. It only points to the findings, which the report gives below."""
        return Note.of(self.ranking, caution(self._findings, self.best, self.models))

    @property
    def text(self) -> Note:
        """The verdict as it stands alone, which is with its main findings in full."""
        lines = [
            finding.text if len(self.models) == 1 else self._remarks(finding)[0].line
            for finding in self._main_findings
        ]
        if not lines:
            return Note.of(self.ranking)
        return Note.of(self.ranking, Note("caution", "Caution:"), *lines)

    @property
    def notes(self) -> list[Remark]:
        """The warnings that are not in `text`, and then any warning plugins that could not run."""
        main = self._main_findings
        notes = list(self.saved_warnings)
        for finding in self._findings:
            notes += self._remarks(finding)[1 if finding in main else 0 :]
        return notes + self.failures

    @property
    def failures(self) -> list[Remark]:
        """A remark for each warning plugin that failed or does not support the call's options."""
        return failures_of(self.checks or ())

    def check_lines(self, *, abridged: bool) -> list[str]:
        """Return the report's lines on the checks."""
        if self.checks is None:
            return [*(warning.line for warning in self.saved_warnings), NO_RECORD_OF_CHECKS]
        return summary_lines(self.checks, self.best, self.models, abridged=abridged)

    def without(self, codes: Collection[str]) -> "Verdict":
        """Return the verdict without the sentences and findings that have these codes."""

        def kept(text: str) -> list[Note]:
            return [part for part in parts_of(text) if part.code not in codes]

        # In an older result a call for caution introduces the warnings, and goes if none follows.
        sentences = kept(self.ranking)
        if sentences and sentences[-1].code == "caution":
            sentences.pop()
        warnings = [Remark(model, Note.of(*kept(text))) for model, text in self.saved_warnings]
        return replace(
            self,
            ranking=Note.of(*sentences),
            checks=None if self.checks is None else without_codes(self.checks, codes),
            saved_warnings=[warning for warning in warnings if warning.text],
        )

    @property
    def _findings(self) -> list[Finding]:
        return findings_of(self.checks or (), self.best)

    @property
    def _main_findings(self) -> list[Finding]:
        """The first finding that rules a model out, and the first few on the best model."""
        findings = self._findings
        disqualifying = [finding for finding in findings if finding.disqualifies]
        on_best = [finding for finding in findings if finding.models[0] in self.best[:1]]
        return disqualifying[:1] + on_best[:_MOST_WARNINGS_IN_TEXT]

    def _remarks(self, finding: Finding) -> list[Remark]:
        """Return a finding as a remark on each of its models, or as one if it is on them all."""
        if len(finding.models) == len(self.models) > 1:
            return [Remark(None, finding.text)]
        return [Remark(model, finding.text) for model in finding.models]
