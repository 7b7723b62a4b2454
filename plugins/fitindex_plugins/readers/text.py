"""A text file as blocks of whole lines in UTF-8, so that it is never all in memory."""

import codecs
import io
from collections.abc import Iterator

import numpy as np

import fitindex as fi
from fitindex.reading import check_line

BLOCK_BYTES = 1 << 22
"""Each column of a block has a fixed cost, which smaller blocks make large in a wide file."""

_ASSUMED = fi.Note(
    "assumed_encoding",
    "The file is not UTF-8, so it was read as Windows-1252.",
    "If its letters look wrong, give its encoding with encoding=.",
)


def not_text(encoding: str | None) -> fi.InputError:
    """Return the error for a file that is not text in this encoding, or in any that is guessed."""
    return fi.InputError(
        f"The file is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. If it is text, "
        "give its encoding. If not, give the file its right ending, or unpack it."
    )


def text_blocks(
    file: io.BufferedIOBase, encoding: str | None, remarks: list[str]
) -> Iterator[tuple[bytes, bool]]:
    """Yield each block, and whether it is the last. The last is long enough to hold any footer.

    An encoding that had to be assumed is named in `remarks`.
    """
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise fi.InputError(
            f"Unknown encoding {encoding!r}. Give a name such as latin-1."
        ) from None
    pieces = _in_utf8(file, encoding, remarks)
    block = next(pieces, b"").removeprefix(codecs.BOM_UTF8)
    next_piece = next(pieces, b"")  # One piece is held back, so that the last block is never short.
    if block.count(b"\0", 0, 4096) > 2:  # Text has at most a stray one.
        raise not_text(encoding)
    for piece in pieces:
        cut = _end_of_rows(block)
        if cut:
            yield block[:cut], False
        else:
            check_line(len(block))
        block = block[cut:] + next_piece
        next_piece = piece
    yield block + next_piece, True


def _in_utf8(file: io.BufferedIOBase, encoding: str | None, remarks: list[str]) -> Iterator[bytes]:
    """Yield the file in pieces, as UTF-8. A missing `encoding` is guessed when that matters."""
    decoder = None
    while piece := file.read(BLOCK_BYTES):
        if encoding is None and not piece.isascii():  # Until here, all encodings agree.
            from bs4 import UnicodeDammit

            piece += file.readline(BLOCK_BYTES)
            # Whole lines only, so that no character is cut, in UTF-16 either.
            last_break = max(piece.rfind(b"\n"), piece.rfind(b"\r"))
            even_length = (last_break + 1) // 2 * 2
            sample = piece[:even_length] if len(piece) > BLOCK_BYTES else piece
            encoding = UnicodeDammit(sample, user_encodings=["utf-8", "cp1252"]).original_encoding
            if encoding is None or not encoding.startswith(("utf", "cp1252")):
                raise not_text(None)
            if encoding == "cp1252":
                remarks.append(_ASSUMED)
        if encoding not in (None, "utf-8"):
            decoder = decoder or codecs.getincrementaldecoder(str(encoding))()
            piece = decoder.decode(piece).encode()
        yield piece


def _end_of_rows(block: bytes) -> int:
    """Return the offset after the last line break that seems to be outside quotes, or 0 if none.

    A break after an even number of quotes seems so, and the parser checks that it is. If none is
    found near the end, the last break of all is taken.
    """
    line_break = b"\n" if b"\n" in block else b"\r"
    last_cut = block.rfind(line_break) + 1
    cut = last_cut
    n_quotes = int(np.count_nonzero(np.frombuffer(block, np.uint8, cut) == ord('"')))
    while n_quotes % 2 and cut > max(last_cut - 100_000, 0):
        earlier_cut = block.rfind(line_break, 0, cut - 1) + 1
        n_quotes -= block.count(b'"', earlier_cut, cut)
        cut = earlier_cut
    if n_quotes % 2 or cut == 0:
        return last_cut
    return cut
