"""The program, and its shorter commands."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path
from typing import Any

import click

import fitindex as fi
from fitindex.cli import options
from fitindex.cli.compare import compare
from fitindex.cli.demo import demo
from fitindex.cli.help import HeadedCommand, Heading


@click.group(context_settings={"help_option_names": ["-h", "--help"], "terminal_width": 100})
@click.version_option(fi.__version__, prog_name="fitindex")
def cli() -> None:
    """Which of my models fits best, and can I trust that?

    \b
      fitindex demo
      fitindex compare trial.xlsx "died ~ age" "died ~ age + dose" -o report.html
      fitindex compare --help
    """


cli.add_command(demo)
cli.add_command(compare)


@cli.command(cls=HeadedCommand)
def plugins() -> None:
    """List the installed plugins: indices, tests, tables, plots, readers, writers and more."""
    from fitindex.cli.listing import plugin_listing

    click.echo(plugin_listing(fi.Registry()))


@cli.command(cls=HeadedCommand)
@click.argument("file")
@click.argument("models", nargs=-1, required=True, metavar="[NAME=]MODEL...")
@options.option(
    Heading.COMMON,
    "--method",
    None,
    "Cross-validation (cv), or Harrell's bootstrap correction for optimism.",
    type=click.Choice(["cv", "optimism"]),
    default="cv",
    show_default=True,
)
@options.option(
    Heading.COMMON, "--folds", "K", "The number of cross-validation folds.  [default: 10]", type=int
)
@options.option(
    Heading.RESAMPLING,
    "--cv",
    "SPLITTER",
    "Make the folds with a scikit-learn splitter, such as TimeSeriesSplit.",
)
@options.option(
    Heading.RESAMPLING,
    "--repeats",
    "N",
    "The number of repeats of cross-validation.  [default: 5]",
    type=int,
)
@options.option(
    Heading.RESAMPLING,
    "--replicates",
    "N",
    "The number of bootstrap resamples for --method optimism.  [default: 200]",
    type=int,
)
@options.outcome
@options.design
@options.prevalence
@options.models
@options.by
@options.indices
@options.level
@options.resampling
@options.plugin_inputs
@options.reading
@options.output
def validate(file: str, models: tuple[str, ...], **arguments: Any) -> None:
    """Estimate performance on new data, by cross-validation or the bootstrap.

    An option for models applies to all of them, or with NAME= to the model of that name.

    \b
      fitindex validate trial.csv "died ~ age" "died ~ bs(age, df=5)" --seed 1
      fitindex validate trial.csv "died ~ age + sex" --method optimism --cluster site
      fitindex validate scores.csv p --y status --calibrate logistic --cutoff youden
    """
    from fitindex.cli.arguments import prepare, splitter_from
    from fitindex.cli.columns import mentioned
    from fitindex.cli.models import models_from

    output, read = prepare(arguments, mentioned(models, arguments), file)
    named_models = models_from(models, arguments)
    arguments["by"] = list(arguments["by"]) or None
    output.check_models(named_models)
    if arguments["cv"]:
        arguments["cv"] = splitter_from(arguments["cv"], arguments.pop("folds"), arguments["seed"])
    output.emit(fi.validate(named_models, read(file), **arguments))


@cli.command(cls=HeadedCommand)
@click.argument("file")
@click.argument("blocks", nargs=-1, required=True, metavar="BLOCK...")
@options.option(
    Heading.COMMON,
    "--method",
    "METHODS",
    "How terms are selected: enter (all at once), forward or backward. Give one method for "
    "all blocks, or one for each.  [default: forward]",
    multiple=True,
    callback=options.listed,
)
@options.option(
    Heading.COMMON,
    "--enter",
    "P",
    "Add a term if its p-value is below P.",
    default=0.05,
    show_default=True,
)
@options.option(
    Heading.COMMON,
    "--remove",
    "P",
    "Remove a term if its p-value is above P.  [default: twice --enter]",
    type=float,
)
@options.option(
    Heading.FORMULAS,
    "--link",
    "LINK",
    "The link function: logit, probit, cloglog or loglog.",
    default="logit",
    show_default=True,
)
@options.option(
    Heading.FORMULAS,
    "--family",
    "FAMILY",
    "The type of regression: binomial, multinomial or ordinal.",
    default="binomial",
    show_default=True,
)
@options.classes
@options.base
@options.reference_level
@options.outcome
@options.design
@options.indices
@options.level
@options.reading
@options.output
def stepwise(file: str, blocks: tuple[str, ...], **arguments: Any) -> None:
    """Enter or select predictors in blocks, with a chi-square test for each step.

    \b
      fitindex stepwise trial.sav "age + sex" "dose + smoker" --y died --method enter,forward
      fitindex stepwise trial.sav "age + sex" dose --y pain --family ordinal --method enter

    The table of steps is always shown, and --show adds to it.
    """
    from fitindex.cli.arguments import prepare, references_from
    from fitindex.cli.columns import mentioned

    output, read = prepare(arguments, mentioned(blocks, arguments), file)
    y = arguments.pop("y")
    methods = arguments.pop("method") or ["forward"]
    arguments["reference"] = references_from(arguments.pop("reference_level")) or None
    if y is None:
        raise fi.InputError(
            'Name the outcome with --y, and give only predictors in each block, as in "age + sex".'
        )
    method = methods if len(methods) > 1 else methods[0]  # A single method is for all the blocks.
    output.emit(fi.stepwise(y, blocks, read(file), method=method, **arguments))


@cli.command(cls=HeadedCommand)
@click.argument("file")
@options.reading
def variables(file: str, **arguments: object) -> None:
    """List a data file's variables, with their labels, values and missing counts."""
    from fitindex.cli.files import Files
    from fitindex.cli.spelling import Spelling
    from fitindex.cli.variables import variable_listing

    read = Files({**arguments, "options": {}}, None, [file])
    with Spelling.current().in_advice():
        click.echo(variable_listing(read(file)))


