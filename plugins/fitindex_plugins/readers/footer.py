"""Find the totals and remarks that people put under a table."""

import re
from collections.abc import Sequence

from fitindex.reading import listing
from fitindex_plugins.readers.layout import is_filled

TAIL = 12
"""The most rows that a footer can have, blank ones included."""

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_SUMMARY = re.compile(r"(mean|average|median|min|max|sd|n|count)(imum)?:?", re.IGNORECASE)

Row = Sequence[object]


def find_footer(last: Sequence[Row], earlier: Sequence[Row], width: int) -> tuple[int, str]:
    """Return how many of the `last` rows are not data, and a note that quotes them.

    A footer row is a total, a remark alone in its row, or a summary such as "Mean" below a blank
    row. A word that also occurs in `earlier` rows is a value like any other.
    """
    earlier_values = {str(cell).strip() for row in earlier for cell in row}
    rows = [[str(cell).strip() for cell in row if is_filled(cell)] for row in last]
    start = len(rows)  # The first row of the footer, which grows upwards.
    for position in reversed(range(len(rows))):
        cells = rows[position]
        if not cells:
            start = position
            continue
        word = cells[0]
        if word in earlier_values or not any(map(str.isalpha, word)):
            break
        has_blank_above = [] in rows[:position]
        follows_blank = position > 0 and not rows[position - 1]
        is_alone = len(cells) == 1 and (width > 2 or (width == 2 and has_blank_above))
        is_remark = is_alone and (" " in word or follows_blank)
        if _TOTAL.fullmatch(word) or is_remark:
            if start == position + 1:
                start = position
        elif not (has_blank_above and _SUMMARY.fullmatch(word)):
            break
        # A summary joins the footer only when the blank row above it is reached.
    words = [cells[0][:40] for cells in rows[start:] if cells]
    note = f"Rows below the table were skipped: {listing(words)}." if words else ""
    return len(rows) - start, note
