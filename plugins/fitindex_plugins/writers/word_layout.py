"""The widths of a Word table's columns, and where each value stands. Lengths are in points."""

import math
import re
import unicodedata

from fitindex.writing import Cell, Grid

FONT_SIZE = 9
SMALL_FONT_SIZE = 8
PADDING = 6
"""The padding of a cell's two sides together."""
_GROUP_GAP = 6
_INDENT = 8
"""The indent of the rows under a heading."""
_SLACK = 1.06
"""A word or a number must never break, even in a font that is a little wider than ours."""
_BOLD = 1.1
"""The allowance for a heading's bold type."""
_WRAP_WIDTH = 190
"""The width to which a long text, such as a row's name, may be squeezed."""
_STACKED_WRAP_WIDTH = 90
"""The same, in a table whose details already go under their values."""
_EMS = {
    **dict.fromkeys(" .,\u00a0", 0.25),
    **dict.fromkeys("ijlt:;/'", 0.28),
    **dict.fromkeys("-()[]frI", 0.333),
    **dict.fromkeys("acesz", 0.444),
    **dict.fromkeys("0123456789*bdghknopquvxy_", 0.5),
    **dict.fromkeys("<>=+", 0.564),
    **dict.fromkeys("%MWm@", 0.9),
}
"""The widths of characters in Times, as shares of the font size."""
_INTEGER_PART = re.compile(r"[-<>]?(\d[\d,]*|(?=\.\d))")
"""What comes before a number's decimal point."""
_RANGE = re.compile(r"\S*\d(\u2013| to )\S+")
"""An interval that is a cell's whole value, as in the matrix."""
_NUMBER_WITH_WORD = re.compile(r"\d+ \([a-z]+\)")
"""Such as "1 (reference)"."""
_WHOLE_SLACK = 1.15
"""The further allowance for a number with its word, whose letters vary more from font to font."""


def _unlisted_ems(char: str) -> float:
    """Estimate the width of a character that `_EMS` lacks. East Asian ones are square."""
    return 1 if unicodedata.east_asian_width(char) in "WF" else 0.72


def _width(text: str) -> float:
    return FONT_SIZE * sum(_EMS.get(char) or _unlisted_ems(char) for char in text)


def _longest_word(text: str) -> float:
    """Return the width of the longest piece that cannot break. A line may break after a hyphen."""
    return max(map(_width, text.replace("-", "- ").split(" ")), default=0)


def unbroken(value: str) -> str:
    """Return a value with spaces that cannot break, if it is a range or a number with a word."""
    if _RANGE.fullmatch(value) or _NUMBER_WITH_WORD.fullmatch(value):
        return value.replace(" ", "\u00a0")
    return value


def _unbreakable_brackets(heading: str) -> str:
    return re.sub(r"\[.*\]", lambda brackets: brackets[0].replace(" ", "\u00a0"), heading)