@cli.command(cls=HeadedCommand)
@click.argument("file")
@options.output
def show(file: str, **arguments: object) -> None:
    """Print a report that was saved as JSON, or write it in another format."""
    from fitindex.cli.output import ReportOutput

    output = ReportOutput(arguments)
    if output.path is not None and output.path.resolve() == Path(file).resolve():
        raise fi.InputError(
            f"{file} is the report being read, and is never overwritten. Give -o another file."
        )
    output.emit(fi.load(file))


@cli.command(cls=HeadedCommand)
@click.argument("file", required=False, type=click.Path(exists=True, path_type=Path))
@options.option(
    Heading.COMMON,
    "--port",
    "N",
    "The port to serve the page on.  [default: any free port]",
    type=click.IntRange(1, 65535),
)
@options.option(
    Heading.COMMON,
    "--no-browser",
    None,
    "Print the page's address without opening a browser.",
    is_flag=True,
)
def app(file: Path | None, port: int | None, no_browser: bool) -> None:
    """Open a page in the browser, to go from a data file to a report without writing code."""
    from fitindex.errors import import_extra

    import_extra("shiny", "app")
    import_extra("fitindex_app.serve", "app").serve(file, port=port, browser=not no_browser)


def main() -> None:
    """Run the program. A user's mistake gets one message and exit code 2."""
    # Large work uses our own threads. Those of BLAS would spin beside them from NumPy's import on.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(400_000)  # Start-up makes many objects and little garbage.
    atexit.register(gc.freeze)  # Python would search them all for garbage as it exits.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would give a file its own code page.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="replace")
    try:
        sys.exit(cli.main(prog_name="fitindex", standalone_mode=False, windows_expand_args=False))
    except click.ClickException as error:
        error.show()
    except click.Abort:
        click.echo("Stopped.", err=True)
        sys.exit(130)
    except (fi.FitIndexError, OSError) as error:
        from fitindex.cli.spelling import Spelling
        from fitindex.errors import printable

        message = Spelling(cli)(str(error))
        click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(2)
