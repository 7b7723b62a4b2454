"""The options that several commands share."""

import re
from collections.abc import Callable
from typing import Any

import click

from fitindex.cli.help import HeadedOption, Heading

Command = Callable[..., None]
Option = Callable[[Command], Command]
_LIST_ITEM = re.compile(r"(?:\b\w+\([^()]*\)|[^,])+")
"""Matches up to the next comma that is not within a call's brackets."""


def _together(*options: Option) -> Option:
    """One decorator that adds several options, which the help lists in this order."""

    def decorate(command: Command) -> Command:
        for add_option in reversed(options):
            command = add_option(command)
        return command

    return decorate


def option(heading: Heading, names: str, metavar: str | None, help: str, **settings: Any) -> Option:
    """As `click.option`, but it refuses a repeated option, of which click would keep the last.

    The help lists the option under `heading`. Spaces separate the `names` that click is given.
    """
    settings |= {"cls": HeadedOption, "heading": heading, "metavar": metavar, "help": help}
    if settings.get("multiple") or settings.get("is_flag"):
        return click.option(*names.split(), **settings)
    # The option collects every value, so that `_once` can count them. Its default is then a list.
    if "default" in settings:
        default = settings["default"]
        settings.setdefault("type", type(default))
        settings["default"] = [default]
    return click.option(*names.split(), **settings, multiple=True, callback=_once)


def _once(context: object, parameter: click.Parameter, values: tuple[object, ...]) -> object:
    """The callback of an option that takes one value."""
    if len(values) > 1:
        raise click.UsageError(f"Give {parameter.opts[-1]} only once.")
    return values[0] if values else None


def listed(context: object, parameter: object, values: tuple[str, ...]) -> list[str] | None:
    """The callback of an option that takes a list, as repeats or with commas outside brackets."""
    items = (item.strip() for value in values for item in _LIST_ITEM.findall(value))
    return [item for item in items if item] or None


def listed_or_none(context: object, parameter: object, values: tuple[str, ...]) -> list[str] | None:
    """The callback of an option whose list may be empty, which the word "none" says."""
    items = listed(context, parameter, values)
    return [] if items == ["none"] else items


