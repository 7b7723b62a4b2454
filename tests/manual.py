"""The fenced blocks of a page of the manual."""

import re
from typing import NamedTuple


class Block(NamedTuple):
    language: str
    file: str
    code: str

    def session(self):
        """Each command of a console block, with the lines that its output must hold."""
        steps = [step.strip().split("\n") for step in re.split(r"^\$ ", self.code, flags=re.M)[1:]]
        return [(words, expected) for words, *expected in steps]


def blocks(page):
    pattern = r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```'
    return [Block(*found) for found in re.findall(pattern, page.read_text("utf-8"), re.M | re.S)]
