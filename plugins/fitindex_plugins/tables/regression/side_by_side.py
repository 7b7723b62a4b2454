"""How the table `regression` is printed: a group of columns for each model."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import pandas as pd

import fitindex as fi
from fitindex_plugins.shared.decimals import estimate_places, ratio_places, ratio_texts, row_places
from fitindex_plugins.shared.likelihood import p_text
from fitindex_plugins.shared.records import Heading, PrintedRow, Record

_PARAMETER_ORDER = {"reference": 0, "coefficient": 0, "constant": 1, "threshold": 2}
"""Each `part` that is a parameter, and where it comes within a class."""
_MODEL_TESTS = {"null": "Against the null model", "previous": "Against the previous model"}
_RATIO_TESTS = (*_MODEL_TESTS, "curve")
_FIT_SECTIONS = {
    "fit": "Fit",
    "new_data": "On test data",
    "validation": "After validation",
    **dict.fromkeys(_RATIO_TESTS, "Likelihood-ratio tests"),
}
"""Each `part` that goes below the parameters, in order, and the heading over it."""
_ESTIMATE = "B (SE)"


@dataclass
class _Line:
    """A printed row, as the models fill it in. Cells and notes are by model and heading."""

    name: str
    section: str
    cells: dict[Heading, object] = field(default_factory=dict)
    notes: dict[Heading, str] = field(default_factory=dict)


def display(table: pd.DataFrame, style: fi.Style) -> list[PrintedRow]:
    """Print the parameters, lined up across the models, and then the indices and tests."""
    rows = [_with_keys(row) for row in table.to_dict("records")]
    parameters = [row for row in rows if row["part"] in _PARAMETER_ORDER]
    # A multinomial model's rows are headed by their class, and name their reference themselves.
    parameters = [row for row in parameters if not (row["base"] and row["part"] == "reference")]
    lines = _parameter_lines(parameters, style)
    lines += _fit_lines([row for row in rows if row["part"] in _FIT_SECTIONS], style)

    # Every printed row starts with all the models' groups, which fixes their order.
    blank: PrintedRow = {"": ""}
    blank |= {(style.model(model), ""): "" for model in table["model"]}
    return [
        blank | {"": line.name, "section": line.section, "note": _note(line)} | line.cells
        for line in lines
    ]


def _with_keys(row: Record) -> Record:
    """Give keys by name to a row that has none, as in a table saved by an earlier release."""
    by_names = row["name"], row["level"], row["reference"]
    return {
        **row,
        "term_key": row.get("term_key") or row["term"],
        "key": row.get("key") or by_names,
    }


def _note(line: _Line) -> str | dict[Heading, str]:
    """A note that every model has goes on the row's name, and others go on their own cells."""
    if len(set(line.notes.values())) == 1:
        return next(iter(line.notes.values()))
    return line.notes


def _parameter_lines(rows: list[Record], style: fi.Style) -> list[_Line]:
    """Return a line for each parameter. Models that share a parameter share its line."""
    places = estimate_places(rows, style)
    ratios = ([row["odds_ratio"], row["lower"], row["upper"]] for row in rows)
    places_of_ratios = ratio_places(ratios, style)
    models_with_ratios = {row["model"] for row in rows if not math.isnan(row["odds_ratio"])}
    models_with_levels = {row["model"] for row in rows if row["level"]}

    # A block has the lines of one multinomial class, or else those of all the other models.
    # Its lines are filed by the order of their part, then by term, and then by parameter.
    blocks: dict[str, dict[int, dict[str, dict[Hashable, _Line]]]] = {}
    section_of_term: dict[str, str] = {}
    # The first model in a line names it, so those that know their factors' levels go first.
    for row in sorted(rows, key=lambda row: row["model"] not in models_with_levels):
        section, name = _section_and_name(row, style)
        if row["level"] and not row["base"]:
            section = section_of_term.setdefault(row["term_key"], section)
        block = blocks.setdefault(section if row["base"] else "", {})
        terms = block.setdefault(_PARAMETER_ORDER[row["part"]], {})
        line = terms.setdefault(row["term_key"], {}).setdefault(row["key"], _Line(name, section))

        model = style.model(row["model"])
        has_ratios = row["model"] in models_with_ratios
        cells = _parameter_cells(row, places, places_of_ratios if has_ratios else None, style)
        for heading, cell in cells.items():
            line.cells[model, heading] = cell
        line.notes[model, _ESTIMATE] = row["note"]

    term_order = _term_order(rows)
    lines: list[_Line] = []
    for block in blocks.values():
        for _, terms in sorted(block.items()):
            for term in sorted(terms, key=term_order.index):
                lines += terms[term].values()
    return lines


