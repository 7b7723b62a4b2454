"""Results go to standard output or a file. Everything else goes to standard error."""

import io
import re
import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import click
import pandas as pd

from fitindex.api.comparison import Comparison
from fitindex.api.result import Report
from fitindex.api.rules import parse_rule
from fitindex.cli.spelling import Spelling
from fitindex.engine.evaluator import Evaluator
from fitindex.engine.info import WriterInfo
from fitindex.engine.registry import Registry, Required
from fitindex.errors import InputError, import_extra, printable
from fitindex.notes import worded
from fitindex.results import saving
from fitindex.results.records import to_csv

_LABEL = re.compile(r"((?:\([^)]*\)|\[[^]]*\]|[^=])++)=(.+)", re.DOTALL)
"""Matches NAME=LABEL. A name may hold "=" within brackets, as `I(x >= 1)` and `age[>=65]` do."""
_FIGURE_ENDINGS = (".png", ".pdf", ".svg", ".eps", ".tif", ".tiff")


def _labels_from(words: Sequence[str]) -> dict[str, str]:
    """The label of each name, from words of the form NAME=LABEL."""
    labels = {}
    for word in words:
        match = _LABEL.fullmatch(word)
        if match is None:
            raise InputError('--label takes NAME=LABEL, such as "bili=Bilirubin (mg/dL)".')
        name, label = match.groups()
        labels[name.strip()] = label.strip()
    return labels


def _plot_from(word: str, registry: Registry) -> tuple[str, Path]:
    """The key of a plot and the file to save it in, from a word of the form KIND=PATH."""
    kind, _, path = word.partition("=")
    registry.find("plot", kind)  # It refuses a plot that is not installed.
    if Path(path).suffix.lower() not in _FIGURE_ENDINGS:
        raise InputError(
            f"--plot takes a .png, .pdf, .svg, .eps or .tiff file, as in {kind}={kind}.pdf."
        )
    return kind, Path(path).expanduser()


def _path_from(word: str | None) -> Path | None:
    return None if word is None else Path(word).expanduser()


def _check_destination(writer: WriterInfo, path: Path | None, registry: Registry) -> None:
    """Refuse a binary format on standard output, or a file with another binary format's ending."""
    if path is None:
        if writer.binary:
            ending = writer.endings[0] if writer.endings else ""
            raise InputError(f"{writer.label} output needs a file. Add -o report{ending}.")
        return
    ending = path.suffix.lower()
    if ending and ending not in writer.endings:
        writer_of_ending = registry._for_ending("writer", ending)
        if writer_of_ending is not None and writer_of_ending.info.binary:
            raise InputError(
                f"A file that ends in {ending} cannot hold --format {writer.key}. "
                "Change the extension or the format."
            )


def _errors(result: Report, indices: Sequence[str], tests: Sequence[str]) -> list[str]:
    """What went wrong in the indices and the pairwise tests that these names ask for."""
    if not indices and not tests:
        return []
    registry = Registry()
    frame = result.to_frame()
    failed = frame[frame["status"] == "error"]
    notes = []
    for key, note in failed[["index", "note"]].to_numpy():
        info = registry.find("index", key).info
        if any(name in ("all", info.group) or info._answers_to(name) for name in indices):
            notes.append(note)
    # A name that is an index's asks for no test, and the pairs can be slow.
    other_names = set(tests) | (set(indices) - set(registry.keys("index")))
    test_keys = other_names & set(registry.keys("pairwise"))
    if test_keys:
        pairs = result.pairs
        notes += list(pairs["note"][pairs["test"].isin(test_keys) & (pairs["status"] == "error")])
    return [f"Error: {note}" for note in dict.fromkeys(notes)]


