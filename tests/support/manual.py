"""The manual's pages, as their blocks of code and quotations."""

import re
from typing import NamedTuple

from tests.support.programs import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
_BLOCK = re.compile(r"^ *```(?P<language>\w*)\n(?P<code>(?s:.*?))^ *```$|(?P<quote>(?:^>.*\n)+)", re.MULTILINE)


class Block(NamedTuple):
    place: str
    language: str  # "quote" for a quotation.
    text: str


def blocks_of(page):
    text = page.read_text()
    for found in _BLOCK.finditer(text):
        line = text.count("\n", 0, found.start()) + 1
        if found["quote"]:
            yield Block(f"{page.name}:{line}", "quote", re.sub(r"(?m)^> ?", "", found["quote"]))
        else:
            yield Block(f"{page.name}:{line}", found["language"], found["code"])
