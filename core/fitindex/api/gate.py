"""Check a result against rules such as "auc>=0.7". A value that cannot be checked fails."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from fitindex.analysis.values import EMPTY, NO_ROWS
from fitindex.api.rules import Rule, parse_rule
from fitindex.engine.result import Result
from fitindex.errors import FitIndexError, InputError, counted, in_quotes, sentences, unknown
from fitindex.results.parts import TableResult
from fitindex.results.results import Results

_BOOTSTRAP = "The index has no interval of its own. Use result.bootstrap() to get one."


@dataclass(frozen=True)
class Failure:
    """One value that breaks a rule, or is undefined.

    Attributes:
        rule: The rule, as text.
        model: The model that fails it.
        reference: The second model of a rule that compares two, or None.
        group: The subgroup, or None without subgroups.
        value: The value, which is NaN if it is undefined.
        message: What is wrong, in words.
    """

    rule: str
    model: str
    reference: str | None
    group: Hashable
    value: float
    message: str

    def __str__(self) -> str:
        return f"{self.rule}. {self.message}"


def failures(results: Results, texts: Sequence[str]) -> list[Failure]:
    """Return every failure of the rules in `texts`. All are parsed before any is checked."""
    if not texts:
        raise InputError('Give at least one rule, such as "auc.lower>=0.7".')
    result_indices = results.matrix(uncertainty=False).infos
    rules = [parse_rule(text, results.registry, result_indices) for text in texts]
    subjects = [rule.models(results.overview.models) for rule in rules]
    all_failures: list[Failure] = []
    for rule, (models, reference) in zip(rules, subjects, strict=True):
        if rule.kind == "table":
            all_failures += _table_failures(results, rule, models)
        else:
            all_failures += _index_failures(results, rule, models, reference)
    return all_failures


def _checked_groups(results: Results) -> list[Hashable]:
    """Return the subgroups that rules apply to, which are all but the training rows."""
    overview = results.overview
    return [group for group in overview.groups if group not in overview.training_groups]


def _failure(
    rule: Rule,
    model: str,
    group: Hashable,
    value: float = math.nan,
    why: str = "",
    *,
    reference: str | None = None,
    row_label: str = "",
) -> Failure:
    """Word one failure. `why` explains a value that is undefined."""
    subject = f"For model {in_quotes(model)}"
    if reference is not None:
        subject += f" minus {in_quotes(reference)}"
    if group is not None:
        subject += f" in {group}"
    if row_label:
        subject += f", {row_label}"
    if math.isnan(value):
        message = sentences(f"{subject}, the value is undefined.", why)
    else:
        # The value is printed in full if, when rounded, it would seem to meet the rule.
        rounded = f"{value:.4g}"
        misleads = float(rounded) == rule.bound or rule.holds(float(rounded))
        message = f"{subject}, the value is {value if misleads else rounded}."
    return Failure(rule.text, model, reference, group, value, message)


def _index_failures(
    results: Results, rule: Rule, models: Sequence[str], reference: str | None
) -> Iterator[Failure]:
    """Check a rule on an index, or on its difference between one model and a `reference`."""
    if reference is None:
        result_by_cell = results.index(rule.key)
    else:
        (model,) = models
        n_unscored = results.unscored.get(model, {}).get(reference)
        if n_unscored:
            why = (
                f"Model {in_quotes(model)} has no prediction for {counted(n_unscored, 'row')} "
                f"that {in_quotes(reference)} scores, and may do worst in those rows. Supply the "
                "missing predictions, or leave those rows out with where=."
            )
            yield _failure(rule, model, None, why=why, reference=reference)
            return
        differences = results.difference(rule.key, model, reference)
        result_by_cell = {(group, model): result for group, result in differences.items()}
    for group in _checked_groups(results):
        for model in models:
            result = result_by_cell.get((group, model), EMPTY)
            value = float(getattr(result, rule.field)) if result.status == "ok" else math.nan
            if not rule.holds(value):
                why = _why_undefined(results, rule, result) if math.isnan(value) else ""
                yield _failure(rule, model, group, value, why, reference=reference)


def _why_undefined(results: Results, rule: Rule, result: Result) -> str:
    """Explain why a result lacks the number that a rule asks for."""
    if result.note:
        return result.note
    # A bootstrap records its "replicates", and a validation its "method".
    resampled = results.overview.settings.keys() & {"replicates", "method"}
    if rule.field in ("lower", "upper", "std_error") and not resampled:
        return _BOOTSTRAP
    return f"The result has no {rule.field!r} field here."


def _table_failures(results: Results, rule: Rule, models: Sequence[str]) -> Iterator[Failure]:
    """Check a rule on every row of a table's column. A model or subgroup with no row fails too."""
    try:
        table = results.table(rule.key)
        frame = table.checked()
    except InputError:
        raise
    except FitIndexError as error:
        yield from (_failure(rule, model, None, why=str(error)) for model in models)
        return
    numeric_columns = frame.select_dtypes("number")
    if rule.field not in numeric_columns:
        raise InputError(unknown(f"column of {rule.key}", rule.field, numeric_columns))
    # The table's first column of its own names the row, unless it holds a measurement.
    label_column = next(name for name in frame.columns if name not in ("group", "model"))
    checked_cells: set[tuple[Hashable, str]] = set()
    for row in frame.to_dict("records"):
        group = row.get("group")
        model = row["model"]
        value = float(row[rule.field])
        if model not in models or group in results.overview.training_groups:
            continue
        checked_cells.add((group, model))
        if rule.holds(value):
            continue
        row_label = ""
        if label_column != rule.field and not isinstance(row[label_column], float):
            row_label = f"{label_column} {row[label_column]}"
        note = row.get("note")
        why = note if isinstance(note, str) else ""
        yield _failure(rule, model, group, value, why, row_label=row_label)
    yield from _unchecked_failures(results, rule, models, table, checked_cells)


def _unchecked_failures(
    results: Results,
    rule: Rule,
    models: Sequence[str],
    table: TableResult,
    checked_cells: set[tuple[Hashable, str]],
) -> Iterator[Failure]:
    """Fail each model, or subgroup of a model, for which a table has nothing to check."""
    # A table of all the models, or of all the rows, decides for itself which subgroups get rows.
    # For such a table, it is enough that the subgroup has some value in the matrix.
    needs_no_row = table.info.joint or not table.info.by_group
    covered_cells = set(checked_cells)
    empty_cells = set()
    for (group, _, model), result in results.matrix(uncertainty=False).cells.items():
        if needs_no_row and result.status == "ok":
            covered_cells.add((group, model))
        if NO_ROWS.code in result.codes:
            empty_cells.add((group, model))
    models_with_rows = {model for _, model in checked_cells}
    groups = _checked_groups(results)
    for model in models:
        reasons = [remark.text for remark in (*table.errors, *table.notes) if remark.model == model]
        why = reasons[0] if reasons else "The table has no row for this model."
        if model not in models_with_rows:
            yield _failure(rule, model, None, why=why)
            continue
        for group in groups:
            if (group, model) in empty_cells:
                yield _failure(rule, model, group, why=NO_ROWS)
            elif group is not None and (group, model) not in covered_cells:
                yield _failure(rule, model, group, why=why)