class ReportOutput:
    """Writes a command's report, figures and predictions, and applies its --require rules.

    Its options are removed from `arguments`, and checked before any work is done.
    """

    def __init__(self, arguments: dict[str, Any]) -> None:
        registry = Registry()
        self.path = _path_from(arguments.pop("output"))
        self.show = arguments.pop("show")
        self.writer = saving.writer_for(registry, arguments.pop("format"), self.path).info
        self.format = self.writer.key
        _check_destination(self.writer, self.path, registry)
        self.style = {
            "labels": _labels_from(arguments.pop("labels")),
            "digits": arguments.pop("digits"),
        }
        self.rules = [parse_rule(text, registry) for text in arguments.pop("require")]
        self.named_indices = [name for name in arguments.get("indices") or () if name != "default"]
        self.named_tests = arguments.get("tests") or []
        self.plots = [_plot_from(word, registry) for word in arguments.pop("plot")]
        self.predictions = _path_from(arguments.pop("predictions", None))
        if self.predictions is not None and self.predictions.suffix.lower() != ".csv":
            raise InputError("--predictions takes the name of a file that ends in .csv.")
        self._check_files()

    def _check_files(self) -> None:
        """Refuse outputs that share a file, or that cannot be written."""
        paths = [path for path in (self.path, self.predictions) if path is not None]
        paths += [path for _, path in self.plots]
        if len({path.resolve() for path in paths}) < len(paths):
            raise InputError("Two outputs have the same file name. Give each its own file.")
        if self.plots:
            import_extra("matplotlib", "plot")
        for path in paths:
            saving.check_target(path)

    def check_models(self, names: Collection[str]) -> None:
        """Refuse a rule that names a model which is not among these."""
        for rule in self.rules:
            rule.models(names)

    def write_predictions(
        self, result: Comparison, scored: pd.DataFrame | dict[str, pd.DataFrame]
    ) -> None:
        """If asked to, write the predictions for every row of a table, or of each named sample."""
        if self.predictions is None:
            return
        if isinstance(scored, dict):
            table = pd.concat({name: result.predict(sample) for name, sample in scored.items()})
        else:
            table = result.predict(scored)
        row_name = table.index.names[-1] or "row"
        index_names = [row_name] if table.index.nlevels == 1 else ["sample", row_name]
        table = table.reset_index(names=index_names, allow_duplicates=True)
        saving.write(self.predictions, f"{to_csv(table)}\n".encode())
        click.echo(f"Wrote {self.predictions}", err=True)

    def with_required(
        self, indices: list[str] | None, exclude: list[str] | None = None
    ) -> list[str] | None:
        """The indices to compute, with any more that the rules need."""
        needed = [rule.key for rule in self.rules if rule.kind == "index"]
        if not needed:
            return indices
        infos = [plugin.info for plugin in Evaluator(indices=indices, exclude=exclude).plugins]
        # An index that is a default only for some data may not be computed, unless it is named.
        certain = [info.key for info in infos if not info.default_if or info.key in (indices or ())]
        additions = [Required(key) for key in dict.fromkeys(needed) if key not in certain]
        if not additions:
            return indices
        return [*(indices or ["default"]), *additions]

    def emit(self, result: Report) -> None:
        """Write everything. Then exit with 1 if a rule, or something that was named, failed."""
        spelling = Spelling.current()
        with spelling.in_advice():
            self._write_report(result)
            self._write_notes_and_figures(result)
        failures = [f"Error: {text}" for text in dict.fromkeys(result._plugin_errors(self.show))]
        failures += _errors(result, self.named_indices, self.named_tests)
        if self.rules:
            if self.path is not None:  # A log should show which rows the rules were checked on.
                click.echo(printable(result.about[0]), err=True)
            broken_rules = result.failures(*(rule.text for rule in self.rules))
            failures += [f"Failed: {text}" for text in broken_rules]
        if failures:
            click.echo("\n".join(printable(spelling(line)) for line in failures), err=True)
            raise click.exceptions.Exit(1)
        for rule in self.rules:
            click.echo(printable(f"Passed: {rule.text}"), err=True)

    def _write_report(self, result: Report) -> None:
        """Print or save the report."""
        if self.path is None:
            report = result.render(self.format, show=self.show, **self.style)
            # CSV keeps names as they are, escape codes included.
            if sys.stdout is not None and sys.stdout.isatty():
                report = "\n".join(map(printable, report.split("\n")))
            click.echo(report, color=True)
        else:
            result.save(self.path, format=self.format, show=self.show, **self.style)
            click.echo(f"Wrote {self.path}", err=True)

    def _write_notes_and_figures(self, result: Report) -> None:
        """Print the notes that the report's format cannot hold, and save the figures."""
        if self.writer.holds == "table":
            # A bare table has no room for the event, the rows dropped or the notes.
            # Not `result.notes`, which would work out a verdict that is not printed.
            lines = [*result.about, *(worded(note.line) for note in result._results.overview.notes)]
            click.echo("\n".join(map(printable, lines)), err=True)
        for kind, path in self.plots:
            figure = result.figure(kind, **self.style)
            content = io.BytesIO()
            figure.savefig(content, format=path.suffix[1:].lower(), dpi=300)
            saving.write(path, content.getvalue())
            click.echo(f"Wrote {path}", err=True)
