"""A Word document in the style of a journal: ruled tables with notes, then captioned figures."""

import importlib
import io
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import fitindex as fi
from fitindex.writing import Cell, Document, Figure, Grid, printable
from fitindex_plugins.writers.word_layout import (
    FONT_SIZE,
    PADDING,
    SMALL_FONT_SIZE,
    Layout,
    unbroken,
)

if TYPE_CHECKING:
    from docx.section import Section
    from docx.table import Table, _Cell
    from docx.text.paragraph import Paragraph

# The page is A4. All lengths are in points.
_SHORT_SIDE = 595.3
_LONG_SIDE = 841.9
_MARGIN = 60
_FEWEST_ROWS_APART = 5
"""A table that is longer than a page has at least this many rows on its first and last page."""
_P_VALUE = re.compile(r"\bp ([<=>]) (?=\.\d)")
"""In a sentence, a p-value stays on one line."""
_STYLES = [
    # The name, the font size, the space before, and the space after.
    ("Normal", 11, 0, 5),
    ("Heading 1", 14, 0, 8),
    ("Heading 2", 12, 14, 5),
    ("Caption", 10, 14, 5),
    ("Table Text", FONT_SIZE, 1, 1),
    ("Table Small", SMALL_FONT_SIZE, 1, 1),
    ("Table Note", 8.5, 3, 0),
]


@fi.report_writer(
    label="A Word document",
    order=8,
    endings=[".docx"],
    binary=True,
    holds="everything",
    figures=True,
    manuscript=True,
    symbols=True,
    extra=["docx", "word"],
)
def docx(document: Document) -> bytes:
    """Tables as journals set them, with the figures."""
    # If the first table goes sideways, so does the answer, or it would be alone on its page.
    writer = _Writer(landscape=any(map(_needs_landscape, document.grids[:1])))
    writer.word.add_heading("Model comparison", 1)
    writer.paragraphs([document.summary, *document.about])
    numbered = list(enumerate(document.grids, 1))

    def add_tables(grids: Sequence[tuple[int, Grid]]) -> None:
        for number, grid in grids:
            title = grid.title or "Indices of fit"
            writer.table(grid, f"Table {number}", title, document.notes_under(grid))

    n_main = len(document.main_grids)
    add_tables(numbered[:n_main])
    writer.notes([*document.models, *document.remarks()])
    if document.checks:
        writer.word.add_heading("Checks", 2)
        writer.paragraphs(document.checks)
    add_tables(numbered[n_main:])
    for number, figure in enumerate(document.figures, 1):
        writer.figure(figure, f"Figure {number}")
    if document.methods:
        writer.word.add_heading("Methods", 2)
        writer.word.add_paragraph(_clean(document.methods[0]))
    writer.notes(document.methods[1:] or [f"Computed with {document.versions()}."])
    content = io.BytesIO()
    writer.word.save(content)
    return content.getvalue()


def _needs_landscape(grid: Grid) -> bool:
    return not Layout.within(grid, _SHORT_SIDE - 2 * _MARGIN).fits


def _clean(text: str) -> str:
    """Replace the characters that XML cannot hold."""
    return re.sub("[\ud800-\udfff\ufffe\uffff]", "\ufffd", printable(text))


