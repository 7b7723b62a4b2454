"""LaTeX. Every piece of text is escaped, so a name can never become markup."""

import math
import re
import textwrap
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence, Sized
from dataclasses import replace
from itertools import accumulate, pairwise, zip_longest

import fitindex as fi
from fitindex.writing import Cell, Document, Grid, footnoted, printable
from fitindex_plugins.writers.markdown import alignments

# The commands for the small Greek letters, in the order of Unicode from U+03B1.
_GREEK = "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi"
_GREEK += " mathrm{o} pi rho varsigma sigma tau upsilon varphi chi psi omega"
_SYMBOLS = {
    **{chr(0x3B1 + offset): f"\\{name}" for offset, name in enumerate(_GREEK.split())},
    "≥": r"\geq",
    "≤": r"\leq",
    "≠": r"\neq",
    "≈": r"\approx",
    "∞": r"\infty",
    "→": r"\to",
    "Δ": r"\Delta",
    "Σ": r"\Sigma",
    "Ω": r"\Omega",
    "\u2212": "-",
    "\u00d7": r"\times",
    "\u00b2": "^2",
}
_ONLY_IN_T1 = "«»ÐÞðþĄąĐđĘęĮįŊŋŲųǪǫ\u02db\u201a\u201e\u2039\u203a"
"""pdfLaTeX knows these characters, but stops at them in its default font encoding."""
_ROWS_A_TABLE = 44
"""A tabular cannot break across pages, so a longer table is set as several."""
_CHARACTERS_A_LINE = 165
"""A wider table would shrink past reading, so it is set as several too."""
_LONGEST_NAME = 28
_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"$\sim$",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': "''",
    **{char: f"${name}$" for char, name in _SYMBOLS.items()},
}
_LATEX_HEAD = r"""% Needs \usepackage{booktabs}. With graphicx, wide tables shrink to fit.
\providecommand{\resizebox}[3]{{#3}}
\providecommand{\fitindexchar}[2]{\ifdefined\Umathcode#1\else
  \ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\fi\fi}
\providecommand{\fitindexwide}[1]{{\ifdefined\Umathcode\else\fontencoding{T1}\selectfont\fi#1}}"""


def _latex_character(char: str) -> str:
    """Escape one character. One that would stop pdfLaTeX for lack of a glyph prints as its code."""
    if char in _LATEX or char.isascii():
        return _LATEX.get(char, char)
    if char in _ONLY_IN_T1:
        return rf"\fitindexwide{{{char}}}"
    return rf"\fitindexchar{{{char}}}{{{ord(char):04X}}}"


def _latex(text: str) -> str:
    """Escape a text, and set its quotation marks and minus signs properly."""
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", printable(text))))
    escaped = re.sub(r"(?<![^\s(])''(?=\S)", "``", escaped)  # An opening quotation mark.
    escaped = re.sub(r"(?<![\w.-])-(?=[\d.])", "$-$", escaped)  # A minus sign.
    return re.sub(r"([-,])(?=\1)", r"\1{}", escaped)  # Or two would be set as one sign.


def _latex_cell(cell: Cell) -> str:
    mark = rf"\textsuperscript{{({cell.mark})}}" if cell.mark else ""
    text = _latex(cell._replace(mark="").text())
    return (rf"\textbf{{{text}}}" if cell.best else text) + mark


def _column_widths(grid: Grid) -> list[int]:
    """Estimate each column's width in characters, with the gap beside it."""
    widths = []
    for column, name in enumerate(grid.names):
        texts = [row[column].text() for row in grid.body if not row[column].spans]
        widths.append(2 + max(map(len, [name, *texts])))
    return widths


def _lines_of_row(grid: Grid, row: list[Cell] | str) -> list[list[Cell] | str]:
    """Return the lines that a row is set on.

    Where groups of columns are stacked, details and the rest of a long name go underneath.
    """
    if isinstance(row, str) or not (grid.tiers and grid.stacked):
        return [row]
    label, *cells = row
    name_lines = textwrap.wrap(label.value, _LONGEST_NAME, break_long_words=False) or [""]
    values = [cell if cell.spans else cell._replace(details=()) for cell in cells]
    details = [Cell("" if cell.spans else " ".join(cell.details)) for cell in cells]
    cell_lines = [values, details] if any(cell.value for cell in details) else [values]
    blanks = [Cell()] * len(cells)
    lines: list[list[Cell] | str] = []
    for name, line_cells in zip_longest(name_lines, cell_lines):
        mark = "" if lines else label.mark  # The footnote's mark goes on the first line.
        lines.append([label._replace(value=name or "", mark=mark), *(line_cells or blanks)])
    return lines


