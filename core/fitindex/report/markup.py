"""Markdown and LaTeX. Every piece of text is escaped, so a name can never become markup."""

import re

from tabulate import tabulate

from fitindex.report.document import Cell, Document, Grid, printable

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
}
_LATEX_HEAD = r"""% Needs \usepackage{booktabs}. With graphicx, wide tables shrink to fit.
\providecommand{\resizebox}[3]{{#3}}"""


def _markdown(text: str) -> str:
    text = printable(text).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"([\\`*_\[\]|~$]|^[#>+=]|^-(?=[ -])|(?<=\w):(?=//))", r"\\\1", text)


def _latex(text: str) -> str:
    escaped = "".join(_LATEX.get(char, char) for char in printable(text))
    return re.sub(r"(?<![\w.])-(?=[\d.])", "$-$", escaped)


def _latex_cell(cell: Cell) -> str:
    mark = rf"\textsuperscript{{({cell.mark})}}" if cell.mark else ""
    text = _latex(cell._replace(mark="").text())
    if cell.typeset:
        text = text.replace(" chi2", r" $\chi^2$").replace(" R2", " $R^2$")
    return text + mark


def _sides(grid: Grid) -> list[str]:
    detailed = grid.detailed
    return ["left" if detailed or at < grid.labels else "right" for at in range(len(grid.header))]


def to_markdown(document: Document) -> str:
    parts = ["  \n".join(map(_markdown, document.head()))]
    for grid in document.grids:
        rows = [
            [f"**{_markdown(row).strip()}**", *[""] * (len(grid.header) - 1)]
            if isinstance(row, str)
            else [_markdown(cell.text()) for cell in row]
            for row in grid.rows
        ]
        header = [_markdown(name) for name in grid.header]
        parts += [f"### {_markdown(grid.title)}"] if grid.title else []
        parts.append(
            tabulate(
                rows, header, "pipe", colalign=_sides(grid) if rows else None, disable_numparse=True
            )
        )
    parts.append("  \n".join(map(_markdown, document.notes())))
    return "\n\n".join(part for part in parts if part)


def to_latex(document: Document) -> str:
    """A fragment for \\input. It needs the booktabs package."""
    parts = [_paragraph(document.head(), "")]
    for grid in document.grids:
        width, sides = len(grid.header), "".join(side[0] for side in _sides(grid))
        lines = (
            [rf"\noindent\textbf{{{_latex(grid.title)}}}\par\nopagebreak\smallskip"]
            if grid.title
            else []
        )
        lines += [
            r"\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\footnotesize\begin{{tabular}}{{@{{}}{sides}@{{}}}}",
            r"\toprule",
            " & ".join(map(_latex, grid.header)) + r" \\",
            r"\midrule",
        ]
        for row in grid.rows:
            if isinstance(row, str):
                lines.append(rf"\multicolumn{{{width}}}{{@{{}}l}}{{\textit{{{_latex(row)}}}}} \\")
            else:
                lines.append(r"\enspace " + " & ".join(map(_latex_cell, row)) + r" \\")
        parts.append("\n".join([*lines, r"\bottomrule", r"\end{tabular}}\par\medskip"]))
    parts.append(_paragraph(document.notes(), r"\footnotesize "))
    return "\n\n".join([_LATEX_HEAD, *filter(None, parts)])


def _paragraph(lines: list[str], size: str) -> str:
    body = "\\\\\n".join(map(_latex, lines))
    return rf"{{\noindent {size}{body}\par}}\medskip" if lines else ""
