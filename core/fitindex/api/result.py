"""What every kind of result can do: answer questions, print itself and save itself."""

import json
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from fitindex.api import gate
from fitindex.engine.info import WriterInfo
from fitindex.engine.plugin import Plugin
from fitindex.engine.registry import Registry
from fitindex.engine.result import Result
from fitindex.errors import (
    FitIndexError,
    InputError,
    PluginError,
    UnknownKeyError,
    describe,
    unknown,
)
from fitindex.models.study import one_call
from fitindex.models.subgroups import joined
from fitindex.notes import Note
from fitindex.results import saving
from fitindex.results.assembly import Assembly
from fitindex.results.document import Document
from fitindex.results.labels import Labels, checked_labels
from fitindex.results.results import PartKey, Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STORED = WriterInfo(key="stored", holds="everything", data_only=True)

Part = PartKey | str
Show = Part | Sequence[Part] | None
LabelsGiven = Mapping[Any, str] | None


class Report:
    """The base of `Comparison`, `Validation` and `Stepwise`."""

    _KIND: ClassVar[str]

    def __init__(self, results: Results) -> None:
        self._results = results
        self._assembly = Assembly(self._KIND, results)

    @property
    def verdict(self) -> Note:
        """Which model is best, on what grounds, and what speaks against trusting it."""
        return Note.of(self._results.verdict.text)

    @property
    def best(self) -> list[str]:
        """The best model, and then those that cannot be distinguished from it.

        The list is empty if no model can be named as the best.
        """
        return list(self._results.best)

    @property
    def checks(self) -> pd.DataFrame:
        """A row for every check of every model.

        `status` is "flagged", "passed" or "not run". `why` gives the finding, or the reason why the
        check was not run, and `code` names that for programs.
        """
        return self._assembly.frame("checks")

    @property
    def matrix(self) -> pd.DataFrame:
        """The values, with a row for each index (and subgroup), and a column for each model."""
        return self._results.matrix(uncertainty=False).values()

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each cell of the matrix, with its interval, test, status and note."""
        return self._results.matrix().frame()

    def __getitem__(self, address: tuple[Any, ...]) -> Result:
        """`result[index, model]`, or `result[index, model, group]` with subgroups."""
        overview = self._results.overview
        expected = ("index", "model") if overview.by is None else ("index", "model", "group")
        if not isinstance(address, tuple) or len(address) != len(expected):
            raise UnknownKeyError(f"Ask for result[{', '.join(expected)}], or use result.matrix.")
        if overview.by is None:
            key, model = address
            group = None
        else:
            key, model, group = address
        matrix = self._results.matrix()
        if isinstance(group, tuple) and group not in overview.groups:
            group = joined(group)  # The tuple has a value for each column of `by`.
        keys = [info.key for info in matrix.infos]
        if key not in keys:  # It may be another name for an index.
            key = next((info.key for info in matrix.infos if info._answers_to(key)), key)
        if (group, key, str(model)) in matrix.cells:
            return matrix.cells[group, key, str(model)]
        if key not in keys:
            advice = (
                "An index that is off by default must be named in indices=, and differences "
                "between models are in result.pairs."
            )
            raise UnknownKeyError(f"{unknown('index', key, keys)} {advice}")
        if model not in overview.models:
            raise UnknownKeyError(unknown("model", model, overview.models))
        raise UnknownKeyError(unknown("group", group, overview.groups))

    @property
    def pairs(self) -> pd.DataFrame:
        """The tests between models. Differences are model minus reference."""
        return self._assembly.frame("pairs")

    def table(self, key: str, /, **options: object) -> pd.DataFrame:
        """Return a table, with a `model` column. Its `attrs["notes"]` holds any remarks.

        Args:
            key: A table plugin, such as "coefficients", or one of "matrix", "pairs", "checks" and
                "details". The command `fitindex plugins` lists them.
            **options: The table's own options.
        """
        if key in ("matrix", "intervals", "pairs", "checks", "details") and not options:
            return self._assembly.frame(key)
        return self._results.table(key, options).checked()

    @one_call()
    def failures(self, *rules: str) -> list[gate.Failure]:
        """List each value that breaks a rule, or is undefined. The list is empty if all rules hold.

        An index that was not asked for is computed, if the result still has its rows.

        Args:
            *rules: "auc.lower>=0.7" is for every model in every subgroup, "new:auc>=0.7" for one
                model, "new vs old:auc.lower>=-0.005" for a difference, and "drift.psi<0.25" for a
                table's column.
        """
        return gate.failures(self._results, rules)

    def plot(
        self,
        kind: str | None = None,
        ax: "Axes | None" = None,
        *,
        labels: LabelsGiven = None,
        digits: int | None = None,
        **options: object,
    ) -> "Axes":
        """Draw a plot of all the models, and return its axes.

        With subgroups each gets a panel, and the axes returned are those of the first.

        Args:
            kind: A plot plugin, such as "roc" or "calibration". By default it is the report's first
                plot.
            ax: The matplotlib axes to draw on, if not those of a new figure.
            labels: Readable names for columns, which override those that the call gave.
            digits: The decimals that are printed.
            **options: The plot's own options.
        """
        if kind is None:
            kind = next(iter(self._results.plots(usual=True)), "")
        axes: Axes = self._results.draw(kind, ax, options, self._labels(labels, digits), alone=True)
        return axes

    def figure(
        self,
        kind: str,
        /,
        *,
        labels: LabelsGiven = None,
        digits: int | None = None,
        **options: object,
    ) -> Any:
        """Return a plot as a matplotlib figure, without pyplot. `get_label()` gives its caption.

        `kind`, `labels`, `digits` and `options` are as in `plot`.
        """
        names = self._labels(labels, digits)
        return self._results.draw(kind, None, options, names, window=False, alone=True).figure

    @property
    def notes(self) -> list[Note]:
        """Remarks on the models and the data, and then the warnings that are not in the verdict.

        Each has its `codes`. Notes on a single value are in `to_frame()`.
        """
        results = self._results
        return [remark.line for remark in (*results.overview.notes, *results.verdict.notes)]

    @property
    def methods(self) -> str:
        """A Methods paragraph for the full report, and after an empty line its references."""
        paragraph, *references = self._assembly.methods(label_of=self._labels(None, None).term)
        reference_list = "\n".join(references)
        return f"{paragraph}\n\n{reference_list}".strip()

    @property
    def about(self) -> list[str]:
        """The lines above the tables: the event, the rows used, and the models."""
        return Document(self._results.overview, labels=self._labels()).head()

    @property
    def training_groups(self) -> list[Hashable]:
        """The subgroups that are the training rows, where those were among the test samples."""
        return list(self._results.overview.training_groups)

    def _plugin_errors(self, show: Show) -> list[str]:
        """Return the error messages of the table plugins among the parts in `show`."""
        table_keys = [info.key for info in self._results.tables()]
        keys = [part for part in self._assembly.named_parts(show or ()) if part in table_keys]
        return [note.text for key in keys for note in self._results.table(key).errors]

    @property
    def versions(self) -> dict[str, str]:
        """The version of fitindex, and of each distribution whose plugins were used."""
        return dict(self._results.versions)

    def render(
        self,
        format: str = "text",
        *,
        show: Show = None,
        labels: LabelsGiven = None,
        digits: int | None = None,
    ) -> str:
        """Return the report as text.

        Args:
            format: "text", "markdown", "latex", "html", "csv", "json" or a plugin's format. Word
                and Excel are not text, so use `save` for those.
            show: The parts to show, in place of the default ones: "matrix", "intervals", "pairs",
                "checks", "details", "plots", "methods", and any table or plot. "all" is everything
                that the short report leaves out. HTML and Word always end with the methods.
            labels: Readable names for columns, which override those that the call gave.
            digits: The decimals that are printed.
        """
        writer = saving.writer_for(self._results.registry, format)
        if writer.info.binary:
            endings = " or ".join(writer.info.endings)
            raise InputError(
                f"{writer.info.label} is not text. Save it to a file ending in {endings}."
            )
        report = self._written(writer, show, labels, digits)
        return report if isinstance(report, str) else report.decode()

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        show: Show = None,
        labels: LabelsGiven = None,
        digits: int | None = None,
    ) -> None:
        """Write the report to a file. `show`, `labels` and `digits` are as in `render`.

        Args:
            path: The file, such as "report.html", "report.docx", "report.xlsx" or "result.json".
            format: The format, if not the one that goes with the file's ending.
        """
        path = Path(path).expanduser()
        writer = saving.writer_for(self._results.registry, format, path)
        report = self._written(writer, show, labels, digits)
        content = f"{report}\n".encode(errors="replace") if isinstance(report, str) else report
        saving.write(path, content)

    @one_call()
    def _written(
        self, writer: Plugin[WriterInfo], show: Show, labels: LabelsGiven, digits: int | None
    ) -> str | bytes:
        """Assemble the document, and have a writer plugin lay it out."""
        document = self._assembly.document(writer.info, show, self._labels(labels, digits))
        try:
            report = writer._call(document=document, options=writer.info.options)
        except FitIndexError:
            raise
        except Exception as error:
            raise PluginError(
                f"The writer {writer.info.key!r} failed: {describe(error)}"
            ) from error
        if not isinstance(report, str | bytes):
            raise PluginError(f"The writer {writer.info.key!r} must return text or bytes.")
        return report

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str | None:
        writers = self._results.registry.keys("writer")
        return self.render("notebook") if "notebook" in writers else None

    def __reduce__(self) -> tuple[Callable[..., "Report"], tuple[type["Report"], str]]:
        """A pickle holds what the JSON holds, and none of the rows."""
        stored = self._assembly.document(_STORED, None, self._labels()).stored()
        return _reopened, (type(self), json.dumps(stored))

    def __copy__(self) -> "Report":
        return self  # A result never changes.

    def __deepcopy__(self, memo: object) -> "Report":
        return self

    def _labels(self, labels: LabelsGiven = None, digits: int | None = None) -> Labels:
        """Merge the labels that the call gave with `labels`, which take precedence."""
        overview = self._results.overview
        return Labels({**overview.labels, **checked_labels(labels)}, overview.terms, digits)


def _reopened(kind: type[Report], text: str) -> Report:
    """Unpickle a result from its JSON. Pickles refer to this function by name."""
    from fitindex.results.opening import open_results

    _, results = open_results(text, Registry())
    return kind(results)