def _page_breaks(lines_by_row: Sequence[Sized]) -> list[int]:
    """Return the lines at which a long table's parts begin and end.

    The parts are of about one size, and no row is divided.
    """
    row_ends = list(accumulate(map(len, lines_by_row), initial=0))
    n_lines = row_ends[-1]
    n_parts = math.ceil(n_lines / _ROWS_A_TABLE)
    breaks = [0]
    for part in range(1, n_parts + 1):
        breaks.append(row_ends[bisect_left(row_ends, n_lines * part / n_parts)])
    return breaks


def _multicolumn(text: str, columns: list[int]) -> str:
    return rf"\multicolumn{{{len(columns)}}}{{c}}{{{text}}}"


def _group_headings(grid: Grid) -> list[str]:
    """Return the line of headings over groups of columns and the line of rules, if it has any."""
    if not grid.tiers:
        return []
    headings = [_multicolumn(_latex(name), columns) for name, columns in grid.groups]
    rules = [
        rf"\cmidrule(lr){{{columns[0] + 1}-{columns[-1] + 1}}}"
        for name, columns in grid.groups
        if name
    ]
    return [" & ".join(headings) + r" \\", "".join(rules)]


@fi.report_writer(label="LaTeX", order=3, endings=[".tex"], manuscript=True, symbols=True)
def latex(document: Document) -> str:
    """A fragment for \\input. It needs the booktabs package."""
    verdict = [document.summary] if document.summary else []
    parts = [_paragraph(verdict, ""), _paragraph(document.head(), "")]

    def add_tables(grids: Sequence[Grid]) -> None:
        for grid in grids:
            parts.extend(_tabulars(grid))
            parts.append(_paragraph(footnoted(document.notes_under(grid)), r"\footnotesize "))

    add_tables(document.main_grids)
    parts.append(_paragraph(document.general_notes(), r"\footnotesize "))
    add_tables(document.other_grids)
    parts += [_paragraph([line], "") for line in document.methods]
    return "\n\n".join([_LATEX_HEAD, *filter(None, parts)])


def _tabulars(grid: Grid) -> list[str]:
    """Set a grid as one tabular, or as several if it is too wide or too long."""
    lines_by_row = [_lines_of_row(grid, row) for row in grid.rows]
    whole = replace(grid, rows=[line for lines in lines_by_row for line in lines])
    tabulars = []
    for part in whole.split(_column_widths(whole), _CHARACTERS_A_LINE):
        for start, end in pairwise(_page_breaks(lines_by_row)):
            title = part.title if start == 0 else ""
            tabulars.append(_tabular(replace(part, title=title, rows=part.rows[start:end])))
    return tabulars


def _tabular(grid: Grid) -> str:
    """Set a grid as one booktabs tabular, which shrinks if it is wider than the line."""
    column_letters = "".join(alignment[0] for alignment in alignments(grid))
    lines = []
    if grid.title:
        lines.append(rf"\noindent\textbf{{{_latex(grid.title)}}}\par\nopagebreak\smallskip")
    lines += [
        r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\footnotesize\begin{{tabular}}{{@{{}}{column_letters}@{{}}}}",
        r"\toprule",
        *_group_headings(grid),
        " & ".join(map(_latex, grid.names)) + r" \\",
        r"\midrule",
    ]
    n_columns = len(grid.header)
    foot = grid.foot
    groups = grid.groups
    for number, row in enumerate(grid.rows):
        if number > 0 and number == foot:
            lines.append(r"\midrule")
        if isinstance(row, str):
            lines.append(rf"\multicolumn{{{n_columns}}}{{@{{}}l}}{{\textit{{{_latex(row)}}}}} \\")
        else:
            lines.append(_body_line(row, groups))
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}\par\medskip"])


def _body_line(row: list[Cell], groups: list[tuple[str, list[int]]]) -> str:
    cells = []
    for _, columns in groups:
        if row[columns[0]].spans:
            cells.append(_multicolumn(_latex_cell(row[columns[0]]), columns))
        else:
            cells += [_latex_cell(row[column]) for column in columns]
    indent = "" if row[0].flush else r"\enspace "
    if row[0].indented:
        indent += r"\quad "
    return indent + " & ".join(cells) + r" \\"


def _paragraph(lines: list[str], size: str) -> str:
    """Set lines as one paragraph, after the command `size`. No lines give no paragraph."""
    body = "\\\\\n".join(map(_latex, lines))
    return rf"{{\noindent {size}{body}\par}}\medskip" if lines else ""
