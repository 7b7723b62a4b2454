"""Results go to standard output or a file. Everything else goes to standard error."""

import io
from pathlib import Path
from typing import Any

import click

from fitindex.cli.wording import in_shell_terms
from fitindex.errors import InputError, check_choice, import_extra
from fitindex.report import saving
from fitindex.report.document import Document, printable
from fitindex.report.formats import PLOTS


class Output:
    """Takes its options out of `given`, and checks them before any work is done."""

    def __init__(self, given: dict[str, Any]) -> None:
        path, self.show = given.pop("output"), given.pop("show")
        self.path = None if path is None else Path(path).expanduser()
        self.format = given.pop("format") or (saving.format_of(self.path) if self.path else "text")
        if self.format == "xlsx" and self.path is None:
            raise InputError("An Excel workbook needs a file: -o report.xlsx.")
        ending = self.path.suffix.lower() if self.path else ""
        if ending == ".xlsx" and self.format != "xlsx":
            raise InputError(f"A file that ends in .xlsx cannot hold --format {self.format}.")
        self.plots = []
        for word in given.pop("plot", ()):
            kind, _, target = word.partition("=")
            check_choice("plot", kind, PLOTS)
            if Path(target).suffix.lower() not in (".png", ".pdf", ".svg", ".eps", ".tif", ".tiff"):
                raise InputError(
                    f"--plot takes a .png, .pdf, .svg, .eps or .tiff file, as in {kind}={kind}.pdf."
                )
            self.plots.append((kind, Path(target).expanduser()))
        targets = list(filter(None, [self.path, *(path for _, path in self.plots)]))
        if len({target.resolve() for target in targets}) < len(targets):
            raise InputError("Two outputs have the same file name.")
        if self.plots:
            import_extra("matplotlib", "plot")
        for target in targets:
            saving.check_target(target)

    def emit(self, result: Any) -> None:
        if self.path is None:
            report = result.render(self.format, show=self.show)
            click.echo(in_shell_terms(report) if self.format == "text" else report)
        else:
            result.save(self.path, format=self.format, show=self.show)
            click.echo(f"Wrote {self.path}", err=True)
        if self.format == "csv":  # It has no room for the event, the rows dropped or the notes.
            about = Document(result._context)
            click.echo("\n".join(map(printable, [*about.head(), *about.notes()])), err=True)
        for kind, path in self.plots:
            from fitindex.report.plots import new_figure

            figure, content = new_figure(), io.BytesIO()
            result.plot(kind, figure.add_subplot())
            figure.savefig(content, format=path.suffix[1:].lower(), dpi=300)
            saving.write(path, content.getvalue())
            click.echo(f"Wrote {path}", err=True)