outcome = _together(
    option(Heading.COMMON, "--y", "COLUMN", "The outcome column, if no formula names it."),
    option(
        Heading.COMMON, "--event", "VALUE", "The value of the outcome that counts as the event."
    ),
    option(
        Heading.DESIGN,
        "--trials",
        "COLUMN",
        "For grouped data: the number of trials in each row. The outcome is then the number of "
        "events.",
    ),
    option(
        Heading.DESIGN,
        "--weights",
        "COLUMN",
        "Frequency weights: the number of subjects in each row.",
    ),
    option(
        Heading.FOLLOW_UP,
        "--time",
        "COLUMN",
        "The time to the event or to censoring. The outcome is then each subject's status at "
        "that time.",
    ),
    option(
        Heading.FOLLOW_UP,
        "--horizon",
        "T",
        "Predict whether the event occurs by this time. Give it with --time.",
        type=float,
    ),
    option(
        Heading.FOLLOW_UP, "--censored", "VALUE", "The status that means censored.  [default: 0]"
    ),
    option(
        Heading.FOLLOW_UP,
        "--censoring",
        "A,B|none",
        "The predictors in a Cox model of censoring, or none for the Kaplan-Meier estimator.",
        multiple=True,
        callback=listed_or_none,
    ),
    option(
        Heading.ROWS,
        "--where",
        "CONDITION",
        "Analyse only the rows that meet a condition, such as \"age >= 50 and sex == 'f'\".",
    ),
    option(
        Heading.ROWS,
        "--id",
        "COLUMN",
        "The column that identifies rows in warnings, diagnostics and predictions.",
    ),
)
design = _together(
    option(
        Heading.DESIGN,
        "--sampling-weights",
        "COLUMN",
        "Survey weights (inverse probabilities of selection).",
    ),
    option(
        Heading.DESIGN,
        "--cluster",
        "COLUMN",
        "The clusters of rows that are not independent, such as patients or primary sampling "
        "units.",
    ),
    option(Heading.DESIGN, "--strata", "COLUMN", "The sampling strata."),
    option(
        Heading.DESIGN,
        "--variance",
        None,
        "Cluster-robust standard errors: auto (small-sample corrected) or sandwich (as in "
        "Stata). Surveys always use sandwich.",
        type=click.Choice(["auto", "sandwich"]),
        default="auto",
    ),
)
prevalence = option(
    Heading.DESIGN,
    "--prevalence",
    "P",
    "For a case-control sample: the event rate in its population, such as 0.05.",
    type=float,
)
plugin_inputs = _together(
    option(
        Heading.MEASURES,
        "--column columns",
        "NAME=COLUMN",
        "The file's name for a column that a plugin needs, as in grade=rating.",
        multiple=True,
    ),
    option(
        Heading.DESIGN,
        "--imputation",
        "COLUMN",
        "For multiply imputed data: the column that numbers the stacked imputations. The "
        "results are pooled.",
    ),
    option(
        Heading.MEASURES,
        "--best-by",
        "KEY",
        "The index by which to choose the best model, such as bic.",
    ),
)
classes = option(
    Heading.FORMULAS,
    "--classes",
    "A,B,C",
    "The outcome's classes in order, for an ordinal or multinomial model or for columns of "
    "class probabilities.",
    multiple=True,
    callback=listed,
)
base = option(
    Heading.FORMULAS,
    "--base",
    "CLASS",
    "The reference class of a multinomial model, by code or label.",
)
reference_level = option(
    Heading.FORMULAS,
    "--reference-level",
    "COLUMN=LEVEL",
    "Treat a column as categorical, with this reference level (a code or a label).",
    multiple=True,
)
models = _together(
    option(
        Heading.FORMULAS,
        "--link",
        "[NAME=]LINK",
        "The link function: logit, probit, cloglog or loglog.  [default: logit]",
        multiple=True,
    ),
    option(
        Heading.FORMULAS,
        "--family",
        "[NAME=]FAMILY",
        "The type of regression: binomial, multinomial or ordinal.  [default: binomial]",
        multiple=True,
    ),
    classes,
    option(
        Heading.FORMULAS,
        "--select",
        "[NAME=]METHOD",
        "Choose terms by stepwise selection: forward or backward.",
        multiple=True,
    ),
    option(
        Heading.FORMULAS,
        "--penalty",
        "[NAME=]firth",
        "Use Firth's penalised likelihood, for rare events or separation.",
        multiple=True,
    ),
    option(
        Heading.FORMULAS,
        "--impute",
        "[NAME=]median",
        "Replace missing predictors with the median, or with the most frequent category.",
        multiple=True,
    ),
    option(
        Heading.FORMULAS,
        "--shrink",
        None,
        "Shrink every formula's coefficients to reduce overfitting.",
        is_flag=True,
    ),
    option(
        Heading.FORMULAS,
        "--shrink-only",
        "NAME",
        "Shrink the coefficients of this formula only.",
        multiple=True,
    ),
    reference_level,
    base,
    option(
        Heading.PREDICTIONS,
        "--equation",
        "[NAME=]TEXT",
        'Add a published model by its linear predictor, as in "old=-2 + 0.03 * age".',
        multiple=True,
    ),
    option(
        Heading.FORMULAS,
        "--offset",
        "[NAME=]COLUMN",
        "An offset: a term whose coefficient is fixed at 1.",
        multiple=True,
    ),
    option(
        Heading.PREDICTIONS,
        "--scale",
        "[NAME=]SCALE",
        "The scale of a column of predictions: probability, logit, score (points) or labels.  "
        "[default: labels for a column of classes, and else probability]",
        multiple=True,
    ),
    option(
        Heading.PREDICTIONS,
        "--higher",
        "[NAME=]WAY",
        "What a higher score means: riskier or safer.  [default: riskier]",
        multiple=True,
    ),
    option(
        Heading.PREDICTIONS,
        "--calibrate",
        "[NAME=]METHOD",
        "Recalibrate the predictions on FILE: logistic, isotonic or temperature.",
        multiple=True,
    ),
)
indices = _together(
    option(
        Heading.COMMON,
        "--indices",
        "KEYS",
        "The indices or groups of indices to compute, as in auc,brier. Use ml for the usual "
        "machine-learning metrics, or all. `fitindex plugins` lists them.",
        multiple=True,
        callback=listed,
    ),
    option(
        Heading.MEASURES,
        "--exclude",
        "KEYS",
        "Indices, tests or warnings to leave out.",
        multiple=True,
        callback=listed,
    ),
    option(
        Heading.MEASURES,
        "--option options",
        "KEY.NAME=VALUE",
        "Set an option of an index, table, plot or file reader, as in hosmer_lemeshow.groups=8.",
        multiple=True,
    ),
    option(
        Heading.MEASURES,
        "--cutoff",
        "[NAME=]VALUE",
        "The classification threshold, as a probability or, for a score, in points. To estimate "
        "it from FILE, give youden, specificity=P, sensitivity=P, share=P or miss_cost=N.  "
        "[default: 0.5]",
        multiple=True,
    ),
)
by = option(
    Heading.COMMON,
    "--by",
    "COLUMN",
    'Report each subgroup of a column, or of "quantiles(COLUMN, K)". Repeat the option to '
    "cross several columns.",
    multiple=True,
)