def _parameter_cells(
    row: Record, column_places: int, places_of_ratios: int | None, style: fi.Style
) -> dict[str, object]:
    """Print one model's cells for a parameter.

    `places_of_ratios` is None for a model without odds ratios, which gets an interval for B.
    """
    places = row_places(row, column_places, style)
    estimate = style.number(row["estimate"], places)
    std_error = style.number(row["std_error"], places)
    starred = (estimate or "-") + row.get("stars", "")
    cells: dict[str, object] = {_ESTIMATE: (starred, f"({std_error})" if std_error else "")}
    if places_of_ratios is None:
        limits = style.interval(row["estimate_lower"], row["estimate_upper"], places)
        cells[style.interval_heading] = limits
    else:
        ratio = ratio_texts(row["odds_ratio"], row["lower"], row["upper"], places_of_ratios, style)
        if math.isfinite(row["estimate"]) and row["odds_ratio"] in (0, math.inf):
            ratio = f"exp({estimate})", ""  # The odds ratio is beyond the range of a float.
        cells[f"OR [{style.interval_heading}]"] = ratio
    cells["p"] = "" if "stars" in row else style.p_value(row["p_value"])
    if row["part"] == "reference":
        cells = dict.fromkeys(cells, "")
        cells[_ESTIMATE] = "Ref."
    return cells


def _term_order(rows: list[Record]) -> list[str]:
    """Merge the models' orders of terms. A new term goes before the next known one of its model."""
    order: list[str] = []
    for model in dict.fromkeys(row["model"] for row in rows):
        terms = dict.fromkeys(row["term_key"] for row in rows if row["model"] == model)
        position = len(order)
        for term in reversed(terms):
            if term in order:
                position = order.index(term)
            else:
                order.insert(position, term)
    # The option `terms` orders even the terms that no one model has together.
    chosen_positions = {row["term_key"]: row.get("position", 0) for row in rows}
    return sorted(order, key=chosen_positions.__getitem__)


def _section_and_name(row: Record, style: fi.Style) -> tuple[str, str]:
    """Return the heading over a parameter's row, and the row's own name."""
    if row["part"] == "threshold":
        return "Thresholds", f"Up to {style.class_of(row['class'])}"
    if row["level"] and not row["base"]:
        return style.term(row["term"]), style.level_of(row["term"], row["level"])
    section = ""
    if row["base"]:
        section = f"{style.class_of(row['class'])} vs {style.class_of(row['base'])}"
    if row["part"] == "constant":
        return section, "Constant"
    return section, style.coefficient(row["name"], row["reference"])


def _fit_lines(rows: list[Record], style: fi.Style) -> list[_Line]:
    """Return a line for each index and test that goes below the parameters."""
    rows_by_line: dict[tuple[str, str], list[Record]] = {}
    for row in sorted(rows, key=lambda row: list(_FIT_SECTIONS).index(row["part"])):
        rows_by_line.setdefault((row["part"], row["term_key"]), []).append(row)
    lines = []
    for (part, _), model_rows in rows_by_line.items():
        term = model_rows[0]["term"]  # For an index, this is its key.
        if part == "curve":
            name = f"Dropping {style.term(term)}"
        elif part in _MODEL_TESTS:
            name = _MODEL_TESTS[part]
        else:
            name = style.index(term)
        values = [row["estimate"] for row in model_rows]
        if part in _RATIO_TESTS:
            places = max(style.places(values, "test"), 2)
        else:
            places = style.places(values, style.kind(term))
        line = _Line(name, _FIT_SECTIONS[part])
        for row in model_rows:
            whole_group = style.model(row["model"]), ""
            line.cells[whole_group] = _fit_cell(row, places, style)
            line.notes[whole_group] = row["note"]
        lines.append(line)
    return lines


def _fit_cell(row: Record, places: int, style: fi.Style) -> tuple[str, ...]:
    """Print an index or a test, for a cell that spans its model's columns."""
    value = style.number(row["estimate"], places)
    df = style.df(row["df"])
    p = "" if "stars" in row or math.isnan(row["p_value"]) else p_text(row["p_value"])
    # A statistic that is written out has its df within it.
    if row["statistic"]:
        value = row["statistic"]
        df = ""
    elif value and row["part"] in _RATIO_TESTS:
        value = style.typeset(f" chi2({df}) = {value}").strip()
        df = ""
    value = (value or "-") + row.get("stars", "")
    if p and not df:
        value += ","
    df_text = f"df {df}" if df else ""
    return value, ", ".join(filter(None, [df_text, p])), row["aside"]