class Layout:
    """The geometry of one table on a page of width `room`. Values line up at their decimal points.

    With `stacked`, details go under their values. Everything is measured at FONT_SIZE, and the
    public widths and indents are then scaled to `size`.
    """

    def __init__(self, grid: Grid, room: float, *, stacked: bool, size: int = FONT_SIZE) -> None:
        self.size = size
        self.scale = size / FONT_SIZE
        self.grid = grid
        self.groups = grid.groups
        self.names = [_unbreakable_brackets(name) for name in grid.names]
        """The columns' own headings. What is in brackets stays on one line."""
        self._stacked = stacked
        self._body = grid.body
        self._has_heading_rows = len(self._body) < len(grid.rows)
        self.italic_headings = not any(row[0].flush for row in self._body)
        """Heading rows are italic, unless they stand among rows that are under no heading."""
        columns = range(len(self.names))
        self._decimal_offsets = [self._decimal_offset(column) for column in columns]
        self._number_widths = [self._number_width(column) for column in columns]
        minimum = self._needed_widths(wrap=True)
        self._widths = _share_room(minimum, self._needed_widths(wrap=False), room / self.scale)
        self.minimum_widths = [self.scale * width for width in minimum]
        self.widths = [self.scale * width for width in self._widths]
        self.fits = sum(self.minimum_widths) <= room

    @classmethod
    def within(cls, grid: Grid, room: float) -> "Layout":
        """Return the first to fit: details beside values, under them, or that in small type."""
        for stacked, size in [
            (grid.stacked, FONT_SIZE),
            (True, FONT_SIZE),
            (True, SMALL_FONT_SIZE),
        ]:
            layout = cls(grid, room, stacked=stacked, size=size)
            if layout.fits:
                return layout
        return cls(grid, room, stacked=True)

    def stacks(self, cell: Cell, column: int) -> bool:
        """Whether a cell's details go under its value."""
        return self._stacked and column >= self.grid.labels and not cell.spans

    def indent(self, cell: Cell, column: int) -> float | None:
        """Return where a cell's text begins, or None if it is centred."""
        if column < self.grid.labels:
            under_heading = self._has_heading_rows and column == 0 and not cell.flush
            return _INDENT * (under_heading + cell.indented)
        integer_width = self._integer_width(cell)
        if integer_width is None:
            return None
        spare = self._widths[column] - PADDING - self._number_widths[column] * _SLACK
        return self.scale * (max(spare / 2, 0) + self._decimal_offsets[column] - integer_width)

    @property
    def height(self) -> float:
        """An estimate of the table's height."""
        header_lines = 2 if self.grid.tiers else 1
        n_lines = header_lines + len(self.grid.rows)
        for row in self._body:
            n_lines += max(self._n_lines(cell, column) for column, cell in enumerate(row)) - 1
        # A line is 1.15 times the font size, and the header and each row have 2 points of space.
        return 1.15 * self.size * n_lines + 2 * (1 + len(self.grid.rows))

    def _n_lines(self, cell: Cell, column: int) -> int:
        """Estimate the lines that a cell takes, once it is wrapped."""
        spanned = [column]
        if cell.spans:
            spanned = next(columns for _, columns in self.groups if column in columns)
        room = sum(self._widths[position] for position in spanned) - PADDING
        if column == 0:
            room -= _INDENT
        wrapped_lines = max(math.ceil(_width(self._first_line(cell, column)) * _SLACK / room), 1)
        detail_lines = len(cell.details) if self.stacks(cell, column) else 0
        return wrapped_lines + detail_lines

    def _first_line(self, cell: Cell, column: int) -> str:
        """Return a cell's text, without any details that go underneath."""
        details = () if self.stacks(cell, column) else cell.details
        return " ".join([cell.value, *details, cell.mark]).rstrip()

    def _integer_width(self, cell: Cell) -> float | None:
        """Return the width before the decimal point, or None if the value is to be centred."""
        if cell.spans or _RANGE.fullmatch(cell.value):
            return None
        # Lined up, its word would push the column's numbers off the details under them.
        if self._stacked and _NUMBER_WITH_WORD.fullmatch(cell.value):
            return None
        integer_part = _INTEGER_PART.match(cell.value)
        return _width(integer_part[0]) if integer_part else None

    def _decimal_offset(self, column: int) -> float:
        """Return the widest integer part in a column, which is where its decimal points stand."""
        return max((self._integer_width(row[column]) or 0 for row in self._body), default=0)

    def _number_width(self, column: int) -> float:
        """Return the width of a column's numbers, once they are lined up."""
        right_edges = []
        for row in self._body:
            integer_width = self._integer_width(row[column])
            if integer_width is not None:
                start = self._decimal_offsets[column] - integer_width
                right_edges.append(start + _width(self._first_line(row[column], column)))
        return max(right_edges, default=0)

    def _needed_widths(self, *, wrap: bool) -> list[float]:
        """Return the width that each column needs. With `wrap`, headings and long texts wrap."""
        widths = [self._column_width(column, wrap=wrap) for column in range(len(self.names))]
        if self._has_heading_rows or any(row[0].indented for row in self._body):
            widths[0] += _INDENT
        for name, columns in self.groups:
            if name:
                widths[columns[0]] += _GROUP_GAP
            needed = self._group_width(name, columns[0], wrap=wrap)
            shortfall = max(needed - sum(widths[column] for column in columns), 0)
            for column in columns:
                widths[column] += shortfall / len(columns)
        return widths

    def _column_width(self, column: int, *, wrap: bool) -> float:
        """Return the width for a column's own heading, and for its cells that span no others."""
        wrap_width: float = math.inf
        if wrap:
            wrap_width = _STACKED_WRAP_WIDTH if self._stacked else _WRAP_WIDTH
        cells = [row[column] for row in self._body if not row[column].spans]
        texts = [self._first_line(cell, column) for cell in cells]
        widths = [_heading_width(self.names[column], wrap=wrap)]
        widths += [min(_width(text), wrap_width) for text in texts]
        widths += [min(_longest_word(text), _WRAP_WIDTH) for text in texts]
        widths += [_width(detail) for cell in cells for detail in cell.details]
        if column >= self.grid.labels:
            widths.append(self._number_widths[column])
            for cell, text in zip(cells, texts, strict=True):
                if _RANGE.fullmatch(cell.value):
                    widths.append(_width(text))
                elif _NUMBER_WITH_WORD.fullmatch(cell.value):
                    widths.append(_WHOLE_SLACK * _width(text))
        return PADDING + _SLACK * max(widths)

    def _group_width(self, name: str, first_column: int, *, wrap: bool) -> float:
        """Return the width for a group's heading, and for the cells that span the group."""
        widths = [_heading_width(name, wrap=wrap)]
        for row in self._body:
            cell = row[first_column]
            if cell.spans:
                pieces = [cell.value, *cell.details] if wrap else [cell.text()]
                widths += map(_width, pieces)
        return PADDING + _SLACK * max(widths)


def _heading_width(heading: str, *, wrap: bool) -> float:
    return _BOLD * (_longest_word(heading) if wrap else _width(heading))


def _share_room(minimum: list[float], unwrapped: list[float], room: float) -> list[float]:
    """Share out the room: first to the columns that would wrap, and then evenly to all."""
    if sum(minimum) >= room:
        return [width * room / sum(minimum) for width in minimum]
    shortfalls = [max(full - width, 0) for width, full in zip(minimum, unwrapped, strict=True)]
    share = min((room - sum(minimum)) / sum(shortfalls), 1) if any(shortfalls) else 0
    widths = [
        width + share * shortfall for width, shortfall in zip(minimum, shortfalls, strict=True)
    ]
    spare = (room - sum(widths)) / len(widths)
    return [width + spare for width in widths]