level = option(
    Heading.MEASURES,
    "--level",
    "P",
    "The confidence level of intervals.",
    default=0.95,
    show_default=True,
)
resampling = _together(
    option(
        Heading.RESAMPLING,
        "--seed",
        "N",
        "The random seed, which makes resampling reproducible.",
        type=int,
    ),
    option(
        Heading.RESAMPLING,
        "--workers",
        "N",
        "The number of parallel processes.  [default: all cores]",
        type=int,
    ),
)
reading = _together(
    option(Heading.READING, "--sheet", "NAME", "The sheet to read from an Excel workbook."),
    option(
        Heading.READING,
        "--encoding",
        "NAME",
        "The text encoding, if not UTF-8, UTF-16 or Windows-1252.",
    ),
    option(
        Heading.READING,
        "--decimal",
        "MARK",
        "The decimal mark, '.' or ',', if it cannot be detected.",
    ),
    option(
        Heading.READING,
        "--missing",
        "VALUES",
        "Codes to treat as missing: -99,-98 in every column, or age=99 in one.",
        multiple=True,
        callback=listed,
    ),
    option(
        Heading.READING,
        "--unweighted",
        None,
        "Ignore the weights that an SPSS file was saved with (WEIGHT BY).",
        is_flag=True,
    ),
)
output = _together(
    option(
        Heading.COMMON,
        "--show",
        "PARTS",
        "The parts to show: all (everything that the short report leaves out), checks (every "
        "check for every model), matrix, pairs, details, plots, methods, or a table or plot "
        "listed by `fitindex plugins`.",
        multiple=True,
        callback=listed,
    ),
    option(
        Heading.OUTPUT,
        "--format",
        "FORMAT",
        "The report's format: text, markdown, latex, html, csv, json, xlsx or docx.  [default: "
        "from the extension of -o, or text]",
    ),
    option(
        Heading.COMMON,
        "-o --output",
        "PATH",
        "Write the report to a file, such as report.html or report.docx.",
    ),
    option(
        Heading.OUTPUT,
        "--plot",
        "KIND=PATH",
        "Save a plot, as in roc=roc.pdf. `fitindex plugins` lists the kinds.",
        multiple=True,
    ),
    option(
        Heading.OUTPUT,
        "--label labels",
        "NAME=LABEL",
        "A label to print in place of a column's name.",
        multiple=True,
    ),
    option(
        Heading.OUTPUT,
        "--digits",
        "N",
        "The number of decimal places to print.",
        type=click.IntRange(0, 15),
    ),
    option(
        Heading.OUTPUT,
        "--require",
        "RULE",
        'Exit with code 1 unless every model meets a rule, such as "auc.lower>=0.7".',
        multiple=True,
    ),
)
