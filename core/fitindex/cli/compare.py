"""The compare command."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

import fitindex as fi
from fitindex.cli import options
from fitindex.cli.help import HeadedCommand, Heading

_IN_MEMORY_ONLY = (
    "by", "cluster", "fold", "full", "id", "imputation", "model_column", "predictions",
    "prevalence", "strata", "test", "time", "where",
)  # fmt: skip
"""With any of these options, a large file is not moved to Dask unless --scheduler asks for it."""


@click.command(cls=HeadedCommand)
@click.argument("file")
@click.argument("models", nargs=-1, metavar="[NAME=]MODEL...")
@options.outcome
@options.design
@options.prevalence
@options.models
@options.option(
    Heading.PREDICTIONS,
    "--n-params",
    "[NAME=]K",
    "Declare that a column of predictions comes from a maximum-likelihood fit to FILE with "
    "K parameters, as AIC and BIC require.",
    multiple=True,
)
@options.option(
    Heading.COMMON,
    "--test",
    "[NAME=]FILE",
    "Test data: fit the models on FILE, and evaluate them on this file. Repeat the option "
    "for several test sets.",
    multiple=True,
)
@options.option(
    Heading.ROWS,
    "--rows",
    None,
    "With missing values, evaluate the models on the rows that are complete for all of them "
    "(common), or each on its own complete rows (each).",
    type=click.Choice(["common", "each"]),
    default="common",
    show_default=True,
)
@options.by
@options.option(
    Heading.PREDICTIONS,
    "--fold",
    "COLUMN",
    "For out-of-fold predictions: each row's cross-validation fold.",
)
@options.option(
    Heading.PREDICTIONS,
    "--model-column",
    "COLUMN",
    "For a log with a row for each --id and model: the column that names the model. MODEL is then "
    "the one column of predictions.",
)
@options.indices
@options.option(
    Heading.MEASURES,
    "--tests",
    "KEYS",
    "The tests between models to run, instead of the default ones.",
    multiple=True,
    callback=options.listed,
)
@options.option(
    Heading.MEASURES,
    "--reference",
    "NAME",
    "Test each model against this one, instead of testing all pairs.",
)
@options.level
@options.option(
    Heading.COMMON,
    "--bootstrap",
    "N",
    "Compute bootstrap confidence intervals from N resamples.",
    type=int,
)
@options.resampling
@options.option(
    Heading.RESAMPLING,
    "--full",
    None,
    "Draw full-size bootstrap resamples, even from large data.",
    is_flag=True,
)
@options.plugin_inputs
@options.reading
@options.option(
    Heading.READING, "--test-sheet", "NAME", "The sheet to read from the test data's workbook."
)
@options.option(
    Heading.READING,
    "--scheduler",
    "ADDRESS",
    "Evaluate Parquet data on the Dask cluster with this scheduler.",
)
@options.output
@options.option(
    Heading.OUTPUT,
    "--predictions",
    "FILE",
    "Write every model's prediction for each row to a CSV file.",
)
def compare(file: str, models: tuple[str, ...], **arguments: Any) -> None:
    """Compare models on the data in FILE.

    A MODEL is a formula to fit, or a column of predicted probabilities. FILE is CSV or TSV (also
    gzipped, or - for standard input), Excel, Parquet (a file or a folder), SPSS, Stata, SAS or R.
    An option for models applies to all of them, or with NAME= to the model of that name.

    \b
    Two formulas, with their coefficients:
      fitindex compare trial.sav "small=died ~ age" "large=died ~ age + C(site)" \\
          --show matrix,pairs,coefficients
    Predictions that are already in the file, with bootstrap intervals:
      fitindex compare scores.csv p_old p_new --y status --event default --bootstrap 1000
    Training and test data in two files, with a report and a plot:
      fitindex compare 2024.xlsx "died ~ age + sex" --test 2025.xlsx \\
          -o report.html --plot roc=roc.pdf
    Grouped data, logit against probit:
      fitindex compare doses.csv "a=dead ~ dose" "b=dead ~ dose" --link b=probit --trials total
    """
    from fitindex.cli.arguments import prepare, samples_from
    from fitindex.cli.columns import mentioned
    from fitindex.cli.models import models_from
    from fitindex.models.cutoffs import rules_of
    from fitindex.partitioned.opening import connect, outgrows_memory, read_partitioned

    replicates = arguments.pop("bootstrap")
    scheduler = arguments.pop("scheduler")
    test_sheet = arguments.pop("test_sheet")
    test_files = samples_from(arguments["test"])
    arguments["by"] = list(arguments["by"]) or None
    in_sample = _in_sample(test_files, file) if test_sheet in (None, arguments["sheet"]) else []
    if test_files and len(in_sample) == len(test_files):
        raise fi.InputError(
            "--test names the same file as the training data. Give another file, or name another "
            "sheet with --test-sheet."
        )

    is_log = arguments["model_column"] is not None
    if is_log and arguments["predictions"]:
        raise fi.InputError(
            "--predictions cannot be used with --model-column, since the log already holds them."
        )

    # These two look at options that the steps below remove from `arguments`.
    needs_memory = arguments["rows"] != "common" or any(arguments[key] for key in _IN_MEMORY_ONLY)
    is_wanted = mentioned(models, arguments)

    output, read = prepare(arguments, is_wanted, file, *test_files.values())
    reading_options = list(read.options[file])
    if reading_options and scheduler is not None:
        raise fi.InputError(
            f"--{reading_options[0]} cannot be used with --scheduler. Recode the files first."
        )
    resampling = {name: arguments.pop(name) for name in ("seed", "workers", "full")}
    named_models = models_from(models, arguments)
    given_models: object = named_models
    if not is_log:
        output.check_models(named_models)
    elif tuple(named_models) == models:  # None was given a name, which the log will supply.
        given_models = list(named_models.values())
    suits_dask = (
        not needs_memory
        and not reading_options
        and not rules_of(arguments["cutoff"], named_models)
        and all(map(_is_predictions_without_classes, named_models.values()))
    )

    with contextlib.ExitStack() as stack:
        if scheduler is not None or (suits_dask and outgrows_memory(file, is_wanted)):
            stack.enter_context(connect(scheduler))
            data = read_partitioned(file, is_wanted)
        else:
            data = read(file)
        test_tables = {
            name: data if name in in_sample else read(path, sheet=test_sheet)
            for name, path in test_files.items()
        }
        # A single test file that was given no name is passed as a table.
        test = test_tables.get("", test_tables or None)
        arguments["test"] = test
        result = fi.compare(given_models, data, **arguments)
        output.write_predictions(result, data if test is None else test)
        output.emit(result if replicates is None else result.bootstrap(replicates, **resampling))


def _in_sample(test_files: Mapping[str, str], training_file: str) -> list[str]:
    """The names of the test samples whose file is the one that the models are fitted on."""
    return [
        name
        for name, path in test_files.items()
        if Path(path).resolve() == Path(training_file).resolve()
    ]


def _is_predictions_without_classes(model: object) -> bool:
    return isinstance(model, fi.Predictions) and model.classes is None