class _Writer:
    """Adds notes, tables and figures to the python-docx document `word`.

    python-docx has no interface for borders, cell margins or repeated header rows, so those are
    written as XML elements.
    """

    def __init__(self, *, landscape: bool) -> None:
        self.docx = importlib.import_module("docx")  # It is an optional dependency.
        self.word = self.docx.Document()
        self.points = self.docx.shared.Pt
        self.centre = self.docx.enum.text.WD_ALIGN_PARAGRAPH.CENTER
        self.landscape = landscape
        properties = self.word.core_properties
        properties.title = "Model comparison"
        properties.author = ""
        properties.comments = ""
        self._define_styles()
        self._set_page(self.word.sections[0])

    def _define_styles(self) -> None:
        for name in ("Table Text", "Table Small", "Table Note"):
            style = self.word.styles.add_style(name, self.docx.enum.style.WD_STYLE_TYPE.PARAGRAPH)
            style.base_style = self.word.styles["Normal"]
        for name, size, space_before, space_after in _STYLES:
            style = self.word.styles[name]
            style.element.get_or_add_rPr().clear()  # Drop the template's colours and theme fonts.
            style.font.name = "Times New Roman"
            style.font.size = self.points(size)
            style.font.bold = name.startswith("Heading")
            style.paragraph_format.space_before = self.points(space_before)
            style.paragraph_format.space_after = self.points(space_after)
            style.paragraph_format.line_spacing = 1

    @property
    def _page_width(self) -> float:
        return _LONG_SIDE if self.landscape else _SHORT_SIDE

    @property
    def _page_height(self) -> float:
        return _SHORT_SIDE if self.landscape else _LONG_SIDE

    def _set_page(self, section: "Section") -> None:
        orientations = self.docx.enum.section.WD_ORIENT
        section.orientation = orientations.LANDSCAPE if self.landscape else orientations.PORTRAIT
        section.page_width = self.points(self._page_width)
        section.page_height = self.points(self._page_height)
        for side in ("left", "right", "top", "bottom"):
            setattr(section, f"{side}_margin", self.points(_MARGIN))

    def _orient_page(self, *, landscape: bool) -> float:
        """Start a new page if the orientation must change. Returns the width of the page's text."""
        if landscape != self.landscape:
            self.landscape = landscape
            self._set_page(self.word.add_section())
        return self._page_width - 2 * _MARGIN

    def _add_element(self, parent: Any, tag: str, **attributes: str) -> Any:
        """Append an XML element in Word's namespace, and return it."""
        qualified = {self.docx.oxml.ns.qn(f"w:{name}"): text for name, text in attributes.items()}
        element = self.docx.oxml.OxmlElement(f"w:{tag}", qualified)
        parent.append(element)
        return element

    def _add_caption(self, label: str, text: str) -> "Paragraph":
        paragraph: Paragraph = self.word.add_paragraph(style="Caption")
        paragraph.add_run(f"{label}. ").bold = True
        paragraph.add_run(_clean(text))
        return paragraph

    def paragraphs(self, texts: Sequence[str]) -> None:
        """Add a paragraph for each text that is not empty."""
        for text in filter(None, texts):
            self.word.add_paragraph(_P_VALUE.sub("p\u00a0\\1\u00a0", _clean(text)))

    def notes(self, lines: Sequence[str | tuple[str, str]], *, together: bool = False) -> None:
        """Add notes, each a text or a (footnote mark, text). `together` keeps them on one page."""
        for number, line in enumerate(lines, 1):
            mark, text = ("", line) if isinstance(line, str) else line
            paragraph = self.word.add_paragraph(style="Table Note")
            paragraph.paragraph_format.keep_with_next = together and number < len(lines)
            if mark:
                paragraph.add_run(mark).font.superscript = True
                text = " " + text
            paragraph.add_run(_clean(text))

    def table(self, grid: Grid, label: str, title: str, notes: Sequence[tuple[str, str]]) -> None:
        """Add a table: upright if it fits, else sideways, and else sideways in several parts."""
        layout = Layout.within(grid, _SHORT_SIDE - 2 * _MARGIN)
        room = self._orient_page(landscape=not layout.fits)
        parts = grid.split(layout.minimum_widths, room)
        for part in parts:
            caption = self._add_caption(
                label if part is parts[0] else f"{label} (continued)", title
            )
            caption.paragraph_format.keep_with_next = True
            self._add_part(
                Layout.within(part, room), notes_follow=bool(notes) and part is parts[-1]
            )
        self.notes(notes, together=len(notes) <= _FEWEST_ROWS_APART)

    def _add_part(self, layout: Layout, *, notes_follow: bool) -> None:
        """Add one Word table, with its header, its rows and its rules."""
        table = self._add_empty_table(layout)
        header_rows = self._add_header(table, layout)
        rows = list(header_rows)
        foot = layout.grid.foot
        for number, row in enumerate(layout.grid.rows):
            rows.append(self._add_body_row(table, layout, row))
            if number > 0 and number == foot:
                self._add_rule(rows[-1], "top")
        self._add_rule(rows[0], "top")
        self._add_rule(header_rows[-1], "bottom")
        self._add_rule(rows[-1], "bottom")

        # The header stays with the first row, and the last row stays with any notes.
        keep_with_next = [True] * len(header_rows)
        keep_with_next += self._keep_with_next(layout)[:-1]
        keep_with_next.append(notes_follow)
        style_name = "Table Text" if layout.size == FONT_SIZE else "Table Small"
        style_id = self.word.styles[style_name].style_id
        for number, row_element in enumerate(table._tbl.tr_lst):
            self._add_element(row_element.get_or_add_trPr(), "cantSplit")
            if number < len(header_rows):  # The header is repeated on each page.
                self._add_element(row_element.get_or_add_trPr(), "tblHeader")
            for cell in rows[number]:
                for paragraph in cell.paragraphs:
                    paragraph._p.style = style_id
                    paragraph.paragraph_format.keep_with_next = keep_with_next[number]
        for cell in header_rows[-1]:
            cell.vertical_alignment = self.docx.enum.table.WD_CELL_VERTICAL_ALIGNMENT.BOTTOM

    def _add_empty_table(self, layout: Layout) -> "Table":
        """Add a table with fixed column widths and cell margins, and no rows."""
        table: Table = self.word.add_table(0, len(layout.widths))
        table.autofit = False
        margins = self._add_element(table._tbl.tblPr, "tblCellMar")
        # Word's schema fixes the order of properties, and puts the margins before tblLook.
        table._tbl.tblPr.find(self.docx.oxml.ns.qn("w:tblLook")).addprevious(margins)
        # Each side gets half of the padding, in twentieths of a point.
        side_margin = str(round(10 * PADDING * layout.scale))
        for side in ("left", "right"):
            self._add_element(margins, side, w=side_margin, type="dxa")
        for column, width in zip(table.columns, layout.widths, strict=True):
            column.width = self.points(width)
        return table

    def _keep_with_next(self, layout: Layout) -> list[bool]:
        """Say for each row whether a page break after it is forbidden."""
        rows = layout.grid.rows
        # Two more margins' worth of the page is left for the caption and the notes.
        if layout.height <= self._page_height - 4 * _MARGIN:
            return [True] * len(rows)
        body = [number for number, row in enumerate(rows) if not isinstance(row, str)]
        may_break = set(body[_FEWEST_ROWS_APART - 1 : -_FEWEST_ROWS_APART])
        # Short sections, such as the levels of a category, stay whole.
        section_ends = [number for number in body[:-1] if _starts_section(rows[number + 1])]
        for previous_end, end in pairwise([-1, *section_ends, len(rows) - 1]):
            if end - previous_end <= 3 * _FEWEST_ROWS_APART:
                may_break -= set(range(previous_end + 1, end))
        return [number not in may_break for number in range(len(rows))]

    def _add_row(
        self, table: Any, widths: Sequence[float], spans: Sequence[list[int]]
    ) -> list["_Cell"]:
        """Add a row that has a cell for each of these runs of columns, and return the cells."""
        cells = table.add_row().cells
        for columns in spans:
            first, *merged = columns
            if merged:
                cells[first]._tc.grid_span = len(columns)
                cells[first].width = self.points(sum(widths[column] for column in columns))
            for column in merged:
                cells[column]._tc.getparent().remove(cells[column]._tc)
        return [cells[columns[0]] for columns in spans]

    def _add_header(self, table: "Table", layout: Layout) -> list[list["_Cell"]]:
        """Add a row of group headings if there are any, and then the columns' own headings."""
        rows = []
        if layout.grid.tiers:
            rows.append(self._add_headings(table, layout, layout.groups, ruled=True))
        column_headings = [(name, [column]) for column, name in enumerate(layout.names)]
        rows.append(self._add_headings(table, layout, column_headings, ruled=False))
        return rows

    def _add_headings(
        self,
        table: "Table",
        layout: Layout,
        headings: Sequence[tuple[str, list[int]]],
        *,
        ruled: bool,
    ) -> list["_Cell"]:
        """Add a row of headings, each over its columns. If `ruled`, each has a rule of its own."""
        cells = self._add_row(table, layout.widths, [columns for _, columns in headings])
        for cell, (name, columns) in zip(cells, headings, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph.add_run(_clean(name)).bold = True
            if columns[0] >= layout.grid.labels:
                paragraph.alignment = self.centre
            if name and ruled:
                properties = paragraph._p.get_or_add_pPr()
                borders = self._add_element(properties, "pBdr")
                self._add_border(borders, "bottom")
                properties.insert(0, borders)  # The schema puts borders before the alignment.
                # The indent leaves a gap between this rule and the one before it.
                paragraph.paragraph_format.left_indent = self.points(PADDING)
        return cells

    def _add_body_row(self, table: "Table", layout: Layout, row: list[Cell] | str) -> list["_Cell"]:
        """Add a row of values, or a heading that runs across the table."""
        if isinstance(row, str):
            all_columns = list(range(len(layout.grid.header)))
            word_cells = self._add_row(table, layout.widths, [all_columns])
            word_cells[0].paragraphs[0].add_run(_clean(row)).italic = layout.italic_headings
            return word_cells
        spans = []
        for _, columns in layout.groups:
            if row[columns[0]].spans:
                spans.append(columns)
            else:
                spans += [[column] for column in columns]
        word_cells = self._add_row(table, layout.widths, spans)
        for word_cell, (column, *_) in zip(word_cells, spans, strict=True):
            cell = row[column]
            indent = layout.indent(cell, column)
            self._fill(word_cell, cell, indent, stacked=layout.stacks(cell, column))
        return word_cells

    def _add_rule(self, cells: Sequence["_Cell"], side: str) -> None:
        """Draw a line along the top or the bottom of a row."""
        for cell in cells:
            properties = cell._tc.get_or_add_tcPr()
            borders = properties.find(self.docx.oxml.ns.qn("w:tcBorders"))
            if borders is None:
                borders = self._add_element(properties, "tcBorders")
            self._add_border(borders, side)

    def _add_border(self, borders: object, side: str) -> None:
        self._add_element(borders, side, val="single", sz="6", color="000000")

    def _fill(self, word_cell: "_Cell", cell: Cell, indent: float | None, *, stacked: bool) -> None:
        """Write a cell. Without an `indent` it is centred, as are details that are `stacked`."""
        value = unbroken(_clean(cell.value))
        first_paragraph = word_cell.paragraphs[0]
        if indent is None:
            first_paragraph.alignment = self.centre
        else:
            first_paragraph.paragraph_format.left_indent = self.points(indent)
        first_paragraph.add_run(value).bold = cell.best or None  # None: as the style.
        paragraph = first_paragraph
        for detail in cell.details:
            text = _clean(detail).replace(" ", "\u00a0")  # A line breaks only between details.
            if stacked:
                paragraph.paragraph_format.space_after = 0
                paragraph = word_cell.add_paragraph()
                paragraph.alignment = self.centre
                paragraph.paragraph_format.space_before = 0
                paragraph.add_run(text)
            else:
                paragraph.add_run(" " + text)
        if cell.mark:
            first_paragraph.add_run(f"\u00a0{cell.mark}").font.superscript = True

    def figure(self, figure: Figure, label: str) -> None:
        """Add a plot as an image on an upright page, with its caption underneath."""
        room = self._orient_page(landscape=False)
        drawing = figure.figure
        if drawing.get_suptitle():  # The caption holds the title.
            drawing.suptitle("")
        else:
            drawing.axes[0].set_title("")
        image = io.BytesIO()
        drawing.savefig(image, format="png", dpi=300)
        width, height = 72 * drawing.get_size_inches()
        scale_for_width = 0.8 if width < room else room / width
        scale_for_height = (_LONG_SIDE - 2 * _MARGIN - 70) / height  # This leaves caption room.
        scale = min(scale_for_width, scale_for_height)
        paragraph = self.word.add_paragraph()
        paragraph.alignment = self.centre
        paragraph.paragraph_format.keep_with_next = True
        paragraph.paragraph_format.space_before = self.points(12)
        run = paragraph.add_run()
        run.add_picture(image, self.points(scale * width))
        run.element.xpath(".//wp:docPr")[0].set("descr", _clean(figure.title))  # The alt text.
        caption = self._add_caption(label, f"{figure.title}. {figure.caption}".strip())
        caption.paragraph_format.space_before = 0


def _starts_section(row: list[Cell] | str) -> bool:
    """Whether a row is a heading, or is under no heading."""
    return isinstance(row, str) or row[0].flush
